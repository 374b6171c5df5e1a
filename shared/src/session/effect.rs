//! What goes into the engine, what comes out, and what it may ask on the way.

use crate::{
    Refusal, Time,
    agent::{Abilities, AgentEvent, Exit},
    event::Event,
    goal::Terms,
    guard::Findings,
    request::Answer,
    span::Span,
    usage::Usage,
};
use serde::{Deserialize, Serialize};

/// Names one piece of the host's work. A result for any job but the current one is ignored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct JobId(pub u64);

#[derive(Debug, Clone, PartialEq)]
pub enum Input {
    Tick,
    /// Lets a session that was just opened carry on.
    Start,
    Interrupt,
    Stop,
    /// The last client went away; `for_good` if the user said so.
    Left {
        for_good: bool,
    },
    Agent(AgentEvent),
    Finished(JobId, JobResult),
    JudgeSpent(Usage),
    /// A command in the PTY says how it is doing.
    Signal {
        signal: crate::typist::Signal,
        message: Option<String>,
    },
    WatcherPrinted {
        task: String,
        text: String,
    },
    WatcherEnded {
        task: String,
        exit: Exit,
    },
    /// The host cannot go on, as when the disk is full.
    Fault(String),
}

#[derive(Debug, Clone, PartialEq)]
pub enum JobResult {
    Inspected {
        fingerprint: u64,
        findings: Findings,
    },
    Ran {
        exit: Exit,
        output: String,
    },
    Judged {
        judge: String,
        answer: String,
    },
    /// A judge's account is at its limit.
    RateLimited(String),
    /// It could not be carried out, for this reason.
    Failed(String),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    Record(Event),
    Prompt(String),
    Answer {
        id: String,
        answer: Answer,
    },
    /// Applies the session's mode and model to a running agent.
    Configure,
    InterruptAgent,
    StopAgent,
    Begin(JobId, Job),
    Cancel(JobId),
    /// A judge will soon be wanted.
    WarmJudge,
    Watch {
        task: String,
        command: String,
    },
    Unwatch {
        task: String,
    },
    Spend {
        usage: Usage,
        by_judge: bool,
    },
    Notify(String),
    /// Ends every process that the session started.
    Sweep,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Job {
    /// Sees that the goal's programs exist, and takes its snapshot.
    Prepare(Terms),
    Inspect(Terms),
    /// With pipes. A hook's output is its stderr.
    Pipe {
        command: String,
        stdin: Option<String>,
        timeout: Span,
        is_hook: bool,
    },
    /// In the PTY. A goal's turn has a prompt.
    Shell {
        command: String,
        prompt: Option<String>,
    },
    Native,
    Judge {
        prompt: String,
        model: Option<String>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Hook {
    Command { command: String, timeout: Span },
    Prompt(String),
}

/// The settings in force.
#[derive(Debug, Clone, PartialEq)]
pub struct Policy {
    pub sleep_after: Span,
    pub check_in_after: Span,
    pub check_timeout: Span,
    pub hooks: Vec<Hook>,
    /// Each says why something cannot be done: any agent or goal, goals alone, an agent, a judge.
    pub obstacle: Option<String>,
    pub goals_off: Option<String>,
    pub agent: Result<Abilities, String>,
    pub no_judge: Option<String>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            sleep_after: Span::minutes(5),
            check_in_after: Span::minutes(30),
            check_timeout: Span::minutes(30),
            hooks: Vec::new(),
            obstacle: None,
            goals_off: None,
            agent: Ok(Abilities::default()),
            no_judge: None,
        }
    }
}

/// Why a turn may not start yet.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    pub kind: HoldKind,
    pub why: String,
    /// When to ask again.
    pub until: Time,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HoldKind {
    Slot,
    RateLimit,
    Budget,
}

/// Quick questions about the machine.
pub trait World {
    fn policy(&self) -> &Policy;
    fn is_program(&self, word: &str) -> bool;
    /// Asks the fleet's limits for leave to start a turn.
    fn admit(&mut self, uses_agent: bool) -> Result<(), Hold>;
    /// Tells the other sessions on this agent.
    fn share_rate_limit(&mut self, until: Time);
    /// The user's replacement for the maintenance prompt.
    fn loop_file(&self) -> Result<Option<String>, String>;
    fn project_files(&self) -> Vec<String>;
    /// Reads the argument of `/remind` in the local time zone.
    fn reminder<'a>(&self, argument: &'a str, now: Time) -> Result<(Time, &'a str), Refusal>;
}

/// What an agent asks through the MCP server.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "tool", rename_all = "snake_case")]
pub enum ToolCall {
    ListTasks,
    CreateTask { prompt: String, every: Option<String>, after: Option<String> },
    CancelTask { id: String },
    NextWakeup { after: Option<String>, reason: String },
    StartWatcher { command: String, prompt: String },
}
