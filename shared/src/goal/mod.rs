//! A goal: its terms, and how far it has come.

pub mod command;
pub mod condition;
pub mod limits;
pub mod prompts;
pub mod receipt;
mod stall;
mod state;
mod stored;
mod terms;
mod workers;

pub use stall::Activity;
pub use state::{Halt, Stage, State};
pub use terms::Terms;

use crate::{
    model::{GoalStatus, Refusal, Span, Time, Usage},
    verify::{Conclusion, Precedent, Report, Verifier},
};
use limits::{DEFAULT_MAX_TURNS, LimitKind, Limits, ReachedLimit};
use stall::{STALL_TURNS, StallDetector};
use workers::Workers;

/// Where a stopped clock starts again.
const NOT_YET: Time = Time::MAX_UTC;

#[derive(Debug, Clone)]
pub struct Goal {
    terms: Terms,
    state: State,
    turns: u32,
    usage: Usage,
    workers: Workers,
    /// The time used before it last became active.
    earlier_time: Span,
    /// What the user is shown: why it stopped, or else why the work was last sent back.
    reason: Option<String>,
    /// Why the work was last sent back.
    objection: Option<String>,
    /// What the worker is told at its next turn.
    feedback: Option<String>,
    report: Report,
    precedent: Precedent,
    stall: StallDetector,
}

impl Goal {
    pub fn new(terms: Terms, now: Time) -> Self {
        Self {
            terms,
            state: State::Active { stage: Stage::Preparing, since: now },
            turns: 0,
            usage: Usage::default(),
            workers: Workers::default(),
            earlier_time: Span::ZERO,
            reason: None,
            objection: None,
            feedback: None,
            report: Report::default(),
            precedent: Precedent::default(),
            stall: StallDetector::default(),
        }
    }

    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    pub fn status(&self) -> GoalStatus {
        self.state.status()
    }

    pub fn is_active(&self) -> bool {
        self.active_stage().is_some()
    }

    /// Whether it is neither achieved nor cleared.
    pub fn is_open(&self) -> bool {
        self.state.stage().is_some()
    }

    pub fn active_stage(&self) -> Option<Stage> {
        match self.state {
            State::Active { stage, .. } => Some(stage),
            _ => None,
        }
    }

    pub fn turns(&self) -> u32 {
        self.turns
    }

    pub fn max_turns(&self) -> u32 {
        self.terms.limits.max_turns.unwrap_or(DEFAULT_MAX_TURNS)
    }

    pub fn usage(&self) -> Usage {
        self.usage
    }

    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    pub fn report(&self) -> &Report {
        &self.report
    }

    pub fn precedent(&self) -> &Precedent {
        &self.precedent
    }

    /// Time spent active; pauses do not count.
    pub fn elapsed(&self, now: Time) -> Span {
        match self.state {
            State::Active { since, .. } => self.earlier_time + Span::between(since, now),
            _ => self.earlier_time,
        }
    }

    /// While it is active: when it would have started, had it never paused.
    pub fn clock_from(&self) -> Option<Time> {
        match self.state {
            State::Active { since, .. } if since != NOT_YET => Some(since - self.earlier_time),
            _ => None,
        }
    }

    pub fn deadline(&self) -> Option<Time> {
        Some(self.clock_from()? + self.terms.limits.max_time?)
    }

    pub fn reached_time_limit(&self, now: Time) -> Option<ReachedLimit> {
        self.terms.limits.reached_by_time(self.elapsed(now))
    }

    pub fn reached_spend_limit(&self) -> Option<ReachedLimit> {
        self.terms.limits.reached_by_usage(&self.usage)
    }

    /// The limit that forbids another turn.
    pub fn reached_limit(&self, now: Time) -> Option<ReachedLimit> {
        self.reached_time_limit(now)
            .or_else(|| self.reached_spend_limit())
            .or_else(|| self.terms.limits.reached_by_turns(self.turns))
    }

    pub fn spend(&mut self, usage: Usage) {
        self.usage += usage;
        self.workers.spend(usage);
    }

    /// For an agent that may no longer be the goal's.
    pub fn spend_late(&mut self, agent: &str, usage: Usage) {
        if let Some(worker) = self.workers.latest_named(agent) {
            worker.usage += usage;
            self.usage += usage;
        }
    }

    /// Its turns and spend are this agent's from now on.
    pub fn hand_to(&mut self, agent: &str) {
        if self.is_open() && self.terms.run.is_none() {
            self.workers.hand_to(agent);
        }
    }

