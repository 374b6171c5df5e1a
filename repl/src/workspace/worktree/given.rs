//! What a branch has been given of a session's work already, and so is not given again.

use super::{
    Submission, deletions, layers, shares,
    work::{Work, changes_of},
};
use crate::workspace::{
    three_way,
    tree::{self, Change, Tree},
};
use anyhow::Result;
use fleetsh_shared::format::{
    delivery::{Delivered, PullState},
    workspace::Layer,
};
use std::{
    collections::{BTreeSet, HashSet},
    path::PathBuf,
};

#[derive(Default)]
pub(super) struct Given {
    /// The files as they would be had the session done no more than that.
    pub files: Tree,
    /// Files whose given change git or a rewind may have wiped, and which therefore stays on the branch.
    pub wiped: Vec<PathBuf>,
    /// The part of it that came by a relative.
    pub shared: Vec<Change>,
}

impl Submission {
    /// The last delivery, if `tip` has it. What people take out of an open pull request is not brought again.
    pub fn delivered_in(&self, tip: &str) -> Option<&Delivered> {
        let is_open = |it: &Delivered| it.pull.as_ref().is_some_and(|pull| pull.state == PullState::Open);
        self.delivered.as_ref().filter(|it| is_open(it) || self.worktree.is_in(it, tip))
    }

    /// The last merge, unless that delivery came after it.
    fn merged_since(&self, delivered: Option<&Delivered>) -> Option<&Layer> {
        let state = &self.worktree.state;
        (!state.merged.changes.is_empty() && delivered.is_none_or(|it| it.revision != state.revision))
            .then_some(&state.merged)
    }

    /// Lays over `files` those that a merge wrote, and that are among `versions`.
    fn overlay_committed(&self, files: &mut Tree, merged: &Layer, versions: &[Change]) {
        let committed: HashSet<(&PathBuf, Option<&str>)> =
            versions.iter().map(|it| (&it.path, it.after.as_ref().map(|blob| &*blob.id))).collect();
        for Change { path, after, .. } in changes_of(merged) {
            if committed.contains(&(&path, after.as_ref().map(|blob| &*blob.id))) {
                tree::set(files, &path, self.work.delivered.get(&path));
            }
        }
    }

    /// A delivery whose commit has left no trace is known only by its lines. Gives the files that may have been wiped.
    fn overlay_squashed(
        &self,
        files: &mut Tree,
        delivered: &Delivered,
        versions: &[Change],
    ) -> Result<Vec<PathBuf>> {
        let (now, deleted) =
            (self.work.tracked(), deletions::since_delivery(&self.worktree.folder, delivered));
        let there = layers::part_in(&self.work.scratch, &changes_of(&delivered.layer), versions)?;
        self.worktree.own_overlay(&self.work, &now, &delivered.layer, deleted)?.apply(files, &there)
    }

    /// By a landing, by a merge that the user has committed, or by a session that shares the work.
    pub(super) fn given_to(&self, tip: &str) -> Result<Given> {
        let (work, delivered) = (&self.work, self.delivered_in(tip));
        let (mut files, mut wiped) = self.worktree.overlay_delivery(work, delivered)?;
        let (merged, shares) = (self.merged_since(delivered), self.worktree.shares_beside(delivered)?);
        let mut shared = Vec::new();
        let squashed = self.delivered.as_ref().filter(|_| delivered.is_none());
        if merged.is_some() || squashed.is_some() || !shares.is_empty() {
            let versions = shares::versions(&work.scratch, tip, &work.history.foundations)?;
            if let Some(merged) = merged {
                self.overlay_committed(&mut files, merged, &versions);
            }
            if let Some(squashed) = squashed {
                wiped.extend(self.overlay_squashed(&mut files, squashed, &versions)?);
            }
            let (versions, own) = (self.worktree.with_settled(work, tip, versions)?, files.clone());
            wiped.extend(self.worktree.overlay_shares(work, &mut files, &shares, &versions)?);
            shared = tree::changes(&own, &files);
        }
        if self.is_again {
            (files, shared) = (self.still_in(tip, &files)?, Vec::new());
        }
        Ok(Given { files, wiped, shared })
    }

    /// `given`, less the session's lines that `tip` lacks.
    fn still_in(&self, tip: &str, given: &Tree) -> Result<Tree> {
        let (Work { scratch, untouched, .. }, mut files) = (&self.work, self.work.untouched.clone());

        // Its own landings are part of its base once it stands on them.
        let ranges = self.delivered.iter().flat_map(|it| &it.ranges).rev();
        for [before, after] in ranges.filter(|[_, after]| self.work.stands_on(after)) {
            let reversal = tree::read_changes(&scratch.git, &["diff-tree", "-r", after, before])?;
            let mut merged =
                three_way::merge(scratch, &tree::read(&scratch.git, Some(after))?, &files, &reversal)?;
            for path in &merged.conflicts {
                tree::set(&mut merged.tree, path, untouched.get(path));
            }
            files = merged.tree;
        }
        let all = tree::changes(&files, given);
        layers::add_lines_in(scratch, &mut files, &all, &tree::read(&scratch.git, Some(tip))?)?;
        Ok(files)
    }

    fn regained(&self, files: &Tree, changes: &[Change], result: &Tree) -> Result<Vec<PathBuf>> {
        let mut with_lost = files.clone();
        layers::add_lines_in(&self.work.scratch, &mut with_lost, changes, result)?;
        Ok(tree::changes(files, &with_lost).into_iter().map(|change| change.path).collect())
    }

    /// The files in which `result` has again what `tip` was given and has since lost. An agent that rebases may have
    /// carried that along unawares, or may have been asked to do it again.
    pub(super) fn revived(&self, tip: &str, [files, result]: [&Tree; 2]) -> Result<Vec<PathBuf>> {
        if self.is_again {
            return Ok(Vec::new());
        }
        let (scratch, state, delivered) = (&self.work.scratch, &self.worktree.state, self.delivered_in(tip));
        let shares = self.worktree.shares_beside(delivered)?;
        let merged = self.merged_since(delivered).zip(state.start.as_ref());
        let mut paths = BTreeSet::new();
        for (layer, base) in shares.iter().map(|share| (&share.layer, &share.base)).chain(merged) {
            let versions = shares::versions(scratch, tip, std::slice::from_ref(base))?;
            paths.extend(self.regained(
                files,
                &layers::part_in(scratch, &changes_of(layer), &versions)?,
                result,
            )?);
        }
        if let Some(delivered) = delivered {
            paths.extend(self.regained(files, &changes_of(&delivered.layer), result)?);
        }
        Ok(Vec::from_iter(paths))
    }
}
