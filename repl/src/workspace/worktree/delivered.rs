//! How much of a session's work has reached a branch, and what its row says of that.

use super::{
    Worktree, deletions,
    layers::{Author, Overlay},
    work::{Work, changes_of},
};
use crate::{
    store::files::{self, Durability},
    workspace::{
        Git, diff, disk,
        git::{fields, nul_separated, path_of},
        snapshot::SMALL_FILES,
        tree::{self, Change, Tree},
    },
};
use anyhow::Result;
use fleetsh_shared::{
    format::{
        WorkRow,
        delivery::{Delivered, PullState},
        workspace::Layer,
    },
    model::WorkState,
};
use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};

const JUNK: &[&str] = &["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".DS_Store"];
const INSTALLED: &[&str] = &["node_modules", "site-packages"];

fn has_part(path: &Path, names: &[&str]) -> bool {
    path.iter().any(|part| names.iter().any(|name| part == *name))
}

fn is_junk(path: &Path) -> bool {
    has_part(path, JUNK)
}

/// A new file that a tool has left, or has installed.
pub(super) fn is_leftover(change: &Change) -> bool {
    change.before.is_none() && (is_junk(&change.path) || has_part(&change.path, INSTALLED))
}

fn row_of(delivered: &Delivered) -> WorkRow {
    let is_open = delivered.pull.as_ref().is_some_and(|pull| pull.state == PullState::Open);
    WorkRow {
        state: if is_open { WorkState::Pr } else { WorkState::Landed },
        size: delivered.size,
        branch: Some(delivered.branch.clone()),
        commit: Some(delivered.commit.clone()),
        url: delivered.pull.as_ref().map(|pull| pull.url.clone()),
    }
}

impl Worktree {
    fn delivered_file(&self) -> PathBuf {
        self.folder.path.join("delivered.json")
    }

    pub fn delivered(&self) -> Result<Option<Delivered>> {
        files::read_stored(&self.delivered_file())
    }

    pub fn set_delivered(&self, delivered: &Delivered) -> Result<()> {
        files::write_stored(&self.delivered_file(), delivered, Durability::Synced)
    }

    /// For work that has just been delivered whole, and so need not be measured.
    pub fn set_landed(&self, delivered: &Delivered) -> Result<()> {
        let delivered =
            Delivered { layer: self.stage_new_files(delivered.layer.clone()), ..delivered.clone() };
        deletions::note_delivery(&self.folder, &delivered.commit)?;
        self.set_delivered(&delivered)?;
        self.folder.set_work(&row_of(&delivered))
    }

    /// `git clean` then passes over them, so one that goes with no word in the reflog was meant to. If they cannot be
    /// staged, the layer loses its place in the reflog, and so any loss is taken for a wipe.
    pub(super) fn stage_new_files(&self, layer: Layer) -> Layer {
        let added =
            layer.changes.iter().filter(|it| it.before.is_none()).map(|it| path_of(it.path.as_bytes()));
        let paths = nul_separated(added.filter(|path| disk::has_file(&self.state.root, path)));
        let stage = || Git::at(&self.state.root).bytes(&["update-index", "--add", "-z", "--stdin"], &paths);
        if paths.is_empty() || stage().is_ok() { layer } else { Layer { reflog_length: usize::MAX, ..layer } }
    }

    /// A merge may have found these files in the user's checkout only because other work had brought them.
    pub(super) fn forget_merged(&mut self, undone: &Layer) -> Result<()> {
        self.state.merged.changes.retain(|merged| undone.changes.iter().all(|it| it.path != merged.path));
        files::write_stored(&super::state_file(&self.folder), &self.state, Durability::Synced)
    }

    pub(in crate::workspace) fn unset_landed(
        &mut self,
        landed: &Delivered,
        before: Option<&Delivered>,
    ) -> Result<()> {
        if self.delivered()?.is_none_or(|delivered| delivered.commit != landed.commit) {
            return Ok(());
        }
        self.forget_merged(&landed.layer)?;
        self.relatives().iter_mut().try_for_each(|relative| relative.forget_merged(&landed.layer))?;
        self.folder.set_work(&WorkRow { state: WorkState::Unlanded, commit: None, ..row_of(landed) })?;
        before.map_or_else(|| disk::remove_tree(&self.delivered_file()), |before| self.set_delivered(before))
    }

    /// Whether fleetsh has moved it onto a base that has this commit.
    pub fn stands_on(&self, commit: &str) -> bool {
        self.state.start.as_ref().is_some_and(|start| self.checkout().is_ancestor(commit, start))
    }

    /// Whether `tip` has each commit of the delivery, as it is or rewritten. A rebase may have dropped any of them.
    pub(super) fn is_in(&self, delivered: &Delivered, tip: &str) -> bool {
        let git = self.checkout();
        let is_kept = |[before, after]: &[String; 2]| {
            git.text(&["rev-list", "--no-merges", after, "--not", before, tip, "--"])
                .is_ok_and(|rewritten| rewritten.lines().all(|commit| git.has_arrived(commit, tip)))
        };
        git.arrival(&delivered.commit, tip)
            .is_some_and(|commit| commit == delivered.commit || delivered.ranges.last().is_none_or(is_kept))
    }

    /// The last delivery, if it has reached its branch and is still there.
    pub fn landed(&self) -> Result<Option<Delivered>> {
        Ok(self.delivered()?.filter(|delivered| match &delivered.pull {
            Some(pull) => pull.state == PullState::Merged,
            None => self.is_in(delivered, &format!("refs/heads/{}", delivered.branch)),
        }))
    }

    /// The files as they would be had the session done nothing since that delivery.
    pub(super) fn untouched_since(&self, work: &Work, delivered: Option<&Delivered>) -> Result<Tree> {
        Ok(self.overlay_delivery(work, delivered)?.0)
    }

    /// The same, and the files whose delivered change git may have wiped, and which therefore stays on the branch.
    pub(super) fn overlay_delivery(
        &self,
        work: &Work,
        delivered: Option<&Delivered>,
    ) -> Result<(Tree, Vec<PathBuf>)> {
        let (mut files, mut wiped) = (work.untouched.clone(), Vec::new());

        if let Some(delivered @ Delivered { layer, .. }) = delivered.filter(|it| !work.stands_on(&it.commit))
        {
            let (now, deleted) = (work.tracked(), deletions::since_delivery(&self.folder, delivered));
            wiped = self.own_overlay(work, &now, layer, deleted)?.apply(&mut files, &changes_of(layer))?;
        }
        Ok((files, wiped))
    }

    /// For a layer whose new files have been staged. `deleted` has the files that were seen to be deleted since.
    pub(super) fn own_overlay<'a>(
        &self,
        work: &'a Work,
        now: &'a Tree,
        layer: &Layer,
        mut deleted: HashSet<PathBuf>,
    ) -> Result<Overlay<'a>> {
        if let Some(head) = work.history.head_at(layer.reflog_length).filter(|_| !deleted.is_empty()) {
            // What was committed goes only by the agent's own act, or with a word in the reflog.
            let committed = tree::read(&work.scratch.git, Some(head))?;
            for Change { path, after, .. } in changes_of(layer) {
                if committed.get(&path) == after.as_ref() {
                    deleted.remove(&path);
                }
            }
        }
        let missing =
            Git::at(&self.state.root).bytes(&["ls-files", "-z", "--deleted"], &[]).unwrap_or_default();
        Ok(Overlay {
            scratch: &work.scratch,
            now,
            author: Author::Session,
            wipes: self.wipes_since(&work.history, layer),
            deleted,
            removed_by_hand: Some(fields(&missing).map(|path| path_of(path).to_owned()).collect()),
        })
    }

    /// The changes since `base`, less new files that belong on no branch: what tools have left, and copies of the user's
    /// ignored files, such as `.env`, that the worktree no longer ignores. A file that it has come to ignore is deleted.
    pub(super) fn deliverable(&self, work: &Work, base: &Tree) -> Result<Vec<Change>> {
        let (mut changes, installed) = (tree::changes(base, &work.tracked()), self.installed(work));
        changes.retain(|it| it.before.is_some() || !(is_junk(&it.path) || installed.contains(&it.path)));
        let (top, root) = (&self.state.repository, &self.state.root);
        let is_copy = |change: &&Change| {
            change.before.is_none()
                && disk::has_file(top, &change.path)
                && disk::digest(top, &change.path).ok() == disk::digest(root, &change.path).ok()
        };
        let copies = nul_separated(changes.iter().filter(is_copy).map(|change| &change.path));
        if !copies.is_empty() {
            let ignored = self.checkout().output(&["check-ignore", "-z", "--stdin"], &copies)?.stdout;
            changes.retain(|change| !fields(&ignored).any(|path| path_of(path) == change.path));
        }
        Ok(changes)
    }

    /// New files among installed packages that git does not ignore, unless the agent has committed them.
    pub(super) fn installed(&self, work: &Work) -> BTreeSet<PathBuf> {
        let is_installed = |path: &&PathBuf| has_part(path, INSTALLED) && !work.untouched.contains_key(*path);
        let mut paths: BTreeSet<PathBuf> = work.now.tree.keys().filter(is_installed).cloned().collect();
        if !paths.is_empty() {
            let committed = tree::read(&Git::at(&self.state.root), Some("HEAD")).unwrap_or_default();
            paths.retain(|path| !committed.contains_key(path));
        }
        paths
    }

    /// What a further landing would bring, if there has been one.
    pub(in crate::workspace) fn since_landing(&self, work: &Work) -> Result<Option<Vec<Change>>> {
        let Some(landed) = self.landed()? else { return Ok(None) };
        self.deliverable(work, &self.untouched_since(work, Some(&landed))?).map(Some)
    }

    /// Whether all of its work has landed.
    pub(super) fn is_landed(&self, work: &Work) -> Result<bool> {
        Ok(self.since_landing(work)?.is_some_and(|changes| changes.is_empty()))
    }

    /// Brings what the session's row says of its work up to date.
    pub fn measure(&self) -> Result<()> {
        let mut row = match self.work(SMALL_FILES)? {
            Some(work) => self.describe(&work)?,
            None if let Some(landed) = self.landed()? => row_of(&landed),
            None => WorkRow { branch: self.state.started_on.clone(), ..WorkRow::default() },
        };
        if let WorkRow {
            state: WorkState::Landed,
            url: None,
            commit: Some(commit),
            branch: Some(branch),
            ..
        } = &row
        {
            row.commit = self.checkout().arrival(commit, &format!("refs/heads/{branch}"));
        }
        self.folder.set_work(&row)
    }

    fn describe(&self, work: &Work) -> Result<WorkRow> {
        let delivered = self.delivered()?;
        let pull = delivered.as_ref().and_then(|delivered| delivered.pull.as_ref());
        let landed = self.landed()?;
        let changes = self.deliverable(work, &self.untouched_since(work, landed.as_ref())?)?;
        let state = match (&delivered, pull.map(|pull| pull.state)) {
            (Some(delivered), Some(PullState::Open)) => return Ok(row_of(delivered)),
            (Some(delivered), _) if landed.is_some() && changes.is_empty() => return Ok(row_of(delivered)),
            (Some(delivered), Some(PullState::Closed)) if changes.is_empty() => {
                return Ok(WorkRow { state: WorkState::Unlanded, commit: None, ..row_of(delivered) });
            }
            _ if changes.is_empty() => WorkState::None,
            _ if self.deliverable(work, &work.delivered)?.is_empty() => WorkState::Merged,
            _ => WorkState::Unlanded,
        };
        Ok(WorkRow {
            state,
            size: diff::size_of(&work.scratch, changes)?,
            branch: self.state.started_on.clone(),
            commit: None,
            url: pull.map(|pull| pull.url.clone()),
        })
    }
}
