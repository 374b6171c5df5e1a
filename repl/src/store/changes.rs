//! Waiting for a folder to change.

use super::Store;
use anyhow::Result;
use notify::Watcher;
use std::{
    collections::HashSet,
    path::PathBuf,
    sync::mpsc::{Receiver, channel},
    time::Duration,
};

/// A host that is killed together with its parent changes no file.
const LOOK_ANYWAY: Duration = Duration::from_secs(5);

/// The name of the file that is touched when any session may have changed.
pub(super) const EVERYTHING: &str = "bell";

pub struct ChangeListener {
    events: Receiver<String>,
    watcher: Option<notify::RecommendedWatcher>,
}

impl ChangeListener {
    pub fn listen(store: &Store) -> Result<Self> {
        Ok(Self::on(store.folder("changes")?))
    }

    pub fn on(folder: PathBuf) -> Self {
        let (sender, events) = channel();
        let handler = move |event: notify::Result<notify::Event>| {
            let names: Vec<String> = match event {
                Ok(event) if event.kind.is_access() => return,
                Ok(event) if !event.need_rescan() => event
                    .paths
                    .iter()
                    .filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned()))
                    .collect(),
                _ => vec![EVERYTHING.to_owned()],
            };
            for name in names {
                let _ = sender.send(name);
            }
        };
        let watcher = notify::recommended_watcher(handler)
            .and_then(|mut it| it.watch(&folder, notify::RecursiveMode::NonRecursive).map(|()| it));
        Self { events, watcher: watcher.ok() }
    }

    /// Returns at a change, or soon enough to notice what changes no file.
    pub fn wait(&self, at_most: Duration) {
        self.changed_within(at_most);
    }

    /// The same, and gives the names of the files that changed. `None` means any.
    pub fn changed_within(&self, at_most: Duration) -> Option<HashSet<String>> {
        // A user may have only so many watchers: 128 by default on Linux.
        if self.watcher.is_none() {
            std::thread::sleep(at_most.min(Duration::from_millis(200)));
            return None;
        }
        let names: HashSet<String> = self
            .events
            .recv_timeout(at_most.min(LOOK_ANYWAY))
            .into_iter()
            .chain(self.events.try_iter())
            .collect();
        (!names.contains(EVERYTHING)).then_some(names)
    }
}
