//! Bringing the session's work to a branch, and waiting for the work of others.

pub mod prompts;
mod tending;

pub use tending::Tending;

use crate::{
    format::{
        checkpoint as stored,
        delivery::{Cause, Order, Progress, Setback, Untold},
    },
    model::{Route, Span, Time, WorkState},
};

/// How often one order goes back to the agent before it is left to the user.
pub const MAX_TRIES: u32 = 2;

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Stage {
    #[default]
    Idle,
    /// The files may have changed since the goal was achieved.
    Asked,
    Ready {
        not_before: Option<Time>,
    },
    CatchingUp(Box<Setback>),
    /// A turn that is cut off or interrupted does not count as having been told.
    Mending(Option<Box<Untold>>),
    Blocked(String),
}

#[derive(Debug, Clone, Default)]
pub struct Delivery {
    /// The latest order. It is outstanding in every stage but `Idle` and `Blocked`.
    order: Option<Order>,
    stage: Stage,
    tries: u32,
    has_conflict: bool,
    tending: Option<Tending>,
    /// The sessions of `--after` have not all landed yet.
    is_awaiting: bool,
    /// The worktree may have changed since its work was last counted.
    is_unmeasured: bool,
    progress: Option<Progress>,
    told_why: Option<String>,
}

impl Stage {
    pub const READY: Self = Self::Ready { not_before: None };
}

impl Delivery {
    pub fn awaiting() -> Self {
        Self { is_awaiting: true, ..Self::default() }
    }

    pub fn stage(&self) -> &Stage {
        &self.stage
    }

    pub fn order(&self) -> Option<&Order> {
        self.order.as_ref()
    }

    pub fn is_outstanding(&self) -> bool {
        !matches!(self.stage, Stage::Idle | Stage::Blocked(_))
    }

    pub fn is_awaiting(&self) -> bool {
        self.is_awaiting
    }

    pub fn stop_awaiting(&mut self) {
        self.is_awaiting = false;
    }

    pub fn is_unmeasured(&self) -> bool {
        self.is_unmeasured
    }

    pub fn note_measured(&mut self) {
        self.is_unmeasured = false;
    }

    /// Something has run in the worktree.
    pub fn note_work(&mut self) {
        self.is_unmeasured = true;
        if let Stage::Ready { .. } = self.stage {
            self.stage = Stage::Asked;
        }
    }

    pub fn progress(&self) -> Option<&Progress> {
        self.progress.as_ref()
    }

    /// What the user was last told that this job waits for.
    pub fn told_why(&self) -> Option<&String> {
        self.told_why.as_ref()
    }

    pub fn set_progress(&mut self, progress: Option<Progress>) {
        match &progress {
            Some(Progress::NeedsUser { why, .. }) => self.told_why = Some(why.clone()),
            None => self.told_why = None,
            Some(_) => {}
        }
        self.progress = progress;
    }

    pub fn tending(&self) -> Option<&Tending> {
        self.tending.as_ref()
    }

    pub fn tending_mut(&mut self) -> Option<&mut Tending> {
        self.tending.as_mut()
    }

    /// Gives whether a pull request was being tended.
    pub fn stop_tending(&mut self) -> bool {
        self.tending.take().is_some()
    }

    pub fn ask(&mut self, order: Order) {
        if let Some(tending) = &mut self.tending {
            tending.reset_turns();
        }
        (self.order, self.stage, self.tries) = (Some(order), Stage::Asked, 0);
    }

    /// The work is verified as it now stands, or has nothing to be verified by.
    pub fn make_ready(&mut self) {
        if self.is_outstanding() {
            self.stage = Stage::READY;
        }
    }

    pub fn postpone(&mut self, until: Time) {
        self.stage = Stage::Ready { not_before: Some(until) };
    }

    pub fn has_tries_left(&self) -> bool {
        self.tries < MAX_TRIES
    }

    pub fn tries(&self) -> u32 {
        self.tries
    }

    pub fn note_setback(&mut self, cause: &Cause) {
        self.has_conflict = matches!(cause, Cause::Conflict(_) | Cause::Markers(_) | Cause::Unfinished);
    }

    pub fn go_back(&mut self, setback: Setback) {
        match (&setback.cause, &mut self.tending) {
            (Cause::Forge(_), Some(tending)) => tending.count_turn(),
            _ => self.tries += 1,
        }
        self.stage = Stage::CatchingUp(Box::new(setback));
    }

