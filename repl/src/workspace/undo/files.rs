//! Changing a checkout's files so that the change can be taken back, byte for byte.

use crate::workspace::{
    Git, disk,
    git::{fields, name_of, nul_separated, path_of},
};
use anyhow::{Result, bail, ensure};
use fleetsh_shared::format::workspace::FileChange;
use std::{collections::HashSet, path::Path};

pub(super) fn path(change: &FileChange) -> &Path {
    path_of(change.path.as_bytes())
}

/// Puts the present files aside in the record's folder. The new ones are under `staging`, or absent if deleted.
pub fn prepare(top: &Path, paths: &[&Path], staging: &Path, record: &Path) -> Result<Vec<FileChange>> {
    let mut changes = Vec::new();
    for (number, path) in paths.iter().enumerate() {
        let (before, after) = (disk::digest(top, path)?, disk::digest(staging, path)?);
        if before.is_some() {
            disk::link_or_copy(&top.join(path), &record.join(number.to_string()))?;
        }
        changes.push(FileChange { path: name_of(path), before, after });
    }
    Ok(changes)
}

/// Deletions come first, since a file may be giving way to a folder.
pub fn apply(top: &Path, paths: &[&Path], staging: &Path) -> Result<()> {
    let (written, deleted): (Vec<&Path>, Vec<&Path>) =
        paths.iter().partition(|path| disk::has_file(staging, path));
    deleted.iter().try_for_each(|path| disk::remove_file(top, path))?;
    written.iter().try_for_each(|path| disk::move_into_place(&staging.join(path), &top.join(path)))
}

pub fn check_undo(top: &Path, changes: &[FileChange]) -> Result<()> {
    ensure!(top.is_dir(), "{} is gone", top.display());
    let expected: HashSet<&Path> = changes.iter().map(path).collect();
    let mut edited = Vec::new();
    for change in changes {
        let now = disk::digest(top, path(change))?;
        if now != change.before && now != change.after {
            edited.push(path(change).display().to_string());
        } else if change.before.is_some()
            && let Some(obstacle) = disk::obstacle(top, path(change), &expected)
        {
            bail!("it would overwrite {}", obstacle.display());
        }
    }
    ensure!(edited.is_empty(), "it would lose later changes to {}", edited.join(", "));
    Ok(())
}

/// Git starts to track a file that appears outside the cone, and would now take it for deleted.
fn hide_outside_sparse_cone(git: &Git, removed: &[&Path]) -> Result<()> {
    if git.text(&["config", "--bool", "core.sparseCheckout"]).is_ok_and(|value| value == "true") {
        let missing = git.bytes(&["ls-files", "-z", "--deleted"], &[])?;
        let paths = nul_separated(fields(&missing).map(path_of).filter(|path| removed.contains(path)));
        git.bytes(&["update-index", "--skip-worktree", "-z", "--stdin"], &paths)?;
    }
    Ok(())
}

pub fn undo(top: &Path, changes: &[FileChange], record: &Path) -> Result<()> {
    let added: Vec<&Path> = changes.iter().filter(|change| change.before.is_none()).map(path).collect();
    added.iter().try_for_each(|path| disk::remove_file(top, path))?;
    if !added.is_empty() {
        hide_outside_sparse_cone(&Git::at(top), &added)?;
    }
    for (number, change) in changes.iter().enumerate() {
        if change.before.is_some() && disk::digest(top, path(change))? != change.before {
            // The record keeps its own copy until the whole undo has succeeded.
            let copy = record.join("restoring");
            disk::copy_file(&record.join(number.to_string()), &copy)?;
            disk::move_into_place(&copy, &top.join(path(change)))?;
        }
    }
    Ok(())
}
