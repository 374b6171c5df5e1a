use crate::{
    command::flags::positive,
    model::{Refusal, Span, Usage, Usd},
    text::count,
};

pub const DEFAULT_MAX_TURNS: u32 = 50;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Limits {
    pub max_turns: Option<u32>,
    pub max_time: Option<Span>,
    pub max_tokens: Option<u64>,
    pub max_budget_usd: Option<Usd>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LimitKind {
    Turns,
    Time,
    Tokens,
    Budget,
}

/// A limit that has been used up.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReachedLimit {
    pub kind: LimitKind,
    /// Its size, in words.
    pub amount: String,
}

impl LimitKind {
    pub const ALL: [Self; 4] = [Self::Turns, Self::Time, Self::Tokens, Self::Budget];

    pub fn flag(self) -> &'static str {
        match self {
            Self::Turns => "--max-turns",
            Self::Time => "--max-time",
            Self::Tokens => "--max-tokens",
            Self::Budget => "--max-budget-usd",
        }
    }
}

impl Limits {
    pub fn set_by_flag(&mut self, flag: &str, value: &str) -> Result<(), Refusal> {
        let kind = LimitKind::ALL.into_iter().find(|kind| kind.flag() == flag);
        self.set(kind.ok_or_else(|| Refusal::usage(format!("{flag} is not a limit.")))?, value)
    }

    pub fn set(&mut self, kind: LimitKind, value: &str) -> Result<(), Refusal> {
        match kind {
            LimitKind::Turns => self.max_turns = Some(positive(kind.flag(), value)?),
            LimitKind::Tokens => self.max_tokens = Some(positive(kind.flag(), value)?),
            LimitKind::Budget => self.max_budget_usd = Some(value.parse()?),
            LimitKind::Time => match value.parse()? {
                Span::ZERO => return Err(Refusal::usage("A time limit must be above zero.")),
                span => self.max_time = Some(span),
            },
        }
        Ok(())
    }

    /// These limits, with `fallback` where they are not set.
    pub fn or(self, fallback: Self) -> Self {
        Self {
            max_turns: self.max_turns.or(fallback.max_turns),
            max_time: self.max_time.or(fallback.max_time),
            max_tokens: self.max_tokens.or(fallback.max_tokens),
            max_budget_usd: self.max_budget_usd.or(fallback.max_budget_usd),
        }
    }

    pub fn reached_by_turns(&self, turns: u32) -> Option<ReachedLimit> {
        let max = self.max_turns.filter(|max| turns >= *max)?;
        Some(ReachedLimit { kind: LimitKind::Turns, amount: count(max, "turn") })
    }

    pub fn reached_by_time(&self, elapsed: Span) -> Option<ReachedLimit> {
        let max = self.max_time.filter(|max| elapsed >= *max)?;
        Some(ReachedLimit { kind: LimitKind::Time, amount: max.to_string() })
    }

    pub fn reached_by_usage(&self, usage: &Usage) -> Option<ReachedLimit> {
        if let Some(max) = self.max_tokens.filter(|max| usage.tokens() >= *max) {
            return Some(ReachedLimit { kind: LimitKind::Tokens, amount: count(max, "token") });
        }
        let max = self.max_budget_usd.filter(|max| usage.cost_usd.unwrap_or_default() >= *max)?;
        Some(ReachedLimit { kind: LimitKind::Budget, amount: max.to_string() })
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
