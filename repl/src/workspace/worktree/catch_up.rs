//! Moving a worktree onto a branch's latest commit, so that its agent can mend the work there.
//!
//! No merge or rebase is left under way: a conflict is only markers in a file, which an agent that may not run git
//! can mend too. The move is stored before it is made, and whoever next opens the session completes it.

use super::{
    Audience, Authorship, OwnCommit, Submission, Worktree, combine, deletions, history, submission::names,
};
use crate::{
    store::files::{self, Durability},
    workspace::{
        Git, Workspace, disk,
        git::{name_of, path_of},
        objects,
        snapshot::SMALL_FILES,
        three_way::{self, Merged},
        tree::{self, Change, Tree},
        undo,
    },
};
use anyhow::{Context, Result, bail};
use fleetsh_shared::{
    format::{
        delivery::{CatchUp, Delivered, Foundation, SIDE_SUFFIX},
        workspace::{Blob, Layer},
    },
    model::GoalStatus,
    session::Session,
};
use std::path::{Path, PathBuf};

impl Submission {
    /// Where there can be no markers, the branch's side stays and the session's goes beside it. That file never lands,
    /// so the conflict cannot be passed over.
    fn set_side_by_side(
        &self,
        files: &mut Tree,
        path: &Path,
        [theirs, own]: [Option<&Blob>; 2],
    ) -> Result<()> {
        let note = || {
            anyhow::Ok(Blob {
                mode: "100644".to_owned(),
                id: self.work.scratch.write_blob(b"Your side deleted the file.\n")?,
            })
        };
        let mut side = path.as_os_str().to_owned();
        side.push(SIDE_SUFFIX);
        files.insert(side.into(), own.cloned().map_or_else(note, Ok)?);
        tree::set(files, path, theirs);
        Ok(())
    }

    /// The work beyond `given`, on top of `ours`.
    fn work_on(&self, ours: &Tree, given: &Tree) -> Result<Merged> {
        let changes = self.worktree.deliverable(&self.work, given)?;
        let Merged { mut tree, conflicts } =
            three_way::merge_for_mending(&self.work.scratch, given, ours, changes)?;
        for path in &conflicts {
            let sides = [ours.get(path), self.work.now.tree.get(path)];
            // Git has moved aside a file that met a folder, under a name of its own.
            if tree.get(path).is_some_and(|merged| sides.contains(&Some(merged))) {
                self.set_side_by_side(&mut tree, path, sides)?;
            }
        }
        Ok(Merged { tree, conflicts })
    }

    /// Puts into `files` the conflicts that this merge commit passed over, and gives their paths.
    fn reopen_conflicts(&self, merge: &str, files: &mut Tree) -> Result<Vec<PathBuf>> {
        let (git, first) = (&self.work.scratch.git, format!("{merge}^1"));
        let (marked, conflicts) = git.merge_commits(&first, &format!("{merge}^2"))?;
        let [marked, theirs, own] =
            [tree::read(git, Some(&marked))?, tree::read(git, Some(merge))?, tree::read(git, Some(&first))?];
        for path in &conflicts {
            let sides = [theirs.get(path), own.get(path)];
            if sides.contains(&marked.get(path)) {
                self.set_side_by_side(files, path, sides)?;
            } else {
                tree::set(files, path, marked.get(path));
            }
        }
        Ok(conflicts)
    }

    /// The agent's commits, as they would be on top of `tip`.
    pub(super) fn commits_on(&self, tip: &str) -> Result<Vec<OwnCommit>> {
        let files = &tree::read(&self.work.scratch.git, Some(tip))?;
        let (given, private) = (self.given_to(tip)?.files, self.private(tip, files, Audience::Local)?);
        let result = self.work_on(files, &given)?.tree;
        Ok(self.replay(tip, &given, [files, &result], &private)?.0)
    }

