//! The files as they were when a goal started, and how they differ now.

use super::{
    Git,
    manifest::{MAX_TEXT_BYTES, Scan, changes, read_small},
};
use crate::{
    diff::unified_diff,
    store::{
        SessionDir,
        files::{self, Durability},
    },
};
use anyhow::{Context, Result};
use fleetsh_shared::{
    format::baseline::{Baseline, Files, Manifest},
    session::Spec,
    text::fingerprint,
    verify::{
        Criteria,
        guard::{self, Change, Findings, Protect, paths, suspicion},
    },
};
use std::{
    collections::BTreeMap,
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
    /// Where the snapshot is kept, and the name of its ref.
    pub keep_in: PathBuf,
    pub name: String,
    /// fleetsh's own state, which is no part of any work.
    pub state: PathBuf,
}

fn base_ref(id: &str) -> String {
    format!("refs/fleetsh/{id}/goal")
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
            name: folder.id.to_string(),
            state: folder.store.state.clone(),
        }
    }

    fn baseline_file(&self) -> PathBuf {
        self.keep_in.join("baseline.json")
    }

    fn git(&self, top: &Path) -> Git {
        Git::at(top).with_index(self.keep_in.join("index"))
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
                let git = self.git(&top);
                git.seed_index()?;
                git.stage()?;
                let tree = git.text(&["write-tree"])?;
                git.text(&[
                    "update-ref",
                    &base_ref(&self.name),
                    &git.commit(&tree, None, "The files when a goal started")?,
                ])?;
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
        let git = self.git(top);
        git.stage()?;
        let raw = git.bytes(&["diff-index", "--cached", "--no-renames", "-z", tree], &[])?;
        let listing = String::from_utf8_lossy(&raw);
        let fields: Vec<&str> = listing.split('\0').collect();
        let mut difference = Difference {
            fingerprint: if raw.is_empty() { 0 } else { fingerprint(&raw) },
            top: top.to_owned(),
            ..Difference::default()
        };
        let mut read = Vec::new();
        for [header, path] in fields.as_chunks().0 {
            let [old_mode, new_mode, old, new, status] = header.split(' ').collect::<Vec<_>>()[..] else {
                continue;
            };
            difference.paths.push((
                status.chars().find(|letter| "AD".contains(*letter)).unwrap_or('M'),
                (*path).to_owned(),
            ));
            if paths::is_read(path) {
                read.push((
                    *path,
                    old_mode.starts_with(":100").then_some(old),
                    new_mode.starts_with("100").then_some(new),
                ));
            }
        }
        let mut blobs = git
            .blobs(&read.iter().flat_map(|(_, old, new)| [*old, *new]).flatten().collect::<Vec<_>>())?
            .into_iter();
        for (path, old, new) in read {
            difference.texts.push(Change {
                path: path.to_owned(),
                before: old.and_then(|_| blobs.next()),
                after: new.and_then(|_| blobs.next()),
            });
        }
        Ok(difference)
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
        let baseline: Baseline =
            files::read_stored(&self.baseline_file())?.context("the goal's snapshot is missing")?;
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

/// Since the goal's start; with no goal, since the worktree was made, or else since the last commit.
pub fn diff(folder: &SessionDir, spec: &Spec) -> Result<String> {
    let workspace = Workspace::of(folder, spec);
    let (git, since) = match files::read_stored(&workspace.baseline_file())? {
        Some(Baseline { files: Files::Git { top, tree }, .. }) => (Git::at(top), tree),
        Some(Baseline { files: Files::Plain { manifest, texts }, .. }) => {
            let paths = workspace.plain_difference(&manifest, &texts)?.paths;
            let describe = |(letter, path): &(char, String)| match texts.get(path) {
                Some(old) => {
                    unified_diff(path, old, &read_small(&workspace.cwd.join(path)).unwrap_or_default())
                }
                None => format!("{letter} {path}\n"),
            };
            return Ok(paths.iter().map(describe).collect());
        }
        None => {
            let git = Git::find(&workspace.cwd).context("This session has had no goal and is not in a git repository, so there is nothing to compare with")?;
            let start =
                if spec.worktree.is_some() { Some(super::worktree::base_ref(&spec.id)) } else { git.head() };
            let start = start.map_or_else(|| git.text(&["mktree"]), Ok)?;
            (git, start)
        }
    };
    let patch =
        git.bytes(&["diff-tree", "-r", "-p", "-M", "--no-ext-diff", &since, &git.snapshot()?.0], &[])?;
    Ok(String::from_utf8_lossy(&patch).into_owned())
}

/// Lets git collect a removed session's snapshots.
pub fn forget(spec: &Spec) {
    let git = Git::at(spec.home());
    for name in [base_ref(&spec.id), super::worktree::base_ref(&spec.id)] {
        // The repository may be gone, or may never have been one.
        let _ = git.text(&["update-ref", "-d", &name]);
    }
}
