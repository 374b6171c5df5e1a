//! Files' bytes as they are on the disk. Git may store them with other line endings, or without what a filter hides.

use super::{filtered::MAX_FILTERED_BYTES, pool, scan::Scanner};
use crate::workspace::{
    git::{name_of, path_of},
    snapshot::LARGE_BYTES,
    tree::{self, Change, Tree},
};
use anyhow::Result;
use fleetsh_shared::format::{
    turns::{Scan, VerbatimChange},
    workspace::Name,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    fs::Metadata,
    path::{Path, PathBuf},
};

const FILES_AT_ONCE: usize = 200;

pub type Ids = BTreeMap<PathBuf, String>;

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

    pub fn read_verbatim<'a>(&self, paths: impl IntoIterator<Item = &'a Path>) -> Result<Ids> {
        let fits = |path: &&Path| self.size_of(path).is_some_and(|size| size <= MAX_FILTERED_BYTES);
        let paths = Vec::from_iter(paths.into_iter().filter(fits).collect::<BTreeSet<_>>());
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
        let unread = before
            .keys()
            .filter(|path| !after.contains_key(*path) && !self.is_large(path))
            .map(PathBuf::as_path);
        after.extend(self.read_verbatim(Vec::from_iter(unread))?);
        Ok(changes(seen, &before, &after))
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
