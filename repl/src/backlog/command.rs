//! What follows `fleetsh backlog`, or `/backlog`.

use super::{Given, Observer, control, find, give, summary};
use crate::client::{SessionFlags, launch::Launcher};
use anyhow::{Context, Result, anyhow, ensure};
use clap::{Arg, Args, Parser, Subcommand, error::ErrorKind};
use fleetsh_shared::{
    backlog::MAX_LIST_BYTES,
    model::{Refusal, Usd},
};
use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

const MAX_JOBS: i64 = 64;
const EXAMPLE: &str = "\
A list looks like this. Give it again to add its new items.
  - [ ] Split the parser; `npm test` passes (name: parser)
  - [ ] The README covers it (after: parser, agent: NAME, model: NAME)";

/// Some session flags mean something else for a backlog, or nothing.
fn reworded(flag: Arg) -> Arg {
    match flag.get_id().as_str() {
        "name" => flag.help("The backlog's name, if not its file's"),
        "base" => flag.help("Where a new branch starts, or the base for --pr"),
        "pr" => flag.help("Open a pull request for each task, and tend it"),
        "max_turns" => flag.help("The most turns that each task may take"),
        "max_budget_usd" => flag.help("The most dollars that all of its tasks may spend"),
        "worktree" | "no_worktree" | "land" | "after" => flag.hide(true),
        _ => flag,
    }
}

#[derive(Debug, Clone, Parser)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true, mut_args = reworded, after_help = EXAMPLE)]
pub struct Command {
    #[command(subcommand)]
    pub verb: Option<Verb>,
    #[command(flatten)]
    pub giving: Giving,
}

#[derive(Debug, Clone, Default, PartialEq, Args)]
pub struct Giving {
    /// A Markdown task list, or issues as JSON; - is stdin
    #[arg(id = "file", value_name = "FILE")]
    pub file: Option<PathBuf>,
    /// Land on this branch, and not on a new one named for the file
    #[arg(long, value_name = "BRANCH", conflicts_with = "pr")]
    pub onto: Option<String>,
    /// How many tasks work at once; 4 if left out
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_JOBS))]
    pub jobs: Option<u16>,
    /// Show its progress until it ends. Exits 0 if all landed, else 4
    #[arg(long)]
    pub wait: bool,
    /// Print each task's checks and the order, and start nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub flags: SessionFlags,
    /// For a new backlog that has no file to be named for.
    #[arg(skip)]
    pub name_of_pipe: Option<String>,
}

#[derive(Debug, Clone, Args)]
pub struct Which {
    /// Its name, id or file, unless this repository has only one
    #[arg(id = "backlog", value_name = "BACKLOG")]
    pub name: Option<String>,
}

#[derive(Debug, Clone, Subcommand)]
pub enum Verb {
    /// Show how far each backlog has come
    List {
        /// Print them as JSON, with their tasks
        #[arg(long)]
        json: bool,
    },
    /// Show what has landed, what has not and why, and the cost
    Show {
        #[command(flatten)]
        which: Which,
        /// First show its progress until it ends
        #[arg(long)]
        wait: bool,
    },
    /// Stop its agents, and start no more tasks
    Pause(Which),
    /// Go on after a pause, a spent budget or tasks that could not start
    Resume {
        #[command(flatten)]
        which: Which,
        /// How many tasks work at once
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_JOBS))]
        jobs: Option<u16>,
        /// The most dollars that all of its tasks may spend
        #[arg(long, value_name = "USD")]
        max_budget_usd: Option<Usd>,
        /// Then show its progress until it ends
        #[arg(long)]
        wait: bool,
    },
    /// Remove it and its sessions. Its branch stays
    Rm {
        #[command(flatten)]
        which: Which,
        /// Even if a task has work that has not landed
        #[arg(long)]
        force: bool,
    },
}

