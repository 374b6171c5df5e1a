//! Running a program with pipes, for a bounded time and with bounded output.

use crate::process::{Family, Place, exit_of};
use anyhow::Result;
use fleetsh_shared::{agent::Exit, span::Span};
use std::{os::fd::OwnedFd, process::Stdio};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    net::unix::pipe::Receiver,
    process::Child,
};

const CHUNK_BYTES: usize = 64 << 10;
/// What a pipe can hold after its writer has gone.
const LEFTOVER_CHUNKS: usize = 16;

/// The end of a stream.
#[derive(Debug, Default)]
pub struct Tail(Vec<u8>);

impl Tail {
    const BYTES: usize = 256 << 10;

    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
        if self.0.len() > 2 * Self::BYTES {
            self.0.drain(..self.0.len() - Self::BYTES);
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0[self.0.len().saturating_sub(Self::BYTES)..]).into_owned()
    }
}

pub async fn drain(mut stream: impl AsyncRead + Unpin, mut take: impl FnMut(&[u8])) {
    let mut chunk = Vec::with_capacity(8 << 10);
    while stream.read_buf(&mut chunk).await.is_ok_and(|read| read > 0) {
        take(&chunk);
        chunk.clear();
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Capture {
    Both,
    Stderr,
}

#[derive(Debug)]
pub struct Piped {
    child: Child,
    family: Family,
    output: Receiver,
}

impl Piped {
    pub fn spawn(place: &Place, argv: &[String], has_input: bool, capture: Capture) -> Result<Self> {
        let (reader, writer) = std::io::pipe()?;
        let stdout = if capture == Capture::Both { writer.try_clone()?.into() } else { Stdio::null() };
        let (child, family) = place
            .spawn(argv, [if has_input { Stdio::piped() } else { Stdio::null() }, stdout, writer.into()])?;
        Ok(Self { child, family, output: Receiver::from_owned_fd(OwnedFd::from(reader))? })
    }

    /// Ends when the program does, though a child of its own may hold the pipe open.
    pub async fn stream(mut self, input: Option<String>, mut take: impl FnMut(&[u8])) -> Result<Exit> {
        let stdin = self.child.stdin.take();
        let feed = async {
            if let Some((mut stdin, input)) = stdin.zip(input) {
                // A program need not read its input.
                let _ = stdin.write_all(input.as_bytes()).await;
            }
        };
        let pump = async {
            tokio::join!(feed, drain(&mut self.output, &mut take));
            std::future::pending().await
        };
        let status = tokio::select! { status = self.child.wait() => status?, never = pump => never };
        let mut chunk = vec![0; CHUNK_BYTES];
        for _ in 0..LEFTOVER_CHUNKS {
            let Ok(read @ 1..) = nix::unistd::read(&self.output, &mut chunk) else { break };
            take(&chunk[..read]);
        }
        self.family.spare_daemons();
        Ok(exit_of(status))
    }

    pub async fn finish(self, input: Option<String>, timeout: Span) -> Result<(Exit, String)> {
        let mut tail = Tail::default();
        let exit =
            tokio::time::timeout(timeout.duration(), self.stream(input, |bytes| tail.push(bytes))).await;
        Ok((exit.unwrap_or(Ok(Exit::TimedOut))?, tail.text()))
    }
}
