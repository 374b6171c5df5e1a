//! What was typed to a program that ended without reading it.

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

const ERASE: u8 = 0x7f;

#[derive(Default)]
pub(super) struct Typing {
    /// The viewer that typed last.
    typist: Option<u64>,
    /// Something was typed with the echo off, and may be a password.
    was_hidden: bool,
    is_in_hidden_line: bool,
}

impl Typing {
    pub fn note(&mut self, viewer: u64, keys: &[u8], terminal: impl AsFd) {
        let flags = tcgetattr(terminal).map_or(LocalFlags::empty(), |modes| modes.local_flags);
        let is_hidden = !flags.contains(LocalFlags::ECHO);
        self.typist = Some(viewer);
        self.was_hidden |= is_hidden;
        // A full-screen program also has the echo off, but reads single keys.
        self.is_in_hidden_line = is_hidden
            && flags.contains(LocalFlags::ICANON)
            && keys.last().is_some_and(|key| *key == ERASE || !key.is_ascii_control());
    }

    /// What a viewer is told of its typing when the program has ended.
    pub fn farewell(&self, viewer: u64, master: &dyn MasterPty) -> Option<FromHost> {
        if self.typist != Some(viewer) {
            None
        } else if self.was_hidden {
            self.is_in_hidden_line.then_some(FromHost::SecretCutOff)
        } else {
            take(master).ok().map(|keys| message(&keys))
        }
    }
}

fn take(master: &dyn MasterPty) -> Result<Vec<u8>> {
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
    let keys = String::from_utf8_lossy(keys).replace('\r', "\n");
    // A press of Esc alone would be taken for the start of a sequence, and the next letters for its end.
    let is_alone = |at: usize| !keys[at + 1..].starts_with('[');
    let kept = keys.char_indices().filter(|(at, key)| *key != '\x1b' || !is_alone(*at));
    FromHost::UnreadKeys { text: text::plain(&kept.map(|(_, key)| key).collect::<String>()) }
}
