//! A checkout's files as they are now, taken through a private index.

use super::{
    disk,
    git::{Git, fields, nul_separated, path_of},
    tree::{Tree, split_entry},
};
use crate::store::files::{self, Durability};
use anyhow::{Result, anyhow};
use fleetsh_shared::format::workspace::Blob;
use std::{
    collections::BTreeSet,
    fs::File,
    path::{Path, PathBuf},
};

/// Larger files are recorded by their hashes alone.
pub const LARGE_BYTES: u64 = 4 << 20;

/// Whether a file of this name and size is stored, and not only hashed.
pub type Stores = fn(&Path, u64) -> bool;
pub const ALL_FILES: Stores = |_, _| true;
pub const SMALL_FILES: Stores = |_, bytes| bytes <= LARGE_BYTES;

pub struct Index {
    pub git: Git,
    path: PathBuf,
    stores: Stores,
    /// Files of these names are taken in even if git ignores them.
    unignored: &'static [&'static str],
}

#[derive(Debug, Default)]
pub struct Staged {
    /// Untracked repositories, whose files no snapshot holds.
    pub repositories: Vec<PathBuf>,
    /// Files that git has left in conflict.
    pub conflicts: Vec<PathBuf>,
}

#[derive(Debug, Default)]
pub struct Snapshot {
    pub tree: Tree,
    pub staged: Staged,
    /// Ignored files that were taken in all the same.
    pub ignored: BTreeSet<PathBuf>,
}

impl Index {
    pub fn open(git: &Git, path: PathBuf, stores: Stores) -> Self {
        Self { git: git.with_index(&path), path, stores, unignored: &[] }
    }