    pub fn begin_mending(&mut self, untold: Untold) {
        self.stage = Stage::Mending(Some(Box::new(untold)));
    }

    pub fn is_mending(&self) -> bool {
        matches!(self.stage, Stage::Mending(_))
    }

    pub fn untold(&self) -> Option<&Untold> {
        if let Stage::Mending(untold) = &self.stage { untold.as_deref() } else { None }
    }

    /// A turn that had the setback in its prompt has run to its end.
    pub fn note_told(&mut self) {
        let Stage::Mending(untold) = &mut self.stage else { return };
        if let (Some(Cause::Forge(findings)), Some(tending)) =
            (untold.take().map(|it| it.setback.cause), &mut self.tending)
        {
            tending.note_seen(&findings);
        }
    }

    pub fn forget_branch(&mut self) {
        self.order = self.order.take().map(|order| Order { onto: None, ..order });
    }

    pub fn block(&mut self, why: String) {
        self.stage = Stage::Blocked(why);
    }

    pub fn unblock(&mut self) {
        if !self.is_outstanding() {
            self.finish();
        }
    }

    pub fn finish(&mut self) {
        (self.stage, self.tries, self.has_conflict) = (Stage::Idle, 0, false);
        // The order serves for a pull request's later pushes, which must leave out what people have removed.
        self.order = self.order.take().map(|order| Order { again: false, ..order });
    }

    /// What has been seen of the same pull request is kept.
    pub fn tend(&mut self, url: String, now: Time) {
        self.tending.take_if(|tending| tending.url() != url);
        self.tending.get_or_insert_with(|| Tending::new(url, now)).note_change(now);
    }

    /// The state of the work, where the files alone do not show it.
    pub fn work_state(&self) -> Option<WorkState> {
        match self.stage {
            Stage::Ready { .. } if self.order()?.route == Route::Land => Some(WorkState::Queued),
            _ => self.has_conflict.then_some(WorkState::Conflict),
        }
    }

    pub fn wakes_at(&self) -> impl Iterator<Item = Time> {
        let retry = if let Stage::Ready { not_before } = self.stage { not_before } else { None };
        retry.into_iter().chain(self.tending().map(Tending::next_poll))
    }

    pub fn rewind_clock(&mut self, by: Span) {
        if let Stage::Ready { not_before: Some(at) } = &mut self.stage {
            *at = *at - by;
        }
        if let Some(tending) = &mut self.tending {
            tending.rewind_clock(by);
        }
    }

    pub fn to_stored(&self) -> stored::Delivery {
        let stage = match self.stage.clone() {
            Stage::Idle => stored::DeliveryStage::Idle,
            Stage::Asked => stored::DeliveryStage::Asked,
            Stage::Ready { not_before } => stored::DeliveryStage::Ready { not_before },
            Stage::CatchingUp(setback) => stored::DeliveryStage::CatchingUp(setback),
            Stage::Mending(untold) => stored::DeliveryStage::Mending { untold },
            Stage::Blocked(why) => stored::DeliveryStage::Blocked(why),
        };
        stored::Delivery {
            order: self.order.clone(),
            stage,
            tries: self.tries,
            has_conflict: self.has_conflict,
            tending: self.tending().map(Tending::to_stored),
            is_awaiting: self.is_awaiting,
            is_unmeasured: self.is_unmeasured,
        }
    }

    pub fn from_stored(stored: stored::Delivery) -> Self {
        let stage = match stored.stage {
            stored::DeliveryStage::Idle => Stage::Idle,
            stored::DeliveryStage::Asked => Stage::Asked,
            stored::DeliveryStage::Ready { not_before } => Stage::Ready { not_before },
            stored::DeliveryStage::CatchingUp(setback) => Stage::CatchingUp(setback),
            stored::DeliveryStage::Mending { untold } => Stage::Mending(untold),
            stored::DeliveryStage::Blocked(why) => Stage::Blocked(why),
        };
        Self {
            order: stored.order,
            stage,
            tries: stored.tries,
            has_conflict: stored.has_conflict,
            tending: stored.tending.map(Tending::from_stored),
            is_awaiting: stored.is_awaiting,
            is_unmeasured: stored.is_unmeasured,
            progress: None,
            told_why: None,
        }
    }
}
