//! What the reader of a condition may ask about the project.

use super::preflight;
use crate::{
    process::ExecContext,
    settings::Settings,
    workspace::{files_in, locate, read_text},
};
use anyhow::Result;
use fleetsh_shared::verify::{programs::Kind, project::Project};
use std::{
    cell::{OnceCell, RefCell},
    collections::HashMap,
    env::{join_paths, split_paths},
    path::Path,
};

/// Where a project keeps the tools that it depends on.
const PROGRAM_FOLDERS: [&str; 4] = ["node_modules/.bin", ".venv/bin", "venv/bin", "vendor/bin"];

/// Checks find the project's own tools, after those on the user's `PATH`. A worktree may have none, so those in
/// `home`, the user's own folder, come last.
pub fn with_its_programs(context: &ExecContext, home: &Path) -> ExecContext {
    let own = [&*context.cwd, home]
        .into_iter()
        .flat_map(|top| PROGRAM_FOLDERS.map(|folder| top.join(folder)))
        .filter(|folder| folder.is_dir());
    let path =
        context.environment.get_os("PATH").and_then(|path| join_paths(split_paths(path).chain(own)).ok());
    context.with(path.map(|path| ("PATH", path)))
}

pub struct ProjectOnDisk<'a> {
    context: ExecContext,
    /// The user's own folder, of which the context's may be a copy.
    home: &'a Path,
    settings: &'a Settings,
    files: OnceCell<Vec<String>>,
    located: RefCell<HashMap<String, Vec<String>>>,
}

impl<'a> ProjectOnDisk<'a> {
    pub fn new(context: &ExecContext, home: &'a Path, settings: &'a Settings) -> Self {
        Self {
            context: with_its_programs(context, home),
            home,
            settings,
            files: OnceCell::new(),
            located: RefCell::default(),
        }
    }

    pub fn check_programs(&self, line: &String) -> Result<()> {
        preflight::check_programs([line].into_iter(), &self.context)?;
        preflight::check_recipes(line, &self.context)
    }
}

impl Project for ProjectOnDisk<'_> {
    fn is_program(&self, word: &str) -> bool {
        self.context.find_program(word).is_some()
    }

    fn has(&self, path: &str) -> bool {
        self.context.cwd.join(path).exists()
    }

    fn read(&self, path: &str) -> Option<String> {
        read_text(&self.context.cwd.join(path))
    }

    fn locate(&self, pattern: &str) -> Vec<String> {
        let in_home = pattern.strip_prefix("~/").zip(self.context.environment.get("HOME"));
        let pattern = in_home.map_or(pattern.to_owned(), |(rest, home)| format!("{home}/{rest}"));
        // A full path may reach the project through a link.
        let real = Path::new(&pattern)
            .canonicalize()
            .ok()
            .filter(|real| pattern.starts_with('/') && real.starts_with(self.home));
        let pattern = real.map_or(pattern, |real| real.to_string_lossy().into_owned());
        let files = || &self.files.get_or_init(|| files_in(&self.context.cwd))[..];
        let mut located = self.located.borrow_mut();
        located
            .entry(pattern)
            .or_insert_with_key(|pattern| locate(pattern, &self.context.cwd, self.home, files))
            .clone()
    }

    fn configured(&self, kind: Kind) -> Option<&str> {
        self.settings.checks.of(kind)
    }
}
