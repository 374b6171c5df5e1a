//! Ignored folders of dependencies, cloned into a worktree where the file system does that at no cost.

use super::leftovers::ignored_in;
use crate::workspace::{Git, disk};
use anyhow::Result;
use std::{io, path::Path};

/// A Python environment is not among them, since its scripts name the folder that it was made in.
const FOLDERS: &[&str] = &["node_modules", "vendor", "Pods", "deps", "target", ".yarn", ".bundle"];

fn reflink(from: &Path, to: &Path) -> io::Result<()> {
    reflink_copy::reflink(from, to)?;
    // Build tools go by times.
    std::fs::File::open(to)?.set_modified(from.metadata()?.modified()?)
}

pub fn share(checkout: &Git, root: &Path, git_dir: &Path) -> Result<()> {
    let probe = root.join(".fleetsh-new");
    if reflink(&git_dir.join("HEAD"), &probe).is_err() {
        return disk::remove_tree(&probe);
    }
    disk::remove_tree(&probe)?;
    clone_folders(checkout, root, reflink)
}

/// The worktree works without them, so a folder that cannot be cloned whole is left out.
fn clone_folders(checkout: &Git, root: &Path, clone: fn(&Path, &Path) -> io::Result<()>) -> Result<()> {
    for path in ignored_in(checkout)? {
        let (from, to) = (checkout.top.join(&path), root.join(&path));
        let is_wanted =
            FOLDERS.iter().any(|name| path.ends_with(name)) && from.is_dir() && !from.is_symlink();
        if is_wanted
            && !disk::is_present(&to)
            && to.parent().is_some_and(Path::is_dir)
            && disk::copy_tree(&from, &to, clone).is_err()
        {
            disk::remove_tree(&to)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    #[test]
    fn only_ignored_dependencies_are_cloned_and_never_half_of_one() {
        let (top, root) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let git = Git::at(top.path());
        git.text(&["init", "-q"]).unwrap();
        fs::write(top.path().join(".gitignore"), "node_modules\ntarget\ndata\n").unwrap();
        for file in ["node_modules/a/index.js", "target/fine", "target/locked", "data/big", "vendor/own.go"] {
            disk::copy_file(&top.path().join(".gitignore"), &top.path().join(file)).unwrap();
        }
        std::os::unix::fs::symlink("../packages/b", top.path().join("node_modules/b")).unwrap();
        let clone = |from: &Path, to: &Path| match from.ends_with("locked") {
            true => Err(io::ErrorKind::PermissionDenied.into()),
            false => fs::copy(from, to).map(drop),
        };
        clone_folders(&git, root.path(), clone).unwrap();
        assert_eq!(crate::store::files::paths_in(root.path()), [root.path().join("node_modules")]);
        assert!(root.path().join("node_modules/a/index.js").is_file());
        assert_eq!(root.path().join("node_modules/b").read_link().unwrap(), Path::new("../packages/b"));
    }
}
