//! `--if` and `--on-change`: a command that decides whether a run is worth starting.

use crate::{
    client::launch::Launcher,
    process::{
        self,
        pipe::{self, Capture},
    },
};
use anyhow::{Result, ensure};
use fleetsh_shared::{
    format::schedule::ScheduleGate,
    model::{Exit, Span},
    text::fingerprint,
};

/// A run that waits for its gate keeps the next from starting.
const TIMEOUT: Span = Span::minutes(10);

pub struct Opened {
    pub exit: Exit,
    pub output: String,
    /// The gate as it is once this output has started a run.
    pub afterwards: ScheduleGate,
}

/// Gives why the run is skipped, if it is.
pub fn consult(gate: &ScheduleGate, launcher: &Launcher, capture: Capture) -> Result<Result<Opened, String>> {
    let (exit, output) =
        pipe::run_capturing(&launcher.context, &process::sh(gate.command()), None, capture, TIMEOUT)?;
    ensure!(exit != Exit::TimedOut, "`{}` took more than {TIMEOUT}", gate.command());
    let now = Some(format!("{:016x}", fingerprint(format!("{exit}{output}"))));
    Ok(match gate {
        ScheduleGate::If { .. } if exit != Exit::OK => Err(format!("skipped: its --if command {exit}")),
        ScheduleGate::If { .. } => Ok(Opened { exit, output, afterwards: gate.clone() }),
        ScheduleGate::OnChange { seen, .. } if *seen == now => Err("skipped: nothing has changed".to_owned()),
        ScheduleGate::OnChange { command, .. } => Ok(Opened {
            exit,
            output,
            afterwards: ScheduleGate::OnChange { command: command.clone(), seen: now },
        }),
    })
}
