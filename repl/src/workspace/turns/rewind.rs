//! Taking turns back, by merging the reverse of each into the files as they are now.

use super::{Turns, scan::Place};
use crate::{
    store::files::{self, Durability},
    workspace::{
        objects::{self, Scratch},
        three_way,
        tree::{self, Change, Tree},
        undo::{self, Entry},
        worktree::{self, Worktree, combine, some_of},
    },
};
use anyhow::{Result, bail, ensure};
use fleetsh_shared::{
    format::{
        turns::{Resumption, TurnEntry},
        workspace::UndoStep,
    },
    text::one_line,
};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

#[derive(Debug, Default)]
pub struct Rewound {
    /// Each after its A, M or D.
    pub files: Vec<String>,
    /// Large ones, whose earlier contents were not kept.
    pub left: Vec<PathBuf>,
}

/// The entries that come after the turn of this number.
fn after(entries: &[TurnEntry], number: u32) -> &[TurnEntry] {
    &entries[entries
        .iter()
        .rposition(|entry| entry.rewind.is_none() && entry.number <= number)
        .map_or(0, |at| at + 1)..]
}

fn reverse_of(entry: &TurnEntry) -> Vec<Change> {
    entry
        .changes
        .iter()
        .map(Change::from_stored)
        .map(|it| Change { path: it.path, before: it.after, after: it.before })
        .collect()
}

fn take_back(scratch: &Scratch, entries: &[TurnEntry], mut files: Tree) -> Result<Tree> {
    for entry in entries.iter().rev() {
        if let Some(why) = &entry.obstacle {
            bail!("Turn {} cannot be taken back: {why}. Nothing was changed", entry.number);
        }
        let changes = reverse_of(entry);
        let base: Tree =
            changes.iter().filter_map(|it| Some((it.path.clone(), it.before.clone()?))).collect();
        let present: Tree = changes.iter().filter_map(|it| files.remove_entry(&it.path)).collect();
        let merged = three_way::merge(scratch, &base, &present, &changes)?;
        ensure!(
            merged.conflicts.is_empty(),
            "Taking back turn {} would lose changes that were made since, and not by the session, in {}. Nothing was changed",
            entry.number,
            some_of(&merged.conflicts)
        );
        files.extend(merged.tree);
    }
    Ok(files)
}

impl Turns {
    /// The changes that would bring the files to how they were after that turn, and the large files that they leave out.
    pub(in crate::workspace) fn changes_back_to(
        &self,
        scratch: &Scratch,
        number: u32,
    ) -> Result<(Vec<Change>, Vec<PathBuf>)> {
        let entries = self.entries()?;
        let entries = after(&entries, number);
        let touched: Vec<Change> = entries.iter().flat_map(reverse_of).collect();
        let paths: BTreeSet<&Path> = touched.iter().map(|change| &*change.path).collect();
        let id_length = touched.iter().flat_map(Change::blobs).next().map_or(0, |blob| blob.id.len());
        let (now, _) = Place::of(&self.folder, &self.cwd)?.read(paths, id_length)?;
        let changes = tree::changes(&now, &take_back(scratch, entries, now.clone())?);
        let missing =
            objects::missing(&scratch.git, changes.iter().filter_map(|it| Some(&*it.after.as_ref()?.id)))?;
        let (left, changes): (Vec<Change>, _) = changes
            .into_iter()
            .partition(|it| it.after.as_ref().is_some_and(|blob| missing.contains(&blob.id)));
        Ok((changes, left.into_iter().map(|change| change.path).collect()))
    }

    /// `resumption` gives what the agent is to be told, from what has changed.
    pub fn rewind(&self, number: u32, resumption: impl FnOnce(&Rewound) -> Resumption) -> Result<Rewound> {
        let (store, worktree) = (&self.folder.store, Worktree::open(&self.folder)?);
        let home =
            worktree.as_ref().map_or_else(|| undo::place_of(&self.cwd), |it| it.state().repository.clone());
        let _locks = (worktree::lock(store, &home)?, undo::lock(store)?, self.lock()?);
        let state = self.state();
        ensure!(state.open.is_none(), "A turn is under way. Stop the session first");
        let git = Place::of(&self.folder, &self.cwd)?.git;
        let (top, scratch) = (&git.top, Scratch::of(store, &git, &self.folder.path)?);
        let (changes, left) = self.changes_back_to(&scratch, number)?;
        if let Some(path) = combine::obstacle(top, &changes) {
            bail!("{} is in the way. Nothing was changed", top.join(path).display());
        }
        objects::keep(
            &scratch.git,
            &self.path("objects"),
            changes.iter().flat_map(Change::blobs).map(|blob| &*blob.id),
        )?;
        let staging = combine::stage(&scratch, &changes, top, (top, &Tree::new()))?;
        let listed =
            changes.iter().map(|it| format!("{} {}", it.letter(), one_line(&it.path.to_string_lossy())));
        let rewound = Rewound { files: listed.collect(), left };
        let resumption = resumption(&rewound);

        let (record, paths) =
            (undo::new_folder(store)?, changes.iter().map(|it| &*it.path).collect::<Vec<_>>());
        let (session, command) = (self.folder.id.clone(), resumption.command.clone());
        let steps = vec![
            UndoStep::Files {
                top: top.clone(),
                changes: undo::files::prepare(top, &paths, &staging, &record)?,
            },
            UndoStep::Rewind { session, command: command.clone(), before: self.resumption().map(Box::new) },
        ];
        let description = format!("rewind of {} to turn {number}", one_line(&self.folder.row().name));
        let mut undoable = Entry::begin(record, &home, &command, description, steps)?;
        undo::files::apply(top, &paths, &staging).map_err(|error| {
            error.context("The rewind stopped part of the way. Run it again, or run `fleetsh undo`")
        })?;
        let entry = TurnEntry {
            number: state.last_number,
            rewind: Some(command),
            at: chrono::Utc::now(),
            title: format!("Rewound to turn {number}"),
            changes: changes.iter().map(Change::to_stored).collect(),
            ..TurnEntry::default()
        };
        files::append_stored(&self.path("log.jsonl"), &entry, Durability::Synced)?;
        self.set_resumption(Some(&resumption))?;
        undoable.finish()?;
        worktree.map(|worktree| worktree.measure()).transpose()?;
        Ok(rewound)
    }

    /// The files are put back by the undo's other step.
    pub(in crate::workspace) fn forget_rewind(
        &self,
        command: &str,
        before: Option<&Resumption>,
    ) -> Result<()> {
        let (_lock, mut entries) = (self.lock()?, self.entries()?);
        entries.retain(|entry| entry.rewind.as_deref() != Some(command));
        self.replace_entries(&entries)?;
        if self.resumption().is_some_and(|it| it.command == command) {
            self.set_resumption(before)
        } else {
            Ok(())
        }
    }
}
