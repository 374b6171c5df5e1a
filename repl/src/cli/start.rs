//! `fleetsh` with no verb: the REPL, `-p`, `--bg` and `--exec`.

use super::{
    SessionFlags, agents,
    grammar::{Cli, OutputFormat},
    headless, sessions,
};
use crate::{
    client::{
        self,
        launch::{Launcher, Manner},
    },
    fleet,
    prompt::{self, Start},
    store::{Folder, Store},
    terminal::{self, say},
    zellij::Zellij,
};
use anyhow::{Context, Result};
use fleetsh_shared::{
    Refusal,
    command::{Line, Verb},
    row::exit_code,
    view::Address,
};
use std::path::Path;

pub fn need_terminal() -> Result<()> {
    if terminal::is_interactive() {
        return Ok(());
    }
    Err(Refusal::usage("The prompt needs a terminal. To run a line without one, use -p or --bg.").into())
}

fn earlier_session(launcher: &Launcher, cli: &Cli) -> Result<Option<Folder>> {
    let is_resumed = cli.latest || cli.resume.is_some();
    if is_resumed && (SessionFlags { trust: false, ..cli.flags.clone() }) != SessionFlags::default() {
        return Err(Refusal::usage("A resumed session keeps its own flags. Change them inside it, with /model, /mode or /goal resume.").into());
    }
    if cli.latest {
        let here = fleet::list(&launcher.store)
            .into_iter()
            .filter(|row| Path::new(row.home()) == launcher.place.cwd);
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

pub fn run(store: &Store, cli: Cli) -> Result<u8> {
    let launcher = Launcher::here(store, cli.flags.clone())?;
    let earlier = earlier_session(&launcher, &cli)?;
    let is_exec = cli.exec.is_some();
    let line = cli.exec.as_ref().map(|command| format!("!{command}")).or(cli.line.clone());
    if cli.bg {
        return background(
            &launcher,
            earlier,
            &line.ok_or_else(|| Refusal::usage("--bg needs a line to run."))?,
            is_exec,
            cli.pane,
        );
    }
    if cli.print || (is_exec && !terminal::is_interactive()) {
        let style = headless::Style {
            format: cli.output_format.unwrap_or(OutputFormat::Text),
            is_verbose: cli.verbose,
        };
        return headless::run(&launcher, earlier, line, is_exec, style);
    }
    if earlier.is_none() && matches!(line.as_deref().map(Line::parse), Some(Line::Slash(Verb::Agents, _))) {
        return agents::run(store, false, None, false, cli.flags);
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
    earlier: Option<Folder>,
    line: &str,
    is_exec: bool,
    wants_pane: bool,
) -> Result<u8> {
    let zellij = wants_pane.then(|| Zellij::required(&launcher.store)).transpose()?;
    let (id, reply) = match earlier {
        Some(folder) => {
            (folder.id.clone(), client::call(&folder, &client::line(&format!("/bg {line}"), None, None))?)
        }
        None => {
            let (launched, reply) = launcher.start_in_background(None, line, Manner::Background, is_exec)?;
            launched.note.iter().for_each(|note| eprintln!("{note}"));
            (launched.folder.id, reply)
        }
    };
    say(&id)?;
    sessions::print_confirmations(&reply);
    zellij.map(|zellij| zellij.open_aside(&Address::local(&id))).transpose()?;
    Ok(exit_code::OK)
}
