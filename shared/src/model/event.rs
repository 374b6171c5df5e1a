//! The transcript: what the journal stores, and what clients are sent.

use super::{Answer, CheckResult, Exit, GoalStatus, Request, RequestId, Rerun, TaskId, TurnEnd, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    /// The whole of a long prompt. Only journals of format 1 have it.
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
        /// The call that started the subagent whose call this is.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent: Option<String>,
    },
    ToolEnded {
        id: String,
        failed: bool,
        exit_code: Option<i32>,
        output: String,
        /// How many lines came before those that are kept.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        lines_cut: Option<usize>,
    },
    Thought {
        text: String,
    },
    /// A subagent's last words. `id` is the call that started it.
    Reported {
        id: String,
        text: String,
    },
    /// A line that waited, and that the agent will never get.
    TakenBack {
        text: String,
    },
    Plan {
        steps: Vec<PlanStep>,
    },
    Request {
        request: Request,
    },
    Answered {
        id: RequestId,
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
    Rerun {
        rerun: Rerun,
    },
    Verdict {
        verdict: Verdict,
    },
    GoalEnded {
        state: GoalStatus,
        reason: String,
    },
    /// With the checks that passed on that commit.
    Landed {
        branch: String,
        commit: String,
        checks: Vec<String>,
    },
    /// Something of the session's that did not go with its work, or a check that was waived.
    LeftOut {
        text: String,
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
    /// Sent by the host of a later release.
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PlanStep {
    pub text: String,
    pub done: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_active: bool,
}

/// The name of a call that starts a subagent.
pub const SUBAGENT: &str = "Agent";

/// Who or what asked for a piece of work.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    User,
    Goal,
    Task(TaskId),
    Hook,
    /// It carries on a turn that was cut off or held back.
    Continuation,
    /// It mends what kept the work from landing, or what a pull request gathered.
    Delivery,
    Agent,
}

impl Origin {
    pub fn task(&self) -> Option<&TaskId> {
        match self {
            Self::Task(id) => Some(id),
            _ => None,
        }
    }
}
