//! Opening a session's pane, and handing the focus back.

use super::{MAX_RETRIES, TIMEOUT, Zellij};
use crate::{
    process::{ExecContext, current_folder, own_path},
    settings::{Placement, Settings},
    store::ChangeListener,
};
use anyhow::{Context, Result, bail};
use fleetsh_shared::view::Address;
use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

const FLEET_TAB: &str = "fleet";
/// How many panes or tabs are tried in handing the focus back.
const MAX_STEPS: usize = 50;
const FOCUS_LOOKS: usize = 5;

fn pane_name(pane: u32) -> String {
    format!("terminal_{pane}")
}

impl Zellij {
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

    fn pane_of(&self, address: &Address) -> Option<u32> {
        self.registry.panes().get(&address.key()).copied()
    }

    fn wait_until(&self, holds: impl Fn() -> bool) -> Result<()> {
        let (changes, started) = (ChangeListener::listen(&self.store)?, Instant::now());
        while !holds() && started.elapsed() < TIMEOUT.duration() {
            changes.wait(Duration::from_millis(100));
        }
        Ok(())
    }

    /// A pane's program can start before zellij has given it the focus, and the user can take that away.
    fn is_shown(&self, pane: u32, address: &Address) -> Result<bool> {
        for _ in 0..FOCUS_LOOKS {
            if self.focused_panes()?.contains(&pane_name(pane)) {
                return Ok(true);
            }
        }
        // A busy zellij may print no layout.
        for _ in 0..MAX_RETRIES {
            let layout = self.run(&["action", "dump-layout"])?;
            if layout.contains("tab ") {
                return Ok(layout.lines().any(|line| line.contains("attach") && line.contains(&*address.id)));
            }
        }
        Ok(true)
    }

    /// Gives whether zellij could stack a pane there. If not, it says nothing, and runs the program unseen.
    fn try_pane(&self, address: &Address, placement: Placement) -> Result<bool> {
        let mut context = ExecContext::inherited(current_folder()?);
        if placement == Placement::Tab {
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
        let before = self.focused_panes()?;
        Self::run_in(&context, &arguments.collect::<Vec<_>>())?;
        self.wait_until(|| self.pane_of(address).is_some())?;
        let pane = self.pane_of(address).context("zellij did not open the session's pane")?;
        if self.is_shown(pane, address)? {
            return Ok(true);
        }
        // zellij 0.43 hides the floating panes before it finds that it cannot stack on one.
        if !before.is_empty() && self.focused_panes()?.iter().any(|focused| !before.contains(focused)) {
            self.run(&["action", "toggle-floating-panes"])?;
        }
        self.registry.hang_up(pane);
        self.wait_until(|| self.pane_of(address).is_none()).map(|()| false)
    }

    /// Opens a pane for the session, which zellij gives the focus. If it has one already, gives that.
    pub fn open_pane(&self, address: &Address) -> Result<Option<u32>> {
        let _lock = self.registry.lock()?;
        self.find_or_open(address)
    }

    fn find_or_open(&self, address: &Address) -> Result<Option<u32>> {
        if let Some(pane) = self.pane_of(address) {
            return Ok(Some(pane));
        }
        let placements: &[Placement] = match Settings::load(&self.store, None)?.zellij.panes {
            Placement::Stack => &[Placement::Stack, Placement::Tab],
            Placement::Tab => &[Placement::Tab],
        };
        for placement in placements {
            if self.try_pane(address, *placement)? {
                return Ok(None);
            }
        }
        bail!(
            "zellij has no room for another pane. The session goes on: close a pane, and open it from the fleet"
        )
    }

    /// Repeats `step` until the focus is on `own`, or has come round. Gives whether it is there.
    fn step_to(&self, own: &String, step: &str) -> Result<bool> {
        let mut seen = HashSet::new();
        for _ in 0..MAX_STEPS {
            match self.focused_panes()? {
                focused if focused.contains(own) => return Ok(true),
                focused if focused.is_empty() => {}
                focused if !seen.insert(focused.clone()) => break,
                _ => drop(self.run(&["action", step])?),
            }
        }
        Ok(false)
    }

    /// zellij 0.43 cannot be told a pane to focus from outside a plugin, so there this looks for it, tab by tab.
    fn focus(&self, pane: u32) -> Result<()> {
        let own = pane_name(pane);
        if self.run(&["action", "focus-pane-id", &own]).is_ok() || self.step_to(&own, "go-to-previous-tab")? {
            return Ok(());
        }
        for _ in self.run(&["action", "query-tab-names"])?.lines() {
            if self.step_to(&own, "focus-previous-pane")? {
                break;
            }
            self.run(&["action", "go-to-previous-tab"])?;
        }
        Ok(())
    }

    /// Opens the session's pane, and hands the focus back even if it could not.
    pub fn open_aside(&self, address: &Address) -> Result<()> {
        // The next pane would open wherever the focus is being handed back to.
        let _lock = self.registry.lock()?;
        let opened = self.find_or_open(address);
        let focused = self.pane.map_or(Ok(()), |own| self.focus(own));
        opened.and(focused)
    }
}
