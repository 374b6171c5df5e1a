//! One session's files.

use super::{
    BacklogDir, Secrets, Store,
    files::{self, Durability},
    journal::{Journal, Snapshot},
};
use crate::process::Environment;
use anyhow::Result;
use fleetsh_shared::{
    format::{self, FormatError, Peek, Row, WorkRow},
    model::{Event, Reason, SessionId},
    session::{Session, Spec},
    text::{head, tail},
};
use std::{
    fs::File,
    path::{Path, PathBuf},
};

pub(super) const DRAFT: &str = ".new-";
const PEEK_RECORDS: usize = 40;
const PEEK_BYTES: usize = 8000;

/// A flag on a session that any process can set, without a host.
#[derive(Debug, Clone, Copy)]
pub enum Mark {
    Unread,
    Pinned,
    /// A scheduled run that changed nothing.
    Idle,
    /// An idle run that a later one stands for in listings.
    Folded,
}

#[derive(Debug, Clone)]
pub struct SessionDir {
    pub id: SessionId,
    pub store: Store,
    pub path: PathBuf,
}

impl SessionDir {
    pub(super) fn new(store: Store, id: &str) -> Self {
        Self { id: id.into(), path: store.state.join("sessions").join(id), store }
    }

    /// A session is made under a hidden name, so that no listing sees half of it. The lock tells a
    /// draft that is being worked on from one that was abandoned.
    pub fn draft(store: &Store, id: &str) -> Result<(Self, File)> {
        let draft = store.session(id).as_draft();
        files::make_folder(draft.path.clone())?;
        let lock = files::lock(&draft.lock())?;
        Ok((draft, lock))
    }

    /// Where its draft is, or was left.
    pub fn as_draft(&self) -> Self {
        Self { path: self.path.with_file_name(format!("{DRAFT}{}", self.id)), ..self.clone() }
    }

