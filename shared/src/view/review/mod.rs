//! The review screen: a session's changes beside its receipt, with comments on lines.

mod draw;
mod patch;
#[cfg(test)]
mod tests;

use super::{Address, Call, Key};
use crate::{
    format::{
        Row,
        review::{Review, TurnSummary, Weight},
    },
    model::GoalStatus,
    text::{count, head, mention, one_line},
};
use patch::{Kind, Patch};
use std::collections::BTreeMap;

/// What a comment is about.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Anchor {
    turn: Option<u32>,
    path: String,
    /// Zero for the whole file.
    number: usize,
    is_removed: bool,
}

/// Each with the line that it is about. They are kept until they have been sent.
#[derive(Debug, Clone, Default)]
pub struct Comments(BTreeMap<Anchor, (String, String)>);

#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    Stay,
    Call(Call),
    Say(&'static str),
    Next,
    Close,
}

#[derive(Debug, Clone, Default, PartialEq)]
enum Dialogue {
    #[default]
    None,
    Comment(Anchor, String),
    Confirm(String, Outcome),
}

/// One of the screen's rows, which may take several lines.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Item {
    Finding(usize),
    File(usize),
    Line(usize),
}

/// The part that shows of an item that is taller than the screen, in lines.
#[derive(Debug, Default)]
struct Window {
    item: usize,
    top: usize,
    /// The greatest `top`.
    last_top: usize,
    height: usize,
}

#[derive(Debug)]
pub struct ReviewScreen {
    pub address: Address,
    /// `None` for the whole change.
    turn: Option<u32>,
    pub is_wanted: bool,
    is_loaded: bool,
    patch: Patch,
    findings: Vec<(Weight, String)>,
    turns: Vec<TurnSummary>,
    /// The findings are beside the rest, and so not among the items.
    is_wide: bool,
    cursor: usize,
    first: usize,
    /// How many items lie between `first` and the last that shows.
    page: usize,
    /// Whether the last frame showed the end.
    is_at_end: bool,
    window: Window,
    /// The item on each line of the last frame, for the mouse.
    hit: Vec<usize>,
    dialogue: Dialogue,
    typed: String,
}

impl Comments {
    pub fn remove_all(&mut self, others: &Self) {
        self.0.retain(|place, comment| others.0.get(place) != Some(comment));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn prompt(&self) -> String {
        let comment = |(place, (code, words)): (&Anchor, &(String, String))| {
            let line = match (place.number, place.is_removed) {
                (0, _) => String::new(),
                (number, false) => format!(":{number}"),
                (number, true) => format!(", what was line {number} before you removed it"),
            };
            let turn = place.turn.map_or(String::new(), |turn| format!(" (as of your turn {turn})"));
            let code =
                if place.number == 0 { String::new() } else { format!("\n> {}", head(code.trim(), 300)) };
            format!("\n\n{}\n{words}", mention::mark(&format!("{}{line}{turn}{code}", place.path)))
        };
        "I have read your changes. Act on each of these comments.".to_owned()
            + &self.0.iter().map(comment).collect::<String>()
    }
}

impl ReviewScreen {
    pub fn new(address: Address) -> Self {
        Self {
            address,
            turn: None,
            is_wanted: true,
            is_loaded: false,
            patch: Patch::default(),
            findings: Vec::new(),
            turns: Vec::new(),
            is_wide: false,
            cursor: 0,
            first: 0,
            page: 1,
            is_at_end: true,
            window: Window::default(),
            hit: Vec::new(),
            dialogue: Dialogue::None,
            typed: String::new(),
        }
    }

    pub fn is_writing(&self) -> bool {
        matches!(self.dialogue, Dialogue::Comment(..))
    }

    pub fn load(&self) -> Call {
        Call::Review { address: self.address.clone(), turn: self.turn }
    }

    pub fn show(&mut self, Review { patch, findings, turns }: Review) {
        (self.patch, self.findings, self.turns, self.is_loaded) =
            (Patch::parse(patch), findings, turns, true);
        self.move_by(0);
    }

    /// How many items come before the files, and before the patch.
    fn starts(&self) -> (usize, usize) {
        let files = if self.is_wide { 0 } else { self.findings.len() };
        (files, files + if self.is_wide || self.patch.files.len() < 2 { 0 } else { self.patch.files.len() })
    }

