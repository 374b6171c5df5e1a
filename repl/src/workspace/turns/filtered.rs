//! Files in which a clean filter may hide something from git, such as a notebook's outputs.

use super::scan::Scanner;
use crate::workspace::git::{fields, path_of};
use anyhow::Result;
use std::path::{Path, PathBuf};

/// A filter may be set for every file.
const MAX_FILTERED_FILES: usize = 1000;
pub const MAX_FILTERED_BYTES: u64 = 32 << 20;

impl Scanner {
    /// The tracked ones, whether or not git sees a change in them. Git LFS hides nothing.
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
}
