//! A host's socket and stored environment, which it puts back if the runtime directory is emptied, as at a logout.

use crate::{
    process::Environment,
    store::{SessionDir, Store, files},
};
use anyhow::{Context, Result};
use std::{path::PathBuf, time::Duration};
use tokio::{
    net::{UnixListener, UnixStream},
    time::Instant,
};

const CHECK_EVERY: Duration = Duration::from_secs(4);

pub struct Endpoint {
    listener: UnixListener,
    path: PathBuf,
    environment: Option<Environment>,
    pub check_at: Instant,
}

impl Endpoint {
    pub fn open(folder: &SessionDir) -> Result<Self> {
        let path = folder.prepare_runtime()?.join("socket");
        // This process holds the session's lock, so an old socket has no host behind it.
        let _ = std::fs::remove_file(&path);
        let listener =
            UnixListener::bind(&path).with_context(|| format!("cannot listen on {}", path.display()))?;
        let environment = files::read_environment(&folder.environment_file()?);
        Ok(Self { listener, path, environment, check_at: Instant::now() + CHECK_EVERY })
    }

    pub async fn accept(&self) -> std::io::Result<UnixStream> {
        Ok(self.listener.accept().await?.0)
    }

    pub fn repair(&mut self, folder: &SessionDir) -> Result<()> {
        self.check_at = Instant::now() + CHECK_EVERY;
        if self.path.exists() || !folder.path.exists() {
            return Ok(());
        }
        // The runtime directory itself may have gone, and then another is chosen.
        let folder = Store::locate()?.session(&folder.id);
        if let Some(environment) = &self.environment {
            files::write_environment(&folder.environment_file()?, environment)?;
        }
        *self = Self::open(&folder)?;
        Ok(())
    }

    pub fn close(self) {
        let _ = std::fs::remove_file(self.path);
    }
}
