//! `-p`: one line, run to its end. The session stops with this process, however it ends.

use super::{grammar::OutputFormat, logs};
use crate::{
    client::{
        self, Follower, Role,
        launch::{LaunchMode, Launcher, SessionKind},
    },
    local,
    store::SessionDir,
    terminal::{self, say},
    transcript::{Detail, Transcript, goal_ending, landing},
};
use anyhow::Result;
use fleetsh_shared::{
    command::{self, Line, MAX_LINE_BYTES},
    format::{
        Row, WorkRow,
        wire::{FromHost, ToHost},
    },
    model::{Event, Reason, Refusal, Span, Time, WorkState, exit_code},
    text::plain,
    view::rows::label,
};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::{
    io::{IsTerminal, Read, Write, stderr, stdin},
    os::unix::net::UnixStream,
    time::Duration,
};

#[derive(Debug, Clone, Copy)]
pub struct Style {
    pub format: OutputFormat,
    pub detail: Detail,
}

fn piped_input() -> Result<Option<String>> {
    if stdin().is_terminal() {
        return Ok(None);
    }
    if !terminal::is_readable(&stdin(), Duration::from_secs(3)) {
        remark!("fleetsh: waiting for piped input. If there is none, add </dev/null.");
    }
    let mut bytes = Vec::new();
    stdin().take(MAX_LINE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n");
    command::check_size(&String::from_utf8_lossy(&bytes))?;
    Ok(Some(text).filter(|text| !text.trim().is_empty()))
}

fn on_signal(signals: &[i32]) -> Result<UnixStream> {
    let (reader, writer) = UnixStream::pair()?;
    signals.iter().try_for_each(|signal| {
        signal_hook::low_level::pipe::register(*signal, writer.try_clone()?).map(drop)
    })?;
    Ok(reader)
}

pub fn run(
    launcher: &Launcher,
    earlier: Option<SessionDir>,
    line: Option<String>,
    kind: SessionKind,
    style: Style,
) -> Result<u8> {
    let is_command = matches!(line.as_deref().map(Line::parse), Some(Line::Shell(_)));
    let (line, context) = match (line, if is_command { None } else { piped_input()? }) {
        (Some(line), context) => (line, context),
        (None, piped) => {
            (piped.ok_or_else(|| Refusal::usage("-p needs a line, as an argument or on stdin."))?, None)
        }
    };
    if let Line::Slash(verb, argument) = Line::parse(&line)
        && let Some(text) = local::answer(verb, argument, launcher, earlier.as_ref())?
    {
        return say(text).map(|()| exit_code::OK);
    }
    let (interrupted, terminated) = (on_signal(&[SIGINT])?, on_signal(&[SIGTERM, SIGHUP])?);
    // A session that was already at work is not this run's to stop.
    let (is_new, is_owner) = (earlier.is_none(), earlier.as_ref().is_none_or(|folder| !folder.row().pending));
    let (folder, _starting) = match earlier {
        Some(folder) => (folder, None),
        None => {
            let launched = launcher.create(&line, LaunchMode::Headless, kind)?;
            if let Some(note) = &launched.note {
                remark!("{note}");
            }
            (launched.folder, Some(launched.starting))
        }
    };
    let mut session = Follower::start(folder, None, if is_owner { Role::Owner } else { Role::Watcher })?;
    session.backlog.clear();
    let reply = session.ask(&client::line(&line, context, None));
    let reply = reply.inspect_err(|error| {
        drop((is_new && error.is::<Refusal>()).then(|| client::discard(&session.folder)))
    })?;

    let mut output = Output::new(style, reply.text);
    let code = loop {
        while let Some(message) = session.poll()? {
            output.take(&message)?;
        }
        if let Some(code) = session.row.exit_code {
            break code;
        }
        match terminal::first_readable(&[&interrupted, &terminated, session.connection.socket()]) {
            Some(0) => break exit_code::INTERRUPTED,
            Some(1 | 3) => break exit_code::TERMINATED,
            _ => {}
        }
    };
    let ended = session.row.clone();
    is_owner.then(|| session.ask(&ToHost::Stop)).transpose()?;
    let row = if ended.exit_code.is_some() { ended } else { session.row.clone() };
    output.finish(
        Row { pid: if is_owner { None } else { row.pid }, exit_code: Some(code), ..row },
        (is_command && is_new).then_some(&session.folder),
    )?;
    Ok(code)
}

struct Output {
    format: OutputFormat,
    progress: Option<Transcript>,
    answer: String,
    goal_ending: Option<String>,
    landing: Option<String>,
    told_of_wait: Option<Time>,
    has_told_of_pull: bool,
}

impl Output {
    fn new(style: Style, answer: String) -> Self {
        let width = if stderr().is_terminal() { terminal::size().cols.into() } else { usize::MAX };
        let progress = (style.detail == Detail::Full || stderr().is_terminal())
            .then(|| Transcript::new(terminal::palette_of(&stderr()), width, style.detail));
        Self {
            format: style.format,
            progress,
            answer,
            goal_ending: None,
            landing: None,
            told_of_wait: None,
            has_told_of_pull: false,
        }
    }

    fn take(&mut self, message: &FromHost) -> Result<()> {
        for line in self.progress.iter_mut().flat_map(|transcript| transcript.show(message)) {
            writeln!(stderr(), "{line}")?;
        }
        if let (FromHost::Row { row }, None) = (message, &self.progress)
            && let Some(url) = row.work.as_ref().and_then(|work| work.url.as_ref())
            && !std::mem::replace(&mut self.has_told_of_pull, true)
        {
            remark!("fleetsh: tending {url} until it is merged or closed");
        }
        // Whoever reads a log must be able to tell a wait of hours from a hang.
        if let (FromHost::Row { row }, None) = (message, &self.progress) {
            let is_held = matches!(row.reason, Reason::RateLimit | Reason::Reserve | Reason::Outage);
            if let Some(until) =
                row.wakes_at.filter(|at| is_held && self.told_of_wait.replace(*at) != Some(*at))
            {
                remark!(
                    "fleetsh: waiting {}: {}",
                    Span::between(chrono::Utc::now(), until).rounded(),
                    row.detail
                );
            }
        }
        let FromHost::Record { record } = message else { return Ok(()) };
        match &record.event {
            Event::Text { text }
            | Event::Output { text }
            | Event::Draft { line: text }
            | Event::Reminder { text } => self.answer.clone_from(text),
            Event::GoalEnded { state, reason } => self.goal_ending = Some(goal_ending(*state, reason)),
            Event::LeftOut { text } if self.progress.is_none() => remark!("fleetsh: {}", plain(text)),
            Event::Landed { branch, commit, checks } => self.landing = Some(landing(branch, commit, checks)),
            _ => {}
        }
        if self.format == OutputFormat::StreamJson { say(serde_json::to_string(record)?) } else { Ok(()) }
    }

    /// A command's whole output is in its session's PTY log; the transcript keeps only the end.
    fn finish(self, mut row: Row, command_session: Option<&SessionDir>) -> Result<()> {
        if self.format != OutputFormat::Text {
            row.last_response = self.answer;
            return say(serde_json::to_string(&row)?);
        }
        // On one terminal, the progress has shown all of this already.
        let is_shown = self.progress.is_some() && stderr().is_terminal() && std::io::stdout().is_terminal();
        let is_fine = row.exit_code == Some(exit_code::OK);
        match command_session {
            _ if is_shown && (row.goal.is_some() || row.last_response != String::new()) => {}
            Some(folder) => logs::run(folder, logs::Options { pty: true, ..Default::default() })?,
            None => [Some(self.answer), self.goal_ending.clone(), self.landing]
                .into_iter()
                .flatten()
                .filter(|text| !text.is_empty())
                .try_for_each(|text| say(plain(&text).trim_end()))?,
        }
        if let Some(WorkRow { url: Some(url), state, .. }) =
            row.work.as_ref().filter(|work| !is_shown && work.state != WorkState::Pr)
        {
            say(format!(
                "{} was {}.",
                plain(url),
                if *state == WorkState::Landed { "merged" } else { "closed" }
            ))?;
        }
        let why = match (&row.request, self.goal_ending) {
            (Some(request), _) => format!(
                "It needs a person: {}. Choose a --permission-mode that allows this, or use --bg and answer from the fleet.",
                request.title
            ),
            (_, Some(ending)) if !matches!(row.reason, Reason::LandingHeld | Reason::NotDelivered) => ending,
            _ => label(&row),
        };
        if !is_fine && (!is_shown || row.request.is_some()) {
            remark!("fleetsh: {}", plain(&why));
        }
        Ok(())
    }
}
