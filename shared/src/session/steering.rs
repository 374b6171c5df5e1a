//! Lines for the turn under way.
//!
//! Each is kept until that turn has finished. If it ends in any other way, the agent's own record of the
//! conversation says whether it has the line, so that none is lost or given twice.

use super::{Context, Effect};
use crate::{
    format::checkpoint as stored,
    model::{Event, Origin, Time},
    text::mention,
};

/// A line that the agent has been given.
#[derive(Debug, Clone, PartialEq)]
pub struct Handed {
    pub token: u64,
    pub text: String,
    pub at: Time,
}

#[derive(Debug, Clone)]
struct SteeredLine {
    text: String,
    /// How many lines had been queued before it.
    after: u64,
    handed: Option<(u64, Time)>,
    is_accepted: bool,
    is_wanted_back: bool,
    /// It was sent after a goal whose first turn has yet to begin.
    awaits_goal: bool,
}

#[derive(Debug, Clone, Default)]
pub struct SteeredLines {
    lines: Vec<SteeredLine>,
    /// The agent could not take a line just now. It is asked again at its next step.
    is_refused: bool,
}

impl SteeredLine {
    fn has_token(&self, token: u64) -> bool {
        self.handed.is_some_and(|(own, _)| own == token)
    }

    fn accept(&mut self, cx: &mut Context) {
        if !std::mem::replace(&mut self.is_accepted, true) {
            cx.record(Event::Prompt { text: mention::verbatim(&self.text), origin: Origin::User });
            // It stays wanted back, in case the agent turns out to have lost it.
            if self.is_wanted_back {
                cx.notice("The agent had been given that line already.");
            }
        }
    }
}

impl SteeredLines {
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// Each with how many lines had been queued before it, and whether the agent has been given it.
    pub fn waiting(&self) -> impl DoubleEndedIterator<Item = (u64, &str, bool)> {
        self.lines
            .iter()
            .filter(|line| !line.is_accepted && !line.is_wanted_back)
            .map(|line| (line.after, &*line.text, line.handed.is_some()))
    }

    pub fn handed(&self) -> Vec<Handed> {
        let handed =
            |line: &SteeredLine| line.handed.map(|(token, at)| Handed { token, text: line.text.clone(), at });
        self.lines.iter().filter_map(handed).collect()
    }

    pub fn push(&mut self, text: String, after: u64, awaits_goal: bool) {
        let (handed, is_accepted, is_wanted_back) = (None, false, false);
        let at =
            if awaits_goal { self.lines.len() } else { self.lines.partition_point(|it| !it.awaits_goal) };
        self.lines.insert(at, SteeredLine { text, after, handed, is_accepted, is_wanted_back, awaits_goal });
    }

    pub fn is_awaiting_goal(&self) -> bool {
        self.lines.last().is_some_and(|line| line.awaits_goal)
    }

    pub fn stop_awaiting_goal(&mut self) {
        self.lines.iter_mut().for_each(|line| line.awaits_goal = false);
    }

    /// The oldest, for a turn of its own.
    pub fn first(&self) -> Option<&str> {
        self.lines.first().filter(|line| !line.awaits_goal).map(|line| &*line.text)
    }

    pub fn drop_first(&mut self) {
        self.lines.remove(0);
    }

    pub fn hand_over(&mut self, mut new_token: impl FnMut() -> u64, cx: &mut Context) {
        let is_due = |line: &&mut SteeredLine| line.handed.is_none() && !line.awaits_goal && !self.is_refused;
        for line in self.lines.iter_mut().filter(is_due) {
            let token = new_token();
            line.handed = Some((token, cx.now));
            cx.emit(Effect::Steer { token, text: line.text.clone() });
        }
    }

    pub fn note_step(&mut self) {
        self.is_refused = false;
    }

    pub fn accept(&mut self, token: u64, cx: &mut Context) {
        if let Some(line) = self.lines.iter_mut().find(|line| line.has_token(token)) {
            line.accept(cx);
        }
    }

    /// The agent does not have it.
    pub fn give_back(&mut self, token: u64, cx: &mut Context) {
        let Some(at) = self.lines.iter().position(|line| line.has_token(token)) else { return };
        if self.lines[at].is_wanted_back {
            cx.record(Event::TakenBack { text: mention::verbatim(&self.lines.remove(at).text) });
        } else {
            (self.lines[at].handed, self.lines[at].is_accepted, self.is_refused) = (None, false, true);
        }
    }

    /// One that the agent has been given comes back only once the agent has let go of it.
    pub fn take_back_last(&mut self, cx: &mut Context) {
        let Some(at) = self.lines.iter().rposition(|line| !line.is_accepted && !line.is_wanted_back) else {
            return;
        };
        self.lines[at].is_wanted_back = true;
        match self.lines[at].handed {
            Some((token, _)) => cx.emit(Effect::Unsteer { token }),
            None => cx.record(Event::TakenBack { text: mention::verbatim(&self.lines.remove(at).text) }),
        }
    }

    /// For an interrupt, after which nothing that the agent turns out to lack is sent again.
    pub fn take_back_all(&mut self, cx: &mut Context) {
        for line in self.lines.extract_if(.., |line| line.handed.is_none()) {
            cx.record(Event::TakenBack { text: mention::verbatim(&line.text) });
        }
        for line in &mut self.lines {
            line.is_wanted_back = true;
        }
    }

    /// The agent is known to have all that it accepted.
    pub fn forget_accepted(&mut self) {
        self.lines.retain(|line| !line.is_accepted);
    }

    /// `heard` are the tokens of the lines that the agent has. With `None`, its word is taken for it.
    pub fn settle(&mut self, heard: Option<&[u64]>, cx: &mut Context) {
        for Handed { token, .. } in self.handed() {
            let is_heard = |line: &mut SteeredLine| {
                line.has_token(token) && heard.map_or(line.is_accepted, |heard| heard.contains(&token))
            };
            for mut line in self.lines.extract_if(.., is_heard).filter(|line| !line.is_accepted) {
                line.accept(cx);
            }
            self.give_back(token, cx);
        }
        self.is_refused = false;
    }

    pub fn to_stored(&self) -> Vec<stored::SteeredLine> {
        let stored = |SteeredLine { text, after, handed, is_accepted, is_wanted_back, awaits_goal }| {
            stored::SteeredLine { text, after, handed, is_accepted, is_wanted_back, awaits_goal }
        };
        self.lines.iter().cloned().map(stored).collect()
    }

    pub fn from_stored(lines: Vec<stored::SteeredLine>) -> Self {
        let line = |stored::SteeredLine { text, after, handed, is_accepted, is_wanted_back, awaits_goal }| {
            SteeredLine { text, after, handed, is_accepted, is_wanted_back, awaits_goal }
        };
        Self { lines: lines.into_iter().map(line).collect(), is_refused: false }
    }
}
