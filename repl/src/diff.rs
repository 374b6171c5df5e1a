//! Diffs of two texts, for people to read.

use std::time::Duration;

/// After this long, a coarser diff is good enough.
const TIMEOUT: Duration = Duration::from_millis(200);

pub fn unified_diff(path: &str, old: &str, new: &str) -> String {
    let diff = similar::TextDiff::configure().timeout(TIMEOUT).diff_lines(old, new);
    format!("--- {path}\n{}", diff.unified_diff().context_radius(2).missing_newline_hint(false))
}
