//! Bringing a session's work to a branch: through the landing queue, or in a pull request.

pub mod after;
mod checker;
mod commits;
mod entry;
pub mod forge;
mod message;
pub mod queue;
pub mod runner;
pub mod task;

use crate::{
    store::SessionDir,
    workspace::{Branch, worktree::Worktree},
};
use anyhow::{Context, Result, bail, ensure};
use fleetsh_shared::format::delivery::PullState;
use std::time::{Duration, Instant};

pub fn worktree_of(folder: &SessionDir) -> Result<Worktree> {
    Worktree::open(folder)?.context(
        "This session has no worktree, so its work cannot be told from yours. Commit it yourself, or start sessions \
         with --worktree",
    )
}

/// The branch that the work would land on. An error says why there is none.
pub fn landing_target(worktree: &Worktree, onto: Option<&str>) -> Result<Branch> {
    let branch = worktree.target(onto)?;
    if let Some(folder) = worktree.folder().backlog()
        && branch.tip().is_none()
    {
        task::restore_branch(&folder, &folder.load()?)?;
    }
    ensure!(branch.name != worktree.state().branch, "{} is the session's own branch", branch.name);
    if let Some(pull) =
        worktree.delivered()?.and_then(|it| it.pull).filter(|pull| pull.state == PullState::Open)
    {
        bail!("Its work is in {}. Merge or close that first", pull.url);
    }
    match branch.tip() {
        Some(_) => Ok(branch),
        None if branch.git.head().is_none() => {
            bail!("The repository has no commit to land on. Make a first one")
        }
        None if branch.git.resolve(&format!("refs/remotes/{}", branch.name)).is_some() => bail!(
            "{} is a remote's branch, and landing pushes nothing. Name a branch of your own with --onto, or use `pr`",
            branch.name
        ),
        None => bail!(
            "There is no branch {0}. Name another with --onto, or make it with `git branch {0}`",
            branch.name
        ),
    }
}

/// What is waited for is quick or takes hours, so each pause is a share of the wait so far.
async fn pause(started: Instant) {
    tokio::time::sleep((started.elapsed() / 40).clamp(Duration::from_millis(10), Duration::from_secs(1)))
        .await;
}
