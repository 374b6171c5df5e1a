//! Which judge a session has, and how it is run so that it is on the worker's own account.

use super::{
    Settings,
    profile::{Argv, Dialect, DriverKind, HOOKS_PLACEHOLDER, JudgeProfile, Profile},
};
use crate::process::ExecContext;
use anyhow::{Context, Result};
use fleetsh_shared::session::Options;

const AGENT_PLACEHOLDER: &str = "{agent}";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct JudgeChoice {
    pub name: String,
    pub profile: JudgeProfile,
    pub dialect: Dialect,
    /// Its model is fleetsh's own pick, which the account may not have.
    pub has_default_model: bool,
}

impl Profile {
    /// Its command without the words that make it speak its protocol, or `None` if they are not there.
    pub fn plain_command(&self) -> Option<Vec<String>> {
        // Such a command has words that only a screen or a single run needs, which cannot be told from the rest.
        if self.driver != DriverKind::Acp && self.dialect != Dialect::Plain {
            return Some(self.native.0.clone());
        }
        let swaps = self.judge.as_ref().map(|judge| judge.agent_words.clone()).unwrap_or_default();
        let swap =
            |word: &String| swaps.get(if word.starts_with('/') { word.rsplit('/').next()? } else { word });
        let mut words = Vec::new();
        for word in self.command.0.iter().filter(|word| !word.contains("{prompt}")) {
            match swap(word) {
                None => words.push(word.replace(HOOKS_PLACEHOLDER, "{}")),
                Some(nothing) if nothing.is_empty() => {}
                // The arguments that follow were for the program that this one replaces.
                Some(program) => return Some([words, vec![program.clone()]].concat()),
            }
        }
        (swaps.is_empty() || self.command.0.iter().any(|word| swap(word).is_some())).then_some(words)
    }

    /// `command` with this agent's program in it. `None` if that would have to be guessed.
    pub fn fill_in(&self, command: &Argv) -> Option<Argv> {
        match command.0.split_first() {
            Some((first, rest)) if first == AGENT_PLACEHOLDER => {
                Some(Argv([&self.plain_command()?, rest].concat()))
            }
            _ => Some(command.clone()),
        }
    }
}

impl Settings {
    /// Work is shown to another account only if the user asked for that, or if the worker is a plain
    /// program with no model of its own to ask. `options` are the worker's.
    pub fn judge(
        &self,
        agent: Option<&str>,
        options: &Options,
        context: &ExecContext,
    ) -> Result<JudgeChoice> {
        if let Some(command) = &self.judge.command {
            return Ok(self.command_judge(command.clone(), context));
        }
        let own = agent.and_then(|name| self.profile(name).ok());
        let own =
            own.filter(|(_, it)| it.judge.is_some() || it.driver == DriverKind::Acp).map(|(name, _)| name);
        let name = self.judge.agent.as_deref().or(own).or_else(|| self.installed_agent(context));
        let found = name.map(|name| self.profile(name)).transpose()?;
        let (name, profile, mut judge) =
            found.and_then(|(name, it)| Some((name, it, it.judge.clone()?))).context(
                "This needs a judge, and there is none. Install an agent, or set [judge] in the settings, \
             or write the condition as checks alone, as in: /goal `make test` passes",
            )?;
        let by_name =
            || Profile { command: profile.native.clone(), ..Profile::default() }.fill_in(&judge.command);
        let command =
            profile.fill_in(&judge.command).or_else(|| self.judge.agent.as_ref().and_then(|_| by_name()));
        judge.command = command.with_context(|| {
            format!(
                "This needs a judge. [agents.{name}] has a command of its own, so fleetsh cannot tell how to ask \
                 the same account. Set [judge] in the settings: `agent = \"{name}\"` uses its default login"
            )
        })?;
        judge.env = profile.env.clone().into_iter().chain(judge.env).collect();
        let has_default_model = judge.model.is_some() && self.judge.model.is_none() && own == Some(name);
        judge.model = self.judge.model.clone().or(judge.model);
        if own == Some(name) {
            // Both can name an account: some agents' models start with the provider.
            judge.command.0.extend(
                profile.arguments(&Options { settings: options.settings.clone(), ..Options::default() }),
            );
            judge.model = judge.model.or(options.model.clone());
        }
        Ok(JudgeChoice { name: name.to_owned(), profile: judge, dialect: profile.dialect, has_default_model })
    }

    fn command_judge(&self, mut command: Argv, context: &ExecContext) -> JudgeChoice {
        // It runs outside the workspace, where a relative path would mean nothing.
        for word in command.0.iter_mut().filter(|word| {
            !word.starts_with('/') && context.cwd.join(&**word).is_file() && word.contains(['/', '.'])
        }) {
            *word = context.cwd.join(&*word).to_string_lossy().into_owned();
        }
        let name = command.0[0].rsplit('/').next().unwrap_or_default().to_owned();
        let profile = JudgeProfile { command, model: self.judge.model.clone(), ..JudgeProfile::default() };
        JudgeChoice { name, profile, ..JudgeChoice::default() }
    }
}
