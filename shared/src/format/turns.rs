//! What is in a session's `turns` folder: how each turn changed the files, and where its conversation stood.

use super::workspace::{BlobChange, Name};
use crate::model::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// A checkout's files, as a commit and what differs from it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Scan {
    pub head: Option<String>,
    /// Each with the file's size and times, or with nothing if those cannot be trusted.
    pub changes: Vec<(BlobChange, String)>,
    /// The permissions of the files that not everyone may read.
    pub private: Vec<(Name, u32)>,
    /// The size and times that git's index had when the committed files were last searched for private ones.
    pub index_stamp: String,
    /// Files that git has been told to take for unchanged.
    pub overlooked: Vec<Name>,
    /// The ids of files' bytes as they are on the disk, before git converts them.
    pub verbatim: Vec<(Name, String)>,
}

/// `state.json`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct TurnState {
    /// The latest, which is from the start of `open` while there is one.
    pub scan: Scan,
    pub open: Option<TurnEntry>,
    pub last_number: u32,
    /// How many turns the engine had counted then.
    pub last_count: u32,
    /// Where the conversation stood before the first turn, if it was copied from another.
    pub origin: Option<Point>,
    /// Of the contents that have been stored.
    pub bytes: u64,
}

/// A line of `log.jsonl`: a turn, or a rewind that came after the turn of that number.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct TurnEntry {
    pub number: u32,
    /// The command, if it is a rewind.
    pub rewind: Option<String>,
    pub rewound_to: Option<u32>,
    pub at: Time,

    /// Of the journal's last record before it.
    pub seq: u64,
    pub title: String,
    /// The commit that was checked out when it began.
    pub head: Option<String>,
    pub changes: Vec<BlobChange>,
    /// Files that a rewind leaves: they were moved here from where no checkpoint has them, or may be another's work.
    pub doubtful: Vec<Name>,
    /// The permissions of the private files that it deleted.
    pub private: Vec<(Name, u32)>,
    /// The changes whose bytes on the disk are known, with those that git does not see.
    pub verbatim: Vec<VerbatimChange>,
    /// Why it cannot be taken back.
    pub obstacle: Option<String>,
    pub point: Option<Point>,
}

impl TurnEntry {
    /// With those whose changes git does not see.
    pub fn changed_files(&self) -> usize {
        let paths = self.changes.iter().map(|it| &it.path).chain(self.verbatim.iter().map(|it| &it.path));
        paths.map(Name::as_bytes).collect::<BTreeSet<_>>().len()
    }
}

/// The ids of a file's bytes before git converts them, or null where there is no file.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct VerbatimChange {
    pub path: Name,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// A place in an agent's conversation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Point {
    pub agent: String,
    pub conversation: String,
    /// The last message that belongs to it; null for all that there are.
    pub message: Option<String>,
}

/// `resumption.json`: how the next prompt goes on after a rewind or a fork.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Resumption {
    pub command: String,
    /// The conversation goes on from here, if the session is still in `replaces`.
    pub point: Option<Point>,
    /// With no point, a new conversation takes its place.
    pub is_from_start: bool,
    pub replaces: Option<String>,
    /// For the agent, in any case.
    pub note: String,
    /// For an agent whose conversation does not go back.
    pub account: String,
}
