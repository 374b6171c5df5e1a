//! Submodules, which are filled in from the user's own copies and so need no network.

use crate::workspace::{
    Git, disk,
    git::{fields, path_of},
    tree::split_entry,
};
use anyhow::Result;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Version {
    /// As the user has it, uncommitted changes included.
    Users,
    /// The commit that the outer repository records.
    Recorded,
}

/// Files that differ from the last commit, or are new.
fn uncommitted(git: &Git) -> Result<Vec<PathBuf>> {
    let status = git.bytes(
        &["--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"],
        &[],
    )?;
    Ok(fields(&status).filter_map(|entry| Some(path_of(entry.get(3..)?).to_owned())).collect())
}

/// One that the user has not checked out stays empty.
pub fn fill(root: &Path, users_top: &Path, version: Version) -> Result<()> {
    if !root.join(".gitmodules").exists() {
        return Ok(());
    }
    let listing = Git::at(root).bytes(&["ls-files", "-z", "--stage"], &[])?;
    for (words, path) in fields(&listing).filter_map(split_entry) {
        let (own, users) = (Git::at(root.join(path)), Git::at(users_top.join(path)));
        let ["160000", recorded, _] = words[..] else { continue };
        if !users.top.join(".git").exists() || own.top.join(".git").exists() {
            continue;
        }
        let clone = ["clone", "-q", "--no-checkout", "--origin=origin", "--"].map(Path::new);
        Git::at(root).bytes(&[&clone[..], &[&users.top, &own.top]].concat(), &[])?;
        // A push from it must not go into the user's own copy.
        match users.text(&["config", "remote.origin.url"]) {
            Ok(url) => own.text(&["config", "remote.origin.url", &url])?,
            Err(_) => own.text(&["remote", "remove", "origin"])?,
        };
        let commit = if version == Version::Users { users.head() } else { None };
        own.text(&["checkout", "-q", "--detach", commit.as_deref().unwrap_or(recorded)])?;
        if version == Version::Users {
            super::create::carry(&users.top, &own.top, uncommitted(&users)?.iter())?;
        }
        fill(&own.top, &users.top, version)?;
    }
    Ok(())
}

/// For a checkout that has moved to another commit.
pub fn refill(root: &Path, users_top: &Path) -> Result<()> {
    if root.join(".gitmodules").exists() {
        let listing = Git::at(root).bytes(&["ls-files", "-z", "--stage"], &[])?;
        for (_, path) in fields(&listing).filter_map(split_entry).filter(|(words, _)| words[0] == "160000") {
            disk::remove_tree(&root.join(path))?;
            std::fs::create_dir_all(root.join(path))?;
        }
    }
    fill(root, users_top, Version::Recorded)
}

/// When that cannot be told, it has.
pub fn has_own_work(own: &Path, users: &Path) -> bool {
    let differs = |path: &PathBuf| match own.join(path).join(".git").exists() {
        true => has_own_work(&own.join(path), &users.join(path)),
        false => disk::digest(own, path).ok() != disk::digest(users, path).ok(),
    };
    let is_shared = |commit: String| {
        users.join(".git").exists() && Git::at(users).text(&["cat-file", "-e", &commit]).is_ok()
    };
    let git = Git::at(own);
    own.join(".git").exists()
        && !(git.head().is_some_and(is_shared)
            && uncommitted(&git).is_ok_and(|paths| !paths.iter().any(differs)))
}
