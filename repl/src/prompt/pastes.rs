//! Long texts and images, which stand in the line as marks.

use crate::driver::images;
use fleetsh_shared::text::{count, first_word, one_line, plain};
use std::path::PathBuf;

pub const MAX_SHOWN_LINES: usize = 8;
const MAX_SHOWN_BYTES: usize = 1000;

/// Each mark, and what is sent in its place.
#[derive(Debug, Default)]
pub struct Pastes(Vec<(String, String)>);

/// Terminals quote or escape the path of a file that is dropped on them, and file managers copy it as a URL.
fn image_in(text: &str) -> Option<PathBuf> {
    let text = text.trim();
    let from_url = text
        .strip_prefix("file://")
        .map(|path| percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned());
    let unquoted = shell_words::split(text).ok().filter(|words| words.len() == 1).into_iter().flatten();
    let paths = [text.to_owned()]
        .into_iter()
        .chain(from_url)
        .chain(unquoted)
        .filter(|path| !path.contains(['"', '\n']));
    paths
        .filter_map(|path| std::path::absolute(path).ok())
        .find(|path| images::media_type(path).is_some() && path.is_file())
}

impl Pastes {
    fn keep(&mut self, kind: &str, about: &str, text: String) -> String {
        let mark = format!("[{kind} #{}: {about}]", self.0.len() + 1);
        self.0.push((mark.clone(), text));
        mark
    }

    pub fn fold(&mut self, text: &str) -> String {
        // What would make the line a command is never hidden.
        let command =
            if text.trim_start().starts_with(['!', '/']) { text.len() - first_word(text).1.len() } else { 0 };
        let (shown, rest) = text.split_at(text.floor_char_boundary(command.min(MAX_SHOWN_BYTES)));
        plain(shown) + &self.fold_whole(rest)
    }

    fn fold_whole(&mut self, text: &str) -> String {
        match text.lines().count() {
            lines if lines > MAX_SHOWN_LINES => {
                self.keep("text", &count(lines as u64, "line"), text.to_owned())
            }
            _ if text.len() > MAX_SHOWN_BYTES => {
                self.keep("text", &count(text.chars().count() as u64, "character"), text.to_owned())
            }
            _ if text.contains(|c: char| c.is_control() && !c.is_whitespace()) => {
                self.keep("text", "with control codes", text.to_owned())
            }
            _ => text.to_owned(),
        }
    }

    /// What to put in the line, after `before`.
    pub fn take(&mut self, pasted: &str, before: &str) -> String {
        let text = pasted.replace("\r\n", "\n").replace('\r', "\n");
        let path = match image_in(&text) {
            Some(path) if !before.starts_with('!') => path,
            _ => return self.fold(&text),
        };
        let (name, space) = (
            path.file_name().unwrap_or_default().to_string_lossy(),
            if before.ends_with(|c: char| !c.is_whitespace()) { " " } else { "" },
        );
        match path.metadata().is_ok_and(|it| it.len() <= images::MAX_BYTES) {
            true => format!(
                "{space}{} ",
                self.keep("image", &one_line(&name), format!("@\"{}\"", path.display()))
            ),
            false => format!(
                "{space}{} ",
                self.keep("path of a large image", &one_line(&name), path.display().to_string())
            ),
        }
    }

    /// The length of the mark that this text ends with.
    pub fn mark_ending(&self, text: &str) -> Option<usize> {
        self.0.iter().find(|(mark, _)| text.ends_with(mark)).map(|(mark, _)| mark.len())
    }

    /// Whether a mark has been edited, and so would be sent in place of its text.
    pub fn has_torn_mark(&self, line: &str) -> bool {
        let is_torn = |mark: &str| {
            mark.split_once(": ").is_some_and(|(start, _)| {
                line.matches(&format!("{}:", &start[1..])).count() > line.matches(mark).count()
            })
        };
        self.0.iter().any(|(mark, _)| is_torn(mark))
    }

    /// In one pass, since a pasted text may hold what looks like a mark.
    pub fn unfold(&self, line: &str) -> String {
        let (mut whole, mut rest) = (String::new(), line);
        while let Some((at, mark, text)) =
            self.0.iter().filter_map(|(mark, text)| Some((rest.find(mark)?, mark, text))).min()
        {
            whole += &rest[..at];
            whole += text;
            rest = &rest[at + mark.len()..];
        }
        whole + rest
    }
}
