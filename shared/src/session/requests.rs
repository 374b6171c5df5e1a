//! What waits for a person. None of it is stored: an agent asks again when its turn is continued.

use super::{Context, Effect};
use crate::{
    model::{Answer, Event, Refusal, Request, RequestId, RequestKind},
    tasks::TaskSpec,
};

#[derive(Debug, Clone)]
struct Pending {
    request: Request,
    /// The watcher that an approval starts. Without one, the request is the agent's own.
    proposal: Option<TaskSpec>,
}

#[derive(Debug, Clone, Default)]
pub struct Requests {
    pending: Vec<Pending>,
    shown: Option<RequestId>,
    /// Why a program's own screen needs a person.
    screen: Option<String>,
}

impl Requests {
    pub fn first(&self) -> Option<&Request> {
        self.pending.first().map(|pending| &pending.request)
    }

    pub fn screen(&self) -> Option<&str> {
        self.screen.as_deref()
    }

    pub fn set_screen(&mut self, why: Option<String>) {
        self.screen = why;
    }

    pub fn ask(&mut self, request: Request) {
        self.pending.push(Pending { request, proposal: None });
    }

    pub fn propose(&mut self, request: Request, watcher: TaskSpec) {
        self.pending.push(Pending { request, proposal: Some(watcher) });
    }

    pub fn withdraw(&mut self, id: &RequestId) {
        self.pending.retain(|pending| pending.request.id != *id);
    }

    pub fn drop_agents(&mut self) {
        self.pending.retain(|pending| pending.proposal.is_some());
    }

    pub fn clear(&mut self) {
        self.pending.clear();
    }

    /// The request named, or else the oldest, and whether it is the agent's own.
    pub fn find(&self, id: Option<&RequestId>) -> Result<(&Request, bool), Refusal> {
        let pending = &self.pending[self.position(id)?];
        Ok((&pending.request, pending.proposal.is_none()))
    }

    fn position(&self, id: Option<&RequestId>) -> Result<usize, Refusal> {
        let at = self.pending.iter().position(|pending| id.is_none_or(|id| pending.request.id == *id));
        at.ok_or_else(|| {
            Refusal::cannot("No such request is pending: it was already answered, or withdrawn.")
        })
    }

    /// Gives the watcher that was approved, if it was one.
    pub fn answer(
        &mut self,
        id: Option<&RequestId>,
        answer: Answer,
        cx: &mut Context,
    ) -> Result<Option<TaskSpec>, Refusal> {
        let at = self.position(id)?;
        let request = &self.pending[at].request;
        let answer = match (request.kind, answer) {
            (RequestKind::Question, Answer::Approve) => {
                return Err(Refusal::cannot("This is a question. Reply to it in words, or deny it."));
            }
            (RequestKind::Question, Answer::Text(typed)) => Answer::Text(request.choice(&typed)),
            (_, answer) => answer,
        };
        let Pending { request, proposal } = self.pending.remove(at);
        cx.record(Event::Answered { id: request.id.clone(), answer: answer.clone() });
        if proposal.is_none() {
            cx.emit(Effect::Answer { id: request.id, answer });
            return Ok(None);
        }
        Ok(if answer == Answer::Approve { proposal } else { None })
    }

    /// Requests are shown one at a time, so that the last one on a screen is the one being answered.
    pub fn show_first(&mut self, cx: &mut Context) {
        if let Some(request) = self.first().cloned()
            && self.shown.as_ref() != Some(&request.id)
        {
            self.shown = Some(request.id.clone());
            cx.record(Event::Request { request });
        }
    }
}
