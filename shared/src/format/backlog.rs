//! The files of `backlogs/ID`, and what `backlog list --json` prints.

use super::schedule::Flags;
use crate::model::{Route, SessionId, Time, Usd};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// `backlog.json`. It changes only when the list is given again.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Backlog {
    pub id: String,
    pub name: String,
    /// Null for a list that came through a pipe, which is known again by its name.
    pub file: Option<PathBuf>,
    pub repository: PathBuf,
    pub cwd: PathBuf,
    /// Where the work lands, or the base of its pull requests.
    pub branch: String,
    /// The branch was made for this backlog.
    pub owns_branch: bool,
    pub route: Route,
    pub flags: Flags,
    pub path: String,
    pub trusted_digest: Option<String>,
    /// The variables whose values were in the list, where `[secret:NAME]` now stands.
    pub secrets: std::collections::BTreeSet<String>,
    pub created: Time,
    /// They are only ever added to, so a position names one for good.
    pub tasks: Vec<Task>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Task {
    /// What tells that an item of a later list is this task.
    pub key: String,
    pub name: String,
    /// The user gave the name, so `after` may use it.
    pub is_named: bool,
    pub title: String,
    /// Its line in the list, or its place in an import.
    pub line: usize,
    /// The session's first line.
    pub goal: String,
    /// More for the agent to read, as if it were piped in.
    pub context: Option<String>,
    pub after: Vec<usize>,
    pub agent: Option<String>,
    pub model: Option<String>,
    /// Chosen ahead, so that no crash can give a task two sessions.
    pub session: SessionId,
    /// It has been ticked, or taken out of the file.
    pub is_skipped: bool,
}

/// `limits.json`, which every task's host reads at each step.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BacklogLimits {
    pub jobs: usize,
    pub budget: Option<Usd>,
    pub is_paused: bool,
}

/// A line of `log.jsonl`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Note {
    /// The session has taken its goal.
    Started {
        session: SessionId,
    },
    Unstartable {
        session: SessionId,
        why: String,
    },
    /// Tasks that could not start are tried again.
    Retry,
    /// A total, so that a line that a crash lost is made up for by the next.
    Spent {
        session: SessionId,
        total: Usd,
    },
    /// With no commit, its goal held with no change.
    Landed {
        session: SessionId,
        commit: Option<String>,
    },
    /// Its commit has left the branch.
    Dropped {
        session: SessionId,
    },
    /// All that has landed so far is the user's, to squash or to drop.
    Settled,
    /// Its worktree has been dealt with.
    Retired {
        session: SessionId,
    },
    Told {
        news: Told,
    },
}

/// What the user was last notified of, as far as that still holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Told {
    #[default]
    Nothing,
    NeedsPerson,
    Ended,
}

/// How many tasks are in each state. Skipped ones are in none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tally {
    pub landed: usize,
    pub pr: usize,
    pub running: usize,
    pub waiting: usize,
    pub blocked: usize,
    pub removed: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct BacklogReport {
    pub id: String,
    pub name: String,
    pub state: BacklogState,
    pub file: Option<PathBuf>,
    pub cwd: PathBuf,
    pub branch: String,
    pub route: Route,
    pub jobs: usize,
    pub cost_usd: Option<Usd>,
    pub max_budget_usd: Option<Usd>,
    pub created: Time,
    pub counts: Tally,
    pub tasks: Vec<TaskReport>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BacklogState {
    Running,
    Paused,
    /// Its budget is spent.
    Limit,
    /// It has work left, and nothing is running it.
    Interrupted,
    /// All that is left needs a person, or waits for a task that does.
    Blocked,
    /// All that is left is in a pull request, or waits for one.
    Pr,
    Done,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct TaskReport {
    pub name: String,
    pub title: String,
    pub state: TaskState,
    /// What it does or waits for, in words for people only.
    pub detail: String,
    pub after: Vec<String>,
    pub has_started: bool,
    /// The id that its session has, or will have.
    pub session: SessionId,
    pub commit: Option<String>,
    pub url: Option<String>,
    pub cost_usd: Option<Usd>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    Waiting,
    Running,
    Blocked,
    Pr,
    Landed,
    Skipped,
    Removed,
}

impl Tally {
    pub fn total(&self) -> usize {
        self.landed + self.pr + self.running + self.waiting + self.blocked + self.removed
    }
}
