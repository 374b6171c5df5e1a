//! What sessions on one login share: its plan's windows, and a rate limit that one of them has met.

use crate::{
    process::Environment,
    settings::profile::Profile,
    store::{
        Store,
        files::{self, Durability},
    },
};
use anyhow::Result;
use chrono::{Local, Utc};
use fleetsh_shared::{
    fleet::Account,
    model::{Plan, PlanWindow, Span, Time},
    session::Options,
    text::{cell, fingerprint, one_line},
};

const PLANS: &str = "plans";
const RATE_LIMITS: &str = "rate-limits";
const BAR_CELLS: usize = 10;

/// The name of an account's files.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct AccountKey(String);

impl AccountKey {
    /// Of an API key, only whether there is one counts.
    pub fn of(agent: &str, profile: &Profile, options: &Options, environment: &Environment) -> Self {
        let keys = profile.login.keys.iter().filter(|name| environment.get_os(name).is_some());
        let places = profile.login.accounts.iter().filter_map(|name| environment.get(name));
        let parts: Vec<&str> = [agent]
            .into_iter()
            .chain(options.settings.as_deref())
            .chain(keys.map(String::as_str))
            .chain(places)
            .collect();
        Self(format!("{:x}", fingerprint(parts.join("\n"))))
    }

    /// A file that cannot be read says nothing, and the session finds out for itself.
    pub fn read(&self, store: &Store) -> Account {
        let limit = std::fs::read(store.state.join(RATE_LIMITS).join(&self.0)).unwrap_or_default();
        Account {
            plan: files::read_stored(&store.state.join(PLANS).join(&self.0)).unwrap_or_default(),
            rate_limited_until: serde_json::from_slice(&limit).ok(),
        }
    }

    pub fn write_plan(&self, store: &Store, plan: &Plan) -> Result<()> {
        files::write_stored(&store.folder(PLANS)?.join(&self.0), plan, Durability::Cached)
    }

    pub fn write_rate_limit(&self, store: &Store, until: Time) -> Result<()> {
        files::replace(
            &store.folder(RATE_LIMITS)?.join(&self.0),
            &serde_json::to_vec(&until)?,
            Durability::Cached,
        )
    }
}

/// Every plan that has a window still open, with those windows alone.
pub fn current_plans(store: &Store) -> Vec<Plan> {
    let paths = files::paths_in(&store.state.join(PLANS));
    let stored = paths.iter().filter_map(|path| files::read_stored::<Plan>(path).ok()?);
    let mut plans: Vec<Plan> = stored
        .map(|plan| Plan { windows: plan.current(Utc::now()).cloned().collect(), ..plan })
        .filter(|plan| !plan.windows.is_empty())
        .collect();
    plans.sort_by(|a, b| a.agent.cmp(&b.agent));
    plans
}

pub fn describe(plan: &Plan) -> String {
    let now = Utc::now();
    let width = plan.windows.iter().map(|window| window.name.len()).max().unwrap_or(0);
    let line = |window: &PlanWindow| {
        let full = (usize::from(window.used_percent) * BAR_CELLS / 100).min(BAR_CELLS);
        let left = Span::between(now, window.resets_at);
        let form = if left < Span::days(1) { "%H:%M" } else { "%b %-d %H:%M" };
        format!(
            "  {} {}{} {:>3}%  resets {}\n",
            cell(&one_line(&window.name), width),
            "█".repeat(full),
            "░".repeat(BAR_CELLS - full),
            window.used_percent,
            window.resets_at.with_timezone(&Local).format(form),
        )
    };
    let windows: String = plan.windows.iter().map(line).collect();
    format!("Plan of {}, {} ago\n{windows}", one_line(&plan.agent), Span::between(plan.seen_at, now).rough())
}
