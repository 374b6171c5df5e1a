//! The process that holds a backlog's lock, and keeps it going. It knows nothing that is not on the disk.

use super::{
    chores::{Chore, ChoreExecutor},
    disk_watch::{Advice, DiskWatch, LOOK_FOR_ROOM_EVERY},
    observer::{Look, Observer},
    retry,
};
use crate::{
    delivery::task,
    process,
    store::{BacklogDir, ChangeListener, files},
};
use anyhow::{Result, anyhow, bail};
use fleetsh_shared::{
    backlog::{Progress, Standing},
    format::backlog::{Note, Told},
    model::{Refusal, SessionId},
};
use std::{
    collections::HashMap,
    process::Stdio,
    sync::Arc,
    thread::JoinHandle,
    time::{Duration, Instant},
};

/// A runner that keeps dying this soon is not started for ever.
const SHORT_LIFE: Duration = Duration::from_secs(1);
const MAX_SHORT_LIVES: u32 = 20;
/// After a reboot, a thousand hosts are not started at once.
const MAX_CHORES: usize = 16;
const MAX_TRIES: u32 = 3;
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(300);
/// A host lets go of its lock a moment after its last change.
const LOOK_FOR_HOST_EVERY: Duration = Duration::from_millis(30);
/// One that stays for longer than this has somebody attached.
const LONGEST_EXIT: Duration = Duration::from_secs(5);

fn has_host(folder: &BacklogDir, session: &SessionId) -> bool {
    files::is_locked(&folder.store.session(session).lock())
}

/// Starts a runner if there is work for one, and none has it. Gives whether it did.
pub fn ensure_running(folder: &BacklogDir) -> Result<bool> {
    // Whoever only looks at the lock holds it for a moment, and shares it.
    while folder.exists() && !files::is_locked(&folder.lock()) && !files::is_locked(&folder.closing_lock()) {
        if !Observer::new(folder.clone()).look()?.progress.needs_runner(|id| has_host(folder, id)) {
            break;
        }
        if let Some(lock) = files::try_lock(&folder.lock())? {
            process::spawn_detached(
                &["supervise-backlog", &folder.id],
                lock,
                files::create(&folder.runner_log())?,
            )?;
            folder.store.notify_change();
            return Ok(true);
        }
    }
    Ok(false)
}

/// The lock is this process's stdin, and the runner's too.
pub fn supervise(folder: &BacklogDir) -> Result<()> {
    process::detach_self()?;
    let mut short_lives = 0;
    loop {
        let started = Instant::now();
        let status = process::own_command(&["run-backlog", &folder.id])?.stdin(Stdio::inherit()).status()?;
        if status.success() || !folder.exists() {
            break;
        }
        short_lives = if started.elapsed() < SHORT_LIFE { short_lives + 1 } else { 0 };
        if short_lives == MAX_SHORT_LIVES {
            bail!("the runner keeps stopping");
        }
        std::thread::sleep(Duration::from_millis(50) * short_lives);
    }
    process::release_lock()?;
    folder.store.notify_change();
    // Whoever brought work in the last moment found the lock still held.
    ensure_running(folder).map(drop)
}

struct Failure {
    chore: Chore,
    tries: u32,
    retry_at: Instant,
}

struct Runner {
    executor: Arc<ChoreExecutor>,
    /// By the task's position.
    under_way: HashMap<usize, (Chore, JoinHandle<Result<()>>)>,
    failures: HashMap<usize, Failure>,
    notices: Vec<JoinHandle<()>>,
    has_audited: bool,
    disk: DiskWatch,
    /// What the user has been told, though there was no room to record that.
    unrecorded: Option<Told>,
}

pub fn run(folder: &BacklogDir) -> Result<()> {
    let (listener, mut observer) = (ChangeListener::listen(&folder.store)?, Observer::new(folder.clone()));
    let executor = Arc::new(ChoreExecutor::new(folder.clone()));
    let mut runner = Runner {
        executor,
        under_way: HashMap::new(),
        failures: HashMap::new(),
        notices: Vec::new(),
        has_audited: false,
        disk: DiskWatch::new(),
        unrecorded: None,
    };
    while folder.exists() && !files::is_locked(&folder.closing_lock()) {
        let began = Instant::now();
        let Some(patience) = runner.step(&mut observer)? else { break };
        // However busy the fleet is, looking at it takes a small share of a core.
        std::thread::sleep((began.elapsed() * 4).min(Duration::from_millis(200)));
        listener.wait(patience);
    }
    for (_, thread) in runner.under_way.into_values() {
        drop(thread.join());
    }
    runner.notices.into_iter().for_each(|thread| drop(thread.join()));
    Ok(())
}

impl Runner {
    fn folder(&self) -> &BacklogDir {
        &self.executor.folder
    }

