//! What a backlog's log adds up to.

use crate::{
    fleet::BacklogHold,
    format::backlog::{BacklogLimits, Note, Told},
    model::{SessionId, Usd},
};
use std::collections::HashMap;

/// The last thing that is on record of a task.
#[derive(Debug, Clone, PartialEq)]
pub enum Milestone {
    Unstartable(String),
    Started,
    Landed { commit: Option<String>, is_retired: bool },
    Dropped { commit: String },
}

#[derive(Debug, Clone, Default)]
pub struct Log {
    milestones: HashMap<SessionId, Milestone>,
    spent: HashMap<SessionId, Usd>,
    total: Option<Usd>,
    told: Told,
    /// The commits that later tasks count on finding on the branch.
    unsettled: HashMap<SessionId, String>,
}

impl Log {
    pub fn apply(&mut self, note: Note) {
        match note {
            Note::Started { session } => {
                self.unsettled.remove(&session);
                self.milestones.insert(session, Milestone::Started);
            }
            Note::Dropped { session } => {
                if let Some(commit) = self.unsettled.get(&session).cloned() {
                    self.milestones.insert(session, Milestone::Dropped { commit });
                }
            }
            Note::Settled => self
                .unsettled
                .retain(|session, _| matches!(self.milestones.get(session), Some(Milestone::Dropped { .. }))),
            Note::Unstartable { session, why } => {
                drop(self.milestones.insert(session, Milestone::Unstartable(why)))
            }
            Note::Retry => self.milestones.retain(|_, last| !matches!(last, Milestone::Unstartable(_))),
            Note::Spent { session, total } => {
                let known = self.spent.entry(session).or_default();
                self.total = Some(self.total.unwrap_or_default() + total.minus(*known));
                *known = total.max(*known);
            }
            Note::Landed { session, commit } if !self.has_landed(&session) => {
                self.unsettled.extend(commit.clone().map(|commit| (session.clone(), commit)));
                self.milestones.insert(session, Milestone::Landed { commit, is_retired: false });
            }
            Note::Landed { .. } => {}
            Note::Retired { session } => {
                if let Some(Milestone::Landed { is_retired, .. }) = self.milestones.get_mut(&session) {
                    *is_retired = true;
                }
            }
            Note::Told { news } => self.told = news,
        }
    }

    pub fn milestone(&self, session: &SessionId) -> Option<&Milestone> {
        self.milestones.get(session)
    }

    pub fn has_started(&self, session: &SessionId) -> bool {
        matches!(
            self.milestone(session),
            Some(Milestone::Started | Milestone::Landed { .. } | Milestone::Dropped { .. })
        )
    }

    pub fn has_landed(&self, session: &SessionId) -> bool {
        matches!(self.milestone(session), Some(Milestone::Landed { .. }))
    }

    pub fn unsettled(&self) -> &HashMap<SessionId, String> {
        &self.unsettled
    }

    /// `None` until something reports a cost.
    pub fn total(&self) -> Option<Usd> {
        self.total
    }

    pub fn spent_by(&self, session: &SessionId) -> Option<Usd> {
        self.spent.get(session).copied()
    }

    pub fn told(&self) -> Told {
        self.told
    }
}

impl BacklogLimits {
    pub fn hold(&self, spent: Usd) -> Option<BacklogHold> {
        let spent = self.budget.filter(|budget| spent >= *budget).map(BacklogHold::Spent);
        spent.or(self.is_paused.then_some(BacklogHold::Paused))
    }
}
