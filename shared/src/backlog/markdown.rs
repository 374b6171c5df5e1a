//! A Markdown task list, as people keep one.
//!
//! It is read by lines. CommonMark would take an item that is indented too far for code, and one with no space after
//! its bullet for prose, and the task would silently never run.

use super::{Form, Item, bracket};
use crate::{
    model::Refusal,
    text::{fingerprint, first_word, head, one_line},
};
use std::collections::{HashMap, HashSet};

const MAX_TITLE_BYTES: usize = 300;
const MAX_NESTING: usize = 20;
const TAB_STOP: usize = 4;

struct Entry {
    line: usize,
    indent: usize,
    is_open: bool,
    text: String,
    parent: Option<usize>,
    /// The line of the heading that it is under.
    section: usize,
}

/// Lines that hold no task, whatever they look like.
enum Block {
    Fence { marks: String, owner: Option<usize> },
    Comment,
}

#[derive(Default)]
struct Reader {
    entries: Vec<Entry>,
    /// The entries that the next line could be indented under, the outermost first.
    enclosing: Vec<usize>,
    block: Option<(usize, Block)>,
    section: usize,
    follows_blank: bool,
    follows_item: bool,
}

fn refusal(line: usize, why: impl std::fmt::Display) -> Refusal {
    Form::Markdown.refusal(line, why)
}

fn indent_of(line: &str) -> usize {
    let advance = |column, c| if c == '\t' { (column / TAB_STOP + 1) * TAB_STOP } else { column + 1 };
    line.chars().take_while(|c| c.is_whitespace()).fold(0, advance)
}

fn after_bullet(text: &str) -> Option<&str> {
    let after_digits = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    match &text[..text.len() - after_digits.len()] {
        "" => text.strip_prefix(['-', '*', '+', '•', '◦', '▪', '–', '—']),
        number if number.ends_with('.') => Some(after_digits),
        _ => after_digits.strip_prefix(')'),
    }
}

/// Whether the box is empty, and the words after it. Any mark in it, such as `x` or `-`, closes an item.
fn checkbox(text: &str) -> Option<(bool, &str)> {
    let text = std::iter::successors(Some(text), |text| after_bullet(text).map(str::trim_start)).last()?;
    let (mark, rest) = match text.strip_prefix('☐') {
        Some(rest) => ("", rest),
        None => text.trim_start_matches('\\').strip_prefix('[')?.split_once(']')?,
    };
    let mark = mark.trim_end_matches('\\').trim();
    let is_link = !mark.is_empty() && rest.starts_with(['(', '[', ':']);
    (mark.chars().count() <= 1 && !is_link).then(|| (mark.is_empty(), rest.trim()))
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
            Some((_, Block::Fence { marks, owner })) => {
                if let Some(owner) = owner {
                    let entry = &mut self.entries[*owner];
                    entry.text += &format!("\n{}", line.trim_end());
                }
                if line.trim().starts_with(marks) && fence_marks(line.trim()) == Some(line.trim()) {
                    (self.block, self.follows_blank, self.follows_item) = (None, true, false);
                }
                Ok(())
            }
            Some((_, Block::Comment)) => {
                self.block.take_if(|_| line.contains("-->"));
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
                self.block = Some((number, Block::Comment));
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
        if let Some((is_open, text)) = checkbox {
            if self.enclosing.len() == MAX_NESTING {
                return Err(refusal(number, format!("items nest at most {MAX_NESTING} deep.")));
            }
            self.enclosing.push(self.entries.len());
            self.entries.push(Entry {
                line: number,
                indent,
                is_open,
                text: text.to_owned(),
                parent: owner,
                section: self.section,
            });
            self.follows_item = is_open;
            return Ok(());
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
        self.follows_item = entry.is_open;
        Ok(())
    }

    fn read_other_text(&mut self, number: usize, text: &str, follows_item: bool) -> Result<(), Refusal> {
        if text.starts_with('#') {
            self.section = number;
        }
        if checkbox(text.trim_start_matches(['>', '#', ' '])).is_some_and(|(is_open, _)| is_open) {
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

/// Flags at the start of an item are the goal's. A word such as `clear` is no command to it.
fn goal_line(condition: &str) -> String {
    let (word, rest) = first_word(condition);
    let condition = if word.eq_ignore_ascii_case("/goal") { rest } else { condition };
    format!("/goal {}{condition}", if condition.starts_with("--") { "" } else { "-- " })
}

fn item_of(entry: &Entry) -> Result<Item, Refusal> {
    let (condition, options) = match bracket::split(&entry.text) {
        Ok(split) => split,
        Err(why) if entry.is_open => return Err(refusal(entry.line, why)),
        Err(_) => (entry.text.clone(), bracket::Options::default()),
    };
    if entry.is_open && condition.is_empty() {
        return Err(refusal(entry.line, "this item is empty."));
    }
    Ok(Item {
        key: format!("{:016x}", fingerprint(one_line(&condition))),
        line: entry.line,
        is_open: entry.is_open,
        title: head(&one_line(&condition), MAX_TITLE_BYTES),
        goal: goal_line(&condition),
        name: options.name,
        after: options.after,
        agent: options.agent,
        model: options.model,
        ..Item::default()
    })
}

/// A nested item has the options of the item that it is part of, less any wait for that item's own parts.
fn inherit(items: &mut [Item], entries: &[Entry]) {
    let named: HashMap<String, usize> = items
        .iter()
        .enumerate()
        .filter_map(|(at, item)| Some((item.name.as_ref()?.to_lowercase(), at)))
        .collect();
    for (at, parent) in entries.iter().enumerate().filter_map(|(at, entry)| Some((at, entry.parent?))) {
        items[parent].parts.push(at);
        let is_inside = |name: &&String| {
            let inner = named.get(&name.to_lowercase()).copied();
            std::iter::successors(inner, |inner| entries[*inner].parent).any(|outer| outer == parent)
        };
        let (before, from) = items.split_at_mut(at);
        let (whole, part) = (&before[parent], &mut from[0]);
        part.after.extend(whole.after.iter().filter(|name| !is_inside(name)).cloned());
        if part.agent.is_none() {
            part.agent.clone_from(&whole.agent);
            part.model = part.model.take().or(whole.model.clone());
        }
        part.context = Some(format!(
            "This task is one part of a larger one, whose other parts are done separately: {}",
            whole.title
        ));
    }
}

pub fn parse(text: &str) -> Result<Vec<Item>, Refusal> {
    let text = text
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace('\u{a0}', " ")
        .replace(['\u{feff}', '\u{200b}'], "");
    let mut reader = Reader::default();
    (1..).zip(text.lines()).try_for_each(|(number, line)| reader.read(number, line))?;
    if let Some((line, _)) = reader.block {
        return Err(refusal(line, "the code block or comment that starts here is never closed."));
    }
    let mut items: Vec<Item> = reader.entries.iter().map(item_of).collect::<Result<_, _>>()?;
    let (mut places, mut counts) = (HashSet::new(), HashMap::<String, usize>::new());
    for (item, entry) in items.iter_mut().zip(&reader.entries) {
        if item.is_open
            && item.name.is_none()
            && !places.insert((item.key.clone(), entry.section, entry.parent))
        {
            return Err(refusal(
                item.line,
                "this item repeats an earlier one. Delete it, or give it a name.",
            ));
        }
        let count = counts.entry(item.key.clone()).or_default();
        *count += 1;
        item.key = format!("{}-{count}", item.key);
    }
    inherit(&mut items, &reader.entries);
    Ok(items)
}
