//! Which folders the user trusts, and what their projects' settings were at the time.

use super::{PROJECT, profile::AGENT_SETTINGS, trusted_scripts::scripts_of};
use crate::{
    process::refuse_worker,
    store::{
        Store,
        files::{self, Durability},
    },
};
use anyhow::Result;
use fleetsh_shared::{format::trust::Trusted, session::Spec};
use sha2::{Digest, Sha256, digest::Output};
use std::path::{Path, PathBuf};
use std::{
    fs::File,
    io::{BufReader, Read},
};
use walkdir::{DirEntry, WalkDir};

const SEARCH_DEPTH: usize = 3;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trust {
    /// With the top of the project.
    Given(PathBuf),
    Missing,
    Changed,
}

impl Trust {
    pub fn project(&self) -> Option<&Path> {
        if let Self::Given(root) = self { Some(root) } else { None }
    }

    pub fn obstacle(&self, folder: &Path) -> Option<String> {
        let folder = folder.display();
        match self {
            Self::Given(_) => None,
            Self::Missing => Some(format!(
                "{folder} is not trusted, so no agent or goal runs there. Run `fleetsh trust`, or pass --trust for one run."
            )),
            Self::Changed => Some(format!(
                "The project's {PROJECT}, or a script that it runs, has changed since it was trusted. Look at it, then run `fleetsh trust` in {folder}."
            )),
        }
    }
}

/// The nearest folder at or above `folder`, and not above `within`, that has settings or a repository.
pub fn project_root(folder: &Path, within: &Path) -> PathBuf {
    let mut candidates = folder.ancestors().take_while(|path| path.starts_with(within));
    candidates.find(|path| is_project(path)).unwrap_or(folder).to_owned()
}

fn is_project(folder: &Path) -> bool {
    folder.join(PROJECT).exists() || files::is_checkout(folder)
}

/// Covers the settings, and the scripts of their judge and hooks.
pub fn digest(root: &Path) -> String {
    let path = root.join(PROJECT);
    let scripts =
        super::read_file(&path).map(|(_, settings)| scripts_of(&settings.verifiers())).unwrap_or_default();
    let mut all = Sha256::new();
    // Settings that are too large are refused, so their end does not matter.
    all.update(digest_of(&path, super::MAX_SIZE.0 + 1));
    for script in scripts.iter().filter(|script| !script.starts_with('/')).map(|script| root.join(script)) {
        // A new dependency or version does not change what `npm test` runs.
        let manifest = script.ends_with("package.json").then(|| {
            serde_json::from_reader::<_, serde_json::Value>(BufReader::new(File::open(&script).ok()?)).ok()
        });
        all.update(match manifest.flatten() {
            Some(manifest) => Sha256::digest(manifest["scripts"].to_string()),
            None => digest_of(&script, script.metadata().map_or(0, |file| file.len())),
        });
    }
    format!("{:x}", all.finalize())
}

/// Of a file's first bytes. One that cannot be read counts as empty.
fn digest_of(path: &Path, most: u64) -> Output<Sha256> {
    let mut hasher = Sha256::new();
    let _ = File::open(path).and_then(|file| std::io::copy(&mut file.take(most), &mut hasher));
    hasher.finalize()
}

fn update(store: &Store, change: impl FnOnce(&mut Trusted)) -> Result<()> {
    let _lock = files::lock(&store.folder("")?.join("trust.lock"))?;
    let path = store.state.join("trust.json");
    let mut trusted = files::read_stored(&path)?.unwrap_or_default();
    change(&mut trusted);
    files::write_stored(&path, &trusted, Durability::Synced)
}

/// The projects that are there now, and so are part of what the user means. A repository's own
/// subfolders are not searched.
fn projects_under(folder: &Path) -> Vec<PathBuf> {
    let is_searched = |entry: &DirEntry| {
        let is_in_repository = entry.path().parent().is_some_and(files::is_checkout);
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        entry.depth() == 0 || (entry.file_type().is_dir() && !is_hidden && !is_in_repository)
    };
    let entries = WalkDir::new(folder).max_depth(SEARCH_DEPTH).same_file_system(true).into_iter();
    let folders = entries.filter_entry(is_searched).flatten().map(DirEntry::into_path);
    folders.filter(|path| is_project(path) && path.to_str().is_some()).collect()
}

pub fn give(store: &Store, folder: &Path) -> Result<()> {
    refuse_worker(None, "trust a folder")?;
    let present = projects_under(folder);
    update(store, |trusted| {
        trusted.folders.insert(folder.to_owned());
        let widest = trusted
            .folders
            .iter()
            .find(|trusted| folder.starts_with(trusted))
            .map_or(folder, PathBuf::as_path);
        let own_root = project_root(folder, widest);
        trusted
            .projects
            .extend(present.into_iter().chain([own_root.clone()]).map(|root| (root, String::new())));
        for (root, known) in
            trusted.projects.iter_mut().filter(|(root, _)| root.starts_with(folder) || **root == own_root)
        {
            *known = digest(root);
        }
    })
}

