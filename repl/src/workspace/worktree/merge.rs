//! Bringing a session's work into the user's checkout, as uncommitted changes.

use super::{
    Worktree,
    combine::{self, Combined},
    shares,
    work::Work,
};
use crate::{
    id::new_id,
    workspace::{
        conversions, disk,
        git::{name_of, path_of},
        markers,
        snapshot::SMALL_FILES,
        tree::{self, Change},
        turns::overlap,
        undo::{self, Entry},
    },
};
use anyhow::{Result, bail, ensure};
use fleetsh_shared::{
    format::{
        delivery::PullState,
        workspace::{Layer, Proof, Share, UndoStep},
    },
    text::{count, listed, one_line},
};
use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

const NOTHING: &str = "There was nothing new to merge.";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MergeMode {
    Apply,
    DryRun,
}

/// The first ten, and how many more there are.
pub fn some_of(names: impl IntoIterator<Item = impl AsRef<Path>>) -> String {
    let names: Vec<String> = names.into_iter().map(|name| name.as_ref().display().to_string()).collect();
    listed(&names, 10)
}

/// Changes when any of the files does.
fn stamps(top: &Path, changes: &[Change]) -> Vec<Option<[i64; 4]>> {
    let stamp =
        |it: std::fs::Metadata| [it.ino().cast_signed(), it.len().cast_signed(), it.mtime(), it.mtime_nsec()];
    changes.iter().map(|change| top.join(&change.path).symlink_metadata().ok().map(stamp)).collect()
}

impl Worktree {
    /// The user's index and branch stay as they are. Gives the account of it.
    pub fn merge(&mut self, mode: MergeMode) -> Result<String> {
        let _lock = self.lock()?;
        let Some(work) = self.work_to_merge()? else { return Ok(NOTHING.to_owned()) };
        let (top, unmerged) = (self.state.repository.clone(), work.unmerged());
        let before = stamps(&top, &unmerged);
        let (changes, unwritten): (Vec<Change>, Vec<Change>) = self
            .plan(&work)?
            .into_iter()
            .partition(|it| it.after.is_some() || disk::has_file(&top, &it.path));
        let staging = combine::stage(&work.scratch, &changes, &top, (&self.state.root, &work.now.tree))?;
        conversions::refuse_loss(&staging.lossy)?;
        if mode == MergeMode::Apply && !unmerged.is_empty() {
            ensure!(
                stamps(&top, &unmerged) == before,
                "Your files changed during the merge, so nothing was written. Try again"
            );
            self.apply(&work, &changes, &staging.folder)?;
            self.measure()?;
        }
        let mut lines = vec![match (count(changes.len() as u64, "file"), mode) {
            _ if changes.is_empty() => NOTHING.to_owned(),
            (files, MergeMode::Apply) => {
                format!(
                    "Merged {files} into {}, uncommitted. `fleetsh undo` there takes it back.",
                    top.display()
                )
            }
            (files, MergeMode::DryRun) => format!("This would merge {files} into {}.", top.display()),
        }];
        lines.extend(
            changes.iter().map(|it| format!("  {} {}", it.letter(), one_line(&it.path.to_string_lossy()))),
        );
        let unwritten = unwritten
            .iter()
            .map(|it| format!("the deletion of {} (outside your sparse checkout)", it.path.display()));
        let (repositories, ignored) = (self.inner_work(&work), self.ignored_results(&work));
        let ignored = (!ignored.is_empty()).then(|| format!("{} (ignored)", some_of(ignored)));
        let left = unwritten.chain(repositories).chain(ignored).chain(self.put_aside(&work));
        lines.extend(
            left.map(|what| format!("Not merged: {}, in {}", one_line(&what), self.state.root.display())),
        );
        if !work.dropped.is_empty() {
            lines.push(format!(
                "Left as you have it, though the session's copy has gone back: {}",
                one_line(&some_of(&work.dropped))
            ));
        }
        Ok(lines.join("\n"))
    }

    fn unmerged_shares(&self) -> Result<Vec<Share>> {
        let mut shares = self.shares_beside(self.landed()?.as_ref())?;
        shares.retain(|share| self.state.merged.changes.is_empty() || share.revision == self.state.revision);
        Ok(shares)
    }

    /// Shared work counts as delivered if the user's files have it, or their commits have had it.
    fn work_to_merge(&self) -> Result<Option<Work>> {
        let Some(mut work) = self.work(SMALL_FILES)? else { return Ok(None) };
        let shares = self.unmerged_shares()?;
        if let Some(head) = work.users_head.as_ref().filter(|_| !shares.is_empty()) {
            let mut versions = shares::versions(&work.scratch, head, &work.history.foundations)?;
            versions.extend(tree::changes(&work.untouched, &combine::users_files(&work, &[])?.tree));
            let (versions, mut delivered) =
                (self.with_settled(&work, head, versions)?, work.delivered.clone());
            let wiped = self.overlay_shares(&work, &mut delivered, &shares, &versions)?;
            work.dropped.extend(wiped);
            work.delivered = delivered;
        }
        Ok(Some(work))
    }

