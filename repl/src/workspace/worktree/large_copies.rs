//! Finding edited copies of the user's large files, which are read only if the work has a file that could be one.

use super::wording::{Unit, Wording};
use crate::workspace::{
    Git, objects,
    tree::{Change, Tree},
};
use anyhow::Result;
use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

/// Past this a file is not read, and a file that is large enough to be a copy is taken for one.
const MOST_BYTES_READ: u64 = 64 << 20;

fn read(git: &Git, id: &str) -> Result<Vec<u8>> {
    git.bytes(&["cat-file", "blob", id], &[])
}

/// Each new file that is a copy of one of `originals`, after the path of that one. An original that is stored nowhere,
/// since the user has not committed it, is read from their checkout, `top`.
pub fn find<'a>(
    git: &Git,
    top: &Path,
    originals: &'a Tree,
    changes: &'a [Change],
) -> Result<Vec<[&'a PathBuf; 2]>> {
    let mut found = Vec::new();
    if originals.is_empty() {
        return Ok(found);
    }
    let on_branch: HashSet<&str> = changes.iter().filter_map(|it| Some(&*it.before.as_ref()?.id)).collect();
    let added: Vec<(&PathBuf, &str)> = changes
        .iter()
        .filter(|it| it.before.is_none())
        .filter_map(|it| Some((&it.path, &*it.after.as_ref()?.id)))
        .filter(|(_, id)| !on_branch.contains(id))
        .collect();
    let ids = added.iter().map(|(_, id)| *id).chain(originals.values().map(|blob| &*blob.id));
    let sizes = objects::sizes(git, ids)?;
    for (original, blob) in originals {
        let (stored, file) = (sizes.get(&*blob.id).copied(), top.join(original));
        let Some(size) = stored.or_else(|| Some(file.symlink_metadata().ok()?.len())) else { continue };
        let could_be_copy = |(_, id): &&(&PathBuf, &str)| sizes.get(id).is_some_and(|own| own * 2 >= size);
        let suspects: Vec<&(&PathBuf, &str)> = added.iter().filter(could_be_copy).collect();
        if suspects.is_empty() || size > MOST_BYTES_READ {
            found.extend(suspects.into_iter().map(|(path, _)| [original, *path]));
            continue;
        }
        let text = if stored.is_some() { read(git, &blob.id)? } else { fs::read(file)? };
        let (lines, words) = (Wording::of(&text, Unit::Line), Wording::of(&text, Unit::Word));
        let is_copy = |text: Vec<u8>| {
            lines.is_mostly_in(&Wording::of(&text, Unit::Line))
                || words.is_much_like(&Wording::of(&text, Unit::Word))
        };
        for (path, id) in suspects {
            if sizes[id] > MOST_BYTES_READ || is_copy(read(git, id)?) {
                found.push([original, *path]);
            }
        }
    }
    Ok(found)
}
