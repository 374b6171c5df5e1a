//! What each key does at the prompt, and the state that the editor's parts share.

use super::{
    catalogue::Catalogue,
    menu::{Menu, last_word},
    pastes::Pastes,
};
use rustyline::{
    Cmd, ConditionalEventHandler, EditMode, Event, EventContext, InputMode, KeyCode, KeyEvent, Modifiers,
    RepeatCount,
};
use std::{
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

const PASTE_END: &str = "\x1b[201~";
/// The bytes of one key come sooner after each other than a person types.
const SAME_KEY_WITHIN: Duration = Duration::from_millis(20);

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Draft {
    pub text: String,
    pub cursor: usize,
}

impl Draft {
    pub fn of(text: String) -> Self {
        Self { cursor: text.len(), text }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Typed {
    Line(String),
    /// It is for a turn of its own.
    QueuedLine(String),
    Left,
    Escape,
    CtrlC,
    End,
    TakeBack,
    NextMode,
    ShowConversation,
    OpenEditor,
    /// A line was not sent, since it has only part of a paste's mark.
    TornPaste,
    Woken,
}

/// What gives some keys another meaning.
#[derive(Debug, Clone, Copy, Default)]
pub struct Situation {
    /// There is a status or a request to keep up to date.
    pub is_live: bool,
    pub has_waiting_lines: bool,
    /// The width for which the status was laid out.
    pub columns: u16,
}

/// The state of one read.
#[derive(Debug, Default)]
pub struct Reading {
    pub situation: Situation,
    pub draft: Draft,
    /// The key that ended it, unless that was Enter.
    pub key: Option<Typed>,
    pub last_key_at: Option<Instant>,
    /// A search or vi's command mode, which a wake would end.
    pub is_in_dialogue: bool,
    /// A line was continued with a backslash.
    pub was_continued: bool,
    /// What is drawn after the line.
    pub hint: String,
    pub paste: Option<String>,
    /// The digits that have followed an escape sequence which the editor reads only the start of.
    sequence_end: Option<String>,
}

#[derive(Debug)]
pub struct State {
    /// `None` between reads.
    pub reading: Option<Reading>,
    pub menu: Option<Menu>,
    /// By `Esc`, or because the line is from the history.
    pub is_menu_closed: bool,
    /// How much of the input still to come was typed while the terminal turned `Enter` into `Ctrl-J`.
    pub cooked_bytes: usize,
    pub catalogue: Catalogue,
    pub pastes: Pastes,
}

#[derive(Debug, Clone)]
pub struct Typing(Arc<Mutex<State>>);

impl Typing {
    pub fn new(catalogue: Catalogue) -> Self {
        Self(Arc::new(Mutex::new(State {
            reading: None,
            menu: None,
            is_menu_closed: false,
            cooked_bytes: 0,
            catalogue,
            pastes: Pastes::default(),
        })))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Reading {
    pub fn new(draft: Draft, situation: Situation) -> Self {
        Self { was_continued: draft.text.contains("\\\n"), draft, situation, ..Self::default() }
    }

    pub fn mirror(&mut self, text: &str, cursor: usize) {
        self.draft = Draft { text: text.to_owned(), cursor };
    }

    /// The editor would put all of a paste on the screen, so its keys are collected here.
    fn collect_paste(&mut self, key: KeyEvent, pastes: &mut Pastes) -> Option<Cmd> {
        let paste = self.paste.as_mut()?;
        match key {
            KeyEvent(KeyCode::Char(c), Modifiers::CTRL) if c != 'C' => paste.push(char::from(c as u8 & 0x1f)),
            KeyEvent(KeyCode::Char(c), Modifiers::NONE | Modifiers::SHIFT) => paste.push(c),
            KeyEvent(KeyCode::Enter, _) => paste.push('\r'),
            KeyEvent(KeyCode::Tab, _) => paste.push('\t'),
            KeyEvent(KeyCode::Esc, _) => paste.push('\x1b'),
            KeyEvent(KeyCode::BracketedPasteEnd, _) | KeyEvent(KeyCode::Char('C'), Modifiers::CTRL) => {
                *paste += PASTE_END
            }
            _ => {}
        }
        let Some(text) = paste.strip_suffix(PASTE_END) else { return Some(Cmd::Noop) };
        let shown = pastes.take(text, &self.draft.text[..self.draft.cursor]);
        self.paste = None;
        Some(Cmd::Insert(1, shown))
    }

    /// Of Shift-Enter as `ESC [ 27;2;13~`, the editor leaves `13~` to be read as typing.
    fn finish_sequence(&mut self, key: KeyEvent) -> Option<Cmd> {
        let mut digits = self.sequence_end.take()?;
        if self.last_key_at?.elapsed() >= SAME_KEY_WITHIN {
            return None;
        }
        match key {
            KeyEvent(KeyCode::Char('~'), _) if !digits.is_empty() => Some(Cmd::Noop),
            KeyEvent(KeyCode::Char(c), Modifiers::NONE) => {
                digits.push(c);
                self.sequence_end = c.is_ascii_digit().then(|| digits.clone());
                Some(if c.is_ascii_digit() { Cmd::Noop } else { Cmd::Insert(1, digits) })
            }
            _ => None,
        }
    }

    /// Accepting the line keeps the keys that were typed ahead for the next read, and interrupting drops them.
    fn end_with(&mut self, key: Typed) -> Option<Cmd> {
        let keeps_keys =
            matches!(key, Typed::QueuedLine(_) | Typed::TakeBack | Typed::NextMode | Typed::Woken);
        self.key = Some(key);
        Some(if keeps_keys { Cmd::AcceptLine } else { Cmd::Interrupt })
    }
}

impl State {
    fn press_in_menu(&mut self, key: KeyEvent) -> Option<Cmd> {
        let menu = self.menu.as_mut().filter(|menu| !menu.is_empty())?;
        match key {
            KeyEvent(KeyCode::Up, _) | KeyEvent(KeyCode::Char('P'), Modifiers::CTRL) => menu.move_by(-1),
            KeyEvent(KeyCode::Down, _) | KeyEvent(KeyCode::Char('N'), Modifiers::CTRL) => menu.move_by(1),
            KeyEvent(KeyCode::Esc, _) => self.is_menu_closed = true,
            KeyEvent(KeyCode::Tab, _) => return Some(Cmd::Complete),
            KeyEvent(KeyCode::Enter, Modifiers::NONE) if menu.takes_enter() => return Some(Cmd::Complete),
            _ => return None,
        }
        Some(Cmd::Repaint)
    }

    fn press(&mut self, key: KeyEvent, context: &EventContext) -> Option<Cmd> {
        let (reading, line, is_cooked) = (self.reading.as_mut()?, context.line(), self.cooked_bytes > 0);
        self.cooked_bytes =
            self.cooked_bytes.saturating_sub(if let KeyCode::Char(c) = key.0 { c.len_utf8() } else { 1 });
        let taken = reading.collect_paste(key, &mut self.pastes).or_else(|| reading.finish_sequence(key));
        if reading.last_key_at.replace(Instant::now()).is_none() {
            self.catalogue.prepare_files();
        }
        if taken.is_some() {
            return taken;
        }
        reading.mirror(line, context.pos());

        let is_typing = matches!(key, KeyEvent(KeyCode::Char(_) | KeyCode::Backspace, Modifiers::NONE));
        let (is_vi, was_in_dialogue) = (context.mode() == EditMode::Vi, reading.is_in_dialogue);
        let is_inserting = context.input_mode() != InputMode::Command;
        let leaves_inserting = is_vi && is_inserting && key.0 == KeyCode::Esc && !line.is_empty();
        let is_search = key == KeyEvent::ctrl('R') || (was_in_dialogue && is_typing && !is_vi);
        reading.is_in_dialogue = is_search || leaves_inserting || !is_inserting;
        if let Some(command) = self.press_in_menu(key)
            && !leaves_inserting
        {
            return Some(command);
        }
        self.is_menu_closed =
            goes_through_history(key) || !is_inserting || is_search || (self.is_menu_closed && !is_typing);

        let (reading, before) = (self.reading.as_mut()?, &line[..context.pos()]);
        let Situation { is_live, has_waiting_lines, .. } = reading.situation;
        match (key.0, key.1) {
            (KeyCode::Left, Modifiers::NONE) if line.is_empty() && !was_in_dialogue => {
                reading.end_with(Typed::Left)
            }
            (KeyCode::Up, Modifiers::NONE) if line.is_empty() && has_waiting_lines => {
                reading.end_with(Typed::TakeBack)
            }
            (KeyCode::Esc, _) if !leaves_inserting && (!was_in_dialogue || (!is_inserting && is_live)) => {
                reading.end_with(Typed::Escape)
            }
            (KeyCode::Char('C'), Modifiers::CTRL) => reading.end_with(Typed::CtrlC),
            (KeyCode::BackTab, _) => reading.end_with(Typed::NextMode),
            // zellij takes both of these with Ctrl for itself.
            (KeyCode::Char('O'), Modifiers::CTRL) => reading.end_with(Typed::ShowConversation),
            (KeyCode::Char('G'), Modifiers::CTRL) if !was_in_dialogue || is_vi => {
                reading.end_with(Typed::OpenEditor)
            }
            (KeyCode::Char('v'), Modifiers::ALT) if !is_vi => reading.end_with(Typed::ShowConversation),
            (KeyCode::Char('e'), Modifiers::ALT) if !is_vi => reading.end_with(Typed::OpenEditor),
            (KeyCode::Tab, _)
                if is_live
                    && !line.trim().is_empty()
                    && !line.starts_with(['/', '!'])
                    && self.menu.is_none()
                    && !is_part_of_path(last_word(before).1) =>
            {
                reading.end_with(Typed::QueuedLine(String::new()))
            }
            (KeyCode::Backspace, _) | (KeyCode::Char('W'), Modifiers::CTRL)
                if let Some(length) = self.pastes.mark_ending(before) =>
            {
                reading.draft.cursor -= length;
                reading.draft.text.replace_range(before.len() - length..before.len(), "");
                reading.end_with(Typed::Woken)
            }
            (KeyCode::BracketedPasteStart, _) if !was_in_dialogue || is_vi => {
                reading.paste = Some(String::new());
                Some(Cmd::Noop)
            }
            (KeyCode::Char('J'), Modifiers::CTRL) if is_cooked => Some(Cmd::AcceptLine),
            (KeyCode::Enter, Modifiers::ALT) | (KeyCode::Char('J'), Modifiers::CTRL) => Some(Cmd::Newline),
            // The editor knows neither of the ways in which terminals send Shift-Enter.
            (KeyCode::UnknownEscSeq, _) => {
                reading.sequence_end = Some(String::new());
                (!line.is_empty()).then_some(Cmd::Newline)
            }
            (KeyCode::Enter, _) if before.ends_with('\\') => {
                reading.was_continued = true;
                Some(Cmd::Newline)
            }
            _ => None,
        }
    }
}

fn is_part_of_path(word: &str) -> bool {
    word.rsplit_once('/').is_some_and(|(folder, _)| Path::new(folder).is_dir() && !Path::new(word).is_file())
}

fn goes_through_history(key: KeyEvent) -> bool {
    matches!(
        key,
        KeyEvent(KeyCode::Up | KeyCode::Down, _) | KeyEvent(KeyCode::Char('P' | 'N'), Modifiers::CTRL)
    )
}

impl ConditionalEventHandler for Typing {
    fn handle(&self, event: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        self.state().press(*event.get(0)?, context)
    }
}
