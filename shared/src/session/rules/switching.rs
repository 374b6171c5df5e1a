//! Moving a session to another agent: by itself when a goal's quota is out, or by `/switch`.
//!
//! A goal always sits on the agent that can work soonest, and moves only to gain more than a few
//! minutes. So it never leaves an agent that works, and cannot flap between two that do not.

use super::{
    control,
    goal_commands::check_terms,
    turn_end::{end_agent_turn, stop_agent},
};
use crate::{
    goal::{Stage, Terms, prompts},
    model::{Failure, FailureClass, Refusal, Span, Time, TurnEnd},
    session::{Action, Back, Candidate, Context, Job, Purpose, Session},
    verify::Probe,
};

const WORTH_A_MOVE: Span = Span::minutes(5);

/// The agents that the user named, in order, and the one that the session started on.
fn named(session: &Session, cx: &Context) -> Vec<String> {
    let own = &session.spec.options.fallback;
    let fallback = if own.is_empty() { &cx.policy().fallback } else { own };
    let mut names: Vec<String> = Vec::new();
    for name in session.failover.first_agent().into_iter().chain(fallback.iter().map(|name| name.trim())) {
        if !names.iter().chain([&cx.policy().agent_name]).any(|seen| seen.eq_ignore_ascii_case(name)) {
            names.push(name.to_owned());
        }
    }
    names
}

/// Refuses an agent that could not keep the session's flags, or the goal's limits.
fn candidate(
    session: &Session,
    name: &str,
    terms: Option<&Terms>,
    cx: &Context,
) -> Result<Candidate, Refusal> {
    let candidate = cx.world.candidate(name, &session.failover.options_for(name, &session.spec.options))?;
    candidate.policy.require_agent()?;
    if let Some(terms) = terms {
        check_terms(terms, &candidate.policy)?;
    }
    Ok(candidate)
}

/// A line for each fallback, so that one which cannot serve is known of before the night.
pub fn describe_fallbacks(session: &Session, terms: Option<&Terms>, cx: &Context) -> Vec<String> {
    if terms.is_some_and(|terms| terms.run.is_some()) {
        return Vec::new();
    }
    let line = |name: &String| match candidate(session, name, terms, cx) {
        Ok(_) => format!("fallback: {name}"),
        Err(refusal) => format!("not a fallback: {name}. {refusal}"),
    };
    named(session, cx).iter().map(line).collect()
}

/// The fallback that can work soonest, and when. Of those that can now, it is the first.
fn soonest(session: &Session, cx: &mut Context) -> Option<(Candidate, Time)> {
    let terms = session.active_goal().map(|goal| goal.terms()).filter(|terms| terms.run.is_none())?;
    let reserve = cx.world.fleet().limits().quota_reserve;
    let with_time = |candidate: Candidate| {
        let Back::At(own) =
            session.failover.back_of(&candidate.policy.agent_name).unwrap_or(Back::At(cx.now))
        else {
            return None;
        };
        let at = candidate.account.out_until(reserve, cx.now).unwrap_or(cx.now).max(own);
        Some((candidate, at))
    };
    let names = named(session, cx);
    let candidates = names.iter().filter_map(|name| candidate(session, name, Some(terms), cx).ok());
    candidates.filter_map(with_time).min_by_key(|(_, at)| *at)
}

/// Gives whether the goal moved.
pub fn leave_spent_quota(session: &mut Session, cx: &mut Context) -> bool {
    if named(session, cx).is_empty() {
        return false;
    }
    let Some(goal) = session.active_goal() else { return false };
    let (own, reserve) = (session.admission.rate_limited_until(), cx.world.fleet().limits().quota_reserve);
    let is_due = |not_before: Option<Time>| {
        not_before.is_none_or(|at| at <= cx.now)
            && goal.reached_limit(cx.now).or_else(|| session.reached_limit()).is_none()
    };
    let out_until = match goal.active_stage() {
        Some(Stage::Verifying) => own,
        Some(Stage::Ready { not_before }) if is_due(not_before) => {
            own.max(session.admission.account(cx.world.fleet()).out_until(reserve, cx.now))
        }
        _ => None,
    };
    let Some(until) = out_until.filter(|until| cx.now + WORTH_A_MOVE < *until) else { return false };
    let Some((next, _)) = soonest(session, cx).filter(|(_, at)| *at + WORTH_A_MOVE < until) else {
        return false;
    };
    let is_spent = own.is_some() || cx.world.fleet().account().spent_until(cx.now).is_some();
    let what = if is_spent { "its quota is out" } else { "its plan is down to the reserve" };
    let why = format!("{what} for {}", Span::between(cx.now, until).rounded());
    move_to(session, &next, Back::At(own.unwrap_or(cx.now)), &why, cx);
    true
}

