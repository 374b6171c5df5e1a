//! What goes into the engine, and what comes out.

use super::Handed;
use crate::{
    format::delivery::{ForgeCall, Foundation, Order, Progress},
    model::{AgentEvent, Answer, Event, Exit, RequestId, SessionId, Signal, Spender, TaskId, Usage},
    verify::{JobResult, Probe},
};

/// Names one piece of the host's work. A result for any job but the current one is ignored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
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
    Progress(JobId, Progress),
    JudgeSpent(Usage),
    /// It came to light only once that agent had been stopped.
    SpentBeforeStop {
        agent: String,
        usage: Usage,
    },
    /// A command in the PTY says how it is doing.
    Signal {
        signal: Signal,
        message: Option<String>,
    },
    WatcherPrinted {
        task: TaskId,
        text: String,
    },
    WatcherEnded {
        task: TaskId,
        exit: Exit,
    },
    /// The user has put other files in place of the session's, as these words say.
    FilesReplaced(String),
    /// The host cannot go on, as when the disk is full.
    Fault(String),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    Record(Event),
    Prompt(String),
    /// The agent answers with `Steered` or `NotSteered`.
    Steer {
        token: u64,
        text: String,
    },
    Unsteer {
        token: u64,
    },
    Answer {
        id: RequestId,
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
        task: TaskId,
        command: String,
    },
    Unwatch {
        task: TaskId,
    },
    Spend {
        /// The session's agent at the time.
        worker: String,
        usage: Usage,
        by: Spender,
    },
    Notify(Notification),
    /// Ends every process that the session started.
    Sweep,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Job {
    Probe(Probe),
    /// A command in the PTY. It has a prompt when it takes a goal's turn.
    Shell {
        command: String,
        prompt: Option<String>,
    },
    /// The agent on its own screen.
    Native,
    /// Brings the worktree up to date with the user's checkout, if it is one that follows it.
    UpdateWorktree,
    /// Looks for these lines in the agent's own record of the conversation.
    Recall(Vec<Handed>),
    Delivery(DeliveryJob),
}

#[derive(Debug, Clone, PartialEq)]
pub enum DeliveryJob {
    /// Waits until these sessions have landed, and gives the worktree their work.
    Await(Vec<SessionId>),
    /// Counts the work, for the session's row.
    Measure,
    /// Holds a place in the branch's queue until that answers.
    Land(Order),
    Forge(ForgeCall),
    /// Moves the worktree to a new base, with its work on top.
    CatchUp(Foundation),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Notification {
    pub text: String,
    /// It says only that a reply or a command has ended, which someone who is watching has seen.
    pub is_routine: bool,
}

impl Notification {
    pub fn important(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_routine: false }
    }
}

impl Effect {
    /// Whether the intent to do this must reach the disk first.
    pub fn is_irreversible(&self) -> bool {
        matches!(
            self,
            Self::Prompt(_)
                | Self::Steer { .. }
                | Self::Unsteer { .. }
                | Self::Answer { .. }
                | Self::Begin(_, Job::Shell { .. } | Job::Delivery(DeliveryJob::CatchUp(_)))
        )
    }
}
