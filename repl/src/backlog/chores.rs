//! What a backlog's runner does for one task. Each can be cut off at any point, and done again.

use super::{launcher_for, observer::Stamp, summary};
use crate::{
    client::{
        self, SessionFlags,
        launch::{LaunchMode, Launcher, SessionKind},
    },
    delivery::{self, worktree_of},
    fleet::notice::{self, Notice},
    process::{self, Environment, ExecContext, pipe},
    settings::Settings,
    store::{BacklogDir, LogReader, Secrets, SessionDir, files},
    workspace::{Workspace, remove_tree, undo, worktree::Worktree},
};
use anyhow::Result;
use fleetsh_shared::{
    format::{
        backlog::{Backlog, BacklogReport, Note, Task},
        wire::ToHost,
    },
    model::{Exit, Route},
    text::head,
    view,
};
use std::sync::{Mutex, MutexGuard, PoisonError};

const MAX_CAUSE_BYTES: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Chore {
    Start,
    Revive,
    Confirm,
    /// Removes the worktree of a task that has landed.
    Retire,
}

pub struct ChoreExecutor {
    pub folder: BacklogDir,
    /// A logout can empty the runtime directory, where it is stored.
    environment: Mutex<Option<Environment>>,
    log: Mutex<LogReader>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl ChoreExecutor {
    pub fn new(folder: BacklogDir) -> Self {
        Self { folder, environment: Mutex::default(), log: Mutex::default() }
    }

    /// If this fails, a later runner takes the login shell's environment.
    pub fn keep_environment(&self) {
        let (Ok(path), Ok(mut known)) = (self.folder.environment_file(), self.environment.try_lock()) else {
            return;
        };
        match &*known {
            None => *known = files::read_environment(&path),
            Some(environment) if !path.exists() => drop(files::write_environment(&path, environment)),
            Some(_) => {}
        }
    }

    /// As the shell that last gave the list had it, or else the user's login shell.
    fn launcher(&self, backlog: &Backlog) -> Result<Launcher> {
        let mut known = locked(&self.environment);
        let stored = files::read_environment(&self.folder.environment_file()?).or(known.take());
        let environment =
            known.insert(stored.unwrap_or_else(|| process::login_environment().with("PATH", &backlog.path)));
        Ok(Launcher {
            store: self.folder.store.clone(),
            flags: SessionFlags::default(),
            context: ExecContext { cwd: backlog.cwd.clone(), environment: environment.clone() },
            trusted_digest: backlog.trusted_digest.clone(),
        })
    }

    /// `stamp` is that of the list that `task` was read from.
    pub fn perform(&self, chore: Chore, task: &Task, backlog: &Backlog, stamp: Option<Stamp>) -> Result<()> {
        let session = self.folder.store.session(&task.session);
        match chore {
            Chore::Start => {
                let lists = super::lock(&self.folder.store)?;
                if Stamp::of(&self.folder) != stamp {
                    return Ok(());
                }
                let path = self.folder.starting_lock(&task.session);
                let _starting = files::lock(&path)?;
                drop(lists);
                self.start(&session, task, backlog).and(remove_tree(&path))
            }
            Chore::Revive => self.call(&session, backlog, &ToHost::Revive),
            Chore::Confirm => delivery::task::confirm(&self.folder, &backlog.branch, &session),
            Chore::Retire => self.retire(&session),
        }
    }

    /// Gives the error back if the chore is one to keep trying.
    pub fn give_up(&self, chore: Chore, task: &Task, error: anyhow::Error) -> Result<()> {
        let folder = self.folder.store.session(&task.session);
        let session = task.session.clone();
        match chore {
            Chore::Start if folder.load().is_ok_and(|it| it.goal().is_some()) => {
                self.folder.note(&Note::Started { session })
            }
            Chore::Start => {
                folder.path.exists().then(|| client::discard(&folder)).transpose()?;
                self.folder
                    .note(&Note::Unstartable { session, why: head(&format!("{error:#}"), MAX_CAUSE_BYTES) })
            }
            // The worktree stays, and `rm` says what is wrong with it.
            Chore::Retire => self.folder.note(&Note::Retired { session }),
            Chore::Revive | Chore::Confirm => {
                // Its row then needs a person, who would otherwise wait for ever.
                let Some(_lock) = files::try_lock(&folder.lock())? else { return Err(error) };
                let mut row = folder.row();
                row.fail(head(&format!("{error:#}"), MAX_CAUSE_BYTES));
                files::write_stored(&folder.status(), &row, files::Durability::Cached)
            }
        }
    }

    fn call(&self, session: &SessionDir, backlog: &Backlog, request: &ToHost) -> Result<()> {
        let stored = session.environment_file()?;
        if !stored.exists() {
            files::write_environment(&stored, &self.launcher(backlog)?.context.environment)?;
        }
        client::call(session, request).map(drop)
    }

    fn start(&self, session: &SessionDir, task: &Task, backlog: &Backlog) -> Result<()> {
        let _launched = if session.path.exists() {
            None
        } else {
            let draft = session.as_draft();
            // A kill may have left the file cut off, and then nothing was made.
            Worktree::stored(&draft).ok().flatten().as_ref().map(Worktree::delete).transpose()?;
            remove_tree(&draft.path)?;
            delivery::task::restore_branch(&self.folder, backlog)?;
            let mut launcher = launcher_for(task, backlog, &self.launcher(backlog)?);
            if backlog.route != Route::Land {
                // A merged pull request is on the remote's branch, where only its session knows to look.
                let mut log = locked(&self.log);
                let (log, parents) = (
                    log.read(&self.folder)?,
                    task.after.iter().map(|parent| &backlog.tasks[*parent].session),
                );
                launcher.flags.after =
                    parents.filter(|id| log.has_landed(id)).map(ToString::to_string).collect();
            }
            let label = |draft: &SessionDir| draft.set_backlog(&self.folder.id);
            Some(launcher.create_with_id(
                task.session.clone(),
                &task.goal,
                LaunchMode::Background,
                SessionKind::WithAgent,
                label,
            )?)
        };
        let (mut text, mut context) = (task.goal.clone(), task.context.clone());
        Secrets::of(&self.launcher(backlog)?.context.environment)
            .put_back(&backlog.secrets, [&mut text].into_iter().chain(&mut context))?;
        // The key is the same each time, so the session takes the line only once.
        let line = ToHost::Line {
            key: format!("task-{}", task.session),
            text,
            context,
            screen: None,
            steers: false,
        };
        self.call(session, backlog, &line)?;
        self.folder.note(&Note::Started { session: task.session.clone() })
    }

    fn retire(&self, folder: &SessionDir) -> Result<()> {
        let session = folder.id.clone();
        if folder.path.exists() {
            let Some(_lock) = files::try_lock(&folder.lock())? else { return Ok(()) };
            let (mut worktree, row) = (worktree_of(folder)?, folder.row());
            let landed = worktree.landed()?.map(|delivered| delivered.commit);
            // After an undo, the worktree has the only copy of the work.
            if worktree.exists() && !row.pending && !row.pinned && worktree.unmerged()?.is_empty() {
                worktree.retire(landed.as_deref())?;
            }
            if !worktree.exists() {
                worktree.delete()?;
                Workspace::of(folder, &folder.load()?.spec).drop_snapshot()?;
                undo::landing::drop_superseded(&folder.store, &folder.id)?;
            }
        }
        self.folder.note(&Note::Retired { session })
    }

    pub fn notify(&self, backlog: &Backlog, report: &BacklogReport, has_ended: bool) {
        let notify = || {
            let launcher = self.launcher(backlog)?;
            // That the project cannot be read may be the very news.
            let trust = launcher.trust().ok();
            let settings = Settings::load(&launcher.store, trust.as_ref().and_then(|it| it.project()))
                .or_else(|_| Settings::load(&launcher.store, None))?;
            let notice = Notice::new(
                &view::backlog::row(report),
                &summary::news(&launcher.store, report, has_ended),
                &settings.notify,
                &launcher.context,
            );
            for argv in &notice.commands {
                match pipe::run(&notice.context, argv, notice.input.clone(), notice::TIMEOUT) {
                    Ok((Exit::OK, _)) => {}
                    failure => remark!("a notification failed: {failure:?}"),
                }
            }
            anyhow::Ok(())
        };
        notify().unwrap_or_else(|error| remark!("a notification failed: {error:#}"));
    }
}
