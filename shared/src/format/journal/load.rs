//! Opening a journal at its last checkpoint, at a cost that does not grow with its length.

use super::{CHECKPOINT_START, Envelope, Record, Writer};
use crate::{
    format::{
        FormatError,
        checkpoint::{Checkpoint, Watched},
        decode_whole,
        parts::Parts,
        v1,
    },
    model::{Event, Time},
};
use serde_json::Value;
use std::{collections::BTreeMap, io};

const RECENT_RECORDS: usize = 100;

/// A journal's lines, wherever they are kept.
pub trait Source {
    fn newest_first(&self) -> impl Iterator<Item = io::Result<String>>;
    fn find(&self, seq: u64) -> io::Result<Option<String>>;
}

#[derive(Debug)]
pub struct Loaded {
    pub checkpoint: Checkpoint,
    /// The text of the lines that wait, by their numbers.
    pub queued: BTreeMap<u64, String>,
    /// The latest records, oldest first.
    pub recent: Vec<Record>,
    /// Empty, unless the checkpoint is of format 1 and so holds it.
    pub watched: Watched,
    pub written_at: Time,
}

/// Also gives the writer that carries the journal on.
pub fn load(source: &impl Source) -> Result<(Loaded, Writer), FormatError> {
    let (newest, version, mut stored) = last_checkpoint(source)?;
    let (mut parts, mut watched) = (Parts::default(), Watched::default());
    let as_written = stored.clone();
    let checkpoint = if version == 1 {
        v1::migrate(&stored, || last_long_prompt(source), &mut watched)?
    } else {
        parts.resolve(&mut stored, &|seq| read_part(source, seq))?;
        decode_whole::<Checkpoint>(&stored)?
    };
    let (queued, recent) = recall(source, &checkpoint)?;
    let loaded = Loaded { checkpoint, queued, recent, watched, written_at: newest.at };
    Ok((loaded, Writer::after(newest.seq, as_written, parts)))
}

/// The newest line's envelope, and the last checkpoint with its version.
fn last_checkpoint(source: &impl Source) -> Result<(Envelope, u32, Value), FormatError> {
    let mut newest = None;
    for line in source.newest_first() {
        let line = line?;
        // A torn line is passed over: nothing was done on its word.
        let Some(envelope) = Envelope::parse(&line)? else { continue };
        let version = envelope.v;
        // Going on from such a line would give out numbers that are taken.
        if newest.as_ref().is_some_and(|newest: &Envelope| newest.seq < envelope.seq) {
            return Err(FormatError::Corrupt(format!("its last line is older than entry {}", envelope.seq)));
        }
        let envelope = newest.take().unwrap_or(envelope);
        if line.starts_with(CHECKPOINT_START) {
            let mut whole: Value = serde_json::from_str(&line)?;
            return Ok((envelope, version, whole["checkpoint"].take()));
        }
        newest = Some(envelope);
    }
    Err(FormatError::Corrupt("it holds no checkpoint".to_owned()))
}

fn read_part(source: &impl Source, seq: u64) -> Result<Value, FormatError> {
    let missing = || FormatError::Corrupt(format!("entry {seq}, which its state refers to, is missing"));
    let mut fields: serde_json::Map<String, Value> =
        serde_json::from_str(&source.find(seq)?.ok_or_else(missing)?)?;
    fields.remove("part").or_else(|| fields.remove("text")).ok_or_else(missing)
}

fn records(source: &impl Source) -> impl Iterator<Item = Result<Record, FormatError>> {
    source.newest_first().map(|line| Record::parse(&line?)).filter_map(Result::transpose)
}

fn last_long_prompt(source: &impl Source) -> Result<String, FormatError> {
    for record in records(source) {
        if let Event::Sent { text } = record?.event {
            return Ok(text);
        }
    }
    Err(FormatError::Corrupt("the prompt of its last turn is missing".to_owned()))
}

/// Reads back no further than the oldest line that waits.
fn recall(
    source: &impl Source,
    checkpoint: &Checkpoint,
) -> Result<(BTreeMap<u64, String>, Vec<Record>), FormatError> {
    let (taken, accepted) = (checkpoint.inbox.taken, checkpoint.inbox.accepted);
    let waiting = accepted
        .checked_sub(taken)
        .ok_or_else(|| FormatError::Corrupt("more lines were taken than were queued".to_owned()))?;
    let (mut queued, mut recent) = (BTreeMap::new(), Vec::new());
    for record in records(source) {
        let record = record?;
        if let Event::Queued { number, text } = &record.event
            && taken < *number
            && *number <= accepted
        {
            // An older record with the same number was never acknowledged.
            queued.entry(*number).or_insert_with(|| text.clone());
        }
        if recent.len() < RECENT_RECORDS {
            recent.push(record);
        } else if queued.len() as u64 == waiting {
            break;
        }
    }
    recent.reverse();
    Ok((queued, recent))
}
