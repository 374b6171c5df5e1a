//! The agent's own commits, made again on another base with nothing of the user's in them.

use super::{Submission, privacy::Private};
use crate::workspace::{
    Git, OWN_EMAIL, disk, markers, three_way,
    tree::{self, Change, Tree},
    turns::Turns,
};
use anyhow::Result;
use fleetsh_shared::format::workspace::Blob;
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
};

pub struct OwnCommit {
    pub original: String,
    pub tree: String,
}

/// A commit's author and message, which a copy of it keeps.
pub struct Authorship {
    pub variables: Vec<(&'static str, String)>,
    pub message: String,
}

impl Authorship {
    pub fn of(git: &Git, commit: &str) -> Result<Self> {
        let text = git.text(&[
            "log",
            "-1",
            "--date=raw",
            "--encoding=UTF-8",
            "--format=%an%n%ae%n%ad%n%B",
            commit,
            "--",
        ])?;
        let mut parts = text.splitn(4, '\n').map(str::to_owned);
        let variables =
            ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"].into_iter().zip(&mut parts).collect();
        Ok(Self { variables, message: parts.next().unwrap_or_default() + "\n" })
    }
}

impl Submission {
    /// Those that `tip` lacks, oldest first. One that amends a commit of the user's, with their words, is not the agent's,
    /// and those of turns that were rewound are left out.
    fn own_commits(&self, tip: &str, rewound_heads: &[[String; 2]]) -> Result<Vec<String>> {
        let (git, history) = (&self.work.scratch.git, &self.work.history);
        let Some(head) = self.head.as_deref() else { return Ok(Vec::new()) };
        let log = |more: &[&str]| {
            git.text(&[&["log", "--ignore-missing", "--format=%H %ae %at %s"], more, &["--"]].concat())
        };
        let mut range = vec!["--reverse", "--topo-order", "--no-merges", head, "--not", tip];
        range.extend(history.foundations.iter().map(String::as_str));
        range.extend(self.delivered_in(tip).and_then(|delivered| delivered.head.as_deref()));
        let rewound = history.rewound();
        let users =
            if rewound.is_empty() { String::new() } else { log(&[&["--no-walk"], &rewound[..]].concat())? };
        // A session that shares the work may have landed copies of them, and the user may have rebased those that landed.
        let mut others = vec![tip, "--not"];
        others.extend(history.foundations.iter().map(String::as_str));
        let landed = if self.is_again || (self.delivered.is_none() && self.worktree.shares()?.is_empty()) {
            String::new()
        } else {
            log(&others)?
        };
        let mut left_out: Vec<String> = users.lines().chain(landed.lines()).map(str::to_owned).collect();
        for [before, after] in rewound_heads {
            // Those turns may have amended or copied an earlier commit.
            let earlier = log(&[&[&**before], &others[1..]].concat())?;
            let is_new = |line: &&str| {
                line.split_once(' ').is_some_and(|(_, rest)| !earlier.lines().any(|it| it.ends_with(rest)))
            };
            left_out.extend(log(&[after, "--not", before])?.lines().filter(is_new).map(str::to_owned));
        }
        let is_own = |(_, rest): &(&str, &str)| {
            !rest.starts_with(OWN_EMAIL) && !left_out.iter().any(|it| it.ends_with(rest))
        };
        Ok(log(&range)?
            .lines()
            .filter_map(|line| line.split_once(' '))
            .filter(is_own)
            .map(|(id, _)| id.to_owned())
            .collect())
    }

    /// Those of `changes`, which were made to `base`, that `files` do not have whole.
    fn lacking(&self, base: &Tree, files: &Tree, changes: &[Change]) -> Result<Vec<PathBuf>> {
        if changes.is_empty() {
            return Ok(Vec::new());
        }
        let merged = three_way::merge(&self.work.scratch, base, files, changes)?;
        let is_lacking = |path: &&PathBuf| {
            merged.conflicts.contains(path)
                || files.get(*path).is_none_or(|blob| merged.tree.get(*path) != Some(blob))
        };
        Ok(changes.iter().map(|change| &change.path).filter(is_lacking).cloned().collect())
    }

    /// The names in `result` of those of `paths` that the agent made up, and has changed since the commit.
    fn later_names(
        &self,
        paths: &BTreeSet<PathBuf>,
        [committed, files, result]: [&Tree; 3],
    ) -> Result<HashMap<PathBuf, PathBuf>> {
        let is_passing = |path: &&PathBuf| {
            [files, result, &self.work.now.tree].iter().all(|tree| !tree.contains_key(*path))
                && !disk::has_file(&self.worktree.state.repository, path)
        };
        let entry = |path: &PathBuf| Some((path.clone(), committed.get(path)?.clone()));
        let passing: Tree = paths.iter().filter(is_passing).filter_map(entry).collect();
        if passing.is_empty() {
            return Ok(HashMap::new());
        }
        let mut new = result.clone();
        new.retain(|path, _| !committed.contains_key(path) && !files.contains_key(path));
        self.work.scratch.renames([passing, new])
    }