    fn item(&self, at: usize) -> Option<Item> {
        let (files, lines) = self.starts();
        match at {
            _ if at < files => Some(Item::Finding(at)),
            _ if at < lines => Some(Item::File(at - files)),
            _ => (at - lines < self.patch.lines.len()).then_some(Item::Line(at - lines)),
        }
    }

    fn move_by(&mut self, steps: isize) {
        self.cursor = self
            .cursor
            .saturating_add_signed(steps)
            .min((self.starts().1 + self.patch.lines.len()).saturating_sub(1));
    }

    /// Gives whether the cursor's item had more to show that way.
    fn scroll_within(&mut self, lines: isize) -> bool {
        let Window { item, top, last_top, .. } = self.window;
        self.window.top = top.saturating_add_signed(lines).min(last_top);
        item == self.cursor && self.window.top != top
    }

    fn show_end_of_item(&mut self) {
        self.window = Window { item: self.cursor, top: usize::MAX, ..self.window };
    }

    fn step(&mut self, lines: isize) {
        let before = self.cursor;
        if !self.scroll_within(lines) {
            self.move_by(lines);
        }
        if self.cursor < before {
            self.show_end_of_item();
        }
    }

    fn page_up(&mut self) {
        if self.scroll_within(-self.window.height.cast_signed()) {
            return;
        }
        self.cursor = self.first.saturating_sub(1);
        if self.first > 0 {
            self.show_end_of_item();
        }
        self.first = self.cursor.saturating_sub(self.window.height);
    }

    fn page_down(&mut self) {
        if self.scroll_within(self.window.height.cast_signed()) {
            return;
        }
        if self.is_at_end {
            return self.move_by(isize::MAX);
        }
        self.cursor = self.first;
        self.move_by(self.page.cast_signed());
        self.first = self.cursor;
    }

    fn go_to_file(&mut self, file: Option<usize>) {
        if let Some(file) = file.and_then(|file| self.patch.files.get(file)) {
            self.cursor = self.starts().1 + file.line;
            self.first = self.cursor;
        }
    }

    fn show_turn(&mut self, steps: isize) {
        let all: Vec<Option<u32>> =
            [None].into_iter().chain(self.turns.iter().map(|turn| Some(turn.number))).collect();
        let at = all.iter().position(|turn| *turn == self.turn).unwrap_or(0).cast_signed();
        self.turn = all[(at + steps).rem_euclid(all.len().cast_signed()).cast_unsigned()];
        (self.patch, self.cursor, self.first, self.is_wanted, self.is_loaded) =
            (Patch::default(), 0, 0, true, false);
    }

    fn place_of(&self, line: usize) -> Option<Anchor> {
        let line = self.patch.lines.get(line).filter(|line| !matches!(line.kind, Kind::Hunk | Kind::Note))?;
        let path = self.patch.files.get(line.file)?.path.clone();
        Some(Anchor { turn: self.turn, path, number: line.number, is_removed: line.kind == Kind::Removed })
    }

    fn begin_comment(&mut self, comments: &Comments) -> Outcome {
        match self.item(self.cursor) {
            Some(Item::File(file)) => {
                self.go_to_file(Some(file));
                return self.begin_comment(comments);
            }
            Some(Item::Line(line)) if let Some(place) = self.place_of(line) => {
                self.typed = comments.0.get(&place).map(|(_, words)| words.clone()).unwrap_or_default();
                self.dialogue =
                    Dialogue::Comment(place, self.patch.text_of(&self.patch.lines[line]).to_owned());
            }
            _ => return Outcome::Say("Move to a line, or to a file's name, to comment on it."),
        }
        Outcome::Stay
    }

    fn confirm(&mut self, question: String, outcome: Outcome) -> Outcome {
        self.dialogue = Dialogue::Confirm(question, outcome);
        Outcome::Stay
    }

    pub fn press(&mut self, key: Key, row: &Row, comments: &mut Comments) -> Outcome {
        match (std::mem::take(&mut self.dialogue), key) {
            (Dialogue::None, key) => return self.command(&key, row, comments),
            (Dialogue::Confirm(_, outcome), Key::Char('y' | 'Y')) => return outcome,
            (Dialogue::Confirm(..), _) | (Dialogue::Comment(..), Key::Esc | Key::Ctrl('c')) => {}
            (Dialogue::Comment(place, _), Key::Enter) if self.typed.trim().is_empty() => {
                drop(comments.0.remove(&place))
            }
            (Dialogue::Comment(place, code), Key::Enter) => {
                comments.0.insert(place, (code, self.typed.trim().to_owned()));
                self.show_end_of_item();
            }
            (dialogue, key) => {
                super::keys::edit(&mut self.typed, key);
                self.dialogue = dialogue;
            }
        }
        Outcome::Stay
    }

