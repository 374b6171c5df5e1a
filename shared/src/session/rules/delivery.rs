//! The jobs that bring the work to a branch, and what follows each.

use super::{control, goal_updates::update_goal};
use crate::{
    format::delivery::{Arrival, Cause, ForgeCall, News, Progress, Report, Setback, Untold},
    goal::Goal,
    model::{DeliveryStep, Event, GoalStatus, Origin, Route, Span},
    session::{
        Action, Context, DeliveryJob, Effect, Job, Notification, Outcome, Purpose, Session, Work,
        delivery::{Stage, prompts},
    },
    text::{count, head, mention},
    verify::{JobResult, Moment, Probe},
};

/// For a forge that is down, or that names no time.
const PUBLISH_AGAIN_AFTER: Span = Span::minutes(1);
/// A row has room for this, and for the advice after it.
const MAX_CAUSE_BYTES: usize = 270;

fn begin(session: &mut Session, step: DeliveryStep, job: Job, cx: &mut Context) {
    session.delivery.set_progress(None);
    session.jobs.begin(Purpose::Delivery(step), job, cx);
}

fn achieved_goal(session: &Session) -> Option<&Goal> {
    session.goal().filter(|goal| goal.status() == GoalStatus::Achieved)
}

/// The user's lines and a new goal do not wait behind a queue. The work enters it again afterwards.
pub fn give_way(session: &mut Session, cx: &mut Context) {
    let (has_lines, has_goal) = (session.inbox.has_work(), session.has_open_goal());
    let is_in_the_way = |purpose: &Purpose| match purpose {
        Purpose::Delivery(DeliveryStep::Land) => has_lines || has_goal,
        Purpose::Delivery(DeliveryStep::Confirm) => has_goal,
        _ => false,
    };
    session.jobs.cancel_if(is_in_the_way, cx);
}

/// Nothing else starts before the sessions of `--after` have landed.
pub fn start_awaiting(session: &mut Session, cx: &mut Context) -> bool {
    let has_work = session.is_pending();
    if has_work {
        let job = Job::Delivery(DeliveryJob::Await(session.spec.options.after.clone()));
        begin(session, DeliveryStep::Await, job, cx);
    }
    has_work
}

/// A move of the worktree that was cut off is completed before anything else runs in it.
pub fn start_catching_up(session: &mut Session, cx: &mut Context) -> bool {
    let Stage::CatchingUp(setback) = session.delivery.stage() else { return false };
    match setback.foundation.clone() {
        Some(foundation) => {
            begin(session, DeliveryStep::CatchUp, Job::Delivery(DeliveryJob::CatchUp(foundation)), cx);
        }
        None => hand_back(session, &[], cx),
    }
    true
}

/// Gives whether anything changed.
pub fn start_next(session: &mut Session, cx: &mut Context) -> bool {
    if session.delivery.is_unmeasured() {
        begin(session, DeliveryStep::Measure, Job::Delivery(DeliveryJob::Measure), cx);
        return true;
    }
    let is_free = !session.has_open_goal() && !session.inbox.has_work() && session.hooks.next().is_none();
    (is_free && start_order(session, cx)) || start_poll(session, cx)
}

fn start_order(session: &mut Session, cx: &mut Context) -> bool {
    let Some(order) = session.delivery.order().cloned() else { return false };
    match (session.delivery.stage(), achieved_goal(session)) {
        (Stage::Asked, Some(goal)) => {
            let probe =
                Probe::Inspect { criteria: goal.terms().criteria.clone(), moment: Moment::AfterChecks };
            begin(session, DeliveryStep::Confirm, Job::Probe(probe), cx);
        }
        (Stage::Mending(Some(_)), Some(_)) => give_turn(session, cx),
        (Stage::Asked | Stage::Mending(_), _) => session.delivery.make_ready(),
        (Stage::Ready { not_before: Some(at) }, _) if cx.now < *at => return false,
        (Stage::Ready { .. }, _) if order.route == Route::Land => {
            begin(session, DeliveryStep::Land, Job::Delivery(DeliveryJob::Land(order)), cx);
        }
        (Stage::Ready { .. }, _) => {
            let job = Job::Delivery(DeliveryJob::Forge(ForgeCall::Publish(order)));
            begin(session, DeliveryStep::Publish, job, cx);
        }
        _ => return false,
    }
    true
}

fn start_poll(session: &mut Session, cx: &mut Context) -> bool {
    let is_due = |next_poll| next_poll <= cx.now && session.active_goal().is_none();
    let Some(tending) = session.delivery.tending().filter(|it| is_due(it.next_poll())) else { return false };
    let job = Job::Delivery(DeliveryJob::Forge(ForgeCall::Poll(tending.seen().clone())));
    begin(session, DeliveryStep::Poll, job, cx);
    true
}

