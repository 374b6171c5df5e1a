//! rustyline, made interruptible: by a key, by a message from the session, and by news for a menu.
//!
//! News wakes a blocked read with SIGINT, and only in a pause of the typing, since a signal in the
//! middle of a key's bytes would lose it.

use super::{
    catalogue::Catalogue,
    helper::PromptHelper,
    keys::{Draft, Reading, Situation, Typed, Typing},
};
use crate::{
    offers::Source,
    settings::EditingMode,
    store::{Store, files},
    terminal,
};
use anyhow::Result;
use fleetsh_shared::format::wire::Size;
use nix::sys::{pthread, signal::Signal};
use rustyline::{
    CompletionType, Config, EditMode, Event, EventHandler, config::Configurer, error::ReadlineError,
    history::FileHistory,
};
use std::{
    io::Read,
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

/// A key's bytes arrive together, and a wake during any wait after `Esc` would lose it.
const ESCAPE_WAIT_MILLIS: u16 = 0;
const LOOK_FOR_RESIZE_EVERY: Duration = Duration::from_millis(200);
const SHORT_PAUSE: Duration = Duration::from_millis(50);
const PAUSE_IN_TYPING: Duration = Duration::from_millis(300);

pub struct Editor {
    inner: rustyline::Editor<PromptHelper, FileHistory>,
    typing: Typing,
    /// It has something to read when a menu has more to show.
    bell: UnixStream,
    history: PathBuf,
    pub draft: Draft,
    /// What the last read left on the screen, after the prompt.
    pub drawn: String,
    /// It may have read keys beyond the end of the last line.
    pub may_hold_keys: bool,
}

impl Editor {
    pub fn new(store: &Store) -> Result<Self> {
        let config = Config::builder()
            .max_history_size(2000)?
            .completion_type(CompletionType::List)
            .keyseq_timeout(Some(ESCAPE_WAIT_MILLIS));
        let (mut inner, (bell, ringer)) =
            (rustyline::Editor::with_config(config.history_ignore_space(true).build())?, UnixStream::pair()?);
        bell.set_nonblocking(true)?;
        let typing = Typing::new(Catalogue::new(ringer));
        inner.set_helper(Some(PromptHelper { typing: typing.clone(), paths: Default::default() }));
        inner.bind_sequence(Event::Any, EventHandler::Conditional(Box::new(typing.clone())));
        let history = store.folder("")?.join("history");
        // A prompt with no history is better than none.
        let _ = files::create(&history).map(|_| inner.load_history(&history));
        Ok(Self {
            inner,
            typing,
            bell,
            history,
            draft: Draft::default(),
            drawn: String::new(),
            may_hold_keys: false,
        })
    }

    pub fn set_mode(&mut self, mode: EditingMode) {
        self.inner.set_edit_mode(if mode == EditingMode::Vi { EditMode::Vi } else { EditMode::Emacs });
        self.inner.set_keyseq_timeout(Some(ESCAPE_WAIT_MILLIS));
    }

    /// Says whose files, commands and models the menus show.
    pub fn turn_to(&mut self, folder: &Path, source: Source) {
        self.typing.state().catalogue.turn_to(folder, source);
    }

    /// For when the terminal has just been taken over.
    pub fn note_typed_ahead(&mut self) {
        self.typing.state().cooked_bytes = rustix::io::ioctl_fionread(std::io::stdin()).unwrap_or(0) as usize;
    }

    pub fn remember(&mut self, line: &str) {
        let _ = (self.inner.add_history_entry(line), self.inner.append_history(&self.history));
    }

    /// A long one is folded, as a paste is.
    pub fn set_draft(&mut self, text: &str) {
        let mut state = self.typing.state();
        (self.draft, state.is_menu_closed) = (Draft::of(state.pastes.fold(text)), true);
    }

    pub fn whole_draft(&self) -> String {
        self.typing.state().pastes.unfold(&self.draft.text)
    }

    /// Reads until a line or a key ends it, or until `news` has something. In a live situation it also
    /// returns whenever the line is empty, so that the live view can go on.
    pub fn read(&mut self, prompt: &str, news: Option<&UnixStream>, situation: Situation) -> Result<Typed> {
        let draft = std::mem::take(&mut self.draft);
        // Whatever it rang for is shown now.
        let _ = (&self.bell).read(&mut [0; 64]);
        self.typing.state().reading = Some(Reading::new(draft.clone(), situation));
        let (done, is_done) = UnixStream::pair()?;
        let waker = Waker {
            typing: &self.typing,
            reader: pthread::pthread_self(),
            news,
            bell: &self.bell,
            is_done: &is_done,
        };
        let (read, reading) = std::thread::scope(|scope| {
            scope.spawn(|| waker.run(situation));
            let read = self.inner.readline_with_initial(
                prompt,
                draft.text.split_at_checked(draft.cursor).unwrap_or((&draft.text, "")),
            );
            let reading = self.typing.state().reading.take();
            drop(done);
            (read, reading.unwrap_or_default())
        });

        self.may_hold_keys = read.is_ok();
        self.drawn = read.as_ref().map_or_else(|_| reading.draft.text.clone() + &reading.hint, String::clone);
        let whole = |line: String| {
            // To a shell, the backslashes mean the same.
            let line = if reading.was_continued && !line.starts_with('!') {
                line.replace("\\\n", "\n")
            } else {
                line
            };
            self.typing.state().pastes.unfold(&line)
        };
        let is_torn = |line: &str| self.typing.state().pastes.has_torn_mark(line);
        let key = match (read, reading.key) {
            (Ok(line), None | Some(Typed::QueuedLine(_))) if is_torn(&line) => Typed::TornPaste,
            (Ok(line), None) => return Ok(Typed::Line(whole(line))),
            (Ok(line), Some(Typed::QueuedLine(_))) => return Ok(Typed::QueuedLine(whole(line))),
            (Err(ReadlineError::Eof), _) => return Ok(Typed::End),
            (Ok(_) | Err(ReadlineError::Interrupted), key) => key.unwrap_or(Typed::Woken),
            // Such as a byte that is not UTF-8; what was typed before it is kept.
            (Err(ReadlineError::Io(error)), _) if error.kind() == std::io::ErrorKind::InvalidData => {
                terminal::write("\n").map(|()| Typed::Woken)?
            }
            (Err(error), _) => return Err(error.into()),
        };
        self.draft = reading.draft;
        Ok(key)
    }
}

struct Waker<'a> {
    typing: &'a Typing,
    reader: pthread::Pthread,
    news: Option<&'a UnixStream>,
    bell: &'a UnixStream,
    is_done: &'a UnixStream,
}

