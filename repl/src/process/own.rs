//! Running fleetsh itself.

use super::{ExecContext, marks::ALL_MARKS};
use anyhow::{Context, Result};
use std::{
    ffi::OsStr,
    fs::File,
    path::PathBuf,
    process::{Command, Stdio},
    sync::LazyLock,
};

/// The path that this program was started by, and then the file that it led to.
static PATHS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let running = std::env::current_exe().unwrap_or_else(|_| "fleetsh".into());
    let replaced = running.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map(PathBuf::from);
    let is_this =
        |path: &PathBuf| replaced.is_some() || path.canonicalize().ok() == running.canonicalize().ok();
    let started_by =
        std::env::args_os().next().and_then(|name| ExecContext::inherited(".").find_program(name));
    let started_by = started_by.and_then(|path| std::path::absolute(path).ok()).filter(is_this);
    started_by.into_iter().chain([replaced.unwrap_or(running)]).collect()
});

/// After an upgrade this is the new build, even one that a link was pointed at.
pub fn own_path() -> &'static std::path::Path {
    PATHS.iter().find(|path| path.exists()).unwrap_or(&PATHS[0])
}

pub fn own_command(arguments: &[impl AsRef<OsStr>]) -> Result<Command> {
    let mut command = ExecContext::inherited(".").command(&[own_path()])?;
    command.args(arguments);
    Ok(command)
}

/// Starts a `fleetsh` that outlives the caller, its terminal and any session that the caller works for.
pub fn spawn_detached(arguments: &[&str], stdin: File, log: File) -> Result<()> {
    let mut command = own_command(arguments)?;
    for mark in ALL_MARKS {
        command.env_remove(mark);
    }
    command.current_dir("/").stdin(stdin).stdout(Stdio::null()).stderr(log);
    let mut child = command.spawn().context("cannot start fleetsh's host")?;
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

/// Lets go of the lock that a detached process was given as its stdin.
pub fn release_lock() -> Result<()> {
    Ok(nix::unistd::dup2_stdin(File::open("/dev/null")?)?)
}
