//! Cron schedules: each is a file, and each of its runs is a fresh session.

pub mod runner;

use crate::{
    cli::{ScheduleVerb, SessionFlags},
    client::launch::Launcher,
    store::{Store, files, new_id},
};
use anyhow::{Result, bail, ensure};
use chrono::{Local, Utc};
use fleetsh_shared::{
    Refusal, Time,
    command::{Line, Verb},
    goal,
    schedule::cron::Cron,
    text::one_line,
    view::rows::label,
};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

const MAX_SCHEDULES: usize = 500;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Schedule {
    pub id: String,
    pub cron: String,
    pub line: String,
    pub cwd: PathBuf,
    pub next_at: Option<Time>,
    pub runs: Vec<Run>,
    flags: SessionFlags,
    path: String,
    trusted_digest: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Run {
    pub at: Time,
    pub session: Option<String>,
    /// Why it has no session.
    pub problem: Option<String>,
}

fn file_of(store: &Store, id: &str) -> Result<PathBuf> {
    Ok(store.folder("schedules")?.join(format!("{id}.json")))
}

fn environment_file(store: &Store, id: &str) -> Result<PathBuf> {
    Ok(store.runtime()?.join(format!("schedule-{id}")))
}

fn lock(store: &Store) -> Result<std::fs::File> {
    files::lock(&store.folder("locks")?.join("schedules"))
}

/// One that is corrupt does not hide the others.
pub fn all(store: &Store) -> Vec<Result<Schedule>> {
    files::paths_in(&store.state.join("schedules"))
        .iter()
        .filter_map(|path| files::read_json(path).transpose())
        .collect()
}

fn find(store: &Store, wanted: &str) -> Result<Schedule> {
    let is_wanted = |it: &Schedule| {
        !wanted.is_empty() && (it.id.starts_with(wanted) || it.flags.name.as_deref() == Some(wanted))
    };
    match &all(store).into_iter().flatten().filter(is_wanted).collect::<Vec<_>>()[..] {
        [schedule] => Ok(schedule.clone()),
        [] => bail!("There is no schedule `{wanted}`. `fleetsh schedule list` shows them"),
        _ => bail!("`{wanted}` could be several schedules. Give more of the id"),
    }
}

fn local(at: Time) -> String {
    at.with_timezone(&Local).format("%a %Y-%m-%d %H:%M").to_string()
}

pub fn obey(verb: ScheduleVerb, launcher: &Launcher) -> Result<String> {
    let store = &launcher.store;
    match verb {
        ScheduleVerb::Add { cron, line, flags } => add(&Launcher::here(store, *flags)?, cron, line),
        ScheduleVerb::List { json: true } => {
            Ok(serde_json::to_string(&all(store).into_iter().collect::<Result<Vec<_>>>()?)?)
        }
        ScheduleVerb::List { .. } if all(store).is_empty() => Ok("There are no schedules.".to_owned()),
        ScheduleVerb::List { .. } => {
            runner::ensure_running(store)?;
            Ok(all(store)
                .iter()
                .map(|it| it.as_ref().map_or_else(|error| format!("{error:#}"), |it| it.describe(store)))
                .collect::<Vec<_>>()
                .join("\n"))
        }
        ScheduleVerb::Run { schedule } => runner::fire(store, &find(store, &schedule)?.id, false),
        ScheduleVerb::Rm { schedule } => {
            let _lock = lock(store)?;
            let id = find(store, &schedule)?.id;
            std::fs::remove_file(file_of(store, &id)?)?;
            // A reboot will have removed it already.
            let _ = std::fs::remove_file(environment_file(store, &id)?);
            Ok(format!("Removed {id}."))
        }
    }
}

fn add(launcher: &Launcher, cron: String, line: String) -> Result<String> {
    let (store, place, times) = (&launcher.store, &launcher.place, cron.parse::<Cron>()?);
    match Line::parse(&line) {
        Line::Slash(Verb::Goal, argument)
            if matches!(
                goal::order::Order::parse(argument, &|word| place
                    .environment
                    .find(word, &place.cwd)
                    .is_some())?,
                goal::order::Order::Set(_)
            ) => {}
        Line::Prompt(_) => launcher
            .check()
            .and_then(|(settings, agent)| settings.installed(agent.as_deref(), place).map(drop))?,
        Line::Shell(command) if !command.is_empty() => {}
        _ => {
            return Err(Refusal::usage(
                "A schedule runs a prompt, a !command or a /goal with its condition.",
            )
            .into());
        }
    }
    launcher.check()?;
    launcher
        .trust()?
        .obstacle(&place.cwd)
        .filter(|_| !line.trim_start().starts_with('!'))
        .map_or(Ok(()), |why| Err(Refusal::cannot(why)))?;
    ensure!(
        all(store).len() < MAX_SCHEDULES,
        "There are {MAX_SCHEDULES} schedules already, which is the most"
    );
    let upcoming: Vec<Time> =
        std::iter::successors(Some(Utc::now()), |at| times.next_after(&at.with_timezone(&Local)))
            .skip(1)
            .take(3)
            .collect();
    let schedule = Schedule {
        id: new_id(),
        cron,
        line,
        cwd: place.cwd.clone(),
        next_at: upcoming.first().copied(),
        runs: Vec::new(),
        flags: launcher.flags.clone(),
        path: place.environment.get("PATH").unwrap_or_default().to_owned(),
        trusted_digest: launcher.trusted_digest.clone(),
    };
    place.environment.save(&environment_file(store, &schedule.id)?)?;
    lock(store).and_then(|_lock| files::write_json(&file_of(store, &schedule.id)?, &schedule))?;
    runner::ensure_running(store)?;
    Ok(format!(
        "{}\nNext runs:\n  {}",
        schedule.id,
        upcoming.into_iter().map(local).collect::<Vec<_>>().join("\n  ")
    ))
}

impl Schedule {
    fn describe(&self, store: &Store) -> String {
        let mut lines = vec![format!("{}  {}  {}", self.id, self.cron, one_line(&self.line))];
        lines.push(format!(
            "    in {}, next {}",
            one_line(&self.cwd.to_string_lossy()),
            self.next_at.map_or("never".to_owned(), local)
        ));
        for run in self.runs.iter().rev().take(5) {
            let session = run.session.as_ref().map(|id| store.session(id));
            let result = session.map(|it| {
                format!(
                    "{} {}",
                    it.id,
                    if it.path.exists() { label(&it.row()) } else { "removed".to_owned() }
                )
            });
            lines.push(format!(
                "    {}  {}",
                local(run.at),
                one_line(&run.problem.clone().or(result).unwrap_or_default())
            ));
        }
        lines.join("\n")
    }
}
