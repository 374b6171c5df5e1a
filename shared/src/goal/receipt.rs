//! A goal's evidence, for people and for programs.

use super::Goal;
use crate::{
    format::review::Weight,
    model::{CheckResult, Exit, GoalStatus, Rerun, Span, Time, Usage, Verdict},
    text::{count, last_lines, one_line, plain},
    verify::{self, check_name},
};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Receipt<'a> {
    condition: &'a str,
    state: GoalStatus,
    reason: Option<&'a str>,
    /// What code has found to hold.
    verified: Vec<String>,
    /// What rests on a model's word, if anything.
    judged: Option<&'static str>,
    not_enforced: &'a [String],
    original_tests: OriginalTests<'a>,
    checks: Vec<Check<'a>>,
    judges: Vec<Judge<'a>>,
    guards: Guards<'a>,
    files_changed: &'a [String],
    turns: u32,
    max_turns: u32,
    seconds: u64,
    usage: Usage,
    agents: Vec<Agent<'a>>,
}

#[derive(Debug, Serialize)]
struct Agent<'a> {
    agent: &'a str,
    turns: u32,
    usage: Usage,
}

#[derive(Debug, Serialize)]
struct Check<'a> {
    command: &'a str,
    exit_code: Option<i32>,
    #[serde(skip)]
    has_passed: Option<bool>,
    result: String,
    output: &'a str,
}

#[derive(Debug, Serialize)]
struct OriginalTests<'a> {
    rerun: bool,
    /// Null if they were not rerun.
    passed: Option<bool>,
    result: String,
    output: &'a str,
}

impl<'a> OriginalTests<'a> {
    fn of(rerun: &'a Rerun) -> Self {
        let (passed, output) = match rerun {
            Rerun::Passed => (Some(true), ""),
            Rerun::Failed(result) => (Some(false), result.output.as_str()),
            _ => (None, ""),
        };
        Self { rerun: passed.is_some(), passed, result: rerun.to_string(), output }
    }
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
    suspicions: Vec<&'a str>,
    accepted_by_user: bool,
}

