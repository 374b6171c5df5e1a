//! What the shells' completions offer. It is read from the command line's own grammar, so the two agree.

use super::grammar::{Cli, LineFlags};
use crate::{
    backlog,
    client::{SessionFlags, launch::Launcher},
    fleet,
    offers::Source,
    schedule,
    settings::Settings,
    store::Store,
};
use anyhow::Result;
use clap::{Arg, Command, CommandFactory};
use fleetsh_shared::{command::table, format::Row, model::Mode, text::one_line, view::rows::label};
use rustyline::completion::FilenameCompleter;
use std::collections::BTreeSet;

/// Tells the shell to complete a path by itself.
const PATHS: &str = ":paths";

type Candidates = Vec<(String, String)>;

fn bare<T: ToString>(words: impl IntoIterator<Item = T>) -> Candidates {
    words.into_iter().map(|word| (word.to_string(), String::new())).collect()
}

fn slash_commands() -> Candidates {
    table::COMMANDS.iter().map(|entry| (entry.name.to_owned(), entry.about.to_owned())).collect()
}

fn values(store: &Store, argument: &Arg, current: &str) -> Candidates {
    let settings = || Settings::load(store, None).unwrap_or_default();
    match argument.get_id().as_str() {
        "id" | "resume" | "after" => {
            let rows = fleet::list(store);
            let is_usable = |name: &str| {
                name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
                    && rows.iter().filter(|row| row.name == name).count() == 1
            };
            let handle = |row: &fleetsh_shared::format::Row| {
                if is_usable(&row.name) && row.name.starts_with(current) {
                    row.name.clone()
                } else {
                    row.id.to_string()
                }
            };
            rows.iter().map(|row| (handle(row), label(row))).collect()
        }
        "schedule" => schedule::all(store).into_iter().flatten().map(|it| (it.id, it.line)).collect(),
        "backlog" => backlog::all(store)
            .into_iter()
            .filter_map(|(folder, it)| Some((folder.id, it.ok()?.name)))
            .collect(),
        "agent" => bare(settings().agents.keys()),
        "host" => bare(settings().hosts.keys()),
        "permission_mode" => bare(Mode::ALL.map(Mode::name)),
        "line" if current.starts_with('/') => slash_commands(),
        "dir" | "file" | "cwd" | "add_dir" | "plugin_dir" | "settings" | "mcp_config" => bare([PATHS]),
        _ => bare(argument.get_possible_values().iter().map(|value| value.get_name())),
    }
}

fn offers(store: &Store, mut command: &Command, before: &[String], current: &str) -> Candidates {
    let (mut place, mut awaited): (usize, Option<&Arg>) = (0, None);
    for word in before {
        let flag = command.get_arguments().find(|it| {
            it.get_long().is_some_and(|long| *word == format!("--{long}"))
                || it.get_short().is_some_and(|short| *word == format!("-{short}"))
        });
        match (awaited.take(), command.find_subcommand(word)) {
            (Some(_), _) => {}
            (_, Some(verb)) if place == 0 => command = verb,
            _ if word.starts_with('-') => awaited = flag.filter(|flag| flag.get_action().takes_values()),
            _ => place += 1,
        }
    }
    if let Some(argument) = awaited {
        return values(store, argument, current);
    }
    if current.starts_with('-') {
        let flag = |it: &Arg| Some((format!("--{}", it.get_long()?), it.get_help()?.to_string()));
        return command.get_arguments().filter(|it| !it.is_hide_set()).filter_map(flag).collect();
    }
    let verbs = command.get_subcommands().filter(|verb| !verb.is_hide_set() && place == 0);
    let verbs = verbs.map(|verb| {
        (verb.get_name().to_owned(), verb.get_about().map(ToString::to_string).unwrap_or_default())
    });
    verbs
        .chain(
            command
                .get_positionals()
                .nth(place)
                .or(command
                    .get_positionals()
                    .last()
                    .filter(|it| it.get_num_args().is_some_and(|n| n.max_values() > 1)))
                .into_iter()
                .flat_map(|argument| values(store, argument, current)),
        )
        .collect()
}

/// `words` are those after `fleetsh`, the last being the one to complete. Gives a word, a tab and a description on each line.
pub fn candidates(store: &Store, words: &[String]) -> String {
    let (current, before) = words.split_last().map_or(("", words), |(current, before)| (current, before));
    let mut command = Cli::command();
    command.build();
    let matching = offers(store, &command, before, current)
        .into_iter()
        .filter(|(word, _)| word.starts_with(current) || word == PATHS);
    matching.map(|(word, about)| format!("{}\t{}\n", one_line(&word), one_line(&about))).collect()
}

/// For a line in the view, which has no shell to complete its paths. Gives a word on each line.
pub fn for_line(store: &Store, line: &str) -> Result<String> {
    let words: Vec<String> = line.split(' ').map(str::to_owned).collect();
    let (current, before) =
        words.split_last().map_or(("", &words[..]), |(current, before)| (current, before));
    let value_of = |flag: &str| before.iter().skip_while(|word| *word != flag).nth(1);
    let mut grammar = LineFlags::command();
    grammar.build();
    let found: Vec<String> = match offers(store, &grammar, before, current)
        .into_iter()
        .map(|(word, _)| word)
        .collect::<Vec<_>>()
    {
        _ if before.last().is_some_and(|word| word == "--model") => {
            let flags = SessionFlags { agent: value_of("--agent").cloned(), ..SessionFlags::default() };
            Source::of(&Launcher::here(store, flags)?, None)?
                .offers()
                .models
                .into_iter()
                .map(|model| model.name)
                .collect()
        }
        words if words == [PATHS] && current.is_empty() => {
            let short = |row: &Row| {
                row.home()
                    .strip_prefix(&*store.home.to_string_lossy())
                    .map_or(row.home().to_owned(), |rest| format!("~{rest}"))
            };
            fleet::list(store).iter().map(short).collect::<BTreeSet<_>>().into_iter().collect()
        }
        words if words == [PATHS] => {
            let wants_folder = before.last().is_some_and(|word| word.ends_with("dir") || word == "--cwd");
            let paths = FilenameCompleter::new()
                .complete_path(current, current.len())?
                .1
                .into_iter()
                .map(|path| path.replacement);
            paths.filter(|path| path.ends_with('/') || !wants_folder).collect()
        }
        words => words,
    };
    Ok(found.iter().filter(|word| word.starts_with(current)).map(|word| one_line(word) + "\n").collect())
}
