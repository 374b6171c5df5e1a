//! A patch as files and numbered lines. Its text is kept once, since the plugin has little memory.

use crate::view::transcript::edit::{Hunk, hunk_of};
use std::ops::Range;

#[derive(Debug, Default)]
pub struct File {
    pub path: String,
    /// Such as `new` or `binary`.
    pub remarks: Vec<String>,
    pub added: usize,
    pub removed: usize,
    /// The place of its heading among the lines.
    pub line: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Heading,
    Hunk,
    Added,
    Removed,
    Context,
    Note,
}

#[derive(Debug)]
pub struct PatchLine {
    pub kind: Kind,
    pub file: usize,
    /// In the old file for a removed line, and otherwise in the new.
    pub number: usize,
    text: Range<usize>,
}

#[derive(Debug, Default)]
pub struct Patch {
    text: String,
    pub files: Vec<File>,
    pub lines: Vec<PatchLine>,
}

fn path_of(name: &str) -> Option<String> {
    if name == "/dev/null" {
        return None;
    }
    Some(name.trim_end_matches('\t').trim_matches('"').get(2..)?.to_owned())
}

impl Patch {
    pub fn parse(text: String) -> Self {
        let (mut patch, mut hunk, mut start) = (Self::default(), Hunk::default(), 0);
        for whole in text.split_inclusive('\n') {
            let line = whole.trim_end_matches(['\n', '\r']);
            let range = start..start + line.len();
            start += whole.len();
            let is_inside = hunk.sides.iter().any(|(_, left)| *left > 0);
            let (kind, sides) = match line.chars().next() {
                Some('-') if is_inside => (Kind::Removed, 0..1),
                Some('+') if is_inside => (Kind::Added, 1..2),
                Some(' ') if is_inside => (Kind::Context, 0..2),
                Some('\\') => continue,
                _ => {
                    match hunk_of(line) {
                        Some(next) => {
                            hunk = next;
                            patch.push(Kind::Hunk, 0, range);
                        }
                        None => patch.read_header(line, range),
                    }
                    continue;
                }
            };
            patch.push(kind, hunk.sides[sides.end - 1].0, range.start + 1..range.end);
            for (number, left) in &mut hunk.sides[sides] {
                (*number, *left) = (number.saturating_add(1), left.saturating_sub(1));
            }
        }
        Self { text, ..patch }
    }

    fn push(&mut self, kind: Kind, number: usize, text: Range<usize>) {
        if let Some(file) = self.files.last_mut() {
            file.added += usize::from(kind == Kind::Added);
            file.removed += usize::from(kind == Kind::Removed);
        }
        self.lines.push(PatchLine { kind, file: self.files.len().saturating_sub(1), number, text });
    }

    fn begin_file(&mut self, path: String) {
        self.files.push(File { path, line: self.lines.len(), ..File::default() });
        self.push(Kind::Heading, 0, 0..0);
    }

    fn read_header(&mut self, line: &str, range: Range<usize>) {
        // Outside git, a file has no header before its names.
        if line.starts_with("--- ") && self.lines.last().is_none_or(|last| last.kind != Kind::Heading) {
            self.begin_file(String::new());
        }
        match (line.split_once(' ').unwrap_or((line, "")), self.files.last_mut()) {
            // Both names are the same, unless a later line says otherwise.
            (("diff", names), _) => {
                let names = names.trim_start_matches("--git ");
                self.begin_file(
                    path_of(names[names.floor_char_boundary(names.len() / 2)..].trim_start())
                        .unwrap_or_default(),
                );
            }
            (("---" | "+++", name), Some(file)) => {
                file.path = path_of(name).unwrap_or(std::mem::take(&mut file.path))
            }
            (("rename", rest), Some(file)) => match rest.strip_prefix("to ") {
                Some(path) => path.clone_into(&mut file.path),
                None => file.remarks.push(format!("renamed {rest}")),
            },
            (("new", mode), Some(file)) if mode.starts_with("mode") => file.remarks.push(mode.to_owned()),
            ((word @ ("new" | "deleted" | "Binary"), _), Some(file)) => {
                file.remarks.push(word.to_lowercase())
            }
            (("index" | "similarity" | "old", _), Some(_)) => {}
            _ => self.push(Kind::Note, 0, range),
        }
    }

    pub fn text_of(&self, line: &PatchLine) -> &str {
        &self.text[line.text.clone()]
    }
}
