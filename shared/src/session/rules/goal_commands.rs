//! `/goal`: setting, pausing, resuming, accepting and clearing.

use super::{control, goal_updates::update_goal, switching};
use crate::{
    goal::{
        Goal, Terms,
        command::GoalCommand,
        limits::{DEFAULT_MAX_TURNS, Limits},
        receipt::Receipt,
    },
    model::{Abilities, Event, Origin, Refusal},
    session::{Action, Context, Policy, Session, Work},
};

const NO_GOAL: &str = "No goal is set. Set one with /goal CONDITION.";

pub fn execute(session: &mut Session, argument: &str, cx: &mut Context) -> Result<String, Refusal> {
    let (now, is_open) = (cx.now, session.has_open_goal());
    let command = GoalCommand::parse(argument, &*cx.world.project())?;
    match command {
        GoalCommand::Status => {
            let none = || cx.policy().goals_off.as_deref().unwrap_or(NO_GOAL).to_owned();
            return Ok(session.goal().map_or_else(none, |goal| Receipt::of(goal, now).text(5)));
        }
        GoalCommand::Set { mut terms, guesses } => {
            terms.criteria.needs_judge |= guesses && cx.policy().no_judge.is_none();
            set(session, terms, cx)?;
        }
        GoalCommand::Draft(task) => {
            cx.policy().require_goals()?;
            cx.policy().require_judge()?;
            control::reactivate(session, cx);
            session.inbox.push_followup(Work { action: Action::Draft(task), origin: Origin::User });
        }
        GoalCommand::Clear if !is_open => return Ok(NO_GOAL.to_owned()),
        _ if !is_open => return Err(Refusal::cannot(NO_GOAL)),
        GoalCommand::Clear => clear(session, "Cleared by the user.", cx),
        GoalCommand::Pause if session.active_goal().is_none() => {
            return Err(Refusal::cannot("The goal has stopped already. /goal resume continues it."));
        }
        GoalCommand::Pause => update_goal(session, cx, |goal| goal.pause("/goal resume continues.", now)),
        GoalCommand::Accept => accept(session, cx)?,
        GoalCommand::Resume(raised) => resume(session, raised, cx)?,
    }
    Ok(String::new())
}

/// Refuses terms that cannot be met here. A limit that could never be reached would be no limit.
pub fn check_terms(terms: &Terms, policy: &Policy) -> Result<(), Refusal> {
    policy.require_goals()?;
    let of_command = Abilities::default();
    let abilities = if terms.run.is_some() { &of_command } else { policy.require_agent()? };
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
    if terms.criteria.asks_a_model() {
        policy.require_judge()?;
    }
    Ok(())
}

fn set(session: &mut Session, mut terms: Terms, cx: &mut Context) -> Result<(), Refusal> {
    check_terms(&terms, cx.policy())?;
    let turns_left =
        session.spec.options.max_turns.map(|max| max.saturating_sub(session.meter.turns()).max(1));
    terms.limits.max_turns = terms.limits.max_turns.or(turns_left).or(Some(DEFAULT_MAX_TURNS));
    control::reactivate(session, cx);
    if session.has_open_goal() {
        clear(session, "Replaced by a new goal.", cx);
    }
    let fallbacks = switching::describe_fallbacks(session, Some(&terms), cx);
    let understood = [terms.understood(), fallbacks, terms.unmatched(&*cx.world.project())].concat();
    cx.record(Event::GoalSet { condition: terms.criteria.condition.clone(), understood });
    session.goal = Some(Goal::new(terms, cx.now));
    session.inbox.note_goal();
    session.delivery.unblock();
    control::forget_failures(session, cx);
    Ok(())
}

fn clear(session: &mut Session, reason: &str, cx: &mut Context) {
    let now = cx.now;
    update_goal(session, cx, |goal| goal.clear(reason, now));
    control::interrupt_goal_turn(session, cx);
}

fn accept(session: &mut Session, cx: &mut Context) -> Result<(), Refusal> {
    let (now, is_busy, mut accepted) = (cx.now, session.is_working(), Ok(()));
    update_goal(session, cx, |goal| {
        if is_busy {
            goal.outdate_review();
        }
        accepted = goal.accept(now);
    });
    accepted?;
    control::reactivate(session, cx);
    if session.goal().is_some_and(|goal| goal.precedent().accepted_files.is_none()) {
        cx.notice("Accepted. Work was done since the checks ran, so they run again.");
    }
    Ok(())
}

fn resume(session: &mut Session, raised: Limits, cx: &mut Context) -> Result<(), Refusal> {
    let Some(goal) = &mut session.goal else { return Ok(()) };
    let limits = raised.or(goal.terms().limits);
    check_terms(&Terms { limits, ..goal.terms().clone() }, cx.policy())?;
    goal.resume(limits, cx.now)?;
    // The session's own limits are raised as far, or they would stop the goal again at once.
    let (options, meter) = (&mut session.spec.options, &session.meter);
    if let (Some(own), Some(raised)) = (&mut options.max_turns, raised.max_turns) {
        *own = (*own).max(meter.turns().saturating_add(raised.saturating_sub(goal.turns())));
    }
    if let (Some(own), Some(raised)) = (&mut options.max_budget_usd, raised.max_budget_usd) {
        let left = raised.minus(goal.usage().cost_usd.unwrap_or_default());
        *own = (*own).max(meter.usage().cost_usd.unwrap_or_default() + left);
    }
    control::forget_failures(session, cx);
    control::reactivate(session, cx);
    cx.notice(format!("Goal resumed. Limits: {}.", limits.describe()));
    Ok(())
}
