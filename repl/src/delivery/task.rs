//! Recording that a backlog's task has landed.

use super::worktree_of;
use crate::store::{BacklogDir, SessionDir};
use anyhow::Result;
use fleetsh_shared::{backlog::Standing, format::backlog::Note};

/// Dependents start on the strength of this, so git is asked as well as the session.
pub fn confirm(backlog: &BacklogDir, branch: &str, session: &SessionDir) -> Result<()> {
    let worktree = worktree_of(session)?;
    let landed = worktree.landed()?.filter(|delivered| delivered.branch == branch);
    if landed.is_none() {
        worktree.measure()?;
    }
    let row = session.row();
    if Standing::of_row(&row, branch) != Standing::Arrived {
        return Ok(());
    }
    // A crash may have kept its host from telling the last of it.
    if let Some(total) = row.usage.cost_usd {
        backlog.note(&Note::Spent { session: row.id.clone(), total })?;
    }
    backlog.note(&Note::Landed { session: row.id, commit: landed.map(|delivered| delivered.commit) })
}