    /// The changes to the user's files. An error says why there can be none.
    fn plan(&self, work: &Work) -> Result<Vec<Change>> {
        let (top, root) = (&self.state.repository, self.state.root.display());
        ensure!(
            !self.is_unfinished(work),
            "The session is in the middle of a merge or a rebase, in {root}. Have it finish that first. Nothing was changed"
        );
        if work.unmerged().is_empty() {
            return Ok(Vec::new());
        }
        let conflicted: Vec<PathBuf> =
            self.state.conflicts.iter().map(|it| path_of(it.as_bytes()).into()).collect();
        let mut changes = work.unmerged();
        changes.retain(|change| {
            conflicted.iter().any(|path| {
                change.path.as_os_str().as_encoded_bytes().starts_with(path.as_os_str().as_encoded_bytes())
            })
        });
        let marked = markers::gained(&work.scratch, &changes, &conflicted)?;
        ensure!(
            marked.is_empty(),
            "Conflict markers are left in {}, in {root}. Nothing was changed",
            some_of(marked)
        );
        let Combined { users, result } = combine::combine(work)?;
        let overwrites = |path: &Path| {
            format!(
                "The work would overwrite your ignored file {}. Nothing was changed",
                top.join(path).display()
            )
        };
        let conflicts = |paths: &[PathBuf]| {
            format!(
                "The work conflicts with your files in {}. Nothing was changed. The work is in {root}",
                some_of(paths)
            )
        };
        let changes = match result {
            Ok(merged) => tree::changes(&users.tree, &merged),
            Err(paths) => match paths.iter().find(|path| users.ignored.contains(*path)) {
                Some(path) => bail!(overwrites(path)),
                None => bail!(conflicts(&paths)),
            },
        };
        match combine::obstacle(top, &changes) {
            Some(path) if users.tree.contains_key(&path) => bail!(conflicts(&[path])),
            Some(path) => bail!(overwrites(&path)),
            None => Ok(changes),
        }
    }

    /// Whether git is in the middle of a merge or a rebase there.
    pub(super) fn is_unfinished(&self, work: &Work) -> bool {
        let has_state = |git_dir: PathBuf| {
            ["rebase-merge", "rebase-apply", "MERGE_HEAD"].iter().any(|name| git_dir.join(name).exists())
        };
        !work.now.staged.conflicts.is_empty() || self.git_dir(&work.scratch.dirs.common).is_ok_and(has_state)
    }

    fn apply(&mut self, work: &Work, changes: &[Change], staging: &Path) -> Result<()> {
        let (store, top, all) = (self.folder.store.clone(), self.state.repository.clone(), work.all());
        let merged = Layer {
            changes: all.iter().map(Change::to_stored).collect(),
            reflog_length: work.history.reflog_length(),
        };
        self.keep_blobs(&work.scratch, &merged.changes)?;
        if changes.is_empty() {
            self.state.merged = merged;
            // An earlier merge that was killed can still be undone, since its revision is not passed.
            self.state.revision -= 1;
            return self.save();
        }
        let written =
            changes.iter().filter_map(|it| Some((name_of(&it.path), it.after.as_ref()?.id.clone())));
        self.settle(work, &self.unmerged_shares()?, Proof::Files(written.collect()))?;
        let _lock = undo::lock(&store)?;
        let (record, paths) =
            (undo::new_folder(&store)?, changes.iter().map(|it| &*it.path).collect::<Vec<_>>());
        let steps = vec![
            UndoStep::Files {
                top: top.clone(),
                changes: undo::files::prepare(&top, &paths, staging, &record)?,
            },
            UndoStep::Merge { session: self.folder.id.clone(), before: Box::new(self.state.clone()) },
        ];
        let description =
            format!("merge of {} ({})", one_line(&self.folder.row().name), count(paths.len() as u64, "file"));
        let mut entry = Entry::begin(record, &top, &new_id(), description, steps)?;
        overlap::note_writes(&store, &top, &paths);
        undo::files::apply(&top, &paths, staging).map_err(|error| {
            error.context("The merge stopped part of the way. Run it again, or run `fleetsh undo`")
        })?;
        self.state.merged = merged;
        self.save()?;
        entry.finish()
    }

    /// What removing the worktree would take out of the user's reach.
    pub fn unmerged(&self) -> Result<Vec<String>> {
        let Some(work) = self.work_to_merge()? else { return Ok(Vec::new()) };
        let is_landed = self.is_landed(&work)?;
        let changes =
            if is_landed { Vec::new() } else { self.plan(&work).unwrap_or_else(|_| work.unmerged()) };
        let mut lost: Vec<String> = changes.iter().map(|change| change.path.display().to_string()).collect();
        let pull =
            self.delivered()?.and_then(|delivered| delivered.pull).filter(|it| it.state == PullState::Open);
        lost.extend(pull.map(|pull| format!("the open pull request {}", pull.url)));
        lost.extend(self.inner_work(&work));
        lost.extend(self.commits_left_on_branch()?);
        Ok(lost)
    }
}
