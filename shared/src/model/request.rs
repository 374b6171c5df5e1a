//! What an agent asks of a person, and what the person answers.

use super::RequestId;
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
    Deny,
    Text(String),
}

impl Request {
    /// What a typed reply to a question means: numbers pick options, anything else stands as it is.
    pub fn choice(&self, typed: &str) -> String {
        let option =
            |word: &str| self.options.get(word.trim().parse::<usize>().ok()?.checked_sub(1)?).cloned();
        let picked: Option<Vec<String>> = typed.split(',').map(option).collect();
        picked.map_or_else(|| typed.trim().to_owned(), |options| options.join(", "))
    }
}
