//! Agents that speak the Agent Client Protocol.
//!
//! The crate carries the JSON-RPC. Messages are read untyped, since much of what matters is in each
//! vendor's `_meta` or behind unstable features.

mod conversation;
mod requests;
pub mod updates;

use super::{
    Driver, Launch, Owned,
    stdio::{Agent, items, text},
};
use crate::process::Family;
use agent_client_protocol::{
    Lines, Responder, UntypedMessage, UntypedRole, on_receive_notification, on_receive_request,
};
use anyhow::Result;
use conversation::Conversation;
use fleetsh_shared::{agent::AgentEvent, request::Answer, session::spec::Options};
use serde_json::Value;
use std::{cell::RefCell, rc::Rc};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

/// Everything that the conversation reacts to, in the order in which it happened.
enum Happening {
    Prompt(String),
    Interrupt,
    Answer(String, Answer),
    Configure(Options),
    Notification(UntypedMessage),
    Request(UntypedMessage, Responder<Value>),
    PromptReturned(Result<Value, agent_client_protocol::Error>),
}

pub struct Acp {
    happenings: UnboundedSender<Happening>,
    family: Rc<RefCell<Option<Family>>>,
    is_busy: Rc<std::cell::Cell<bool>>,
    _connection: Owned,
}

fn pass_on(
    to: &UnboundedSender<Happening>,
    happening: Happening,
) -> Result<(), agent_client_protocol::Error> {
    to.send(happening).map_err(|_| agent_client_protocol::Error::internal_error())
}

async fn carry(
    mut agent: Agent,
    incoming: UnboundedSender<String>,
    start_timeout: Option<fleetsh_shared::span::Span>,
) -> String {
    let mut next = agent.first(start_timeout).await;
    loop {
        match next {
            Ok(message) => drop(incoming.send(message.to_string())),
            Err(cause) => return cause,
        }
        next = agent.next().await;
    }
}

impl Acp {
    pub fn start(launch: Launch) -> Result<Self> {
        let agent = Agent::spawn(&launch.place, &launch.argv())?;
        let (happenings, queued) = unbounded_channel();
        let (incoming, mut lines) = unbounded_channel();
        let write = |input: UnboundedSender<String>, line: String| async move {
            // If it has gone, the reader says so.
            let _ = input.send(line);
            std::io::Result::Ok(input)
        };
        let transport = Lines::new(
            futures_util::sink::unfold(agent.input.clone(), write),
            futures_util::stream::poll_fn(move |context| lines.poll_recv(context).map(|line| line.map(Ok))),
        );
        let (family, is_busy, reporter) = (agent.family.clone(), Rc::default(), launch.reporter.clone());
        let (notifications, requests, own, busy) =
            (happenings.clone(), happenings.clone(), happenings.clone(), Rc::clone(&is_busy));
        let start_timeout = launch.profile.start_timeout;
        // Handlers only pass things on: waiting for a response inside one would deadlock.
        let connection = UntypedRole
            .builder()
            .on_receive_request(
                async move |request: UntypedMessage, responder, _| {
                    pass_on(&requests, Happening::Request(request, responder))
                },
                on_receive_request!(),
            )
            .on_receive_notification(
                async move |notification: UntypedMessage, _| {
                    pass_on(&notifications, Happening::Notification(notification))
                },
                on_receive_notification!(),
            )
            .connect_with(transport, async move |link| {
                Ok(Conversation::new(launch, link, own, busy).hold(queued).await)
            });
        let _connection = Owned::spawn(async move {
            let cause = tokio::select! {
                biased;
                ended = connection => ended.unwrap_or_else(|error| error.to_string()),
                cause = carry(agent, incoming, start_timeout) => cause,
            };
            reporter.event(AgentEvent::Exited(cause));
        });
        Ok(Self { happenings, family, is_busy, _connection })
    }

    fn tell(&self, happening: Happening) {
        // If the conversation is over, that has been reported.
        let _ = self.happenings.send(happening);
    }
}

impl Driver for Acp {
    fn prompt(&mut self, text: String) {
        self.is_busy.set(true);
        self.tell(Happening::Prompt(text));
    }

    fn interrupt(&mut self) {
        self.tell(Happening::Interrupt);
    }

    fn outlives_interrupt(&self) -> bool {
        false
    }

    fn answer(&mut self, id: &str, answer: Answer) {
        self.tell(Happening::Answer(id.to_owned(), answer));
    }

    fn configure(&mut self, options: &Options) -> bool {
        self.tell(Happening::Configure(options.clone()));
        false
    }
}

impl Drop for Acp {
    fn drop(&mut self) {
        self.family.take().filter(|_| !self.is_busy.get()).into_iter().for_each(Family::spare_daemons);
    }
}
