//! What the entries of a Markdown list mean.

use super::{Form, Item, bracket};
use crate::{
    command::{flags, table::GOAL_FLAGS},
    model::Refusal,
    text::{fingerprint, first_word, head, listed, one_line},
};
use std::collections::{HashMap, HashSet};

const MAX_TITLE_BYTES: usize = 300;
/// How people and other tools say that one item waits for another.
const ORDER_WORDS: [&str; 7] = ["(after", "after:", "after：", "depends on", "depends:", "blocked by", "⛔"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Empty,
    Tick,
    Other,
}

pub struct Entry {
    pub line: usize,
    pub indent: usize,
    pub mark: Mark,
    pub text: String,
    pub parent: Option<usize>,
    /// The one that it is under, with its line.
    pub heading: Option<(usize, String)>,
}

/// Its flags, and its words. One whose flags are wrong is refused when it is read as a goal.
fn parts_of(condition: &str) -> (Vec<(&'static str, String)>, &str) {
    let flags = flags::split("", GOAL_FLAGS, condition).ok().filter(|flags| !flags.rest.is_empty());
    flags.map_or((Vec::new(), condition), |flags| (flags.given, flags.rest))
}

/// `above` is the item that it is nested in, with that one's condition.
fn item_of(entry: &Entry, above: Option<&(Item, String)>) -> Result<(Item, String), Refusal> {
    let is_open = entry.mark == Mark::Empty;
    let (condition, options) = match bracket::split(&entry.text) {
        Ok(split) => split,
        Err(why) if is_open => return Err(Form::Markdown.refusal(entry.line, why)),
        Err(_) => (entry.text.clone(), bracket::Options::default()),
    };
    let (word, rest) = first_word(&condition);
    let condition = if word.eq_ignore_ascii_case("/goal") { rest } else { &condition };
    if is_open && condition.is_empty() {
        return Err(Form::Markdown.refusal(entry.line, "this item is empty."));
    }
    let guards = above
        .into_iter()
        .flat_map(|(_, condition)| parts_of(condition).0)
        .filter(|(flag, _)| matches!(*flag, "--protect" | "--only"));
    let guards: String =
        guards.map(|(flag, paths)| format!("{flag}={} ", shell_words::quote(&paths))).collect();
    // A word such as `clear` is no command to the goal.
    let argument = format!("{guards}{}{condition}", if condition.starts_with("--") { "" } else { "-- " });
    let (words, heading) = (
        one_line(parts_of(condition).1),
        entry.heading.as_ref().map(|(_, heading)| head(&one_line(heading), MAX_TITLE_BYTES)),
    );
    let place = above.map(|(whole, _)| &whole.key).or(heading.as_ref());
    let context = [
        heading.as_ref().map(|heading| format!("This task is listed under the heading: {heading}")),
        above.map(|(whole, _)| {
            format!("It is one part of a larger task, whose other parts are done separately: {}", whole.title)
        }),
    ];
    let item = Item {
        key: format!(
            "{:016x}-{:016x}",
            fingerprint(words.to_lowercase().trim_end_matches('.')),
            place.map_or(0, fingerprint)
        ),
        line: entry.line,
        is_open,
        is_set_aside: entry.mark == Mark::Other,
        title: head(&words, MAX_TITLE_BYTES),
        goal: format!("/goal {argument}"),
        context: context.into_iter().flatten().reduce(|first, second| format!("{first}\n{second}")),
        name: options.name,
        after: options.after,
        parts: Vec::new(),
        agent: options.agent,
        model: options.model,
    };
    Ok((item, argument))
}

/// A nested item has the options of the item that it is part of, less any wait for that item's own parts.
fn inherit(items: &mut [Item], entries: &[Entry]) {
    let named: HashMap<String, usize> = items
        .iter()
        .enumerate()
        .filter_map(|(at, item)| Some((item.name.as_ref()?.to_lowercase(), at)))
        .collect();
    let outwards = |from: Option<usize>| std::iter::successors(from, |inner| entries[*inner].parent);
    for (at, parent) in entries.iter().enumerate().filter_map(|(at, entry)| Some((at, entry.parent?))) {
        if let Some(open) = outwards(Some(parent)).find(|outer| items[*outer].is_open) {
            items[open].parts.push(at);
        }
        let is_inside =
            |name: &&String| outwards(named.get(&name.to_lowercase()).copied()).any(|outer| outer == parent);
        let (before, from) = items.split_at_mut(at);
        let (whole, part) = (&before[parent], &mut from[0]);
        part.after.extend(whole.after.iter().filter(|name| !is_inside(name)).cloned());
        if part.agent.is_none() {
            part.agent.clone_from(&whole.agent);
            part.model = part.model.take().or(whole.model.clone());
        }
    }
}

pub fn of(entries: &[Entry]) -> Result<Vec<Item>, Refusal> {
    let (mut read, mut seen) = (Vec::new(), HashSet::new());
    for entry in entries {
        let (item, condition) = item_of(entry, entry.parent.map(|parent| &read[parent]))?;
        if item.is_open
            && item.name.is_none()
            && !seen.insert((item.goal.clone(), &entry.heading, entry.parent))
        {
            return Err(Form::Markdown
                .refusal(item.line, "this item repeats an earlier one. Delete it, or give it a name."));
        }
        read.push((item, condition));
    }
    let mut items: Vec<Item> = read.into_iter().map(|(item, _)| item).collect();
    inherit(&mut items, entries);
    Ok(items)
}

/// The word that follows each place where the item's prose speaks of an order.
fn said_to_wait_for(item: &Item) -> Vec<String> {
    let prose = item.goal.split('`').step_by(2).collect::<String>().to_lowercase().replace('（', "(");
    let rests = ORDER_WORDS.iter().flat_map(|words| prose.split(words).skip(1));
    let is_in_name = |c: char| c.is_alphanumeric() || "-_".contains(c);
    rests
        .map(|rest| {
            rest.trim_start_matches(|c| !is_in_name(c)).chars().take_while(|c| is_in_name(*c)).collect()
        })
        .collect()
}

/// Refuses words that say an item waits for a named one, since it would run too early.
pub fn remarks(items: &[Item], stray_boxes: &[usize]) -> Result<Vec<String>, Refusal> {
    let names: HashSet<String> =
        items.iter().filter_map(|item| Some(item.name.as_ref()?.to_lowercase())).collect();
    let mut unordered = Vec::new();
    for item in items.iter().filter(|item| item.is_open) {
        let is_unmet = |word: &&String| !item.after.iter().any(|name| name.to_lowercase() == **word);
        let awaited = said_to_wait_for(item);
        if let Some(name) = awaited.iter().filter(is_unmet).find(|word| names.contains(*word)) {
            return Err(Form::Markdown.refusal(
                item.line,
                format!("its words say that it waits for `{name}`. End it with `(after: {name})`."),
            ));
        }
        unordered.extend((!awaited.is_empty() && item.after.is_empty()).then_some(item.line));
    }
    let kinds = [
        (
            items.iter().filter(|item| item.is_set_aside).map(|item| item.line).collect(),
            "Neither open nor ticked, so skipped",
        ),
        (stray_boxes.to_vec(), "A box that starts no item, so skipped"),
        (unordered, "Words about an order, which only `(after: NAME)` sets"),
    ];
    let remark = |(lines, what): (Vec<usize>, &str)| {
        let numbers: Vec<String> = lines.iter().map(ToString::to_string).collect();
        (!lines.is_empty()).then(|| {
            format!("{what}: line{} {}.", if lines.len() == 1 { "" } else { "s" }, listed(&numbers, 10))
        })
    };
    Ok(kinds.into_iter().filter_map(remark).collect())
}
