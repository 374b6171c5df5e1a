//! What a session was launched with.

use crate::{Time, agent::Mode, usage::Usd};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub id: String,
    pub name: String,
    /// The user chose the name, so the first line does not.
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

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub model: Option<String>,
    pub effort: Option<String>,
    pub mode: Option<Mode>,
    pub add_dirs: Vec<String>,
    pub settings: Option<String>,
    pub mcp_configs: Vec<String>,
    pub plugin_dirs: Vec<String>,
    pub max_turns: Option<u32>,
    pub max_budget_usd: Option<Usd>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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

/// A short name from a session's first line, with no model.
pub fn name_from(line: &str) -> Option<String> {
    use crate::command::{Line, Verb, flags, table};
    const DULL: &[&str] = &[
        "the", "a", "an", "to", "of", "in", "on", "and", "is", "are", "please", "that", "this", "it", "all",
        "for", "with", "me", "my", "you", "can", "every", "exits", "sure", "until", "so",
    ];
    let subject = match Line::parse(line) {
        Line::Slash(verb @ (Verb::Goal | Verb::Loop), rest) => {
            let known = if verb == Verb::Goal { table::GOAL_FLAGS } else { table::LOOP_FLAGS };
            let rest = crate::span::Span::leading(rest).map_or(rest, |(_, rest)| rest);
            let flags = flags::split("", known, rest).ok()?;
            let fallback = flags.given.last().map_or("maintenance", |(_, value)| value);
            if flags.rest.is_empty() { fallback.to_owned() } else { flags.rest.to_owned() }
        }
        Line::Slash(Verb::Remind | Verb::Watch, text) | Line::Prompt(text) | Line::Shell(text) => {
            crate::text::head(text, 400)
        }
        Line::Slash(..) | Line::Empty => return None,
    };
    let lower = crate::text::plain(&subject).to_lowercase();
    let words = lower
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| word.len() > 1 && word.starts_with(char::is_alphabetic) && !DULL.contains(word));
    let name: String = words.take(3).collect::<Vec<_>>().join("-").chars().take(24).collect();
    Some(name.trim_end_matches('-').to_owned()).filter(|name| !name.is_empty())
}

pub fn checked_name(typed: &str) -> Result<String, crate::Refusal> {
    let name = crate::text::one_line(typed);
    if name.is_empty() || name.chars().count() > 64 {
        return Err(crate::Refusal::usage("A name has from 1 to 64 characters."));
    }
    Ok(name)
}
