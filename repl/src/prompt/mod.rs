//! The REPL. It is only a client: leaving it, in any way, leaves the session to its host.

mod commands;
mod display;
mod editor;
mod helper;
mod navigation;

pub use navigation::Start;

use crate::{
    client::{Follower, attach, launch::Launcher},
    store::Secrets,
    terminal::{self, Raw},
    zellij,
};
use anyhow::Result;
use display::Display;
use editor::{Draft, Editor, Typed};
use fleetsh_shared::{
    format::{
        Record,
        wire::{FromHost, ToHost},
    },
    model::{Event, RequestId, Status},
    view::{paint::Tone, rows::label},
};
use std::time::Duration;

const PROMPT: &str = "› ";

#[derive(Debug, Clone, PartialEq, Eq)]
enum Flow {
    Stay,
    /// With this exit code.
    Exit(u8),
}

pub struct Repl {
    launcher: Launcher,
    /// Made at the first line, so that opening a prompt costs nothing and leaves nothing.
    session: Option<Follower>,
    editor: Editor,
    display: Display,
    pane: Option<zellij::Claim>,
    title: String,
    shown_request: Option<RequestId>,
    /// The request that was on the screen when the present line was begun. Only it can be answered.
    seen_request: Option<RequestId>,
    wants_draft: bool,
    was_ctrl_c: bool,
    is_guest: bool,
}

pub fn run(launcher: Launcher, start: Start) -> Result<u8> {
    let editor = Editor::new(&launcher.store)?;
    let raw = Raw::for_lines()?;
    let mut repl = Repl {
        launcher,
        editor,
        session: None,
        display: Display::new(),
        pane: None,
        title: String::new(),
        shown_request: None,
        seen_request: None,
        wants_draft: false,
        was_ctrl_c: false,
        is_guest: false,
    };
    let mut flow = repl.begin(start)?;
    // The editor may hold more than the line it gave, so it gets the next turn too.
    let mut editor_first = false;
    while flow == Flow::Stay {
        let is_drained = repl.take_messages()?;
        let typed = repl.next_typed(&raw, editor_first, is_drained)?;
        editor_first = matches!(typed, Typed::Line(_));
        flow = repl.react(typed).or_else(|error| repl.report(&error))?;
    }
    repl.display.draw(&[])?;
    Ok(if let Flow::Exit(code) = flow { code } else { 0 })
}

impl Repl {
    fn report(&mut self, error: &anyhow::Error) -> Result<Flow> {
        self.display.note(Tone::Bad, "✗ ", &format!("{error:#}"));
        Ok(Flow::Stay)
    }

    /// Gives whether it took all there was. It stops early so that a flood cannot starve the keyboard.
    fn take_messages(&mut self) -> Result<bool> {
        for taken in 0.. {
            let Some(session) = &mut self.session else { break };
            if taken > 500 && session.backlog.is_empty() {
                return Ok(false);
            }
            match session.poll() {
                Ok(Some(message)) => self.take(message)?,
                Ok(None) => break,
                Err(error) => {
                    self.session = None;
                    self.report(&error)?;
                }
            }
        }
        if let Some(title) = self
            .session
            .as_ref()
            .map(|session| format!("{} · {}", session.row.name, session.row.status.name()))
            .filter(|it| *it != self.title)
        {
            terminal::write(&terminal::title(&title))?;
            self.title = title;
        }
        Ok(true)
    }

    fn take(&mut self, message: FromHost) -> Result<()> {
        let lines = self.display.transcript.show(&message);
        match message {
            FromHost::Record { record: Record { event: Event::Draft { line }, .. } }
                if self.wants_draft && self.editor.draft.text.is_empty() =>
            {
                (self.editor.draft, self.wants_draft) = (Draft { cursor: line.len(), text: line }, false);
            }
            FromHost::Commands { names } => self.editor.learn_commands(names),
            FromHost::Ring { text } => terminal::write(&terminal::notification(&text))?,
            FromHost::Attached => drop(self.show_screen(attach::pass_through)?),
            _ => self.display.add(lines),
        }
        Ok(())
    }

