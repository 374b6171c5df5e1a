//! The verbs for coming back to the fleet: `digest`, `search` and `review`.

use super::start::need_terminal;
use crate::{
    client::{SessionFlags, launch::Launcher},
    fleet::{
        digest::{self, Digest},
        search,
    },
    prompt::{self, Start},
    review,
    store::{Mark, SessionDir, Store},
    terminal::say,
    view::Setup,
};
use anyhow::Result;
use fleetsh_shared::{
    model::{Refusal, Span},
    text::{cell, one_line},
    view::Address,
};
use std::io::IsTerminal;

const MAX_SEARCH_BYTES: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Text,
    Json,
}

/// On a terminal, long lines break between words, and go on indented.
fn say_wrapped(text: &str) -> Result<()> {
    if !std::io::stdout().is_terminal() {
        return say(text);
    }
    let options = textwrap::Options::new(crate::terminal::size().cols.into()).subsequent_indent("    ");
    text.lines().try_for_each(|line| say(textwrap::fill(line, &options)))
}

pub fn digest(store: &Store, since: Option<Span>, form: Form) -> Result<()> {
    let digest = Digest::of(store, since.map(|span| chrono::Utc::now() - span))?;
    match form {
        Form::Json => say(serde_json::to_string(&digest)?)?,
        Form::Text => say_wrapped(&digest.text())?,
    }
    if since.is_none() {
        digest::note_look(store);
    }
    Ok(())
}

pub fn digest_if_away(store: &Store) -> Result<()> {
    let digest = Digest::after_absence(store)?;
    digest::note_look(store);
    digest.map_or(Ok(()), |digest| say_wrapped(&digest.text()))
}

pub fn search(store: &Store, text: &str, form: Form) -> Result<()> {
    if text.trim().is_empty() || text.len() > MAX_SEARCH_BYTES {
        return Err(Refusal::usage("Give the text to search for, in at most 1,000 bytes.").into());
    }
    let found = search::search(store, text.trim())?;
    if form == Form::Json {
        return say(serde_json::to_string(&found)?);
    }
    if found.is_empty() {
        remark!("No session's prompts or replies hold that.");
    }
    found.iter().try_for_each(|it| {
        say_wrapped(&format!("{}  {}  {}", it.id, cell(&one_line(&it.name), 24), it.excerpt))
    })
}

pub fn review_data(folder: &SessionDir, turn: Option<&str>) -> Result<()> {
    folder.clear_mark(Mark::Unread)?;
    say(serde_json::to_string(&review::of(folder, turn)?)?)
}

pub fn review(folder: &SessionDir) -> Result<u8> {
    need_terminal().map_err(|_| {
        Refusal::usage("The review screen needs a terminal. `fleetsh diff` and `receipt` print the same.")
    })?;
    let setup = Setup { review: Some(Address::local(&folder.id)), ..Setup::default() };
    prompt::run(Launcher::here(&folder.store, SessionFlags::default())?, Start::Fleet(setup))
}
