//! A session's state, as the journal stores it. Every field must be present, if only as null.

use super::delivery::{Order, Seen, Setback, Untold};
use crate::model::{
    CheckResult, DeliveryStep, Mode, Origin, Rerun, Route, SessionId, Span, Status, TaskId, Time, Usage, Usd,
    Verdict,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Checkpoint {
    pub spec: Spec,
    pub lifecycle: Lifecycle,
    pub meter: Meter,
    pub inbox: Inbox,
    pub agent: Agent,
    pub jobs: Jobs,
    pub goal: Option<Goal>,
    pub timers: Timers,
    pub hooks: Hooks,
    pub backoff: Backoff,
    pub failover: Failover,
    pub delivery: Delivery,
    pub last_response: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Spec {
    pub id: SessionId,
    pub name: String,
    pub named: bool,
    pub agent: Option<String>,
    pub cwd: String,
    pub created: Time,
    pub background: bool,
    pub headless: bool,
    pub path: String,
    pub options: Options,
    pub trusted_digest: Option<String>,
    pub worktree: Option<Worktree>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Options {
    pub model: Option<String>,
    pub effort: Option<String>,
    pub mode: Option<Mode>,
    pub add_dirs: Vec<String>,
    pub settings: Option<String>,
    pub mcp_configs: Vec<String>,
    pub plugin_dirs: Vec<String>,
    pub fallback: Vec<String>,
    pub route: Option<Route>,
    pub after: Vec<SessionId>,
    pub max_turns: Option<u32>,
    pub max_budget_usd: Option<Usd>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Worktree {
    pub root: String,
    pub branch: String,
    pub repository: String,
    pub launched_in: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Lifecycle {
    pub stopped: bool,
    pub outcome: Outcome,
    pub cut_offs: u32,
    pub status: Status,
    pub since: Time,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Nothing,
    Achieved,
    Replied,
    Exited,
    Interrupted,
    GoalEnded,
    Scheduled,
    Reminded,
    Limit(String),
    Failed(String),
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Meter {
    pub turns: u32,
    pub usage: Usage,
    pub judge_usage: Usage,
}

/// The lines that wait are those numbered after `taken`. Their text is in `queued` records.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Inbox {
    pub accepted: u64,
    pub taken: u64,
    /// How many lines had been queued when the last goal was set.
    pub goal_after: Option<u64>,
    pub followups: Vec<Work>,
    pub piped: String,
    pub commands: String,
    pub steered: Vec<SteeredLine>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SteeredLine {
    pub text: String,
    /// How many lines had been queued before it.
    pub after: u64,
    /// Its token, and when the agent was given it.
    pub handed: Option<(u64, Time)>,
    pub is_accepted: bool,
    pub is_wanted_back: bool,
    /// It was sent after a goal whose first turn has yet to begin.
    pub awaits_goal: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Work {
    pub action: Action,
    pub origin: Origin,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Prompt(String),
    Continue { request: String, cause: String },
    Shell(String),
    Slash(String),
    Draft(String),
    Native,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Agent {
    pub conversation: Option<String>,
    pub cost: Usd,
    pub turn: Option<Turn>,
    /// The rules that the user has approved for this session.
    pub allowed: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Turn {
    pub work: Work,
    pub give_up_at: Option<Time>,
    pub unsettled_tokens: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Jobs {
    pub last: u64,
    pub running: Option<Job>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    Command(Work),
    Snapshot,
    Verify,
    StopHook,
    Gate(TaskId),
    Draft,
    UpdateWorktree,
    HandOver,
    Recall,
    Delivery(DeliveryStep),
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Goal {
    pub terms: Terms,
    pub state: GoalState,
    pub turns: u32,
    pub usage: Usage,
    pub workers: Vec<Worker>,
    /// The time used before the goal last became active.
    pub earlier_time: Span,
    pub reason: Option<String>,
    pub objection: Option<String>,
    pub feedback: Option<String>,
    pub findings: Findings,
    pub results: Vec<CheckResult>,
    pub rerun: Rerun,
    pub verdicts: Vec<Verdict>,
    pub precedent: Precedent,
    pub progress: Progress,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Worker {
    pub agent: String,
    pub turns: u32,
    pub usage: Usage,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Terms {
    pub condition: String,
    pub checks: Vec<Check>,
    pub protect: Vec<Protect>,
    pub not_enforced: Vec<String>,
    pub run: Option<String>,
    pub sign_off: Option<String>,
    pub limits: Limits,
    pub needs_judge: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Protect {
    Glob(String),
    Existing(String),
    Tests,
    TestsOutside(Vec<String>),
    AllOutside(Vec<String>),
    CodeOutside(Vec<String>),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub command: String,
    pub expect: Expect,
    pub times: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Expect {
    Success,
    NoOutput,
    NoChange,
    Evidence,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Limits {
    pub max_turns: Option<u32>,
    pub max_time: Option<Span>,
    pub max_tokens: Option<u64>,
    pub max_budget_usd: Option<Usd>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GoalState {
    Active { stage: Stage, since: Time },
    Halted { stage: Stage, cause: Halt },
    Review { outdated: bool },
    Achieved,
    Cleared,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Preparing,
    Ready { not_before: Option<Time> },
    Working,
    Verifying,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Halt {
    Paused,
    Limit,
    Stalled,
    Impossible,
    Error,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Findings {
    pub changed: Vec<String>,
    pub violations: Vec<String>,
    pub suspicions: Vec<Suspicion>,
}

/// Format 1 did not record what a suspect file held.
pub const UNKNOWN_CONTENT: u64 = 0;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Suspicion {
    pub text: String,
    pub content: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Precedent {
    pub accepted: Vec<Suspicion>,
    pub accepted_files: Option<u64>,
    pub told_of_originals: bool,
    pub told_of_protected: Option<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    pub idle_turns: u32,
    pub workspace: u64,
    pub output: Option<u64>,
    pub turn_was_active: Option<bool>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Timers {
    pub made: u32,
    pub tasks: Vec<Task>,
    /// Runs that are due, and wait for the session to be free.
    pub runs: Vec<Work>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Task {
    pub id: TaskId,
    pub line: String,
    pub cadence: Cadence,
    pub gate: Option<Gate>,
    pub next_at: Option<Time>,
    pub expires: Option<Time>,
    pub times: Option<u32>,
    pub runs: u32,
    pub skips: u32,
    pub usage: Usage,
    pub gate_output: Option<u64>,
    pub reply: Option<u64>,
    pub last_run: Option<Time>,
    /// How many runs in a row have failed, if the last one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failures: Option<u32>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cadence {
    Every(Span),
    Calendar(String),
    Paced(Span),
    Once,
    Reminder,
    Watch { command: String, running: bool },
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Gate {
    If(String),
    OnChange(String),
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Hooks {
    /// The place of the Stop hook that has yet to answer.
    pub next: Option<usize>,
    pub turns: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Backoff {
    pub trouble: Trouble,
    pub until: Option<Time>,
    pub in_a_row: u32,
    pub waited: Span,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    RateLimit,
    JudgeRateLimit,
    Outage,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Failover {
    /// The agents that the session has left. The first is the one that it started on.
    pub former: Vec<FormerAgent>,
    pub first_mode: Option<Mode>,
    pub hand_over_from: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct FormerAgent {
    pub name: String,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// Null for one that waiting will not mend.
    pub back_at: Option<Time>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Delivery {
    pub order: Option<Order>,
    pub stage: DeliveryStage,
    pub tries: u32,
    pub has_conflict: bool,
    pub tending: Option<Tending>,
    pub is_awaiting: bool,
    pub is_unmeasured: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeliveryStage {
    #[default]
    Idle,
    Asked,
    Ready {
        not_before: Option<Time>,
    },
    CatchingUp(Box<Setback>),
    Mending {
        untold: Option<Box<Untold>>,
    },
    Blocked(String),
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Tending {
    pub url: String,
    pub next_poll: Time,
    pub quiet_since: Time,
    pub seen: Seen,
    pub turns: u32,
}

/// `watched.json`: what watchers have printed since their last prompts. It changes too often for the
/// journal, so it is a file that is replaced.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Watched {
    pub outputs: Vec<WatchedOutput>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WatchedOutput {
    pub task: TaskId,
    /// Once the task has had more runs than this, the text has been sent and is void.
    pub runs: u32,
    pub text: String,
}
