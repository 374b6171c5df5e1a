//! The time between the making of a session and its first line, in which it would otherwise seem to be done.
//!
//! Its launcher holds a lock on a file, which its host removes once the line is in. One that is there and not locked was
//! left by a launcher that failed or was killed.

use super::{SessionDir, files};
use anyhow::{Result, ensure};
use fleetsh_shared::{format::Row, model::Reason};
use std::{
    fs::File,
    path::PathBuf,
    time::{Duration, Instant},
};

const LONGEST_WAIT: Duration = Duration::from_secs(10);

impl SessionDir {
    fn starting_file(&self) -> PathBuf {
        self.path.join("starting")
    }

    /// For a draft. The launcher holds the lock that this gives.
    pub fn begin_start(&self) -> Result<File> {
        files::lock(&self.starting_file())
    }

    pub fn finish_start(&self) {
        // It is gone after the first line.
        if std::fs::remove_file(self.starting_file()).is_ok() {
            self.store.notify_change_of(&self.id);
        }
    }

    /// What is asked of it any sooner would overtake its first line.
    pub fn wait_for_start(&self) -> Result<()> {
        let asked_at = Instant::now();
        while files::is_locked(&self.starting_file()) {
            ensure!(
                asked_at.elapsed() < LONGEST_WAIT,
                "Session {} is still starting. Try again in a moment",
                self.id
            );
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(())
    }

    /// For a session whose stored row says that it has done nothing.
    pub(super) fn idle_row(&self, mut row: Row) -> Row {
        if files::is_locked(&self.starting_file()) {
            row.set_reason(Reason::Preparing, "starting".to_owned());
            return Row { pending: true, ..row };
        }
        // It may have had its first line between the two looks.
        row = self.with_host_checked(self.stored_row().unwrap_or(row));
        if row.reason == Reason::Idle && self.starting_file().exists() {
            row.fail("its start was cut off".to_owned());
        }
        row
    }
}
