//! Turning a step of the engine into lines.

use super::{CHECKPOINT_START, Envelope, Record};
use crate::{
    format::{VERSION, checkpoint::Checkpoint, parts::Parts},
    model::{Event, Time},
};
use serde_json::Value;

/// Knows what the journal already holds, so that nothing is written twice.
#[derive(Debug, Default)]
pub struct Writer {
    seq: u64,
    last_checkpoint: Value,
    parts: Parts,
}

/// The lines of one step, to be stored whole or not at all.
#[derive(Debug)]
pub struct Batch {
    pub text: String,
    checkpoint: Value,
    parts: Parts,
}

/// The text of a record that a checkpoint may refer to.
fn referable_text(record: &Record) -> Option<&str> {
    match &record.event {
        Event::Prompt { text, .. } => Some(text),
        _ => None,
    }
}

/// The envelope's fields, in their order and without braces.
fn fields(seq: u64, at: Time, key: Option<&str>) -> String {
    let envelope = Envelope { v: VERSION, seq, at, key: key.map(str::to_owned) };
    let json = serde_json::to_string(&envelope).unwrap_or_default();
    json.trim_matches(['{', '}']).to_owned()
}

impl Writer {
    pub(super) fn after(seq: u64, last_checkpoint: Value, parts: Parts) -> Self {
        Self { seq, last_checkpoint, parts }
    }

    /// A number is never given twice, even if its line then cannot be stored: a client may have seen it.
    pub fn number(&mut self, events: Vec<Event>, at: Time) -> Vec<Record> {
        let record = |event| {
            self.seq += 1;
            Record { v: VERSION, seq: self.seq, at, event }
        };
        events.into_iter().map(record).collect()
    }

    /// The key goes on the checkpoint, so that a client's line is known exactly when its effect is.
    pub fn encode(
        &mut self,
        records: &[Record],
        state: &Checkpoint,
        key: Option<&str>,
        at: Time,
    ) -> serde_json::Result<Batch> {
        let mut text = String::new();
        for record in records {
            text += &serde_json::to_string(record)?;
            text.push('\n');
        }
        let (mut checkpoint, mut parts) = (serde_json::to_value(state)?, Parts::default());
        parts.extract(&mut checkpoint, &mut |part| {
            let in_record =
                || records.iter().find(|it| part.is_string() && referable_text(it) == part.as_str());
            self.parts.find(part).or_else(|| in_record().map(|record| record.seq)).unwrap_or_else(|| {
                self.seq += 1;
                text += &format!("{{{},\"part\":{part}}}\n", fields(self.seq, at, None));
                self.seq
            })
        });
        if checkpoint != self.last_checkpoint || key.is_some() {
            self.seq += 1;
            text += &format!("{CHECKPOINT_START}{checkpoint},{}}}\n", fields(self.seq, at, key));
        }
        Ok(Batch { text, checkpoint, parts })
    }

    /// Notes that the batch has been stored.
    pub fn commit(&mut self, batch: Batch) {
        self.last_checkpoint = batch.checkpoint;
        self.parts = batch.parts;
    }
}
