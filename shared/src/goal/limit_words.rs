//! "Stop after …" in a condition.

use super::{
    condition::among,
    limits::{LimitKind, Limits},
};
use crate::model::{Refusal, Span};

/// After these, "stop" is said to fleetsh. After others it may be about the product, as in "the
/// poller should stop after 30 seconds".
const LEADS: &[&str] =
    &["or", "but", "otherwise", "then", "please", "just", "passes", "pass", "succeeds", "0"];
const NUMBERS: [(&str, &str); 14] = [
    ("one", "1"),
    ("two", "2"),
    ("three", "3"),
    ("four", "4"),
    ("five", "5"),
    ("six", "6"),
    ("seven", "7"),
    ("eight", "8"),
    ("nine", "9"),
    ("ten", "10"),
    ("twelve", "12"),
    ("fifteen", "15"),
    ("twenty", "20"),
    ("thirty", "30"),
];

fn bare(word: &str) -> &str {
    let word = word.trim_matches(['(', ')']);
    NUMBERS.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).map_or(word, |(_, digits)| digits)
}

/// Gives the clause without its limit, and whether more was said after the limit.
pub fn take_limit<'a>(
    mut clause: Vec<&'a str>,
    limits: &mut Limits,
) -> Result<(Vec<&'a str>, bool), Refusal> {
    let starts_limit = |pair: &[&str]| among(bare(pair[0]), &["stop"]) && among(pair[1], &["after"]);
    let at = clause.windows(2).position(starts_limit);
    let Some(at) =
        at.filter(|at| !clause[..*at].last().is_some_and(|word| among(word, &["not", "don't", "never"])))
    else {
        return Ok((clause, false));
    };
    let is_addressed = clause[at].starts_with('(')
        || clause[..at].last().is_none_or(|word| among(bare(word), LEADS))
        || clause[at.saturating_sub(2)..at].iter().any(|word| among(word, &["you"]));
    let (mut has_limit, mut has_more) = (false, false);
    for amount in clause[at + 2..].split(|word| among(word, &["or"])) {
        let words =
            amount.iter().map(|word| bare(word)).skip_while(|word| among(word, &["after", "at", "most"]));
        match read_amount(&words.collect::<Vec<_>>(), is_addressed) {
            Some((kind, value, is_whole)) => {
                limits.set(kind, &value)?;
                (has_limit, has_more) = (true, has_more || !is_whole);
            }
            None => has_more = true,
        }
    }
    if has_limit {
        clause.truncate(at);
        clause.pop_if(|word| among(bare(word), &["or", "but", "otherwise"]));
    }
    Ok((clause, has_limit && has_more))
}

/// The limit that these words set, its value, and whether that is all they say.
fn read_amount(words: &[&str], is_addressed: bool) -> Option<(LimitKind, String, bool)> {
    let (kind, value, rest) = match words {
        [number, unit, rest @ ..] if among(unit, &["turn", "turns"]) => (LimitKind::Turns, number, rest),
        _ if !is_addressed => return None,
        [number, unit, rest @ ..] if among(unit, &["tokens"]) => (LimitKind::Tokens, number, rest),
        [dollars, rest @ ..] if dollars.starts_with('$') => (LimitKind::Budget, dollars, rest),
        _ => {
            return Span::leading(&words.join(" "))
                .map(|(span, rest)| (LimitKind::Time, span.into(), rest.is_empty()));
        }
    };
    Some((kind, (*value).to_owned(), rest.is_empty()))
}
