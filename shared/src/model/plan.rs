//! How much of a subscription is used, by its vendor's own figures.

use super::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub agent: String,
    /// When the agent gave these figures.
    pub seen_at: Time,
    pub windows: Vec<PlanWindow>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PlanWindow {
    /// Its length, such as `5h`, and the model if it holds for only one.
    pub name: String,
    pub used_percent: u8,
    pub resets_at: Time,
}

impl Plan {
    /// A window that has reset says nothing about the next one.
    pub fn current(&self, now: Time) -> impl Iterator<Item = &PlanWindow> {
        self.windows.iter().filter(move |window| now < window.resets_at)
    }

    pub fn fullest(&self, now: Time) -> Option<&PlanWindow> {
        self.current(now).max_by_key(|window| window.used_percent)
    }

    /// When more than `percent` will be left in every window, unless that is so now.
    pub fn short_until(&self, percent: u8, now: Time) -> Option<Time> {
        let short = self.current(now).filter(|window| window.used_percent.saturating_add(percent) >= 100);
        short.map(|window| window.resets_at).max()
    }
}

impl std::fmt::Display for PlanWindow {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}%", crate::text::one_line(&self.name), self.used_percent)
    }
}
