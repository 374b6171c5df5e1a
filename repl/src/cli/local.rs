//! Slash commands that a client answers by itself, with no host.

use super::ScheduleVerb;
use crate::{client::launch::Launcher, fleet::ledger::Report, schedule, store::Folder, workspace};
use anyhow::Result;
use fleetsh_shared::{
    Refusal,
    command::{Verb, flags::shell_word, table},
    text::first_word,
};

/// `None` for a command that is the session's to answer.
pub fn answer(
    verb: Verb,
    argument: &str,
    launcher: &Launcher,
    session: Option<&Folder>,
) -> Result<Option<String>> {
    Ok(Some(match (verb, session) {
        (Verb::Help, _) => table::help(),
        (Verb::Usage, _) => {
            let own = session.map(Folder::load).transpose()?.map(|session| session.describe_usage() + "\n\n");
            own.unwrap_or_default() + &Report::of_last(&launcher.store, 7).text()
        }
        (Verb::Diff, Some(folder)) => Some(workspace::diff(folder, &folder.load()?.spec)?)
            .filter(|diff| !diff.is_empty())
            .unwrap_or("Nothing has changed.".to_owned()),
        (Verb::Diff, None) => "Nothing has changed.".to_owned(),
        (Verb::Schedule, _) => schedule::obey(schedule_verb(argument, launcher)?, launcher)?,
        _ => return Ok(None),
    }))
}

fn schedule_verb(argument: &str, launcher: &Launcher) -> Result<ScheduleVerb, Refusal> {
    let (word, rest) = first_word(argument);
    let text = match word.to_lowercase().as_str() {
        "" | "list" => return Ok(ScheduleVerb::List { json: false }),
        "run" => return Ok(ScheduleVerb::Run { schedule: rest.to_owned() }),
        "rm" | "cancel" => return Ok(ScheduleVerb::Rm { schedule: rest.to_owned() }),
        "add" => rest,
        _ => argument,
    };
    let (cron, line) = if text.starts_with(['\'', '"', '@']) {
        shell_word(text)?
    } else {
        let line = (0..5).fold(text, |rest, _| first_word(rest).1);
        (text[..text.len() - line.len()].trim().to_owned(), line)
    };
    Ok(ScheduleVerb::Add { cron, line: line.to_owned(), flags: Box::new(launcher.flags.clone()) })
}
