//! Lines that wait for their turn. Their text lives in the journal, so a checkpoint stays small.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const MAX_QUEUED: usize = 10_000;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Inbox {
    accepted: u64,
    taken: u64,
    #[serde(skip)]
    lines: BTreeMap<u64, String>,
}

impl Inbox {
    pub fn len(&self) -> usize {
        (self.accepted - self.taken) as usize
    }

    pub fn push(&mut self, text: String) -> u64 {
        self.accepted += 1;
        self.lines.insert(self.accepted, text);
        self.accepted
    }

    pub fn front(&self) -> Option<&str> {
        self.lines.values().next().map(String::as_str)
    }

    pub fn pop(&mut self) {
        self.taken = self.lines.pop_first().map_or(self.accepted, |(number, _)| number);
    }

    /// Records come newest first. An older one with the same number was never acknowledged.
    pub fn recall(&mut self, number: u64, text: &str) {
        if (self.taken + 1..=self.accepted).contains(&number) {
            self.lines.entry(number).or_insert_with(|| text.to_owned());
        }
    }

    pub fn is_whole(&self) -> bool {
        self.lines.len() == self.len()
    }
}
