//! Ways in for the fuzz targets in `tests/fuzz`.

use crate::{
    driver::{Report, Reporter, acp::updates::Updates, claude::stream::Stream},
    store::{
        environment::Secrets,
        journal::{self, Journal},
    },
    transcript::Transcript,
};
use fleetsh_shared::{agent::AgentEvent, event::Event, request::Answer, session::Session};
use std::{cell::RefCell, rc::Rc};

fn assert_shows_as_text(event: &Event) {
    for line in Transcript::new(None, 40, false).event(event) {
        assert!(!line.contains(char::is_control), "{line:?}");
    }
}

/// Whatever a journal holds, it opens or is refused, and what is stored next is read back.
pub fn journal(bytes: &[u8]) -> anyhow::Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, bytes)?;
    journal::load(file.path(), &Secrets::default())
        .iter()
        .for_each(|session| drop((session.row(), session.peek())));
    journal::newest_first(file.path())?.for_each(|record| assert_shows_as_text(&record.event));
    let mut session = Session::default();
    session.turns = 77;
    Journal::open(file.path(), Secrets::default())?.append(&[], &session, None, Default::default(), false)?;
    assert_eq!(journal::load(file.path(), &Secrets::default())?.turns, 77);
    Ok(())
}

/// Gives each line to both drivers.
pub fn agent_stream(bytes: &[u8]) {
    let requests = Rc::new(RefCell::new(Vec::new()));
    let asked = requests.clone();
    let reporter = Reporter(Rc::new(move |report| match report {
        Report::Event(AgentEvent::Did(event)) => assert_shows_as_text(&event),
        Report::Event(AgentEvent::Request(request)) => {
            asked.borrow_mut().push(request.id.clone());
            assert_shows_as_text(&Event::Request { request });
        }
        _ => {}
    }));
    let mut claude = Stream::new(reporter.clone(), tokio::sync::mpsc::unbounded_channel().0, Rc::default());
    let mut acp = Updates::new(reporter);
    for message in bytes
        .split(|byte| *byte == b'\n')
        .filter_map(|line| serde_json::from_slice::<serde_json::Value>(line).ok())
    {
        claude.take(&message);
        requests.take().iter().for_each(|id| claude.answer(id, Answer::Text("1".to_owned())));
        acp.take(&message);
        message.get("stopReason").map(|_| acp.conclude(&message));
    }
}
