//! Sessions in zellij's panes, and the fleet in its plugin.

mod layout;
mod registry;

pub use layout::{install_plugin, open};
pub use registry::{Claim, Registry};

use crate::{
    process::{
        ExecContext, current_folder, own_path,
        pipe::{Capture, Piped},
    },
    settings::{Placement, Settings},
    store::{ChangeListener, Store},
    task::block_on,
};
use anyhow::{Context, Result, ensure};
use fleetsh_shared::{
    format::wire::Visit,
    model::{Exit, Refusal, SessionId, Span},
    text::one_line,
    view::Address,
};
use std::time::{Duration, Instant};

/// Empty in a build that had no `wasm32-wasip1` target.
pub const PLUGIN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/plugin.wasm"));
pub const NO_PLUGIN: &str = "This build has no zellij plugin. To get it, run `rustup target add wasm32-wasip1` and install fleetsh again.";
const TIMEOUT: Span = Span::seconds(5);
const FLEET_TAB: &str = "fleet";
/// How many panes or tabs are tried in handing the focus back.
const MAX_STEPS: usize = 50;
const FOCUS_LOOKS: usize = 10;

#[derive(Debug)]
pub struct Zellij {
    store: Store,
    registry: Registry,
    pane: Option<u32>,
}

impl Zellij {
    fn named(store: &Store) -> Option<Self> {
        let registry = Registry::of(store, &std::env::var("ZELLIJ_SESSION_NAME").ok()?);
        Some(Self {
            store: store.clone(),
            registry,
            pane: std::env::var("ZELLIJ_PANE_ID").ok().and_then(|id| id.parse().ok()),
        })
    }

    /// The zellij session in one of whose panes this process runs.
    pub fn around(store: &Store) -> Option<Self> {
        Self::named(store).filter(|zellij| zellij.pane.is_some())
    }

    pub fn required(store: &Store) -> Result<Self> {
        Self::named(store).ok_or_else(|| Refusal::usage("--pane works only inside zellij.").into())
    }

    pub fn has_plugin(&self) -> bool {
        !PLUGIN.is_empty()
    }

    fn run(&self, arguments: &[&str]) -> Result<String> {
        Self::run_in(&ExecContext::inherited(current_folder()?), arguments)
    }

    /// A zellij that hangs is ended, so that nothing piles up behind it.
    fn run_in(context: &ExecContext, arguments: &[&str]) -> Result<String> {
        let argv: Vec<String> = ["zellij"].iter().chain(arguments).map(|word| (*word).to_owned()).collect();
        let attempt =
            || block_on(async { Piped::spawn(context, &argv, None, Capture::Both)?.finish(TIMEOUT).await })?;
        let (mut exit, mut output) = attempt()?;
        // A busy zellij can fail to find its own session, before it has done anything.
        if output.contains("no active session") {
            (exit, output) = attempt()?;
        }
        ensure!(exit == Exit::OK, "`zellij {}` {exit}. {}", arguments[..2].join(" "), one_line(&output));
        Ok(output)
    }

    pub fn claim(&self, address: &Address) -> Result<Claim> {
        self.registry.claim(self.pane.context("this is not a pane")?, address)
    }

    /// Tells the fleet panes where to go back to, and where and how to start sessions.
    pub fn introduce(&self, session: Option<SessionId>, flags: Vec<String>) -> Result<()> {
        let cwd = current_folder()?.to_string_lossy().into_owned();
        self.registry.note_visit(&Visit {
            at: chrono::Utc::now(),
            session,
            pane: self.pane.unwrap_or_default(),
            cwd,
            flags,
        })
    }

    /// Focuses the fleet pane, opening one if there is none.
    pub fn visit_fleet(&self, session: Option<SessionId>, flags: Vec<String>) -> Result<()> {
        self.introduce(session, flags)?;
        self.run(&["action", "launch-or-focus-plugin", "--floating", &install_plugin(&self.store)?]).map(drop)
    }

    /// One for each client, such as `terminal_0`. A busy zellij may list none.
    fn focused_panes(&self) -> Result<Vec<String>> {
        let clients = self.run(&["action", "list-clients"])?;
        Ok(clients
            .lines()
            .skip(1)
            .filter_map(|line| line.split_whitespace().nth(1))
            .map(str::to_owned)
            .collect())
    }

    fn has_focus(&self, pane: &str) -> Result<bool> {
        Ok(self.focused_panes()?.iter().any(|focused| focused == pane))
    }

    /// zellij 0.43 answers before a new tab is there, and the tab would take the focus later.
    fn go_to_fleet_tab(&self) -> Result<()> {
        let is_new = !self.run(&["action", "query-tab-names"])?.lines().any(|name| name == FLEET_TAB);
        let before = if is_new { self.focused_panes()? } else { Vec::new() };
        self.run(&["action", "go-to-tab-name", "--create", FLEET_TAB])?;
        let started = Instant::now();
        while !before.is_empty() && started.elapsed() < TIMEOUT.duration() {
            if self.focused_panes()?.iter().any(|pane| !before.contains(pane)) {
                break;
            }
        }
        Ok(())
    }

    fn placement(&self) -> Result<Placement> {
        Ok(Settings::load(&self.store, None)?.zellij.panes)
    }

    /// The session's pane, which is opened only if it has none.
    pub fn open_pane(&self, address: &Address) -> Result<u32> {
        let (_lock, changes) = (self.registry.lock()?, ChangeListener::listen(&self.store)?);
        let find = || self.registry.panes().get(&address.key()).copied();
        if let Some(pane) = find() {
            return Ok(pane);
        }
        let mut context = ExecContext::inherited(current_folder()?);
        if self.placement()? == Placement::Tab {
            self.go_to_fleet_tab()?;
            // zellij 0.43 stacks a pane on the one that asks for it, whichever tab is open.
            context.environment = context.environment.without("ZELLIJ_PANE_ID");
        }
        let attach = address
            .arguments(if address.host.is_some() { &["attach", "--left-leaves"] } else { &["attach"] }, &[]);
        let program = own_path().to_string_lossy();
        let arguments = ["run", "--close-on-exit", "--stacked", "--name", "", "--", &program]
            .into_iter()
            .chain(attach.iter().map(String::as_str));
        Self::run_in(&context, &arguments.collect::<Vec<_>>())?;
        let started = Instant::now();
        while find().is_none() && started.elapsed() < TIMEOUT.duration() {
            changes.wait(Duration::from_millis(100));
        }
        find().context("zellij did not open the session's pane")
    }

    /// Opens the session's pane, and hands the focus back. zellij 0.43 cannot be told a pane to
    /// focus from outside a plugin, so there this steps until it arrives.
    pub fn open_aside(&self, address: &Address) -> Result<()> {
        let opened = format!("terminal_{}", self.open_pane(address)?);
        let Some(own) = self.pane.map(|pane| format!("terminal_{pane}")) else { return Ok(()) };
        // Its program can start before zellij has given it the focus.
        for _ in 0..FOCUS_LOOKS {
            if self.has_focus(&opened)? {
                break;
            }
        }
        if self.run(&["action", "focus-pane-id", &own]).is_ok() {
            return Ok(());
        }
        let step =
            if self.placement()? == Placement::Tab { "go-to-previous-tab" } else { "focus-previous-pane" };
        for _ in 0..MAX_STEPS {
            if self.has_focus(&own)? {
                break;
            }
            self.run(&["action", step])?;
        }
        Ok(())
    }
}
