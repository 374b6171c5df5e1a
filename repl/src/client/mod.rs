//! Talking to a session's host, which is started if none runs.

pub mod attach;
pub mod launch;

use crate::{
    process,
    store::{Folder, files, new_id},
};
use anyhow::{Context, Result, bail, ensure};
use fleetsh_shared::{
    row::Status,
    wire::{FromHost, Reply, Size, ToHost},
};
use std::{
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixStream,
    time::{Duration, Instant},
};

const PATIENCE: Duration = Duration::from_secs(30);
const ATTEMPTS: u32 = 5;

#[derive(Debug)]
pub struct Link {
    reader: BufReader<UnixStream>,
}

pub fn line(text: &str, context: Option<String>, screen: Option<Size>) -> ToHost {
    ToHost::Line { key: new_id() + &new_id(), text: text.to_owned(), context, screen }
}

impl Link {
    /// `None` if no host answers now.
    pub fn to_running(folder: &Folder) -> Result<Option<Self>> {
        let Some(stream) =
            folder.runtime().and_then(|runtime| UnixStream::connect(runtime.join("socket")).ok())
        else {
            return Ok(None);
        };
        let mut link = Self { reader: BufReader::with_capacity(64 << 10, stream) };
        ensure!(link.has_message(PATIENCE), "The host of session {} does not answer", folder.id);
        Ok(matches!(link.receive(), Some(FromHost::Hello { .. })).then_some(link))
    }

    pub fn open(folder: &Folder) -> Result<Self> {
        let (started, mut starts) = (Instant::now(), 0);
        while started.elapsed() < PATIENCE {
            ensure!(folder.path.is_dir(), "Session {} has been removed", folder.id);
            if let Some(link) = Self::to_running(folder)? {
                return Ok(link);
            }
            if let Some(lock) = files::try_lock(&folder.lock())? {
                let row = folder.row();
                ensure!(
                    starts == 0 || (row.status != Status::Failed && starts < ATTEMPTS),
                    "Session {} cannot start: {}",
                    folder.id,
                    row.detail
                );
                process::spawn_detached(
                    &["supervise", &folder.id],
                    lock,
                    files::create(&folder.host_log())?,
                )?;
                starts += 1;
            }
            std::thread::sleep(Duration::from_millis(1).max(started.elapsed() / 10));
        }
        bail!("The host of session {} does not answer. See {}", folder.id, folder.host_log().display())
    }

    pub fn socket(&self) -> &UnixStream {
        self.reader.get_ref()
    }

    /// A host that has gone shows that at the next read.
    pub fn send(&mut self, message: &ToHost) {
        let _ = serde_json::to_string(message)
            .map(|line| self.reader.get_mut().write_all((line + "\n").as_bytes()));
    }

    /// Whether `receive` would return within `patience`.
    pub fn has_message(&self, patience: Duration) -> bool {
        !self.reader.buffer().is_empty() || crate::terminal::is_readable(self.socket(), patience)
    }

    /// `None` once the host has gone.
    pub fn receive(&mut self) -> Option<FromHost> {
        let mut line = Vec::new();
        self.reader.read_until(b'\n', &mut line).ok().filter(|_| line.ends_with(b"\n"))?;
        Some(serde_json::from_slice(&line).unwrap_or(FromHost::Unknown))
    }

    /// `None` if the host went before it replied. What comes before the reply goes to `meanwhile`.
    pub fn ask(&mut self, message: &ToHost, mut meanwhile: impl FnMut(FromHost)) -> Option<Result<Reply>> {
        self.send(message);
        loop {
            match self.receive()? {
                FromHost::Reply { result } => return Some(result.map_err(Into::into)),
                other => meanwhile(other),
            }
        }
    }
}

/// Tries again if the host dies first; a line's key keeps it from being stored twice.
pub fn call(folder: &Folder, message: &ToHost) -> Result<Reply> {
    (0..ATTEMPTS)
        .find_map(|_| {
            Link::open(folder)
                .map(|mut link| link.ask(message, drop))
                .unwrap_or_else(|error| Some(Err(error)))
        })
        .with_context(|| {
            format!("The host of session {} keeps stopping. See {}", folder.id, folder.host_log().display())
        })?
}

/// A link that follows the transcript, and picks it up where it left off if the host restarts.
#[derive(Debug)]
pub struct Follower {
    pub folder: Folder,
    pub link: Link,
    pub row: fleetsh_shared::row::Row,
    /// Messages that arrived while a reply was awaited.
    pub backlog: std::collections::VecDeque<FromHost>,
    pub seen: Option<u64>,
    is_owner: bool,
}

impl Follower {
    pub fn start(folder: Folder, seen: Option<u64>, is_owner: bool) -> Result<Self> {
        let mut follower = Self {
            link: Link::open(&folder)?,
            row: folder.row(),
            folder,
            backlog: Default::default(),
            seen,
            is_owner,
        };
        if follower.subscribe().transpose()?.is_none() {
            follower.reconnect()?;
        }
        Ok(follower)
    }

    fn note(&mut self, message: &FromHost) {
        match message {
            FromHost::Record { record } => self.seen = Some(record.seq),
            FromHost::Row { row } => self.row = (**row).clone(),
            _ => {}
        }
    }

    fn try_ask(&mut self, message: &ToHost) -> Option<Result<Reply>> {
        let mut arrived = Vec::new();
        let reply = self.link.ask(message, |message| arrived.push(message));
        arrived.iter().for_each(|message| self.note(message));
        self.backlog.extend(arrived);
        reply
    }

    fn subscribe(&mut self) -> Option<Result<Reply>> {
        self.try_ask(&ToHost::Follow { after: self.seen, owner: self.is_owner })
    }

    fn reconnect(&mut self) -> Result<()> {
        self.backlog.push_back(FromHost::ScreenClosed);
        self.seen = self.seen.or(Some(0));
        for _ in 0..ATTEMPTS {
            self.link = Link::open(&self.folder)?;
            if self.subscribe().transpose()?.is_some() {
                return Ok(());
            }
        }
        bail!(
            "The host of session {} keeps stopping. See {}",
            self.folder.id,
            self.folder.host_log().display()
        )
    }

    pub fn ask(&mut self, message: &ToHost) -> Result<Reply> {
        for _ in 0..ATTEMPTS {
            match self.try_ask(message) {
                Some(reply) => return reply,
                None => self.reconnect()?,
            }
        }
        bail!("The host of session {} keeps stopping", self.folder.id)
    }

    /// The next message, if one is there now.
    pub fn poll(&mut self) -> Result<Option<FromHost>> {
        while self.backlog.is_empty() && self.link.has_message(Duration::ZERO) {
            match self.link.receive() {
                Some(message) => {
                    self.note(&message);
                    return Ok(Some(message));
                }
                None => self.reconnect()?,
            }
        }
        Ok(self.backlog.pop_front())
    }
}
