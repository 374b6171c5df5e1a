//! What clients ask of a host.

use super::{
    Host,
    clients::{Client, Outbox},
};
use crate::{
    settings::profile::{DriverKind, Profile},
    store::{Mark, journal},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use fleetsh_shared::{
    Refusal,
    agent::AgentEvent,
    command::{Line, Verb},
    event::Record,
    session::Input,
    wire::{FromHost, Reply, Size, ToHost},
};

const HISTORY_RECORDS: usize = 60;
const MAX_MISSED_RECORDS: usize = 2000;

/// What a session's own worker may not ask: it would be approving, ending or extending its own work.
fn is_for_the_user(message: &ToHost) -> bool {
    match message {
        ToHost::Line { text, .. } => !matches!(
            Line::parse(text),
            Line::Slash(Verb::Goal | Verb::Usage, "") | Line::Slash(Verb::Loop, "list")
        ),
        ToHost::Answer { .. }
        | ToHost::Interrupt
        | ToHost::Stop
        | ToHost::Close
        | ToHost::Attach { .. }
        | ToHost::Follow { owner: true, .. } => true,
        _ => false,
    }
}

impl Host {
    fn client(&mut self, outbox: &Outbox) -> Option<&mut Client> {
        self.clients.iter_mut().find(|client| client.outbox == *outbox)
    }

    pub(super) fn on_request(&mut self, from: &Outbox, message: ToHost) {
        let id = self.folder.id.clone();
        let result = if is_for_the_user(&message)
            && self.client(from).is_none_or(|client| client.is_worker(&id))
        {
            Some(Err(Refusal::cannot(
                "A session's own agent and commands cannot answer, stop or steer it. That is for the user.",
            )))
        } else {
            self.serve(from, message)
        };
        result.into_iter().for_each(|result| from.send(&FromHost::Reply { result }));
    }

    /// `None` for a message that has no reply.
    fn serve(&mut self, from: &Outbox, message: ToHost) -> Option<Result<Reply, Refusal>> {
        let reply = |(text, records): (String, Vec<Record>)| Reply { text, records };
        if !self.session.spec.headless || matches!(message, ToHost::Follow { owner: true, .. }) {
            self.wait_for_client_until = None;
        }
        match message {
            ToHost::Follow { after, owner } => self.follow(from, after, owner),
            ToHost::Line { key, .. } if self.journal.has_key(&key) => self.input(Input::Start),
            ToHost::Line { key, text, context, screen } => {
                self.world.reload(&self.session.spec);
                self.first_viewer = screen.map(|_| from.clone());
                self.size = screen.unwrap_or(self.size);
                let result = self.step(Some(&key), |step| step.line(&text, context.as_deref()));
                self.first_viewer = None;
                return Some(result.map(reply));
            }
            ToHost::Answer { .. } if self.session.is_dormant() => {
                return Some(Err(Refusal::cannot("No request is pending.")));
            }
            ToHost::Answer { request, answer } => {
                return Some(
                    self.step(None, |step| step.answer(request.as_deref(), answer).map(|()| String::new()))
                        .map(reply),
                );
            }
            ToHost::Tool { call } => {
                return Some(self.step(Some(&crate::store::new_id()), |step| step.tool(call)).map(reply));
            }
            ToHost::Interrupt => self.input(Input::Interrupt),
            ToHost::Stop => self.stop(),
            ToHost::Leave => self.client(from)?.leaves_for_good = true,
            ToHost::Close => self.is_closed = true,
            ToHost::Revive if self.session.spec.headless && self.session.is_dormant() => self.stop(),
            ToHost::Revive => self.input(Input::Start),
            ToHost::Attach { size } => return Some(self.attach(from, size).map(|()| Reply::default())),
            ToHost::Detach => self.pty().into_iter().for_each(|pty| pty.hide(from)),
            ToHost::Resize { size } => {
                self.size = size;
                self.pty()?.resize(size);
                return None;
            }
            ToHost::Keys { data } => {
                let (pty, keys) =
                    (self.pty().filter(|pty| pty.is_shown_to(from))?, BASE64_STANDARD.decode(data).ok()?);
                pty.type_in(&keys);
                self.driver
                    .as_mut()
                    .filter(|_| self.job.as_ref().is_none_or(|job| job.pty.is_none()))?
                    .saw_keys(&keys);
                return None;
            }
            ToHost::Signal { prompt: Some(prompt), .. }
                if self
                    .profile()
                    .is_some_and(|it| it.side_prompts.iter().any(|side| prompt.starts_with(side))) => {}
            ToHost::Signal { signal, message, conversation, .. } => {
                let is_driven = self.has_own_screen() && self.driver.is_some();
                conversation
                    .filter(|_| is_driven)
                    .into_iter()
                    .for_each(|id| self.input(Input::Agent(AgentEvent::Conversation(id))));
                match &mut self.driver {
                    Some(driver) if is_driven => driver.signal(signal, message),
                    _ => self.input(Input::Signal { signal, message }),
                }
            }
            ToHost::Unknown => {
                return Some(Err(Refusal::cannot(
                    "This session's host is an older build, and does not know that. Stop the session to restart it.",
                )));
            }
        }
        Some(Ok(Reply::default()))
    }

    fn follow(&mut self, from: &Outbox, after: Option<u64>, is_owner: bool) {
        let recent = journal::newest_first(&self.folder.journal()).into_iter().flatten();
        let mut budget = 8_usize << 20;
        let fits = |record: &Record| {
            budget = budget.saturating_sub(serde_json::to_string(record).map_or(0, |json| json.len()));
            budget > 0
        };
        let missed = recent.take_while(|record| after.is_none_or(|seq| record.seq > seq)).take_while(fits);
        let missed: Vec<Record> =
            missed.take(if after.is_some() { MAX_MISSED_RECORDS } else { HISTORY_RECORDS }).collect();
        missed.into_iter().rev().for_each(|record| from.send(&FromHost::Record { record }));
        if let Some(pty) = self.pty().filter(|_| after.is_none() && !self.row().screen) {
            from.send(&FromHost::Printed { text: pty.screen().visible_text() });
        }
        from.send(&FromHost::Commands { names: self.published.commands.clone() });
        from.send(&FromHost::Delta { text: self.published.partial.clone() });
        self.client(from).into_iter().for_each(|client| (client.follows, client.is_owner) = (true, is_owner));
        let _ = self.folder.mark(Mark::Unread, false);
        self.session.spec.headless = is_owner || self.clients.iter().any(|client| client.is_owner);
        self.input(Input::Start);
        from.send(&FromHost::Row { row: Box::new(self.row()) });
    }

    fn profile(&self) -> Option<&Profile> {
        self.world.settings.agents.get(self.session.spec.agent.as_ref()?)
    }

    pub(super) fn has_own_screen(&self) -> bool {
        self.profile().is_some_and(|profile| profile.driver == DriverKind::Terminal)
    }

    fn attach(&mut self, from: &Outbox, size: Size) -> Result<(), Refusal> {
        self.size = size;
        if self.pty().is_none() && self.has_own_screen() {
            self.start_driver().map_err(|error| Refusal::cannot(format!("{error:#}")))?;
        }
        let pty =
            self.pty().ok_or_else(|| Refusal::cannot("No program is running in this session's terminal."))?;
        pty.resize(size);
        pty.show(from.clone(), true);
        Ok(())
    }

    pub(super) fn on_departure(&mut self, outbox: &Outbox) {
        let Some(client) = self.clients.extract_if(.., |client| client.outbox == *outbox).next() else {
            return;
        };
        self.pty().into_iter().for_each(|pty| pty.hide(outbox));
        if client.is_owner {
            self.stop();
        } else if client.follows && !self.clients.iter().any(|client| client.follows) {
            self.input(Input::Left { for_good: client.leaves_for_good });
        }
    }
}
