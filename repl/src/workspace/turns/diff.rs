//! What some of a session's turns have changed together, without what others did between them.

use super::{Turns, scan::Scanner};
use crate::workspace::{
    diff::{self, Diff, Style},
    git::path_of,
    objects::Scratch,
    three_way,
    tree::{self, Change, Tree},
};
use anyhow::{Result, bail, ensure};
use fleetsh_shared::format::turns::TurnEntry;
use std::{collections::BTreeSet, path::PathBuf};

/// Why the entry's changes are not known.
fn gap_in(entry: &TurnEntry) -> Option<&String> {
    if entry.changes.is_empty() { entry.obstacle.as_ref() } else { None }
}

/// Moves into the start of `sum` what others have done to its files before `next` changes them again. Gives the files
/// in which that cannot be parted from the session's work.
fn leave_out_others(scratch: &Scratch, sum: &mut [Change], next: &[Change]) -> Result<Vec<PathBuf>> {
    let (mut left, mut found, mut reverse) = (Tree::new(), Tree::new(), Vec::new());
    for change in next {
        if let Ok(at) = sum.binary_search_by(|it| it.path.cmp(&change.path))
            && sum[at].after != change.before
        {
            let Change { path, before, after } = sum[at].clone();
            tree::set(&mut left, &path, after.as_ref());
            tree::set(&mut found, &path, change.before.as_ref());
            reverse.push(Change { path, before: after, after: before });
        }
    }
    let merged = three_way::merge(scratch, &left, &found, &reverse)?;
    for path in reverse.iter().map(|it| &it.path).filter(|path| !merged.conflicts.contains(path)) {
        if let Ok(at) = sum.binary_search_by(|it| it.path.cmp(path)) {
            sum[at].before = merged.tree.get(path).cloned();
        }
    }
    Ok(merged.conflicts)
}

impl Turns {
    pub fn diff(&self, number: u32, style: Style) -> Result<Diff> {
        ensure!(number > 0, "Turns count from 1");
        let mut entries = self.entries()?;
        entries.retain(|entry| entry.number == number && entry.rewind.is_none());
        if let Some(why) = entries.iter().find_map(gap_in) {
            bail!("Turn {number} cannot be shown: {why}");
        }
        self.diff_of(&entries, style)
    }

    /// Of all the turns, with the one under way. The inner error says why the checkpoints cannot tell.
    pub fn whole_diff(&self, style: Style) -> Result<Result<Diff, String>> {
        let entries = self.entries_so_far()?;
        if entries.is_empty() {
            return Ok(Err("it has had no turn with a checkpoint".to_owned()));
        }
        if let Some((number, why)) = entries.iter().find_map(|it| Some((it.number, gap_in(it)?))) {
            return Ok(Err(format!("turn {number} cannot be shown: {why}")));
        }
        self.diff_of(&entries, style).map(Ok)
    }

    fn entries_so_far(&self) -> Result<Vec<TurnEntry>> {
        let (_lock, mut state, mut entries) = (self.lock()?, self.state(), self.entries()?);
        if let Some(mut entry) = state.open.take() {
            self.close(&mut entry, &mut state, None);
            entries.push(entry);
        }
        Ok(entries)
    }

    fn diff_of(&self, entries: &[TurnEntry], style: Style) -> Result<Diff> {
        // A worktree that has been given up shares its objects with the user's checkout.
        let home = match self.folder.row().checkout {
            Some(checkout) if !self.cwd.is_dir() => checkout.into(),
            _ => self.cwd.clone(),
        };
        let scratch =
            Scratch::of(&self.folder.store, &Scanner::of(&self.folder, &home)?.git, &self.folder.path)?;
        let (mut sum, mut doubtful): (Vec<Change>, BTreeSet<PathBuf>) = Default::default();
        for entry in entries.iter().filter(|entry| !entry.changes.is_empty()) {
            let changes: Vec<Change> = entry.changes.iter().map(Change::from_stored).collect();
            let mixed = leave_out_others(&scratch, &mut sum, &changes)?;
            // The turn may have moved such a file.
            if changes.iter().any(|it| it.after.is_none() && mixed.contains(&it.path)) {
                doubtful.extend(changes.iter().filter(|it| it.before.is_none()).map(|it| it.path.clone()));
            }
            doubtful.extend(mixed);
            doubtful.extend(entry.doubtful.iter().map(|name| path_of(name.as_bytes()).to_owned()));
            if entry.obstacle.is_some() {
                doubtful.extend(changes.iter().map(|change| change.path.clone()));
            }
            sum = tree::in_sum(sum.into_iter().chain(changes));
        }
        let doubtful =
            sum.iter().map(|it| &it.path).filter(|path| doubtful.contains(*path)).cloned().collect();
        Ok(Diff { doubtful, ..diff::render(&scratch, sum, style)? })
    }
}