    /// The goal's snapshot with the commits that come in, so that its guards do not take those for the agent's work.
    fn snapshot_on(&self, workspace: &Workspace, untouched: &Tree, tip: &str) -> Result<Option<String>> {
        let Some(snapshot) = workspace.snapshot_tree()? else { return Ok(None) };
        let (scratch, incoming) = (&self.work.scratch, tree::changes(&self.work.untouched, untouched));
        let old = tree::read(&scratch.git, Some(&snapshot))?;
        let mut merged = three_way::merge(scratch, &self.work.untouched, &old, &incoming)?;
        for path in &merged.conflicts {
            tree::set(&mut merged.tree, path, untouched.get(path));
        }
        let tree = scratch.write_tree(&merged.tree)?;
        let list = ["rev-list", "--objects", "--no-object-names", "--missing=allow-any"];
        let ids = scratch.git.text(&[&list[..], &[&tree, &format!("^{tip}^{{tree}}"), "--"]].concat())?;
        objects::keep(&scratch.git, &objects::store_of(&workspace.keep_in), ids.lines().chain([&*tree]))?;
        Ok(Some(tree))
    }

    fn plan(&self, Foundation { tip, has_conflicts }: &Foundation, session: &Session) -> Result<CatchUp> {
        let (scratch, now, folder) = (&self.work.scratch, &self.work.now.tree, &self.worktree.folder);
        let given = self.given_to(tip)?;
        // The move would take it out of the worktree, which may have the only copy.
        if let Some(work) = self.describe_lost(tip, &given.shared)? {
            bail!(
                "Moving onto the branch would drop {work}. Have the agent take that out, or bring it with `--again`"
            );
        }
        let files = tree::read(&scratch.git, Some(tip))?;
        let untouched = self.with_carried(&files)?;
        let mut ours = untouched.clone();
        let mut conflicts = if *has_conflicts { self.reopen_conflicts(tip, &mut ours)? } else { Vec::new() };
        let merged = self.work_on(&ours, &given.files)?;
        conflicts.extend(merged.conflicts);
        let mut changes = tree::changes(now, &merged.tree);
        changes.retain(|change| !self.work.now.ignored.contains(&change.path));
        // Caches and copies of ignored files are no work, and so are in no merge. They stay where they are.
        let work = self.worktree.deliverable(&self.work, &self.work.untouched)?;
        let is_known =
            |path: &PathBuf| self.work.untouched.contains_key(path) || work.iter().any(|it| it.path == *path);
        changes.retain(|it| !it.is_of_submodule() && (it.after.is_some() || is_known(&it.path)));
        if let Some(path) = combine::obstacle(&self.worktree.state.root, &changes) {
            bail!("The branch has {}, and the worktree has an ignored file in its way", path.display());
        }
        let carried = tree::changes(&files, &untouched);
        let blobs = changes.iter().chain(&carried).filter_map(|it| Some(&*it.after.as_ref()?.id));
        objects::keep(&scratch.git, &objects::store_of(&folder.path), blobs)?;
        let has_goal = session.goal().is_some_and(|goal| goal.status() == GoalStatus::Achieved);
        let snapshot =
            has_goal.then(|| self.snapshot_on(&Workspace::of(folder, &session.spec), &untouched, tip));
        Ok(CatchUp {
            head: self
                .worktree
                .copy_commits(&self.commits_on(tip)?, tip)?
                .pop()
                .unwrap_or_else(|| tip.clone()),
            tip: tip.clone(),
            files: changes.iter().map(Change::to_stored).collect(),
            carried: carried.iter().map(Change::to_stored).collect(),
            conflicts: conflicts.iter().map(|path| name_of(path)).collect(),
            absorbs_delivery: self.delivered_in(tip).is_some(),
            snapshot: snapshot.transpose()?.flatten(),
        })
    }
}

impl Worktree {
    /// Makes them on top of `tip`, as this session's own until they land. Oldest first.
    pub(super) fn copy_commits(&self, commits: &[OwnCommit], tip: &str) -> Result<Vec<String>> {
        // A commit that another session's branch had too would count as neither's.
        let git = self.checkout().with("GIT_COMMITTER_NAME", format!("fleetsh {}", self.folder.id));
        let mut copies: Vec<String> = Vec::new();
        for OwnCommit { original, tree } in commits {
            let Authorship { variables, message } = Authorship::of(&git, original)?;
            let as_author =
                variables.into_iter().fold(git.clone(), |git, (name, value)| git.with(name, value));
            let parent = copies.last().map_or(tip, String::as_str);
            copies.push(as_author.text_from(&["commit-tree", "-p", parent, tree], message.as_bytes())?);
        }
        Ok(copies)
    }

