//! The host's answers to the engine's questions: settings, trust and the rest of the fleet.

use crate::{
    fleet::{FleetOnDisk, accounts::AccountKey, ledger},
    process::{ExecContext, WORKER_MARK},
    settings::{
        Settings,
        profile::{DriverKind, Profile, SHARED_LOOP_FOLDER},
        trust,
    },
    store::{Secrets, SessionDir, files},
    verify::{ProjectOnDisk, Site},
    workspace::{Workspace, turns::Turns, worktree},
};
use anyhow::{Result, bail};
use bytesize::ByteSize;
use chrono::{Local, NaiveDateTime};
use fleetsh_shared::{
    fleet::Fleet,
    format::ledger::Entry,
    model::{Plan, Refusal, SessionId, Span, Spender, Time, Usage, Usd},
    session::{Candidate, Options, Policy, Spec, World},
    tasks::{cron::Cron, remind},
    verify::project::Project,
};
use std::path::{Path, PathBuf};

const MAX_LOOP_FILE: ByteSize = ByteSize::kib(64);
const LISTED_FILES: usize = 100;

pub struct HostWorld {
    pub context: ExecContext,
    /// The same environment in the user's own folder, whose settings and scripts are the trusted ones.
    pub home: ExecContext,
    pub settings: Settings,
    folder: SessionDir,
    agent: Option<String>,
    policy: Policy,
    project: Option<PathBuf>,
    fleet: FleetOnDisk,
    /// A scheduled run or a backlog's task is rarely spoken to again, so its agent does not stay awake.
    is_unattended: bool,
}

impl HostWorld {
    pub fn new(folder: &SessionDir, context: ExecContext, spec: &Spec) -> Self {
        let mut world = Self {
            home: context.in_folder(spec.home()),
            context,
            settings: Settings::default(),
            fleet: FleetOnDisk::new(folder),
            folder: folder.clone(),
            agent: None,
            policy: Policy::default(),
            project: None,
            is_unattended: folder.schedule().is_some() || folder.backlog().is_some(),
        };
        world.reload(spec);
        world
    }

    /// If the settings cannot be read or are no longer trusted, the last good ones stay, and new work is refused.
    pub fn reload(&mut self, spec: &Spec) {
        let obstacle = self.load_settings(spec).unwrap_or_else(|error| Some(format!("{error:#}")));
        self.agent =
            spec.agent.clone().or_else(|| self.settings.default_agent(&self.context).map(str::to_owned));
        self.policy = Policy { obstacle, ..self.settings.policy(self.agent(), &self.context) };
        if self.is_unattended {
            self.policy.sleep_after = Span::ZERO;
        }
        let name = &self.policy.agent_name;
        self.fleet.set_account(name, self.account_key(name, &spec.options));
    }

    fn account_key(&self, agent: &str, options: &Options) -> AccountKey {
        let profile = self.settings.agents.get(agent);
        profile.map(|it| AccountKey::of(agent, it, options, &self.context.environment)).unwrap_or_default()
    }

    pub fn plan(&self) -> Option<&Plan> {
        self.fleet.plan()
    }

    /// Gives why the folder is not trusted, if it is not.
    fn load_settings(&mut self, spec: &Spec) -> Result<Option<String>> {
        if let Some(cause) = worktree::trouble(spec) {
            bail!(cause);
        }
        let trust = trust::check_session(&self.folder.store, spec)?;
        let settings = Settings::load(&self.folder.store, trust.project())?;
        if trust.project().is_some() || self.project.is_none() {
            self.settings = settings;
            self.project = trust.project().map(Path::to_owned);
        }
        Ok(trust.obstacle(&self.home.cwd))
    }

    /// Fails unless the settings were read, and are still the ones that the user trusted.
    pub fn ensure_usable(&self, spec: &Spec) -> Result<()> {
        if let (Some(obstacle), None) = (&self.policy.obstacle, &self.project) {
            bail!("{obstacle}");
        }
        match trust::check_session(&self.folder.store, spec)?.obstacle(&self.home.cwd) {
            Some(obstacle) => bail!(obstacle),
            None => Ok(()),
        }
    }

    /// A project that was trusted only for where it lies may have gained settings since the last line.
    pub fn ensure_trusted(&self, spec: &Spec) -> Result<()> {
        let trust = trust::check_session(&self.folder.store, spec)?;
        match trust.obstacle(&self.home.cwd) {
            Some(obstacle) if trust == trust::Trust::Missing => bail!(obstacle),
            _ => Ok(()),
        }
    }

    /// The session's agent, or the one that its first prompt would get.
    pub fn agent(&self) -> Option<&str> {
        self.agent.as_deref()
    }

    /// For an agent, or a command that does a goal's work.
    pub fn worker_context(&self, spec: &Spec) -> ExecContext {
        self.context.with([(WORKER_MARK, &*spec.id)])
    }

