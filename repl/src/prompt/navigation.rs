//! Moving between sessions and the fleet.

use super::{Flow, Repl, picker};
use crate::{
    client::{
        Follower, Role, Timing, attach,
        launch::{LaunchMode, SessionKind},
    },
    fleet::remote,
    settings::trust::{self, Trust},
    store::{SessionDir, journal::Reader},
    takeover, terminal,
    view::{self, Choice, Setup},
    zellij::Zellij,
};
use anyhow::{Context, Result};
use fleetsh_shared::{
    format::wire::{FromHost, ToHost},
    text::one_line,
    view::{Address, paint::Tone, rows},
};

#[derive(Debug, Clone)]
pub enum Start {
    New {
        line: Option<String>,
    },
    Exec(String),
    Attach {
        folder: SessionDir,
        line: Option<String>,
    },
    /// For a view on another machine, to which `←` returns.
    Guest(SessionDir),
    Pick,
    Fleet(Setup),
}

impl Repl {
    pub(super) fn begin(&mut self, start: Start) -> Result<Flow> {
        let line = match start {
            Start::New { line } => {
                if self.ask_for_trust()? {
                    self.read_settings();
                }
                if self.blank.agent.is_empty() {
                    self.launcher.check()?;
                }
                Zellij::around(&self.launcher.store)
                    .map(|zellij| zellij.introduce(None, self.launcher.flags.for_other_sessions()))
                    .transpose()?;
                if line.is_none() {
                    self.display.note(
                        Tone::Faint,
                        "",
                        "fleetsh · / for commands · @ for files · ← for the fleet",
                    );
                }
                line
            }
            Start::Exec(command) => return self.exec(&command),
            Start::Attach { folder, line } => match self.enter(folder, None)? {
                Some(end) if line.is_none() => return self.finish_with_screen(end),
                _ => line,
            },
            Start::Guest(folder) => {
                self.is_guest = true;
                return self.begin(Start::Attach { folder, line: None });
            }
            Start::Pick => {
                return self.resume("").map(|flow| if self.session.is_none() { Flow::Exit(0) } else { flow });
            }
            Start::Fleet(setup) => return self.browse_fleet(&setup, None, Flow::Exit(0)),
        };
        line.map_or(Ok(Flow::Stay), |line| {
            self.submit(&line, Timing::NextTurn).or_else(|error| self.report(&error))
        })
    }

    /// Gives whether trust was given just now.
    fn ask_for_trust(&mut self) -> Result<bool> {
        let folder = one_line(&self.launcher.context.cwd.to_string_lossy());
        let why = match self.launcher.trust()? {
            Trust::Given(_) => return Ok(false),
            Trust::Missing => "Agents and goals run its code and read its settings.",
            Trust::Changed => {
                "Its .fleetsh/config.toml, or a script that it runs, has changed since you trusted it."
            }
        };
        self.display.note(Tone::Strong, "", &folder);
        self.display.note(Tone::Plain, "", why);
        self.display.draw(&[])?;
        match terminal::ask("Trust this folder? [y/n] ", &["yes", "no"])? {
            Some('y') => trust::give(&self.launcher.store, &self.launcher.context.cwd).map(|()| true),
            _ => {
                self.display.note(Tone::Faint, "", "Not trusted: only !commands run here.");
                Ok(false)
            }
        }
    }

    fn exec(&mut self, command: &str) -> Result<Flow> {
        self.send(&format!("!{command}"), SessionKind::CommandOnly, Timing::NextTurn)?;
        let backlog = self.session.as_mut().map(|session| &mut session.backlog);
        let Some(attached) = backlog.and_then(|backlog| {
            backlog.iter().position(|it| *it == FromHost::Attached).map(|at| backlog.drain(..=at))
        }) else {
            return self.finish_with_screen(attach::End::Closed);
        };
        drop(attached);
        let end = self.show_screen(attach::pass_through)?;
        self.finish_with_screen(end)
    }

    /// Someone who came for a program's screen goes back to their shell with it.
    fn finish_with_screen(&mut self, end: attach::End) -> Result<Flow> {
        let Some(session) = &mut self.session else { return Ok(Flow::Exit(0)) };
        if end == attach::End::Detached {
            let id = session.folder.id.clone();
            self.display = super::Display::new();
            self.display.note(Tone::Plain, "", &format!("Detached. `fleetsh attach {id}` returns to it."));
            return Ok(Flow::Exit(0));
        }
        // The host has stored the program's end by the time it answers.
        session.ask(&ToHost::Detach)?;
        let code = if session.row.has_agent { None } else { session.row.exit_code };
        self.take_messages()?;
        Ok(code.map_or(Flow::Stay, Flow::Exit))
    }

    pub(super) fn adopt(&mut self, session: Follower) {
        self.pane = None;
        self.pane = Zellij::around(&self.launcher.store)
            .and_then(|zellij| zellij.claim(&Address::local(&session.folder.id)).ok());
        self.session = Some(session);
    }

