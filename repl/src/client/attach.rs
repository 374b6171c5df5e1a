//! Giving the terminal to a program in a session's PTY.

use super::Follower;
use crate::terminal::{self, Raw, alternate};
use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use fleetsh_shared::format::wire::{FromHost, ToHost};

/// `Ctrl-\`: plain, as the kitty protocol sends it, and as xterm's modifyOtherKeys does.
const DETACH_KEYS: [&[u8]; 4] = [b"\x1c", b"\x1b[92;5u", b"\x1b[92;5:1u", b"\x1b[27;5;92~"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    Detached,
    /// The program ended.
    Closed,
}

/// Shows the screen of a program that was already running. What the terminal held goes into its history.
pub fn join(session: &mut Follower) -> Result<End> {
    let size = terminal::size();
    session.ask(&ToHost::Attach { size })?;
    session.backlog.retain(|message| !matches!(message, FromHost::Attached | FromHost::Printed { .. }));
    terminal::write(&"\r\n".repeat(size.rows.into()))?;
    pass_through(session)
}

/// Messages that are not for the screen stay in the backlog.
pub fn pass_through(session: &mut Follower) -> Result<End> {
    let (raw, mut later) = (Raw::enter("")?, std::collections::VecDeque::new());
    let (mut keys, mut has_typed, mut is_secret_cut) = ([0; 8 << 10], false, false);
    let mut watcher = alternate::Watcher::default();
    let end = 'attached: loop {
        // Bounded, so that a flood of output cannot starve the keyboard.
        let mut is_drained = false;
        for _ in 0..16 {
            match session.poll()? {
                Some(FromHost::Screen { data }) => {
                    let output = BASE64_STANDARD.decode(data)?;
                    watcher.note(&output);
                    terminal::write(&output)?;
                }
                Some(FromHost::SecretCutOff) => is_secret_cut = true,
                Some(FromHost::ScreenClosed) => break 'attached End::Closed,
                Some(kept @ (FromHost::Record { .. } | FromHost::UnreadKeys { .. })) => later.push_back(kept),
                Some(_) => {}
                None => is_drained = true,
            }
            if is_drained {
                break;
            }
        }
        let ready =
            raw.wait(Some(session.connection.socket()), (!is_drained).then_some(std::time::Duration::ZERO))?;
        if ready.resized {
            session.connection.send(&ToHost::Resize { size: terminal::size() })?;
        }
        if ready.keys {
            let read = nix::unistd::read(std::io::stdin(), &mut keys)?;
            let detach_at =
                (0..read).find(|at| DETACH_KEYS.iter().any(|key| keys[*at..read].starts_with(key)));
            let data = BASE64_STANDARD.encode(&keys[..detach_at.unwrap_or(read)]);
            session.connection.send(&ToHost::Keys { data })?;
            has_typed = true;
            if detach_at.is_some() || read == 0 {
                session.ask(&ToHost::Detach)?;
                break End::Detached;
            }
        }
    };
    if has_typed && end == End::Closed {
        // Keys that crossed the program's end come back before any later one is read. An older host refuses.
        let _ = session.ask(&ToHost::Ping);
    }
    later.append(&mut session.backlog);
    if is_secret_cut {
        later.retain(|message| !matches!(message, FromHost::UnreadKeys { .. }));
    }
    session.backlog = later;
    if is_secret_cut {
        drop_rest_of_line()?;
    }
    Ok(end)
}

/// The user may not have noticed the end, and the rest of a password would be taken for a prompt.
fn drop_rest_of_line() -> Result<()> {
    terminal::write("\r\nThe command has ended, so the hidden line is dropped. Press Enter.\r\n")?;
    let mut key = [0];
    while nix::unistd::read(std::io::stdin(), &mut key)? > 0 && !b"\r\n\x03".contains(&key[0]) {}
    Ok(())
}