    /// Makes a session of a draft.
    pub fn publish(self, spec: Spec, environment: &Environment) -> Result<Self> {
        let (store, draft) = (&self.store, &self);
        let folder = store.session(&spec.id);
        let session = Session::new(spec);
        let mut journal = Journal::create(&draft.journal(), Secrets::of(environment))?;
        journal.append(&[], &session, None, session.spec.created, Durability::Synced)?;
        files::write_stored(&draft.status(), &session.row(), Durability::Cached)?;
        files::write_environment(&draft.environment_file()?, environment)?;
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

    pub fn watched_file(&self) -> PathBuf {
        self.path.join("watched.json")
    }

    pub fn environment_file(&self) -> Result<PathBuf> {
        Ok(self.prepare_runtime()?.join("environment"))
    }

    pub fn lock(&self) -> PathBuf {
        self.path.join("lock")
    }

    pub fn host_log(&self) -> PathBuf {
        self.path.join("host.log")
    }

    pub fn leaders(&self) -> PathBuf {
        self.path.join("leaders")
    }

    /// The id of the schedule that it is a run of, until the user takes it further.
    pub fn schedule(&self) -> Option<String> {
        std::fs::read_to_string(self.path.join("schedule")).ok()
    }

    pub fn set_schedule(&self, id: &str) -> Result<()> {
        files::replace(&self.path.join("schedule"), id.as_bytes(), Durability::Cached)
    }

    pub fn leave_schedule(&self) -> Result<()> {
        self.clear_mark(Mark::Folded)?;
        self.clear_mark(Mark::Idle)?;
        for name in ["schedule", "folded-runs"] {
            // A run need not have both.
            let _ = std::fs::remove_file(self.path.join(name));
        }
        Ok(())
    }

    /// The backlog that it is a task of, for as long as that is there.
    pub fn backlog(&self) -> Option<BacklogDir> {
        let id = std::fs::read_to_string(self.path.join("backlog")).ok()?;
        Some(self.store.backlog(&id)).filter(BacklogDir::exists)
    }

    pub fn set_backlog(&self, id: &str) -> Result<()> {
        files::replace(&self.path.join("backlog"), id.as_bytes(), Durability::Synced)
    }

    pub fn folded_runs(&self) -> u32 {
        std::fs::read_to_string(self.path.join("folded-runs"))
            .ok()
            .and_then(|text| text.parse().ok())
            .unwrap_or(0)
    }

    pub fn set_folded_runs(&self, count: u32) -> Result<()> {
        files::replace(&self.path.join("folded-runs"), count.to_string().as_bytes(), Durability::Cached)?;
        self.store.notify_change_of(&self.id);
        Ok(())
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
        let (path, link) =
            (files::make_folder(self.store.runtime()?.join(&*self.id))?, self.path.join("run"));
        if link.is_symlink() {
            std::fs::remove_file(&link)?;
        }
        std::os::unix::fs::symlink(&path, link)?;
        Ok(path)
    }

    /// Stand-ins take the place of its secrets.
    pub fn load(&self) -> Result<Session> {
        self.load_with(Secrets::default())
    }

    pub fn load_with(&self, secrets: Secrets) -> Result<Session> {
        Ok(Snapshot::open(&self.journal(), secrets)?.load()?.0.into())
    }

    /// Fails if a newer fleetsh has written here, so that nothing of it is misread or changed.
    pub fn check_version(&self) -> Result<()> {
        if let Err(newer @ FormatError::Newer(_)) = self.stored_row() {
            return Err(files::describe(&self.status())(newer));
        }
        // A journal that cannot be opened is reported by whatever needs it.
        Snapshot::open(&self.journal(), Secrets::default()).map_or(Ok(()), |journal| journal.check_version())
    }

    pub fn stored_row(&self) -> Result<Row, FormatError> {
        let row: Row = format::decode(&std::fs::read_to_string(self.status())?)?;
        if row.id != self.id {
            return Err(FormatError::Corrupt("it is another session's".to_owned()));
        }
        Ok(row.upgraded())
    }

    /// Whether a host runs is told by its lock, never by a pid.
    pub(super) fn with_host_checked(&self, mut row: Row) -> Row {
        if (row.pid.is_some() || row.pending) && !files::is_locked(&self.lock()) {
            // Its host may have finished between the two looks.
            row = self.stored_row().unwrap_or(row);
            row.lose_host();
        }
        row
    }

    /// Starts nothing and changes nothing.
    pub fn row(&self) -> Row {
        let stored = self.stored_row().unwrap_or_else(|_| self.row_from_journal());
        let mut row = if stored.reason == Reason::Idle {
            self.idle_row(stored)
        } else {
            self.with_host_checked(stored)
        };
        self.add_work(&mut row);
        row.folded_runs = self.folded_runs();
        row.unread = self.mark_path(Mark::Unread).exists();
        row.pinned = self.mark_path(Mark::Pinned).exists();
        row
    }

    /// Adds what is known only of a session with a worktree.
    pub fn add_work(&self, row: &mut Row) {
        if row.checkout.is_some() {
            row.set_work(files::read_stored(&self.path.join("work.json")).ok().flatten());
            row.backlog = self.backlog().map(|backlog| backlog.id);
        }
    }

    pub fn set_work(&self, work: &WorkRow) -> Result<()> {
        files::write_stored(&self.path.join("work.json"), work, Durability::Cached)?;
        self.store.notify_change_of(&self.id);
        Ok(())
    }

    /// That of the shell that launched it. A reboot empties the runtime directory, where that was kept.
    pub fn launch_environment(&self, spec: &Spec) -> Result<Environment> {
        let stored = files::read_environment(&self.environment_file()?);
        Ok(stored.unwrap_or_else(|| Environment::current().with("PATH", &spec.path)))
    }

    /// A power cut can empty `status.json`, which is never synced; the journal then still knows.
    fn row_from_journal(&self) -> Row {
        let problem = match self.check_version().map(|()| self.load()) {
            Ok(Ok(session)) => return session.row(),
            Ok(Err(_)) => format!("its files are corrupt: {}", self.path.display()),
            Err(_) => "a newer fleetsh wrote it: upgrade to open it".to_owned(),
        };
        let mut row = Row { id: self.id.clone(), name: self.id.to_string(), ..Row::default() };
        row.last_activity =
            self.path.metadata().and_then(|it| it.modified()).map(Into::into).unwrap_or_default();
        // The name may still be readable, and it is what the user will ask for.
        if let Some(name) = self.stored_name() {
            row.name = name;
        }
        row.fail(problem);
        row
    }

    fn stored_name(&self) -> Option<String> {
        let status: serde_json::Value = serde_json::from_slice(&std::fs::read(self.status()).ok()?).ok()?;
        Some(status["name"].as_str()?.to_owned())
    }

    pub fn peek(&self) -> Peek {
        let stored = files::read_stored(&self.peek_file()).ok().flatten();
        let mut peek: Peek = stored.or_else(|| Some(self.load().ok()?.peek())).unwrap_or_default();
        if !files::is_locked(&self.lock()) {
            peek.request = None;
        }
        if peek.arriving.is_some() {
            peek.events = self.latest_events();
        }
        peek
    }

    fn latest_events(&self) -> Vec<Event> {
        let Ok(journal) = Snapshot::open(&self.journal(), Secrets::default()) else { return Vec::new() };
        let (mut events, mut bytes) = (Vec::new(), 0);
        for record in journal.records_newest_first().map_while(Result::ok).take(PEEK_RECORDS) {
            let event = match record.event {
                Event::Text { text } => Event::Text { text: tail(&text, PEEK_BYTES) },
                Event::Output { text } => Event::Output { text: tail(&text, PEEK_BYTES) },
                Event::Prompt { text, origin } => Event::Prompt { text: head(&text, PEEK_BYTES), origin },
                Event::Queued { .. } => continue,
                event => event,
            };
            bytes += serde_json::to_string(&event).map_or(0, |json| json.len());
            if bytes > PEEK_BYTES * 8 {
                break;
            }
            events.push(event);
        }
        events.reverse();
        events
    }

    fn mark_path(&self, mark: Mark) -> PathBuf {
        self.path.join(match mark {
            Mark::Unread => "unread",
            Mark::Pinned => "pinned",
            Mark::Idle => "idle",
            Mark::Folded => "folded",
        })
    }

    pub fn has_mark(&self, mark: Mark) -> bool {
        self.mark_path(mark).exists()
    }

    pub fn set_mark(&self, mark: Mark) -> Result<()> {
        if !self.mark_path(mark).exists() {
            files::create(&self.mark_path(mark))?;
            self.store.notify_change_of(&self.id);
        }
        Ok(())
    }

    pub fn clear_mark(&self, mark: Mark) -> Result<()> {
        if self.mark_path(mark).exists() {
            std::fs::remove_file(self.mark_path(mark))?;
            self.store.notify_change_of(&self.id);
        }
        Ok(())
    }

    /// Takes it out of every listing at once. Its environment is not kept. The caller has stopped its work.
    pub fn move_to(&self, path: &Path) -> Result<()> {
        let runtime = self.runtime();
        std::fs::rename(&self.path, path)?;
        self.store.notify_change_of(&self.id);
        Ok(runtime.into_iter().try_for_each(std::fs::remove_dir_all)?)
    }

    pub fn remove(&self) -> Result<()> {
        let hidden = self.path.with_file_name(format!(".gone-{}", self.id));
        self.move_to(&hidden)?;
        Ok(std::fs::remove_dir_all(hidden)?)
    }
}