    pub fn skip_sleep(&mut self, slept: Span) {
        if let State::Active { since, .. } = &mut self.state
            && *since != NOT_YET
        {
            *since = *since + slept;
        }
    }

    pub fn rewind_clock(&mut self, by: Span) {
        if let State::Active { stage, since } = &mut self.state {
            if *since != NOT_YET {
                *since = *since - by;
            }
            if let Stage::Ready { not_before: Some(at) } = stage {
                *at = *at - by;
            }
        }
    }

    pub fn on_snapshot(&mut self, fingerprint: u64) {
        self.stall.note_workspace(fingerprint);
        self.state.move_to(Stage::READY);
    }

    /// Counts the turn, and gives its prompt.
    pub fn begin_turn(&mut self) -> String {
        self.turns += 1;
        self.workers.count_turn();
        self.state.move_to(Stage::Working);
        prompts::worker(&self.terms.criteria, self.feedback.as_deref())
    }

    /// The end of a turn that an earlier goal began changes nothing.
    pub fn end_turn(&mut self, activity: Activity) {
        if self.state.stage() == Some(Stage::Working) {
            self.stall.note_turn(activity);
            self.state.move_to(Stage::Verifying);
        }
    }

    /// Takes back a turn that the model never worked on.
    pub fn refund_turn(&mut self) {
        if self.state.stage() == Some(Stage::Working) {
            self.turns = self.turns.saturating_sub(1);
            self.workers.refund_turn();
            self.state.move_to(Stage::READY);
        }
    }

    /// With no turn left to continue it, the work is verified as it stands.
    pub fn continue_cut_off_turn(&mut self, now: Time) {
        if self.state.stage() == Some(Stage::Verifying) && self.reached_limit(now).is_none() {
            self.state.move_to(Stage::READY);
            self.feedback = Some(prompts::CUT_OFF.to_owned());
        }
    }

    /// The agent has finished a turn that was not the goal's, which may have met the goal all the same.
    pub fn verify_again(&mut self) {
        if let Some(Stage::Ready { .. }) = self.active_stage() {
            self.state.move_to(Stage::Verifying);
        }
    }

    pub fn outdate_review(&mut self) {
        if let State::Review { is_outdated } = &mut self.state {
            *is_outdated = true;
        }
    }

    /// The reason is part of the receipt, which would otherwise vouch for files that are gone.
    pub fn note_replaced_files(&mut self) {
        self.outdate_review();
        if matches!(self.state, State::Achieved) {
            self.reason = Some("The files have been rewound since it was verified.".to_owned());
        }
    }

    /// Keeps what a verification has found so far. `inspected` is the files' fingerprint, if they
    /// have just been inspected.
    pub fn note_progress(&mut self, verifier: &Verifier, inspected: Option<u64>) {
        self.report.clone_from(verifier.report());
        self.precedent.clone_from(verifier.precedent());
        if let Some(fingerprint) = inspected {
            self.stall.note_workspace(fingerprint);
        }
    }

    /// Acts on a verification. `postscript` ends whatever is sent back to the worker.
    pub fn conclude(&mut self, conclusion: Conclusion, postscript: &str, now: Time) {
        match conclusion {
            Conclusion::Met { reason } => self.enter(State::Achieved, reason, now),
            Conclusion::NeedsReview { suspicions } => {
                let texts: Vec<String> = suspicions.into_iter().map(|suspicion| suspicion.text).collect();
                let reason =
                    format!("The checks pass, but {}. See /diff, then /goal accept.", texts.join("; "));
                self.enter(State::Review { is_outdated: false }, reason, now);
            }
            Conclusion::Unmet { reason, feedback } => {
                let feedback = format!("The condition does not hold yet. {feedback}{postscript}");
                self.send_back(Stage::READY, &reason, feedback);
                if self.stall.is_stalled() && self.reached_limit(now).is_none() {
                    let reason = format!(
                        "No progress in {STALL_TURNS} turns. /goal resume tries again. Last reason: {reason}"
                    );
                    self.halt(Halt::Stalled, reason, now);
                }
            }
            Conclusion::Impossible { reason } => {
                let feedback = format!(
                    "A separate judge thought it impossible, but the user wants another try: {reason}"
                );
                self.send_back(Stage::READY, &reason, feedback);
                self.halt(Halt::Impossible, reason, now);
            }
            Conclusion::Wait { span, reason } => {
                let feedback = format!("{span} went by in waiting, because: {reason} Look again now.");
                self.send_back(Stage::Ready { not_before: Some(now + span) }, &reason, feedback);
                self.stall.reset();
            }
            Conclusion::Postponed(_) => {}
            Conclusion::Error(cause) => self.fail(&cause, now),
        }
    }

