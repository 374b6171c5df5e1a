//! The agent view. The terminal and the zellij plugin give it keys and print its lines.
//!
//! It acts on sessions only by asking for a `Call` to be made.

pub mod backlog;
mod call;
mod draw;
pub mod fleet;
pub mod key_order;
mod keys;
pub mod paint;
pub mod peek;
mod review;
mod reviewing;
pub mod rows;
mod several;
pub mod transcript;

pub use call::{BacklogVerb, Call};
pub use fleet::{Address, Fleet};
pub use keys::{Key, edit};

use crate::{
    format::{Peek, Row, review::Found, wire::Changes},
    model::{RequestId, SessionId, Status, Time},
    text::one_line,
};
use review::{Comments, ReviewScreen};
use std::collections::{BTreeSet, VecDeque};

/// A shorter text is in nearly every transcript.
const SHORTEST_SEARCH: usize = 3;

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
    /// A digest, or a reply of several lines.
    Text(Vec<String>),
    Review,
    Filter,
    Rename(Address),
    /// A question, and the calls that `y` makes.
    Confirm(String, Vec<Call>),
}

#[derive(Debug, Default)]
pub struct View {
    pub fleet: Fleet,
    /// Flags for sessions started here.
    pub session_flags: Vec<String>,
    /// Shortened to `~` in folders.
    pub home: String,
    pub highlighter: Option<fn(&str) -> Option<transcript::Highlighter>>,
    selected: Option<Address>,
    /// Since a session was started here, the user has done nothing but type.
    follows_start: bool,
    /// The rows that a key acts on together.
    marked: BTreeSet<Address>,
    /// Those that have yet to be asked for.
    calls: VecDeque<Call>,
    review: Option<ReviewScreen>,
    comments: Comments,
    /// Those that are on their way to the agent.
    sent_comments: Option<Comments>,
    /// Closing the review closes the view.
    is_only_reviewing: bool,
    is_loading_review: bool,
    is_searching: bool,
    /// The request that the peek showed when the line was begun. Only it can be answered in words.
    typed_for: Option<RequestId>,
    page: Page,
    input: String,
    message: Option<(paint::Tone, String)>,
    peeked: Option<(Address, Peek)>,
    peek_wanted: bool,
    is_peeking: bool,
    /// The end of the request in the peek is below the screen.
    is_request_cut: bool,
    /// When it was pressed, and whether it was one that approves.
    last_key: Option<(Time, bool)>,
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
        // Comments that have not been sent stay on the screen.
        if self.page == Page::Review && !self.comments.is_empty() {
            return;
        }
        self.page = Page::List;
        self.fleet.filter.clear();
        self.fleet.open(None);
        if let Some(address) = from {
            self.select(address);
        }
    }

    /// Asks what has happened, if the user has been away.
    pub fn greet(&mut self) {
        self.last_key = None;
        self.calls.push_back(Call::Digest);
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
        if let Some(review) = &mut self.review {
            review.is_wanted |=
                changes.rows.iter().any(|(_, row)| is_selected(&row.id) && row.status != Status::Running);
        }
        self.marked.retain(|it| it.host.as_deref() != host || !changes.removed.contains(&it.id));
        if changes.removed.iter().any(is_selected) {
            (self.review, self.comments) = Default::default();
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

    /// The next call that is needed, such as one that brings an open peek up to date. Ask until there is none.
    pub fn refresh(&mut self) -> Option<Call> {
        self.calls
            .pop_front()
            .or_else(|| self.refresh_review())
            .or_else(|| self.refresh_search())
            .or_else(|| self.refresh_peek())
    }

    fn refresh_search(&mut self) -> Option<Call> {
        let text = self.fleet.filter.trim();
        let is_needed =
            text.chars().count() >= SHORTEST_SEARCH && text != self.fleet.searched && !self.is_searching;
        self.is_searching |= is_needed;
        is_needed.then(|| Call::Search(text.to_owned()))
    }

    fn refresh_peek(&mut self) -> Option<Call> {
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
            (call @ Call::Review { .. }, result) => self.take_review(&call, result),
            (Call::Comments { address, .. }, result) => self.finish_sending(&address, result),
            (Call::Rewind { .. }, Ok(text)) => self.inform(text.lines().next().unwrap_or_default()),
            (Call::Digest, Ok(text))
                if !text.trim().is_empty()
                    && self.page == Page::List
                    && self.input.is_empty()
                    && self.last_key.is_none() =>
            {
                self.show_text(&text)
            }
            (Call::Digest, _) => {}
            (Call::Search(text), result) => {
                self.is_searching = false;
                self.fleet.set_found(
                    text,
                    serde_json::from_str::<Vec<Found>>(&result.unwrap_or_default()).unwrap_or_default(),
                );
            }
            (Call::Complete(line), Ok(words)) if line == self.input => self.complete(&words),
            (Call::Complete(_), _) => {}
            (Call::Merge(_), Ok(text)) if text.trim().lines().count() > 1 => self.show_text(&text),
            (Call::Reply { .. }, Ok(text))
                if text.trim().lines().count() > 1 && self.page != Page::Review =>
            {
                self.show_text(&text)
            }
            // The selection stays put once the user is doing something else with it.
            (Call::Start { .. }, Ok(id)) if self.follows_start => self.select(Address::local(id.trim())),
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

    /// Types as much as all the words share, and lists them if there are several.
    fn complete(&mut self, words: &str) {
        let words: Vec<&str> = words.lines().collect();
        let Some(first) = words.first() else { return self.inform("Nothing starts like that.") };
        let is_shared =
            |(at, c): &(usize, char)| words.iter().all(|word| word.starts_with(&first[..at + c.len_utf8()]));
        let shared: String = first.char_indices().take_while(is_shared).map(|(_, c)| c).collect();
        let start = self.input.rfind(' ').map_or(0, |at| at + 1);
        if shared.len() >= self.input.len() - start {
            self.input.replace_range(start.., &shared);
        }
        match words[..] {
            [only] if !only.ends_with('/') => self.input.push(' '),
            [_] => {}
            _ => self.inform(&words.join("  ")),
        }
    }

    fn inform(&mut self, text: &str) {
        let text = one_line(text);
        // A call that ends late with nothing to say must not wipe the answer to a later key.
        if !text.is_empty() {
            self.message = Some((paint::Tone::Faint, text));
        }
    }

    fn show_text(&mut self, text: &str) {
        self.page = Page::Text(text.lines().take(2000).map(str::to_owned).collect());
        self.scroll = 0;
    }

    /// Whether Enter would send or keep a line.
    fn is_writing(&self) -> bool {
        match (&self.page, &self.review) {
            (Page::Review, Some(review)) => review.is_writing(),
            (page, _) => *page != Page::Filter && !self.input.is_empty(),
        }
    }

    fn position(&self) -> Option<usize> {
        self.fleet.order.iter().position(|address| Some(address) == self.selected.as_ref())
    }

    /// In the list, the first row stands in for a selection that is not shown. A peek never moves by itself.
    fn current(&self) -> Option<&Address> {
        match self.page {
            Page::Peek | Page::Review => {
                self.selected.as_ref().filter(|address| self.fleet.row(address).is_some())
            }
            _ => self.fleet.order.get(self.position().unwrap_or(0)),
        }
    }

    fn current_peek(&self) -> Option<&Peek> {
        self.peeked.as_ref().filter(|(address, _)| Some(address) == self.current()).map(|(_, peek)| peek)
    }
}

#[cfg(test)]
mod tests;
