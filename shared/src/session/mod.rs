//! The engine of one session: an input and the time go in, effects come out.
//!
//! The host stores the session after each step and only then carries out the effects, so whatever
//! was about to happen is known after a crash.

mod agent_events;
mod effect;
mod evaluate;
mod goal_orders;
mod inbox;
mod lines;
mod pick;
mod recover;
pub mod spec;
mod status;
mod tasks;
mod tools;
mod turn;

pub use effect::*;

use crate::{
    Refusal, Time,
    event::{Event, Origin},
    goal::{Goal, evidence::Evidence},
    request::{Answer, Request},
    row::Status,
    schedule::Task,
    usage::Usage,
};
use inbox::Inbox;
use serde::{Deserialize, Serialize};
use spec::Spec;
use std::collections::VecDeque;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    pub spec: Spec,
    pub goal: Option<Goal>,
    pub tasks: Vec<Task>,
    pub usage: Usage,
    pub judge_usage: Usage,
    pub turns: u32,
    pub conversation: Option<String>,
    pub conversation_cost: crate::usage::Usd,
    inbox: Inbox,
    /// Work that the engine has given itself: continuations, hooks' turns and loops' runs.
    followups: VecDeque<Work>,
    phase: Phase,
    outcome: Outcome,
    stopped: bool,
    requests: Vec<Request>,
    rate_limit: Option<Hold>,
    /// Output of `!commands` and piped input, for the next prompt.
    context: String,
    last_response: String,
    streaks: Streaks,
    last_job: JobId,
    tasks_made: u32,
    announced: (Status, Time),
    #[serde(skip)]
    live: Live,
}

/// How many times in a row.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Streaks {
    cut_offs: u32,
    rate_limits: u32,
    hook_turns: u32,
}

