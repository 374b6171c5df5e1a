//! Telling a view how the fleet has changed, as soon as it has.

use crate::{
    backlog::Observers,
    fleet,
    settings::Settings,
    store::{ChangeListener, Store},
    zellij,
};
use anyhow::Result;
use fleetsh_shared::{
    format::wire::{Changes, Surroundings},
    model::SessionId,
    text::fingerprint,
};
use std::{
    collections::HashMap,
    path::PathBuf,
    time::{Duration, Instant},
};

/// Keeps a busy fleet from keeping a view busy.
const SHORTEST_GAP: Duration = Duration::from_millis(20);

pub struct Feed {
    store: Store,
    listener: ChangeListener,
    backlogs: Observers,
    known: HashMap<SessionId, String>,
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
            .map(|(id, stamp)| (id.into(), stamp.to_owned()))
            .collect();
        Ok(Self {
            store: store.clone(),
            listener: ChangeListener::listen(store)?,
            backlogs: Observers::default(),
            known,
            surroundings: surroundings.to_owned(),
            folder: None,
            zellij_session: None,
        })
    }

    fn look(&mut self) -> (Changes, bool) {
        let mut gone = std::mem::take(&mut self.known);
        let mut changes = Changes::default();
        let mut rows = fleet::list(&self.store);
        self.backlogs.add_rows(&self.store, &mut rows);
        for row in rows.into_iter().filter(|row| {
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
            self.listener.wait(patience.saturating_sub(started.elapsed()));
        }
    }
}
