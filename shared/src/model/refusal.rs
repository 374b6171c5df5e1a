use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Why a line or a call was turned down, in words for the person who gave it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Serialize, Deserialize, JsonSchema)]
pub enum Refusal {
    /// It was written wrongly.
    #[error("{0}")]
    Usage(String),
    /// It was well written, but cannot be done now.
    #[error("{0}")]
    Cannot(String),
}

impl Refusal {
    pub fn usage(message: impl Into<String>) -> Self {
        Self::Usage(message.into())
    }

    pub fn cannot(message: impl Into<String>) -> Self {
        Self::Cannot(message.into())
    }
}
