//! Putting a checkout's files back after git has failed halfway through writing them.
//!
//! Git deletes each file before it writes it anew, and stops where it is on a full disk or when a filter fails. A
//! second name for each old file takes no room, and needs no filter to bring it back.

use super::{Git, disk, is_nearly_full, tree::Change};
use anyhow::Result;
use std::{
    ffi::OsString,
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
};

const FOLDER: &str = "fleetsh-originals";

pub struct Originals<'a> {
    git: &'a Git,
    folder: PathBuf,
    /// Each with the second name of its file, if there was one.
    kept: Vec<(&'a Path, Option<PathBuf>)>,
}

impl<'a> Originals<'a> {
    /// The files must be as they are committed, so whatever a kill leaves here is of no value.
    pub fn keep(git: &'a Git, git_dir: &Path, changes: impl Iterator<Item = &'a Change>) -> Result<Self> {
        let mut originals = Self { git, folder: git_dir.join(FOLDER), kept: Vec::new() };
        disk::remove_tree(&originals.folder)?;
        for (number, Change { path, .. }) in changes.filter(|it| !it.is_of_submodule()).enumerate() {
            let name = disk::has_file(&git.top, path).then(|| originals.folder.join(number.to_string()));
            if let Some(name) = &name {
                disk::link_or_copy(&git.top.join(path), name)?;
            }
            originals.kept.push((path, name));
        }
        Ok(originals)
    }

    /// Whether the file is what git writes for `tree`, or the start of that.
    fn is_from(&self, tree: &str, path: &Path) -> Result<bool> {
        let (file, mut object) = (self.git.top.join(path), OsString::from(format!("{tree}:")));
        object.push(path);
        let present = match file.read_link() {
            Ok(target) => target.into_os_string().into_vec(),
            Err(_) => std::fs::read(file)?,
        };
        let written = self.git.output(&["cat-file".into(), "--filters".into(), object], &[])?;
        // With room on the disk, a short file is more likely one that an editor is saving.
        let is_cut_short = written.stdout.starts_with(&present) && is_nearly_full(&self.git.top);
        Ok(written.status.success() && (written.stdout == present || is_cut_short))
    }

    /// Undoes what git has written of `tree`. A file that the user has changed meanwhile stays.
    pub fn put_back(&self, tree: &str) -> Result<()> {
        let top = &self.git.top;
        // All go first, since a file may have given way to a folder.
        for (path, _) in &self.kept {
            if disk::has_file(top, path) && self.is_from(tree, path)? {
                disk::remove_file(top, path)?;
            }
        }
        for (path, name) in &self.kept {
            if let (Some(name), false) = (name, disk::has_file(top, path)) {
                disk::move_into_place(name, &top.join(path))?;
            }
        }
        Ok(())
    }
}

impl Drop for Originals<'_> {
    fn drop(&mut self) {
        // The next move tries again.
        let _ = disk::remove_tree(&self.folder);
    }
}
