//! `--if` and `--on-change`: a command that decides whether a run is worth starting.

use crate::{
    client::launch::Launcher,
    process::{self, pipe},
};
use anyhow::{Result, bail, ensure};
use fleetsh_shared::{
    format::schedule::ScheduleGate,
    model::{Exit, Span},
    text::{fingerprint, tail},
};

/// A run that waits for its gate keeps the next from starting.
const TIMEOUT: Span = Span::minutes(10);

pub struct Opened {
    pub output: String,
    /// The gate as it is once this output has started a run.
    pub afterwards: ScheduleGate,
}

/// Gives why the run is skipped, if it is. With `is_list`, what the command prints on stdout is a backlog's list.
pub fn consult(gate: &ScheduleGate, launcher: &Launcher, is_list: bool) -> Result<Result<Opened, String>> {
    let errors = tempfile::NamedTempFile::new()?;
    let redirect = if is_list {
        format!("exec 2>{}\n", shell_words::quote(&errors.path().to_string_lossy()))
    } else {
        String::new()
    };
    let (exit, output) =
        pipe::run(&launcher.context, &process::sh(&(redirect + gate.command())), None, TIMEOUT)?;
    ensure!(exit != Exit::TimedOut, "`{}` took more than {TIMEOUT}", gate.command());
    let now = Some(format!("{:016x}", fingerprint(format!("{exit}{output}"))));
    Ok(match gate {
        ScheduleGate::If { .. } if exit != Exit::OK => Err(format!("skipped: its --if command {exit}")),
        _ if is_list && exit != Exit::OK => {
            bail!(
                "`{}` {exit}. {}",
                gate.command(),
                tail(String::from_utf8_lossy(&std::fs::read(errors.path())?).trim(), 500)
            )
        }
        ScheduleGate::If { .. } => Ok(Opened { output, afterwards: gate.clone() }),
        ScheduleGate::OnChange { seen, .. } if *seen == now => Err("skipped: nothing has changed".to_owned()),
        ScheduleGate::OnChange { command, .. } => {
            Ok(Opened { output, afterwards: ScheduleGate::OnChange { command: command.clone(), seen: now } })
        }
    })
}
