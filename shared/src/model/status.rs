//! Where a session and its goal stand, and why.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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

/// Why a session has its status. Decisions read this, and never the words of a row's detail.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Working,
    Command,
    OwnScreen,
    Interrupting,
    TaskRun,
    Preparing,
    Guards,
    Check,
    Judging,
    StopHook,
    Gate,
    Drafting,
    Delivering,
    Retrying,
    Slot,
    RateLimit,
    Outage,
    Reserve,
    JudgeWait,
    BackgroundWork,
    Scheduled,
    /// For the sessions of `--after`.
    After,
    LandingQueue,
    PullRequest,
    /// Its backlog is paused, or has spent its budget.
    Backlog,
    /// The work is in the queue, and lands once the user has cleared its way.
    LandingHeld,
    NotDelivered,
    Request,
    NeedsPerson,
    DailyBudget,
    SessionLimit,
    GoalPaused,
    GoalStalled,
    GoalReview,
    GoalLimit,
    GoalImpossible,
    GoalError,
    Failed,
    Achieved,
    Replied,
    Exited,
    Idle,
    GoalCleared,
    NothingScheduled,
    Reminded,
    Stopped,
    /// Its host is gone, and it had work left.
    Interrupted,
    /// The row came from another release, which gave no reason or a new one.
    #[default]
    #[serde(other)]
    Unknown,
}

impl Reason {
    pub fn status(self) -> Status {
        use Reason::*;
        match self {
            Working | Command | OwnScreen | Interrupting | TaskRun | Preparing | Guards | Check | Judging
            | StopHook | Gate | Drafting | Delivering => Status::Running,
            Retrying | Slot | RateLimit | Outage | Reserve | JudgeWait | BackgroundWork | Scheduled
            | After | LandingQueue | PullRequest | Backlog => Status::Waiting,
            Request | NeedsPerson | DailyBudget | SessionLimit | GoalPaused | GoalStalled | GoalReview
            | GoalLimit | GoalImpossible | GoalError | LandingHeld | NotDelivered | Unknown => {
                Status::Blocked
            }
            Failed => Status::Failed,
            Achieved | Replied | Exited | Idle | GoalCleared | NothingScheduled | Reminded => Status::Done,
            Stopped | Interrupted => Status::Stopped,
        }
    }

    /// What `-p` and `wait` exit with; `None` while the session is at work.
    pub fn exit_code(self) -> Option<u8> {
        Some(match (self, self.status()) {
            (_, Status::Running | Status::Waiting) => return None,
            (Self::DailyBudget | Self::SessionLimit | Self::GoalLimit, _) => exit_code::LIMIT,
            (Self::GoalImpossible, _) => exit_code::IMPOSSIBLE,
            (Self::GoalError, _) | (_, Status::Failed) => exit_code::ERROR,
            (Self::Interrupted, _) | (_, Status::Blocked) => exit_code::NEEDS_PERSON,
            (_, Status::Stopped) => exit_code::INTERRUPTED,
            (_, Status::Done) => exit_code::OK,
        })
    }

    /// Whether the user brought it about, or has been told of it already, and so needs no notification.
    pub fn is_expected(self) -> bool {
        use Reason::*;
        matches!(self, GoalPaused | GoalCleared | Idle | NothingScheduled | Reminded | Stopped)
    }
}

/// The public name of a goal's state, as rows, events and receipts give it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GoalStatus {
    Active,
    Paused,
    Achieved,
    Impossible,
    Limit,
    Stalled,
    Review,
    Error,
    Cleared,
}

impl GoalStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Paused => "paused",
            Self::Achieved => "achieved",
            Self::Impossible => "impossible",
            Self::Limit => "limit",
            Self::Stalled => "stalled",
            Self::Review => "review",
            Self::Error => "error",
            Self::Cleared => "cleared",
        }
    }

    /// Why a goal that stopped without being achieved blocks its session.
    pub fn blocking_reason(self) -> Option<Reason> {
        match self {
            Self::Active | Self::Achieved | Self::Cleared => None,
            Self::Paused => Some(Reason::GoalPaused),
            Self::Stalled => Some(Reason::GoalStalled),
            Self::Review => Some(Reason::GoalReview),
            Self::Impossible => Some(Reason::GoalImpossible),
            Self::Limit => Some(Reason::GoalLimit),
            Self::Error => Some(Reason::GoalError),
        }
    }
}
