//! What follows `/loop` and `/watch`.

use super::{
    Cadence, DEFAULT_LIFE, Gate, SHORTEST_PACE, SLOW_LOOP_LIFE, TaskSpec, cron::Cron, recurrence, remind,
};
use crate::{
    command::{
        Line, Verb,
        flags::{self, Flags},
        table::LOOP_FLAGS,
    },
    goal::command::MAX_CONDITION_CHARS,
    model::{Refusal, Span, TaskId, Time},
    text::first_word,
};

const SHORTEST_INTERVAL: Span = Span::seconds(1);
const LONGEST_INTERVAL: Span = Span::days(31);
/// After "every", these start a time and not a prompt.
const WORDS_OF_TIME: [&str; 10] =
    ["other", "second", "third", "first", "last", "few", "couple", "fortnight", "quarter", "so"];
/// How far from a line's end its time or its flags may start.
const MAX_TRAILING_WORDS: usize = 12;

#[derive(Debug, PartialEq)]
pub enum LoopCommand {
    List,
    CancelAll,
    Cancel(TaskId),
    Add(TaskSpec),
}

impl LoopCommand {
    pub fn parse(argument: &str, now: Time) -> Result<Self, Refusal> {
        let lower = argument.to_lowercase();
        match lower.split_whitespace().take(3).collect::<Vec<_>>()[..] {
            ["list" | "ls" | "status"] => Ok(Self::List),
            ["cancel" | "stop", "all"] => Ok(Self::CancelAll),
            ["cancel" | "stop" | "clear" | "off"] => {
                Err(Refusal::usage("Say which: /loop cancel ID, or /loop cancel all."))
            }
            ["cancel", id] => Ok(Self::Cancel(id.into())),
            _ => new_loop(argument, now).map(Self::Add),
        }
    }
}

fn new_loop(argument: &str, now: Time) -> Result<TaskSpec, Refusal> {
    let before = flags::split("/loop", LOOP_FLAGS, argument)?;
    let (leading, rest) = match leading_cadence(before.rest) {
        Err(_) if ends_flags(argument, before.rest) => (None, before.rest),
        found => found?,
    };
    let after = flags::split("/loop", LOOP_FLAGS, rest)?;
    let last = match ends_flags(argument, after.rest) {
        true => Flags { given: Vec::new(), rest: after.rest },
        false => trailing_flags(after.rest)?,
    };
    let (cadence, line) = match leading {
        Some(cadence) => (cadence, last.rest),
        None => trailing_cadence(last.rest)?,
    };
    let first_at = if matches!(cadence, Cadence::Calendar(_)) { None } else { Some(now) };
    let life = if runs_twice_a_life(&cadence)? { DEFAULT_LIFE } else { SLOW_LOOP_LIFE };
    let mut task = TaskSpec::new(line, cadence, first_at, Some(now + life));
    for (flag, value) in [before.given, after.given, last.given].concat() {
        match flag {
            "--if" | "--on-change" if task.gate.is_some() => {
                return Err(Refusal::usage("A loop takes one --if or --on-change."));
            }
            "--if" => task.gate = Some(Gate::If(value)),
            "--on-change" => task.gate = Some(Gate::OnChange(value)),
            "--times" => task.times = Some(flags::positive(flag, &value)?),
            _ if value.eq_ignore_ascii_case("forever") => task.expires = None,
            _ => match value.parse()? {
                Span::ZERO => return Err(Refusal::usage("--for must be above zero.")),
                life => task.expires = Some(now + life),
            },
        }
    }
    check_line(line)?;
    match task.cadence {
        Cadence::Every(interval) => check_interval(interval)?,
        Cadence::Paced(_) if remind::is_for_a_time(line, now) && !ends_flags(argument, after.rest) => {
            return Err(Refusal::usage(
                "That names one time, and a loop repeats. Use /remind, or say how often, as in: /loop every day at 9am LINE",
            ));
        }
        Cadence::Paced(_) if matches!(Line::parse(line), Line::Shell(_) | Line::Slash(..)) => {
            return Err(Refusal::usage(
                "Only an agent can pace a loop. Give this one an interval, as in: /loop 5m !make test",
            ));
        }
        _ => {}
    }
    Ok(task)
}

