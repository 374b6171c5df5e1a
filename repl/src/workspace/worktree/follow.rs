//! Keeping a worktree that a loop was given unasked in step with the user's checkout.

use super::{
    Worktree,
    combine::{self, Combined},
    deletions, history,
    merge::some_of,
};
use crate::workspace::{
    Git, disk, objects,
    snapshot::SMALL_FILES,
    tree::{self, Change},
    undo,
};
use anyhow::{Result, anyhow, bail, ensure};
use fleetsh_shared::format::workspace::{Layer, Source};

impl Worktree {
    /// Gives it the user's present commit and files, and keeps the session's unmerged work on top.
    ///
    /// The files change first and HEAD last. In between, the user's changes look like the session's,
    /// which is harmless. The other way round, the session would seem to have reverted them.
    pub fn follow_checkout(&mut self) -> Result<()> {
        if self.state.source != Source::FollowedCheckout {
            return Ok(());
        }
        let _lock = self.lock()?;
        let Some(work) = self.work(SMALL_FILES)? else { return Ok(()) };
        let (own, scratch) = (Git::at(&self.state.root), &work.scratch);
        ensure!(work.now.staged.conflicts.is_empty(), "it is in the middle of a merge");
        let Combined { users, result } = combine::combine(&work)?;
        let merged =
            result.map_err(|paths| anyhow!("its work conflicts with yours in {}", some_of(paths)))?;
        let mut changes = tree::changes(&work.now.tree, &merged);
        changes.retain(|change| !change.is_of_submodule());
        if changes.is_empty() && work.users_head == self.state.start {
            return Ok(());
        }
        if let Some(path) = combine::obstacle(&own.top, &changes) {
            bail!("its ignored file {} is in the way", path.display());
        }
        let branch = own.text(&["symbolic-ref", "-q", "HEAD"]).unwrap_or_default();
        ensure!(
            branch == format!("refs/heads/{}", self.state.branch),
            "its agent has moved to another branch"
        );
        let head = match (own.head(), &work.users_head) {
            (Some(tip), Some(users)) if work.history.foundations.contains(users) => Some(tip),
            (Some(tip), Some(users)) if work.history.has_own_commits => {
                let (tree, conflicts) = own.merge_commits(&tip, users)?;
                ensure!(conflicts.is_empty(), "its commits conflict with yours in {}", some_of(conflicts));
                Some(own.commit(&tree, &[&tip, users], "Merge the main checkout's commits")?)
            }
            (_, users) => users.clone(),
        };
        let carried = tree::changes(&tree::read(&scratch.git, work.users_head.as_deref())?, &users.tree);
        let blobs = carried.iter().filter_map(|change| Some(&*change.after.as_ref()?.id));
        objects::keep(&scratch.git, &objects::store_of(&self.folder.path), blobs)?;

        let staging =
            combine::stage(scratch, &changes, &own.top, (&self.state.repository, &users.tree))?.folder;
        undo::files::apply(&own.top, &changes.iter().map(|it| &*it.path).collect::<Vec<_>>(), &staging)?;
        self.state.start.clone_from(&work.users_head);
        self.replace_carried(Layer {
            changes: carried.iter().map(Change::to_stored).collect(),
            reflog_length: history::read_reflog(&own, "HEAD").len(),
        });
        self.state.merged = Layer::default();
        self.save()?;
        disk::remove_tree(&deletions::log_of(&self.folder))?;
        if let Some(head) = head {
            own.text(&["read-tree", "--reset", &head])?;
            own.text(&["update-ref", "-m", "fleetsh: follow the main checkout", "HEAD", &head])?;
            own.output(&["update-index", "-q", "--refresh"], &[])?;
        }
        Ok(())
    }
}
