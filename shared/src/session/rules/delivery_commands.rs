//! `/land` and `/pr`, the flags that stand for them, and taking an order back.

use super::control;
use crate::{
    command::flags,
    format::delivery::Order,
    model::{DeliveryStep, GoalStatus, Refusal, Route},
    session::{Context, Purpose, Session, delivery::Stage},
};

/// `route` is the command's own, which a flag may change.
pub fn execute(session: &mut Session, route: Route, argument: &str, cx: &mut Context) -> Result<(), Refusal> {
    let (name, known): (_, &[_]) = if route == Route::Land {
        ("/land", &["--onto", "--again"])
    } else {
        ("/pr", &["--onto", "--draft", "--again"])
    };
    let flags = flags::split(name, known, argument)?;
    if !flags.rest.is_empty() {
        return Err(Refusal::usage(format!(
            "{name} takes only flags. To name a branch: {name} --onto BRANCH."
        )));
    }
    let value =
        |wanted| flags.given.iter().rfind(|(flag, _)| *flag == wanted).map(|(_, value)| value.clone());
    let route = if value("--draft").is_some() { Route::DraftPullRequest } else { route };
    let order =
        Order { onto: value("--onto"), again: value("--again").is_some(), ..order_of(session, route) };
    ask(session, order, cx)
}

fn order_of(session: &mut Session, route: Route) -> Order {
    Order {
        route,
        onto: None,
        again: false,
        position: None,
        command: format!("{}-{}", session.spec.id, session.jobs.next_id().0),
    }
}

pub fn ask(session: &mut Session, mut order: Order, cx: &mut Context) -> Result<(), Refusal> {
    if session.spec.worktree.is_none() {
        return Err(Refusal::cannot(
            "This session has no worktree, so its work cannot be told from yours. Commit it yourself, or start \
             sessions with --worktree.",
        ));
    }
    if let Some(goal) = session.goal().filter(|goal| goal.is_open() && !goal.is_active()) {
        return Err(Refusal::cannot(format!(
            "Its goal is not achieved ({}), so its work stays where it is. {}",
            goal.status().name(),
            goal.reason().unwrap_or_default()
        )));
    }
    if let (Route::Land, Some(tending)) = (order.route, session.delivery.tending()) {
        return Err(Refusal::cannot(format!("Its work is in {}. Merge or close that first.", tending.url())));
    }
    control::reactivate(session, cx);
    // An order that has not been carried out keeps its branch when it is repeated.
    let earlier = session
        .delivery
        .order()
        .filter(|it| it.route == order.route && *session.delivery.stage() != Stage::Idle);
    order.onto = order.onto.or_else(|| earlier?.onto.clone());
    let is_same = earlier.is_some_and(|earlier| earlier.onto == order.onto);
    if is_same && matches!(session.delivery.stage(), Stage::CatchingUp(_) | Stage::Mending(_)) {
        return Ok(());
    }
    session.jobs.cancel_if(Purpose::is_for_order, cx);
    cx.notice(match (session.has_open_goal(), order.route) {
        (true, Route::Land) => "The work lands once the goal is achieved.",
        (true, _) => "The pull request opens once the goal is achieved.",
        (false, Route::Land) => "Landing the work.",
        (false, _) => "Pushing the work for a pull request.",
    });
    session.delivery.ask(order);
    Ok(())
}

/// Does what `--land` or `--pr` asked, unless an order is outstanding already.
pub fn follow_flag(session: &mut Session) {
    if let Some(route) = session.spec.options.route
        && !session.delivery.is_outstanding()
    {
        let order = order_of(session, route);
        session.delivery.ask(order);
    }
}

pub fn on_goal_end(session: &mut Session, status: GoalStatus, cx: &mut Context) {
    match status {
        GoalStatus::Achieved => {
            follow_flag(session);
            if session.delivery.untold().is_none() {
                session.delivery.make_ready();
            }
        }
        GoalStatus::Cleared => {
            // A later turn would push what the goal never verified.
            if session.delivery.is_mending() {
                stop_tending(session, cx);
            }
            withdraw(session, cx);
        }
        _ => {}
    }
}

/// With no goal to verify it, work that stopped part of the way must not be delivered.
pub fn on_unfinished_work(session: &mut Session, cx: &mut Context) {
    if session.delivery.is_outstanding() && !session.has_open_goal() {
        super::delivery::block(session, "The last turn did not finish", cx);
    }
}

/// Gives whether an order was outstanding.
pub fn withdraw(session: &mut Session, cx: &mut Context) -> bool {
    let was_outstanding = session.delivery.is_outstanding();
    session.jobs.cancel_if(Purpose::is_for_order, cx);
    session.delivery.finish();
    if was_outstanding {
        cx.notice("The work stays in its worktree, until /land or /pr.");
    }
    was_outstanding
}

/// Gives whether a pull request was being tended.
pub fn stop_tending(session: &mut Session, cx: &mut Context) -> bool {
    session.jobs.cancel_if(|purpose| matches!(purpose, Purpose::Delivery(DeliveryStep::Poll)), cx);
    let was_tending = session.delivery.stop_tending();
    if was_tending {
        cx.notice("The pull request is no longer tended. /pr takes it up again.");
    }
    was_tending
}
