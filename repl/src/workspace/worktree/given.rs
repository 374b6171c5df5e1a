//! What a branch has been given of a session's work already, and so is not given again.

use super::{Submission, layers, shares, work::changes_of};
use crate::workspace::tree::{self, Change, Tree};
use anyhow::Result;
use fleetsh_shared::format::{
    delivery::{Delivered, PullState},
    workspace::Layer,
};
use std::{collections::HashSet, path::PathBuf};

pub(super) struct Given {
    /// The files as they would be had the session done no more than that.
    pub files: Tree,
    /// Files whose given change git or a rewind may have wiped, and which therefore stays on the branch.
    pub wiped: Vec<PathBuf>,
}

impl Submission {
    /// The last delivery, if `tip` has it. What people take out of an open pull request is not brought again.
    pub fn delivered_in(&self, tip: &str) -> Option<&Delivered> {
        let is_open = |it: &Delivered| it.pull.as_ref().is_some_and(|pull| pull.state == PullState::Open);
        self.delivered
            .as_ref()
            .filter(|it| is_open(it) || self.worktree.checkout().is_ancestor(&it.commit, tip))
    }

    /// The last merge, unless that delivery came after it.
    fn merged_since(&self, delivered: Option<&Delivered>) -> Option<&Layer> {
        let state = &self.worktree.state;
        (!state.merged.changes.is_empty() && delivered.is_none_or(|it| it.revision != state.revision))
            .then_some(&state.merged)
    }

    /// By a landing, by a merge that the user has committed, or by a session that shares the work.
    pub(super) fn given_to(&self, tip: &str) -> Result<Given> {
        let (work, delivered) = (&self.work, self.delivered_in(tip));
        let (mut files, mut wiped) = self.worktree.overlay_delivery(work, delivered)?;
        let (merged, shares) = (self.merged_since(delivered), self.worktree.shares_beside(delivered)?);
        if merged.is_some() || !shares.is_empty() {
            let versions = shares::versions(&work.scratch, tip, &work.history.foundations)?;
            let committed: HashSet<(&PathBuf, Option<&str>)> =
                versions.iter().map(|it| (&it.path, it.after.as_ref().map(|blob| &*blob.id))).collect();
            for Change { path, after, .. } in merged.into_iter().flat_map(changes_of) {
                if committed.contains(&(&path, after.as_ref().map(|blob| &*blob.id))) {
                    tree::set(&mut files, &path, work.delivered.get(&path));
                }
            }
            wiped.extend(self.worktree.overlay_shares(work, &mut files, &shares, &versions)?);
        }
        if self.is_again {
            let all = tree::changes(&work.untouched, &std::mem::replace(&mut files, work.untouched.clone()));
            layers::add_lines_in(
                &work.scratch,
                &mut files,
                &all,
                &tree::read(&work.scratch.git, Some(tip))?,
            )?;
        }
        Ok(Given { files, wiped })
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
        let mut with_lost = files.clone();
        for (layer, base) in shares.iter().map(|share| (&share.layer, &share.base)).chain(merged) {
            let versions = shares::versions(scratch, tip, std::slice::from_ref(base))?;
            let given = layers::part_in(scratch, &changes_of(layer), &versions)?;
            layers::add_lines_in(scratch, &mut with_lost, &given, result)?;
        }
        if let Some(delivered) = delivered {
            layers::add_lines_in(scratch, &mut with_lost, &changes_of(&delivered.layer), result)?;
        }
        Ok(tree::changes(files, &with_lost).into_iter().map(|change| change.path).collect())
    }
}
