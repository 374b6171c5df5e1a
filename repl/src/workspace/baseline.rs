//! The files as they were when a goal started, and how they differ now.

use super::{
    Git, disk,
    manifest::{MAX_TEXT_BYTES, Scan, changes, read_small},
    objects,
    snapshot::{Index, LARGE_BYTES},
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
    text::fingerprint,
    verify::{
        Criteria,
        guard::{self, Change, Findings, Protect, paths, suspicion},
    },
};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

#[derive(Debug, Default)]
struct Difference {
    fingerprint: u64,
    /// A, M or D, and a path relative to `top`.
    paths: Vec<(char, String)>,
    top: PathBuf,
    texts: Vec<Change>,
}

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
const SMALL_BYTES: u64 = 64 << 10;

fn is_read(path: &Path) -> bool {
    paths::is_read(&path.to_string_lossy())
}

/// The folder or file that a pattern starts with; empty if it starts with a wildcard.
fn fixed_part<'a>(pattern: &'a str, cwd: &Path) -> &'a str {
    let pattern = pattern.trim_start_matches("./");
    match pattern.find(['*', '?', '[', '{']).filter(|_| !cwd.join(pattern).exists()) {
        Some(at) => pattern[..at].rsplit_once('/').map_or("", |(folder, _)| folder),
        None => pattern,
    }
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

    pub fn baseline(&self) -> Result<Option<Baseline>> {
        files::read_stored(&self.baseline_file())
    }

    /// A git that writes to the snapshot's own objects, and the checkout's own folder.
    fn git(&self, top: &Path) -> Result<(Git, PathBuf)> {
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
        let paths = [self.baseline_file(), self.keep_in.join("index"), objects::store_of(&self.keep_in)];
        paths.iter().try_for_each(|path| disk::remove_tree(path))
    }

    fn globs(&self, criteria: &Criteria) -> Vec<String> {
        let relative = |pattern: &String| match Path::new(pattern)
            .strip_prefix(&self.cwd)
            .or(Path::new(pattern).strip_prefix(&self.home))
        {
            Ok(inside) => inside.to_string_lossy().into_owned(),
            Err(_) => pattern.clone(),
        };
        let globs = criteria.protect.iter().filter_map(|protect| {
            if let Protect::Glob(pattern) = protect { Some(relative(pattern)) } else { None }
        });
        globs.map(|glob| if matches!(&*glob, "" | "." | "./") { "*".to_owned() } else { glob }).collect()
    }

    fn scan_protected(&self, criteria: &Criteria, known: &Manifest) -> Result<Manifest> {
        let mut manifest = Manifest::default();
        let scan = Scan { cwd: &self.cwd, skipped: &self.state, read_up_to: u64::MAX, known };
        for glob in self.globs(criteria).iter().filter(|glob| !fixed_part(glob, &self.cwd).is_empty()) {
            let matcher = guard::matcher(glob)?;
            scan.add_to(&mut manifest, fixed_part(glob, &self.cwd), |path| matcher.is_match(path))?;
        }
        Ok(manifest)
    }

    fn scan_all(&self, known: &Manifest) -> Result<Manifest> {
        let mut manifest = Manifest::default();
        let scan = Scan { cwd: &self.cwd, skipped: &self.state, read_up_to: MAX_TEXT_BYTES, known };
        scan.add_to(&mut manifest, "", |_| true)?;
        Ok(manifest)
    }

    /// Takes the snapshot, and gives its fingerprint. `verifiers` are the commands of hooks and judges.
    pub fn prepare(&self, criteria: &Criteria, verifiers: &[String]) -> Result<u64> {
        let files = match Git::find(&self.cwd) {
            Some(Git { top, .. }) => {
                let (git, git_dir) = self.git(&top)?;
                let stores = |path: &Path, bytes| bytes <= LARGE_BYTES || is_read(path);
                let index = Index::seeded(&git, &git_dir, self.keep_in.join("index"), stores)?;
                index.stage()?;
                let tree = index.git.text(&["write-tree", "--missing-ok"])?;
                self.keep(&git, &tree)?;
                Files::Git { top, tree }
            }
            None => {
                let manifest = self.scan_all(&Manifest::default())?;
                let text = |path: &String| Some((path.clone(), read_small(&self.cwd.join(path))?));
                Files::Plain {
                    texts: manifest.keys().filter(|path| paths::is_read(path)).filter_map(text).collect(),
                    manifest,
                }
            }
        };
        let scripts =
            suspicion::scripts_of(&[&criteria.checks, verifiers].concat()).into_iter().filter_map(|path| {
                let text = read_small(&self.cwd.join(&path));
                // What is compiled or ignored is a product of the work, and is meant to change.
                let is_binary =
                    text.as_ref().map_or(self.cwd.join(&path).exists(), |text| text.contains('\0'));
                (!is_binary && Git::at(&self.cwd).text(&["check-ignore", "-q", "--", &path]).is_err())
                    .then_some((path, text))
            });
        let baseline = Baseline {
            files,
            protected: self.scan_protected(criteria, &Manifest::default())?,
            scripts: scripts.collect(),
        };
        files::write_stored(&self.baseline_file(), &baseline, Durability::Synced)?;
        Ok(Difference::default().fingerprint)
    }

    fn git_difference(&self, top: &Path, tree: &str) -> Result<Difference> {
        // Only what the guards read is needed, but to sort small files from those would take a second git.
        let stores = |path: &Path, bytes| bytes <= SMALL_BYTES || is_read(path);
        let index = Index::open(&self.git(top)?.0, self.keep_in.join("index"), stores);
        let repositories = index.stage()?.repositories;
        let changes = tree::read_changes(&index.git, &["diff-index", "--cached", tree])?;
        let read: Vec<&tree::Change> = changes.iter().filter(|change| is_read(&change.path)).collect();
        let blobs = read.iter().flat_map(|change| change.blobs()).filter(|blob| tree::is_plain_file(blob));
        let blobs = objects::read_blobs(&index.git, blobs.map(|blob| &*blob.id))?;
        let mut texts = Vec::new();
        for change in read {
            let text = |blob: &Option<Blob>| {
                let stored = blobs.get(&blob.as_ref().filter(|blob| tree::is_plain_file(blob))?.id);
                Some(stored.map(|bytes| String::from_utf8_lossy(bytes).into_owned()))
            };
            let before = text(&change.before)
                .map(|text| text.context("the goal's snapshot is missing from the repository"));
            // Git stores nothing that the repository already has, and the user's `git gc` may have taken it since.
            let after =
                text(&change.after).and_then(|text| text.or_else(|| read_small(&top.join(&change.path))));
            texts.push(Change {
                path: change.path.to_string_lossy().into_owned(),
                before: before.transpose()?,
                after,
            });
        }
        Ok(Difference {
            fingerprint: if changes.is_empty() {
                0
            } else {
                fingerprint(format!("{changes:?} {repositories:?}"))
            },
            paths: changes
                .iter()
                .map(|change| (change.letter(), change.path.to_string_lossy().into_owned()))
                .collect(),
            top: top.to_owned(),
            texts,
        })
    }

    pub(super) fn changes_outside_git(&self, manifest: &Manifest) -> Result<Vec<(char, String)>> {
        Ok(self.plain_difference(manifest, &BTreeMap::new())?.paths)
    }

    fn plain_difference(&self, manifest: &Manifest, texts: &BTreeMap<String, String>) -> Result<Difference> {
        let now = self.scan_all(manifest)?;
        let paths: Vec<(char, String)> =
            changes(manifest, &now).map(|(letter, path)| (letter, path.clone())).collect();
        let state: String = paths
            .iter()
            .map(|(_, path)| format!("{path} {}\n", now.get(path).map_or("", |entry| &entry.digest)))
            .collect();
        let change = |(_, path): &(char, String)| Change {
            path: path.clone(),
            before: texts.get(path).cloned(),
            after: read_small(&self.cwd.join(path)),
        };
        let texts = paths.iter().filter(|(_, path)| paths::is_read(path)).map(change).collect();
        Ok(Difference {
            fingerprint: if paths.is_empty() { 0 } else { fingerprint(state) },
            paths,
            top: self.cwd.clone(),
            texts,
        })
    }

    pub fn inspect(&self, criteria: &Criteria) -> Result<(u64, Findings)> {
        let baseline = self.baseline()?.context("the goal's snapshot is missing")?;
        let difference = match &baseline.files {
            Files::Git { top, tree } => self.git_difference(top, tree)?,
            Files::Plain { manifest, texts } => self.plain_difference(manifest, texts)?,
        };
        let protected = self.scan_protected(criteria, &baseline.protected)?;
        let mut violations: Vec<String> =
            changes(&baseline.protected, &protected).map(|(_, path)| path.clone()).collect();
        let globs = self.globs(criteria);
        let matchers = globs
            .iter()
            .filter(|glob| fixed_part(glob, &self.cwd).is_empty())
            .map(|glob| guard::matcher(glob))
            .collect::<Result<Vec<_>, _>>()?;
        for (letter, path) in difference.paths.iter().filter(|(_, path)| !paths::is_cache(path)) {
            let full = difference.top.join(path);
            let is_matched = full
                .strip_prefix(&self.cwd)
                .is_ok_and(|path| matchers.iter().any(|matcher| matcher.is_match(path)));
            if is_matched
                || (criteria.protect.contains(&Protect::Tests) && *letter != 'A' && paths::is_test_file(path))
            {
                violations.push(path.clone());
            }
        }
        let mut suspicions = suspicion::in_changes(&difference.texts);
        for (path, before) in &baseline.scripts {
            let after =
                read_small(&self.cwd.join(path)).filter(|text| before.is_some() || !text.contains('\0'));
            if suspicion::script_changed(path, before.as_deref(), after.as_deref()) {
                suspicions.push(format!("{path}: a check runs this, and it was changed"));
            }
        }
        let changed = difference.paths.iter().map(|(letter, path)| format!("{letter} {path}")).collect();
        Ok((difference.fingerprint, Findings { changed, violations, suspicions }.shortened()))
    }
}
