//! A session's engine together with its journal, so that no step takes effect before it is stored.

use super::world::HostWorld;
use crate::store::{
    Secrets, SessionDir,
    files::{self, Durability},
    journal::{Journal, Snapshot},
};
use anyhow::Result;
use chrono::Utc;
use fleetsh_shared::{
    format::{self, Record, checkpoint::Watched, journal::Loaded},
    model::{Span, Time},
    session::{Effect, Input, Session, Step},
};
use std::{path::PathBuf, time::Duration};
use tokio::time::Instant;

/// A file of this size is deleted when the disk is full, to make room for saying so.
const RESERVE_BYTES: usize = 128 << 10;
/// Watchers' output is saved at once, unless that would write more than this in a second.
const WATCHED_BYTES_A_SECOND: f64 = 2000.0;
/// Less than this between the two clocks is not worth a line in the journal.
const SHORTEST_SLEEP: Duration = Duration::from_secs(2);

/// What a step brought about.
#[derive(Default)]
pub struct Outcome {
    pub records: Vec<Record>,
    pub effects: Vec<Effect>,
}

pub struct DurableSession {
    pub session: Session,
    folder: SessionDir,
    journal: Journal,
    secrets: Secrets,
    /// Watchers' output changes too often for a journal, so it has a file that is replaced.
    saved_watched: Watched,
    may_save_watched_at: Instant,
    has_unsaved_watched: bool,
    /// A fault could not be stored either, so the host stays to tell its clients.
    has_unstored_fault: bool,
    /// By the wall clock, and by the one that stops while the machine sleeps.
    last_step: (Time, Instant),
}

impl DurableSession {
    pub fn open(folder: SessionDir, secrets: Secrets) -> Result<Self> {
        let (journal, loaded) = Journal::open(&folder.journal(), secrets.clone())?;
        let saved_watched = read_watched(&folder, &secrets);
        let session = with_watched(loaded, &saved_watched);
        let mut opened = Self {
            session,
            folder,
            journal,
            secrets,
            saved_watched,
            may_save_watched_at: Instant::now(),
            has_unsaved_watched: false,
            has_unstored_fault: false,
            last_step: (Utc::now(), Instant::now()),
        };
        // If there is no room for it, the journal will say that the disk is full.
        let _ = files::replace(&opened.reserve_file(), &vec![1; RESERVE_BYTES], Durability::Cached);
        opened.save_watched();
        Ok(opened)
    }

    fn reserve_file(&self) -> PathBuf {
        self.folder.path.join("reserve")
    }

    pub fn has_key(&self, key: &str) -> bool {
        self.journal.has_key(key)
    }

    pub fn has_unstored_fault(&self) -> bool {
        self.has_unstored_fault
    }

    pub fn next_save(&self) -> Option<Instant> {
        self.has_unsaved_watched.then_some(self.may_save_watched_at)
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        Snapshot::open(&self.folder.journal(), Secrets::default())
    }

    /// Runs one step and stores it. `key` is stored only if `act` accepts what it was given.
    pub fn step<T, E>(
        &mut self,
        world: &mut HostWorld,
        now: Time,
        key: Option<&str>,
        act: impl FnOnce(&mut Step) -> Result<T, E>,
    ) -> Result<(Result<T, E>, Outcome)> {
        let (wall, awake) = std::mem::replace(&mut self.last_step, (now, Instant::now()));
        let slept = Span::between(wall, now).duration().saturating_sub(awake.elapsed());
        if slept >= SHORTEST_SLEEP {
            self.session.skip_sleep(Span::millis(slept.as_millis().try_into()?));
        }
        let status_before = self.session.status();
        let mut step = self.session.step(now, world);
        let result = act(&mut step);
        let effects = step.finish();
        let outcome = self.number_records(effects, now);
        if outcome.effects.iter().any(|effect| matches!(effect, Effect::Prompt(_))) {
            // A session keeps the agent that its first prompt went to.
            self.session.spec.agent = world.agent().map(str::to_owned);
        }
        let key = if result.is_ok() { key } else { None };
        let must_sync = key.is_some()
            || outcome.effects.iter().any(Effect::is_irreversible)
            || self.session.status() != status_before;
        let durability = if must_sync { Durability::Synced } else { Durability::Cached };
        let length_before = self.journal.length();
        self.journal.append(&outcome.records, &self.session, key, now, durability)?;
        self.has_unstored_fault = false;
        // The two files must agree: a watcher that the journal says has ended prints nothing again.
        if self.journal.length() > length_before || self.may_save_watched_at <= Instant::now() {
            self.save_watched();
        } else {
            self.has_unsaved_watched = self.session.watched() != self.saved_watched;
        }
        Ok((result, outcome))
    }

    /// After a step could not be stored: goes back to the last one that was, and stops there.
    /// Gives nothing if the fault has been reported already.
    pub fn roll_back(&mut self, world: &mut HostWorld, cause: &str) -> Outcome {
        let _ = std::fs::remove_file(self.reserve_file());
        if let Ok((loaded, _)) =
            Snapshot::open(&self.folder.journal(), self.secrets.clone()).and_then(|it| it.load())
        {
            self.session = with_watched(loaded, &self.saved_watched);
            world.reload(&self.session.spec);
        }
        let now = Utc::now();
        let mut step = self.session.step(now, world);
        step.input(Input::Fault(cause.to_owned()));
        let effects = step.finish();
        let outcome = self.number_records(effects, now);
        let stored = self.journal.append(&outcome.records, &self.session, None, now, Durability::Synced);
        let was_reported = std::mem::replace(&mut self.has_unstored_fault, stored.is_err());
        if was_reported { Outcome::default() } else { outcome }
    }

    fn number_records(&mut self, all: Vec<Effect>, now: Time) -> Outcome {
        let (mut events, mut effects) = (Vec::new(), Vec::new());
        for effect in all {
            match effect {
                Effect::Record(event) => events.push(event),
                effect => effects.push(effect),
            }
        }
        Outcome { records: self.journal.number(events, now), effects }
    }

    fn save_watched(&mut self) {
        self.has_unsaved_watched = false;
        let watched = self.session.watched();
        let write = || {
            let json = format::encode(&watched)?;
            files::replace(
                &self.folder.watched_file(),
                self.secrets.hide_in_json(&json).as_bytes(),
                Durability::Cached,
            )
        };
        // After a failure the next step tries again, and the journal reports a full disk.
        if watched != self.saved_watched && write().is_ok() {
            let bytes: usize = watched.outputs.iter().map(|output| output.text.len()).sum();
            self.may_save_watched_at =
                Instant::now() + Duration::from_secs_f64(bytes as f64 / WATCHED_BYTES_A_SECOND);
            self.saved_watched = watched;
        }
    }

    pub fn close(&mut self) {
        self.save_watched();
        let _ = std::fs::remove_file(self.reserve_file());
    }
}

/// The file is never synced, so a power cut may have emptied it.
fn read_watched(folder: &SessionDir, secrets: &Secrets) -> Watched {
    let text = std::fs::read_to_string(folder.watched_file()).unwrap_or_default();
    format::decode(&secrets.restore_json(&text)).unwrap_or_default()
}

/// A checkpoint of format 1 brings its watchers' output with it.
fn with_watched(mut loaded: Loaded, saved: &Watched) -> Session {
    if loaded.watched == Watched::default() {
        loaded.watched = saved.clone();
    }
    loaded.into()
}
