//! Telling a view how the fleet has changed, as soon as it has.

use crate::{
    backlog::Observers,
    fleet,
    fleet::outside,
    settings::Settings,
    store::{ChangeListener, Store},
    zellij,
};
use anyhow::Result;
use fleetsh_shared::{
    format::{
        Row,
        wire::{Changes, Surroundings},
    },
    model::{SessionId, Status},
    text::fingerprint,
};
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

/// Keeps a busy fleet from keeping a view busy.
const SHORTEST_GAP: Duration = Duration::from_millis(100);
/// Hosts and launchers that are killed, and agents' own sessions, tell nobody.
const LOOK_AT_PROCESSES_EVERY: Duration = Duration::from_secs(4);
const LOOK_AT_ALL_EVERY: Duration = Duration::from_secs(60);

pub struct Feed {
    store: Store,
    listener: ChangeListener,
    backlogs: Observers,
    /// As they were last read, each with its stamp.
    sessions: HashMap<SessionId, (String, Row)>,
    outside: Vec<Row>,
    hosts: Vec<String>,
    /// `None` before the first look.
    next_look_at: Option<Instant>,
    processes_read_at: Option<Instant>,
    all_read_at: Option<Instant>,
    /// The stamps and statuses of what the view has.
    known: HashMap<SessionId, (String, Status)>,
    /// How often the view is told of sessions that were running and still are.
    pub progress_every: Duration,
    progress_told_at: Option<Instant>,
    has_untold_progress: bool,
    surroundings: Surroundings,
    pub folder: Option<PathBuf>,
    pub zellij_session: Option<String>,
}

fn stamp(value: &impl serde::Serialize) -> String {
    format!("{:x}", fingerprint(serde_json::to_vec(value).unwrap_or_default()) >> 24)
}

fn is_due(last: Option<Instant>, every: Duration) -> bool {
    last.is_none_or(|at| at.elapsed() >= every)
}

impl Feed {
    pub fn new(store: &Store) -> Result<Self> {
        Ok(Self {
            store: store.clone(),
            listener: ChangeListener::listen(store)?,
            backlogs: Observers::default(),
            sessions: HashMap::new(),
            outside: Vec::new(),
            hosts: Vec::new(),
            next_look_at: None,
            processes_read_at: None,
            all_read_at: None,
            known: HashMap::new(),
            progress_every: Duration::ZERO,
            progress_told_at: None,
            has_untold_progress: false,
            surroundings: Surroundings::default(),
            folder: None,
            zellij_session: None,
        })
    }

    fn read_all(&mut self) {
        self.sessions =
            fleet::list(&self.store).into_iter().map(|row| (row.id.clone(), (stamp(&row), row))).collect();
        self.all_read_at = Some(Instant::now());
    }

    fn read(&mut self, ids: impl IntoIterator<Item = SessionId>) {
        for id in ids {
            match fleet::listed_row(&self.store, &id) {
                Some(row) => self.sessions.insert(id, (stamp(&row), row)),
                None => self.sessions.remove(&id),
            };
        }
    }

    fn read_processes(&mut self) {
        let settings = Settings::load(&self.store, None).unwrap_or_default();
        self.outside = outside::rows(&settings);
        self.hosts = settings.hosts.into_keys().collect();
        let with_processes: Vec<SessionId> = self
            .sessions
            .values()
            .filter(|(_, row)| row.pid.is_some() || row.status == Status::Running)
            .map(|(_, row)| row.id.clone())
            .collect();
        self.read(with_processes);
        self.processes_read_at = Some(Instant::now());
    }

    fn changes(&mut self) -> (Changes, bool) {
        let mut others: Vec<Row> = self
            .sessions
            .values()
            .filter(|(_, row)| row.backlog.is_some())
            .map(|(_, row)| row.clone())
            .collect();
        let tasks = others.len();
        self.backlogs.add_rows(&self.store, &mut others);
        let others: Vec<(String, Row)> =
            others.drain(tasks..).chain(self.outside.iter().cloned()).map(|row| (stamp(&row), row)).collect();
        let is_shown = |(_, row): &&(String, Row)| {
            self.folder.as_ref().is_none_or(|folder| Path::new(row.home()).starts_with(folder))
        };
        let shown: HashMap<&SessionId, &(String, Row)> =
            self.sessions.values().chain(&others).filter(is_shown).map(|it| (&it.1.id, it)).collect();

        let is_changed =
            |(stamp, row): &&(String, Row)| self.known.get(&row.id).is_none_or(|it| it.0 != *stamp);
        let is_progress = |(_, row): &&(String, Row)| {
            row.status == Status::Running && self.known.get(&row.id).is_some_and(|it| it.1 == Status::Running)
        };
        let (mut progress, mut rows): (Vec<_>, Vec<_>) =
            shown.values().copied().filter(is_changed).partition(is_progress);
        if !progress.is_empty() && is_due(self.progress_told_at, self.progress_every) {
            self.progress_told_at = Some(Instant::now());
            rows.append(&mut progress);
        }
        self.has_untold_progress = !progress.is_empty();
        let rows: Vec<(String, Row)> = rows.into_iter().cloned().collect();
        let removed: Vec<SessionId> =
            self.known.extract_if(|id, _| !shown.contains_key(id)).map(|(id, _)| id).collect();
        self.known.extend(rows.iter().map(|(stamp, row)| (row.id.clone(), (stamp.clone(), row.status))));
        let panes = self.zellij_session.as_ref().map(|session| zellij::Registry::of(&self.store, session));
        let surroundings = Surroundings {
            home: self.store.home.to_string_lossy().into_owned(),
            hosts: self.hosts.clone(),
            panes: panes.as_ref().map(zellij::Registry::panes).unwrap_or_default(),
            visit: panes.and_then(|it| it.visit()),
        };
        let has_moved = std::mem::replace(&mut self.surroundings, surroundings.clone()) != surroundings;
        let is_news = has_moved || !rows.is_empty() || !removed.is_empty();
        (Changes { rows, removed, surroundings }, is_news)
    }

    /// The sessions alone, for a first frame.
    pub fn first(&mut self) -> Changes {
        self.read_all();
        self.changes().0
    }

    /// Waits for a change, or gives an empty one after `patience`. Only the sessions that have changed are read.
    pub fn next(&mut self, patience: Duration) -> Changes {
        let started = Instant::now();
        loop {
            std::thread::sleep(
                self.next_look_at.map_or(Duration::ZERO, |at| at.saturating_duration_since(Instant::now())),
            );
            let wait = match self.next_look_at {
                None => Duration::ZERO,
                Some(_) if self.has_untold_progress => SHORTEST_GAP,
                Some(_) => patience.saturating_sub(started.elapsed()),
            };
            match self.listener.changed_within(wait) {
                Some(ids) if !is_due(self.all_read_at, LOOK_AT_ALL_EVERY) => {
                    self.read(ids.into_iter().map(Into::into))
                }
                _ => self.read_all(),
            }
            if is_due(self.processes_read_at, LOOK_AT_PROCESSES_EVERY) {
                self.read_processes();
            }
            let (changes, is_news) = self.changes();
            self.next_look_at = Some(Instant::now() + if is_news { SHORTEST_GAP } else { SHORTEST_GAP / 5 });
            if is_news || started.elapsed() >= patience {
                return changes;
            }
        }
    }
}
