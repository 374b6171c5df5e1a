//! The time between the making of a session and its first line, in which it would otherwise seem to be done.

use super::{SessionDir, files};
use anyhow::Result;
use std::fs::File;

const LOCK: &str = "starting";

/// A session is listed as starting while this is held, so a launcher that is killed leaves none that is.
#[derive(Debug)]
pub struct Starting {
    session: SessionDir,
    _lock: File,
}

impl Starting {
    pub fn begin(draft: &SessionDir) -> Result<Self> {
        Ok(Self { session: draft.store.session(&draft.id), _lock: files::lock(&draft.path.join(LOCK))? })
    }

    pub(super) fn is_held(session: &SessionDir) -> bool {
        files::is_locked(&session.path.join(LOCK))
    }
}

impl Drop for Starting {
    fn drop(&mut self) {
        // The session may have been discarded.
        if std::fs::remove_file(self.session.path.join(LOCK)).is_ok() {
            self.session.store.notify_change_of(&self.session.id);
        }
    }
}
