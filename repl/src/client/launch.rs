//! Making a new session.

use crate::{
    cli::SessionFlags,
    fleet,
    process::Place,
    settings::{Settings, trust},
    store::{Folder, Store, environment::Environment, files, new_id},
    workspace::{self, Git, worktree},
};
use anyhow::{Context, Result};
use fleetsh_shared::{
    Refusal,
    command::{Line, Verb},
    goal::order::Order,
    session::spec::{self, Spec},
    wire::Reply,
};
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    Interactive,
    Headless,
    Background,
    Scheduled,
}

#[derive(Debug, Clone)]
pub struct Launcher {
    pub store: Store,
    pub flags: SessionFlags,
    pub place: Place,
    /// With `--trust`: the project's settings as they were when it was given.
    pub trusted_digest: Option<String>,
}

pub struct Launched {
    pub folder: Folder,
    /// Something that the user should know.
    pub note: Option<String>,
    /// Keeps the next launch from missing this one, until it is seen to be at work.
    _turn: Option<std::fs::File>,
}

pub fn current_folder() -> Result<PathBuf> {
    std::env::current_dir().context("The current folder is gone")
}

fn gives_an_agent_work(line: &str) -> bool {
    match Line::parse(line) {
        Line::Prompt(text) => fleetsh_shared::schedule::remind::in_plain_line(text).is_none(),
        Line::Slash(Verb::Goal, argument) => {
            matches!(Order::parse(argument, &|_| false), Ok(Order::Set(terms)) if terms.run.is_none())
        }
        Line::Slash(Verb::Loop, argument) => {
            match fleetsh_shared::schedule::order::Order::parse(argument, chrono::Utc::now()) {
                Ok(fleetsh_shared::schedule::order::Order::Add(task)) => {
                    task.line.is_empty() || gives_an_agent_work(&task.line)
                }
                _ => false,
            }
        }
        Line::Slash(Verb::Bg, rest) => gives_an_agent_work(rest),
        // A watcher is there to see the user's own files.
        _ => false,
    }
}

impl Launcher {
    pub fn here(store: &Store, flags: SessionFlags) -> Result<Self> {
        if flags.trust {
            crate::cli::refuse_worker(None, "trust a folder")?;
        }
        let cwd = current_folder()?;
        let place = Place { environment: Environment::current().with("PWD", &cwd), cwd };
        let trusted_digest =
            flags.trust.then(|| trust::digest(&trust::project_root(&place.cwd, Path::new("/"))));
        Ok(Self { store: store.clone(), flags: flags.with_full_paths(&place.cwd)?, place, trusted_digest })
    }

    pub fn trust(&self) -> Result<trust::Trust> {
        trust::check(&self.store, &self.place.cwd, self.trusted_digest.as_deref())
    }

    /// The settings, and the session's agent, once the flags are known to suit it.
    pub fn check(&self) -> Result<(Settings, Option<String>)> {
        let settings = Settings::load(&self.store, self.trust()?.project())?;
        let named = self.flags.agent.as_deref().or(settings.default_agent(&self.place));
        let agent = named
            .map(|name| settings.profile(name))
            .transpose()
            .map_err(|error| Refusal::usage(error.to_string()))?;
        match agent {
            Some((name, profile)) => profile.honour(name, &self.flags.options())?,
            None => crate::settings::profile::Profile::default()
                .honour("(none is installed)", &self.flags.options())?,
        }
        let agent = agent.map(|(name, _)| name.to_owned());
        Ok((settings, agent))
    }

    pub fn create(&self, id: Option<String>, line: &str, manner: Manner, is_exec: bool) -> Result<Launched> {
        let (settings, agent) = self.check()?;
        let mut spec = Spec {
            id: id.unwrap_or_else(new_id),
            name: self.flags.name.as_deref().map_or_else(|| Ok("session".to_owned()), spec::checked_name)?,
            named: self.flags.name.is_some(),
            agent: agent.filter(|_| !is_exec),
            cwd: self.place.cwd.to_str().context("The folder's name is not valid UTF-8")?.to_owned(),
            created: chrono::Utc::now(),
            background: matches!(manner, Manner::Background | Manner::Scheduled),
            headless: manner == Manner::Headless,
            path: self.place.environment.get("PATH").unwrap_or_default().to_owned(),
            options: self.flags.options(),
            trusted_digest: self.trusted_digest.clone(),
            worktree: None,
        };
        let obstacle = self.trust()?.obstacle(&self.place.cwd);
        let may_need_one = spec.background
            && !self.flags.no_worktree
            && !self.flags.worktree
            && obstacle.is_none()
            && gives_an_agent_work(line);
        let git = may_need_one.then(|| Git::find(&self.place.cwd)).flatten();
        let mut turn =
            git.as_ref().map(|_| files::lock(&self.store.folder("locks")?.join("launch"))).transpose()?;
        let reason = match &git {
            Some(_) if manner == Manner::Scheduled => Some("This is a scheduled run".to_owned()),
            Some(git) => self.neighbour(git).map(|name| format!("{name} is at work in this checkout")),
            None => self.flags.worktree.then(|| "As asked".to_owned()),
        };
        if reason.is_some() {
            turn = None;
            // Checking files out can run the repository's own filters.
            obstacle.into_iter().try_for_each(|obstacle| Err(Refusal::cannot(obstacle)))?;
            worktree::create(&self.store, &mut spec, &settings.worktree)?;
        }
        let note = reason.map(|why| {
            format!(
                "{why}, so this session has its own worktree. `fleetsh merge {}` brings its work back.",
                spec.id
            )
        });
        Ok(Launched {
            folder: Folder::create(&self.store, spec, &self.place.environment)?,
            note,
            _turn: turn,
        })
    }

    fn neighbour(&self, git: &Git) -> Option<String> {
        let is_neighbour = |row: &fleetsh_shared::row::Row| {
            let is_busy = row.pending && row.pid.is_some() && (row.agent != "shell" || row.goal.is_some());
            is_busy && row.checkout.is_none() && Path::new(&row.cwd).starts_with(&git.top)
        };
        fleet::list(&self.store)
            .into_iter()
            .find(is_neighbour)
            .map(|row| fleetsh_shared::text::one_line(&row.name))
    }

    /// A session whose first line is refused is not left behind.
    pub fn start_in_background(
        &self,
        id: Option<String>,
        line: &str,
        manner: Manner,
        is_exec: bool,
    ) -> Result<(Launched, Reply)> {
        let launched = self.create(id, line, manner, is_exec)?;
        let reply = super::call(&launched.folder, &super::line(line, None, None));
        let reply =
            reply.inspect_err(|error| drop(error.is::<Refusal>().then(|| discard(&launched.folder))))?;
        Ok((launched, reply))
    }
}

/// Stops a session and removes all of it, its worktree included.
pub fn discard(folder: &Folder) -> Result<()> {
    use fleetsh_shared::wire::ToHost;
    let mut link = if files::is_locked(&folder.lock()) { Some(super::Link::open(folder)?) } else { None };
    link.as_mut().and_then(|link| link.ask(&ToHost::Stop, drop)).transpose()?;
    crate::process::end_marked(crate::process::SESSION_MARK, &folder.id);
    if let Ok(session) = folder.load() {
        worktree::remove(&folder.store, &session.spec)?;
        workspace::forget(&session.spec);
    }
    folder.remove()?;
    link.as_mut().map(|link| link.ask(&ToHost::Close, drop));
    Ok(())
}
