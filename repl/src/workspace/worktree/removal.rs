//! Removing a session and its worktree into an undo record, and putting them back.

use super::{Worktree, history, leftovers, merge::some_of};
use crate::{
    store::{SessionDir, files},
    workspace::{
        Git, Workspace, disk,
        git::{fields, nul_separated, path_of},
        own_branches,
        snapshot::SMALL_FILES,
        tree,
        undo::{self, Entry},
    },
};
use anyhow::{Context, Result, ensure};
use fleetsh_shared::{
    format::workspace::{Layer, RemovedWorktree, Source, UndoStep},
    text::one_line,
};
use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

/// What a record's folder holds.
const SESSION: &str = "session";
const FILES: &str = "worktree";
const GIT_DIR: &str = "git";
const COMMITS: &str = "commits.pack";
/// The files that the record leaves out, since the repository has them.
const UNCHANGED: &str = "unchanged";

/// Git's own folder for the worktree at `root`, found from the repository's side.
pub(super) fn git_dir_of(common: &Path, root: &Path) -> Option<PathBuf> {
    let git_dir = common.join("worktrees").join(root.file_name()?);
    let link = std::fs::read_to_string(git_dir.join("gitdir")).ok()?;
    Path::new(link.trim_end()).parent()?.ends_with(root.file_name()?).then_some(git_dir)
}

impl Worktree {
    pub(super) fn git_dir(&self, common: &Path) -> Result<PathBuf> {
        git_dir_of(common, &self.state.root)
            .with_context(|| format!("git no longer knows {} as a worktree", self.state.root.display()))
    }

    /// Removes its files, its entry in the repository and its branch, with no record.
    pub fn delete(&self) -> Result<()> {
        let git = self.checkout();
        disk::remove_tree(&self.state.root)?;
        if let (Ok(dirs), Some(name)) = (git.dirs(), self.state.root.file_name()) {
            let _lock = super::lock(&self.folder.store, &self.state.repository)?;
            // Nothing works on this branch any more, so only a git that was killed can have left its lock.
            disk::remove_tree(&dirs.common.join(format!("refs/heads/{}.lock", self.state.branch)))?;
            forget(&git, Some(&dirs.common.join("worktrees").join(name)), &self.state.branch)?;
        }
        Ok(())
    }

    /// Marks an unused worktree as given up. The caller holds the session's lock, and then calls `delete`.
    pub fn give_up(&mut self) -> Result<()> {
        self.state.exists = false;
        self.state.carried = Layer::default();
        self.state.withheld.clear();
        self.save()
    }

    /// Gives it up once its work has landed, to be made again from `landed` if the session goes on. Ignored files that
    /// it made are kept with the session. The caller holds the session's lock, and then calls `delete`.
    pub fn retire(&mut self, landed: Option<&str>) -> Result<()> {
        for path in self.work(SMALL_FILES)?.map(|work| self.ignored_results(&work)).unwrap_or_default() {
            disk::move_into_place(
                &self.state.root.join(&path),
                &self.folder.path.join("ignored").join(path),
            )?;
        }
        self.start_over_from(
            landed.map_or(self.state.source.clone(), |commit| Source::Base(commit.to_owned())),
            None,
        )
    }

