//! One connection to a host. A client that cannot keep up is dropped, and never waited for.

use super::mailbox::{Mailbox, Message};
use crate::{pty::Viewer, task::AbortOnDrop};
use fleetsh_shared::format::wire::{FromHost, MAX_MESSAGE_BYTES, PROTOCOL_VERSION, ToHost};
use futures_util::StreamExt;
use std::{cell::Cell, rc::Rc};
use tokio::{
    io::Interest,
    net::{UnixStream, unix::OwnedWriteHalf},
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
    writer: OwnedWriteHalf,
    bytes: Cell<usize>,
    overflowed: Notify,
}

#[derive(Debug, Clone)]
pub struct Outbox {
    id: u64,
    lines: UnboundedSender<Vec<u8>>,
    backlog: Rc<Backlog>,
}

impl Viewer for Outbox {
    fn id(&self) -> u64 {
        self.id
    }

    fn send(&self, message: &FromHost) {
        let Ok(mut line) = serde_json::to_vec(message) else { return };
        line.push(b'\n');
        // It goes straight to the socket when it can, since a key's echo waits on this.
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

    fn is_crowded(&self) -> bool {
        self.backlog.bytes.get() > CROWDED_BYTES
    }

    fn is_drained(&self) -> bool {
        self.backlog.bytes.get() == 0
    }
}

async fn write_all(writer: &OwnedWriteHalf, mut bytes: &[u8]) -> std::io::Result<()> {
    while !bytes.is_empty() {
        let written = writer.as_ref().async_io(Interest::WRITABLE, || writer.try_write(bytes)).await?;
        bytes = &bytes[written..];
    }
    Ok(())
}

/// Greets the client, and passes what it sends to the mailbox for as long as the task is kept.
pub fn open(id: u64, stream: UnixStream, mailbox: Mailbox) -> (Outbox, AbortOnDrop) {
    let (lines, mut queued) = unbounded_channel::<Vec<u8>>();
    let (reader, writer) = stream.into_split();
    let backlog = Rc::new(Backlog { writer, bytes: Cell::new(0), overflowed: Notify::new() });
    let outbox = Outbox { id, lines, backlog };
    outbox.send(&FromHost::Hello { version: PROTOCOL_VERSION });
    let own = outbox.clone();
    let task = AbortOnDrop::spawn(async move {
        let read = async {
            let mut lines = FramedRead::new(reader, LinesCodec::new_with_max_length(MAX_MESSAGE_BYTES));
            while let Some(Ok(line)) = lines.next().await {
                mailbox.send(Message::Request(
                    own.clone(),
                    serde_json::from_str(&line).unwrap_or(ToHost::Unknown),
                ));
            }
        };
        let write = async {
            while let Some(line) = queued.recv().await {
                // A failed write does not end the connection, since there may be requests left to read.
                let _ = write_all(&own.backlog.writer, &line).await;
                own.backlog.bytes.update(|bytes| bytes - line.len());
            }
        };
        tokio::select! {
            () = read => {}
            () = write => {}
            () = own.backlog.overflowed.notified() => {}
        }
        mailbox.send(Message::Disconnected(own));
    });
    (outbox, task)
}
