//! The engine of one session: an input and the time go in, and effects come out.
//!
//! A session is made of parts, each of which owns its state. What involves several parts is in
//! `rules`. The host stores the session after each step and only then carries out the effects, so
//! whatever was about to happen is known after a crash.

mod agent;
mod context;
mod delivery;
mod effect;
mod failover;
mod history;
mod inbox;
mod jobs;
mod lifecycle;
mod meter;
pub mod name;
mod requests;
mod rules;
mod spec;
mod status;
mod steering;
mod step;
mod stop_hooks;
mod stored;
mod timers;
mod work;
mod world;

pub use effect::{DeliveryJob, Effect, Input, Job, JobId, Notification};
pub use rules::goal_commands::check_terms;
pub use spec::{Options, Spec, Worktree};
pub use steering::Handed;
pub use step::Step;
pub use world::{Candidate, Policy, World};

use crate::{
    fleet::{Admission, Hold, HoldKind},
    format::{Peek, Row, checkpoint::Watched},
    goal::{Goal, Stage, limits::ReachedLimit},
    model::{Mode, Origin, Span, Status, TaskId, Time, Usd},
    verify::hooks::HookInput,
};
use agent::Agent;
use context::Context;
use delivery::Delivery;
use failover::{Back, Failover};
use history::History;
use inbox::Inbox;
use jobs::{Jobs, Purpose};
use lifecycle::{Lifecycle, Outcome};
use meter::Meter;
use requests::Requests;
use stop_hooks::StopHooks;
use timers::Timers;
use work::{Action, Turn, Work};

#[derive(Debug, Clone, Default)]
pub struct Session {
    pub spec: Spec,
    lifecycle: Lifecycle,
    meter: Meter,
    inbox: Inbox,
    agent: Agent,
    jobs: Jobs,
    requests: Requests,
    goal: Option<Goal>,
    timers: Timers,
    hooks: StopHooks,
    admission: Admission,
    failover: Failover,
    delivery: Delivery,
    history: History,
    /// A goal and loops take turns, so that neither starves the other.
    task_ran_last: bool,
    /// The worktree has been brought up to date for the task that is due.
    is_worktree_updated: bool,
    last_step: Time,
}

impl Session {
    pub fn new(spec: Spec) -> Self {
        let created = spec.created;
        Self {
            delivery: if spec.options.after.is_empty() { Delivery::default() } else { Delivery::awaiting() },
            spec,
            lifecycle: Lifecycle::new(created),
            history: History::new(created),
            last_step: created,
            ..Self::default()
        }
    }

    pub fn step<'a>(&'a mut self, now: Time, world: &'a mut dyn World) -> Step<'a> {
        let set_back = Span::between(now, std::mem::replace(&mut self.last_step, now));
        if set_back > Span::ZERO {
            self.rewind_clock(set_back);
        }
        Step::new(self, Context::new(now, world))
    }

    /// The machine slept for this long since the last step. That is no goal's time, and no agent's silence.
    pub fn skip_sleep(&mut self, slept: Span) {
        self.agent.skip_sleep(slept);
        if let Some(goal) = &mut self.goal {
            goal.skip_sleep(slept);
        }
    }

    /// After the clock has been set back, every wait keeps the length that it had left.
    fn rewind_clock(&mut self, by: Span) {
        self.agent.rewind_clock(by);
        self.timers.rewind_clock(by);
        self.admission.rewind_clock(by);
        self.failover.rewind_clock(by);
        self.delivery.rewind_clock(by);
        if let Some(goal) = &mut self.goal {
            goal.rewind_clock(by);
        }
    }

    pub fn goal(&self) -> Option<&Goal> {
        self.goal.as_ref()
    }

    pub fn delivers_again(&self) -> bool {
        self.delivery.order().is_some_and(|order| order.again)
    }

    pub fn conversation(&self) -> Option<&str> {
        self.agent.conversation()
    }

    pub fn allowed_rules(&self) -> &[String] {
        self.agent.allowed()
    }

    pub fn turns(&self) -> u32 {
        self.meter.turns()
    }

    pub fn conversation_cost(&self) -> Usd {
        self.agent.conversation_cost()
    }

    /// After a move, the loosest mode that the agent may have if the session was given none.
    pub fn mode_ceiling(&self) -> Option<Mode> {
        self.failover.mode_ceiling(self.spec.agent.as_deref()?)
    }

    pub fn watched(&self) -> Watched {
        self.timers.watched()
    }

    pub fn status(&self) -> Status {
        status::standing(self).reason.status()
    }

    pub fn row(&self) -> Row {
        status::row(self)
    }

    pub fn peek(&self) -> Peek {
        status::peek(self)
    }

    pub fn cost(&self) -> Usd {
        self.meter.usage().cost_usd.unwrap_or_default()
    }

