//! A unified diff, with each line's number in its file.

use crate::view::paint::{Line, Tone};

#[derive(Default)]
pub struct Hunk {
    /// The next line's number and how many lines are left, in the old file and in the new.
    pub sides: [(usize, usize); 2],
    is_placed: bool,
}

/// A header that ends with a question mark is of a change whose place in the file is not known.
pub fn hunk_of(header: &str) -> Option<Hunk> {
    let mut words = header.strip_prefix("@@ ")?.split(' ');
    let mut side = || {
        let range = words.next()?.get(1..)?;
        let (start, length) = range.split_once(',').unwrap_or((range, "1"));
        Some((start.parse().ok()?, length.parse().ok()?))
    };
    Some(Hunk { sides: [side()?, side()?], is_placed: !header.ends_with('?') })
}

pub fn lines(diff: &str, width: usize) -> Vec<Line> {
    let (mut hunk, mut rows) = (Hunk::default(), Vec::new());
    for line in diff.lines() {
        let is_inside = hunk.sides.iter().any(|(_, left)| *left > 0);
        let (tone, sides) = match line.chars().next() {
            Some('-') if is_inside => (Tone::Bad, 0..1),
            Some('+') if is_inside => (Tone::Good, 1..2),
            Some(' ') | None if is_inside => (Tone::Faint, 0..2),
            _ => {
                match (hunk_of(line), line.strip_prefix("--- ")) {
                    (Some(next), _) => {
                        rows.extend(
                            rows.last().is_some_and(|(_, tone, _)| *tone != Tone::Strong).then_some((
                                None,
                                Tone::Faint,
                                "⋮",
                            )),
                        );
                        hunk = next;
                    }
                    (_, Some(path)) => rows.push((None, Tone::Strong, path)),
                    _ => rows.push((None, Tone::Plain, line)),
                }
                continue;
            }
        };
        rows.push((hunk.is_placed.then_some(hunk.sides[sides.end - 1].0), tone, line));
        for (number, left) in &mut hunk.sides[sides] {
            (*number, *left) = (number.saturating_add(1), left.saturating_sub(1));
        }
    }
    // The call or the request names a single file.
    if rows.iter().filter(|(_, tone, _)| *tone == Tone::Strong).count() == 1 {
        rows.retain(|(_, tone, _)| *tone != Tone::Strong);
    }
    let digits =
        rows.iter().filter_map(|(number, ..)| *number).max().map_or(0, |most| most.to_string().len() + 1);
    let draw = |(number, tone, text): (Option<usize>, Tone, &str)| {
        let gutters = [number.map_or(String::new(), |number| format!("{number} "))]
            .into_iter()
            .chain(std::iter::repeat(String::new()));
        let parts = Line::new(tone, text).broken(width.saturating_sub(digits));
        parts
            .into_iter()
            .zip(gutters)
            .map(move |(part, gutter)| Line::new(Tone::Faint, format!("{gutter:>digits$}")).then(part))
    };
    rows.into_iter().flat_map(draw).collect()
}
