//! Files that git has been told to take for unchanged, as people do with their own settings in a tracked file.

use super::scan::{Scanner, stamp_of};
use crate::workspace::{
    disk,
    git::{fields, name_of, path_of},
    tree::{self, Tree},
};
use anyhow::Result;
use fleetsh_shared::format::{turns::Scan, workspace::Name};
use std::path::Path;

/// `core.ignoreStat` marks every file.
const MAX_FILES: usize = 1000;

impl Scanner {
    /// Those that are there: a sparse checkout marks all the files that it leaves out.
    pub fn overlooked_files(&self, git_dir: &Path, earlier: &Scan) -> Result<Vec<Name>> {
        if git_dir.join("index").metadata().is_ok_and(|index| stamp_of(&index) == earlier.index_stamp) {
            return Ok(earlier.overlooked.clone());
        }
        let listing = self.git.bytes(&["ls-files", "-z", "-v"], &[])?;
        let marked = fields(&listing).filter_map(|entry| match entry {
            [b'S' | b's' | b'h', b' ', name @ ..] => Some(path_of(name)),
            _ => None,
        });
        Ok(marked.filter(|path| disk::has_file(&self.git.top, path)).take(MAX_FILES).map(name_of).collect())
    }

    /// As `base` has them.
    pub fn committed<'a>(&self, base: &str, names: impl Iterator<Item = &'a Name>) -> Result<Tree> {
        let paths: Vec<&Path> = names.map(|name| path_of(name.as_bytes())).collect();
        if paths.is_empty() { Ok(Tree::new()) } else { tree::read_part(&self.git, base, &paths) }
    }
}
