//! The verbs that act on one session.

use super::grammar::{ReceiptFormat, State};
use crate::{
    client::{self, Connection, SessionFlags, Timing, launch::Launcher},
    driver::signal::message_for_host,
    local, offers,
    process::SESSION_MARK,
    store::{ChangeListener, Mark, SessionDir, Store},
    terminal::{self, say},
    transcript::{Detail, Transcript},
};
use anyhow::{Context, Result};
use fleetsh_shared::{
    command::{self, Line},
    format::{
        Record,
        wire::{Reply, ToHost},
    },
    goal::receipt::Receipt,
    model::{Answer, Event, Signal, Span, exit_code},
    text::plain,
    view::{peek, rows},
};
use std::{
    io::IsTerminal,
    time::{Duration, Instant},
};

/// On stderr, so that stdout stays the id or the answer alone.
pub fn print_confirmations(reply: &Reply) {
    let mut transcript = Transcript::new(terminal::palette_of(&std::io::stderr()), usize::MAX, Detail::Brief);
    let confirmations = reply.records.iter().filter(|record| {
        matches!(record.event, Event::GoalSet { .. } | Event::GoalEnded { .. } | Event::Notice { .. })
    });
    confirmations.flat_map(|record| transcript.event(&record.event)).for_each(|line| remark!("{line}"));
}

pub fn send(folder: &SessionDir, line: &str, timing: Timing) -> Result<()> {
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
    if line.trim_start().starts_with('/') {
        offers::refuse_slip(
            line,
            &Launcher::here(&folder.store, SessionFlags::default())?,
            Some(&folder.row()),
        )?;
    }
    let reply = client::call(folder, &client::timed_line(line, timing, None))?;
    let is_queued = |record: &Record| matches!(record.event, Event::Queued { .. });
    let has_started = |record: &Record| matches!(record.event, Event::Prompt { .. } | Event::Shell { .. });
    if timing == Timing::Now && reply.records.iter().any(is_queued) && !reply.records.iter().any(has_started)
    {
        remark!("The session cannot take it now, so it is queued.");
    }
    print_confirmations(&reply);
    if reply.text.is_empty() { Ok(()) } else { say(plain(&reply.text)) }
}

/// With no host there is no request, and a retry could answer a later one.
pub fn answer(folder: &SessionDir, request: Option<String>, answer: Answer) -> Result<()> {
    let mut host = Connection::to_running(folder)?
        .context("No request is pending: it was already answered, or withdrawn")?;
    host.ask(&ToHost::Answer { request: request.map(Into::into), answer }, drop)?
        .context("The session's host stopped before it took the answer")
        .map(drop)
}

pub fn peek_as_json(folder: &SessionDir) -> Result<()> {
    folder.clear_mark(Mark::Unread)?;
    say(serde_json::to_string(&folder.peek())?)
}

pub fn peek(folder: &SessionDir) -> Result<()> {
    let (row, inside) = (folder.row(), folder.peek());
    folder.clear_mark(Mark::Unread)?;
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

pub fn wait(folder: &SessionDir, timeout: Option<Span>) -> Result<u8> {
    let (changes, started) = (ChangeListener::listen(&folder.store)?, Instant::now());
    loop {
        let row = folder.row();
        anyhow::ensure!(folder.path.exists(), "Session {} has been removed", folder.id);
        let left =
            timeout.map_or(Duration::MAX, |timeout| timeout.duration().saturating_sub(started.elapsed()));
        match row.exit_code {
            None if !left.is_zero() => changes.wait(left),
            Some(exit_code::OK) => return Ok(exit_code::OK),
            code => {
                remark!(
                    "fleetsh: {}{}",
                    if code.is_none() { "timed out while " } else { "" },
                    rows::label(&row)
                );
                return Ok(code.unwrap_or(exit_code::TIMED_OUT));
            }
        }
    }
}

pub fn receipt(folder: &SessionDir, format: ReceiptFormat) -> Result<()> {
    let session = folder.load()?;
    let receipt = Receipt::of(session.goal().context("This session has had no goal")?, chrono::Utc::now());
    say(match format {
        ReceiptFormat::Text => receipt.text(20),
        ReceiptFormat::Markdown => receipt.markdown(),
        ReceiptFormat::Json => serde_json::to_string(&receipt)?,
    })
}

pub fn signal(store: &Store, state: State, message: Option<String>) -> Result<()> {
    let id = std::env::var(SESSION_MARK)
        .ok()
        .context("`fleetsh signal` is for programs that run in a fleetsh session")?;
    let signal = match state {
        State::Working => Signal::Working,
        State::Idle => Signal::Idle,
        State::Blocked => Signal::Blocked,
    };
    let mut host = Connection::to_running(&store.session(&id))?.context("The session has no host")?;
    host.ask(&message_for_host(signal, message), drop).map(drop)
}