    pub fn unignoring(self, names: &'static [&'static str]) -> Self {
        Self { unignored: names, ..self }
    }

    /// Starts from the checkout's own index, so that unchanged files need not be read.
    pub fn seeded(git: &Git, git_dir: &Path, path: PathBuf, stores: Stores) -> Result<Self> {
        let own = git_dir.join("index");
        if let Ok(modified) = own.metadata().and_then(|it| it.modified()) {
            files::replace(&path, &std::fs::read(own)?, Durability::Cached)?;
            // Git distrusts entries as new as their index, and a fresh copy would hide that.
            File::options().write(true).open(&path)?.set_modified(modified)?;
        } else if path.exists() {
            std::fs::remove_file(&path)?;
        }
        Ok(Self::open(git, path, stores))
    }

    fn update(&self, flags: &[&str], paths: &[&Path]) -> Result<()> {
        if !paths.is_empty() {
            self.git
                .bytes(&[&["update-index"], flags, &["-z", "--stdin"]].concat(), &nul_separated(paths))?;
        }
        Ok(())
    }

    /// Git would give up on the first file that it cannot read, so those are passed over.
    fn add(&self, paths: &[&Path]) -> Result<()> {
        let (mut stored, mut hashed) = (Vec::new(), Vec::new());
        for path in paths {
            let full = self.git.top.join(path);
            match full.symlink_metadata() {
                Ok(found) if found.is_symlink() || files::is_checkout(&full) => stored.push(*path),
                Ok(found) if found.is_file() && File::open(&full).is_ok() => {
                    if (self.stores)(path, found.len()) { &mut stored } else { &mut hashed }.push(*path);
                }
                _ => {}
            }
        }
        self.update(&["--add", "--remove", "--replace"], &stored)?;
        self.update(&["--add", "--remove", "--replace", "--info-only"], &hashed)
    }

    /// What these files hold, for an index that has no others.
    pub fn read(&self, paths: &[&Path]) -> Result<Tree> {
        if paths.is_empty() {
            return Ok(Tree::new());
        }
        self.add(paths)?;
        Ok(self.list()?.0)
    }

    /// Brings it up to date with every file that is not ignored.
    pub fn stage(&self) -> Result<Staged> {
        // Only a git that was killed can have left it: this index has one user.
        let _ = std::fs::remove_file(self.path.with_extension("lock"));
        let (changed, untracked) = std::thread::scope(|scope| {
            let mut listing =
                ["ls-files", "-z", "--others", "--exclude-standard"].map(str::to_owned).to_vec();
            listing.extend(self.unignored.iter().map(|name| format!("--exclude=!{name}")));
            let untracked = scope.spawn(move || self.git.bytes(&listing, &[]));
            let arguments =
                ["diff-files", "-z", "--name-status", "--no-renames", "--ignore-submodules=dirty"];
            (self.git.bytes(&arguments, &[]), untracked.join())
        });
        let (changed, untracked) =
            (changed?, untracked.map_err(|_| anyhow!("cannot list the untracked files"))??);
        let (mut staged, mut added, mut deleted) = (Staged::default(), Vec::new(), Vec::new());
        for [status, path] in fields(&changed).collect::<Vec<_>>().as_chunks().0 {
            let path = path_of(path);
            if *status == b"U" {
                staged.conflicts.push(path.to_owned());
            }
            let is_gone = *status == b"D" || (*status == b"U" && !disk::has_file(&self.git.top, path));
            if is_gone { &mut deleted } else { &mut added }.push(path);
        }
        for path in fields(&untracked) {
            match path.strip_suffix(b"/") {
                Some(repository) => staged.repositories.push(path_of(repository).to_owned()),
                None => added.push(path_of(path)),
            }
        }
        self.update(&["--force-remove"], &deleted)?;
        self.add(&added)?;
        Ok(staged)
    }

    /// Also gives the files that git has been told not to look at.
    fn list(&self) -> Result<(Tree, BTreeSet<PathBuf>)> {
        let (mut tree, mut unwatched) = (Tree::new(), BTreeSet::new());
        for (words, path) in
            fields(&self.git.bytes(&["ls-files", "-z", "-v", "--stage"], &[])?).filter_map(split_entry)
        {
            let [tag, mode, id, _] = words[..] else { continue };
            if tag != "H" {
                unwatched.insert(path.to_owned());
            }
            tree.insert(path.to_owned(), Blob { mode: mode.into(), id: id.into() });
        }
        Ok((tree, unwatched))
    }

    fn watch(&self, paths: &[&Path]) -> Result<()> {
        self.update(&["--no-assume-unchanged"], paths)?;
        self.update(&["--no-skip-worktree"], paths)
    }

    /// Takes back what git was told about files not changing. Those outside a sparse checkout stay out of it.
    pub fn watch_every_file(&self) -> Result<()> {
        let (_, unwatched) = self.list()?;
        let present =
            unwatched.iter().map(PathBuf::as_path).filter(|path| disk::has_file(&self.git.top, path));
        self.watch(&present.collect::<Vec<_>>())
    }

    /// `wanted` files are read from the disk even if git ignores them, or has been told that they do not change.
    pub fn snapshot<'a>(&self, wanted: impl IntoIterator<Item = &'a PathBuf>) -> Result<Snapshot> {
        let staged = self.stage()?;
        let (tree, unwatched) = self.list()?;
        let is_hidden = |path: &&PathBuf| !tree.contains_key(*path) || unwatched.contains(*path);
        let hidden = wanted.into_iter().filter(is_hidden).filter(|path| disk::has_file(&self.git.top, path));
        let hidden: Vec<&Path> = hidden.map(PathBuf::as_path).collect();
        if hidden.is_empty() {
            return Ok(Snapshot { tree, staged, ignored: BTreeSet::new() });
        }
        let (flagged, ignored): (Vec<&Path>, Vec<&Path>) =
            hidden.iter().partition(|path| tree.contains_key(**path));
        self.watch(&flagged)?;
        self.add(&hidden)?;
        Ok(Snapshot {
            tree: self.list()?.0,
            staged,
            ignored: ignored.into_iter().map(Path::to_owned).collect(),
        })
    }
}
