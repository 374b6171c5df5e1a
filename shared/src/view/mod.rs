//! The agent view. The terminal and the zellij plugin give it keys and print its lines.
//!
//! It acts on sessions only by asking for a `Call` to be made.

pub mod backlog;
mod call;
mod draw;
pub mod fleet;
mod keys;
pub mod paint;
pub mod peek;
pub mod rows;
pub mod transcript;

pub use call::{BacklogVerb, Call};
pub use fleet::{Address, Fleet};
pub use keys::Key;

use crate::{
    format::{Peek, Row, wire::Changes},
    model::{SessionId, Time},
    text::one_line,
};

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Attach(Address),
    /// To where the user came from.
    Back,
    Quit,
    /// Its result goes to `View::finished`.
    Call(Call),
}

#[derive(Debug, Clone, Default, PartialEq)]
enum Page {
    #[default]
    List,
    Peek,
    Help,
    /// A diff, or a reply of several lines.
    Text(Vec<String>),
    Filter,
    Rename(Address),
    /// A question, and the call that `y` makes.
    Confirm(String, Call),
}

#[derive(Debug, Default)]
pub struct View {
    pub fleet: Fleet,
    /// Flags for sessions started here.
    pub session_flags: Vec<String>,
    /// Shortened to `~` in folders.
    pub home: String,
    selected: Option<Address>,
    page: Page,
    input: String,
    message: Option<(paint::Tone, String)>,
    peeked: Option<(Address, Peek)>,
    peek_wanted: bool,
    is_peeking: bool,
    /// The end of the request in the peek is below the screen.
    is_request_cut: bool,
    /// When a key that approves was last pressed, unless another has been since.
    approved_at: Option<Time>,
    /// The first session shown, and the first line of a peek, a diff or the help.
    first_row: usize,
    scroll: usize,
    page_lines: usize,
    /// The session on each line of the last frame, for the mouse.
    hit: Vec<Option<Address>>,
}

impl View {
    pub fn select(&mut self, address: Address) {
        self.fleet.reveal(&address);
        self.selected = Some(address);
        self.scroll = 0;
        self.peek_wanted = true;
    }

    /// Shows the list, with this session selected.
    pub fn arrive(&mut self, from: Option<Address>) {
        self.page = Page::List;
        self.fleet.filter.clear();
        self.fleet.open(None);
        if let Some(address) = from {
            self.select(address);
        }
    }

    pub fn complain(&mut self, text: &str) {
        self.message = Some((paint::Tone::Bad, one_line(text).trim_start_matches("fleetsh: ").to_owned()));
    }

    /// Gives the sessions that have just stopped work.
    pub fn apply(&mut self, host: Option<&str>, changes: Changes) -> Vec<Row> {
        let is_selected = |id: &SessionId| {
            self.selected.as_ref().is_some_and(|it| it.id == *id && it.host.as_deref() == host)
        };
        self.peek_wanted |= changes.rows.iter().any(|(_, row)| is_selected(&row.id));
        if changes.removed.iter().any(is_selected) {
            // A reply that is half typed must not go to a neighbour.
            (self.selected, self.page) = (None, Page::List);
            self.input.clear();
        }
        let was_unknown = self.selected.as_ref().is_some_and(|it| self.fleet.row(it).is_none());
        let arrivals = self.fleet.apply(host, changes);
        if let (true, Some(selected)) = (was_unknown, &self.selected) {
            self.fleet.reveal(selected);
        }
        arrivals
    }

    /// The call that brings an open peek up to date, when one is needed and none is under way.
    pub fn refresh(&mut self) -> Option<Call> {
        if self.page != Page::Peek || !self.peek_wanted || self.is_peeking {
            return None;
        }
        let address = self.current()?.clone();
        self.peek_wanted = false;
        if let Some(task) = self.fleet.row(&address).filter(|row| !row.is_session()) {
            let tail = vec![task.detail.clone(), String::new(), task.last_response.clone()];
            self.peeked = Some((address, Peek { tail, ..Peek::default() }));
            return None;
        }
        self.is_peeking = true;
        Some(Call::Peek(address))
    }

    /// Takes a call's stdout, or its stderr if it failed.
    pub fn finished(&mut self, call: Call, result: Result<String, String>) {
        self.is_peeking &= !matches!(call, Call::Peek(_));
        match (call, result) {
            (Call::Peek(address), Ok(json)) => {
                self.peeked = serde_json::from_str(&json).ok().map(|peek| (address, peek));
            }
            (Call::Diff(_), Ok(diff)) if diff.trim().is_empty() => self.inform("Nothing has changed."),
            (Call::Diff(_), Ok(patch)) => self.show_text(&without_binary_data(&patch)),
            (Call::Merge(_), Ok(text)) if text.trim().lines().count() > 1 => self.show_text(&text),
            (Call::Reply { .. }, Ok(text)) if text.trim().lines().count() > 1 => self.show_text(&text),
            // The selection stays put once the user is doing something else with it.
            (Call::Start { .. }, Ok(id)) if self.page == Page::List => self.select(Address::local(id.trim())),
            (Call::Start { .. } | Call::Backlog(BacklogVerb::Show, _), Ok(_)) => {}
            (_, Ok(text)) => self.inform(&text),
            (call, Err(error)) => {
                // A line that was refused is given back, unless another has been begun.
                if let Call::Start { line, .. } | Call::Reply { line, .. } = call
                    && self.input.is_empty()
                {
                    self.input = line;
                }
                self.complain(&error);
            }
        }
    }

    fn inform(&mut self, text: &str) {
        let text = one_line(text);
        self.message = (!text.is_empty()).then_some((paint::Tone::Faint, text));
    }

    fn show_text(&mut self, text: &str) {
        self.page = Page::Text(text.lines().take(20_000).map(str::to_owned).collect());
        self.scroll = 0;
    }

    fn position(&self) -> Option<usize> {
        self.fleet.order.iter().position(|address| Some(address) == self.selected.as_ref())
    }

    /// In the list, the first row stands in for a selection that is not shown. A peek never moves by itself.
    fn current(&self) -> Option<&Address> {
        match self.page {
            Page::Peek => self.selected.as_ref().filter(|address| self.fleet.row(address).is_some()),
            _ => self.fleet.order.get(self.position().unwrap_or(0)),
        }
    }

    fn current_peek(&self) -> Option<&Peek> {
        self.peeked.as_ref().filter(|(address, _)| Some(address) == self.current()).map(|(_, peek)| peek)
    }
}

fn without_binary_data(patch: &str) -> String {
    let mut is_data = false;
    let is_shown = |line: &&str| {
        is_data &= !line.starts_with("diff --git ");
        let is_shown = !is_data;
        is_data |= *line == "GIT binary patch\n";
        is_shown
    };
    patch.split_inclusive('\n').filter(is_shown).collect()
}

#[cfg(test)]
mod tests;
