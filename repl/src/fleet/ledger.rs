//! What every session has spent: one append-only file a local day. It outlives the sessions.

use super::accounts;
use crate::store::{Store, files};
use anyhow::Result;
use chrono::{Days, Local, NaiveDate};
use fleetsh_shared::{
    format::ledger::Entry,
    model::{Plan, SessionId, Time, Usage, Usd},
    text::{cell, one_line},
};
use serde::Serialize;
use std::{collections::BTreeMap, path::PathBuf};

fn file_of(store: &Store, day: NaiveDate) -> PathBuf {
    store.state.join("ledger").join(format!("{day}.jsonl"))
}

pub fn add(store: &Store, entry: &Entry) -> Result<()> {
    store.folder("ledger")?;
    files::append_stored(&file_of(store, Local::now().date_naive()), entry, files::Durability::Cached)
}

pub fn spent_since(store: &Store, since: Time) -> Result<Usage> {
    let (first, mut total) = (file_of(store, since.with_timezone(&Local).date_naive()), Usage::default());
    for day in files::paths_in(&store.state.join("ledger")).iter().filter(|path| **path >= first) {
        files::read_appended(day, &mut 0, |entry: Entry| {
            if entry.at.is_none_or(|at| at >= since) {
                total += entry.usage
            }
        })?;
    }
    Ok(total)
}

/// Today's total, read only as far as it has grown.
#[derive(Debug, Default)]
pub struct Today {
    day: NaiveDate,
    offset: u64,
    total: Usd,
}

impl Today {
    pub fn total(&mut self, store: &Store) -> Result<Usd> {
        let day = Local::now().date_naive();
        if self.day != day {
            *self = Self { day, ..Self::default() };
        }
        files::read_appended(&file_of(store, day), &mut self.offset, |entry: Entry| {
            self.total = self.total + entry.usage.cost_usd.unwrap_or_default()
        })?;
        Ok(self.total)
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    total: Usage,
    judges: Usage,
    by_day: BTreeMap<NaiveDate, Usage>,
    by_agent: BTreeMap<String, Usage>,
    by_session: BTreeMap<SessionId, Usage>,
    plans: Vec<Plan>,
    #[serde(skip)]
    names: BTreeMap<SessionId, String>,
}

impl Report {
    pub fn of_last(store: &Store, days: u16) -> Result<Self> {
        let mut report = Self { plans: accounts::current_plans(store), ..Self::default() };
        for day in (0..days)
            .rev()
            .filter_map(|back| Local::now().date_naive().checked_sub_days(Days::new(back.into())))
        {
            files::read_appended(&file_of(store, day), &mut 0, |entry: Entry| {
                report.total += entry.usage;
                report.judges += if entry.by_judge { entry.usage } else { Usage::default() };
                *report.by_day.entry(day).or_default() += entry.usage;
                *report.by_agent.entry(entry.agent).or_default() += entry.usage;
                *report.by_session.entry(entry.session.clone()).or_default() += entry.usage;
                report.names.insert(entry.session, entry.name);
            })?;
        }
        Ok(report)
    }

    pub fn text(&self) -> String {
        let mut text: String = self.plans.iter().map(accounts::describe).collect();
        if self.by_day.is_empty() {
            return text + "The fleet has spent nothing lately.";
        }
        let line = |label: &str, usage: &Usage| {
            let cost = usage.cost_usd.map_or("unknown".to_owned(), |cost| cost.to_string());
            format!("  {} {cost:>8} {:>11} tokens\n", cell(&one_line(label), 30), usage.tokens())
        };
        let mut sessions: Vec<_> = self.by_session.iter().collect();
        sessions.sort_by_key(|(_, usage)| std::cmp::Reverse((usage.cost_usd, usage.tokens())));
        text += "By day\n";
        text.extend(self.by_day.iter().map(|(day, usage)| line(&day.to_string(), usage)));
        text += "By agent\n";
        text.extend(self.by_agent.iter().map(|(agent, usage)| line(agent, usage)));
        text += if sessions.len() > 10 { "By session, the ten that spent most\n" } else { "By session\n" };
        text.extend(
            sessions.iter().take(10).map(|(id, usage)| line(&format!("{id} {}", self.names[*id]), usage)),
        );
        format!(
            "{text}In all\n{}{}",
            line("workers and judges", &self.total),
            line("judges alone", &self.judges).trim_end()
        )
    }
}
