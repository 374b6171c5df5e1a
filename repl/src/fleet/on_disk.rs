//! What a host sees of the other sessions, through the state directory.

use super::{accounts::AccountKey, ledger::Today, membership::Membership, slots::Ticket};
use crate::{
    settings::Settings,
    store::{SessionDir, Store},
};
use fleetsh_shared::{
    fleet::{Account, BacklogHold, Fleet, FleetLimits, JoinError},
    model::{Plan, PlanWindow, Time, Usd},
};

pub struct FleetOnDisk {
    store: Store,
    limits: FleetLimits,
    agent: String,
    account: AccountKey,
    /// As it was last read or written.
    plan: Option<Plan>,
    ticket: Option<Ticket>,
    today: Today,
    pub backlog: Option<Membership>,
}

impl FleetOnDisk {
    pub fn new(session: &SessionDir) -> Self {
        let store = session.store.clone();
        let limits = Settings::fleet_limits(&store).unwrap_or_default();
        Self {
            store,
            limits,
            agent: String::new(),
            account: AccountKey::default(),
            plan: None,
            ticket: None,
            today: Today::default(),
            backlog: Membership::of(session),
        }
    }

    pub fn set_account(&mut self, agent: &str, account: AccountKey) {
        self.plan = account.read(&self.store).plan;
        (self.agent, self.account) = (agent.to_owned(), account);
    }

    pub fn plan(&self) -> Option<&Plan> {
        self.plan.as_ref()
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

    fn account(&mut self) -> Account {
        let account = self.account.read(&self.store);
        self.plan.clone_from(&account.plan);
        account
    }

    fn share_plan(&mut self, windows: Vec<PlanWindow>, now: Time) {
        // If this fails, the others get the figures from their own agents.
        let _ =
            self.account.write_plan(&self.store, &Plan { agent: self.agent.clone(), seen_at: now, windows });
    }

    fn share_rate_limit(&mut self, until: Time) {
        // If this fails, the others find the limit for themselves.
        let _ = self.account.write_rate_limit(&self.store, until);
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

    fn backlog_hold(&mut self, spent: Usd) -> Option<BacklogHold> {
        self.backlog.as_mut()?.hold(spent)
    }

    fn take_job(&mut self) -> bool {
        self.backlog.as_mut().is_none_or(Membership::take_job)
    }

    fn leave_job(&mut self) {
        if let Some(backlog) = &mut self.backlog {
            backlog.leave_job();
        }
    }

    fn leave_queue(&mut self) {
        self.ticket = None;
    }
}
