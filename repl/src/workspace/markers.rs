//! Conflict markers that a change would bring to a branch.

use super::{
    objects::{self, Scratch},
    tree::{Change, is_plain_file},
};
use anyhow::Result;
use fleetsh_shared::format::{delivery::SIDE_SUFFIX, workspace::Blob};
use std::path::PathBuf;

const MAX_SEARCHED_BYTES: u64 = 16 << 20;

/// A line of seven `=` also underlines a heading, so it counts only in a file that has been in conflict.
fn count(text: &[u8], was_in_conflict: bool) -> usize {
    let is_marker = |line: &&[u8]| match line.trim_ascii_end().split_at_checked(7) {
        Some((b"<<<<<<<" | b">>>>>>>" | b"|||||||", [] | [b' ', ..])) => true,
        Some((b"=======", [])) => was_in_conflict,
        _ => false,
    };
    if text.contains(&0) { 0 } else { text.split(|byte| *byte == b'\n').filter(is_marker).count() }
}

/// The files that have more markers after their change than before, or are one side of a conflict.
pub fn gained(scratch: &Scratch, changes: &[Change], conflicted: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let kept = changes.iter().filter(|change| change.after.is_some());
    let ids: Vec<&str> =
        kept.flat_map(Change::blobs).filter(|it| is_plain_file(it)).map(|it| &*it.id).collect();
    let texts = objects::read_blobs(&scratch.git, objects::small(&scratch.git, &ids, MAX_SEARCHED_BYTES)?)?;
    let has_gained = |change: &&Change| {
        let markers = |blob: &Option<Blob>| {
            let text = blob.as_ref().and_then(|blob| texts.get(&blob.id));
            text.map_or(0, |text| count(text, conflicted.contains(&change.path)))
        };
        let is_a_side = change.after.is_some()
            && change.path.as_os_str().as_encoded_bytes().ends_with(SIDE_SUFFIX.as_bytes());
        is_a_side || markers(&change.after) > markers(&change.before)
    };
    Ok(changes.iter().filter(has_gained).map(|change| change.path.clone()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markers_are_told_from_underlines_and_arrows() {
        assert_eq!(count(b"<<<<<<< ours\r\na\r\n=======\r\nb\r\n>>>>>>> theirs\r\n", true), 3);
        assert_eq!(count(b"Heading\n=======\n>>>>>>>>>> quoted\n <<<<<<< indented\n", false), 0);
    }
}
