//! What each of a session's turns did to the files, whatever changed them.
//!
//! The files are looked at before a turn as well as after it, so what the user does between turns belongs to none.

mod clean_files;
mod diff;
mod exact;
mod filtered;
pub mod overlap;
mod overlooked;
pub mod pool;
mod private;
mod rewind;
mod scan;
mod verbatim;

use super::{
    disk,
    git::{name_of, path_of},
    objects,
    tree::Change,
};
use crate::store::{
    SessionDir,
    files::{self, Durability},
};
use anyhow::Result;
use fleetsh_shared::{
    format::{
        self,
        turns::{Point, Resumption, TurnEntry, TurnState},
    },
    model::Time,
};
pub use rewind::{Reversal, Reversing, Rewound};
use scan::{Moment, Scanner};
use std::{
    collections::BTreeSet,
    fs::File,
    path::{Path, PathBuf},
};

/// Past this, the contents of earlier turns are dropped.
const MAX_STORED_BYTES: u64 = 512 << 20;

#[derive(Debug, Clone)]
pub struct Turns {
    folder: SessionDir,
    cwd: PathBuf,
}

#[derive(Debug, Clone, Default)]
pub struct Start {
    /// How many turns the engine has counted, with this one. `None` for one that it does not count.
    pub count: Option<u32>,
    pub seq: u64,
    pub title: String,
}

#[derive(Debug, Clone, Default)]
pub struct End {
    pub point: Option<Point>,
    pub was_answered: bool,
    /// For a turn whose host was lost: files that were written after this are not its work.
    pub last_seen: Option<Time>,
}

impl Turns {
    pub fn of(folder: &SessionDir, cwd: impl AsRef<Path>) -> Self {
        Self { folder: folder.clone(), cwd: cwd.as_ref().to_owned() }
    }

    fn path(&self, name: &str) -> PathBuf {
        objects::turns_of(&self.folder.path).join(name)
    }

    /// It fails if the session has been removed, whose folder must not be made again.
    fn lock(&self) -> Result<File> {
        let lock = files::lock(&self.folder.path.join("turns.lock"))?;
        files::make_folder(self.path("")).map(|_| lock)
    }

    /// It is never synced, so a power cut may have emptied it.
    fn state(&self) -> TurnState {
        files::read_stored(&self.path("state.json")).ok().flatten().unwrap_or_default()
    }

    fn save(&self, state: &TurnState) -> Result<()> {
        files::write_stored(&self.path("state.json"), state, Durability::Cached)
    }

    pub fn is_open(&self) -> bool {
        self.state().open.is_some()
    }

    fn began_at(&self) -> Option<Time> {
        Some(self.state().open?.at)
    }

    pub fn origin(&self) -> Option<Point> {
        self.state().origin
    }

    /// Oldest first.
    pub fn entries(&self) -> Result<Vec<TurnEntry>> {
        let mut entries = Vec::new();
        files::read_appended(&self.path("log.jsonl"), &mut 0, |entry| entries.push(entry))?;
        Ok(entries)
    }

    fn replace_entries(&self, entries: &[TurnEntry]) -> Result<()> {
        let lines =
            entries.iter().map(|entry| Ok(format::encode(entry)? + "\n")).collect::<Result<String>>()?;
        files::replace(&self.path("log.jsonl"), lines.as_bytes(), Durability::Synced)
    }

    pub fn resumption(&self) -> Option<Resumption> {
        files::read_stored(&self.path("resumption.json")).ok().flatten()
    }

    pub fn set_resumption(&self, resumption: Option<&Resumption>) -> Result<()> {
        let path = files::make_folder(self.path(""))?.join("resumption.json");
        resumption
            .map_or_else(|| disk::remove_tree(&path), |it| files::write_stored(&path, it, Durability::Synced))
    }

    pub fn begin(&self, Start { count, seq, title }: Start) -> Result<()> {
        let (_lock, mut state) = (self.lock()?, self.state());
        if state.open.is_some() {
            return Ok(());
        }
        if state.bytes > MAX_STORED_BYTES {
            state = self.drop_contents("its files took too much room, and were dropped")?;
        }
        if state.last_number == 0 {
            state.origin = self.resumption().and_then(|it| it.point);
        }
        // A turn that the engine took back, as after an outage, gives its number to the next.
        if count != Some(state.last_count) || state.last_number == 0 {
            state.last_number = (state.last_number + 1).max(count.unwrap_or(0));
        }
        state.last_count = count.unwrap_or(state.last_count);
        let mut entry = TurnEntry {
            number: state.last_number,
            at: chrono::Utc::now(),
            seq,
            title,
            ..TurnEntry::default()
        };
        let look = |scanner: Scanner| {
            self.announce(&scanner).and_then(|()| scanner.scan(&state.scan, Moment::Before))
        };
        match Scanner::of(&self.folder, &self.cwd).and_then(look) {
            Ok((scan, bytes)) => {
                entry.head.clone_from(&scan.head);
                (state.scan, state.bytes) = (scan, state.bytes + bytes);
            }
            Err(error) => entry.obstacle = Some(format!("it has no checkpoint, since {error:#}")),
        }
        self.save(&TurnState { open: Some(entry), ..state })
    }

