//! Finding and ending all that a program started.
//!
//! A process group is not enough, since agents give each command a session of its own. So every
//! program carries marks in its environment, which its children inherit.

use super::reaper;
use anyhow::{Result, ensure};
use fleetsh_shared::model::SessionId;
use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::Pid,
};
use std::{
    collections::HashSet,
    os::fd::OwnedFd,
    time::{Duration, Instant},
};
use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

pub const SESSION_MARK: &str = "FLEETSH_SESSION";
pub(super) const JOB_MARK: &str = "FLEETSH_JOB";
/// The time between SIGTERM and SIGKILL, which is long enough for git to remove its locks.
const GRACE: Duration = Duration::from_millis(250);
const GIVE_UP_AFTER: Duration = Duration::from_secs(2);
const MAX_ANCESTORS: usize = 64;

/// A program and what it started. Dropping it ends them all, unless it was told otherwise.
#[derive(Debug)]
pub struct ProcessTree {
    leader: Pid,
    job: Option<String>,
    terminal: Option<OwnedFd>,
}

impl ProcessTree {
    pub(super) fn new(leader: u32, job: String) -> Self {
        Self { leader: Pid::from_raw(leader.cast_signed()), job: Some(job), terminal: None }
    }

    pub fn leader(&self) -> Pid {
        self.leader
    }

    /// Keeps its terminal open until it has been ended. A hang-up would end the leader first, and
    /// then its unmarked children could not be traced to it.
    pub fn hold_terminal(&mut self, master: OwnedFd) {
        self.terminal = Some(master);
    }

    /// Ends its process group, and leaves daemons, such as a build server, until the session stops.
    pub fn spare_daemons(mut self) {
        self.job = None;
        let _ = killpg(self.leader, Signal::SIGTERM);
    }

    pub fn kill_group(mut self) {
        self.job = None;
        let _ = killpg(self.leader, Signal::SIGKILL);
    }

    pub fn release(mut self) {
        self.job = None;
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        let Some(job) = self.job.take() else { return };
        let (leader, terminal) = (self.leader, self.terminal.take());
        // The group is frozen at once, so that it does nothing more while the rest are being found.
        let _ = killpg(leader, Signal::SIGSTOP);
        reaper::start(move || {
            terminate_marked(JOB_MARK, &job);
            let _ = killpg(leader, Signal::SIGKILL);
            drop(terminal);
        });
    }
}

/// Begins to end every process of a session. The reaper says when they have gone.
pub fn end_session(id: &SessionId) {
    let id = id.clone();
    reaper::start(move || terminate_marked(SESSION_MARK, &id));
}

fn refresh(system: &mut System, which: ProcessesToUpdate) {
    let with_environment = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(which, true, with_environment);
}

fn mark_of<'a>(process: &'a Process, name: &str) -> Option<&'a str> {
    process.environ().iter().find_map(|pair| pair.to_str()?.strip_prefix(name)?.strip_prefix('='))
}

/// The living processes that have the mark or are `known`, and their descendants.
fn find_marked(system: &System, name: &str, value: &str, known: &HashSet<sysinfo::Pid>) -> Vec<sysinfo::Pid> {
    let all = system.processes();
    // A session that a worker launched is a session of its own.
    let is_other_fleetsh =
        |process: &Process| mark_of(process, name).is_none() && process.name() == "fleetsh";
    let belongs = |process: &&Process| {
        std::iter::successors(Some(*process), |process| all.get(&process.parent()?))
            .take(MAX_ANCESTORS)
            .take_while(|it| !is_other_fleetsh(it))
            .any(|it| mark_of(it, name) == Some(value) || known.contains(&it.pid()))
    };
    let living = all.values().filter(|process| process.status() != sysinfo::ProcessStatus::Zombie);
    living.filter(belongs).map(Process::pid).collect()
}

fn signal_all<'a>(pids: impl IntoIterator<Item = &'a sysinfo::Pid>, signal: Signal) {
    for pid in pids {
        // It may have ended by itself since it was found.
        let _ = kill(Pid::from_raw(pid.as_u32().cast_signed()), signal);
    }
}

/// Sends SIGTERM, and after a grace SIGKILL, until none is left.
fn terminate_marked(name: &str, value: &str) {
    let Ok(mut system) = System::new() else { return };
    let (started, mut known) = (Instant::now(), HashSet::new());
    while started.elapsed() < GIVE_UP_AFTER {
        refresh(&mut system, ProcessesToUpdate::All);
        let mut found = find_marked(&system, name, value, &known);
        if found.is_empty() {
            return;
        }
        if started.elapsed() > GRACE {
            signal_all(&found, Signal::SIGKILL);
        } else {
            found.retain(|pid| known.insert(*pid));
            signal_all(&found, Signal::SIGTERM);
            signal_all(&found, Signal::SIGCONT);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// The sessions that a process works for, going by its own marks and its ancestors'.
pub fn sessions_behind(pid: u32) -> Vec<SessionId> {
    let Ok(mut system) = System::new() else { return Vec::new() };
    let (mut next, mut sessions) = (Some(sysinfo::Pid::from_u32(pid)), Vec::new());
    for _ in 0..MAX_ANCESTORS {
        let Some(pid) = next else { break };
        refresh(&mut system, ProcessesToUpdate::Some(&[pid]));
        sessions
            .extend(system.process(pid).and_then(|process| mark_of(process, SESSION_MARK)).map(Into::into));
        next = system.process(pid).and_then(Process::parent);
    }
    sessions
}

/// Fails if this process works for the session, or with `None`, for any.
pub fn refuse_worker(session: Option<&SessionId>, what: &str) -> Result<()> {
    let is_worker =
        sessions_behind(std::process::id()).iter().any(|id| session.is_none_or(|session| session == id));
    ensure!(!is_worker, "A session's own agent and commands cannot {what}. That is for the user");
    Ok(())
}
