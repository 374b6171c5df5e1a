//! Deciding whether a goal holds: guards, checks, judge, Stop hooks, in that order.

use super::{Action, Hook, Job, JobResult, Outcome, Stage, Step, Work};
use crate::{
    agent::Exit,
    event::{Event, Origin},
    goal::{
        self, CheckResult, GoalState, check_name, prompts,
        verdict::{Ruling, Verdict},
    },
    guard::Findings,
    text::{count, head, last_lines, one_line, tail},
};

const JUDGE_ATTEMPTS: u32 = 3;
const STALL_TURNS: u32 = 3;
const MAX_HOOK_TURNS: u32 = 10;
const CHECK_OUTPUT_BYTES: usize = 6000;

impl Step<'_> {
    pub(super) fn on_evaluation(&mut self, stage: Stage, result: JobResult) {
        match (stage, result) {
            (Stage::Prepare, JobResult::Inspected { fingerprint, .. }) => {
                let Some(goal) = self.session.active_goal() else { return };
                goal.progress.workspace = fingerprint;
                goal.step = goal::Step::Work { not_before: None };
            }
            (Stage::Inspect, JobResult::Inspected { fingerprint, findings }) => {
                self.on_inspection(fingerprint, findings)
            }
            (Stage::Check(index), JobResult::Ran { exit, output }) => self.on_check(index, exit, &output),
            (_, JobResult::RateLimited(words)) => {
                self.hold_for_rate_limit(&crate::agent::Failure::from_words(&words))
            }
            (Stage::Judge { failures, is_sign_off }, result) => match verdict_of(result) {
                Ok(verdict) => self.on_verdict(verdict, is_sign_off),
                Err(_) if failures + 1 < JUDGE_ATTEMPTS => self.ask_judge(failures + 1, is_sign_off),
                Err(cause) => self.goal_error(&format!("The judge failed {JUDGE_ATTEMPTS} times: {cause}")),
            },
            (_, JobResult::Failed(cause)) => self.goal_error(&cause),
            _ => {}
        }
    }

    fn goal_error(&mut self, cause: &str) {
        self.end_goal(
            GoalState::Error,
            format!("{}. /goal resume continues.", cause.trim_end().trim_end_matches('.')),
        );
    }

    fn on_inspection(&mut self, fingerprint: u64, findings: Findings) {
        let Some(goal) = self.session.active_goal() else { return };
        let progress = &mut goal.progress;
        let workspace_changed = std::mem::replace(&mut progress.workspace, fingerprint) != fingerprint;
        match progress.turn_was_active.take() {
            Some(false) if !workspace_changed => progress.idle_turns += 1,
            None if !workspace_changed => {}
            _ => progress.idle_turns = 0,
        }
        goal.findings = findings;
        goal.results.clear();
        goal.verdicts.clear();
        if goal.findings.violations.is_empty() {
            return self.run_check(0);
        }
        let reason = format!("Protected files were changed: {}.", goal.findings.violations.join(", "));
        self.notice(reason.clone());
        self.send_back(reason.clone(), format!("{reason} Put them back exactly as they were."));
    }

    fn run_check(&mut self, index: usize) {
        let timeout = self.world.policy().check_timeout;
        let Some(goal) = self.session.active_goal() else { return };
        match goal.terms.checks.get(index).cloned() {
            Some(command) => {
                self.begin(Stage::Check(index), Job::Pipe { command, stdin: None, timeout, is_hook: false })
            }
            None if goal.terms.needs_judge => self.ask_judge(0, false),
            None => self.sign_off(),
        }
    }

    fn on_check(&mut self, index: usize, exit: Exit, output: &str) {
        let Some(goal) = self.session.active_goal() else { return };
        let Some(command) = goal.terms.checks.get(index).cloned() else { return };
        let check = CheckResult { command, exit, output: tail(output, CHECK_OUTPUT_BYTES) };
        goal.results.push(check.clone());
        self.record(Event::Check { check: check.clone() });
        if exit == Exit::OK {
            return self.run_check(index + 1);
        }
        let last_line = last_lines(&check.output, 1)
            .first()
            .map_or(String::new(), |line| format!(": {}", head(&one_line(line), 200)));
        self.send_back(
            format!("`{}` {exit}{last_line}", check_name(&check.command)),
            prompts::failed_check(&check),
        );
    }

    fn ask_judge(&mut self, failures: u32, is_sign_off: bool) {
        let Some(goal) = &self.session.goal else { return };
        let spent = goal
            .terms
            .limits
            .usage_spent(&goal.usage)
            .or(self.session_limits().usage_spent(&self.session.usage));
        if let Some(spent) = spent {
            return self.end_goal_at_limit(&spent);
        }
        let prompt = prompts::judge(
            &goal.terms.condition,
            &goal.results,
            &goal.findings.changed,
            &self.session.live.evidence,
        );
        let model = goal.terms.sign_off.clone().filter(|_| is_sign_off);
        self.begin(Stage::Judge { failures, is_sign_off }, Job::Judge { prompt, model });
    }

    fn on_verdict(&mut self, verdict: Verdict, is_sign_off: bool) {
        let now = self.now;
        self.record(Event::Verdict { verdict: verdict.clone() });
        let Some(goal) = self.session.active_goal() else { return };
        goal.verdicts.push(verdict.clone());
        let reason = verdict.reason;
        match verdict.ruling {
            Ruling::Met if is_sign_off => self.run_hook(0, true),
            Ruling::Met => self.sign_off(),
            Ruling::NotMet => self.send_back(reason.clone(), format!("A separate judge found: {reason}")),
            Ruling::Impossible => {
                goal.step = goal::Step::Work { not_before: None };
                goal.feedback = Some(format!(
                    "A separate judge thought it impossible, but the user wants another try: {reason}"
                ));
                self.end_goal(GoalState::Impossible, reason);
            }
            Ruling::Wait(wait) => {
                goal.step = goal::Step::Work { not_before: Some(now + wait) };
                goal.progress.idle_turns = 0;
                goal.feedback = Some(format!("{wait} went by in waiting, because: {reason} Look again now."));
                goal.reason = Some(reason);
            }
        }
    }

    fn sign_off(&mut self) {
        if self.session.goal.as_ref().is_some_and(|goal| goal.terms.sign_off.is_some()) {
            self.ask_judge(0, true);
        } else {
            self.run_hook(0, true);
        }
    }

    fn send_back(&mut self, reason: String, mut feedback: String) {
        let (now, background) = (self.now, self.session.live.background);
        let Some(goal) = self.session.active_goal() else { return };
        if background > 0 {
            feedback += "\n\nYour background work is still going. See whether it is stuck.";
        }
        goal.step = goal::Step::Work { not_before: None };
        goal.feedback = Some(format!("The condition does not hold yet. {feedback}"));
        goal.reason = Some(reason.clone());
        if goal.progress.idle_turns >= STALL_TURNS && goal.spent(now).is_none() {
            self.end_goal(
                GoalState::Stalled,
                format!(
                    "No progress in {STALL_TURNS} turns. /goal resume tries again. Last reason: {reason}"
                ),
            );
        }
    }

    pub(super) fn run_hook(&mut self, index: usize, for_goal: bool) {
        let job = match self.world.policy().hooks.get(index) {
            Some(Hook::Command { command, timeout }) => {
                let stdin = serde_json::json!({
                    "hook_event_name": "Stop",
                    "session_id": self.session.spec.id,
                    "cwd": self.session.spec.cwd,
                    "turns": self.session.turns,
                    "last_response": self.session.last_response,
                    "goal": self.session.goal.as_ref().filter(|_| for_goal).map(|goal| &goal.terms.condition),
                    "stop_hook_active": self.session.streaks.hook_turns > 0,
                });
                Job::Pipe {
                    command: command.clone(),
                    stdin: Some(stdin.to_string()),
                    timeout: *timeout,
                    is_hook: true,
                }
            }
            Some(Hook::Prompt(condition)) => Job::Judge {
                prompt: prompts::judge(condition, &[], &[], &self.session.live.evidence),
                model: None,
            },
            None => {
                self.session.streaks.hook_turns = 0;
                if for_goal {
                    self.conclude();
                }
                return;
            }
        };
        self.begin(Stage::Hook { index, for_goal }, job);
    }

    pub(super) fn on_hook(&mut self, index: usize, for_goal: bool, result: JobResult) {
        let objection = match result {
            JobResult::Ran { exit: Exit::OK, .. } => Ok(None),
            JobResult::Ran { exit: Exit::Code(2), output } => {
                Ok(Some(tail(output.trim(), CHECK_OUTPUT_BYTES)))
            }
            JobResult::Ran { exit, output } => Err(format!("it {exit}. {}", tail(output.trim(), 500))),
            judged => {
                verdict_of(judged).map(|verdict| (verdict.ruling != Ruling::Met).then_some(verdict.reason))
            }
        };
        match objection {
            Ok(None) => self.run_hook(index + 1, for_goal),
            Ok(Some(reason)) => self.on_objection(&reason, for_goal),
            Err(cause) if for_goal => self.goal_error(&format!("A Stop hook failed: {cause}")),
            Err(cause) => self.fail(format!("A Stop hook failed: {cause}")),
        }
    }

    fn on_objection(&mut self, reason: &str, for_goal: bool) {
        let feedback = format!("A Stop hook asks for more work: {reason}");
        self.notice(head(&feedback, 500));
        self.session.streaks.hook_turns += 1;
        if for_goal {
            self.send_back(head(&one_line(&feedback), 500), feedback);
        } else if self.session.streaks.hook_turns > MAX_HOOK_TURNS {
            let text = format!("Stop hooks asked for {MAX_HOOK_TURNS} turns in a row");
            self.record(Event::Error { text: format!("No more turns: {text}.") });
            self.session.outcome = Outcome::Limit(text);
        } else {
            self.session
                .followups
                .push_front(Work { action: Action::Prompt(feedback), origin: Origin::Hook });
        }
    }

    fn conclude(&mut self) {
        let Some(goal) = self.session.active_goal() else { return };
        if !goal.findings.suspicions.iter().all(|it| goal.review.accepted.contains(it)) {
            goal.review.is_outdated = false;
            let found = goal.findings.suspicions.join("; ");
            return self.end_goal(
                GoalState::Review,
                format!("The checks pass, but {found}. See /diff, then /goal accept."),
            );
        }
        let passed = format!("{} passed.", count(goal.results.len() as u64, "check"));
        let reason = goal.verdicts.last().map_or(passed, |verdict| verdict.reason.clone());
        self.end_goal(GoalState::Achieved, reason);
    }
}

fn verdict_of(result: JobResult) -> Result<Verdict, String> {
    match result {
        JobResult::Judged { judge, answer } => Verdict::parse(&answer, &judge),
        JobResult::Failed(cause) | JobResult::RateLimited(cause) => Err(cause),
        _ => Err("it answered nothing".to_owned()),
    }
}
