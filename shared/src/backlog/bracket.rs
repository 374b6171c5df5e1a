//! The bracket that closes an item, as in `(name: docs, after: parser, agent: other)`.

use crate::text::head;

const KEYS: [&str; 4] = ["name", "after", "agent", "model"];
/// Words of other tools for `after`. To take them for prose would run a task too early.
const SYNONYMS: [&str; 7] =
    ["depends", "depends on", "depends-on", "deps", "needs", "requires", "blocked by"];
const MAX_NAME_CHARS: usize = 64;
const MAX_BRACKET_BYTES: usize = 64 << 10;

#[derive(Debug, Default, PartialEq)]
pub struct Options {
    pub name: Option<String>,
    pub after: Vec<String>,
    pub agent: Option<String>,
    pub model: Option<String>,
}

/// In lower case, with its value.
fn key_of(part: &str) -> Option<(String, &str)> {
    let (key, value) = part.split_once([':', '=', '：'])?;
    let is_words = key.chars().all(|c| c.is_alphabetic() || c.is_whitespace() || c == '-');
    is_words.then(|| (key.trim().to_lowercase(), value))
}

fn means_an_option(key: &str) -> bool {
    SYNONYMS.contains(&key) || KEYS.iter().any(|known| strsim::osa_distance(known, key) <= 1)
}

fn unquoted(value: &str) -> &str {
    value.trim().trim_matches(['"', '\'', '`', '“', '”', '‘', '’'])
}

impl Options {
    fn read(&mut self, inside: &str) -> Result<(), String> {
        let mut key = String::new();
        for part in inside.split([',', ';']).filter(|part| !part.trim().is_empty()) {
            let value = match key_of(part) {
                Some((next, value)) => {
                    key = next;
                    value
                }
                None if key == "after" => part,
                None => {
                    return Err(format!(
                        "`{}` in the bracket is no option. Each is written like `after: NAME`.",
                        head(part.trim(), 60)
                    ));
                }
            };
            self.set(&key, value)?;
        }
        Ok(())
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        let slot = match key {
            _ if !KEYS.contains(&key) => {
                return Err(format!(
                    "there is no option `{key}`. A bracket takes name, after, agent and model. If it is part of the task, put it in backticks."
                ));
            }
            _ if unquoted(value).is_empty() => return Err(format!("`{key}` has no value.")),
            "name" => &mut self.name,
            "agent" => &mut self.agent,
            "model" => &mut self.model,
            _ => {
                let names = value.split_whitespace().map(|word| unquoted(word.trim_matches(['[', ']'])));
                self.after
                    .extend(names.filter(|word| !["", "and", "&", "+"].contains(word)).map(str::to_owned));
                return Ok(());
            }
        };
        let value = unquoted(value);
        if value.contains(|c: char| c.is_whitespace() || c.is_control()) || value.starts_with('-') {
            return Err(format!(
                "`{key}` takes one word, not `{}`. Put commas between options.",
                head(value, 60)
            ));
        }
        if key == "name" && value.chars().count() > MAX_NAME_CHARS {
            return Err(format!("a name has at most {MAX_NAME_CHARS} characters."));
        }
        slot.replace(value.to_owned()).map_or(Ok(()), |_| Err(format!("`{key}` is given twice.")))
    }
}

/// What is inside the bracket that `text` starts with, and what follows it, if it is closed.
fn bracketed(text: &str) -> (&str, Option<&str>) {
    let (open, close) = if text.starts_with('(') { ('(', ')') } else { ('[', ']') };
    let (mut depth, searched) = (0, &text[..text.floor_char_boundary(MAX_BRACKET_BYTES)]);
    let closes = |c: char| {
        depth += i32::from(c == open) - i32::from(c == close);
        depth == 0
    };
    match searched.find(closes) {
        Some(end) => (&text[1..end], Some(&text[end + 1..])),
        None => (&searched[1..], None),
    }
}

/// An item's condition, and its options. Brackets in backticks are part of the condition.
pub fn split(text: &str) -> Result<(String, Options), String> {
    if text.len() > 2 * MAX_BRACKET_BYTES {
        return Err("this item is too long. Put the detail in a file, and name the file.".to_owned());
    }
    let (mut condition, mut options, mut rest) = (String::new(), Options::default(), text);
    while let Some(at) = rest.find(['(', '[', '`']) {
        condition += &rest[..at];
        rest = &rest[at..];
        if rest.starts_with('`') {
            let marks = &rest[..rest.len() - rest.trim_start_matches('`').len()];
            let end = marks.len() + rest[marks.len()..].find(marks).map_or(0, |end| end + marks.len());
            condition += &rest[..end];
            rest = &rest[end..];
            continue;
        }
        let (inside, after) = bracketed(rest);
        let first_key = inside.split([',', ';']).next().and_then(key_of).map(|(key, _)| key);
        let has_known_key =
            || inside.split([',', ';']).filter_map(key_of).any(|(key, _)| KEYS.contains(&&*key));
        // As in `greet(name: string)`.
        let is_a_call = condition.ends_with(|c: char| c.is_alphanumeric() || c == '_')
            && options == Options::default()
            && rest.starts_with('(');
        if is_a_call || !first_key.is_some_and(|key| means_an_option(&key) || has_known_key()) {
            condition += &rest[..1];
            rest = &rest[1..];
            continue;
        }
        let after = after.ok_or("its bracket is not closed.")?.trim_start_matches([' ', '\t', '.', '*', '_']);
        if !(after.is_empty() || after.starts_with(['\n', '(', '['])) {
            return Err(format!(
                "`({})` must close the item. If it is part of the task, put it in backticks.",
                head(inside, 60)
            ));
        }
        options.read(inside)?;
        condition.truncate(condition.trim_end_matches([' ', '\t']).len());
        rest = after;
    }
    Ok(((condition + rest).trim().to_owned(), options))
}