pub fn check_interval(interval: Span) -> Result<(), Refusal> {
    if (SHORTEST_INTERVAL..=LONGEST_INTERVAL).contains(&interval) {
        return Ok(());
    }
    Err(Refusal::usage(format!(
        "An interval is from 1s to 31d, and {interval} is not. For longer ones, use /schedule."
    )))
}

/// Whether a task may run this line with nobody there.
pub fn check_line(line: &str) -> Result<(), Refusal> {
    if line.chars().count() > MAX_CONDITION_CHARS {
        return Err(Refusal::usage(
            "A task's line has at most 8,000 characters. Put the detail in a file, and name the file.",
        ));
    }
    match Line::parse(line) {
        Line::Slash(Verb::Goal | Verb::Clear | Verb::Model | Verb::Mode | Verb::Usage, _)
        | Line::Empty
        | Line::Prompt(_) => Ok(()),
        Line::Shell("") => Err(Refusal::usage("There is no command after the `!`.")),
        Line::Shell(_) => Ok(()),
        Line::Slash(..) => Err(Refusal::usage(format!("{} cannot be scheduled.", first_word(line).0))),
    }
}

/// Whether a `--` stands just before `rest`, which is the end of `argument`.
fn ends_flags(argument: &str, rest: &str) -> bool {
    argument.trim_end().strip_suffix(rest.trim_end()).and_then(|start| start.split_whitespace().last())
        == Some("--")
}

fn runs_twice_a_life(cadence: &Cadence) -> Result<bool, Refusal> {
    Ok(match cadence {
        Cadence::Every(interval) => *interval < DEFAULT_LIFE,
        Cadence::Calendar(cron) => {
            let cron: Cron = cron.parse()?;
            let first = cron.next_after(&Time::default()).unwrap_or_default();
            cron.next_after(&first).is_some_and(|second| second < first + DEFAULT_LIFE)
        }
        _ => true,
    })
}

/// Where its last words start, earliest first. The first word is not among them.
fn last_words(text: &str) -> impl Iterator<Item = usize> {
    let starts = text.rmatch_indices(' ').map(|(at, _)| at + 1).take(MAX_TRAILING_WORDS);
    starts.collect::<Vec<_>>().into_iter().rev()
}

fn trailing_flags(text: &str) -> Result<Flags<'_>, Refusal> {
    let flags_from = |at: usize| {
        let found = flags::split("/loop", LOOP_FLAGS, &text[at..]).ok()?;
        (found.rest.is_empty() && !found.given.is_empty())
            .then(|| Flags { given: found.given, rest: text[..at].trim_end() })
    };
    match last_words(text).find_map(flags_from) {
        Some(found) if matches!(Line::parse(text), Line::Shell(_)) => Err(Refusal::usage(format!(
            "{} could be the loop's or the command's. Put the loop's flags before the `!`, or `--` there if it is the command's.",
            found.given[0].0
        ))),
        found => Ok(found.unwrap_or(Flags { given: Vec::new(), rest: text })),
    }
}

