//! Which files somebody else may have written while a turn ran: another session's turn, a merge, a landing or a rewind.
//!
//! Each turn that is under way has a file in one folder, so writers find those turns without reading every session.
//! Its first entry says where the turn works, and writers append their paths. The turn takes them into its own record
//! as it ends, which then no longer depends on the other session.

use super::{Turns, scan::Scanner};
use crate::{
    store::{
        Store,
        files::{self, Durability},
    },
    workspace::{
        disk,
        git::{fields, nul_separated, path_of},
    },
};
use anyhow::Result;
use fleetsh_shared::model::{Span, Time};
use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::Write,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

const FOLDER: &str = "open-turns";
/// File times lag the clock by up to a tick of the kernel's.
const CLOCK_TICK: Span = Span::millis(20);

/// Where a turn works.
#[derive(PartialEq)]
enum Place {
    Checkout(PathBuf),
    Folder(PathBuf),
}

struct OpenTurn {
    file: PathBuf,
    place: Place,
}

impl Place {
    fn of(scanner: &Scanner) -> Self {
        let top = scanner.git.top.clone();
        if scanner.is_checkout { Self::Checkout(top) } else { Self::Folder(top) }
    }

    /// A checkout is written as its `.git`.
    fn from_entry(path: &Path) -> Self {
        match path.parent() {
            Some(top) if path.ends_with(".git") => Self::Checkout(top.to_owned()),
            _ => Self::Folder(path.to_owned()),
        }
    }

    fn to_entry(&self) -> PathBuf {
        match self {
            Self::Checkout(top) => top.join(".git"),
            Self::Folder(top) => top.clone(),
        }
    }

    fn top(&self) -> &Path {
        let (Self::Checkout(top) | Self::Folder(top)) = self;
        top
    }

    /// Plain folders may lie inside each other. A checkout's files are its own.
    fn shares_files_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Folder(one), Self::Folder(other)) => one.starts_with(other) || other.starts_with(one),
            _ => self == other,
        }
    }
}

fn open_turns(store: &Store) -> impl Iterator<Item = OpenTurn> {
    files::paths_in(&store.state.join(FOLDER)).into_iter().filter_map(|file| {
        let place = Place::from_entry(path_of(fields(&fs::read(&file).ok()?).next()?));
        Some(OpenTurn { file, place })
    })
}

impl OpenTurn {
    fn note(&self, paths: impl Iterator<Item = PathBuf>) {
        let entries = nul_separated(paths.filter(|path| path.starts_with(self.place.top())));
        // The turn may just have ended, and then it has not seen these.
        let _ = File::options().append(true).open(&self.file).and_then(|mut file| file.write_all(&entries));
    }
}

/// Call it before fleetsh itself changes these files under `top`.
pub fn note_writes(store: &Store, top: &Path, paths: &[&Path]) {
    for turn in open_turns(store) {
        turn.note(paths.iter().map(|path| top.join(path)));
    }
}

pub fn drop_abandoned(store: &Store) -> Result<()> {
    let is_abandoned =
        |file: &PathBuf| !store.state.join("sessions").join(file.file_name().unwrap_or_default()).exists();
    files::paths_in(&store.state.join(FOLDER))
        .into_iter()
        .filter(is_abandoned)
        .try_for_each(|file| disk::remove_tree(&file))
}

impl Turns {
    fn open_turn_file(&self) -> PathBuf {
        self.folder.store.state.join(FOLDER).join(&*self.folder.id)
    }

    pub(super) fn announce(&self, scanner: &Scanner) -> Result<()> {
        self.folder.store.folder(FOLDER)?;
        files::replace(
            &self.open_turn_file(),
            &nul_separated([Place::of(scanner).to_entry()]),
            Durability::Cached,
        )
    }

    pub(super) fn withdraw(&self) -> Result<()> {
        disk::remove_tree(&self.open_turn_file())
    }

    /// Those of the turn's `changed` files that may be somebody else's. The turns that are still under way learn of them.
    pub(super) fn overlapping(&self, scanner: &Scanner, changed: &BTreeSet<&Path>) -> BTreeSet<PathBuf> {
        let (store, top, own_file) = (&self.folder.store, &scanner.git.top, self.open_turn_file());
        let mut shared = BTreeSet::new();
        for other in open_turns(store)
            .filter(|it| it.file != own_file && it.place.shares_files_with(&Place::of(scanner)))
        {
            let session = store.session(&other.file.file_name().unwrap_or_default().to_string_lossy());
            let Some(began) = Self::of(&session, "").began_at() else { continue };
            // Nothing says when a file was deleted.
            let is_since = |path: &PathBuf| changed_at(path).is_none_or(|at| at + CLOCK_TICK >= began);
            let paths = changed.iter().map(|path| top.join(path));
            let paths: Vec<PathBuf> =
                paths.filter(|path| path.starts_with(other.place.top()) && is_since(path)).collect();
            other.note(paths.iter().cloned());
            // A turn that has lost its host stays open, and writes nothing.
            if files::is_locked(&session.lock()) {
                shared.extend(paths);
            }
        }
        shared.extend(
            fields(&fs::read(own_file).unwrap_or_default()).skip(1).map(|path| path_of(path).to_owned()),
        );
        changed
            .iter()
            .map(|path| path.to_path_buf())
            .filter(|path| shared.contains(&top.join(path)))
            .collect()
    }
}

fn changed_at(path: &Path) -> Option<Time> {
    let file = path.symlink_metadata().ok()?;
    Time::from_timestamp(file.ctime(), file.ctime_nsec().try_into().ok()?)
}
