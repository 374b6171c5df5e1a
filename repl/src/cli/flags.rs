//! The flags that shape a session.

use anyhow::Result;
use fleetsh_shared::{Refusal, agent::Mode, session::spec::Options, usage::Usd};
use serde::{Deserialize, Serialize};
use std::path::Path;

#[derive(Debug, Clone, Default, PartialEq, clap::Args, Serialize, Deserialize)]
#[command(next_help_heading = "Session flags")]
#[serde(default)]
pub struct SessionFlags {
    /// claude, codex, gemini, opencode, claude-screen, codex-screen, or one from the settings
    #[arg(long)]
    pub agent: Option<String>,
    /// The session's name
    #[arg(long)]
    pub name: Option<String>,
    /// The agent's model
    #[arg(long)]
    pub model: Option<String>,
    /// The agent's reasoning effort
    #[arg(long)]
    pub effort: Option<String>,
    /// plan, dontAsk, manual, acceptEdits, auto or bypassPermissions
    #[arg(long, value_name = "MODE")]
    pub permission_mode: Option<Mode>,
    /// Let the agent do anything without asking
    #[arg(long, conflicts_with = "permission_mode")]
    pub dangerously_skip_permissions: bool,
    /// Another folder that the agent may work in
    #[arg(long, value_name = "DIR")]
    pub add_dir: Vec<String>,
    /// The agent's own settings, as a file or JSON
    #[arg(long, value_name = "FILE")]
    pub settings: Option<String>,
    /// MCP servers for the agent, as a file or JSON
    #[arg(long, value_name = "FILE")]
    pub mcp_config: Vec<String>,
    /// A folder of plugins for the agent
    #[arg(long, value_name = "DIR")]
    pub plugin_dir: Vec<String>,
    /// Work in a git worktree of its own
    #[arg(long, overrides_with = "no_worktree")]
    pub worktree: bool,
    /// Work in this checkout, even if another session does
    #[arg(long)]
    pub no_worktree: bool,
    /// The most turns that the session may take
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_turns: Option<u32>,
    /// The most dollars that the session may spend
    #[arg(long, value_name = "USD")]
    pub max_budget_usd: Option<Usd>,
    /// Trust this folder for this run only
    #[arg(long)]
    pub trust: bool,
}

impl SessionFlags {
    pub fn options(&self) -> Options {
        Options {
            model: self.model.clone(),
            effort: self.effort.clone(),
            mode: self
                .permission_mode
                .or(self.dangerously_skip_permissions.then_some(Mode::BypassPermissions)),
            add_dirs: self.add_dir.clone(),
            settings: self.settings.clone(),
            mcp_configs: self.mcp_config.clone(),
            plugin_dirs: self.plugin_dir.clone(),
            max_turns: self.max_turns,
            max_budget_usd: self.max_budget_usd,
        }
    }

    /// The agent may start later, and in a worktree, where a relative path would mean something else.
    pub fn with_full_paths(mut self, cwd: &Path) -> Result<Self> {
        let values = self
            .add_dir
            .iter_mut()
            .chain(&mut self.settings)
            .chain(&mut self.mcp_config)
            .chain(&mut self.plugin_dir);
        for value in values.filter(|value| !value.trim_start().starts_with('{')) {
            let path = cwd
                .join(&*value)
                .canonicalize()
                .map_err(|error| Refusal::usage(format!("{value}: {error}")))?;
            *value = path.to_string_lossy().into_owned();
        }
        Ok(self)
    }

    pub fn arguments(&self) -> Vec<String> {
        let fields = serde_json::to_value(self).unwrap_or_default();
        let mut arguments = Vec::new();
        for (name, value) in fields.as_object().into_iter().flatten() {
            let flag = format!("--{}", name.replace('_', "-"));
            for value in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                match value {
                    serde_json::Value::Bool(true) => arguments.push(flag.clone()),
                    serde_json::Value::String(text) => arguments.push(format!("{flag}={text}")),
                    serde_json::Value::Number(number) => arguments.push(format!("{flag}={number}")),
                    _ => {}
                }
            }
        }
        arguments
    }

    pub fn for_other_sessions(&self) -> Vec<String> {
        Self { name: None, ..self.clone() }.arguments()
    }
}