    /// Saves in `record` what git could drop once the worktree has gone. Gives its ignored results too.
    fn prepare_removal(&self, record: &Path) -> Result<(RemovedWorktree, Vec<PathBuf>)> {
        let (checkout, own, state) = (self.checkout(), Git::at(&self.state.root), &self.state);
        let git_dir = checkout.dirs().ok().and_then(|dirs| git_dir_of(&dirs.common, &state.root));
        let (head, branch_tip) = (
            git_dir.as_ref().and_then(|_| own.head()),
            checkout.resolve(&format!("refs/heads/{}", state.branch)),
        );
        let mut tips: Vec<String> = head.iter().chain(&branch_tip).cloned().collect();
        let mut results = Vec::new();
        // If its work cannot be told, all of its files are kept.
        if let (Some(head), Ok(Some(work))) = (&head, self.work(SMALL_FILES)) {
            tips.extend(history::read_reflog(&own, "HEAD").into_iter().map(|(commit, _)| commit));
            let staged = tree::read_changes(&own, &["diff-index", "--cached", head])?;
            tips.extend(staged.into_iter().filter_map(|change| Some(change.after?.id)));
            if let [base] = &work.history.foundations[..] {
                let differing = [&["diff-index", base][..], &["diff-files"]]
                    .map(|command| tree::read_changes(&own, command));
                let differing: HashSet<PathBuf> = differing
                    .into_iter()
                    .collect::<Result<Vec<_>>>()?
                    .concat()
                    .into_iter()
                    .map(|it| it.path)
                    .collect();
                let files = tree::read(&own, Some(base))?;
                let is_unchanged = |path: &&PathBuf| {
                    !differing.contains(*path)
                        && work.now.tree.get(*path) == files.get(*path)
                        && disk::has_file(&own.top, path)
                };
                std::fs::write(record.join(UNCHANGED), nul_separated(files.keys().filter(is_unchanged)))?;
            }
            results = self.ignored_results(&work);
        }
        if !tips.is_empty() {
            let list =
                ["rev-list", "--objects", "--ignore-missing", "--stdin", "--not", "--remotes", "HEAD", "--"];
            let objects = checkout.bytes(&list, (tips.join("\n") + "\n").as_bytes())?;
            if !objects.is_empty() {
                let pack = checkout.bytes(&["pack-objects", "-q", "--stdout"], &objects)?;
                files::replace(&record.join(COMMITS), &pack, files::Durability::Synced)?;
            }
        }
        let (repository, root, branch) = (state.repository.clone(), state.root.clone(), state.branch.clone());
        Ok((RemovedWorktree { repository, root, git_dir, head, branch, branch_tip }, results))
    }
}

fn forget(git: &Git, git_dir: Option<&Path>, branch: &str) -> Result<()> {
    if let Some(git_dir) = git_dir {
        disk::remove_tree(git_dir)?;
        // Git removes this too when it is empty.
        let _ = git_dir.parent().map(std::fs::remove_dir);
    }
    // The user may have it checked out, or have deleted the repository.
    let _ = own_branches::delete(git, &[&super::committing_branch(branch), branch]);
    Ok(())
}

/// The caller has stopped the session. Gives a note if something goes that only an undo can bring back.
pub fn remove(folder: &SessionDir, command: &str) -> Result<Option<String>> {
    let (store, row) = (&folder.store, folder.row());
    // A repository that is gone does not keep its sessions from being removed.
    let worktree = Worktree::open(folder).or_else(|_| Worktree::stored(folder))?;
    let place = match &worktree {
        Some(worktree) => worktree.state.repository.clone(),
        None if row.cwd.is_empty() => undo::place_of(&std::env::current_dir()?),
        None => undo::place_of(row.home().as_ref()),
    };
    if let Ok(session) = folder.load() {
        // A snapshot that is lost already is no reason to keep the session.
        let _ = Workspace::of(folder, &session.spec).take_over_snapshot();
    }
    if let Some(unused) = worktree.as_ref().filter(|worktree| !worktree.exists()) {
        unused.delete()?;
    }
    let _locks = (super::lock(store, &place)?, undo::lock(store)?);
    let record = undo::new_folder(store)?;
    let prepared =
        worktree.filter(Worktree::exists).map(|worktree| worktree.prepare_removal(&record)).transpose()?;
    let (worktree, results) = prepared.unzip();
    let step = UndoStep::Removal { session: folder.id.clone(), worktree: worktree.clone() };
    let mut entry = Entry::begin(
        record,
        &place,
        command,
        format!("rm of {} ({})", one_line(&row.name), folder.id),
        vec![step],
    )?;
    folder.move_to(&entry.folder.join(SESSION))?;
    worktree.map(|worktree| take_worktree(&worktree, &entry.folder)).transpose()?;
    entry.finish()?;
    let note = |results| {
        format!(
            "The ignored files of {} went with it: {}. `fleetsh undo` brings them back.",
            one_line(&row.name),
            some_of(results)
        )
    };
    Ok(results.filter(|results| !results.is_empty()).map(note))
}

