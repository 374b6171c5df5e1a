//! Merging sets of files in memory. No checkout is touched.

use super::{
    lines,
    objects::{self, Scratch},
    tree::{self, Change, Tree},
};
use anyhow::Result;
use fleetsh_shared::format::workspace::Blob;
use std::{
    collections::{BTreeSet, HashSet},
    ops::Bound,
    path::{Path, PathBuf},
};

pub struct Merged {
    /// A text file that conflicts holds both sides, between markers.
    pub tree: Tree,
    pub conflicts: Vec<PathBuf>,
}

/// Whether a file stands where `path` needs a folder, or a folder where it needs a file.
fn clashes(files: &Tree, path: &Path) -> bool {
    let next = files.range::<Path, _>((Bound::Excluded(path), Bound::Unbounded)).next();
    next.is_some_and(|(next, _)| next.starts_with(path))
        || path.ancestors().skip(1).any(|folder| files.contains_key(folder))
}

/// Applies `changes`, which were made to `base`, to `ours`.
pub fn merge(scratch: &Scratch, base: &Tree, ours: &Tree, changes: &[Change]) -> Result<Merged> {
    let (mut merged, mut is_contested) = (ours.clone(), false);
    for change in changes {
        let own = ours.get(&change.path);
        is_contested |= own != change.before.as_ref() && own != change.after.as_ref();
        tree::set(&mut merged, &change.path, change.after.as_ref());
    }
    if is_contested || changes.iter().any(|it| it.after.is_some() && clashes(&merged, &it.path)) {
        merge_contents(scratch, base, ours, changes)
    } else {
        Ok(Merged { tree: merged, conflicts: Vec::new() })
    }
}

/// The same, for somebody who is to keep both sides of each conflict. Git would show a line that `ours` has taken out as
/// part of the work that was added beside it, and so it would come back.
pub fn merge_for_mending(
    scratch: &Scratch,
    base: &Tree,
    ours: &Tree,
    mut changes: Vec<Change>,
) -> Result<Merged> {
    let merged = merge(scratch, base, ours, &changes)?;
    if merged.conflicts.is_empty() {
        return Ok(merged);
    }
    for Change { path, before, after } in changes.iter_mut().filter(|it| merged.conflicts.contains(&it.path))
    {
        let (Some(before), Some(branch), Some(after)) = (before, ours.get(path), after) else { continue };
        let sides = [&*before, branch, &*after];
        let texts = objects::read_blobs(&scratch.git, sides.map(|blob| &*blob.id))?;
        let text =
            |blob: &Blob| texts.get(&blob.id).filter(|text| tree::is_plain_file(blob) && !text.contains(&0));
        if let [Some(old), Some(branch), Some(own)] = sides.map(text) {
            after.id = scratch.write_blob(&lines::without_replaced(old, branch, own))?;
        }
    }
    merge(scratch, base, ours, &changes)
}

/// Git merges the files that either side has changed, and so follows renames. Submodules, and files known
/// only by their hashes, are taken whole.
fn merge_contents(scratch: &Scratch, base: &Tree, ours: &Tree, work: &[Change]) -> Result<Merged> {
    let mut theirs = base.clone();
    tree::apply(&mut theirs, work);
    let own = tree::changes(base, ours);
    let changes = || own.iter().chain(work);
    let blobs = changes().filter(|change| !change.is_of_submodule()).flat_map(Change::blobs);
    let missing: HashSet<String> =
        objects::missing(&scratch.git, blobs.map(|blob| &*blob.id))?.into_iter().collect();
    let is_whole = |it: &&Change| it.is_of_submodule() || it.blobs().any(|blob| missing.contains(&blob.id));
    let whole: BTreeSet<&PathBuf> = changes().filter(is_whole).map(|change| &change.path).collect();
    let paths: BTreeSet<&PathBuf> =
        changes().map(|change| &change.path).filter(|path| !whole.contains(path)).collect();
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
    for Change { path, before, after } in work.iter().filter(|change| whole.contains(&change.path)) {
        if ours.get(path) != before.as_ref() && ours.get(path) != after.as_ref() {
            conflicts.push(path.clone());
        }
        tree::set(&mut merged, path, after.as_ref());
    }
    Ok(Merged { tree: merged, conflicts })
}
