//! Rewinding files to the very bytes that they had, with what git does not see in them.

use super::{
    scan::Scanner,
    verbatim::{Ids, paths_in},
};
use crate::workspace::{
    disk,
    git::path_of,
    lines::{ending_of, lines},
    objects::{self, Scratch},
    tree::Change,
};
use anyhow::Result;
use fleetsh_shared::format::turns::{TurnEntry, VerbatimChange};
use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::{Path, PathBuf},
};

#[derive(Default)]
pub struct Staged {
    /// Of the files that the turns have changed.
    pub bytes_before: Ids,
    /// Those that will be just as they were, or that just as surely were not there.
    pub exact: BTreeSet<PathBuf>,
    /// Those of them that change, though git will see no change.
    pub unseen: Vec<PathBuf>,
    /// Those that others have changed too, so that they keep what the turns did unseen by git.
    pub partial: Vec<PathBuf>,
}

impl Scanner {
    /// Gives the files of a rewind under `staging` their very bytes where those are known, and adds the files whose changes
    /// git does not see. Those of `left` stay as they are.
    pub fn stage_exactly(
        &self,
        scratch: &Scratch,
        entries: &[TurnEntry],
        changes: &[Change],
        left: &[PathBuf],
        staging: &Path,
    ) -> Result<Staged> {
        let seen: BTreeSet<&Path> = changes.iter().map(|it| &*it.path).collect();
        let mut paths: BTreeSet<&Path> = entries.iter().flat_map(|it| paths_in(&it.verbatim)).collect();
        paths.extend(seen.iter().filter(|path| !self.is_large(path)));
        let bytes_before = self.read_verbatim(paths.iter().copied())?;
        let mut reached = reach_back(scratch, entries, &paths, &bytes_before)?;
        let is_left = |path: &Path| left.iter().any(|it| it == path);
        let is_as_it_was = |path: &Path, then: &Option<String>| then.as_ref() == bytes_before.get(path);
        reached.retain(|path, then| !is_left(path) || is_as_it_was(path, then));
        let mut staged =
            Staged { exact: reached.keys().map(|path| path.to_path_buf()).collect(), ..Staged::default() };
        for path in paths.iter().filter(|path| !reached.contains_key(*path) && !is_left(path)) {
            if bytes_before.contains_key(*path) && have_changed_unseen(scratch, entries, path)? {
                staged.partial.push(path.to_path_buf());
            }
        }
        let writes = reached.iter().filter(|(path, then)| {
            seen.contains(*path) || (!is_as_it_was(path, then) && bytes_before.contains_key(**path))
        });
        let writes: Vec<(&Path, &str)> =
            writes.filter_map(|(path, then)| Some((*path, then.as_deref()?))).collect();
        let blobs = objects::read_blobs(&scratch.git, writes.iter().map(|(_, id)| *id))?;
        for (path, id) in writes {
            if !seen.contains(path) {
                // The copy is for its permissions.
                disk::copy_file(&self.git.top.join(path), &staging.join(path))?;
                staged.unseen.push(path.to_owned());
            }
            disk::replace_contents(&staging.join(path), &blobs[id])?;
        }
        Ok(Staged { bytes_before, ..staged })
    }
}

/// The lines of a file that git's version of it lacks.
fn hidden_lines<'a>(bytes: &'a [u8], converted: &[u8]) -> Vec<&'a [u8]> {
    let seen: HashSet<&[u8]> = lines(converted).into_iter().map(<[u8]>::trim_ascii_end).collect();
    lines(bytes).into_iter().map(<[u8]>::trim_ascii_end).filter(|line| !seen.contains(line)).collect()
}

/// Whether any of these entries changed the file's line endings, or what a filter hides in it.
fn have_changed_unseen(scratch: &Scratch, entries: &[TurnEntry], path: &Path) -> Result<bool> {
    for entry in entries {
        let step = entry.verbatim.iter().find(|it| path_of(it.path.as_bytes()) == path);
        let Some(VerbatimChange { before: Some(before), after: Some(after), .. }) = step else { continue };
        let Some(seen) = entry.changes.iter().find(|it| path_of(it.path.as_bytes()) == path) else {
            return Ok(true);
        };
        let Some((old, new)) = seen.before.as_ref().zip(seen.after.as_ref()) else { continue };
        if (before, after) == (&old.id, &new.id) {
            continue;
        }
        let ids = [before, after, &old.id, &new.id];
        let texts = objects::read_blobs(&scratch.git, ids.map(String::as_str))?;
        if let [Some(before), Some(after), Some(old), Some(new)] = ids.map(|id| texts.get(id))
            && (ending_of(before) != ending_of(after)
                || hidden_lines(before, old) != hidden_lines(after, new))
        {
            return Ok(true);
        }
    }
    Ok(false)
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
