//! What a session was launched with.

use crate::{
    format::checkpoint as stored,
    goal::limits::Limits,
    model::{Mode, Route, SessionId, Time, Usd},
};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Spec {
    pub id: SessionId,
    pub name: String,
    /// Whether it has its name. If not, its first line gives it one.
    pub named: bool,
    /// `None` until an agent is installed, and for a command run with `--exec`.
    pub agent: Option<String>,
    pub cwd: String,
    pub created: Time,
    pub background: bool,
    /// It belongs to a `-p` run, and does not outlive it.
    pub headless: bool,
    /// The launching shell's `PATH`, the one part of its environment that is stored.
    pub path: String,
    pub options: Options,
    /// With `--trust`: the digest of the project's settings when it was given.
    pub trusted_digest: Option<String>,
    pub worktree: Option<Worktree>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Options {
    pub model: Option<String>,
    pub effort: Option<String>,
    pub mode: Option<Mode>,
    pub add_dirs: Vec<String>,
    pub settings: Option<String>,
    pub mcp_configs: Vec<String>,
    pub plugin_dirs: Vec<String>,
    /// With none, the settings name them.
    pub fallback: Vec<String>,
    /// What is done with the work when a goal is achieved.
    pub route: Option<Route>,
    /// The sessions whose work it starts from.
    pub after: Vec<SessionId>,
    pub max_turns: Option<u32>,
    pub max_budget_usd: Option<Usd>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Worktree {
    pub root: String,
    pub branch: String,
    /// The top of the user's checkout, and the folder in it where the session was launched.
    pub repository: String,
    pub launched_in: String,
}

impl Spec {
    /// The folder whose trust and settings apply.
    pub fn home(&self) -> &str {
        self.worktree.as_ref().map_or(&self.cwd, |worktree| &worktree.launched_in)
    }
}

impl Options {
    /// The limits of the session as a whole.
    pub fn limits(&self) -> Limits {
        Limits { max_turns: self.max_turns, max_budget_usd: self.max_budget_usd, ..Limits::default() }
    }
}

impl From<Spec> for stored::Spec {
    fn from(spec: Spec) -> Self {
        let options = spec.options;
        Self {
            id: spec.id,
            name: spec.name,
            named: spec.named,
            agent: spec.agent,
            cwd: spec.cwd,
            created: spec.created,
            background: spec.background,
            headless: spec.headless,
            path: spec.path,
            options: stored::Options {
                model: options.model,
                effort: options.effort,
                mode: options.mode,
                add_dirs: options.add_dirs,
                settings: options.settings,
                mcp_configs: options.mcp_configs,
                plugin_dirs: options.plugin_dirs,
                fallback: options.fallback,
                route: options.route,
                after: options.after,
                max_turns: options.max_turns,
                max_budget_usd: options.max_budget_usd,
            },
            trusted_digest: spec.trusted_digest,
            worktree: spec.worktree.map(|worktree| stored::Worktree {
                root: worktree.root,
                branch: worktree.branch,
                repository: worktree.repository,
                launched_in: worktree.launched_in,
            }),
        }
    }
}

impl From<stored::Spec> for Spec {
    fn from(spec: stored::Spec) -> Self {
        let options = spec.options;
        Self {
            id: spec.id,
            name: spec.name,
            named: spec.named,
            agent: spec.agent,
            cwd: spec.cwd,
            created: spec.created,
            background: spec.background,
            headless: spec.headless,
            path: spec.path,
            options: Options {
                model: options.model,
                effort: options.effort,
                mode: options.mode,
                add_dirs: options.add_dirs,
                settings: options.settings,
                mcp_configs: options.mcp_configs,
                plugin_dirs: options.plugin_dirs,
                fallback: options.fallback,
                route: options.route,
                after: options.after,
                max_turns: options.max_turns,
                max_budget_usd: options.max_budget_usd,
            },
            trusted_digest: spec.trusted_digest,
            worktree: spec.worktree.map(|worktree| Worktree {
                root: worktree.root,
                branch: worktree.branch,
                repository: worktree.repository,
                launched_in: worktree.launched_in,
            }),
        }
    }
}
