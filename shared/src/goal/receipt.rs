//! A goal's evidence, for people and for programs.

use super::Goal;
use crate::{
    model::{Exit, GoalStatus, Span, Time, Usage, Verdict},
    text::{last_lines, one_line, plain},
    verify::check_name,
};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Receipt<'a> {
    condition: &'a str,
    state: GoalStatus,
    reason: Option<&'a str>,
    checks: Vec<Check<'a>>,
    judges: Vec<Judge<'a>>,
    guards: Guards<'a>,
    files_changed: &'a [String],
    turns: u32,
    max_turns: u32,
    seconds: u64,
    usage: Usage,
}

#[derive(Debug, Serialize)]
struct Check<'a> {
    command: &'a str,
    exit_code: Option<i32>,
    result: String,
    output: &'a str,
}

#[derive(Debug, Serialize)]
struct Judge<'a> {
    judge: &'a str,
    verdict: String,
    reason: &'a str,
}

#[derive(Debug, Serialize)]
struct Guards<'a> {
    protect: Vec<String>,
    violations: &'a [String],
    suspicions: &'a [String],
    accepted_by_user: bool,
}

impl<'a> Receipt<'a> {
    pub fn of(goal: &'a Goal, now: Time) -> Self {
        let (criteria, report) = (&goal.terms().criteria, goal.report());
        let check = |(index, command): (usize, &'a String)| {
            let result = report.results.get(index);
            Check {
                command,
                exit_code: result
                    .and_then(|result| if let Exit::Code(code) = result.exit { Some(code) } else { None }),
                result: result.map_or("not run".to_owned(), |result| result.exit.to_string()),
                output: result.map_or("", |result| &result.output),
            }
        };
        let judge = |verdict: &'a Verdict| Judge {
            judge: &verdict.judge,
            verdict: verdict.ruling.name().replace(' ', "_"),
            reason: &verdict.reason,
        };
        Self {
            condition: &criteria.condition,
            state: goal.status(),
            reason: goal.reason(),
            checks: criteria.checks.iter().enumerate().map(check).collect(),
            judges: report.verdicts.iter().map(judge).collect(),
            guards: Guards {
                protect: criteria.protect.iter().map(ToString::to_string).collect(),
                violations: &report.findings.violations,
                suspicions: &report.findings.suspicions,
                accepted_by_user: !goal.accepted().is_empty(),
            },
            files_changed: &report.findings.changed,
            turns: goal.turns(),
            max_turns: goal.max_turns(),
            seconds: goal.elapsed(now).as_millis() / 1000,
            usage: goal.usage(),
        }
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        let guards = &self.guards;
        let mut facts = vec![
            ("Goal", self.condition.to_owned()),
            ("State", self.state.name().to_owned()),
            ("Turns", format!("{} of {}", self.turns, self.max_turns)),
            ("Time", Span::seconds(self.seconds).to_string()),
            ("Spent", self.usage.to_string()),
        ];
        facts.extend(self.reason.map(|reason| ("Reason", reason.to_owned())));
        facts.extend(
            self.judges
                .iter()
                .map(|it| ("Judge", format!("{} said {}: {}", it.judge, it.verdict, it.reason))),
        );
        facts.extend(guards.protect.iter().map(|protect| ("Protect", protect.clone())));
        facts.extend(
            guards.violations.iter().map(|path| ("Guard", format!("protected, but changed: {path}"))),
        );
        facts.extend(guards.suspicions.iter().map(|suspicion| ("Guard", suspicion.clone())));
        if guards.accepted_by_user {
            facts.push(("Guard", "accepted by the user".to_owned()));
        } else if guards.violations.is_empty() && guards.suspicions.is_empty() {
            facts.push(("Guard", "nothing found".to_owned()));
        }
        facts.extend(self.files_changed.iter().map(|file| ("Changed", file.clone())));
        facts
    }

    pub fn text(&self, output_lines: usize) -> String {
        let mut lines: Vec<String> =
            self.facts().iter().map(|(label, fact)| format!("{label:<8} {}", one_line(fact))).collect();
        for check in &self.checks {
            lines.push(format!("Check    {}: {}", one_line(check_name(check.command)), check.result));
            lines.extend(
                last_lines(&plain(check.output), output_lines)
                    .iter()
                    .map(|line| format!("         │ {line}")),
            );
        }
        lines.join("\n")
    }

    /// Every value stands in code marks, so that none can become a link, a mention or a heading.
    pub fn markdown(&self) -> String {
        let mut lines = vec![format!("### Goal: {}\n", self.state.name())];
        lines.extend(
            self.facts().iter().map(|(label, fact)| format!("- **{label}:** {}", code(&one_line(fact)))),
        );
        for check in &self.checks {
            lines.push(format!(
                "\n**Check** {} {}",
                code(&one_line(check_name(check.command))),
                check.result
            ));
            if !check.output.trim().is_empty() {
                let fence = "`".repeat(longest_ticks(check.output).max(2) + 1);
                lines.push(format!("\n{fence}text\n{}\n{fence}", plain(check.output).trim_end()));
            }
        }
        lines.join("\n")
    }
}

fn longest_ticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

fn code(text: &str) -> String {
    match longest_ticks(text) {
        0 => format!("`{text}`"),
        ticks => format!("{0} {text} {0}", "`".repeat(ticks + 1)),
    }
}
