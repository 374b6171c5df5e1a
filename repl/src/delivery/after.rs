//! `--after`: waiting for other sessions, and starting from what they landed.

use crate::{
    process::ExecContext,
    settings,
    store::{SessionDir, Store},
    workspace::{
        Branch,
        worktree::{self, Worktree},
    },
};
use anyhow::{Result, bail, ensure};
use fleetsh_shared::{
    format::{
        Row,
        delivery::{Delivered, Foundation, Progress},
        workspace::Source,
    },
    model::{GoalStatus, SessionId, Status, WorkState},
    text::{listed, one_line},
};
use std::time::Instant;

fn is_through(row: &Row) -> bool {
    let has_succeeded = match &row.goal {
        Some(goal) => goal.state == GoalStatus::Achieved && row.status != Status::Running,
        None => row.status == Status::Done,
    };
    match row.work.as_ref().map(|work| work.state) {
        Some(WorkState::Landed | WorkState::Merged | WorkState::None) | None => {
            has_succeeded && !row.delivering
        }
        Some(_) => false,
    }
}

/// Returns once each has landed, or is achieved with nothing to land.
pub async fn wait_for(store: &Store, parents: &[SessionId], tell: impl Fn(Progress)) -> Result<()> {
    let (started, mut told) = (Instant::now(), Vec::new());
    loop {
        let mut names = Vec::new();
        for folder in parents.iter().map(|id| store.session(id)) {
            let row = folder.row();
            ensure!(
                folder.path.exists(),
                "Session {}, which this one was to start after, has been removed",
                folder.id
            );
            names.extend((!is_through(&row)).then(|| one_line(&row.name)));
        }
        if names.is_empty() {
            return Ok(());
        }
        if names != told {
            tell(Progress::Waiting(format!("after {}", listed(&names, 3))));
            told = names;
        }
        super::pause(started).await;
    }
}

/// Where a worktree finds all of these, and the branch that it is then on.
fn source_with(worktree: &Worktree, landed: &[Delivered]) -> Result<(Source, Option<String>)> {
    let (git, given) = (worktree.checkout(), &worktree.state().source);
    let has_all = |revision: &str| landed.iter().all(|it| git.is_ancestor(&it.commit, revision));
    if has_all(if let Source::Base(base) = given { base } else { "HEAD" }) {
        return Ok((given.clone(), None));
    }
    for delivered in landed {
        // The merge of a pull request is on the remote's branch, and may not be on the user's.
        let tips =
            Branch::new(&git.top, &delivered.branch).tip().into_iter().chain([delivered.commit.clone()]);
        if let Some(tip) = tips.into_iter().find(|tip| has_all(tip)) {
            return Ok((Source::Base(tip), Some(delivered.branch.clone())));
        }
    }
    bail!("The sessions that this one was to start after have landed on different branches")
}

/// Makes the worktree anew, so that its set-up sees the landed work too. `context` is in the user's folder.
pub fn start_from(
    folder: &SessionDir,
    parents: &[SessionId],
    settings: &settings::Worktree,
    context: &ExecContext,
) -> Result<()> {
    let Some(mut worktree) = Worktree::open(folder)? else { return Ok(()) };
    let mut landed = Vec::new();
    for id in parents {
        let parent = Worktree::open(&folder.store.session(id))?;
        let parent = parent.filter(|parent| parent.state().repository == worktree.state().repository);
        landed.extend(parent.map(|parent| parent.landed()).transpose()?.flatten());
    }
    let (source, branch) = source_with(&worktree, &landed)?;
    if worktree.has_no_work()? {
        worktree.start_over_from(source, branch)?;
        return worktree::restore(&mut worktree, &folder.load()?.spec, settings, context);
    }
    // The user has edited it meanwhile.
    let tip = worktree.checkout().resolve(if let Source::Base(base) = &source { base } else { "HEAD" });
    tip.map(|tip| worktree.catch_up(&Foundation { tip, marked: None })).transpose().map(drop)
}
