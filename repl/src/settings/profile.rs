//! What differs between agents, as data.

use anyhow::{Result, bail};
use fleetsh_shared::{
    model::{Abilities, Mode, Refusal, Span, Steering},
    session::Options,
};
use serde::Deserialize;
use std::collections::BTreeMap;

pub const BUILT_IN: &str = include_str!("agents.toml");
/// With no setting, the first of these that is installed is used.
pub const DEFAULT_AGENTS: [&str; 4] = ["claude", "codex", "gemini", "opencode"];
pub const AGENT_FLAG_HELP: &str =
    "claude, codex, gemini, opencode, claude-screen, codex-screen, or one from the settings";
/// An agent's own folder, in a project and at home, whose `loop.md` serves fleetsh too.
pub const SHARED_LOOP_FOLDER: &str = ".claude";
/// An agent that finds this in its environment takes itself to be nested in another.
pub const NESTING_VARIABLE: &str = "CLAUDECODE";
/// What agents load from a project. Each can hold hooks or servers, which run commands.
pub const AGENT_SETTINGS: [&str; 7] =
    [".mcp.json", ".claude", ".codex", ".gemini", ".opencode", "opencode.json", "opencode.jsonc"];
/// The files that hold a user's instructions or rules, or pick an account. A worktree gets them even if git ignores them.
pub const AGENT_RULES: [&str; 15] = [
    "AGENTS.md",
    "AGENTS.override.md",
    "CLAUDE.md",
    "CLAUDE.local.md",
    "GEMINI.md",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/config.toml",
    ".codex/rules",
    ".gemini/settings.json",
    ".gemini/policies",
    "opencode.json",
    "opencode.jsonc",
    ".opencode/opencode.json",
    ".opencode/opencode.jsonc",
];
/// In a command, it stands for the settings that hold fleetsh's hooks.
pub const HOOKS_PLACEHOLDER: &str = "{claude_hooks}";

/// The built-in profile that fills in any other with this driver.
pub fn implied_by_driver(driver: &str) -> Option<&'static str> {
    driver.eq_ignore_ascii_case("claude").then_some("claude")
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum DriverKind {
    Claude,
    Acp,
    #[default]
    Command,
    Terminal,
}

impl TryFrom<String> for DriverKind {
    type Error = anyhow::Error;

    fn try_from(name: String) -> Result<Self> {
        Ok(match name.trim().to_lowercase().as_str() {
            "claude" => Self::Claude,
            "acp" => Self::Acp,
            "command" => Self::Command,
            "terminal" => Self::Terminal,
            _ => bail!("`{name}` is not a driver; the drivers are claude, acp, command and terminal"),
        })
    }
}

/// Whose ways an ACP agent has, beyond the protocol.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    #[default]
    Plain,
    Codex,
    Gemini,
    Opencode,
}

/// A program and its arguments: a list, or one string split as a shell would.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Words")]
pub struct Argv(pub Vec<String>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "a command, as a string or a list of strings")]
enum Words {
    Line(String),
    List(Vec<String>),
}

impl TryFrom<Words> for Argv {
    type Error = anyhow::Error;

