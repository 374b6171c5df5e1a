//! Bringing a session's work to a branch: what is asked, what comes of it, and the queue's files.

use super::{
    checkpoint::Check,
    workspace::{BlobChange, Layer, Name},
};
use crate::model::{CheckResult, Route, SessionId, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Ends the name of the session's side of a conflict that markers cannot show.
pub const SIDE_SUFFIX: &str = ".fleetsh-yours";

/// What the user asked to have done with the work.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Order {
    pub route: Route,
    /// With none, the branch that the session started from.
    pub onto: Option<String>,
    /// Work that has been taken off the branch is brought too.
    pub again: bool,
    /// The same for the sessions of one command, which are undone together.
    pub command: String,
    /// Its place among the sessions that the command named.
    pub position: Option<u32>,
}

/// How a job of delivery is getting on, in words.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    Waiting(String),
    Working(String),
    /// It goes on by itself once the user has mended this.
    NeedsUser {
        why: String,
        failure: Option<CheckResult>,
    },
}

/// How a job of delivery ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    Done,
    /// `left_out` names what the session has that did not go with its work.
    Delivered {
        arrival: Arrival,
        left_out: Vec<String>,
    },
    Setback(Setback),
    CaughtUp {
        conflicts: Vec<String>,
    },

    Polled(News),
    /// The forge is rate limited or cannot be reached.
    Postponed {
        why: String,
        until: Option<Time>,
    },
    /// The branch that the order names cannot be landed on.
    WrongBranch(String),
    Failed(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Arrival {
    /// With the checks that passed, and those that were waived since the branch failed them already.
    Landed {
        branch: String,
        commit: String,
        checks: Vec<String>,
        waived: Vec<String>,
    },
    AlreadyThere {
        branch: String,
    },
    Pushed {
        url: String,
    },
    AlreadyPushed {
        url: String,
    },
    NoWork,
}

/// Something that the session's agent can mend.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Setback {
    pub cause: Cause,
    pub branch: String,
    /// Where the worktree is moved first.
    pub foundation: Option<Foundation>,
}

/// A setback that no turn has yet been completed on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Untold {
    pub setback: Setback,
    /// The files in which moving the worktree left a conflict.
    pub conflicts: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Conflict(Vec<String>),
    Markers(Vec<String>),
    /// The worktree is in the middle of a merge or a rebase.
    Unfinished,
    Check(CheckResult),
    /// With what the commit hook printed.
    Hook(String),
    Forge(Findings),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Foundation {
    pub tip: String,
    /// `tip` is a merge that took its second parent's side of each conflict, and the agent is to mend those.
    pub has_conflicts: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum News {
    Open { findings: Findings, base: String, foundation: Option<Foundation> },
    Merged,
    Closed,
}

/// What a pull request has gathered that is not yet among its `Seen`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Findings {
    pub head: String,
    pub failed_runs: Vec<Quote>,
    pub has_conflict: bool,
    pub reviews: Vec<Quote>,
    /// Those of `reviews`, and of the ones that were passed over.
    pub review_ids: Vec<String>,
    /// What the user's login may not read.
    pub unreadable: Vec<String>,
}

/// Somebody else's text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Quote {
    pub source: String,
    pub text: String,
}

/// What a pull request has had its turn for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Seen {
    pub failed_head: Option<String>,
    pub conflicting_head: Option<String>,
    pub review_ids: Vec<String>,
}

/// What a host asks of the process that talks to the forge.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ForgeCall {
    Publish(Order),
    Poll(Seen),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Size {
    pub files: u32,
    pub added: u64,
    pub removed: u64,
}

/// A session's `delivered.json`: its work as it was when it last landed or was pushed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Delivered {
    pub branch: String,
    pub commit: String,
    pub at: Time,
    /// The commits before and after each of its deliveries, oldest first.
    pub ranges: Vec<[String; 2]>,
    pub size: Size,
    pub layer: Layer,
    /// The worktree's own commit, and the revision of its state.
    pub head: Option<String>,
    pub revision: u64,
    pub pull: Option<PullRequest>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
    pub head_branch: String,
    pub state: PullState,
    /// A fingerprint of the body that fleetsh wrote. One that a person has edited is left alone.
    pub body: u64,
    /// A merge of the base that the next push brings.
    pub unpushed_merge: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PullState {
    Open,
    Merged,
    Closed,
}

/// A session's `catching-up.json`, which is there only while its worktree is being moved to a new base.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CatchUp {
    pub tip: String,
    pub head: String,
    pub files: Vec<BlobChange>,
    pub carried: Vec<BlobChange>,
    pub conflicts: Vec<Name>,
    /// The new base has the last delivery, or what people have made of it.
    pub absorbs_delivery: bool,
    /// The goal's snapshot, on the new base.
    pub snapshot: Option<String>,
}

/// A session's `after-ID.json`: that session is through, and this is what it landed.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Predecessor {
    pub landed: Option<Delivered>,
}

/// A session's place in a queue.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Ticket {
    pub id: String,
    pub session: SessionId,
    pub command: String,
    pub position: Option<u32>,
    pub entered: Time,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    pub progress: Option<Progress>,
    pub report: Option<Report>,
}

/// A queue's `journal.json`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct QueueJournal {
    pub landings: Vec<Landing>,
    pub claims: Vec<Claim>,
}

/// Work that was begun before this landed must not break its checks.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Landing {
    pub at: Time,
    pub session: SessionId,
    pub commit: String,
    pub checks: Vec<PlacedCheck>,
    /// Nor may any later task of this backlog.
    pub backlog: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct PlacedCheck {
    /// From the top of the repository.
    pub folder: String,
    pub check: Check,
}

/// Files in which a session is mending a conflict. Other work on them waits, or it would conflict again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    pub at: Time,
    pub session: SessionId,
    pub paths: Vec<String>,
}

impl Report {
    pub fn no_work() -> Self {
        Self::Delivered { arrival: Arrival::NoWork, left_out: Vec::new() }
    }
}

impl Findings {
    pub fn is_empty(&self) -> bool {
        self.failed_runs.is_empty() && !self.has_conflict && self.reviews.is_empty()
    }
}
