//! An agent's own commands and models, which it tells only once it has started.

use crate::{
    client::launch::Launcher,
    driver::{self, Launch, Report, Reporter},
    id::new_id,
    pty,
    settings::profile::DriverKind,
    store::{OfferCache, SessionDir},
};
use anyhow::{Context, Result};
use fleetsh_shared::{
    command::{Line, near_miss},
    format::Row,
    model::{AgentEvent, Offers, Refusal},
    session::Options,
    text::first_word,
};
use std::{path::Path, rc::Rc, time::Duration};
use tokio::sync::mpsc::unbounded_channel;

const START_TIMEOUT: Duration = Duration::from_secs(20);
/// The protocol does not make an agent list its commands.
const COMMANDS_TIMEOUT: Duration = Duration::from_secs(2);

/// One agent in one folder.
#[derive(Debug, Clone)]
pub struct Source {
    launcher: Launcher,
    agent: String,
    pub cache: OfferCache,
}

impl Source {
    pub fn new(launcher: &Launcher, agent: &str, folder: &Path) -> Self {
        let launcher = Launcher { context: launcher.context.in_folder(folder), ..launcher.clone() };
        Self { cache: OfferCache::of(&launcher.store, agent, folder), launcher, agent: agent.to_owned() }
    }

    /// That of the session, or else of the one that the launcher would start.
    pub fn of(launcher: &Launcher, row: Option<&Row>) -> Result<Self> {
        Ok(match row.filter(|row| row.has_agent) {
            Some(row) => Self::new(launcher, &row.agent, Path::new(row.home())),
            None => Self::new(launcher, &launcher.check()?.1.unwrap_or_default(), &launcher.context.cwd),
        })
    }

    pub fn offers(&self) -> Offers {
        self.cache.read().unwrap_or_else(|| self.refresh())
    }

    /// An agent that cannot start offers nothing new, and its first prompt will say why.
    fn refresh(&self) -> Offers {
        let _ = self.ask();
        self.cache.read().unwrap_or_default()
    }

    /// Starts the agent, and gives it no prompt.
    fn ask(&self) -> Result<()> {
        self.launcher.require_trust()?;
        let (Launcher { store, context, flags, .. }, settings) = (&self.launcher, self.launcher.check()?.0);
        let profile = settings.installed(Some(&self.agent), context)?.clone();
        if matches!(profile.driver, DriverKind::Command | DriverKind::Terminal) {
            return Ok(());
        }
        let (scratch, (reports, mut reported)) =
            (tempfile::tempdir_in(store.runtime()?)?, unbounded_channel());
        let launch = Launch {
            profile,
            options: Options { model: None, mode: None, ..flags.options() },
            mode_ceiling: None,
            conversation: None,
            fork: None,
            allowed: Vec::new(),
            cost_so_far: Default::default(),
            context: context.clone(),
            folder: SessionDir { id: new_id().into(), store: store.clone(), path: scratch.path().to_owned() },
            size: pty::DEFAULT_SIZE,
            reporter: Reporter(Rc::new(move |report| drop(reports.send(report)))),
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        tokio::task::LocalSet::new().block_on(&runtime, async {
            let (_agent, mut patience) = (driver::start(launch)?, START_TIMEOUT);
            loop {
                match tokio::time::timeout(patience, reported.recv()).await?.context("the agent has gone")? {
                    Report::Models(models) => {
                        self.cache.update(|offers| offers.models = models);
                        patience = COMMANDS_TIMEOUT;
                    }
                    Report::Commands(commands) => {
                        self.cache.update(|offers| offers.commands = commands);
                        return Ok(());
                    }
                    Report::Event(AgentEvent::Exited(_)) => return Ok(()),
                    _ => {}
                }
            }
        })
    }
}

/// Refuses a line that starts with a slip of a command's name.
pub fn refuse_slip(line: &str, launcher: &Launcher, row: Option<&Row>) -> Result<(), Refusal> {
    let typed = first_word(line).0;
    let is_for_agent = typed.starts_with('/') && matches!(Line::parse(line), Line::Prompt(_));
    let Some(Ok(source)) = is_for_agent.then(|| Source::of(launcher, row)) else { return Ok(()) };
    let meant = |offers: Offers| {
        let names: Vec<String> = offers.commands.iter().map(|command| format!("/{}", command.name)).collect();
        near_miss(line, names.iter().map(|name| &**name)).map(str::to_owned)
    };
    // It may be a command that the user has just written.
    match meant(source.cache.read().unwrap_or_default()).and_then(|_| meant(source.refresh())) {
        Some(meant) => Err(Refusal::usage(format!(
            "There is no {typed}. Did you mean {meant}? /{typed} would send it to the agent as it is."
        ))),
        None => Ok(()),
    }
}