    pub fn installed_profile(&self) -> Result<&Profile> {
        self.settings.installed(self.agent(), &self.context)
    }

    pub fn profile_of(&self, spec: &Spec) -> Option<&Profile> {
        self.settings.agents.get(spec.agent.as_ref()?)
    }

    pub fn has_own_screen(&self, spec: &Spec) -> bool {
        self.profile_of(spec).is_some_and(|profile| profile.driver == DriverKind::Terminal)
    }

    pub fn site<'a>(&'a self, workspace: Workspace, options: &'a Options) -> Site<'a> {
        Site {
            workspace,
            context: &self.context,
            home: &self.home,
            settings: &self.settings,
            agent: self.agent(),
            options,
        }
    }

    pub fn tell_backlog(&mut self, total: Usd) -> Result<()> {
        self.fleet.backlog.as_mut().map_or(Ok(()), |backlog| backlog.note_spent(total))
    }

    /// `worker` is the session's agent at the time.
    pub fn enter_in_ledger(&self, spec: &Spec, worker: &str, usage: Usage, by: Spender) -> Result<()> {
        if usage == Usage::default() {
            return Ok(());
        }
        let by_judge = by == Spender::Judge;
        let judge = if by_judge { self.settings.judge.agent.as_deref() } else { None };
        let agent = judge.unwrap_or(worker).to_owned();
        ledger::add(
            &self.folder.store,
            &Entry {
                session: spec.id.clone(),
                name: spec.name.clone(),
                agent,
                by_judge,
                usage,
                at: Some(chrono::Utc::now()),
            },
        )
    }
}

impl World for HostWorld {
    fn policy(&self) -> &Policy {
        &self.policy
    }

    fn has_inherited_conversation(&self) -> bool {
        Turns::of(&self.folder, "").resumption().is_some()
    }

    fn fleet(&mut self) -> &mut dyn Fleet {
        &mut self.fleet
    }

    fn candidate(&self, name: &str, options: &Options) -> Result<Candidate, Refusal> {
        let (name, profile) =
            self.settings.profile(name).map_err(|error| Refusal::usage(error.to_string()))?;
        profile.check_options(name, options)?;
        if !profile.abilities().reports_cost && self.fleet.backlog.as_ref().is_some_and(|it| it.has_budget())
        {
            return Err(Refusal::cannot(format!(
                "{name} reports no cost, so the backlog's budget cannot be enforced."
            )));
        }
        Ok(Candidate {
            policy: Policy {
                obstacle: self.policy.obstacle.clone(),
                ..self.settings.policy(Some(name), &self.context)
            },
            account: self.account_key(name, options).read(&self.folder.store),
        })
    }

    fn switch_agent(&mut self, spec: &Spec) {
        self.reload(spec);
    }

    fn claim_name(&self, name: &str, session: &SessionId) -> bool {
        // The runs of one schedule are meant to share a name.
        self.is_unattended || self.folder.store.claim_name(name, session)
    }

    fn without_secrets(&self, text: &str) -> String {
        Secrets::of(&self.context.environment).hide(text).into_owned()
    }

    fn project(&self) -> Box<dyn Project + '_> {
        Box::new(ProjectOnDisk::new(&self.context, &self.home.cwd, &self.settings))
    }

    fn loop_file(&self) -> Result<Option<String>, String> {
        let in_project =
            self.project.iter().flat_map(|root| [root.join(".fleetsh"), root.join(SHARED_LOOP_FOLDER)]);
        for folder in in_project
            .chain([self.folder.store.config.clone(), self.folder.store.home.join(SHARED_LOOP_FOLDER)])
        {
            let path = folder.join("loop.md");
            let text = files::read_text_up_to(&path, MAX_LOOP_FILE)
                .map_err(|error| format!("{error:#}"))?
                .unwrap_or_default();
            if text.contains('\0') {
                return Err(format!("{} is not UTF-8 text.", path.display()));
            }
            if !text.trim().is_empty() {
                return Ok(Some(text.trim().replace("\r\n", "\n").replace('\r', "\n")));
            }
        }
        Ok(None)
    }

    fn project_files(&self) -> Vec<String> {
        let paths = files::paths_in(&self.context.cwd);
        paths
            .iter()
            .filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned()))
            .take(LISTED_FILES)
            .collect()
    }

    fn reminder<'a>(&self, argument: &'a str, now: Time) -> Result<(Time, &'a str), Refusal> {
        remind::parse(argument, &now.with_timezone(&Local))
    }

    fn next_time(&self, cron: &Cron, now: Time) -> Option<Time> {
        cron.next_after(&now.with_timezone(&Local))
    }

    fn local_time(&self, at: Time) -> NaiveDateTime {
        at.with_timezone(&Local).naive_local()
    }
}
