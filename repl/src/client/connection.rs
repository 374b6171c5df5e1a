//! A connection to a session's host, which is started if none runs. No wait on it is unbounded.

use crate::{
    process,
    store::{SessionDir, files},
    terminal,
};
use anyhow::{Result, bail, ensure};
use fleetsh_shared::{
    format::wire::{FromHost, PROTOCOL_VERSION, Reply, ToHost},
    model::Status,
};
use std::{
    io::{self, BufRead, BufReader, ErrorKind, Write},
    net::Shutdown,
    os::unix::net::UnixStream,
    time::{Duration, Instant},
};

/// A host answers at once, unless it is stopping processes, which takes up to two seconds.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(8);
const START_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_STARTS: u32 = 5;

#[derive(Debug)]
pub struct Connection {
    folder: SessionDir,
    reader: BufReader<UnixStream>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unresponsive(String);

fn does_not_answer(folder: &SessionDir) -> anyhow::Error {
    let id = &folder.id;
    Unresponsive(format!("The host of session {id} does not answer. `fleetsh stop {id}` ends it, and the session can then go on")).into()
}

impl Connection {
    /// `None` if no host is there now.
    pub fn to_running(folder: &SessionDir) -> Result<Option<Self>> {
        let Some(stream) =
            folder.runtime().and_then(|runtime| UnixStream::connect(runtime.join("socket")).ok())
        else {
            return Ok(None);
        };
        stream.set_read_timeout(Some(ANSWER_TIMEOUT))?;
        stream.set_write_timeout(Some(ANSWER_TIMEOUT))?;
        let mut connection =
            Self { folder: folder.clone(), reader: BufReader::with_capacity(64 << 10, stream) };
        match connection.receive()? {
            None => Ok(None),
            Some(FromHost::Hello { version }) if version <= PROTOCOL_VERSION => Ok(Some(connection)),
            Some(_) => bail!(
                "The host of session {} is a newer fleetsh, whose protocol this one does not speak. Upgrade to reach it",
                folder.id
            ),
        }
    }

    pub fn open(folder: &SessionDir) -> Result<Self> {
        let (mut started, mut starts) = (Instant::now(), 0);
        while started.elapsed() < START_TIMEOUT {
            ensure!(folder.path.is_dir(), "Session {} has been removed", folder.id);
            if let Some(connection) = Self::to_running(folder)? {
                return Ok(connection);
            }
            if let Some(lock) = files::try_lock(&folder.lock())? {
                folder.check_version()?;
                super::launch::take_up_again(folder)?;
                started = if starts == 0 { Instant::now() } else { started };
                if starts > 0 {
                    let row = folder.row();
                    let may_try_again = row.status != Status::Failed && starts < MAX_STARTS;
                    ensure!(may_try_again, "Session {} cannot start: {}", folder.id, row.detail);
                }
                process::spawn_detached(
                    &["supervise", &folder.id],
                    lock,
                    files::create(&folder.host_log())?,
                )?;
                starts += 1;
            }
            std::thread::sleep(Duration::from_millis(1).max(started.elapsed() / 10));
        }
        Err(does_not_answer(folder))
    }

    pub fn socket(&self) -> &UnixStream {
        self.reader.get_ref()
    }

    /// A timeout is an error. Any other failure means that the host has gone, which the next read shows.
    fn check<T>(&self, result: io::Result<T>) -> Result<Option<T>> {
        if result
            .as_ref()
            .is_err_and(|error| matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut))
        {
            // A late reply must not be taken for that of the next request.
            let _ = self.socket().shutdown(Shutdown::Both);
            return Err(does_not_answer(&self.folder));
        }
        Ok(result.ok())
    }

    pub fn send(&mut self, message: &ToHost) -> Result<()> {
        let written = self.reader.get_mut().write_all((serde_json::to_string(message)? + "\n").as_bytes());
        self.check(written).map(drop)
    }

    /// Whether `receive` has something to read.
    pub fn has_message(&self) -> bool {
        !self.reader.buffer().is_empty() || terminal::is_readable(self.socket(), Duration::ZERO)
    }

    /// `None` once the host has gone.
    pub fn receive(&mut self) -> Result<Option<FromHost>> {
        let mut line = Vec::new();
        let read = self.reader.read_until(b'\n', &mut line);
        let is_whole = self.check(read)?.is_some() && line.ends_with(b"\n");
        Ok(is_whole.then(|| serde_json::from_slice(&line).unwrap_or(FromHost::Unknown)))
    }

    /// `None` if the host went before it replied. What comes before the reply goes to `meanwhile`.
    pub fn ask(&mut self, message: &ToHost, mut meanwhile: impl FnMut(FromHost)) -> Result<Option<Reply>> {
        self.send(message)?;
        while let Some(received) = self.receive()? {
            match received {
                FromHost::Reply { result } => return Ok(Some(result?)),
                other => meanwhile(other),
            }
        }
        Ok(None)
    }
}
