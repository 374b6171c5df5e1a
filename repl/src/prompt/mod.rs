//! The REPL. It is only a client: leaving it, in any way, leaves the session to its host.

mod catalogue;
mod commands;
mod display;
mod editor;
mod files;
mod helper;
mod keys;
mod menu;
mod navigation;
mod pager;
mod pastes;
mod picker;
mod shortcuts;
mod status;

pub use navigation::Start;

use crate::{
    client::{Follower, Timing, attach, launch::Launcher},
    offers::Source,
    store::Secrets,
    terminal::{self, Raw},
    zellij,
};
use anyhow::{Result, bail};
use display::Display;
use editor::Editor;
use fleetsh_shared::{
    format::{
        Record, Row,
        wire::{FromHost, ToHost},
    },
    model::{Event, Mode, RequestId, Status},
    view::{paint::Tone, rows::label},
};
use keys::{Draft, Situation, Typed};
use std::{path::Path, time::Duration};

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
    /// What the status line shows until then.
    blank: Row,
    /// One that was picked with a key before the first line.
    first_mode: Option<Mode>,
    /// The agent and the folder that the menus are about.
    menus_for: (String, String),
    editor: Editor,
    display: Display,
    pane: Option<zellij::Claim>,
    title: String,
    shown_request: Option<RequestId>,
    /// The request that was on the screen when the present line was begun. Only it can be answered.
    seen_request: Option<RequestId>,
    wants_draft: bool,
    /// The user has taken a line back here, and has sent none since.
    wants_line_back: bool,
    was_ctrl_c: bool,
    is_guest: bool,
}

pub fn run(launcher: Launcher, start: Start) -> Result<u8> {
    let mut editor = Editor::new(&launcher.store)?;
    let raw = Raw::for_lines()?;
    editor.note_typed_ahead();
    let mut repl = Repl {
        launcher,
        editor,
        session: None,
        blank: Row::default(),
        first_mode: None,
        menus_for: Default::default(),
        display: Display::new(),
        pane: None,
        title: String::new(),
        shown_request: None,
        seen_request: None,
        wants_draft: false,
        wants_line_back: false,
        was_ctrl_c: false,
        is_guest: false,
    };
    repl.read_settings();
    let mut flow = repl.begin(start)?;
    // The editor may hold more than the line it gave, so it gets the next turn too.
    let mut editor_first = false;
    while flow == Flow::Stay {
        let is_drained = repl.take_messages()?;
        let typed = repl.next_typed(&raw, editor_first, is_drained)?;
        editor_first = std::mem::take(&mut repl.editor.may_hold_keys);
        flow = repl.react(typed, &raw).or_else(|error| repl.report(&error))?;
    }
    repl.display.draw(&[])?;
    // A pane that had no title to go back to would show the session's last status for ever.
    repl.set_title(String::new())?;
    Ok(if let Flow::Exit(code) = flow { code } else { 0 })
}

impl Repl {
    /// Whatever is wrong with them is told when a session is started.
    fn read_settings(&mut self) {
        let Ok((settings, agent)) = self.launcher.check() else { return };
        let options = self.launcher.flags.options();
        self.editor.set_mode(settings.editing_mode);
        self.blank = Row {
            mode: options.mode.or(settings.mode_for(agent.as_deref()).unwrap_or_default()),
            model: options.model,
            agent: agent.unwrap_or_else(|| "no agent".to_owned()),
            cwd: self.launcher.context.cwd.to_string_lossy().into_owned(),
            ..Row::default()
        };
    }

    fn row(&self) -> &Row {
        self.session.as_ref().map_or(&self.blank, |session| &session.row)
    }

