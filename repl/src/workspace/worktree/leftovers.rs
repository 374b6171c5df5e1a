//! What a worktree may hold that no merge brings back.

use super::{Worktree, submodules, work::Work};
use crate::workspace::{
    Git, disk,
    git::{OWN_EMAIL, fields, path_of},
    snapshot::SMALL_FILES,
    tree::is_submodule,
    turns::Turns,
};
use anyhow::Result;
use fleetsh_shared::model::Time;
use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};
use walkdir::WalkDir;

/// Ignored files and folders of these names can be made again.
const CACHES: &[&str] = &[
    "node_modules",
    "__pycache__",
    ".venv",
    ".tox",
    ".nox",
    ".gradle",
    ".next",
    ".nuxt",
    ".turbo",
    ".parcel-cache",
    ".cache",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".eslintcache",
    ".coverage",
    ".DS_Store",
    "Pods",
];

/// Cargo and others tag their caches, and a virtual environment has its own file.
pub fn is_cache(path: &Path) -> bool {
    path.file_name().is_some_and(|name| CACHES.iter().any(|cache| name == *cache))
        || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|tag| path.join(tag).exists())
}

/// A folder that is ignored as a whole is listed once.
pub fn ignored_in(git: &Git) -> Result<Vec<PathBuf>> {
    let listing =
        git.bytes(&["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"], &[])?;
    Ok(fields(&listing).map(|path| path_of(path).components().collect()).collect())
}

impl Worktree {
    /// Submodules and nested repositories that hold something which the user's copies do not.
    pub(super) fn inner_work(&self, work: &Work) -> Vec<String> {
        let (root, top) = (&self.state.root, &self.state.repository);
        let linked = work.now.tree.iter().filter(|(_, blob)| is_submodule(blob)).map(|(path, _)| path);
        let mut paths: Vec<PathBuf> = linked.chain(&work.now.staged.repositories).cloned().collect();
        paths.retain(|path| submodules::has_own_work(&root.join(path), &top.join(path)));
        paths.extend(work.unmerged().into_iter().filter(|it| it.is_of_submodule()).map(|it| it.path));
        paths.sort();
        paths.dedup();
        paths.iter().map(|path| format!("{} (a repository of its own)", path.display())).collect()
    }

    /// Ignored files that the session made or changed, caches aside.
    pub(super) fn ignored_results(&self, work: &Work) -> Vec<PathBuf> {
        let root = &self.state.root;
        let is_new = |found: std::fs::Metadata| {
            let changed = Time::from_timestamp(found.ctime(), u32::try_from(found.ctime_nsec()).unwrap_or(0));
            !found.is_dir() && changed.is_none_or(|at| at > self.state.ready_at)
        };
        let mut results = Vec::new();
        for ignored in ignored_in(&Git::at(root)).unwrap_or_default() {
            let walk = WalkDir::new(root.join(ignored)).follow_root_links(false).into_iter();
            let new = walk
                .filter_entry(|entry| !is_cache(entry.path()))
                .flatten()
                .filter(|it| it.metadata().is_ok_and(is_new));
            results.extend(new.filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_owned())));
        }
        results.retain(|path| !work.now.tree.contains_key(path));
        results.sort();
        results.dedup();
        results
    }

    /// The agent has moved to another branch, and left commits that only the session's has.
    pub(super) fn commits_left_on_branch(&self) -> Result<Option<String>> {
        let (git, branch) = (Git::at(&self.state.root), &self.state.branch);
        if !git.top.is_dir() {
            return Ok(None);
        }
        let (tip, exclude) = (format!("refs/heads/{branch}"), format!("--exclude={branch}"));
        let others = ["--not", "HEAD", &exclude, "--branches", "--tags", "--remotes"];
        let users = self.state.start.as_deref().into_iter().collect::<Vec<_>>();
        let authors = git.text(
            &[&["log", "--ignore-missing", "--format=%ae", &tip][..], &others, &users, &["--"]].concat(),
        )?;
        Ok(authors.lines().any(|author| author != OWN_EMAIL).then(|| format!("the commits on {branch}")))
    }

    /// Branches and stashes in which the agent has put work aside. They are the repository's, and outlive the session.
    pub(super) fn put_aside(&self, work: &Work) -> Vec<String> {
        let (git, made_here) = (Git::at(&self.state.root), work.history.made_here().collect::<Vec<_>>());
        let list = |arguments: &[&str], is_possible: bool| {
            if is_possible { git.text(arguments).unwrap_or_default() } else { String::new() }
        };
        let branches = list(
            &["branch", "--no-merged", "HEAD", "--format=%(objectname) %(refname:short)"],
            !made_here.is_empty(),
        );
        let stashes = list(&["stash", "list", "--format=%gd %gs"], work.history.wipes_since(0).of_new_files);
        let is_own_stash =
            |(_, subject): &(&str, &str)| subject.contains(&format!("n {}:", self.state.branch));
        let branches = branches
            .lines()
            .filter_map(|line| line.split_once(' '))
            .filter(|(tip, _)| made_here.contains(tip));
        let stashes = stashes.lines().filter_map(|line| line.split_once(' ')).filter(is_own_stash);
        branches
            .map(|(_, name)| format!("the commits on {name}"))
            .chain(stashes.map(|(name, _)| name.to_owned()))
            .collect()
    }

    /// The user may have dropped their own copy of a carried file, or be working on the session's branch.
    fn holds_something_of_the_users(&self) -> Result<bool> {
        let (root, top) = (&self.state.root, &self.state.repository);
        for path in self.state.carried.changes.iter().map(|change| path_of(change.path.as_bytes())) {
            let own = disk::digest(root, path)?;
            if own.is_some() && own != disk::digest(top, path)? {
                return Ok(true);
            }
        }
        let users_branch = self.checkout().text(&["symbolic-ref", "-q", "HEAD"]).unwrap_or_default();
        Ok(users_branch == format!("refs/heads/{}", self.state.branch))
    }

    /// Whether giving the worktree up would lose nothing at all.
    pub fn is_unused(&self) -> Result<bool> {
        if !self.has_no_work()? {
            return Ok(false);
        }
        Ok(!self.exists()
            || !(self.holds_something_of_the_users()? || Turns::of(&self.folder, "").has_rewound_files()?))
    }

    /// Whether it holds nothing but what it was made with.
    pub fn has_no_work(&self) -> Result<bool> {
        let Some(work) = self.work(SMALL_FILES)? else { return Ok(true) };
        Ok(work.all().is_empty()
            && self.state.merged.changes.is_empty()
            && self.delivered()?.is_none()
            && !work.history.has_own_commits
            && work.history.made_here().next().is_none()
            && self.inner_work(&work).is_empty()
            && self.ignored_results(&work).is_empty()
            && self.commits_left_on_branch()?.is_none())
    }
}