pub fn on_result(session: &mut Session, step: DeliveryStep, result: JobResult, cx: &mut Context) {
    let report = match result {
        JobResult::Inspected(inspection) => return on_confirmed(session, inspection.fingerprint, cx),
        JobResult::Delivery(report) => *report,
        JobResult::Failed(cause) => Report::Failed(cause),
        _ => Report::Failed("it answered nothing".to_owned()),
    };
    match (step, report) {
        (DeliveryStep::Measure, _) => session.delivery.note_measured(),
        (DeliveryStep::Await, report) => on_awaited(session, report, cx),
        (DeliveryStep::Poll, report) => on_polled(session, report, cx),
        (_, Report::Delivered { arrival, left_out }) => on_arrival(session, arrival, left_out, cx),
        (_, Report::Polled(news)) => on_polled(session, Report::Polled(news), cx),
        (_, Report::Setback(setback)) => on_setback(session, setback, cx),
        (_, Report::CaughtUp { conflicts }) => hand_back(session, &conflicts, cx),
        (_, Report::Postponed { why, until }) => {
            let until = until.filter(|at| *at > cx.now).unwrap_or(cx.now + PUBLISH_AGAIN_AFTER);
            cx.notice(format!("{why}. Trying again in {}.", Span::between(cx.now, until).rounded()));
            session.delivery.postpone(until);
            session.delivery.set_progress(Some(Progress::Waiting(why)));
        }
        (_, Report::Failed(cause)) => block(session, &cause, cx),
        (_, Report::WrongBranch(cause)) => {
            session.delivery.forget_branch();
            block(session, &cause, cx);
        }
        (_, Report::Done) => {}
    }
}

pub fn on_progress(session: &mut Session, progress: Progress, cx: &mut Context) {
    if let Progress::NeedsUser { why, failure } = &progress
        && session.delivery.told_why() != Some(why)
    {
        if let Some(check) = failure {
            cx.record(Event::Check { check: check.clone() });
        }
        cx.notice(format!("Waiting for you: {why}."));
    }
    session.delivery.set_progress(Some(progress));
}

fn on_arrival(session: &mut Session, arrival: Arrival, left_out: Vec<String>, cx: &mut Context) {
    session.delivery.finish();
    // What was stopped has now been done.
    match (session.lifecycle.outcome(), achieved_goal(session)) {
        (Outcome::Interrupted | Outcome::Failed(_), Some(_)) => {
            session.lifecycle.set_outcome(Outcome::Achieved)
        }
        (Outcome::Interrupted, None) => session.lifecycle.set_outcome(Outcome::Replied),
        _ => {}
    }
    match arrival {
        Arrival::Landed { branch, commit, checks, waived } => {
            for command in waived {
                let text = format!(
                    "Not checked: `{command}`, which fails on {branch} without the work too. [checks] in the settings can name another."
                );
                cx.record(Event::LeftOut { text });
            }
            cx.record(Event::Landed { branch, commit, checks });
        }
        Arrival::AlreadyThere { branch } => cx.notice(format!("The work is on {branch} already.")),
        Arrival::NoWork => cx.notice("The session has no work that the branch lacks."),
        Arrival::AlreadyPushed { url } if session.delivery.tending().is_some_and(|it| it.url() == url) => {
            cx.notice("There was nothing new to push.");
        }
        Arrival::Pushed { url } | Arrival::AlreadyPushed { url } => {
            cx.notice(format!("The work is in {url}"));
            if session.delivery.tending().is_none_or(|tending| tending.url() != url) {
                cx.emit(Effect::Notify(Notification::important(format!("pull request: {url}"))));
            }
            session.delivery.tend(url, cx.now);
        }
    }
    for what in left_out {
        cx.record(Event::LeftOut { text: format!("Left in the worktree: {what}.") });
    }
}

pub fn block(session: &mut Session, cause: &str, cx: &mut Context) {
    let is_landing = session.delivery.order().is_some_and(|order| order.route == Route::Land);
    let command = if is_landing { "`land`" } else { "`pr`" };
    let advise =
        |cause: &str| format!("{}. Use {command} to try again.", cause.trim_end().trim_end_matches('.'));
    cx.record(Event::Error { text: advise(cause) });
    session.delivery.block(advise(&head(cause, MAX_CAUSE_BYTES)));
}

fn on_confirmed(session: &mut Session, fingerprint: u64, cx: &mut Context) {
    if achieved_goal(session).is_none_or(|goal| goal.was_verified_with(fingerprint)) {
        return session.delivery.make_ready();
    }
    cx.notice("The files have changed since the goal was achieved, so it is verified again.");
    let now = cx.now;
    update_goal(session, cx, |goal| goal.reopen_to_verify(now));
}