    fn turn_menus(&mut self) {
        let row = self.row();
        let subject = (if row.has_agent { &row.agent } else { &self.blank.agent }.clone(), row.cwd.clone());
        if subject != self.menus_for {
            let source = Source::new(&self.launcher, &subject.0, Path::new(row.home()));
            self.editor.turn_to(Path::new(&subject.1), source);
            self.menus_for = subject;
        }
    }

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
        let row = self.session.as_ref().map(|session| &session.row);
        self.set_title(row.map_or(String::new(), |row| format!("{} · {}", row.name, row.status.name())))?;
        Ok(true)
    }

    fn set_title(&mut self, title: String) -> Result<()> {
        if title != self.title {
            terminal::write(&terminal::title(&title))?;
            self.title = title;
        }
        Ok(())
    }

    fn take(&mut self, message: FromHost) -> Result<()> {
        let lines = self.display.transcript.show(&message);
        match message {
            FromHost::Record { record: Record { event: Event::Draft { line }, .. } }
                if self.wants_draft && self.editor.draft.text.is_empty() =>
            {
                (self.editor.draft, self.wants_draft) = (Draft::of(line), false);
            }
            FromHost::Record { record: Record { event: Event::TakenBack { text }, .. } }
                if self.wants_line_back && self.editor.draft.text.is_empty() =>
            {
                self.editor.set_draft(&text);
                self.display.add(lines);
            }
            FromHost::UnreadKeys { text } => self.keep_unread(&text),
            FromHost::Ring { text } => terminal::write(&terminal::notification(&text))?,
            FromHost::Attached => drop(self.show_screen(attach::pass_through)?),
            _ => self.display.add(lines),
        }
        Ok(())
    }

    /// A whole line is not sent, since it may have been an answer for the program.
    fn keep_unread(&mut self, keys: &str) {
        if keys.lines().count() > pastes::MAX_SHOWN_LINES {
            return self.editor.set_draft(&(self.editor.whole_draft() + keys));
        }
        for part in keys.split_inclusive('\n') {
            self.editor.draft = Draft::of(self.editor.draft.text.clone() + part);
            if part.ends_with('\n') {
                let line = self.editor.whole_draft().trim().to_owned();
                self.editor.draft = Draft::default();
                if !line.is_empty() {
                    self.remember(&line);
                    self.display.note(
                        Tone::Faint,
                        "",
                        &format!("Not read by the command, and kept for ↑: {line}"),
                    );
                }
            }
        }
    }

    fn remember(&mut self, line: &str) {
        self.editor.remember(&Secrets::of(&self.launcher.context.environment).hide(line));
    }

    fn show_screen(&mut self, attach: fn(&mut Follower) -> Result<attach::End>) -> Result<attach::End> {
        self.display.draw(&[])?;
        terminal::write(terminal::LEAVE_PROMPT_MODES)?;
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
        self.turn_menus();
        let row = self.session.as_ref().map(|session| &session.row);
        let is_busy = row.is_some_and(|row| row.status.is_at_work());
        let socket = self.session.as_ref().map(|session| session.connection.socket());
        let columns = terminal::size().cols;
        let mut lines = self.display.header(row.unwrap_or(&self.blank), chrono::Utc::now());
        // Keys that were typed before a request showed were not meant for it.
        if !editor_first && !terminal::is_readable(&std::io::stdin(), Duration::ZERO) {
            self.shown_request = row.and_then(|row| row.request.as_ref()).map(|request| request.id.clone());
        }
        if self.editor.draft.text.is_empty() {
            self.seen_request.clone_from(&self.shown_request);
        }
        let is_live = is_busy || row.is_some_and(|row| row.request.is_some());
        let situation =
            Situation { is_live, has_waiting_lines: row.is_some_and(|row| row.queued > 0), columns };
        terminal::write(terminal::PROMPT_MODES)?;
        if is_live && !editor_first && self.editor.draft.text.is_empty() {
            self.display.draw(&[lines.clone(), vec![PROMPT.to_owned()]].concat())?;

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
        let typed = self.editor.read(PROMPT, socket, situation)?;
        terminal::write(terminal::LEAVE_PROMPT_MODES)?;
        self.display.editor_left(&format!("{PROMPT}{}", self.editor.drawn));
        Ok(typed)
    }

    fn enter_line(&mut self, line: &str, timing: Timing) -> Result<Flow> {
        self.remember(line);
        self.wants_line_back = false;
        self.submit(line, timing)
    }

    fn react(&mut self, typed: Typed, raw: &Raw) -> Result<Flow> {
        let was_ctrl_c = self.was_ctrl_c;
        self.was_ctrl_c = was_ctrl_c && typed == Typed::Woken;
        let is_working = self
            .session
            .as_ref()
            .is_some_and(|it| it.row.status == Status::Running || it.row.request.is_some());
        match typed {
            Typed::Line(line) => return self.enter_line(&line, Timing::Now),
            Typed::QueuedLine(line) => return self.enter_line(&line, Timing::NextTurn),
            Typed::TakeBack => self.take_back()?,
            Typed::NextMode => self.next_mode()?,
            Typed::ShowConversation => self.show_conversation()?,
            Typed::OpenEditor => self.open_editor(raw)?,
            Typed::Left => return self.visit_fleet(),
            Typed::CtrlC if !self.editor.draft.text.is_empty() => self.editor.draft = Draft::default(),
            Typed::CtrlC if was_ctrl_c && !is_working => return self.leave(),
            Typed::CtrlC if !is_working => {
                self.was_ctrl_c = true;
                self.display.note(Tone::Faint, "", "Press Ctrl-C again, or Ctrl-D, to leave.");
            }
            Typed::Escape if !is_working && !self.editor.draft.text.is_empty() => {}
            Typed::Escape | Typed::CtrlC => {
                self.wants_line_back = true;
                drop(self.session.as_mut().map(|session| session.ask(&ToHost::Interrupt)).transpose()?)
            }
            Typed::End => return self.leave(),
            Typed::TornPaste => bail!(
                "The mark of a paste has been edited, so nothing was sent. Mend it, or delete all of it."
            ),
            Typed::Woken => {}
        }
        Ok(Flow::Stay)
    }
}
