//! A session's `worktree.json`, and the `record.json` of something that can be undone.

use super::{delivery::Delivered, turns::Resumption};
use crate::model::{SessionId, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// A file's name, which need not be UTF-8.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Name {
    Text(String),
    Bytes(Vec<u8>),
}

/// A file as git knows it. The object itself is not kept for a large one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Blob {
    pub mode: String,
    pub id: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BlobChange {
    pub path: Name,
    pub before: Option<Blob>,
    pub after: Option<Blob>,
}

/// Changes that a worktree and the user's checkout both had at some moment.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Layer {
    pub changes: Vec<BlobChange>,
    /// How many entries the worktree's reflog had then.
    pub reflog_length: usize,
}

/// A line of a session's `shares.jsonl`: work that it and another session both had when one was forked from the other.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Share {
    /// The session that the first of these forks was made of.
    pub family: SessionId,
    pub layer: Layer,
    /// The commit that both stood on.
    pub base: String,
    pub at: Time,
    /// Of the worktree's state then, and the commit of its last delivery.
    pub revision: u64,
    pub delivered: Option<String>,
}

/// A line of a session's `settlements.jsonl`: another of its family has delivered this shared work, or what it made of it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Settlement {
    pub proof: Proof,
    pub changes: Vec<BlobChange>,
}

/// What a branch or a checkout must have had for a settlement to count there.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    Commit(String),
    /// Any of the files that a merge wrote, each with the id of its contents.
    Files(Vec<(Name, String)>),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WorktreeState {
    /// The top of the user's checkout.
    pub repository: PathBuf,
    pub root: PathBuf,
    pub branch: String,
    pub source: Source,
    /// False while it is being made, and once it has been given up as idle.
    pub exists: bool,
    /// The commit that it started from; null in a repository that had none.
    pub start: Option<String>,
    /// The branch that it started from, if any.
    pub started_on: Option<String>,
    /// The files that were left in conflict when it was last moved to a new base.
    pub conflicts: Vec<Name>,
    /// The user's uncommitted changes, on `start`.
    pub carried: Layer,
    /// What else of the user's it has been given, and must not land: ignored files, and changes that it once carried.
    pub withheld: Vec<BlobChange>,
    /// The session's work as it was at the last merge.
    pub merged: Layer,
    /// Ignored files from before this are no result of the session's.
    pub ready_at: Time,
    /// Rises with each change to this state.
    pub revision: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// The user's files as they were at the start.
    Checkout,
    /// The user's files, again before each run of a loop.
    FollowedCheckout,
    /// This commit, with nothing carried.
    Base(String),
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct UndoRecord {
    pub at: Time,
    /// The repository, or the folder of a session that was in none.
    pub place: PathBuf,
    /// The same for the records of one command, which are undone together.
    pub command: String,
    pub description: String,
    /// They are undone from last to first.
    pub steps: Vec<UndoStep>,
    pub stage: UndoStage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum UndoStage {
    /// Any part of its steps may have been taken.
    Begun,
    Done {
        bytes: u64,
    },
    /// Any part of its steps may have been taken back.
    Undoing,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum UndoStep {
    Files { top: PathBuf, changes: Vec<FileChange> },
    Merge { session: SessionId, before: Box<WorktreeState> },
    Removal { session: SessionId, worktree: Option<RemovedWorktree> },
    Landing(BranchMove),
    Rewind { session: SessionId, command: String, before: Option<Box<Resumption>> },
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct BranchMove {
    pub repository: PathBuf,
    pub branch: String,
    pub before: String,
    pub after: String,
    /// Files that stay on the disk as they are, either way: those that the user had already as they landed, and those
    /// that are only no longer tracked.
    pub left: Vec<Name>,
    /// Who could read and write each file that it deleted from a checkout, by its full path.
    pub access: Vec<(Name, u32)>,
    pub sessions: Vec<LandedSession>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct LandedSession {
    pub id: SessionId,
    pub before: Option<Delivered>,
    pub after: Delivered,
}

/// With the digests of the bytes on the disk; null for no file.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct FileChange {
    pub path: Name,
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RemovedWorktree {
    pub repository: PathBuf,
    pub root: PathBuf,
    /// Git's own folder for it, inside the repository's.
    pub git_dir: Option<PathBuf>,
    pub head: Option<String>,
    pub branch: String,
    pub branch_tip: Option<String>,
}

impl From<Vec<u8>> for Name {
    fn from(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes).map_or_else(|error| Self::Bytes(error.into_bytes()), Self::Text)
    }
}

impl Name {
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }
}
