//! Diffs of two texts, for people to read.

use std::{path::Path, time::Duration};

/// After this long, a coarser diff is good enough.
const TIMEOUT: Duration = Duration::from_millis(200);
const MAX_FILE_BYTES: u64 = 4 << 20;

pub fn unified_diff(path: &str, old: &str, new: &str) -> String {
    let diff = similar::TextDiff::configure().timeout(TIMEOUT).diff_lines(old, new);
    format!("--- {path}\n{}", diff.unified_diff().context_radius(2).missing_newline_hint(false))
}

/// As agents see it, with no carriage returns.
pub fn text_of_file(path: &str) -> Option<String> {
    let is_small_file = Path::new(path).metadata().is_ok_and(|it| it.is_file() && it.len() < MAX_FILE_BYTES);
    Some(is_small_file.then(|| std::fs::read_to_string(path))?.ok()?.replace("\r\n", "\n"))
}

/// A change to part of a file, which may have been made already. The file gives it its line numbers.
pub fn edit_diff(path: &str, old: &str, new: &str) -> String {
    let file = text_of_file(path).unwrap_or_default();
    let has_once = |part: &str| !part.is_empty() && file.matches(part).count() == 1;
    let is_made = has_once(new) && (new.contains(old) || !file.contains(old));
    if old.is_empty() || (new.is_empty() && file.is_empty()) {
        unified_diff(path, old, new)
    } else if is_made {
        unified_diff(path, &file.replacen(new, old, 1), &file)
    } else if has_once(old) {
        unified_diff(path, &file, &file.replacen(old, new, 1))
    } else {
        let mark = |line: &str| format!("{line}{}\n", if line.starts_with("@@ ") { " ?" } else { "" });
        unified_diff(path, old, new).lines().map(mark).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_has_the_same_lines_before_and_after_it_is_made_and_claims_none_that_it_lacks() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let diff = |text: &str, new| {
            std::fs::write(&file, text).unwrap();
            edit_diff(file.path().to_str().unwrap(), "e\n", new).split_once('\n').unwrap().1.to_owned()
        };
        let grown = "@@ -4,2 +4,3 @@\n d\n e\n+f\n";
        assert_eq!(
            [diff("a\nb\nc\nd\ne\n", "e\nf\n"), diff("a\r\nb\r\nc\r\nd\r\ne\r\nf\r\n", "e\nf\n")],
            [grown; 2]
        );
        assert_eq!(diff("f\nf\n", "f\n"), "@@ -1 +1 @@ ?\n-e\n+f\n");
    }
}
