//! A session's journal on the disk. `format::journal` says what its lines hold.

use super::{
    Secrets,
    files::{self, Durability, describe},
    lines::{self, Backward},
};
use anyhow::{Context, Result};
use fleetsh_shared::{
    format::{
        FormatError, Record,
        journal::{self, Envelope, Loaded, Source, Writer},
    },
    model::{Event, Time},
    session::Session,
};
use std::{
    collections::VecDeque,
    fs::File,
    io::{self, BufRead, BufReader, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

/// How far back a retried line is recognised.
const REMEMBERED_KEYS: usize = 256;
const KEY_SEARCH_BYTES: usize = 1 << 20;

/// The journal as it was when this was opened. Any process may read it.
pub struct Snapshot {
    path: PathBuf,
    file: File,
    length: u64,
    secrets: Secrets,
}

impl Snapshot {
    /// `secrets` are put back where their stand-ins were stored.
    pub fn open(path: &Path, secrets: Secrets) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        Ok(Self { path: path.to_owned(), length: file.metadata()?.len(), file, secrets })
    }

    fn text_of(&self, line: &[u8]) -> String {
        self.secrets.restore_json(&String::from_utf8_lossy(line)).into_owned()
    }

    pub fn load(&self) -> Result<(Loaded, Writer)> {
        journal::load(self).map_err(describe(&self.path))
    }

    pub fn records_newest_first(&self) -> impl Iterator<Item = Result<Record>> {
        let parse = |line: io::Result<String>| Record::parse(&line?);
        self.newest_first()
            .map(parse)
            .filter_map(Result::transpose)
            .map(|it| it.map_err(describe(&self.path)))
    }

    /// Fails only if a newer fleetsh has written to it.
    pub fn check_version(&self) -> Result<()> {
        let envelopes = self.newest_first().map_while(Result::ok).map(|line| Envelope::parse(&line));
        envelopes.filter_map(Result::transpose).next().transpose().map(drop).map_err(describe(&self.path))
    }

    /// The keys of the latest lines from clients, oldest first.
    fn recent_keys(&self) -> Result<VecDeque<String>, FormatError> {
        let (mut keys, mut searched) = (VecDeque::new(), 0);
        for line in self.newest_first() {
            let line = line?;
            if let Some(key) = Envelope::parse(&line)?.and_then(|envelope| envelope.key) {
                keys.push_front(key);
            }
            // A long line counts for less than its length, so that one of them does not end the search.
            searched += line.len().min(KEY_SEARCH_BYTES / 64);
            if searched > KEY_SEARCH_BYTES || keys.len() == REMEMBERED_KEYS {
                break;
            }
        }
        Ok(keys)
    }
}

impl Source for Snapshot {
    fn newest_first(&self) -> impl Iterator<Item = io::Result<String>> {
        Backward::new(&self.file, self.length).map(|line| Ok(self.text_of(&line?)))
    }

    fn find(&self, seq: u64) -> io::Result<Option<String>> {
        Ok(lines::find(&self.file, self.length, seq, journal::leading_seq)?.map(|line| self.text_of(&line)))
    }
}

/// Reads on from where it stopped, so it can follow a journal that grows.
#[derive(Debug)]
pub struct Reader {
    path: PathBuf,
    file: BufReader<File>,
    line: Vec<u8>,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        Ok(Self { path: path.to_owned(), file: BufReader::new(file), line: Vec::new() })
    }

    pub fn next_record(&mut self) -> Result<Option<Record>> {
        while self.file.read_until(b'\n', &mut self.line)? > 0 && self.line.ends_with(b"\n") {
            let record = str::from_utf8(&self.line).map_or(Ok(None), Record::parse);
            self.line.clear();
            if let Some(record) = record.map_err(describe(&self.path))? {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }
}

/// The journal, open for writing. Only the holder of the session's lock may have it.
#[derive(Debug)]
pub struct Journal {
    file: File,
    length: u64,
    writer: Writer,
    keys: VecDeque<String>,
    secrets: Secrets,
}

impl Journal {
    pub fn create(path: &Path, secrets: Secrets) -> Result<Self> {
        Ok(Self {
            file: files::create(path)?,
            length: 0,
            writer: Writer::default(),
            keys: VecDeque::new(),
            secrets,
        })
    }

    /// Nothing is written, not even to mend a torn line, unless the journal has been understood.
    pub fn open(path: &Path, secrets: Secrets) -> Result<(Self, Loaded)> {
        let snapshot = Snapshot::open(path, secrets.clone())?;
        let (loaded, writer) = snapshot.load()?;
        let keys = snapshot.recent_keys().map_err(describe(path))?;
        let mut file = files::create(path)?;
        mend_last_line(&mut file, snapshot.length)?;
        Ok((Self { length: file.metadata()?.len(), file, writer, keys, secrets }, loaded))
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn has_key(&self, key: &str) -> bool {
        self.keys.iter().any(|known| known == key)
    }

    pub fn number(&mut self, events: Vec<Event>, at: Time) -> Vec<Record> {
        self.writer.number(events, at)
    }

    /// Stores all of it or none.
    pub fn append(
        &mut self,
        records: &[Record],
        session: &Session,
        key: Option<&str>,
        at: Time,
        durability: Durability,
    ) -> Result<()> {
        let batch = self.writer.encode(records, &session.into(), key, at)?;
        if batch.text.is_empty() {
            return Ok(());
        }
        let text = self.secrets.hide_in_json(&batch.text);
        let written = self.file.write_all(text.as_bytes()).and_then(|()| durability.apply(&self.file));
        if let Err(error) = written {
            self.file.set_len(self.length)?;
            return Err(error).context("the journal cannot be written");
        }
        self.length += text.len() as u64;
        self.writer.commit(batch);
        self.keys.extend(key.map(str::to_owned));
        self.keys.drain(..self.keys.len().saturating_sub(REMEMBERED_KEYS));
        Ok(())
    }
}

/// A last line that lacks only its newline gets one. One that a crash tore is dropped.
fn mend_last_line(file: &mut File, length: u64) -> io::Result<()> {
    let mut last_byte = [b'\n'];
    file.read_at(&mut last_byte, length.saturating_sub(1))?;
    if last_byte == [b'\n'] {
        return Ok(());
    }
    let line = Backward::new(file, length).next().transpose()?.unwrap_or_default();
    match Envelope::parse(&String::from_utf8_lossy(&line)) {
        Ok(None) => file.set_len(length - line.len() as u64),
        _ => file.write_all(b"\n"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_journal_that_ends_with_an_old_line_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut journal = Journal::create(file.path(), Secrets::default()).unwrap();
        let records = journal.number(vec![Event::Notice { text: "once".into() }], Time::default());
        journal.append(&records, &Session::default(), None, Time::default(), Durability::Cached).unwrap();
        let whole = std::fs::read_to_string(&file).unwrap();
        std::fs::write(&file, format!("{whole}{}\n", whole.lines().next().unwrap())).unwrap();
        let error = Journal::open(file.path(), Secrets::default()).unwrap_err();
        assert!(error.to_string().contains("its last line is older"), "{error}");
    }

    #[test]
    fn a_journal_torn_at_any_byte_opens_at_its_last_whole_checkpoint() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal.jsonl");
        let open = || Journal::open(&path, Secrets::default()).unwrap();
        // The long name is stored on a line of its own, which can be torn too.
        let long = |key: &str| key.repeat(50);
        let store = |mut journal: Journal, key| {
            let mut session = Session::default();
            session.spec.name = long(key);
            let records = journal.number(vec![Event::Notice { text: "é".into() }], Time::default());
            journal.append(&records, &session, Some(key), Time::default(), Durability::Cached).unwrap();
            std::fs::read(&path).unwrap()
        };
        let first = store(Journal::create(&path, Secrets::default()).unwrap(), "first").len();
        let whole = store(open().0, "second");
        for length in first..=whole.len() {
            std::fs::write(&path, &whole[..length]).unwrap();
            let (is_stored, (journal, loaded)) = (length >= whole.len() - 1, open());
            assert_eq!(loaded.checkpoint.spec.name, long(if is_stored { "second" } else { "first" }));
            assert_eq!(journal.has_key("second"), is_stored);
            let after = store(journal, "third");
            assert!(after.lines().all(|line| Envelope::parse(&line.unwrap()).unwrap().is_some()));
            assert_eq!(open().1.checkpoint.spec.name, long("third"));
        }
    }
}
