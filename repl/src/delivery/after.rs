//! `--after`: waiting for other sessions, and starting from what they landed.

use crate::{
    process::ExecContext,
    settings,
    store::{
        SessionDir, Store,
        files::{self, Durability},
    },
    workspace::{
        Branch,
        worktree::{self, Worktree},
    },
};
use anyhow::{Result, bail};
use fleetsh_shared::{
    format::{
        Row,
        delivery::{Delivered, Foundation, Predecessor, Progress},
        workspace::Source,
    },
    model::{GoalStatus, SessionId, Status, WorkState},
    text::{listed, one_line},
};
use std::{path::PathBuf, time::Instant};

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

/// What a session keeps of one that it waited for, which may be removed before the others are through.
fn note_of(waiter: &SessionDir, parent: &SessionId) -> PathBuf {
    waiter.path.join(format!("after-{parent}.json"))
}

fn take_note(waiter: &SessionDir, parent: &SessionDir) -> Result<()> {
    let repository = |worktree: &Worktree| worktree.state().repository.clone();
    let own = Worktree::stored(waiter)?.as_ref().map(repository);
    let worktree = Worktree::open(parent)?.filter(|worktree| Some(repository(worktree)) == own);
    let landed = worktree.map(|worktree| worktree.landed()).transpose()?.flatten();
    files::write_stored(&note_of(waiter, &parent.id), &Predecessor { landed }, Durability::Synced)
}

/// The sessions that may still wait for others, each with those others.
pub fn waiters(store: &Store) -> Vec<(SessionDir, Vec<SessionId>)> {
    let folders = store.session_ids().into_iter().map(|id| store.session(&id));
    let unfinished = folders.filter(|folder| folder.row().status != Status::Done);
    unfinished.filter_map(|folder| Some((folder.clone(), folder.load().ok()?.spec.options.after))).collect()
}

/// Before a session is removed: those that wait for it get what they need of it, if it is through.
pub fn hand_on(parent: &SessionDir, waiters: &[(SessionDir, Vec<SessionId>)]) -> Result<()> {
    let mut waiters =
        waiters.iter().filter(|(waiter, after)| after.contains(&parent.id) && waiter.path.exists());
    if is_through(&parent.row()) {
        waiters.try_for_each(|(waiter, _)| take_note(waiter, parent))
    } else {
        Ok(())
    }
}

/// Returns once each has landed, or is achieved with nothing to land.
pub async fn wait_for(waiter: &SessionDir, parents: &[SessionId], tell: impl Fn(Progress)) -> Result<()> {
    let (started, mut told) = (Instant::now(), None);
    loop {
        let (mut names, mut why) = (Vec::new(), None);
        for parent in parents.iter().map(|id| waiter.store.session(id)) {
            let row = parent.row();
            let is_closed = !row.pending && row.work.as_ref().is_some_and(|work| work.url.is_some());
            match one_line(&row.name) {
                _ if is_through(&row) => take_note_once(waiter, &parent)?,
                _ if note_of(waiter, &parent.id).exists() => {}
                name if !parent.path.exists() => {
                    why = Some(format!(
                        "session {name}, which it is to start after, has been removed. `fleetsh undo` brings it back"
                    ));
                }
                name if is_closed => {
                    why = Some(format!("the pull request of {name}, which it is to start after, was closed"))
                }
                name => names.push(name),
            }
        }
        let progress = match why {
            Some(why) => Progress::NeedsUser { why, failure: None },
            None if names.is_empty() => return Ok(()),
            None => Progress::Waiting(format!("after {}", listed(&names, 3))),
        };
        if told.replace(progress.clone()).as_ref() != Some(&progress) {
            tell(progress);
        }
        super::pause(started).await;
    }
}

fn take_note_once(waiter: &SessionDir, parent: &SessionDir) -> Result<()> {
    if note_of(waiter, &parent.id).exists() { Ok(()) } else { take_note(waiter, parent) }
}

/// Where a worktree finds all of these, and the branch that it is then on.
fn source_with(worktree: &Worktree, landed: &[Delivered]) -> Result<(Source, Option<String>)> {
    let (git, given) = (worktree.checkout(), &worktree.state().source);
    let has_all = |revision: &str| landed.iter().all(|it| git.has_arrived(&it.commit, revision));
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
        landed.extend(files::read_stored::<Predecessor>(&note_of(folder, id))?.and_then(|it| it.landed));
    }
    let (source, branch) = source_with(&worktree, &landed)?;
    if worktree.has_no_work()? {
        worktree.start_over_from(source, branch)?;
        return worktree::restore(&mut worktree, &folder.load()?.spec, settings, context);
    }
    // The user has edited it meanwhile.
    let tip = worktree.checkout().resolve(if let Source::Base(base) = &source { base } else { "HEAD" });
    tip.map(|tip| worktree.catch_up(&Foundation { tip, has_conflicts: false })).transpose().map(drop)
}
