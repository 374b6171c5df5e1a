//! A PTY's descriptor for the runtime. This is all the `unsafe` in fleetsh.
#![allow(unsafe_code)]

use anyhow::{Context, Result};
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use portable_pty::MasterPty;
use std::os::fd::{BorrowedFd, OwnedFd};
use tokio::io::unix::AsyncFd;

/// portable-pty's own writer blocks, and sends a newline when dropped, which could answer a question.
pub fn of(master: &dyn MasterPty) -> Result<AsyncFd<OwnedFd>> {
    let raw = master.as_raw_fd().context("the PTY has no descriptor")?;
    // SAFETY: `master` owns the descriptor, and outlives this borrow.
    let own = unsafe { BorrowedFd::borrow_raw(raw) }.try_clone_to_owned()?;
    fcntl(&own, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    // SAFETY: an `OwnedFd` stays open, and the same, for as long as it is held.
    Ok(unsafe { AsyncFd::register(own) }.map_err(std::io::Error::from)?)
}
