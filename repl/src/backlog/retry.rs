//! Trying again the tasks that an error has stopped.

use crate::{client, store::BacklogDir};
use anyhow::{Context, Result};
use fleetsh_shared::{
    backlog::Progress,
    format::{Row, backlog::Backlog},
    model::{GoalStatus, Reason, Route},
};

/// `None` for a task that is at a limit, or needs a decision.
fn line_to_retry(row: &Row, route: Route) -> Option<&'static str> {
    match (row.goal.as_ref()?.state, row.reason) {
        (GoalStatus::Error, _) | (GoalStatus::Active, Reason::Failed) => Some("/goal resume"),
        (GoalStatus::Achieved, Reason::NotDelivered | Reason::LandingHeld | Reason::Failed) => {
            Some(if route == Route::Land { "/land" } else { "/pr" })
        }
        _ => None,
    }
}

pub fn stopped_tasks(progress: &Progress) -> impl Iterator<Item = usize> {
    progress.with_standing(|it| it.needs_person())
}

/// One that refuses does not hold up the others. Gives the first refusal.
pub fn try_again(folder: &BacklogDir, backlog: &Backlog, stopped: &[usize]) -> Result<()> {
    let mut outcome = Ok(());
    for at in stopped {
        let session = folder.store.session(&backlog.tasks[*at].session);
        let row = session.row();
        if let Some(line) = line_to_retry(&row, backlog.route) {
            let sent = client::call(&session, &client::line(line, None, None)).context(row.name);
            outcome = outcome.and(sent.map(drop));
        }
    }
    outcome
}
