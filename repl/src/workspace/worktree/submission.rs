//! A session's work, frozen, and what it comes to on top of some commit.

use super::{Worktree, submodules, work::Work};
use crate::workspace::{
    Git, diff, disk,
    git::path_of,
    markers, objects,
    snapshot::ALL_FILES,
    three_way,
    tree::{self, Change, Tree},
};
use anyhow::{Result, bail};
use fleetsh_shared::format::{
    delivery::{Cause, Delivered},
    workspace::Layer,
};
use std::{
    collections::{BTreeSet, HashSet},
    path::PathBuf,
};

pub struct Submission {
    pub worktree: Worktree,
    pub(super) work: Work,
    delivered: Option<Delivered>,
    head: Option<String>,
}

pub enum Placement {
    /// The commit has all of the work already.
    NothingNew,
    Fits(Series),
    /// The work builds on the user's uncommitted changes to these files.
    NeedsUsers(Vec<PathBuf>),
    Obstructed(Cause),
}

/// The commits to make, as trees that are in the repository.
pub struct Series {
    pub own: Vec<OwnCommit>,
    /// The whole work, if the agent's own commits do not come to that.
    pub rest: Option<String>,
    pub changes: Vec<Change>,
}

pub struct OwnCommit {
    pub original: String,
    pub tree: String,
}

pub(super) fn names(paths: &[PathBuf]) -> Vec<String> {
    paths.iter().map(|path| path.to_string_lossy().into_owned()).collect()
}

impl Submission {
    /// `None` for a worktree that was given up, which had no work.
    pub fn take(worktree: Worktree) -> Result<Option<Self>> {
        let Some(work) = worktree.work(ALL_FILES)? else { return Ok(None) };
        let (root, top) = (&worktree.state.root, &worktree.state.repository);
        for (path, _) in work.now.tree.iter().filter(|(_, blob)| tree::is_submodule(blob)) {
            if submodules::has_own_work(&root.join(path), &top.join(path)) {
                bail!(
                    "Part of the work is in {}, a repository of its own. Bring that over first",
                    root.join(path).display()
                );
            }
        }
        let head = if root.is_dir() {
            Git::at(root).head()
        } else {
            worktree.checkout().resolve(&worktree.state.branch)
        };
        Ok(Some(Self { delivered: worktree.delivered()?, worktree, work, head }))
    }

    /// The last delivery, if `tip` has it.
    pub fn delivered_in(&self, tip: &str) -> Option<&Delivered> {
        self.delivered.as_ref().filter(|it| self.worktree.checkout().is_ancestor(&it.commit, tip))
    }

    pub fn has_work(&self) -> Result<bool> {
        Ok(!self.worktree.deliverable(&self.work, &self.work.untouched)?.is_empty())
    }

    /// The user's uncommitted changes that the worktree still has.
    pub fn carried(&self) -> Result<Vec<Change>> {
        Ok(tree::changes(&self.base()?, &self.work.untouched))
    }

    pub(super) fn base(&self) -> Result<Tree> {
        tree::read(&self.work.scratch.git, self.work.history.base.as_deref())
    }

    fn conflicted(&self) -> Vec<PathBuf> {
        self.worktree.state.conflicts.iter().map(|name| path_of(name.as_bytes()).to_owned()).collect()
    }

    /// `files` with the user's uncommitted changes, less those that conflict with it.
    pub(super) fn with_carried(&self, files: &Tree) -> Result<Tree> {
        let mut merged = three_way::merge(&self.work.scratch, &self.base()?, files, &self.carried()?)?;
        for path in &merged.conflicts {
            tree::set(&mut merged.tree, path, files.get(path));
        }
        Ok(merged.tree)
    }

    /// Touches no file and no ref.
    pub fn place_on(&self, tip: &str) -> Result<Placement> {
        let (scratch, work) = (&self.work.scratch, &self.work);
        if self.worktree.is_unfinished(work) {
            return Ok(Placement::Obstructed(Cause::Unfinished));
        }
        let base = self.worktree.untouched_since(work, self.delivered_in(tip))?;
        let (files, changes) =
            (tree::read(&scratch.git, Some(tip))?, self.worktree.deliverable(work, &base)?);
        let merged = three_way::merge(scratch, &base, &files, &changes)?;
        if !merged.conflicts.is_empty() {
            let (users, mut paths) = (self.with_carried(&files)?, merged.conflicts.clone());
            paths.retain(|path| users.get(path) != files.get(path));
            let conflict = || Placement::Obstructed(Cause::Conflict(names(&merged.conflicts)));
            return Ok(if paths.is_empty() { conflict() } else { Placement::NeedsUsers(paths) });
        }
        let changes = tree::changes(&files, &merged.tree);
        if changes.is_empty() {
            return Ok(Placement::NothingNew);
        }
        let marked = markers::gained(scratch, &changes, &self.conflicted())?;
        if !marked.is_empty() {
            return Ok(Placement::Obstructed(Cause::Markers(names(&marked))));
        }
        let (own, reached) = self.replay(tip, &files, &merged.tree)?;
        let rest = (reached != merged.tree).then(|| self.publish(&merged.tree, tip)).transpose()?;
        Ok(Placement::Fits(Series { own, rest, changes }))
    }

