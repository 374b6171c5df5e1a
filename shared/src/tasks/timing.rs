//! Finding how often a loop runs, and for how long, among the words of its line.

use super::{Cadence, SHORTEST_PACE, recurrence};
use crate::{
    model::{Refusal, Span},
    text::{first_word, head},
};

/// After "every", these start a time and not a prompt.
const WORDS_OF_TIME: [&str; 13] = [
    "other",
    "second",
    "third",
    "first",
    "last",
    "few",
    "couple",
    "seven",
    "eight",
    "nine",
    "fortnight",
    "quarter",
    "so",
];
/// How far from a line's end its time or its flags may start.
const MAX_TRAILING_WORDS: usize = 12;

/// Where its last words start, earliest first. The first word is not among them.
pub fn last_words(text: &str) -> impl Iterator<Item = usize> {
    let starts = text.rmatch_indices(' ').map(|(at, _)| at + 1).take(MAX_TRAILING_WORDS);
    starts.collect::<Vec<_>>().into_iter().rev()
}

/// The time that `text` starts with, if any, and what follows it.
pub fn leading(text: &str) -> Result<(Option<Cadence>, &str), Refusal> {
    if let Some((recurrence, rest)) = recurrence::leading(text)?.filter(|(it, _)| !it.is_vague) {
        recurrence::refuse_more_time(rest)?;
        return Ok((Some(Cadence::Calendar(recurrence.cron)), rest));
    }
    let is_numeric = |word: &str| word.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit());
    let lower = head(text, 100).to_lowercase();
    let (word, next) = (first_word(&lower).0, first_word(first_word(&lower).1).0);
    let is_named = ["every", "each", "hourly", "daily", "weekly", "monthly"].contains(&word);
    let leading = if is_numeric(word) || is_named { Span::leading(text) } else { None };
    // Guessing at what was probably meant as a time would start the wrong loop.
    match leading {
        Some((interval, rest)) => {
            recurrence::refuse_more_time(rest)?;
            Ok((Some(Cadence::Every(interval)), rest))
        }
        None if ["once", "twice"].contains(&word) && ["a", "an", "per", "every", "daily"].contains(&next) => {
            Err(Refusal::usage(format!("Write `{word} {next} …` as an interval, like 12h or 1d.")))
        }
        None if is_numeric(word) => Err(Refusal::usage(format!(
            "`{word}` is not an interval. Write it like 30s, 5m, 2h or 1d; or put `--` before a prompt that starts with a number."
        ))),
        None if word == "every" && (is_numeric(next) || WORDS_OF_TIME.contains(&next)) => {
            Err(Refusal::usage(format!(
                "`every {next}` starts no time that is understood. Write it like 2h, 14d or `every monday at 9am`; or put `--` before a prompt."
            )))
        }
        None => Ok((None, text)),
    }
}

/// As in "for 2 hours".
pub fn leading_life(text: &str) -> (Option<Span>, &str) {
    let (word, after) = first_word(text);
    match Span::leading(after) {
        Some((life, rest)) if word.eq_ignore_ascii_case("for") && life > Span::ZERO => (Some(life), rest),
        _ => (None, text),
    }
}

/// The time that ends `text` or one of its clauses, and the line without it. With none, the agent paces the loop.
pub fn trailing(text: &str, life: &mut Option<Span>) -> Result<(Cadence, String), Refusal> {
    for at in last_words(text) {
        let (line, end) = (text[..at].trim_end().trim_end_matches(','), text[at..].trim_end_matches('.'));
        let word = first_word(end).0.to_lowercase();
        let is_noun = line.ends_with(" the") || line.ends_with(" a");
        if is_noun || !["every", "each", "at", "hourly", "daily", "weekly", "monthly"].contains(&&*word) {
            continue;
        }
        match leading(end) {
            Ok((Some(cadence), rest)) => {
                let (stated, rest) = leading_life(rest);
                if rest.is_empty() || (word == "every" && rest.starts_with("and ")) {
                    *life = stated;
                    return Ok((cadence, format!("{line} {rest}").trim_end().to_owned()));
                }
            }
            Err(refusal) if word == "every" && (Span::leading(end).is_some() || end.contains(" at ")) => {
                return Err(refusal);
            }
            _ => {}
        }
    }
    Ok((Cadence::Paced(SHORTEST_PACE), text.to_owned()))
}

/// A prompt that ends with "until 6pm" or "for 2 hours" may mean the loop's end, which would not be enforced.
pub fn refuse_end_in_words(prompt: &str) -> Result<(), Refusal> {
    let is_end = |words: &&str| match first_word(words) {
        ("until" | "till", time) => {
            time.split(' ').count() <= 2 && recurrence::refuse_more_time(words).is_err()
        }
        _ => matches!(leading_life(words), (Some(_), "")),
    };
    match last_words(prompt).map(|at| prompt[at..].trim_end_matches('.')).find(is_end) {
        Some(words) => Err(Refusal::usage(format!(
            "If `{words}` is when the loop ends, write it like --for 2h. If it is for the agent, put `--` before the prompt."
        ))),
        None => Ok(()),
    }
}
