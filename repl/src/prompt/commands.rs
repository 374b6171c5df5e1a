//! A typed line: answered here, or sent to the session.

use super::{Flow, Repl};
use crate::{
    client::{
        self, Follower, Role, SessionFlags, Timing, attach,
        launch::{LaunchMode, Launcher, SessionKind},
    },
    local, offers,
    settings::{Settings, profile::DriverKind},
    terminal, zellij,
};
use anyhow::Result;
use fleetsh_shared::{
    command::{Line, Verb, answer, check_size},
    format::wire::ToHost,
    model::{Refusal, RequestKind, Status},
    view::{Address, paint::Tone},
};
use std::fs::File;

impl Repl {
    pub(super) fn submit(&mut self, line: &str, timing: Timing) -> Result<Flow> {
        check_size(line)?;
        offers::refuse_slip(line, &self.launcher, self.session.as_ref().map(|it| &it.row))?;
        let parsed = Line::parse(line);
        if let Line::Slash(..) = parsed {
            self.display.echo(line);
        }
        match parsed {
            Line::Empty => {}
            Line::Prompt(text) if timing == Timing::Now && self.answer(text)? => {}
            Line::Slash(Verb::Exit, _) => return self.leave(),
            Line::Slash(Verb::Agents, _) => return self.visit_fleet(),
            Line::Slash(Verb::Diff, _) => return self.review(),
            Line::Slash(Verb::Resume, wanted) => return self.resume(wanted),
            Line::Slash(Verb::Bg, rest) => return self.background(line, rest),
            Line::Slash(Verb::Native, _) if self.open_screen()? => {}
            Line::Slash(verb, argument)
                if let Some(text) = local::answer(
                    verb,
                    argument,
                    &self.launcher,
                    self.session.as_ref().map(|it| &it.folder),
                )? =>
            {
                self.display.table(&text);
            }
            Line::Slash(..) => self.send(line, SessionKind::WithAgent, timing)?,
            _ => self.send(line, SessionKind::WithAgent, timing).inspect_err(|_| self.display.echo(line))?,
        }
        Ok(Flow::Stay)
    }

    /// Gives whether the line was taken as the answer to a request.
    fn answer(&mut self, text: &str) -> Result<bool> {
        let Some((request, session)) =
            self.session.as_mut().and_then(|it| Some((it.row.request.clone()?, it)))
        else {
            return Ok(false);
        };
        let Some(answer) = answer::parse(text, &request) else {
            self.display.note(
                Tone::Faint,
                "",
                "That line is for the agent. The request still needs its answer.",
            );
            return Ok(false);
        };
        if self.seen_request.as_ref() != Some(&request.id) {
            // A sentence was meant for the agent all along.
            if text.contains(char::is_whitespace) && request.kind != RequestKind::Question {
                return Ok(false);
            }
            return Err(Refusal::cannot(format!("`{text}` was begun before this request showed, so it answers nothing. Read it, and type again.")).into());
        }
        session.ask(&ToHost::Answer { request: Some(request.id), answer })?;
        Ok(true)
    }

    fn open_screen(&mut self) -> Result<bool> {
        let has_own_screen = |(settings, agent): (Settings, Option<String>)| {
            agent.and_then(|name| settings.agents.get(&name).map(|profile| profile.driver))
                == Some(DriverKind::Terminal)
        };
        if self.session.is_none() && has_own_screen(self.launcher.check()?) {
            let _starting = self.create_session("", SessionKind::WithAgent)?;
            // The user types the first line on the agent's own screen.
            self.session.iter().for_each(|session| session.folder.finish_start());
        }
        let is_there = self.session.as_ref().is_some_and(|session| session.row.screen);
        is_there.then(|| self.show_screen(attach::join)).transpose()?;
        Ok(is_there)
    }

