//! Giving a new worktree another session's files, with the same split between its work and the user's changes.

use super::{Worktree, combine, history};
use crate::{
    store::SessionDir,
    workspace::{
        Git,
        objects::{self, Scratch},
        snapshot::{ALL_FILES, Index},
        tree::{self, Change, Tree},
        turns::{Reversal, Reversing, Turns},
        undo,
    },
};
use anyhow::{Context, Result, ensure};
use fleetsh_shared::format::workspace::{BlobChange, Layer};
use std::path::{Path, PathBuf};

const NO_COMMIT: &str = "A fork needs a repository with a commit";

pub struct ForkedFiles {
    /// The commit to make the new worktree from.
    pub base: String,
    /// Large files that stay as they are now.
    pub left: Vec<PathBuf>,
    /// Files in which the session's work cannot be told from the user's. They are taken for theirs, and so never land.
    pub contested: Vec<PathBuf>,
    scratch: Scratch,
    top: PathBuf,
    branch: Option<String>,
    /// As they would be had the session done nothing, and as they were after the turn.
    untouched: Tree,
    files: Tree,
    withheld: Vec<BlobChange>,
}

impl ForkedFiles {
    /// With no turn, the files as they are.
    pub fn of(folder: &SessionDir, cwd: &Path, turn: Option<u32>) -> Result<Self> {
        let turns = Turns::of(folder, cwd);
        let mode = Reversing::ForFork(turn.unwrap_or(u32::MAX));
        let back_to = |scratch: &Scratch, number: Option<u32>| {
            number.map_or_else(
                || Ok(Reversal::default()),
                |number| turns.changes_back_to(scratch, number, mode),
            )
        };
        let Some(worktree) = Worktree::open(folder)? else {
            let git =
                Git::find(cwd).context("A fork needs a git repository, and this folder is not in one")?;
            let scratch = Scratch::new(&folder.store, &git.top, &folder.path)?;
            let mut files = Index::seeded(&scratch.git, &scratch.dirs.own, scratch.new_path(), ALL_FILES)?
                .snapshot([])?
                .tree;
            let (mut untouched, to_turn) = (files.clone(), back_to(&scratch, turn)?);
            tree::apply(&mut files, &to_turn.changes);
            let contested = if let Ok(to_start) = back_to(&scratch, Some(0)) {
                tree::apply(&mut untouched, &to_start.changes);
                to_start.contested
            } else {
                untouched.clone_from(&files);
                let changes = tree::changes(&tree::read(&git, git.head().as_deref())?, &files);
                changes.into_iter().map(|change| change.path).collect()
            };
            return Ok(Self {
                base: git.head().context(NO_COMMIT)?,
                left: to_turn.left,
                contested,
                scratch,
                branch: git.text(&["symbolic-ref", "-q", "--short", "HEAD"]).ok(),
                top: git.top,
                untouched,
                files,
                withheld: Vec::new(),
            });
        };
        let (gone, mut left) = ("The session's worktree has gone, so there is nothing to fork", Vec::new());
        ensure!(cwd.is_dir(), gone);
        let rewind = |scratch: &Scratch| {
            let reversal = back_to(scratch, turn)?;
            left = reversal.left;
            Ok(reversal.changes)
        };
        let work = worktree.work_after(ALL_FILES, rewind)?.context(gone)?;
        ensure!(
            !worktree.is_unfinished(&work),
            "The session is in the middle of a merge or a rebase. Have it finish that first"
        );
        let state = worktree.state;
        Ok(Self {
            base: work.history.base.context(NO_COMMIT)?,
            left,
            contested: Vec::new(),
            scratch: work.scratch,
            top: state.root,
            branch: state.started_on,
            untouched: work.untouched,
            files: work.now.tree,
            withheld: [state.withheld, state.carried.changes].concat(),
        })
    }

    pub fn put_into(&self, worktree: &mut Worktree) -> Result<()> {
        let (_lock, scratch) = (worktree.lock()?, &self.scratch);
        let (own, base) = (Git::at(&worktree.state.root), tree::read(&scratch.git, Some(&self.base))?);
        let from_base = |files: &Tree| {
            tree::changes(&base, files).into_iter().filter(|it| !it.is_of_submodule()).collect::<Vec<_>>()
        };
        let (carried, changes) = (from_base(&self.untouched), from_base(&self.files));
        objects::keep(
            &scratch.git,
            &objects::store_of(&worktree.folder.path),
            carried
                .iter()
                .map(|it| &it.after)
                .chain(self.withheld.iter().map(|it| &it.after))
                .flatten()
                .map(|blob| &*blob.id),
        )?;
        let staging = combine::stage(scratch, &changes, &own.top, (&self.top, &Tree::new()))?;
        // They are the user's before they are there, so that a kill leaves none of them as the session's work.
        worktree.state.carried = Layer {
            changes: carried.iter().map(Change::to_stored).collect(),
            reflog_length: history::read_reflog(&own, "HEAD").len(),
        };
        worktree.withhold(self.withheld.iter().cloned());
        worktree.state.started_on.clone_from(&self.branch);
        worktree.save()?;
        undo::files::apply(&own.top, &changes.iter().map(|it| &*it.path).collect::<Vec<_>>(), &staging)?;
        worktree.measure()
    }
}