fn read_bounded(source: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    source.take(MAX_LIST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_LIST_BYTES, "it is larger than 64 MiB");
    String::from_utf8(bytes).context("it is not UTF-8 text. Save it as UTF-8")
}

impl Command {
    /// For a line that no shell has split. Help comes as an error that is a `Refusal::Cannot`.
    pub fn from_line(argument: &str) -> Result<Self, Refusal> {
        let words = shell_words::split(argument).map_err(|_| Refusal::usage("A quote is not closed."))?;
        Self::try_parse_from(["/backlog".to_owned()].into_iter().chain(words)).map_err(|error| {
            let text = error.to_string().trim_start_matches("error: ").trim_end().to_owned();
            if error.kind() == ErrorKind::DisplayHelp { Refusal::cannot(text) } else { Refusal::usage(text) }
        })
    }

    pub fn waits(&self) -> bool {
        self.giving.wait
            || matches!(self.verb, Some(Verb::Show { wait: true, .. } | Verb::Resume { wait: true, .. }))
    }

    /// `launcher` has the flags of the prompt or the schedule, and `piped` is what `-` stands for.
    pub fn run(self, launcher: &Launcher, piped: Option<&mut dyn Read>) -> Result<Given> {
        let (store, cwd) = (&launcher.store, &launcher.context.cwd);
        let find = |which: &Which| find(store, which.name.as_deref(), cwd);
        let text = match self.verb {
            None if self.giving == Giving::default() => summary::list(store),
            None => return self.giving.run(launcher, piped),
            Some(Verb::List { json: true }) => summary::list_as_json(store)?,
            Some(Verb::List { .. }) => summary::list(store),
            Some(Verb::Show { which, .. }) => {
                let folder = find(&which)?;
                folder.mark_read()?;
                return Ok(Given {
                    text: summary::of(store, &Observer::new(folder.clone()).report()?),
                    folder: Some(folder),
                });
            }
            Some(Verb::Pause(which)) => control::pause(&find(&which)?)?,
            Some(Verb::Resume { which, jobs, max_budget_usd, .. }) => {
                let folder = find(&which)?;
                return Ok(Given {
                    text: control::resume(&folder, jobs, max_budget_usd, launcher)?,
                    folder: Some(folder),
                });
            }
            Some(Verb::Rm { which, force }) => control::remove(&find(&which)?, force)?,
        };
        Ok(Given { text, folder: None })
    }
}

impl Giving {
    pub fn is_piped(&self) -> bool {
        self.file.as_deref() == Some(Path::new("-"))
    }

    pub fn run(self, launcher: &Launcher, piped: Option<&mut dyn Read>) -> Result<Given> {
        let typed = self.file.clone().ok_or_else(|| Refusal::usage("Name the file that has the list."))?;
        let name = if self.is_piped() { "the piped list".to_owned() } else { typed.display().to_string() };
        let refusal = |error: anyhow::Error| Refusal::usage(format!("{name}: {error}"));
        let (text, file) = match piped {
            Some(piped) if self.is_piped() => (read_bounded(piped).map_err(refusal)?, None),
            None if self.is_piped() => {
                return Err(Refusal::usage("Nothing is piped in here. Name a file.").into());
            }
            _ => {
                let in_home = typed.strip_prefix("~").map(|rest| launcher.store.home.join(rest));
                let path = in_home.unwrap_or(launcher.context.cwd.join(&typed));
                if !path.exists() && name.chars().all(|it| it.is_ascii_lowercase()) {
                    let why = "it is no file, and no command. Those are list, show, pause, resume and rm";
                    return Err(refusal(anyhow!(why)).into());
                }
                let text = File::open(&path).map_err(Into::into).and_then(read_bounded).map_err(refusal)?;
                // `<(command)` gives a pipe, whose name means nothing the next time.
                (text, path.canonicalize().ok().filter(|path| path.is_file()))
            }
        };
        give::give(&launcher.with_flags(self.flags.clone())?, &self, &give::Source { name, file, text })
    }
}
