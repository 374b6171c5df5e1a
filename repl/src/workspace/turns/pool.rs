//! One copy on the disk of the contents that several sessions have stored, as those in one folder do.
//!
//! Each session keeps a whole store of its own, whose objects are hard links to the pool's. So a session can be
//! removed by itself, and an object that only the pool links to is unused.

use crate::store::{Store, files};
use anyhow::Result;
use std::{
    fs,
    io::{self, ErrorKind},
    os::unix::fs::MetadataExt,
    path::Path,
};

const FOLDER: &str = "contents";

/// Where a link cannot be made, the session just keeps its own copy.
pub(super) fn share<'a>(store: &Store, objects: &Path, ids: impl IntoIterator<Item = &'a str>) -> Result<()> {
    let pool = store.folder(FOLDER)?;
    for id in ids {
        let _ = link(&objects.join(&id[..2]).join(&id[2..]), &pool.join(id));
    }
    Ok(())
}

fn link(own: &Path, pooled: &Path) -> io::Result<()> {
    if own.metadata()?.nlink() > 1 {
        return Ok(());
    }
    match fs::hard_link(own, pooled) {
        // Git does not sync objects, so a power cut may have emptied the pool's.
        Err(error) if error.kind() == ErrorKind::AlreadyExists && fs::read(pooled)? == fs::read(own)? => {
            let draft = own.with_extension("link");
            fs::hard_link(pooled, &draft)?;
            fs::rename(draft, own)
        }
        linked => linked,
    }
}

pub fn drop_unused(store: &Store) {
    for path in files::paths_in(&store.state.join(FOLDER)) {
        if path.metadata().is_ok_and(|file| file.nlink() == 1) {
            // Another process may be doing the same.
            let _ = fs::remove_file(path);
        }
    }
}
