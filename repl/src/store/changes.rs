//! Waiting for a folder to change.

use super::Store;
use anyhow::Result;
use notify::Watcher;
use std::{
    path::PathBuf,
    sync::mpsc::{Receiver, channel},
    time::Duration,
};

/// A host that is killed together with its parent changes no file.
const LOOK_ANYWAY: Duration = Duration::from_secs(5);

pub struct ChangeListener {
    events: Receiver<()>,
    watcher: Option<notify::RecommendedWatcher>,
}

impl ChangeListener {
    pub fn listen(store: &Store) -> Result<Self> {
        Ok(Self::on(store.folder("changes")?))
    }

    pub fn on(folder: PathBuf) -> Self {
        let (sender, events) = channel();
        let handler = move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| event.kind.is_access()) {
                let _ = sender.send(());
            }
        };
        let watcher = notify::recommended_watcher(handler)
            .and_then(|mut it| it.watch(&folder, notify::RecursiveMode::NonRecursive).map(|()| it));
        Self { events, watcher: watcher.ok() }
    }

    /// Returns at a change, or soon enough to notice what changes no file.
    pub fn wait(&self, at_most: Duration) {
        // A user may have only so many watchers: 128 by default on Linux.
        if self.watcher.is_none() {
            return std::thread::sleep(at_most.min(Duration::from_millis(200)));
        }
        let _ = self.events.recv_timeout(at_most.min(LOOK_ANYWAY));
        self.events.try_iter().for_each(drop);
    }
}
