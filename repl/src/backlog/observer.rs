//! Reading how backlogs stand, again and again, at the cost of what has changed.

use crate::store::{BacklogDir, LogReader, Store, files};
use anyhow::Result;
use fleetsh_shared::{
    backlog::Progress,
    format::{
        Row,
        backlog::{Backlog, BacklogReport, TaskState},
    },
    model::SessionId,
    view::backlog as rows,
};
use std::{collections::HashMap, os::unix::fs::MetadataExt, sync::Arc};

/// Tells one version of a backlog's list from the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp([i64; 3]);

impl Stamp {
    pub fn of(folder: &BacklogDir) -> Option<Self> {
        let file = folder.list_file().metadata().ok()?;
        Some(Self([file.ino().cast_signed(), file.mtime(), file.mtime_nsec()]))
    }
}

pub struct Observer {
    pub folder: BacklogDir,
    list: Option<(Option<Stamp>, Arc<Backlog>)>,
    log: LogReader,
}

/// A backlog at one moment.
pub struct Look<'a> {
    pub backlog: &'a Arc<Backlog>,
    pub stamp: Option<Stamp>,
    pub progress: Progress<'a>,
}

impl Observer {
    pub fn new(folder: BacklogDir) -> Self {
        Self { folder, list: None, log: LogReader::default() }
    }

    pub fn look(&mut self) -> Result<Look<'_>> {
        let row_of = |id: &SessionId| {
            let session = self.folder.store.session(id);
            let row = session.row();
            session.path.is_dir().then_some(row)
        };
        let stamp = Stamp::of(&self.folder);
        let list = match self.list.take().filter(|(known, _)| *known == stamp) {
            Some(list) => list,
            None => (stamp, Arc::new(self.folder.load()?)),
        };
        let (_, backlog) = self.list.insert(list);
        let (limits, log) = (self.folder.limits()?, self.log.read(&self.folder)?);
        Ok(Look {
            progress: Progress::new(&backlog.tasks, &backlog.branch, limits, log, row_of),
            backlog,
            stamp,
        })
    }

    pub fn report(&mut self) -> Result<BacklogReport> {
        let lock = self.folder.lock();
        // A runner ends only after the last change, so it is looked for first.
        let had_runner = files::is_locked(&lock);
        let Look { backlog, progress, .. } = self.look()?;
        Ok(progress.report(backlog, had_runner || files::is_locked(&lock)))
    }
}

/// The rows that a view shows beside those of the sessions.
#[derive(Default)]
pub struct Observers(HashMap<String, Observer>);

impl Observers {
    /// Adds a row for each backlog, and one for each of its tasks that has no session.
    pub fn add_rows(&mut self, store: &Store, all: &mut Vec<Row>) {
        let mut known = std::mem::take(&mut self.0);
        let sessions: HashMap<&SessionId, &Row> =
            all.iter().filter(|row| row.backlog.is_some()).map(|row| (&row.id, row)).collect();
        let mut added = Vec::new();
        for folder in store.backlogs() {
            let mut observer = known.remove(&folder.id).unwrap_or_else(|| Observer::new(folder.clone()));
            match observer.report() {
                Ok(report) => {
                    let is_shown = |at: &usize| {
                        !sessions.contains_key(&report.tasks[*at].session)
                            && report.tasks[*at].state != TaskState::Skipped
                    };
                    added.extend(
                        (0..report.tasks.len()).filter(is_shown).map(|at| rows::task_row(&report, at)),
                    );
                    added.push(Row { unread: folder.is_unread(), ..rows::row(&report) });
                }
                Err(error) if folder.exists() => {
                    added.push(rows::unreadable_row(&folder.id, format!("{error:#}")))
                }
                Err(_) => {}
            }
            self.0.insert(folder.id, observer);
        }
        all.extend(added);
    }
}
