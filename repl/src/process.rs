//! Starting programs for a session, and ending them with all that they started.
//!
//! A process group is not enough, since agents give each command a session of its own. So every
//! program carries marks in its environment, which its children inherit.

use crate::store::{environment::Environment, new_id};
use anyhow::{Context, Result, ensure};
use fleetsh_shared::agent::Exit;
use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::Pid,
};
use std::{
    collections::HashSet,
    os::unix::process::{CommandExt, ExitStatusExt},
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Stdio},
    sync::LazyLock,
    time::{Duration, Instant},
};
use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

pub const SESSION_MARK: &str = "FLEETSH_SESSION";
const JOB_MARK: &str = "FLEETSH_JOB";
/// Long enough for git to remove its locks.
const GRACE: Duration = Duration::from_millis(250);

/// Where this program was started from. After an upgrade, that is the new build.
pub fn own_path() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| match std::env::current_exe() {
        Ok(path) => {
            path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or(path.clone(), PathBuf::from)
        }
        Err(_) => "fleetsh".into(),
    });
    &PATH
}

/// A `fleetsh` that outlives the caller, its terminal and any session that the caller works for.
pub fn spawn_detached(arguments: &[&str], stdin: impl Into<Stdio>, log: std::fs::File) -> Result<()> {
    let mut command = Command::new(own_path());
    command.args(arguments).current_dir("/").env_remove(SESSION_MARK).env_remove(JOB_MARK);
    let mut child = command
        .stdin(stdin)
        .stdout(Stdio::null())
        .stderr(log)
        .spawn()
        .context("cannot start fleetsh's host")?;
    std::thread::spawn(move || child.wait());
    Ok(())
}

/// Leaves the terminal's session, and closes what the launching shell left open, such as a pipe
/// that someone is waiting to see the end of.
pub fn detach_self() -> Result<()> {
    nix::unistd::setsid().context("cannot leave the terminal's session")?;
    portable_pty::unix::close_random_fds();
    Ok(())
}

pub fn exit_of(status: ExitStatus) -> Exit {
    status.code().map_or_else(|| Exit::Signal(status.signal().unwrap_or_default()), Exit::Code)
}

/// Where, and with what environment, a session's programs run.
#[derive(Debug, Clone)]
pub struct Place {
    pub cwd: PathBuf,
    pub environment: Environment,
}

impl Place {
    pub fn with(
        &self,
        variables: impl IntoIterator<Item = (impl AsRef<str>, impl Into<std::ffi::OsString>)>,
    ) -> Self {
        let environment = variables
            .into_iter()
            .fold(self.environment.clone(), |all, (name, value)| all.with(name.as_ref(), value));
        Self { cwd: self.cwd.clone(), environment }
    }

    /// The program's full path, and this place marked for one job.
    pub fn prepare(&self, argv: &[String]) -> Result<(PathBuf, Self, String)> {
        ensure!(self.cwd.is_dir(), "the folder {} is gone", self.cwd.display());
        let name = argv.first().context("the command is empty")?;
        let program = self
            .environment
            .find(name, &self.cwd)
            .with_context(|| format!("there is no program named `{name}`"))?;
        let job = new_id();
        Ok((program, self.with([(JOB_MARK, job.as_str()), ("PWD", &self.cwd.to_string_lossy())]), job))
    }

    pub fn spawn(
        &self,
        argv: &[String],
        [stdin, stdout, stderr]: [Stdio; 3],
    ) -> Result<(tokio::process::Child, Family)> {
        let (program, place, job) = self.prepare(argv)?;
        let mut command = Command::new(program);
        command
            .arg0(&argv[0])
            .args(&argv[1..])
            .env_clear()
            .envs(&place.environment.0)
            .current_dir(&place.cwd)
            .process_group(0);
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        let child = tokio::process::Command::from(command)
            .spawn()
            .with_context(|| format!("cannot start `{}`", argv[0]))?;
        let family = Family::new(child.id().context("it ended at once")?, job);
        Ok((child, family))
    }
}

pub fn sh(command: &str) -> Vec<String> {
    vec!["/bin/sh".to_owned(), "-c".to_owned(), command.to_owned()]
}

/// A program and what it started. Dropping it ends them all, unless it was told otherwise.
#[derive(Debug)]
pub struct Family {
    leader: Pid,
    job: Option<String>,
}

impl Family {
    pub fn new(leader: u32, job: String) -> Self {
        Self { leader: Pid::from_raw(leader.cast_signed()), job: Some(job) }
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

impl Drop for Family {
    fn drop(&mut self) {
        if let Some(job) = &self.job {
            end_marked(JOB_MARK, job);
            let _ = killpg(self.leader, Signal::SIGKILL);
        }
    }
}

fn look_at(system: &mut System, which: ProcessesToUpdate) {
    system.refresh_processes_specifics(
        which,
        true,
        ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always),
    );
}

fn mark_of<'a>(process: &'a Process, name: &str) -> Option<&'a str> {
    process.environ().iter().find_map(|pair| pair.to_str()?.strip_prefix(name)?.strip_prefix('='))
}

/// Asks, and then insists. Children that cleared their environment are found through their parents.
pub fn end_marked(name: &str, value: &str) {
    let (started, Ok(mut system), mut doomed) = (Instant::now(), System::new(), HashSet::new()) else {
        return;
    };
    while started.elapsed() < GRACE * 8 {
        look_at(&mut system, ProcessesToUpdate::All);
        let all = system.processes();
        let is_doomed = |process: &&Process| {
            let mut line =
                std::iter::successors(Some(*process), |process| all.get(&process.parent()?)).take(64);
            // A session that a worker launched is a session of its own.
            let is_other_fleetsh =
                |process: &Process| mark_of(process, name).is_none() && process.name() == "fleetsh";
            line.find(|it| {
                is_other_fleetsh(it) || mark_of(it, name) == Some(value) || doomed.contains(&it.pid())
            })
            .is_some_and(|it| !is_other_fleetsh(it))
        };
        let living = all.values().filter(|process| process.status() != sysinfo::ProcessStatus::Zombie);
        let found: Vec<sysinfo::Pid> = living.filter(is_doomed).map(Process::pid).collect();
        if found.is_empty() {
            return;
        }
        for pid in found {
            let signal = if started.elapsed() > GRACE {
                Some(Signal::SIGKILL)
            } else {
                doomed.insert(pid).then_some(Signal::SIGTERM)
            };
            // It may have ended by itself since the look.
            let _ = kill(Pid::from_raw(pid.as_u32().cast_signed()), signal);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// The sessions that a process works for, going by its own marks and its ancestors'.
pub fn sessions_behind(pid: u32) -> Vec<String> {
    let (Ok(mut system), mut sessions) = (System::new(), Vec::new()) else { return Vec::new() };
    let mut next = Some(sysinfo::Pid::from_u32(pid));
    for _ in 0..64 {
        let Some(pid) = next else { break };
        look_at(&mut system, ProcessesToUpdate::Some(&[pid]));
        sessions.extend(
            system.process(pid).and_then(|process| mark_of(process, SESSION_MARK)).map(str::to_owned),
        );
        next = system.process(pid).and_then(Process::parent);
    }
    sessions
}
