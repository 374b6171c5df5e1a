//! Telling a view how the fleet has changed, as soon as it has.

use crate::{settings::Settings, store::Store, zellij};
use anyhow::Result;
use fleetsh_shared::{
    text::fingerprint,
    wire::{Changes, Surroundings},
};
use notify::Watcher;
use std::{
    collections::HashMap,
    path::PathBuf,
    sync::mpsc::{Receiver, channel},
    time::{Duration, Instant},
};

/// A host that is killed together with its parent rings no bell.
const LOOK_ANYWAY: Duration = Duration::from_secs(5);
/// Keeps a busy fleet from keeping a view busy.
const SHORTEST_GAP: Duration = Duration::from_millis(20);

pub struct Bell {
    rings: Receiver<()>,
    watcher: Option<notify::RecommendedWatcher>,
}

impl Bell {
    pub fn listen(store: &Store) -> Result<Self> {
        Ok(Self::on(store.folder("changes")?))
    }

    pub fn on(folder: PathBuf) -> Self {
        let (ring, rings) = channel();
        let handler = move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| event.kind.is_access()) {
                let _ = ring.send(());
            }
        };
        let watcher = notify::recommended_watcher(handler)
            .and_then(|mut it| it.watch(&folder, notify::RecursiveMode::NonRecursive).map(|()| it));
        Self { rings, watcher: watcher.ok() }
    }

    /// Returns when it rings, or soon enough to notice what rings no bell.
    pub fn wait(&self, at_most: Duration) {
        // A user may have only so many watchers: 128 by default on Linux.
        if self.watcher.is_none() {
            return std::thread::sleep(at_most.min(Duration::from_millis(200)));
        }
        let _ = self.rings.recv_timeout(at_most.min(LOOK_ANYWAY));
        self.rings.try_iter().for_each(drop);
    }
}

pub struct Feed {
    store: Store,
    bell: Bell,
    known: HashMap<String, String>,
    surroundings: String,
    pub folder: Option<PathBuf>,
    pub zellij_session: Option<String>,
}

fn stamp(value: &impl serde::Serialize) -> String {
    format!("{:x}", fingerprint(serde_json::to_vec(value).unwrap_or_default()) >> 24)
}

impl Feed {
    /// `stamps` and `surroundings` say what the view already has.
    pub fn new(store: &Store, stamps: &str, surroundings: &str) -> Result<Self> {
        let known = stamps
            .split(',')
            .filter_map(|pair| pair.split_once(':'))
            .map(|(id, stamp)| (id.to_owned(), stamp.to_owned()))
            .collect();
        Ok(Self {
            store: store.clone(),
            bell: Bell::listen(store)?,
            known,
            surroundings: surroundings.to_owned(),
            folder: None,
            zellij_session: None,
        })
    }

    fn look(&mut self) -> (Changes, bool) {
        let mut gone = std::mem::take(&mut self.known);
        let mut changes = Changes::default();
        for row in super::list(&self.store).into_iter().filter(|row| {
            self.folder.as_ref().is_none_or(|folder| std::path::Path::new(row.home()).starts_with(folder))
        }) {
            let (id, stamp) = (row.id.clone(), stamp(&row));
            if gone.remove(&id).as_ref() != Some(&stamp) {
                changes.rows.push((stamp.clone(), row));
            }
            self.known.insert(id, stamp);
        }
        changes.removed = gone.into_keys().collect();
        let hosts = Settings::load(&self.store, None)
            .map(|settings| settings.hosts.into_keys().collect())
            .unwrap_or_default();
        let panes = self.zellij_session.as_ref().map(|session| zellij::Registry::of(&self.store, session));
        changes.surroundings = Surroundings {
            home: self.store.home.to_string_lossy().into_owned(),
            hosts,
            panes: panes.as_ref().map(zellij::Registry::panes).unwrap_or_default(),
            visit: panes.and_then(|it| it.visit()),
        };
        changes.surroundings_stamp = stamp(&changes.surroundings);
        let is_news = std::mem::replace(&mut self.surroundings, changes.surroundings_stamp.clone())
            != self.surroundings;
        let is_news = is_news || !changes.rows.is_empty() || !changes.removed.is_empty();
        (changes, is_news)
    }

    /// Waits for a change, or gives an empty one after `patience`.
    pub fn next(&mut self, patience: Duration) -> Changes {
        let started = Instant::now();
        loop {
            let (changes, is_news) = self.look();
            if is_news || started.elapsed() >= patience {
                return changes;
            }
            std::thread::sleep(SHORTEST_GAP);
            self.bell.wait(patience.saturating_sub(started.elapsed()));
        }
    }
}
