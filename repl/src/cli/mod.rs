//! From the command line to what it asks for.

mod agents;
mod backlogs;
mod complete;
mod deliver;
mod doctor;
mod grammar;
mod headless;
mod line_flags;
mod logins;
mod logs;
mod reading;
mod revive;
mod service;
mod sessions;
mod start;
mod work;

use crate::{
    backlog, cleanup,
    client::{self, SessionFlags, Timing, launch::Launcher},
    delivery::{forge, runner},
    fleet::{self, ledger::Report, remote},
    host,
    id::new_id,
    process::{self, Environment, current_folder},
    prompt::{self, Start},
    rewind, schedule,
    schedule::Outcome,
    settings::trust,
    store::{Mark, Store},
    terminal::{self, say},
    view::{feed::Feed, relay},
    workspace::{diff::Style, worktree::MergeMode},
    zellij,
};
use anyhow::{Context, Result, ensure};
use clap::{CommandFactory, Parser};
use fleetsh_shared::{
    format::delivery::Order,
    model::{Answer, Refusal, Route, exit_code},
    text::plain,
    view::Address,
};
use grammar::{Cli, Internal, InternalCli, ReceiptFormat, ScheduleVerb, Shell, Verb};
use reading::Form;
use std::time::Duration;

/// A feed whose view has gone finds that out after this.
const FEED_PATIENCE: Duration = Duration::from_secs(20);

pub fn run() -> Result<u8> {
    // A host and its parent live long, and would keep the memory that the whole grammar takes.
    if let Ok(InternalCli { verb }) = InternalCli::try_parse() {
        return internal(&Store::locate()?, verb).map(|()| exit_code::OK);
    }
    let mut cli = Cli::parse();
    let store = Store::locate()?;
    if let Some(host) = &cli.host {
        return forward(&store, host, &cli);
    }
    let Some(verb) = cli.verb.take() else { return start::run(&store, cli) };
    if cli.print
        || cli.bg
        || cli.latest
        || cli.exec.is_some()
        || cli.resume.is_some()
        || cli.line.is_some()
        || cli.flags != SessionFlags::default()
    {
        return Err(Refusal::usage("A command's flags go after it. To send a prompt that is also a command's name, put `--` before it.").into());
    }
    match verb {
        Verb::Agents { json, all, cwd, .. } if json || !terminal::is_interactive() => {
            agents::print(&store, cwd, if all { agents::Which::All } else { agents::Which::Own }, form(json))
                .map(|()| exit_code::OK)
        }
        Verb::Review { target, data: false, .. } => reading::review(&fleet::find(&store, &target.id)?),
        Verb::Agents { cwd, native, flags, .. } => agents::show(
            &store,
            cwd,
            if native { agents::Front::Terminal } else { agents::Front::Any },
            flags,
        ),
        Verb::Attach { target, left_leaves } => {
            let folder = fleet::find(&store, &target.id)?;
            start::need_terminal()?;
            prompt::run(
                Launcher::here(&store, SessionFlags::default())?,
                if left_leaves { Start::Guest(folder) } else { Start::Attach { folder, line: None } },
            )
        }
        Verb::Wait { target, timeout } => sessions::wait(&fleet::find_at_once(&store, &target.id)?, timeout),
        Verb::Land(landing) => deliver::land(&store, landing),
        Verb::Pr { target, draft, again, allow, onto } => {
            let route = if draft { Route::DraftPullRequest } else { Route::PullRequest };
            let order = Order { route, onto, again, command: new_id(), position: None };
            deliver::pull_request(&fleet::find(&store, &target.id)?, &order, &allow)
        }
        Verb::Backlog(command) => backlogs::run(&store, *command),
        Verb::Doctor => doctor::run(&store),
        Verb::Zellij(flags) => zellij::open(&store, &flags.with_full_paths(&current_folder()?)?.arguments()),
        verb => act(&store, verb).map(|()| exit_code::OK),
    }
}

fn form(is_json: bool) -> Form {
    if is_json { Form::Json } else { Form::Text }
}

