//! Taking turns back, by merging the reverse of each into the files as they are now.

use super::{Turns, exact, overlap, private, scan::Scanner, verbatim};
use crate::{
    store::files::{self, Durability},
    workspace::{
        conversions,
        git::path_of,
        objects::{self, Scratch},
        three_way::{self, Merged},
        tree::{self, Change, Tree},
        undo::{self, Entry},
        worktree::{
            self, Worktree,
            combine::{self, Staging},
            some_of,
        },
    },
};
use anyhow::{Result, bail, ensure};
use fleetsh_shared::{
    format::{
        turns::{Resumption, TurnEntry},
        workspace::{Blob, UndoStep},
    },
    text::{listed, one_line},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

#[derive(Debug, Default)]
pub struct Rewound {
    /// Each after its A, M or D.
    pub files: Vec<String>,
    /// Those that no checkpoint has as they were, or that may be another session's work.
    pub left: Vec<PathBuf>,
    /// Those that keep what the turns did unseen by git, since others have changed them too.
    pub partial: Vec<PathBuf>,
}

/// What git's commits and index may still have of the turns that were rewound.
#[derive(Debug, Default)]
pub struct TakenBack {
    /// For each rewind, where HEAD was before its turns and after them.
    pub heads: Vec<[String; 2]>,
    /// What those turns made of each file.
    pub versions: BTreeMap<PathBuf, Vec<Blob>>,
}

/// What becomes of a file whose lines have been changed since a turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reversing {
    /// Nothing is taken back.
    Strictly,
    /// For a fork at the turn of this number. The file is as a later turn found it, and no earlier turn is taken out of it.
    PastUsersEdits(u32),
}

#[derive(Debug, Default)]
pub struct Reversal {
    pub changes: Vec<Change>,
    /// Files that no checkpoint has as they were, or that may be another session's work.
    pub left: Vec<PathBuf>,
    /// Files that a turn could not be taken out of.
    pub contested: Vec<PathBuf>,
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

/// Gives the files that a turn could not be taken out of.
fn take_back(
    scratch: &Scratch,
    entries: &[TurnEntry],
    files: &mut Tree,
    purpose: Reversing,
) -> Result<BTreeSet<PathBuf>> {
    let mut contested = BTreeSet::new();
    for entry in entries.iter().rev() {
        if let Some(why) = &entry.obstacle {
            bail!("Turn {} cannot be taken back: {why}. Nothing was changed", entry.number);
        }
        let mut changes = reverse_of(entry);
        let present: Tree = changes.iter().filter_map(|it| files.remove_entry(&it.path)).collect();
        let base = tree::before(&changes);
        let Merged { mut tree, mut conflicts } = three_way::merge(scratch, &base, &present, &changes)?;
        if let Reversing::PastUsersEdits(number) = purpose {
            changes.retain(|change| conflicts.contains(&change.path));
            conflicts.retain(|path| changes.iter().all(|change| change.path != *path));
            for Change { path, after, .. } in changes {
                if entry.number > number {
                    tree::set(&mut tree, &path, after.as_ref());
                } else {
                    tree::set(&mut tree, &path, present.get(&path));
                    contested.insert(path);
                }
            }
        }
        ensure!(
            conflicts.is_empty(),
            "Taking back turn {} would lose changes that were made since, and not by the session, in {}. Nothing was changed",
            entry.number,
            some_of(&conflicts)
        );
        files.extend(tree);
    }
    Ok(contested)
}

/// Takes out the changes that cannot safely be reversed, and gives their files.
fn set_aside(entries: &mut [TurnEntry]) -> BTreeSet<PathBuf> {
    let mut left = BTreeSet::new();
    for entry in entries {
        let doubtful: BTreeSet<&[u8]> = entry.doubtful.iter().map(|name| name.as_bytes()).collect();
        let aside = entry.changes.extract_if(.., |it| doubtful.contains(it.path.as_bytes()));
        left.extend(aside.map(|it| path_of(it.path.as_bytes()).to_owned()));
    }
    left
}

impl Turns {
    /// The changes that would bring the files to how they were after that turn.
    pub(in crate::workspace) fn changes_back_to(
        &self,
        scratch: &Scratch,
        number: u32,
        purpose: Reversing,
    ) -> Result<Reversal> {
        let (scanner, mut entries) =
            (Scanner::of(&self.folder, &self.cwd)?, after(&self.entries()?, number).to_vec());
        let mut left = set_aside(&mut entries);
        let touched: Vec<Change> = entries.iter().flat_map(reverse_of).collect();
        let paths: BTreeSet<&Path> = touched.iter().map(|change| &*change.path).collect();
        let id_length = touched.iter().flat_map(Change::blobs).next().map_or(0, |blob| blob.id.len());
        let (mut now, _) = scanner.read(paths, id_length)?;
        let mut latest = Tree::new();
        touched.iter().for_each(|it| tree::set(&mut latest, &it.path, it.before.as_ref()));
        scanner.recognise_large(&mut now, &latest)?;
        let mut files = now.clone();
        let contested = take_back(scratch, &entries, &mut files, purpose)?.into_iter().collect();
        let changes = tree::changes(&now, &files);
        let missing =
            objects::missing(&scratch.git, changes.iter().filter_map(|it| Some(&*it.after.as_ref()?.id)))?;
        let (large, changes): (Vec<Change>, _) = changes
            .into_iter()
            .partition(|it| it.after.as_ref().is_some_and(|blob| missing.contains(&blob.id)));
        left.extend(large.into_iter().map(|change| change.path));
        Ok(Reversal { changes, left: left.into_iter().collect(), contested })
    }

