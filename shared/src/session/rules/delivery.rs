//! The jobs that bring the work to a branch, and what follows each.

use super::{control, goal_updates::update_goal};
use crate::{
    format::delivery::{Cause, Findings, ForgeCall, News, Report, Setback},
    goal::Goal,
    model::{DeliveryStep, Event, GoalStatus, Origin, Route, Span},
    session::{
        Action, Context, DeliveryJob, Effect, Job, Notification, Purpose, Session, Work,
        delivery::{Stage, prompts},
    },
    text::{count, mention},
    verify::{JobResult, Moment, Probe},
};

/// For a forge that is down, or that names no time.
const PUBLISH_AGAIN_AFTER: Span = Span::minutes(1);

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
        (Stage::Asked | Stage::Mending, _) => session.delivery.make_ready(),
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
        (_, Report::Landed { branch, commit, checks }) => {
            session.delivery.finish();
            cx.record(Event::Landed { branch, commit, checks });
        }
        (_, Report::Published { url }) => {
            let is_new = session.delivery.tending().is_none_or(|tending| tending.url() != url);
            cx.notice(format!("The work is in {url}"));
            if is_new {
                cx.emit(Effect::Notify(Notification::important(format!("pull request: {url}"))));
            }
            session.delivery.finish_publishing(url, cx.now);
        }
        (_, Report::AlreadyThere { branch }) => {
            session.delivery.finish();
            cx.notice(format!("The work is on {branch} already."));
        }
        (_, Report::Setback(setback)) => on_setback(session, setback, cx),
        (_, Report::CaughtUp { conflicts }) => hand_back(session, &conflicts, cx),
        (_, Report::Postponed { why, until }) => {
            let until = until.filter(|at| *at > cx.now).unwrap_or(cx.now + PUBLISH_AGAIN_AFTER);
            cx.notice(format!("{why}. Trying again in {}.", Span::between(cx.now, until).rounded()));
            session.delivery.postpone(until);
        }
        (_, Report::Failed(cause)) => block(session, &cause, cx),
        (_, Report::NoWork | Report::Done | Report::Polled(_)) => {
            session.delivery.finish();
            cx.notice("The session has no work that the branch lacks.");
        }
    }
}

pub fn block(session: &mut Session, cause: &str, cx: &mut Context) {
    let is_landing = session.delivery.order().is_some_and(|order| order.route == Route::Land);
    let command = if is_landing { "/land" } else { "/pr" };
    let why = format!("{}. {command} tries again.", cause.trim_end().trim_end_matches('.'));
    cx.record(Event::Error { text: why.clone() });
    session.delivery.block(why);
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
    session.delivery.stop_awaiting();
    let now = cx.now;
    update_goal(session, cx, |goal| goal.restart_clock(now));
    if let Report::Failed(cause) = report {
        control::fault(session, cause, cx);
    }
}

/// Why nobody can take a turn now.
fn why_unmendable(session: &Session, cx: &Context) -> Option<String> {
    match achieved_goal(session) {
        Some(goal) if goal.terms().run.is_some() => None,
        // Such a session has only ever run commands.
        None if session.meter.turns() == 0 => Some("It has no agent to mend that".to_owned()),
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
        block(session, &format!("{summary}, though it went back to the agent {tries}"), cx);
    } else {
        cx.notice(format!("{summary}. That goes back to the agent."));
        session.delivery.go_back(setback);
    }
}

fn hand_back(session: &mut Session, conflicts: &[String], cx: &mut Context) {
    let Stage::CatchingUp(setback) = session.delivery.stage() else { return };
    let (reason, feedback) = (prompts::summary(setback) + ".", prompts::feedback(setback, conflicts));
    session.delivery.begin_mending();
    if achieved_goal(session).is_some() {
        let now = cx.now;
        update_goal(session, cx, |goal| goal.reopen(&reason, feedback, now));
    } else {
        let work = Work { action: Action::Prompt(mention::mark(&feedback)), origin: Origin::Delivery };
        session.inbox.push_urgent_followup(work);
    }
}

fn on_polled(session: &mut Session, report: Report, cx: &mut Context) {
    let is_free = *session.delivery.stage() == Stage::Idle && !session.has_open_goal();
    let has_worker = why_unmendable(session, cx).is_none();
    let Some(tending) = session.delivery.tending_mut() else { return };
    tending.wait(cx.now);
    match report {
        Report::Polled(News::Merged) => end_tending(session, "merged", cx),
        Report::Polled(News::Closed) => end_tending(session, "closed", cx),
        Report::Polled(News::Open { findings, .. }) if findings.is_empty() => tending.take_on(&findings),
        // What is not taken on now is found again by a later look.
        Report::Polled(News::Open { findings, base, foundation }) if is_free => {
            let limit = tending.reached_limit();
            if limit.is_none() && has_worker {
                tending.take_on(&findings);
            }
            let setback =
                |findings: Findings| Setback { cause: Cause::Forge(findings), branch: base, foundation };
            match (limit, setback(findings)) {
                (Some(limit), setback) => {
                    block(session, &format!("{}, after {limit} turns on it", prompts::summary(&setback)), cx);
                }
                (None, setback) => on_setback(session, setback, cx),
            }
        }
        Report::Postponed { why, until } => tending.wait_out(why, until, cx.now),
        Report::Failed(cause) => {
            tending.wait_out(cause.clone(), None, cx.now);
            if is_free {
                block(session, &cause, cx);
            }
        }
        _ => {}
    }
}

fn end_tending(session: &mut Session, how: &str, cx: &mut Context) {
    let now = cx.now;
    cx.notice(format!("The pull request has been {how}."));
    session.delivery.stop_tending();
    if *session.delivery.stage() == Stage::Mending {
        update_goal(session, cx, |goal| goal.clear(&format!("The pull request was {how} meanwhile."), now));
    }
    session.delivery.finish();
}