fn act(store: &Store, verb: Verb) -> Result<()> {
    let find = |id: &str| {
        fleet::find(store, id).map_err(|error| crate::backlog::explain_unstarted(store, id).unwrap_or(error))
    };
    let find_at_once = |id: &str| fleet::find_at_once(store, id);
    match verb {
        Verb::Peek { target, json: true } => sessions::peek_as_json(&find_at_once(&target.id)?),
        Verb::Peek { target, .. } => sessions::peek(&find_at_once(&target.id)?),
        Verb::Logs { target, follow, json, pty } => {
            logs::run(&find_at_once(&target.id)?, logs::Options { follow, json, pty })
        }
        Verb::Send { target, line, now } => {
            sessions::send(&find(&target.id)?, &line, if now { Timing::Now } else { Timing::NextTurn })
        }
        Verb::Approve { answering, always, mode } => {
            let answer = mode.map_or(if always { Answer::Always } else { Answer::Approve }, Answer::Into);
            sessions::answer(&find(&answering.id)?, answering.request, answer)
        }
        Verb::Deny { answering, reason } => {
            sessions::answer(&find(&answering.id)?, answering.request, Answer::denial(&reason.join(" ")))
        }
        Verb::Stop(target) => client::stop(&find(&target.id)?),
        Verb::Rm(removal) => work::remove(store, removal),
        Verb::Undo { list: true, .. } => work::list_undoable(store),
        Verb::Undo { number, .. } => work::undo(store, number.get()),
        Verb::Gc => say(plain(&cleanup::run(store)?)),
        Verb::Pin { target, off: true } => find(&target.id)?.clear_mark(Mark::Pinned),
        Verb::Pin { target, .. } => find(&target.id)?.set_mark(Mark::Pinned),
        Verb::Receipt { target, json: true, .. } => {
            sessions::receipt(&find(&target.id)?, ReceiptFormat::Json)
        }
        Verb::Receipt { target, markdown: true, .. } => {
            sessions::receipt(&find(&target.id)?, ReceiptFormat::Markdown)
        }
        Verb::Receipt { target, format, .. } => sessions::receipt(&find(&target.id)?, format),
        Verb::Diff { target, stat, turn } => {
            work::diff(&find(&target.id)?, turn.as_deref(), if stat { Style::Stat } else { Style::Patch })
        }
        Verb::Review { target, turn, .. } => reading::review_data(&find(&target.id)?, turn.as_deref()),
        Verb::Digest { if_away: true, .. } => reading::digest_if_away(store),
        Verb::Digest { since, json, .. } => reading::digest(store, since, form(json)),
        Verb::Search { text, json } => reading::search(store, &text.join(" "), form(json)),
        Verb::Rewind { target, turn: None } => say(plain(&rewind::list(&find(&target.id)?, usize::MAX)?)),
        Verb::Rewind { target, turn: Some(turn) } => say(plain(&rewind::rewind(&find(&target.id)?, &turn)?)),
        Verb::Fork { target, turn } => {
            let (new, account) = rewind::fork(&find(&target.id)?, turn.as_deref())?;
            remark!("{}", plain(&account));
            say(new.id)
        }
        Verb::Merge { target, dry_run } => {
            work::merge(&find(&target.id)?, if dry_run { MergeMode::DryRun } else { MergeMode::Apply })
        }
        Verb::Schedule(verb) => say(match verb {
            ScheduleVerb::Add { cron, line, only_if, on_change, flags } => schedule::add(
                &Launcher::here(store, *flags)?,
                cron,
                line,
                schedule::gate_of(only_if, on_change)?,
            )?,
            ScheduleVerb::List { json: true } => schedule::list_as_json(store)?,
            ScheduleVerb::List { .. } => schedule::list(store)?,
            ScheduleVerb::Run { schedule } => match schedule::run_now(store, &schedule)? {
                Outcome::Session(id) => id.to_string(),
                Outcome::Backlog { id, words } => {
                    remark!("{}", plain(&words));
                    id
                }
                Outcome::Skipped(why) => {
                    remark!("{}", plain(&why));
                    return Ok(());
                }
            },
            ScheduleVerb::Rm { schedule } => schedule::remove(store, &schedule)?,
        }),
        Verb::Usage { days, json: true } => say(serde_json::to_string(&Report::of_last(store, days)?)?),
        Verb::Usage { days, .. } => say(Report::of_last(store, days)?.text()),
        Verb::Status => agents::status(store),
        Verb::Revive => revive::run(store),
        Verb::Service(verb) => service::run(store, &verb),
        Verb::Trust { dir } => {
            let folder = dir.map_or_else(current_folder, |dir| {
                dir.canonicalize().with_context(|| format!("cannot trust {}", dir.display()))
            })?;
            ensure!(folder.is_dir(), "{} is not a folder", folder.display());
            trust::give(store, &folder)?;
            say(format!("Trusted {} and everything under it.", folder.display()))
        }
        Verb::Signal { state, stdin: true, .. } => {
            sessions::signal(store, state, Some(std::io::read_to_string(std::io::stdin())?))
        }
        Verb::Signal { state, message, .. } => sessions::signal(store, state, message),
        Verb::Init { shell } => terminal::write(&[integration(shell), completions(shell)].join("\n")),
        Verb::Completions { shell } => terminal::write(completions(shell)),
        Verb::Man => Ok(clap_mangen::Man::new(Cli::command()).render(&mut std::io::stdout())?),
        Verb::Internal(verb) => internal(store, verb),
        Verb::Agents { .. }
        | Verb::Attach { .. }
        | Verb::Wait { .. }
        | Verb::Land(_)
        | Verb::Pr { .. }
        | Verb::Backlog(_)
        | Verb::Doctor
        | Verb::Zellij(_) => Ok(()),
    }
}

