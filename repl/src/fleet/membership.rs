//! What a task's host sees of its backlog: the pause, the budget and the jobs.

use crate::store::{BacklogDir, LogReader, SessionDir};
use anyhow::Result;
use fleetsh_shared::{
    fleet::BacklogHold,
    format::backlog::Note,
    model::{SessionId, Usd},
};
use std::fs::File;

pub struct Membership {
    backlog: BacklogDir,
    session: SessionId,
    log: LogReader,
    job: Option<File>,
}

impl Membership {
    pub fn of(session: &SessionDir) -> Option<Self> {
        Some(Self {
            backlog: session.backlog()?,
            session: session.id.clone(),
            log: LogReader::default(),
            job: None,
        })
    }

    /// Once its task has landed, a session is the user's to take further.
    pub fn hold(&mut self, spent: Usd) -> Option<BacklogHold> {
        let mut look = || {
            let (limits, log) = (self.backlog.limits()?, self.log.read(&self.backlog)?);
            let untold = spent.minus(log.spent_by(&self.session).unwrap_or_default());
            let hold = limits.hold(log.total().unwrap_or_default() + untold);
            anyhow::Ok(if hold.is_some() && log.has_landed(&self.session) { None } else { hold })
        };
        look().unwrap_or_else(|error| Some(BacklogHold::Unreadable(format!("{error:#}"))))
    }

    pub fn has_budget(&self) -> bool {
        self.backlog.limits().is_ok_and(|limits| limits.budget.is_some())
    }

    pub fn note_spent(&mut self, total: Usd) -> Result<()> {
        if self.log.read(&self.backlog)?.has_landed(&self.session) {
            return Ok(());
        }
        self.backlog.note(&Note::Spent { session: self.session.clone(), total })
    }

    /// A lock that cannot be made is tried again, like one that is held.
    pub fn take_job(&mut self) -> bool {
        if self.job.is_none() {
            self.job =
                self.backlog.limits().and_then(|limits| self.backlog.take_job(limits.jobs)).ok().flatten();
        }
        self.job.is_some()
    }

    pub fn leave_job(&mut self) {
        self.job = None;
    }
}
