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
    let mut command = ExecContext::inherited(".").command(&["ssh"]).context("cannot run ssh")?;
    command.args(["-o", "ConnectTimeout=10", "-o", "ServerAliveInterval=5", "-o", "ServerAliveCountMax=3"]);
    command.args(match mode {
        SshMode::Screen => &["-t", "-o", "LogLevel=error"][..],
        SshMode::Attended => &["-T"],
        SshMode::Unattended => &["-T", "-o", "BatchMode=yes"],
    });
    let destination = host.ssh.clone().map_or_else(|| vec!["--".to_owned(), name.to_owned()], |argv| argv.0);
    let change_folder = host.cwd.as_deref().map_or(String::new(), |cwd| format!("cd {} && ", path_word(cwd)));
    let program = path_word(host.fleetsh.as_deref().unwrap_or("fleetsh"));
    command.args(destination).arg(format!("{change_folder}exec {program} {}", shell_words::join(arguments)));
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
