//! A checkout of fleetsh's own, in which work is committed and checked before it reaches a branch.
//!
//! It is a worktree that the repository has no entry for, so nothing of it shows there or can be left behind.

use super::{
    Git, disk,
    links::{DEPENDENCIES, Linker, is_named, is_python_environment},
    worktree::{self, environment::redirect, ignored_in},
};
use crate::{
    process::{Environment, ExecContext},
    settings,
    store::files,
};
use anyhow::Result;
use std::{
    fs,
    os::unix::{ffi::OsStrExt, fs::symlink},
    path::{Path, PathBuf},
};

/// Their tools know what is out of date, and a build from nothing is slow.
const BUILD_CACHES: &[&str] = &["target", ".gradle"];
const PYTHON_ENVIRONMENTS: &[&str] = &[".venv", "venv"];

pub struct TrialCheckout {
    git: Git,
    /// The user's own checkout.
    repository: PathBuf,
    /// The checkouts whose installed dependencies it has links to.
    sources: Vec<PathBuf>,
}

impl TrialCheckout {
    /// Build caches that an earlier one left in `folder` are kept.
    pub fn open(folder: &Path, repository: &Path, commit: &str) -> Result<Self> {
        let (common, own) = (Git::at(repository).dirs()?.common, folder.join("git"));
        // Tools take a project's name from its folder.
        let top = folder.join("checkout").join(repository.file_name().unwrap_or("project".as_ref()));
        let line = |start: &str, path: &Path| [start.as_bytes(), path.as_os_str().as_bytes(), b"\n"].concat();
        files::make_folder(own.join("reftable"))?;
        let top = files::make_folder(top)?.canonicalize()?;
        fs::write(own.join("commondir"), line("", &common))?;
        fs::write(own.join("gitdir"), line("", &top.join(".git")))?;
        fs::write(own.join("HEAD"), format!("{commit}\n"))?;
        fs::write(top.join(".git"), line("gitdir: ", &own))?;
        // Only a git that was killed can have left these.
        for lock in ["index.lock", "HEAD.lock", "reftable/tables.list.lock"] {
            disk::remove_tree(&own.join(lock))?;
        }
        Ok(Self { git: Git::at(top), repository: repository.to_owned(), sources: Vec::new() })
    }

    pub fn git(&self) -> &Git {
        &self.git
    }

    /// Its files and its index become `tree`, and its HEAD `commit`.
    pub fn switch(&self, commit: &str, tree: &str) -> Result<()> {
        self.git.text(&["update-ref", "--no-deref", "HEAD", commit])?;
        self.git.text(&["read-tree", "--reset", "-u", tree]).map(drop)
    }

    /// Removes what earlier runs left, and brings what a worktree would be given. `worktrees` have the newest
    /// dependencies. With a set-up command, which the caller runs, none are shared.
    pub fn refurnish(&mut self, settings: &settings::Worktree, worktrees: &[&Path]) -> Result<()> {
        // An install must not write through the links of a time when there was no set-up command.
        let has_links = self.git.top.with_file_name(".has-links");
        let is_installed = settings.setup.is_some() && !has_links.exists();
        let installed = if is_installed { [DEPENDENCIES, PYTHON_ENVIRONMENTS].concat() } else { Vec::new() };
        let mut clean = vec!["clean".to_owned(), "-ffdxq".to_owned()];
        clean.extend(BUILD_CACHES.iter().chain(&installed).map(|name| format!("--exclude={name}/")));
        self.git.text(&clean)?;
        disk::remove_tree(&has_links)?;
        worktree::refill_submodules(&self.git.top, &self.repository)?;
        worktree::copy_ignored(&Git::at(&self.repository), &self.git.top, &settings.copy)?;
        self.sources.clear();
        if settings.setup.is_none() {
            files::create(&has_links)?;
            for source in worktrees.iter().copied().chain([&*self.repository.clone()]) {
                self.link_dependencies(source)?;
            }
        }
        Ok(())
    }

    fn link_dependencies(&mut self, source: &Path) -> Result<()> {
        // A worktree may have been deleted by hand.
        let ignored = ignored_in(&Git::at(source)).unwrap_or_default();
        let linker = Linker { source, top: &self.git.top };
        for path in ignored {
            let (from, to) = (source.join(&path), self.git.top.join(&path));
            if !from.is_dir() || to.is_symlink() || !to.parent().is_some_and(Path::is_dir) {
                continue;
            }
            if is_named(&path, DEPENDENCIES) {
                linker.link_entries(&from, &to)?;
            } else if is_python_environment(&from) && !disk::is_present(&to) {
                symlink(&from, to)?;
                self.sources.push(source.to_owned());
            }
        }
        Ok(())
    }

    /// For a program in this folder of it. `state` is fleetsh's own folder.
    pub fn context(&self, environment: &Environment, folder: &str, state: &Path) -> Result<ExecContext> {
        let (top, mut environment) = (&self.git.top, environment.clone());
        for source in self.sources.iter().chain([&self.repository]) {
            environment = redirect(&environment, source, top, state)?;
        }
        if !self.sources.is_empty() {
            // uv would otherwise install this checkout into the environment that it shares.
            environment = environment.with("UV_NO_SYNC", "1");
        }
        if environment.get_os("CARGO_TARGET_DIR").is_some() {
            environment = environment.with("CARGO_TARGET_DIR", top.join("target"));
        }
        let cwd = top.join(folder).components().collect();
        Ok(ExecContext { cwd, environment: environment.without("CARGO_BUILD_BUILD_DIR") })
    }

    /// Whether a tracked file differs from the commit.
    pub fn has_changes(&self) -> Result<bool> {
        Ok(!self
            .git
            .text(&["status", "--porcelain", "--untracked-files=no", "--ignore-submodules"])?
            .is_empty())
    }
}
