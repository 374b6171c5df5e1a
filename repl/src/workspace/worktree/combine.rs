//! A session's unmerged work together with the user's present files, worked out without touching either.

use super::work::Work;
use crate::workspace::{
    disk,
    objects::{self, Scratch},
    snapshot::{Index, LARGE_BYTES, SMALL_FILES, Snapshot},
    tree::{self, Change, Tree},
};
use anyhow::Result;
use std::{
    collections::{BTreeSet, HashSet},
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

pub struct Combined {
    pub users: Snapshot,
    /// The files with both sides' changes, or the paths at which those conflict.
    pub result: Result<Tree, Vec<PathBuf>>,
}

pub fn combine(work: &Work) -> Result<Combined> {
    let (scratch, mut changes) = (&work.scratch, work.unmerged());
    changes.retain(|change| !change.is_of_submodule());
    let index = Index::seeded(&scratch.git, &scratch.dirs.own, scratch.new_path(), SMALL_FILES)?;
    let users = index.snapshot(changes.iter().map(|change| &change.path))?;
    let (mut merged, mut is_contested) = (users.tree.clone(), false);
    for change in &changes {
        let ours = users.tree.get(&change.path);
        is_contested |= ours != change.before.as_ref() && ours != change.after.as_ref();
        tree::set(&mut merged, &change.path, change.after.as_ref());
    }
    let result = if is_contested {
        merge_contents(scratch, &work.delivered, &users.tree, &changes)?
    } else {
        Ok(merged)
    };
    Ok(Combined { users, result })
}

/// Git merges the files that either side has changed, and so follows renames. Those known only by
/// their hashes are taken whole.
fn merge_contents(
    scratch: &Scratch,
    base: &Tree,
    ours: &Tree,
    work: &[Change],
) -> Result<Result<Tree, Vec<PathBuf>>> {
    let mut theirs = base.clone();
    for change in work {
        tree::set(&mut theirs, &change.path, change.after.as_ref());
    }
    let users = tree::changes(base, ours);
    let changes = || users.iter().chain(work).filter(|change| !change.is_of_submodule());
    let missing = objects::missing(&scratch.git, changes().flat_map(Change::blobs).map(|blob| &*blob.id))?;
    let is_large = |change: &&Change| change.blobs().any(|blob| missing.contains(&blob.id));
    let large: BTreeSet<&PathBuf> = changes().filter(is_large).map(|change| &change.path).collect();
    let paths: BTreeSet<&PathBuf> =
        changes().map(|change| &change.path).filter(|path| !large.contains(path)).collect();
    let commit = |files: &Tree, parents: &[&str]| {
        let part =
            paths.iter().filter_map(|path| Some(((*path).clone(), files.get(*path)?.clone()))).collect();
        scratch.git.commit(&scratch.write_tree(&part)?, parents, "For a merge")
    };
    let start = commit(base, &[])?;
    let (tree, mut conflicts) =
        scratch.git.merge_commits(&commit(ours, &[&start])?, &commit(&theirs, &[&start])?)?;
    for path in conflicts.iter_mut().filter(|path| !paths.contains(&**path)) {
        // Where a file meets a folder, git moves the file aside as `NAME~COMMIT`.
        *path = path.to_string_lossy().rsplit_once('~').map_or(path.clone(), |(name, _)| name.into());
    }
    let mut merged = ours.clone();
    merged.retain(|path, _| !paths.contains(path));
    merged.extend(tree::read(&scratch.git, Some(&tree))?);
    for Change { path, before, after } in work.iter().filter(|change| large.contains(&change.path)) {
        if ours.get(path) != before.as_ref() && ours.get(path) != after.as_ref() {
            conflicts.push(path.clone());
        }
        tree::set(&mut merged, path, after.as_ref());
    }
    Ok(if conflicts.is_empty() { Ok(merged) } else { Err(conflicts) })
}

/// A file in `top` that the changes would destroy without knowing of it.
pub fn obstacle(top: &Path, changes: &[Change]) -> Option<PathBuf> {
    let known: HashSet<&Path> = changes.iter().filter(|it| it.before.is_some()).map(|it| &*it.path).collect();
    changes
        .iter()
        .filter(|it| it.after.is_some())
        .find_map(|change| disk::obstacle(top, &change.path, &known))
}

/// Writes the changed files to a new folder, as a checkout in `top` would have them. Large ones are
/// copied from `source`, whose files are `source_files`.
pub fn stage(
    scratch: &Scratch,
    changes: &[Change],
    top: &Path,
    (source, source_files): (&Path, &Tree),
) -> Result<PathBuf> {
    let (staging, mut stored) = (scratch.new_path(), Tree::new());
    for Change { path, after, .. } in changes.iter().filter(|change| change.after.is_some()) {
        let is_large = source.join(path).symlink_metadata().is_ok_and(|found| found.len() > LARGE_BYTES);
        if is_large && source_files.get(path) == after.as_ref() {
            disk::copy_file(&source.join(path), &staging.join(path))?;
        } else {
            tree::set(&mut stored, path, after.as_ref());
        }
    }
    if !stored.is_empty() {
        let git = scratch.index_of(&stored)?.in_checkout(top);
        git.text(&["checkout-index", "--all", &format!("--prefix={}/", staging.display())])?;
    }
    for path in changes.iter().map(|change| &change.path) {
        // A private file stays private, whichever side made it so.
        let model = [top, source]
            .into_iter()
            .find_map(|it| it.join(path).symlink_metadata().ok().filter(|it| it.is_file()));
        if let (Some(model), Ok(new)) = (model, staging.join(path).symlink_metadata())
            && new.is_file()
        {
            let access = model.permissions().mode() & 0o666;
            let execute = if new.permissions().mode() & 0o100 == 0 { 0 } else { (access & 0o444) >> 2 };
            fs::set_permissions(staging.join(path), Permissions::from_mode(access | execute))?;
        }
    }
    Ok(staging)
}
