//! The session engine in virtual time.

mod admission;
mod backlog;
mod backlog_lists;
mod crashes;
mod delivery;
mod fallback;
mod goal;
mod hooks;
mod machine;
mod outages;
mod plans;
mod review;
mod rig;
mod schedule;
mod steering;
mod storage;
mod timetable;

fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
