//! A line of `ledger/DAY.jsonl`.

use crate::model::{SessionId, Time, Usage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    pub session: SessionId,
    pub name: String,
    pub agent: String,
    pub by_judge: bool,
    pub usage: Usage,
    /// Format 1 has only the day, in the file's name.
    #[serde(default)]
    pub at: Option<Time>,
}
