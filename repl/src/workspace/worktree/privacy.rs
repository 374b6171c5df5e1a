//! Telling the user's own files in a session's work, where the agent has moved or copied them.

use super::Submission;
use crate::workspace::{
    git::{fields, path_of},
    objects,
    tree::{self, Change, Tree},
};
use anyhow::Result;
use std::{
    collections::{BTreeSet, HashMap},
    path::PathBuf,
};

/// An agent may well write one of this size, such as `{}`, by itself.
const TRIVIAL_BYTES: u64 = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// A branch of the user's own, which may have whatever they have committed.
    Local,
    /// A remote, which may have only what they have pushed.
    Public,
}

/// Files of the user's that the worktree was made with, and that the branch must not get.
pub struct Private(Tree);

impl Private {
    /// The file of the user's whose very bytes this change brings.
    pub fn source_of(&self, change: &Change) -> Option<&PathBuf> {
        let id = &change.after.as_ref()?.id;
        self.0.iter().find(|(_, blob)| blob.id == *id).map(|(path, _)| path)
    }
}

type LineCounts<'a> = HashMap<&'a [u8], usize>;

fn count_lines(text: &[u8]) -> LineCounts<'_> {
    let mut counts = LineCounts::new();
    for line in text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii) {
        if line.len() as u64 > TRIVIAL_BYTES {
            *counts.entry(line).or_default() += 1;
        }
    }
    counts
}

impl Submission {
    /// `files` are those of the commit that the work goes on top of.
    pub(super) fn private(&self, files: &Tree, audience: Audience) -> Result<Private> {
        let (git, state) = (&self.work.scratch.git, &self.worktree.state);
        let mut changes: Vec<Change> = state.carried.changes.iter().map(Change::from_stored).collect();
        if let (Audience::Public, Some(start)) = (audience, &state.start) {
            let unpushed = git.text(&[
                "rev-list",
                "--ignore-missing",
                "--first-parent",
                start,
                "--not",
                "--remotes",
                "--",
            ])?;
            if let Some(pushed) =
                unpushed.lines().last().and_then(|oldest| git.resolve(&format!("{oldest}^")))
            {
                changes.extend(tree::read_changes(git, &["diff-tree", "-r", &pushed, start])?);
            }
        }
        // Once the branch has some later version of a file, the user has given it.
        changes
            .retain(|change| files.get(&change.path) == change.before.as_ref() && !change.is_of_submodule());
        let mut private: Tree =
            changes.into_iter().filter_map(|change| Some((change.path, change.after?))).collect();
        let ids: Vec<&str> = private.values().map(|blob| &*blob.id).collect();
        let trivial: BTreeSet<String> =
            objects::small(git, &ids, TRIVIAL_BYTES)?.into_iter().map(str::to_owned).collect();
        let public: BTreeSet<&String> =
            if private.is_empty() { BTreeSet::new() } else { files.values().map(|it| &it.id).collect() };
        private.retain(|_, blob| !trivial.contains(&blob.id) && !public.contains(&blob.id));
        Ok(Private(private))
    }

    /// The changed files that gain a line of the user's, as when the agent has moved it. `source` is the agent's version,
    /// in which any further copies of such a line are its own.
    pub(super) fn with_users_lines(
        &self,
        private: &Private,
        changes: &[Change],
        source: &Tree,
    ) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for Change { path, before, after } in changes.iter().filter(|it| private.0.contains_key(&it.path)) {
            let versions = [private.0.get(path), source.get(path), before.as_ref(), after.as_ref()];
            let texts =
                objects::read_blobs(&self.work.scratch.git, versions.iter().flatten().map(|blob| &*blob.id))?;
            let [users, source, before, after] = versions.map(|blob| {
                count_lines(blob.and_then(|blob| texts.get(&blob.id)).map_or(&[], Vec::as_slice))
            });
            let is_brought = |line: &&[u8]| {
                let excess = |of: &LineCounts, over: &LineCounts| {
                    of.get(line).unwrap_or(&0).saturating_sub(*over.get(line).unwrap_or(&0))
                };
                excess(&users, &before) > 0 && excess(&after, &before) > excess(&source, &users)
            };
            if users.keys().any(is_brought) {
                paths.push(path.clone());
            }
        }
        Ok(paths)
    }

    /// The user's files that these changes bring: byte for byte, moved and edited a little, or in part.
    pub(super) fn disclosed(
        &self,
        private: &Private,
        files: &Tree,
        changes: &[Change],
    ) -> Result<Vec<PathBuf>> {
        let scratch = &self.work.scratch;
        let mut sources: BTreeSet<PathBuf> =
            changes.iter().filter_map(|it| private.source_of(it)).cloned().collect();
        sources.extend(self.with_users_lines(private, changes, &self.work.now.tree)?);
        let mut gone = private.0.clone();
        gone.retain(|path, _| !files.contains_key(path) && !self.work.now.tree.contains_key(path));
        if !gone.is_empty() {
            let missing = objects::missing(&scratch.git, gone.values().map(|blob| &*blob.id))?;
            gone.retain(|_, blob| !missing.contains(&blob.id));
            let added = changes
                .iter()
                .filter(|it| it.before.is_none())
                .filter_map(|it| Some((it.path.clone(), it.after.clone()?)));
            let trees = [scratch.write_tree(&gone)?, scratch.write_tree(&added.collect())?];
            let renames =
                ["diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status", &trees[0], &trees[1]];
            sources.extend(
                fields(&scratch.git.bytes(&renames, &[])?)
                    .skip(1)
                    .step_by(3)
                    .map(|path| path_of(path).to_owned()),
            );
        }
        Ok(sources.into_iter().collect())
    }
}
