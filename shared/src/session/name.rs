//! Naming a session.

use crate::{
    command::{Line, Verb, flags, table},
    model::{Refusal, Span},
    text::{head, one_line, plain},
};

/// A row shows this much of a name.
const SHOWN_CHARS: usize = 20;

/// Short names from a session's first line, with no model, the best first. There is no end to them.
pub fn from_line(line: &str) -> Option<Box<dyn Iterator<Item = String>>> {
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
    let words: Vec<&str> = words.take(40).collect();
    let cut = |words: &[&str], most: usize| {
        words.join("-").chars().take(most).collect::<String>().trim_end_matches('-').to_owned()
    };
    let (start, later) = words.split_at(words.len().min(3));
    let ending_in = |stem: &[&str], end: &str| {
        format!("{}-{end}", cut(stem, SHOWN_CHARS.saturating_sub(end.chars().count() + 1).max(3)))
    };
    // Tasks that start alike differ further on, and most often at their ends.
    let telling: Vec<String> =
        later.iter().rev().take(3).map(|word| ending_in(&start[..2], &cut(&[word], 12))).collect();
    let first = Some(cut(start, 24)).filter(|name| !name.is_empty())?;
    let stem = first.clone();
    let numbered = (2u32..)
        .map(move |number| format!("{}-{number}", cut(&[&stem], SHOWN_CHARS - 2 - number.ilog10() as usize)));
    Some(Box::new([first].into_iter().chain(telling).chain(numbered)))
}

pub fn checked(typed: &str) -> Result<String, Refusal> {
    let name = one_line(typed);
    if name.is_empty() || name.chars().count() > 64 {
        return Err(Refusal::usage("A name has from 1 to 64 characters."));
    }
    Ok(name)
}