    fn try_from(words: Words) -> Result<Self> {
        let words = match words {
            Words::Line(line) => shell_words::split(&line)?,
            Words::List(list) => list,
        };
        anyhow::ensure!(words.first().is_some_and(|program| !program.is_empty()), "the command is empty");
        Ok(Self(words))
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// Another agent, whose keys fill in those that this one leaves out.
    pub like: Option<String>,
    pub driver: DriverKind,
    pub dialect: Dialect,
    pub command: Argv,
    /// The program whose presence makes it the default agent, if not its command's.
    pub found_by: Option<String>,
    pub install: Option<String>,
    pub env: BTreeMap<String, String>,
    pub mode_env: BTreeMap<String, String>,
    pub flags: Flags,
    /// The agent's own name for each mode that it can honour.
    pub modes: BTreeMap<Mode, String>,
    /// What each of its own modes amounts to, for when it is given none.
    pub own_modes: BTreeMap<String, Mode>,
    pub native: Argv,
    pub native_start: Vec<String>,
    pub native_resume: Vec<String>,
    pub reports_cost: bool,
    pub reports_tokens: bool,
    pub takes_add_dirs: bool,
    pub effort_option: Option<String>,
    pub interrupt: Option<String>,
    pub start_timeout: Option<Span>,
    pub side_prompts: Vec<String>,
    /// Words in its title or last lines which mean that its screen has left the conversation.
    pub other_screens: Vec<String>,
    pub quiet: Option<Span>,
    pub lost_signal_after: Option<Span>,
    pub login: LoginProfile,
    pub judge: Option<JudgeProfile>,
}

/// How to tell which login the agent will use, without reading one.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LoginProfile {
    /// It succeeds if the agent is logged in, and says how.
    pub command: Argv,
    /// Where its JSON says that. Otherwise its lines that have one of `signs` do.
    pub answer: Option<String>,
    pub signs: Vec<String>,
    /// The files whose `answer` says it, for an agent with no such command. The first that has one decides.
    pub files: Vec<String>,
    /// Variables that hold an API key.
    pub keys: Vec<String>,
    /// Such a key is billed even where there is a subscription.
    pub keys_win: bool,
    /// Variables that pick another account or endpoint.
    pub accounts: Vec<String>,
}

/// How each session flag is put on the command line; `{}` is its value.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Flags {
    pub model: Vec<String>,
    pub effort: Vec<String>,
    pub mode: Vec<String>,
    pub add_dir: Vec<String>,
    pub settings: Vec<String>,
    pub mcp_config: Vec<String>,
    pub plugin_dir: Vec<String>,
}

/// How to run the agent as a judge. Results are found by JSON pointers into what it prints.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JudgeProfile {
    /// `{agent}` is the agent's own command, so that a wrapper that picks an account holds here too.
    pub command: Argv,
    /// Words of the agent's command, by file name, and what the judge has in their place.
    pub agent_words: BTreeMap<String, String>,
    /// It runs in the worker's folder, whose settings it needs and whose instructions it is told to ignore.
    pub in_workspace: bool,
    /// It takes an `@path` in its prompt as plain text.
    pub reads_verbatim: bool,
    pub model_flag: Option<String>,
    pub model: Option<String>,
    pub env: BTreeMap<String, String>,
    pub files: BTreeMap<String, String>,
    /// It waits for a line of this shape, so it can be started ahead of time.
    pub envelope: Option<String>,
    /// A line that makes it get ready meanwhile.
    pub greeting: Option<String>,
    /// Arguments that hold its answer to a verdict's form, which is `{schema}` or in `{schema_file}`.
    pub schema_flags: Vec<String>,
    /// Variables that do the same. One that the user has set is left as it is.
    pub schema_env: BTreeMap<String, String>,
    pub answer: Option<String>,
    pub failed: Option<String>,
    pub error: Option<String>,
    pub status: Option<String>,
    pub resets_at: Option<String>,
    pub input_tokens: Vec<String>,
    pub output_tokens: Vec<String>,
    pub cost: Option<String>,
}

impl JudgeProfile {
    pub fn without_schema(&self) -> Self {
        Self { schema_flags: Vec::new(), schema_env: BTreeMap::new(), ..self.clone() }
    }
}

pub fn with_secrets(env: &BTreeMap<String, String>) -> impl Iterator<Item = (&String, String)> {
    env.iter()
        .map(|(name, value)| (name, value.replace("{random}", &uuid::Uuid::new_v4().simple().to_string())))
}

impl Profile {
    /// Whether its program is known to take `--version`. Another might take that for a prompt.
    pub fn tells_version(&self, name: &str) -> bool {
        DEFAULT_AGENTS.contains(&name) || self.driver == DriverKind::Claude
    }

    /// Whether a new conversation can start from a place in an earlier one.
    pub fn can_fork(&self) -> bool {
        self.driver == DriverKind::Claude
            || (self.driver == DriverKind::Acp && self.dialect == Dialect::Codex)
    }

