//! The threads that keep a view up to date and make its calls.

use super::feed::Feed;
use crate::{
    fleet::remote::{self, SshMode},
    process,
    store::Store,
};
use anyhow::{Context, Result};
use fleetsh_shared::{
    format::wire::{Changes, MAX_MESSAGE_BYTES, News},
    view::Call,
};
use std::{
    collections::HashSet,
    io::{BufRead, BufReader, Read, Write},
    os::unix::{net::UnixStream, process::CommandExt},
    process::Stdio,
    sync::{Arc, mpsc},
    time::Duration,
};

const RETRY_HOST_AFTER: Duration = Duration::from_secs(3);

pub enum Update {
    News(News),
    Finished(Call, Result<String, String>),
}

#[derive(Clone)]
pub struct Background {
    updates: mpsc::Sender<Update>,
    waker: Arc<UnixStream>,
}

impl Background {
    /// The socket becomes readable at each update, so that it can be polled together with the keyboard.
    pub fn new() -> Result<(Self, mpsc::Receiver<Update>, UnixStream)> {
        let ((updates, receiver), (waker, woken)) = (mpsc::channel(), UnixStream::pair()?);
        Ok((Self { updates, waker: Arc::new(waker) }, receiver, woken))
    }

    /// Gives whether the view is still open.
    fn send(&self, update: Update) -> bool {
        self.updates.send(update).is_ok() && (&*self.waker).write_all(&[0]).is_ok()
    }

    fn tell(&self, news: News) -> bool {
        self.send(Update::News(news))
    }

    /// Follows this machine and its hosts. The first rows are read before this returns, so that the first frame has them.
    pub fn follow(&self, store: Store, mut feed: Feed, at_least_every: Duration) {
        let local = |changes: Changes| News::Changes { host: None, changes: Box::new(changes) };
        self.tell(local(feed.first()));
        let (background, mut followed) = (self.clone(), HashSet::new());
        std::thread::spawn(move || {
            loop {
                let changes = feed.next(at_least_every);
                for host in &changes.surroundings.hosts {
                    if followed.insert(host.clone()) {
                        background.follow_remote(store.clone(), host.clone());
                    }
                }
                if !background.tell(local(changes)) {
                    return;
                }
            }
        });
    }

    fn follow_remote(&self, store: Store, host: String) {
        let background = self.clone();
        std::thread::spawn(move || {
            background.tell(News::Unreachable { host: host.clone(), why: "connecting".to_owned() });
            loop {
                let why =
                    background.read_remote_feed(&store, &host).unwrap_or_else(|error| format!("{error:#}"));
                if !background.tell(News::Unreachable { host: host.clone(), why }) {
                    return;
                }
                std::thread::sleep(RETRY_HOST_AFTER);
            }
        });
    }

    /// Gives why the link ended.
    fn read_remote_feed(&self, store: &Store, host: &str) -> Result<String> {
        let mut ssh =
            remote::command(store, host, &["feed".to_owned(), "--follow".to_owned()], SshMode::Unattended)?;
        let mut child = ssh
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .context("cannot run ssh")?;
        let (mut output, mut line) =
            (BufReader::new(child.stdout.take().context("ssh has no pipe")?), Vec::new());
        while output.by_ref().take(MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut line)? > 0 {
            // A login script may print a greeting first.
            if let Ok(changes) = serde_json::from_slice(&line)
                && !self.tell(News::Changes { host: Some(host.to_owned()), changes })
            {
                child.kill()?;
            }
            line.clear();
        }
        let errors = child.wait_with_output()?.stderr;
        Ok(String::from_utf8_lossy(&errors).lines().last().unwrap_or("the link closed").to_owned())
    }

    pub fn call(&self, call: Call) {
        let background = self.clone();
        std::thread::spawn(move || {
            let run = || {
                let mut command = process::own_command(&call.arguments())?;
                if matches!(call, Call::Start { .. }) {
                    // A worktree's set-up can take minutes, and the line is nowhere else if the terminal is closed meanwhile.
                    command.process_group(0);
                }
                anyhow::Ok(command.stdin(Stdio::null()).output()?)
            };
            let result = match run() {
                Ok(output) if output.status.success() => {
                    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
                }
                Ok(output) => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
                Err(error) => Err(format!("{error:#}")),
            };
            background.send(Update::Finished(call, result));
        });
    }
}
