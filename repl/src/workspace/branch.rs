//! Moving a branch, together with the checkouts that are on it, around the user's own edits.
//!
//! The files change first and the branch last. In between, the move looks like staged work, which is harmless. The
//! other way round, the user's next commit would take it back.

use super::{
    Git,
    checkout_files::{is_stale, rewriting, set_index, update_files, with_access},
    disk,
    git::{fields, nul_separated, path_of},
    tree::{self, Change, split_entry},
    turns::overlap::note_writes,
    worktree::some_of,
};
use crate::store::Store;
use anyhow::{Result, ensure};
use fleetsh_shared::format::workspace::Blob;
use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

const UNFINISHED: [&str; 4] = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-apply"];

#[derive(Debug, Clone)]
pub struct Branch {
    pub git: Git,
    pub name: String,
}

/// What stands between some changes and the branch's checkouts.
#[derive(Debug, Default)]
pub struct Overlap {
    /// Files that the user has changed in another way.
    pub edited: Vec<PathBuf>,
    /// Files that the user has, uncommitted, just as the changes leave them.
    pub equal: Vec<PathBuf>,
    /// Files that git lists as changed, though they differ only in what it converts. Each by its full path.
    unchanged: Vec<PathBuf>,
}

/// The checkouts that are on a branch, each with its files that differ from the commit.
#[derive(Debug, PartialEq, Eq)]
pub struct Checkouts {
    dirty: BTreeMap<PathBuf, HashSet<PathBuf>>,
    /// What the user is in the middle of, which a move would upset.
    pub busy: Option<String>,
}

impl Branch {
    pub fn new(repository: &Path, name: &str) -> Self {
        Self { git: Git::at(repository), name: name.to_owned() }
    }

    fn full_name(&self) -> String {
        format!("refs/heads/{}", self.name)
    }

    pub fn tip(&self) -> Option<String> {
        self.git.text(&["show-ref", "--verify", "--hash", &self.full_name()]).ok()
    }

    pub fn contains(&self, commit: &str) -> bool {
        self.git.is_ancestor(commit, &self.full_name())
    }

    fn folders(&self) -> Result<Vec<PathBuf>> {
        let (listing, wanted) = (
            self.git.bytes(&["worktree", "list", "--porcelain", "-z"], &[])?,
            format!("branch {}", self.full_name()),
        );
        let (mut folders, mut folder) = (Vec::new(), PathBuf::new());
        for field in fields(&listing) {
            if let Some(path) = field.strip_prefix(b"worktree ") {
                folder = path_of(path).to_owned();
            } else if field == wanted.as_bytes() {
                // For a submodule, git names its own folder in place of the checkout.
                let top = Git::at(&folder).text(&["rev-parse", "--show-toplevel"]).map(PathBuf::from);
                folders.extend(top.ok().or_else(|| self.is_current().then(|| self.git.top.clone())));
            }
        }
        folders.dedup();
        Ok(folders)
    }

    fn is_current(&self) -> bool {
        self.git.text(&["symbolic-ref", "-q", "HEAD"]).is_ok_and(|head| head == self.full_name())
    }

    /// A rebase leaves its branch while it runs, and then fails if that has moved.
    fn is_being_rebased(&self) -> Result<bool> {
        let common = self.git.dirs()?.common;
        let git_dirs = crate::store::files::paths_in(&common.join("worktrees")).into_iter().chain([common]);
        let mut names = git_dirs
            .flat_map(|it| ["rebase-merge", "rebase-apply"].map(|name| it.join(name).join("head-name")));
        Ok(names
            .any(|path| std::fs::read_to_string(path).is_ok_and(|name| name.trim_end() == self.full_name())))
    }

    pub fn checkouts(&self) -> Result<Checkouts> {
        let busy = self.is_being_rebased()?.then(|| format!("your rebase of {}", self.name));
        let mut checkouts = Checkouts { dirty: BTreeMap::new(), busy };
        for folder in self.folders()? {
            let git = Git::at(&folder);
            let own = git.dirs()?.own;
            if UNFINISHED.iter().any(|name| own.join(name).exists()) {
                checkouts.busy = Some(format!("your merge or cherry-pick in {}", folder.display()));
            }
            if is_stale(&own.join("index.lock")) {
                checkouts.busy = Some(format!("a git that holds {}", own.join("index.lock").display()));
            }
            let status =
                ["--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--ignore-submodules"];
            let status = git.bytes(&[&status[..], &["--untracked-files=normal"]].concat(), &[])?;
            let mut dirty: HashSet<PathBuf> =
                fields(&status).filter_map(|entry| Some(path_of(entry.get(3..)?).to_owned())).collect();
            dirty.extend(edited_unwatched(&git)?);
            checkouts.dirty.insert(folder, dirty);
        }
        Ok(checkouts)
    }

