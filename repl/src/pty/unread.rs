//! What was typed to a program that ended without reading it.

use super::Viewer;
use anyhow::{Context, Result};
use fleetsh_shared::{format::wire::FromHost, text};
use nix::{
    fcntl::{OFlag, open},
    sys::{
        stat::Mode,
        termios::{LocalFlags, SetArg, tcgetattr, tcsetattr},
    },
};
use portable_pty::MasterPty;
use std::{fs::File, io::Read, os::fd::AsFd};

/// Who gets it back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Typist {
    Nobody,
    Viewer(u64),
    /// Something was typed with the echo off, and may be a password.
    Secretive,
}

impl Typist {
    pub fn after_keys(self, from: &impl Viewer, terminal: impl AsFd) -> Self {
        let echoes = || tcgetattr(terminal).is_ok_and(|modes| modes.local_flags.contains(LocalFlags::ECHO));
        if self != Self::Secretive && echoes() { Self::Viewer(from.id()) } else { Self::Secretive }
    }
}

pub(super) fn take(master: &dyn MasterPty) -> Result<Vec<u8>> {
    let name = master.tty_name().context("the PTY has no name")?;
    let flags = OFlag::O_RDONLY | OFlag::O_NOCTTY | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC;
    let mut terminal = File::from(open(&name, flags, Mode::empty())?);
    let (mut modes, mut keys) = (tcgetattr(&terminal)?, Vec::new());
    // In line mode, a line that has had no Enter cannot be read.
    modes.local_flags.remove(LocalFlags::ICANON);
    tcsetattr(&terminal, SetArg::TCSANOW, &modes)?;
    // It ends with an error once there is no more.
    let _ = terminal.read_to_end(&mut keys);
    Ok(keys)
}

pub fn message(keys: &[u8]) -> FromHost {
    FromHost::UnreadKeys { text: text::plain(&String::from_utf8_lossy(keys).replace('\r', "\n")) }
}
