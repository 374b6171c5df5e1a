//! A session's unmerged work together with the user's present files, worked out without touching either.

use super::work::Work;
use crate::workspace::{
    disk, line_endings,
    objects::{self, Scratch},
    snapshot::{Index, LARGE_BYTES, SMALL_FILES, Snapshot},
    three_way::{self, Merged},
    tree::{self, Change, Tree},
};
use anyhow::Result;
use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

pub struct Combined {
    pub users: Snapshot,
    /// The files with both sides' changes, or the paths at which those conflict.
    pub result: Result<Tree, Vec<PathBuf>>,
}

/// The files of `changes` are among them even if git ignores them.
pub fn users_files(Work { scratch, .. }: &Work, changes: &[Change]) -> Result<Snapshot> {
    Index::seeded(&scratch.git, &scratch.dirs.own, scratch.new_path(), SMALL_FILES)?
        .snapshot(changes.iter().map(|change| &change.path))
}

pub fn combine(work: &Work) -> Result<Combined> {
    let (scratch, mut changes) = (&work.scratch, work.unmerged());
    changes.retain(|change| !change.is_of_submodule());
    let users = users_files(work, &changes)?;
    let Merged { tree, conflicts } = three_way::merge(scratch, &work.delivered, &users.tree, &changes)?;
    Ok(Combined { users, result: if conflicts.is_empty() { Ok(tree) } else { Err(conflicts) } })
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
    let has_crlf =
        |change: &&Change| change.after.is_some() && line_endings::has_crlf(&top.join(&change.path));
    let with_crlf: Vec<(&PathBuf, &str)> =
        changes.iter().filter(has_crlf).filter_map(|it| Some((&it.path, &*it.before.as_ref()?.id))).collect();
    let texts = objects::read_blobs(&scratch.git, with_crlf.iter().map(|(_, id)| *id))?;
    for (path, id) in with_crlf {
        // Unless git converts the file, the CRs are part of its contents, and the change decides about them.
        if texts.get(id).is_some_and(|text| !text.contains(&b'\r')) {
            line_endings::restore_crlf(&staging.join(path))?;
        }
    }
    for path in changes.iter().map(|change| &change.path) {
        // A private file stays private, whichever side made it so.
        if let Some(access) = [top, source].into_iter().find_map(|it| disk::access_to(&it.join(path))) {
            disk::set_access(&staging.join(path), access)?;
        }
    }
    Ok(staging)
}
