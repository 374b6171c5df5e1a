//! The drivers' readers, on what the real agents printed. `scripts/streams` records it.

use super::{
    Report, Reporter,
    acp::{figures::Meter, updates::Updates},
    claude::stream::Stream,
};
use crate::settings::profile::Dialect;
use serde_json::Value;
use std::{cell::RefCell, rc::Rc};

/// `start` makes the reader of one of the agent's processes.
fn replay<R: FnMut(&Value)>(agent: &str, start: impl Fn(Reporter) -> R) {
    let path =
        |kind: &str| format!("{}/../tests/fixtures/streams/{agent}.{kind}", env!("CARGO_MANIFEST_DIR"));
    let seen = Rc::new(RefCell::new(String::new()));
    let written = seen.clone();
    let reporter = Reporter(Rc::new(move |report| {
        if let Report::Event(event) = report {
            *written.borrow_mut() += &format!("{event:?}\n");
        }
    }));
    let mut read = start(reporter.clone());
    for line in std::fs::read_to_string(path("jsonl")).unwrap().lines() {
        let message: Value = serde_json::from_str(line).unwrap();
        if message["response"]["request_id"] == "initialize-N"
            || message["result"]["protocolVersion"].is_number()
        {
            read = start(reporter.clone());
        }
        read(&message);
    }
    expect_test::expect_file![path("events")].assert_eq(&seen.take());
}

fn replay_acp(agent: &str, dialect: Dialect) {
    replay(agent, |reporter| {
        let mut updates = Updates::new(Meter::shared(dialect, reporter.clone()), reporter.clone());
        move |message: &Value| {
            let result = match (message["method"].as_str(), message.get("error")) {
                (Some(method), _) => return updates.take(method, &message["params"]),
                (_, Some(error)) => Err(serde_json::from_value(error.clone()).unwrap()),
                _ if message["result"]["stopReason"].is_string() => Ok(message["result"].clone()),
                _ => return,
            };
            reporter.event(fleetsh_shared::model::AgentEvent::TurnEnded(updates.conclude(&result)));
        }
    });
}

#[test]
fn claude() {
    replay("claude", |reporter| {
        let mut stream = Stream::new(reporter, tokio::sync::mpsc::unbounded_channel().0, Rc::default());
        move |message: &Value| stream.take(message)
    });
}

#[test]
fn codex() {
    replay_acp("codex", Dialect::Codex);
}

#[test]
fn gemini() {
    replay_acp("gemini", Dialect::Gemini);
}

#[test]
fn opencode() {
    replay_acp("opencode", Dialect::Opencode);
}