/// What dies with the host, or is read back from the journal.
#[derive(Debug, Clone, Default)]
struct Live {
    evidence: Evidence,
    last_activity: Time,
    /// Opened, but not yet told to carry on.
    dormant: bool,
    agent_awake: bool,
    agent_active_at: Time,
    background: usize,
    /// A goal is not evaluated before this, since work in the background may still change things.
    defer_until: Option<Time>,
    hold: Option<Hold>,
    shown_request: Option<String>,
    retrying: Option<String>,
    needs_person: Option<String>,
    inferred: bool,
    /// Lets a goal and loops take turns.
    task_ran_last: bool,
    /// Watchers that an agent asked for, by the id of their request.
    proposed: Vec<(String, Task)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Work {
    action: Action,
    origin: Origin,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Prompt(String),
    /// Carries on `request`, which stopped early.
    Continue {
        request: String,
        cause: String,
    },
    Shell(String),
    Slash(String),
    Draft(String),
    Native,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    #[default]
    Idle,
    Turn(Turn),
    Job {
        id: JobId,
        stage: Stage,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Turn {
    work: Work,
    /// Set when it is a command in the PTY, and not the agent's.
    job: Option<JobId>,
    /// After an interrupt: when to stop waiting for the agent.
    give_up_at: Option<Time>,
    /// Its prompt is too long for every checkpoint, and is in a `Sent` record instead.
    #[serde(default)]
    is_long: bool,
    #[serde(skip)]
    long_request: String,
    #[serde(skip)]
    used_tools: bool,
    #[serde(skip)]
    output: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stage {
    Prepare,
    Inspect,
    Check(usize),
    Judge { failures: u32, is_sign_off: bool },
    Hook { index: usize, for_goal: bool },
    Gate { task: String },
    Draft,
}

/// How the last piece of work ended.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    #[default]
    Nothing,
    Achieved,
    Replied,
    Exited,
    Interrupted,
    Ended(String),
    Limit(String),
    Failed(String),
}

/// One step of the engine: the session, the time, and what has come out so far.
pub struct Step<'a> {
    session: &'a mut Session,
    world: &'a mut dyn World,
    now: Time,
    effects: Vec<Effect>,
}

impl Session {
    pub fn new(spec: Spec) -> Self {
        let live = Live { last_activity: spec.created, ..Live::default() };
        Self { announced: (Status::Done, spec.created), spec, live, ..Self::default() }
    }

    pub fn step<'a>(&'a mut self, now: Time, world: &'a mut dyn World) -> Step<'a> {
        Step { session: self, world, now, effects: Vec::new() }
    }

    pub fn request(&self) -> Option<&Request> {
        self.requests.first()
    }

    fn active_goal(&mut self) -> Option<&mut Goal> {
        self.goal.as_mut().filter(|goal| goal.is_active())
    }

    /// It counts until the agent has had its moment to answer the work's end.
    fn has_background_work(&self) -> bool {
        self.live.background > 0 || self.live.defer_until.is_some()
    }

    fn has_active_goal(&self) -> bool {
        self.goal.as_ref().is_some_and(Goal::is_active)
    }
}

impl Step<'_> {
    pub fn input(&mut self, input: Input) {
        match input {
            Input::Tick => {}
            Input::Start => self.wake(),
            Input::Interrupt => self.interrupt(),
            Input::Stop => self.stop(),
            Input::Left { .. } if self.session.is_pending() => self.session.spec.background = true,
            Input::Left { for_good: true } => self.stop_agent(),
            Input::Left { .. } => {}
            Input::Agent(event) => self.on_agent(event),
            Input::Finished(id, result) => self.on_job(id, result),
            Input::Signal { signal, message } => self.on_signal(signal, message),
            Input::JudgeSpent(usage) => self.spend(usage, true),
            Input::WatcherPrinted { task, text } => self.on_watcher_output(&task, &text),
            Input::WatcherEnded { task, exit } => self.on_watcher_end(&task, exit),
            Input::Fault(cause) => self.fault(cause),
        }
    }

    /// Answers the request named, or else the oldest. The first answer wins.
    pub fn answer(&mut self, id: Option<&str>, answer: Answer) -> Result<(), Refusal> {
        let requests = &mut self.session.requests;
        let at =
            requests.iter().position(|request| id.is_none_or(|id| request.id == id)).ok_or_else(|| {
                Refusal::cannot("No such request is pending: it was already answered, or withdrawn.")
            })?;
        let is_question = requests[at].kind == crate::request::RequestKind::Question;
        let answer = match answer {
            Answer::Approve if is_question => {
                return Err(Refusal::cannot("This is a question. Reply to it in words, or deny it."));
            }
            Answer::Text(typed) if is_question => Answer::Text(requests[at].choice(&typed)),
            answer => answer,
        };
        let id = requests.remove(at).id;
        self.record(Event::Answered { id: id.clone(), answer: answer.clone() });
        if !self.settle_proposal(&id, &answer) {
            self.effects.push(Effect::Answer { id, answer });
        }
        Ok(())
    }

    /// Starts whatever is now due, and gives all that the step brought about.
    pub fn finish(mut self) -> Vec<Effect> {
        if !self.session.live.dormant && !self.session.stopped {
            self.enforce_deadlines();
            self.tend_tasks();
            while self.session.phase == Phase::Idle && self.start_next() {}
            self.sleep_if_idle();
        }
        self.show_request();
        self.announce();
        self.effects
    }

    /// Requests are shown one at a time, so that the last one on a screen is the one being answered.
    fn show_request(&mut self) {
        let request =
            self.session.request().filter(|it| Some(&it.id) != self.session.live.shown_request.as_ref());
        if let Some(request) = request.filter(|_| !self.session.live.dormant).cloned() {
            self.session.live.shown_request = Some(request.id.clone());
            self.record(Event::Request { request });
        }
    }

    fn record(&mut self, event: Event) {
        self.session.live.evidence.note(&event);
        self.session.live.last_activity = self.now;
        self.effects.push(Effect::Record(event));
    }

    fn notice(&mut self, text: impl Into<String>) {
        self.record(Event::Notice { text: text.into() });
    }

    fn fail(&mut self, text: String) {
        self.record(Event::Error { text: text.clone() });
        self.session.outcome = Outcome::Failed(text);
    }

    fn start_job(&mut self, job: Job) -> JobId {
        self.session.last_job.0 += 1;
        self.effects.push(Effect::Begin(self.session.last_job, job));
        self.session.last_job
    }

    fn begin(&mut self, stage: Stage, job: Job) {
        self.session.phase = Phase::Job { id: self.start_job(job), stage };
    }

    fn on_job(&mut self, finished: JobId, result: JobResult) {
        match &self.session.phase {
            Phase::Turn(turn) if turn.job == Some(finished) => self.on_shell_end(result),
            Phase::Job { id, stage } if *id == finished => {
                let stage = stage.clone();
                self.session.phase = Phase::Idle;
                match stage {
                    Stage::Gate { task } => self.on_gate(&task, result),
                    Stage::Draft => self.on_draft(result),
                    Stage::Hook { index, for_goal } => self.on_hook(index, for_goal, result),
                    stage => self.on_evaluation(stage, result),
                }
            }
            _ => {}
        }
    }
}
