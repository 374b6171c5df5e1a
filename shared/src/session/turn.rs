//! The start and the end of a turn.

use super::{Action, Effect, Hold, HoldKind, Job, JobResult, Outcome, Phase, Step, Turn, Work};
use crate::{
    agent::{Exit, Failure, FailureClass, TurnEnd},
    event::{Event, Origin},
    goal::{self, GoalState, prompts},
    span::Span,
    text::{fingerprint, head, one_line, tail},
};

const INTERRUPT_GRACE: Span = Span::seconds(5);
const LONG_PROMPT_BYTES: usize = 16_000;
/// The reset may be days away, and may not apply to another session's model or key.
const LONGEST_SHARED_HOLD: Span = Span::minutes(5);
const MAX_CUT_OFFS: u32 = 3;
const MAX_SHELL_CONTEXT_BYTES: usize = 16_000;

impl Turn {
    pub(super) fn new(work: Work) -> Self {
        Self {
            work,
            job: None,
            give_up_at: None,
            is_long: false,
            long_request: String::new(),
            used_tools: false,
            output: 0,
        }
    }

    /// What was asked, without the words that a continuation adds.
    fn request(&self) -> Option<&str> {
        match &self.work.action {
            _ if self.is_long => Some(&self.long_request),
            Action::Prompt(request) | Action::Continue { request, .. }
                if self.work.origin != Origin::Agent =>
            {
                Some(request)
            }
            _ => None,
        }
    }
}

