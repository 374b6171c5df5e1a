//! The list under the line: commands after `/`, models after `/model`, and files after `@`.

use super::{catalogue::Catalogue, files::best};
use fleetsh_shared::{
    command::table,
    model::Offer,
    text::{cell, one_line, tail},
    view::paint::{Line, Tone},
};
use std::sync::Arc;
use unicode_width::UnicodeWidthStr;

const MAX_ITEMS: usize = 200;

#[derive(Debug, Default)]
pub struct Menu {
    /// Where the word starts that a choice replaces.
    pub start: usize,
    word: String,
    items: Vec<Offer>,
    selected: usize,
    was_moved: bool,
    _interest: Option<Arc<()>>,
}

pub fn last_word(typed: &str) -> (&str, &str) {
    typed.split_at(typed.rfind([' ', '\n']).map_or(0, |at| at + 1))
}

fn commands(word: &str, others: &[Offer]) -> Vec<Offer> {
    let own = table::COMMANDS
        .iter()
        .map(|entry| Offer { name: entry.name.to_owned(), about: entry.about.to_owned() });
    let other = |offer: &Offer| {
        let name = format!("/{}", one_line(&offer.name));
        Offer {
            name: if table::find(&name).is_some() { format!("/{name}") } else { name },
            about: one_line(&offer.about),
        }
    };
    let all: Vec<Offer> = own.chain(others.iter().map(other)).collect();
    let mut found: Vec<Offer> =
        best(word, &all, |offer| &offer.name, MAX_ITEMS).into_iter().cloned().collect();
    let word = word.to_lowercase();
    found.sort_by_key(|offer| {
        (offer.name != word, !offer.name.starts_with(&word), offer.name.starts_with("//"))
    });
    found
}

impl Menu {
    /// For the text before the cursor. It may have no items yet.
    pub fn of(typed: &str, catalogue: &Catalogue) -> Option<Self> {
        let (before, word) = last_word(typed);
        let is_for_models = before.trim().eq_ignore_ascii_case("/model");
        let (items, _interest) = if is_for_models || (before.is_empty() && word.starts_with('/')) {
            let (offers, interest) = catalogue.offers();
            let model = |offer: &Offer| Offer { name: one_line(&offer.name), about: one_line(&offer.about) };
            let models = || {
                best(word, &offers.models, |offer| &offer.name, MAX_ITEMS).into_iter().map(model).collect()
            };
            (if is_for_models { models() } else { commands(word, &offers.commands) }, Some(interest))
        } else {
            if typed.starts_with('!') {
                return None;
            }
            let query = word.strip_prefix('@')?.trim_start_matches('"').trim_start_matches("./");
            let (files, item) = (catalogue.files().unwrap_or_default(), |path: &String| Offer {
                name: path.clone(),
                ..Offer::default()
            });
            let found = best(query, &files, |path| path, MAX_ITEMS).into_iter();
            (found.filter(|path| !query.ends_with('/') || *path != query).map(item).collect(), None)
        };
        Some(Self {
            start: before.len(),
            word: word.to_owned(),
            items,
            selected: 0,
            was_moved: false,
            _interest,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// A menu that is made anew for the same word keeps its place.
    pub fn follow(&mut self, earlier: &Self) {
        let name = match earlier.items.get(earlier.selected) {
            Some(item) if earlier.was_moved && earlier.word == self.word => Some(&item.name),
            _ => None,
        };
        if let Some(at) = self.items.iter().position(|item| Some(&item.name) == name) {
            (self.selected, self.was_moved) = (at, true);
        }
    }

    pub fn move_by(&mut self, steps: isize) {
        self.selected = (self.selected.cast_signed() + steps)
            .rem_euclid(self.items.len().max(1).cast_signed())
            .cast_unsigned();
        self.was_moved = true;
    }

    pub fn choice(&self) -> Option<String> {
        let name = &self.items.get(self.selected)?.name;
        Some(match self.word.starts_with('@') {
            true if name.contains(' ') => format!("@\"{name}\" "),
            true if name.ends_with('/') => format!("@{name}"),
            true => format!("@{name} "),
            false => format!("{name} "),
        })
    }

    /// Enter sends what was typed, unless something was picked or a command's name is only begun.
    pub fn takes_enter(&self) -> bool {
        let is_begun = |item: &Offer| {
            self.start == 0 && item.name.len() > self.word.len() && item.name.starts_with(&self.word)
        };
        self.was_moved || self.items.get(self.selected).is_some_and(is_begun)
    }

    pub fn lines(&self, width: usize, height: usize) -> Vec<Line> {
        let first = (self.selected + 1).saturating_sub(height);
        let names = self
            .items
            .iter()
            .skip(first)
            .take(height)
            .map(|item| item.name.width())
            .max()
            .unwrap_or(0)
            .min(width / 3);
        let line = |(at, item): (usize, &Offer)| {
            let (mark, tone) = if at == self.selected { ("▸ ", Tone::Strong) } else { ("  ", Tone::Plain) };
            // The end of a path says the most.
            let name = if item.about.is_empty() {
                tail(&item.name, width.saturating_sub(2).max(4))
            } else {
                cell(&item.name, names.max(item.name.width()))
            };
            Line::new(tone, format!("{mark}{name}")).and(Tone::Faint, format!("  {}", item.about).trim_end())
        };
        let mut lines: Vec<Line> = self.items.iter().enumerate().skip(first).take(height).map(line).collect();
        let more = self.items.len().saturating_sub(first + height);
        lines.extend((more > 0).then(|| {
            Line::new(
                Tone::Faint,
                if self.items.len() < MAX_ITEMS {
                    format!("  ↓ {more} more")
                } else {
                    "  ↓ more".to_owned()
                },
            )
        }));
        lines
    }
}
