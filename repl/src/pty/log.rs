//! The capped file of what programs printed in a session's PTY.

use crate::store::{Secrets, files};
use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

/// The newest file and one before it are kept.
const FILE_BYTES: u64 = 8 << 20;

#[derive(Debug)]
pub struct Log {
    path: PathBuf,
    file: Option<File>,
    length: u64,
    secrets: Secrets,
    /// What may be the first part of a secret or of a character.
    held: Vec<u8>,
}

pub fn older(path: &Path) -> PathBuf {
    path.with_extension("log.1")
}

impl Log {
    pub fn open(path: PathBuf, secrets: Secrets) -> Self {
        let length = path.metadata().map_or(0, |it| it.len());
        Self { file: files::create(&path).ok(), path, length, secrets, held: Vec::new() }
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.held.extend_from_slice(bytes);
        let unfinished = self.held.iter().rev().take_while(|byte| !byte.is_ascii()).count().min(64);
        let mut ready = self.held.len() - self.secrets.undecided(&self.held).max(unfinished);
        while ready > 0
            && self.held.get(ready).is_some_and(|byte| byte & 0xc0 == 0x80)
            && self.held.len() - ready < 4096
        {
            ready -= 1;
        }
        self.flush(ready);
    }

    fn flush(&mut self, bytes: usize) {
        if self.length > FILE_BYTES && std::fs::rename(&self.path, older(&self.path)).is_ok() {
            (self.file, self.length) = (files::create(&self.path).ok(), 0);
        }
        if let Some(file) = &mut self.file {
            // A full disk is reported by the journal, and must not hang the program meanwhile.
            let _ =
                file.write_all(self.secrets.hide(&String::from_utf8_lossy(&self.held[..bytes])).as_bytes());
        }
        self.length += bytes as u64;
        self.held.drain(..bytes);
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.flush(self.held.len());
    }
}