fn leading_cadence(text: &str) -> Result<(Option<Cadence>, &str), Refusal> {
    if let Some((recurrence, rest)) = recurrence::leading(text)?.filter(|(it, _)| !it.is_vague) {
        return Ok((Some(Cadence::Calendar(recurrence.cron)), rest));
    }
    let is_numeric = |word: &str| word.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit());
    let lower = crate::text::head(text, 100).to_lowercase();
    let (word, next) = (first_word(&lower).0, first_word(first_word(&lower).1).0);
    let is_named = ["every", "each", "hourly", "daily", "weekly", "monthly"].contains(&word);
    // Guessing at what was probably meant as a time would start the wrong loop.
    match Span::leading(text).filter(|_| is_numeric(word) || is_named) {
        Some((_, rest)) if rest.strip_prefix("at ").is_some_and(is_numeric) => Err(Refusal::usage(
            "An interval counts from now, and has no time of day. Write it like `every day at 9am`, or use /schedule.",
        )),
        Some((interval, rest)) => Ok((Some(Cadence::Every(interval)), rest)),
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

/// With no time at its end either, the agent paces the loop.
fn trailing_cadence(text: &str) -> Result<(Cadence, &str), Refusal> {
    for at in last_words(text) {
        let (line, end) = (text[..at].trim_end().trim_end_matches(','), text[at..].trim_end_matches('.'));
        let word = first_word(end).0.to_lowercase();
        let is_noun = line.ends_with(" the") || line.ends_with(" a");
        if is_noun || !["every", "each", "at", "hourly", "daily", "weekly", "monthly"].contains(&&*word) {
            continue;
        }
        match leading_cadence(end) {
            Ok((Some(cadence), "")) => return Ok((cadence, line)),
            Err(refusal) if word == "every" && end.contains(" at ") => return Err(refusal),
            _ => {}
        }
    }
    Ok((Cadence::Paced(SHORTEST_PACE), text))
}

pub fn new_watcher(command: &str, prompt: &str, now: Time) -> Result<TaskSpec, Refusal> {
    if command.trim().is_empty() || !matches!(Line::parse(prompt), Line::Prompt(_)) {
        return Err(Refusal::usage("Write it as: /watch CMD -- PROMPT"));
    }
    check_line(prompt)?;
    let cadence = Cadence::Watch { command: command.trim().to_owned(), is_running: true };
    Ok(TaskSpec::new(prompt.trim(), cadence, None, Some(now + DEFAULT_LIFE)))
}

/// The last ` -- ` divides, since commands such as `cargo test -- --nocapture` have their own.
pub fn parse_watch(argument: &str, now: Time) -> Result<TaskSpec, Refusal> {
    let (command, prompt) = argument.rsplit_once(" -- ").unwrap_or((argument, ""));
    new_watcher(command, prompt, now)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_are_exact_wherever_they_stand() {
        for (typed, seconds, line) in [
            ("5m check the deploy", 300, "check the deploy"),
            ("check the deploy every 10 minutes", 600, "check the deploy"),
            ("5 min !make", 300, "!make"),
            ("1h 30m --times 2 look", 5400, "look"),
            ("--times 2 7M look", 420, "look"),
            ("Every Hour look", 3600, "look"),
            ("15m", 900, ""),
            ("30s check every 5 minutes", 30, "check every 5 minutes"),
            ("weekly look", 604_800, "look"),
            ("post the report daily", 86_400, "post the report"),
            ("1s ping --times 2", 1, "ping"),
            ("ping every 5 min --for 2 hours --times 2", 300, "ping"),
            ("1s -- !rsync --times 2", 1, "!rsync --times 2"),
        ] {
            let task = new_loop(typed, Time::default()).unwrap();
            assert_eq!(
                (task.cadence, &*task.line),
                (Cadence::Every(Span::seconds(seconds)), line),
                "{typed}"
            );
        }
        assert!(matches!(new_loop("check every PR", Time::default()).unwrap().cadence, Cadence::Paced(_)));
    }

    #[test]
    fn flags_are_obeyed_after_the_line_and_times_of_day_before_or_after_it() {
        let parse = |typed| new_loop(typed, Time::default()).unwrap();
        assert_eq!(parse("1s ping --times 2").times, Some(2));
        assert_eq!(parse("-- 5 things to watch").line, "5 things to watch");
        for typed in ["every weekday at 9am look", "look, every weekday at 9am.", "look at 9am every weekday"]
        {
            let task = parse(typed);
            assert_eq!(
                (task.cadence, &*task.line),
                (Cadence::Calendar("0 9 * * 1-5".to_owned()), "look"),
                "{typed}"
            );
        }
        for typed in ["weekly look", "every monday look"] {
            assert_eq!(parse(typed).expires, Some(Time::default() + SLOW_LOOP_LIFE), "{typed}");
        }
        for typed in ["look at 3 logs", "fix the daily", "every PR needs a look", "explain --times in rsync"]
        {
            assert_eq!(parse(typed).line, typed);
        }
    }

    #[test]
    fn a_zero_absurd_or_unitless_interval_is_refused() {
        for typed in [
            "0s x",
            "0 x",
            "5 x",
            "-5m x",
            "5x y",
            "10ms x",
            "9999d x",
            "x every 0 minutes",
            "!ls",
            "5m /loop 5m x",
            "1s !ping --times 2",
            "every other day look",
            "every 2 days at 9am look",
            "look every day at 9",
            "at 3pm look",
            "in 30 minutes look",
        ] {
            assert!(new_loop(typed, Time::default()).is_err(), "{typed}");
        }
    }
}
