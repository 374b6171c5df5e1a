//! Giving a new worktree another session's files, with the same split between its work and the user's changes.

use super::{OwnCommit, Submission, Worktree, combine, delivered, dropped, history, work::Work};
use crate::{
    store::SessionDir,
    workspace::{
        Git,
        git::name_of,
        markers,
        objects::Scratch,
        snapshot::{ALL_FILES, Index},
        tree::{self, Change, Tree},
        turns::{Reversal, Reversing, Turns},
        undo,
    },
};
use anyhow::{Context, Result, ensure};
use fleetsh_shared::{
    format::{
        delivery::Delivered,
        workspace::{BlobChange, Layer, Proof, Settlement},
    },
    model::SessionId,
};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

const NO_COMMIT: &str = "A fork needs a repository with a commit";

pub struct ForkedFiles {
    /// The commit to make the new worktree from.
    pub base: String,
    /// Large files that stay as they are now.
    pub left: Vec<PathBuf>,
    /// Files in which the session's work cannot be told from the user's. They are taken for theirs, and so never land.
    pub contested: Vec<PathBuf>,
    /// Files in which that turn's work conflicts with the commits that the session has since been moved onto.
    pub conflicted: Vec<PathBuf>,
    scratch: Scratch,
    top: PathBuf,
    branch: Option<String>,
    /// As they would be had the session done nothing, and as they were after the turn.
    untouched: Tree,
    files: Tree,
    /// What the session has been given of the user's, and what it has landed.
    withheld: Vec<BlobChange>,
    landed: Option<Delivered>,
    commits: Vec<OwnCommit>,
    family: SessionId,
    /// What of `files` may be delivered.
    work: Vec<Change>,
    /// The session's worktree, and the part of the fork's work that it has, or has gone on from, and has yet to deliver.
    parent: Option<(Worktree, Layer)>,
    settlements: Vec<Settlement>,
}

fn back_to(turns: &Turns, scratch: &Scratch, turn: Option<u32>, purpose: Reversing) -> Result<Reversal> {
    turn.map_or_else(|| Ok(Reversal::default()), |number| turns.changes_back_to(scratch, number, purpose))
}

/// The session's landing, less the files that `reversal` changes. A fork from before some work landed does not take it back.
fn landed_part(worktree: &Worktree, work: &Work, reversal: &[Change]) -> Result<Option<Delivered>> {
    let Some(mut landed) = worktree.landed()? else { return Ok(None) };
    let rewound: BTreeSet<&PathBuf> = reversal.iter().map(|change| &change.path).collect();
    let changes = tree::changes(&work.untouched, &worktree.untouched_since(work, Some(&landed))?);
    landed.layer.changes =
        changes.iter().filter(|it| !rewound.contains(&it.path)).map(Change::to_stored).collect();
    Ok(Some(landed))
}

/// People fork from an earlier turn to get back what a later one dropped, so that part of `own` is the fork's alone.
fn common_part(work: &Work, own: &[Change], reversal: &[Change]) -> Result<Vec<Change>> {
    if reversal.is_empty() {
        return Ok(own.to_vec());
    }
    let mut present = work.tracked().into_owned();
    for Change { path, before, .. } in reversal {
        tree::set(&mut present, path, before.as_ref());
    }
    dropped::not_dropped(&work.scratch, &work.untouched, own, &present)
}

impl ForkedFiles {
    /// With no turn, the files as they are.
    pub fn of(folder: &SessionDir, cwd: &Path, turn: Option<u32>) -> Result<Self> {
        match Worktree::open(folder)? {
            Some(worktree) => Self::of_worktree(worktree, cwd, turn),
            None => Self::of_checkout(folder, cwd, turn),
        }
    }

    fn of_checkout(folder: &SessionDir, cwd: &Path, turn: Option<u32>) -> Result<Self> {
        let git = Git::find(cwd).context("A fork needs a git repository, and this folder is not in one")?;
        let (base, scratch) =
            (git.head().context(NO_COMMIT)?, Scratch::new(&folder.store, &git.top, &folder.path)?);
        let index = Index::seeded(&scratch.git, &scratch.dirs.own, scratch.new_path(), ALL_FILES)?;
        index.watch_every_file()?;
        let mut files = index.snapshot([])?.tree;
        let (turns, purpose) = (Turns::of(folder, cwd), Reversing::PastUsersEdits(turn.unwrap_or(u32::MAX)));
        let (mut untouched, to_turn) = (files.clone(), back_to(&turns, &scratch, turn, purpose)?);
        tree::apply(&mut files, &to_turn.changes);
        let contested = if let Ok(to_start) = turns.changes_back_to(&scratch, 0, purpose) {
            tree::apply(&mut untouched, &to_start.changes);
            to_start.contested
        } else {
            untouched.clone_from(&files);
            tree::changes(&tree::read(&git, Some(&base))?, &files)
                .into_iter()
                .map(|change| change.path)
                .collect()
        };
        Ok(Self {
            base,
            left: to_turn.left,
            contested,
            conflicted: Vec::new(),
            family: folder.id.clone(),
            work: tree::changes(&untouched, &files)
                .into_iter()
                .filter(|it| !delivered::is_leftover(it))
                .collect(),
            scratch,
            branch: git.text(&["symbolic-ref", "-q", "--short", "HEAD"]).ok(),
            top: git.top,
            untouched,
            files,
            withheld: Vec::new(),
            landed: None,
            commits: Vec::new(),
            parent: None,
            settlements: Vec::new(),
        })
    }

