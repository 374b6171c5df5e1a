//! A session as the fleet sees it. `Row` is the JSON that users script against.

use crate::{
    Time,
    agent::Mode,
    goal::{CheckResult, GoalState},
    request::{Request, RequestKind},
    usage::Usage,
};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Running,
    Waiting,
    Blocked,
    Failed,
    #[default]
    Done,
    Stopped,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Blocked => "blocked",
            Self::Failed => "failed",
            Self::Done => "done",
            Self::Stopped => "stopped",
        }
    }

    pub fn is_at_work(self) -> bool {
        matches!(self, Self::Running | Self::Waiting)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    Blocked,
    Running,
    Done,
}

impl Group {
    pub const ALL: [Self; 3] = [Self::Blocked, Self::Running, Self::Done];

    pub fn name(self) -> &'static str {
        match self {
            Self::Blocked => "Blocked",
            Self::Running => "Running",
            Self::Done => "Done",
        }
    }
}

pub mod exit_code {
    pub const OK: u8 = 0;
    pub const ERROR: u8 = 1;
    pub const USAGE: u8 = 2;
    pub const LIMIT: u8 = 3;
    pub const NEEDS_PERSON: u8 = 4;
    pub const IMPOSSIBLE: u8 = 5;
    pub const TIMED_OUT: u8 = 124;
    pub const INTERRUPTED: u8 = 130;
    pub const TERMINATED: u8 = 143;
}

const INTERRUPTED: &str = "interrupted";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Row {
    pub id: String,
    pub name: String,
    pub agent: String,
    pub cwd: String,
    pub status: Status,
    pub detail: String,
    pub background: bool,
    pub pid: Option<u32>,
    pub last_response: String,
    pub last_activity: Time,
    pub goal: Option<GoalRow>,
    pub loops: Vec<LoopRow>,
    pub usage: Usage,
    /// What `-p` and `wait` exit with; null while running or waiting.
    pub exit_code: Option<u8>,
    pub created: Time,
    pub status_since: Time,
    /// When a waiting session next acts.
    pub wakes_at: Option<Time>,
    /// Work is under way, queued or scheduled.
    pub pending: bool,
    pub queued: usize,
    pub request: Option<RequestRow>,
    /// The status is a guess from the program's output.
    pub inferred: bool,
    /// Attaching shows a program's own screen.
    pub screen: bool,
    pub mode: Option<Mode>,
    pub model: Option<String>,
    /// The user's folder, when `cwd` is a worktree made from it.
    pub checkout: Option<String>,
    pub unread: bool,
    pub pinned: bool,
    /// The `[hosts]` entry it runs on; null for this machine.
    pub host: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GoalRow {
    pub condition: String,
    pub state: GoalState,
    pub checks: Vec<String>,
    pub turns: u32,
    pub max_turns: u32,
    pub reason: Option<String>,
    /// While it is active: its time so far is the time since this.
    pub clock_from: Option<Time>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LoopRow {
    pub id: String,
    pub line: String,
    pub runs: u32,
    pub next_at: Option<Time>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RequestRow {
    pub id: String,
    pub kind: RequestKind,
    pub title: String,
}

/// What is too large for a row, and read only for one session at a time.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Peek {
    pub tail: Vec<String>,
    pub checks: Vec<CheckResult>,
    pub request: Option<Request>,
}

impl Row {
    pub fn group(&self) -> Group {
        match self.status {
            Status::Running | Status::Waiting => Group::Running,
            Status::Blocked | Status::Failed => Group::Blocked,
            Status::Stopped if self.is_interrupted() => Group::Blocked,
            Status::Done | Status::Stopped => Group::Done,
        }
    }

    pub fn is_interrupted(&self) -> bool {
        self.status == Status::Stopped && self.detail == INTERRUPTED
    }

    /// Corrects a stored row whose host turns out to be gone.
    pub fn lose_host(&mut self) {
        self.pid = None;
        self.screen = false;
        if self.pending {
            self.status = Status::Stopped;
            self.detail = INTERRUPTED.to_owned();
            self.exit_code = Some(exit_code::NEEDS_PERSON);
            self.request = None;
            self.wakes_at = None;
        }
    }

    pub fn fail(&mut self, detail: String) {
        self.pending = false;
        self.request = None;
        self.lose_host();
        self.status = Status::Failed;
        self.detail = detail;
        self.exit_code = Some(exit_code::ERROR);
    }

    /// The folder that the user knows it by.
    pub fn home(&self) -> &str {
        self.checkout.as_deref().unwrap_or(&self.cwd)
    }
}
