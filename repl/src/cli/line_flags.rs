//! The flags at the start of a line that is typed in the view.

use super::grammar::LineFlags;
use crate::store::Store;
use clap::{CommandFactory, Parser};
use fleetsh_shared::{command::flags::shell_word, model::Refusal, text::first_word};
use std::path::PathBuf;

/// Gives the rest of the line too. One that starts with no flag of ours is all for the agent.
pub fn split(line: &str) -> Result<(LineFlags, &str), Refusal> {
    let (grammar, mut words, mut rest) = (LineFlags::command(), Vec::new(), line.trim_start());
    while let Some(name) = first_word(rest).0.strip_prefix("--") {
        let known = grammar.get_arguments().find(|it| it.get_long() == name.split('=').next());
        let is_slip = || {
            grammar
                .get_arguments()
                .filter_map(|it| it.get_long())
                .any(|it| strsim::osa_distance(it, name) == 1)
        };
        if known.is_none() && words.is_empty() && !is_slip() {
            break;
        }
        let takes_next = known.is_some_and(|it| it.get_action().takes_values()) && !name.contains('=');
        for _ in 0..=usize::from(takes_next) {
            let (word, after) = shell_word(rest)?;
            words.push(word);
            rest = after;
        }
        if name.is_empty() {
            break;
        }
    }
    let complaint = |error: clap::Error| {
        Refusal::usage(error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "))
    };
    let flags = LineFlags::try_parse_from(&words).map_err(complaint)?;
    if rest.is_empty() && !words.is_empty() {
        return Err(Refusal::usage("Put a task after the flags."));
    }
    Ok((flags, rest))
}

/// No shell has seen it, so `~` is still there.
pub fn folder(store: &Store, typed: &str) -> PathBuf {
    match typed.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => {
            store.home.join(rest.trim_start_matches('/'))
        }
        _ => typed.into(),
    }
}
