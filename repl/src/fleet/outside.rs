//! Sessions that fleetsh did not start. It shows them and can copy them, and never controls one.

use crate::{
    driver::own_sessions::{self, Live, Past, Wanted},
    process::{self, ExecContext, SESSION_MARK},
    settings::{Settings, profile::DEFAULT_AGENTS},
};
use fleetsh_shared::{
    format::{Row, StandsFor},
    model::{Reason, Span, Status, Time},
};
use std::collections::HashSet;

/// A process that started this long after its session did has only got the same id.
const STARTS_WITHIN: Span = Span::seconds(10);

/// Several profiles can share one agent's files, and the plain one should have them.
fn found<T>(
    settings: &Settings,
    of: impl Fn(&crate::settings::profile::Profile) -> Vec<T>,
    id: fn(&T) -> &str,
) -> Vec<(String, T)> {
    let mut profiles: Vec<_> = settings.agents.iter().collect();
    profiles.sort_by_key(|(name, _)| !DEFAULT_AGENTS.contains(&name.as_str()));
    let mut seen = HashSet::new();
    let all =
        profiles.into_iter().flat_map(|(name, profile)| of(profile).into_iter().map(|it| (name.clone(), it)));
    all.filter(|(_, it)| seen.insert(id(it).to_owned())).collect()
}

fn is_running_outside(live: &Live) -> bool {
    let started =
        process::start_time(live.pid).and_then(|seconds| Time::from_timestamp(seconds.cast_signed(), 0));
    started.is_some_and(|at| at <= live.started + STARTS_WITHIN)
        && process::is_living(live.pid)
        && process::sessions_behind(live.pid, SESSION_MARK).is_empty()
}

pub fn rows(settings: &Settings) -> Vec<Row> {
    let context = ExecContext::inherited("/");
    let row = |(agent, live): (String, Live)| {
        let reason = match live.status {
            Status::Running => Reason::Working,
            Status::Blocked => Reason::NeedsPerson,
            _ => Reason::Idle,
        };
        let mut row = Row {
            last_response: format!("`fleetsh -r {:.8}` goes on from a copy of its conversation.", live.id),
            id: live.id.into(),
            name: live.name,
            agent,
            has_agent: true,
            cwd: live.cwd,
            created: live.started,
            status_since: live.updated,
            last_activity: live.updated,
            stands_for: Some(StandsFor::Outside),
            ..Row::default()
        };
        row.set_reason(reason, format!("outside: {}", live.detail));
        row
    };
    let all = found(settings, |profile| own_sessions::live(profile, &context), |live| &live.id);
    all.into_iter().filter(|(_, live)| is_running_outside(live)).map(row).collect()
}

/// Each with its agent, the latest first.
pub fn conversations(settings: &Settings, context: &ExecContext, wanted: Wanted) -> Vec<(String, Past)> {
    let mut all = found(settings, |profile| own_sessions::past(profile, context, wanted), |past| &past.id);
    all.sort_by_key(|(_, past)| std::cmp::Reverse(past.updated));
    all
}