    fn publish(&self, files: &Tree, tip: &str) -> Result<String> {
        let tree = self.work.scratch.write_tree(files)?;
        self.work.scratch.publish(&tree, tip).map(|()| tree)
    }

    /// The agent's commits that `tip` lacks, oldest first.
    fn own_commits(&self, tip: &str) -> Result<Vec<String>> {
        let Some(head) = self.head.as_deref().filter(|_| self.work.history.has_own_commits) else {
            return Ok(Vec::new());
        };
        let mut arguments = vec!["log", "--reverse", "--first-parent", "--no-merges", "--ignore-missing"];
        arguments.extend(["--format=%H %ae", head, "--not", tip]);
        arguments.extend(self.work.history.foundations.iter().map(String::as_str));
        arguments.extend(self.delivered_in(tip).and_then(|delivered| delivered.head.as_deref()));
        let log = self.work.scratch.git.text(&[&arguments[..], &["--"]].concat())?;
        let commits = log.lines().filter_map(|line| line.split_once(' '));
        Ok(commits
            .filter(|(_, author)| *author != crate::workspace::OWN_EMAIL)
            .map(|(id, _)| id.to_owned())
            .collect())
    }

    /// Each own commit on top of `files`, and the files that the last one leaves. A file that a commit cannot have as
    /// it stands, for a conflict or for something of the user's in it, is brought as it is in `result`.
    pub(super) fn replay(&self, tip: &str, files: &Tree, result: &Tree) -> Result<(Vec<OwnCommit>, Tree)> {
        let (scratch, state) = (&self.work.scratch, &self.worktree.state);
        let (mut own, mut reached, commits) = (Vec::new(), files.clone(), self.own_commits(tip)?);
        if commits.is_empty() {
            return Ok((own, reached));
        }
        let mut pinned: HashSet<PathBuf> = self.carried()?.into_iter().map(|change| change.path).collect();
        pinned.extend(state.carried.changes.iter().map(|change| path_of(change.path.as_bytes()).to_owned()));
        for original in commits {
            let parent = tree::read(&scratch.git, scratch.git.resolve(&format!("{original}^")).as_deref())?;
            let changes = tree::changes(&parent, &tree::read(&scratch.git, Some(&original))?);
            let is_left_out = |path: &&PathBuf| {
                let is_no_work =
                    self.work.now.tree.contains_key(*path) || disk::has_file(&state.repository, path);
                is_no_work && !files.contains_key(*path) && !result.contains_key(*path)
            };
            pinned.extend(changes.iter().map(|change| &change.path).filter(is_left_out).cloned());
            let (taken, free): (Vec<Change>, Vec<Change>) =
                changes.into_iter().partition(|it| pinned.contains(&it.path));
            let mut next = three_way::merge(scratch, &parent, &reached, &free)?;
            let mut paths: BTreeSet<PathBuf> =
                taken.into_iter().map(|it| it.path).chain(next.conflicts).collect();
            paths.extend(markers::gained(scratch, &tree::changes(&reached, &next.tree), &self.conflicted())?);
            for path in &paths {
                tree::set(&mut next.tree, path, result.get(path));
            }
            pinned.extend(paths);
            if next.tree != reached {
                own.push(OwnCommit { original, tree: self.publish(&next.tree, tip)? });
                reached = next.tree;
            }
        }
        Ok((own, reached))
    }

    /// What is recorded once the work has taken `branch` from one commit to another.
    pub fn record(&self, branch: &str, [before, after]: [&str; 2]) -> Result<Delivered> {
        let (work, all) = (&self.work, self.work.all());
        let stored = self.worktree.deliverable(work, &work.untouched)?;
        let blobs = stored.iter().flat_map(Change::blobs).map(|blob| &*blob.id);
        objects::keep(&work.scratch.git, &objects::store_of(&self.worktree.folder.path), blobs)?;
        let size = match before == after {
            true => diff::size_of(&work.scratch, all)?,
            false => diff::size_between(&self.worktree.checkout(), before, after)?,
        };
        Ok(Delivered {
            branch: branch.to_owned(),
            commit: after.to_owned(),
            size,
            layer: Layer {
                changes: stored.iter().map(Change::to_stored).collect(),
                reflog_length: work.history.reflog_length(),
            },
            head: self.head.clone(),
            revision: self.worktree.state.revision,
            pull: None,
        })
    }
}
