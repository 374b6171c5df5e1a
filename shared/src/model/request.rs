//! What an agent asks of a person, and what the person answers.

use super::{Mode, RequestId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    pub id: RequestId,
    pub kind: RequestKind,
    /// One line: the tool and what it would do, or the question.
    pub title: String,
    /// The whole command, diff or plan.
    pub body: String,
    pub options: Vec<String>,
    /// What else is allowed if it is approved for the whole session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub always: Option<Allowance>,
    /// Its body is a plan, in Markdown.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_plan: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Allowance {
    /// In the words of the agent's driver.
    Rules(Vec<String>),
    Mode(Mode),
}

impl std::fmt::Display for Allowance {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Rules(rules) => f.write_str(&rules.join(", ")),
            Self::Mode(mode) => write!(f, "{} mode", mode.name()),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RequestKind {
    Permission,
    /// A permission whose body is a diff.
    Edit,
    Question,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Approve,
    /// Approves it, and its allowance.
    Always,
    /// Approves a plan, to be carried out in this mode.
    Into(Mode),
    Deny,
    /// The answer to a question, or why anything else is denied.
    Text(String),
}

impl Answer {
    pub fn denial(reason: &str) -> Self {
        if reason.trim().is_empty() { Self::Deny } else { Self::Text(reason.trim().to_owned()) }
    }

    pub fn approves(&self) -> bool {
        matches!(self, Self::Approve | Self::Always | Self::Into(_))
    }
}

impl Request {
    pub fn new(id: RequestId, kind: RequestKind, title: String, body: String) -> Self {
        Self { id, kind, title, body, options: Vec::new(), always: None, is_plan: false }
    }

    /// What a typed reply to a question means: numbers pick options, anything else stands as it is.
    pub fn choice(&self, typed: &str) -> String {
        let option =
            |word: &str| self.options.get(word.trim().parse::<usize>().ok()?.checked_sub(1)?).cloned();
        let picked: Option<Vec<String>> = typed.split(',').map(option).collect();
        picked.map_or_else(|| typed.trim().to_owned(), |options| options.join(", "))
    }
}