fn internal(store: &Store, verb: Internal) -> Result<()> {
    match verb {
        Internal::Supervise { id } => {
            // A task can be mended at any time, and what waits for it then goes on.
            let wake_backlog = || {
                if let Some(Err(error)) =
                    store.session(&id).backlog().as_ref().map(backlog::runner::ensure_running)
                {
                    remark!("{error:#}");
                }
            };
            process::detach_self()?;
            wake_backlog();
            host::supervisor::supervise(&store.session(&id))?;
            wake_backlog();
            // After an upgrade, a scheduled run may be the only use of the new build for a long time.
            schedule::runner::ensure_running(store)?;
            cleanup::after_host(&store.session(&id), process::release_lock)
        }
        Internal::Host { id, crashed: true } => host::run(store.session(&id), host::Start::AfterCrash),
        Internal::Host { id, .. } => host::run(store.session(&id), host::Start::ForClient),
        Internal::Scheduler => schedule::runner::run(store),
        Internal::SuperviseBacklog { id } => backlog::runner::supervise(&store.backlog(&id)),
        Internal::RunBacklog { id } => backlog::runner::run(&store.backlog(&id)),
        Internal::RunQueue { repository, branch } => runner::run(store, &repository, &branch),
        Internal::CallForge { state, id } => {
            let call = serde_json::from_reader(std::io::stdin())?;
            say(serde_json::to_string(&forge::serve(&store.with_state(state).session(&id), &call))?)
        }
        Internal::Mcp { state, id } => crate::mcp::serve(store.with_state(state).session(&id)),
        Internal::Feed { follow } => {
            let mut feed = Feed::new(store)?;
            loop {
                say(serde_json::to_string(&feed.next(FEED_PATIENCE))?)?;
                if !follow {
                    return Ok(());
                }
            }
        }
        Internal::Poll { relay } => terminal::write(&relay::poll_once(store, relay.as_deref())?),
        Internal::Relay { id } => relay::serve(store, &id),
        Internal::OpenPane { on, id } => {
            let old = zellij::Zellij::required(store)?.open_pane(&Address { host: on, id: id.into() })?;
            old.map_or(Ok(()), say)
        }
        Internal::CompleteWords { words } => terminal::write(&complete::candidates(store, &words)),
        Internal::CompleteLine { line } => terminal::write(&complete::for_line(store, &line)?),
        Internal::PrintEnvironment { interactive: true } => process::print_interactive_environment(),
        Internal::PrintEnvironment { .. } => say(format!("\n{}", Environment::current().encode()?)),
    }
}

fn integration(shell: Shell) -> &'static str {
    match shell {
        Shell::Bash => include_str!("../../../completions/init.bash"),
        Shell::Zsh => include_str!("../../../completions/init.zsh"),
        Shell::Fish => include_str!("../../../completions/init.fish"),
    }
}

fn completions(shell: Shell) -> &'static str {
    match shell {
        Shell::Bash => include_str!("../../../completions/fleetsh.bash"),
        Shell::Zsh => include_str!("../../../completions/_fleetsh"),
        Shell::Fish => include_str!("../../../completions/fleetsh.fish"),
    }
}

/// Runs the same command line, less `--host`, on the other machine.
fn forward(store: &Store, host: &str, cli: &Cli) -> Result<u8> {
    let mut arguments: Vec<String> =
        std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let at = arguments
        .iter()
        .position(|word| word == "--host" || word.starts_with("--host="))
        .context("--host is missing")?;
    let length = if arguments[at] == "--host" { 2 } else { 1 };
    arguments.drain(at..at + length);
    let wants_screen = match &cli.verb {
        Some(verb) => matches!(
            verb,
            Verb::Attach { .. } | Verb::Agents { json: false, .. } | Verb::Review { data: false, .. }
        ),
        None => !cli.bg,
    };
    let _pane = match (&cli.verb, zellij::Zellij::around(store)) {
        (Some(Verb::Attach { target, .. }), Some(zellij)) => {
            zellij.claim(&Address { host: Some(host.to_owned()), id: target.id.as_str().into() }).ok()
        }
        _ => None,
    };
    remote::forward(store, host, &arguments, wants_screen)
}
