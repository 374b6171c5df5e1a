//! Turning an agent's running totals into what has been spent since the last report.

use super::Reporter;
use fleetsh_shared::model::{AgentEvent, Usage};

#[derive(Debug, Default)]
pub struct Tally(Usage);

impl Tally {
    /// A resumed conversation brings totals that were counted by an earlier process.
    pub fn starting_at(baseline: Usage) -> Self {
        Self(baseline)
    }

    pub fn total(&self) -> Usage {
        self.0
    }

    /// Totals come from several sources, so one that lags behind is no refund.
    pub fn advance(&mut self, total: Usage, reporter: &Reporter) {
        let gained = total.since(&self.0);
        let is_first_cost = gained.cost_usd.is_some() && self.0.cost_usd.is_none();
        if gained.tokens() > 0 || gained.cost_usd > Some(Default::default()) || is_first_cost {
            self.0 += gained;
            reporter.event(AgentEvent::Spent(gained));
        }
    }
}
