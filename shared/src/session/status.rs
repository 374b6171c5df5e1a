//! What a session says about itself.

use super::{Action, Outcome, Purpose, Session, Work, delivery};
use crate::{
    fleet::HoldKind,
    format::{GoalRow, Peek, RequestRow, Row, WorkRow, delivery::Progress},
    goal::Stage,
    model::{DeliveryStep, Reason, RequestKind, Time},
    tasks::Cadence,
    text::{head, one_line, plain},
    verify::{Phase, check_name},
};

pub struct Standing {
    pub reason: Reason,
    pub detail: String,
    wakes_at: Option<Time>,
}

impl Standing {
    fn new(reason: Reason, detail: impl Into<String>) -> Self {
        Self { reason, detail: detail.into(), wakes_at: None }
    }

    fn until(self, wakes_at: Option<Time>) -> Self {
        Self { wakes_at, ..self }
    }
}

/// The first of these that has something to say decides.
pub fn standing(session: &Session) -> Standing {
    [stopped, asking, running_job, in_turn, held, of_goal, of_delivery]
        .iter()
        .find_map(|source| source(session))
        .unwrap_or_else(|| at_rest(session))
}

fn stopped(session: &Session) -> Option<Standing> {
    session.lifecycle.is_stopped().then(|| match session.lifecycle.outcome() {
        Outcome::Failed(cause) => Standing::new(Reason::Failed, cause),
        _ => Standing::new(Reason::Stopped, "stopped"),
    })
}

fn asking(session: &Session) -> Option<Standing> {
    let Some(request) = session.requests.first() else {
        return Some(Standing::new(Reason::NeedsPerson, session.requests.screen()?));
    };
    let kind = if request.kind == RequestKind::Question { "question" } else { "approve?" };
    Some(Standing::new(Reason::Request, format!("{kind} {}", request.title)))
}

fn running_job(session: &Session) -> Option<Standing> {
    Some(match session.jobs.running()? {
        Purpose::Command(Work { action: Action::Shell(command), .. }) => {
            Standing::new(Reason::Command, format!("$ {command}"))
        }
        Purpose::Command(_) => Standing::new(Reason::OwnScreen, "on its own screen"),
        Purpose::Snapshot => Standing::new(Reason::Preparing, "preparing"),
        Purpose::Verify(verifier) => match verifier.phase() {
            Phase::Guards | Phase::GuardsAgain => Standing::new(Reason::Guards, "guards"),
            Phase::Rerun => Standing::new(Reason::Check, "check: the original tests"),
            Phase::Check(index) => {
                let command = &session.goal()?.terms().criteria.checks.get(index)?.command;
                Standing::new(Reason::Check, format!("check: {}", check_name(command)))
            }
            Phase::Judge | Phase::SignOff => Standing::new(Reason::Judging, "judging"),
            Phase::Hook(_) => Standing::new(Reason::StopHook, "Stop hook"),
        },
        Purpose::StopHook => Standing::new(Reason::StopHook, "Stop hook"),
        Purpose::Gate(task) => Standing::new(Reason::Gate, format!("gate of {task}")),
        Purpose::UpdateWorktree | Purpose::Recall => Standing::new(Reason::Preparing, "preparing"),
        Purpose::HandOver => Standing::new(Reason::Preparing, "handing over"),
        Purpose::Draft => Standing::new(Reason::Drafting, "drafting"),
        Purpose::Delivery(step) => return delivery_job(session, *step),
    })
}

