//! Moving a branch to landed work, under a record that says how to complete that or take it back.

use super::{Entry, entries, lock, new_folder};
use crate::{
    store::Store,
    workspace::{
        Branch, disk,
        git::{name_of, path_of},
        tree,
        worktree::{self, Worktree, some_of},
    },
};
use anyhow::{Result, bail, ensure};
use fleetsh_shared::{
    format::workspace::{BranchMove, LandedSession, UndoStage, UndoStep},
    model::SessionId,
    text::{listed, one_line},
};
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

const REASON: &str = "fleetsh: land";

fn left(step: &BranchMove) -> Vec<PathBuf> {
    step.left.iter().map(|name| path_of(name.as_bytes()).to_owned()).collect()
}

/// Moves the branch by compare-and-swap. An error means that nothing was changed. `untracked` files leave the branch,
/// and stay in the user's checkout.
pub fn land(
    store: &Store,
    branch: &Branch,
    [before, after]: [&str; 2],
    sessions: Vec<LandedSession>,
    untracked: &[PathBuf],
    command: &str,
) -> Result<()> {
    let repository = &branch.git.top;
    let _locks = (worktree::lock(store, repository)?, lock(store)?);
    let changes = tree::read_changes(&branch.git, &["diff-tree", "-r", before, after])?;
    let checkouts = branch.checkouts()?;
    let left = [&checkouts.overlap(&changes, untracked)?.equal, untracked].concat();
    let access = checkouts.access_to(changes.iter().filter(|it| it.after.is_none()));
    let names: Vec<String> = sessions.iter().map(|it| one_line(&store.session(&it.id).row().name)).collect();
    let step = BranchMove {
        repository: repository.clone(),
        branch: branch.name.clone(),
        before: before.to_owned(),
        after: after.to_owned(),
        left: left.iter().map(|path| name_of(path)).collect(),
        access: access.into_iter().map(|(file, access)| (name_of(&file), access)).collect(),
        sessions,
    };
    let description = format!("landing of {} on {}", listed(&names, 5), branch.name);
    let steps = vec![UndoStep::Landing(step.clone())];
    let mut entry = Entry::begin(new_folder(store)?, repository, command, description, steps)?;
    match branch.move_to(store, before, after, &left, REASON) {
        Ok(()) => finish(store, &mut entry, &step),
        Err(error) => entry.discard().and(Err(error)),
    }
}

/// Only now that it is on the branch is the work called landed.
fn finish(store: &Store, entry: &mut Entry, step: &BranchMove) -> Result<()> {
    for LandedSession { id, after, .. } in &step.sessions {
        if let Some(worktree) = Worktree::stored(&store.session(id))? {
            worktree.set_landed(after)?;
        }
    }
    entry.finish()
}

/// Completes the landings that were cut off, or takes them back if the user has since got in their way. Gives
/// the repositories in which it did the latter.
pub fn recover(store: &Store) -> Result<Vec<PathBuf>> {
    let mut taken_back = Vec::new();
    let cut_off = || {
        entries(store).into_iter().filter_map(|entry| match (entry.record.stage, &entry.record.steps[..]) {
            (UndoStage::Begun, [UndoStep::Landing(step)]) => Some((step.clone(), entry)),
            _ => None,
        })
    };
    for (seen, _) in cut_off().filter(|(step, _)| step.repository.is_dir()) {
        let _locks = (worktree::lock(store, &seen.repository)?, lock(store)?);
        // It may have been under way, and not cut off.
        for (step, mut entry) in cut_off().filter(|(step, _)| step.repository == seen.repository) {
            let branch = Branch::new(&step.repository, &step.branch);
            if branch.contains(&step.after)
                || branch.move_to(store, &step.before, &step.after, &left(&step), REASON).is_ok()
            {
                finish(store, &mut entry, &step)?;
            } else {
                branch.take_back(store, &step.before, &step.after, &left(&step))?;
                entry.discard()?;
                taken_back.push(step.repository);
            }
        }
    }
    Ok(taken_back)
}