    /// Moves it from one commit to another, or changes nothing. The files of `left` stay as they are, and
    /// only the index takes their change. A move that was cut off can be made again.
    pub fn move_to(&self, store: &Store, from: &str, to: &str, left: &[PathBuf], reason: &str) -> Result<()> {
        if self.tip().is_some_and(|tip| tip == to) {
            return Ok(());
        }
        let changes = tree::read_changes(&self.git, &["diff-tree", "-r", from, to])?;
        let checkouts = self.checkouts()?;
        let overlap = checkouts.overlap(&changes, left)?;
        ensure!(checkouts.busy.is_none(), "it would upset {}", checkouts.busy.unwrap_or_default());
        ensure!(overlap.edited.is_empty(), "it would overwrite your changes to {}", some_of(&overlap.edited));
        ensure!(self.tip().is_some_and(|tip| tip == from), "{} has moved", self.name);
        let paths: Vec<&Path> = changes.iter().map(|change| &*change.path).collect();
        let moved = checkouts.dirty.keys().try_for_each(|folder| {
            note_writes(store, folder, &paths);
            let unchanged: Vec<&Path> =
                paths.iter().copied().filter(|path| overlap.unchanged.contains(&folder.join(path))).collect();
            update_files(
                store,
                &Git::at(folder),
                [from, to],
                &changes,
                &[left, &overlap.equal].concat(),
                &unchanged,
            )
        });
        let moved = moved.and_then(|()| {
            self.git.with_hooks().text(&["update-ref", "-m", reason, &self.full_name(), to, from])
        });
        match moved {
            // The git of a process that was killed may have been first.
            Err(error) if self.tip().is_none_or(|tip| tip != to) => {
                self.take_back(store, from, to, left).and(Err(error))
            }
            _ => Ok(()),
        }
    }

    /// Takes back what a move that did not happen has written, as far as nobody has built on it.
    pub fn take_back(&self, store: &Store, from: &str, to: &str, left: &[PathBuf]) -> Result<()> {
        let mut changes = tree::read_changes(&self.git, &["diff-tree", "-r", to, from])?;
        let committed = tree::read(&self.git, self.tip().as_deref())?;
        changes.retain(|change| {
            committed.get(&change.path) == change.after.as_ref() && !change.is_of_submodule()
        });
        for git in self.folders()?.into_iter().map(Git::at) {
            let staged = index_entries(&git)?;
            let mut written = changes.clone();
            written.retain(|change| staged.get(&change.path) == change.before.as_ref());
            let present = on_disk(&git, written.iter().map(|change| &*change.path))?;
            set_index(&git, written.iter())?;
            written.retain(|it| {
                present.get(&*it.path).is_some_and(|id| is(id, &it.before)) && !left.contains(&it.path)
            });
            let paths = nul_separated(written.iter().filter(|it| it.after.is_some()).map(|it| &it.path));
            rewriting(store, &git, &written, || {
                written.iter().try_for_each(|change| disk::remove_file(&git.top, &change.path))?;
                git.bytes(&["checkout-index", "--index", "-z", "--stdin"], &paths).map(drop)
            })?;
        }
        Ok(())
    }
}

impl Checkouts {
    /// Changes when any of these files does.
    pub fn stamps(&self, paths: &BTreeSet<PathBuf>) -> Vec<Option<SystemTime>> {
        let all = self.dirty.keys().flat_map(|top| paths.iter().map(|path| top.join(path)));
        all.map(|path| path.symlink_metadata().and_then(|it| it.modified()).ok()).collect()
    }

