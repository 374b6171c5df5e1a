//! The agent view. The terminal and the zellij plugin give it keys and print its lines.
//!
//! It acts on sessions only by asking for `fleetsh` commands to be run.

mod draw;
pub mod fleet;
mod keys;
pub mod paint;
pub mod peek;
pub mod rows;

pub use fleet::{Address, Fleet};
pub use keys::Key;

use crate::{
    row::{Peek, Row},
    text::one_line,
    wire::Changes,
};

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Attach(Address),
    /// To where the user came from.
    Back,
    Quit,
    /// Runs `fleetsh` with these arguments; the result goes to `View::finished`.
    Run(Purpose, Vec<String>),
}

#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Purpose {
    Peek,
    Diff,
    /// Each keeps the line, to give it back if it is refused.
    Start(String),
    Reply(String),
    Other,
}

#[derive(Debug, Clone, Default, PartialEq)]
enum Mode {
    #[default]
    List,
    Peek,
    Help,
    Diff(Vec<String>),
    Filter,
    Rename(Address),
    /// A question, and the call that `y` makes.
    Confirm(String, Vec<String>),
}

#[derive(Debug, Default)]
pub struct View {
    pub fleet: Fleet,
    /// Flags for sessions started here.
    pub session_flags: Vec<String>,
    /// Shortened to `~` in folders.
    pub home: String,
    selected: Option<Address>,
    mode: Mode,
    input: String,
    message: Option<(paint::Tone, String)>,
    peeked: Option<(Address, Peek)>,
    peek_wanted: bool,
    peek_asked: Option<Address>,
    /// The first session shown, and the first line of a peek, a diff or the help.
    first_row: usize,
    scroll: usize,
    page: usize,
    /// The session on each line of the last frame, for the mouse.
    hit: Vec<Option<Address>>,
}

impl View {
    pub fn select(&mut self, address: Address) {
        self.selected = Some(address);
        self.scroll = 0;
        self.peek_wanted = true;
    }

    /// Shows the list, with this session selected.
    pub fn arrive(&mut self, from: Option<Address>) {
        self.mode = Mode::List;
        self.fleet.filter.clear();
        self.fleet.arrange();
        from.into_iter().for_each(|address| self.select(address));
    }

    pub fn complain(&mut self, text: &str) {
        self.message = Some((paint::Tone::Bad, one_line(text).trim_start_matches("fleetsh: ").to_owned()));
    }

    /// Gives the sessions that have just stopped work.
    pub fn apply(&mut self, host: Option<&str>, changes: Changes) -> Vec<Row> {
        let is_selected =
            |id: &String| self.selected.as_ref().is_some_and(|it| it.id == *id && it.host.as_deref() == host);
        self.peek_wanted |= changes.rows.iter().any(|(_, row)| is_selected(&row.id));
        if changes.removed.iter().any(is_selected) {
            // A reply that is half typed must not go to a neighbour.
            (self.selected, self.mode) = (None, Mode::List);
            self.input.clear();
        }
        self.fleet.apply(host, changes)
    }

    /// The call that brings an open peek up to date, when one is needed and none is under way.
    pub fn refresh(&mut self) -> Option<Action> {
        let address = self
            .current()
            .filter(|_| self.mode == Mode::Peek && self.peek_wanted && self.peek_asked.is_none())?
            .clone();
        self.peek_wanted = false;
        let call = address.call(&["peek", "--json"], &[]);
        self.peek_asked = Some(address);
        Some(Action::Run(Purpose::Peek, call))
    }

    /// Takes a command's stdout, or its stderr if it failed.
    pub fn finished(&mut self, purpose: Purpose, result: Result<String, String>) {
        let asked = self.peek_asked.take_if(|_| purpose == Purpose::Peek);
        match (purpose, result) {
            (Purpose::Peek, Ok(json)) => self.peeked = asked.zip(serde_json::from_str(&json).ok()),
            (Purpose::Diff, Ok(diff)) if diff.trim().is_empty() => {
                self.message = Some((paint::Tone::Faint, "Nothing has changed.".to_owned()))
            }
            (Purpose::Diff, Ok(diff)) => {
                self.mode = Mode::Diff(diff.lines().take(20_000).map(str::to_owned).collect());
                self.scroll = 0;
            }
            // The selection stays put once the user is doing something else with it.
            (Purpose::Start(_), Ok(id)) if self.mode == Mode::List => self.select(Address::local(id.trim())),
            (Purpose::Start(_), Ok(_)) => {}
            (Purpose::Reply(_), Ok(text)) if text.trim().lines().count() > 1 => {
                self.finished(Purpose::Diff, Ok(text))
            }
            (_, Ok(text)) => {
                self.message =
                    Some((paint::Tone::Faint, one_line(&text))).filter(|(_, text)| !text.is_empty())
            }
            (purpose, Err(error)) => {
                if let (Purpose::Start(line) | Purpose::Reply(line), true) = (purpose, self.input.is_empty())
                {
                    self.input = line;
                }
                self.complain(&error);
            }
        }
    }

    fn position(&self) -> Option<usize> {
        self.fleet.order.iter().position(|address| Some(address) == self.selected.as_ref())
    }

    /// In the list, the first row stands in for a selection that is not shown. A peek never moves by itself.
    fn current(&self) -> Option<&Address> {
        match self.mode {
            Mode::Peek => self.selected.as_ref().filter(|address| self.fleet.row(address).is_some()),
            _ => self.fleet.order.get(self.position().unwrap_or(0)),
        }
    }

    fn current_peek(&self) -> Option<&Peek> {
        self.peeked.as_ref().filter(|(address, _)| Some(address) == self.current()).map(|(_, peek)| peek)
    }
}

#[cfg(test)]
mod tests;