/// A look at a pull request changes nothing of how the session stands.
fn delivery_job(session: &Session, step: DeliveryStep) -> Option<Standing> {
    Some(match (step, session.delivery.progress()) {
        (DeliveryStep::Poll, _) => return None,
        (DeliveryStep::Await, Some(Progress::Waiting(why))) => Standing::new(Reason::After, why),
        (_, Some(Progress::Waiting(why))) => Standing::new(Reason::LandingQueue, why),
        (_, Some(Progress::Working(what))) => Standing::new(Reason::Delivering, what),
        (DeliveryStep::Await, Some(Progress::NeedsUser { why, .. })) => {
            Standing::new(Reason::NeedsPerson, why)
        }
        (_, Some(Progress::NeedsUser { why, .. })) => Standing::new(Reason::LandingHeld, why),
        (DeliveryStep::Await, None) => Standing::new(Reason::After, "after other work"),
        (DeliveryStep::Land, None) => Standing::new(Reason::LandingQueue, "queued to land"),
        (DeliveryStep::Publish, None) => Standing::new(Reason::Delivering, "pushing"),
        (DeliveryStep::CatchUp, None) => Standing::new(Reason::Delivering, "moving onto the branch"),
        (DeliveryStep::Confirm, None) => Standing::new(Reason::Guards, "guards"),
        (DeliveryStep::Measure, None) => Standing::new(Reason::Working, "working"),
    })
}

fn of_delivery(session: &Session) -> Option<Standing> {
    Some(match (session.delivery.stage(), session.delivery.tending()) {
        (delivery::Stage::Blocked(why), _) => Standing::new(Reason::NotDelivered, why),
        (delivery::Stage::Ready { not_before: at @ Some(_) }, _) => {
            let why =
                if let Some(Progress::Waiting(why)) = session.delivery.progress() { why } else { "GitHub" };
            Standing::new(Reason::PullRequest, why).until(*at)
        }
        // Between a look and the line that it holds up.
        _ if session.delivery.is_outstanding() => Standing::new(Reason::LandingQueue, "queued"),
        (_, Some(tending)) => Standing::new(Reason::PullRequest, tending.describe()),
        (_, None) => return None,
    })
}

fn in_turn(session: &Session) -> Option<Standing> {
    Some(match (session.agent.work()?.origin.task(), session.agent.retrying()) {
        _ if session.agent.is_interrupting() => Standing::new(Reason::Interrupting, "interrupting"),
        _ if let Some(silence) = session.agent.silent_for() => {
            Standing::new(Reason::Working, format!("silent for {silence}"))
        }
        (_, Some(why)) => Standing::new(Reason::Retrying, why),
        (Some(task), _) => Standing::new(Reason::TaskRun, format!("running {task}")),
        _ => Standing::new(Reason::Working, "working"),
    })
}

fn held(session: &Session) -> Option<Standing> {
    let hold = session.hold()?;
    Some(match hold.kind {
        HoldKind::Budget => Standing::new(Reason::DailyBudget, hold.why),
        HoldKind::Backlog => Standing::new(Reason::Backlog, hold.why),
        HoldKind::Slot | HoldKind::Job => Standing::new(Reason::Slot, hold.why),
        HoldKind::Outage => Standing::new(Reason::Outage, hold.why).until(Some(hold.until)),
        HoldKind::Reserve => Standing::new(Reason::Reserve, hold.why).until(Some(hold.until)),
        HoldKind::RateLimit => Standing::new(Reason::RateLimit, hold.why).until(Some(hold.until)),
    })
}

fn of_goal(session: &Session) -> Option<Standing> {
    let goal = session.goal()?;
    Some(match goal.active_stage() {
        Some(Stage::Ready { not_before: Some(at) }) => {
            Standing::new(Reason::JudgeWait, "the judge said to wait").until(Some(at))
        }
        Some(_) => Standing::new(Reason::BackgroundWork, "background work"),
        None => Standing::new(goal.status().blocking_reason()?, goal.status().name()),
    })
}

