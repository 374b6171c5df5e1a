//! Keeping what git would take from a file by writing it anew: its line endings, and whatever a clean filter hides, such as
//! a notebook's outputs.

use super::{
    git::Git,
    lines,
    objects::{self, Scratch},
    tree::{self, Change, Tree},
    worktree::some_of,
};
use anyhow::{Result, ensure};
use fleetsh_shared::format::workspace::Blob;
use std::{
    fs,
    path::{Path, PathBuf},
};

const MAX_COMPARED_BYTES: u64 = 64 << 20;

/// A file that is about to change, and is not as git would have written it.
pub struct Unusual<'a> {
    pub path: &'a Path,
    pub after: &'a Blob,
    before: &'a Blob,
    /// Where it is as git would have written it.
    usual: PathBuf,
}

/// Writes the files to a new folder, as git would write them in `top`.
pub fn check_out(scratch: &Scratch, files: &Tree, top: &Path) -> Result<PathBuf> {
    let folder = scratch.new_path();
    if !files.is_empty() {
        let git = scratch.index_of(files)?.in_checkout(top);
        git.text(&["checkout-index", "--all", &format!("--prefix={}/", folder.display())])?;
    }
    Ok(folder)
}

pub fn find_unusual<'a>(scratch: &Scratch, top: &Path, changes: &'a [Change]) -> Result<Vec<Unusual<'a>>> {
    let is_comparable = |path: &Path| {
        top.join(path).symlink_metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_COMPARED_BYTES)
    };
    let mut edits: Vec<(&Path, &Blob, &Blob)> = changes
        .iter()
        .filter(|it| it.blobs().all(tree::is_plain_file) && is_comparable(&it.path))
        .filter_map(|it| Some((&*it.path, it.before.as_ref()?, it.after.as_ref()?)))
        .collect();
    let stored =
        objects::sizes(&scratch.git, edits.iter().flat_map(|(_, before, after)| [&*before.id, &*after.id]))?;
    edits.retain(|(_, before, after)| stored.contains_key(&*before.id) && stored.contains_key(&*after.id));
    let files = edits.iter().map(|(path, before, _)| (path.to_path_buf(), (*before).clone())).collect();
    let (folder, mut unusual) = (check_out(scratch, &files, top)?, Vec::new());
    for (path, before, after) in edits {
        if fs::read(top.join(path))? != fs::read(folder.join(path))? {
            unusual.push(Unusual { path, after, before, usual: folder.join(path) });
        }
    }
    Ok(unusual)
}

/// Makes the new files under `staging` differ from git's as the present ones in `top` do. Gives those for which that cannot be done.
pub fn carry_over(git: &Git, top: &Path, files: &[Unusual], staging: &Path) -> Result<Vec<PathBuf>> {
    let (git, mut lossy) = (git.in_checkout(top), Vec::new());
    for file in files {
        let staged = staging.join(file.path);
        match file.carried_into(&git, fs::read(&staged)?)? {
            Some(bytes) => fs::write(staged, bytes)?,
            None => lossy.push(file.path.to_owned()),
        }
    }
    Ok(lossy)
}

pub fn refuse_loss(lossy: &[PathBuf]) -> Result<()> {
    ensure!(
        lossy.is_empty(),
        "That would lose what a filter hides from git in {}, such as a notebook's outputs. Clear those first. Nothing was changed",
        some_of(lossy)
    );
    Ok(())
}

impl Unusual<'_> {
    fn carried_into(&self, git: &Git, mut new: Vec<u8>) -> Result<Option<Vec<u8>>> {
        let (present, mut usual) = (fs::read(git.top.join(self.path))?, fs::read(&self.usual)?);
        if has_crlf(&present) != has_crlf(&usual) && !present.contains(&0) {
            let convert = if has_crlf(&present) { with_crlf } else { with_lf };
            (usual, new) = (convert(&usual), convert(&new));
        }
        if present == usual {
            return Ok(Some(new));
        }
        let blended = lines::blend(&usual, &present, &new);
        let cleaned = ["hash-object".as_ref(), "--stdin".as_ref(), "--path".as_ref(), self.path.as_os_str()];
        if git.text_from(&cleaned, &blended).is_ok_and(|id| id == self.after.id) {
            return Ok(Some(blended));
        }
        let hides_nothing = with_lf(&present) == with_lf(&usual)
            || git.text_from(&["hash-object", "--stdin", "--no-filters"], &present)? == self.before.id;
        Ok(hides_nothing.then_some(new))
    }
}

/// It goes by the first line.
fn has_crlf(text: &[u8]) -> bool {
    text.split_inclusive(|byte| *byte == b'\n').next().is_some_and(|line| line.ends_with(b"\r\n"))
}

fn with_lf(text: &[u8]) -> Vec<u8> {
    with_ending(text, b"\n")
}

fn with_crlf(text: &[u8]) -> Vec<u8> {
    with_ending(text, b"\r\n")
}

fn with_ending(text: &[u8], ending: &[u8]) -> Vec<u8> {
    let convert = |line: &[u8]| match line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")) {
        Some(bare) => [bare, ending].concat(),
        None => line.to_vec(),
    };
    lines::lines(text).into_iter().flat_map(convert).collect()
}
