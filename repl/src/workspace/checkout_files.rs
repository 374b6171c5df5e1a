//! Having git write a checkout's files and index, without losing what it does not track of them.

use super::{
    Git, conversions, disk,
    git::{fields, nul_separated, path_of},
    objects::Scratch,
    originals::Originals,
    tree::{self, Change},
};
use crate::store::Store;
use anyhow::Result;
use fleetsh_shared::format::workspace::Blob;
use std::{
    collections::HashSet,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::Duration,
};

/// An editor or a prompt that runs git holds the index for a moment, again and again.
const BRIEF_LOCK: Duration = Duration::from_secs(3);

pub fn is_stale(lock: &Path) -> bool {
    lock.metadata()
        .and_then(|it| it.modified())
        .is_ok_and(|at| at.elapsed().map_or(true, |age| age > BRIEF_LOCK))
}

pub fn set_index<'a>(git: &Git, changes: impl Iterator<Item = &'a Change>) -> Result<()> {
    let entry = |change: &Change| {
        let start = match (&change.after, &change.before) {
            (Some(Blob { mode, id }), _) => format!("{mode} {id}\t"),
            (None, before) => format!("0 {}\t", before.as_ref().map_or("", |blob| &blob.id)),
        };
        [start.as_bytes(), change.path.as_os_str().as_bytes(), b"\0"].concat()
    };
    let entries: Vec<u8> = changes.flat_map(entry).collect();
    if entries.is_empty() {
        Ok(())
    } else {
        git.bytes(&["update-index", "-z", "--index-info"], &entries).map(drop)
    }
}

pub fn with_access(file: PathBuf) -> Option<(PathBuf, u32)> {
    disk::access_to(&file).map(|access| (file, access))
}

/// Git writes each file anew. That would open a private one for all to read, and drop what git does not see in it.
pub fn rewriting(
    store: &Store,
    git: &Git,
    changes: &[Change],
    write: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let before: Vec<(PathBuf, u32)> =
        changes.iter().filter_map(|it| with_access(git.top.join(&it.path))).collect();
    let scratch = Scratch::reading(store, git, &[])?;
    let unusual = conversions::find_unusual(&scratch, &git.top, changes)?;
    let files: tree::Tree = unusual
        .iter()
        .filter_map(|it| it.becomes)
        .map(|(path, blob)| (path.to_owned(), blob.clone()))
        .collect();
    let staging = conversions::check_out(&scratch, &files, &git.top)?;
    conversions::refuse_loss(&conversions::carry_over(git, &git.top, &unusual, &staging)?)?;
    write()?;
    files.keys().try_for_each(|path| disk::move_into_place(&staging.join(path), &git.top.join(path)))?;
    before.into_iter().try_for_each(|(file, access)| disk::set_access(&file, access))?;
    note_sizes(git, files.keys())
}

/// Git takes a file of another size for edited, even if it converts to what the index has.
fn note_sizes(git: &Git, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
    let paths = nul_separated(paths);
    if paths.is_empty() { Ok(()) } else { git.output(&["update-index", "-z", "--stdin"], &paths).map(drop) }
}

/// Git never refreshes a file that it was told to overlook, and so takes it for edited once its times have changed. The
/// marks come off these files while `write` runs.
fn unmarking(git: &Git, changes: &[Change], write: impl FnOnce() -> Result<()>) -> Result<()> {
    let (listing, paths) = (
        git.bytes(&["ls-files", "-z", "-v"], &[])?,
        HashSet::<&Path>::from_iter(changes.iter().map(|it| &*it.path)),
    );
    let marked_with = |tags: &[u8]| -> Vec<&Path> {
        let marked =
            fields(&listing).filter(|entry| tags.contains(&entry[0])).map(|entry| path_of(&entry[2..]));
        marked.filter(|path| paths.contains(path) && disk::has_file(&git.top, path)).collect()
    };
    let mut marks = vec![("assume-unchanged", marked_with(b"hs")), ("skip-worktree", marked_with(b"Ss"))];
    marks.retain(|(_, paths)| !paths.is_empty());
    if marks.is_empty() {
        return write();
    }
    let update =
        |flag: String, paths: Vec<u8>| git.bytes(&["update-index", &flag, "-z", "--stdin"], &paths).map(drop);
    let written = marks
        .iter()
        .try_for_each(|(mark, paths)| update(format!("--no-{mark}"), nul_separated(paths)))
        .and_then(|()| write());
    let listing = git.bytes(&["ls-files", "-z"], &[])?;
    let tracked: HashSet<&Path> = fields(&listing).map(path_of).collect();
    let put_back = |(mark, paths): &(&str, Vec<&Path>)| {
        update(format!("--{mark}"), nul_separated(paths.iter().filter(|path| tracked.contains(*path))))
    };
    written.and(marks.iter().try_for_each(put_back))
}

/// Git refuses to overwrite an edit, even one that is made at the last moment. `unchanged` files only seem edited to it.
pub fn update_files(
    store: &Store,
    git: &Git,
    [from, to]: [&str; 2],
    changes: &[Change],
    left: &[PathBuf],
    unchanged: &[&Path],
) -> Result<()> {
    let written = if left.is_empty() { to.to_owned() } else { git.tree_with(to, from, left)? };
    let git_dir = git.dirs()?.own;
    let lock = git_dir.join("index.lock");
    while lock.exists() && !is_stale(&lock) {
        std::thread::sleep(Duration::from_millis(10));
    }
    note_sizes(git, unchanged)?;
    let (kept, rewritten): (Vec<Change>, Vec<Change>) =
        changes.iter().cloned().partition(|it| left.contains(&it.path));
    let (dropped, kept): (Vec<Change>, Vec<Change>) = kept.into_iter().partition(|it| it.after.is_none());
    unmarking(git, changes, || {
        // A sparse checkout would delete these from the disk if it still tracked them.
        set_index(git, dropped.iter())?;
        // This changes the files' times, so the refresh comes after it.
        let originals = Originals::keep(git, &git_dir, rewritten.iter())?;
        git.output(&["update-index", "-q", "--refresh"], &[])?;
        rewriting(store, git, &rewritten, || git.text(&["read-tree", "-m", "-u", from, &written]).map(drop))
            .or_else(|error| originals.put_back(&written).and(Err(error)))?;
        set_index(git, kept.iter())
    })
}
