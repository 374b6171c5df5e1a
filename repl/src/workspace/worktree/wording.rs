//! A text's lines by their letters and digits alone, so that they are still known after a formatter has been over them.

use fleetsh_shared::text::fingerprint;
use std::collections::{BTreeMap, BTreeSet};

const LONG_LINE_BYTES: usize = 300;
/// On average.
const BYTES_IN_A_PIECE: u16 = 61;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    fingerprint: u64,
    pub letters: usize,
}

/// How often each comes.
pub struct Lines {
    counts: BTreeMap<Line, usize>,
    /// A line that is repeated counts once.
    letters: usize,
}

pub fn is_letter(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii()
}

/// One edit would hide all of a long line, as of JSON or a binary file, so it is cut in pieces. The bytes decide where,
/// and so an edit moves no later cut.
fn pieces(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut recent: u16 = 0;
    line.split_inclusive(move |byte| {
        recent = (recent << 2).wrapping_add(u16::from(*byte) * 251);
        line.len() > LONG_LINE_BYTES && recent.is_multiple_of(BYTES_IN_A_PIECE)
    })
}

fn split(text: &[u8]) -> impl Iterator<Item = (Line, &[u8])> {
    text.split(|byte| *byte == b'\n').flat_map(pieces).map(|written| {
        let letters: Vec<u8> = written.iter().copied().filter(is_letter).collect();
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
