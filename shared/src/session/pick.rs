//! What an idle session does next, and when it next needs waking.

use super::{Action, Hold, HoldKind, Job, Outcome, Phase, Policy, Session, Stage, Step, Work};
use crate::{
    Time,
    command::Line,
    event::Origin,
    goal::{
        self,
        limits::{Limits, Spent},
        prompts,
    },
    schedule::Cadence,
};

impl Step<'_> {
    /// Whether anything changed. The user's lines come first; a goal and loops take turns.
    pub(super) fn start_next(&mut self) -> bool {
        if self.session.live.hold.as_ref().is_some_and(|hold| hold.until <= self.now) {
            self.session.live.hold = None;
        }
        self.session.rate_limit.take_if(|hold| hold.until <= self.now);
        if self.session.live.background == 0 {
            self.session.live.defer_until.take_if(|until| *until <= self.now);
        }
        let goal_first = self.session.live.task_ran_last;
        self.start_followup(false)
            || self.start_queued()
            || self.start_evaluation()
            || (goal_first && self.start_goal_turn())
            || self.start_followup(true)
            || self.start_due_task()
            || self.start_goal_turn()
    }

    pub(super) fn session_limits(&self) -> Limits {
        let options = &self.session.spec.options;
        Limits { max_turns: options.max_turns, max_budget_usd: options.max_budget_usd, ..Limits::default() }
    }

    fn session_spent(&self) -> Option<Spent> {
        let limits = self.session_limits();
        limits.turns_spent(self.session.turns).or(limits.usage_spent(&self.session.usage))
    }

    fn admitted(&mut self, uses_agent: bool) -> bool {
        if (uses_agent && self.session.rate_limit.is_some()) || self.session.live.hold.is_some() {
            return false;
        }
        self.session.live.hold = self.world.admit(uses_agent).err();
        self.session.live.hold.is_none()
    }

    /// Work that a spent limit forbids is let through, to be refused with the reason.
    fn may_start(&mut self, action: &Action) -> bool {
        !matches!(action, Action::Prompt(_) | Action::Continue { .. })
            || self.session_spent().is_some()
            || self.admitted(true)
    }

    fn start_followup(&mut self, of_task: bool) -> bool {
        for at in 0..self.session.followups.len() {
            let work = self.session.followups[at].clone();
            if matches!(work.origin, Origin::Task(_)) == of_task && self.may_start(&work.action) {
                self.session.followups.remove(at);
                self.start_work(work);
                return true;
            }
        }
        false
    }

    fn start_queued(&mut self) -> bool {
        let action = match self.session.inbox.front().map(|text| (text, Line::parse(text))) {
            Some((_, Line::Shell(command))) => Action::Shell(command.to_owned()),
            Some((text, _)) => Action::Prompt(text.to_owned()),
            None if self.session.inbox.len() > 0 => {
                self.session.inbox.pop();
                self.fail("Queued lines could not be read back from the journal.".to_owned());
                return true;
            }
            None => return false,
        };
        if !self.may_start(&action) {
            return false;
        }
        self.session.inbox.pop();
        self.start_work(Work { action, origin: Origin::User });
        true
    }

    fn start_work(&mut self, work: Work) {
        let is_turn = matches!(work.action, Action::Prompt(_) | Action::Continue { .. });
        if let Some(spent) = self.session_spent().filter(|_| is_turn) {
            if let Origin::Task(id) = &work.origin {
                self.end_task(id, "the session's limit was reached");
            }
            return self.reach_session_limit(&spent);
        }
        self.session.live.task_ran_last = matches!(work.origin, Origin::Task(_));
        if let (Origin::Task(id), false) = (&work.origin, matches!(work.action, Action::Continue { .. })) {
            self.count_run(id);
        }
        match &work.action {
            Action::Draft(task) => {
                let prompt = prompts::draft(task, &self.world.project_files());
                self.begin(Stage::Draft, Job::Judge { prompt, model: None });
            }
            Action::Slash(line) => self.run_scheduled_command(line, &work.origin),
            _ => self.start_turn(work),
        }
    }

    pub(super) fn reach_session_limit(&mut self, spent: &Spent) {
        let text = format!("the session's limit of {} ({}) is spent", spent.limit, spent.flag);
        self.record(crate::event::Event::Error { text: format!("No more turns: {text}.") });
        self.session.outcome = Outcome::Limit(text);
        self.halt_background_work();
    }

    fn start_evaluation(&mut self) -> bool {
        let now = self.now;
        let (background, defer_until) = (self.session.live.background, self.session.live.defer_until);
        // The judge is usually on the same account.
        let is_rate_limited = self.session.rate_limit.is_some();
        let Some(goal) = self.session.active_goal() else { return false };
        let terms = goal.terms.clone();
        match goal.step {
            goal::Step::Prepare => self.begin(Stage::Prepare, Job::Prepare(terms)),
            goal::Step::Evaluate if is_rate_limited || defer_until.is_some_and(|until| now < until) => {
                return false;
            }
            goal::Step::Evaluate => {
                if background > 0 {
                    self.notice("Background work is still going. Checking in on the goal.");
                }
                self.session.live.defer_until = None;
                self.begin(Stage::Inspect, Job::Inspect(terms));
            }
            _ => return false,
        }
        true
    }

    fn start_goal_turn(&mut self) -> bool {
        let (now, session_spent) = (self.now, self.session_spent());
        let Some(goal) = self.session.active_goal() else { return false };
        let goal::Step::Work { not_before } = goal.step else { return false };
        if let Some(spent) = goal.spent(now).or(session_spent) {
            self.end_goal_at_limit(&spent);
            return true;
        }
        let action = match &goal.terms.run {
            Some(command) => Action::Shell(command.clone()),
            None => Action::Prompt(prompts::worker(goal, goal.feedback.as_deref())),
        };
        if not_before.is_some_and(|at| now < at) || !self.admitted(matches!(action, Action::Prompt(_))) {
            return false;
        }
        self.session.live.task_ran_last = false;
        self.start_turn(Work { action, origin: Origin::Goal });
        true
    }

    pub(super) fn enforce_deadlines(&mut self) {
        let now = self.now;
        if let Some(spent) =
            self.session.active_goal().and_then(|goal| goal.terms.limits.time_spent(goal.elapsed(now)))
        {
            self.end_goal_at_limit(&spent);
            if matches!(&self.session.phase, Phase::Turn(turn) if turn.job.is_none() || turn.work.origin == Origin::Goal)
            {
                self.interrupt_turn();
            }
        }
        if matches!(&self.session.phase, Phase::Turn(turn) if turn.give_up_at.is_some_and(|at| at <= now)) {
            self.stop_agent();
            self.abandon_phase(crate::agent::TurnEnd::Interrupted);
        }
    }

    pub(super) fn sleep_if_idle(&mut self) {
        if self.session.sleeps_at(self.world.policy()).is_some_and(|at| at <= self.now) {
            self.stop_agent();
        }
    }
}

