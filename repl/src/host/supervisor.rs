//! A host's parent: it holds the session's lock, and starts the host again after a crash.
//!
//! It gives up on a host that keeps failing before it has done anything. Crashes in the middle of
//! work are counted by the engine, which knows what was under way.

use crate::{
    process,
    store::{
        Mark, SessionDir,
        files::{self, Durability},
    },
};
use anyhow::Result;
use fleetsh_shared::text::last_lines;
use std::{
    io::Write,
    process::{ExitStatus, Stdio},
};

const MAX_FAILED_STARTS: u32 = 3;

/// How a host tells its parent that it has started well.
#[derive(Default)]
pub(super) struct ProgressSignal {
    is_sent: bool,
}

impl ProgressSignal {
    pub fn send(&mut self) {
        if !std::mem::replace(&mut self.is_sent, true) {
            // This fails only if the parent was killed.
            let _ = std::io::stdout().write_all(b"\n");
        }
    }
}

/// The lock is this process's stdin, and the host's too, so it is held while either lives.
pub fn supervise(folder: &SessionDir) -> Result<()> {
    let (mut arguments, mut failed_starts) = (vec!["host", &folder.id], 0);
    loop {
        let ended =
            process::own_command(&arguments)?.stdin(Stdio::inherit()).stderr(Stdio::inherit()).output()?;
        if ended.status.success() || !folder.path.exists() {
            return Ok(());
        }
        failed_starts = if ended.stdout.is_empty() { failed_starts + 1 } else { 0 };
        if failed_starts == MAX_FAILED_STARTS {
            return give_up(folder, ended.status);
        }
        arguments = vec!["host", &folder.id, "--crashed"];
    }
}

fn give_up(folder: &SessionDir, last_exit: ExitStatus) -> Result<()> {
    process::end_session(&folder.id, folder.leaders());
    process::reaper::wait()?;
    folder.check_version()?;
    let log = files::read_text(&folder.host_log())?.unwrap_or_default();
    let cause = match last_lines(&log, 1).first() {
        Some(line) => line.replace("fleetsh: ", ""),
        None => format!("it {}", process::exit_of(last_exit)),
    };
    let mut row = folder.row();
    row.fail(format!("its host failed {MAX_FAILED_STARTS} times: {cause}"));
    files::write_stored(&folder.status(), &row, Durability::Cached)?;
    if row.backlog.is_none() {
        folder.set_mark(Mark::Unread)?;
    }
    folder.store.notify_change_of(&folder.id);
    Ok(())
}
