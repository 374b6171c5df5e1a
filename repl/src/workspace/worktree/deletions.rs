//! Which of the files that a worktree shares with the user's checkout or with a fork were deleted in it, if only for a moment.
//!
//! `git restore`, `checkout` and `clean` leave no log, and what is written afterwards looks like an
//! edit of the user's lines. But they delete the file first, which an editor does not. So a host watches.

use super::Worktree;
use crate::{
    store::{SessionDir, files},
    workspace::git::{fields, path_of},
};
use anyhow::Result;
use fleetsh_shared::format::delivery::Delivered;
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use std::{
    collections::{BTreeSet, HashSet},
    io::Write,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// Each entry is a revision of the worktree's state, a space and a path. One with no space is the commit of a delivery.
pub(super) fn log_of(folder: &SessionDir) -> PathBuf {
    folder.path.join("deletions")
}

fn paths_since<'a>(entries: impl Iterator<Item = &'a [u8]>, revision: u64) -> HashSet<PathBuf> {
    let entry = |entry: &[u8]| {
        let (number, path) = entry.split_at(memchr::memchr(b' ', entry)?);
        (str::from_utf8(number).ok()?.parse::<u64>().ok()? >= revision)
            .then(|| path_of(&path[1..]).to_owned())
    };
    entries.filter_map(entry).collect()
}

pub(super) fn since(folder: &SessionDir, revision: u64) -> HashSet<PathBuf> {
    paths_since(fields(&std::fs::read(log_of(folder)).unwrap_or_default()), revision)
}

pub(super) fn since_delivery(folder: &SessionDir, delivered: &Delivered) -> HashSet<PathBuf> {
    let log = std::fs::read(log_of(folder)).unwrap_or_default();
    let earlier = fields(&log).position(|entry| entry == delivered.commit.as_bytes()).unwrap_or(0);
    paths_since(fields(&log).skip(earlier), delivered.revision)
}

pub(super) fn note_delivery(folder: &SessionDir, commit: &str) -> Result<()> {
    Ok(files::create(&log_of(folder))?.write_all(format!("{commit}\0").as_bytes())?)
}

fn note<'a>(log: &Path, revision: u64, paths: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    let entry =
        |path: &Path| [format!("{revision} ").as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat();
    let entries: Vec<u8> = paths.into_iter().flat_map(entry).collect();
    if !entries.is_empty() {
        files::create(log)?.write_all(&entries)?;
    }
    Ok(())
}

#[derive(Default)]
pub struct DeletionWatch {
    /// The revision of the state, the commit of the last delivery, and the number of shares.
    armed_for: Option<(u64, Option<String>, usize)>,
    watcher: Option<RecommendedWatcher>,
}

impl DeletionWatch {
    /// Call it before anything works in the worktree. If it cannot watch, every file counts as deleted.
    pub fn arm(&mut self, folder: &SessionDir) -> Result<()> {
        let Some(worktree) = Worktree::stored(folder)? else { return Ok(()) };
        let (delivered, shares, state) = (worktree.delivered()?, worktree.shares()?, worktree.state);
        let current = (state.revision, delivered.as_ref().map(|it| it.commit.clone()), shares.len());
        if self.armed_for.replace(current.clone()) == Some(current) {
            return Ok(());
        }
        let layers =
            [&state.carried, &state.merged].into_iter().chain(delivered.as_ref().map(|it| &it.layer));
        let changes = layers.chain(shares.iter().map(|it| &it.layer)).flat_map(|layer| &layer.changes);
        let paths: HashSet<PathBuf> =
            changes.map(|change| path_of(change.path.as_bytes()).to_owned()).collect();
        let (log, revision) = (log_of(folder), state.revision);
        self.watcher = None;
        if !paths.is_empty() {
            match watch(state.root, paths.clone(), log.clone(), revision) {
                Ok(watcher) => self.watcher = Some(watcher),
                Err(_) => note(&log, revision, paths.iter().map(PathBuf::as_path))?,
            }
        }
        Ok(())
    }
}

fn watch(
    root: PathBuf,
    mut paths: HashSet<PathBuf>,
    log: PathBuf,
    revision: u64,
) -> Result<RecommendedWatcher> {
    let folders: BTreeSet<PathBuf> =
        paths.iter().filter_map(|path| Some(root.join(path).parent()?.to_owned())).collect();
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        let deleted: Vec<PathBuf> = match event {
            Ok(event) if !event.need_rescan() && !event.kind.is_remove() => return,
            Ok(event) if !event.need_rescan() => {
                event.paths.iter().filter_map(|it| paths.take(it.strip_prefix(&root).ok()?)).collect()
            }
            // Events were lost.
            _ => paths.drain().collect(),
        };
        // A full disk stops the session by itself.
        let _ = note(&log, revision, deleted.iter().map(PathBuf::as_path));
    })?;
    for folder in folders.iter().filter(|folder| folder.is_dir()) {
        watcher.watch(folder, RecursiveMode::NonRecursive)?;
    }
    Ok(watcher)
}
