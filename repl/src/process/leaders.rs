//! A file for each program that a host is running, by which the next host finds one whose marks are hidden.

use super::scan;
use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
    sync::OnceLock,
    time::UNIX_EPOCH,
};

/// A process's start is known only to the second, and only by the time of boot.
const SAME_START_SECONDS: u64 = 2;

static FOLDER: OnceLock<PathBuf> = OnceLock::new();

/// From now on, the programs that this process starts are noted there.
pub fn note_in(folder: PathBuf) {
    let _ = FOLDER.set(folder);
}

/// The note lasts as long as this does.
#[derive(Debug)]
pub struct Note(Option<PathBuf>);

impl Note {
    pub fn of(pid: u32) -> Self {
        // Without it, the program is still found by its marks wherever those can be read.
        Self(
            FOLDER
                .get()
                .map(|folder| folder.join(pid.to_string()))
                .filter(|path| fs::write(path, []).is_ok()),
        )
    }
}

impl Drop for Note {
    fn drop(&mut self) {
        let _ = self.0.as_ref().map(fs::remove_file);
    }
}

/// The noted programs that still run. A pid that has since gone to another process is told by its start.
pub fn living(folder: &Path) -> HashSet<u32> {
    let is_living = |entry: fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let noted = entry.metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs();
        if scan::start_time(pid).is_some_and(|start| start.abs_diff(noted) <= SAME_START_SECONDS) {
            return Some(pid);
        }
        let _ = fs::remove_file(entry.path());
        None
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(is_living).collect()
}