impl Step<'_> {
    pub(super) fn start_turn(&mut self, work: Work) {
        let mut turn = Turn::new(work);
        let origin = turn.work.origin.clone();
        let mut goal_prompt = None;
        if let (Origin::Goal, Some(goal)) = (&origin, &mut self.session.goal) {
            goal.turns += 1;
            goal.step = goal::Step::Working;
            goal_prompt = Some(prompts::worker(goal, goal.feedback.as_deref()));
            let event = Event::GoalTurn { turn: goal.turns, max_turns: goal.max_turns() };
            self.effects.extend(goal.terms.needs_judge.then_some(Effect::WarmJudge));
            self.record(event);
        }
        match &mut turn.work.action {
            Action::Shell(command) => {
                self.session.turns += u32::from(origin == Origin::Goal);
                self.record(Event::Shell { command: command.clone(), origin });
                turn.job = Some(self.start_job(Job::Shell { command: command.clone(), prompt: goal_prompt }));
            }
            Action::Prompt(text) => {
                self.record(Event::Prompt { text: text.clone(), origin });
                // A `!command`'s output would become the argument of one of the agent's own slash commands.
                let context = &self.session.context;
                if !context.is_empty() && (!text.starts_with('/') || context.contains("<piped_input>")) {
                    *text = format!("{text}\n\n{}", std::mem::take(&mut self.session.context));
                }
                self.send_prompt(text.clone());
            }
            Action::Continue { request, cause } => {
                let text = prompts::continuation(request, cause);
                self.record(Event::Prompt { text: text.clone(), origin: Origin::Continuation });
                self.send_prompt(text);
            }
            _ => {
                self.stop_agent();
                turn.job = Some(self.start_job(Job::Native));
            }
        }
        if let Action::Prompt(request) | Action::Continue { request, .. } = &mut turn.work.action
            && request.len() > LONG_PROMPT_BYTES
        {
            (turn.is_long, turn.long_request) = (true, std::mem::take(request));
            self.record(Event::Sent { text: turn.long_request.clone() });
        }
        self.session.phase = Phase::Turn(turn);
    }

    fn send_prompt(&mut self, text: String) {
        self.session.turns += 1;
        self.session.live.agent_awake = true;
        self.effects.push(Effect::Prompt(text));
    }

    /// `Esc`.
    pub(super) fn interrupt(&mut self) {
        self.wake();
        let had_goal = self.session.has_active_goal();
        if had_goal {
            self.end_goal(GoalState::Paused, "Interrupted. /goal resume continues.");
        }
        match self.session.phase {
            Phase::Turn(_) => self.interrupt_turn(),
            Phase::Job { .. } => self.abandon_phase(TurnEnd::Interrupted),
            Phase::Idle if had_goal => {}
            Phase::Idle
                if self.session.followups.iter().any(|work| !matches!(work.origin, Origin::Task(_))) =>
            {
                self.session.followups.retain(|work| matches!(work.origin, Origin::Task(_)));
                self.session.outcome = Outcome::Interrupted;
                self.notice("The waiting turn was cancelled.");
            }
            Phase::Idle if self.session.inbox.len() > 0 => {
                self.session.inbox.pop();
                self.session.outcome = Outcome::Interrupted;
                self.notice("The waiting line was cancelled.");
            }
            Phase::Idle => self.cancel_next_wakeup(),
        }
    }

    pub(super) fn interrupt_turn(&mut self) {
        match &mut self.session.phase {
            Phase::Turn(Turn { job: Some(_), .. }) => self.abandon_phase(TurnEnd::Interrupted),
            Phase::Turn(Turn { give_up_at: give_up_at @ None, .. }) => {
                *give_up_at = Some(self.now + INTERRUPT_GRACE);
                self.session.requests.clear();
                self.effects.push(Effect::InterruptAgent);
            }
            _ => {}
        }
    }

    pub(super) fn on_signal(&mut self, signal: crate::typist::Signal, message: Option<String>) {
        if matches!(self.session.phase, Phase::Turn(_)) {
            let why = message.unwrap_or_else(|| "it asks for you; attach to answer".to_owned());
            self.session.live.needs_person = (signal == crate::typist::Signal::Blocked).then_some(why);
        }
    }

    pub(super) fn on_shell_end(&mut self, result: JobResult) {
        let Phase::Turn(turn) = &mut self.session.phase else { return };
        let (exit, output) = match result {
            JobResult::Ran { exit, output } => (exit, output),
            JobResult::Failed(cause) => return self.end_turn(TurnEnd::Failed(Failure::other(cause))),
            _ => return,
        };
        turn.output = fingerprint(&output);
        let origin = turn.work.origin.clone();
        let Action::Shell(command) = turn.work.action.clone() else {
            self.notice("Back from the agent's own screen.");
            return self.end_turn(TurnEnd::Exited(exit));
        };
        if origin == Origin::User {
            let entry = format!(
                "<user_command>\n$ {command}\n{}\n({exit})\n</user_command>\n",
                tail(&output, MAX_SHELL_CONTEXT_BYTES / 2)
            );
            self.session.context = tail(&(self.session.context.clone() + &entry), MAX_SHELL_CONTEXT_BYTES);
        }
        self.session.last_response = tail(output.trim_end(), 400);
        self.record(Event::Output { text: output });
        self.record(Event::ShellEnded { command, exit });
        self.end_turn(TurnEnd::Exited(exit));
    }

    pub(super) fn end_turn(&mut self, end: TurnEnd) {
        let Phase::Turn(turn) = std::mem::take(&mut self.session.phase) else { return };
        // A helper in the background may still be waiting for its answer.
        if self.session.live.background == 0 {
            self.drop_agents_requests();
        }
        self.session
            .goal
            .iter_mut()
            .for_each(|goal| goal.review.is_outdated |= goal.state == GoalState::Review);
        let live = &mut self.session.live;
        (live.retrying, live.needs_person) = (None, None);
        if turn.job.is_none() {
            live.agent_active_at = self.now;
            // A loop's runs must not put the check-in off for ever.
            let earlier =
                live.defer_until.filter(|_| !matches!(turn.work.origin, Origin::Goal | Origin::User));
            live.defer_until = (live.background > 0)
                .then(|| earlier.unwrap_or(self.now + self.world.policy().check_in_after));
        }
        // An agent that fails or dies while being interrupted has simply stopped.
        let end = if turn.give_up_at.is_some() { TurnEnd::Interrupted } else { end };
        self.record(Event::TurnEnded { end: end.clone() });
        if !matches!(&end, TurnEnd::Failed(failure) if failure.class == FailureClass::RateLimit) {
            self.session.streaks.rate_limits = 0;
        }
        if !matches!(end, TurnEnd::CutOff(_)) {
            self.session.streaks.cut_offs = 0;
        }
        match end {
            TurnEnd::Failed(failure) if failure.class == FailureClass::RateLimit => {
                return self.wait_out(&failure, turn);
            }
            TurnEnd::Failed(failure) => self.turn_failed(failure.to_string(), &turn),
            TurnEnd::CutOff(cause) if self.carry_on(&cause, &turn) => return,
            TurnEnd::CutOff(_) => {}
            TurnEnd::Interrupted => {
                self.leave_for_evaluation(&turn, false);
                if turn.work.origin != Origin::Agent && !matches!(self.session.outcome, Outcome::Limit(_)) {
                    self.session.outcome = Outcome::Interrupted;
                }
            }
            TurnEnd::Finished => self.turn_completed(&turn, Exit::OK),
            TurnEnd::Exited(exit) => self.turn_completed(&turn, exit),
        }
        if let Origin::Task(id) = &turn.work.origin {
            self.finish_run(id, turn.output);
        }
    }

    fn turn_completed(&mut self, turn: &Turn, exit: Exit) {
        self.leave_for_evaluation(turn, true);
        self.session.outcome = match (&turn.work.action, exit) {
            (Action::Shell(_) | Action::Native, Exit::OK) => Outcome::Exited,
            (_, Exit::OK)
                if turn.work.origin == Origin::Agent && self.session.outcome == Outcome::Achieved =>
            {
                Outcome::Achieved
            }
            (_, Exit::OK) => Outcome::Replied,
            (_, exit) => Outcome::Failed(exit.to_string()),
        };
        let is_evaluated = self.session.active_goal().is_some_and(|goal| goal.step == goal::Step::Evaluate);
        if turn.job.is_none() && exit == Exit::OK && !is_evaluated && turn.work.origin != Origin::Goal {
            self.run_hook(0, false);
        }
    }

    /// Whatever the agent has just done may have met the goal. A loop's run is left to the goal's next turn.
    fn leave_for_evaluation(&mut self, turn: &Turn, is_complete: bool) {
        let shows_tools = turn.job.is_none()
            && self.world.policy().agent.as_ref().is_ok_and(|abilities| abilities.shows_tools);
        let Some(goal) = &mut self.session.goal else { return };
        match (&goal.step, &turn.work.origin) {
            (goal::Step::Working, Origin::Goal) => {
                goal.step = goal::Step::Evaluate;
                let output_is_new =
                    goal.progress.output.replace(turn.output).is_some_and(|last| last != turn.output);
                goal.progress.turn_was_active =
                    is_complete.then_some(if shows_tools { turn.used_tools } else { output_is_new });
            }
            (goal::Step::Work { .. }, Origin::User | Origin::Agent)
                if goal.is_active() && turn.job.is_none() && is_complete =>
            {
                goal.step = goal::Step::Evaluate;
            }
            _ => {}
        }
    }

    /// A turn that the model never worked on is not counted.
    fn give_back(&mut self, turn: &Turn) {
        let is_counted = turn.used_tools
            || turn.work.origin == Origin::Agent
            || (turn.job.is_some() && turn.work.origin != Origin::Goal);
        self.session.turns = self.session.turns.saturating_sub(u32::from(!is_counted));
        if let Some(goal) = self.session.goal.as_mut().filter(|goal| goal.step == goal::Step::Working) {
            goal.turns -= u32::from(!is_counted);
            goal.step = if is_counted { goal::Step::Evaluate } else { goal::Step::Work { not_before: None } };
        }
    }

    fn turn_failed(&mut self, cause: String, turn: &Turn) {
        self.give_back(turn);
        if turn.job.is_none() {
            // A new process picks up a login that was mended meanwhile.
            self.stop_agent();
        }
        if self.session.has_active_goal() && (turn.job.is_none() || turn.work.origin == Origin::Goal) {
            self.end_goal(
                GoalState::Error,
                format!("Stopped because {}. /goal resume continues.", cause.trim_end_matches('.')),
            );
        } else {
            self.fail(cause);
        }
    }

    fn wait_out(&mut self, failure: &Failure, turn: Turn) {
        self.give_back(&turn);
        self.hold_for_rate_limit(failure);
        self.continue_later(&turn, "a rate limit");
    }

    pub(super) fn hold_for_rate_limit(&mut self, failure: &Failure) {
        let backoff =
            Span::minutes(1).times(1 << self.session.streaks.rate_limits.min(5)).min(Span::minutes(30));
        self.session.streaks.rate_limits += 1;
        let until = failure.resets_at.filter(|at| *at > self.now).unwrap_or(self.now + backoff);
        self.world.share_rate_limit(until.min(self.now + LONGEST_SHARED_HOLD));
        self.session.rate_limit =
            Some(Hold { kind: HoldKind::RateLimit, why: "rate limit".to_owned(), until });
        self.notice(format!(
            "Rate limit: going on in {}. {}",
            Span::between(self.now, until),
            head(&one_line(&failure.message), 200)
        ));
    }

    fn continue_later(&mut self, turn: &Turn, cause: &str) {
        if let Some(request) = turn.request().filter(|_| turn.work.origin != Origin::Goal) {
            let action = Action::Continue { request: request.to_owned(), cause: cause.to_owned() };
            self.session.followups.push_front(Work { action, origin: turn.work.origin.clone() });
        }
    }

    /// A prompt is kept, and is continued when the session is next given work.
    fn give_up(&mut self, cause: &str, turn: &Turn) {
        let why = format!(
            "{} turns in a row were cut off: {cause}",
            std::mem::take(&mut self.session.streaks.cut_offs)
        );
        self.turn_failed(why.clone(), &Turn { used_tools: true, ..turn.clone() });
        if turn.request().is_some() && turn.work.origin != Origin::Goal {
            self.continue_later(turn, cause);
            self.effects
                .extend(self.session.tasks.iter().map(|task| Effect::Unwatch { task: task.id.clone() }));
            (self.session.stopped, self.session.outcome) = (true, Outcome::Failed(why));
        }
    }

    /// A cut-off turn is continued, never replayed; a command is not run again. Gives whether it goes on.
    fn carry_on(&mut self, cause: &str, turn: &Turn) -> bool {
        self.leave_for_evaluation(turn, false);
        if self.session.streaks.cut_offs >= MAX_CUT_OFFS {
            self.give_up(cause, turn);
            return false;
        }
        match (&turn.work.origin, turn.request()) {
            // With no turn left to continue it, what it did is evaluated as it stands.
            (Origin::Goal, _) => {
                let is_continued = |goal: &&mut goal::Goal| {
                    goal.step == goal::Step::Evaluate && goal.spent(self.now).is_none()
                };
                if let Some(goal) = self.session.goal.as_mut().filter(is_continued) {
                    (goal.step, goal.feedback) =
                        (goal::Step::Work { not_before: None }, Some(prompts::CUT_OFF.to_owned()));
                }
            }
            (Origin::Agent, _) => {}
            (_, Some(_)) => self.continue_later(turn, cause),
            (_, None) => {
                self.fail(format!("The command was cut off, because {cause}. It was not run again."));
                return false;
            }
        }
        true
    }
}
