//! Making sessions, and talking to their hosts.

pub mod attach;
mod connection;
mod ending;
mod flags;
mod follower;
pub mod launch;

pub use connection::Connection;
pub use ending::{close, discard, stop};
pub use flags::SessionFlags;
pub use follower::{Follower, Role};

use crate::{id::new_id, store::SessionDir};
use anyhow::{Result, anyhow};
use fleetsh_shared::format::wire::{Reply, Size, ToHost};

/// How often a request is sent to a host that dies before it replies.
const ATTEMPTS: u32 = 5;

/// The line's key keeps it from being stored twice, however often it is sent.
pub fn line(text: &str, piped_input: Option<String>, screen: Option<Size>) -> ToHost {
    ToHost::Line {
        key: new_id() + &new_id(),
        text: text.to_owned(),
        context: piped_input,
        screen,
        steers: false,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    /// In the turn under way, if the agent can take it there.
    Now,
    NextTurn,
}

pub fn timed_line(text: &str, timing: Timing, screen: Option<Size>) -> ToHost {
    ToHost::Line {
        key: new_id() + &new_id(),
        text: text.to_owned(),
        context: None,
        screen,
        steers: timing == Timing::Now,
    }
}

fn keeps_stopping(folder: &SessionDir) -> anyhow::Error {
    anyhow!("The host of session {} keeps stopping. See {}", folder.id, folder.host_log().display())
}

pub fn call(folder: &SessionDir, request: &ToHost) -> Result<Reply> {
    for _ in 0..ATTEMPTS {
        if let Some(reply) = Connection::open(folder)?.ask(request, drop)? {
            return Ok(reply);
        }
    }
    Err(keeps_stopping(folder))
}
