//! Keeping a scratch checkout's own copy of installed dependencies up to date.
//!
//! A link would do to read them, but a check that installs or cleans would reach the user's own through it.

use super::{disk, links::Linker};
use anyhow::Result;
use std::{
    collections::HashSet,
    fs::{self, File, Metadata},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};
use walkdir::WalkDir;

/// Larger files are libraries and data, which are replaced and never edited, so a second name is safe for them.
const COPIED_UP_TO: u64 = 1 << 20;
const CACHES: &[&str] = &[".cache", ".vite", ".vite-temp", "__pycache__"];

/// One folder of a scratch checkout, as it is filled from others.
pub struct Mirror {
    folder: PathBuf,
    filled: HashSet<PathBuf>,
}

fn is_same(one: &Metadata, other: &Metadata) -> bool {
    one.is_file()
        && other.is_file()
        && one.len() == other.len()
        && one.modified().ok() == other.modified().ok()
}

/// A Python environment names its own place and its project's in these.
fn names_its_place(name: &Path) -> bool {
    let file_name = name.file_name().unwrap_or_default().as_bytes();
    name.parent() == Some("bin".as_ref())
        || file_name.ends_with(b".pth")
        || file_name.starts_with(b"__editable__")
}

impl Mirror {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, filled: HashSet::new() }
    }

    /// Adds what no earlier source had. `linker` leads from that source's checkout to the scratch one.
    pub fn fill_from(&mut self, source: &Path, linker: &Linker) -> Result<()> {
        let mut entries =
            WalkDir::new(source).into_iter().filter_entry(|it| !super::links::is_named(it.path(), CACHES));
        while let Some(entry) = entries.next() {
            // A check that needs what cannot be read fails in the user's checkout too.
            let Ok((found, entry)) = entry.and_then(|entry| Ok((entry.metadata()?, entry))) else { continue };
            let name = entry.path().strip_prefix(source)?;
            let to = self.folder.join(name);
            let present = to.symlink_metadata().ok();
            let is_in_place =
                present.as_ref().is_some_and(|it| is_same(it, &found) || (it.is_dir() && found.is_dir()));
            if !self.filled.insert(name.to_owned()) || is_in_place {
                if found.is_dir() && !is_in_place {
                    entries.skip_current_dir();
                }
                continue;
            }
            disk::remove_tree(&to)?;
            if found.is_dir() {
                fs::create_dir_all(to)?;
            } else if found.is_symlink() {
                linker.copy_link(entry.path(), &to)?;
            } else if found.is_file() && File::open(entry.path()).is_ok() {
                copy(entry.path(), &to, &found, names_its_place(name).then_some(linker))?;
            }
        }
        Ok(())
    }

    /// Removes what no source has.
    pub fn finish(self) -> Result<()> {
        let present: Vec<PathBuf> =
            WalkDir::new(&self.folder).into_iter().flatten().map(|it| it.into_path()).collect();
        let is_extra =
            |path: &&PathBuf| path.strip_prefix(&self.folder).is_ok_and(|name| !self.filled.contains(name));
        present.iter().filter(is_extra).try_for_each(|path| disk::remove_tree(path))
    }
}

fn copy(from: &Path, to: &Path, found: &Metadata, moved: Option<&Linker>) -> Result<()> {
    if found.len() > COPIED_UP_TO && fs::hard_link(from, to).is_ok() {
        return Ok(());
    }
    match moved.and_then(|linker| Some((linker, fs::read_to_string(from).ok()?))) {
        Some((Linker { source, top }, text)) => {
            fs::write(to, text.replace(&*source.to_string_lossy(), &top.to_string_lossy()))?
        }
        None => drop(reflink_copy::reflink_or_copy(from, to)?),
    }
    File::open(to)?.set_modified(found.modified()?)?;
    Ok(fs::set_permissions(to, found.permissions())?)
}
