//! The paths that a goal may not change: finding them, and seeing whether they have.

use super::{
    Difference, Git, Workspace, disk,
    git::fields,
    manifest::{Scan, changes},
    snapshot::LARGE_BYTES,
};
use anyhow::Result;
use fleetsh_shared::{
    format::baseline::Manifest,
    text::fingerprint,
    verify::{
        Criteria, Moment,
        guard::{self, Protect, paths},
    },
};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};
use walkdir::WalkDir;

/// Outside git, a name is looked for among this many files.
const MAX_SEARCHED_FILES: usize = 20_000;
/// A name that many paths end with is kept as one pattern.
const MAX_LOCATED: usize = 5;
const MAX_KEPT_FILES: usize = 200;

/// Protected files that differ, each with a fingerprint of what it holds now.
#[derive(Debug, Default)]
pub struct Violations(BTreeMap<String, (PathBuf, u64)>);

impl Violations {
    pub fn paths(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    /// Zero if there are none.
    pub fn content(&self) -> u64 {
        if self.0.is_empty() { 0 } else { fingerprint(format!("{:?}", self.0)) }
    }
}

/// The folder or file that a pattern starts with; empty if it starts with a wildcard.
fn fixed_part<'a>(pattern: &'a str, cwd: &Path) -> &'a str {
    let pattern = pattern.trim_start_matches("./");
    match pattern.find(['*', '?', '[', '{']) {
        Some(at) if !cwd.join(pattern).exists() => {
            pattern[..at].rsplit_once('/').map_or("", |(folder, _)| folder)
        }
        _ => pattern,
    }
}

/// `home` is the user's own folder, of which `cwd` may be a copy.
fn relative(pattern: &str, cwd: &Path, home: &Path) -> String {
    let inside = Path::new(pattern).strip_prefix(cwd).or(Path::new(pattern).strip_prefix(home));
    match inside.map_or(pattern.into(), Path::to_string_lossy) {
        inside if matches!(&*inside, "" | "." | "./") => "*".to_owned(),
        inside => inside.into_owned(),
    }
}

pub fn files_in(folder: &Path) -> Vec<String> {
    if let Ok(listing) =
        Git::at(folder).bytes(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"], &[])
    {
        return fields(&listing).map(|path| String::from_utf8_lossy(path).into_owned()).collect();
    }
    let is_entered = |entry: &walkdir::DirEntry| !paths::is_cache(&entry.file_name().to_string_lossy());
    let entries =
        WalkDir::new(folder).into_iter().filter_entry(is_entered).flatten().take(MAX_SEARCHED_FILES);
    entries
        .filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_string_lossy().into_owned()))
        .collect()
}

/// The paths that a user means by a pattern. `files` lists the folder, and is called only if that is needed.
pub fn locate<'a>(pattern: &str, cwd: &Path, home: &Path, files: impl Fn() -> &'a [String]) -> Vec<String> {
    let pattern = relative(pattern, cwd, home);
    let matches = |pattern: &str| {
        guard::matcher(&[pattern]).is_ok_and(|matcher| files().iter().any(|file| matcher.is_match(file)))
    };
    let (fixed, is_glob) = (fixed_part(&pattern, cwd), pattern.contains(['*', '?', '[', '{']));
    if (!fixed.is_empty() && disk::is_present(&cwd.join(fixed))) || (is_glob && matches(&pattern)) {
        return vec![pattern];
    }
    let name = pattern.trim_start_matches("./").trim_matches('/');
    let (anywhere, end) = (format!("**/{name}"), format!("/{}/", name.to_ascii_lowercase()));
    if is_glob {
        return Vec::from_iter(matches(&anywhere).then_some(anywhere));
    }
    let place =
        |file: &'a String| Some(&file[..format!("/{}/", file.to_ascii_lowercase()).find(&end)? + name.len()]);
    let found: BTreeSet<&str> = files().iter().filter_map(place).collect();
    match found.len() > MAX_LOCATED && found.iter().all(|path| path.ends_with(name)) {
        true => vec![anywhere],
        false => found.into_iter().map(str::to_owned).collect(),
    }
}

impl Workspace {
    fn patterns(&self, protect: &Protect) -> Vec<String> {
        protect.patterns().iter().map(|pattern| relative(pattern, &self.cwd, &self.home)).collect()
    }

    /// Reads what starts with a name directly, so that no ignore rule can hide a change to it.
    pub(super) fn scan_protected(&self, criteria: &Criteria, known: &Manifest) -> Result<Manifest> {
        let mut manifest = Manifest::default();
        let scan = Scan { cwd: &self.cwd, skipped: &self.state, read_up_to: u64::MAX, known };
        let globs = criteria
            .protect
            .iter()
            .filter(|it| matches!(it, Protect::Glob(_)))
            .flat_map(|it| self.patterns(it));
        for glob in globs.filter(|glob| !fixed_part(glob, &self.cwd).is_empty()) {
            let matcher = guard::matcher(&[&glob])?;
            scan.add_to(&mut manifest, fixed_part(&glob, &self.cwd), |path| matcher.is_match(path))?;
        }
        Ok(manifest)
    }

    pub fn violations(
        &self,
        criteria: &Criteria,
        before: &Manifest,
        difference: &Difference,
        moment: Moment,
    ) -> Result<Violations> {
        let (mut found, now) = (BTreeMap::new(), self.scan_protected(criteria, before)?);
        for (_, path) in changes(before, &now) {
            found.insert(
                path.clone(),
                (self.cwd.join(path), fingerprint(now.get(path).map_or("", |entry| &entry.digest))),
            );
        }
        for protect in &criteria.protect {
            let patterns = self.patterns(protect);
            let (matcher, was_scanned) =
                (guard::matcher(&patterns)?, patterns.iter().all(|it| !fixed_part(it, &self.cwd).is_empty()));
            for file in difference.files.iter().filter(|file| !paths::is_cache(&file.path)) {
                let full = difference.top.join(&file.path);
                let is_matched = full.strip_prefix(&self.cwd).is_ok_and(|path| matcher.is_match(path));
                let is_violation = match protect {
                    Protect::Glob(_) => is_matched && !was_scanned,
                    Protect::Existing(_) => is_matched && file.letter != 'A',
                    Protect::Tests | Protect::TestsOutside(_) => {
                        !is_matched && file.letter != 'A' && paths::is_test_file(&file.path)
                    }
                    Protect::CodeOutside(_) if paths::is_test_file(&file.path) => false,
                    Protect::AllOutside(_) | Protect::CodeOutside(_) => {
                        !is_matched && (file.letter != 'A' || moment == Moment::BeforeChecks)
                    }
                };
                if is_violation {
                    found.entry(file.path.clone()).or_insert((full, file.content));
                }
            }
        }
        Ok(Violations(found))
    }

    /// Copies the files aside, since a worker may undo a change that was the user's. Gives the folder.
    pub fn keep_copies(&self, violations: &Violations) -> Result<Option<PathBuf>> {
        let (folder, mut has_any) = (self.keep_in.join("kept"), false);
        for (path, (file, content)) in violations.0.iter().take(MAX_KEPT_FILES) {
            if !file.symlink_metadata().is_ok_and(|found| found.is_file() && found.len() <= LARGE_BYTES) {
                continue;
            }
            let copy = folder
                .join(format!("{:08x}", content >> 32))
                .join(path.trim_start_matches('/').replace("../", ""));
            if !copy.exists() {
                disk::copy_file(file, &copy)?;
            }
            has_any = true;
        }
        Ok(has_any.then_some(folder))
    }
}
