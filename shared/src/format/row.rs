//! A session as the fleet sees it. `Row` is the JSON that users script against.

use super::{backlog::Tally, delivery::Size, v1};
use crate::model::{
    Allowance, CheckResult, Event, Facts, GoalStatus, Group, Mode, Plan, Reason, Request, RequestId,
    RequestKind, SessionId, Status, TaskId, Time, Usage, WorkState,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Row {
    pub id: SessionId,
    pub name: String,
    /// `shell` for a session that has none.
    pub agent: String,
    pub has_agent: bool,
    pub cwd: String,
    pub status: Status,
    pub reason: Reason,
    /// The reason in words, for people only.
    pub detail: String,
    pub background: bool,
    pub pid: Option<u32>,
    pub last_response: String,
    /// The start of what the user last asked, until there is a reply.
    pub prompt: Option<String>,
    /// The question that its last reply ends with.
    pub question: Option<String>,
    pub last_activity: Time,
    pub goal: Option<GoalRow>,
    pub loops: Vec<LoopRow>,
    pub usage: Usage,
    /// The subscription that its agent works on, as last seen.
    pub plan: Option<Plan>,
    /// What `-p` and `wait` exit with; null while running or waiting.
    pub exit_code: Option<u8>,
    pub created: Time,
    pub status_since: Time,
    /// When a waiting session next acts.
    pub wakes_at: Option<Time>,
    /// Work is under way, queued or scheduled.
    pub pending: bool,
    pub queued: usize,
    /// The latest few of them, oldest first.
    pub waiting: Vec<WaitingLine>,
    pub request: Option<RequestRow>,
    /// The status is a guess from the program's output.
    pub inferred: bool,
    /// Attaching shows a program's own screen.
    pub screen: bool,
    pub mode: Option<Mode>,
    pub model: Option<String>,
    pub facts: Facts,
    /// The user's folder, when `cwd` is a worktree made from it.
    pub checkout: Option<String>,
    /// Null for a session with no worktree.
    pub work: Option<WorkRow>,
    /// It has been told to land or to open a pull request, and has neither done so nor given up.
    pub delivering: bool,
    /// Earlier runs of its schedule that changed nothing, and are not listed.
    pub folded_runs: u32,
    pub unread: bool,
    pub pinned: bool,
    /// The `[hosts]` entry it runs on; null for this machine.
    pub host: Option<String>,
    /// The id of the backlog that it is a task of.
    pub backlog: Option<String>,
    /// Only a view and `agents --all` have rows that are no session of fleetsh's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stands_for: Option<StandsFor>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StandsFor {
    Backlog(Tally),
    /// A session that an agent runs by itself.
    Outside,
    /// A task that has no session.
    Task {
        position: u32,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GoalRow {
    pub condition: String,
    pub state: GoalStatus,
    pub checks: Vec<String>,
    /// Words that look like a command, a limit or a path, and were left to the judge.
    #[serde(default)]
    pub not_enforced: Vec<String>,
    pub turns: u32,
    pub max_turns: u32,
    pub reason: Option<String>,
    /// While the goal is active, the time that it has used is the time since this moment.
    pub clock_from: Option<Time>,
}

/// A session's `work.json` holds this as its files show it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WorkRow {
    pub state: WorkState,
    #[serde(flatten)]
    pub size: Size,
    pub branch: Option<String>,
    pub commit: Option<String>,
    pub url: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LoopRow {
    pub id: TaskId,
    pub line: String,
    pub runs: u32,
    pub next_at: Option<Time>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RequestRow {
    pub id: RequestId,
    pub kind: RequestKind,
    pub title: String,
    #[serde(default)]
    pub always: Option<Allowance>,
    #[serde(default)]
    pub is_plan: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WaitingLine {
    /// Its start.
    pub text: String,
    /// It is for the turn under way, and not for one of its own.
    pub steers: bool,
}

/// What is too large for a row, and read only for one session at a time.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Peek {
    pub tail: Vec<String>,
    pub checks: Vec<CheckResult>,
    pub request: Option<Request>,
    /// The reply so far. It is null where `tail` is all there is to show, as for a program's screen.
    pub arriving: Option<String>,
    /// The latest of the transcript. Whoever reads the file adds them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<Event>,
}

impl Row {
    /// Fills in what a host or a machine of another release left out.
    pub fn upgraded(mut self) -> Self {
        if self.reason == Reason::Unknown {
            v1::complete_row(&mut self);
        }
        self
    }

    pub fn set_reason(&mut self, reason: Reason, detail: String) {
        self.reason = reason;
        self.status = reason.status();
        self.exit_code = reason.exit_code();
        self.detail = detail;
    }

    /// Takes what the files show, which others than the host can change. Only the host knows of a queue or a conflict.
    pub fn set_work(&mut self, measured: Option<WorkRow>) {
        let known = self.work.as_ref().map(|work| work.state);
        self.work = measured.map(|work| match (known, work.state) {
            (Some(state @ WorkState::Queued), WorkState::Unlanded | WorkState::Merged)
                if self.pid.is_some() =>
            {
                WorkRow { state, ..work }
            }
            (Some(state @ WorkState::Conflict), WorkState::Unlanded) => WorkRow { state, ..work },
            _ => work,
        });
    }

    pub fn group(&self) -> Group {
        match self.status {
            Status::Running | Status::Waiting => Group::Running,
            Status::Blocked | Status::Failed => Group::Blocked,
            Status::Stopped if self.is_interrupted() => Group::Blocked,
            Status::Done | Status::Stopped => Group::Done,
        }
    }

    pub fn is_session(&self) -> bool {
        self.stands_for.is_none()
    }

    pub fn is_outside(&self) -> bool {
        self.stands_for == Some(StandsFor::Outside)
    }

    /// Whether it has stopped with work that a person has yet to accept or bring home.
    pub fn awaits_review(&self) -> bool {
        let has_work = self.work.as_ref().is_some_and(|work| work.state == WorkState::Unlanded);
        self.reason == Reason::GoalReview || (has_work && self.group() == Group::Done)
    }

    /// `None` unless it is a backlog's row.
    pub fn tally(&self) -> Option<&Tally> {
        if let Some(StandsFor::Backlog(tally)) = &self.stands_for { Some(tally) } else { None }
    }

    pub fn is_interrupted(&self) -> bool {
        self.reason == Reason::Interrupted
    }

    /// Corrects a stored row whose host turns out to be gone.
    pub fn lose_host(&mut self) {
        self.pid = None;
        self.screen = false;
        if self.pending {
            self.set_reason(Reason::Interrupted, "interrupted".to_owned());
            self.request = None;
            self.wakes_at = None;
        }
    }

    pub fn fail(&mut self, detail: String) {
        self.pending = false;
        self.request = None;
        self.lose_host();
        self.set_reason(Reason::Failed, detail);
    }

    /// The folder that the user knows the session by.
    pub fn home(&self) -> &str {
        self.checkout.as_deref().unwrap_or(&self.cwd)
    }
}
