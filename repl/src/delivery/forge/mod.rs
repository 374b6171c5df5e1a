//! Pull requests, through the user's own git and `gh`.
//!
//! A host runs each call in a process of its own, which it can end at any moment. Every step can be made again.

mod gh;
mod poll;
mod publish;
mod remote;

use super::{commits::UsersGit, entry::users_context, worktree_of};
use crate::{process::ExecContext, store::SessionDir, workspace::Git};
use anyhow::Result;
use fleetsh_shared::{
    format::delivery::{ForgeCall, Report},
    model::Time,
};
use gh::Gh;
pub use publish::base_of;
use remote::Remotes;

/// The forge is rate limited or out of reach, which waiting can mend.
#[derive(Debug, thiserror::Error)]
#[error("{why}")]
struct Unavailable {
    why: String,
    until: Option<Time>,
}

struct Forge {
    gh: Gh,
    remotes: Remotes,
}

impl Forge {
    /// `context` is in the user's checkout, and `branch` is the one of theirs that the work is for.
    fn of(context: &ExecContext, branch: &str) -> Result<Self> {
        let remotes = Remotes::of(UsersGit(context.clone()), Git::at(&context.cwd), branch)?;
        Ok(Self { gh: Gh::new(context, remotes.base.address.as_ref())?, remotes })
    }
}

/// Fails if there is no `gh`, no remote or no login. A forge that is only out of reach is no reason to refuse.
pub fn check_access(context: &ExecContext, branch: &str) -> Result<()> {
    match Forge::of(context, branch)?.gh.get("") {
        Err(error) if !error.is::<Unavailable>() => Err(error),
        _ => Ok(()),
    }
}

pub fn serve(folder: &SessionDir, call: &ForgeCall) -> Report {
    let serve = || {
        let (worktree, session) = (worktree_of(folder)?, folder.load()?);
        let context = users_context(folder, &session, &folder.id)?.in_folder(&worktree.state().repository);
        match call {
            ForgeCall::Publish(order) => publish::run(&worktree, order, &context),
            ForgeCall::Poll(seen) => poll::run(&worktree, seen, &context).map(Report::Polled),
        }
    };
    serve().unwrap_or_else(|error| match error.downcast::<Unavailable>() {
        Ok(Unavailable { why, until }) => Report::Postponed { why, until },
        Err(error) => Report::Failed(format!("{error:#}")),
    })
}
