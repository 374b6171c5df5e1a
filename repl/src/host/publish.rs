//! Showing the session: to its clients as it happens, and to the fleet through two files.

use super::Host;
use crate::{
    driver::Report,
    store::{
        environment::Secrets,
        files::{self, Durability},
    },
};
use chrono::Utc;
use fleetsh_shared::{
    Time,
    agent::AgentEvent,
    event::Event,
    row::{Row, Status},
    session::Input,
    text::{head, last_lines, last_version, plain, tail},
    wire::FromHost,
};
use std::time::Duration;
use tokio::time::Instant;

/// Changes that nobody waits on, such as more output, reach the files this often.
const QUIET_CHANGES_EVERY: Duration = Duration::from_millis(250);
/// The most of a reply or of a program's output that is sent as it arrives.
const STREAMED_BYTES: usize = 1 << 20;

#[derive(Debug, Default)]
pub struct Published {
    pub engine_wakes_at: Option<Time>,
    pub due_at: Option<Instant>,
    /// The reply so far, for a client that joins in the middle of it.
    pub partial: String,
    pub commands: Vec<String>,
    printed: (usize, Vec<u8>),
    stirred_at: Time,
    row: Row,
    stored: Option<Row>,
    secrets: Secrets,
}

impl Published {
    pub fn new(secrets: Secrets) -> Self {
        Self { secrets, ..Self::default() }
    }

    pub fn status(&self) -> Status {
        self.row.status
    }

    pub fn note(&mut self, event: &Event) {
        if matches!(event, Event::Text { .. } | Event::TurnEnded { .. }) {
            (self.partial, self.printed) = Default::default();
        }
    }
}

/// What a script or a person may be waiting for.
fn essence(row: &Row) -> Row {
    let is_step = row.status == Status::Running;
    let goal = row
        .goal
        .clone()
        .map(|goal| fleetsh_shared::row::GoalRow { reason: goal.reason.filter(|_| !is_step), ..goal });
    Row {
        last_activity: Time::default(),
        last_response: String::new(),
        usage: Default::default(),
        detail: if is_step { String::new() } else { row.detail.clone() },
        goal,
        ..row.clone()
    }
}

impl Host {
    pub(super) fn on_report(&mut self, report: Report) {
        match report {
            Report::Event(event) => {
                if matches!(event, AgentEvent::TurnEnded(_)) {
                    self.get_somewhere();
                }
                return self.input(Input::Agent(event));
            }
            Report::Delta(text) if self.published.partial.len() < STREAMED_BYTES / 2 => {
                self.published.partial += &text;
                self.broadcast(&FromHost::Delta { text });
            }
            Report::Printed(bytes) => self.stream_output(&bytes),
            Report::Commands(names) => {
                self.published.commands.clone_from(&names);
                self.broadcast(&FromHost::Commands { names });
            }
            Report::Delta(_) | Report::Drew => {}
        }
        self.published.stirred_at = Utc::now();
        self.published.due_at.get_or_insert_with(|| Instant::now() + QUIET_CHANGES_EVERY);
    }

    /// Whole lines, to the clients that are not looking at the screen itself.
    fn stream_output(&mut self, bytes: &[u8]) {
        let pty = self.pty();
        let (sent, held) = &mut self.published.printed;
        if *sent > STREAMED_BYTES {
            return;
        }
        *sent += bytes.len();
        held.extend_from_slice(bytes);
        let Some(end) = held.iter().rposition(|byte| *byte == b'\n') else { return };
        let lines: Vec<u8> = held.drain(..=end).collect();
        let readers = self.clients.iter().filter(|client| {
            client.follows && !pty.as_ref().is_some_and(|pty| pty.is_shown_to(&client.outbox))
        });
        for client in readers {
            client.outbox.send(&FromHost::Printed {
                text: String::from_utf8_lossy(&lines)
                    .lines()
                    .map(|line| plain(last_version(line)) + "\n")
                    .collect(),
            });
        }
    }

    pub(super) fn row(&self) -> Row {
        let mut row = self.session.row();
        row.pid = Some(std::process::id());
        // The runs of goals, loops and one-shot agents come and go, and are better read as a transcript.
        row.screen = self.session.runs_users_program() || self.has_own_screen();
        row.last_activity = row.last_activity.max(self.published.stirred_at);
        if self.session.is_dormant() || self.is_closed {
            row.lose_host();
        }
        row
    }

    pub(super) fn publish(&mut self) {
        let row = self.row();
        if row != self.published.row {
            self.broadcast(&FromHost::Row { row: Box::new(row.clone()) });
            self.published.row = row.clone();
        }
        let is_due = self.published.due_at.take_if(|at| *at <= Instant::now()).is_some();
        match &self.published.stored {
            Some(stored) if *stored == row => {}
            Some(stored) if !is_due && essence(stored) == essence(&row) && row.status.is_at_work() => {
                self.published.due_at.get_or_insert_with(|| Instant::now() + QUIET_CHANGES_EVERY);
            }
            // If the disk is full, the next step tries again.
            _ => self.published.stored = self.store(row.clone()).ok().map(|()| row),
        }
    }

    fn store(&self, mut row: Row) -> anyhow::Result<()> {
        let mut peek = self.session.peek();
        peek.tail.extend(tail(&self.published.partial, 4000).lines().map(str::to_owned));
        if let Some(screen) =
            self.pty().map(|pty| pty.screen().visible_text()).filter(|screen| !screen.is_empty())
        {
            peek.tail = last_lines(&screen, 60).into_iter().map(str::to_owned).collect();
            if row.status == Status::Running {
                row.last_response = head(peek.tail.last().map_or("", |line| line.trim()), 400);
            }
        }
        for (path, json) in [
            (self.folder.peek_file(), serde_json::to_string(&peek)?),
            (self.folder.status(), serde_json::to_string(&row)?),
        ] {
            files::replace(&path, self.published.secrets.hide(&json).as_bytes(), Durability::Cached)?;
        }
        self.folder.store.ring();
        Ok(())
    }
}