    pub(in crate::workspace) fn entries_after(&self, number: u32) -> Result<Vec<TurnEntry>> {
        Ok(after(&self.entries()?, number).to_vec())
    }

    /// By the rewinds that still hold.
    pub(in crate::workspace) fn taken_back(&self) -> Result<TakenBack> {
        let (mut entries, mut all) = (self.entries()?, TakenBack::default());
        while let Some(entry) = entries.pop() {
            let Some(number) = entry.rewound_to else { continue };
            let turns = entries.split_off(entries.len() - after(&entries, number).len());
            for Change { path, after, .. } in turns
                .iter()
                .filter(|it| it.rewind.is_none())
                .flat_map(|it| &it.changes)
                .map(Change::from_stored)
            {
                all.versions.entry(path).or_default().extend(after);
            }
            all.heads
                .extend(turns.into_iter().find_map(|it| it.head).zip(entry.head).map(<[String; 2]>::from));
        }
        Ok(all)
    }

    /// `resumption` gives what the agent is to be told, from what has changed.
    pub fn rewind(&self, number: u32, resumption: impl FnOnce(&Rewound) -> Resumption) -> Result<Rewound> {
        let (store, worktree) = (&self.folder.store, Worktree::open(&self.folder)?);
        let home =
            worktree.as_ref().map_or_else(|| undo::place_of(&self.cwd), |it| it.state().repository.clone());
        let _locks = (worktree::lock(store, &home)?, undo::lock(store)?, self.lock()?);
        let state = self.state();
        ensure!(state.open.is_none(), "A turn is under way. Stop the session first");
        let scanner = Scanner::of(&self.folder, &self.cwd)?;
        let (top, scratch) = (&scanner.git.top, Scratch::of(store, &scanner.git, &self.folder.path)?);
        let Reversal { changes, mut left, .. } =
            self.changes_back_to(&scratch, number, Reversing::Strictly)?;
        if let Some(path) = combine::obstacle(top, &changes) {
            bail!("{} is in the way. Nothing was changed", top.join(path).display());
        }
        objects::keep(
            &scratch.git,
            &self.path("objects"),
            changes.iter().flat_map(Change::blobs).map(|blob| &*blob.id),
        )?;
        let Staging { folder: staging, mut lossy } =
            combine::stage(&scratch, &changes, top, (top, &Tree::new()))?;
        let entries = self.entries_after(number)?;
        let exact::Staged { bytes_before, exact, unseen, partial } =
            scanner.stage_exactly(&scratch, &entries, &changes, &left, &staging)?;
        lossy.retain(|path| !exact.contains(path));
        left.retain(|path| !exact.contains(path));
        conversions::refuse_loss(&lossy)?;
        private::restore(&entries, &changes, &staging)?;
        let private =
            scanner.private_among(changes.iter().filter(|it| it.after.is_none()).map(|it| &*it.path));
        let letters: BTreeMap<&Path, char> = changes
            .iter()
            .map(|it| (&*it.path, it.letter()))
            .chain(unseen.iter().map(|path| (&**path, 'M')))
            .collect();
        let lines =
            letters.iter().map(|(path, letter)| format!("{letter} {}", one_line(&path.to_string_lossy())));
        let (rewound, paths) =
            (Rewound { files: lines.collect(), left, partial }, Vec::from_iter(letters.into_keys()));
        let resumption = resumption(&rewound);

        let record = undo::new_folder(store)?;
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
        overlap::note_writes(store, top, &paths);
        undo::files::apply(top, &paths, &staging).map_err(|error| {
            error.context("The rewind stopped part of the way. Run it again, or run `fleetsh undo`")
        })?;
        let is_known = |path: &&Path| exact.contains(*path) || !scanner.is_large(path);
        let bytes_after = scanner.read_verbatim(paths.iter().copied().filter(is_known))?;
        let entry = TurnEntry {
            number: state.last_number,
            rewind: Some(command),
            rewound_to: Some(number),
            private,
            verbatim: verbatim::changes(&changes, &bytes_before, &bytes_after),
            head: scanner.is_checkout.then(|| scanner.git.head()).flatten(),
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
        let undone = entries.extract_if(.., |entry| entry.rewind.as_deref() == Some(command)).next();
        match (self.resumption(), undone) {
            (Some(pending), _) if pending.command == command => self.set_resumption(before)?,
            // The agent has gone on from the rewind, so its conversation stays as it is.
            (pending, Some(rewind)) if !rewind.changes.is_empty() => {
                let paths: Vec<String> =
                    reverse_of(&rewind).iter().map(|it| one_line(&it.path.to_string_lossy())).collect();
                let mut resumption = pending.unwrap_or_default();
                resumption.note += &format!(
                    "\nThe user has undone a rewind. Read these files again before you rely on them: {}.",
                    listed(&paths, 50)
                );
                self.set_resumption(Some(&resumption))?;
            }
            _ => {}
        }
        self.replace_entries(&entries)
    }
}
