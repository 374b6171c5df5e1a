//! The queue of one repository and branch, as files.
//!
//! A session's place is a ticket whose lock its host holds, so a session that stops has left the queue. Whoever finds
//! the queue's own lock free starts a runner.

use crate::{
    id::new_id,
    process,
    store::{
        Store,
        files::{self, Durability},
    },
    workspace::{Branch, lack_of_room, remove_tree},
};
use anyhow::{Result, bail};
use chrono::Utc;
use fleetsh_shared::{
    format::delivery::{Answer, Order, Progress, QueueJournal, Report, Ticket},
    model::{SessionId, Span},
    text::{fingerprint, last_lines},
};
use std::{
    collections::{HashMap, HashSet},
    fs::File,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

/// A runner that keeps dying with a ticket in hand is not started for ever.
const MAX_RUNNER_STARTS: u32 = 5;
pub const MAX_GATHERING: Duration = Duration::from_secs(20);

pub struct Queue {
    pub branch: Branch,
    pub folder: PathBuf,
    /// Marks the processes of its checks, as a session's id does.
    pub id: SessionId,
}

impl Queue {
    pub fn of(store: &Store, branch: Branch) -> Result<Self> {
        let common = branch.git.dirs()?.common.canonicalize()?;
        let key =
            fingerprint([common.as_os_str().as_encoded_bytes(), b"\0", branch.name.as_bytes()].concat());
        let id = format!("queue-{key:016x}");
        let folder = store.folder("landing")?.join(&id);
        files::make_folder(folder.join("tickets"))?;
        files::make_folder(folder.join("answers"))?;
        Ok(Self { branch, folder, id: id.into() })
    }

    pub fn tickets_folder(&self) -> PathBuf {
        self.folder.join("tickets")
    }

    fn ticket_file(&self, ticket: &Ticket) -> PathBuf {
        self.tickets_folder().join(&ticket.id)
    }

    fn answer_file(&self, id: &str) -> PathBuf {
        self.folder.join("answers").join(id)
    }

    /// While this is held, no batch starts. So the sessions of one command are checked together.
    pub fn hold_for_gathering(&self) -> Result<File> {
        let file = files::create(&self.folder.join("gathering"))?;
        file.lock_shared()?;
        Ok(file)
    }

    pub fn wait_for_gathering(&self) -> Result<()> {
        let started = Instant::now();
        while files::try_lock(&self.folder.join("gathering"))?.is_none() && started.elapsed() < MAX_GATHERING
        {
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }

    /// Enters the session, and holds its place until it has an answer or this is dropped.
    pub async fn wait_in_line(
        &self,
        session: &SessionId,
        order: &Order,
        tell: impl Fn(Progress),
    ) -> Result<Report> {
        let ticket = Ticket {
            id: new_id() + &new_id(),
            session: session.clone(),
            command: order.command.clone(),
            position: order.position,
            entered: Utc::now(),
        };
        let draft = self.tickets_folder().join(format!(".{}", ticket.id));
        files::write_stored(&draft, &ticket, Durability::Cached)?;
        let _place = files::lock(&draft)?;
        std::fs::rename(draft, self.ticket_file(&ticket))?;
        let (started, mut told, mut starts) = (Instant::now(), None, 0);
        loop {
            // The lock is looked at first, since a runner answers and then ends.
            let free_lock = files::try_lock(&self.folder.join("lock"))?;
            match self.answer_to(&ticket.id) {
                Some(Answer { report: Some(report), .. }) => return Ok(report),
                Some(Answer { progress: Some(progress), .. }) if told.as_ref() != Some(&progress) => {
                    tell(progress.clone());
                    told = Some(progress);
                }
                _ => {}
            }
            if let Some(lock) = free_lock {
                starts += 1;
                self.start_runner(lock, starts)?;
            }
            super::pause(started).await;
        }
    }

    fn start_runner(&self, lock: File, starts: u32) -> Result<()> {
        let log = self.folder.join("runner.log");
        if starts > MAX_RUNNER_STARTS {
            let last_words = last_lines(&files::read_text(&log)?.unwrap_or_default(), 1).concat();
            bail!("The landing queue keeps stopping: {}", lack_of_room(&self.folder).unwrap_or(last_words));
        }
        let repository = self.branch.git.top.to_string_lossy();
        process::spawn_detached(
            &["run-queue", "--", &repository, &self.branch.name],
            lock,
            File::create(log)?,
        )
    }

    fn answer_to(&self, id: &str) -> Option<Answer> {
        files::read_stored(&self.answer_file(id)).ok()?
    }

    /// Whether its session still wants the work to land.
    pub fn is_held(&self, ticket: &Ticket) -> bool {
        files::is_locked(&self.ticket_file(ticket))
    }

    /// Those that wait for an answer. The files of the others are removed.
    pub fn tickets(&self) -> Result<Vec<Ticket>> {
        let mut tickets = Vec::new();
        for path in files::paths_in(&self.tickets_folder()) {
            let id = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            if !files::is_locked(&path) {
                remove_tree(&self.answer_file(&id))?;
                remove_tree(&path)?;
            } else if self.answer_to(&id).is_none_or(|answer| answer.report.is_none()) {
                tickets.extend(files::read_stored::<Ticket>(&path)?);
            }
        }
        Ok(in_order(tickets))
    }

    pub fn tell(&self, ticket: &Ticket, progress: Progress) -> Result<()> {
        files::write_stored(
            &self.answer_file(&ticket.id),
            &Answer { progress: Some(progress), report: None },
            Durability::Cached,
        )
    }

    pub fn answer(&self, ticket: &Ticket, report: Report) -> Result<()> {
        files::write_stored(
            &self.answer_file(&ticket.id),
            &Answer { progress: None, report: Some(report) },
            Durability::Cached,
        )
    }

    pub fn journal(&self) -> Result<QueueJournal> {
        Ok(files::read_stored(&self.folder.join("journal.json"))?.unwrap_or_default())
    }

    pub fn set_journal(&self, journal: &QueueJournal) -> Result<()> {
        files::write_stored(&self.folder.join("journal.json"), journal, Durability::Synced)
    }
}

/// The oldest first, except that the sessions of one command stand together, as it named them.
fn in_order(mut tickets: Vec<Ticket>) -> Vec<Ticket> {
    tickets.sort_by_key(|ticket| ticket.entered);
    let mut first_entered = HashMap::new();
    for ticket in &tickets {
        first_entered.entry(ticket.command.clone()).or_insert(ticket.entered);
    }
    tickets.sort_by_key(|ticket| (first_entered[&ticket.command], ticket.position));
    tickets
}

/// The sessions that have entered any queue on this command.
pub fn sessions_in_line(store: &Store, command: &str) -> HashSet<SessionId> {
    let queues = files::paths_in(&store.state.join("landing"));
    let paths = queues.iter().flat_map(|folder| files::paths_in(&folder.join("tickets")));
    let tickets = paths.filter_map(|path| files::read_stored::<Ticket>(&path).ok()?);
    tickets.filter(|ticket| ticket.command == command).map(|ticket| ticket.session).collect()
}

/// Whether any queue has a runner, whose entries keep files among the scratch folders for as long as they wait.
pub fn is_any_running(store: &Store) -> bool {
    files::paths_in(&store.state.join("landing")).iter().any(|folder| files::is_locked(&folder.join("lock")))
}

/// Drops the trial checkouts, with their build caches, of queues that have been idle for this long.
pub fn drop_idle_checkouts(store: &Store, idle_for: Span) -> Result<()> {
    let last_used = |folder: &Path| folder.join("git/HEAD").metadata().and_then(|it| it.modified()).ok();
    for folder in files::paths_in(&store.state.join("landing")) {
        if last_used(&folder).is_some_and(|at| Span::between(at.into(), Utc::now()) >= idle_for)
            && let Some(_lock) = files::try_lock(&folder.join("lock"))?
        {
            ["checkout", "git"].iter().try_for_each(|name| remove_tree(&folder.join(name)))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sessions_that_were_named_together_keep_that_order_whichever_came_first() {
        let now = Utc::now();
        let ticket = |id: &str, command: &str, position, second| Ticket {
            id: id.into(),
            session: id.into(),
            command: command.into(),
            position,
            entered: now + Span::seconds(second),
        };
        let tickets = vec![
            ticket("one", "both", Some(0), 4),
            ticket("later", "b", None, 3),
            ticket("two", "both", Some(1), 2),
            ticket("earlier", "a", None, 1),
        ];
        let ids: Vec<String> = in_order(tickets).into_iter().map(|ticket| ticket.id).collect();
        assert_eq!(ids, ["earlier", "one", "two", "later"]);
    }
}
