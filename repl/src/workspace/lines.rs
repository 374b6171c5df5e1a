//! Comparing and combining texts line by line, where git's merge would call neighbouring changes a conflict.

use similar::{Algorithm, DiffTag, capture_diff_slices};
use std::ops::Range;

/// Lines of the old text, and the lines of the new one that replace them.
pub type Hunk = (Range<usize>, Range<usize>);

/// Lines of a text, and what is to stand in their place.
type Edit<'a> = (Range<usize>, &'a [&'a [u8]]);

pub fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').collect()
}

pub fn hunks(old: &[&[u8]], new: &[&[u8]]) -> Vec<Hunk> {
    let mut hunks: Vec<Hunk> = Vec::new();
    let (mut old_at, mut new_at) = (0, 0);
    for op in capture_diff_slices(Algorithm::Patience, old, new) {
        let (old, new) = (old_at..old_at + op.old_range().len(), new_at..new_at + op.new_range().len());
        (old_at, new_at) = (old.end, new.end);
        match hunks.last_mut() {
            _ if op.tag() == DiffTag::Equal => {}
            Some(last) if last.0.end == old.start && last.1.end == new.start => {
                (last.0.end, last.1.end) = (old.end, new.end)
            }
            _ => hunks.push((old, new)),
        }
    }
    hunks
}

fn edits<'a>(old: &[&[u8]], new: &'a [&'a [u8]]) -> Vec<Edit<'a>> {
    hunks(old, new).into_iter().map(|(replaced, written)| (replaced, &new[written])).collect()
}

fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start < other.end && other.start < one.end
}

/// None of the edits may overlap. Insertions at one place keep their order.
fn edited(base: &[&[u8]], mut edits: Vec<Edit>) -> Vec<u8> {
    edits.sort_by_key(|(replaced, _)| (replaced.start, replaced.end));
    let (mut text, mut at) = (Vec::new(), 0);
    for (replaced, written) in edits {
        text.extend(base[at..replaced.start].iter().chain(written).copied().flatten());
        at = replaced.end;
    }
    text.extend(base[at..].iter().copied().flatten());
    text
}

/// `base` with the changes of both sides. Where they overlap, it has those of `first`.
pub fn blend(base: &[u8], first: &[u8], second: &[u8]) -> Vec<u8> {
    let (base, first, second) = (lines(base), lines(first), lines(second));
    let (firm, mut yielding) = (edits(&base, &first), edits(&base, &second));
    yielding.retain(|(own, _)| !firm.iter().any(|(other, _)| overlap(own, other)));
    edited(&base, [firm, yielding].concat())
}

/// `new`, with the endings that `old` has for the lines that the two have in common.
pub fn with_endings_of(old: &[u8], new: &[u8]) -> Vec<u8> {
    let (old, new) = (lines(old), lines(new));
    let [bare_old, bare_new] =
        [&old, &new].map(|text| text.iter().map(|line| with_ending(line, b"\n")).collect::<Vec<_>>());
    let [bare_old, bare_new] =
        [&bare_old, &bare_new].map(|text| text.iter().map(Vec::as_slice).collect::<Vec<_>>());
    edited(
        &old,
        hunks(&bare_old, &bare_new)
            .into_iter()
            .map(|(replaced, written)| (replaced, &new[written]))
            .collect(),
    )
}

/// It goes by the first line.
pub fn ending_of(text: &[u8]) -> &'static [u8] {
    let first = text.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
    if first.ends_with(b"\r\n") { b"\r\n" } else { b"\n" }
}

pub fn with_ending(text: &[u8], ending: &[u8]) -> Vec<u8> {
    let convert = |line: &[u8]| match line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")) {
        Some(bare) => [bare, ending].concat(),
        None => line.to_vec(),
    };
    lines(text).into_iter().flat_map(convert).collect()
}

/// `own`, less the lines of `base` that `branch` has replaced or removed, and that `own` has only added lines beside.
pub fn without_replaced(base: &[u8], branch: &[u8], own: &[u8]) -> Vec<u8> {
    let (base, branch, own) = (lines(base), lines(branch), lines(own));
    let own = edits(&base, &own);
    let is_only_added_to = |gone: &Range<usize>| {
        let mut near =
            own.iter().map(|(it, _)| it).filter(|it| it.start <= gone.end && gone.start <= it.end).peekable();
        near.peek().is_some() && near.all(|it| it.is_empty() && !overlap(it, gone))
    };
    let gone = hunks(&base, &branch).into_iter().map(|(replaced, _)| replaced);
    let removals: Vec<Edit> = gone.filter(is_only_added_to).map(|it| (it, &[][..])).collect();
    edited(&base, [own, removals].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a line.
    fn text(letters: &str) -> Vec<u8> {
        letters.bytes().flat_map(|letter| [letter, b'\n']).collect()
    }

    #[test]
    fn neighbouring_changes_blend_and_the_first_side_wins_an_overlap() {
        for (first, second, expected) in [
            ("abUc", "abXc", "abUXc"),
            ("abUc", "ab", "abU"),
            ("aUc", "abX", "aUX"),
            ("aUc", "aXc", "aUc"),
            ("abUc", "a", "abUc"),
        ] {
            assert_eq!(blend(&text("abc"), &text(first), &text(second)), text(expected), "{first} {second}");
        }
    }

    #[test]
    fn a_replaced_line_goes_only_from_a_side_that_has_just_added_beside_it() {
        for (branch, own, expected) in [
            ("ab", "abcX", "abX"),
            ("aUc", "aXbc", "aXc"),
            ("ab", "abX", "abX"),
            ("a", "abXc", "abXc"),
            ("ab", "aXc", "aXc"),
            ("ab", "Xabc", "Xabc"),
        ] {
            assert_eq!(
                without_replaced(&text("abc"), &text(branch), &text(own)),
                text(expected),
                "{branch} {own}"
            );
        }
    }
}