    pub fn describe_usage(&self) -> String {
        self.meter.describe()
    }

    pub fn is_dormant(&self) -> bool {
        self.lifecycle.is_dormant()
    }

    /// Whether a turn or a job is under way. The two overlap only when the agent starts a turn of its own.
    pub fn is_busy(&self) -> bool {
        self.agent.work().is_some() || self.jobs.running().is_some()
    }

    /// Whether it is busy with more than a wait for a queue, a forge or another session.
    fn is_working(&self) -> bool {
        let is_a_wait = |job: &Purpose| matches!(job, Purpose::Delivery(step) if step.is_a_wait());
        self.agent.work().is_some() || self.jobs.running().is_some_and(|job| !is_a_wait(job))
    }

    /// Whether it would do something more if left alone.
    pub fn is_pending(&self) -> bool {
        !self.lifecycle.is_stopped()
            && (self.is_busy()
                || self.inbox.has_work()
                || !self.timers.is_empty()
                || self.timers.has_waiting_run()
                || self.requests.first().is_some()
                || self.hooks.next().is_some()
                || self.active_goal().is_some()
                || (self.delivery.is_outstanding() && !self.has_open_goal())
                || self.delivery.tending().is_some()
                || self.agent.has_background_work())
    }

    pub fn needs_host(&self) -> bool {
        !self.is_dormant() && (self.is_pending() || self.agent.is_awake())
    }

    pub fn runs_users_program(&self) -> bool {
        self.jobs.command().is_some_and(|work| work.origin == Origin::User)
    }

    pub fn next_wake(&self, now: Time, policy: &Policy) -> Option<Time> {
        if !self.lifecycle.may_act() {
            return None;
        }
        let mut times: Vec<Time> =
            self.timers.alarms().chain(self.agent.timers().into_iter().flatten()).collect();
        times.extend(self.goal().and_then(Goal::deadline));
        times.extend(self.agent.next_silence_check(now, policy));
        if !self.is_working() {
            times.extend(self.agent.sleeps_at(policy));
        }
        if !self.is_busy() {
            times.extend(self.timers.ticks().chain(self.delivery.wakes_at()));
            times.extend(self.hold().map(|hold| hold.until));
            if let Some(Stage::Ready { not_before }) = self.goal_stage() {
                times.extend(not_before);
            }
        }
        times.into_iter().filter(|at| *at > now).min()
    }

    fn active_goal(&self) -> Option<&Goal> {
        self.goal().filter(|goal| goal.is_active())
    }

    /// Whether the agent has yet to be given the goal's task, and can be as soon as it could be given a line.
    fn has_new_goal(&self, cx: &mut Context) -> bool {
        self.active_goal().is_some_and(|goal| goal.turns() == 0)
            && !self.admission.is_for_typing_only(cx.world.fleet(), cx.now)
    }

    fn goal_stage(&self) -> Option<Stage> {
        self.goal()?.active_stage()
    }

    fn has_open_goal(&self) -> bool {
        self.goal().is_some_and(Goal::is_open)
    }

    fn running_task(&self) -> Option<TaskId> {
        [self.agent.work(), self.jobs.command()].into_iter().find_map(|work| work?.origin.task().cloned())
    }

    /// The limit of the whole session that forbids another turn.
    fn reached_limit(&self) -> Option<ReachedLimit> {
        self.meter.reached_limit(&self.spec.options.limits())
    }

    fn reached_spend_limit(&self) -> Option<ReachedLimit> {
        self.spec.options.limits().reached_by_usage(&self.meter.usage())
    }

    /// What holds back work that is otherwise ready.
    fn hold(&self) -> Option<Hold> {
        let holds_judge = self.admission.is_backing_off()
            || self.admission.hold().is_some_and(|hold| hold.kind == HoldKind::Backlog);
        let goal_is_held =
            self.goal_stage().is_some_and(|stage| holds_judge || matches!(stage, Stage::Ready { .. }));
        let has_work = goal_is_held
            || self.inbox.has_work()
            || self.timers.has_waiting_run()
            || self.hooks.next().is_some();
        if has_work && !self.is_busy() { self.admission.hold() } else { None }
    }

    /// Whether it has, or is queuing for, one of the fleet's slots.
    fn wants_slot(&self) -> bool {
        !self.lifecycle.is_stopped()
            && (self.is_working() || self.hold().is_some_and(|hold| hold.kind == HoldKind::Slot))
    }

    fn hook_input(&self) -> HookInput<'_> {
        HookInput {
            session_id: &self.spec.id,
            cwd: &self.spec.cwd,
            turns: self.meter.turns(),
            last_response: self.history.last_response(),
            goal: None,
            is_repeat: self.hooks.has_asked(),
        }
    }
}