fn on_awaited(session: &mut Session, report: Report, cx: &mut Context) {
    if let Report::Failed(cause) = report {
        return control::fault(session, cause, cx);
    }
    session.delivery.stop_awaiting();
    let now = cx.now;
    update_goal(session, cx, |goal| goal.restart_clock(now));
}

/// Why nobody can take a turn now.
fn why_unmendable(session: &Session, cx: &Context) -> Option<String> {
    match achieved_goal(session) {
        Some(goal) if goal.terms().run.is_some() => None,
        // Such a session has only ever run commands.
        None if session.meter.turns() == 0 && !cx.world.has_inherited_conversation() => {
            Some("It has no agent to mend that".to_owned())
        }
        _ if let Err(refusal) = cx.policy().require_agent() => Some(refusal.to_string()),
        // A goal stops at a limit by itself, and can be resumed.
        Some(_) => None,
        None => {
            session.reached_limit().map(|limit| format!("The session's limit of {} is spent", limit.amount))
        }
    }
}

fn on_setback(session: &mut Session, setback: Setback, cx: &mut Context) {
    let summary = prompts::summary(&setback);
    session.delivery.note_setback(&setback.cause);
    if let Cause::Check(check) = &setback.cause {
        cx.record(Event::Check { check: check.clone() });
    }
    if let Some(why) = why_unmendable(session, cx) {
        block(session, &format!("{summary}. {why}"), cx);
    } else if !session.delivery.has_tries_left() {
        let tries = count(session.delivery.tries(), "time");
        block(session, &format!("{summary}. It has gone back to the agent {tries}"), cx);
    } else {
        cx.notice(format!("{summary}. That goes back to the agent."));
        session.delivery.go_back(setback);
    }
}

fn hand_back(session: &mut Session, conflicts: &[String], cx: &mut Context) {
    let Stage::CatchingUp(setback) = session.delivery.stage() else { return };
    session.delivery.begin_mending(Untold { setback: (**setback).clone(), conflicts: conflicts.to_vec() });
    give_turn(session, cx);
}

/// A goal's turns take the setback from `untold_feedback`, until one has been completed.
fn give_turn(session: &mut Session, cx: &mut Context) {
    let Some(untold) = session.delivery.untold() else { return };
    if achieved_goal(session).is_some() {
        let (reason, now) = (prompts::summary(&untold.setback) + ".", cx.now);
        update_goal(session, cx, |goal| goal.reopen(&reason, now));
    } else {
        let action = Action::Prompt(untold_feedback(session).trim_start().to_owned());
        session.inbox.push_urgent_followup(Work { action, origin: Origin::Delivery });
    }
}

pub fn untold_feedback(session: &Session) -> String {
    session
        .delivery
        .untold()
        .map_or(String::new(), |untold| format!("\n\n{}", mention::mark(&prompts::feedback(untold))))
}

fn on_polled(session: &mut Session, report: Report, cx: &mut Context) {
    let is_free = *session.delivery.stage() == Stage::Idle && !session.has_open_goal();
    match (report, session.delivery.tending_mut()) {
        (Report::Polled(News::Merged), _) => end_tending(session, "merged", cx),
        (Report::Polled(News::Closed), _) => end_tending(session, "closed", cx),
        (Report::Polled(News::Open { findings, base, foundation }), Some(tending)) => {
            if let Some(trouble) = tending.note_look(&findings, cx.now) {
                cx.notice(format!("On the pull request, {trouble}."));
                cx.emit(Effect::Notify(Notification::important(tending.describe())));
            }
            if findings.is_empty() {
                return tending.note_seen(&findings);
            }
            let setback = Setback { cause: Cause::Forge(findings), branch: base, foundation };
            match tending.reached_limit() {
                // What gets no turn now is found again by a later look.
                _ if !is_free => {}
                Some(limit) => {
                    block(session, &format!("{}, after {limit} turns on it", prompts::summary(&setback)), cx)
                }
                None => on_setback(session, setback, cx),
            }
        }
        (Report::Postponed { why, until }, Some(tending)) => tending.wait_out(why, until, cx.now),
        (Report::Failed(cause), Some(tending)) => {
            tending.wait_out(cause.clone(), None, cx.now);
            if is_free {
                block(session, &cause, cx);
            }
        }
        _ => {}
    }
}

fn end_tending(session: &mut Session, how: &str, cx: &mut Context) {
    let (now, was_mending) = (cx.now, session.delivery.is_mending() && session.has_open_goal());
    cx.notice(format!("The pull request has been {how}."));
    session.delivery.stop_tending();
    session.delivery.finish();
    if was_mending {
        update_goal(session, cx, |goal| goal.clear(&format!("The pull request was {how} meanwhile."), now));
    }
}
