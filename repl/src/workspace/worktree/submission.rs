//! A session's work, frozen, and what it comes to on top of some commit.

use super::{Audience, OwnCommit, Worktree, dropped, given::Given, layers, submodules, work::Work};
use crate::workspace::{
    Git, diff,
    git::path_of,
    markers,
    snapshot::ALL_FILES,
    three_way,
    tree::{self, Change, Tree},
};
use anyhow::{Result, bail, ensure};
use fleetsh_shared::{
    format::{
        delivery::{Cause, Delivered},
        workspace::{BlobChange, Layer, Proof},
    },
    session::Session,
    text::listed,
};
use std::{
    collections::{BTreeSet, HashMap},
    ffi::OsStr,
    path::PathBuf,
};

pub struct Submission {
    pub worktree: Worktree,
    pub(super) work: Work,
    pub(super) delivered: Option<Delivered>,
    pub(super) head: Option<String>,
    /// The user wants even what has been taken off the branch.
    pub(super) is_again: bool,
}

pub enum Placement {
    /// The commit has all of the work already.
    NothingNew,
    Fits(Series),
    /// The work builds on these files as only the user has them.
    NeedsUsers(Vec<PathBuf>),
    /// These files of the work have lines that only the user's `sources` have.
    Discloses {
        sources: BTreeSet<PathBuf>,
        found_in: Vec<PathBuf>,
    },
    /// These files have work that has been taken off the branch.
    Revives(Vec<PathBuf>),
    Obstructed(Cause),
}

/// The commits to make, as trees that are in the repository.
pub struct Series {
    pub own: Vec<OwnCommit>,
    /// The whole work, if the agent's own commits do not come to that.
    pub rest: Option<String>,
    pub changes: Vec<Change>,
    /// Files that leave the branch only since the agent has had git ignore them.
    pub untracked: Vec<PathBuf>,
}

pub(super) fn names(paths: &[PathBuf]) -> Vec<String> {
    paths.iter().map(|path| path.to_string_lossy().into_owned()).collect()
}

