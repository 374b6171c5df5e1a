//! Picking a session, or an agent's own conversation, from a list that narrows as you type.

use super::display::Display;
use crate::{
    client::launch::Launcher,
    fleet::{self, search::search},
    takeover,
    terminal::{self, Raw},
    view::keys::key_of,
};
use anyhow::{Result, ensure};
use fleetsh_shared::{
    format::review::Found,
    model::Time,
    text::{cell, one_line, plain},
    view::{
        Key,
        paint::{Line, Tone},
        rows,
    },
};
use std::{
    io::{Read, Write},
    os::unix::net::UnixStream,
    path::Path,
    sync::mpsc,
};

const MAX_SHOWN: usize = 15;

struct Choice {
    id: String,
    name: String,
    about: String,
    at: Time,
    is_here: bool,
}

#[derive(Default)]
struct Picker {
    choices: Vec<Choice>,
    typed: String,
    selected: usize,
    /// The last search that has ended.
    found: (String, Vec<Found>),
}

fn choices(launcher: &Launcher) -> Vec<Choice> {
    let home = launcher.store.home.to_string_lossy();
    let own = fleet::list(&launcher.store).into_iter().map(|row| Choice {
        about: format!(
            "{}  {}  {}",
            if row.background { "bg" } else { "  " },
            cell(&rows::label(&row), 18),
            rows::place(&row, &home)
        ),
        is_here: Path::new(row.home()) == launcher.context.cwd,
        id: row.id.to_string(),
        name: row.name,
        at: row.last_activity,
    });
    let others = takeover::candidates(launcher).into_iter().flatten().map(|(agent, past)| Choice {
        name: format!("{agent}'s own"),
        about: one_line(&past.prompt),
        id: past.id,
        at: past.updated,
        is_here: true,
    });
    let mut all: Vec<Choice> = own.chain(others).collect();
    all.sort_by_key(|choice| (!choice.is_here, std::cmp::Reverse(choice.at)));
    all
}

impl Picker {
    /// A small number picks by place, and so narrows nothing.
    fn number(&self) -> Option<usize> {
        self.typed
            .trim()
            .parse::<usize>()
            .ok()?
            .checked_sub(1)
            .filter(|at| *at < MAX_SHOWN.min(self.choices.len()))
    }

    fn shown(&self) -> Vec<(&Choice, &str)> {
        let typed = if self.number().is_some() { String::new() } else { self.typed.trim().to_lowercase() };
        let is_named = |choice: &Choice| {
            choice.id.starts_with(&typed)
                || [&choice.name, &choice.about].iter().any(|it| it.to_lowercase().contains(&typed))
        };
        let found = |choice: &Choice| {
            self.found
                .1
                .iter()
                .find(|it| *it.id == *choice.id && self.typed.trim().starts_with(&self.found.0))
        };
        let (named, others): (Vec<&Choice>, _) = self.choices.iter().partition(|choice| is_named(choice));
        let mut shown: Vec<_> = named
            .into_iter()
            .map(|it| (it, &*it.about))
            .chain(others.into_iter().filter_map(|it| Some((it, &*found(it)?.excerpt))))
            .collect();
        shown.sort_by_key(|(choice, _)| choice.name.to_lowercase() != typed);
        shown.truncate(MAX_SHOWN.min(usize::from(terminal::size().rows).saturating_sub(2)));
        shown
    }

    fn lines(&self) -> Vec<String> {
        let (now, width, selected) = (
            chrono::Utc::now(),
            usize::from(terminal::size().cols).saturating_sub(1),
            self.number().unwrap_or(self.selected),
        );
        let line = |(at, (choice, about)): (usize, (&Choice, &str))| {
            let (mark, tone) = if at == selected { ('▸', Tone::Strong) } else { (' ', Tone::Plain) };
            let start = Line::new(tone, format!("{mark}{:>2} {}", at + 1, cell(&one_line(&choice.name), 20)));
            start
                .and(Tone::Faint, format!(" {:>3}  {}", rows::rough(choice.at, now), plain(about)))
                .paint(terminal::palette(), width)
        };
        self.shown()
            .into_iter()
            .enumerate()
            .map(line)
            .chain([format!("Resume which? {}", plain(&self.typed))])
            .collect()
    }
}

/// Gives the id of what was picked.
pub fn pick(launcher: &Launcher, display: &mut Display) -> Result<Option<String>> {
    let mut picker = Picker { choices: choices(launcher), ..Picker::default() };
    ensure!(!picker.choices.is_empty(), "There are no sessions to resume");
    let (raw, (results, finished), (bell, mut rung)) =
        (Raw::for_lines()?, mpsc::channel(), UnixStream::pair()?);
    let mut is_searching = false;
    loop {
        let text = picker.typed.trim().to_owned();
        if text.chars().count() >= 3 && text != picker.found.0 && !std::mem::replace(&mut is_searching, true)
        {
            let (store, results, mut bell) = (launcher.store.clone(), results.clone(), bell.try_clone()?);
            std::thread::spawn(move || {
                results
                    .send((text.clone(), search(&store, &text).unwrap_or_default()))
                    .map(|()| bell.write(&[0]))
                    .is_ok()
            });
        }
        display.draw(&picker.lines())?;
        if raw.wait(Some(&rung), None)?.other {
            rung.read_exact(&mut [0])?;
            (picker.found, is_searching) = (finished.recv()?, false);
        }
        while let Some(event) = terminal::next_event()? {
            match key_of(event) {
                Some(Key::Enter)
                    if let Some((choice, _)) =
                        picker.shown().get(picker.number().unwrap_or(picker.selected)) =>
                {
                    return Ok(Some(choice.id.clone()));
                }
                Some(Key::Esc | Key::Ctrl('c' | 'd')) => return Ok(None),
                Some(Key::Up) => picker.selected = picker.selected.saturating_sub(1),
                Some(Key::Down) => {
                    picker.selected = (picker.selected + 1).min(picker.shown().len().saturating_sub(1))
                }
                Some(key) => {
                    fleetsh_shared::view::edit(&mut picker.typed, key);
                    picker.selected = 0;
                }
                None => {}
            }
        }
    }
}