    /// Whether the journal starts before the first record that the host has sent.
    fn has_earlier_records(&self) -> bool {
        let Some(session) = &self.session else { return false };
        let sent = session
            .backlog
            .iter()
            .find_map(|it| if let FromHost::Record { record } = it { Some(record.seq) } else { None });
        let first = Reader::open(&session.folder.journal())
            .and_then(|mut reader| reader.next_record())
            .ok()
            .flatten();
        first.is_some_and(|first| sent.is_none_or(|sent| sent > first.seq))
    }

    /// Gives how its program's screen was left, if it showed one.
    fn enter(&mut self, folder: SessionDir, seen: Option<u64>) -> Result<Option<attach::End>> {
        let session = Follower::start(folder, seen, Role::Watcher)?;
        let row = session.row.clone();
        self.adopt(session);
        if seen.is_some() {
            return Ok(None);
        }
        self.display.begin_session(&row.cwd);
        let place = rows::place(&row, &self.launcher.store.home.to_string_lossy());
        self.display.note(
            Tone::Faint,
            "── ",
            &format!("{} · {} · {} · {place}", row.name, row.id, row.agent),
        );
        if self.has_earlier_records() {
            self.display.note(Tone::Faint, "", "… More came before this. Ctrl-O shows all of it.");
        }
        self.take_messages()?;
        if !row.screen {
            return Ok(None);
        }
        // Its program may have ended since the row was sent.
        Ok(self.show_screen(attach::join).ok())
    }

    pub(super) fn resume(&mut self, wanted: &str) -> Result<Flow> {
        let picked = if wanted.is_empty() {
            picker::pick(&self.launcher, &mut self.display)?
        } else {
            Some(wanted.to_owned())
        };
        let Some(wanted) = picked else { return Ok(Flow::Stay) };
        self.enter(takeover::find(&self.launcher, &wanted, LaunchMode::Interactive)?, None)
            .map(|_| Flow::Stay)
    }

    pub(super) fn review(&mut self) -> Result<Flow> {
        self.take_messages()?;
        let session = self.session.take().context("There is no conversation yet")?;
        let setup = Setup {
            review: Some(Address::local(&session.folder.id)),
            session_flags: self.launcher.flags.for_other_sessions(),
            folder: None,
        };
        let from = (session.folder.clone(), session.seen.or(Some(0)));
        drop(session);
        self.browse_fleet(&setup, Some(from), Flow::Stay)
    }

    pub(super) fn visit_fleet(&mut self) -> Result<Flow> {
        if self.is_guest {
            return Ok(Flow::Exit(0));
        }
        let session_flags = self.launcher.flags.for_other_sessions();
        if let Some(zellij) = Zellij::around(&self.launcher.store).filter(Zellij::has_plugin) {
            match zellij.visit_fleet(
                self.session.as_ref().map(|session| session.folder.id.clone()),
                session_flags.clone(),
            ) {
                Ok(()) => return Ok(Flow::Stay),
                Err(error) => drop(self.report(&error)),
            }
        }
        // The session is left while the fleet shows, so that what happens meanwhile counts as unread.
        self.take_messages()?;
        let from = self.session.take().map(|session| (session.folder, session.seen.or(Some(0))));
        self.browse_fleet(&Setup { session_flags, ..Setup::default() }, from, Flow::Stay)
    }

    fn browse_fleet(
        &mut self,
        setup: &Setup,
        from: Option<(SessionDir, Option<u64>)>,
        on_back: Flow,
    ) -> Result<Flow> {
        let store = self.launcher.store.clone();
        let mut selected = from.as_ref().map(|(folder, _)| Address::local(&folder.id));
        let mut complaint = Zellij::around(&store)
            .filter(|zellij| !zellij.has_plugin())
            .map(|_| crate::zellij::NO_PLUGIN.to_owned());
        loop {
            self.display.draw(&[])?;
            let address =
                match (view::show(&store, setup, selected.clone(), complaint.take().as_deref())?, &from) {
                    (Choice::Attach(address), _) => address,
                    (Choice::Back | Choice::Quit, Some((folder, _))) if folder.path.exists() => {
                        Address::local(&folder.id)
                    }
                    _ => return Ok(on_back),
                };
            let seen = from
                .as_ref()
                .filter(|(folder, _)| Address::local(&folder.id) == address)
                .and_then(|(_, seen)| *seen);
            let entered = match &address.host {
                Some(host) => remote::forward(
                    &store,
                    host,
                    &["attach", "--left-leaves", "--", &address.id].map(str::to_owned),
                    true,
                )
                .map(|_| Some(attach::End::Detached)),
                None => self.enter(store.session(&address.id), seen),
            };
            match entered {
                Ok(Some(attach::End::Detached)) => {
                    (self.session, self.display) = (None, super::Display::new())
                }
                Ok(_) => return Ok(Flow::Stay),
                Err(error) => complaint = Some(format!("{error:#}")),
            }
            selected = Some(address);
        }
    }
}
