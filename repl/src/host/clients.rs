//! The clients that are connected to a host, and what each is to the session.

use super::{
    connection::{self, Outbox},
    mailbox::Mailbox,
};
use crate::{
    process::{self, SESSION_MARK},
    pty::Viewer,
    task::AbortOnDrop,
};
use fleetsh_shared::{format::wire::FromHost, model::SessionId};
use std::collections::BTreeMap;
use tokio::net::UnixStream;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It only sends requests.
    Caller,
    /// It is sent everything as it happens.
    Follower,
    /// A follower without which the session stops, as with `-p`.
    Owner,
}

pub struct Client {
    pub role: Role,
    pub leaves_for_good: bool,
    outbox: Outbox,
    pub pid: Option<u32>,
    is_worker: Option<bool>,
    _task: AbortOnDrop,
}

impl Client {
    /// Whether it was started by this session's own agent or commands.
    pub fn is_worker(&mut self, session: &SessionId) -> bool {
        *self.is_worker.get_or_insert_with(|| {
            self.pid.is_some_and(|pid| process::sessions_behind(pid, SESSION_MARK).contains(session))
        })
    }
}

#[derive(Default)]
pub struct Clients {
    by_id: BTreeMap<u64, Client>,
    last_id: u64,
}

impl Clients {
    pub fn accept(&mut self, stream: UnixStream, mailbox: Mailbox) {
        let pid = stream.peer_cred().ok().and_then(|peer| peer.pid()).map(i32::cast_unsigned);
        self.last_id += 1;
        let (outbox, _task) = connection::open(self.last_id, stream, mailbox);
        let client =
            Client { role: Role::Caller, leaves_for_good: false, outbox, pid, is_worker: None, _task };
        self.by_id.insert(self.last_id, client);
    }

    pub fn get_mut(&mut self, outbox: &Outbox) -> Option<&mut Client> {
        self.by_id.get_mut(&outbox.id())
    }

    pub fn remove(&mut self, outbox: &Outbox) -> Option<Client> {
        self.by_id.remove(&outbox.id())
    }

    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub fn has_owner(&self) -> bool {
        self.by_id.values().any(|client| client.role == Role::Owner)
    }

    pub fn followers(&self) -> impl Iterator<Item = &Outbox> {
        self.by_id.values().filter(|client| client.role != Role::Caller).map(|client| &client.outbox)
    }

    pub fn has_followers(&self) -> bool {
        self.followers().next().is_some()
    }

    pub fn broadcast(&self, message: &FromHost) {
        for follower in self.followers() {
            follower.send(message);
        }
    }
}
