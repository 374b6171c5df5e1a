//! Holds the stored format and the wire protocol to the outlines that are kept beside this file.

mod outline;

use fleetsh_shared::{
    format::{
        Peek, Record, Row, VERSION,
        backlog::{Backlog, BacklogLimits, Note},
        baseline::Baseline,
        checkpoint::{Checkpoint, Watched},
        delivery::{Answer, CatchUp, Delivered, Predecessor, QueueJournal, Ticket},
        journal::Envelope,
        ledger::Entry,
        schedule::ScheduleFile,
        trust::Trusted,
        turns::{Resumption, TurnState},
        wire::{Changes, FromHost, PROTOCOL_VERSION, ToHost, Visit},
        workspace::{Settlement, Share, UndoRecord, WorktreeState},
    },
    model::Plan,
};
use outline::outline;
use schemars::JsonSchema;
use std::{collections::BTreeSet, fs};

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Stored(
    Envelope,
    Record,
    Checkpoint,
    Watched,
    Row,
    Peek,
    Baseline,
    Entry,
    ScheduleFile,
    Trusted,
    Plan,
    Visit,
    WorktreeState,
    Share,
    Settlement,
    UndoRecord,
    Delivered,
    CatchUp,
    Predecessor,
    Ticket,
    Answer,
    QueueJournal,
    Backlog,
    BacklogLimits,
    Note,
    TurnState,
    Resumption,
);

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Sent(ToHost, FromHost, Changes);

/// The lines that the outline has lost and gained. A new version's outline is written, to be committed.
fn compare(name: &str, current: &BTreeSet<String>) -> (Vec<String>, Vec<String>) {
    let path = format!("{}/tests/format/{name}.txt", env!("CARGO_MANIFEST_DIR"));
    let Ok(frozen) = fs::read_to_string(&path) else {
        fs::write(&path, current.iter().map(|line| format!("{line}\n")).collect::<String>()).unwrap();
        panic!("{path} did not exist, and has been written. Commit it.");
    };
    let frozen: BTreeSet<String> = frozen.lines().map(String::from).collect();
    (frozen.difference(current).cloned().collect(), current.difference(&frozen).cloned().collect())
}

#[test]
fn a_stored_type_changes_only_with_a_new_version() {
    let (lost, gained) = compare(&format!("stored-{VERSION}"), &outline::<Stored>());
    assert!(
        lost.is_empty() && gained.is_empty(),
        "A stored type has changed. See \"Add a stored field\" in CONTRIBUTING.md.\nLost: {lost:#?}\nGained: {gained:#?}"
    );
}

#[test]
fn within_a_protocol_version_messages_lose_nothing() {
    let (lost, _) = compare(&format!("protocol-{PROTOCOL_VERSION}"), &outline::<Sent>());
    assert!(lost.is_empty(), "Hosts that are still running speak this protocol.\nLost: {lost:#?}");
}