/// Gives whether the goal moved. A login that fails on the first agent is for the user to see, but on
/// a fallback it must not end a goal that could wait.
pub fn leave_unusable_agent(session: &mut Session, failure: &Failure, cx: &mut Context) -> bool {
    let is_fallback = session.failover.first_agent().is_some_and(|first| first != cx.policy().agent_name);
    let is_unusable = failure.class == FailureClass::Credit
        || (is_fallback && matches!(failure.class, FailureClass::Login | FailureClass::Model));
    let Some((next, _)) = is_unusable.then(|| soonest(session, cx)).flatten() else { return false };
    move_to(session, &next, Back::Never, &failure.to_string(), cx);
    true
}

/// `/switch`. A turn that is under way is cut off, and the next agent continues it.
pub fn switch(session: &mut Session, name: &str, cx: &mut Context) -> Result<String, Refusal> {
    let terms = session.goal().filter(|goal| goal.is_open()).map(|goal| goal.terms());
    let current = &cx.policy().agent_name;
    if name.is_empty() {
        cx.policy().require_agent()?;
        return Ok([vec![format!("Agent: {current}.")], describe_fallbacks(session, terms, cx)]
            .concat()
            .join("\n"));
    }
    if name.eq_ignore_ascii_case(current) {
        return Err(Refusal::cannot(format!("This session is on {current} already.")));
    }
    if session.jobs.command().is_some_and(|work| work.action == Action::Native) {
        return Err(Refusal::cannot("The agent is on its own screen. Leave that first."));
    }
    let next = candidate(session, name, terms, cx)?;
    let reserve = cx.world.fleet().limits().quota_reserve;
    if session.active_goal().is_some()
        && let Some(until) = next.account.reserved_until(reserve, cx.now)
    {
        return Err(Refusal::cannot(format!(
            "The plan of {name} is down to quota_reserve for {}, so the goal could not run there.",
            Span::between(cx.now, until).rounded()
        )));
    }
    control::wake(session, cx);
    stop_agent(session, cx);
    end_agent_turn(session, TurnEnd::CutOff("the user switched agents".to_owned()), cx);
    let back = Back::At(session.admission.rate_limited_until().unwrap_or(cx.now));
    move_to(session, &next, back, "you asked", cx);
    control::forget_failures(session, cx);
    session.admission.insist();
    Ok(String::new())
}

/// `back` is when the agent that is left can work again.
fn move_to(session: &mut Session, next: &Candidate, back: Back, why: &str, cx: &mut Context) {
    let (from, to) = (cx.policy().agent_name.clone(), &next.policy.agent_name);
    stop_agent(session, cx);
    let failover = &mut session.failover;
    if session.meter.turns() > 0 || session.agent.conversation().is_some() {
        failover.begin_hand_over(&from);
    }
    failover.leave(&from, &session.spec.options, back);
    session.agent.start_afresh();
    let waits_until = match failover.back_of(to) {
        Some(Back::At(at)) if at > cx.now => Some(at),
        _ => None,
    };
    session.admission.start_over(waits_until);
    session.spec.options = failover.options_for(to, &session.spec.options);
    session.spec.agent = Some(to.clone());
    if let Some(goal) = &mut session.goal {
        goal.hand_to(to);
    }
    cx.world.switch_agent(&session.spec);
    let wait = waits_until
        .map(|at| format!(" The limit of {to} resets in {}.", Span::between(cx.now, at).rounded()));
    let why = why.trim_end().trim_end_matches('.');
    cx.notice(format!("Moved from {from} to {to}, since {why}.{}", wait.unwrap_or_default()));
}

/// Reads the goal's diff before the next agent's first turn. Gives whether that has begun.
pub fn start_hand_over(session: &mut Session, cx: &mut Context) -> bool {
    let Some(goal) = session.active_goal() else { return false };
    if !session.failover.wants_diff() || !matches!(goal.active_stage(), Some(Stage::Ready { .. })) {
        return false;
    }
    let probe = Probe::Diff { condition: goal.terms().criteria.condition.clone() };
    session.jobs.begin(Purpose::HandOver, Job::Probe(probe), cx);
    true
}

/// A prompt that failed may or may not be in the conversation, so the hand-over goes to a new one.
pub fn restart_hand_over(session: &mut Session, cx: &mut Context) {
    if session.failover.hand_over().is_some() {
        stop_agent(session, cx);
        session.agent.set_conversation(None);
    }
}

/// It goes with every prompt until the agent has shown that it read one.
pub fn with_hand_over(session: &Session, prompt: String) -> String {
    // After one of the agent's own slash commands, it would be taken for the argument.
    if prompt.starts_with('/') {
        return prompt;
    }
    let Some((from, diff)) = session.failover.hand_over() else {
        return prompt;
    };
    let checks = session.goal().filter(|goal| goal.is_open()).map_or(&[][..], |goal| &goal.report().results);
    prompt + &prompts::hand_over(from, diff, checks, session.history.evidence().transcript())
}
