//! Stopping a session and removing one, whatever state its host is in.

use super::{Connection, connection::Unresponsive};
use crate::{
    process::{self, reaper},
    store::{SessionDir, files},
    workspace::worktree::Worktree,
};
use anyhow::{Result, ensure};
use fleetsh_shared::{format::wire::ToHost, model::Refusal};
use std::{
    fs::File,
    time::{Duration, Instant},
};

const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);

fn end_processes(folder: &SessionDir) -> Result<()> {
    process::end_session(&folder.id, folder.leaders());
    Ok(reaper::wait()?)
}

/// A host that cannot be reached is killed, and a new one records the stop.
pub fn stop(folder: &SessionDir) -> Result<()> {
    // A task that an error has stopped already would otherwise go on by itself.
    let marked = folder.backlog().map(|backlog| backlog.mark_stop(Some(&folder.id))).transpose();
    stop_work(folder).and(marked.map(drop))
}

fn stop_work(folder: &SessionDir) -> Result<()> {
    if !files::is_locked(&folder.lock())
        && Worktree::stored(folder)?.is_some_and(|worktree| !worktree.exists())
    {
        return Ok(());
    }
    match super::call(folder, &ToHost::Stop) {
        Err(error)
            if !error.is::<Refusal>()
                && (error.is::<Unresponsive>() || !files::is_locked(&folder.lock())) =>
        {
            process::refuse_worker(Some(&folder.id), "stop it")?;
            process::kill_host(&folder.id);
            end_processes(folder)?;
            if error.is::<Unresponsive>() { super::call(folder, &ToHost::Stop).map(drop) } else { Err(error) }
        }
        stopped => stopped.map(drop),
    }
}

/// Stops a session and ends its host. While the lock that this gives is held, no other host starts.
pub fn close(folder: &SessionDir) -> Result<File> {
    let mut asked_at = Instant::now();
    loop {
        if let Some(lock) = files::try_lock(&folder.lock())? {
            end_processes(folder)?;
            return Ok(lock);
        }
        // With no socket, the lock is held by a host that is starting or has just ended.
        let asked = Connection::to_running(folder).and_then(|host| {
            let Some(mut host) = host else { return Ok(()) };
            host.ask(&ToHost::Stop, drop)?;
            asked_at = Instant::now();
            host.ask(&ToHost::Close, drop).map(drop)
        });
        match asked {
            Err(error) if !error.is::<Unresponsive>() => return Err(error),
            Ok(()) if asked_at.elapsed() < CLOSE_TIMEOUT => {}
            _ => {
                ensure!(
                    asked_at.elapsed() < CLOSE_TIMEOUT * 3,
                    "Another command is still busy with session {}",
                    folder.id
                );
                process::kill_host(&folder.id);
            }
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Removes a session that has done nothing, with no record.
pub fn discard(folder: &SessionDir) -> Result<()> {
    let _lock = close(folder)?;
    let worktree = Worktree::stored(folder)?;
    worktree.as_ref().map(Worktree::delete).transpose()?;
    folder.remove()
}
