//! Backlogs: reading a list of tasks, and deciding which of them starts next.

mod bracket;
mod engine;
mod graph;
pub mod import;
mod items;
mod log;
mod markdown;
mod merge;
mod report;

pub use engine::{Progress, SPARE_WORKTREES, Standing, rounds};
pub use log::{Log, Milestone};
pub use merge::{Changes, is_same_list, merge};

use crate::model::Refusal;

pub const MAX_TASKS: usize = 1000;
pub const MAX_LIST_BYTES: usize = 64 << 20;
pub const DEFAULT_JOBS: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Markdown,
    /// Issues from a tracker, whose words are somebody else's.
    Import,
}

/// One entry of a list.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Item {
    /// What it says, a dash, and where it stands.
    pub key: String,
    pub line: usize,
    pub is_open: bool,
    /// It is neither open nor ticked, as with `[-]`.
    pub is_set_aside: bool,
    pub title: String,
    pub goal: String,
    pub context: Option<String>,
    pub name: Option<String>,
    pub after: Vec<String>,
    /// The places of the items that are nested in it.
    pub parts: Vec<usize>,
    pub agent: Option<String>,
    pub model: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct List {
    pub form: Form,
    pub items: Vec<Item>,
    /// What a person may have meant in another way.
    pub remarks: Vec<String>,
}

impl Form {
    pub fn of(text: &str) -> Self {
        let mut marks = text.trim_start_matches('\u{feff}').chars().filter(|c| !c.is_whitespace());
        match (marks.next(), marks.next(), marks.next()) {
            (Some('['), Some('{' | '"'), _) | (Some('['), Some(']'), None) | (Some('{'), Some('"'), _) => {
                Self::Import
            }
            _ => Self::Markdown,
        }
    }

    pub fn refusal(self, line: usize, why: impl std::fmt::Display) -> Refusal {
        Refusal::usage(format!("{} {line}: {why}", if self == Self::Import { "item" } else { "line" }))
    }
}

impl List {
    /// `tests` are the project's test commands, which are all that an import's goals run.
    pub fn parse(text: &str, tests: &[String]) -> Result<Self, Refusal> {
        let (form, text) = (Form::of(text), text.trim_start_matches('\u{feff}'));
        if text.contains('\0') {
            return Err(Refusal::usage("it is not UTF-8 text. Save it as UTF-8."));
        }
        let (items, remarks) = match form {
            Form::Markdown => markdown::parse(text)?,
            Form::Import => (import::parse(text, tests)?, Vec::new()),
        };
        if let Some(item) = items.iter().filter(|item| item.is_open).nth(MAX_TASKS) {
            return Err(form.refusal(item.line, "a list has at most 1,000 open tasks. Split it."));
        }
        Ok(Self { form, items, remarks })
    }

    pub fn has_open_items(&self) -> bool {
        self.items.iter().any(|item| item.is_open)
    }
}
