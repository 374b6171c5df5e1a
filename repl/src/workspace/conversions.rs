//! Keeping what git would take from a file by writing it anew: its line endings, and whatever a clean filter hides, such as
//! a notebook's outputs.

use super::{
    disk,
    git::Git,
    lines::{self, ending_of, with_ending},
    notebook,
    objects::{self, Scratch},
    tree::{self, Change, Tree},
    worktree::some_of,
};
use anyhow::{Result, ensure};
use fleetsh_shared::format::workspace::Blob;
use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
};

const MAX_COMPARED_BYTES: u64 = 64 << 20;

/// A file that is about to change, and is not as git would have written it.
pub struct Unusual<'a> {
    path: &'a Path,
    before: &'a Blob,
    /// The same file, or the one that it is renamed to. `None` if it goes.
    pub becomes: Option<(&'a Path, &'a Blob)>,
    /// Where it is as git would have written it.
    usual: PathBuf,
}

/// Writes the files to a new folder, as git would write them in `top`.
pub fn check_out(scratch: &Scratch, files: &Tree, top: &Path) -> Result<PathBuf> {
    let folder = scratch.new_path();
    if !files.is_empty() {
        let git = scratch.index_of(files)?.in_checkout(top);
        git.text(&["checkout-index", "--all", &format!("--prefix={}/", folder.display())])?;
    }
    Ok(folder)
}

pub fn find_unusual<'a>(scratch: &Scratch, top: &Path, changes: &'a [Change]) -> Result<Vec<Unusual<'a>>> {
    let is_comparable = |path: &Path| {
        top.join(path).symlink_metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_COMPARED_BYTES)
    };
    let mut edits: Vec<(&Change, &Blob)> =
        changes.iter().filter_map(|it| Some((it, it.before.as_ref()?))).collect();
    edits.retain(|(change, before)| tree::is_plain_file(before) && is_comparable(&change.path));
    let stored = objects::sizes(
        &scratch.git,
        edits.iter().flat_map(|(change, _)| change.blobs()).map(|blob| &*blob.id),
    )?;
    edits.retain(|(change, _)| change.blobs().all(|blob| stored.contains_key(&*blob.id)));
    let files = edits.iter().map(|(change, before)| (change.path.clone(), (*before).clone())).collect();
    let (folder, mut unusual) = (check_out(scratch, &files, top)?, Vec::new());
    let mut added: HashMap<&str, &Change> = changes
        .iter()
        .filter(|it| it.before.is_none())
        .filter_map(|it| Some((&*it.after.as_ref()?.id, it)))
        .collect();
    for (change @ Change { path, .. }, before) in edits {
        if fs::read(top.join(path))? != fs::read(folder.join(path))? {
            let next = if change.after.is_some() { Some(change) } else { added.remove(&*before.id) };
            let becomes = next.and_then(|it| {
                Some((&*it.path, it.after.as_ref().filter(|blob| tree::is_plain_file(blob))?))
            });
            unusual.push(Unusual { path, before, becomes, usual: folder.join(path) });
        }
    }
    Ok(unusual)
}

/// Makes the new files under `staging` differ from git's as the present ones in `top` do. Gives those that would lose something.
pub fn carry_over(git: &Git, top: &Path, files: &[Unusual], staging: &Path) -> Result<Vec<PathBuf>> {
    let (git, mut lossy) = (git.in_checkout(top), Vec::new());
    for file in files {
        let (present, usual) = (fs::read(top.join(file.path))?, fs::read(&file.usual)?);
        if let Some(next @ (path, _)) = file.becomes
            && let Some(bytes) = carried_into(&git, next, [&present, &usual, &fs::read(staging.join(path))?])
        {
            disk::replace_contents(&staging.join(path), &bytes)?;
            if let Some(access) = disk::access_to(&top.join(file.path)) {
                disk::set_access(&staging.join(path), access)?;
            }
        } else if file.hides_something(&git, &present, &usual)? {
            lossy.push(file.path.to_owned());
        }
    }
    Ok(lossy)
}

pub fn refuse_loss(lossy: &[PathBuf]) -> Result<()> {
    ensure!(
        lossy.is_empty(),
        "That would lose what a filter hides from git in {}, such as a notebook's outputs. Clear those first. Nothing was changed",
        some_of(lossy)
    );
    Ok(())
}

impl Unusual<'_> {
    /// If not, it differs only in a way that git can write again, or that holds nothing of the user's.
    fn hides_something(&self, git: &Git, present: &[u8], usual: &[u8]) -> Result<bool> {
        let filter = ["check-attr".as_ref(), "filter".as_ref(), "--".as_ref(), self.path.as_os_str()];
        Ok(!differ_only_in_endings(present, usual)
            && !git.text(&filter)?.ends_with(": unspecified")
            && git.text_from(&["hash-object", "--stdin", "--no-filters"], present)? != self.before.id)
    }
}

/// The file at `path`, made to differ from `new` as `present` does from `usual`.
fn carried_into(
    git: &Git,
    (path, blob): (&Path, &Blob),
    [present, usual, new]: [&[u8]; 3],
) -> Option<Vec<u8>> {
    let has_other_ending = ending_of(present) != ending_of(usual) && !present.contains(&0);
    let [usual, new] = [usual, new]
        .map(|text| if has_other_ending { with_ending(text, ending_of(present)) } else { text.to_vec() });
    if differ_only_in_endings(present, &usual) {
        return Some(lines::with_endings_of(present, &new));
    }
    let carried = match path.extension().is_some_and(|it| it == "ipynb") {
        true => notebook::carry_outputs(&usual, present, &new),
        false => Some(lines::blend(&usual, present, &new)),
    };
    let cleaned = ["hash-object".as_ref(), "--stdin".as_ref(), "--path".as_ref(), path.as_os_str()];
    carried.filter(|bytes| git.text_from(&cleaned, bytes).is_ok_and(|id| id == blob.id))
}

fn differ_only_in_endings(one: &[u8], other: &[u8]) -> bool {
    with_ending(one, b"\n") == with_ending(other, b"\n")
}
