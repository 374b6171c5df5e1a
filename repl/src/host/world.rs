//! The host's answers to the engine's questions: settings, trust and the fleet's limits.

use crate::{
    fleet::{ledger::Today, slots::Ticket},
    process::Place,
    settings::{Settings, trust},
    store::{Store, files},
};
use anyhow::Result;
use chrono::{Local, Utc};
use fleetsh_shared::{
    Refusal, Time,
    schedule::remind,
    session::{Hold, HoldKind, Policy, World, spec::Spec},
    span::Span,
    text::fingerprint,
};
use std::path::{Path, PathBuf};

const MAX_LOOP_FILE_BYTES: usize = 64 << 10;

pub struct Surroundings {
    pub store: Store,
    pub place: Place,
    pub settings: Settings,
    pub agent: Option<String>,
    /// The same environment in the user's own folder, whose settings and scripts are the trusted ones.
    pub home: Place,
    policy: Policy,
    project: Option<PathBuf>,
    /// With whether a turn has been started on it.
    ticket: Option<(Ticket, bool)>,
    today: Today,
}

impl Surroundings {
    pub fn new(store: Store, place: Place, spec: &Spec) -> Self {
        let home = Place { cwd: spec.home().into(), ..place.clone() };
        let (settings, policy, today) = (Settings::default(), Policy::default(), Today::default());
        Self { store, place, settings, agent: None, home, policy, project: None, ticket: None, today }
    }

    /// If the settings cannot be read or are no longer trusted, the last good ones stay, and new work is refused.
    pub fn reload(&mut self, spec: &Spec) {
        let read = || {
            let trust = trust::check(&self.store, &self.home.cwd, spec.trusted_digest.as_deref())?;
            anyhow::Ok((Settings::load(&self.store, trust.project())?, trust))
        };
        let obstacle = match read() {
            Ok((settings, trust)) => {
                if trust.project().is_some() || self.project.is_none() {
                    (self.settings, self.project) = (settings, trust.project().map(Path::to_owned));
                }
                trust.obstacle(&self.home.cwd)
            }
            Err(error) => Some(format!("{error:#}")),
        };
        self.agent =
            spec.agent.clone().or_else(|| self.settings.default_agent(&self.place).map(str::to_owned));
        self.policy = Policy { obstacle, ..self.settings.policy(self.agent.as_deref(), &self.place) };
    }

    /// Checked just before a judge or hook runs, since a worker may have rewritten it.
    pub fn ensure_usable(&self, spec: &Spec) -> Result<()> {
        if let Some(obstacle) = self.policy.obstacle.as_ref().filter(|_| self.project.is_none()) {
            anyhow::bail!("{obstacle}");
        }
        let trust = trust::check(&self.store, &self.home.cwd, spec.trusted_digest.as_deref())?;
        trust.obstacle(&self.home.cwd).map_or(Ok(()), |obstacle| anyhow::bail!(obstacle))
    }

    pub fn release_slot(&mut self) {
        self.ticket = None;
    }

    fn rate_limit_file(&self) -> PathBuf {
        self.store
            .state
            .join("rate-limits")
            .join(format!("{:x}", fingerprint(self.agent.as_deref().unwrap_or_default())))
    }

    fn queue(&mut self, most: usize) -> Result<bool> {
        // Going to the back for each turn is what makes the queue fair.
        self.ticket.take_if(|(_, is_used)| *is_used);
        let ticket =
            self.ticket.take().map_or_else(|| Ticket::take(&self.store), |(ticket, _)| Ok(ticket))?;
        let is_admitted = ticket.ahead() < most;
        self.ticket = Some((ticket, is_admitted));
        Ok(is_admitted)
    }
}

impl World for Surroundings {
    fn policy(&self) -> &Policy {
        &self.policy
    }

    fn is_program(&self, word: &str) -> bool {
        self.place.environment.find(word, &self.place.cwd).is_some()
    }

    fn admit(&mut self, uses_agent: bool) -> Result<(), Hold> {
        let now = Utc::now();
        let hold = |kind, why: String, until| Err(Hold { kind, why, until });
        // A limit that the user has just changed holds for sessions that are already running.
        if let Ok(fleet) = Settings::fleet_limits(&self.store) {
            self.settings.fleet = fleet;
        }
        if let Some(budget) = self
            .settings
            .fleet
            .daily_budget_usd
            .filter(|budget| uses_agent && self.today.total(&self.store) >= *budget)
        {
            return hold(
                HoldKind::Budget,
                format!("the daily budget of {budget} is spent"),
                now + Span::seconds(5),
            );
        }
        if let Some(until) = files::read_json::<Time>(&self.rate_limit_file())
            .ok()
            .flatten()
            .filter(|until| uses_agent && *until > now)
        {
            return hold(HoldKind::RateLimit, "rate limit".to_owned(), until);
        }
        match self.settings.fleet.max_running.map_or(Ok(true), |most| self.queue(most.get())) {
            Ok(true) => Ok(()),
            Ok(false) => hold(HoldKind::Slot, "a free slot".to_owned(), now + Span::millis(200)),
            Err(error) => hold(HoldKind::Slot, format!("a free slot ({error:#})"), now + Span::seconds(5)),
        }
    }

    fn share_rate_limit(&mut self, until: Time) {
        // If this fails, the others find the limit for themselves.
        let _ =
            self.store.folder("rate-limits").and_then(|_| files::write_json(&self.rate_limit_file(), &until));
    }

    fn loop_file(&self) -> Result<Option<String>, String> {
        let folders = self.project.iter().flat_map(|root| [root.join(".fleetsh"), root.join(".claude")]);
        for path in folders
            .chain([self.store.config.clone(), self.store.home.join(".claude")])
            .map(|folder| folder.join("loop.md"))
        {
            match files::read_text(&path).map_err(|error| format!("{error:#}"))? {
                Some(text) if text.len() > MAX_LOOP_FILE_BYTES => {
                    return Err(format!("{} is larger than 64 KiB.", path.display()));
                }
                Some(text) if text.contains('\0') => {
                    return Err(format!("{} is not UTF-8 text.", path.display()));
                }
                Some(text) if !text.trim().is_empty() => {
                    return Ok(Some(text.trim().replace("\r\n", "\n").replace('\r', "\n")));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn project_files(&self) -> Vec<String> {
        files::paths_in(&self.place.cwd)
            .iter()
            .filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned()))
            .take(100)
            .collect()
    }

    fn reminder<'a>(&self, argument: &'a str, now: Time) -> Result<(Time, &'a str), Refusal> {
        remind::parse(argument, &now.with_timezone(&Local))
    }
}
