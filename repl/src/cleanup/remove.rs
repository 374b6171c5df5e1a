//! `fleetsh rm`.

use super::is_finished;
use crate::{
    client,
    delivery::{after, task},
    id::new_id,
    process::refuse_worker,
    store::{SessionDir, Store},
    workspace::{
        undo,
        worktree::{Worktree, removal, some_of},
    },
};
use anyhow::{Context, Result, ensure};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unmerged {
    Refuse,
    Discard,
}

pub fn check(folder: &SessionDir, unmerged: Unmerged) -> Result<()> {
    if unmerged == Unmerged::Discard {
        return Ok(());
    }
    let id = &folder.id;
    let look = || Worktree::open(folder)?.map_or(Ok(Vec::new()), |worktree| worktree.unmerged());
    let lost =
        look().with_context(|| format!("cannot tell whether {id} has unmerged work, so it takes --force"))?;
    ensure!(
        lost.is_empty(),
        "This would lose unmerged work: {}. `fleetsh merge {id}` or `land {id}` brings it, or says where it is. \
         With --force, `fleetsh undo` can still bring it back",
        some_of(&lost)
    );
    Ok(())
}

/// Removes them as one command for `undo`. Gives notes for the user.
pub fn sessions(store: &Store, folders: &[SessionDir], unmerged: Unmerged) -> Result<Vec<String>> {
    // Nothing is stopped or removed only for the command to be refused.
    for folder in folders {
        refuse_worker(Some(&folder.id), "remove it")?;
        if folders.len() > 1 || folder.row().pending {
            check(folder, unmerged)?;
        }
    }
    let (command, mut notes, waiters) = (new_id(), Vec::new(), after::waiters(store));
    for folder in folders {
        let _lock = client::close(folder)?;
        // Its agent may have written once more before it stopped.
        check(folder, unmerged)?;
        after::hand_on(folder, &waiters)?;
        if let Some(backlog) = folder.backlog()
            && Worktree::stored(folder).is_ok_and(|it| it.is_some_and(|it| it.exists()))
        {
            // A worktree that cannot be read is no reason to keep the session.
            let _ = backlog.load().and_then(|it| task::confirm(&backlog, &it.branch, folder));
        }
        notes.extend(removal::remove(folder, &command)?);
    }
    undo::prune(store)?;
    Ok(notes)
}

/// The sessions that `rm --done` takes.
pub fn done(store: &Store) -> Vec<SessionDir> {
    let folders = store.session_ids().into_iter().map(|id| store.session(&id));
    folders.filter(|folder| is_finished(&folder.row()) && check(folder, Unmerged::Refuse).is_ok()).collect()
}
