//! How the host's tasks reach its one loop.

use super::connection::Outbox;
use crate::driver::Report;
use fleetsh_shared::{
    format::wire::ToHost,
    session::{Input, JobId},
};
use std::rc::Rc;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

pub enum Message {
    Engine(Input),
    /// `generation` tells the running driver from one that has been stopped.
    Driver {
        generation: u64,
        agent: Rc<str>,
        report: Report,
    },
    Printed(JobId, Vec<u8>),
    Request(Outbox, ToHost),
    Disconnected(Outbox),
}

#[derive(Clone)]
pub struct Mailbox(UnboundedSender<Message>);

impl Mailbox {
    pub fn new() -> (Self, UnboundedReceiver<Message>) {
        let (sender, receiver) = unbounded_channel();
        (Self(sender), receiver)
    }

    pub fn send(&self, message: Message) {
        // This fails only when the host is ending.
        let _ = self.0.send(message);
    }

    pub fn input(&self, input: Input) {
        self.send(Message::Engine(input));
    }
}
