//! A goal: its terms, and how far it has come.

pub mod condition;
pub mod evidence;
mod limit_words;
pub mod limits;
pub mod order;
pub mod prompts;
pub mod receipt;
pub mod verdict;

use crate::{
    Time,
    agent::Exit,
    guard::{Findings, Protect},
    row::exit_code,
    span::Span,
    usage::Usage,
};
use limits::{DEFAULT_MAX_TURNS, Limits, Spent};
use serde::{Deserialize, Serialize};
use verdict::Verdict;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub condition: String,
    pub checks: Vec<String>,
    pub protect: Vec<Protect>,
    pub run: Option<String>,
    pub sign_off: Option<String>,
    pub limits: Limits,
    pub needs_judge: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GoalState {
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

impl GoalState {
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

    pub fn is_closed(self) -> bool {
        matches!(self, Self::Achieved | Self::Cleared)
    }

    /// The exit code of a goal that stopped without being achieved.
    pub fn blocking_code(self) -> Option<u8> {
        match self {
            Self::Active | Self::Achieved | Self::Cleared => None,
            Self::Paused | Self::Stalled | Self::Review => Some(exit_code::NEEDS_PERSON),
            Self::Impossible => Some(exit_code::IMPOSSIBLE),
            Self::Limit => Some(exit_code::LIMIT),
            Self::Error => Some(exit_code::ERROR),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    pub command: String,
    pub exit: Exit,
    pub output: String,
}

/// What the goal needs next.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    Prepare,
    Work { not_before: Option<Time> },
    Working,
    Evaluate,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Goal {
    pub terms: Terms,
    pub state: GoalState,
    pub turns: u32,
    pub usage: Usage,
    pub reason: Option<String>,
    pub results: Vec<CheckResult>,
    pub verdicts: Vec<Verdict>,
    pub findings: Findings,
    #[serde(default)]
    pub review: Review,
    pub(crate) step: Step,
    pub(crate) feedback: Option<String>,
    pub(crate) progress: Progress,
    earlier_time: Span,
    active_since: Option<Time>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub idle_turns: u32,
    pub workspace: u64,
    pub output: Option<u64>,
    /// Set when a turn ends, and taken when the workspace is next looked at.
    pub turn_was_active: Option<bool>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Review {
    /// The suspicions that a person has accepted.
    pub accepted: Vec<String>,
    /// Work has been done since the checks that led to the review.
    pub(crate) is_outdated: bool,
}

impl Goal {
    pub(crate) fn new(terms: Terms, now: Time) -> Self {
        Self {
            terms,
            state: GoalState::Active,
            turns: 0,
            usage: Usage::default(),
            reason: None,
            results: Vec::new(),
            verdicts: Vec::new(),
            findings: Findings::default(),
            review: Review::default(),
            step: Step::Prepare,
            feedback: None,
            progress: Progress::default(),
            earlier_time: Span::ZERO,
            active_since: Some(now),
        }
    }

    pub fn is_active(&self) -> bool {
        self.state == GoalState::Active
    }

    pub fn max_turns(&self) -> u32 {
        self.terms.limits.max_turns.unwrap_or(DEFAULT_MAX_TURNS)
    }

    /// Time spent active; pauses do not count.
    pub fn elapsed(&self, now: Time) -> Span {
        self.earlier_time + self.active_since.map_or(Span::ZERO, |since| Span::between(since, now))
    }

    pub(crate) fn clock_from(&self) -> Option<Time> {
        Some(self.active_since? - self.earlier_time.duration())
    }

    pub(crate) fn deadline(&self) -> Option<Time> {
        Some(self.clock_from()? + self.terms.limits.max_time?)
    }

    pub(crate) fn enter(&mut self, state: GoalState, now: Time) {
        self.earlier_time = self.elapsed(now);
        self.state = state;
        self.active_since = self.is_active().then_some(now);
    }

    /// The limit that forbids another turn.
    pub(crate) fn spent(&self, now: Time) -> Option<Spent> {
        let limits = &self.terms.limits;
        limits
            .time_spent(self.elapsed(now))
            .or(limits.usage_spent(&self.usage))
            .or(limits.turns_spent(self.turns))
    }
}

/// A check as the user wrote it.
pub fn check_name(command: &str) -> &str {
    if command == condition::GIT_CLEAN { "git status is clean" } else { command }
}

impl Terms {
    /// What was understood, a line each.
    pub fn understood(&self) -> Vec<String> {
        let mut lines: Vec<String> =
            self.checks.iter().map(|check| format!("check: {}", check_name(check))).collect();
        lines.extend(self.protect.iter().map(|protect| format!("protect: {protect}")));
        lines.extend(self.run.iter().map(|run| format!("each turn runs: {run}")));
        lines.push(
            match (self.needs_judge, self.checks.is_empty()) {
                (false, _) => "judge: none needed",
                (true, false) => "judge: decides the rest",
                (true, true) => "judge: decides alone",
            }
            .to_owned(),
        );
        lines.extend(self.sign_off.iter().map(|model| format!("sign-off: {model}")));
        lines.push(format!("limits: {}", self.limits.describe()));
        if self.checks.is_empty() {
            lines.push(
                "hint: nothing here can be run as a check. Add one, like `make test` passes".to_owned(),
            );
        }
        lines
    }
}
