//! What follows `/loop` and `/watch`.

use super::{Cadence, DEFAULT_LIFE, Gate, SLOW_LOOP_LIFE, TaskSpec, cron::Cron, remind, timing};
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
    let (leading, rest) = match timing::leading(before.rest) {
        Err(_) if ends_flags(argument, before.rest) => (None, before.rest),
        found => found?,
    };
    let (mut life, rest) = if leading.is_some() { timing::leading_life(rest) } else { (None, rest) };
    let after = flags::split("/loop", LOOP_FLAGS, rest)?;
    let is_verbatim = ends_flags(argument, after.rest);
    let last = match is_verbatim {
        true => Flags { given: Vec::new(), rest: after.rest },
        false => trailing_flags(after.rest)?,
    };
    let (cadence, line) = match leading {
        Some(cadence) => (cadence, last.rest.to_owned()),
        None => timing::trailing(last.rest, &mut life)?,
    };
    let line = line.as_str();
    if !is_verbatim && matches!(Line::parse(line), Line::Prompt(_)) {
        timing::refuse_end_in_words(line)?;
    }
    let first_at = if matches!(cadence, Cadence::Calendar(_)) { None } else { Some(now) };
    let life = life.unwrap_or(if runs_twice_a_life(&cadence)? { DEFAULT_LIFE } else { SLOW_LOOP_LIFE });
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
        Cadence::Paced(_) if remind::is_for_a_time(line, now) && !is_verbatim => {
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

fn trailing_flags(text: &str) -> Result<Flags<'_>, Refusal> {
    let flags_from = |at: usize| {
        let found = flags::split("/loop", LOOP_FLAGS, &text[at..]).ok()?;
        (found.rest.is_empty() && !found.given.is_empty())
            .then(|| Flags { given: found.given, rest: text[..at].trim_end() })
    };
    match timing::last_words(text).find_map(flags_from) {
        Some(found) if matches!(Line::parse(text), Line::Shell(_)) => Err(Refusal::usage(format!(
            "{} could be the loop's or the command's. Put the loop's flags before the `!`, or `--` there if it is the command's.",
            found.given[0].0
        ))),
        found => Ok(found.unwrap_or(Flags { given: Vec::new(), rest: text })),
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
            ("weekly look", 604_800, "look"),
            ("every five minutes look", 300, "look"),
            ("look every 5 minutes and tell me", 300, "look and tell me"),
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
        for typed in ["every 5 minutes for 2 hours look", "look every 5 minutes for 2 hours"] {
            let task = parse(typed);
            assert_eq!(
                (task.expires, &*task.line),
                (Some(Time::default() + Span::minutes(120)), "look"),
                "{typed}"
            );
        }
        assert_eq!(
            parse("5m -- tomorrow is the day, so look for 2 hours").expires,
            Some(Time::default() + DEFAULT_LIFE)
        );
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
            "5m look until 6pm",
            "5m look for 2 hours",
            "every hour and a half look",
            "every 30 minutes on weekdays look",
            "look every 30 minutes on weekdays",
            "twice a day look",
        ] {
            assert!(new_loop(typed, Time::default()).is_err(), "{typed}");
        }
    }
}
