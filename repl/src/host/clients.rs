//! Connections to a host. A client that cannot keep up is dropped, never waited for.

use super::{Mail, Post};
use crate::driver::Owned;
use fleetsh_shared::wire::{FromHost, MAX_MESSAGE_BYTES, VERSION};
use futures_util::StreamExt;
use std::{cell::Cell, rc::Rc};
use tokio::{
    net::UnixStream,
    sync::{
        Notify,
        mpsc::{UnboundedSender, unbounded_channel},
    },
};
use tokio_util::codec::{FramedRead, LinesCodec};

const CROWDED_BYTES: usize = 1 << 20;
const MAX_BACKLOG_BYTES: usize = 32 << 20;

#[derive(Debug)]
struct Backlog {
    writer: tokio::net::unix::OwnedWriteHalf,
    bytes: Cell<usize>,
    overflowed: Notify,
}

#[derive(Debug, Clone)]
pub struct Outbox {
    lines: UnboundedSender<Vec<u8>>,
    backlog: Rc<Backlog>,
}

impl PartialEq for Outbox {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.backlog, &other.backlog)
    }
}

impl Outbox {
    pub fn send(&self, message: &FromHost) {
        let Ok(mut line) = serde_json::to_vec(message) else { return };
        line.push(b'\n');
        // Straight to the socket when it can be, since a key's echo waits on this.
        if self.is_drained()
            && let Ok(written) = self.backlog.writer.try_write(&line)
        {
            line.drain(..written);
        }
        if line.is_empty() {
            return;
        }
        self.backlog.bytes.update(|bytes| bytes + line.len());
        if self.backlog.bytes.get() > MAX_BACKLOG_BYTES || self.lines.send(line).is_err() {
            self.backlog.overflowed.notify_one();
        }
    }

    pub fn is_crowded(&self) -> bool {
        self.backlog.bytes.get() > CROWDED_BYTES
    }

    pub fn is_drained(&self) -> bool {
        self.backlog.bytes.get() == 0
    }
}

async fn write_all(writer: &tokio::net::unix::OwnedWriteHalf, mut bytes: &[u8]) -> std::io::Result<()> {
    while !bytes.is_empty() {
        bytes = &bytes
            [writer.as_ref().async_io(tokio::io::Interest::WRITABLE, || writer.try_write(bytes)).await?..];
    }
    Ok(())
}

pub struct Client {
    pub outbox: Outbox,
    pub follows: bool,
    pub is_owner: bool,
    pub leaves_for_good: bool,
    pid: Option<u32>,
    is_worker: Option<bool>,
    _connection: Owned,
}

impl Client {
    pub fn accept(stream: UnixStream, post: Post) -> Self {
        let pid = stream.peer_cred().ok().and_then(|peer| peer.pid()).map(i32::cast_unsigned);
        let (lines, mut queued) = unbounded_channel::<Vec<u8>>();
        let (reader, writer) = stream.into_split();
        let outbox = Outbox {
            lines,
            backlog: Rc::new(Backlog { writer, bytes: Cell::new(0), overflowed: Notify::new() }),
        };
        outbox.send(&FromHost::Hello { version: VERSION });
        let own = outbox.clone();
        let _connection = Owned::spawn(async move {
            let read = async {
                let mut lines = FramedRead::new(reader, LinesCodec::new_with_max_length(MAX_MESSAGE_BYTES));
                while let Some(Ok(line)) = lines.next().await {
                    post.send(Mail::Client(
                        own.clone(),
                        serde_json::from_str(&line).unwrap_or(fleetsh_shared::wire::ToHost::Unknown),
                    ));
                }
            };
            let write = async {
                while let Some(line) = queued.recv().await {
                    // What it sent before it went is still to be read.
                    let _ = write_all(&own.backlog.writer, &line).await;
                    own.backlog.bytes.update(|bytes| bytes - line.len());
                }
            };
            tokio::select! { () = read => {}, () = write => {}, () = own.backlog.overflowed.notified() => {} }
            post.send(Mail::Gone(own));
        });
        Self {
            outbox,
            follows: false,
            is_owner: false,
            leaves_for_good: false,
            pid,
            is_worker: None,
            _connection,
        }
    }

    /// Whether it was started by this session's own agent or commands.
    pub fn is_worker(&mut self, session: &str) -> bool {
        *self.is_worker.get_or_insert_with(|| {
            self.pid.is_some_and(|pid| crate::process::sessions_behind(pid).iter().any(|id| id == session))
        })
    }
}
