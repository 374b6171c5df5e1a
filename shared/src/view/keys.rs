//! What each key does. None is one of zellij's: it takes Ctrl with b, g, h, n, o, p, q, s and t, and Alt.

use super::{Action, Address, BacklogVerb, Call, Page, View};
use crate::{
    command::answer,
    format::Row,
    model::{Answer, Request, RequestKind, Span, Time},
    text::one_line,
};
use unicode_segmentation::UnicodeSegmentation;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Key {
    Char(char),
    Ctrl(char),
    Paste(String),
    Up,
    Down,
    Left,
    Right,
    PageUp,
    PageDown,
    Home,
    End,
    Enter,
    Esc,
    Tab,
    Backspace,
    Delete,
    Click { line: usize },
    WheelUp,
    WheelDown,
}

/// A key that is held down repeats within this.
const HELD_WITHIN: Span = Span::millis(700);

const OUTSIDE: &str = "fleetsh did not start this session, and only shows it.";

pub const HELP: &[(&str, &str)] = &[
    ("↑ ↓", "select"),
    ("Space", "peek, or close the peek"),
    ("Enter →", "attach, or open a backlog"),
    ("←", "back to where you were"),
    ("typing", "start a session; in a peek, reply, or answer y, a or n"),
    ("--", "flags and --cwd for that session; Tab completes"),
    ("Tab", "peek at the longest blocked"),
    ("Ctrl-Y", "approve the request in the peek; resume a backlog"),
    ("Ctrl-V", "approve it for the whole session"),
    ("Ctrl-R", "deny it, with what you have typed as the reason"),
    ("Ctrl-X", "stop, or pause a backlog; if it has stopped, remove"),
    ("Delete", "remove"),
    ("Ctrl-E", "rename"),
    ("Ctrl-K", "pin to the top of its group"),
    ("Ctrl-F", "filter, by transcripts too"),
    ("Ctrl-U", "mark a row, to act on several"),
    ("Ctrl-W", "mark all of its group"),
    ("Ctrl-D", "review its changes"),
    ("Ctrl-L", "merge its worktree"),
    ("Ctrl-A", "land its work on the branch"),
    ("PgUp PgDn", "scroll"),
    ("mouse", "click selects, and again peeks"),
    ("Esc", "close, clear or leave"),
];

pub fn edit(input: &mut String, key: Key) {
    match key {
        Key::Char(c) => input.push(c),
        Key::Paste(text) => *input += &text.replace("\r\n", "\n").replace('\r', "\n"),
        Key::Backspace => input.truncate(input.grapheme_indices(true).next_back().map_or(0, |(at, _)| at)),
        Key::Ctrl('w') => input.truncate(input.trim_end().rfind(' ').map_or(0, |at| at + 1)),
        Key::Ctrl('u' | 'c') | Key::Esc => input.clear(),
        _ => {}
    }
}

pub(super) fn landing_question(row: &Row) -> String {
    let branch = row.work.as_ref().and_then(|work| work.branch.as_deref());
    format!(
        "Land {}{}?",
        one_line(&row.name),
        branch.map_or(String::new(), |branch| format!(" on {}", one_line(branch)))
    )
}

impl View {
    pub fn press(&mut self, key: Key, now: Time) -> Option<Action> {
        self.message = None;
        let approves = matches!(key, Key::Ctrl('y' | 'v'));
        let is_held = self
            .last_key
            .replace((now, approves))
            .is_some_and(|(at, approved)| approved && now < at + HELD_WITHIN);
        if self.input.is_empty() {
            self.typed_for = self.shown_request().map(|request| request.id.clone());
        }
        if approves && self.page == Page::Peek && self.shown_request().is_some() {
            if is_held {
                self.inform("That was too quick to have read it. Press it again.");
                return None;
            }
            if self.is_request_cut {
                self.scrolls(&Key::PageDown);
                self.inform("There was more of it. Press again at its end.");
                return None;
            }
        }
        if self.page == Page::Peek && self.scrolls(&key) {
            return None;
        }
        match (&self.page, &key) {
            (Page::Review, _) => self.press_in_review(key),
            (Page::Confirm(_, calls), _) => {
                if matches!(key, Key::Char('y' | 'Y')) {
                    self.calls.extend(calls.iter().cloned());
                    self.marked.clear();
                }
                self.page = Page::List;
                self.calls.pop_front().map(Action::Call)
            }
            (Page::Help | Page::Text(_), _) => {
                match key {
                    Key::Up => self.scroll = self.scroll.saturating_sub(1),
                    Key::Down => self.scroll += 1,
                    _ if self.scrolls(&key) => {}
                    _ => (self.page, self.scroll) = (Page::List, 0),
                }
                None
            }
            (Page::Filter | Page::Rename(_), _) => self.press_in_field(key),
            _ if !self.input.is_empty() => self.press_while_typing(key),
            _ => {
                let action = self.press_command(key);
                self.follows_start &= self.page == Page::List && !self.input.is_empty();
                action
            }
        }
    }

