//! What fleetsh decides, apart from how it is carried out: no I/O and no clocks.

pub mod backlog;
pub mod command;
pub mod fleet;
pub mod format;
pub mod goal;
pub mod model;
pub mod session;
pub mod tasks;
pub mod text;
pub mod typist;
pub mod verify;
pub mod view;

#[cfg(test)]
pub(crate) fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
