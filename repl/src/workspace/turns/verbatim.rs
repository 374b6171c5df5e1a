//! Files' bytes as they are on the disk. Git may store them with other line endings, or without what a filter hides.

use super::{pool, scan::Scanner};
use crate::workspace::{
    disk,
    git::{fields, name_of, path_of},
    objects::{self, Scratch},
    snapshot::LARGE_BYTES,
    tree::{self, Change, Tree},
};
use anyhow::Result;
use fleetsh_shared::format::{
    turns::{Scan, TurnEntry, VerbatimChange},
    workspace::Name,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    fs::Metadata,
    path::{Path, PathBuf},
};

const FILES_AT_ONCE: usize = 200;
/// A filter may be set for every file.
const MAX_FILTERED_FILES: usize = 1000;
const MAX_FILTERED_BYTES: u64 = 32 << 20;

pub type Ids = BTreeMap<PathBuf, String>;

pub struct Staged {
    pub bytes_before: Ids,
    /// The files that will be just as they were, or that just as surely were not there.
    pub exact: BTreeSet<PathBuf>,
    /// Those of them in which git will see no change.
    pub unseen: Vec<PathBuf>,
}

pub fn from_stored(stored: &[(Name, String)]) -> Ids {
    stored.iter().map(|(name, id)| (path_of(name.as_bytes()).to_owned(), id.clone())).collect()
}

impl Scanner {
    /// Of a plain file.
    pub fn size_of(&self, path: &Path) -> Option<u64> {
        self.git.top.join(path).symlink_metadata().ok().filter(Metadata::is_file).map(|file| file.len())
    }

    pub fn is_large(&self, path: &Path) -> bool {
        self.size_of(path) > Some(LARGE_BYTES)
    }

    /// Tracked files in which a filter may hide something, though git sees no change. Git LFS hides nothing.
    fn filtered_files(&self) -> Result<Vec<PathBuf>> {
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
        Ok(fields(&listing).map(|name| path_of(name).to_owned()).collect())
    }

    /// Those whose bytes a checkpoint has: the smallest, as far as the limits go.
    pub fn kept_filtered_files(&self) -> Result<Vec<PathBuf>> {
        let (mut paths, mut bytes) = (self.filtered_files()?, 0);
        paths.sort_by_cached_key(|path| self.size_of(path));
        let fits = |path: &PathBuf| {
            bytes += self.size_of(path).unwrap_or(0);
            bytes <= MAX_FILTERED_BYTES
        };
        Ok(paths.into_iter().take(MAX_FILTERED_FILES).take_while(fits).collect())
    }

    /// Those of `paths` that may hide something, and are too large for that to be carried over into another version.
    pub fn large_and_filtered<'a>(&self, paths: impl Iterator<Item = &'a Path>) -> Result<Vec<&'a Path>> {
        let large: Vec<&Path> = paths.filter(|path| self.is_large(path)).collect();
        let filtered = if large.is_empty() { Vec::new() } else { self.filtered_files()? };
        Ok(large.into_iter().filter(|path| filtered.iter().any(|it| it == path)).collect())
    }

    /// Of large files, only the filtered ones are read.
    pub fn read_verbatim<'a>(&self, paths: impl IntoIterator<Item = &'a Path>) -> Result<Ids> {
        let paths: BTreeSet<&Path> = paths.into_iter().filter(|path| self.size_of(path).is_some()).collect();
        let (mut large, mut paths): (Vec<&Path>, Vec<&Path>) =
            paths.iter().partition(|path| self.is_large(path));
        let kept = if large.is_empty() { Vec::new() } else { self.kept_filtered_files()? };
        large.retain(|path| kept.iter().any(|it| it == path));
        paths.extend(large);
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

    /// How the bytes have changed from one look to the next, where that is known. `seen` are the changes that git sees.
    pub fn verbatim_between(
        &self,
        [first, second]: [&Scan; 2],
        seen: &[Change],
    ) -> Result<Vec<VerbatimChange>> {
        let [mut before, mut after] = [first, second].map(|it| from_stored(&it.verbatim));
        let rewritten = second.changes.iter().map(|(it, _)| Change::from_stored(it));
        let mut clean: Tree = rewritten.filter_map(|it| Some((it.path, it.after?))).collect();
        seen.iter().for_each(|it| tree::set(&mut clean, &it.path, it.before.as_ref()));
        clean.retain(|path, blob| tree::is_plain_file(blob) && !before.contains_key(path));
        before.extend(self.bytes_when_clean(&clean)?);
        // A file that the turn has committed, or has put back as git has it, is not among those that were looked at.
        let unread = before.keys().filter(|path| !after.contains_key(*path)).map(PathBuf::as_path);
        after.extend(self.read_verbatim(Vec::from_iter(unread))?);
        Ok(changes(seen, &before, &after))
    }

    /// Gives the files of a rewind under `staging` their very bytes where those are known, and adds the files whose changes
    /// git does not see. Those of `left` stay as they are.
    pub fn stage_verbatim(
        &self,
        scratch: &Scratch,
        entries: &[TurnEntry],
        changes: &[Change],
        left: &[PathBuf],
        staging: &Path,
    ) -> Result<Staged> {
        let seen: BTreeSet<&Path> = changes.iter().map(|it| &*it.path).collect();
        let others = entries
            .iter()
            .flat_map(|it| paths_in(&it.verbatim))
            .filter(|path| !left.iter().any(|it| it == path));
        let paths: BTreeSet<&Path> = others.chain(seen.iter().copied()).collect();
        let bytes_before = self.read_verbatim(paths.iter().copied())?;
        let mut reached = reach_back(scratch, entries, &paths, &bytes_before)?;
        reached.retain(|path, id| {
            seen.contains(path)
                || id.as_ref().zip(bytes_before.get(*path)).is_some_and(|(then, now)| then != now)
        });
        let unseen: Vec<PathBuf> =
            reached.keys().filter(|path| !seen.contains(*path)).map(|path| path.to_path_buf()).collect();
        // The copy is for its permissions.
        unseen.iter().try_for_each(|path| disk::copy_file(&self.git.top.join(path), &staging.join(path)))?;
        let blobs = objects::read_blobs(&scratch.git, reached.values().flatten().map(String::as_str))?;
        for (path, id) in &reached {
            if let Some(id) = id {
                disk::replace_contents(&staging.join(path), &blobs[id])?;
            }
        }
        Ok(Staged { bytes_before, exact: reached.into_keys().map(Path::to_owned).collect(), unseen })
    }
}

