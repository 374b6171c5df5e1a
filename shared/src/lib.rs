//! What fleetsh decides, apart from how it is carried out: no I/O and no clocks.

pub mod agent;
pub mod command;
pub mod event;
pub mod goal;
pub mod guard;
pub mod request;
pub mod row;
pub mod schedule;
pub mod session;
pub mod span;
pub mod text;
pub mod typist;
pub mod usage;
pub mod view;
pub mod wire;

pub type Time = chrono::DateTime<chrono::Utc>;

/// Why a line or a call was turned down, in words for the person who gave it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
pub enum Refusal {
    /// It was written wrongly.
    #[error("{0}")]
    Usage(String),
    /// It was well written, but cannot be done now.
    #[error("{0}")]
    Cannot(String),
}

impl Refusal {
    pub fn usage(message: impl Into<String>) -> Self {
        Self::Usage(message.into())
    }

    pub fn cannot(message: impl Into<String>) -> Self {
        Self::Cannot(message.into())
    }
}

#[cfg(test)]
pub(crate) fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
