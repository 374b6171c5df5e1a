#![no_main]

use fleetsh_shared::{
    backlog::{Log, Progress},
    format::{
        self, Row,
        backlog::{Backlog, BacklogLimits},
        baseline::Baseline,
        delivery::QueueJournal,
        ledger::Entry,
        schedule::{Schedule, ScheduleFile},
        turns::{TurnEntry, TurnState},
        workspace::{UndoRecord, WorktreeState},
    },
};
use serde::{Serialize, de::DeserializeOwned};

/// What is read once is stored and read again unchanged.
fn round_trip<T: Serialize + DeserializeOwned>(json: &str) -> Option<T> {
    let value: T = format::decode(json).ok()?;
    let stored = format::encode(&value).ok()?;
    let again: T = format::decode(&stored).unwrap();
    assert_eq!(format::encode(&again).unwrap(), stored);
    Some(value)
}

// Every stored file but the journal, which has a target of its own.
libfuzzer_sys::fuzz_target!(|json: &str| {
    round_trip::<Row>(json).map(Row::upgraded);
    round_trip::<Baseline>(json);
    round_trip::<QueueJournal>(json);
    round_trip::<Entry>(json);
    round_trip::<TurnEntry>(json);
    round_trip::<TurnState>(json);
    round_trip::<UndoRecord>(json);
    round_trip::<WorktreeState>(json);
    if let Ok(schedule) = Schedule::decode(json) {
        Schedule::decode(&format::encode(&ScheduleFile { schedule }).unwrap()).unwrap();
    }
    let mut log = Log::default();
    for note in json.lines().filter_map(|line| format::decode(line).ok()) {
        log.apply(note);
    }
    if let Some(backlog) = round_trip::<Backlog>(json) {
        let limits = BacklogLimits { jobs: 2, budget: None, is_paused: false };
        Progress::new(&backlog.tasks, &backlog.branch, limits, &log, |_| None).tally();
    }
});
