//! Slash commands that a client answers by itself, with no host.

use crate::{
    client::launch::Launcher,
    fleet::ledger::Report,
    schedule,
    store::SessionDir,
    workspace::diff::{self, Style},
};
use anyhow::Result;
use fleetsh_shared::{
    command::{Verb, flags::shell_word, table},
    text::first_word,
};

const USAGE_DAYS: u16 = 7;
const CRON_FIELDS: usize = 5;

/// `None` for a command that is the session's to answer.
pub fn answer(
    verb: Verb,
    argument: &str,
    launcher: &Launcher,
    session: Option<&SessionDir>,
) -> Result<Option<String>> {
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
        Verb::Schedule => run_schedule_command(argument, launcher)?,
        _ => return Ok(None),
    }))
}

fn run_schedule_command(argument: &str, launcher: &Launcher) -> Result<String> {
    let (word, rest) = first_word(argument);
    let text = match word.to_lowercase().as_str() {
        "" | "list" => return schedule::list(&launcher.store),
        "run" => return schedule::run_now(&launcher.store, rest),
        "rm" | "cancel" => return schedule::remove(&launcher.store, rest),
        "add" => rest,
        _ => argument,
    };
    let (cron, line) = if text.starts_with(['\'', '"', '@']) {
        shell_word(text)?
    } else {
        let line = (0..CRON_FIELDS).fold(text, |rest, _| first_word(rest).1);
        (text[..text.len() - line.len()].trim().to_owned(), line)
    };
    schedule::add(launcher, cron, line.to_owned())
}
