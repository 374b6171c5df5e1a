//! What follows `/goal`.

use super::{
    Terms, condition,
    limits::{LimitKind, Limits},
};
use crate::{
    command::{flags, table::GOAL_FLAGS},
    model::Refusal,
    text::first_word,
    verify::{
        Check, Criteria, Expect,
        guard::{self, Protect},
        project::Project,
    },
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
    /// `guesses` is set if words such as "the tests pass" were taken for commands, which a judge should confirm.
    Set {
        terms: Terms,
        guesses: bool,
    },
}

impl GoalCommand {
    pub fn parse(argument: &str, project: &dyn Project) -> Result<Self, Refusal> {
        let (word, rest) = first_word(argument);
        Ok(match (word.to_lowercase().as_str(), rest) {
            ("" | "status", "") => Self::Status,
            ("clear" | "stop" | "off" | "cancel" | "reset" | "none", "") => Self::Clear,
            ("pause", "") => Self::Pause,
            ("accept", "") => Self::Accept,
            ("resume", _) if rest.is_empty() || rest.starts_with("--") => Self::Resume(raised_limits(rest)?),
            _ => return set(argument, project),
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

/// At the end of the condition, only a limit is understood. Another flag would be taken for prose.
fn misplaced_flag(condition: &str) -> Option<&'static str> {
    let after_code = condition.rsplit('`').next().unwrap_or_default();
    after_code.match_indices(" --").find_map(|(at, _)| {
        let parsed =
            flags::split("", GOAL_FLAGS, &after_code[at + 1..]).ok().filter(|flags| flags.rest.is_empty())?;
        parsed
            .given
            .iter()
            .map(|(flag, _)| *flag)
            .find(|flag| !LimitKind::ALL.map(LimitKind::flag).contains(flag))
    })
}

fn set(argument: &str, project: &dyn Project) -> Result<GoalCommand, Refusal> {
    let flags = flags::split("/goal", GOAL_FLAGS, argument)?;
    let length = flags.rest.chars().count();
    if length > MAX_CONDITION_CHARS {
        return Err(Refusal::usage(format!(
            "The condition has {length} characters, and the most is 8,000. Put the detail in a file, and name the file."
        )));
    }
    let is_verbatim = flags.given.iter().any(|(flag, _)| *flag == "--verbatim");
    if !is_verbatim && let Some(flag) = misplaced_flag(flags.rest) {
        return Err(Refusal::usage(format!(
            "{flag} must come before the condition. If it is part of the condition, put it in backticks."
        )));
    }
    let mut criteria = Criteria { condition: flags.rest.to_owned(), ..Criteria::default() };
    let (mut run, mut limits) = (None, Limits::default());
    let (mut is_draft, mut only) = (false, Vec::new());
    for (flag, value) in flags.given {
        match flag {
            "--draft" => is_draft = true,
            "--verbatim" => {}
            "--check" => criteria.checks.push(Check::new(value, Expect::Success)),
            "--protect" => criteria.protect.push(Protect::Glob(value)),
            "--only" => only.push(value),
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
    let reading = if is_verbatim {
        condition::Reading::all_prose()
    } else {
        condition::read(&criteria.condition, &criteria.checks, project)?
    };
    for check in reading.checks {
        match criteria.checks.iter_mut().find(|given| given.command == check.command) {
            Some(given) => given.times = given.times.max(check.times),
            None => criteria.checks.push(check),
        }
    }
    criteria.protect.extend((!only.is_empty()).then_some(Protect::AllOutside(only)));
    criteria.protect.extend(reading.protect);
    criteria.protect = located(criteria.protect, project)?;
    criteria.not_enforced = reading.not_enforced;
    limits = limits.or(reading.limits);
    criteria.needs_judge = reading.has_prose && !is_blank;
    if criteria.checks.is_empty() && !criteria.needs_judge {
        return Err(Refusal::usage(
            "The condition is empty, or only forbids and limits. Say what must become true, as in: /goal `cargo test` passes",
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
            .map(|check| format!("`{}` exits 0", check.command))
            .collect::<Vec<_>>()
            .join(" and ");
    }
    Ok(GoalCommand::Set { terms: Terms { criteria, run, limits }, guesses: reading.guesses })
}

/// Turns each pattern into the paths that the user means by it, as `migrations` into `db/migrations`.
fn located(given: Vec<Protect>, project: &dyn Project) -> Result<Vec<Protect>, Refusal> {
    let mut all = Vec::new();
    for protect in given {
        guard::matcher(protect.patterns())?;
        let locate = |pattern: &String| match project.locate(pattern) {
            found if found.is_empty() => vec![pattern.clone()],
            found => found,
        };
        let patterns: Vec<String> = protect.patterns().iter().flat_map(locate).collect();
        let found = match protect {
            Protect::Glob(_) => patterns.into_iter().map(Protect::Glob).collect(),
            Protect::Existing(_) => patterns.into_iter().map(Protect::Existing).collect(),
            Protect::Tests => vec![Protect::Tests],
            Protect::CodeOutside(_) => vec![Protect::CodeOutside(patterns)],
            Protect::TestsOutside(_) => vec![Protect::TestsOutside(patterns)],
            Protect::AllOutside(_) => vec![Protect::AllOutside(patterns)],
        };
        for protect in found {
            if !all.contains(&protect) {
                all.push(protect);
            }
        }
    }
    Ok(all)
}