    fn catch_up_file(&self) -> PathBuf {
        self.folder.path.join("catching-up.json")
    }

    /// Gives the files that are left in conflict. Asked again, it changes nothing.
    pub fn catch_up(mut self, foundation: &Foundation) -> Result<Vec<String>> {
        self.finish_catching_up()?;
        let session = self.folder.load()?;
        let submission =
            Submission::take(self, &session)?.context("The session's worktree has been given up")?;
        let is_there = submission.work.history.foundations == [foundation.tip.clone()]
            && !submission.carried()?.iter().any(|change| submission.is_discarded(change));
        let plan = (!is_there).then(|| submission.plan(foundation, &session)).transpose()?;
        let mut worktree = submission.worktree;
        if let Some(plan) = plan {
            files::write_stored(&worktree.catch_up_file(), &plan, Durability::Synced)?;
            worktree.finish_catching_up()?;
        }
        if let Some(mut delivered) = worktree.delivered()?
            && foundation.has_conflicts
            && let Some(pull) = &mut delivered.pull
        {
            pull.unpushed_merge = Some(foundation.tip.clone());
            worktree.set_delivered(&delivered)?;
        }
        let paths: Vec<PathBuf> =
            worktree.state.conflicts.iter().map(|it| path_of(it.as_bytes()).to_owned()).collect();
        Ok(names(&paths))
    }

    /// Does nothing unless a move is under way. A file that has been edited since it was planned is left alone.
    pub fn finish_catching_up(&mut self) -> Result<()> {
        let Some(plan) = files::read_stored::<CatchUp>(&self.catch_up_file())? else { return Ok(()) };
        let _lock = self.lock()?;
        let (own, work) =
            (Git::at(&self.state.root), self.work(SMALL_FILES)?.context("its worktree is gone")?);
        let mut changes: Vec<Change> = plan.files.iter().map(Change::from_stored).collect();
        changes.retain(|change| work.now.tree.get(&change.path) == change.before.as_ref());
        let staging = combine::stage(&work.scratch, &changes, &own.top, (&own.top, &Tree::new()))?.folder;
        undo::files::apply(&own.top, &changes.iter().map(|it| &*it.path).collect::<Vec<_>>(), &staging)?;

        // Only a git that was killed can have left it.
        disk::remove_tree(&self.git_dir(&work.scratch.dirs.common)?.join("index.lock"))?;
        own.text(&["read-tree", "--reset", &plan.head])?;
        // A branch that the agent has moved to may be the user's.
        let is_own_branch =
            own.text(&["symbolic-ref", "-q", "--short", "HEAD"]).is_ok_and(|it| it == self.state.branch);
        let how = if is_own_branch { "--create-reflog" } else { "--no-deref" };
        own.text(&["update-ref", how, "-m", "fleetsh: move onto the branch", "HEAD", &plan.head])?;
        own.output(&["update-index", "-q", "--refresh"], &[])?;

        self.state.start = Some(plan.tip);
        self.replace_carried(Layer {
            changes: plan.carried,
            reflog_length: history::read_reflog(&own, "HEAD").len(),
        });
        self.state.conflicts = plan.conflicts;
        self.save()?;
        disk::remove_tree(&deletions::log_of(&self.folder))?;
        if let Some(delivered) = self.delivered()?
            && plan.absorbs_delivery
        {
            self.set_delivered(&Delivered { layer: Layer::default(), ..delivered })?;
        }
        let session = self.folder.load()?;
        if let Some((tree, goal)) = plan.snapshot.zip(session.goal()) {
            Workspace::of(&self.folder, &session.spec).replace_snapshot(&tree, &goal.terms().criteria)?;
        }
        disk::remove_tree(&self.catch_up_file())
    }
}
