//! The variables by which a process, and all that it starts, show whom they work for.

use super::{scan, select};
use anyhow::{Result, ensure};
use fleetsh_shared::model::SessionId;

pub const SESSION_MARK: &str = "FLEETSH_SESSION";
/// Only on an agent and a goal's worker, and not on the user's own commands. It names the session too.
pub const WORKER_MARK: &str = "FLEETSH_WORKER";
pub(super) const JOB_MARK: &str = "FLEETSH_JOB";
pub(super) const ALL_MARKS: [&str; 3] = [SESSION_MARK, WORKER_MARK, JOB_MARK];

/// The sessions that this mark names on a process and its ancestors.
pub fn sessions_behind(pid: u32, mark: &str) -> Vec<SessionId> {
    let all = scan::with_ancestors(pid);
    let lineage = all.get(&pid).map(|process| select::lineage(&all, process, mark)).unwrap_or_default();
    lineage.iter().filter_map(|process| process.variable(mark)).map(Into::into).collect()
}

/// Fails if this process works for the session, or with `None`, for any.
pub fn refuse_worker(session: Option<&SessionId>, what: &str) -> Result<()> {
    let behind = sessions_behind(std::process::id(), SESSION_MARK);
    let is_worker = behind.iter().any(|id| session.is_none_or(|session| session == id));
    ensure!(!is_worker, "A session's own agent and commands cannot {what}. That is for the user");
    Ok(())
}
