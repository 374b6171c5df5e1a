//! Sessions in zellij's panes, and the fleet in its plugin.

mod layout;
mod panes;
mod registry;

pub use layout::{install_plugin, open};
pub use registry::{Claim, Registry};

use crate::{
    process::{
        ExecContext, current_folder,
        pipe::{Capture, Piped},
    },
    store::Store,
    task::block_on,
};
use anyhow::{Context, Result, ensure};
use fleetsh_shared::{
    format::wire::Visit,
    model::{Exit, Refusal, SessionId, Span},
    text::one_line,
    view::Address,
};

/// Empty in a build that had no `wasm32-wasip1` target.
pub const PLUGIN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/plugin.wasm"));
pub const NO_PLUGIN: &str = "This build has no zellij plugin. To get it, run `rustup target add wasm32-wasip1` and install fleetsh again.";
const TIMEOUT: Span = Span::seconds(5);
const MAX_RETRIES: usize = 10;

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
        for _ in 0..MAX_RETRIES {
            if exit == Exit::OK || !output.contains("no active session") {
                break;
            }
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
}
