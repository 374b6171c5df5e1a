//! Remembering the user's files that a worktree has been given, so that a copy of one is still known as theirs.

use super::{Worktree, leftovers::is_cache};
use crate::{
    store::files,
    workspace::{
        Git, disk, objects,
        snapshot::{Index, SMALL_FILES},
        tree::Change,
    },
};
use anyhow::Result;
use fleetsh_shared::format::workspace::{BlobChange, Layer};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

/// Settings and keys are few, and near the top. A pattern that gives more files than this names a folder of data.
const MOST_IGNORED_FILES: usize = 200;

impl Worktree {
    fn allowed_file(&self) -> PathBuf {
        self.folder.path.join("allowed-copies")
    }

    /// The ids of their contents.
    pub(super) fn allowed_copies(&self) -> BTreeSet<String> {
        std::fs::read_to_string(self.allowed_file()).unwrap_or_default().lines().map(str::to_owned).collect()
    }

    pub fn has_file(&self, path: &Path) -> bool {
        path.is_relative() && disk::has_file(&self.state.root, path)
    }

    /// Lets those of these files that it has be delivered as they are now, however like the user's they are.
    pub fn allow_copies(&self, paths: &[PathBuf]) -> Result<()> {
        let mut allowed = self.allowed_copies();
        for path in paths.iter().filter(|path| self.has_file(path)) {
            allowed.insert(Git::at(&self.state.root).text(&[
                "hash-object".as_ref(),
                "--".as_ref(),
                path.as_os_str(),
            ])?);
        }
        files::replace(
            &self.allowed_file(),
            Vec::from_iter(allowed).join("\n").as_bytes(),
            files::Durability::Synced,
        )
    }

    /// The latest version of each file among these is the one that is kept.
    pub(super) fn withhold(&mut self, changes: impl IntoIterator<Item = BlobChange>) {
        let all = self.state.withheld.drain(..).chain(changes).filter(|change| change.after.is_some());
        let by_path: BTreeMap<Vec<u8>, BlobChange> =
            all.map(|it| (it.path.as_bytes().to_vec(), it)).collect();
        self.state.withheld = by_path.into_values().collect();
    }

    /// The agent may have moved a file that the new layer lacks.
    pub(super) fn replace_carried(&mut self, layer: Layer) {
        let old = std::mem::replace(&mut self.state.carried, layer).changes;
        let kept: BTreeMap<&[u8], &BlobChange> =
            self.state.carried.changes.iter().map(|it| (it.path.as_bytes(), it)).collect();
        let gone: Vec<BlobChange> = old
            .into_iter()
            .filter(|it| kept.get(it.path.as_bytes()).is_none_or(|new| new.after != it.after))
            .collect();
        self.withhold(gone);
    }

    /// `paths` are ignored files that have just been copied into it.
    pub(super) fn withhold_ignored(&mut self, mut paths: Vec<PathBuf>) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let git = Git::at(&self.state.root);
        paths.sort_by_key(|path| path.components().count());
        let is_users =
            |path: &&Path| !path.ancestors().any(|it| it != Path::new("") && is_cache(&git.top.join(it)));
        let paths: Vec<&Path> =
            paths.iter().map(|path| &**path).filter(is_users).take(MOST_IGNORED_FILES).collect();
        let store = files::make_folder(objects::store_of(&self.folder.path))?;
        let scratch = tempfile::tempdir_in(self.folder.store.folder("scratch")?)?;
        let stored = Index::open(&git.with_objects(&store, &[]), scratch.path().join("index"), SMALL_FILES)
            .read(&paths)?;
        self.withhold(
            stored
                .into_iter()
                .map(|(path, blob)| Change { path, before: None, after: Some(blob) }.to_stored()),
        );
        Ok(())
    }
}
