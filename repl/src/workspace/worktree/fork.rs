//! Giving a new worktree another session's files, with the same split between its work and the user's changes.

use super::{Worktree, combine, history};
use crate::{
    store::SessionDir,
    workspace::{
        Git,
        objects::{self, Scratch},
        snapshot::{ALL_FILES, Index},
        tree::{self, Change, Tree},
        turns::Turns,
        undo,
    },
};
use anyhow::{Context, Result, ensure};
use fleetsh_shared::format::workspace::Layer;
use std::path::{Path, PathBuf};

pub struct ForkedFiles {
    /// The commit to make the new worktree from.
    pub base: String,
    /// Large files that stay as they are now.
    pub left: Vec<PathBuf>,
    scratch: Scratch,
    top: PathBuf,
    branch: Option<String>,
    /// As they would be had the session done nothing, and as they were after the turn.
    untouched: Tree,
    files: Tree,
}

fn with(mut files: Tree, changes: &[Change]) -> Tree {
    for change in changes {
        tree::set(&mut files, &change.path, change.after.as_ref());
    }
    files
}

impl ForkedFiles {
    /// With no turn, the files as they are.
    pub fn of(folder: &SessionDir, cwd: &Path, turn: Option<u32>) -> Result<Self> {
        let turns = Turns::of(folder, cwd);
        let no_commit = "A fork needs a repository with a commit";
        let mut forked = match Worktree::open(folder)? {
            Some(worktree) => {
                let gone = "The session's worktree has gone, so there is nothing to fork";
                ensure!(cwd.is_dir(), gone);
                let work = worktree.work(ALL_FILES)?.context(gone)?;
                ensure!(
                    !worktree.is_unfinished(&work),
                    "The session is in the middle of a merge or a rebase. Have it finish that first"
                );
                let (base, state) = (work.history.base.context(no_commit)?, worktree.state);
                Self {
                    base,
                    left: Vec::new(),
                    scratch: work.scratch,
                    top: state.root,
                    branch: state.started_on,
                    untouched: work.untouched,
                    files: work.now.tree,
                }
            }
            None => {
                let git =
                    Git::find(cwd).context("A fork needs a git repository, and this folder is not in one")?;
                let scratch = Scratch::new(&folder.store, &git.top, &folder.path)?;
                let files = Index::seeded(&scratch.git, &scratch.dirs.own, scratch.new_path(), ALL_FILES)?
                    .snapshot([])?
                    .tree;
                // Where its work cannot be told from the user's, all of it is taken for theirs, and so never lands.
                let (reverse, _) = turns
                    .changes_back_to(&scratch, 0, turn)
                    .or_else(|error| turn.map_or(Err(error), |at| turns.changes_back_to(&scratch, at, turn)))
                    .unwrap_or_default();
                let untouched = with(files.clone(), &reverse);
                let branch = git.text(&["symbolic-ref", "-q", "--short", "HEAD"]).ok();
                Self {
                    base: git.head().context(no_commit)?,
                    left: Vec::new(),
                    scratch,
                    top: git.top,
                    branch,
                    untouched,
                    files,
                }
            }
        };
        if let Some(turn) = turn {
            let (changes, left) = turns.changes_back_to(&forked.scratch, turn, Some(turn))?;
            (forked.files, forked.left) = (with(forked.files, &changes), left);
        }
        Ok(forked)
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
            carried.iter().filter_map(|it| Some(&*it.after.as_ref()?.id)),
        )?;
        let staging = combine::stage(scratch, &changes, &own.top, (&self.top, &Tree::new()))?;
        // They are the user's before they are there, so that a kill leaves none of them as the session's work.
        worktree.state.carried = Layer {
            changes: carried.iter().map(Change::to_stored).collect(),
            reflog_length: history::read_reflog(&own, "HEAD").len(),
        };
        worktree.state.started_on.clone_from(&self.branch);
        worktree.save()?;
        undo::files::apply(&own.top, &changes.iter().map(|it| &*it.path).collect::<Vec<_>>(), &staging)?;
        worktree.measure()
    }
}
