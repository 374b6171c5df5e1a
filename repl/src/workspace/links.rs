//! Sharing a checkout's installed dependencies with a scratch checkout, through links.

use anyhow::Result;
use std::{fs, os::unix::fs::symlink, path::Path};

pub const DEPENDENCIES: &[&str] = &["node_modules", "vendor", "Pods", "deps", ".yarn", ".bundle"];
const CACHES_OF_DEPENDENCIES: &[&str] = &[".cache", ".vite", ".vite-temp", ".tmp"];

pub fn is_named(path: &Path, names: &[&str]) -> bool {
    path.file_name().is_some_and(|name| names.iter().any(|it| name == *it))
}

pub fn is_python_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").exists()
}

/// From the checkout at `source` to its scratch counterpart at `top`.
pub struct Linker<'a> {
    pub source: &'a Path,
    pub top: &'a Path,
}

impl Linker<'_> {
    /// A link into the checkout leads into its counterpart instead.
    pub fn copy_link(&self, from: &Path, to: &Path) -> Result<()> {
        let target = from.read_link()?;
        Ok(symlink(
            target.strip_prefix(self.source).map_or(target.clone(), |inside| self.top.join(inside)),
            to,
        )?)
    }

    /// Makes a folder of links, so that emptying it removes only those. Links stay links, so that a workspace's own
    /// packages are those of the counterpart.
    pub fn link_entries(&self, from: &Path, to: &Path) -> Result<()> {
        fs::create_dir_all(to)?;
        for inner in fs::read_dir(from)?.flatten().map(|entry| entry.path()) {
            let name = inner.file_name().unwrap_or_default();
            let link = to.join(name);
            let is_group = (name == ".bin" || name.as_encoded_bytes().starts_with(b"@")) && inner.is_dir();
            if is_group && !inner.is_symlink() {
                self.link_entries(&inner, &link)?;
            } else if is_named(&inner, CACHES_OF_DEPENDENCIES) {
                continue;
            } else if inner.is_symlink() {
                self.copy_link(&inner, &link)?;
            } else {
                symlink(&inner, link)?;
            }
        }
        Ok(())
    }
}
