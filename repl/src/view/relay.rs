//! Following the fleet on behalf of the zellij plugin.
//!
//! A plugin hears from a command only when that exits, so it polls. The relay stays up between its polls,
//! and so reads only the sessions that change, and keeps one connection to each host.

use super::{
    background::{Background, Update},
    feed::Feed,
};
use crate::{id::new_id, process, store::Store};
use anyhow::{Context, Result};
use fleetsh_shared::format::wire::Relayed;
use nix::{
    poll::{PollFd, PollFlags, poll},
    sys::signal::{Signal, killpg},
};
use std::{
    fs::File,
    io::{Read, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::{UnixListener, UnixStream},
    },
    path::PathBuf,
    time::Duration,
};

/// A poll is answered after this though nothing has changed, so that the times on the screen move on.
const LONGEST_POLL: Duration = Duration::from_secs(20);
/// Each answer costs the plugin two processes and a frame in an interpreter.
const PROGRESS_EVERY: Duration = Duration::from_secs(1);
/// A plugin that has not polled again after this many milliseconds has gone.
const LONGEST_PAUSE: u16 = 10_000;

fn socket(store: &Store, id: &str) -> Result<PathBuf> {
    Ok(store.runtime()?.join(format!("{id}.relay")))
}

fn ask(store: &Store, id: &str) -> Result<String> {
    let answer = std::io::read_to_string(UnixStream::connect(socket(store, id)?)?)?;
    Some(answer).filter(|answer| answer.ends_with('\n')).context("the fleet could not be read")
}

/// Waits for news from that relay, or from a new one if it has gone. Gives a `Relayed`, as JSON.
pub fn poll_once(store: &Store, id: Option<&str>) -> Result<String> {
    if let Some(answer) = id.and_then(|id| ask(store, id).ok()) {
        return Ok(answer);
    }
    let id = new_id();
    let listener = OwnedFd::from(UnixListener::bind(socket(store, &id)?)?);
    process::spawn_detached(&["relay", &id], listener.into(), File::create("/dev/null")?)?;
    ask(store, &id)
}

fn answer_polls(store: &Store, id: &str) -> Result<()> {
    let listener = UnixListener::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let (background, updates, mut woken) = Background::new()?;
    let mut feed = Feed::new(store)?;
    feed.zellij_session = std::env::var("ZELLIJ_SESSION_NAME").ok();
    feed.progress_every = PROGRESS_EVERY;
    background.follow(store.clone(), feed, LONGEST_POLL);
    while poll(&mut [PollFd::new(listener.as_fd(), PollFlags::POLLIN)], LONGEST_PAUSE)? > 0 {
        let (mut plugin, _) = listener.accept()?;
        let count = woken.read(&mut [0; 4096])?;
        let news = updates.try_iter().take(count).filter_map(|update| match update {
            Update::News(news) => Some(news),
            Update::Finished(..) => None,
        });
        let answer = serde_json::to_string(&Relayed { relay: id.to_owned(), news: news.collect() })?;
        plugin.write_all(format!("{answer}\n").as_bytes())?;
    }
    Ok(())
}

/// Its stdin is the socket that it listens on.
pub fn serve(store: &Store, id: &str) -> Result<()> {
    process::detach_self()?;
    let result = answer_polls(store, id);
    let _ = std::fs::remove_file(socket(store, id)?);
    // Its ssh connections end with it.
    killpg(nix::unistd::getpid(), Signal::SIGTERM)?;
    result
}
