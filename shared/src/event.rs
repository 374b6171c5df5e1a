//! The transcript: what the journal stores, and what clients are sent.

use crate::{
    Time,
    agent::{Exit, TurnEnd},
    goal::{CheckResult, GoalState, verdict::Verdict},
    request::{Answer, Request},
};
use serde::{Deserialize, Serialize};

pub const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub v: u32,
    pub seq: u64,
    pub at: Time,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// A line was stored, to run when its turn comes.
    Queued {
        number: u64,
        text: String,
    },
    Prompt {
        text: String,
        origin: Origin,
    },
    /// The whole of a long prompt, with any piped input.
    Sent {
        text: String,
    },
    Text {
        text: String,
    },
    Tool {
        id: String,
        name: String,
        summary: String,
        diff: Option<String>,
    },
    ToolEnded {
        id: String,
        failed: bool,
        exit_code: Option<i32>,
        output: String,
    },
    Plan {
        steps: Vec<PlanStep>,
    },
    Request {
        request: Request,
    },
    Answered {
        id: String,
        answer: Answer,
    },
    Shell {
        command: String,
        origin: Origin,
    },
    /// What a program printed in the session's PTY.
    Output {
        text: String,
    },
    ShellEnded {
        command: String,
        exit: Exit,
    },
    TurnEnded {
        end: TurnEnd,
    },
    GoalSet {
        condition: String,
        understood: Vec<String>,
    },
    GoalTurn {
        turn: u32,
        max_turns: u32,
    },
    Check {
        check: CheckResult,
    },
    Verdict {
        verdict: Verdict,
    },
    GoalEnded {
        state: GoalState,
        reason: String,
    },
    Draft {
        line: String,
    },
    Reminder {
        text: String,
    },
    Notice {
        text: String,
    },
    Error {
        text: String,
    },
    /// Written by a later release.
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlanStep {
    pub text: String,
    pub done: bool,
}

/// Who or what asked for a piece of work.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    User,
    Goal,
    Task(String),
    Hook,
    /// It carries on a turn that was cut off or held back.
    Continuation,
    Agent,
}
