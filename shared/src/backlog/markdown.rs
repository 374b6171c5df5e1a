//! A Markdown task list, as people keep one.
//!
//! It is read by lines. CommonMark would take an item that is indented too far for code, and one with no space after
//! its bullet for prose, and the task would silently never run.

use super::{
    Form, Item,
    items::{self, Entry, Mark},
};
use crate::{model::Refusal, text::plain};

const MAX_NESTING: usize = 20;
const TAB_STOP: usize = 4;

/// Lines that hold no task, whatever they look like.
enum Block {
    Fence {
        marks: String,
        owner: Option<usize>,
    },
    /// One that starts after other words may be no comment at all.
    Comment {
        end: &'static str,
        is_inline: bool,
    },
}

#[derive(Default)]
struct Reader {
    entries: Vec<Entry>,
    /// The entries that the next line could be indented under, the outermost first.
    enclosing: Vec<usize>,
    block: Option<(usize, Block)>,
    heading: Option<(usize, String)>,
    /// The lines that have an empty box, and are no item.
    stray_boxes: Vec<usize>,
    follows_blank: bool,
    follows_item: bool,
}

fn refusal(line: usize, why: impl std::fmt::Display) -> Refusal {
    Form::Markdown.refusal(line, why)
}

fn never_closed(line: usize) -> Refusal {
    refusal(line, "the code block or comment that starts here is never closed.")
}

fn indent_of(line: &str) -> usize {
    let advance = |column, c| if c == '\t' { (column / TAB_STOP + 1) * TAB_STOP } else { column + 1 };
    line.chars().take_while(|c| c.is_whitespace()).fold(0, advance)
}

fn after_bullet(text: &str) -> Option<&str> {
    let after_digits = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    match &text[..text.len() - after_digits.len()] {
        "" if let Some(rest) = text.strip_prefix(|c: char| c.is_ascii_alphabetic()) => {
            rest.strip_prefix(['.', ')'])
        }
        "" => text.strip_prefix(['-', '*', '+', '•', '◦', '▪', '–', '—']),
        number if number.contains('.') => Some(after_digits),
        _ => after_digits.strip_prefix(')'),
    }
}

/// What is in the box, and the words after it.
fn checkbox(text: &str) -> Option<(Mark, &str)> {
    let text = std::iter::successors(Some(text), |text| after_bullet(text).map(str::trim_start)).last()?;
    let (inside, rest) = match text.strip_prefix('☐') {
        Some(rest) => ("", rest),
        None => text.trim_start_matches('\\').strip_prefix('[')?.split_once(']')?,
    };
    let inside = inside.trim_end_matches('\\').trim();
    let is_link = !inside.is_empty() && rest.starts_with(['(', '[', ':']);
    // Some tools star the box of an optional item.
    let words = rest.strip_prefix("* ").unwrap_or(rest).trim();
    let mark = match inside {
        "" if words.starts_with("~~") => Mark::Other,
        "" => Mark::Empty,
        "x" | "X" | "✓" | "✔" | "✅" => Mark::Tick,
        _ => Mark::Other,
    };
    (inside.chars().count() <= 1 && !is_link).then_some((mark, words))
}

fn fence_marks(text: &str) -> Option<&str> {
    let mark = text.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let rest = text.trim_start_matches(mark);
    let marks = &text[..text.len() - rest.len()];
    (marks.len() >= 3 && !rest.contains('`')).then_some(marks)
}

impl Reader {
    fn read(&mut self, number: usize, line: &str) -> Result<(), Refusal> {
        match &self.block {
            Some((start, Block::Fence { marks, owner })) => {
                if let Some(owner) = owner {
                    let entry = &mut self.entries[*owner];
                    if indent_of(line) <= entry.indent && checkbox(line.trim()).is_some() {
                        return Err(never_closed(*start));
                    }
                    entry.text += &format!("\n{}", line.trim_end());
                }
                if line.trim().starts_with(marks) && fence_marks(line.trim()) == Some(line.trim()) {
                    (self.block, self.follows_blank, self.follows_item) = (None, true, false);
                }
                Ok(())
            }
            Some((start, Block::Comment { is_inline: true, .. })) if checkbox(line.trim()).is_some() => {
                Err(never_closed(*start))
            }
            &Some((_, Block::Comment { end, .. })) => {
                self.block.take_if(|_| line.contains(end));
                Ok(())
            }
            None if line.trim().strip_prefix("%%").is_some_and(|rest| !rest.contains("%%")) => {
                self.block = Some((number, Block::Comment { end: "%%", is_inline: false }));
                Ok(())
            }
            None => {
                let line = self.without_comments(number, line);
                self.read_text(number, indent_of(&line), line.trim())
            }
        }
    }

