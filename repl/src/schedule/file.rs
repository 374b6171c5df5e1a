//! Schedules on the disk: a file for each.

use crate::{
    process::Environment,
    store::{
        Secrets, Store,
        files::{self, Durability},
    },
};
use anyhow::{Context, Result, bail};
use fleetsh_shared::format::schedule::{Schedule, ScheduleFile};
use std::{
    fs::File,
    path::{Path, PathBuf},
};

fn path_of(store: &Store, id: &str) -> Result<PathBuf> {
    Ok(store.folder("schedules")?.join(format!("{id}.json")))
}

/// Where the environment of the shell that added it is kept, until a reboot.
pub fn environment_file(store: &Store, id: &str) -> Result<PathBuf> {
    Ok(store.runtime()?.join(format!("schedule-{id}")))
}

pub fn hide_secrets(schedule: &mut Schedule, environment: &Environment) {
    schedule.secrets = Secrets::of(environment).take_out(schedule.commands_mut());
}

/// The schedule as it was typed.
pub fn with_secrets(schedule: &Schedule, environment: &Environment) -> Result<Schedule> {
    let mut whole = schedule.clone();
    Secrets::of(environment).put_back(&schedule.secrets, whole.commands_mut())?;
    Ok(whole)
}

/// Every change to any schedule is made under this lock.
pub fn lock(store: &Store) -> Result<File> {
    files::lock(&store.folder("locks")?.join("schedules"))
}

fn read(path: &Path) -> Result<Option<Schedule>> {
    files::read_text(path)?.map(|text| Schedule::decode(&text).map_err(files::describe(path))).transpose()
}

fn write(path: &Path, schedule: &Schedule) -> Result<()> {
    files::write_stored(path, &ScheduleFile { schedule: schedule.clone() }, Durability::Synced)
}

/// Stores every schedule in the present format. The caller holds the lock.
pub fn migrate_all(store: &Store) -> Result<()> {
    all(store).into_iter().flatten().try_for_each(|schedule| write(&path_of(store, &schedule.id)?, &schedule))
}

/// One that cannot be read does not hide the others.
pub fn all(store: &Store) -> Vec<Result<Schedule>> {
    files::paths_in(&store.state.join("schedules")).iter().filter_map(|path| read(path).transpose()).collect()
}

/// By its name, or by the start of its id.
pub fn find(store: &Store, wanted: &str) -> Result<Schedule> {
    let has_wanted_id = |id: &str| !wanted.is_empty() && id.starts_with(wanted);
    let (mut found, mut unreadable) = (Vec::new(), None);
    for path in files::paths_in(&store.state.join("schedules")) {
        match read(&path) {
            Ok(Some(it)) if has_wanted_id(&it.id) || it.flags.name.as_deref() == Some(wanted) => {
                found.push(it)
            }
            Err(error) if path.file_stem().is_some_and(|id| has_wanted_id(&id.to_string_lossy())) => {
                return Err(error);
            }
            Err(error) => unreadable = Some(error),
            Ok(_) => {}
        }
    }
    match &found[..] {
        [schedule] => Ok(schedule.clone()),
        [] if let Some(error) = unreadable => {
            Err(error.context(format!("No schedule that can be read is `{wanted}`")))
        }
        [] => bail!("There is no schedule `{wanted}`. `fleetsh schedule list` shows them"),
        _ => bail!("`{wanted}` could be several schedules. Give more of the id"),
    }
}

pub fn create(store: &Store, schedule: &Schedule) -> Result<()> {
    let _lock = lock(store)?;
    write(&path_of(store, &schedule.id)?, schedule)
}

pub fn update<T>(
    store: &Store,
    id: &str,
    change: impl FnOnce(&mut Schedule) -> Result<T>,
) -> Result<(Schedule, T)> {
    let (_lock, path) = (lock(store)?, path_of(store, id)?);
    let mut schedule = read(&path)?.context("the schedule has been removed")?;
    let value = change(&mut schedule)?;
    write(&path, &schedule)?;
    Ok((schedule, value))
}

pub fn remove(store: &Store, id: &str) -> Result<()> {
    let _lock = lock(store)?;
    std::fs::remove_file(path_of(store, id)?)?;
    // A reboot will have removed it already.
    let _ = std::fs::remove_file(environment_file(store, id)?);
    Ok(())
}
