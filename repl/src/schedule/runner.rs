//! The one small process that starts scheduled runs. It exits when there are no schedules.

use super::{Run, Schedule, all, environment_file, file_of, lock};
use crate::{
    client::launch::{Launcher, Manner},
    fleet::feed::Bell,
    process::{self, Place},
    store::{Store, environment::Environment, files, new_id},
};
use anyhow::{Context, Result, anyhow};
use chrono::{Local, Utc};
use fleetsh_shared::{schedule::cron::Cron, span::Span};
use std::time::Duration;

const RUNS_KEPT: usize = 50;

pub fn ensure_running(store: &Store) -> Result<()> {
    let _schedules = lock(store)?;
    match files::try_lock(&store.folder("locks")?.join("scheduler"))? {
        Some(lock) if !all(store).is_empty() => {
            process::spawn_detached(&["scheduler"], lock, files::create(&store.state.join("scheduler.log"))?)
        }
        _ => Ok(()),
    }
}

/// Its stdin is the lock that makes it the only one.
pub fn run(store: &Store) -> Result<()> {
    process::detach_self()?;
    let bell = Bell::on(store.folder("schedules")?);
    while store.state.exists() {
        let turn = lock(store)?;
        let schedules: Vec<Schedule> = all(store).into_iter().flatten().collect();
        if schedules.is_empty() {
            // Given up first, so that whoever adds the next schedule starts a new scheduler.
            return Ok(nix::unistd::dup2_stdin(std::fs::File::open("/dev/null")?)?);
        }
        drop(turn);
        let now = Utc::now();
        for id in schedules.iter().filter(|it| it.next_at.is_some_and(|at| at <= now)).map(|it| it.id.clone())
        {
            // A slow set-up command must not make the other schedules late.
            let store = store.clone();
            std::thread::spawn(move || {
                fire(&store, &id, true).inspect_err(|error| eprintln!("{id}: {error:#}"))
            });
        }
        let soonest = schedules.iter().filter_map(|it| it.next_at).filter(|at| *at > now).min();
        bell.wait(
            soonest.map_or(Duration::MAX, |at| Span::between(now, at).duration() + Duration::from_millis(1)),
        );
    }
    Ok(())
}

fn update<T>(
    store: &Store,
    id: &str,
    change: impl FnOnce(&mut Schedule) -> Result<T>,
) -> Result<(Schedule, T)> {
    let (_lock, path) = (lock(store)?, file_of(store, id)?);
    let mut schedule: Schedule = files::read_json(&path)?.context("the schedule has been removed")?;
    let value = change(&mut schedule)?;
    schedule.runs.drain(..schedule.runs.len().saturating_sub(RUNS_KEPT));
    files::write_json(&path, &schedule)?;
    Ok((schedule, value))
}

/// Starts a run, and gives its session's id. The run is recorded first, so a crash cannot repeat it,
/// and times that were missed merge into it.
pub fn fire(store: &Store, id: &str, is_by_clock: bool) -> Result<String> {
    let now = Utc::now();
    let (schedule, session) = update(store, id, |schedule| {
        if is_by_clock {
            schedule.next_at.filter(|at| *at <= now).context("this run has been started already")?;
            schedule.next_at = schedule.cron.parse::<Cron>()?.next_after(&now.with_timezone(&Local));
        }
        let last =
            schedule.runs.iter().rev().find_map(|run| run.session.as_ref()).map(|id| store.session(id).row());
        let session = last.filter(|row| row.pending).map_or_else(
            || Ok(new_id()),
            |row| Err(format!("skipped: its last run, {}, is not finished", row.id)),
        );
        // A run that never ends would otherwise be pushed out of the history by its skips.
        schedule.runs.pop_if(|run| session.is_err() && run.problem.as_ref() == session.as_ref().err());
        schedule.runs.push(Run { at: now, session: session.clone().ok(), problem: session.clone().err() });
        Ok(session)
    })?;
    let session = session.map_err(|why| anyhow!(why))?;
    let environment = Environment::load(&environment_file(store, id)?)
        .unwrap_or_else(|| Environment::of_login_shell().with("PATH", &schedule.path));
    let launcher = Launcher {
        store: store.clone(),
        flags: schedule.flags,
        place: Place { cwd: schedule.cwd, environment },
        trusted_digest: schedule.trusted_digest,
    };
    if let Err(error) = launcher.start_in_background(
        Some(session.clone()),
        &schedule.line,
        Manner::Scheduled,
        schedule.line.trim_start().starts_with('!'),
    ) {
        update(store, id, |schedule| {
            let run = schedule
                .runs
                .iter_mut()
                .rfind(|run| run.session.as_ref() == Some(&session))
                .context("the run is not in the history")?;
            (run.session, run.problem) = (None, Some(format!("failed: {error:#}")));
            Ok(())
        })?;
        return Err(error);
    }
    Ok(session)
}
