//! Which of the user's changes to a text an agent's copy still has.

use super::wording::is_letter;
use crate::workspace::lines::{Hunk, hunks, lines};
use std::collections::HashSet;

/// How the changes may have gone without the agent meaning to edit them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    None,
    /// All at once. Other text in their place is then not taken for an edit of them.
    Wiped,
    /// Commit by commit, so that any one line may be missing.
    Unpicked,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Fate {
    Kept,
    /// The agent has moved it, or has something else in its place: an edit of it, or of the text that was there before it.
    Replaced,
    Vanished,
}

/// Which lines of `old` these changes to it leave.
fn intact(old: &[&[u8]], changes: &[Hunk]) -> Vec<bool> {
    let mut is_intact = vec![true; old.len()];
    for (replaced, _) in changes {
        is_intact[replaced.clone()].fill(false);
    }
    is_intact
}

/// Anyone may write a blank line or a bracket, so those say nothing of whose a text is.
pub fn has_words(line: &[u8]) -> bool {
    line.iter().any(is_letter)
}

/// `base`, with those of the changes from it to `carried` that `now` has or was written over.
/// What differs between the result and `now` is then the agent's own doing.
pub fn surviving(base: &[u8], carried: &[u8], now: &[u8], doubt: Doubt) -> Vec<u8> {
    let (base, carried, now) = (lines(base), lines(carried), lines(now));
    let (users, agents) = (hunks(&base, &carried), hunks(&base, &now));
    let (is_intact, is_in_base_and_now) = (intact(&carried, &hunks(&carried, &now)), intact(&base, &agents));
    let written: HashSet<&[u8]> = agents.iter().flat_map(|(_, new)| &now[new.clone()]).copied().collect();
    let fate = |(old, new): &Hunk| {
        let near = || agents.iter().filter(|(theirs, _)| theirs.start <= old.end && old.start <= theirs.end);
        let weight = |at: usize| carried[at].trim_ascii().len() + 1;
        let all: usize = new.clone().map(weight).sum();
        let intact: usize = new.clone().filter(|at| is_intact[*at]).map(weight).sum();
        let anywhere: usize = new
            .clone()
            .filter(|at| has_words(carried[*at]) && written.contains(carried[*at]))
            .map(weight)
            .sum();
        let is_overwritten = |(theirs, written): &Hunk| match old.is_empty() {
            true => written.len() > theirs.len(),
            false => theirs.start < old.end && old.start < theirs.end,
        };
        let is_still_deleted =
            || new.is_empty() && near().any(|(theirs, written)| theirs == old && written.is_empty());
        match near().next() {
            Some(_) if intact * 2 > all || is_still_deleted() => Fate::Kept,
            Some(_) if near().any(is_overwritten) => Fate::Replaced,
            _ if anywhere * 2 > all => Fate::Replaced,
            _ => Fate::Vanished,
        }
    };
    let fates: Vec<Fate> = users.iter().map(fate).collect();
    let is_doubtful = doubt != Doubt::None || fates.contains(&Fate::Vanished);
    let (mut text, mut at) = (Vec::new(), 0);
    for ((old, new), fate) in users.into_iter().zip(fates) {
        if fate == Fate::Kept || (fate == Fate::Replaced && !is_doubtful) {
            let new = new.filter(|at| doubt != Doubt::Unpicked || is_intact[*at]).map(|at| &carried[at]);
            text.extend(base[at..old.start].iter().chain(new).copied().flatten());
            at = old.end;
        } else if new.clone().any(|at| is_intact[at] && has_words(carried[at])) {
            // The lines that are left are still the user's. Those that are gone may have been wiped.
            let unchanged = old.clone().filter(|at| is_in_base_and_now[*at]).map(|at| &base[at]);
            let left = new.filter(|at| is_intact[*at]).map(|at| &carried[at]);
            text.extend(base[at..old.start].iter().chain(unchanged).chain(left).copied().flatten());
            at = old.end;
        }
    }
    text.extend(base[at..].iter().copied().flatten());
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a line.
    fn survives(base: &str, carried: &str, now: &str, doubt: Doubt) -> String {
        let text = |letters: &str| letters.bytes().flat_map(|letter| [letter, b'\n']).collect::<Vec<u8>>();
        String::from_utf8(surviving(&text(base), &text(carried), &text(now), doubt))
            .unwrap()
            .replace('\n', "")
    }

    #[test]
    fn a_change_counts_only_while_the_agent_has_it_or_has_edited_it() {
        for (carried, now, doubt, expected) in [
            ("aUcde", "aUcdX", Doubt::Wiped, "aUcde"),
            ("aUcde", "abcdX", Doubt::None, "abcde"),
            ("aUcde", "aXcde", Doubt::None, "aUcde"),
            ("aUcde", "aXcde", Doubt::Wiped, "abcde"),
            ("aUcde", "abXde", Doubt::None, "abcde"),
            ("abcdeU", "abcdeX", Doubt::Wiped, "abcde"),
            ("abcdeU", "abcdX", Doubt::None, "abcde"),
            ("abcdeU", "abcdeUX", Doubt::Wiped, "abcdeU"),
            ("abcdeUVW", "abcdeUXW", Doubt::Wiped, "abcdeUVW"),
            ("abcdeUVW", "abcdeUW", Doubt::Unpicked, "abcdeUW"),
            ("abcdeUVW", "abcdeUXY", Doubt::Wiped, "abcdeU"),
            ("aUVWcde", "aUXYcde", Doubt::Wiped, "aUcde"),
            ("aUVWcde", "abUXYcde", Doubt::Wiped, "abUcde"),
            ("abcde}VW", "abcde}XY", Doubt::Wiped, "abcde"),
            ("abcdeU", "Uabcde", Doubt::None, "abcdeU"),
            ("abcdeU", "Uabcde", Doubt::Wiped, "abcde"),
            ("abcde}", "}abcde", Doubt::None, "abcde"),
            ("acde", "acdX", Doubt::Wiped, "acde"),
            ("acde", "abcdX", Doubt::None, "abcde"),
            ("UbcdV", "abcdX", Doubt::None, "abcde"),
            ("UbcdV", "UbcdX", Doubt::None, "UbcdV"),
        ] {
            assert_eq!(survives("abcde", carried, now, doubt), expected, "{carried} {now} {doubt:?}");
        }
    }
}