    fn without_comments(&mut self, number: usize, mut line: &str) -> String {
        let mut kept = String::new();
        while let Some((before, rest)) =
            line.split_once("<!--").filter(|(before, _)| before.matches('`').count() % 2 == 0)
        {
            kept += before;
            let Some((_, after)) = rest.split_once("-->") else {
                self.block =
                    Some((number, Block::Comment { end: "-->", is_inline: !kept.trim().is_empty() }));
                return kept;
            };
            line = after;
        }
        kept + line
    }

    fn read_text(&mut self, number: usize, indent: usize, text: &str) -> Result<(), Refusal> {
        let follows_blank = std::mem::replace(&mut self.follows_blank, text.is_empty());
        let follows_item = std::mem::take(&mut self.follows_item);
        if text.is_empty() {
            return Ok(());
        }
        let checkbox = checkbox(text);
        // One stray space before a bullet does not make an item part of the one above.
        let deeper_by = if checkbox.is_some() { 2 } else { 1 };
        while self.enclosing.pop_if(|outer| indent < self.entries[*outer].indent + deeper_by).is_some() {}
        let owner = self.enclosing.last().copied();
        if let Some((mark, text)) = checkbox {
            if self.enclosing.len() == MAX_NESTING {
                return Err(refusal(number, format!("items nest at most {MAX_NESTING} deep.")));
            }
            self.enclosing.push(self.entries.len());
            self.entries.push(Entry {
                line: number,
                indent,
                mark,
                text: text.to_owned(),
                parent: owner,
                heading: self.heading.clone(),
            });
            self.follows_item = mark == Mark::Empty;
            return Ok(());
        }
        if text.split('`').step_by(2).any(|words| words.contains(" [ ] ")) {
            self.stray_boxes.push(number);
        }
        let fence = fence_marks(text);
        if let Some(marks) = fence {
            self.block = Some((number, Block::Fence { marks: marks.to_owned(), owner }));
        }
        let Some(owner) = owner else {
            return self.read_other_text(number, text, follows_item && fence.is_none());
        };
        let is_bullet = after_bullet(text).is_some_and(|rest| rest.starts_with(' '));
        let entry = &mut self.entries[owner];
        entry.text.push(if follows_blank || is_bullet || fence.is_some() { '\n' } else { ' ' });
        entry.text += text;
        self.follows_item = entry.mark == Mark::Empty;
        Ok(())
    }

    fn read_other_text(&mut self, number: usize, text: &str, follows_item: bool) -> Result<(), Refusal> {
        if text.starts_with('#') {
            self.heading = Some((number, text.trim_matches(['#', ' ']).to_owned()));
        }
        if checkbox(text.trim_start_matches(['>', '#', ' '])).is_some_and(|(mark, _)| mark == Mark::Empty) {
            return Err(refusal(
                number,
                "this item is in a quotation or a heading. Start the line with `- [ ]` to run it, or tick it.",
            ));
        }
        if follows_item && text.starts_with(|c: char| c.is_lowercase() || matches!(c, '`' | '(')) {
            return Err(refusal(
                number,
                "this may be the rest of the item above. Indent it if so, or put an empty line before it.",
            ));
        }
        Ok(())
    }
}

pub fn parse(text: &str) -> Result<(Vec<Item>, Vec<String>), Refusal> {
    let text = text
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace('\u{a0}', " ")
        .replace(['\u{feff}', '\u{200b}'], "");
    let mut reader = Reader::default();
    for (number, line) in (1..).zip(text.lines()) {
        // A list that was copied from a terminal has its colours.
        reader.read(number, &if line.contains('\x1b') { plain(line) } else { line.to_owned() })?;
    }
    if let Some((line, _)) = reader.block {
        return Err(never_closed(line));
    }
    let items = items::of(&reader.entries)?;
    let remarks = items::remarks(&items, &reader.stray_boxes)?;
    Ok((items, remarks))
}
