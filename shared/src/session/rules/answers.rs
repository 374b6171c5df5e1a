//! What a person's answer to a request brings about.

use super::{steering, task_commands};
use crate::{
    model::{Allowance, Answer, Mode, Refusal, Request, RequestId, RequestKind},
    session::{Context, Session},
    text::{mention, one_line},
};

/// What it allows beyond the request itself.
fn allowance_of(request: &Request, answer: &Answer, cx: &Context) -> Result<Option<Allowance>, Refusal> {
    match answer {
        Answer::Always => request
            .always
            .clone()
            .map(Some)
            .ok_or_else(|| Refusal::cannot("This request can be approved only once.")),
        Answer::Into(_) if !request.is_plan => Err(Refusal::cannot("Only a plan is approved into a mode.")),
        Answer::Into(Mode::Plan) => {
            Err(Refusal::cannot("To stay in plan mode, deny the plan, or send it back with words."))
        }
        Answer::Into(Mode::BypassPermissions) => {
            Err(Refusal::cannot("Permissions can be bypassed only from the start of a turn."))
        }
        Answer::Into(mode) if !cx.policy().agent_can(|agent| agent.modes.contains(mode)) => {
            Err(Refusal::cannot(format!("This agent cannot run in {} mode.", mode.name())))
        }
        Answer::Into(mode) => Ok(Some(Allowance::Mode(*mode))),
        _ => Ok(None),
    }
}

/// Answers the request named, or else the oldest.
pub fn answer(
    session: &mut Session,
    id: Option<&RequestId>,
    answer: Answer,
    cx: &mut Context,
) -> Result<(), Refusal> {
    let (request, is_agents) = session.requests.find(id)?;
    let allowance = allowance_of(request, &answer, cx)?;
    if let Answer::Text(reason) = &answer
        && request.kind != RequestKind::Question
        && !(is_agents && cx.policy().agent_can(|agent| agent.takes_reasons))
    {
        // It goes first, so that the agent has it for its very next step.
        session.inbox.push_steered(
            format!("I denied “{}”: {reason}", mention::mark(&one_line(&request.title))),
            false,
        );
        steering::hand_over(session, cx);
    }
    session.agent.reset_silence(cx.now);
    if let Some(watcher) = session.requests.answer(id, answer, cx)?
        && let Err(refusal) = task_commands::add(session, watcher, cx)
    {
        session.lifecycle.fail(refusal.to_string(), cx);
    }
    match allowance {
        Some(Allowance::Rules(rules)) => session.agent.allow(&rules),
        Some(Allowance::Mode(mode)) => session.spec.options.mode = Some(mode),
        None => {}
    }
    Ok(())
}
