//! Drives an interactive program from outside: when to type a prompt, and when its turn is over.
//!
//! A prompt is typed only where it cannot do harm, and sent only once the screen shows it.

mod menu;

pub use menu::shows_menu;

use crate::model::{AgentEvent, Failure, Signal, Span, Time, TurnEnd};

/// Programs drop what is typed while they start, and few say when they are ready.
const START_UP: Span = Span::seconds(3);
const SETTLE: Span = Span::millis(300);
const ECHO_WAIT: Span = Span::seconds(3);
const START_WAIT: Span = Span::seconds(15);
const ATTEMPTS: u32 = 3;
const CLEAR_LINE: &str = "\x15";

#[derive(Debug, Clone, Copy)]
pub struct Patience {
    /// Silence that ends a turn of a program that gives no signals.
    pub quiet: Span,
    /// Silence that ends a turn whose start was signalled, but whose end never was.
    pub lost_signal: Span,
}

#[derive(Debug, Clone, Default)]
pub struct Screen {
    pub text: String,
    pub takes_paste: bool,
    /// The program shows something other than this conversation, where a prompt would go astray.
    pub is_elsewhere: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Move {
    Type(String),
    Report(AgentEvent),
}

#[derive(Debug, Clone, PartialEq)]
enum State {
    Idle,
    Due { attempts: u32 },
    Typed { attempts: u32, at: Time, before: String, was_pasted: bool },
    Sent { at: Time },
    Working { signalled: bool },
}

#[derive(Debug)]
pub struct Typist {
    state: State,
    pasted: String,
    typed: String,
    patience: Patience,
    ready_at: Time,
    /// The last output, key or signal.
    stirred_at: Time,
    /// Characters that the user has typed and not sent.
    draft: usize,
    said_blocked: bool,
    needs_person: Option<&'static str>,
}

impl Typist {
    pub fn new(now: Time, patience: Patience) -> Self {
        Self {
            state: State::Idle,
            pasted: String::new(),
            typed: String::new(),
            patience,
            ready_at: now + START_UP,
            stirred_at: now,
            draft: 0,
            said_blocked: false,
            needs_person: None,
        }
    }

    /// `typed` is for a program that takes no paste, where each newline would send a part.
    pub fn prompt(&mut self, pasted: &str, typed: &str) {
        self.pasted = crate::text::plain(pasted).trim().to_owned();
        self.typed = crate::text::plain(typed).trim().replace('\n', " ");
        self.state = State::Due { attempts: 0 };
    }

    /// Gives whether the program has a turn to be interrupted.
    pub fn abandon(&mut self) -> bool {
        !matches!(std::mem::replace(&mut self.state, State::Idle), State::Idle | State::Due { .. })
    }

    pub fn output(&mut self, now: Time) {
        self.stirred_at = now;
    }

    pub fn keys(&mut self, typed: &str, now: Time) {
        self.stirred_at = now;
        self.said_blocked = false;
        if self.needs_person == Some(MENU) {
            return;
        }
        // History keys bring back a line that nobody typed.
        let is_recall = ["\x1b[A", "\x1bOA"].contains(&typed);
        if typed.starts_with('\x1b') && !typed.starts_with("\x1b[200~") {
            self.draft = if matches!(typed, "\x1b[13u" | "\x1b[99;5u" | "\x1b[117;5u") {
                0
            } else {
                self.draft + usize::from(is_recall)
            };
            return;
        }
        for key in typed.chars() {
            self.draft = match key {
                '\r' | '\n' if typed.starts_with('\x1b') => self.draft + 1,
                '\r' | '\n' | '\x03' | '\x15' => 0,
                '\x7f' | '\x08' => self.draft.saturating_sub(1),
                _ => self.draft + usize::from(!key.is_control()),
            };
        }
    }

    pub fn signal(&mut self, signal: Signal, now: Time) -> Vec<Move> {
        self.stirred_at = now;
        self.said_blocked = signal == Signal::Blocked;
        let mut events = vec![AgentEvent::Inferred(false)];
        match (signal, &self.state) {
            (Signal::Working, State::Idle) => {
                self.state = State::Working { signalled: true };
                events.push(AgentEvent::TurnStarted);
            }
            (Signal::Working, State::Sent { .. } | State::Working { .. }) => {
                self.state = State::Working { signalled: true }
            }
            (Signal::Idle, State::Sent { .. } | State::Working { .. }) => {
                self.state = State::Idle;
                events.push(AgentEvent::TurnEnded(TurnEnd::Finished));
            }
            // The user began a turn just as a prompt fell due, so the prompt waits for its end.
            (Signal::Working, State::Due { .. }) => self.ready_at = now + self.patience.lost_signal,
            (Signal::Idle, _) => self.ready_at = now,
            _ => {}
        }
        events.into_iter().map(Move::Report).collect()
    }

