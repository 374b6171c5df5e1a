//! What a check or a judge found.

use super::{Exit, Span};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CheckResult {
    pub command: String,
    pub exit: Exit,
    pub output: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    pub ruling: Ruling,
    pub reason: String,
    pub judge: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    Met,
    NotMet,
    Impossible,
    Wait(Span),
}

impl Ruling {
    pub fn name(self) -> &'static str {
        match self {
            Self::Met => "met",
            Self::NotMet => "not met",
            Self::Impossible => "impossible",
            Self::Wait(_) => "wait",
        }
    }
}
