//! A text's lines or words by their letters and digits alone, so that they are still known after a formatter has been over them.

use fleetsh_shared::text::fingerprint;
use std::collections::{BTreeMap, BTreeSet};

/// An agent may well write a file of this many bytes, such as `{}`, or a line of this many letters, by itself.
pub const TRIVIAL: usize = 4;
/// In letters.
const SHORT_TEXT: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Line,
    /// Words are what is left once lines have been joined or broken, or each has been edited.
    Word,
}

/// A line or a word.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Part {
    fingerprint: u64,
    pub letters: usize,
}

/// How often each part comes.
pub struct Wording {
    counts: BTreeMap<Part, usize>,
    /// A part that is repeated counts once.
    letters: usize,
}

pub fn is_letter(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii()
}

impl Unit {
    /// Each part, and how the text writes it.
    pub fn split(self, text: &[u8]) -> impl Iterator<Item = (Part, &[u8])> {
        let is_end = move |byte: &u8| if self == Self::Line { *byte == b'\n' } else { !is_letter(byte) };
        text.split(is_end).map(|written| {
            let letters: Vec<u8> =
                written.iter().copied().filter(is_letter).map(|it| it.to_ascii_lowercase()).collect();
            (Part { fingerprint: fingerprint(&letters), letters: letters.len() }, written.trim_ascii())
        })
    }

    /// These parts as `text` writes them.
    pub fn find<'a>(self, text: &'a [u8], wanted: &BTreeSet<Part>) -> BTreeMap<Part, &'a [u8]> {
        self.split(text).filter(|(part, _)| wanted.contains(part)).collect()
    }
}

impl Wording {
    pub fn of(text: &[u8], unit: Unit) -> Self {
        let mut counts: BTreeMap<Part, usize> = BTreeMap::new();
        for (part, _) in unit.split(text) {
            *counts.entry(part).or_default() += 1;
        }
        Self { letters: counts.keys().map(|part| part.letters).sum(), counts }
    }

    pub fn iter(&self) -> impl Iterator<Item = Part> {
        self.counts.keys().copied()
    }

    pub fn has(&self, part: Part) -> bool {
        self.counts.contains_key(&part)
    }

    /// How many more times this has the part than `other` does.
    pub fn excess(&self, other: &Self, part: Part) -> usize {
        let count = |wording: &Self| wording.counts.get(&part).copied().unwrap_or(0);
        count(self).saturating_sub(count(other))
    }

    /// Whether `other` has so many of this one's letters. An empty text is in no other.
    fn has_letters_in(&self, other: &Self, needed: usize) -> bool {
        let spend = |spare: usize, part: Part| {
            if other.has(part) { Some(spare) } else { spare.checked_sub(part.letters) }
        };
        needed > 0
            && self.letters.min(other.letters) >= needed
            && self.iter().try_fold(self.letters - needed, spend).is_some()
    }

    /// Whether `other` has half of this, by letters.
    pub fn is_mostly_in(&self, other: &Self) -> bool {
        self.has_letters_in(other, self.letters.div_ceil(2))
    }

    /// The same, but three quarters of a short text, since half of that may be what every such file has.
    pub fn is_surely_in(&self, other: &Self) -> bool {
        let quarters = if self.letters < SHORT_TEXT { 3 } else { 2 };
        self.has_letters_in(other, (self.letters * quarters).div_ceil(4))
    }

    /// Whether each has three quarters of the other. Texts on one subject share many words, so half would not do.
    pub fn is_much_like(&self, other: &Self) -> bool {
        self.has_letters_in(other, (self.letters.max(other.letters) * 3).div_ceil(4))
    }
}