/// The top of the git worktree that holds `folder`, and that of its repository's main checkout. The
/// repository must name the worktree too, since any folder can claim to be one.
fn main_checkout(folder: &Path) -> Option<(PathBuf, PathBuf)> {
    let top = folder.ancestors().find(|path| files::is_checkout(path))?;
    let follow = |from: &Path, file: &str| {
        let text = std::fs::read_to_string(from.join(file)).ok()?;
        from.join(text.trim_start_matches("gitdir: ").trim_end()).canonicalize().ok()
    };
    let git_dir = follow(top, ".git")?;
    let common = follow(&git_dir, "commondir")
        .filter(|common| git_dir.starts_with(common) && common.ends_with(".git"))?;
    (follow(&git_dir, "gitdir")? == top.join(".git")).then_some((top.to_owned(), common.parent()?.to_owned()))
}

/// Whether `folder` is in a project that has only ever been trusted for where it lies, and that has
/// settings which would run commands.
fn needs_own_trust(folder: &Path, widest: &Path, trusted: &Trusted) -> bool {
    let root = project_root(folder, widest);
    // Settings that appear inside a repository that is known are a change to that repository.
    let is_part_of_known = !files::is_checkout(&root)
        && trusted.projects.keys().any(|known| root.starts_with(known) && files::is_checkout(known));
    let mut below_trusted = folder.ancestors().take_while(|path| !trusted.folders.contains(*path));
    !trusted.projects.contains_key(&root) && !is_part_of_known && below_trusted.any(can_run_commands)
}

fn can_run_commands(folder: &Path) -> bool {
    AGENT_SETTINGS.iter().chain(&[PROJECT]).any(|name| has_content(&folder.join(name)))
}

/// A sandbox may leave an empty file or folder of such a name, to keep it from being made.
fn has_content(path: &Path) -> bool {
    match path.read_dir() {
        Ok(mut entries) => entries.next().is_some(),
        Err(_) => path.metadata().is_ok_and(|file| file.len() > 0),
    }
}

/// `for_one_run` is the digest that was taken when `--trust` was given.
pub fn check(store: &Store, folder: &Path, for_one_run: Option<&str>) -> Result<Trust> {
    let own_root = project_root(folder, Path::new("/"));
    if for_one_run.is_some_and(|known| known == digest(&own_root)) {
        return Ok(Trust::Given(own_root));
    }
    let trusted: Trusted = files::read_stored(&store.state.join("trust.json"))?.unwrap_or_default();
    let widest = trusted.folders.iter().find(|trusted| folder.starts_with(trusted));
    let Some(widest) = widest.filter(|widest| !needs_own_trust(folder, widest, &trusted)) else {
        return match main_checkout(folder) {
            // A worktree is trusted as far as its settings are those that were trusted in the main checkout.
            Some((top, main)) if for_one_run.is_none() => {
                let root = project_root(folder, &top);
                let original = check(store, &main.join(root.strip_prefix(&top)?), None)?;
                Ok(match original.project() {
                    Some(original) if digest(original) == digest(&root) => Trust::Given(root),
                    Some(_) => Trust::Changed,
                    None => original,
                })
            }
            _ => Ok(if for_one_run.is_some() { Trust::Changed } else { Trust::Missing }),
        };
    };
    let root = project_root(folder, widest);
    let is_unchanged = match trusted.projects.get(&root) {
        Some(known) => *known == digest(&root),
        // It is not recorded, so whatever it gains later still needs the user's word.
        None => !root.join(PROJECT).exists() && for_one_run.is_none(),
    };
    Ok(if is_unchanged { Trust::Given(root) } else { Trust::Changed })
}

/// A session's worktree may hold another commit than the checkout, with settings of its own.
pub fn check_session(store: &Store, spec: &Spec) -> Result<Trust> {
    let trust = check(store, Path::new(spec.home()), spec.trusted_digest.as_deref())?;
    if let (Some(root), Some(worktree), None) = (trust.project(), &spec.worktree, &spec.trusted_digest)
        && Path::new(&spec.cwd)
            .ancestors()
            .take_while(|path| path.starts_with(&worktree.root))
            .any(can_run_commands)
    {
        let trusted: Trusted = files::read_stored(&store.state.join("trust.json"))?.unwrap_or_default();
        // One that passed with such settings of its own is a git worktree of a project that is trusted.
        if !trusted.projects.contains_key(root) && !can_run_commands(root) {
            return Ok(Trust::Missing);
        }
    }
    Ok(trust)
}