    fn close(&self, entry: &mut TurnEntry, state: &mut TurnState, last_seen: Option<Time>) {
        if entry.obstacle.is_none()
            && let Err(error) = self.record_changes(entry, state, last_seen)
        {
            entry.obstacle = Some(format!("it has no checkpoint, since {error:#}"));
        }
    }

    fn record_changes(
        &self,
        entry: &mut TurnEntry,
        state: &mut TurnState,
        last_seen: Option<Time>,
    ) -> Result<()> {
        let scanner = Scanner::of(&self.folder, &self.cwd)?;
        let (scan, bytes) = scanner.scan(&state.scan, Moment::After)?;
        let is_in_time = |path: &Path| {
            let written_at = || scanner.git.top.join(path).symlink_metadata().and_then(|it| it.modified());
            last_seen.is_none() || written_at().ok().map(Time::from) <= last_seen
        };
        let changes = scanner.changes_between(&state.scan, &scan)?;
        let exact = scanner.verbatim_between([&state.scan, &scan], &changes)?;
        let known: BTreeSet<&Path> = verbatim::paths_in(&exact).collect();
        let changed: BTreeSet<&Path> =
            changes.iter().map(|it| &*it.path).chain(known.iter().copied()).collect();
        let unknown = changes
            .iter()
            .filter(|it| it.before.is_some())
            .map(|it| &*it.path)
            .filter(|path| !known.contains(path));
        entry.doubtful = scanner.moved_in(&changes, entry.at);
        entry.doubtful.extend(scanner.large_and_filtered(unknown)?.into_iter().map(name_of));
        entry.doubtful.extend(self.overlapping(&scanner, &changed).iter().map(|path| name_of(path)));
        entry.changes = changes.iter().filter(|it| is_in_time(&it.path)).map(Change::to_stored).collect();
        entry.verbatim = exact.into_iter().filter(|it| is_in_time(path_of(it.path.as_bytes()))).collect();
        entry.private = std::mem::take(&mut state.scan.private);
        entry
            .private
            .retain(|(name, _)| entry.changes.iter().any(|it| it.path == *name && it.after.is_none()));
        if !entry.changes.is_empty() && scanner.has_foreign_commits(&state.scan, &scan, entry.at)? {
            entry.obstacle = Some(
                "it brought in commits that are not its own, as a pull, a rebase or a change of branch does"
                    .to_owned(),
            );
        }
        (state.scan, state.bytes) = (scan, state.bytes + bytes);
        Ok(())
    }

    pub fn end(&self, End { point, was_answered, last_seen }: End) -> Result<()> {
        let (_lock, mut state) = (self.lock()?, self.state());
        let Some(mut entry) = state.open.take() else { return Ok(()) };
        self.close(&mut entry, &mut state, last_seen);
        if was_answered {
            self.set_resumption(None)?;
        }
        files::append_stored(&self.path("log.jsonl"), &TurnEntry { point, ..entry }, Durability::Cached)?;
        self.save(&state)?;
        disk::remove_tree(&self.path(clean_files::KEPT_INDEX))?;
        self.withdraw()
    }

    /// The turns stay listed, and say why they cannot be taken back.
    fn drop_contents(&self, why: &str) -> Result<TurnState> {
        let emptied = |entry: TurnEntry| match entry.changed_files() {
            0 => entry,
            _ => TurnEntry {
                changes: Vec::new(),
                verbatim: Vec::new(),
                obstacle: Some(why.to_owned()),
                ..entry
            },
        };
        self.replace_entries(&self.entries()?.into_iter().map(emptied).collect::<Vec<_>>())?;
        let state = TurnState { scan: Default::default(), bytes: 0, ..self.state() };
        self.save(&state)?;
        disk::remove_tree(&self.path(clean_files::KEPT_INDEX))?;
        disk::remove_tree(&self.path("objects")).map(|()| state)
    }

    pub fn expire(&self) -> Result<()> {
        if !self.path("objects").exists() {
            return Ok(());
        }
        let _lock = self.lock()?;
        self.drop_contents("its checkpoint has expired").map(drop)
    }

    /// Whether a rewind has put files aside, which an undo or another rewind would bring back.
    pub fn has_rewound_files(&self) -> Result<bool> {
        Ok(self.entries()?.iter().any(|entry| entry.rewind.is_some() && entry.changed_files() > 0))
    }
}
