//! Where the vendors' ACP agents need more than the protocol: their own settings, logins and figures.

pub mod codex;
mod gemini;
pub mod opencode;
pub mod rollouts;

use crate::{driver::Launch, process::ExecContext, settings::profile::Dialect};
use anyhow::Result;
use fleetsh_shared::model::Failure;
use std::path::{Path, PathBuf};

/// What the user's own settings for the agent ask of fleetsh.
#[derive(Debug, Default)]
pub struct OwnRules {
    /// The agent's name for a mode that it must be put in, whatever it starts in.
    pub mode_id: Option<String>,
    /// Globs of the files that the user wants to be asked about before any edit.
    pub asked_edits: Vec<String>,
}

impl OwnRules {
    fn asking_always(mode_id: Option<String>) -> Self {
        Self { mode_id, asked_edits: vec!["*".to_owned()] }
    }
}

/// Readies `launch` so that the agent is no looser than its own settings.
pub async fn prepare(launch: &mut Launch) -> Result<OwnRules> {
    match launch.profile.dialect {
        Dialect::Plain => Ok(OwnRules::default()),
        Dialect::Codex => codex::prepare(launch),
        Dialect::Gemini => gemini::prepare(launch),
        Dialect::Opencode => opencode::prepare(launch).await,
    }
}

/// Where a judge runs so that it has the worker's login and endpoint. `folder` is new and empty.
pub fn judge_context(dialect: Dialect, worker: &ExecContext, folder: &Path) -> Result<ExecContext> {
    match dialect {
        Dialect::Plain => Ok(worker.in_folder(folder)),
        Dialect::Codex => Ok(codex::with_workers_login(worker.in_folder(folder))),
        Dialect::Gemini => gemini::judge_context(worker, folder),
        Dialect::Opencode => opencode::judge_context(worker, folder),
    }
}

pub fn judge_arguments(dialect: Dialect, worker: &ExecContext) -> Result<Vec<String>> {
    if dialect == Dialect::Codex { codex::judge_arguments(worker) } else { Ok(Vec::new()) }
}

/// A provider from the agent's settings that it uses whatever it is logged in to.
pub fn own_provider(dialect: Dialect, context: &ExecContext) -> Option<String> {
    if dialect == Dialect::Codex { codex::own_provider(context) } else { None }
}

/// For a judge that gives its error in words alone.
pub fn failure_of_judge(dialect: Dialect, words: &str) -> Failure {
    if dialect == Dialect::Codex { codex::failure_of(words) } else { Failure::from_words(words) }
}

fn home(context: &ExecContext) -> PathBuf {
    context.environment.get_os("HOME").unwrap_or_default().into()
}

/// From the working folder up to the top of its repository, or to the root if it has none.
fn project_folders(context: &ExecContext) -> Vec<&Path> {
    let mut folders: Vec<&Path> = context.cwd.ancestors().collect();
    if let Some(top) = folders.iter().position(|folder| folder.join(".git").exists()) {
        folders.truncate(top + 1);
    }
    folders
}
