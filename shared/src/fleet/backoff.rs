//! How long one session waits after a call to a model has failed for a reason that passes.

use crate::{
    format::checkpoint as stored,
    model::{Span, Time},
};

const LONGEST_OUTAGE: Span = Span::minutes(60);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Trouble {
    #[default]
    RateLimit,
    /// On the account of a judge that is not the session's own agent.
    JudgeRateLimit,
    Outage,
}

#[derive(Debug, Clone, Default)]
pub struct Backoff {
    trouble: Trouble,
    until: Option<Time>,
    in_a_row: u32,
    /// The sum of those waits. Unlike a starting time, it leaves out a machine's sleep.
    waited: Span,
}

impl Trouble {
    /// The first wait, which doubles each time, and the longest.
    fn waits(self) -> (Span, Span) {
        match self {
            Self::RateLimit | Self::JudgeRateLimit => (Span::minutes(1), Span::minutes(30)),
            Self::Outage => (Span::seconds(5), Span::minutes(5)),
        }
    }
}

impl Backoff {
    pub fn until(until: Option<Time>) -> Self {
        Self { until, ..Self::default() }
    }

    pub fn waits_for(&self) -> Option<(Trouble, Time)> {
        Some((self.trouble, self.until?))
    }

    /// Gives when to go on, or `None` after an hour of outage.
    pub fn begin(&mut self, trouble: Trouble, resets_at: Option<Time>, now: Time) -> Option<Time> {
        if std::mem::replace(&mut self.trouble, trouble) != trouble {
            self.reset();
        }
        if trouble == Trouble::Outage && self.waited >= LONGEST_OUTAGE {
            self.reset();
            return None;
        }
        let (first, longest) = trouble.waits();
        let wait = first.times(1 << self.in_a_row.min(10)).min(longest);
        self.in_a_row += 1;
        self.waited = self.waited + wait;
        self.until = Some(resets_at.filter(|at| *at > now).unwrap_or(now + wait));
        self.until
    }

    pub fn reset(&mut self) {
        (self.in_a_row, self.waited) = (0, Span::ZERO);
    }

    pub fn drop_expired(&mut self, now: Time) {
        self.until.take_if(|until| *until <= now);
    }

    pub fn rewind_clock(&mut self, by: Span) {
        self.until = self.until.map(|until| until - by);
    }

    pub fn to_stored(&self) -> stored::Backoff {
        let trouble = match self.trouble {
            Trouble::RateLimit => stored::Trouble::RateLimit,
            Trouble::JudgeRateLimit => stored::Trouble::JudgeRateLimit,
            Trouble::Outage => stored::Trouble::Outage,
        };
        stored::Backoff { trouble, until: self.until, in_a_row: self.in_a_row, waited: self.waited }
    }

    pub fn from_stored(stored: &stored::Backoff) -> Self {
        let trouble = match stored.trouble {
            stored::Trouble::RateLimit => Trouble::RateLimit,
            stored::Trouble::JudgeRateLimit => Trouble::JudgeRateLimit,
            stored::Trouble::Outage => Trouble::Outage,
        };
        Self { trouble, until: stored.until, in_a_row: stored.in_a_row, waited: stored.waited }
    }
}