    fn scrolls(&mut self, key: &Key) -> bool {
        self.scroll = match key {
            Key::PageUp => self.scroll.saturating_sub(self.page_lines),
            Key::PageDown => self.scroll + self.page_lines,
            Key::WheelUp => self.scroll.saturating_sub(3),
            Key::WheelDown => self.scroll + 3,
            _ => return false,
        };
        true
    }

    fn press_in_field(&mut self, key: Key) -> Option<Action> {
        let closes = matches!(key, Key::Enter | Key::Esc | Key::Ctrl('c'));
        edit(&mut self.input, key);
        let action = match &self.page {
            Page::Rename(address) if closes && !self.input.trim().is_empty() => {
                Some(Action::Call(Call::Rename { address: address.clone(), name: self.input.clone() }))
            }
            Page::Filter => {
                self.fleet.filter.clone_from(&self.input);
                self.fleet.arrange();
                None
            }
            _ => None,
        };
        if closes {
            self.page = Page::List;
            self.input.clear();
        }
        action
    }

    fn answer(&self, answer: Answer) -> Option<Action> {
        let request = self
            .shown_request()
            .filter(|request| request.kind != RequestKind::Question || answer == Answer::Deny)?;
        Some(Action::Call(Call::Answer {
            address: self.current()?.clone(),
            request: request.id.clone(),
            answer,
        }))
    }

    /// A phone has no Ctrl key.
    fn typed_answer(&self) -> Option<Answer> {
        let request = self
            .fleet
            .row(self.current()?)?
            .request
            .as_ref()
            .filter(|it| self.page == Page::Peek && it.kind != RequestKind::Question)?;
        if self.typed_for.as_ref() != Some(&request.id) {
            return None;
        }
        answer::parse(self.input.trim(), request)
    }

    fn press_while_typing(&mut self, key: Key) -> Option<Action> {
        if key == Key::Ctrl('r') && self.page == Page::Peek {
            return self.answer(Answer::Text(self.input.clone())).inspect(|_| self.input.clear());
        }
        if key == Key::Tab && self.page == Page::List && self.input.starts_with("--") {
            return Some(Action::Call(Call::Complete(self.input.clone())));
        }
        if key != Key::Enter {
            edit(&mut self.input, key);
            return None;
        }
        if let Some(answer) = self.typed_answer() {
            if answer.approves() && self.is_request_cut {
                self.scrolls(&Key::PageDown);
                self.inform("There was more of it. Press Enter again at its end.");
                return None;
            }
            self.input.clear();
            return self.answer(answer);
        }
        if self.page == Page::Peek && self.fleet.row(self.current()?)?.is_outside() {
            self.inform(OUTSIDE);
            return None;
        }
        let line = std::mem::take(&mut self.input);
        if self.page == Page::List && !self.marked.is_empty() {
            self.send_to_marked(&line);
            return None;
        }
        self.follows_start = self.page == Page::List;
        Some(Action::Call(match self.page {
            Page::Peek => Call::Reply { address: self.current()?.clone(), line },
            _ => Call::Start { line, flags: self.session_flags.clone() },
        }))
    }

