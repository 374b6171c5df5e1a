//! The `fleetsh` program. It is a library only so that it can be fuzzed.
#![deny(unsafe_code, clippy::print_stdout, clippy::print_stderr)]

/// Writes a line to stderr if it can. `eprintln!` panics on a full disk or a closed pipe, and work must outlive its log.
macro_rules! remark {
    ($($words:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(std::io::stderr(), $($words)*);
    }};
}

mod backlog;
mod cleanup;
mod cli;
mod client;
mod delivery;
mod diff;
mod driver;
mod fleet;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod host;
mod id;
mod local;
mod mcp;
mod offers;
mod process;
mod prompt;
mod pty;
mod review;
mod rewind;
mod schedule;
mod settings;
mod store;
mod takeover;
mod task;
mod terminal;
mod transcript;
mod verify;
mod view;
mod workspace;
mod zellij;

use fleetsh_shared::{
    model::{Refusal, exit_code},
    text::plain,
};
use std::process::ExitCode;

pub fn main() -> ExitCode {
    // It is found now, before an upgrade can point a link at another build.
    process::own_path();
    let code = cli::run().map_or_else(|error| report(&error), ExitCode::from);
    // Processes that were told to end would be left frozen if this one went first.
    process::reaper::wait().map_or(ExitCode::FAILURE, |()| code)
}

fn report(error: &anyhow::Error) -> ExitCode {
    // The reader, such as `head`, has all that it wants.
    if error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
    {
        return ExitCode::from(128 + nix::sys::signal::Signal::SIGPIPE as u8);
    }
    remark!("fleetsh: {}", plain(&format!("{error:#}")).trim_end());
    ExitCode::from(if matches!(error.downcast_ref(), Some(Refusal::Usage(_))) {
        exit_code::USAGE
    } else {
        exit_code::ERROR
    })
}

#[cfg(test)]
pub(crate) fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
