//! Lines that Claude Code has been sent in the middle of a turn, and has not yet given to its model.

use crate::driver::stdio::{items, text};
use fleetsh_shared::model::AgentEvent;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// The same after a crash, so that the line can be looked for.
pub fn message_id(session: &str, token: u64) -> String {
    let digest = Sha256::digest(format!("{session} {token}"));
    uuid::Builder::from_random_bytes(std::array::from_fn(|at| digest[at])).into_uuid().to_string()
}

#[derive(Debug, Default)]
pub struct Steering {
    session: String,
    /// A turn has begun, in a version that says what becomes of each message.
    is_open: bool,
    waiting: Vec<u64>,
}

impl Steering {
    pub fn new(session: &str) -> Self {
        Self { session: session.to_owned(), ..Self::default() }
    }

    pub fn open(&mut self, init: &Value) {
        self.is_open = items(&init["capabilities"]).iter().any(|it| it == "msg_lifecycle_v1");
    }

    pub fn close(&mut self) {
        self.is_open = false;
    }

    pub fn waiting(&self) -> &[u64] {
        &self.waiting
    }

    /// The id to send the line under, if it can be sent now.
    pub fn add(&mut self, token: u64) -> Option<String> {
        self.is_open.then(|| {
            self.waiting.push(token);
            message_id(&self.session, token)
        })
    }

    pub fn cancellation(&self, token: u64) -> Value {
        json!({ "subtype": "cancel_async_message", "message_uuid": message_id(&self.session, token) })
    }

    pub fn on_lifecycle(&mut self, message: &Value) -> Option<AgentEvent> {
        let event = match text(&message["state"]) {
            "queued" => return None,
            "started" | "completed" => AgentEvent::Steered,
            _ => AgentEvent::NotSteered,
        };
        let is_meant = |token: &mut u64| message["command_uuid"] == message_id(&self.session, *token);
        self.waiting.extract_if(.., is_meant).next().map(event)
    }
}