/// Once this session's worktree has gone its landing cannot be undone, and so neither can those before it. Its own
/// record stays, so that `undo` says why, and does not take back something older.
pub fn drop_superseded(store: &Store, session: &SessionId) -> Result<()> {
    let _lock = lock(store)?;
    let mut landings: Vec<(BranchMove, Entry)> = entries(store)
        .into_iter()
        .filter_map(|entry| match (entry.record.stage, &entry.record.steps[..]) {
            (UndoStage::Done { .. }, [UndoStep::Landing(step)]) => Some((step.clone(), entry)),
            _ => None,
        })
        .collect();
    landings.sort_by(|(_, one), (_, other)| one.folder.cmp(&other.folder));
    let Some(at) = landings.iter().rposition(|(step, _)| step.sessions.iter().any(|it| it.id == *session))
    else {
        return Ok(());
    };
    let is_under = |step: &BranchMove| {
        (&step.repository, &step.branch) == (&landings[at].0.repository, &landings[at].0.branch)
    };
    landings[..at].iter().filter(|(step, _)| is_under(step)).try_for_each(|(_, entry)| entry.discard())
}

/// Where each branch will be once the landings that have been checked so far are undone.
#[derive(Default)]
pub struct Tips(HashMap<(PathBuf, String), String>);

impl Tips {
    pub fn check_undo(&mut self, store: &Store, step: &BranchMove) -> Result<()> {
        let (branch, name) = (Branch::new(&step.repository, &step.branch), &step.branch);
        let planned = self.0.insert((step.repository.clone(), name.clone()), step.before.clone());
        match planned.or_else(|| branch.tip()) {
            Some(tip) if tip == step.before => return Ok(()),
            Some(tip) if tip == step.after => {}
            _ => bail!("{name} has moved since, and it would lose those commits. `git revert` takes it back"),
        }
        for LandedSession { id, after, .. } in &step.sessions {
            let Some(worktree) = Worktree::stored(&store.session(id))?.filter(|it| it.exists()) else {
                bail!(
                    "the worktree of session {id} has been removed, so {name} has the only copy of its work. `git revert` takes it back"
                );
            };
            ensure!(!worktree.stands_on(&after.commit), "session {id} has gone on from its landed work");
        }
        let changes = tree::read_changes(&branch.git, &["diff-tree", "-r", &step.after, &step.before])?;
        let checkouts = branch.checkouts()?;
        let edited = checkouts.overlap(&changes, &left(step))?.edited;
        ensure!(edited.is_empty(), "it would lose later changes to {}", some_of(edited));
        checkouts.busy.map_or(Ok(()), |what| bail!("it would upset {what}"))
    }
}

/// The sessions come first, so that their work is never called landed while it is not.
pub fn undo(store: &Store, step: &BranchMove) -> Result<()> {
    let mut worktrees = Vec::new();
    for LandedSession { id, before, after } in &step.sessions {
        if let Some(mut worktree) = Worktree::stored(&store.session(id))? {
            worktree.unset_landed(after, before.as_ref())?;
            worktrees.push(worktree);
        }
    }
    // A fork has the landings of the session that it came from. One that cannot be read has no claim to withdraw.
    for mut fork in store.session_ids().iter().filter_map(|id| Worktree::stored(&store.session(id)).ok()?) {
        if let Ok(Some(landed)) = fork.delivered()
            && landed.branch == step.branch
            && step.sessions.iter().any(|it| it.after.commit == landed.commit)
        {
            fork.unset_landed(&landed, None)?;
            worktrees.push(fork);
        }
    }
    let branch = Branch::new(Path::new(&step.repository), &step.branch);
    let moved =
        branch.move_to(store, &step.after, &step.before, &left(step), "fleetsh: undo").and_then(|()| {
            step.access
                .iter()
                .try_for_each(|(file, access)| disk::set_access(path_of(file.as_bytes()), *access))
        });
    worktrees.iter().try_for_each(Worktree::measure).and(moved)
}
