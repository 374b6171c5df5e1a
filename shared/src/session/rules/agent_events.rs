//! What the agent reports while it works.

use super::{
    limits,
    turn_end::{end_agent_turn, lose_agent},
};
use crate::{
    model::{AgentEvent, Event, Spender},
    session::{Context, Purpose, Session},
    text::head,
};

pub fn handle(session: &mut Session, event: AgentEvent, cx: &mut Context) {
    session.agent.note_alive(cx.now);
    match event {
        AgentEvent::Conversation(id) => session.agent.set_conversation(Some(id)),
        AgentEvent::TurnStarted => {
            // Files that are being edited cannot be verified, so that starts again after the turn.
            session.jobs.cancel_if(|it| it.is_for_goal() || matches!(it, Purpose::StopHook), cx);
            session.agent.adopt_turn();
        }
        AgentEvent::Did(event) => {
            if let Event::Text { text } | Event::Output { text } = &event {
                session.history.set_last_response(head(text.trim(), 400));
            }
            if matches!(event, Event::Text { .. } | Event::Tool { .. } | Event::Output { .. }) {
                session.failover.end_hand_over();
            }
            if matches!(event, Event::Tool { .. } | Event::ToolEnded { .. }) {
                session.inbox.steered.note_step();
            }
            session.agent.note_activity(&event);
            cx.record(event);
        }
        AgentEvent::Request(request) => session.requests.ask(request),
        AgentEvent::RequestWithdrawn(id) => session.requests.withdraw(&id),
        AgentEvent::NeedsPerson(why) => session.requests.set_screen(why),
        AgentEvent::Spent(usage) => limits::spend(session, usage, Spender::Worker, cx),
        AgentEvent::Unsettled(tokens) => {
            session.agent.set_unsettled(tokens);
            limits::enforce_spend_limits(session, cx);
        }
        AgentEvent::Plan(windows) => limits::note_plan(session, windows, cx),
        AgentEvent::Alive => {}
        AgentEvent::Delegated(tool) => session.agent.close_tool(&tool),
        AgentEvent::CannotResume => session.agent.note_cannot_resume(),
        AgentEvent::DefaultMode(mode) => session.failover.note_default_mode(mode),
        AgentEvent::Background(count) => session.agent.set_helpers(count, cx.now),
        AgentEvent::Retrying(why) => session.agent.set_retrying(why),
        AgentEvent::Inferred(is_inferred) => session.agent.set_inferred(is_inferred),
        AgentEvent::ModeChanged(mode) => session.spec.options.mode = Some(mode),
        AgentEvent::ModelKept(model) => session.spec.options.model = model,
        AgentEvent::Steered(token) => session.inbox.steered.accept(token, cx),
        AgentEvent::NotSteered(token) => session.inbox.steered.give_back(token, cx),
        AgentEvent::TurnEnded(end) => end_agent_turn(session, end, cx),
        AgentEvent::Exited(cause) => lose_agent(session, cause, cx),
    }
}
