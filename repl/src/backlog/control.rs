//! Pausing, resuming and removing a backlog.

use super::{Observer, launcher_for, plan, retry, runner};
use crate::{
    cleanup::remove::{self, Unmerged},
    client::launch::Launcher,
    delivery::task,
    fleet,
    store::{BacklogDir, SessionDir, files},
};
use anyhow::{Context, Result, ensure};
use fleetsh_shared::{
    format::backlog::{BacklogLimits, BacklogState, Note},
    model::Usd,
    text::count,
};
use std::collections::HashSet;

pub fn pause(folder: &BacklogDir) -> Result<String> {
    fleet::refuse_agents(&folder.store, std::process::id(), "pause a backlog")?;
    let _lock = super::lock(&folder.store)?;
    folder.mark_stop(None)?;
    folder
        .set_limits(BacklogLimits { is_paused: true, ..folder.limits()? })
        .context("Tasks that have stopped wait for `resume`, but the others are not paused")?;
    Ok(format!(
        "Paused {}. Its agents stop within seconds, and work that is done still lands.",
        folder.load()?.name
    ))
}

pub fn resume(
    folder: &BacklogDir,
    jobs: Option<u16>,
    budget: Option<Usd>,
    launcher: &Launcher,
) -> Result<String> {
    fleet::refuse_agents(&folder.store, std::process::id(), "resume a backlog")?;
    let (lock, mut observer) = (super::lock(&folder.store)?, Observer::new(folder.clone()));
    let look = observer.look()?;
    let (backlog, progress) = (look.backlog.clone(), look.progress);
    let limits = BacklogLimits {
        jobs: jobs.map_or(progress.limits.jobs, usize::from),
        budget: budget.or(progress.limits.budget),
        is_paused: false,
    };
    let spent = progress.log.total().unwrap_or_default();
    ensure!(
        limits.hold(spent).is_none(),
        "Backlog {} has spent {spent}. Give it more than that with --max-budget-usd",
        backlog.name
    );
    if budget.is_some() {
        let (launcher, mut seen) = (
            Launcher { context: launcher.context.in_folder(&backlog.cwd), ..launcher.clone() },
            HashSet::new(),
        );
        for task in progress
            .with_standing(|it| !it.is_through())
            .map(|at| &backlog.tasks[at])
            .filter(|task| seen.insert(&task.agent))
        {
            plan::policy_of(&launcher_for(task, &backlog, &launcher), limits)?;
        }
    }
    folder.set_limits(limits)?;
    folder.note(&Note::Retry)?;
    if progress.tally().blocked > 0 {
        task::audit(folder, &backlog, progress.log)?;
    }
    let stopped: Vec<usize> = retry::stopped_tasks(&progress).collect();
    drop(lock);
    let retried = retry::try_again(folder, &backlog, &stopped);
    runner::ensure_running(folder)?;
    retried?;
    Ok(match observer.report()? {
        report if matches!(report.state, BacklogState::Done | BacklogState::Blocked | BacklogState::Pr) => {
            format!(
                "{} has nothing to go on with: {}. `fleetsh backlog show {}` says more.",
                backlog.name,
                report.headline(),
                folder.id
            )
        }
        _ => format!("Resumed {}: {}.", backlog.name, plan::terms(&backlog, limits)),
    })
}

fn sessions_of(folder: &BacklogDir) -> Vec<SessionDir> {
    let sessions = folder.store.session_ids().into_iter().map(|id| folder.store.session(&id));
    sessions.filter(|session| session.backlog().is_some_and(|it| it.id == folder.id)).collect()
}

pub fn remove(folder: &BacklogDir, force: bool) -> Result<String> {
    fleet::refuse_agents(&folder.store, std::process::id(), "remove a backlog")?;
    let (backlog, unmerged) = (folder.load(), if force { Unmerged::Discard } else { Unmerged::Refuse });
    let close = || {
        let _closing = files::lock(&folder.closing_lock())?;
        folder.store.notify_change();
        let (_runner, sessions) = (files::lock(&folder.lock())?, sessions_of(folder));
        sessions.iter().try_for_each(|it| remove::check(it, unmerged).with_context(|| it.row().name))?;
        let notes = remove::sessions(&folder.store, &sessions, unmerged)?;
        let _lists = super::lock(&folder.store)?;
        folder.remove().map(|()| (sessions.len(), notes))
    };
    // The refusal is the error that the user needs to see.
    let (removed, mut lines) = close().inspect_err(|_| drop(runner::ensure_running(folder)))?;
    let sessions = count(removed as u64, "session");
    lines.push(match backlog {
        Ok(backlog) => {
            format!("Removed backlog {} and {sessions}. The branch {} stays.", backlog.name, backlog.branch)
        }
        Err(_) => format!("Removed backlog {} and {sessions}.", folder.id),
    });
    Ok(lines.join("\n"))
}
