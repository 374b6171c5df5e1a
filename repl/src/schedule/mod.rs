//! Cron schedules. Each of a schedule's runs is a fresh session, or gives a list to a backlog.

mod file;
mod gate;
pub mod runner;
mod start;

pub use file::all;
pub use start::Outcome;

use crate::{
    backlog::command::Giving,
    client::launch::Launcher,
    fleet,
    id::new_id,
    store::{Store, files},
    verify::ProjectOnDisk,
    workspace::Git,
};
use anyhow::{Context, Result, bail, ensure};
use chrono::{Local, Utc};
use fleetsh_shared::{
    command::{Line, Verb},
    format::schedule::{Run, Schedule, ScheduleGate},
    goal::command::GoalCommand,
    model::{DAY_AND_TIME, Refusal, Time},
    tasks::{cron::Cron, recurrence, timetable::Trigger},
    text::one_line,
    view::rows::label,
};

const MAX_SCHEDULES: usize = 500;
const TIMES_SHOWN: usize = 3;
const RUNS_SHOWN: usize = 5;

fn local(at: Time) -> String {
    at.with_timezone(&Local).format(DAY_AND_TIME).to_string()
}

/// Refuses now what would fail at every run.
fn check_line(launcher: &Launcher, line: &str, gate: Option<&ScheduleGate>) -> Result<()> {
    let (settings, agent) = launcher.check()?;
    let project = ProjectOnDisk::new(&launcher.context, &launcher.context.cwd, &settings);
    if let Some(command) = gate.map(|gate| gate.command().to_owned()) {
        ensure!(!command.trim().is_empty(), Refusal::usage("--if and --on-change need a command."));
        project.check_programs(&command)?;
    }
    match Line::parse(line) {
        Line::Shell(command) if !command.is_empty() => return Ok(()),
        Line::Slash(Verb::Goal, argument)
            if matches!(GoalCommand::parse(argument, &project)?, GoalCommand::Set { .. }) => {}
        _ if let Some(giving) = start::giving_of(line)? => check_list(launcher, giving, gate)?,
        Line::Prompt(_) => settings.installed(agent.as_deref(), &launcher.context).map(drop)?,
        _ => {
            return Err(Refusal::usage(
                "A schedule runs a prompt, a !command, a /goal with its condition or a /backlog with its file.",
            )
            .into());
        }
    }
    launcher.require_trust()
}

/// The list itself may be empty or missing until a run.
fn check_list(launcher: &Launcher, giving: Giving, gate: Option<&ScheduleGate>) -> Result<()> {
    if giving.is_piped() && gate.is_none() {
        return Err(Refusal::usage(
            "`/backlog -` reads what the command of --if or --on-change prints, and there is none.",
        )
        .into());
    }
    Git::find(&launcher.context.cwd)
        .context("A backlog needs a git repository, and this folder is not in one")?;
    launcher.with_flags(giving.flags)?.check().map(drop)
}

/// The flags that give a schedule its gate.
pub fn gate_of(only_if: Option<String>, on_change: Option<String>) -> Result<Option<ScheduleGate>, Refusal> {
    match (only_if, on_change) {
        (Some(_), Some(_)) => Err(Refusal::usage("A schedule takes --if or --on-change, not both.")),
        (Some(command), _) => Ok(Some(ScheduleGate::If { command })),
        (_, command) => Ok(command.map(|command| ScheduleGate::OnChange { command, seen: None })),
    }
}

pub fn add(launcher: &Launcher, when: String, line: String, gate: Option<ScheduleGate>) -> Result<String> {
    let cron = match recurrence::leading_cron(&when)? {
        Some((cron, "")) => cron,
        Some((_, rest)) => bail!(Refusal::usage(format!("In `{when}`, `{rest}` is not understood."))),
        None => when,
    };
    let (store, context, times) = (&launcher.store, &launcher.context, cron.parse::<Cron>()?);
    fleet::refuse_agents(store, std::process::id(), "add schedules")?;
    check_line(launcher, &line, gate.as_ref())?;
    ensure!(
        all(store).len() < MAX_SCHEDULES,
        "There are {MAX_SCHEDULES} schedules already, which is the most"
    );
    let after = |at: &Time| times.next_after(&at.with_timezone(&Local));
    let upcoming: Vec<Time> = std::iter::successors(after(&Utc::now()), after).take(TIMES_SHOWN).collect();
    let mut schedule = Schedule {
        id: new_id(),
        cron,
        line,
        cwd: context.cwd.clone(),
        next_at: upcoming.first().copied(),
        runs: Vec::new(),
        flags: launcher.flags.clone().into(),
        path: context.environment.get("PATH").unwrap_or_default().to_owned(),
        trusted_digest: launcher.trusted_digest.clone(),
        gate,
        secrets: Default::default(),
    };
    file::hide_secrets(&mut schedule, &context.environment);
    files::write_environment(&file::environment_file(store, &schedule.id)?, &context.environment)?;
    file::create(store, &schedule)?;
    runner::ensure_running(store)?;
    let upcoming: Vec<String> = upcoming.into_iter().map(local).collect();
    Ok(format!("{}\nNext runs:\n  {}", schedule.id, upcoming.join("\n  ")))
}

pub fn run_now(store: &Store, wanted: &str) -> Result<Outcome> {
    fleet::refuse_agents(store, std::process::id(), "run schedules")?;
    runner::fire(store, &file::find(store, wanted)?.id, Trigger::Manual)
}

pub fn remove(store: &Store, wanted: &str) -> Result<String> {
    let id = file::find(store, wanted)?.id;
    file::remove(store, &id)?;
    Ok(format!("Removed {id}."))
}

pub fn list_as_json(store: &Store) -> Result<String> {
    Ok(serde_json::to_string(&all(store).into_iter().collect::<Result<Vec<_>>>()?)?)
}

pub fn list(store: &Store) -> Result<String> {
    let schedules = all(store);
    if schedules.is_empty() {
        return Ok("There are no schedules.".to_owned());
    }
    runner::ensure_running(store)?;
    let entry = |schedule: Result<Schedule>| {
        schedule.map_or_else(|error| format!("{error:#}"), |it| describe(store, &it))
    };
    Ok(schedules.into_iter().map(entry).collect::<Vec<_>>().join("\n"))
}

fn describe(store: &Store, schedule: &Schedule) -> String {
    let (folder, next) = (schedule.cwd.to_string_lossy(), schedule.next_at.map_or("never".to_owned(), local));
    let mut lines = vec![
        format!("{}  {}  {}", schedule.id, schedule.cron, one_line(&schedule.line)),
        format!("    in {}, next {next}", one_line(&folder)),
    ];
    lines.extend(schedule.gate.iter().map(|gate| {
        let when = if matches!(gate, ScheduleGate::If { .. }) { "if" } else { "on a change of" };
        format!("    {when}: {}", one_line(gate.command()))
    }));
    for run in schedule.runs.iter().rev().take(RUNS_SHOWN) {
        lines.push(format!("    {}  {}", local(run.at), one_line(&result_of(store, run))));
    }
    lines.join("\n")
}

fn result_of(store: &Store, run: &Run) -> String {
    match run.session.as_ref().map(|id| store.session(id)) {
        None => run.problem.clone().unwrap_or_default(),
        Some(folder) if files::is_locked(&runner::starting_lock(store, &folder.id)) => {
            format!("{} starting", folder.id)
        }
        Some(folder) if folder.path.exists() => format!("{} {}", folder.id, label(&folder.row())),
        Some(folder) => format!("{} removed", folder.id),
    }
}