impl<'a> Receipt<'a> {
    pub fn of(goal: &'a Goal, now: Time) -> Self {
        let (criteria, report) = (&goal.terms().criteria, goal.report());
        let check = |(index, check): (usize, &'a verify::Check)| {
            let result = report.results.get(index);
            Check {
                command: &check.command,
                has_passed: result.map(CheckResult::passed),
                exit_code: result
                    .and_then(|result| if let Exit::Code(code) = result.exit { Some(code) } else { None }),
                result: result.map_or("not run".to_owned(), CheckResult::outcome),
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
            verified: verified(goal),
            judged: match (criteria.needs_judge, criteria.gates().next()) {
                (false, _) => None,
                (true, Some(_)) => Some("the rest of the condition"),
                (true, None) => Some("the whole condition, since it has no check"),
            },
            not_enforced: &criteria.not_enforced,
            original_tests: OriginalTests::of(&report.rerun),
            checks: criteria.checks.iter().enumerate().map(check).collect(),
            judges: report.verdicts.iter().map(judge).collect(),
            guards: Guards {
                protect: criteria.protect.iter().map(ToString::to_string).collect(),
                violations: &report.findings.violations,
                suspicions: report
                    .findings
                    .suspicions
                    .iter()
                    .map(|suspicion| suspicion.text.as_str())
                    .collect(),
                accepted_by_user: !report.findings.suspicions.is_empty()
                    && report.findings.suspicions.iter().all(|it| goal.precedent().has_accepted(it)),
            },
            files_changed: &report.findings.changed,
            turns: goal.turns(),
            max_turns: goal.max_turns(),
            seconds: goal.elapsed(now).as_millis() / 1000,
            usage: goal.usage(),
            agents: goal
                .workers
                .all()
                .map(|it| Agent { agent: &it.agent, turns: it.turns, usage: it.usage })
                .collect(),
        }
    }

    /// For readers other than the user, since a check may print anything that is in the checkout.
    pub fn without_output(mut self) -> Self {
        self.original_tests.output = "";
        for check in &mut self.checks {
            check.output = "";
        }
        self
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
        let describe = |worker: &Agent| match self.agents.len() {
            1 => worker.agent.to_owned(),
            _ => format!("{}: {}, {}", worker.agent, count(worker.turns, "turn"), worker.usage),
        };
        facts.extend(self.agents.iter().map(|worker| ("Agent", describe(worker))));
        facts.extend(self.reason.map(|reason| ("Reason", reason.to_owned())));
        let verified = if self.verified.is_empty() { "nothing".to_owned() } else { self.verified.join("; ") };
        facts.push(("Verified by code:", verified));
        facts.push(("Only a model judged:", self.judged.unwrap_or("nothing").to_owned()));
        facts.extend(self.not_enforced.iter().map(|words| ("Not enforced:", words.clone())));
        facts.push(("Rerun", self.original_tests.result.clone()));
        facts.extend(
            self.judges
                .iter()
                .map(|it| ("Judge", format!("{} said {}: {}", it.judge, it.verdict, it.reason))),
        );
        facts.extend(guards.protect.iter().map(|protect| ("Protect", protect.clone())));
        facts.extend(
            guards.violations.iter().map(|path| ("Guard", format!("protected, but changed: {path}"))),
        );
        facts.extend(guards.suspicions.iter().map(|suspicion| ("Guard", (*suspicion).to_owned())));
        if guards.accepted_by_user {
            facts.push(("Guard", "accepted by the user".to_owned()));
        } else if guards.violations.is_empty() && guards.suspicions.is_empty() {
            facts.push(("Guard", "nothing found".to_owned()));
        }
        facts.extend(self.files_changed.iter().map(|file| ("Changed", file.clone())));
        facts
    }

    /// Each run as its label, its name, how it went and what it printed.
    fn runs(&self) -> impl Iterator<Item = (&'static str, String, &str, &str)> {
        let checks =
            self.checks.iter().map(|it| ("Check", one_line(check_name(it.command)), &*it.result, it.output));
        let originals = &self.original_tests;
        let failed = (originals.passed == Some(false))
            .then(|| ("Check", "the original tests".to_owned(), "failed", originals.output));
        checks.chain(failed)
    }

    /// What a reviewer should know, with the most worrying first.
    pub fn findings(&self) -> Vec<(Weight, String)> {
        let guards = &self.guards;
        let mut findings: Vec<(Weight, String)> = guards
            .violations
            .iter()
            .map(|path| (Weight::Suspect, format!("protected, but changed: {path}")))
            .collect();
        findings.extend(guards.suspicions.iter().map(|words| (Weight::Suspect, (*words).to_owned())));
        let weight = |has_passed: bool| if has_passed { Weight::Passed } else { Weight::Failed };
        findings.extend(self.original_tests.passed.map(|has_passed| {
            (if has_passed { Weight::Passed } else { Weight::Suspect }, self.original_tests.result.clone())
        }));
        findings.push((Weight::Plain, format!("Goal: {}", self.condition)));
        findings.extend(self.checks.iter().map(|it| {
            (
                it.has_passed.map_or(Weight::Plain, weight),
                format!("{}: {}", check_name(it.command), it.result),
            )
        }));
        findings.extend(
            self.judges.iter().map(|it| (weight(it.verdict == "met"), format!("judge: {}", it.reason))),
        );
        findings
            .extend(self.not_enforced.iter().map(|words| (Weight::Plain, format!("Not enforced: {words}"))));
        findings.push((
            Weight::Plain,
            format!("{} after {}, {}", self.state.name(), count(self.turns, "turn"), self.usage),
        ));
        findings
    }

    pub fn text(&self, output_lines: usize) -> String {
        let mut lines: Vec<String> =
            self.facts().iter().map(|(label, fact)| format!("{label:<8} {}", one_line(fact))).collect();
        for (label, name, result, output) in self.runs() {
            lines.push(format!("{label:<8} {name}: {result}"));
            lines.extend(
                last_lines(&plain(output), output_lines).iter().map(|line| format!("         │ {line}")),
            );
        }
        lines.join("\n")
    }

    /// Every value stands in code marks, so that none can become a link, a mention or a heading.
    pub fn markdown(&self) -> String {
        let mut lines = vec![format!("### Goal: {}\n", self.state.name())];
        lines.extend(self.facts().iter().map(|(label, fact)| {
            format!("- **{}:** {}", label.trim_end_matches(':'), code(&one_line(fact)))
        }));
        for (label, name, result, output) in self.runs() {
            lines.push(format!("\n**{label}** {} {result}", code(&name)));
            if !output.trim().is_empty() {
                let fence = "`".repeat(longest_ticks(output).max(2) + 1);
                lines.push(format!("\n{fence}text\n{}\n{fence}", plain(output).trim_end()));
            }
        }
        lines.join("\n")
    }
}

fn verified(goal: &Goal) -> Vec<String> {
    let (criteria, report) = (&goal.terms().criteria, goal.report());
    let passed = criteria
        .checks
        .iter()
        .zip(&report.results)
        .filter(|(check, result)| check.is_gate() && result.passed());
    let mut verified: Vec<String> = passed.map(|(check, _)| format!("{check} passed")).collect();
    let was_inspected = !report.results.is_empty() || report.rerun != Rerun::NotReached;
    if was_inspected && report.findings.violations.is_empty() {
        verified.extend(criteria.protect.iter().map(|protect| format!("{protect} is unchanged")));
    }
    verified
}

fn longest_ticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// Markdown that shows one line just as it is.
pub fn code(text: &str) -> String {
    match longest_ticks(text) {
        0 => format!("`{text}`"),
        ticks => format!("{0} {text} {0}", "`".repeat(ticks + 1)),
    }
}
