//! Making a new session.

use super::SessionFlags;
use crate::{
    delivery::{forge, landing_target},
    fleet,
    id::new_id,
    process::{self, ExecContext, current_folder},
    settings::{
        Settings,
        profile::Profile,
        trust::{self, Trust},
    },
    store::{Mark, SessionDir, Store, files},
    workspace::{
        Git, Workspace,
        worktree::{self, Worktree},
    },
};
use anyhow::{Context, Result, anyhow};
use chrono::Utc;
use fleetsh_shared::{
    command::{Line, Verb},
    format::{
        Row,
        wire::{Reply, ToHost},
        workspace::Source,
    },
    goal::command::GoalCommand,
    model::{Refusal, Route, SessionId},
    session::{Options, Spec, name},
    tasks::{command::LoopCommand, remind},
    text::one_line,
    verify::project::Nowhere,
};
use std::{fs::File, path::Path};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LaunchMode {
    Interactive,
    Headless,
    Background,
    Scheduled,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SessionKind {
    WithAgent,
    /// It is for one command, as with `--exec`.
    CommandOnly,
}

#[derive(Debug, Clone)]
pub struct Launcher {
    pub store: Store,
    pub flags: SessionFlags,
    pub context: ExecContext,
    /// With `--trust`: the project's settings as they were when it was given.
    pub trusted_digest: Option<String>,
}

pub struct Launched {
    pub folder: SessionDir,
    /// Something that the user should know.
    pub note: Option<String>,
    /// To be held until the session has had its first line.
    pub starting: File,
    /// Makes the next launch wait until this session can be seen at work in its checkout.
    _launch_lock: Option<File>,
}

enum Checkout {
    /// The user's own, with the lock on launches if another launch could want it too.
    Shared(Option<File>),
    Worktree {
        /// `None` if it was asked for.
        why: Option<String>,
        source: Source,
    },
}

fn gives_an_agent_work(line: &str) -> bool {
    match Line::parse(line) {
        Line::Prompt(text) => remind::in_plain_line(text).is_none(),
        Line::Slash(Verb::Goal, argument) => {
            matches!(GoalCommand::parse(argument, &Nowhere), Ok(GoalCommand::Set { terms, .. }) if terms.run.is_none())
        }
        Line::Slash(Verb::Loop, argument) => match LoopCommand::parse(argument, Utc::now()) {
            Ok(LoopCommand::Add(task)) => task.line.is_empty() || gives_an_agent_work(&task.line),
            _ => false,
        },
        Line::Slash(Verb::Bg, rest) => gives_an_agent_work(rest),
        // A watcher is there to see the user's own files.
        _ => false,
    }
}

impl Launcher {
    pub fn here(store: &Store, mut flags: SessionFlags) -> Result<Self> {
        // A name can pass to another session.
        for after in &mut flags.after {
            *after = fleet::find_at_once(store, after).context("--after")?.id.to_string();
        }
        let cwd = current_folder()?;
        let context = ExecContext::inherited(&cwd).with([("PWD", &cwd)]);
        Self { store: store.clone(), flags: SessionFlags::default(), context, trusted_digest: None }
            .with_flags(flags)
    }

    /// With more flags, which win over its own.
    pub fn with_flags(&self, flags: SessionFlags) -> Result<Self> {
        if flags.trust {
            process::refuse_worker(None, "trust a folder")?;
        }
        let cwd = &self.context.cwd;
        let trusted_digest = flags.trust.then(|| trust::digest(&trust::project_root(cwd, Path::new("/"))));
        Ok(Self {
            flags: flags.with_full_paths(cwd)?.or(self.flags.clone()),
            trusted_digest: self.trusted_digest.clone().or(trusted_digest),
            ..self.clone()
        })
    }

    pub fn trust(&self) -> Result<Trust> {
        trust::check(&self.store, &self.context.cwd, self.trusted_digest.as_deref())
    }

    pub fn require_trust(&self) -> Result<()> {
        self.trust()?.obstacle(&self.context.cwd).map_or(Ok(()), |why| Err(Refusal::cannot(why).into()))
    }

    pub fn settings(&self) -> Result<Settings> {
        Settings::load(&self.store, self.trust()?.project())
    }

    /// The settings, and the session's agent, once the flags are known to suit it.
    pub fn check(&self) -> Result<(Settings, Option<String>)> {
        let settings = self.settings()?;
        let Some(name) = self.flags.agent.as_deref().or(settings.default_agent(&self.context)) else {
            Profile::default().check_options("(none is installed)", &self.flags.options())?;
            return Ok((settings, None));
        };
        let (name, profile) = settings.profile(name).map_err(|error| Refusal::usage(error.to_string()))?;
        profile.check_options(name, &self.flags.options())?;
        let name = name.to_owned();
        for fallback in &self.flags.fallback {
            let refusal = |error: anyhow::Error| Refusal::usage(format!("--fallback {fallback}: {error}"));
            let options = Options { model: None, effort: None, ..self.flags.options() };
            let profile = settings.installed(Some(fallback), &self.context).map_err(refusal)?;
            profile.check_options(fallback, &options).map_err(|error| refusal(error.into()))?;
        }
        Ok((settings, Some(name)))
    }

    pub fn create(&self, line: &str, mode: LaunchMode, kind: SessionKind) -> Result<Launched> {
        fleet::refuse_agents(&self.store, std::process::id(), "start sessions")?;
        self.create_with_id(new_id().into(), line, mode, kind, |_| Ok(()))
    }

    /// `label` is given the draft, so that no listing sees the session without what it adds.
    pub fn create_with_id(
        &self,
        id: SessionId,
        line: &str,
        mode: LaunchMode,
        kind: SessionKind,
        label: impl FnOnce(&SessionDir) -> Result<()>,
    ) -> Result<Launched> {
        let (settings, agent) = self.check()?;
        let mut spec = Spec {
            id,
            name: self.flags.name.as_deref().map_or_else(|| Ok("session".to_owned()), name::checked)?,
            named: self.flags.name.is_some(),
            agent: if kind == SessionKind::WithAgent { agent } else { None },
            cwd: self.context.cwd.to_str().context("The folder's name is not valid UTF-8")?.to_owned(),
            created: Utc::now(),
            background: matches!(mode, LaunchMode::Background | LaunchMode::Scheduled),
            headless: mode == LaunchMode::Headless,
            path: self.context.environment.get("PATH").unwrap_or_default().to_owned(),
            options: self.flags.options(),
            trusted_digest: self.trusted_digest.clone(),
            worktree: None,
        };
        if spec.options.mode.is_none() {
            spec.options.mode = settings.mode_for(spec.agent.as_deref())?;
        }
        let checkout = self.choose_checkout(line, mode)?;
        let (draft, _draft_lock) = SessionDir::draft(&self.store, &spec.id)?;
        label(&draft)?;
        let (note, _launch_lock) = match checkout {
            Checkout::Shared(lock) => (None, lock),
            Checkout::Worktree { why, source } => {
                // Checking files out can run the repository's own filters.
                self.require_trust()
                    .and_then(|()| {
                        worktree::create(&draft, &mut spec, source, &settings.worktree, &self.context)
                    })
                    .and_then(|()| self.check_route(&draft))
                    .inspect_err(|_| drop(draft.remove()))?;
                let way_back = match spec.options.route {
                    None => format!(
                        "`fleetsh merge {0}` brings its work back, and `land {0}` commits it",
                        spec.id
                    ),
                    Some(Route::Land) => "Its work lands when it is done".to_owned(),
                    Some(_) => "Its work goes into a pull request when it is done".to_owned(),
                };
                let start = why.map_or("This".to_owned(), |why| format!("{why}, so this"));
                (Some(format!("{start} session has its own worktree. {way_back}.")), None)
            }
        };
        let starting = draft.begin_start()?;
        Ok(Launched { folder: draft.publish(spec, &self.context.environment)?, note, starting, _launch_lock })
    }

    /// What would keep the work from being delivered is told now, and not in the morning.
    fn check_route(&self, draft: &SessionDir) -> Result<()> {
        let (Some(route), Some(worktree)) = (self.flags.options().route, Worktree::stored(draft)?) else {
            return Ok(());
        };
        let no_branch = "--land and --pr need a branch, and the session would start from none";
        let checked = worktree.target(None).map_err(|_| anyhow!(no_branch)).and_then(|branch| match route {
            Route::Land => landing_target(&worktree, None).map(drop),
            _ => forge::check_access(&self.context, &branch.name),
        });
        checked.inspect_err(|_| drop(worktree.delete()))
    }

    fn choose_checkout(&self, line: &str, mode: LaunchMode) -> Result<Checkout> {
        let follows_a_worktree = !self.flags.no_worktree
            && self.flags.after.iter().any(|id| self.store.session(id).row().checkout.is_some());
        if self.flags.worktree
            || self.flags.base.is_some()
            || self.flags.land
            || self.flags.pr
            || follows_a_worktree
        {
            let source = self.flags.base.clone().map_or(Source::Checkout, Source::Base);
            return Ok(Checkout::Worktree { why: None, source });
        }
        let may_need_worktree = matches!(mode, LaunchMode::Background | LaunchMode::Scheduled)
            && !self.flags.no_worktree
            && gives_an_agent_work(line)
            && self.trust()?.project().is_some();
        let Some(git) = may_need_worktree.then(|| Git::find(&self.context.cwd)).flatten() else {
            return Ok(Checkout::Shared(None));
        };
        if mode == LaunchMode::Scheduled {
            return Ok(Checkout::Worktree {
                why: Some("This is a scheduled run".to_owned()),
                source: Source::Checkout,
            });
        }
        let lock = files::lock(&self.store.folder("locks")?.join("launch"))?;
        let works_here = |row: &Row| {
            let is_busy = row.pending && row.pid.is_some() && (row.has_agent || row.goal.is_some());
            is_busy
                && !self.flags.after.contains(&row.id.to_string())
                && row.checkout.is_none()
                && Path::new(&row.cwd).starts_with(&git.top)
        };
        Ok(match fleet::list(&self.store).into_iter().find(works_here) {
            Some(row) => Checkout::Worktree {
                why: Some(format!("{} is at work in this checkout", one_line(&row.name))),
                source: Source::FollowedCheckout,
            },
            None => Checkout::Shared(Some(lock)),
        })
    }
}

impl Launched {
    pub fn send_first_line(&self, line: &str) -> Result<Reply> {
        self.send_first(&super::line(line, None, None))
    }

    /// A session whose first line is refused is not left behind.
    pub fn send_first(&self, line: &ToHost) -> Result<Reply> {
        let reply = super::call(&self.folder, line);
        if reply.as_ref().is_err_and(anyhow::Error::is::<Refusal>) {
            // The refusal is the error that the user needs to see.
            let _ = super::discard(&self.folder);
        }
        reply
    }
}

/// Readies a finished session for a new host. The caller holds its lock.
pub(super) fn take_up_again(folder: &SessionDir) -> Result<()> {
    if folder.has_mark(Mark::Idle) {
        folder.leave_schedule()?;
    }
    // One of format 1 is migrated here, so that its host can watch it. Any trouble is for that host to tell.
    let _ = Worktree::open(folder);
    let Some(mut given_up) = Worktree::stored(folder)?.filter(|worktree| !worktree.exists()) else {
        return Ok(());
    };
    let session = folder.load()?;
    let spec = &session.spec;
    let environment = folder.launch_environment(spec)?;
    let launcher = Launcher {
        store: folder.store.clone(),
        flags: SessionFlags::default(),
        context: ExecContext { cwd: spec.home().into(), environment },
        trusted_digest: spec.trusted_digest.clone(),
    };
    launcher.require_trust()?;
    let settings = Settings::load(&folder.store, launcher.trust()?.project())?;
    worktree::restore(&mut given_up, spec, &settings.worktree, &launcher.context)?;
    // More work is guarded from here on, before it can land.
    let workspace = Workspace::of(folder, spec);
    session.goal().map_or(Ok(()), |goal| workspace.prepare(&goal.terms().criteria, &settings.verifiers()))
}
