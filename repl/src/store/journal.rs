//! A session's append-only journal: records for people, and checkpoints of the engine between them.

use super::{environment::Secrets, files};
use anyhow::{Context, Result, ensure};
use fleetsh_shared::{
    Time,
    event::{Event, FORMAT_VERSION, Record},
    session::Session,
    text::fingerprint,
};
use rev_lines::RawRevLines;
use serde::Deserialize;
use std::{
    collections::VecDeque,
    fs::File,
    io::{BufRead, BufReader, Write},
    os::unix::fs::FileExt,
    path::Path,
};

const CHECKPOINT: &[u8] = b"{\"checkpoint\":";
/// How far back a retried line is recognised.
const REMEMBERED_KEYS: usize = 256;
const KEY_SEARCH_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
struct Checkpoint {
    checkpoint: Session,
}

#[derive(Deserialize)]
struct Envelope {
    v: u32,
    seq: u64,
    key: Option<String>,
}

#[derive(Debug)]
pub struct Journal {
    file: File,
    length: u64,
    seq: u64,
    stored_state: u64,
    keys: VecDeque<String>,
    secrets: Secrets,
}

fn lines_backwards(path: &Path) -> Result<impl Iterator<Item = Vec<u8>> + use<>> {
    let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
    Ok(RawRevLines::with_capacity(64 << 10, file).map_while(Result::ok))
}

fn record(line: &[u8]) -> Option<Record> {
    (!line.starts_with(CHECKPOINT)).then(|| serde_json::from_slice(line).ok())?
}

pub fn newest_first(path: &Path) -> Result<impl Iterator<Item = Record> + use<>> {
    Ok(lines_backwards(path)?.filter_map(|line| record(&line)))
}

/// Reads on from where it stopped, so it can follow a journal that grows.
#[derive(Debug)]
pub struct Reader {
    file: BufReader<File>,
    line: Vec<u8>,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        Ok(Self { file: BufReader::new(file), line: Vec::new() })
    }

    pub fn next_record(&mut self) -> Result<Option<Record>> {
        while self.file.read_until(b'\n', &mut self.line)? > 0 && self.line.ends_with(b"\n") {
            if let Some(record) = record(&std::mem::take(&mut self.line)) {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }
}

/// The session as last stored. It costs the same however long the journal is.
pub fn load(path: &Path, secrets: &Secrets) -> Result<Session> {
    let restored = |line: Vec<u8>| secrets.restore(&String::from_utf8_lossy(&line)).as_bytes().to_owned();
    for line in lines_backwards(path)?.map(restored).filter(|line| line.starts_with(CHECKPOINT)) {
        // One that is not even JSON was torn by a crash, before anything was done on its word.
        let Ok(Envelope { v, .. }) = serde_json::from_slice(&line) else { continue };
        ensure!(v <= FORMAT_VERSION, "{} was written by a newer fleetsh. Upgrade to open it", path.display());
        let stored: Checkpoint =
            serde_json::from_slice(&line).with_context(|| format!("{} is corrupt", path.display()))?;
        return Ok(stored
            .checkpoint
            .reopen(lines_backwards(path)?.map(restored).filter_map(|line| record(&line))));
    }
    anyhow::bail!("{} is corrupt: it holds no checkpoint", path.display())
}

impl Journal {
    /// Only the holder of the session's lock may open it.
    pub fn open(path: &Path, secrets: Secrets) -> Result<Self> {
        let mut file = files::create(path)?;
        let length = file.metadata()?.len();
        let mut last_byte = [b'\n'];
        file.read_at(&mut last_byte, length.saturating_sub(1))?;
        let mut lines = lines_backwards(path)?.peekable();
        if last_byte != [b'\n'] {
            match lines.next_if(|line| serde_json::from_slice::<Envelope>(line).is_err()) {
                Some(torn) => file.set_len(length - torn.len() as u64)?,
                None => file.write_all(b"\n")?,
            }
        }
        let (mut seq, mut keys, mut searched) = (0, VecDeque::new(), 0);
        for line in lines {
            if let Ok(envelope) = serde_json::from_slice::<Envelope>(&line) {
                seq = seq.max(envelope.seq);
                envelope.key.into_iter().for_each(|key| keys.push_front(key));
            }
            searched += line.len().min(KEY_SEARCH_BYTES / 64);
            if seq > 0 && (searched > KEY_SEARCH_BYTES || keys.len() == REMEMBERED_KEYS) {
                break;
            }
        }
        Ok(Self { length: file.metadata()?.len(), file, seq, stored_state: 0, keys, secrets })
    }

    pub fn has_key(&self, key: &str) -> bool {
        self.keys.iter().any(|known| known == key)
    }

    pub fn number(&mut self, events: Vec<Event>, at: Time) -> Vec<Record> {
        let record = |event| {
            self.seq += 1;
            Record { v: FORMAT_VERSION, seq: self.seq, at, event }
        };
        events.into_iter().map(record).collect()
    }

    /// Stores all of it or none. The key is in the checkpoint, so a line is known only if its effect is.
    pub fn append(
        &mut self,
        records: &[Record],
        session: &Session,
        key: Option<&str>,
        at: Time,
        sync: bool,
    ) -> Result<()> {
        let mut batch = String::new();
        for record in records {
            batch += &(serde_json::to_string(record)? + "\n");
        }
        let state = serde_json::to_string(session)?;
        if fingerprint(&state) != self.stored_state || key.is_some() {
            self.seq += 1;
            let envelope =
                serde_json::json!({ "v": FORMAT_VERSION, "seq": self.seq, "at": at, "key": key }).to_string();
            batch += &format!("{{\"checkpoint\":{state},{}\n", &envelope[1..]);
        }
        if batch.is_empty() {
            return Ok(());
        }
        let batch = self.secrets.hide(&batch);
        let written = self
            .file
            .write_all(batch.as_bytes())
            .and_then(|()| if sync { self.file.sync_data() } else { Ok(()) });
        if let Err(error) = written {
            self.file.set_len(self.length)?;
            return Err(error).context("the journal cannot be written");
        }
        self.length += batch.len() as u64;
        self.stored_state = fingerprint(&state);
        self.keys.extend(key.map(str::to_owned));
        self.keys.drain(..self.keys.len().saturating_sub(REMEMBERED_KEYS));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_journal_torn_at_any_byte_opens_at_its_last_whole_checkpoint() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal.jsonl");
        let store = |turns, key| {
            let mut journal = Journal::open(&path, Secrets::default()).unwrap();
            let mut session = Session::default();
            session.turns = turns;
            let records = journal.number(vec![Event::Notice { text: "é".into() }], Time::default());
            journal.append(&records, &session, Some(key), Time::default(), false).unwrap();
            std::fs::read(&path).unwrap()
        };
        let first = store(1, "first").len();
        let whole = store(2, "second");
        for length in first..=whole.len() {
            std::fs::write(&path, &whole[..length]).unwrap();
            let is_stored = length >= whole.len() - 1;
            assert_eq!(load(&path, &Secrets::default()).unwrap().turns, 1 + u32::from(is_stored));
            assert_eq!(Journal::open(&path, Secrets::default()).unwrap().has_key("second"), is_stored);
            let after = store(3, "third");
            assert!(after.lines().all(|line| serde_json::from_str::<Envelope>(&line.unwrap()).is_ok()));
            assert_eq!(load(&path, &Secrets::default()).unwrap().turns, 3);
        }
    }
}
