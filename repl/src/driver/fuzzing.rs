//! The drivers' readers, for a fuzz target.

use super::{
    Report, Reporter,
    acp::{figures::Meter, updates::Updates},
    claude::stream::Stream,
};
use crate::settings::profile::Dialect;
use fleetsh_shared::model::{AgentEvent, Answer, Event};
use std::{cell::RefCell, rc::Rc};

/// Gives each line to both drivers.
pub fn read_stream(bytes: &[u8], on_event: fn(&Event)) {
    let requests = Rc::new(RefCell::new(Vec::new()));
    let asked = requests.clone();
    let reporter = Reporter(Rc::new(move |report| match report {
        Report::Event(AgentEvent::Did(event)) => on_event(&event),
        Report::Event(AgentEvent::Request(request)) => {
            asked.borrow_mut().push(request.id.clone());
            on_event(&Event::Request { request });
        }
        _ => {}
    }));
    let mut claude = Stream::new(reporter.clone(), tokio::sync::mpsc::unbounded_channel().0, Rc::default());
    let mut acp = Updates::new(Meter::shared(Dialect::Gemini, reporter.clone()), reporter);
    for message in bytes
        .split(|byte| *byte == b'\n')
        .filter_map(|line| serde_json::from_slice::<serde_json::Value>(line).ok())
    {
        claude.take(&message);
        for id in requests.take().iter() {
            claude.answer(id, Answer::Text("1".to_owned()));
        }
        acp.take(
            message["method"].as_str().unwrap_or("session/update"),
            &serde_json::json!({ "update": message, "pools": message["pools"] }),
        );
        message.get("stopReason").map(|_| acp.conclude(&Ok(message.clone())));
    }
}