    fn send_back(&mut self, stage: Stage, reason: &str, feedback: String) {
        self.state.move_to(stage);
        self.reason = Some(reason.to_owned());
        self.objection = Some(reason.to_owned());
        self.feedback = Some(feedback);
    }

    fn enter(&mut self, state: State, reason: String, now: Time) {
        self.earlier_time = self.elapsed(now);
        self.state = state;
        self.reason = Some(reason);
    }

    fn halt(&mut self, cause: Halt, reason: String, now: Time) {
        if let Some(stage) = self.active_stage() {
            self.enter(State::Halted { stage, cause }, reason, now);
        }
    }

    pub fn pause(&mut self, reason: &str, now: Time) {
        self.halt(Halt::Paused, reason.to_owned(), now);
    }

    pub fn fail(&mut self, cause: &str, now: Time) {
        self.halt(
            Halt::Error,
            format!("{}. /goal resume continues.", cause.trim_end().trim_end_matches('.')),
            now,
        );
    }

    pub fn halt_at_limit(&mut self, limit: &ReachedLimit, now: Time) {
        let last = self.objection.as_ref().map_or(String::new(), |reason| format!(" Last reason: {reason}"));
        let reason = format!(
            "Reached the limit of {}. /goal resume {} N raises it.{last}",
            limit.amount,
            limit.kind.flag()
        );
        self.halt(Halt::Limit, reason, now);
    }

    pub fn clear(&mut self, reason: &str, now: Time) {
        self.enter(State::Cleared, reason.to_owned(), now);
    }

    /// Whether the files had this fingerprint when they were last verified.
    pub fn was_verified_with(&self, fingerprint: u64) -> bool {
        self.stall.workspace() == fingerprint
    }

    /// Makes an achieved goal active again, under the same limits and with the same counters.
    pub fn reopen_to_verify(&mut self, now: Time) {
        self.state = State::Active { stage: Stage::Verifying, since: now };
        self.precedent.accepted_files = None;
        self.stall.reset();
    }

    /// The same, but a turn comes first.
    pub fn reopen(&mut self, reason: &str, now: Time) {
        self.reopen_to_verify(now);
        self.send_back(Stage::READY, reason, prompts::REOPENED.to_owned());
    }

    /// An active goal's time does not count while its backlog holds it.
    pub fn set_clock_running(&mut self, is_running: bool, now: Time) {
        let elapsed = self.elapsed(now);
        if let State::Active { since, .. } = &mut self.state
            && is_running == (*since == NOT_YET)
        {
            (self.earlier_time, *since) = (elapsed, if is_running { now } else { NOT_YET });
        }
    }

    /// The time before it could begin does not count.
    pub fn restart_clock(&mut self, now: Time) {
        self.earlier_time = Span::ZERO;
        if let State::Active { since, .. } = &mut self.state {
            *since = now;
        }
    }

    /// The goal becomes active, and is achieved at once if the files are still those that were reviewed.
    pub fn accept(&mut self, now: Time) -> Result<(), Refusal> {
        let State::Review { is_outdated } = self.state else {
            return Err(Refusal::cannot("Only a goal in review can be accepted."));
        };
        self.precedent.accepted.clone_from(&self.report.findings.suspicions);
        self.precedent.accepted_files = (!is_outdated).then_some(self.stall.workspace());
        self.state = State::Active { stage: Stage::Verifying, since: now };
        Ok(())
    }

    /// Makes an open goal active under `limits`. A refusal changes nothing.
    pub fn resume(&mut self, limits: Limits, now: Time) -> Result<(), Refusal> {
        let stage = match self.state.stage() {
            None => return Err(Refusal::cannot("The goal is closed.")),
            Some(Stage::Ready { .. }) => Stage::READY,
            Some(stage) => stage,
        };
        let mut resumed = self.clone();
        resumed.terms.limits = limits;
        // The last turn's work may still be verified when no turns are left.
        let is_in_the_way =
            |limit: &ReachedLimit| stage != Stage::Verifying || limit.kind != LimitKind::Turns;
        if let Some(limit) = resumed.reached_limit(now).filter(is_in_the_way) {
            return Err(Refusal::cannot(format!(
                "The limit of {} is spent. Raise it with /goal resume {} N.",
                limit.amount,
                limit.kind.flag()
            )));
        }
        resumed.earlier_time = self.elapsed(now);
        resumed.state = State::Active { stage, since: now };
        resumed.stall.reset();
        *self = resumed;
        Ok(())
    }
}
