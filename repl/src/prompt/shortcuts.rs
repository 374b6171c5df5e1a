//! What the prompt's own keys do.

use super::{Repl, pager};
use crate::{
    client::{Timing, launch::SessionKind},
    id::new_id,
    process,
    store::files,
    terminal::Raw,
};
use anyhow::{Context, Result, ensure};
use fleetsh_shared::{format::wire::ToHost, model::Mode};
use std::io::Write;

/// A key never bypasses permissions.
const CYCLED_MODES: [Mode; 4] = [Mode::Manual, Mode::AcceptEdits, Mode::Plan, Mode::Auto];

impl Repl {
    pub(super) fn take_back(&mut self) -> Result<()> {
        self.wants_line_back = true;
        self.session
            .as_mut()
            .map(|session| session.ask(&ToHost::TakeBack { key: new_id() + &new_id() }))
            .transpose()
            .map(drop)
    }

    pub(super) fn next_mode(&mut self) -> Result<()> {
        let (row, settings) = (self.row(), self.launcher.check()?.0);
        let modes =
            settings.profile(&row.agent).map(|(_, profile)| profile.abilities().modes).unwrap_or_default();
        let current = CYCLED_MODES
            .iter()
            .position(|mode| *mode == row.mode.or(row.facts.own_mode).unwrap_or(Mode::Manual));
        let mut later =
            CYCLED_MODES.into_iter().cycle().skip(current.map_or(0, |at| at + 1)).take(CYCLED_MODES.len());
        let next =
            later.find(|mode| modes.contains(mode)).context("This agent has no modes to go through")?;
        if self.session.is_some() {
            return self.send(&format!("/mode {}", next.name()), SessionKind::WithAgent, Timing::NextTurn);
        }
        (self.blank.mode, self.first_mode) = (Some(next), Some(next));
        Ok(())
    }

    pub(super) fn show_conversation(&mut self) -> Result<()> {
        self.display.draw(&[])?;
        pager::show(&self.session.as_ref().context("There is no conversation yet")?.folder)
    }

    pub(super) fn open_editor(&mut self, raw: &Raw) -> Result<()> {
        let context = &self.launcher.context;
        let program = ["VISUAL", "EDITOR"]
            .iter()
            .filter_map(|name| context.environment.get(name))
            .find(|it| !it.trim().is_empty())
            .unwrap_or("vi");
        let mut file = tempfile::Builder::new().prefix("prompt-").suffix(".md").tempfile()?;
        writeln!(file, "{}", self.editor.whole_draft())?;
        self.display.draw(&[])?;
        let status = raw
            .lend(context.command(&process::sh(&format!("{program} \"$1\"")))?.arg("sh").arg(file.path()))?;
        self.editor.note_typed_ahead();
        ensure!(status.success(), "`{program}` failed ({status}), so the line is as it was");
        self.editor
            .set_draft(files::read_text(file.path())?.unwrap_or_default().replace("\r\n", "\n").trim_end());
        Ok(())
    }
}
