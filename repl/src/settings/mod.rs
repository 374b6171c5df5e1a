//! Settings: the user's, then a trusted project's, and the administrator's over both.

pub mod judge;
pub mod profile;
pub mod trust;
mod trusted_scripts;

use crate::{
    process::ExecContext,
    store::{Store, files},
};
use anyhow::{Context, Result, bail, ensure};
use fleetsh_shared::{
    fleet::FleetLimits,
    model::{Mode, Span, Usd},
    session::{Options, Policy},
    verify::{hooks::Hook, programs::Kind},
};
use profile::{Argv, DEFAULT_AGENTS, DriverKind, Profile};
use serde::Deserialize;
use std::{collections::BTreeMap, num::NonZeroUsize, path::Path};
use toml::{Table, Value};

pub const MANAGED: &str = "/etc/fleetsh/managed.toml";
pub const PROJECT: &str = ".fleetsh/config.toml";
const MAX_SIZE: bytesize::ByteSize = bytesize::ByteSize::mib(1);
const HOOK_TIMEOUT: Span = Span::minutes(5);

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub agent: Option<String>,
    pub permission_mode: Option<Mode>,
    pub editing_mode: EditingMode,
    pub fallback: Vec<String>,
    pub silence_timeout: Option<Span>,
    pub sleep_after: Option<Span>,
    pub check_in_after: Option<Span>,
    pub check_timeout: Option<Span>,
    pub disable_all_hooks: bool,
    pub allow_managed_hooks_only: bool,
    pub agents: BTreeMap<String, Profile>,
    pub checks: Checks,
    pub judge: Judge,
    pub fleet: Fleet,
    pub hooks: Hooks,
    pub notify: Notify,
    pub worktree: Worktree,
    pub zellij: Zellij,
    pub hosts: BTreeMap<String, RemoteHost>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EditingMode {
    #[default]
    #[serde(alias = "Emacs")]
    Emacs,
    #[serde(alias = "vim", alias = "Vi", alias = "Vim", alias = "VI")]
    Vi,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Checks {
    test: Option<String>,
    lint: Option<String>,
    typecheck: Option<String>,
    build: Option<String>,
    /// These also run before anything lands.
    pub land: Commands,
}

/// A list of shell commands, or one alone.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(try_from = "Value")]
pub struct Commands(pub Vec<String>);

impl TryFrom<Value> for Commands {
    type Error = anyhow::Error;

    fn try_from(value: Value) -> Result<Self> {
        let list = if let Value::Array(list) = value { list } else { vec![value] };
        let commands =
            list.iter().map(|it| it.as_str().filter(|it| !it.trim().is_empty()).map(str::to_owned));
        commands
            .collect::<Option<_>>()
            .map(Self)
            .context(r#"this takes a list of commands, such as ["make e2e"]"#)
    }
}

impl Checks {
    pub fn of(&self, kind: Kind) -> Option<&str> {
        match kind {
            Kind::Test => self.test.as_deref(),
            Kind::Lint => self.lint.as_deref(),
            Kind::Typecheck => self.typecheck.as_deref(),
            Kind::Build => self.build.as_deref(),
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Judge {
    pub command: Option<Argv>,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub timeout: Option<Span>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Fleet {
    pub max_running: Option<NonZeroUsize>,
    pub daily_budget_usd: Option<Usd>,
    pub quota_reserve: Option<Percent>,
}

/// From 0 to 99, as a number or like `"10%"`.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct Percent(u8);

impl TryFrom<Value> for Percent {
    type Error = anyhow::Error;

    fn try_from(value: Value) -> Result<Self> {
        let typed = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let percent =
            typed.trim().trim_end_matches('%').trim_end().parse().ok().filter(|percent| *percent < 100);
        percent.map(Self).context("this takes a whole percentage from 0 to 99, such as 10")
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Hooks {
    pub stop: Vec<StopHook>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StopHook {
    pub command: Option<String>,
    pub prompt: Option<String>,
    pub timeout: Option<Span>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notify {
    pub command: Option<String>,
    pub desktop: Option<bool>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Worktree {
    pub copy: Vec<String>,
    pub setup: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Zellij {
    pub panes: Placement,
}

/// Where a session's own pane opens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Placement {
    #[default]
    #[serde(alias = "Stack", alias = "STACK")]
    Stack,
    #[serde(alias = "Tab", alias = "TAB")]
    Tab,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RemoteHost {
    /// The destination, with any options before it; the host's name if left out.
    pub ssh: Option<Argv>,
    /// The program there, if it is not on the `PATH` of a shell reached by ssh.
    pub fleetsh: Option<String>,
    /// Where new sessions start.
    pub cwd: Option<String>,
}

/// One file, read by itself first so that an error has the right name and line.
pub fn read_file(path: &Path) -> Result<(Table, Settings)> {
    let text = files::read_text_up_to(path, MAX_SIZE)?.unwrap_or_default();
    let parse = || {
        let settings: Settings = toml::from_str(&text)?;
        ensure!(
            settings.hooks.stop.iter().all(|hook| hook.command.is_some() != hook.prompt.is_some()),
            "each [[hooks.stop]] takes a command or a prompt"
        );
        if let Some(kind) = Kind::ALL
            .into_iter()
            .find(|kind| settings.checks.of(*kind).is_some_and(|it| it.trim().is_empty()))
        {
            bail!("[checks] has an empty command for {}, which would always pass", kind.name());
        }
        ensure!(
            settings.judge.command.is_none() || settings.judge.agent.is_none(),
            "[judge] takes a command or an agent, not both"
        );
        ensure!(settings.silence_timeout != Some(Span::ZERO), "silence_timeout must be more than 0s");
        ensure!(
            path == Path::new(MANAGED) || !settings.allow_managed_hooks_only,
            "allow_managed_hooks_only belongs in {MANAGED}"
        );
        Ok((toml::from_str(&text)?, settings))
    };
    parse().with_context(|| format!("the settings in {} are wrong", path.display()))
}

fn overlay(base: &mut Table, over: Table) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            // A judge is replaced whole, since keys from two different judges would not fit together.
            (Some(Value::Table(inner)), Value::Table(over)) if key != "judge" => overlay(inner, over),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

fn fill_in_likenesses(agents: &mut Table) -> Result<()> {
    let originals = agents.clone();
    for (name, profile) in agents.iter_mut() {
        let key = |name: &str| profile.get(name).and_then(Value::as_str);
        let Some(like) = key("like").or_else(|| profile::implied_by_driver(key("driver")?)) else { continue };
        let mut filled = originals
            .get(like)
            .and_then(Value::as_table)
            .with_context(|| format!("[agents.{name}] is like `{like}`, which is not an agent"))?
            .clone();
        overlay(&mut filled, profile.as_table().cloned().unwrap_or_default());
        *profile = filled.into();
    }
    Ok(())
}

impl Settings {
    /// `project` is the top of a project that has been found to be trusted.
    pub fn load(store: &Store, project: Option<&Path>) -> Result<Self> {
        let user = read_file(&store.config.join("config.toml"))?;
        let project = project.map(|root| read_file(&root.join(PROJECT))).transpose()?.unwrap_or_default();
        let managed = read_file(Path::new(MANAGED))?;
        if let Some(key) = ["fleet", "hosts"].into_iter().find(|key| project.0.contains_key(*key)) {
            bail!(
                "[{key}] is for the whole fleet. Move it from {PROJECT} to {}",
                store.config.join("config.toml").display()
            );
        }
        ensure!(
            project.1.permission_mode != Some(Mode::BypassPermissions),
            "A project cannot bypass permissions for you. Take permission_mode out of {PROJECT}"
        );
        let mut merged =
            Table::from_iter([("agents".to_owned(), Value::Table(toml::from_str(profile::BUILT_IN)?))]);
        for table in [user.0, project.0, managed.0].into_iter() {
            overlay(&mut merged, table);
        }
        merged.get_mut("agents").and_then(Value::as_table_mut).map(fill_in_likenesses).transpose()?;
        let mut settings: Self = merged.try_into()?;
        // Hooks add up, and nobody can turn back on, or turn off, what someone above them decided.
        let (user, project, managed) = (user.1, project.1, managed.1);
        if let (None, Some(own)) = (managed.permission_mode, user.permission_mode) {
            settings.permission_mode = settings.permission_mode.min(Some(own));
        }
        settings.disable_all_hooks =
            user.disable_all_hooks || project.disable_all_hooks || managed.disable_all_hooks;
        settings.hooks.stop = if managed.disable_all_hooks { Vec::new() } else { managed.hooks.stop };
        if !settings.disable_all_hooks && !settings.allow_managed_hooks_only {
            settings.hooks.stop.extend(user.hooks.stop.into_iter().chain(project.hooks.stop));
        }
        if let Some((name, _)) = settings.agents.iter().find(|(_, profile)| profile.command.0.is_empty()) {
            bail!("[agents.{name}] needs a command");
        }
        for name in &settings.fallback {
            settings.profile(name).context("`fallback` in the settings is wrong")?;
        }
        Ok(settings)
    }

    pub fn fleet_limits(store: &Store) -> Result<FleetLimits> {
        let (user, managed) =
            (read_file(&store.config.join("config.toml"))?.1.fleet, read_file(Path::new(MANAGED))?.1.fleet);
        Ok(FleetLimits {
            max_running: managed.max_running.or(user.max_running),
            daily_budget_usd: managed.daily_budget_usd.or(user.daily_budget_usd),
            quota_reserve: managed.quota_reserve.or(user.quota_reserve).map_or(0, |percent| percent.0),
        })
    }

    /// The mode of a new session that is given none. An agent with no modes at all is left as it is.
    pub fn mode_for(&self, agent: Option<&str>) -> Result<Option<Mode>> {
        let (Some(mode), Some((name, profile))) =
            (self.permission_mode, agent.and_then(|name| self.profile(name).ok()))
        else {
            return Ok(None);
        };
        let modes = profile.abilities().modes;
        ensure!(
            modes.is_empty() || modes.contains(&mode),
            "The agent {name} cannot honour permission_mode = \"{}\" from the settings. Give it a --permission-mode",
            mode.name()
        );
        Ok(modes.contains(&mode).then_some(mode))
    }

    pub fn profile(&self, name: &str) -> Result<(&str, &Profile)> {
        let found = self
            .agents
            .get_key_value(name)
            .or_else(|| self.agents.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim())));
        let names = || self.agents.keys().cloned().collect::<Vec<_>>().join(", ");
        found
            .map(|(name, profile)| (name.as_str(), profile))
            .with_context(|| format!("There is no agent named `{name}`. The agents are {}.", names()))
    }

    pub fn default_agent(&self, context: &ExecContext) -> Option<&str> {
        self.agent.as_deref().or_else(|| self.installed_agent(context))
    }

    fn installed_agent(&self, context: &ExecContext) -> Option<&'static str> {
        DEFAULT_AGENTS.into_iter().find(|name| {
            let programs = self
                .agents
                .get(*name)
                .into_iter()
                .flat_map(|profile| profile.found_by.iter().chain(profile.command.0.first()));
            programs.into_iter().any(|program| context.find_program(program).is_some())
        })
    }

    pub fn installed(&self, name: Option<&str>, context: &ExecContext) -> Result<&Profile> {
        let (name, profile) = self.profile(name.with_context(|| {
            let first = self.agents.get(DEFAULT_AGENTS[0]).and_then(|profile| profile.install.as_deref());
            format!(
                "No agent is installed, so this prompt was not run. Get one with `{}`, or see `fleetsh doctor`. \
                 To run a shell command, start the line with `!`.",
                first.unwrap_or_default()
            )
        })?)?;
        let program = &profile.command.0[0];
        let mend =
            profile.install.as_ref().map_or(String::new(), |install| format!(" Get it with: {install}"));
        ensure!(
            context.find_program(program).is_some(),
            "The agent {name} needs `{program}`, which is not on PATH.{mend}"
        );
        Ok(profile)
    }

    pub fn policy(&self, agent: Option<&str>, context: &ExecContext) -> Policy {
        let hook = |hook: &StopHook| match &hook.command {
            Some(command) => {
                Hook::Command { command: command.clone(), timeout: hook.timeout.unwrap_or(HOOK_TIMEOUT) }
            }
            None => Hook::Prompt(hook.prompt.clone().unwrap_or_default()),
        };
        let switch = [
            (self.disable_all_hooks, "disable_all_hooks"),
            (self.allow_managed_hooks_only, "allow_managed_hooks_only"),
        ];
        let is_one_shot = self.installed(agent, context).is_ok_and(|it| it.driver == DriverKind::Command);
        let defaults = Policy::default();
        let name = agent
            .and_then(|name| self.profile(name).ok())
            .map(|(name, _)| name)
            .or(agent)
            .unwrap_or_default();
        let judge = self.judge(agent, &Options::default(), context);
        Policy {
            sleep_after: if is_one_shot {
                Span::ZERO
            } else {
                self.sleep_after.unwrap_or(defaults.sleep_after)
            },
            check_in_after: self.check_in_after.unwrap_or(defaults.check_in_after),
            check_timeout: self.check_timeout.unwrap_or(defaults.check_timeout),
            hooks: self.hooks.stop.iter().map(hook).collect(),
            silence_timeout: self.silence_timeout.unwrap_or(defaults.silence_timeout),
            agent_name: name.to_owned(),
            fallback: self.fallback.clone(),
            has_separate_judge: judge.as_ref().is_ok_and(|judge| judge.name != name),
            obstacle: None,
            goals_off: switch
                .iter()
                .find(|(is_set, _)| *is_set)
                .map(|(_, name)| format!("/goal is off, because the settings have {name}.")),
            agent: self.installed(agent, context).map(Profile::abilities).map_err(|error| error.to_string()),
            no_judge: judge.err().map(|error| error.to_string()),
        }
    }

    /// Every command that has a say in whether work is done.
    pub fn verifiers(&self) -> Vec<String> {
        let judge = self.judge.command.iter().map(|command| shell_words::join(&command.0));
        judge.chain(self.hooks.stop.iter().filter_map(|hook| hook.command.clone())).collect()
    }
}