    /// Gives how long to wait for a change, or `None` once there is nothing to wait for.
    fn step(&mut self, observer: &mut Observer) -> Result<Option<Duration>> {
        self.collect();
        self.executor.keep_environment();
        let mut look = observer.look()?;
        for (at, chore) in self
            .under_way
            .iter()
            .map(|(at, (chore, _))| (at, chore))
            .chain(self.failures.iter().map(|(at, it)| (at, &it.chore)))
        {
            if *chore == Chore::Start && look.progress.standings[*at] == Standing::Unstarted {
                look.progress.standings[*at] = Standing::Starting;
            }
        }
        let waits_for_room = match self.disk.look(&self.executor.folder, &look) {
            Advice::Retry(tasks) => {
                self.go_on(&look, &tasks).unwrap_or_else(|error| remark!("{error:#}"));
                return Ok(Some(Duration::ZERO));
            }
            advice => advice == Advice::Wait,
        };
        let due = self.due(&look.progress);
        let is_deciding = due.iter().any(|(_, chore)| *chore == Chore::Start)
            || look.progress.told() != look.progress.log.told();
        if (is_deciding || !self.has_audited) && self.audit(&look) {
            return Ok(Some(Duration::ZERO));
        }
        self.failures
            .retain(|at, failure| self.under_way.contains_key(at) || due.contains(&(*at, failure.chore)));
        let mut patience = if self.disk.is_recovering() { LOOK_FOR_ROOM_EVERY } else { Duration::MAX };
        for (at, chore) in due {
            let wait = match self.failures.get(&at) {
                Some(failure) => failure.retry_at.saturating_duration_since(Instant::now()),
                None if chore == Chore::Retire
                    && has_host(self.folder(), &look.backlog.tasks[at].session) =>
                {
                    let is_leaving =
                        self.folder().store.session(&look.backlog.tasks[at].session).row().last_activity
                            + LONGEST_EXIT
                            > chrono::Utc::now();
                    if is_leaving { LOOK_FOR_HOST_EVERY } else { Duration::MAX }
                }
                None => Duration::ZERO,
            };
            if !wait.is_zero() {
                patience = patience.min(wait);
            } else if self.under_way.len() < MAX_CHORES {
                self.begin(at, chore, &look);
            }
        }
        // A full disk is waited out, like any other trouble with a chore.
        let told = self.tell(&look).inspect_err(|error| remark!("{error:#}"));
        if !self.under_way.is_empty() {
            // A chore's last change may be seen just before its thread ends.
            return Ok(Some(patience.min(Duration::from_millis(50))));
        }
        Ok((told.is_err() || waits_for_room || look.progress.needs_runner(|id| has_host(self.folder(), id)))
            .then_some(patience))
    }

    fn go_on(&self, look: &Look, tasks: &[usize]) -> Result<()> {
        self.folder().note(&Note::Retry)?;
        retry::try_again(self.folder(), look.backlog, tasks)
    }

    /// Nothing starts, and nothing is called done, on the strength of work that the user has taken off the branch.
    fn audit(&mut self, look: &Look) -> bool {
        self.has_audited = true;
        task::audit(self.folder(), look.backlog, look.progress.log)
            .inspect_err(|error| remark!("{error:#}"))
            .unwrap_or(false)
    }

    fn due(&self, progress: &Progress) -> Vec<(usize, Chore)> {
        let chore = |(at, standing): (usize, &Standing)| match standing {
            Standing::Arrived => Some((at, Chore::Confirm)),
            Standing::Starting if progress.hold().is_none() => Some((at, Chore::Start)),
            Standing::Interrupted => Some((at, Chore::Revive)),
            Standing::Landed { is_retired: false } => Some((at, Chore::Retire)),
            _ => None,
        };
        let starts = progress.next_to_start().into_iter().map(|at| (at, Chore::Start));
        let all = progress.standings.iter().enumerate().filter_map(chore).chain(starts);
        all.filter(|(at, _)| !self.under_way.contains_key(at)).collect()
    }

    fn begin(&mut self, at: usize, chore: Chore, look: &Look) {
        let (executor, backlog, stamp) = (self.executor.clone(), look.backlog.clone(), look.stamp);
        let is_last_try = self.failures.get(&at).is_some_and(|failure| failure.tries + 1 >= MAX_TRIES);
        let work = move || {
            let task = &backlog.tasks[at];
            let done = executor.perform(chore, task, &backlog, stamp).or_else(|error| {
                remark!("{}: {error:#}", task.session);
                if is_last_try || error.is::<Refusal>() {
                    executor.give_up(chore, task, error)
                } else {
                    Err(error)
                }
            });
            executor.folder.store.notify_change_of(&executor.folder.id);
            done
        };
        self.under_way.insert(at, (chore, std::thread::spawn(work)));
    }

    fn collect(&mut self) {
        for (at, (chore, thread)) in self.under_way.extract_if(|_, (_, thread)| thread.is_finished()) {
            let tries = self.failures.remove(&at).map_or(0, |failure| failure.tries);
            if thread.join().unwrap_or_else(|_| Err(anyhow!("it panicked"))).is_err() {
                let wait = FIRST_RETRY.saturating_mul(3_u32.saturating_pow(tries)).min(LONGEST_RETRY);
                self.failures
                    .insert(at, Failure { chore, tries: tries + 1, retry_at: Instant::now() + wait });
            }
        }
    }

    /// It is recorded first, so that a crash cannot repeat it. If that fails, a full disk may be the very news.
    fn tell(&mut self, Look { backlog, progress, .. }: &Look) -> Result<()> {
        let news = progress.told();
        if news == progress.log.told() {
            return Ok(());
        }
        let recorded = self.folder().note(&Note::Told { news });
        let was_told =
            std::mem::replace(&mut self.unrecorded, recorded.is_err().then_some(news)) == Some(news);
        if progress.has_news() && !was_told {
            self.folder().mark_unread().unwrap_or_else(|error| remark!("{error:#}"));
            let (executor, backlog, report) =
                (self.executor.clone(), Arc::clone(backlog), progress.report(backlog, true));
            self.notices.retain(|thread| !thread.is_finished());
            self.notices
                .push(std::thread::spawn(move || executor.notify(&backlog, &report, news == Told::Ended)));
        }
        recorded
    }
}
