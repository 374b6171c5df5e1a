//! The verbs that act on one session.

use super::{
    SessionFlags,
    grammar::{ReceiptFormat, State},
    local,
};
use crate::{
    client::{
        self, Link,
        launch::{self, Launcher},
    },
    fleet::feed::Bell,
    process::SESSION_MARK,
    store::{Folder, Mark, Store},
    terminal::{self, say},
    transcript::Transcript,
    workspace::worktree,
};
use anyhow::{Context, Result, bail};
use fleetsh_shared::{
    command::{self, Line},
    event::Event,
    goal::receipt::Receipt,
    request::Answer,
    row::exit_code,
    span::Span,
    text::plain,
    typist::Signal,
    view::{
        paint::{diff_tone, paint},
        peek, rows,
    },
    wire::{Reply, ToHost},
};
use std::{
    io::IsTerminal,
    time::{Duration, Instant},
};

/// On stderr, so that stdout stays the id or the answer alone.
pub fn print_confirmations(reply: &Reply) {
    let mut transcript = Transcript::new(terminal::palette_of(&std::io::stderr()), usize::MAX, false);
    let confirmations = reply.records.iter().filter(|record| {
        matches!(record.event, Event::GoalSet { .. } | Event::GoalEnded { .. } | Event::Notice { .. })
    });
    confirmations.flat_map(|record| transcript.event(&record.event)).for_each(|line| eprintln!("{line}"));
}

pub fn send(folder: &Folder, line: &str) -> Result<()> {
    command::check_size(line)?;
    if let Line::Slash(verb, argument) = Line::parse(line)
        && let Some(text) = local::answer(
            verb,
            argument,
            &Launcher::here(&folder.store, SessionFlags::default())?,
            Some(folder),
        )?
    {
        return say(plain(&text));
    }
    let reply = client::call(folder, &client::line(line, None, None))?;
    print_confirmations(&reply);
    if reply.text.is_empty() { Ok(()) } else { say(plain(&reply.text)) }
}

/// With no host there is no request, and a retry could answer a later one.
pub fn answer(folder: &Folder, request: Option<String>, answer: Answer) -> Result<()> {
    let mut link =
        Link::to_running(folder)?.context("No request is pending: it was already answered, or withdrawn")?;
    link.ask(&ToHost::Answer { request, answer }, drop)
        .context("The session's host stopped before it took the answer")?
        .map(drop)
}

pub fn peek(folder: &Folder, as_json: bool) -> Result<()> {
    let (row, inside) = (folder.row(), folder.peek()?);
    folder.mark(Mark::Unread, false)?;
    if as_json {
        return say(serde_json::to_string(&inside)?);
    }
    let width = if std::io::stdout().is_terminal() { terminal::size().cols.into() } else { 120 };
    let mut lines = rows::lines(
        &row,
        false,
        width.min(rows::ONE_LINE_FROM - 1),
        &folder.store.home.to_string_lossy(),
        chrono::Utc::now(),
    );
    lines.extend([Default::default()].into_iter().chain(peek::lines(&row, &inside, width, 40)));
    lines.iter().try_for_each(|line| say(line.paint(terminal::palette(), width).trim_end()))
}

pub fn wait(folder: &Folder, timeout: Option<Span>) -> Result<u8> {
    let (bell, started) = (Bell::listen(&folder.store)?, Instant::now());
    loop {
        let row = folder.row();
        anyhow::ensure!(folder.path.exists(), "Session {} has been removed", folder.id);
        let left =
            timeout.map_or(Duration::MAX, |timeout| timeout.duration().saturating_sub(started.elapsed()));
        match row.exit_code {
            None if !left.is_zero() => bell.wait(left),
            Some(exit_code::OK) => return Ok(exit_code::OK),
            code => {
                eprintln!(
                    "fleetsh: {}{}",
                    if code.is_none() { "timed out while " } else { "" },
                    rows::label(&row)
                );
                return Ok(code.unwrap_or(exit_code::TIMED_OUT));
            }
        }
    }
}

pub fn remove(folder: &Folder, is_forced: bool) -> Result<()> {
    super::refuse_worker(Some(&folder.id), "remove it")?;
    let refuse_loss = || match folder
        .load()
        .ok()
        .filter(|_| !is_forced)
        .map(|session| worktree::unmerged(&session.spec))
        .transpose()?
    {
        Some(lost) if !lost.is_empty() => {
            let more = if lost.len() > 10 { format!(" and {} more", lost.len() - 10) } else { String::new() };
            bail!(
                "This would lose unmerged work: {}{more}. Run `fleetsh merge {}` first, or use --force",
                lost[..lost.len().min(10)].join(", "),
                folder.id
            )
        }
        _ => Ok(()),
    };
    refuse_loss()?;
    // Its agent may write once more before it stops.
    if let Some(mut link) = Link::to_running(folder)? {
        link.ask(&ToHost::Stop, drop).transpose()?;
        refuse_loss()?;
    }
    launch::discard(folder)
}

pub fn receipt(folder: &Folder, format: ReceiptFormat) -> Result<()> {
    let goal = folder.load()?.goal.context("This session has had no goal")?;
    let receipt = Receipt::of(&goal, chrono::Utc::now());
    say(match format {
        ReceiptFormat::Text => receipt.text(20),
        ReceiptFormat::Markdown => receipt.markdown(),
        ReceiptFormat::Json => serde_json::to_string(&receipt)?,
    })
}

/// Untouched when it is not for a terminal, so that it applies as a patch.
pub fn print_diff(diff: &str) -> Result<()> {
    if !std::io::stdout().is_terminal() {
        return terminal::write(diff);
    }
    plain(diff).lines().try_for_each(|line| say(paint(terminal::palette(), diff_tone(line), line)))
}

pub fn signal(store: &Store, state: State, message: Option<String>, from_stdin: bool) -> Result<()> {
    let id = std::env::var(SESSION_MARK)
        .ok()
        .context("`fleetsh signal` is for programs that run in a fleetsh session")?;
    let message = if from_stdin { Some(std::io::read_to_string(std::io::stdin())?) } else { message };
    // Claude Code's hooks and Codex's notifications both give JSON.
    let hook = message
        .as_deref()
        .and_then(|text| serde_json::from_str::<serde_json::Value>(text).ok())
        .filter(|json| json.is_object());
    let field =
        |names: [&str; 2]| names.iter().find_map(|name| hook.as_ref()?[name].as_str().map(str::to_owned));
    let message =
        if hook.is_some() { field(["last_assistant_message", "last-assistant-message"]) } else { message };
    // Until it has had a turn, a conversation cannot be resumed.
    let conversation =
        field(["session_id", "thread-id"]).filter(|_| state == State::Working || message.is_some());
    let signal = match state {
        State::Working => Signal::Working,
        State::Idle => Signal::Idle,
        State::Blocked => Signal::Blocked,
    };
    let message = message.map(|text| fleetsh_shared::text::head(&text, 1 << 20));
    let prompt = hook
        .as_ref()
        .and_then(|hook| hook["input-messages"][0].as_str())
        .map(|text| fleetsh_shared::text::head(text, 200));
    let mut link = Link::to_running(&store.session(&id))?.context("The session has no host")?;
    link.ask(&ToHost::Signal { signal, message, conversation, prompt }, drop).transpose().map(drop)
}
