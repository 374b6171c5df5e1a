//! What a host sees of the other sessions, through the state directory.

use super::{ledger::Today, slots::Ticket};
use crate::{
    settings::Settings,
    store::{
        Store,
        files::{self, Durability},
    },
};
use anyhow::Result;
use fleetsh_shared::{
    fleet::{Fleet, FleetLimits, JoinError},
    model::{Time, Usd},
    text::fingerprint,
};

pub struct FleetOnDisk {
    store: Store,
    limits: FleetLimits,
    /// Sessions on the same agent share its rate limit through the file of this name.
    rate_limit_name: String,
    ticket: Option<Ticket>,
    today: Today,
}

impl FleetOnDisk {
    pub fn new(store: Store) -> Self {
        let limits = Settings::fleet_limits(&store).unwrap_or_default();
        Self { store, limits, rate_limit_name: String::new(), ticket: None, today: Today::default() }
    }

    pub fn set_agent(&mut self, agent: &str) {
        self.rate_limit_name = format!("{:x}", fingerprint(agent));
    }

    fn write_rate_limit(&self, until: Time) -> Result<()> {
        let path = self.store.folder("rate-limits")?.join(&self.rate_limit_name);
        files::replace(&path, &serde_json::to_vec(&until)?, Durability::Cached)
    }
}

impl Fleet for FleetOnDisk {
    /// They are read each time, so that a change holds for running sessions. While the file is
    /// unreadable, the last good ones stay.
    fn limits(&mut self) -> FleetLimits {
        self.limits = Settings::fleet_limits(&self.store).unwrap_or(self.limits);
        self.limits
    }

    fn spent_today(&mut self) -> Result<Usd, String> {
        self.today.total(&self.store).map_err(|error| format!("{error:#}"))
    }

    fn shared_rate_limit(&self) -> Option<Time> {
        let path = self.store.state.join("rate-limits").join(&self.rate_limit_name);
        serde_json::from_slice(&std::fs::read(path).ok()?).ok()
    }

    fn share_rate_limit(&mut self, until: Time) {
        // If this fails, the others find the limit for themselves.
        let _ = self.write_rate_limit(until);
    }

    fn join_queue(&mut self) -> Result<(), JoinError> {
        let ticket =
            Ticket::try_take(&self.store).map_err(|error| JoinError::Failed(format!("{error:#}")))?;
        self.ticket = Some(ticket.ok_or(JoinError::Contended)?);
        Ok(())
    }

    fn ahead_in_queue(&self) -> usize {
        self.ticket.as_ref().map_or(0, Ticket::ahead)
    }

    fn leave_queue(&mut self) {
        self.ticket = None;
    }
}
