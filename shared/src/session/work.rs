//! A piece of work that waits or is under way.

use crate::{format::checkpoint as stored, model::Origin};

#[derive(Debug, Clone, PartialEq)]
pub struct Work {
    pub action: Action,
    pub origin: Origin,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Prompt(String),
    /// Carries on `request`, which stopped early.
    Continue {
        request: String,
        cause: String,
    },
    Shell(String),
    Slash(String),
    Draft(String),
    Native,
}

/// A turn of the agent's, or a command in the PTY, and what was seen of it.
#[derive(Debug, Clone)]
pub struct Turn {
    pub work: Work,
    pub tool_calls: u32,
    pub failed_calls: u32,
    /// The tool calls that are running. The agent may well be silent during one.
    pub open_tools: Vec<String>,
    /// A fingerprint of all that it said or printed.
    pub output: u64,
}

impl Work {
    pub fn is_for_agent(&self) -> bool {
        matches!(self.action, Action::Prompt(_) | Action::Continue { .. })
    }

    /// The work that carries this on. A goal words its own next turn, and a command is never run again.
    pub fn continuation(&self, cause: &str) -> Option<Self> {
        let (Action::Prompt(request) | Action::Continue { request, .. }) = &self.action else { return None };
        let action = Action::Continue { request: request.clone(), cause: cause.to_owned() };
        (!matches!(self.origin, Origin::Goal | Origin::Agent))
            .then(|| Self { action, origin: self.origin.clone() })
    }
}

impl Turn {
    pub fn new(work: Work) -> Self {
        Self { work, tool_calls: 0, failed_calls: 0, open_tools: Vec::new(), output: 0 }
    }
}

impl From<&Work> for stored::Work {
    fn from(work: &Work) -> Self {
        let action = match work.action.clone() {
            Action::Prompt(text) => stored::Action::Prompt(text),
            Action::Continue { request, cause } => stored::Action::Continue { request, cause },
            Action::Shell(command) => stored::Action::Shell(command),
            Action::Slash(line) => stored::Action::Slash(line),
            Action::Draft(task) => stored::Action::Draft(task),
            Action::Native => stored::Action::Native,
        };
        Self { action, origin: work.origin.clone() }
    }
}

impl From<stored::Work> for Work {
    fn from(work: stored::Work) -> Self {
        let action = match work.action {
            stored::Action::Prompt(text) => Action::Prompt(text),
            stored::Action::Continue { request, cause } => Action::Continue { request, cause },
            stored::Action::Shell(command) => Action::Shell(command),
            stored::Action::Slash(line) => Action::Slash(line),
            stored::Action::Draft(task) => Action::Draft(task),
            stored::Action::Native => Action::Native,
        };
        Self { action, origin: work.origin }
    }
}