    /// Who may read and write each of these files, by its full path.
    pub fn access_to<'a>(&self, changes: impl Iterator<Item = &'a Change>) -> Vec<(PathBuf, u32)> {
        changes
            .flat_map(|change| self.dirty.keys().filter_map(|top| with_access(top.join(&change.path))))
            .collect()
    }

    pub fn overlap(&self, changes: &[Change], ignored: &[PathBuf]) -> Result<Overlap> {
        let known: HashSet<&Path> =
            changes.iter().filter(|it| it.before.is_some()).map(|it| &*it.path).collect();
        let mut overlap = Overlap::default();
        for (top, dirty) in &self.dirty {
            let mut suspects = Vec::new();
            for change in changes.iter().filter(|it| !it.is_of_submodule() && !ignored.contains(&it.path)) {
                match change.after.as_ref().and_then(|_| disk::obstacle(top, &change.path, &known)) {
                    Some(path) if path != change.path => overlap.edited.push(path),
                    None if !dirty.contains(&change.path) => {}
                    _ => suspects.push(change),
                }
            }
            if suspects.is_empty() {
                continue;
            }
            let git = Git::at(top);
            let (staged, present) =
                (index_entries(&git)?, on_disk(&git, suspects.iter().map(|it| &*it.path))?);
            for Change { path, before, after } in suspects {
                let is_equal = present.get(&**path).is_some_and(|id| is(id, after))
                    && [before, after].iter().any(|blob| blob.as_ref() == staged.get(path));
                let is_unchanged =
                    before.as_ref().is_some_and(|blob| disk::has_mode(&top.join(path), &blob.mode))
                        && present.get(&**path).is_some_and(|id| is(id, before))
                        && before.as_ref() == staged.get(path);
                if is_equal {
                    overlap.equal.push(path.clone());
                } else if is_unchanged {
                    overlap.unchanged.push(top.join(path));
                } else {
                    overlap.edited.push(path.clone());
                }
            }
        }
        overlap.edited.sort();
        overlap.edited.dedup();
        Ok(overlap)
    }
}

fn is(id: &Option<String>, blob: &Option<Blob>) -> bool {
    id.as_ref() == blob.as_ref().map(|blob| &blob.id)
}

/// The id that each file would have in git, or `None` where there is no file.
fn on_disk<'a>(
    git: &Git,
    paths: impl IntoIterator<Item = &'a Path>,
) -> Result<BTreeMap<PathBuf, Option<String>>> {
    let (mut ids, mut plain) = (BTreeMap::new(), Vec::new());
    for path in paths {
        if !disk::has_file(&git.top, path) {
            ids.insert(path.to_owned(), None);
        } else if let Ok(target) = git.top.join(path).read_link() {
            ids.insert(
                path.to_owned(),
                Some(git.text_from(&["hash-object", "--stdin"], target.as_os_str().as_bytes())?),
            );
        } else {
            plain.push(path);
        }
    }
    for some in plain.chunks(200) {
        match git.text(&[&["hash-object", "--"].map(Path::new), some].concat()) {
            Ok(listing) => ids.extend(
                some.iter().zip(listing.lines()).map(|(path, id)| (path.to_path_buf(), Some(id.to_owned()))),
            ),
            // The user is at work in these files, and has just removed one.
            Err(_) if some.iter().any(|path| !disk::has_file(&git.top, path)) => {
                ids.extend(on_disk(git, some.to_vec())?)
            }
            Err(error) => return Err(error),
        }
    }
    Ok(ids)
}

/// Edited files that git has been told not to look at.
fn edited_unwatched(git: &Git) -> Result<Vec<PathBuf>> {
    let listing = git.bytes(&["ls-files", "-z", "-v", "--stage"], &[])?;
    let unwatched: BTreeMap<&Path, &str> = fields(&listing)
        .filter_map(split_entry)
        .filter_map(|(words, path)| (*words.first()? != "H").then_some((path, *words.get(2)?)))
        .collect();
    let present = on_disk(git, unwatched.keys().copied())?.into_iter();
    let is_edited =
        |(path, id): &(PathBuf, Option<String>)| id.as_deref().is_some_and(|id| unwatched[&**path] != id);
    Ok(present.filter(is_edited).map(|(path, _)| path).collect())
}

fn index_entries(git: &Git) -> Result<tree::Tree> {
    let entry = |entry| match split_entry(entry)? {
        (words, path) if let [mode, id, _] = words[..] => {
            Some((path.to_owned(), Blob { mode: mode.into(), id: id.into() }))
        }
        _ => None,
    };
    Ok(fields(&git.bytes(&["ls-files", "-z", "--stage"], &[])?).filter_map(entry).collect())
}
