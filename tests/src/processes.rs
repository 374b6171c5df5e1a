//! A sandbox's processes, from `/proc`. They are known by a mark in their environment, so no
//! other process is ever signalled.

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use std::fs;

#[derive(Debug, Clone)]
pub struct Process {
    pub pid: i32,
    pub command: String,
    pub environment: String,
}

pub fn marked(mark: &str) -> Vec<Process> {
    let read = |pid: i32, name: &str| {
        Some(String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{name}")).ok()?).replace('\0', " "))
    };
    let pids =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let all = pids.filter_map(|pid| {
        Some(Process { pid, environment: read(pid, "environ")?, command: read(pid, "cmdline")? })
    });
    all.filter(|process| process.environment.contains(mark)).collect()
}

impl Process {
    pub fn signal(&self, signal: Signal) {
        // It may have ended by itself.
        let _ = kill(Pid::from_raw(self.pid), signal);
    }

    pub fn parent(&self) -> Option<i32> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.pid)).ok()?;
        stat.rsplit(") ").next()?.split(' ').nth(1)?.parse().ok()
    }

    /// One that is dying has lost its environment, and so is no longer found, a while before it lets go of its locks.
    pub fn has_files_open(&self) -> bool {
        let threads = fs::read_dir(format!("/proc/{}/task", self.pid)).into_iter().flatten().flatten();
        let states = threads.filter_map(|thread| fs::read_to_string(thread.path().join("stat")).ok());
        states
            .into_iter()
            .any(|stat| !stat.rsplit(") ").next().is_some_and(|rest| rest.starts_with(['Z', 'X'])))
    }

    pub fn pss_kib(&self) -> u64 {
        let rollup = fs::read_to_string(format!("/proc/{}/smaps_rollup", self.pid)).unwrap_or_default();
        rollup
            .lines()
            .find_map(|line| line.strip_prefix("Pss:")?.split_whitespace().next()?.parse().ok())
            .unwrap_or(0)
    }

    /// With that of the children it has waited for.
    pub fn family_cpu_seconds(&self) -> f64 {
        const TICKS_A_SECOND: f64 = 100.0;
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.pid)).unwrap();
        let times = stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(4);
        times.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_A_SECOND
    }

    /// Time on a processor, in seconds, of its living threads.
    pub fn cpu_seconds(&self) -> f64 {
        let threads = fs::read_dir(format!("/proc/{}/task", self.pid)).into_iter().flatten().flatten();
        let nanoseconds = |thread: fs::DirEntry| {
            fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<f64>().ok()
        };
        threads.filter_map(nanoseconds).sum::<f64>() / 1e9
    }
}
