use crate::{
    Refusal,
    command::flags::positive,
    span::Span,
    text::count,
    usage::{Usage, Usd},
};
use serde::{Deserialize, Serialize};

pub const DEFAULT_MAX_TURNS: u32 = 50;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub max_turns: Option<u32>,
    pub max_time: Option<Span>,
    pub max_tokens: Option<u64>,
    pub max_budget_usd: Option<Usd>,
}

/// A limit that has been used up, and the flag that raises it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Spent {
    pub limit: String,
    pub flag: &'static str,
}

impl Limits {
    pub const FLAGS: &[&str] = &["--max-turns", "--max-time", "--max-tokens", "--max-budget-usd"];

    pub fn set(&mut self, flag: &str, value: &str) -> Result<(), Refusal> {
        match flag {
            "--max-turns" => self.max_turns = Some(positive(flag, value)?),
            "--max-tokens" => self.max_tokens = Some(positive(flag, value)?),
            "--max-budget-usd" => self.max_budget_usd = Some(value.parse()?),
            _ => match value.parse()? {
                Span::ZERO => return Err(Refusal::usage("A time limit must be above zero.")),
                span => self.max_time = Some(span),
            },
        }
        Ok(())
    }

    /// These limits, with `fallback` where they are silent.
    pub fn or(self, fallback: Self) -> Self {
        Self {
            max_turns: self.max_turns.or(fallback.max_turns),
            max_time: self.max_time.or(fallback.max_time),
            max_tokens: self.max_tokens.or(fallback.max_tokens),
            max_budget_usd: self.max_budget_usd.or(fallback.max_budget_usd),
        }
    }

    pub fn turns_spent(&self, turns: u32) -> Option<Spent> {
        let max = self.max_turns.filter(|max| turns >= *max)?;
        Some(Spent { limit: count(max, "turn"), flag: "--max-turns" })
    }

    pub fn time_spent(&self, elapsed: Span) -> Option<Spent> {
        let max = self.max_time.filter(|max| elapsed >= *max)?;
        Some(Spent { limit: max.to_string(), flag: "--max-time" })
    }

    pub fn usage_spent(&self, usage: &Usage) -> Option<Spent> {
        let tokens = self.max_tokens.filter(|max| usage.tokens() >= *max);
        let dollars = self.max_budget_usd.filter(|max| usage.cost_usd.unwrap_or_default() >= *max);
        let tokens = tokens.map(|max| Spent { limit: count(max, "token"), flag: "--max-tokens" });
        tokens.or(dollars.map(|max| Spent { limit: max.to_string(), flag: "--max-budget-usd" }))
    }

    pub fn describe(&self) -> String {
        let parts = [
            self.max_turns.map(|max| count(max, "turn")),
            self.max_time.map(|max| max.to_string()),
            self.max_tokens.map(|max| count(max, "token")),
            self.max_budget_usd.map(|max| max.to_string()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}
