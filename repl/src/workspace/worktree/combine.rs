//! A session's unmerged work together with the user's present files, worked out without touching either.

use super::work::Work;
use crate::workspace::{
    conversions, disk,
    objects::Scratch,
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

pub struct Staging {
    pub folder: PathBuf,
    /// Files whose new contents lack what a filter hides in the present ones.
    pub lossy: Vec<PathBuf>,
}

/// Writes the changed files to a new folder, as a checkout in `top` would have them. Large ones are
/// copied from `source`, whose files are `source_files`.
pub fn stage(
    scratch: &Scratch,
    changes: &[Change],
    top: &Path,
    (source, source_files): (&Path, &Tree),
) -> Result<Staging> {
    let (mut stored, mut large) = (Tree::new(), Vec::new());
    for Change { path, after, .. } in changes.iter().filter(|change| change.after.is_some()) {
        let is_large = source.join(path).symlink_metadata().is_ok_and(|found| found.len() > LARGE_BYTES);
        if is_large && source_files.get(path) == after.as_ref() {
            large.push(path);
        } else {
            tree::set(&mut stored, path, after.as_ref());
        }
    }
    let folder = conversions::check_out(scratch, &stored, top)?;
    large.into_iter().try_for_each(|path| disk::copy_file(&source.join(path), &folder.join(path)))?;
    for path in changes.iter().map(|change| &change.path) {
        // A private file stays private, whichever side made it so.
        if let Some(access) = [top, source].into_iter().find_map(|it| disk::access_to(&it.join(path))) {
            disk::set_access(&folder.join(path), access)?;
        }
    }
    let unusual = conversions::find_unusual(scratch, top, changes)?;
    let lossy = conversions::carry_over(&scratch.git, top, &unusual, &folder)?;
    Ok(Staging { folder, lossy })
}
