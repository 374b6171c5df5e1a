//! Folding a schedule's runs into one row.

use crate::store::{Mark, SessionDir, files};
use anyhow::Result;
use fleetsh_shared::format::Row;

const FOLDED_RUNS_KEPT: usize = 50;

/// Of a schedule's runs that changed nothing, only the latest is listed, and it counts the others.
pub fn fold(run: &SessionDir, schedule: &str) -> Result<()> {
    let store = &run.store;
    let _lock = files::lock(&store.folder("locks")?.join("fold"))?;
    run.set_mark(Mark::Idle)?;
    let sessions = store.session_ids().into_iter().map(|id| store.session(&id));
    let runs = sessions.filter(|it| it.has_mark(Mark::Idle) && it.schedule().as_deref() == Some(schedule));
    let mut runs: Vec<(Row, SessionDir)> =
        runs.map(|it| (it.row(), it)).filter(|(row, _)| !row.pinned).collect();
    runs.sort_by_key(|(row, _)| std::cmp::Reverse(row.created));
    let Some(((_, latest), earlier)) = runs.split_first() else { return Ok(()) };
    let mut folded = latest.folded_runs();
    for (row, folder) in earlier.iter().filter(|(_, it)| !it.has_mark(Mark::Folded)) {
        folder.set_mark(Mark::Folded)?;
        folded += row.folded_runs + 1;
    }
    latest.set_folded_runs(folded)?;
    for (_, folder) in earlier.iter().skip(FOLDED_RUNS_KEPT) {
        if let Some(_lock) = files::try_lock(&folder.lock())? {
            folder.remove()?;
        }
    }
    Ok(())
}
