//! Git objects in stores of fleetsh's own, which the user's repository knows nothing of.

use super::{
    git::{Git, GitDirs, fields, path_of},
    snapshot::LARGE_BYTES,
    tree::Tree,
};
use crate::store::{Store, files};
use anyhow::{Context, Result};
use std::{
    cell::Cell,
    collections::{HashMap, HashSet},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};
use tempfile::TempDir;

pub fn store_of(session_folder: &Path) -> PathBuf {
    session_folder.join("objects")
}

pub fn turns_of(session_folder: &Path) -> PathBuf {
    session_folder.join("turns")
}

fn lines<'a>(ids: impl IntoIterator<Item = &'a str>) -> Vec<u8> {
    ids.into_iter().flat_map(|id| [id.as_bytes(), b"\n"].concat()).collect()
}

/// The contents of those blobs that are stored.
pub fn read_blobs<'a>(git: &Git, ids: impl IntoIterator<Item = &'a str>) -> Result<HashMap<String, Vec<u8>>> {
    let (wanted, mut blobs) = (lines(ids), HashMap::new());
    let output = if wanted.is_empty() { Vec::new() } else { git.bytes(&["cat-file", "--batch"], &wanted)? };
    let mut rest = &output[..];
    while let Some(end) = memchr::memchr(b'\n', rest) {
        let header = str::from_utf8(&rest[..end])?;
        rest = &rest[end + 1..];
        if let [id, _, size] = header.split(' ').collect::<Vec<_>>()[..] {
            let (blob, after) =
                rest.split_at_checked(size.parse::<usize>()? + 1).context("git cat-file was cut short")?;
            blobs.insert(id.to_owned(), blob[..blob.len() - 1].to_vec());
            rest = after;
        }
    }
    Ok(blobs)
}

/// The bytes in each of those that are stored.
pub fn sizes<'a>(git: &Git, ids: impl IntoIterator<Item = &'a str>) -> Result<HashMap<&'a str, u64>> {
    let ids: Vec<&str> = ids.into_iter().collect();
    if ids.is_empty() {
        return Ok(HashMap::new());
    }
    let listing = git.text_from(&["cat-file", "--batch-check=%(objectsize)"], &lines(ids.iter().copied()))?;
    Ok(ids.into_iter().zip(listing.lines()).filter_map(|(id, size)| Some((id, size.parse().ok()?))).collect())
}

/// Those that are stored, and have at most this many bytes.
pub fn small<'a>(git: &Git, ids: &[&'a str], most: u64) -> Result<Vec<&'a str>> {
    let sizes = sizes(git, ids.iter().copied())?;
    Ok(ids.iter().copied().filter(|id| sizes.get(id).is_some_and(|size| *size <= most)).collect())
}

/// Those that are known only by their hashes.
pub fn missing<'a>(git: &Git, ids: impl IntoIterator<Item = &'a str>) -> Result<Vec<String>> {
    let ids: Vec<&str> = ids.into_iter().collect();
    let sizes = sizes(git, ids.iter().copied())?;
    Ok(ids.into_iter().filter(|id| !sizes.contains_key(id)).map(str::to_owned).collect())
}

/// Copies objects into `store`. Git writes none that the repository already has, and the user's
/// `git gc` may take those at any time.
pub fn keep<'a>(git: &Git, store: &Path, ids: impl IntoIterator<Item = &'a str>) -> Result<()> {
    let is_loose = |id: &str| store.join(&id[..2]).join(&id[2..]).exists();
    let mut ids: Vec<&str> = ids.into_iter().filter(|id| !is_loose(id)).collect();
    if !ids.is_empty() {
        let missing = missing(git, ids.iter().copied())?;
        ids.retain(|id| !missing.iter().any(|it| it == id));
    }
    if !ids.is_empty() {
        let name = files::make_folder(store.join("pack"))?.join("pack");
        git.bytes(
            &["pack-objects".as_ref(), "-q".as_ref(), "--window=0".as_ref(), name.as_os_str()],
            &lines(ids),
        )?;
    }
    Ok(())
}

/// Room for one command's own objects, indexes and files. Its `git` also reads the session's objects.
pub struct Scratch {
    pub git: Git,
    pub dirs: GitDirs,
    folder: TempDir,
    names_given: Cell<u32>,
}

impl Scratch {
    pub fn new(store: &Store, checkout: &Path, session_folder: &Path) -> Result<Self> {
        Self::of(store, &Git::at(checkout), session_folder)
    }

    pub fn of(store: &Store, git: &Git, session_folder: &Path) -> Result<Self> {
        Self::reading(store, git, &[&store_of(session_folder), &store_of(&turns_of(session_folder))])
    }

    /// It reads `others` as well as the repository's own objects.
    pub fn reading(store: &Store, git: &Git, others: &[&Path]) -> Result<Self> {
        let (folder, dirs) = (tempfile::tempdir_in(store.folder("scratch")?)?, git.dirs()?);
        let objects = files::make_folder(folder.path().join("objects"))?;
        let git = git.with_objects(&objects, &[others, &[&dirs.common.join("objects")]].concat());
        Ok(Self { git, dirs, folder, names_given: Cell::new(0) })
    }

    pub fn new_path(&self) -> PathBuf {
        self.names_given.update(|count| count + 1);
        self.folder.path().join(self.names_given.get().to_string())
    }

    pub fn write_blob(&self, bytes: &[u8]) -> Result<String> {
        self.git.text_from(&["hash-object", "-w", "--no-filters", "--stdin"], bytes)
    }

    /// A git whose index holds just these files.
    pub fn index_of(&self, tree: &Tree) -> Result<Git> {
        let mut entries = Vec::new();
        for (path, blob) in tree {
            entries.extend(
                [format!("{} {}\t", blob.mode, blob.id).as_bytes(), path.as_os_str().as_bytes(), b"\0"]
                    .concat(),
            );
        }
        let git = self.git.with_index(&self.new_path());
        git.bytes(&["update-index", "-z", "--index-info"], &entries)?;
        Ok(git)
    }

    /// Copies into the repository what `tree` has and `commit` lacks, and nothing else.
    pub fn publish(&self, tree: &str, commit: &str) -> Result<()> {
        let wanted = format!("{tree}\n^{commit}^{{tree}}\n");
        let pack =
            self.git.bytes(&["pack-objects", "-q", "--revs", "--window=0", "--stdout"], wanted.as_bytes())?;
        Git::at(&self.git.top).bytes(&["unpack-objects", "-q"], &pack).map(drop)
    }

    pub fn write_tree(&self, tree: &Tree) -> Result<String> {
        self.index_of(tree)?.text(&["write-tree", "--missing-ok"])
    }

    /// The files of the first tree that the second has under other names. Large ones are not compared.
    pub fn renames(&self, trees: [Tree; 2]) -> Result<HashMap<PathBuf, PathBuf>> {
        let [before, after] = trees.map(|mut files| {
            let ids: Vec<&str> = files.values().map(|blob| &*blob.id).collect();
            let small: HashSet<String> =
                small(&self.git, &ids, LARGE_BYTES)?.into_iter().map(str::to_owned).collect();
            files.retain(|_, blob| small.contains(&blob.id));
            self.write_tree(&files)
        });
        let command = ["diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status", &before?, &after?];
        let output = self.git.bytes(&command, &[])?;
        let words: Vec<PathBuf> = fields(&output).map(|word| path_of(word).to_owned()).collect();
        Ok(words.as_chunks().0.iter().map(|[_, old, new]| (old.clone(), new.clone())).collect())
    }
}
