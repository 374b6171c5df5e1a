//! A line of `ledger/DAY.jsonl`.

use crate::model::{SessionId, Usage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    pub session: SessionId,
    pub name: String,
    pub agent: String,
    pub by_judge: bool,
    pub usage: Usage,
}
