//! The environment of a worktree's programs: one in which they run the worktree's own code.

use crate::{
    process::Environment,
    store::{Store, files},
    workspace::git::LOCATING_VARIABLES,
};
use anyhow::{Context, Result};
use fleetsh_shared::{model::SessionId, session::Spec};
use std::{
    env::{join_paths, split_paths},
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
};

/// Below the ports that Linux and macOS give to outgoing connections.
const PORTS: std::ops::Range<u16> = 21_000..32_000;
const PORTS_EACH: u16 = 10;
/// These are about the user and not the project, even where a home folder is a repository.
const PERSONAL: [&str; 7] = ["HOME", "OLDPWD", "TMPDIR", "ZDOTDIR", "XDG_", "FLEETSH_", "_"];

/// Unchanged for a session that has no worktree.
pub fn adapt(environment: Environment, store: &Store, spec: &Spec) -> Result<Environment> {
    let Some(worktree) = &spec.worktree else { return Ok(environment) };
    let (top, root) = (Path::new(&worktree.repository), Path::new(&worktree.root));
    Ok(redirect(&environment, top, root, &store.state)?
        .with("FLEETSH_PORT", first_port(store, &spec.id)?.to_string()))
}

/// Makes the paths that lead into `top` lead into `root`, which is a copy of it. `state` is fleetsh's own folder.
pub fn redirect(environment: &Environment, top: &Path, root: &Path, state: &Path) -> Result<Environment> {
    let counterpart = |path: &Path| {
        let real = path.canonicalize().ok().filter(|real| path.is_absolute() && !real.starts_with(state));
        let inside = path.strip_prefix(top).ok().or_else(|| real.as_ref()?.strip_prefix(top).ok())?;
        Some(root.join(inside).components().collect::<PathBuf>()).filter(|own| own.exists())
    };
    let mut adapted = environment.clone();
    for (name, value) in environment.iter().filter_map(|(name, value)| Some((name.to_str()?, value))) {
        let is_personal = PERSONAL
            .iter()
            .any(|it| name == *it || (it.len() > 1 && it.ends_with('_') && name.starts_with(it)));
        if !is_personal && split_paths(value).any(|path| counterpart(&path).is_some()) {
            adapted = adapted
                .with(name, join_paths(split_paths(value).map(|path| counterpart(&path).unwrap_or(path)))?);
        }
    }
    // Python looks on PYTHONPATH before it follows an editable install.
    let editable: Vec<PathBuf> =
        editable_installs(environment, top).iter().filter_map(|it| counterpart(it)).collect();
    if !editable.is_empty() {
        let given = adapted.get_os("PYTHONPATH").map(|value| split_paths(value).collect::<Vec<_>>());
        adapted = adapted.with("PYTHONPATH", join_paths(given.into_iter().flatten().chain(editable))?);
    }
    Ok(LOCATING_VARIABLES.into_iter().fold(adapted, Environment::without))
}

/// The folders from which the Python environments in reach import projects that are installed as editable.
fn editable_installs(environment: &Environment, top: &Path) -> Vec<PathBuf> {
    let home = Path::new(environment.get_os("HOME").unwrap_or_default());
    let on_path = split_paths(environment.get_os("PATH").unwrap_or_default())
        .filter_map(|it| Some(it.parent()?.to_owned()));
    let named = ["VIRTUAL_ENV", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(|name| environment.get_os(name))
        .map(PathBuf::from);
    let managed =
        environment.get_os("PYENV_ROOT").map_or(home.join(".pyenv"), PathBuf::from).join("versions");
    let mut prefixes: Vec<PathBuf> = on_path.chain(named).chain(files::paths_in(&managed)).collect();
    prefixes.extend([home.join(".local"), top.join(".venv"), top.join("venv")]);
    prefixes.sort();
    prefixes.dedup();
    let is_python =
        |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python"));
    let libraries = prefixes.iter().flat_map(|prefix| files::paths_in(&prefix.join("lib"))).filter(is_python);
    let mut folders = Vec::new();
    for file in libraries
        .flat_map(|it| ["site-packages", "dist-packages"].map(|name| files::paths_in(&it.join(name))))
        .flatten()
    {
        let (name, text) = (file.file_name().unwrap_or_default().to_string_lossy(), || {
            std::fs::read_to_string(&file).unwrap_or_default()
        });
        if name.ends_with(".pth") {
            folders.extend(text().lines().map(|line| PathBuf::from(line.trim())));
        } else if name.starts_with("__editable__") || name.starts_with("_editable_") {
            // These map each package to its own folder, in quotes.
            folders.extend(
                text().split(['\'', '"']).filter_map(|word| Some(Path::new(word).parent()?.to_owned())),
            );
        }
    }
    folders.retain(|folder| folder.is_absolute());
    folders.dedup();
    folders
}

/// Each claim is a link that names its session or its queue, and is void once that has gone.
pub fn first_port(store: &Store, session: &SessionId) -> Result<u16> {
    let folder = store.folder("ports")?;
    let _lock = files::lock(&folder.join(".lock"))?;
    let owner =
        |port: u16| Some(folder.join(port.to_string()).read_link().ok()?.to_string_lossy().into_owned());
    let claimed =
        files::paths_in(&folder).into_iter().filter_map(|path| path.file_name()?.to_str()?.parse().ok());
    if let Some(port) = claimed.into_iter().find(|port| owner(*port).as_deref() == Some(session)) {
        return Ok(port);
    }
    let has_worktree =
        |id: String| ["worktrees", "landing"].iter().any(|it| store.state.join(it).join(&id).exists());
    let is_unused = |first: u16| {
        let is_taken = |port| {
            TcpListener::bind((Ipv4Addr::LOCALHOST, port))
                .is_err_and(|it| it.kind() == std::io::ErrorKind::AddrInUse)
        };
        !owner(first).is_some_and(has_worktree) && !(first..first + PORTS_EACH).any(is_taken)
    };
    let port = PORTS
        .step_by(PORTS_EACH.into())
        .find(|first| is_unused(*first))
        .context("there are no ports left for a worktree")?;
    let _ = std::fs::remove_file(folder.join(port.to_string()));
    std::os::unix::fs::symlink(&**session, folder.join(port.to_string()))?;
    Ok(port)
}
