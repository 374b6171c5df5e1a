//! When a line goes into the turn under way, and what becomes of it if that turn ends badly.

use super::control::stop_agent;
use crate::{
    model::{Steering, TurnEnd},
    session::{Context, Job, Purpose, Session},
};

fn ability(cx: &Context) -> Steering {
    cx.policy().agent.as_ref().map_or(Steering::None, |agent| agent.steering)
}

pub fn is_possible(session: &Session, cx: &Context) -> bool {
    session.agent.work().is_some() && !session.agent.is_interrupting() && ability(cx) != Steering::None
}

/// Whether a line is kept for a new goal's first turn: there is no other to go into, or it would pass one that is kept.
pub fn awaits_goal(session: &Session, cx: &mut Context) -> bool {
    ability(cx) != Steering::None
        && !session.inbox.has_queued_since_goal()
        && session.has_new_goal(cx)
        && (!is_possible(session, cx) || session.inbox.steered.is_awaiting_goal())
}

pub fn release(session: &mut Session, cx: &mut Context) {
    if session.inbox.steered.is_awaiting_goal() && !session.has_new_goal(cx) {
        session.inbox.steered.stop_awaiting_goal();
    }
}

pub fn hand_over(session: &mut Session, cx: &mut Context) {
    release(session, cx);
    if is_possible(session, cx) {
        session.inbox.steered.hand_over(|| session.jobs.next_id().0, cx);
    }
}

pub fn on_turn_end(session: &mut Session, end: &TurnEnd, cx: &mut Context) {
    let steered = &mut session.inbox.steered;
    steered.note_step();
    match end {
        TurnEnd::Finished => steered.settle(None, cx),
        TurnEnd::Interrupted | TurnEnd::Failed(_) if ability(cx) == Steering::Confirmed => {
            steered.forget_accepted()
        }
        _ => {}
    }
    // It could still take a line while its record is being read.
    if !steered.handed().is_empty() {
        stop_agent(session, cx);
    }
}

pub fn start_recalling(session: &mut Session, cx: &mut Context) -> bool {
    let handed = session.inbox.steered.handed();
    if handed.is_empty() {
        return false;
    }
    session.jobs.begin(Purpose::Recall, Job::Recall(handed), cx);
    true
}
