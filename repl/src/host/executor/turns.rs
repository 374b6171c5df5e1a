//! Has the files looked at around each turn.
//!
//! A look waits for the processes that are ending, and whatever would start another waits for it.

use super::Scope;
use crate::{
    process::reaper,
    store::Secrets,
    workspace::turns::{End, Start, Turns},
};
use fleetsh_shared::{
    format::{Record, turns::Point},
    model::{Event, Origin, Span, Time},
    text::{head, one_line},
};
use std::sync::Arc;

/// An agent may write for a moment after its host has gone.
const OUTLIVES_HOST_BY: Span = Span::seconds(10);

enum Look {
    Before(Start),
    After(End),
}

#[derive(Default)]
pub struct TurnWatch {
    due: Vec<Look>,
    /// The thread that looks holds a copy.
    under_way: Arc<()>,
    open: Option<End>,
    /// Of the latest record, and of the latest prompt.
    seq: u64,
    title: String,
    message: Option<String>,
}

impl TurnWatch {
    /// `last_seen` is when the last host was, if it left a turn open.
    pub fn new(last_seen: Option<Time>) -> Self {
        Self {
            open: last_seen.map(|at| End { last_seen: Some(at + OUTLIVES_HOST_BY), ..End::default() }),
            ..Self::default()
        }
    }

    pub fn is_busy(&self) -> bool {
        !self.due.is_empty() || Arc::strong_count(&self.under_way) > 1
    }

    pub fn note_message(&mut self, id: String) {
        self.message = Some(id);
    }

    pub fn note(&mut self, record: &Record, Scope { session, world, .. }: Scope) {
        self.seq = record.seq;
        match (&record.event, &mut self.open) {
            (Event::GoalTurn { turn, .. }, _) => self.title = format!("Turn {turn} of the goal"),
            (Event::Prompt { text, origin }, None) if *origin != Origin::Goal => {
                self.title = one_line(&head(&Secrets::of(&world.context.environment).hide(text), 200))
            }
            (Event::Text { .. } | Event::Tool { .. } | Event::Output { .. }, Some(end)) => {
                end.was_answered = true
            }
            (Event::TurnEnded { .. }, open) => {
                let Some(end) = open.take() else { return };
                let point = |(conversation, message): (&str, String)| Point {
                    agent: world.agent().unwrap_or_default().to_owned(),
                    conversation: conversation.to_owned(),
                    message: Some(message),
                };
                self.due.push(Look::After(End {
                    point: session.conversation().zip(self.message.take()).map(point),
                    ..end
                }));
            }
            _ => {}
        }
    }

    /// `count` is the engine's, for a turn that it counts.
    pub fn begin(&mut self, count: Option<u32>) {
        if self.open.is_none() {
            let title = if count.is_some() {
                std::mem::take(&mut self.title)
            } else {
                "Not asked for at the prompt".to_owned()
            };
            self.due.push(Look::Before(Start { count, seq: self.seq, title }));
            self.open = Some(End::default());
        }
    }

    pub fn look(&mut self, Scope { folder, session, .. }: Scope) {
        if self.due.is_empty() || reaper::is_busy() {
            return;
        }
        let (turns, due, under_way) =
            (Turns::of(folder, &session.spec.cwd), std::mem::take(&mut self.due), self.under_way.clone());
        reaper::start(move || {
            for look in due {
                let looked = match look {
                    Look::Before(start) => turns.begin(start),
                    Look::After(end) => turns.end(end),
                };
                // The work goes on without a checkpoint. A full disk stops the session by itself.
                if let Err(error) = looked {
                    remark!("{error:#}");
                }
            }
            drop(under_way);
        });
    }
}
