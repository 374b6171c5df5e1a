//! The machine's living processes.

use super::select::{Process, Processes};
use nix::unistd::{Pid, getpgid, getsid};
use std::ffi::OsString;
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

fn read(which: ProcessesToUpdate) -> Option<System> {
    let mut system = System::new().ok()?;
    let wanted = ProcessRefreshKind::nothing()
        .without_tasks()
        .with_environ(UpdateKind::Always)
        .with_cmd(UpdateKind::Always);
    system.refresh_processes_specifics(which, true, wanted);
    Some(system)
}

fn living(system: Option<System>) -> Processes {
    let texts = |words: &[OsString]| words.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let describe = |process: &sysinfo::Process| {
        let pid = process.pid().as_u32();
        let id = |ask: fn(Option<Pid>) -> nix::Result<Pid>| {
            Some(ask(Some(Pid::from_raw(pid.cast_signed()))).ok()?.as_raw().cast_unsigned())
        };
        let described = Process {
            pid,
            parent: process.parent().map_or(0, sysinfo::Pid::as_u32),
            group: id(getpgid)?,
            session: id(getsid)?,
            name: process.name().to_string_lossy().into_owned(),
            arguments: texts(process.cmd()),
            environment: texts(process.environ()),
        };
        (process.status() != ProcessStatus::Zombie).then_some((pid, described))
    };
    system.iter().flat_map(|system| system.processes().values()).filter_map(describe).collect()
}

pub fn all() -> Processes {
    living(read(ProcessesToUpdate::All))
}

pub fn is_living(pid: u32) -> bool {
    !living(read(ProcessesToUpdate::Some(&[sysinfo::Pid::from_u32(pid)]))).is_empty()
}

/// A process and its ancestors, which is far quicker than all of them.
pub fn with_ancestors(pid: u32) -> Processes {
    let (mut found, mut next) = (Processes::new(), pid);
    while !found.contains_key(&next) {
        found.extend(living(read(ProcessesToUpdate::Some(&[sysinfo::Pid::from_u32(next)]))));
        let Some(process) = found.get(&next) else { break };
        next = process.parent;
    }
    found
}

/// In seconds since the epoch.
pub fn start_time(pid: u32) -> Option<u64> {
    let pid = sysinfo::Pid::from_u32(pid);
    Some(read(ProcessesToUpdate::Some(&[pid]))?.process(pid)?.start_time())
}
