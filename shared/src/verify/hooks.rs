//! Stop hooks: commands and prompts of the user's that may ask for more work.

use super::{
    Evidence, JobResult, Probe,
    prompt::{self, Brief},
    verdict,
};
use crate::{
    model::{Exit, Failure, Ruling, Span},
    text::tail,
};

const OBJECTION_BYTES: usize = 6000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Hook {
    Command { command: String, timeout: Span },
    Prompt(String),
}

/// What a hook's command is told on its stdin.
#[derive(Debug, Clone, Copy, Default)]
pub struct HookInput<'a> {
    pub session_id: &'a str,
    pub cwd: &'a str,
    pub turns: u32,
    pub last_response: &'a str,
    pub goal: Option<&'a str>,
    /// Whether the last turn was one that a hook asked for.
    pub is_repeat: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum HookOutcome {
    Passed,
    /// With the words for the worker.
    Objected(String),
    Postponed(Failure),
    Failed(String),
}

impl Hook {
    pub fn probe(&self, input: &HookInput, evidence: &Evidence) -> Probe {
        match self {
            Self::Command { command, timeout } => {
                let stdin = serde_json::json!({
                    "hook_event_name": "Stop",
                    "session_id": input.session_id,
                    "cwd": input.cwd,
                    "turns": input.turns,
                    "last_response": input.last_response,
                    "goal": input.goal,
                    "stop_hook_active": input.is_repeat,
                });
                Probe::Hook { command: command.clone(), stdin: stdin.to_string(), timeout: *timeout }
            }
            Self::Prompt(condition) => {
                Probe::Judge { prompt: prompt::judge(&Brief::of_hook(condition, evidence)), model: None }
            }
        }
    }
}

impl From<JobResult> for HookOutcome {
    fn from(result: JobResult) -> Self {
        let objected = |reason: &str| Self::Objected(format!("A Stop hook asks for more work: {reason}"));
        let failed = |cause: &str| Self::Failed(format!("A Stop hook failed: {cause}"));
        match result {
            JobResult::Ran { exit: Exit::OK, .. } => Self::Passed,
            JobResult::Ran { exit: Exit::Code(2), output } => objected(&tail(output.trim(), OBJECTION_BYTES)),
            JobResult::Ran { exit, output } => failed(&format!("it {exit}. {}", tail(output.trim(), 500))),
            JobResult::Postponed(failure) => Self::Postponed(failure),
            judged => match verdict::of_result(judged) {
                Ok(verdict) if verdict.ruling == Ruling::Met => Self::Passed,
                Ok(verdict) => objected(&verdict.reason),
                Err(cause) => failed(&cause),
            },
        }
    }
}
