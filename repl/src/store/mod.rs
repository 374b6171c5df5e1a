//! Where fleetsh keeps things. Folders are 0700 and files 0600.

mod backlog_dir;
mod changes;
pub mod files;
pub mod journal;
mod lines;
mod offer_cache;
mod secrets;
mod session_dir;
mod starting;

pub use backlog_dir::{BacklogDir, LogReader};
pub use changes::ChangeListener;
pub use offer_cache::OfferCache;
pub use secrets::Secrets;
pub use session_dir::{Mark, SessionDir};

use anyhow::{Context, Result, ensure};
use etcetera::{BaseStrategy, base_strategy::Xdg};
use fleetsh_shared::model::SessionId;
use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

/// Leaves room for a session's socket within the 104 bytes that a socket path may have.
const LONGEST_RUNTIME_PATH: usize = 64;

#[derive(Debug, Clone)]
pub struct Store {
    pub state: PathBuf,
    pub config: PathBuf,
    pub data: PathBuf,
    pub home: PathBuf,
    runtime: PathBuf,
}

impl Store {
    pub fn locate() -> Result<Self> {
        let xdg = Xdg::new().context("fleetsh needs a home folder; set HOME")?;
        let preferred =
            xdg.runtime_dir().filter(|path| path.is_dir() && path.as_os_str().len() <= LONGEST_RUNTIME_PATH);
        Ok(Self {
            state: xdg.state_dir().context("there is no state folder; set XDG_STATE_HOME")?.join("fleetsh"),
            config: xdg.config_dir().join("fleetsh"),
            data: xdg.data_dir().join("fleetsh"),
            home: xdg.home_dir().to_owned(),
            runtime: preferred.map_or_else(
                || format!("/tmp/fleetsh-{}", nix::unistd::getuid()).into(),
                |path| path.join("fleetsh"),
            ),
        })
    }

    /// For an MCP server, which some agents start with next to no environment.
    pub fn with_state(&self, state: PathBuf) -> Self {
        Self { state, ..self.clone() }
    }

    /// A folder of the state directory, made if need be.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        files::make_folder(self.state.join(name))
    }

    /// For sockets and environments. In `/tmp`, another user could have made it first.
    pub fn runtime(&self) -> Result<PathBuf> {
        let path = files::make_folder(self.runtime.clone())?;
        let found = path.symlink_metadata()?;
        ensure!(
            found.is_dir() && found.uid() == nix::unistd::getuid().as_raw() && found.mode() & 0o077 == 0,
            "{} is not private to you. Remove it, or set XDG_RUNTIME_DIR",
            path.display()
        );
        Ok(path)
    }

    pub fn session(&self, id: &str) -> SessionDir {
        SessionDir::new(self.clone(), id)
    }

    pub fn session_ids(&self) -> Vec<SessionId> {
        let entries = std::fs::read_dir(self.state.join("sessions")).into_iter().flatten().flatten();
        entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(|name| !name.starts_with('.'))
            .map(Into::into)
            .collect()
    }

    /// Gives whether the name was free. Where that cannot be told, two of a name do no harm.
    pub fn claim_name(&self, name: &str, session: &SessionId) -> bool {
        let claim = || {
            let (_lock, path) =
                (files::lock(&self.folder("locks")?.join("names"))?, self.folder("names")?.join(name));
            let is_taken = path.read_link().is_ok_and(|owner| !owner.ends_with(&**session) && path.exists());
            if !is_taken {
                let _ = std::fs::remove_file(&path);
                std::os::unix::fs::symlink(Path::new("../sessions").join(&**session), &path)?;
            }
            anyhow::Ok(!is_taken)
        };
        claim().unwrap_or(true)
    }

    pub fn drop_unused_names(&self) -> Result<()> {
        let _lock = files::lock(&self.folder("locks")?.join("names"))?;
        Ok(files::paths_in(&self.state.join("names"))
            .iter()
            .filter(|link| !link.exists())
            .try_for_each(std::fs::remove_file)?)
    }

    pub fn backlog(&self, id: &str) -> BacklogDir {
        BacklogDir::new(self.clone(), id)
    }

    pub fn backlogs(&self) -> Vec<BacklogDir> {
        let paths = files::paths_in(&self.state.join("backlogs"));
        paths
            .iter()
            .filter_map(|path| Some(self.backlog(path.file_name()?.to_str()?)))
            .filter(BacklogDir::exists)
            .collect()
    }

    /// Those that were still being made, or already being deleted, when their process ended.
    pub fn abandoned_sessions(&self) -> Vec<SessionDir> {
        let entries = std::fs::read_dir(self.state.join("sessions")).into_iter().flatten().flatten();
        let hidden = |entry: std::fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let id = name.strip_prefix(session_dir::DRAFT).or(name.strip_prefix(".gone-"))?;
            Some(SessionDir { path: entry.path(), ..self.session(id) })
        };
        entries.filter_map(hidden).collect()
    }

    /// Has every view read every session again.
    pub fn notify_change(&self) {
        self.notify_change_of(changes::EVERYTHING);
    }

    /// Wakes every view, and says which session or backlog to read. They watch this one folder, however many there are.
    pub fn notify_change_of(&self, id: &str) {
        // A view that misses this still looks again within a minute.
        let _ = self.folder("changes").and_then(|folder| {
            files::create(&folder.join(id)).and_then(|_| Ok(std::fs::remove_file(folder.join(id))?))
        });
    }
}
