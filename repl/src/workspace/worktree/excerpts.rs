//! Telling a part of a file of the user's in another file, as when the agent has split a module.

use super::wording::{Part, TRIVIAL, Unit, Wording};
use fleetsh_shared::verify::guard::renames;
use std::collections::BTreeSet;

/// So many letters of a file's lines do not come together in another by chance.
const PASSAGE_LETTERS: usize = 60;
const KEY_LETTERS: usize = 12;
/// How often a key turns from letters to digits or back. A name such as `sha256WithRsa` does so less often.
const KEY_TURNS: usize = 4;

/// What the user has added to a file, and what lies around it. Imports are left out, since a package's files share them.
pub struct Addition {
    lines: BTreeSet<Part>,
    words: BTreeSet<Part>,
    /// Lines that follow each other, one at least of which is in `lines`.
    neighbours: BTreeSet<[Part; 2]>,
    committed: BTreeSet<Part>,
}

/// What a change brings to a file of the work.
pub struct Gain {
    lines: BTreeSet<Part>,
    words: BTreeSet<Part>,
    neighbours: Vec<[Part; 2]>,
    /// Words that look like a password or a token.
    keys: Vec<Part>,
}

fn is_import(line: &[u8]) -> bool {
    str::from_utf8(line).is_ok_and(renames::is_import)
        && !Unit::Word.split(line).any(|(_, word)| is_key(word))
}

fn is_key(word: &[u8]) -> bool {
    let turns = word.array_windows().filter(|[one, next]| one.is_ascii_digit() != next.is_ascii_digit());
    word.is_ascii() && word.len() >= KEY_LETTERS && turns.count() >= KEY_TURNS
}

/// Those that are not trivial, and that `after` has more of than `before`.
fn gained(unit: Unit, [before, after]: [&[u8]; 2]) -> impl Iterator<Item = (Part, &[u8])> {
    let [old, new] = [before, after].map(|text| Wording::of(text, unit));
    unit.split(after).filter(move |(part, _)| part.letters > TRIVIAL && new.excess(&old, *part) > 0)
}

fn neighbours(text: &[u8]) -> impl Iterator<Item = [Part; 2]> {
    let lines = Unit::Line.split(text).map(|(line, _)| line).filter(|line| line.letters > TRIVIAL);
    let mut previous = None;
    lines.filter_map(move |line| Some([previous.replace(line)?, line]))
}

impl Gain {
    pub fn of(versions: [&[u8]; 2]) -> Self {
        let lines: BTreeSet<Part> = gained(Unit::Line, versions).map(|(line, _)| line).collect();
        let (mut words, mut keys) = (BTreeSet::new(), Vec::new());
        for (word, written) in gained(Unit::Word, versions) {
            if words.insert(word) && is_key(written) {
                keys.push(word);
            }
        }
        let neighbours =
            neighbours(versions[1]).filter(|pair| pair.iter().all(|line| lines.contains(line))).collect();
        Self { lines, words, neighbours, keys }
    }
}

impl Addition {
    pub fn of(versions @ [before, after]: [&[u8]; 2]) -> Self {
        let old_words = Wording::of(before, Unit::Word);
        let (mut lines, mut words) = (BTreeSet::new(), BTreeSet::new());
        for (line, written) in gained(Unit::Line, versions).filter(|(_, written)| !is_import(written)) {
            lines.insert(line);
            words
                .extend(Unit::Word.split(written).map(|(word, _)| word).filter(|word| !old_words.has(*word)));
        }
        let neighbours =
            neighbours(after).filter(|pair| pair.iter().any(|line| lines.contains(line))).collect();
        let committed = gained(Unit::Line, [&[], before]).filter(|(_, written)| !is_import(written));
        Self { committed: committed.map(|(line, _)| line).collect(), lines, words, neighbours }
    }

    /// The user's lines that were moved, or came with the committed code around them. Any others the agent may have
    /// chosen, as from a plan. `is_gone` tells that the user's file has left the worktree, and `has_left` that a line has left it.
    pub fn lines_in(&self, gain: &Gain, is_gone: bool, has_left: impl Fn(Part) -> bool) -> BTreeSet<Part> {
        let is_passage = |pair: &[Part; 2]| {
            self.neighbours.contains(pair) && (is_gone || pair.iter().any(|line| !self.lines.contains(line)))
        };
        let mut lines: BTreeSet<Part> = self.lines.intersection(&gain.lines).copied().collect();
        if !lines.is_empty() && !gain.neighbours.iter().any(is_passage) {
            lines.retain(|line| has_left(*line));
        }
        lines
    }

    /// The user's keys, and any words of theirs that came with a passage of their file. Words outlast edits to their line.
    pub fn words_in(&self, gain: &Gain) -> BTreeSet<Part> {
        let copied: usize = self.committed.intersection(&gain.lines).map(|line| line.letters).sum();
        if copied >= PASSAGE_LETTERS {
            return self.words.intersection(&gain.words).copied().collect();
        }
        gain.keys.iter().copied().filter(|key| self.words.contains(key)).collect()
    }
}
