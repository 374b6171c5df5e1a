//! `fleetsh` with no verb: the REPL, `-p`, `--bg` and `--exec`.

use super::{
    agents,
    grammar::{Cli, LineFlags, OutputFormat},
    headless, line_flags, sessions,
};
use crate::{
    client::{
        self, SessionFlags,
        launch::{LaunchMode, Launcher, SessionKind},
    },
    fleet, offers,
    prompt::{self, Start},
    store::{SessionDir, Store},
    takeover,
    terminal::{self, say},
    transcript::Detail,
    zellij::Zellij,
};
use anyhow::{Context, Result};
use fleetsh_shared::{
    command::{Line, Verb},
    model::{Refusal, exit_code},
    view::Address,
};
use std::path::Path;

pub fn need_terminal() -> Result<()> {
    if terminal::is_interactive() {
        return Ok(());
    }
    Err(Refusal::usage("The prompt needs a terminal. To run a line without one, use -p or --bg.").into())
}

fn earlier_session(launcher: &Launcher, cli: &Cli) -> Result<Option<SessionDir>> {
    if let Some(id) = cli.resume.as_deref().filter(|id| fleet::find(&launcher.store, id).is_err())
        && let Some(folder) = takeover::take_over(
            launcher,
            id,
            if cli.bg { LaunchMode::Background } else { LaunchMode::Interactive },
        )?
    {
        return Ok(Some(folder));
    }
    let is_resumed = cli.latest || cli.resume.is_some();
    if is_resumed && (SessionFlags { trust: false, ..cli.flags.clone() }) != SessionFlags::default() {
        return Err(Refusal::usage("A resumed session keeps its own flags. Change them inside it, with /model, /mode or /goal resume.").into());
    }
    if cli.latest {
        let here = fleet::list(&launcher.store)
            .into_iter()
            .filter(|row| Path::new(row.home()) == launcher.context.cwd && row.backlog.is_none());
        return Ok(Some(
            launcher.store.session(
                &here
                    .max_by_key(|row| row.last_activity)
                    .context("There is no session in this folder to continue")?
                    .id,
            ),
        ));
    }
    cli.resume
        .as_deref()
        .filter(|id| !id.is_empty() || cli.print || cli.bg)
        .map(|id| fleet::find(&launcher.store, id))
        .transpose()
}

pub fn run(store: &Store, mut cli: Cli) -> Result<u8> {
    if let Some(line) = cli.line.clone()
        && cli.flags_in_line
    {
        let (LineFlags { cwd, flags }, rest) = line_flags::split(&line)?;
        if let Some(cwd) = cwd {
            std::env::set_current_dir(line_flags::folder(store, &cwd))
                .with_context(|| format!("--cwd {cwd}"))?;
            // That was given for another folder.
            cli.flags.trust = false;
        }
        // A model means nothing to another agent.
        if flags.agent.is_some() {
            (cli.flags.model, cli.flags.effort) = (None, None);
        }
        (cli.flags, cli.line) = (flags.or(cli.flags), Some(rest.to_owned()));
    }
    let launcher = Launcher::here(store, cli.flags.clone())?;
    let earlier = earlier_session(&launcher, &cli)?;
    let kind = if cli.exec.is_some() { SessionKind::CommandOnly } else { SessionKind::WithAgent };
    let line = cli.exec.as_ref().map(|command| format!("!{command}")).or(cli.line.clone());
    if let Some(line) = line.as_deref()
        && (cli.bg || cli.print)
    {
        offers::refuse_slip(line, &launcher, earlier.as_ref().map(SessionDir::row).as_ref())?;
    }
    if cli.bg {
        let line = line.ok_or_else(|| Refusal::usage("--bg needs a line to run."))?;
        let pane_in = cli.pane.then(|| Zellij::required(store)).transpose()?;
        return background(&launcher, earlier, &line, kind, pane_in);
    }
    if cli.print || (kind == SessionKind::CommandOnly && !terminal::is_interactive()) {
        let style = headless::Style {
            format: cli.output_format.unwrap_or(OutputFormat::Text),
            detail: if cli.verbose { Detail::Full } else { Detail::Brief },
        };
        return headless::run(&launcher, earlier, line, kind, style);
    }
    if earlier.is_none() && matches!(line.as_deref().map(Line::parse), Some(Line::Slash(Verb::Agents, _))) {
        return agents::show(store, None, agents::Front::Any, cli.flags);
    }
    need_terminal()?;
    let start = match (earlier, cli.exec) {
        (Some(folder), _) => Start::Attach { folder, line },
        (_, Some(command)) => Start::Exec(command),
        _ if cli.resume.is_some() => Start::Pick,
        _ => Start::New { line },
    };
    prompt::run(launcher, start)
}

fn background(
    launcher: &Launcher,
    earlier: Option<SessionDir>,
    line: &str,
    kind: SessionKind,
    pane_in: Option<Zellij>,
) -> Result<u8> {
    let (id, reply) = match earlier {
        Some(folder) => {
            (folder.id.clone(), client::call(&folder, &client::line(&format!("/bg {line}"), None, None))?)
        }
        None => {
            let launched = launcher.create(line, LaunchMode::Background, kind)?;
            let reply = launched.send_first_line(line)?;
            if let Some(note) = &launched.note {
                remark!("{note}");
            }
            (launched.folder.id, reply)
        }
    };
    say(&id)?;
    sessions::print_confirmations(&reply);
    pane_in.map(|zellij| zellij.open_aside(&Address::local(&id))).transpose()?;
    Ok(exit_code::OK)
}
