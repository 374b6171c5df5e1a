//! The files as they were when a goal started.

use super::{
    Git, disk,
    manifest::{MAX_TEXT_BYTES, Scan, read_text, text_of},
    objects,
    snapshot::{Index, LARGE_BYTES, SMALL_FILES},
    tree,
};
use crate::store::{
    SessionDir,
    files::{self, Durability},
};
use anyhow::{Context, Result};
use fleetsh_shared::{
    format::{
        baseline::{Baseline, Files, Manifest},
        workspace::Blob,
    },
    session::Spec,
    verify::{
        Criteria,
        guard::{paths, recipes},
    },
};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

#[derive(Debug, Clone)]
pub struct Workspace {
    pub cwd: PathBuf,
    /// The user's own folder, of which `cwd` may be a copy.
    pub home: PathBuf,
    /// Where the snapshot is kept.
    pub keep_in: PathBuf,
    /// fleetsh's own state, which is no part of any work.
    pub state: PathBuf,
}

/// A snapshot has its own copy of what only this many of the latest commits hold, since those are the
/// ones that get rewritten, unless that would be more than this many objects.
const RECENT_COMMITS: u32 = 5;
const MAX_RECENT_OBJECTS: usize = 2000;
/// Outside git, no more than this is kept of the files' old contents.
const MAX_KEPT_BYTES: u64 = 64 << 20;

/// The guards cannot do without this file's old text.
pub(super) fn is_needed(path: &str) -> bool {
    paths::is_collected(path) || paths::settings(path).is_some()
}

impl Workspace {
    pub fn of(folder: &SessionDir, spec: &Spec) -> Self {
        Self {
            cwd: spec.cwd.clone().into(),
            home: spec.home().into(),
            keep_in: folder.path.clone(),
            state: folder.store.state.clone(),
        }
    }

    fn baseline_file(&self) -> PathBuf {
        self.keep_in.join("baseline.json")
    }

    pub(super) fn index(&self) -> PathBuf {
        self.keep_in.join("index")
    }

    /// Outside git, the files' old contents, each under its digest.
    pub(super) fn originals(&self) -> PathBuf {
        self.keep_in.join("originals")
    }

    pub(super) fn copies(&self) -> PathBuf {
        self.keep_in.join("copies")
    }

    pub fn baseline(&self) -> Result<Option<Baseline>> {
        files::read_stored(&self.baseline_file())
    }

    pub fn required_baseline(&self) -> Result<Baseline> {
        self.baseline()?.context("the goal's snapshot is missing")
    }

    /// A git that writes to the snapshot's own objects, and the checkout's own folder.
    pub(super) fn git(&self, top: &Path) -> Result<(Git, PathBuf)> {
        let (dirs, store) = (Git::at(top).dirs()?, files::make_folder(objects::store_of(&self.keep_in))?);
        Ok((Git::at(top).with_objects(&store, &[&dirs.common.join("objects")]), dirs.own))
    }

    /// Copies what the user's `git gc` could take from under the snapshot.
    fn keep(&self, git: &Git, tree: &str) -> Result<()> {
        let beyond = |commit: &str, filter: &[&str]| {
            let list = [
                "rev-list",
                "--objects",
                "--no-object-names",
                "--ignore-missing",
                "--missing=allow-any",
                tree,
            ];
            let ids = git.text(&[&list[..], filter, &[&format!("^{commit}^{{tree}}"), "--"]].concat())?;
            anyhow::Ok(ids.lines().map(str::to_owned).collect::<BTreeSet<_>>())
        };
        let (mut ids, recent) = (beyond("HEAD", &[])?, beyond(&format!("HEAD~{RECENT_COMMITS}"), &[])?);
        if recent.len() <= MAX_RECENT_OBJECTS && !recent.is_subset(&ids) {
            ids.extend(beyond(&format!("HEAD~{RECENT_COMMITS}"), &["--filter=blob:limit=64k"])?);
        }
        objects::keep(git, &objects::store_of(&self.keep_in), ids.iter().map(String::as_str))
    }

    /// Format 1 kept a snapshot in the user's repository, under a ref that a `git push --mirror` would publish.
    pub fn take_over_snapshot(&self) -> Result<()> {
        let marker = self.keep_in.join("objects").join("info");
        let (false, Some(Baseline { files: Files::Git { tree, .. }, .. })) =
            (marker.exists(), self.baseline()?)
        else {
            return Ok(());
        };
        let name = format!("refs/fleetsh/{}/goal", self.keep_in.file_name().unwrap_or_default().display());
        if Git::at(&self.home).resolve(&name).is_some() {
            self.keep(&self.git(&self.home)?.0, &tree)?;
            Git::at(&self.home).text(&["update-ref", "-d", &name])?;
        }
        files::make_folder(marker).map(drop)
    }

