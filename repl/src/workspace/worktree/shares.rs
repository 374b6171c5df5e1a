//! Work that a session has in common with a fork of it, or with the session that it is a fork of.
//!
//! Either may deliver it first, and be removed. So the first tells the others what its delivery stands for. Work that
//! came by another way, such as the user's own commit, is known by its lines.

use super::{
    Worktree, deletions,
    history::Wipes,
    layers,
    work::{Work, changes_of},
};
use crate::{
    store::files::{self, Durability},
    workspace::{
        git::path_of,
        objects::{self, Scratch},
        tree::{self, Change, Tree},
        turns::Turns,
    },
};
use anyhow::Result;
use fleetsh_shared::{
    format::{
        delivery::Delivered,
        workspace::{BlobChange, Layer, Proof, Settlement, Share},
    },
    model::SessionId,
};
use serde::de::DeserializeOwned;
use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

const SHARES: &str = "shares.jsonl";
const SETTLEMENTS: &str = "settlements.jsonl";

/// What the commits up to `tip` did to the files, oldest first, less those that lead to one of `known`.
pub(super) fn versions(scratch: &Scratch, tip: &str, known: &[String]) -> Result<Vec<Change>> {
    let log = ["log", "--ignore-missing", "--reverse", "--raw", "--no-abbrev", "--format=", tip, "--not"];
    let log: Vec<&str> = log.into_iter().chain(known.iter().map(String::as_str)).chain(["--"]).collect();
    tree::read_changes(&scratch.git, &log)
}

impl Worktree {
    fn read_lines<T: DeserializeOwned>(&self, name: &str) -> Result<Vec<T>> {
        let mut all = Vec::new();
        files::read_appended(&self.folder.path.join(name), &mut 0, |it| all.push(it))?;
        Ok(all)
    }

    pub(super) fn shares(&self) -> Result<Vec<Share>> {
        self.read_lines(SHARES)
    }

    pub(super) fn settlements(&self) -> Result<Vec<Settlement>> {
        self.read_lines(SETTLEMENTS)
    }

    /// The session that its first fork was made of.
    pub fn family(&self) -> Option<SessionId> {
        Some(self.shares().ok()?.pop()?.family)
    }

    /// One that cannot be read has no work to deliver.
    pub(super) fn relatives(&self) -> Vec<Self> {
        let (store, Some(family)) = (&self.folder.store, self.family()) else { return Vec::new() };
        let others = store.session_ids().into_iter().filter(|id| *id != self.folder.id);
        others
            .filter_map(|id| Self::stored(&store.session(&id)).ok()?)
            .filter(|other| other.family().as_ref() == Some(&family))
            .collect()
    }

    pub(super) fn keep_blobs<'a>(
        &self,
        scratch: &Scratch,
        changes: impl IntoIterator<Item = &'a BlobChange>,
    ) -> Result<()> {
        let blobs = changes.into_iter().flat_map(|it| it.before.iter().chain(&it.after));
        objects::keep(&scratch.git, &objects::store_of(&self.folder.path), blobs.map(|blob| &*blob.id))
    }

    /// `layer` holds changes to the commit `base`.
    pub(super) fn add_share(
        &self,
        scratch: &Scratch,
        family: &SessionId,
        base: &str,
        layer: Layer,
    ) -> Result<()> {
        if layer.changes.is_empty() {
            return Ok(());
        }
        self.keep_blobs(scratch, &layer.changes)?;
        let share = Share {
            family: family.clone(),
            layer: self.stage_new_files(layer),
            base: base.to_owned(),
            at: chrono::Utc::now(),
            revision: self.state.revision,
            delivered: self.delivered()?.map(|delivered| delivered.commit),
        };
        files::append_stored(&self.folder.path.join(SHARES), &share, Durability::Synced)
    }

    pub(super) fn add_settlement(&self, scratch: &Scratch, settlement: &Settlement) -> Result<()> {
        self.keep_blobs(scratch, &settlement.changes)?;
        files::append_stored(&self.folder.path.join(SETTLEMENTS), settlement, Durability::Synced)
    }

    /// A later delivery of its own has settled what became of a share.
    pub(super) fn shares_beside(&self, delivered: Option<&Delivered>) -> Result<Vec<Share>> {
        let mut shares = self.shares()?;
        shares.retain(|share| delivered.is_none_or(|it| share.delivered.as_ref() == Some(&it.commit)));
        Ok(shares)
    }

    /// Lays `changes`, which are of that share, over `files`. Gives the files that may have lost theirs by accident.
    fn overlay_share(
        &self,
        work: &Work,
        files: &mut Tree,
        share: &Share,
        changes: &[Change],
    ) -> Result<Vec<PathBuf>> {
        let (now, deleted) = (work.tracked(), deletions::since(&self.folder, share.revision));
        let mut overlay = self.own_overlay(work, &now, &share.layer, deleted)?;
        // To try another way here is not to take the first way back from the others.
        if Turns::of(&self.folder, "").entries()?.iter().any(|it| it.rewind.is_some() && it.at > share.at) {
            (overlay.wipes, overlay.removed_by_hand) = (Wipes::ANY, None);
        }
        overlay.apply(files, changes)
    }

    /// The same, for the shared work that any of `versions` has.
    pub(super) fn overlay_shares(
        &self,
        work: &Work,
        files: &mut Tree,
        shares: &[Share],
        versions: &[Change],
    ) -> Result<Vec<PathBuf>> {
        let mut wiped = Vec::new();
        for share in shares {
            let given = layers::part_in(&work.scratch, &changes_of(&share.layer), versions)?;
            wiped.extend(self.overlay_share(work, files, share, &given)?);
        }
        Ok(wiped)
    }

    /// `versions`, which are of `tip`, after the shared work as it was wherever a relative has brought that there,
    /// changed or not.
    pub(super) fn with_settled(&self, work: &Work, tip: &str, versions: Vec<Change>) -> Result<Vec<Change>> {
        let (git, mut settlements) = (self.checkout(), self.settlements()?);
        let present: HashSet<(&Path, &str)> =
            versions.iter().filter_map(|it| Some((&*it.path, &*it.after.as_ref()?.id))).collect();
        settlements.retain(|settlement| match &settlement.proof {
            Proof::Commit(commit) => git.has_arrived(commit, tip) && !work.stands_on(commit),
            Proof::Files(files) => {
                files.iter().any(|(name, id)| present.contains(&(path_of(name.as_bytes()), id)))
            }
        });
        Ok(settlements.iter().flat_map(|it| &it.changes).map(Change::from_stored).chain(versions).collect())
    }

    /// Tells its relatives that `proof` stands for the shared work, less what has been wiped here.
    pub(super) fn settle(&self, work: &Work, shares: &[Share], proof: Proof) -> Result<()> {
        let mut changes = Vec::new();
        for share in shares {
            let mut files = work.untouched.clone();
            self.overlay_share(work, &mut files, share, &changes_of(&share.layer))?;
            changes.extend(tree::changes(&work.untouched, &files).iter().map(Change::to_stored));
        }
        let relatives = if changes.is_empty() { Vec::new() } else { self.relatives() };
        let settlement = Settlement { proof, changes };
        relatives.iter().try_for_each(|relative| relative.add_settlement(&work.scratch, &settlement))
    }
}