    fn command(&mut self, key: &Key, row: &Row, comments: &Comments) -> Outcome {
        let (address, name) = (self.address.clone(), one_line(&row.name));
        let line = self.cursor.checked_sub(self.starts().1);
        let unsent = format!(
            "{} not been sent. Go on?",
            match comments.0.len() {
                1 => "A comment has".to_owned(),
                all => count(all as u64, "comment") + " have",
            }
        );
        match key {
            Key::Up | Key::Char('k') => self.step(-1),
            Key::Down | Key::Char('j') => self.step(1),
            Key::WheelUp => self.step(-3),
            Key::WheelDown => self.step(3),
            Key::PageUp | Key::Char('b') => self.page_up(),
            Key::PageDown | Key::Char(' ') => self.page_down(),
            Key::Home | Key::Char('g') => self.move_by(isize::MIN),
            Key::End | Key::Char('G') => self.move_by(isize::MAX),
            Key::Click { line } => {
                self.cursor =
                    line.checked_sub(1).and_then(|line| self.hit.get(line)).copied().unwrap_or(self.cursor)
            }
            Key::Char('n') => {
                self.go_to_file(self.patch.files.iter().position(|file| Some(file.line) > line))
            }
            Key::Char('p') => {
                self.go_to_file(self.patch.files.iter().rposition(|file| Some(file.line) < line))
            }
            Key::Char(']') => self.show_turn(1),
            Key::Char('[') => self.show_turn(-1),
            Key::Enter if let Some(Item::File(file)) = self.item(self.cursor) => self.go_to_file(Some(file)),
            Key::Enter | Key::Char('c') => return self.begin_comment(comments),
            Key::Char('s') if comments.is_empty() => {
                return Outcome::Say("There is no comment to send. Press c on a line.");
            }
            Key::Char('s') => return Outcome::Call(Call::Comments { address, line: comments.prompt() }),
            Key::Char('a') if row.goal.as_ref().is_none_or(|goal| goal.state != GoalStatus::Review) => {
                return Outcome::Say("Only a goal that needs your review is accepted.");
            }
            Key::Char('a') => {
                return self.confirm(
                    format!("Accept {name} as achieved?"),
                    Outcome::Call(Call::Reply { address, line: "/goal accept".to_owned() }),
                );
            }
            Key::Char('l') => {
                let mut question = super::keys::landing_question(row);
                if !comments.0.is_empty() {
                    question = format!("{} {question}", unsent.trim_end_matches(" Go on?"));
                }
                return self.confirm(question, Outcome::Call(Call::Land(vec![address])));
            }
            Key::Char('P') => {
                return self.confirm(
                    format!("Push {name}, and open a pull request?"),
                    Outcome::Call(Call::PullRequest(address)),
                );
            }
            Key::Char('x') | Key::Delete => {
                return self.confirm(format!("Remove {name}?"), Outcome::Call(Call::Remove(vec![address])));
            }
            Key::Char('r') => {
                let Some(turn) = self.turn else {
                    return Outcome::Say(
                        "Go to a turn with [ or ] first. A rewind keeps it, and takes back the later ones.",
                    );
                };
                return self.confirm(
                    format!("Rewind {name} to after turn {turn}?"),
                    Outcome::Call(Call::Rewind { address, turn }),
                );
            }
            Key::Tab if comments.is_empty() => return Outcome::Next,
            Key::Tab => return self.confirm(unsent, Outcome::Next),
            Key::Esc | Key::Left | Key::Char('q') | Key::Ctrl('c') if comments.is_empty() => {
                return Outcome::Close;
            }
            Key::Esc | Key::Left | Key::Char('q') | Key::Ctrl('c') => {
                return self.confirm(unsent, Outcome::Close);
            }
            Key::Char('?') => {
                return Outcome::Say(
                    "↑↓ move · n p file · [ ] turn · c comment · s send comments · a accept · l land · P pull request · r rewind · x remove · Tab next session · q back",
                );
            }
            _ => {}
        }
        Outcome::Stay
    }
}
