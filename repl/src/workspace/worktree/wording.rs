//! A text's lines by their letters and digits alone, so that they are still known after a formatter has been over them.

use fleetsh_shared::text::fingerprint;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    fingerprint: u64,
    pub letters: usize,
}

/// How often each comes.
pub struct Lines {
    counts: BTreeMap<Line, usize>,
    letters: usize,
}

fn split(text: &[u8]) -> impl Iterator<Item = (Line, &[u8])> {
    text.split(|byte| *byte == b'\n').map(|written| {
        let letters: Vec<u8> =
            written.iter().copied().filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii()).collect();
        (Line { fingerprint: fingerprint(&letters), letters: letters.len() }, written.trim_ascii())
    })
}

impl Lines {
    pub fn of(text: &[u8]) -> Self {
        let mut counts: BTreeMap<Line, usize> = BTreeMap::new();
        for (line, _) in split(text) {
            *counts.entry(line).or_default() += 1;
        }
        Self { letters: counts.keys().map(|line| line.letters).sum(), counts }
    }

    /// These lines as `text` writes them.
    pub fn find<'a>(text: &'a [u8], wanted: &BTreeSet<Line>) -> BTreeSet<&'a [u8]> {
        split(text).filter(|(line, _)| wanted.contains(line)).map(|(_, written)| written).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = Line> {
        self.counts.keys().copied()
    }

    /// A line that is repeated counts once.
    pub fn letters(&self) -> usize {
        self.letters
    }

    /// How many more times this has the line than `other` does.
    pub fn excess(&self, other: &Self, line: Line) -> usize {
        let count = |lines: &Self| lines.counts.get(&line).copied().unwrap_or(0);
        count(self).saturating_sub(count(other))
    }

    /// Whether `other` has at least half of this, by letters. An empty text is in no other.
    pub fn is_mostly_in(&self, other: &Self) -> bool {
        let shared = || {
            self.iter().filter(|line| other.counts.contains_key(line)).map(|line| line.letters).sum::<usize>()
        };
        self.letters > 0 && other.letters * 2 >= self.letters && shared() * 2 >= self.letters
    }
}
