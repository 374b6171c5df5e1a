//! What the review screen shows of a session.

use crate::{
    rewind,
    store::SessionDir,
    workspace::{
        diff::{self, Style},
        turns::Turns,
    },
};
use anyhow::Result;
use fleetsh_shared::{
    format::review::{Review, Weight},
    goal::receipt::Receipt,
    model::Reason,
    text::count,
};

/// The plugin has 16 MiB in all.
const MAX_PATCH_BYTES: usize = 2 << 20;

pub fn of(folder: &SessionDir, turn: Option<&str>) -> Result<Review> {
    let session = folder.load()?;
    let mut findings =
        session.goal().map(|goal| Receipt::of(goal, chrono::Utc::now()).findings()).unwrap_or_default();
    let turns = rewind::summaries(folder)?;
    if !findings.is_empty() && turns.last().is_some_and(|last| last.is_taken_back) {
        findings.insert(0, (Weight::Suspect, "The files have been rewound since this receipt.".to_owned()));
    }
    let row = folder.row();
    // The title has room for only the start of it.
    if matches!(row.reason, Reason::LandingHeld | Reason::NotDelivered) {
        findings.insert(0, (Weight::Suspect, row.detail));
    }
    let diff = match turn {
        Some(turn) => {
            Turns::of(folder, &session.spec.cwd).diff(rewind::turn_named(folder, turn)?, Style::Readable)
        }
        None => diff::of(folder, Style::Readable),
    };
    // The turns and the receipt are still worth showing.
    let mut patch = diff.map_or_else(|error| format!("{error:#}.\n"), |diff| diff.text());
    if patch.len() > MAX_PATCH_BYTES {
        let end = patch[..patch.floor_char_boundary(MAX_PATCH_BYTES)].rfind('\n').map_or(0, |at| at + 1);
        let left = count(patch[end..].lines().count() as u64, "line");
        findings.insert(
            0,
            (
                Weight::Suspect,
                format!("The last {left} do not fit here. `fleetsh diff {}` has them.", folder.id),
            ),
        );
        patch.truncate(end);
    }
    Ok(Review { patch, findings, turns })
}
