//! Carrying a Jupyter notebook's outputs over cell by cell. Cells look so alike that a comparison of lines would give one
//! cell's outputs to another.
//!
//! It reads the layout that Jupyter writes, so that all else stays byte for byte.

use super::lines::{blend, hunks, lines};
use memchr::memmem::find;

/// What stands before the cells, each cell, and what follows them.
fn parts(text: &[u8]) -> Vec<Vec<u8>> {
    let is_within_part = |_: &&[u8], next: &&[u8]| !matches!(next.trim_ascii_end(), b"  {" | b" ],");
    lines(text).chunk_by(is_within_part).map(<[&[u8]]>::concat).collect()
}

/// By which a part is known. A comma follows every cell but the last.
fn source_of(part: &[u8]) -> &[u8] {
    let source = part[find(part, b"\n   \"source\":").unwrap_or(0)..].trim_ascii_end();
    source.strip_suffix(b",").unwrap_or(source)
}

/// For each new part, the old one that it was. One that has been edited is known by its place.
fn origins(old: &[&[u8]], new: &[&[u8]]) -> Vec<Option<usize>> {
    let mut origins: Vec<Option<usize>> = Vec::new();
    for source in new {
        origins.push((0..old.len()).find(|at| old[*at] == *source && !origins.contains(&Some(*at))));
    }
    for (replaced, written) in hunks(old, new) {
        let replaced: Vec<usize> = replaced.filter(|at| !origins.contains(&Some(*at))).collect();
        let written: Vec<usize> = written.filter(|at| origins[*at].is_none()).collect();
        if replaced.len() == written.len() {
            written.into_iter().zip(replaced).for_each(|(at, origin)| origins[at] = Some(origin));
        }
    }
    origins
}

/// `new`, with what `present` has beyond `stripped`. `None` if some outputs would have no cell.
pub fn carry_outputs(stripped: &[u8], present: &[u8], new: &[u8]) -> Option<Vec<u8>> {
    let (stripped, present, new) = (parts(stripped), parts(present), parts(new));
    let [old_sources, new_sources] =
        [&stripped, &new].map(|parts| Vec::from_iter(parts.iter().map(|it| source_of(it))));
    let origins = origins(&old_sources, &new_sources);
    let is_lost =
        |at: usize| !origins.contains(&Some(at)) && find(&present[at], b"\"output_type\"").is_some();
    if present.len() != stripped.len() || (0..present.len()).any(is_lost) {
        return None;
    }
    let carried = |(part, origin): (&Vec<u8>, &Option<usize>)| {
        origin.map_or_else(|| part.clone(), |at| blend(&stripped[at], &present[at], part))
    };
    Some(new.iter().zip(&origins).flat_map(carried).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is a cell: a letter for its source, and then its output.
    fn notebook(cells: &str) -> Vec<u8> {
        let cell = |cell: &str| {
            let (source, output) = cell.split_at(1);
            let output = if output.is_empty() {
                String::new()
            } else {
                format!("\n    {{\"output_type\": \"{output}\"}}\n   ")
            };
            format!("  {{\n   \"outputs\": [{output}],\n   \"source\": [\n    \"{source}\"\n   ]\n  }}")
        };
        let cells: Vec<String> = cells.split(' ').map(cell).collect();
        format!("{{\n \"cells\": [\n{}\n ],\n \"nbformat\": 4\n}}\n", cells.join(",\n")).into_bytes()
    }

    #[test]
    fn outputs_stay_with_their_cells() {
        for (new, expected) in [
            ("a x b c", Some("a1 x b2 c")),
            ("x a b c x", Some("x a1 b2 c x")),
            ("c b a", Some("c b2 a1")),
            ("a x c", Some("a1 x2 c")),
            ("a b", Some("a1 b2")),
            ("a c", None),
            ("a x y c", None),
        ] {
            let carried = carry_outputs(&notebook("a b c"), &notebook("a1 b2 c"), &notebook(new));
            assert_eq!(carried, expected.map(notebook), "{new}");
        }
    }
}
