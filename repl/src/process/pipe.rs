//! Running a program with pipes, for a bounded time and with bounded output.

use super::{ExecContext, ProcessTree, exit_of, reaper};
use anyhow::Result;
use fleetsh_shared::model::{Exit, Span};
use std::{os::fd::OwnedFd, process::Stdio};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    net::unix::pipe::Receiver,
    process::Child,
};

const MAX_OUTPUT_BYTES: usize = 64 << 20;
const CHUNK_BYTES: usize = 64 << 10;
/// This many chunks are enough to empty a pipe after its writer has gone.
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
    Stdout,
    Stderr,
}

/// Runs a program to its end, for a caller that is otherwise synchronous. Gives all that it printed.
pub fn run(
    context: &ExecContext,
    argv: &[String],
    input: Option<String>,
    timeout: Span,
) -> Result<(Exit, String)> {
    let mut output = Vec::new();
    let keep = |bytes: &[u8]| {
        if output.len() < MAX_OUTPUT_BYTES {
            output.extend_from_slice(bytes);
        }
    };
    let ended = crate::task::block_on(async {
        let piped = Piped::spawn(context, argv, input, Capture::Both)?;
        tokio::time::timeout(timeout.duration(), piped.stream(keep)).await.unwrap_or(Ok(Exit::TimedOut))
    })?;
    Ok((ended?, String::from_utf8_lossy(&output).into_owned()))
}

#[derive(Debug)]
pub struct Piped {
    child: Child,
    tree: ProcessTree,
    input: Option<String>,
    output: Receiver,
}

impl Piped {
    pub fn spawn(
        context: &ExecContext,
        argv: &[String],
        input: Option<String>,
        capture: Capture,
    ) -> Result<Self> {
        let (reader, writer) = std::io::pipe()?;
        let (stdout, stderr) = match capture {
            Capture::Both => (writer.try_clone()?.into(), writer.into()),
            Capture::Stdout => (writer.into(), Stdio::null()),
            Capture::Stderr => (Stdio::null(), writer.into()),
        };
        let (child, tree) = context
            .spawn(argv, [if input.is_some() { Stdio::piped() } else { Stdio::null() }, stdout, stderr])?;
        Ok(Self { child, tree, input, output: Receiver::from_owned_fd(OwnedFd::from(reader))? })
    }

    /// Ends when the program does, though a child of its own may hold the pipe open.
    pub async fn stream(mut self, mut take: impl FnMut(&[u8])) -> Result<Exit> {
        let (stdin, input) = (self.child.stdin.take(), self.input.take());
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
        self.tree.spare_daemons();
        Ok(exit_of(status))
    }

    /// After a timeout, it returns only once the program and all that it started have gone.
    pub async fn finish(self, timeout: Span) -> Result<(Exit, String)> {
        let mut tail = Tail::default();
        let ended = tokio::time::timeout(timeout.duration(), self.stream(|bytes| tail.push(bytes))).await;
        if ended.is_err() {
            reaper::idle().await;
        }
        Ok((ended.unwrap_or(Ok(Exit::TimedOut))?, tail.text()))
    }
}