    fn first_launcher(&self) -> Launcher {
        let flags = self.launcher.flags.clone();
        let flags = match self.first_mode {
            Some(mode) => {
                SessionFlags { permission_mode: Some(mode), dangerously_skip_permissions: false, ..flags }
            }
            None => flags,
        };
        Launcher { flags, ..self.launcher.clone() }
    }

    pub(super) fn create_session(&mut self, line: &str, kind: SessionKind) -> Result<File> {
        // A slow worktree shows its progress under the transcript.
        self.display.draw(&[])?;
        let launched = self.first_launcher().create(line, LaunchMode::Interactive, kind)?;
        if let Some(note) = &launched.note {
            self.display.note(Tone::Faint, "", note);
        }
        let session = Follower::start(launched.folder, Some(0), Role::Watcher)?;
        self.display.transcript.set_folder(&session.row.cwd);
        self.adopt(session);
        Ok(launched.starting)
    }

    pub(super) fn send(&mut self, line: &str, kind: SessionKind, timing: Timing) -> Result<()> {
        let is_first = self.session.is_none();
        let _starting = is_first.then(|| self.create_session(line, kind)).transpose()?;
        let Some(session) = &mut self.session else { return Ok(()) };

        let reply = match session.ask(&client::timed_line(line, timing, Some(terminal::size()))) {
            Ok(reply) => reply,
            Err(error) => {
                self.session
                    .take_if(|_| is_first)
                    .map(|session| client::discard(&session.folder))
                    .transpose()?;
                return Err(error);
            }
        };

        self.wants_draft |= line.contains("--draft");
        self.display.table(&reply.text);
        Ok(())
    }

    fn background(&mut self, line: &str, rest: &str) -> Result<Flow> {
        let id = match &self.session {
            Some(session) => {
                let id = session.folder.id.clone();
                self.send(line, SessionKind::WithAgent, Timing::NextTurn)?;
                self.take_messages()?;
                id
            }
            None if rest.is_empty() => {
                return Err(
                    Refusal::usage("There is no session yet. Give /bg a line to start one with.").into()
                );
            }
            None => {
                self.display.draw(&[])?;
                let launched =
                    self.first_launcher().create(rest, LaunchMode::Background, SessionKind::WithAgent)?;
                let reply = launched.send_first_line(rest)?;
                if let Some(note) = &launched.note {
                    self.display.note(Tone::Faint, "", note);
                }
                for record in &reply.records {
                    let lines = self.display.transcript.event(&record.event);
                    self.display.add(lines);
                }
                launched.folder.id
            }
        };
        (self.session, self.pane) = (None, None);
        self.display.note(
            Tone::Plain,
            "",
            &format!("Session {id} is in the background. `fleetsh attach {id}` returns to it."),
        );
        if let Some(Err(error)) =
            zellij::Zellij::around(&self.launcher.store).map(|zellij| zellij.open_aside(&Address::local(&id)))
        {
            self.report(&error)?;
        }
        Ok(Flow::Exit(0))
    }

    pub(super) fn leave(&mut self) -> Result<Flow> {
        let Some(session) = &mut self.session else { return Ok(Flow::Exit(0)) };
        let id = session.folder.id.clone();
        // The row follows the transcript, and any reply comes after both.
        session.ask(&ToHost::Detach)?;
        if session.row.pending {
            self.display.draw(&[])?;
            let what = if session.row.status == Status::Running {
                "The session is at work."
            } else {
                "The session has work pending."
            };
            match terminal::ask(
                &format!("{what} [b]ackground it, [s]top it, or [c]ancel? "),
                &["background", "stop", "cancel"],
            )? {
                Some('b') => self.display.note(
                    Tone::Plain,
                    "",
                    &format!("Session {id} is in the background. `fleetsh attach {id}` returns to it."),
                ),
                Some('s') => drop(session.ask(&ToHost::Stop)?),
                _ => return Ok(Flow::Stay),
            }
        }
        session.ask(&ToHost::Leave)?;
        Ok(Flow::Exit(0))
    }
}
