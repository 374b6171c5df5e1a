//! What follows for the rest of the session when its goal changes.

use super::delivery_commands;
use crate::{
    goal::Goal,
    model::{Event, GoalStatus},
    session::{Context, Outcome, Purpose, Session},
};

/// Applies a change to the goal, if there is one. If that ends it, its job is cancelled and the user is told.
pub fn update_goal(session: &mut Session, cx: &mut Context, change: impl FnOnce(&mut Goal)) {
    let Some(goal) = &mut session.goal else { return };
    let before = goal.status();
    change(goal);
    let state = goal.status();
    if state == before || goal.is_active() {
        return;
    }
    let reason = goal.reason().unwrap_or_default().to_owned();
    session.lifecycle.set_outcome(if state == GoalStatus::Achieved {
        Outcome::Achieved
    } else {
        Outcome::GoalEnded
    });
    session.jobs.cancel_if(Purpose::is_for_goal, cx);
    cx.record(Event::GoalEnded { state, reason });
    delivery_commands::on_goal_end(session, state, cx);
}
