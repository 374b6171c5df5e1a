//! What the panes of one zellij session tell its fleet panes. It goes through files and the feed,
//! since `zellij pipe` can hang or start a second copy of a plugin.

use crate::{
    process::signal_all,
    store::{
        Store,
        files::{self, Durability},
    },
};
use anyhow::Result;
use fleetsh_shared::{format::wire::Visit, text::fingerprint, view::Address};
use nix::sys::signal::Signal;
use std::{collections::BTreeMap, fs::File, io::Write, path::PathBuf};

#[derive(Debug)]
pub struct Registry {
    store: Store,
    folder: PathBuf,
}

/// Says that a session is open in a pane, for as long as its holder lives.
#[derive(Debug)]
pub struct Claim {
    store: Store,
    path: PathBuf,
    _lock: File,
}

impl Registry {
    pub fn of(store: &Store, zellij_session: &str) -> Self {
        Self {
            store: store.clone(),
            folder: store.state.join("zellij").join(format!("{:x}", fingerprint(zellij_session))),
        }
    }

    pub fn lock(&self) -> Result<File> {
        files::lock(&files::make_folder(self.folder.clone())?.join(".lock"))
    }

    pub fn claim(&self, pane: u32, address: &Address) -> Result<Claim> {
        let path = files::make_folder(self.folder.clone())?.join(format!(
            "{pane}.{}-{}",
            std::process::id(),
            crate::id::new_id()
        ));
        // A pane that was closed had no time to remove its claim.
        let is_stale = |old: &PathBuf| old.file_stem() == path.file_stem() && !files::is_locked(old);
        files::paths_in(&self.folder).into_iter().filter(is_stale).try_for_each(std::fs::remove_file)?;
        let mut lock = files::lock(&path)?;
        lock.write_all(address.key().as_bytes())?;
        self.store.notify_change();
        Ok(Claim { store: self.store.clone(), path, _lock: lock })
    }

    pub fn panes(&self) -> BTreeMap<String, u32> {
        let claim = |path: PathBuf| {
            Some((std::fs::read_to_string(&path).ok()?, path.file_stem()?.to_str()?.parse().ok()?))
        };
        files::paths_in(&self.folder)
            .into_iter()
            .filter(|path| files::is_locked(path))
            .filter_map(claim)
            .collect()
    }

    /// Ends the client that has a session open in that pane, as closing the pane would.
    pub fn hang_up(&self, pane: u32) {
        let holder = |path: &PathBuf| {
            let name = path.file_name()?.to_str()?.strip_prefix(&format!("{pane}."))?;
            name.split_once('-')?.0.parse().ok().filter(|_| files::is_locked(path))
        };
        signal_all(files::paths_in(&self.folder).iter().filter_map(holder), Signal::SIGHUP);
    }

    pub fn visit(&self) -> Option<Visit> {
        files::read_stored(&self.folder.join("visit.json")).ok()?
    }

    pub fn note_visit(&self, visit: &Visit) -> Result<()> {
        files::write_stored(
            &files::make_folder(self.folder.clone())?.join("visit.json"),
            visit,
            Durability::Cached,
        )?;
        self.store.notify_change();
        Ok(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
        self.store.notify_change();
    }
}
