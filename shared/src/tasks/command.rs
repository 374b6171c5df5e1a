//! What follows `/loop` and `/watch`.

use super::{Cadence, DEFAULT_LIFE, Gate, SHORTEST_PACE, TaskSpec};
use crate::{
    command::{Line, Verb, flags, table::LOOP_FLAGS},
    goal::command::MAX_CONDITION_CHARS,
    model::{Refusal, Span, TaskId, Time},
    text::first_word,
};

const SHORTEST_INTERVAL: Span = Span::seconds(1);
const LONGEST_INTERVAL: Span = Span::days(31);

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
    let (leading, rest) = leading_interval(before.rest)?;
    let after = flags::split("/loop", LOOP_FLAGS, rest)?;
    let (interval, line) = match leading {
        Some(interval) => (Some(interval), after.rest),
        None => trailing_interval(after.rest),
    };
    let cadence = interval.map_or(Cadence::Paced(SHORTEST_PACE), Cadence::Every);
    let mut task = TaskSpec::new(line, cadence, Some(now), Some(now + DEFAULT_LIFE));
    for (flag, value) in before.given.into_iter().chain(after.given) {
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
    match interval {
        Some(interval) => check_interval(interval)?,
        None if matches!(Line::parse(line), Line::Shell(_) | Line::Slash(..)) => {
            return Err(Refusal::usage(
                "Only an agent can pace a loop. Give this one an interval, as in: /loop 5m !make test",
            ));
        }
        None => {}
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

fn leading_interval(text: &str) -> Result<(Option<Span>, &str), Refusal> {
    let word = first_word(text).0;
    let is_numeric = word.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit());
    let is_named = ["every", "hourly", "daily"].contains(&&*word.to_lowercase());
    match Span::leading(text).filter(|_| is_numeric || is_named) {
        Some((interval, rest)) => Ok((Some(interval), rest)),
        // It was probably meant as an interval, and guessing would start the wrong loop.
        None if is_numeric => Err(Refusal::usage(format!(
            "`{word}` is not an interval. Write it like 30s, 5m, 2h or 1d; or put `--` before a prompt that starts with a number."
        ))),
        None => Ok((None, text)),
    }
}

fn trailing_interval(text: &str) -> (Option<Span>, &str) {
    let found = text.to_ascii_lowercase().rfind(" every ");
    match found.and_then(|at| Some((text[at..].trim_end_matches('.').parse().ok()?, at))) {
        Some((interval, at)) => (Some(interval), text[..at].trim_end().trim_end_matches(',')),
        None => (None, text),
    }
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
        ] {
            assert!(new_loop(typed, Time::default()).is_err(), "{typed}");
        }
    }
}
