//! The fleet's queue for `max_running`: a locked ticket for each session that runs or waits to.

use crate::store::{Store, files};
use anyhow::Result;
use std::{fs::File, path::PathBuf};

/// It is void once its holder is gone, however that happened.
#[derive(Debug)]
pub struct Ticket {
    path: PathBuf,
    _lock: File,
}

impl Ticket {
    /// `None` while another session is taking one.
    pub fn try_take(store: &Store) -> Result<Option<Self>> {
        let folder = store.folder("slots")?;
        let Some(_queue_lock) = files::try_lock(&folder.join(".lock"))? else { return Ok(None) };
        let mut last = 0;
        for path in files::paths_in(&folder) {
            if files::is_locked(&path) {
                last = path.file_name().and_then(|name| name.to_str()?.parse::<u64>().ok()).unwrap_or(last);
            } else {
                // Its holder may be removing it at this moment.
                let _ = std::fs::remove_file(path);
            }
        }
        let path = folder.join(format!("{:020}", last + 1));
        Ok(files::try_lock(&path)?.map(|_lock| Self { path, _lock }))
    }

    /// How many sessions run, or came earlier and still wait.
    pub fn ahead(&self) -> usize {
        let tickets = self.path.parent().map(files::paths_in).unwrap_or_default();
        tickets.iter().filter(|path| **path < self.path && files::is_locked(path)).count()
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}
