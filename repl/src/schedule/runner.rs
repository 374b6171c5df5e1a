//! The one small process that starts scheduled runs. It exits when there are no schedules.

use super::{
    file,
    start::{Outcome, start},
};
use crate::{
    id::new_id,
    process::{self, Environment},
    store::{ChangeListener, Store, files},
};
use anyhow::{Result, bail};
use chrono::{FixedOffset, Local, Utc};
use fleetsh_shared::{
    format::{self, schedule::Schedule},
    model::{SessionId, Span, Time},
    tasks::timetable::{Decision, Timetable, Trigger},
};
use std::{collections::HashMap, path::PathBuf, time::Duration};

pub fn ensure_running(store: &Store) -> Result<()> {
    if file::all(store).is_empty() {
        return Ok(());
    }
    let _schedules = file::lock(store)?;
    match files::try_lock(&store.folder("locks")?.join(format!("scheduler-{}", format::VERSION)))? {
        Some(lock) if file::all(store).iter().any(Result::is_ok) => {
            // An earlier release's scheduler may still run. It exits once it can read no schedule.
            file::migrate_all(store)?;
            process::spawn_detached(&["scheduler"], lock, files::create(&store.state.join("scheduler.log"))?)
        }
        _ => Ok(()),
    }
}

/// Its stdin is the lock that makes it the only one.
pub fn run(store: &Store) -> Result<()> {
    process::detach_self()?;
    let changes = ChangeListener::on(store.folder("schedules")?);
    let (mut environments, started, mut zone) = (HashMap::new(), Utc::now(), Vec::new());
    while store.state.exists() {
        let offsets = offsets_in_year_from(started);
        if offsets != zone {
            zone = offsets;
            for Schedule { id, .. } in file::all(store).into_iter().flatten() {
                if let Err(error) = update_timetable(store, &id, |it| it.follow_zone(&Local::now())) {
                    remark!("{id}: {error:#}");
                }
            }
        }
        let schedules_lock = file::lock(store)?;
        let schedules: Vec<Schedule> = file::all(store).into_iter().flatten().collect();
        if schedules.is_empty() {
            // Its own lock goes first, so that whoever adds the next schedule starts a new scheduler.
            return process::release_lock();
        }
        drop(schedules_lock);
        for schedule in &schedules {
            // If this fails, the run gets the login shell's environment.
            let _ = keep_environment(&schedule.id, &mut environments);
        }
        let now = Utc::now();
        let soonest = schedules.iter().filter_map(|it| it.next_at).filter(|at| *at > now).min();
        for Schedule { id, .. } in schedules.into_iter().filter(|it| it.next_at.is_some_and(|at| at <= now)) {
            // A slow set-up command must not make the other schedules late.
            let store = Store::locate()?;
            std::thread::spawn(move || {
                fire(&store, &id, Trigger::Clock).inspect_err(|error| remark!("{id}: {error:#}"))
            });
        }
        changes.wait(
            soonest.map_or(Duration::MAX, |at| Span::between(now, at).duration() + Duration::from_millis(1)),
        );
    }
    Ok(())
}

/// They differ if the machine's time zone does.
fn offsets_in_year_from(start: Time) -> Vec<FixedOffset> {
    (0..53).map(|week| *(start + Span::days(7 * week)).with_timezone(&Local).offset()).collect()
}

/// Remembers a schedule's environment, and stores it again if a logout has emptied the runtime directory.
fn keep_environment(id: &str, known: &mut HashMap<String, Environment>) -> Result<()> {
    let path = file::environment_file(&Store::locate()?, id)?;
    match known.get(id) {
        Some(environment) if !path.exists() => files::write_environment(&path, environment)?,
        Some(_) => {}
        None => known.extend(files::read_environment(&path).map(|environment| (id.to_owned(), environment))),
    }
    Ok(())
}

/// Locked from the moment that a run is recorded until its session has taken its line.
pub(super) fn starting_lock(store: &Store, session: &SessionId) -> PathBuf {
    store.state.join("locks").join(format!("starting-{session}"))
}

/// Starts a run. The run is recorded first, so that a crash cannot repeat it.
pub fn fire(store: &Store, id: &str, trigger: Trigger) -> Result<Outcome> {
    let session = SessionId::from(new_id());
    store.folder("locks")?;
    let _starting = files::lock(&starting_lock(store, &session))?;
    let started = record_and_start(store, id, trigger, &session);
    std::fs::remove_file(starting_lock(store, &session))?;
    started
}

fn record_and_start(store: &Store, id: &str, trigger: Trigger, session: &SessionId) -> Result<Outcome> {
    let is_unfinished =
        |run: &SessionId| files::is_locked(&starting_lock(store, run)) || store.session(run).row().pending;
    match update_timetable(store, id, |it| it.trigger(trigger, &Local::now(), session, is_unfinished))? {
        (_, Decision::NotDue) => bail!("this run has been started already"),
        (_, Decision::Skip(why)) => bail!(why),
        (schedule, Decision::Start) => {
            let outcome = start(store, &schedule, session);
            let why = match &outcome {
                Ok(Outcome::Session(_)) => return outcome,
                Ok(Outcome::Backlog { words, .. } | Outcome::Skipped(words)) => words.clone(),
                Err(error) => format!("failed: {error:#}"),
            };
            update_timetable(store, id, |it| it.note_no_session(session, &why))?;
            outcome
        }
    }
}

fn update_timetable<T>(
    store: &Store,
    id: &str,
    change: impl FnOnce(&mut Timetable) -> T,
) -> Result<(Schedule, T)> {
    file::update(store, id, |schedule| {
        let mut timetable = Timetable::from_stored(schedule)?;
        let value = change(&mut timetable);
        timetable.store_in(schedule);
        Ok(value)
    })
}
