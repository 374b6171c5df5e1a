//! A checkout of fleetsh's own, in which work is committed and checked before it reaches a branch.
//!
//! It is a worktree that the repository has no entry for, so nothing of it shows there or can be left behind.

use super::{
    Git, disk,
    links::{DEPENDENCIES, Linker, is_named, is_python_environment},
    mirror::Mirror,
    worktree::{self, environment::redirect, ignored_in},
};
use crate::{
    process::{Environment, ExecContext},
    settings,
    store::files,
};
use anyhow::Result;
use std::{
    collections::BTreeMap,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// Their tools know what is out of date, and a build from nothing is slow.
const BUILD_CACHES: &[&str] = &["target", ".gradle"];
const PYTHON_ENVIRONMENTS: &[&str] = &[".venv", "venv"];

pub struct TrialCheckout {
    git: Git,
    /// The user's own checkout.
    repository: PathBuf,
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
        Ok(Self { git: Git::at(top), repository: repository.to_owned() })
    }

    pub fn git(&self) -> &Git {
        &self.git
    }

    /// Its files and its index become `tree`, and its HEAD `commit`.
    pub fn switch(&self, commit: &str, tree: &str) -> Result<()> {
        self.git.text(&["update-ref", "--no-deref", "HEAD", commit])?;
        self.git.text(&["read-tree", "--reset", "-u", tree]).map(drop)
    }

    /// Puts HEAD on a branch of this name while `act` runs, since many hooks ask for one.
    pub fn on_branch<T>(&self, name: &str, act: impl FnOnce() -> Result<T>) -> Result<T> {
        let full_name = format!("refs/heads/{name}");
        self.git.text(&["update-ref", &full_name, "HEAD"])?;
        self.git.text(&["symbolic-ref", "HEAD", &full_name])?;
        let result = act();
        self.git.text(&["update-ref", "--no-deref", "HEAD", "HEAD"])?;
        super::own_branches::delete(&self.git, &[name])?;
        result
    }

    /// Removes what earlier runs left, and brings what a worktree would be given. With no set-up command, which the
    /// caller runs, it gets the dependencies of `worktrees`, which has the newest first, and then the user's.
    pub fn copy_dependencies(&self, settings: &settings::Worktree, worktrees: &[&Path]) -> Result<()> {
        let kept = [BUILD_CACHES, DEPENDENCIES, PYTHON_ENVIRONMENTS].concat();
        let kept = kept.iter().map(|name| format!("--exclude={name}/"));
        self.git
            .text(&["clean".to_owned(), "-ffdxq".to_owned()].into_iter().chain(kept).collect::<Vec<_>>())?;
        worktree::refill_submodules(&self.git.top, &self.repository)?;
        worktree::copy_ignored(&Git::at(&self.repository), &self.git.top, &settings.copy)?;
        if settings.setup.is_some() {
            return Ok(());
        }
        let mut mirrors = BTreeMap::<PathBuf, Mirror>::new();
        for source in worktrees.iter().copied().chain([&*self.repository]) {
            // A worktree may have been deleted by hand.
            for path in ignored_in(&Git::at(source)).unwrap_or_default() {
                let (from, to) = (source.join(&path), self.git.top.join(&path));
                // Two Python environments do not add up to one.
                let is_wanted = is_named(&path, DEPENDENCIES)
                    || (is_python_environment(&from) && !mirrors.contains_key(&path));
                if is_wanted
                    && from.is_dir()
                    && to.parent().is_some_and(Path::is_dir)
                    && !self.tracks(&path)?
                {
                    let mirror = mirrors.entry(path).or_insert_with(|| Mirror::new(to));
                    mirror.fill_from(&from, &Linker { source, top: &self.git.top })?;
                }
            }
        }
        mirrors.into_values().try_for_each(Mirror::finish)
    }

    fn tracks(&self, path: &Path) -> Result<bool> {
        let git = self.git.with("GIT_LITERAL_PATHSPECS", "1");
        Ok(!git.bytes(&["ls-files".as_ref(), "--".as_ref(), path], &[])?.is_empty())
    }

    /// For a program in this folder of it. `state` is fleetsh's own folder.
    pub fn context(&self, environment: &Environment, folder: &str, state: &Path) -> Result<ExecContext> {
        let top = &self.git.top;
        let mut environment = redirect(environment, &self.repository, top, state)?;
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