    /// Each own commit on top of `files`, and the files that the last one leaves. A file that a commit cannot have as
    /// it stands, for a conflict or for something of the user's in it, is brought as it is in `result`.
    /// `given` has the part of the work that `tip` has been given already.
    pub(super) fn replay(
        &self,
        tip: &str,
        given: &Tree,
        [files, result]: [&Tree; 2],
        private: &Private,
    ) -> Result<(Vec<OwnCommit>, Tree)> {
        let (scratch, state) = (&self.work.scratch, &self.worktree.state);
        if !self.work.history.has_own_commits {
            return Ok((Vec::new(), files.clone()));
        }
        let rewound = Turns::of(&self.worktree.folder, &state.root).taken_back()?;
        let (mut own, mut reached, commits) =
            (Vec::new(), files.clone(), self.own_commits(tip, &rewound.heads)?);
        if commits.is_empty() {
            return Ok((own, reached));
        }
        let (base, carried) = (self.base()?, self.carried()?);
        let at_start: Vec<Change> = state.carried.changes.iter().map(Change::from_stored).collect();
        // The user's change to a file can be kept out of each commit only while it is as it began.
        let mut intact: HashMap<&Path, &Change> = carried.iter().map(|it| (&*it.path, it)).collect();
        let began: HashMap<&Path, &Change> = at_start.iter().map(|it| (&*it.path, it)).collect();
        intact.retain(|path, change| began.get(path) == Some(change));
        let mut pinned: HashSet<PathBuf> =
            carried.iter().chain(&at_start).map(|it| it.path.clone()).collect();
        pinned.retain(|path| !intact.contains_key(&**path));
        let given = tree::changes(&self.work.untouched, given);
        let mut given: HashMap<&Path, Option<&Blob>> =
            given.iter().map(|it| (&*it.path, it.after.as_ref())).collect();
        for original in commits {
            let mut parent =
                tree::read(&scratch.git, scratch.git.resolve(&format!("{original}^")).as_deref())?;
            let committed = tree::read(&scratch.git, Some(&original))?;
            // The first commit of a file brings along the user's changes, and uncommitted work of which the branch may have a part.
            let mut users = Vec::new();
            for Change { path, before, .. } in tree::changes(&parent, &committed) {
                let change = intact.get(&*path).copied();
                if let Some(blob) = given.remove(&*path) {
                    tree::set(&mut parent, &path, blob);
                } else if let Some(change) = change.filter(|it| it.before == before) {
                    tree::set(&mut parent, &path, change.after.as_ref());
                }
                users.extend(change.filter(|_| !pinned.contains(&path)).cloned());
            }
            for side in [&parent, &committed] {
                pinned.extend(self.lacking(&base, side, &users)?);
            }
            let changes = tree::changes(&parent, &committed);
            let is_left_out = |Change { path, .. }: &&Change| {
                let is_no_work =
                    self.work.now.tree.contains_key(path) || disk::has_file(&state.repository, path);
                // A file that was there at the start is one that the branch has renamed or deleted.
                is_no_work && [&base, files, result].iter().all(|tree| !tree.contains_key(path))
            };
            // A later commit takes in what a rewound turn had staged.
            let is_rewound = |Change { path, after, .. }: &&Change| {
                rewound
                    .versions
                    .get(path)
                    .zip(after.as_ref())
                    .is_some_and(|(versions, blob)| versions.contains(blob) || !result.contains_key(path))
            };
            let is_pinned = |change: &&Change| {
                is_left_out(change) || is_rewound(change) || private.source_of(change).is_some()
            };
            pinned.extend(changes.iter().filter(is_pinned).map(|change| change.path.clone()));
            let (taken, free): (Vec<Change>, Vec<Change>) =
                changes.into_iter().partition(|it| pinned.contains(&it.path));
            let mut next = three_way::merge(scratch, &parent, &reached, &free)?;
            let mut paths: BTreeSet<PathBuf> =
                taken.into_iter().map(|it| it.path).chain(next.conflicts).collect();
            let brought = tree::changes(&reached, &next.tree);
            paths.extend(markers::gained(scratch, &brought, &self.conflicted())?);
            paths.extend(
                private.disclosures(&scratch.git, &brought, &committed)?.into_iter().map(|it| it.found_in),
            );
            let later_names = self.later_names(&paths, [&committed, files, result])?;
            for path in &paths {
                tree::set(&mut next.tree, path, result.get(later_names.get(path).unwrap_or(path)));
            }
            pinned.extend(paths);
            if next.tree != reached {
                own.push(OwnCommit { original, tree: self.publish(&next.tree, tip)? });
                reached = next.tree;
            }
        }
        Ok((own, reached))
    }
}
