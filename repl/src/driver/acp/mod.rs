//! Agents that speak the Agent Client Protocol.
//!
//! The crate carries the JSON-RPC. Messages are read untyped, since much of what matters is in each
//! vendor's `_meta` or behind unstable features.

mod conversation;
mod requests;
pub mod updates;

use super::{
    Driver, Launch,
    stdio::{AgentProcess, items, text},
};
use crate::{process::ProcessTree, task::AbortOnDrop};
use agent_client_protocol::{
    Lines, Responder, UntypedMessage, UntypedRole, on_receive_notification, on_receive_request,
};
use anyhow::Result;
use conversation::Conversation;
use fleetsh_shared::{
    model::{AgentEvent, Answer, RequestId},
    session::Options,
};
use serde_json::Value;
use std::{cell::RefCell, rc::Rc};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

/// Everything that the conversation reacts to, in the order in which it happened.
enum Incoming {
    Prompt(String),
    Interrupt,
    Answer(RequestId, Answer),
    Configure(Options),
    Notification(UntypedMessage),
    Request(UntypedMessage, Responder<Value>),
    PromptReturned(Result<Value, agent_client_protocol::Error>),
}

pub struct Acp {
    queue: UnboundedSender<Incoming>,
    tree: Rc<RefCell<Option<ProcessTree>>>,
    is_busy: Rc<std::cell::Cell<bool>>,
    _connection: AbortOnDrop,
}

fn pass_on(to: &UnboundedSender<Incoming>, incoming: Incoming) -> Result<(), agent_client_protocol::Error> {
    to.send(incoming).map_err(|_| agent_client_protocol::Error::internal_error())
}

async fn forward_messages(
    mut agent: AgentProcess,
    incoming: UnboundedSender<String>,
    start_timeout: Option<fleetsh_shared::model::Span>,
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
        let agent = AgentProcess::spawn(&launch.context, &launch.argv())?;
        let (queue, queued) = unbounded_channel();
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
        let (tree, is_busy, reporter) = (agent.tree.clone(), Rc::default(), launch.reporter.clone());
        let (notifications, requests, own, busy) =
            (queue.clone(), queue.clone(), queue.clone(), Rc::clone(&is_busy));
        let start_timeout = launch.profile.start_timeout;
        // Handlers only pass things on: waiting for a response inside one would deadlock.
        let connection = UntypedRole
            .builder()
            .on_receive_request(
                async move |request: UntypedMessage, responder, _| {
                    pass_on(&requests, Incoming::Request(request, responder))
                },
                on_receive_request!(),
            )
            .on_receive_notification(
                async move |notification: UntypedMessage, _| {
                    pass_on(&notifications, Incoming::Notification(notification))
                },
                on_receive_notification!(),
            )
            .connect_with(transport, async move |link| {
                Ok(Conversation::new(launch, link, own, busy).run(queued).await)
            });
        let _connection = AbortOnDrop::spawn(async move {
            let cause = tokio::select! {
                biased;
                ended = connection => ended.unwrap_or_else(|error| error.to_string()),
                cause = forward_messages(agent, incoming, start_timeout) => cause,
            };
            reporter.event(AgentEvent::Exited(cause));
        });
        Ok(Self { queue, tree, is_busy, _connection })
    }

    fn tell(&self, incoming: Incoming) {
        // If the conversation is over, that has been reported.
        let _ = self.queue.send(incoming);
    }
}

impl Driver for Acp {
    fn prompt(&mut self, text: String) {
        self.is_busy.set(true);
        self.tell(Incoming::Prompt(text));
    }

    fn interrupt(&mut self) {
        self.tell(Incoming::Interrupt);
    }

    fn outlives_interrupt(&self) -> bool {
        false
    }

    fn answer(&mut self, id: &RequestId, answer: Answer) {
        self.tell(Incoming::Answer(id.clone(), answer));
    }

    fn configure(&mut self, options: &Options) -> bool {
        self.tell(Incoming::Configure(options.clone()));
        false
    }
}

impl Drop for Acp {
    fn drop(&mut self) {
        // A busy agent's tree is dropped here, which ends all of it.
        if let Some(tree) = self.tree.take()
            && !self.is_busy.get()
        {
            tree.spare_daemons();
        }
    }
}
