//! Showing the session's row: to its clients at once, and to the fleet through two files.

use super::clients::Clients;
use crate::{
    pty::Pty,
    store::{
        Secrets, SessionDir,
        files::{self, Durability},
    },
};
use anyhow::Result;
use chrono::Utc;
use fleetsh_shared::{
    format::{self, GoalRow, Peek, Row, wire::FromHost},
    model::{Reason, Status, Time, Usage},
    text::{head, last_lines, tail},
};
use std::time::Duration;
use tokio::time::Instant;

/// Changes that nobody waits on, such as more output, reach the files this often.
const MINOR_CHANGES_EVERY: Duration = Duration::from_millis(250);

pub struct Publisher {
    folder: SessionDir,
    secrets: Secrets,
    sent: Row,
    stored: Option<Row>,
    store_at: Option<Instant>,
    last_output: Time,
}

/// The row without what changes all the time, and which no script or person waits for.
fn without_minor_changes(row: &Row) -> Row {
    let mut major = Row {
        last_activity: Time::default(),
        last_response: String::new(),
        usage: Usage::default(),
        facts: Default::default(),
        ..row.clone()
    };
    if row.status == Status::Running {
        major.set_reason(Reason::Working, String::new());
        major.goal = major.goal.map(|goal| GoalRow { reason: None, ..goal });
    }
    major
}

/// Adds what the engine has not seen yet: a reply that is still arriving, or a program's screen.
pub fn add_live_output(row: &mut Row, peek: &mut Peek, reply: &str, pty: Option<&Pty>) {
    peek.tail.extend(tail(reply, 4000).lines().map(str::to_owned));
    let Some(screen) = pty.map(|pty| pty.screen().visible_text()).filter(|screen| !screen.is_empty()) else {
        return;
    };
    peek.arriving = None;
    peek.tail = last_lines(&screen, 60).into_iter().map(str::to_owned).collect();
    if row.status == Status::Running {
        row.last_response = head(peek.tail.last().map_or("", |line| line.trim()), 400);
        row.prompt = None;
    }
}

impl Publisher {
    pub fn new(folder: SessionDir, secrets: Secrets) -> Self {
        Self {
            folder,
            secrets,
            sent: Row::default(),
            stored: None,
            store_at: None,
            last_output: Time::default(),
        }
    }

    pub fn next_wake(&self) -> Option<Instant> {
        self.store_at
    }

    pub fn last_output(&self) -> Time {
        self.last_output
    }

    pub fn note_output(&mut self) {
        self.last_output = Utc::now();
        self.store_soon();
    }

    fn store_soon(&mut self) {
        self.store_at.get_or_insert_with(|| Instant::now() + MINOR_CHANGES_EVERY);
    }

    /// `complete` is called only if the files are written, since reading a screen takes time.
    pub fn publish(&mut self, row: Row, clients: &Clients, complete: impl FnOnce(&mut Row) -> Peek) {
        if row != self.sent {
            clients.broadcast(&FromHost::Row { row: Box::new(row.clone()) });
            self.sent = row.clone();
        }
        let is_due = self.store_at.take_if(|at| *at <= Instant::now()).is_some();
        let is_minor =
            |stored| row.status.is_at_work() && without_minor_changes(stored) == without_minor_changes(&row);
        match &self.stored {
            Some(stored) if *stored == row => {}
            Some(stored) if !is_due && is_minor(stored) => self.store_soon(),
            _ => {
                let mut completed = row.clone();
                let peek = complete(&mut completed);
                // If the disk is full, the next step tries again.
                self.stored = self.store(&completed, &peek).is_ok().then_some(row);
            }
        }
    }

    fn store(&self, row: &Row, peek: &Peek) -> Result<()> {
        for (path, json) in
            [(self.folder.peek_file(), format::encode(peek)?), (self.folder.status(), format::encode(row)?)]
        {
            files::replace(&path, self.secrets.hide_in_json(&json).as_bytes(), Durability::Cached)?;
        }
        self.folder.store.notify_change_of(&self.folder.id);
        Ok(())
    }
}