fn at_rest(session: &Session) -> Standing {
    match (session.lifecycle.outcome(), session.timers.upcoming()) {
        (Outcome::Limit(why), _) => Standing::new(Reason::SessionLimit, format!("limit: {why}")),
        (outcome, Some(task)) => {
            let kind = match task.spec().cadence {
                Cadence::Reminder => "reminder",
                Cadence::Watch { .. } => "watching",
                Cadence::Once => "task",
                Cadence::Every(_) | Cadence::Calendar(_) | Cadence::Paced(_) => "loop",
            };
            let mut detail = format!("{kind} {}", task.id());
            if let Some(failing) = session.timers.failing() {
                let which =
                    if failing.id() == task.id() { String::new() } else { format!(", and {}", failing.id()) };
                detail += &format!("{which} is failing");
            }
            if let Outcome::Failed(cause) = outcome {
                detail += &format!(", last run: {cause}");
            }
            Standing::new(Reason::Scheduled, detail).until(task.spec().next_at)
        }
        (Outcome::Failed(cause), _) => Standing::new(Reason::Failed, cause),
        (Outcome::Achieved, _) => Standing::new(Reason::Achieved, "achieved"),
        _ if session.agent.has_background_work() => Standing::new(Reason::BackgroundWork, "background work"),
        (Outcome::Interrupted, _) => Standing::new(Reason::Stopped, "stopped"),
        (Outcome::Replied, _) => Standing::new(Reason::Replied, "replied"),
        (Outcome::Exited, _) => Standing::new(Reason::Exited, "exited"),
        (Outcome::GoalEnded, _) => Standing::new(Reason::GoalCleared, "goal cleared"),
        (Outcome::Scheduled, _) => Standing::new(Reason::NothingScheduled, "nothing is scheduled"),
        (Outcome::Reminded, _) => Standing::new(Reason::Reminded, "reminded"),
        (Outcome::Nothing, _) => Standing::new(Reason::Idle, "idle"),
    }
}

pub fn row(session: &Session) -> Row {
    let (spec, Standing { reason, detail, wakes_at }) = (&session.spec, standing(session));
    let goal = session.goal().map(|goal| GoalRow {
        condition: goal.terms().criteria.condition.clone(),
        state: goal.status(),
        checks: goal.terms().criteria.gates().map(|check| check.command.clone()).collect(),
        not_enforced: goal.terms().criteria.not_enforced.clone(),
        turns: goal.turns(),
        max_turns: goal.max_turns(),
        reason: goal.reason().map(str::to_owned),
        clock_from: goal.clock_from(),
    });
    let request = session.requests.first().map(|request| RequestRow {
        id: request.id.clone(),
        kind: request.kind,
        title: request.title.clone(),
        always: request.always.clone(),
        is_plan: request.is_plan,
    });
    let mut row = Row {
        id: spec.id.clone(),
        name: spec.name.clone(),
        agent: spec.agent.clone().unwrap_or_else(|| "shell".to_owned()),
        has_agent: spec.agent.is_some(),
        cwd: spec.cwd.clone(),
        background: spec.background,
        last_response: plain(session.history.last_response()),
        prompt: session.history.prompt().map(str::to_owned),
        question: if reason == Reason::Replied {
            session.history.question().map(str::to_owned)
        } else {
            None
        },
        last_activity: session.history.last_activity(),
        goal,
        loops: session.timers.rows(),
        usage: session.meter.usage(),
        created: spec.created,
        status_since: session.lifecycle.status_since(),
        wakes_at,
        pending: session.is_pending(),
        queued: session.inbox.queued(),
        waiting: session.inbox.latest(),
        request,
        inferred: session.agent.is_inferred(),
        mode: spec.options.mode,
        model: spec.options.model.clone(),
        checkout: spec.worktree.as_ref().map(|worktree| worktree.launched_in.clone()),
        work: session.delivery.work_state().map(|state| WorkRow { state, ..WorkRow::default() }),
        delivering: session.delivery.is_outstanding(),
        ..Row::default()
    };
    row.set_reason(reason, head(&one_line(&head(&detail, 1000)), 300));
    row
}

pub fn peek(session: &Session) -> Peek {
    Peek {
        tail: session.history.evidence().last_lines(40),
        checks: session.goal().map(|goal| goal.report().results.clone()).unwrap_or_default(),
        request: session.requests.first().cloned(),
        ..Peek::default()
    }
}