impl Session {
    fn sleeps_at(&self, policy: &Policy) -> Option<Time> {
        let resumes = policy.agent.as_ref().is_ok_and(|abilities| abilities.resumes);
        let is_idle = self.phase == Phase::Idle && !self.has_background_work();
        (self.live.agent_awake && resumes && is_idle).then(|| self.live.agent_active_at + policy.sleep_after)
    }

    /// What holds back work that is otherwise ready.
    pub(super) fn hold(&self) -> Option<&Hold> {
        let goal_is_ready = self.goal.as_ref().is_some_and(|goal| {
            goal.is_active() && (self.rate_limit.is_some() || matches!(goal.step, goal::Step::Work { .. }))
        });
        let has_work = goal_is_ready || self.inbox.len() > 0 || !self.followups.is_empty();
        self.rate_limit.as_ref().or(self.live.hold.as_ref()).filter(|_| has_work && self.phase == Phase::Idle)
    }

    /// Whether it has, or is queuing for, one of the fleet's slots.
    pub fn wants_slot(&self) -> bool {
        !self.stopped
            && (self.phase != Phase::Idle || self.hold().is_some_and(|hold| hold.kind == HoldKind::Slot))
    }

    pub fn next_wake(&self, now: Time, policy: &Policy) -> Option<Time> {
        if self.stopped || self.live.dormant {
            return None;
        }
        let goal = self.goal.as_ref().filter(|goal| goal.is_active());
        let mut times = vec![
            goal.and_then(goal::Goal::deadline),
            self.sleeps_at(policy),
            self.hold().map(|hold| hold.until),
            self.live.defer_until,
        ];
        match &self.phase {
            Phase::Turn(turn) => times.push(turn.give_up_at),
            Phase::Job { .. } => {}
            Phase::Idle => times.push(match goal.map(|goal| &goal.step) {
                Some(goal::Step::Work { not_before }) => *not_before,
                _ => None,
            }),
        }
        for task in &self.tasks {
            times.push(task.expires);
            times.push(
                task.next_at.filter(|_| self.phase == Phase::Idle || task.cadence == Cadence::Reminder),
            );
        }
        times.into_iter().flatten().filter(|at| *at > now).min()
    }
}
