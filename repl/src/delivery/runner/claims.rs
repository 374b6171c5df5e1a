//! Letting one session at a time mend a conflict in a file.
//!
//! If all that conflict were sent back at once, the first to return would conflict with the others again, and five
//! changes to one changelog would take ten turns.

use crate::{delivery::queue::Queue, store::Store};
use anyhow::Result;
use chrono::Utc;
use fleetsh_shared::{
    format::delivery::Claim,
    model::{Reason, SessionId, Span, Status},
};

const LONGEST_CLAIM: Span = Span::minutes(30);

/// A claim lapses when its session stops, blocks or waits for a quota, so that it holds nobody up.
pub fn in_force(store: &Store, queue: &Queue) -> Result<Vec<Claim>> {
    let is_mending = |claim: &Claim| {
        let row = store.session(&claim.session).row();
        let is_at_it = row.status == Status::Running
            || matches!(row.reason, Reason::LandingQueue | Reason::Slot | Reason::Retrying);
        row.delivering && is_at_it && Utc::now() < claim.at + LONGEST_CLAIM
    };
    Ok(queue.journal()?.claims.into_iter().filter(is_mending).collect())
}

/// With no paths, the session claims nothing any more.
pub fn set(queue: &Queue, session: &SessionId, paths: Vec<String>) -> Result<()> {
    let mut journal = queue.journal()?;
    let before = journal.claims.clone();
    journal.claims.retain(|claim| claim.session != *session && Utc::now() < claim.at + LONGEST_CLAIM);
    journal.claims.extend((!paths.is_empty()).then(|| Claim {
        at: Utc::now(),
        session: session.clone(),
        paths,
    }));
    if journal.claims == before { Ok(()) } else { queue.set_journal(&journal) }
}
