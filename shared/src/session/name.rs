//! Naming a session.

use crate::{
    command::{Line, Verb, flags, table},
    model::{Refusal, Span},
    text::{head, one_line, plain},
};

/// A short name from a session's first line, with no model.
pub fn from_line(line: &str) -> Option<String> {
    const DULL: &[&str] = &[
        "the", "a", "an", "to", "of", "in", "on", "and", "is", "are", "please", "that", "this", "it", "all",
        "for", "with", "me", "my", "you", "can", "every", "exits", "sure", "until", "so",
    ];
    let subject = match Line::parse(line) {
        Line::Slash(verb @ (Verb::Goal | Verb::Loop), rest) => {
            let known = if verb == Verb::Goal { table::GOAL_FLAGS } else { table::LOOP_FLAGS };
            let rest = Span::leading(rest).map_or(rest, |(_, rest)| rest);
            let flags = flags::split("", known, rest).ok()?;
            let fallback = flags.given.last().map_or("maintenance", |(_, value)| value);
            if flags.rest.is_empty() { fallback.to_owned() } else { flags.rest.to_owned() }
        }
        Line::Slash(Verb::Remind | Verb::Watch, text) | Line::Prompt(text) | Line::Shell(text) => {
            head(text, 400)
        }
        Line::Slash(Verb::Bg, rest) => return from_line(rest),
        Line::Slash(..) | Line::Empty => return None,
    };
    let lower = plain(&subject).to_lowercase();
    let words = lower
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| word.len() > 1 && word.starts_with(char::is_alphabetic) && !DULL.contains(word));
    let name: String = words.take(3).collect::<Vec<_>>().join("-").chars().take(24).collect();
    Some(name.trim_end_matches('-').to_owned()).filter(|name| !name.is_empty())
}

pub fn checked(typed: &str) -> Result<String, Refusal> {
    let name = one_line(typed);
    if name.is_empty() || name.chars().count() > 64 {
        return Err(Refusal::usage("A name has from 1 to 64 characters."));
    }
    Ok(name)
}
