//! Running fleetsh itself.

use super::{Environment, ExecContext, SESSION_MARK, tree::JOB_MARK};
use anyhow::{Context, Result};
use std::{
    ffi::OsStr,
    fs::File,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
};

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

pub fn own_command(arguments: &[impl AsRef<OsStr>]) -> Result<Command> {
    let mut command = ExecContext::inherited(".").command(&[own_path()])?;
    command.args(arguments);
    Ok(command)
}

/// Starts a `fleetsh` that outlives the caller, its terminal and any session that the caller works for.
pub fn spawn_detached(arguments: &[&str], stdin: File, log: File) -> Result<()> {
    let mut command = own_command(arguments)?;
    command.current_dir("/").env_remove(SESSION_MARK).env_remove(JOB_MARK);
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

/// What the user's login shell sets up, for work that a reboot interrupted.
pub fn login_environment() -> Environment {
    let context = ExecContext::inherited(".");
    let print = format!("{} print-environment", shell_words::quote(&own_path().to_string_lossy()));
    let ask = || {
        let mut shell = context.command(&[context.environment.shell(), "-l", "-c", &print]).ok()?;
        let output = shell.stdin(Stdio::null()).stderr(Stdio::null()).output().ok()?;
        // A profile may print greetings first.
        Environment::decode(String::from_utf8_lossy(&output.stdout).lines().last()?)
    };
    ask().unwrap_or(context.environment)
}
