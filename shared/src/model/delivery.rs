//! The ways in which a session's work leaves its worktree.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    Land,
    PullRequest,
    DraftPullRequest,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WorkState {
    Unlanded,
    Queued,
    Conflict,
    /// It is in the user's checkout, uncommitted.
    Merged,
    Landed,
    Pr,
    #[default]
    #[serde(other)]
    None,
}

/// What a job of delivery is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeliveryStep {
    Await,
    Measure,
    /// Sees whether the files are still those that the goal was achieved with.
    Confirm,
    Land,
    Publish,
    Poll,
    CatchUp,
}

impl DeliveryStep {
    /// Whether it may last, and leaves the agent and the worktree alone meanwhile.
    pub fn is_a_wait(self) -> bool {
        matches!(self, Self::Await | Self::Land | Self::Poll)
    }
}
