//! The sessions that a view knows of, on every host, in the order shown.

use crate::{
    format::{Row, StandsFor, review::Found, wire::Changes},
    model::{Group, Plan, SessionId, Status, Usd},
};
use std::{cmp::Reverse, collections::BTreeMap};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub host: Option<String>,
    pub id: SessionId,
}

impl Address {
    pub fn local(id: &str) -> Self {
        Self { host: None, id: id.into() }
    }

    pub fn key(&self) -> String {
        self.host.as_ref().map_or_else(|| self.id.to_string(), |host| format!("{host}:{}", self.id))
    }

    /// The arguments of `fleetsh` that apply `verb` to this session.
    pub fn arguments(&self, verb: &[&str], more: &[&str]) -> Vec<String> {
        let host = self.host.iter().map(|host| format!("--host={host}"));
        host.chain([verb, &["--", &self.id], more].concat().into_iter().map(str::to_owned)).collect()
    }
}

#[derive(Debug, Default)]
pub struct Fleet {
    entries: BTreeMap<Address, Row>,
    pub order: Vec<Address>,
    pub unreachable: BTreeMap<String, String>,
    pub filter: String,
    /// The text that was last searched for, and the sessions on this machine that hold it.
    pub searched: String,
    found: BTreeMap<SessionId, String>,
    /// The backlog whose tasks are shown in place of the sessions.
    opened: Option<Address>,
}

impl Fleet {
    pub fn row(&self, address: &Address) -> Option<&Row> {
        self.entries.get(address)
    }

    pub fn rows(&self) -> impl Iterator<Item = (&Address, &Row)> {
        self.entries.iter()
    }

    pub fn opened(&self) -> Option<(&Address, &Row)> {
        let address = self.opened.as_ref()?;
        Some((address, self.row(address)?))
    }

    pub fn open(&mut self, backlog: Option<Address>) {
        self.opened = backlog;
        self.arrange();
    }

    /// Goes to the list that has this row.
    pub fn reveal(&mut self, address: &Address) {
        if self.order.contains(address) {
            return;
        }
        let Some(row) = self.row(address) else { return };
        self.open(row.backlog.as_deref().map(|id| Address { host: address.host.clone(), id: id.into() }));
    }

    /// Whether the row belongs in the list that is open. A filter looks inside backlogs too.
    fn is_listed(&self, row: &Row) -> bool {
        match self.opened() {
            Some((backlog, _)) => row.backlog.as_deref() == Some(&*backlog.id) && row.host == backlog.host,
            None => row.backlog.is_none() || !self.filter.is_empty(),
        }
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.unreachable.clear();
        self.arrange();
    }

    /// Gives the sessions that have just stopped work, and so deserve a notification.
    pub fn apply(&mut self, host: Option<&str>, changes: Changes) -> Vec<Row> {
        let address = |id: SessionId| Address { host: host.map(str::to_owned), id };
        let mut moved = !changes.removed.is_empty() || !self.filter.is_empty();
        let mut arrivals = Vec::new();
        if let Some(host) = host {
            self.unreachable.remove(host);
        }
        for id in changes.removed {
            self.entries.remove(&address(id));
        }
        for (_, mut row) in changes.rows {
            row.host = host.map(str::to_owned);
            let old = self.row(&address(row.id.clone()));
            moved |= old.is_none_or(|old| rank(old) != rank(&row) || old.backlog != row.backlog);
            if old.is_some_and(|old| old.status.is_at_work())
                && !row.status.is_at_work()
                && row.status != Status::Stopped
                && row.backlog.is_none()
                && !row.is_outside()
            {
                arrivals.push(row.clone());
            }
            self.entries.insert(address(row.id.clone()), row);
        }
        if moved {
            self.arrange();
        }
        arrivals
    }

    /// Its rows go too: nothing is known of them, and none may say that it is running.
    pub fn lose(&mut self, host: &str, why: &str) {
        self.entries.retain(|address, _| address.host.as_deref() != Some(host));
        self.unreachable.insert(host.to_owned(), why.to_owned());
        self.arrange();
    }

    pub fn set_found(&mut self, text: String, found: Vec<Found>) {
        (self.searched, self.found) = (text, found.into_iter().map(|it| (it.id, it.excerpt)).collect());
        self.arrange();
    }

    /// Where its transcript holds the filter. While that is typed on, the last search still narrows the list.
    pub fn excerpt(&self, address: &Address) -> Option<&str> {
        let is_current = address.host.is_none() && self.filter.trim().starts_with(&self.searched);
        if is_current { self.found.get(&address.id).map(String::as_str) } else { None }
    }

    pub fn arrange(&mut self) {
        let filter = self.filter.to_lowercase();
        let matches = |row: &Row| {
            let goal = row.goal.as_ref().map_or("", |goal| &goal.condition);
            let fields = [
                &*row.id,
                &row.name,
                &row.agent,
                row.home(),
                row.status.name(),
                &row.detail,
                goal,
                row.host.as_deref().unwrap_or(""),
            ];
            filter
                .split_whitespace()
                .all(|word| fields.iter().any(|field| field.to_lowercase().contains(word)))
        };
        let mut shown: Vec<_> = self
            .rows()
            .filter(|(address, row)| {
                self.is_listed(row) && (filter.is_empty() || matches(row) || self.excerpt(address).is_some())
            })
            .map(|(address, row)| (rank(row), address))
            .collect();
        shown.sort_unstable();
        self.order = shown.into_iter().map(|(_, address)| address.clone()).collect();
    }

    pub fn counts(&self) -> [usize; 3] {
        let mut counts = [0; 3];
        for (_, row) in self.rows().filter(|(_, row)| self.is_listed(row)) {
            counts[row.group() as usize] += 1;
        }
        counts
    }

    pub fn spend(&self) -> Option<Usd> {
        self.rows()
            .filter(|(_, row)| row.backlog.is_none())
            .filter_map(|(_, row)| row.usage.cost_usd)
            .reduce(|total, cost| total + cost)
    }

    /// The latest figures for each agent.
    pub fn plans(&self) -> impl Iterator<Item = &Plan> {
        let mut latest: BTreeMap<&str, &Plan> = BTreeMap::new();
        for plan in self.rows().filter_map(|(_, row)| row.plan.as_ref()) {
            let known = latest.entry(&plan.agent).or_insert(plan);
            if known.seen_at < plan.seen_at {
                *known = plan;
            }
        }
        latest.into_values()
    }

    pub fn longest_blocked(&self) -> Option<&Address> {
        self.rows()
            .filter(|(_, row)| row.group() == Group::Blocked)
            .min_by_key(|(_, row)| (!row.is_session(), row.status_since))
            .map(|(address, _)| address)
    }
}

/// The longest blocked come first, and the latest done. Running rows keep still under the cursor.
pub fn rank(row: &Row) -> (Group, Reverse<bool>, i64) {
    let since = row.status_since.timestamp_millis();
    let place = match row.group() {
        _ if let Some(StandsFor::Task { position }) = row.stands_for => i64::MAX / 2 + i64::from(position),
        Group::Blocked => since,
        Group::Running => row.created.timestamp_millis(),
        Group::Done => -since,
    };
    (row.group(), Reverse(row.pinned), place)
}
