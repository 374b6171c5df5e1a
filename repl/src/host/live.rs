//! What is on its way to becoming a record: a reply so far, and a program's output.

use super::clients::Clients;
use crate::pty::{Pty, Viewer};
use fleetsh_shared::{
    format::wire::FromHost,
    model::Event,
    text::{last_version, plain},
};

/// The most of a reply, and of a program's output, that is sent as it arrives.
const STREAMED_REPLY_BYTES: usize = 512 << 10;
const STREAMED_OUTPUT_BYTES: usize = 1 << 20;

#[derive(Debug, Default)]
pub struct LiveOutput {
    reply: String,
    printed_bytes: usize,
    unfinished_line: Vec<u8>,
}

impl LiveOutput {
    /// For a client that joins in the middle of a reply.
    pub fn reply(&self) -> &str {
        &self.reply
    }

    pub fn note(&mut self, event: &Event) {
        if matches!(event, Event::Text { .. } | Event::TurnEnded { .. }) {
            *self = Self::default();
        }
    }

    pub fn stream_reply(&mut self, text: String, clients: &Clients) {
        if self.reply.len() < STREAMED_REPLY_BYTES {
            self.reply += &text;
            clients.broadcast(&FromHost::Delta { text });
        }
    }

    /// Sends whole lines to the followers that are not looking at the screen itself.
    pub fn stream_output(&mut self, bytes: &[u8], pty: Option<&Pty>, clients: &Clients) {
        if self.printed_bytes > STREAMED_OUTPUT_BYTES {
            return;
        }
        self.printed_bytes += bytes.len();
        self.unfinished_line.extend_from_slice(bytes);
        let Some(end) = memchr::memrchr(b'\n', &self.unfinished_line) else { return };
        let lines: Vec<u8> = self.unfinished_line.drain(..=end).collect();
        for reader in clients.followers().filter(|follower| pty.is_none_or(|pty| !pty.is_shown_to(*follower)))
        {
            let text = String::from_utf8_lossy(&lines)
                .lines()
                .map(|line| plain(last_version(line)) + "\n")
                .collect();
            reader.send(&FromHost::Printed { text });
        }
    }
}
