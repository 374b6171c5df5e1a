//! One backlog's files.

use super::{
    Store,
    files::{self, Durability},
};
use anyhow::{Context, Result};
use fleetsh_shared::{
    backlog::Log,
    format::backlog::{Backlog, BacklogLimits, Note},
    model::SessionId,
};
use std::{fs::File, path::PathBuf, time::SystemTime};

#[derive(Debug, Clone)]
pub struct BacklogDir {
    pub id: String,
    pub store: Store,
    pub path: PathBuf,
}

/// A backlog's log, read only as far as it has grown.
#[derive(Debug, Default)]
pub struct LogReader {
    log: Log,
    offset: u64,
}

impl LogReader {
    pub fn read(&mut self, folder: &BacklogDir) -> Result<&Log> {
        files::read_appended(&folder.log_file(), &mut self.offset, |note| self.log.apply(note))?;
        Ok(&self.log)
    }
}

impl BacklogDir {
    pub(super) fn new(store: Store, id: &str) -> Self {
        Self { id: id.to_owned(), path: store.state.join("backlogs").join(id), store }
    }

    /// It is written last, so a backlog exists once this does.
    pub fn list_file(&self) -> PathBuf {
        self.path.join("backlog.json")
    }

    pub fn exists(&self) -> bool {
        self.list_file().exists()
    }

    pub fn load(&self) -> Result<Backlog> {
        files::read_stored(&self.list_file())?
            .with_context(|| format!("Backlog {} has been removed", self.id))
    }

    pub fn save(&self, backlog: &Backlog) -> Result<()> {
        files::write_stored(&self.list_file(), backlog, Durability::Synced)?;
        [&self.path, &self.store.folder("backlogs")?]
            .into_iter()
            .try_for_each(|path| File::open(path)?.sync_all())?;
        self.store.notify_change_of(&self.id);
        Ok(())
    }

    pub fn limits(&self) -> Result<BacklogLimits> {
        let path = self.path.join("limits.json");
        files::read_stored(&path)?.with_context(|| format!("{} is missing", path.display()))
    }

    pub fn set_limits(&self, limits: BacklogLimits) -> Result<()> {
        files::make_folder(self.path.clone())?;
        files::write_stored(&self.path.join("limits.json"), &limits, Durability::Synced)?;
        self.store.notify_change_of(&self.id);
        Ok(())
    }

    fn log_file(&self) -> PathBuf {
        self.path.join("log.jsonl")
    }

    pub fn note(&self, note: &Note) -> Result<()> {
        let can_be_made_again = matches!(note, Note::Spent { .. } | Note::Retired { .. });
        files::append_stored(
            &self.log_file(),
            note,
            if can_be_made_again { Durability::Cached } else { Durability::Synced },
        )?;
        self.store.notify_change_of(&self.id);
        Ok(())
    }

    fn stop_mark(&self, task: Option<&SessionId>) -> PathBuf {
        self.path.join(task.map_or("stopped".to_owned(), |session| format!("stopped-{session}")))
    }

    /// Notes when the user stopped this task, or all of them. The mark is an empty file, which a full disk still takes.
    pub fn mark_stop(&self, task: Option<&SessionId>) -> Result<()> {
        Ok(files::create(&self.stop_mark(task))?.set_modified(SystemTime::now())?)
    }

    pub fn was_stopped_since(&self, task: Option<&SessionId>, since: SystemTime) -> bool {
        self.stop_mark(task).metadata().and_then(|mark| mark.modified()).is_ok_and(|at| at >= since)
    }

    /// Held by its runner.
    pub fn lock(&self) -> PathBuf {
        self.path.join("lock")
    }

    /// Held while it is being removed, so that no runner works on it.
    pub fn closing_lock(&self) -> PathBuf {
        self.path.join("closing")
    }

    /// Held from the moment that a task's words are read until its session has them.
    pub fn starting_lock(&self, session: &SessionId) -> PathBuf {
        self.path.join(format!("starting-{session}"))
    }

    /// One of `jobs` locks, if any is free.
    pub fn take_job(&self, jobs: usize) -> Result<Option<File>> {
        (0..jobs)
            .find_map(|job| files::try_lock(&self.path.join(format!("job-{job}"))).transpose())
            .transpose()
    }

    pub fn runner_log(&self) -> PathBuf {
        self.path.join("runner.log")
    }

    /// Where the environment of the shell that gave the list is kept, until a reboot.
    pub fn environment_file(&self) -> Result<PathBuf> {
        Ok(self.store.runtime()?.join(format!("backlog-{}", self.id)))
    }

    pub fn is_unread(&self) -> bool {
        self.path.join("unread").exists()
    }

    pub fn mark_unread(&self) -> Result<()> {
        files::create(&self.path.join("unread"))?;
        self.store.notify_change_of(&self.id);
        Ok(())
    }

    pub fn mark_read(&self) -> Result<()> {
        let path = self.path.join("unread");
        if !path.exists() {
            return Ok(());
        }
        std::fs::remove_file(path)?;
        self.store.notify_change_of(&self.id);
        Ok(())
    }

    pub fn remove(&self) -> Result<()> {
        std::fs::remove_file(self.list_file())?;
        self.store.notify_change_of(&self.id);
        // A reboot will have removed it already.
        let _ = std::fs::remove_file(self.environment_file()?);
        Ok(std::fs::remove_dir_all(&self.path)?)
    }
}
