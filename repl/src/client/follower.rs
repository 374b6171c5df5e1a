//! A connection that follows the transcript, and picks it up where it left off if the host restarts.

use super::{ATTEMPTS, Connection, keeps_stopping};
use crate::store::SessionDir;
use anyhow::Result;
use fleetsh_shared::format::{
    Row,
    wire::{FromHost, Reply, ToHost},
};
use std::collections::VecDeque;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Watcher,
    /// The session stops when this client goes.
    Owner,
}

#[derive(Debug)]
pub struct Follower {
    pub folder: SessionDir,
    pub connection: Connection,
    pub row: Row,
    /// Messages that arrived while a reply was awaited.
    pub backlog: VecDeque<FromHost>,
    /// The number of the last record received.
    pub seen: Option<u64>,
    role: Role,
}

impl Follower {
    /// With no `seen`, it begins with recent history.
    pub fn start(folder: SessionDir, seen: Option<u64>, role: Role) -> Result<Self> {
        let (connection, row) = (Connection::open(&folder)?, folder.row());
        let mut follower = Self { folder, connection, row, backlog: VecDeque::new(), seen, role };
        if follower.subscribe()?.is_none() {
            follower.reconnect()?;
        }
        Ok(follower)
    }

    fn note(&mut self, message: &FromHost) {
        match message {
            FromHost::Record { record } => self.seen = Some(record.seq),
            FromHost::Row { row } => self.row = (**row).clone(),
            _ => {}
        }
    }

    fn try_ask(&mut self, request: &ToHost) -> Result<Option<Reply>> {
        let mut arrived = Vec::new();
        let reply = self.connection.ask(request, |message| arrived.push(message));
        for message in arrived {
            self.note(&message);
            self.backlog.push_back(message);
        }
        reply
    }

    fn subscribe(&mut self) -> Result<Option<Reply>> {
        self.try_ask(&ToHost::Follow { after: self.seen, owner: self.role == Role::Owner })
    }

    fn reconnect(&mut self) -> Result<()> {
        self.backlog.push_back(FromHost::ScreenClosed);
        self.seen = self.seen.or(Some(0));
        for _ in 0..ATTEMPTS {
            self.connection = Connection::open(&self.folder)?;
            if self.subscribe()?.is_some() {
                return Ok(());
            }
        }
        Err(keeps_stopping(&self.folder))
    }

    pub fn ask(&mut self, request: &ToHost) -> Result<Reply> {
        for _ in 0..ATTEMPTS {
            match self.try_ask(request)? {
                Some(reply) => return Ok(reply),
                None => self.reconnect()?,
            }
        }
        Err(keeps_stopping(&self.folder))
    }

    /// The next message, if one is there now.
    pub fn poll(&mut self) -> Result<Option<FromHost>> {
        while self.backlog.is_empty() && self.connection.has_message() {
            match self.connection.receive()? {
                Some(message) => {
                    self.note(&message);
                    return Ok(Some(message));
                }
                None => self.reconnect()?,
            }
        }
        Ok(self.backlog.pop_front())
    }
}
