//! When a cron schedule starts a run, and when it skips one.

use super::cron::Cron;
use crate::{
    format::schedule as stored,
    model::{Refusal, SessionId, Time},
};
use chrono::{DateTime, TimeZone};

const RUNS_KEPT: usize = 50;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trigger {
    Clock,
    /// `schedule run`, which leaves the next time as it is.
    Manual,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Decision {
    NotDue,
    Skip(String),
    Start,
}

#[derive(Debug, Clone)]
struct Run {
    at: Time,
    /// Its session, or why it has none.
    session: Result<SessionId, String>,
}

#[derive(Debug, Clone)]
pub struct Timetable {
    cron: Cron,
    next_at: Option<Time>,
    runs: Vec<Run>,
}

impl Timetable {
    pub fn new<Zone: TimeZone>(cron: Cron, now: &DateTime<Zone>) -> Self {
        Self { next_at: cron.next_after(now), cron, runs: Vec::new() }
    }

    pub fn next_at(&self) -> Option<Time> {
        self.next_at
    }

    /// Works the next time out again, as after a change of time zone. One that is due stays due.
    pub fn follow_zone<Zone: TimeZone>(&mut self, now: &DateTime<Zone>) {
        // The clock may have been set back to before the last run.
        let after = self.runs.last().map_or(now.to_utc(), |run| run.at.max(now.to_utc()));
        if self.next_at.is_some_and(|at| at > now.to_utc()) {
            self.next_at = self.cron.next_after(&after.with_timezone(&now.timezone()));
        }
    }

    /// Decides, and records a run that starts under the id `session`. Times that were missed merge
    /// into one run. A run is unfinished from this moment, while its worktree is still being set up.
    pub fn trigger<Zone: TimeZone>(
        &mut self,
        trigger: Trigger,
        now: &DateTime<Zone>,
        session: &SessionId,
        is_unfinished: impl Fn(&SessionId) -> bool,
    ) -> Decision {
        let at = now.to_utc();
        if trigger == Trigger::Clock {
            if self.next_at.is_none_or(|next| at < next) {
                return Decision::NotDue;
            }
            self.next_at = self.cron.next_after(now);
        }
        let last = self.runs.iter().rev().find_map(|run| run.session.as_ref().ok());
        let (session, decision) = match last.filter(|id| is_unfinished(id)) {
            Some(id) => {
                let why = format!("skipped: its last run, {id}, is not finished");
                // A run that never ends would otherwise be pushed out of the history by its skips.
                self.runs.pop_if(|run| run.session.as_ref().err() == Some(&why));
                (Err(why.clone()), Decision::Skip(why))
            }
            None => (Ok(session.clone()), Decision::Start),
        };
        self.runs.push(Run { at, session });
        self.runs.drain(..self.runs.len().saturating_sub(RUNS_KEPT));
        decision
    }

    /// Records why a run has no session. Runs in a row that say the same are kept as one.
    pub fn note_no_session(&mut self, session: &SessionId, why: &str) {
        let Some(at) = self.runs.iter().rposition(|run| run.session.as_ref() == Ok(session)) else { return };
        self.runs[at].session = Err(why.to_owned());
        if at > 0 && self.runs[at - 1].session == self.runs[at].session {
            self.runs.remove(at - 1);
        }
    }

    pub fn from_stored(schedule: &stored::Schedule) -> Result<Self, Refusal> {
        let run = |run: &stored::Run| Run {
            at: run.at,
            session: run.session.clone().ok_or_else(|| run.problem.clone().unwrap_or_default()),
        };
        Ok(Self {
            cron: schedule.cron.parse()?,
            next_at: schedule.next_at,
            runs: schedule.runs.iter().map(run).collect(),
        })
    }

    pub fn store_in(self, schedule: &mut stored::Schedule) {
        let run = |run: Run| stored::Run {
            at: run.at,
            session: run.session.clone().ok(),
            problem: run.session.err(),
        };
        schedule.next_at = self.next_at;
        schedule.runs = self.runs.into_iter().map(run).collect();
    }
}
