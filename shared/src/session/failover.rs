//! The agents that a session has left, and what the next one has yet to be told.

use super::Options;
use crate::{
    format::checkpoint as stored,
    model::{Mode, Span, Time},
};

/// When an agent can work again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Back {
    At(Time),
    /// Its login or its credit needs the user.
    Never,
}

#[derive(Debug, Clone)]
struct FormerAgent {
    name: String,
    /// These two mean nothing to another agent, so they wait here for a return.
    model: Option<String>,
    effort: Option<String>,
    back: Back,
}

#[derive(Debug, Clone, Default)]
pub struct Failover {
    former: Vec<FormerAgent>,
    /// The mode that the first agent's own settings gave it.
    first_mode: Option<Mode>,
    hand_over_from: Option<String>,
    /// It is not stored, since it can be read again.
    diff: Option<String>,
}

impl Failover {
    pub fn first_agent(&self) -> Option<&str> {
        self.former.first().map(|agent| agent.name.as_str())
    }

    /// `None` for an agent that the session has never left.
    pub fn back_of(&self, name: &str) -> Option<Back> {
        self.former.iter().find(|agent| agent.name == name).map(|agent| agent.back)
    }

    pub fn note_default_mode(&mut self, mode: Mode) {
        if self.former.is_empty() {
            self.first_mode = Some(mode);
        }
    }

    /// The loosest mode that this agent may have, in a session that was given none.
    pub fn mode_ceiling(&self, agent: &str) -> Option<Mode> {
        if self.first_agent()? == agent { None } else { Some(self.first_mode.unwrap_or(Mode::Manual)) }
    }

    /// The session's options as `agent` would have them.
    pub fn options_for(&self, agent: &str, options: &Options) -> Options {
        let former = self.former.iter().find(|former| former.name.eq_ignore_ascii_case(agent));
        let (model, effort) = former.map(|it| (it.model.clone(), it.effort.clone())).unwrap_or_default();
        Options { model, effort, ..options.clone() }
    }

    pub fn leave(&mut self, name: &str, options: &Options, back: Back) {
        let (model, effort) = (options.model.clone(), options.effort.clone());
        let left = FormerAgent { name: name.to_owned(), model, effort, back };
        match self.former.iter_mut().find(|agent| agent.name == name) {
            Some(known) => *known = left,
            None => self.former.push(left),
        }
    }

    /// The user may have mended whatever kept them out.
    pub fn forget_failures(&mut self, now: Time) {
        for agent in self.former.iter_mut().filter(|agent| agent.back == Back::Never) {
            agent.back = Back::At(now);
        }
    }

    /// If the agent that is left never took the work over, it is still the earlier one's.
    pub fn begin_hand_over(&mut self, from: &str) {
        self.hand_over_from.get_or_insert_with(|| from.to_owned());
        self.diff = None;
    }

    pub fn wants_diff(&self) -> bool {
        self.hand_over_from.is_some() && self.diff.is_none()
    }

    pub fn set_diff(&mut self, diff: String) {
        self.diff = Some(diff);
    }

    /// The agent whose work is handed over, and its diff.
    pub fn hand_over(&self) -> Option<(&str, &str)> {
        Some((self.hand_over_from.as_deref()?, self.diff.as_deref().unwrap_or_default()))
    }

    pub fn end_hand_over(&mut self) {
        (self.hand_over_from, self.diff) = (None, None);
    }

    pub fn rewind_clock(&mut self, by: Span) {
        for agent in &mut self.former {
            if let Back::At(at) = &mut agent.back {
                *at = *at - by;
            }
        }
    }

    pub fn to_stored(&self) -> stored::Failover {
        let former = self.former.iter().cloned().map(|FormerAgent { name, model, effort, back }| {
            let back_at = if let Back::At(at) = back { Some(at) } else { None };
            stored::FormerAgent { name, model, effort, back_at }
        });
        stored::Failover {
            former: former.collect(),
            first_mode: self.first_mode,
            hand_over_from: self.hand_over_from.clone(),
        }
    }

    pub fn from_stored(stored: stored::Failover) -> Self {
        let former = stored.former.into_iter().map(|stored::FormerAgent { name, model, effort, back_at }| {
            FormerAgent { name, model, effort, back: back_at.map_or(Back::Never, Back::At) }
        });
        Self {
            former: former.collect(),
            first_mode: stored.first_mode,
            hand_over_from: stored.hand_over_from,
            diff: None,
        }
    }
}