impl Waker<'_> {
    fn run(&self, situation: Situation) {
        let (started, resumptions) = (Instant::now(), terminal::resumptions());
        let size = Size { cols: situation.columns, ..terminal::size() };
        let sources: Vec<&UnixStream> = [self.is_done, self.bell].into_iter().chain(self.news).collect();
        loop {
            if !situation.is_live {
                terminal::first_readable_within(&sources, LOOK_FOR_RESIZE_EVERY);
            }
            if terminal::is_readable(self.is_done, Duration::from_millis(10)) {
                return;
            }
            let state = self.typing.state();
            let is_resized = terminal::size() != size || terminal::resumptions() != resumptions;
            let Some(reading) =
                state.reading.as_ref().filter(|it| (is_resized || !it.is_in_dialogue) && it.paste.is_none())
            else {
                continue;
            };
            let has_paused = |pause| {
                started.elapsed() >= SHORT_PAUSE && reading.last_key_at.is_none_or(|at| at.elapsed() >= pause)
            };
            let has_news = (situation.is_live && reading.draft.text.is_empty())
                || self.news.is_some_and(|news| terminal::is_readable(news, Duration::ZERO));
            let has_rung = terminal::is_readable(self.bell, Duration::ZERO);
            if (has_news && has_paused(PAUSE_IN_TYPING))
                || ((is_resized || (has_rung && state.menu.is_some())) && has_paused(SHORT_PAUSE))
            {
                // It is noticed only inside a read, so it is sent until it works.
                let _ = pthread::pthread_kill(self.reader, Signal::SIGINT);
            } else if has_rung && state.menu.is_none() {
                let _ = (&*self.bell).read(&mut [0; 64]);
            }
        }
    }
}
