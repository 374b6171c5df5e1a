//! What follows `/goal`.

use super::{
    Terms, condition,
    limits::{LimitKind, Limits},
};
use crate::{
    command::{flags, table::GOAL_FLAGS},
    model::Refusal,
    text::first_word,
    verify::{Criteria, guard::Protect},
};

pub const MAX_CONDITION_CHARS: usize = 8000;
const MAX_CHECKS: usize = 32;

#[derive(Debug, PartialEq)]
pub enum GoalCommand {
    Status,
    Clear,
    Pause,
    Resume(Limits),
    Accept,
    Draft(String),
    Set(Terms),
}

impl GoalCommand {
    pub fn parse(argument: &str, is_program: &dyn Fn(&str) -> bool) -> Result<Self, Refusal> {
        let (word, rest) = first_word(argument);
        Ok(match (word.to_lowercase().as_str(), rest) {
            ("" | "status", "") => Self::Status,
            ("clear" | "stop" | "off" | "cancel" | "reset" | "none", "") => Self::Clear,
            ("pause", "") => Self::Pause,
            ("accept", "") => Self::Accept,
            ("resume", _) if rest.is_empty() || rest.starts_with("--") => Self::Resume(raised_limits(rest)?),
            _ => return set(argument, is_program),
        })
    }
}

fn raised_limits(text: &str) -> Result<Limits, Refusal> {
    let flags = flags::split("/goal resume", &LimitKind::ALL.map(LimitKind::flag), text)?;
    if !flags.rest.is_empty() {
        return Err(Refusal::usage(
            "/goal resume takes only limit flags, as in /goal resume --max-turns 30.",
        ));
    }
    let mut limits = Limits::default();
    flags.given.iter().try_for_each(|(flag, value)| limits.set_by_flag(flag, value))?;
    Ok(limits)
}

/// A limit at the end of the condition would otherwise be taken for prose, and limit nothing.
fn misplaced_flag(condition: &str) -> Option<&'static str> {
    let after_code = condition.rsplit('`').next().unwrap_or_default();
    after_code.match_indices(" --").find_map(|(at, _)| {
        let parsed =
            flags::split("", GOAL_FLAGS, &after_code[at + 1..]).ok().filter(|flags| flags.rest.is_empty())?;
        parsed.given.first().map(|(flag, _)| *flag)
    })
}

fn set(argument: &str, is_program: &dyn Fn(&str) -> bool) -> Result<GoalCommand, Refusal> {
    let flags = flags::split("/goal", GOAL_FLAGS, argument)?;
    let length = flags.rest.chars().count();
    if length > MAX_CONDITION_CHARS {
        return Err(Refusal::usage(format!(
            "The condition has {length} characters, and the most is 8,000. Put the detail in a file, and name the file."
        )));
    }
    if let Some(flag) = misplaced_flag(flags.rest) {
        return Err(Refusal::usage(format!(
            "{flag} must come before the condition. If it is part of the condition, put it in backticks."
        )));
    }
    let mut criteria = Criteria { condition: flags.rest.to_owned(), ..Criteria::default() };
    let (mut run, mut limits) = (None, Limits::default());
    let mut is_draft = false;
    for (flag, value) in flags.given {
        match flag {
            "--draft" => is_draft = true,
            "--check" => criteria.checks.push(value),
            "--protect" => criteria.protect.push(Protect::Glob(value)),
            "--run" => run = Some(value),
            "--sign-off" => criteria.sign_off = Some(value),
            _ => limits.set_by_flag(flag, &value)?,
        }
    }
    let is_blank = !criteria.condition.contains(char::is_alphanumeric) && !criteria.condition.contains('`');
    if is_draft {
        return if is_blank {
            Err(Refusal::usage("--draft needs a task to describe."))
        } else {
            Ok(GoalCommand::Draft(criteria.condition))
        };
    }
    let reading = condition::read(&criteria.condition, is_program)?;
    for check in reading.checks {
        if !criteria.checks.contains(&check) {
            criteria.checks.push(check);
        }
    }
    criteria.protect.extend(reading.protect);
    limits = limits.or(reading.limits);
    criteria.needs_judge = reading.has_prose && !is_blank;
    if criteria.checks.is_empty() && !criteria.needs_judge {
        return Err(Refusal::usage(
            "The condition is empty. Say what must become true, as in: /goal `cargo test` passes",
        ));
    }
    if criteria.checks.len() > MAX_CHECKS {
        return Err(Refusal::usage(format!(
            "A goal takes at most {MAX_CHECKS} checks. Put them in a script."
        )));
    }
    if is_blank {
        criteria.condition = criteria
            .checks
            .iter()
            .map(|check| format!("`{check}` exits 0"))
            .collect::<Vec<_>>()
            .join(" and ");
    }
    criteria.protect.iter().try_for_each(Protect::validate)?;
    Ok(GoalCommand::Set(Terms { criteria, run, limits }))
}