/// Those of the changes whose bytes are known on both sides, and the changes that git does not see.
pub fn changes(changes: &[Change], before: &Ids, after: &Ids) -> Vec<VerbatimChange> {
    let seen: BTreeMap<&PathBuf, &Change> = changes.iter().map(|it| (&it.path, it)).collect();
    let known = |path: &PathBuf| {
        let (before, after) = (before.get(path).cloned(), after.get(path).cloned());
        let is_known = match seen.get(path) {
            Some(change) => {
                before.is_some() == change.before.is_some() && after.is_some() == change.after.is_some()
            }
            None => before.is_some() && after.is_some() && before != after,
        };
        is_known.then(|| VerbatimChange { path: name_of(path), before, after })
    };
    let unseen = before.keys().filter(|path| !seen.contains_key(path));
    seen.keys().copied().chain(unseen).filter_map(known).collect()
}

pub fn paths_in(changes: &[VerbatimChange]) -> impl Iterator<Item = &Path> {
    changes.iter().map(|it| path_of(it.path.as_bytes()))
}

/// The very bytes that files had before these entries, if nobody else has changed them since, or `None` for a file that
/// just as surely was not there. `now` has their present bytes.
fn reach_back<'a>(
    scratch: &Scratch,
    entries: &[TurnEntry],
    paths: &BTreeSet<&'a Path>,
    now: &Ids,
) -> Result<BTreeMap<&'a Path, Option<String>>> {
    let mut reached: BTreeMap<&Path, Option<&String>> =
        paths.iter().map(|path| (*path, now.get(*path))).collect();
    for entry in entries.iter().rev() {
        let unknown = entry.changes.iter().map(|it| (it.path.as_bytes(), None));
        let known = entry.verbatim.iter().map(|it| (it.path.as_bytes(), Some(it)));
        let doubtful = entry.doubtful.iter().map(|name| (name.as_bytes(), None));
        let mut steps: BTreeMap<&[u8], Option<&VerbatimChange>> = BTreeMap::new();
        steps.extend(unknown.chain(known).chain(doubtful));
        for (name, step) in steps {
            if let (Some((path, id)), Some(step)) = (reached.remove_entry(path_of(name)), step)
                && id == step.after.as_ref()
            {
                reached.insert(path, step.before.as_ref());
            }
        }
    }
    let stored = objects::sizes(&scratch.git, reached.values().flatten().map(|id| id.as_str()))?;
    reached.retain(|_, id| id.is_none_or(|id| stored.contains_key(id.as_str())));
    Ok(reached.into_iter().map(|(path, id)| (path, id.cloned())).collect())
}