    pub fn abilities(&self) -> Abilities {
        let is_claude = self.driver == DriverKind::Claude;
        let is_acp = self.driver == DriverKind::Acp;
        Abilities {
            reports_cost: is_claude || (is_acp && self.reports_cost),
            reports_tokens: is_claude || (is_acp && self.reports_tokens),
            shows_tools: is_claude || is_acp,
            resumes: self.driver != DriverKind::Terminal,
            takes_mcp: is_claude || is_acp,
            takes_model: is_acp || !self.flags.model.is_empty(),
            has_native_screen: (is_claude || is_acp) && !self.native.0.is_empty(),
            steering: match (self.driver, self.dialect) {
                (DriverKind::Claude, _) => Steering::Confirmed,
                (DriverKind::Acp, Dialect::Codex) => Steering::Accepted,
                _ => Steering::None,
            },
            takes_reasons: is_claude,
            modes: if is_acp || !self.flags.mode.is_empty() {
                self.modes.keys().copied().collect()
            } else {
                Default::default()
            },
        }
    }

    /// A flag that the agent cannot honour is an error, never ignored.
    pub fn check_options(&self, name: &str, options: &Options) -> Result<(), Refusal> {
        let (abilities, flags, is_acp) = (self.abilities(), &self.flags, self.driver == DriverKind::Acp);
        // fleetsh's hooks are given through that same flag.
        let settings_are_taken = self.command.0.iter().any(|word| Some(word) == flags.settings.first());
        let refused = [
            ("--model", options.model.is_some() && !abilities.takes_model),
            (
                "--effort",
                options.effort.is_some()
                    && flags.effort.is_empty()
                    && !(is_acp && self.effort_option.is_some()),
            ),
            ("this --permission-mode", options.mode.is_some_and(|mode| !abilities.modes.contains(&mode))),
            (
                "--add-dir",
                !options.add_dirs.is_empty() && flags.add_dir.is_empty() && !(is_acp && self.takes_add_dirs),
            ),
            ("--settings", options.settings.is_some() && (flags.settings.is_empty() || settings_are_taken)),
            ("--mcp-config", !options.mcp_configs.is_empty() && flags.mcp_config.is_empty() && !is_acp),
            ("--plugin-dir", !options.plugin_dirs.is_empty() && flags.plugin_dir.is_empty()),
            (
                "--max-budget-usd, since it reports no cost",
                options.max_budget_usd.is_some() && !abilities.reports_cost,
            ),
        ];
        match refused.iter().find(|(_, is_refused)| *is_refused) {
            Some((flag, _)) => Err(Refusal::usage(format!(
                "The agent {name} cannot honour {flag}. Leave that out, or use another agent."
            ))),
            None => Ok(()),
        }
    }

    pub fn arguments(&self, options: &Options) -> Vec<String> {
        let flags = &self.flags;
        let mode = options.mode.and_then(|mode| self.modes.get(&mode)).cloned();
        let given = [
            (&flags.model, options.model.as_slice()),
            (&flags.effort, options.effort.as_slice()),
            (&flags.mode, mode.as_slice()),
            (&flags.add_dir, &options.add_dirs),
            (&flags.settings, options.settings.as_slice()),
            (&flags.mcp_config, &options.mcp_configs),
            (&flags.plugin_dir, &options.plugin_dirs),
        ];
        let pairs = given
            .into_iter()
            .flat_map(|(template, values)| values.iter().map(move |value| (template, value)));
        pairs.flat_map(|(template, value)| template.iter().map(|word| word.replace("{}", value))).collect()
    }

    /// The arguments that open the conversation on the agent's own screen, and its id if that is known.
    pub fn conversation_arguments(&self, conversation: Option<&str>) -> (Vec<String>, Option<String>) {
        let (template, id) = match conversation {
            Some(id) => (&self.native_resume, id.to_owned()),
            None => (&self.native_start, uuid::Uuid::new_v4().to_string()),
        };
        (
            template.iter().map(|word| word.replace("{conversation}", &id)).collect(),
            (!template.is_empty()).then_some(id),
        )
    }
}
