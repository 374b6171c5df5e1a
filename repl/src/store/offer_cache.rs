//! The commands and models that an agent last offered in a folder, so that a prompt can list them before it starts.

use super::{
    Store,
    files::{self, Durability},
};
use fleetsh_shared::{model::Offers, text::fingerprint};
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OfferCache(PathBuf);

impl OfferCache {
    pub fn of(store: &Store, agent: &str, folder: &Path) -> Self {
        Self(
            store
                .state
                .join(format!("offers/{:x}.json", fingerprint(format!("{agent}\0{}", folder.display())))),
        )
    }

    pub fn read(&self) -> Option<Offers> {
        serde_json::from_slice(&std::fs::read(&self.0).ok()?).ok()
    }

    pub fn update(&self, change: impl FnOnce(&mut Offers)) {
        let known = self.read();
        let mut offers = known.clone().unwrap_or_default();
        change(&mut offers);
        if let (true, Some(folder), Ok(json)) =
            (known.as_ref() != Some(&offers), self.0.parent(), serde_json::to_vec(&offers))
        {
            // The agent says it all again at its next start.
            let _ = files::make_folder(folder.to_owned())
                .and_then(|_| files::replace(&self.0, &json, Durability::Cached));
        }
    }
}