    pub fn drop_snapshot(&self) -> Result<()> {
        let paths = [
            self.baseline_file(),
            self.index(),
            self.originals(),
            self.copies(),
            objects::store_of(&self.keep_in),
        ];
        paths.iter().try_for_each(|path| disk::remove_tree(path))
    }

    pub(super) fn scan_all(&self, known: &Manifest) -> Result<Manifest> {
        let mut manifest = Manifest::default();
        let scan = Scan { cwd: &self.cwd, skipped: &self.state, read_up_to: MAX_TEXT_BYTES, known };
        scan.add_to(&mut manifest, "", |_| true)?;
        Ok(manifest)
    }

    /// Tests and settings come first, since a rerun needs them. Other code is kept for the judge's diff.
    fn keep_originals(&self, manifest: &Manifest) -> Result<()> {
        disk::remove_tree(&self.originals())?;
        let (tests, others): (Vec<_>, Vec<_>) =
            manifest.iter().partition(|(path, _)| paths::is_test_or_settings(path));
        let is_source = |path: &str| paths::is_code(path) || matches!(paths::extension(path), "md" | "txt");
        let mut left = MAX_KEPT_BYTES;
        for (path, entry) in tests.into_iter().chain(others.into_iter().filter(|(path, _)| is_source(path))) {
            let file = self.cwd.join(path);
            let bytes = file.symlink_metadata().map_or(u64::MAX, |found| found.len());
            // A file that cannot be read has no old contents, as one that is too large has none.
            if bytes <= left.min(MAX_TEXT_BYTES)
                && disk::copy_file(&file, &self.originals().join(&entry.digest)).is_ok()
            {
                left -= bytes;
            }
        }
        Ok(())
    }

    /// The snapshot's tree, if it is in git.
    pub(super) fn snapshot_tree(&self) -> Result<Option<String>> {
        Ok(self
            .baseline()?
            .and_then(|it| if let Files::Git { tree, .. } = it.files { Some(tree) } else { None }))
    }

    /// After other people's commits have come into the checkout: `tree` is the snapshot with them. The caller knows
    /// that the protected files are as they should be.
    pub(super) fn replace_snapshot(&self, tree: &str, criteria: &Criteria) -> Result<()> {
        let mut baseline = self.required_baseline()?;
        let Files::Git { top, tree: old } = &mut baseline.files else { return Ok(()) };
        let (git, git_dir) = self.git(top)?;
        for change in tree::read_changes(&git, &["diff-tree", "-r", old, tree])? {
            let is_it =
                |script: &str| self.cwd.join(script).components().eq(top.join(&change.path).components());
            for (_, text) in baseline.scripts.iter_mut().filter(|(script, _)| is_it(script)) {
                let read = |blob: &Blob| git.bytes(&["cat-file", "blob", &blob.id], &[]);
                *text = change.after.as_ref().map(read).transpose()?.and_then(|bytes| text_of(&bytes));
            }
        }
        *old = tree.to_owned();
        Index::seeded(&git, &git_dir, self.index(), SMALL_FILES)?.watch_every_file()?;
        baseline.protected = self.scan_protected(criteria, &baseline.protected)?;
        files::write_stored(&self.baseline_file(), &baseline, Durability::Synced)
    }

    /// `verifiers` are the commands of hooks and judges.
    pub fn prepare(&self, criteria: &Criteria, verifiers: &[String]) -> Result<()> {
        let files = match Git::find(&self.cwd) {
            Some(Git { top, .. }) => {
                let (git, git_dir) = self.git(&top)?;
                let stores = |path: &Path, bytes| bytes <= LARGE_BYTES || is_needed(&path.to_string_lossy());
                let index = Index::seeded(&git, &git_dir, self.index(), stores)?.unignoring(paths::HOOKS);
                index.watch_every_file()?;
                index.stage()?;
                let tree = index.git.text(&["write-tree", "--missing-ok"])?;
                self.keep(&git, &tree)?;
                Files::Git { top, tree }
            }
            None => {
                let manifest = self.scan_all(&Manifest::default())?;
                self.keep_originals(&manifest)?;
                Files::Plain { manifest, texts: BTreeMap::new() }
            }
        };
        let commands: Vec<&str> =
            criteria.gates().map(|check| &check.command).chain(verifiers).map(String::as_str).collect();
        let read = |path: &str| read_text(&self.cwd.join(path));
        let scripts = recipes::trace(&commands, &read).files.into_iter().filter_map(|path| {
            let text = read(&path);
            // What is compiled or ignored is a product of the work, and is meant to change.
            let is_binary = text.is_none() && self.cwd.join(&path).exists();
            (!is_binary && Git::at(&self.cwd).text(&["check-ignore", "-q", "--", &path]).is_err())
                .then_some((path, text))
        });
        let protected = self.scan_protected(criteria, &Manifest::default())?;
        let baseline = Baseline { files, protected, scripts: scripts.collect() };
        files::write_stored(&self.baseline_file(), &baseline, Durability::Synced)
    }
}
