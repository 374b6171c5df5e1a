//! What the sessions on one login have told each other about it.

use crate::model::{Plan, Span, Time};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Account {
    pub plan: Option<Plan>,
    /// Until when a session that met a rate limit has asked the others to wait.
    pub rate_limited_until: Option<Time>,
}

impl Account {
    /// A reset may be days away, and may not apply to another session's model.
    pub(super) const LONGEST_HOLD: Span = Span::minutes(5);

    /// A time further off than any session may ask for was written before the clock was set back.
    pub(super) fn held_until(&self, now: Time) -> Option<Time> {
        self.rate_limited_until.filter(|until| now < *until && *until <= now + Self::LONGEST_HOLD)
    }

    /// With no reserve a full window holds nothing back, since some plans bill what goes beyond it.
    pub fn reserved_until(&self, reserve: u8, now: Time) -> Option<Time> {
        if reserve == 0 { None } else { self.plan.as_ref()?.short_until(reserve, now) }
    }

    /// When the windows that are used up reset.
    pub fn spent_until(&self, now: Time) -> Option<Time> {
        self.plan.as_ref()?.short_until(0, now)
    }

    /// When background work can go on, unless it can now.
    pub fn out_until(&self, reserve: u8, now: Time) -> Option<Time> {
        let limited = self.held_until(now).and_then(|until| self.spent_until(now).max(Some(until)));
        limited.max(self.reserved_until(reserve, now))
    }
}
