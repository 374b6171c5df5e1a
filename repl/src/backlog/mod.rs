//! Backlogs: taking a list, running its tasks as sessions, and telling how it stands.

mod chores;
pub mod command;
mod control;
mod disk_watch;
mod give;
mod observer;
mod plan;
mod retry;
pub mod runner;
pub mod summary;
mod target;

pub use give::Given;
pub use observer::{Observer, Observers};

use crate::{
    client::{SessionFlags, launch::Launcher},
    store::{BacklogDir, LogReader, Store, files},
};
use anyhow::{Result, anyhow, bail};
use fleetsh_shared::{
    format::backlog::{Backlog, Task},
    model::Route,
    text::{listed, one_line},
};
use std::{fs::File, path::Path};

/// Every change to a backlog's list or limits is made under this lock.
fn lock(store: &Store) -> Result<File> {
    files::lock(&store.folder("locks")?.join("backlogs"))
}

/// Oldest first. One that cannot be read does not hide the others.
pub fn all(store: &Store) -> Vec<(BacklogDir, Result<Backlog>)> {
    let mut all: Vec<_> =
        store.backlogs().into_iter().map(|folder| (folder.clone(), folder.load())).collect();
    all.sort_by_key(|(_, backlog)| backlog.as_ref().ok().map(|it| it.created));
    all
}

/// Why there is no such session, if `wanted` is the name or the id of a task that waits for its own.
pub fn explain_unstarted(store: &Store, wanted: &str) -> Option<anyhow::Error> {
    all(store).into_iter().rev().find_map(|(folder, backlog)| {
        let (backlog, mut log) = (backlog.ok()?, LogReader::default());
        let is_wanted =
            |task: &&Task| task.name.eq_ignore_ascii_case(wanted.trim()) || *task.session == *wanted;
        let task = backlog.tasks.iter().find(is_wanted).filter(|task| !task.is_skipped)?;
        let [name, list] = [&task.name, &backlog.name].map(|it| one_line(it));
        let advice = "To drop it, tick it in the list and give that again";
        (!log.read(&folder).ok()?.has_started(&task.session))
            .then(|| anyhow!("`{name}` is a task of backlog {list}, and has not started. {advice}"))
    })
}

/// By its id, its name, its file or the start of its id. Of several, the one of this repository is meant.
fn find(store: &Store, wanted: Option<&str>, cwd: &Path) -> Result<BacklogDir> {
    let file = wanted.and_then(|wanted| cwd.join(wanted).canonicalize().ok());
    let is_wanted = |(folder, backlog): &(BacklogDir, Result<Backlog>)| {
        let Some(wanted) = wanted.map(str::trim) else { return true };
        let is_named =
            |it: &Backlog| it.name.eq_ignore_ascii_case(wanted) || (file.is_some() && it.file == file);
        (!wanted.is_empty() && folder.id.starts_with(wanted)) || backlog.as_ref().is_ok_and(is_named)
    };
    let is_here =
        |backlog: &Result<Backlog>| backlog.as_ref().is_ok_and(|it| cwd.starts_with(&it.repository));
    let mut found: Vec<_> = all(store).into_iter().filter(is_wanted).collect();
    if found.iter().any(|(_, backlog)| is_here(backlog)) {
        found.retain(|(_, backlog)| is_here(backlog));
    } else if wanted.is_none() && found.len() > 1 {
        bail!("There is no backlog here. Name one that `fleetsh backlog list` shows");
    }
    match (&found[..], wanted) {
        ([(folder, _)], _) => Ok(folder.clone()),
        ([], Some(wanted)) => bail!("There is no backlog `{wanted}`. `fleetsh backlog list` shows them"),
        ([], None) => bail!("There are no backlogs"),
        _ => {
            let name = |(folder, backlog): &(BacklogDir, Result<Backlog>)| {
                format!(
                    "{} ({})",
                    folder.id,
                    backlog.as_ref().map_or("unreadable".to_owned(), |it| one_line(&it.name))
                )
            };
            bail!(
                "That could be any of {}. Name one by its id",
                listed(&found.iter().map(name).collect::<Vec<_>>(), 8)
            )
        }
    }
}

/// What starts this task's session. `of_backlog` has the backlog's folder and environment.
fn launcher_for(task: &Task, backlog: &Backlog, of_backlog: &Launcher) -> Launcher {
    let common = SessionFlags::from(backlog.flags.clone());
    // A model and an effort are one agent's own.
    let has_common_agent = task
        .agent
        .as_ref()
        .is_none_or(|own| common.agent.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(own)));
    let flags = SessionFlags {
        agent: task.agent.clone().or(common.agent),
        model: task.model.clone().or(if has_common_agent { common.model } else { None }),
        effort: if has_common_agent { common.effort } else { None },
        name: Some(task.name.clone()),
        base: Some(format!("refs/heads/{}", backlog.branch)),
        land: backlog.route == Route::Land,
        pr: backlog.route != Route::Land,
        ..common
    };
    Launcher { flags, trusted_digest: backlog.trusted_digest.clone(), ..of_backlog.clone() }
}
