//! Finding and ending all that a program started.
//!
//! A process group is not enough, since agents give each command a session of its own. So every
//! program carries marks in its environment, which its children inherit.

use super::{
    Environment,
    leaders::{self, Note},
    marks::{JOB_MARK, SESSION_MARK},
    reaper, scan,
    select::{Process, select},
};
use fleetsh_shared::model::SessionId;
use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::Pid,
};
use std::{
    collections::HashSet,
    os::fd::OwnedFd,
    path::PathBuf,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

/// The time between SIGTERM and SIGKILL, which is long enough for git to remove its locks.
const GRACE: Duration = Duration::from_millis(250);
const GIVE_UP_AFTER: Duration = Duration::from_secs(2);

/// A program and what it started. Dropping it ends them all, unless it was told otherwise.
#[derive(Debug)]
pub struct ProcessTree {
    leader: Pid,
    job: Option<String>,
    terminal: Option<OwnedFd>,
    note: Option<Note>,
}

impl ProcessTree {
    /// One that does not work for the session, such as a notification, gets no note, and so does not end with it.
    pub(super) fn new(leader: u32, job: String, environment: &Environment) -> Self {
        Self {
            leader: Pid::from_raw(leader.cast_signed()),
            job: Some(job),
            terminal: None,
            note: environment.get(SESSION_MARK).map(|_| Note::of(leader)),
        }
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

    /// The same, but nothing else starts until the group has gone. An agent holds its conversation
    /// locked until then.
    pub fn end_group(mut self) {
        self.job = None;
        let (leader, note) = (self.leader, self.note.take());
        let _ = killpg(leader, Signal::SIGTERM);
        reaper::start(move || {
            let deadline = Instant::now() + GIVE_UP_AFTER;
            while scan::all().values().any(|process| process.group == leader.as_raw().cast_unsigned()) {
                if Instant::now() > deadline {
                    let _ = killpg(leader, Signal::SIGKILL);
                    break;
                }
                std::thread::sleep(Duration::from_millis(10));
            }
            drop(note);
        });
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
        let (leader, held) = (self.leader, (self.terminal.take(), self.note.take()));
        // The group is frozen at once, so that it does nothing more while the rest are being found.
        let _ = killpg(leader, Signal::SIGSTOP);
        reaper::start(move || {
            terminate((JOB_MARK, &job), HashSet::from([leader.as_raw().cast_unsigned()]));
            let _ = killpg(leader, Signal::SIGKILL);
            drop(held);
        });
    }
}

/// Begins to end every process of a session. The reaper says when they have gone.
pub fn end_session(id: &SessionId, leaders: PathBuf) {
    let id = id.clone();
    reaper::start(move || terminate((SESSION_MARK, &id), leaders::living(&leaders)));
}

/// Its parent goes first, which would otherwise start another.
pub fn kill_host(id: &SessionId) {
    let all = scan::all();
    for verb in ["supervise", "host"] {
        let is_it =
            |it: &&Process| matches!(&it.arguments[..], [_, word, own, ..] if word == verb && **own == **id);
        signal_all(all.values().filter(is_it).map(|process| process.pid), Signal::SIGKILL);
    }
}

pub fn signal_all(pids: impl IntoIterator<Item = u32>, signal: Signal) {
    for pid in pids {
        // It may have ended by itself since it was found.
        let _ = kill(Pid::from_raw(pid.cast_signed()), signal);
    }
}

fn find(mark: (&str, &str), known: &HashSet<u32>) -> Vec<Process> {
    let mut all = scan::all();
    let found = select(&all, mark, known);
    found.iter().filter(|pid| **pid != std::process::id()).filter_map(|pid| all.remove(pid)).collect()
}

/// Stops them all, parents first, until no more are found. None can then react to another's end.
fn freeze(mark: (&str, &str), known: &mut HashSet<u32>, deadline: Instant) -> Vec<Process> {
    let mut frozen = HashSet::new();
    loop {
        let found = find(mark, known);
        let new: Vec<u32> =
            found.iter().map(|process| process.pid).filter(|pid| frozen.insert(*pid)).collect();
        signal_all(new.iter().copied(), Signal::SIGSTOP);
        known.extend(&new);
        if new.is_empty() || Instant::now() > deadline {
            return found;
        }
    }
}

/// Gives whether they have all gone by then.
fn wait_until(deadline: Instant, mark: (&str, &str), known: &HashSet<u32>) -> bool {
    while !find(mark, known).is_empty() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    true
}

/// Each has its SIGTERM before any runs again. After a grace, those that are left get SIGKILL.
fn terminate(mark: (&str, &str), mut known: HashSet<u32>) {
    // Two of these may be after the same processes, and one must not wake what the other has yet to signal.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let frozen = freeze(mark, &mut known, Instant::now() + GIVE_UP_AFTER);
    for process in &frozen {
        signal_all(
            [process.pid],
            if process.is_interactive_shell() { Signal::SIGKILL } else { Signal::SIGTERM },
        );
    }
    signal_all(frozen.iter().map(|process| process.pid), Signal::SIGCONT);
    drop(turn);
    if !frozen.is_empty() && !wait_until(Instant::now() + GRACE, mark, &known) {
        let deadline = Instant::now() + GIVE_UP_AFTER;
        signal_all(freeze(mark, &mut known, deadline).iter().map(|process| process.pid), Signal::SIGKILL);
        wait_until(deadline, mark, &known);
    }
}
