//! The environment that the user's shell sets up, for work that a reboot interrupted.

use super::{
    Environment, ExecContext, detach_self,
    marks::ALL_MARKS,
    own_path,
    pipe::{Capture, Piped},
};
use crate::task::block_on;
use anyhow::Result;
use std::{os::unix::process::CommandExt, time::Duration};

/// A start-up file may wait for a terminal that is not there.
const TIMEOUT: Duration = Duration::from_secs(10);

fn print_command() -> String {
    format!("{} print-environment", shell_words::quote(&own_path().to_string_lossy()))
}

/// That of an interactive shell inside a login shell, since keys are exported in the files of either.
/// If the inner one fails or hangs, the outer one's stands.
pub fn login_environment() -> Environment {
    let (context, print) = (ExecContext::inherited("/"), print_command());
    let argv = [context.environment.shell(), "-l", "-c", &format!("{print}; {print} --interactive; true")]
        .map(str::to_owned);
    let mut output = Vec::new();
    let _ = block_on(async {
        let shell = Piped::spawn(&context, &argv, None, Capture::Both)?;
        tokio::time::timeout(TIMEOUT, shell.stream(|bytes| output.extend_from_slice(bytes))).await?
    });
    // The start-up files may print things of their own.
    let printed = String::from_utf8_lossy(&output).lines().rev().find_map(Environment::decode);
    ALL_MARKS.into_iter().fold(printed.unwrap_or(context.environment), Environment::without)
}

/// It leaves the terminal first, which an interactive shell would otherwise take over.
pub fn print_interactive_environment() -> Result<()> {
    detach_self()?;
    let context = ExecContext::inherited(".");
    Err(context.command(&[context.environment.shell(), "-i", "-c", &print_command()])?.exec().into())
}
