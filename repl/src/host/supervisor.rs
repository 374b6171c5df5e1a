//! A host's parent: it holds the session's lock, and starts the host again after a crash.

use crate::{
    process::{self, SESSION_MARK},
    store::{
        Folder, Mark,
        files::{self, Durability},
    },
};
use anyhow::Result;
use fleetsh_shared::text::last_lines;
use std::process::{Command, Stdio};

const ATTEMPTS: u32 = 3;

/// The lock is this process's stdin, and the host's too, so it is held while either lives.
pub fn supervise(folder: &Folder) -> Result<()> {
    process::detach_self()?;
    let mut fruitless = 0;
    for has_crashed in [false].into_iter().chain(std::iter::repeat(true)) {
        let mut host = Command::new(process::own_path());
        host.args(["host", &folder.id])
            .args(has_crashed.then_some("--crashed"))
            .stdin(Stdio::inherit())
            .stderr(Stdio::inherit());
        // A host prints something once it has got somewhere.
        let ended = host.output()?;
        if ended.status.success() || !folder.path.exists() {
            break;
        }
        fruitless = if ended.stdout.is_empty() { fruitless + 1 } else { 0 };
        if fruitless == ATTEMPTS {
            process::end_marked(SESSION_MARK, &folder.id);
            let log = files::read_text(&folder.host_log())?.unwrap_or_default();
            let cause = last_lines(&log, 1)
                .first()
                .map_or(format!("it {}", process::exit_of(ended.status)), |line| {
                    line.replace("fleetsh: ", "")
                });
            let mut row = folder.row();
            row.fail(format!("its host failed {ATTEMPTS} times: {cause}"));
            files::replace(&folder.status(), &serde_json::to_vec(&row)?, Durability::Cached)?;
            folder.mark(Mark::Unread, true)?;
            folder.store.ring();
            break;
        }
    }
    Ok(())
}
