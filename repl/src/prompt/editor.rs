//! rustyline, made interruptible: by `←`, by `Esc`, and by a message from the session.
//!
//! A message wakes a blocked read with SIGINT, and only in a pause of the typing, since a signal in the
//! middle of a key's bytes would lose it.

use super::helper::PromptHelper;
use crate::{
    store::{Store, files},
    terminal,
};
use anyhow::Result;
use nix::sys::{pthread, signal::Signal};
use rustyline::{
    Cmd, CompletionType, ConditionalEventHandler, Config, Event, EventContext, EventHandler, KeyCode,
    KeyEvent, Modifiers, RepeatCount, error::ReadlineError, history::FileHistory,
};
use std::{
    os::unix::net::UnixStream,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

/// A key's bytes arrive together, and a wake during any wait after `Esc` would lose it.
const ESCAPE_WAIT_MILLIS: u16 = 0;
const PAUSE_AT_START: Duration = Duration::from_millis(50);
const PAUSE_IN_TYPING: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Draft {
    pub text: String,
    pub cursor: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Typed {
    Line(String),
    Left,
    Escape,
    CtrlC,
    End,
    Woken,
}

#[derive(Debug, Default)]
struct State {
    draft: Draft,
    key: Option<Typed>,
    /// Set while a read is under way.
    quiet_from: Option<Instant>,
    /// A search or a list of completions, which a wake would end.
    is_in_dialogue: bool,
    /// A line was continued with a backslash.
    was_continued: bool,
}

#[derive(Debug, Default)]
pub struct Typing(Mutex<State>);

impl Typing {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn mirror(&self, text: &str, cursor: usize) {
        self.state().draft = Draft { text: text.to_owned(), cursor };
    }
}

struct Keys(Arc<Typing>);

impl ConditionalEventHandler for Keys {
    fn handle(&self, event: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        let (KeyEvent(code, modifiers), line) = (*event.get(0)?, context.line());
        self.0.mirror(line, context.pos());
        let mut state = self.0.state();
        state.quiet_from = Some(Instant::now() + PAUSE_IN_TYPING);
        let is_typing = matches!((code, modifiers), (KeyCode::Char(_) | KeyCode::Backspace, Modifiers::NONE));
        let was_in_dialogue = state.is_in_dialogue;
        state.is_in_dialogue =
            (code, modifiers) == (KeyCode::Char('R'), Modifiers::CTRL) || (was_in_dialogue && is_typing);
        state.key = match (code, modifiers) {
            (KeyCode::Left, Modifiers::NONE) if line.is_empty() && !was_in_dialogue => Some(Typed::Left),
            (KeyCode::Esc, _) if !was_in_dialogue => Some(Typed::Escape),
            (KeyCode::Char('C'), Modifiers::CTRL) => Some(Typed::CtrlC),
            (KeyCode::Enter, Modifiers::ALT) => return Some(Cmd::Newline),
            (KeyCode::Enter, _) if line[..context.pos()].ends_with('\\') => {
                state.was_continued = true;
                return Some(Cmd::Newline);
            }
            _ => None,
        };
        state.key.is_some().then_some(Cmd::Interrupt)
    }
}

pub struct Editor {
    inner: rustyline::Editor<PromptHelper, FileHistory>,
    typing: Arc<Typing>,
    history: PathBuf,
    pub draft: Draft,
}

impl Editor {
    pub fn new(store: &Store) -> Result<Self> {
        let config = Config::builder()
            .max_history_size(2000)?
            .completion_type(CompletionType::List)
            .keyseq_timeout(Some(ESCAPE_WAIT_MILLIS));
        let (mut inner, typing) = (
            rustyline::Editor::with_config(config.history_ignore_space(true).build())?,
            Arc::<Typing>::default(),
        );
        inner.set_helper(Some(PromptHelper {
            agent_commands: Vec::new(),
            typing: typing.clone(),
            paths: Default::default(),
        }));
        inner.bind_sequence(Event::Any, EventHandler::Conditional(Box::new(Keys(typing.clone()))));
        let history = store.folder("")?.join("history");
        // A prompt with no history is better than none.
        let _ = files::create(&history).map(|_| inner.load_history(&history));
        Ok(Self { inner, typing, history, draft: Draft::default() })
    }

    pub fn learn_commands(&mut self, names: Vec<String>) {
        if let Some(helper) = self.inner.helper_mut() {
            helper.agent_commands = names;
        }
    }

    pub fn remember(&mut self, line: &str) {
        let _ = (self.inner.add_history_entry(line), self.inner.append_history(&self.history));
    }

    /// Reads until a line or a key ends it, or until `news` has something. With `is_busy`, it also
    /// returns whenever the line is empty, so that the live view can go on.
    pub fn read(&mut self, prompt: &str, news: Option<&UnixStream>, is_busy: bool) -> Result<Typed> {
        let draft = std::mem::take(&mut self.draft);
        *self.typing.state() = State {
            draft: draft.clone(),
            quiet_from: Some(Instant::now() + PAUSE_AT_START),
            was_continued: draft.text.contains("\\\n"),
            ..State::default()
        };
        let (typing, reader, (done, is_done)) =
            (self.typing.clone(), pthread::pthread_self(), UnixStream::pair()?);
        let read = std::thread::scope(|scope| {
            scope.spawn(|| wake_when_needed(&typing, reader, news, is_busy, &is_done));
            let read = self.inner.readline_with_initial(
                prompt,
                draft.text.split_at_checked(draft.cursor).unwrap_or((&draft.text, "")),
            );
            typing.state().quiet_from = None;
            drop(done);
            read
        });
        let mut state = self.typing.state();
        match read {
            // To a shell, the backslashes mean the same.
            Ok(line) if state.was_continued && !line.starts_with('!') => {
                Ok(Typed::Line(line.replace("\\\n", "\n")))
            }
            Ok(line) => Ok(Typed::Line(line)),
            Err(ReadlineError::Eof) => Ok(Typed::End),
            Err(ReadlineError::Interrupted) => {
                self.draft = std::mem::take(&mut state.draft);
                Ok(state.key.take().unwrap_or(Typed::Woken))
            }
            // Such as a byte that is not UTF-8; what was typed before it is kept.
            Err(ReadlineError::Io(error)) if error.kind() == std::io::ErrorKind::InvalidData => {
                self.draft = std::mem::take(&mut state.draft);
                terminal::write("\n").map(|()| Typed::Woken)
            }
            Err(error) => Err(error.into()),
        }
    }
}

fn wake_when_needed(
    typing: &Typing,
    reader: pthread::Pthread,
    news: Option<&UnixStream>,
    is_busy: bool,
    is_done: &UnixStream,
) {
    let Some(news) = news else { return };
    if !is_busy {
        terminal::first_readable(&[news, is_done]);
    }
    while !terminal::is_readable(is_done, Duration::from_millis(10)) {
        let state = typing.state();
        let is_quiet = state.quiet_from.is_some_and(|from| Instant::now() >= from) && !state.is_in_dialogue;
        if is_quiet && (state.draft.text.is_empty() || terminal::is_readable(news, Duration::ZERO)) {
            // It is noticed only inside a read, so it is sent until it works.
            let _ = pthread::pthread_kill(reader, Signal::SIGINT);
        }
    }
}
