//! `fleetsh agents` and `fleetsh status`.

use super::reading::Form;
use crate::{
    backlog::Observers,
    client::{SessionFlags, launch::Launcher},
    fleet,
    prompt::{self, Start},
    settings::Settings,
    store::Store,
    terminal::{self, say},
    view::Setup,
    zellij::Zellij,
};
use anyhow::{Context, Result};
use fleetsh_shared::{
    format::Row,
    model::{Group, exit_code},
    text::{cell, fit, one_line},
    view::rows,
};
use std::path::{Path, PathBuf};
use unicode_width::UnicodeWidthStr;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Front {
    /// The plugin inside zellij, and the terminal elsewhere.
    Any,
    Terminal,
}

fn full_path(folder: Option<PathBuf>) -> Result<Option<PathBuf>> {
    folder
        .map(|folder| folder.canonicalize().with_context(|| format!("--cwd {}", folder.display())))
        .transpose()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Which {
    Own,
    /// Also those that fleetsh did not start.
    All,
}

pub fn print(store: &Store, folder: Option<PathBuf>, which: Which, form: Form) -> Result<()> {
    let mut rows = fleet::list(store);
    if which == Which::All {
        rows.extend(fleet::outside::rows(&Settings::load(store, None)?));
    }
    if let Some(folder) = full_path(folder)? {
        rows.retain(|row| [row.home(), &row.cwd].iter().any(|path| Path::new(path).starts_with(&folder)));
    }
    say(if form == Form::Json {
        serde_json::to_string(&rows)?
    } else {
        table(&rows, &store.home.to_string_lossy())
    })
}

pub fn show(store: &Store, folder: Option<PathBuf>, front: Front, flags: SessionFlags) -> Result<u8> {
    let folder = full_path(folder)?;
    if !terminal::is_interactive() {
        return print(store, folder, Which::Own, Form::Text).map(|()| exit_code::OK);
    }
    let launcher = Launcher::here(store, flags)?;
    let session_flags = launcher.flags.for_other_sessions();
    match Zellij::around(store)
        .filter(|zellij| zellij.has_plugin() && front == Front::Any && folder.is_none())
    {
        Some(zellij) => zellij.visit_fleet(None, session_flags).map(|()| exit_code::OK),
        None => prompt::run(launcher, Start::Fleet(Setup { session_flags, folder, review: None })),
    }
}

fn table(rows: &[Row], home: &str) -> String {
    let now = chrono::Utc::now();
    let cells = |row: &Row| {
        let cost = row.usage.cost_usd.map_or("-".to_owned(), |cost| cost.to_string());
        let (detail, place) = (fit(&one_line(&row.detail), 40), rows::place(row, home));
        [
            row.id.to_string(),
            one_line(&row.name),
            one_line(&row.agent),
            row.status.name().to_owned(),
            detail,
            rows::progress(row, now),
            cost,
            rows::rough(row.last_activity, now),
            place,
        ]
    };
    let header =
        ["ID", "NAME", "AGENT", "STATUS", "DETAIL", "GOAL/NEXT", "COST", "AGE", "FOLDER"].map(str::to_owned);
    let lines: Vec<[String; 9]> = [header].into_iter().chain(rows.iter().map(cells)).collect();
    let widths: [usize; 9] =
        std::array::from_fn(|column| lines.iter().map(|line| line[column].width()).max().unwrap_or(0));
    let line = |cells: &[String; 9]| {
        cells
            .iter()
            .zip(widths)
            .map(|(text, width)| cell(text, width))
            .collect::<Vec<_>>()
            .join("  ")
            .trim_end()
            .to_owned()
    };
    lines.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Nothing at all when there is nothing to tell, so that a prompt stays clean.
pub fn status(store: &Store) -> Result<()> {
    let mut rows = fleet::list(store);
    Observers::default().add_rows(store, &mut rows);
    rows.retain(|row| row.backlog.is_none());
    let count = |group: Group| {
        rows.iter().filter(|row| row.group() == group && (group != Group::Done || row.unread)).count()
    };
    let parts: Vec<String> = Group::ALL
        .iter()
        .filter(|group| count(**group) > 0)
        .map(|group| format!("{} {}", count(*group), group.name().to_lowercase()))
        .collect();
    if parts.is_empty() { Ok(()) } else { say(parts.join(" · ")) }
}