    fn of_worktree(worktree: Worktree, cwd: &Path, turn: Option<u32>) -> Result<Self> {
        let (gone, mut reversal) =
            ("The session's worktree has gone, so there is nothing to fork", Reversal::default());
        ensure!(cwd.is_dir(), gone);
        let turns = Turns::of(&worktree.folder, cwd);
        // What has changed here between turns may be the branch's commits, which an earlier version would revert.
        let rewind = |scratch: &Scratch| {
            reversal = back_to(&turns, scratch, turn, Reversing::Strictly)?;
            Ok(reversal.changes.clone())
        };
        let work = worktree.work_after(ALL_FILES, rewind)?.context(gone)?;
        ensure!(
            !worktree.is_unfinished(&work),
            "The session is in the middle of a merge or a rebase. Have it finish that first"
        );
        let landed = landed_part(&worktree, &work, &reversal.changes)?;
        let base = work.history.base.clone().context(NO_COMMIT)?;
        let own = worktree.deliverable(&work, &work.untouched)?;
        let later = turn.map(|number| turns.entries_after(number)).transpose()?.unwrap_or_default();
        let mut common = Layer {
            changes: common_part(&work, &own, &reversal.changes)?.iter().map(Change::to_stored).collect(),
            reflog_length: work.history.reflog_length(),
        };
        let mut settlements = worktree.settlements()?;
        // A delivery that came after the turn has settled it already.
        if let Some(Delivered { commit, at, .. }) = worktree.delivered()?
            && later.first().is_some_and(|next| next.at < at)
        {
            settlements.push(Settlement {
                proof: Proof::Commit(commit),
                changes: std::mem::take(&mut common.changes),
            });
        }
        let head = later.into_iter().find_map(|entry| entry.head);
        let head = head.or_else(|| Git::at(&worktree.state.root).head());
        let submission = Submission { delivered: None, worktree, work, head, is_again: false };
        let commits = submission.commits_on(&base)?;
        let conflicted =
            markers::gained(&submission.work.scratch, &reversal.changes, &submission.conflicted())?;
        let Submission { worktree, work, .. } = submission;
        let state = worktree.state.clone();
        Ok(Self {
            base,
            left: reversal.left,
            contested: Vec::new(),
            conflicted,
            family: worktree.family().unwrap_or_else(|| worktree.folder.id.clone()),
            work: own,
            scratch: work.scratch,
            top: state.root,
            branch: state.started_on,
            untouched: work.untouched,
            files: work.now.tree,
            withheld: [state.withheld, state.carried.changes].concat(),
            landed,
            commits,
            parent: Some((worktree, common)),
            settlements,
        })
    }

    /// The reflog names each, so that they stay the fork's own whatever other branch comes to have them.
    fn put_commits_into(&self, worktree: &Worktree) -> Result<()> {
        let (own, copies) =
            (Git::at(&worktree.state.root), worktree.copy_commits(&self.commits, &self.base)?);
        for copy in &copies {
            own.text(&["update-ref", "--create-reflog", "-m", "cherry-pick: for a fork", "HEAD", copy])?;
        }
        if !copies.is_empty() {
            own.text(&["read-tree", "--reset", "HEAD"])?;
            own.output(&["update-index", "-q", "--refresh"], &[])?;
        }
        Ok(())
    }

    pub fn put_into(&self, worktree: &mut Worktree) -> Result<()> {
        let (_lock, scratch) = (worktree.lock()?, &self.scratch);
        let (own, base) = (Git::at(&worktree.state.root), tree::read(&scratch.git, Some(&self.base))?);
        let from_base = |files: &Tree| {
            tree::changes(&base, files).into_iter().filter(|it| !it.is_of_submodule()).collect::<Vec<_>>()
        };
        let (carried, changes) = (from_base(&self.untouched), from_base(&self.files));
        let reflog_length = history::read_reflog(&own, "HEAD").len();
        let carried = Layer { changes: carried.iter().map(Change::to_stored).collect(), reflog_length };
        let layers = [&carried].into_iter().chain(self.landed.iter().map(|it| &it.layer));
        worktree.keep_blobs(scratch, layers.flat_map(|it| &it.changes).chain(&self.withheld))?;
        let staging = combine::stage(scratch, &changes, &own.top, (&self.top, &Tree::new()))?.folder;
        // They are the user's before they are there, so that a kill leaves none of them as the session's work.
        worktree.state.carried = carried;
        worktree.withhold(self.withheld.iter().cloned());
        worktree.state.started_on.clone_from(&self.branch);
        worktree.state.conflicts = self.conflicted.iter().map(|path| name_of(path)).collect();
        worktree.save()?;
        undo::files::apply(&own.top, &changes.iter().map(|it| &*it.path).collect::<Vec<_>>(), &staging)?;
        self.put_commits_into(worktree)?;
        let reflog_length = history::read_reflog(&own, "HEAD").len();
        // Were it recorded before the files are there, the fork would seem to have taken that work back.
        if let Some(landed) = self.landed.clone() {
            let (layer, revision) = (Layer { reflog_length, ..landed.layer }, worktree.state.revision);
            worktree.set_landed(&Delivered { layer, revision, head: None, ..landed })?;
        }
        let changes = self.work.iter().map(Change::to_stored).collect();
        worktree.add_share(scratch, &self.family, &self.base, Layer { changes, reflog_length })?;
        self.settlements.iter().try_for_each(|it| worktree.add_settlement(scratch, it))?;
        if let Some((parent, common)) = &self.parent {
            parent.add_share(scratch, &self.family, &self.base, common.clone())?;
        }
        worktree.measure()
    }
}
