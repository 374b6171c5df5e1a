//! One session's files.

use super::{
    Store,
    environment::Environment,
    files::{self, Durability},
    journal::{self, Journal},
};
use anyhow::Result;
use fleetsh_shared::{
    row::{Peek, Row},
    session::{Session, spec::Spec},
};
use std::path::PathBuf;

/// Set by any process, with no host.
#[derive(Debug, Clone, Copy)]
pub enum Mark {
    Unread,
    Pinned,
}

#[derive(Debug, Clone)]
pub struct Folder {
    pub id: String,
    pub store: Store,
    pub path: PathBuf,
}

impl Folder {
    pub(super) fn new(store: Store, id: &str) -> Self {
        Self { id: id.to_owned(), path: store.state.join("sessions").join(id), store }
    }

    /// It is filled under a hidden name, so that no listing sees half of it.
    pub fn create(store: &Store, spec: Spec, environment: &Environment) -> Result<Self> {
        let folder = store.session(&spec.id);
        let draft = Self {
            path: files::make_folder(store.folder("sessions")?.join(format!(".new-{}", spec.id)))?,
            ..folder.clone()
        };
        let session = Session::new(spec);
        Journal::open(&draft.journal(), environment.secrets())?.append(
            &[],
            &session,
            None,
            session.spec.created,
            true,
        )?;
        files::replace(&draft.status(), &serde_json::to_vec(&session.row())?, Durability::Cached)?;
        environment.save(&draft.prepare_runtime()?.join("environment"))?;
        std::fs::rename(&draft.path, &folder.path)?;
        [&folder.path, &store.folder("sessions")?]
            .into_iter()
            .try_for_each(|path| std::fs::File::open(path)?.sync_all())?;
        Ok(folder)
    }

    pub fn journal(&self) -> PathBuf {
        self.path.join("journal.jsonl")
    }

    pub fn status(&self) -> PathBuf {
        self.path.join("status.json")
    }

    pub fn peek_file(&self) -> PathBuf {
        self.path.join("peek.json")
    }

    pub fn lock(&self) -> PathBuf {
        self.path.join("lock")
    }

    pub fn host_log(&self) -> PathBuf {
        self.path.join("host.log")
    }

    pub fn pty_log(&self) -> PathBuf {
        self.path.join("pty.log")
    }

    /// Found through a link, since a shell reached by ssh or cron may have another runtime directory.
    pub fn runtime(&self) -> Option<PathBuf> {
        use std::os::unix::fs::MetadataExt;
        let is_ours = |path: &std::path::Path| {
            path.symlink_metadata().is_ok_and(|it| it.is_dir() && it.uid() == nix::unistd::getuid().as_raw())
        };
        std::fs::read_link(self.path.join("run"))
            .ok()
            .filter(|path| is_ours(path) && path.parent().is_some_and(is_ours))
    }

    pub fn prepare_runtime(&self) -> Result<PathBuf> {
        if let Some(path) = self.runtime() {
            return Ok(path);
        }
        let (path, link) = (files::make_folder(self.store.runtime()?.join(&self.id))?, self.path.join("run"));
        if link.is_symlink() {
            std::fs::remove_file(&link)?;
        }
        std::os::unix::fs::symlink(&path, link)?;
        Ok(path)
    }

    pub fn load(&self) -> Result<Session> {
        journal::load(&self.journal(), &Default::default())
    }

    /// Reads and changes nothing else. Whether a host runs is told by its lock, never by a pid.
    pub fn row(&self) -> Row {
        let read = || {
            serde_json::from_slice::<Row>(&std::fs::read(self.status()).ok()?)
                .ok()
                .filter(|row| row.id == self.id)
        };
        let mut row = read().unwrap_or_else(|| self.corrupt_row());
        if (row.pid.is_some() || row.pending) && !files::is_locked(&self.lock()) {
            // Its host may have finished between the two looks.
            row = read().unwrap_or(row);
            row.lose_host();
        }
        row.unread = self.mark_path(Mark::Unread).exists();
        row.pinned = self.mark_path(Mark::Pinned).exists();
        row
    }

    /// A power cut can empty `status.json`, which is never synced; the journal then still knows.
    fn corrupt_row(&self) -> Row {
        self.load().map(|session| session.row()).unwrap_or_else(|_| {
            let mut row = Row { id: self.id.clone(), name: self.id.clone(), ..Row::default() };
            row.last_activity =
                self.path.metadata().and_then(|it| it.modified()).map(Into::into).unwrap_or_default();
            row.fail(format!("its files are corrupt: {}", self.path.display()));
            row
        })
    }

    pub fn peek(&self) -> Result<Peek> {
        let stored = files::read_json(&self.peek_file()).ok().flatten();
        let mut peek: Peek =
            stored.or_else(|| self.load().ok().map(|session| session.peek())).unwrap_or_default();
        peek.request.take_if(|_| !files::is_locked(&self.lock()));
        Ok(peek)
    }

    fn mark_path(&self, mark: Mark) -> PathBuf {
        self.path.join(match mark {
            Mark::Unread => "unread",
            Mark::Pinned => "pinned",
        })
    }

    pub fn mark(&self, mark: Mark, is_set: bool) -> Result<()> {
        let path = self.mark_path(mark);
        match (path.exists(), is_set) {
            (false, true) => drop(files::create(&path)?),
            (true, false) => std::fs::remove_file(path)?,
            _ => return Ok(()),
        }
        self.store.ring();
        Ok(())
    }

    /// Takes it out of every listing at once. The caller has stopped its work.
    pub fn remove(&self) -> Result<()> {
        let (runtime, hidden) = (self.runtime(), self.path.with_file_name(format!(".gone-{}", self.id)));
        std::fs::rename(&self.path, &hidden)?;
        self.store.ring();
        runtime.into_iter().chain([hidden]).try_for_each(std::fs::remove_dir_all)?;
        Ok(())
    }
}