impl Submission {
    /// `None` for a worktree that was given up, which had no work.
    pub fn take(worktree: Worktree, session: &Session) -> Result<Option<Self>> {
        let Some(work) = worktree.work(ALL_FILES)? else { return Ok(None) };
        let (root, top) = (&worktree.state.root, &worktree.state.repository);
        for (path, _) in work.now.tree.iter().filter(|(_, blob)| tree::is_submodule(blob)) {
            if submodules::has_own_work(&root.join(path), &top.join(path)) {
                bail!(
                    "Part of the work is in {}, a repository of its own. Commit it there, and fetch that commit into your own copy",
                    root.join(path).display()
                );
            }
        }
        let head = if root.is_dir() {
            Git::at(root).head()
        } else {
            worktree.checkout().resolve(&worktree.state.branch)
        };
        Ok(Some(Self {
            delivered: worktree.delivered()?,
            worktree,
            work,
            head,
            is_again: session.delivers_again(),
        }))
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

    pub(super) fn conflicted(&self) -> Vec<PathBuf> {
        self.worktree.state.conflicts.iter().map(|name| path_of(name.as_bytes()).to_owned()).collect()
    }

    /// Whether the session has worked on this edit of the user's, and they have since put the file back and have no stash of it.
    pub(super) fn is_discarded(&self, change: &Change) -> bool {
        let (Some(before), Some(after)) = (&change.before, &change.after) else { return false };
        if self.work.now.tree.get(&change.path) == Some(after) {
            return false;
        }
        let ask = |words: &[&str]| {
            let words = words.iter().map(OsStr::new).chain([change.path.as_os_str()]);
            self.worktree.checkout().with("GIT_LITERAL_PATHSPECS", "1").text(&words.collect::<Vec<_>>())
        };
        let stashes = ["log", "-g", "--ignore-missing", "--first-parent", "--format=%H", "refs/stash", "--"];
        ask(&["hash-object", "--"]).is_ok_and(|id| id == before.id)
            && ask(&stashes).is_ok_and(|it| it.is_empty())
    }

    /// `files` with the user's uncommitted changes, less those that conflict with it or are discarded.
    pub(super) fn with_carried(&self, files: &Tree) -> Result<Tree> {
        let mut carried = self.carried()?;
        carried.retain(|change| !self.is_discarded(change));
        let mut merged = three_way::merge(&self.work.scratch, &self.base()?, files, &carried)?;
        for path in &merged.conflicts {
            tree::set(&mut merged.tree, path, files.get(path));
        }
        Ok(merged.tree)
    }

    /// Touches no file and no ref.
    pub fn place_on(&self, tip: &str, audience: Audience) -> Result<Placement> {
        let (scratch, work) = (&self.work.scratch, &self.work);
        if self.worktree.is_unfinished(work) {
            return Ok(Placement::Obstructed(Cause::Unfinished));
        }
        let Given { files: base, shared, .. } = self.given_to(tip)?;
        let (files, changes) =
            (tree::read(&scratch.git, Some(tip))?, self.worktree.deliverable(work, &base)?);
        let merged = three_way::merge(scratch, &base, &files, &changes)?;
        if !merged.conflicts.is_empty() {
            let users = self.with_carried(&files)?;
            // Where the agent has renamed a file, the conflict is under a name that the user does not have.
            let deleted = changes.iter().filter(|it| it.after.is_none()).map(|it| &it.path);
            let paths: BTreeSet<&PathBuf> = merged
                .conflicts
                .iter()
                .chain(deleted)
                .filter(|path| users.get(*path) != files.get(*path))
                .collect();
            if paths.is_empty() || !three_way::merge(scratch, &base, &users, &changes)?.conflicts.is_empty() {
                return Ok(Placement::Obstructed(Cause::Conflict(names(&merged.conflicts))));
            }
            return Ok(Placement::NeedsUsers(paths.into_iter().cloned().collect()));
        }
        let changes = tree::changes(&files, &merged.tree);
        if changes.is_empty() {
            if let Some(work) = self.describe_lost(tip, &shared)? {
                bail!("Only `--again` would bring anything: {work}");
            }
            return Ok(Placement::NothingNew);
        }
        let marked = markers::gained(scratch, &changes, &self.conflicted())?;
        if !marked.is_empty() {
            return Ok(Placement::Obstructed(Cause::Markers(names(&marked))));
        }
        let revived = self.revived(tip, [&files, &merged.tree])?;
        if !revived.is_empty() {
            return Ok(Placement::Revives(revived));
        }
        let private = self.private(tip, &files, audience)?;
        let disclosures = private.disclosures(&scratch.git, &changes, &work.now.tree)?;
        if !disclosures.is_empty() {
            let (sources, found_in) = disclosures.into_iter().map(|it| (it.source, it.found_in)).unzip();
            return Ok(Placement::Discloses { sources, found_in });
        }
        let (own, reached) = self.replay(tip, &base, [&files, &merged.tree], &private)?;
        let rest = (reached != merged.tree).then(|| self.publish(&merged.tree, tip)).transpose()?;
        let untracked = changes
            .iter()
            .map(|it| &it.path)
            .filter(|path| work.now.ignored.contains(*path))
            .cloned()
            .collect();
        Ok(Placement::Fits(Series { own, rest, changes, untracked }))
    }

    /// Names the `shared` work that the session still has and `tip` has lost.
    pub(super) fn describe_lost(&self, tip: &str, shared: &[Change]) -> Result<Option<String>> {
        if shared.is_empty() {
            return Ok(None);
        }
        let Work { scratch, untouched, now, .. } = &self.work;
        let own = layers::part_in(scratch, shared, &tree::changes(untouched, &now.tree))?;
        let there = dropped::not_dropped(scratch, untouched, &own, &tree::read(&scratch.git, Some(tip))?)?;
        let there: HashMap<&PathBuf, &Change> = there.iter().map(|it| (&it.path, it)).collect();
        let lost: Vec<PathBuf> =
            own.iter().filter(|it| there.get(&it.path) != Some(it)).map(|it| it.path.clone()).collect();
        Ok((!lost.is_empty()).then(|| {
            format!(
                "the work in {} from before the fork, which the other session dropped or the branch has lost",
                listed(&names(&lost), 3)
            )
        }))
    }

    /// What the session has that does not go with its work to `tip`, each in a few words.
    pub fn left_out(&self, tip: &str) -> Vec<String> {
        let (worktree, work) = (&self.worktree, &self.work);
        let mut left = worktree.put_aside(work);
        left.extend(
            work.now
                .staged
                .repositories
                .iter()
                .map(|path| format!("{}, a repository of its own", path.display())),
        );
        let Given { wiped, shared, .. } = self.given_to(tip).unwrap_or_default();
        left.extend(
            self.describe_lost(tip, &shared)
                .unwrap_or_default()
                .map(|work| format!("{work}; `--again` brings it")),
        );
        left.extend((!wiped.is_empty()).then(|| {
            format!(
                "{} without what has landed; a stash, a reset or a rewind may have done that, so the branch keeps it",
                listed(&names(&wiped), 3)
            )
        }));
        if !self.has_work().unwrap_or(true) {
            let ignored = names(&worktree.ignored_results(work));
            left.extend((!ignored.is_empty()).then(|| format!("{}, which git ignores", listed(&ignored, 3))));
        }
        let installed = worktree.installed(work);
        left.extend(
            (!installed.is_empty()).then(|| {
                format!("{}, among installed packages", listed(&names(&Vec::from_iter(installed)), 2))
            }),
        );
        let is_taken_in = |base: &&String| {
            Some(*base) != worktree.state.start.as_ref() && !worktree.checkout().is_ancestor(base, tip)
        };
        let bases = work.history.foundations.iter().filter(is_taken_in);
        left.extend(
            bases
                .map(|base| format!("the commits up to {base:.8}, which the agent took from another branch")),
        );
        left
    }

    pub(super) fn publish(&self, files: &Tree, tip: &str) -> Result<String> {
        let tree = self.work.scratch.write_tree(files)?;
        self.work.scratch.publish(&tree, tip).map(|()| tree)
    }

    /// What is recorded once the work has taken `branch` from one commit to another. Its relatives are told now.
    pub fn record(&self, branch: &str, [before, after]: [&str; 2]) -> Result<Delivered> {
        let (work, all) = (&self.work, self.work.all());
        let changes: Vec<BlobChange> =
            self.worktree.deliverable(work, &work.untouched)?.iter().map(Change::to_stored).collect();
        ensure!(self.worktree.folder.path.is_dir(), "Session {} has been removed", self.worktree.folder.id);
        self.worktree.keep_blobs(&work.scratch, &changes)?;
        let size = match before == after {
            true => diff::size_of(&work.scratch, all)?,
            false => diff::size_between(&self.worktree.checkout(), before, after)?,
        };
        self.worktree.settle(
            work,
            &self.worktree.shares_beside(self.delivered_in(before))?,
            Proof::Commit(after.to_owned()),
        )?;
        let earlier = self.delivered.iter().flat_map(|it| it.ranges.clone());
        Ok(Delivered {
            at: chrono::Utc::now(),
            ranges: earlier.chain((before != after).then(|| [before, after].map(str::to_owned))).collect(),
            branch: branch.to_owned(),
            commit: after.to_owned(),
            size,
            layer: Layer { changes, reflog_length: work.history.reflog_length() },
            head: self.head.clone(),
            revision: self.worktree.state.revision,
            pull: None,
        })
    }
}
