//! The bytes of files in which git saw no change when a turn began. Reading them all would take too long, but their sizes
//! were in git's index, and those tell which line endings they had.

use super::{scan::Scanner, verbatim::Ids};
use crate::workspace::{
    git::{fields, path_of},
    lines::with_ending,
    objects,
    snapshot::{ALL_FILES, Index, LARGE_BYTES},
    tree::Tree,
};
use anyhow::Result;
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

pub const KEPT_INDEX: &str = "index";
/// For more, the whole index is listed.
const MOST_NAMED: usize = 200;

/// In `ls-files -z --debug`, each name is followed by five lines, of which the last has the size.
fn sizes_in(listing: &[u8]) -> HashMap<&Path, u64> {
    let (mut fields, mut sizes) = (fields(listing), HashMap::new());
    let mut name = fields.next().unwrap_or_default();
    for field in fields {
        let [.., figures, next] = field.splitn(6, |byte| *byte == b'\n').collect::<Vec<_>>()[..] else {
            break;
        };
        let size = String::from_utf8_lossy(figures).split_whitespace().nth(1).and_then(|it| it.parse().ok());
        sizes.extend(size.map(|size| (path_of(name), size)));
        name = next;
    }
    sizes
}

impl Scanner {
    fn kept_index(&self) -> PathBuf {
        objects::turns_of(&self.folder.path).join(KEPT_INDEX)
    }

    /// For the length of a turn, which may change the checkout's own.
    pub fn keep_index(&self, git_dir: &Path) -> Result<()> {
        Index::seeded(&self.git, git_dir, self.kept_index(), ALL_FILES).map(drop)
    }

    /// `files` are as git had them. Those that it had converted in any other way are left out.
    pub fn bytes_when_clean(&self, files: &Tree) -> Result<Ids> {
        if files.is_empty() || !self.is_checkout {
            return Ok(Ids::new());
        }
        let mut arguments = ["ls-files", "-z", "--debug", "--"].map(Path::new).to_vec();
        arguments.extend(files.keys().map(PathBuf::as_path).filter(|_| files.len() <= MOST_NAMED));
        let index = self.git.with_index(&self.kept_index()).with("GIT_LITERAL_PATHSPECS", "1");
        let listing = index.output(&arguments, &[])?.stdout;
        let (on_disk, stored) =
            (sizes_in(&listing), objects::sizes(&self.git, files.values().map(|blob| &*blob.id))?);
        let (mut ids, mut longer) = (Ids::new(), Vec::new());
        for (path, blob) in files {
            match on_disk.get(&**path).filter(|size| **size <= LARGE_BYTES).zip(stored.get(&*blob.id)) {
                Some((size, stored)) if size == stored => drop(ids.insert(path.clone(), blob.id.clone())),
                Some((size, stored)) if size > stored => longer.push((path, &*blob.id, *size)),
                _ => {}
            }
        }
        let texts = objects::read_blobs(&self.git, longer.iter().map(|(_, id, _)| *id))?;
        let with_crlf = longer.into_iter().filter_map(|(path, id, size)| {
            let text = with_ending(texts.get(id)?, b"\r\n");
            (text.len() as u64 == size).then_some((path, text))
        });
        ids.extend(self.store_texts(with_crlf)?);
        Ok(ids)
    }

    fn store_texts<'a>(&self, texts: impl Iterator<Item = (&'a PathBuf, Vec<u8>)>) -> Result<Ids> {
        let (scratch, mut names) = (tempfile::tempdir_in(self.folder.store.folder("scratch")?)?, Vec::new());
        for (number, (path, text)) in texts.enumerate() {
            let copy = scratch.path().join(number.to_string());
            std::fs::write(&copy, text)?;
            names.push((path, copy));
        }
        let mut ids = self.read_verbatim(names.iter().map(|(_, copy)| &**copy))?;
        Ok(names.iter().filter_map(|(path, copy)| Some(((*path).clone(), ids.remove(copy)?))).collect())
    }
}
