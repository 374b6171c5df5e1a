//! Work that a session has in common with a fork of it, or with the session that it is a fork of.
//!
//! Either may deliver it first, and be removed. So what counts is whether the branch has ever had those lines.

use super::{
    Worktree, deletions,
    history::Wipes,
    layers::{self, Author, Overlay},
    work::{Work, changes_of},
};
use crate::{
    store::files::{self, Durability},
    workspace::{
        objects::{self, Scratch},
        tree::{self, Change, Tree},
        turns::Turns,
    },
};
use anyhow::Result;
use fleetsh_shared::format::{
    delivery::Delivered,
    workspace::{Layer, Share},
};
use std::path::PathBuf;

/// What the commits up to `tip` did to the files, oldest first, less those that lead to one of `known`.
pub(super) fn versions(scratch: &Scratch, tip: &str, known: &[String]) -> Result<Vec<Change>> {
    let log = ["log", "--ignore-missing", "--reverse", "--raw", "--no-abbrev", "--format=", tip, "--not"];
    let log: Vec<&str> = log.into_iter().chain(known.iter().map(String::as_str)).chain(["--"]).collect();
    tree::read_changes(&scratch.git, &log)
}

impl Worktree {
    fn shares_file(&self) -> PathBuf {
        self.folder.path.join("shares.jsonl")
    }

    pub(super) fn shares(&self) -> Result<Vec<Share>> {
        let mut shares = Vec::new();
        files::read_appended(&self.shares_file(), &mut 0, |share| shares.push(share))?;
        Ok(shares)
    }

    /// `layer` holds changes to the commit `base`.
    pub(super) fn add_share(&self, scratch: &Scratch, base: &str, layer: Layer) -> Result<()> {
        if layer.changes.is_empty() {
            return Ok(());
        }
        let blobs = layer.changes.iter().flat_map(|it| it.before.iter().chain(&it.after));
        objects::keep(&scratch.git, &objects::store_of(&self.folder.path), blobs.map(|blob| &*blob.id))?;
        let share = Share {
            layer,
            base: base.to_owned(),
            at: chrono::Utc::now(),
            revision: self.state.revision,
            delivered: self.delivered()?.map(|delivered| delivered.commit),
        };
        files::append_stored(&self.shares_file(), &share, Durability::Synced)
    }

    /// A later delivery of its own has settled what became of a share.
    pub(super) fn shares_beside(&self, delivered: Option<&Delivered>) -> Result<Vec<Share>> {
        let mut shares = self.shares()?;
        shares.retain(|share| delivered.is_none_or(|it| share.delivered.as_ref() == Some(&it.commit)));
        Ok(shares)
    }

    /// Lays over `files` the shared work that any of `versions` has. Gives the files that may have lost it by accident.
    pub(super) fn overlay_shares(
        &self,
        work: &Work,
        files: &mut Tree,
        shares: &[Share],
        versions: &[Change],
    ) -> Result<Vec<PathBuf>> {
        let (turns, mut wiped) = (Turns::of(&self.folder, "").entries()?, Vec::new());
        for share in shares {
            // To try another way here is not to take the first way off the branch.
            let is_rewound = turns.iter().any(|entry| entry.rewind.is_some() && entry.at > share.at);
            let mut overlay = Overlay {
                scratch: &work.scratch,
                now: &work.tracked(),
                author: Author::Session,
                wipes: if is_rewound { Wipes::ANY } else { self.wipes_since(&work.history, &share.layer) },
                deleted: deletions::since(&self.folder, share.revision),
                removed_by_hand: None,
            };
            wiped.extend(
                overlay
                    .apply(files, &layers::part_in(&work.scratch, &changes_of(&share.layer), versions)?)?,
            );
        }
        Ok(wiped)
    }
}
