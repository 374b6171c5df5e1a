//! Deleting the branches that fleetsh makes.

use super::{Git, disk};
use anyhow::Result;
use std::path::Path;

/// Git locks `packed-refs` and `config` to delete any branch. If it is killed then, the locks stay, and stop the user's
/// git too. So a branch that is only a file goes as a file, and git is asked for the others. It keeps one that is checked out.
pub fn delete(git: &Git, names: &[&str]) -> Result<()> {
    let list = |format: &str| git.text(&[&["branch", "--list", format], names].concat());
    let common = git.dirs()?.common;
    // No branch has a space in its name.
    for line in list("--format=%(refname:lstrip=2) %(worktreepath)%(upstream)")?.lines() {
        if let Some((name, "")) = line.split_once(' ') {
            for folder in ["logs/refs/heads", "refs/heads"] {
                disk::remove_file(&common.join(folder), Path::new(name))?;
            }
        }
    }
    for name in list("--format=%(refname:lstrip=2)")?.lines() {
        git.text(&["branch", "-D", name])?;
    }
    Ok(())
}
