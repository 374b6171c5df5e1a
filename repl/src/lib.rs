//! The `fleetsh` program. It is a library only so that it can be fuzzed.
#![deny(unsafe_code)]

mod cli;
mod client;
mod driver;
mod fleet;
#[cfg(fuzzing)]
pub mod fuzzing;
mod host;
mod judge;
mod mcp;
mod pipe;
mod process;
mod prompt;
mod pty;
mod schedule;
mod settings;
mod store;
mod terminal;
mod transcript;
mod workspace;
mod zellij;

use fleetsh_shared::{Refusal, row::exit_code, text::plain};
use std::{io::Write, process::ExitCode};

pub fn main() -> ExitCode {
    cli::run().map_or_else(|error| report(&error), ExitCode::from)
}

fn report(error: &anyhow::Error) -> ExitCode {
    // The reader, such as `head`, has all that it wants.
    if error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
    {
        return ExitCode::from(128 + nix::sys::signal::Signal::SIGPIPE as u8);
    }
    let _ = writeln!(std::io::stderr(), "fleetsh: {}", plain(&format!("{error:#}")).trim_end());
    ExitCode::from(if matches!(error.downcast_ref(), Some(Refusal::Usage(_))) {
        exit_code::USAGE
    } else {
        exit_code::ERROR
    })
}
