//! Making text from users and agents safe to show, and making it fit.

pub mod mention;

use std::hash::Hasher;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Text with no escape sequences, control characters or direction overrides. Newlines stay.
pub fn plain(text: &str) -> String {
    let hides_or_moves = |c: char| {
        (c.is_control() && c != '\n')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
    };
    if !text.contains(hides_or_moves) {
        return text.to_owned();
    }
    // Line by line, so that a sequence that never ends cannot swallow the lines after it.
    let lines: Vec<String> =
        text.split('\n').map(|line| strip_ansi_escapes::strip_str(line.replace('\t', "    "))).collect();
    lines.join("\n").replace(hides_or_moves, "")
}

/// Text that a person is asked to approve: nothing in it is dropped, and nothing can hide the rest.
pub fn spelled_out(text: &str) -> String {
    let spell = |c: char| match c {
        '\n' | '\t' => c.to_string(),
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => c.escape_unicode().to_string(),
        _ if c.is_control() => c.escape_default().to_string(),
        _ => c.to_string(),
    };
    text.replace("\r\n", "\n").chars().map(spell).collect()
}

/// A line that redraws itself, as it ends up.
pub fn last_version(line: &str) -> &str {
    line.trim_end_matches(['\r', '\n']).rsplit('\r').next().unwrap_or_default()
}

pub fn one_line(text: &str) -> String {
    plain(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The first word, and the rest with its leading space removed.
pub fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    let (word, rest) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
    (word, rest.trim_start())
}

pub fn head(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(bytes.saturating_sub('…'.len_utf8()))])
}

pub fn tail(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!("…{}", &text[text.ceil_char_boundary(text.len() - bytes.saturating_sub('…'.len_utf8()))..])
}

pub fn last_lines(text: &str, count: usize) -> Vec<&str> {
    let mut lines: Vec<&str> = text.trim_end().lines().rev().take(count).collect();
    lines.reverse();
    lines
}

/// Cuts one line to `width` columns.
pub fn fit(line: &str, width: usize) -> String {
    if line.width() <= width {
        return line.to_owned();
    }
    let mut used = 1;
    let fits = |grapheme: &&str| {
        used += grapheme.width();
        used <= width
    };
    let kept: String = line.graphemes(true).take_while(fits).collect();
    if width == 0 { kept } else { kept + "…" }
}

/// Cuts or pads one line to exactly `width` columns.
pub fn cell(line: &str, width: usize) -> String {
    let fitted = fit(line, width);
    let padding = " ".repeat(width.saturating_sub(fitted.width()));
    fitted + &padding
}

pub fn wrap(text: &str, width: usize) -> Vec<String> {
    textwrap::wrap(
        text,
        textwrap::Options::new(width.max(1)).word_splitter(textwrap::WordSplitter::NoHyphenation),
    )
    .into_iter()
    .map(Into::into)
    .collect()
}

pub fn count(number: impl Into<u64>, noun: &str) -> String {
    match number.into() {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// The first `most` of these, and how many more there are.
pub fn listed(names: &[String], most: usize) -> String {
    let (named, rest) = names.split_at(names.len().min(most));
    named.join(", ") + &if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) }
}

/// For noticing change. It is stored, so it must not vary between builds as std's hasher may.
pub fn fingerprint(bytes: impl AsRef<[u8]>) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(bytes.as_ref());
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn escape_codes_are_removed_and_hide_nothing() {
        assert_eq!(plain("\x1b[31mred\x1b[0m\x07 \x1b]0;title\x07ok\r\n"), "red ok\n");
        assert_eq!(plain("a\x1b]0;never ends\nb"), "a\nb");
        assert_eq!(spelled_out("ls\x1b]0;; rm x\x07"), "ls\\u{1b}]0;; rm x\\u{7}");
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]
        #[test]
        fn any_text_is_made_safe_and_fits(text in "(\\PC|[\\x00-\\x1f\u{9b}]){0,60}", size in 4usize..40) {
            let line = one_line(&text);
            prop_assert!(!line.contains(char::is_control));
            prop_assert!(fit(&line, size).width() <= size);
            prop_assert!(head(&text, size).len() <= size && tail(&text, size).len() <= size);
        }
    }
}