/// From this moment the removal has happened, and the rest of it can be completed by anyone.
pub(in crate::workspace) fn has_taken_session(record: &Path) -> bool {
    record.join(SESSION).exists()
}

pub(in crate::workspace) fn take_worktree(worktree: &RemovedWorktree, record: &Path) -> Result<()> {
    let kept = record.join(FILES);
    if worktree.root.exists() {
        let ignored = leftovers::ignored_in(&Git::at(&worktree.root)).unwrap_or_default();
        for cache in
            ignored.iter().map(|path| worktree.root.join(path)).filter(|path| leftovers::is_cache(path))
        {
            disk::remove_tree(&cache)?;
        }
        disk::move_into_place(&worktree.root, &kept)?;
    }
    if let Some(git_dir) =
        worktree.git_dir.as_ref().filter(|it| it.exists() && !record.join(GIT_DIR).exists())
    {
        disk::move_into_place(git_dir, &record.join(GIT_DIR))?;
    }
    forget(&Git::at(&worktree.repository), worktree.git_dir.as_deref(), &worktree.branch)?;
    for path in fields(&std::fs::read(record.join(UNCHANGED)).unwrap_or_default()) {
        // One that cannot be deleted only takes up room.
        let _ = disk::remove_file(&kept, path_of(path));
    }
    Ok(())
}

pub(in crate::workspace) fn check_restore(worktree: &RemovedWorktree) -> Result<()> {
    let repository = &worktree.repository;
    ensure!(
        worktree.git_dir.is_none() || repository.join(".git").exists(),
        "its repository, {}, is gone",
        repository.display()
    );
    Ok(())
}

/// The session comes back last, so that nothing can use its worktree before that is whole.
pub(in crate::workspace) fn restore(
    folder: &SessionDir,
    worktree: Option<&RemovedWorktree>,
    record: &Path,
) -> Result<()> {
    if !has_taken_session(record) {
        return Ok(());
    }
    worktree.map(|worktree| restore_worktree(worktree, record)).transpose()?;
    disk::move_into_place(&record.join(SESSION), &folder.path)?;
    folder.store.notify_change();
    Ok(())
}

fn restore_worktree(worktree: &RemovedWorktree, record: &Path) -> Result<()> {
    let (checkout, own) = (Git::at(&worktree.repository), Git::at(&worktree.root));
    let branch = format!("refs/heads/{}", worktree.branch);
    if let Ok(pack) = std::fs::read(record.join(COMMITS)) {
        checkout.bytes(&["unpack-objects", "-q"], &pack)?;
    }
    if let (Some(tip), None) = (&worktree.branch_tip, checkout.resolve(&branch)) {
        checkout.text(&["update-ref", &branch, tip, ""])?;
    }
    for (name, place) in [(GIT_DIR, worktree.git_dir.as_ref()), (FILES, Some(&worktree.root))] {
        if let Some(place) = place.filter(|place| record.join(name).exists() && !place.exists()) {
            disk::move_into_place(&record.join(name), place)?;
        }
    }
    let Some(head) = &worktree.head else { return Ok(()) };
    // If its branch moved under its files, the session would seem to have reverted those commits.
    let branch_of = |git: &Git| git.text(&["symbolic-ref", "-q", "HEAD"]).ok();
    if own.head().as_ref() != Some(head)
        || branch_of(&own) != Some(branch)
        || branch_of(&own) == branch_of(&checkout)
    {
        own.text(&["update-ref", "--no-deref", "-m", "fleetsh: undo", "HEAD", head])?;
    }
    let unchanged = std::fs::read(record.join(UNCHANGED)).unwrap_or_default();
    if let Some(git_dir) = &worktree.git_dir
        && !unchanged.is_empty()
    {
        // Only an undo that was killed can have left it.
        disk::remove_tree(&git_dir.join("index.lock"))?;
        own.bytes(&["checkout-index", "--force", "--index", "-z", "--stdin"], &unchanged)?;
    }
    Ok(())
}
