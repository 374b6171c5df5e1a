//! The flags that shape a session.

use crate::settings::profile::AGENT_FLAG_HELP;
use anyhow::Result;
use fleetsh_shared::{
    format::schedule::Flags,
    model::{Mode, Refusal, Route, Usd},
    session::Options,
};
use std::{fmt::Display, path::Path};

#[derive(Debug, Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Session flags")]
pub struct SessionFlags {
    #[arg(long, help = AGENT_FLAG_HELP)]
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
    /// Where a goal moves when its agent's quota is spent
    #[arg(long, value_name = "AGENT")]
    pub fallback: Vec<String>,
    /// Work in a git worktree of its own
    #[arg(long, overrides_with = "no_worktree")]
    pub worktree: bool,
    /// Work in this checkout, even if another session does
    #[arg(long)]
    pub no_worktree: bool,
    /// Work in a worktree made from this commit, without your uncommitted files
    #[arg(long, value_name = "REF", conflicts_with = "no_worktree")]
    pub base: Option<String>,
    /// Land its work on your branch when its goal is achieved
    #[arg(long, conflicts_with_all = ["no_worktree", "pr"])]
    pub land: bool,
    /// Open a pull request when its goal is achieved, and tend it
    #[arg(long, conflicts_with = "no_worktree")]
    pub pr: bool,
    /// Start only when this session has landed, and from its work
    #[arg(long, value_name = "ID")]
    pub after: Vec<String>,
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
            fallback: self.fallback.clone(),
            route: self.land.then_some(Route::Land).or(self.pr.then_some(Route::PullRequest)),
            after: self.after.iter().map(|id| id.as_str().into()).collect(),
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

    /// The words that give these flags on a command line.
    pub fn arguments(&self) -> Vec<String> {
        fn each<T: Display>(flag: &str, values: impl IntoIterator<Item = T>) -> Vec<String> {
            values.into_iter().map(|value| format!("--{flag}={value}")).collect()
        }
        let switch = |flag: &str, is_on: bool| is_on.then(|| format!("--{flag}")).into_iter().collect();
        [
            each("agent", &self.agent),
            each("name", &self.name),
            each("model", &self.model),
            each("effort", &self.effort),
            each("permission-mode", self.permission_mode.map(Mode::name)),
            switch("dangerously-skip-permissions", self.dangerously_skip_permissions),
            each("add-dir", &self.add_dir),
            each("settings", &self.settings),
            each("mcp-config", &self.mcp_config),
            each("plugin-dir", &self.plugin_dir),
            each("fallback", &self.fallback),
            switch("worktree", self.worktree),
            switch("no-worktree", self.no_worktree),
            each("base", &self.base),
            switch("land", self.land),
            switch("pr", self.pr),
            each("after", &self.after),
            each("max-turns", self.max_turns),
            each("max-budget-usd", self.max_budget_usd.map(f64::from)),
            switch("trust", self.trust),
        ]
        .concat()
    }

    /// These, and those of `earlier` that they say nothing against.
    pub fn or(self, earlier: Self) -> Self {
        let list = |own: Vec<String>, earlier| if own.is_empty() { earlier } else { own };
        let sets_mode = self.permission_mode.is_some() || self.dangerously_skip_permissions;
        Self {
            agent: self.agent.or(earlier.agent),
            name: self.name.or(earlier.name),
            model: self.model.or(earlier.model),
            effort: self.effort.or(earlier.effort),
            permission_mode: self.permission_mode.or(if sets_mode { None } else { earlier.permission_mode }),
            dangerously_skip_permissions: self.dangerously_skip_permissions
                || (!sets_mode && earlier.dangerously_skip_permissions),
            add_dir: list(self.add_dir, earlier.add_dir),
            settings: self.settings.or(earlier.settings),
            mcp_config: list(self.mcp_config, earlier.mcp_config),
            plugin_dir: list(self.plugin_dir, earlier.plugin_dir),
            fallback: list(self.fallback, earlier.fallback),
            worktree: self.worktree || earlier.worktree,
            no_worktree: self.no_worktree || earlier.no_worktree,
            base: self.base.or(earlier.base),
            land: self.land || earlier.land,
            pr: self.pr || earlier.pr,
            after: list(self.after, earlier.after),
            max_turns: self.max_turns.or(earlier.max_turns),
            max_budget_usd: self.max_budget_usd.or(earlier.max_budget_usd),
            trust: self.trust || earlier.trust,
        }
    }

    pub fn for_other_sessions(&self) -> Vec<String> {
        Self { name: None, ..self.clone() }.arguments()
    }
}

impl From<Flags> for SessionFlags {
    fn from(flags: Flags) -> Self {
        Self {
            agent: flags.agent,
            name: flags.name,
            model: flags.model,
            effort: flags.effort,
            permission_mode: flags.permission_mode,
            dangerously_skip_permissions: flags.dangerously_skip_permissions,
            add_dir: flags.add_dir,
            settings: flags.settings,
            mcp_config: flags.mcp_config,
            plugin_dir: flags.plugin_dir,
            fallback: flags.fallback,
            worktree: flags.worktree,
            no_worktree: flags.no_worktree,
            base: flags.base,
            land: flags.land,
            pr: flags.pr,
            after: flags.after,
            max_turns: flags.max_turns,
            max_budget_usd: flags.max_budget_usd,
            trust: flags.trust,
        }
    }
}

impl From<SessionFlags> for Flags {
    fn from(flags: SessionFlags) -> Self {
        Self {
            agent: flags.agent,
            name: flags.name,
            model: flags.model,
            effort: flags.effort,
            permission_mode: flags.permission_mode,
            dangerously_skip_permissions: flags.dangerously_skip_permissions,
            add_dir: flags.add_dir,
            settings: flags.settings,
            mcp_config: flags.mcp_config,
            plugin_dir: flags.plugin_dir,
            fallback: flags.fallback,
            worktree: flags.worktree,
            no_worktree: flags.no_worktree,
            base: flags.base,
            land: flags.land,
            pr: flags.pr,
            after: flags.after,
            max_turns: flags.max_turns,
            max_budget_usd: flags.max_budget_usd,
            trust: flags.trust,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::{Args, Command, FromArgMatches};

    #[test]
    fn every_flag_is_passed_on_and_stored() {
        let grammar = || SessionFlags::augment_args(Command::new("fleetsh").no_binary_name(true));
        let parse =
            |words: Vec<String>| SessionFlags::from_arg_matches(&grammar().get_matches_from(words)).unwrap();
        for argument in grammar().get_arguments() {
            let value = match argument.get_id().as_str() {
                _ if !argument.get_action().takes_values() => "",
                "permission_mode" => "=acceptEdits",
                "max_budget_usd" => "=0.125",
                _ => "=7",
            };
            let flags = parse(vec![format!("--{}{value}", argument.get_long().unwrap())]);
            assert_ne!(flags, SessionFlags::default());
            assert_eq!(parse(flags.arguments()), flags);
            assert_eq!(SessionFlags::default().or(flags.clone()), flags);
            assert_eq!(flags.clone().or(SessionFlags::default()), flags);
            assert_eq!(SessionFlags::from(Flags::from(flags.clone())), flags);
        }
    }
}
