//! Setting, pausing, resuming and ending a goal.

use super::{Action, Effect, JobResult, Outcome, Phase, Stage, Step, Work};
use crate::{
    Refusal,
    event::{Event, Origin},
    goal::{
        self, Goal, GoalState, Terms,
        limits::{DEFAULT_MAX_TURNS, Limits, Spent},
        order::Order,
        receipt::Receipt,
    },
    text::one_line,
};

const NO_GOAL: &str = "No goal is set. Set one with /goal CONDITION.";

impl Step<'_> {
    pub(super) fn goal_order(&mut self, argument: &str) -> Result<String, Refusal> {
        let order = Order::parse(argument, &|word| self.world.is_program(word))?;
        let state = self.session.goal.as_ref().map(|goal| goal.state).filter(|state| !state.is_closed());
        match (order, state) {
            (Order::Status, _) => {
                let none = self.world.policy().goals_off.as_deref().unwrap_or(NO_GOAL).to_owned();
                return Ok(self
                    .session
                    .goal
                    .as_ref()
                    .map_or(none, |goal| Receipt::of(goal, self.now).text(5)));
            }
            (Order::Set(terms), _) => self.set_goal(terms)?,
            (Order::Draft(task), _) => {
                self.allow_goals(true)?;
                self.reactivate();
                self.session.followups.push_back(Work { action: Action::Draft(task), origin: Origin::User });
            }
            (Order::Clear, None) => return Ok(NO_GOAL.to_owned()),
            (_, None) => return Err(Refusal::cannot(NO_GOAL)),
            (Order::Clear, _) => {
                self.end_goal(GoalState::Cleared, "Cleared by the user.");
                self.interrupt_goal_turn();
            }
            (Order::Pause, Some(GoalState::Active)) => {
                self.end_goal(GoalState::Paused, "/goal resume continues.")
            }
            (Order::Pause, _) => {
                return Err(Refusal::cannot("The goal has stopped already. /goal resume continues it."));
            }
            (Order::Accept, Some(GoalState::Review)) => self.accept_goal(),
            (Order::Accept, _) => return Err(Refusal::cannot("Only a goal in review can be accepted.")),
            (Order::Resume(raised), _) => self.resume_goal(raised)?,
        }
        Ok(String::new())
    }

    fn allow_goals(&self, needs_judge: bool) -> Result<(), Refusal> {
        let policy = self.world.policy();
        let no_judge = policy.no_judge.as_ref().filter(|_| needs_judge);
        policy
            .obstacle
            .as_ref()
            .or(policy.goals_off.as_ref())
            .or(no_judge)
            .map_or(Ok(()), |why| Err(Refusal::cannot(why)))
    }

    /// A limit that could never be reached would be no limit.
    fn allow_terms(&self, terms: &Terms) -> Result<(), Refusal> {
        self.allow_goals(false)?;
        let abilities = if terms.run.is_some() { Default::default() } else { self.agent()?.clone() };
        if terms.limits.max_budget_usd.is_some() && !abilities.reports_cost {
            return Err(Refusal::cannot(
                "This worker reports no cost, so a dollar limit cannot be enforced. Use --max-turns or --max-time.",
            ));
        }
        if terms.limits.max_tokens.is_some() && !abilities.reports_tokens {
            return Err(Refusal::cannot(
                "This worker reports no tokens, so a token limit cannot be enforced. Use --max-turns or --max-time.",
            ));
        }
        self.allow_goals(terms.needs_judge || terms.sign_off.is_some())
    }

    fn set_goal(&mut self, mut terms: Terms) -> Result<(), Refusal> {
        self.allow_terms(&terms)?;
        let turns_left =
            self.session.spec.options.max_turns.map(|max| max.saturating_sub(self.session.turns).max(1));
        terms.limits.max_turns = terms.limits.max_turns.or(turns_left).or(Some(DEFAULT_MAX_TURNS));
        self.reactivate();
        if self.session.goal.as_ref().is_some_and(|goal| !goal.state.is_closed()) {
            self.end_goal(GoalState::Cleared, "Replaced by a new goal.");
            self.interrupt_goal_turn();
        }
        self.record(Event::GoalSet { condition: terms.condition.clone(), understood: terms.understood() });
        self.session.goal = Some(Goal::new(terms, self.now));
        self.try_afresh();
        Ok(())
    }

    fn accept_goal(&mut self) {
        let is_busy = self.session.phase != Phase::Idle;
        let Some(goal) = &mut self.session.goal else { return };
        goal.review.accepted.clone_from(&goal.findings.suspicions);
        if !goal.review.is_outdated && !is_busy {
            return self.end_goal(GoalState::Achieved, "Verified, and accepted by the user after review.");
        }
        goal.enter(GoalState::Active, self.now);
        self.reactivate();
        self.notice("Accepted. Work was done since the checks ran, so they run again.");
    }

    fn resume_goal(&mut self, raised: Limits) -> Result<(), Refusal> {
        let Some(mut goal) = self.session.goal.clone() else { return Ok(()) };
        goal.terms.limits = raised.or(goal.terms.limits);
        self.allow_terms(&goal.terms)?;
        // The last turn's work may still be evaluated when no turns are left.
        let only_evaluates = |spent: &Spent| goal.step == goal::Step::Evaluate && spent.flag == "--max-turns";
        if let Some(spent) = goal.spent(self.now).filter(|spent| !only_evaluates(spent)) {
            return Err(Refusal::cannot(format!(
                "The limit of {} is spent. Raise it with /goal resume {} N.",
                spent.limit, spent.flag
            )));
        }
        // The session's own limits would otherwise stop the goal again at once.
        let (turns, cost) = (self.session.turns, self.session.usage.cost_usd.unwrap_or_default());
        let options = &mut self.session.spec.options;
        if let (Some(own), Some(raised)) = (&mut options.max_turns, raised.max_turns) {
            *own = (*own).max(turns.saturating_add(raised.saturating_sub(goal.turns)));
        }
        if let (Some(own), Some(raised)) = (&mut options.max_budget_usd, raised.max_budget_usd) {
            *own = (*own).max(cost + raised.minus(goal.usage.cost_usd.unwrap_or_default()));
        }
        goal.enter(GoalState::Active, self.now);
        goal.progress.idle_turns = 0;
        if let goal::Step::Work { not_before } = &mut goal.step {
            *not_before = None;
        }
        let limits = goal.terms.limits.describe();
        self.session.goal = Some(goal);
        self.try_afresh();
        self.reactivate();
        self.notice(format!("Goal resumed. Limits: {limits}."));
        Ok(())
    }

    pub(super) fn end_goal(&mut self, state: GoalState, reason: impl Into<String>) {
        let Some(goal) = &mut self.session.goal else { return };
        let reason = reason.into();
        goal.enter(state, self.now);
        goal.reason = Some(reason.clone());
        self.session.outcome = if state == GoalState::Achieved {
            Outcome::Achieved
        } else {
            Outcome::Ended(format!("goal {}", state.name()))
        };
        if let Phase::Job { id, stage } = &self.session.phase
            && !matches!(stage, Stage::Gate { .. } | Stage::Draft | Stage::Hook { for_goal: false, .. })
        {
            self.effects.push(Effect::Cancel(*id));
            self.session.phase = Phase::Idle;
        }
        self.record(Event::GoalEnded { state, reason });
    }

    pub(super) fn end_goal_at_limit(&mut self, spent: &Spent) {
        let last = self
            .session
            .goal
            .as_ref()
            .and_then(|goal| goal.reason.as_deref())
            .filter(|reason| !reason.contains("/goal resume"));
        let last = last.map_or(String::new(), |reason| format!(" Last reason: {reason}"));
        self.end_goal(
            GoalState::Limit,
            format!("Reached the limit of {}. /goal resume {} N raises it.{last}", spent.limit, spent.flag),
        );
        self.halt_background_work();
    }

    fn interrupt_goal_turn(&mut self) {
        if matches!(&self.session.phase, Phase::Turn(turn) if turn.work.origin == Origin::Goal) {
            self.interrupt_turn();
        }
    }

    pub(super) fn on_draft(&mut self, result: JobResult) {
        match result {
            JobResult::Judged { answer, .. } if !answer.trim().is_empty() => {
                self.record(Event::Draft {
                    line: format!("/goal {}", one_line(answer.trim().trim_start_matches("/goal"))),
                });
                self.session.outcome = Outcome::Replied;
            }
            JobResult::Failed(cause) | JobResult::RateLimited(cause) => {
                self.fail(format!("The draft failed: {cause}"))
            }
            _ => self.fail("The draft failed: the model answered nothing.".to_owned()),
        }
    }
}
