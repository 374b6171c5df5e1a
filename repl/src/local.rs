//! Slash commands that a client answers by itself, with no host.

use crate::{
    backlog::command::Command,
    client::{SessionFlags, launch::Launcher},
    fleet::ledger::Report,
    offers, rewind, schedule,
    schedule::Outcome,
    store::SessionDir,
    terminal, transcript,
    workspace::diff::{self, Style},
};
use anyhow::{Context, Result};
use fleetsh_shared::{
    command::{
        Verb,
        flags::{self, shell_word},
        table,
    },
    format::Row,
    model::Refusal,
    tasks::recurrence,
    text::{first_word, fit, one_line},
    view::transcript::Cell,
};
use std::{fs::File, io::Write, path::Path};

const USAGE_DAYS: u16 = 7;
const CRON_FIELDS: usize = 5;
const SCHEDULE_FLAGS: &[&str] = &["--if", "--on-change", "--name"];

/// `None` for a command that is the session's to answer.
pub fn answer(
    verb: Verb,
    argument: &str,
    launcher: &Launcher,
    session: Option<&SessionDir>,
) -> Result<Option<String>> {
    let started = || session.context("There is no conversation yet");
    Ok(Some(match verb {
        Verb::Help => table::help(),
        Verb::Usage => {
            let own =
                session.map(SessionDir::load).transpose()?.map(|session| session.describe_usage() + "\n\n");
            own.unwrap_or_default() + &Report::of_last(&launcher.store, USAGE_DAYS)?.text()
        }
        Verb::Diff => {
            let diff =
                session.map(|folder| diff::of(folder, Style::Readable)).transpose()?.unwrap_or_default();
            let text = diff.text();
            if text.is_empty() { "Nothing has changed.".to_owned() } else { text }
        }
        Verb::Model if argument.is_empty() => list_models(launcher, session.map(SessionDir::row).as_ref())?,
        Verb::Export => export(started()?, argument, &launcher.context.cwd)?,
        Verb::Rewind if argument.is_empty() => {
            rewind::list(started()?, terminal::size().cols.into())?
                + "\n/rewind TURN goes back to after that turn, and /rewind 0 to the start."
        }
        Verb::Rewind => rewind::rewind(started()?, argument)?,
        Verb::Fork => rewind::fork(started()?, Some(argument).filter(|turn| !turn.is_empty()))?.1,
        Verb::Schedule => run_schedule_command(argument, launcher)?,
        Verb::Backlog => run_backlog_command(argument, launcher)?,
        _ => return Ok(None),
    }))
}

fn list_models(launcher: &Launcher, row: Option<&Row>) -> Result<String> {
    let current =
        row.map_or(launcher.flags.model.as_ref(), |row| row.model.as_ref().or(row.facts.model.as_ref()));
    let models = offers::Source::of(launcher, row)?.offers().models;
    let width = models.iter().map(|model| model.name.len()).max().unwrap_or(0);
    let lines = models.iter().map(|model| {
        format!(
            "\n{}",
            fit(
                &format!("  {:<width$}  {}", one_line(&model.name), one_line(&model.about)),
                terminal::size().cols.into()
            )
        )
    });
    Ok(format!(
        "Model: {}. /model NAME sets it.{}",
        current.map_or("the agent's own default", |it| it),
        lines.collect::<String>()
    ))
}

/// It never replaces a file.
fn export(session: &SessionDir, argument: &str, folder: &Path) -> Result<String> {
    let name = one_line(&session.row().name);
    let blocks: Vec<String> = transcript::cells_of(session)?.iter().filter_map(Cell::markdown).collect();
    let given = if argument.starts_with(['\'', '"']) { shell_word(argument)?.0 } else { argument.to_owned() };
    let mut path =
        given.strip_prefix("~/").map_or_else(|| folder.join(&given), |rest| session.store.home.join(rest));
    if path.is_dir() {
        let stem = name.replace('/', "-");
        let names =
            [format!("{stem}.md")].into_iter().chain((2..).map(|number| format!("{stem}-{number}.md")));
        path = names
            .map(|name| path.join(name))
            .find(|path| path.symlink_metadata().is_err())
            .unwrap_or_default();
    }
    let written =
        File::create_new(&path).and_then(|mut file| writeln!(file, "# {name}\n\n{}", blocks.join("\n\n")));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    Ok(format!("Wrote {}.", path.strip_prefix(folder).unwrap_or(&path).display()))
}

fn run_backlog_command(argument: &str, launcher: &Launcher) -> Result<String> {
    let command = Command::from_line(argument)?;
    if command.waits() {
        return Err(Refusal::usage("--wait is for `fleetsh backlog`. Here, ← shows its progress.").into());
    }
    // These are about the prompt's own session.
    let flags = SessionFlags {
        name: None,
        no_worktree: false,
        land: false,
        after: Vec::new(),
        ..launcher.flags.clone()
    };
    Ok(command.run(&Launcher { flags, ..launcher.clone() }, None)?.text)
}

fn run_schedule_command(argument: &str, launcher: &Launcher) -> Result<String> {
    let (word, rest) = first_word(argument);
    let text = match word.to_lowercase().as_str() {
        "" | "list" => return schedule::list(&launcher.store),
        "run" => {
            return Ok(match schedule::run_now(&launcher.store, rest)? {
                Outcome::Session(id) => id.to_string(),
                Outcome::Backlog { words, .. } | Outcome::Skipped(words) => words,
            });
        }
        "rm" | "cancel" => return schedule::remove(&launcher.store, rest),
        "add" => rest,
        _ => argument,
    };
    let before = flags::split("/schedule", SCHEDULE_FLAGS, text)?;
    let text = before.rest;
    let (cron, line) = if text.starts_with(['\'', '"', '@']) {
        shell_word(text)?
    } else if let Some(found) = recurrence::leading_cron(text)? {
        found
    } else if !text.starts_with(|c: char| c.is_ascii_digit() || c == '*') {
        recurrence::trailing_cron(text).ok_or_else(|| {
            Refusal::usage(
                "Say when it repeats, as in: /schedule every weekday at 9am LINE. For one time, use /remind.",
            )
        })?
    } else {
        let line = (0..CRON_FIELDS).fold(text, |rest, _| first_word(rest).1);
        (text[..text.len() - line.len()].trim().to_owned(), line)
    };
    let after = flags::split("/schedule", SCHEDULE_FLAGS, line)?;
    let value = |wanted| {
        before
            .given
            .iter()
            .chain(&after.given)
            .rfind(|(flag, _)| *flag == wanted)
            .map(|(_, value)| value.clone())
    };
    let flags =
        SessionFlags { name: value("--name").or(launcher.flags.name.clone()), ..launcher.flags.clone() };
    schedule::add(
        &Launcher { flags, ..launcher.clone() },
        cron,
        after.rest.to_owned(),
        schedule::gate_of(value("--if"), value("--on-change"))?,
    )
}
