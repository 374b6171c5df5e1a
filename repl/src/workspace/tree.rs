//! A checkout's files in memory, and how two sets of them differ.

use super::git::{Git, fields, name_of, path_of};
use anyhow::Result;
use fleetsh_shared::format::workspace::{Blob, BlobChange};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

const SUBMODULE_MODE: &str = "160000";
const ABSENT_MODE: &str = "000000";

pub type Tree = BTreeMap<PathBuf, Blob>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub path: PathBuf,
    pub before: Option<Blob>,
    pub after: Option<Blob>,
}

pub fn is_submodule(blob: &Blob) -> bool {
    blob.mode == SUBMODULE_MODE
}

pub fn is_plain_file(blob: &Blob) -> bool {
    blob.mode.starts_with("100")
}

impl Change {
    pub fn letter(&self) -> char {
        match (&self.before, &self.after) {
            (None, _) => 'A',
            (_, None) => 'D',
            _ => 'M',
        }
    }

    pub fn blobs(&self) -> impl Iterator<Item = &Blob> {
        self.before.iter().chain(&self.after)
    }

    pub fn is_of_submodule(&self) -> bool {
        self.blobs().any(is_submodule)
    }

    pub fn to_stored(&self) -> BlobChange {
        let Self { path, before, after } = self.clone();
        BlobChange { path: name_of(&path), before, after }
    }

    pub fn from_stored(stored: &BlobChange) -> Self {
        Self {
            path: path_of(stored.path.as_bytes()).into(),
            before: stored.before.clone(),
            after: stored.after.clone(),
        }
    }
}

pub fn set(tree: &mut Tree, path: &Path, blob: Option<&Blob>) {
    match blob {
        Some(blob) => tree.insert(path.to_owned(), blob.clone()),
        None => tree.remove(path),
    };
}

pub fn apply(tree: &mut Tree, changes: &[Change]) {
    for change in changes {
        set(tree, &change.path, change.after.as_ref());
    }
}

pub fn changes(before: &Tree, after: &Tree) -> Vec<Change> {
    let added = after.keys().filter(|path| !before.contains_key(*path));
    let differing = before.iter().filter(|(path, blob)| after.get(*path) != Some(blob)).map(|(path, _)| path);
    let change = |path: &PathBuf| Change {
        path: path.clone(),
        before: before.get(path).cloned(),
        after: after.get(path).cloned(),
    };
    let mut changes: Vec<Change> = differing.chain(added).map(change).collect();
    changes.sort_by(|one, other| one.path.cmp(&other.path));
    changes
}

/// The files that the changes touch, as they found them.
pub fn before(changes: &[Change]) -> Tree {
    changes.iter().filter_map(|it| Some((it.path.clone(), it.before.clone()?))).collect()
}

/// One change for each file, from how the first of its changes found it to how the last left it.
pub fn in_sum(changes: impl IntoIterator<Item = Change>) -> Vec<Change> {
    let mut by_path: BTreeMap<PathBuf, Change> = BTreeMap::new();
    for change in changes {
        by_path
            .entry(change.path.clone())
            .and_modify(|first| first.after.clone_from(&change.after))
            .or_insert(change);
    }
    by_path.into_values().filter(|change| change.before != change.after).collect()
}

/// Splits an entry of `ls-tree` or `ls-files --stage` into the words before its tab, and its path.
pub fn split_entry(entry: &[u8]) -> Option<(Vec<&str>, &Path)> {
    let tab = memchr::memchr(b'\t', entry)?;
    Some((str::from_utf8(&entry[..tab]).ok()?.split(' ').collect(), path_of(&entry[tab + 1..])))
}

/// Empty for no commit.
pub fn read(git: &Git, commit: Option<&str>) -> Result<Tree> {
    commit.map_or(Ok(Tree::new()), |commit| read_part(git, commit, &[]))
}

/// With no paths, all of it.
pub fn read_part(git: &Git, commit: &str, paths: &[&Path]) -> Result<Tree> {
    let entry = |entry| match split_entry(entry)? {
        (words, path) if let [mode, _, id] = words[..] => {
            Some((path.to_owned(), Blob { mode: mode.into(), id: id.into() }))
        }
        _ => None,
    };
    let arguments = [&["ls-tree", "-r", "-z", commit, "--"].map(Path::new), paths].concat();
    Ok(fields(&git.with("GIT_LITERAL_PATHSPECS", "1").bytes(&arguments, &[])?).filter_map(entry).collect())
}

/// Runs one of git's diff commands, which must print its raw format.
pub fn read_changes(git: &Git, command: &[&str]) -> Result<Vec<Change>> {
    let output = git.bytes(&[&command[..1], &["--no-renames", "-z"], &command[1..]].concat(), &[])?;
    let blob =
        |mode: &str, id: &str| (mode != ABSENT_MODE).then(|| Blob { mode: mode.into(), id: id.into() });
    let change = |[header, path]: &[&[u8]; 2]| {
        let words: Vec<&str> = str::from_utf8(header).ok()?.trim_start_matches(':').split(' ').collect();
        let [old_mode, new_mode, old, new, _] = words[..] else { return None };
        Some(Change { path: path_of(path).into(), before: blob(old_mode, old), after: blob(new_mode, new) })
    };
    Ok(fields(&output).collect::<Vec<_>>().as_chunks().0.iter().filter_map(change).collect())
}