    /// Whether it should be shown the screen now and then.
    pub fn is_watching(&self) -> bool {
        self.state != State::Idle || self.needs_person.is_some() || self.said_blocked
    }

    pub fn look(&mut self, screen: &Screen, now: Time) -> Vec<Move> {
        let quiet = Span::between(self.stirred_at, now);
        let is_due = matches!(self.state, State::Due { .. });
        let is_typed = matches!(self.state, State::Typed { .. });
        let has_menu = self.state != State::Idle
            && !is_typed
            && (quiet >= SETTLE || self.needs_person == Some(MENU))
            && shows_menu(&screen.text);
        let needs_person = if screen.is_elsewhere && (is_due || is_typed) {
            Some(ELSEWHERE)
        } else if self.said_blocked || has_menu {
            Some(MENU)
        } else {
            (is_due && self.draft > 0).then_some(DRAFT)
        };
        let mut moves = Vec::new();
        if std::mem::replace(&mut self.needs_person, needs_person) != needs_person {
            moves.push(Move::Report(AgentEvent::NeedsPerson(needs_person.map(str::to_owned))));
        }
        if needs_person.is_none() {
            moves.extend(self.advance(screen, quiet, now));
        }
        moves
    }

    fn advance(&mut self, screen: &Screen, quiet: Span, now: Time) -> Vec<Move> {
        let was_pasted =
            if let State::Typed { was_pasted, .. } = self.state { was_pasted } else { screen.takes_paste };
        let prompt = if was_pasted { &self.pasted } else { &self.typed };
        match self.state.clone() {
            State::Due { attempts } if now >= self.ready_at && quiet >= SETTLE => {
                let keys = match screen.takes_paste {
                    true => format!("\x1b[200~{prompt}\x1b[201~"),
                    false => prompt.clone(),
                };
                self.state =
                    State::Typed { attempts: attempts + 1, at: now, before: screen.text.clone(), was_pasted };
                vec![Move::Type(format!("{}{keys}", if attempts > 0 { CLEAR_LINE } else { "" }))]
            }
            State::Typed { at, before, .. }
                if self.stirred_at > at && quiet >= SETTLE && echoes(prompt, &before, &screen.text) =>
            {
                self.state = State::Sent { at: now };
                vec![Move::Type("\r".to_owned())]
            }
            State::Typed { attempts, at, before, .. } if now >= at + ECHO_WAIT => {
                if attempts < ATTEMPTS && before == screen.text {
                    self.state = State::Due { attempts };
                    return Vec::new();
                }
                vec![Move::Type(CLEAR_LINE.to_owned()), self.undelivered("the program never showed it")]
            }
            State::Sent { at } if self.stirred_at > at => {
                self.state = State::Working { signalled: false };
                vec![Move::Report(AgentEvent::Inferred(true))]
            }
            State::Sent { at } if now >= at + START_WAIT => {
                vec![self.undelivered("the program did not react to it")]
            }
            State::Working { signalled }
                if quiet >= if signalled { self.patience.lost_signal } else { self.patience.quiet } =>
            {
                self.state = State::Idle;
                vec![
                    Move::Report(AgentEvent::Inferred(true)),
                    Move::Report(AgentEvent::TurnEnded(TurnEnd::Finished)),
                ]
            }
            _ => Vec::new(),
        }
    }

    fn undelivered(&mut self, why: &str) -> Move {
        self.state = State::Idle;
        Move::Report(AgentEvent::TurnEnded(TurnEnd::Failed(Failure::other(format!(
            "the prompt was not delivered: {why}"
        )))))
    }
}

const MENU: &str = "its screen asks something; attach to answer";
const ELSEWHERE: &str = "a prompt waits, since its screen has left the conversation; attach to go back";
const DRAFT: &str = "a prompt waits for your half-typed line";

/// Whether the prompt's end, or a mark for pasted text, has newly appeared.
fn echoes(prompt: &str, before: &str, after: &str) -> bool {
    let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).collect::<String>();
    let (prompt, before, after) = (letters(prompt), letters(before), letters(after));
    let end = &prompt[prompt.ceil_char_boundary(prompt.len().saturating_sub(20))..];
    before != after && (after.contains(end) || after.contains("Pasted"))
}

#[cfg(test)]
mod tests;