    fn press_command(&mut self, key: Key) -> Option<Action> {
        let in_peek = self.page == Page::Peek;
        let rows_a_page = (self.page_lines / 2).max(1).cast_signed();
        match key {
            Key::Up | Key::WheelUp => self.shift(-1),
            Key::Down | Key::WheelDown => self.shift(1),
            Key::PageUp => self.shift(-rows_a_page),
            Key::PageDown => self.shift(rows_a_page),
            Key::Home => self.shift(isize::MIN),
            Key::End => self.shift(isize::MAX),
            Key::Char(' ') | Key::Esc | Key::Left if in_peek => self.page = Page::List,
            Key::Char(' ') => return self.peek(self.current()?.clone()),
            Key::Tab => return self.peek(self.fleet.longest_blocked()?.clone()),
            Key::Click { line } => match self.hit.get(line)?.clone()? {
                clicked if self.current() == Some(&clicked) => return self.peek(clicked),
                clicked => self.select(clicked),
            },
            Key::Char('?') => (self.page, self.scroll) = (Page::Help, 0),
            Key::Ctrl('f') => (self.page, self.input) = (Page::Filter, self.fleet.filter.clone()),
            Key::Esc if !self.marked.is_empty() => self.marked.clear(),
            Key::Esc if !self.fleet.filter.is_empty() => self.arrive(None),
            Key::Left | Key::Esc if let Some((backlog, _)) = self.fleet.opened() => {
                self.arrive(Some(backlog.clone()))
            }
            Key::Left | Key::Esc => return Some(Action::Back),
            Key::Ctrl('c') => return Some(Action::Quit),
            Key::Char(_) | Key::Paste(_) => edit(&mut self.input, key),
            Key::Ctrl('w') if !in_peek => self.mark_group(&self.current()?.clone()),
            Key::Ctrl(c) if c != 'u' && !in_peek && !self.marked.is_empty() => {
                return self.act_on_marked(&key);
            }
            Key::Delete if !in_peek && !self.marked.is_empty() => return self.act_on_marked(&key),
            _ => return self.act_on(self.current()?.clone(), &key),
        }
        None
    }

    fn act_on(&mut self, address: Address, key: &Key) -> Option<Action> {
        let row = self.fleet.row(&address)?;
        let confirm =
            |question: &str, call| Page::Confirm(format!("{question} {}?", one_line(&row.name)), vec![call]);
        let on_backlog = |verb| Call::Backlog(verb, address.clone());
        match key {
            Key::Enter | Key::Right if !row.is_session() => return self.peek(address),
            Key::Ctrl('x') if row.tally().is_some() && row.pending => {
                return Some(Action::Call(on_backlog(BacklogVerb::Pause)));
            }
            Key::Ctrl('y') if row.tally().is_some() => {
                return Some(Action::Call(on_backlog(BacklogVerb::Resume)));
            }
            Key::Ctrl('x') | Key::Delete if row.tally().is_some() => {
                self.page = confirm("Remove the backlog and sessions of", on_backlog(BacklogVerb::Remove));
            }
            Key::Ctrl(_) | Key::Delete if row.is_outside() => self.inform(OUTSIDE),
            Key::Ctrl(_) | Key::Delete if !row.is_session() => self.inform("That key is for a session."),
            Key::Enter | Key::Right => return Some(Action::Attach(address)),
            // Only the request on the screen can be answered, so the first press outside a peek opens it.
            Key::Ctrl('y' | 'v' | 'r') if self.page != Page::Peek => return self.peek(address),
            Key::Ctrl('y') => return self.answer(Answer::Approve),
            Key::Ctrl('v') => return self.answer(Answer::Always),
            Key::Ctrl('r') => return self.answer(Answer::Deny),
            Key::Ctrl('x') if row.pending => return Some(Action::Call(Call::Stop(address))),
            Key::Ctrl('x') | Key::Delete => self.page = confirm("Remove", Call::Remove(vec![address])),
            Key::Ctrl('l') => self.page = confirm("Merge", Call::Merge(address)),
            Key::Ctrl('a') => {
                self.page = Page::Confirm(landing_question(row), vec![Call::Land(vec![address])])
            }
            Key::Ctrl('u') if self.page == Page::List => {
                self.toggle_mark(address);
                self.shift(1);
            }
            Key::Ctrl('k') if row.pinned => return Some(Action::Call(Call::Unpin(address))),
            Key::Ctrl('k') => return Some(Action::Call(Call::Pin(address))),
            Key::Ctrl('d') => self.open_review(address),
            Key::Ctrl('e') => self.page = Page::Rename(address),
            _ => {}
        }
        None
    }

    fn shown_request(&self) -> Option<&Request> {
        self.current_peek()?.request.as_ref()
    }

    /// A backlog opens into its tasks.
    fn peek(&mut self, address: Address) -> Option<Action> {
        let Some(backlog) = self.fleet.row(&address).filter(|row| row.tally().is_some()) else {
            self.select(address);
            self.page = Page::Peek;
            return None;
        };
        let read = backlog.unread.then(|| Action::Call(Call::Backlog(BacklogVerb::Show, address.clone())));
        (self.page, self.selected, self.first_row) = (Page::List, None, 0);
        self.fleet.filter.clear();
        self.fleet.open(Some(address));
        read
    }

    fn shift(&mut self, by: isize) {
        let last = self.fleet.order.len().saturating_sub(1);
        let to = self.position().unwrap_or(0).saturating_add_signed(by).min(last);
        if let Some(address) = self.fleet.order.get(to).cloned() {
            self.select(address);
        }
    }
}
