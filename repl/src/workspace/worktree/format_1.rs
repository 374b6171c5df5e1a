//! Worktrees of format 1, which committed the user's files on the session's branch and kept its
//! state in a ref of the user's repository.

use super::{Worktree, find_moved_repository, history};
use crate::{
    store::SessionDir,
    workspace::{
        Git,
        git::OWN_EMAIL,
        objects,
        tree::{self, Change},
    },
};
use anyhow::{Context, Result};
use fleetsh_shared::{
    format::workspace::{Layer, Source, WorktreeState},
    model::Time,
    session,
};
use std::path::PathBuf;

const CARRIED: &str = "Uncommitted work from the main checkout";
/// Each merge put one such commit on the ref.
const MERGED: &str = "A session's work";

pub fn migrate(folder: &SessionDir, place: &session::Worktree, created: Time) -> Result<Worktree> {
    let (mut repository, root) = (PathBuf::from(&place.repository), PathBuf::from(&place.root));
    if !repository.join(".git").exists() {
        repository = find_moved_repository(folder, &repository, &root)?;
    }
    let _lock = super::lock(&folder.store, &repository)?;
    if let Some(migrated) = Worktree::stored(folder)? {
        return Ok(migrated);
    }
    let (git, name) = (Git::at(&repository), format!("refs/fleetsh/{}/merged", folder.id));
    let last = git
        .resolve(&name)
        .with_context(|| format!("{name}, which says where the session started, is gone"))?;
    let is_own = |commit: &str, subject: &str| {
        anyhow::Ok(
            git.text(&["log", "-1", "--format=%ae %s", commit, "--"])? == format!("{OWN_EMAIL} {subject}"),
        )
    };
    let mut first = last.clone();
    while is_own(&first, MERGED)? {
        first = git.resolve(&format!("{first}^")).context("a merge's record has no parent")?;
    }
    let start =
        if is_own(&first, CARRIED)? { git.resolve(&format!("{first}^")) } else { Some(first.clone()) };
    // Making the worktree wrote up to two entries.
    let reflog_length = history::read_reflog(&Git::at(&root), "HEAD").len().min(2);
    let layer = |from: &str, to: &str| {
        let changes = tree::read_changes(&git, &["diff-tree", "-r", from, to])?;
        objects::keep(
            &git,
            &objects::store_of(&folder.path),
            changes.iter().flat_map(Change::blobs).map(|it| &*it.id),
        )?;
        anyhow::Ok(Layer { changes: changes.iter().map(Change::to_stored).collect(), reflog_length })
    };
    let state = WorktreeState {
        carried: layer(&git.or_empty_tree(start.as_deref())?, &first)?,
        withheld: Vec::new(),
        merged: layer(&first, &last)?,
        repository,
        root,
        branch: place.branch.clone(),
        source: Source::Checkout,
        exists: true,
        start,
        started_on: None,
        conflicts: Vec::new(),
        ready_at: created,
        revision: 0,
    };
    let mut worktree = Worktree { folder: folder.clone(), state };
    worktree.save()?;
    git.text(&["update-ref", "-d", &name])?;
    Ok(worktree)
}
