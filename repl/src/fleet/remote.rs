//! Other machines: the same CLI, run there through the user's own OpenSSH.

use crate::{process::ExecContext, settings::Settings, store::Store, terminal};
use anyhow::{Context, Result};
use fleetsh_shared::{model::exit_code, text::plain};
use std::{
    io::{BufRead, BufReader, IsTerminal, Read, Write},
    process::{Command, Stdio},
};

const MAX_LINE_BYTES: u64 = 64 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SshMode {
    /// The remote program gets the terminal.
    Screen,
    /// ssh may ask for a password.
    Attended,
    Unattended,
}

/// Each is used if `ssh -G` shows that value, which means that the user has set none.
const TIMEOUTS: [(&str, &[&str]); 2] = [
    ("connecttimeout none", &["-o", "ConnectTimeout=10"]),
    ("serveraliveinterval 0", &["-o", "ServerAliveInterval=5"]),
];

/// A line that has `sh` run the script, whether the login shell is sh, fish or csh. They agree on single
/// quotes around letters and octal escapes, and on little else.
fn for_any_shell(script: &str) -> String {
    let is_safe = |c: char| !c.is_ascii() || c.is_ascii_alphanumeric() || " -_./=:,@+".contains(c);
    let escaped: String = script
        .chars()
        .map(|c| if is_safe(c) { c.to_string() } else { format!("\\{:03o}", u32::from(c)) })
        .collect();
    format!("exec sh -c 'eval \"$(printf \"{escaped}\")\"'")
}

/// Quotes a path, but lets the remote shell expand a leading `~/`.
fn path_word(path: &str) -> String {
    path.strip_prefix("~/").map_or_else(
        || shell_words::quote(path).into_owned(),
        |rest| format!("~/{}", shell_words::quote(rest)),
    )
}

pub fn command(store: &Store, name: &str, arguments: &[String], mode: SshMode) -> Result<Command> {
    let hosts = Settings::load(store, None)?.hosts;
    let file = store.config.join("config.toml");
    let host = hosts
        .get(name)
        .with_context(|| format!("There is no host `{name}`. Add [hosts.{name}] to {}", file.display()))?;
    let destination = host.ssh.clone().map_or_else(|| vec!["--".to_owned(), name.to_owned()], |argv| argv.0);
    let ssh = || ExecContext::inherited(".").command(&["ssh"]).context("cannot run ssh");
    let settings =
        ssh()?.arg("-G").args(&destination).stdin(Stdio::null()).output().context("cannot run ssh")?;
    let (settings, mut command) = (String::from_utf8_lossy(&settings.stdout), ssh()?);
    for (unset, ours) in TIMEOUTS {
        if settings.lines().any(|line| line == unset) {
            command.args(ours);
        }
    }
    command.args(["-o", "RemoteCommand=none"]);
    command.args(match mode {
        SshMode::Screen => &["-t", "-o", "LogLevel=error"][..],
        SshMode::Attended => &["-T"],
        SshMode::Unattended => &["-T", "-o", "BatchMode=yes"],
    });
    let change_folder = host.cwd.as_deref().map_or(String::new(), |cwd| format!("cd {} && ", path_word(cwd)));
    let program = path_word(host.fleetsh.as_deref().unwrap_or("fleetsh"));
    let script = format!("{change_folder}exec {program} {}", shell_words::join(arguments));
    command.args(destination).arg(for_any_shell(&script));
    Ok(command)
}

/// A remote's text is untrusted, so only text comes through.
fn pass_text(from: impl Read, mut to: impl Write) -> std::io::Result<()> {
    let (mut from, mut line) = (BufReader::new(from), Vec::new());
    while from.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
        to.write_all(plain(&String::from_utf8_lossy(&line)).as_bytes())?;
        to.flush()?;
        line.clear();
    }
    Ok(())
}

/// Runs a command line there, and gives its exit code.
pub fn forward(store: &Store, name: &str, arguments: &[String], wants_screen: bool) -> Result<u8> {
    let is_attended = std::io::stdin().is_terminal();
    let status = if wants_screen && terminal::is_interactive() {
        command(store, name, arguments, SshMode::Screen)?.status().context("cannot run ssh")?
    } else {
        let mut command = command(
            store,
            name,
            arguments,
            if is_attended { SshMode::Attended } else { SshMode::Unattended },
        )?;
        let stdin = if wants_screen && !is_attended { Stdio::inherit() } else { Stdio::null() };
        let mut child = command
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .context("cannot run ssh")?;
        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).context("ssh has no pipes")?;
        std::thread::scope(|scope| {
            scope.spawn(|| pass_text(stderr, std::io::stderr()));
            pass_text(stdout, std::io::stdout()).or_else(|_| child.kill())
        })?;
        child.wait()?
    };
    Ok(status
        .code()
        .and_then(|code| u8::try_from(code).ok())
        .filter(|code| *code != 255)
        .unwrap_or(exit_code::ERROR))
}
