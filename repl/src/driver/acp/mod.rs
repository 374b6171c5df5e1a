//! Agents that speak the Agent Client Protocol.
//!
//! The crate carries the JSON-RPC. Messages are read untyped, since much of what matters is in each
//! vendor's `_meta` or behind unstable features.

mod conversation;
pub mod dialect;
pub mod figures;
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
use figures::Meter;
use fleetsh_shared::{
    model::{AgentEvent, Answer, Failure, Mode, RequestId, TurnEnd},
    session::Options,
};
use serde_json::Value;
use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

/// Everything that the conversation reacts to, in the order in which it happened.
enum Incoming {
    Prompt(String),
    Steer(u64, String),
    Interrupt,
    Answer(RequestId, Answer),
    Configure(Options),
    Notification(UntypedMessage),
    Request(UntypedMessage, Responder<Value>),
    PromptReturned(Result<Value, agent_client_protocol::Error>),
}

/// What the driver and its conversation both know.
struct State {
    meter: Rc<RefCell<Meter>>,
    /// The agent's processes, once it has started.
    tree: RefCell<Rc<RefCell<Option<ProcessTree>>>>,
    is_busy: Cell<bool>,
    /// It cannot load a conversation, so its process is never ended just to start it afresh.
    forgets: Cell<bool>,
}

pub struct Acp {
    queue: UnboundedSender<Incoming>,
    state: Rc<State>,
    options: Options,
    modes: BTreeMap<Mode, String>,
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

/// Gives why the conversation is over. An error means that the agent could not be started.
async fn converse(
    mut launch: Launch,
    state: Rc<State>,
    queue: UnboundedSender<Incoming>,
    queued: UnboundedReceiver<Incoming>,
) -> Result<String> {
    let own_rules = dialect::prepare(&mut launch).await?;
    let agent = AgentProcess::spawn(&launch.context, &launch.argv())?;
    state.tree.replace(agent.tree.clone());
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
    let (notifications, requests, own) = (queue.clone(), queue.clone(), queue);
    let (start_timeout, meter) = (launch.profile.start_timeout, state.meter.clone());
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
            Ok(Conversation::new(launch, own_rules, link, own, state).run(queued).await)
        });
    Ok(tokio::select! {
        biased;
        ended = connection => ended.unwrap_or_else(|error| error.to_string()),
        cause = forward_messages(agent, incoming, start_timeout) => cause,
        never = Meter::keep_up(meter) => match never {},
    })
}

impl Acp {
    pub fn start(launch: Launch) -> Self {
        let (queue, queued) = unbounded_channel();
        let state = Rc::new(State {
            meter: Meter::shared(launch.profile.dialect, launch.reporter.clone()),
            tree: RefCell::default(),
            is_busy: Cell::default(),
            forgets: Cell::default(),
        });
        let (reporter, options, modes) =
            (launch.reporter.clone(), launch.options.clone(), launch.profile.modes.clone());
        let conversation = converse(launch, state.clone(), queue.clone(), queued);
        let _connection = AbortOnDrop::spawn(async move {
            let cause = conversation.await.unwrap_or_else(|error| {
                let failure = Failure::other(format!("{error:#}"));
                reporter.event(AgentEvent::TurnEnded(TurnEnd::Failed(failure.clone())));
                failure.message
            });
            reporter.event(AgentEvent::Exited(cause));
        });
        Self { queue, state, options, modes, _connection }
    }

    fn tell(&self, incoming: Incoming) {
        // If the conversation is over, that has been reported.
        let _ = self.queue.send(incoming);
    }
}

impl Driver for Acp {
    fn prompt(&mut self, text: String) {
        self.state.is_busy.set(true);
        self.tell(Incoming::Prompt(text));
    }

    fn interrupt(&mut self) {
        self.tell(Incoming::Interrupt);
    }

    fn steer(&mut self, token: u64, text: &str) -> bool {
        self.queue.send(Incoming::Steer(token, text.to_owned())).is_ok()
    }

    fn last_count(&self) -> Option<Box<dyn FnOnce()>> {
        let meter = self.state.meter.clone();
        Some(Box::new(move || meter.borrow_mut().catch_up()))
    }

    fn outlives_interrupt(&self) -> bool {
        self.state.forgets.get()
    }

    fn answer(&mut self, id: &RequestId, answer: Answer) {
        self.tell(Incoming::Answer(id.clone(), answer));
    }

    fn configure(&mut self, options: &Options) -> bool {
        self.tell(Incoming::Configure(options.clone()));
        // Between modes that differ only in how fleetsh answers, the agent has nothing to change.
        let own_mode = |options: &Options| {
            self.modes.get(&options.mode.filter(|mode| *mode != Mode::BypassPermissions)?)
        };
        let is_same = options.model == self.options.model
            && own_mode(options).is_some()
            && own_mode(options) == own_mode(&self.options);
        is_same || self.state.forgets.get()
    }
}

impl Drop for Acp {
    fn drop(&mut self) {
        // A busy agent's tree is dropped here, which ends all of it.
        if let Some(tree) = self.state.tree.borrow().take()
            && !self.state.is_busy.get()
        {
            tree.end_group();
        }
    }
}