    fn show_screen(&mut self, attach: fn(&mut Follower) -> Result<attach::End>) -> Result<attach::End> {
        self.display.draw(&[])?;
        let Some(session) = &mut self.session else { return Ok(attach::End::Closed) };
        let end = attach(session)?;
        // Fills the row, so that a last line with no newline is kept and a finished one gains none.
        terminal::write(&format!("{}\r", " ".repeat(terminal::size().cols.into())))?;
        self.display.transcript.saw_screen = end == attach::End::Closed;
        self.title.clear();
        if end == attach::End::Detached {
            let status = label(&session.row);
            self.display.note(Tone::Faint, "", &format!("Detached ({status}). /native goes back."));
        }
        Ok(end)
    }

    fn next_typed(&mut self, raw: &Raw, editor_first: bool, is_drained: bool) -> Result<Typed> {
        let row = self.session.as_ref().map(|session| &session.row);
        let is_busy = row.is_some_and(|row| row.status.is_at_work());
        let socket = self.session.as_ref().map(|session| session.connection.socket());
        let mut lines = self.display.header(row, chrono::Utc::now());
        // Keys that were typed before a request showed were not meant for it.
        if !editor_first && !terminal::is_readable(&std::io::stdin(), Duration::ZERO) {
            self.shown_request = row.and_then(|row| row.request.as_ref()).map(|request| request.id.clone());
        }
        if self.editor.draft.text.is_empty() {
            self.seen_request.clone_from(&self.shown_request);
        }
        let is_live = is_busy || row.is_some_and(|row| row.request.is_some());
        if is_live && !editor_first && self.editor.draft.text.is_empty() {
            self.display.draw(&[lines.clone(), vec![PROMPT.to_owned()]].concat())?;
            terminal::write("\x1b[?2004h")?;
            if !raw
                .wait(
                    socket,
                    if is_drained { is_busy.then_some(Duration::from_secs(1)) } else { Some(Duration::ZERO) },
                )?
                .keys
            {
                return Ok(Typed::Woken);
            }
        }
        lines.push(String::new());
        self.display.draw(&lines)?;
        let typed = self.editor.read(PROMPT, socket, is_live)?;
        self.display.editor_left(&format!(
            "{PROMPT}{}",
            if let Typed::Line(line) = &typed { line } else { &self.editor.draft.text }
        ));
        Ok(typed)
    }

    fn react(&mut self, typed: Typed) -> Result<Flow> {
        let was_ctrl_c = self.was_ctrl_c;
        self.was_ctrl_c = was_ctrl_c && typed == Typed::Woken;
        let is_working = self
            .session
            .as_ref()
            .is_some_and(|it| it.row.status == Status::Running || it.row.request.is_some());
        match typed {
            Typed::Line(line) => {
                self.editor.remember(&Secrets::of(&self.launcher.context.environment).hide(&line));
                return self.submit(&line);
            }
            Typed::Left => return self.visit_fleet(),
            Typed::CtrlC if !self.editor.draft.text.is_empty() => self.editor.draft = Draft::default(),
            Typed::CtrlC if was_ctrl_c && !is_working => return self.leave(),
            Typed::CtrlC if !is_working => {
                self.was_ctrl_c = true;
                self.display.note(Tone::Faint, "", "Press Ctrl-C again, or Ctrl-D, to leave.");
            }
            Typed::Escape if !is_working && !self.editor.draft.text.is_empty() => {}
            Typed::Escape | Typed::CtrlC => {
                drop(self.session.as_mut().map(|session| session.ask(&ToHost::Interrupt)).transpose()?)
            }
            Typed::End => return self.leave(),
            Typed::Woken => {}
        }
        Ok(Flow::Stay)
    }
}
