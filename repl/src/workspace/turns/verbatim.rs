//! Files' bytes as they are on the disk. Git may store them with other line endings, or without what a filter hides.

use super::{pool, scan::Scanner};
use crate::workspace::{
    disk,
    git::{fields, name_of, path_of},
    objects::{self, Scratch},
    snapshot::LARGE_BYTES,
    tree::Change,
};
use anyhow::Result;
use fleetsh_shared::format::{
    turns::{TurnEntry, VerbatimChange},
    workspace::Name,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

const FILES_AT_ONCE: usize = 200;
/// A filter may be set for every file.
const MAX_FILTERED_FILES: usize = 1000;
const MAX_FILTERED_BYTES: u64 = 32 << 20;

pub type Ids = BTreeMap<PathBuf, String>;

pub fn from_stored(stored: &[(Name, String)]) -> Ids {
    stored.iter().map(|(name, id)| (path_of(name.as_bytes()).to_owned(), id.clone())).collect()
}

impl Scanner {
    /// Of a plain file that is small enough to be stored.
    pub fn size_of(&self, path: &Path) -> Option<u64> {
        let file = self.git.top.join(path).symlink_metadata().ok()?;
        (file.is_file() && file.len() <= LARGE_BYTES).then_some(file.len())
    }

    /// Tracked files in which a filter may hide something, though git sees no change. Git LFS hides nothing.
    pub fn filtered_files(&self) -> Result<Vec<PathBuf>> {
        if !self.is_checkout {
            return Ok(Vec::new());
        }
        let keys = self
            .git
            .output(&["config", "-z", "--name-only", "--get-regexp", r"^filter\..*\.(clean|process)$"], &[])?
            .stdout;
        let name_in = |key| Some(str::from_utf8(key).ok()?.strip_prefix("filter.")?.rsplit_once('.')?.0);
        let names = fields(&keys).filter_map(name_in).filter(|name| *name != "lfs");
        let patterns: Vec<String> = names.map(|name| format!(":(attr:filter={name})")).collect();
        if patterns.is_empty() {
            return Ok(Vec::new());
        }
        // Git refuses a name that no attribute could have.
        let listing = self
            .git
            .output(&[&["ls-files", "-z", "--"].map(str::to_owned), &patterns[..]].concat(), &[])?
            .stdout;
        let mut bytes = 0;
        let fits = |path: &&Path| {
            bytes += self.size_of(path).unwrap_or(0);
            bytes <= MAX_FILTERED_BYTES
        };
        Ok(fields(&listing)
            .map(path_of)
            .take(MAX_FILTERED_FILES)
            .take_while(fits)
            .map(Path::to_owned)
            .collect())
    }

    pub fn read_verbatim<'a>(&self, paths: impl IntoIterator<Item = &'a Path>) -> Result<Ids> {
        let paths: Vec<&Path> = paths.into_iter().filter(|path| self.size_of(path).is_some()).collect();
        let (store, mut ids) = (self.store()?, Ids::new());
        let git = self.git.with_objects(&store, &[]);
        for some in paths.chunks(FILES_AT_ONCE) {
            // Git stops at a file that has just gone. Those from there on come back as it would write them.
            let listing = git
                .output(&[&["hash-object", "-w", "--no-filters", "--"].map(Path::new), some].concat(), &[])?
                .stdout;
            ids.extend(
                some.iter()
                    .map(|path| path.to_path_buf())
                    .zip(str::from_utf8(&listing)?.lines().map(str::to_owned)),
            );
        }
        pool::share(&self.folder.store, &store, ids.values().map(String::as_str))?;
        Ok(ids)
    }
}

/// Those of the changes whose bytes are known on both sides.
pub fn changes(changes: &[Change], before: &Ids, after: &Ids) -> Vec<VerbatimChange> {
    let known = |change: &Change| {
        let (before, after) = (before.get(&change.path).cloned(), after.get(&change.path).cloned());
        (before.is_some() == change.before.is_some() && after.is_some() == change.after.is_some())
            .then(|| VerbatimChange { path: name_of(&change.path), before, after })
    };
    changes.iter().filter_map(known).collect()
}

/// Writes under `staging` the very bytes that files had before these entries, if nobody else has changed them since.
/// Gives those files, and those that just as surely were not there. `now` has their present bytes.
pub fn restore<'a>(
    scratch: &Scratch,
    entries: &[TurnEntry],
    changes: &'a [Change],
    now: &Ids,
    staging: &Path,
) -> Result<BTreeSet<&'a Path>> {
    let paths = changes.iter().map(|it| &*it.path);
    let mut reached: BTreeMap<&Path, Option<&String>> = paths.map(|path| (path, now.get(path))).collect();
    for entry in entries.iter().rev() {
        let mut steps: BTreeMap<&[u8], &VerbatimChange> =
            entry.verbatim.iter().map(|it| (it.path.as_bytes(), it)).collect();
        for name in &entry.doubtful {
            steps.remove(name.as_bytes());
        }
        for name in entry.changes.iter().map(|change| change.path.as_bytes()) {
            if let (Some((path, id)), Some(step)) = (reached.remove_entry(path_of(name)), steps.get(name))
                && id == step.after.as_ref()
            {
                reached.insert(path, step.before.as_ref());
            }
        }
    }
    let blobs = objects::read_blobs(&scratch.git, reached.values().flatten().map(|id| id.as_str()))?;
    reached.retain(|_, id| id.is_none_or(|id| blobs.contains_key(id)));
    for (path, id) in &reached {
        if let Some(id) = id {
            disk::replace_contents(&staging.join(path), &blobs[*id])?;
        }
    }
    Ok(reached.into_keys().collect())
}
