//! Files that not everyone may read. Git keeps no permissions, and would bring such a file back for all to read.

use super::scan::{Scanner, stamp_of};
use crate::workspace::{
    git::{fields, name_of, path_of},
    tree::Change,
};
use anyhow::Result;
use fleetsh_shared::format::{turns::TurnEntry, workspace::Name};
use std::{
    collections::BTreeSet,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

impl Scanner {
    /// The index's stamp and, unless that is `known`, its files that fewer may read than git would allow. While the index
    /// stays as it is, a file whose permissions change is among the candidates.
    pub fn private_in_index(&self, git_dir: &Path, known: &str) -> Result<(String, Vec<PathBuf>)> {
        let Ok(index) = git_dir.join("index").metadata() else { return Ok(Default::default()) };
        let stamp = stamp_of(&index);
        let listing = if stamp == known { Vec::new() } else { self.git.bytes(&["ls-files", "-z"], &[])? };
        // Git makes the index with the same permissions as any other file.
        let is_private = |path: &&Path| {
            self.git
                .top
                .join(path)
                .symlink_metadata()
                .is_ok_and(|file| index.mode() & !file.mode() & 0o044 != 0)
        };
        Ok((stamp, fields(&listing).map(path_of).filter(is_private).map(Path::to_owned).collect()))
    }

    pub fn private_among<'a>(&self, paths: impl Iterator<Item = &'a Path>) -> Vec<(Name, u32)> {
        let private = |path: &Path| {
            let file = self.git.top.join(path).symlink_metadata().ok()?;
            (file.is_file() && file.mode() & 0o004 == 0).then(|| (name_of(path), file.mode() & 0o777))
        };
        paths.filter_map(private).collect()
    }
}

/// Gives those that come back the permissions that they had when a turn deleted them.
pub fn restore(entries: &[TurnEntry], changes: &[Change], staging: &Path) -> Result<()> {
    let restored: BTreeSet<&Path> =
        changes.iter().filter(|it| it.before.is_none()).map(|it| &*it.path).collect();
    for (name, mode) in entries.iter().rev().flat_map(|entry| &entry.private) {
        let path = path_of(name.as_bytes());
        if restored.contains(path) && !staging.join(path).is_symlink() {
            std::fs::set_permissions(staging.join(path), PermissionsExt::from_mode(*mode))?;
        }
    }
    Ok(())
}
