//! The REPL's screen: a transcript that scrolls, and under it a few live lines that are redrawn.

use crate::{
    terminal,
    transcript::{Detail, Transcript},
};
use anyhow::Result;
use fleetsh_shared::{
    format::Row,
    model::{RequestKind, Span, Status, Time},
    text::{count, fit, one_line, plain},
    view::paint::{Tone, paint},
};
use unicode_width::UnicodeWidthStr;

pub struct Display {
    pub transcript: Transcript,
    /// The widths of the lines below the transcript, the last being the cursor's.
    live: Vec<usize>,
    waiting: Vec<String>,
}

impl Display {
    pub fn new() -> Self {
        Self {
            transcript: Transcript::new(terminal::palette(), terminal::size().cols.into(), Detail::Brief),
            live: Vec::new(),
            waiting: Vec::new(),
        }
    }

    pub fn add(&mut self, lines: Vec<String>) {
        self.waiting.extend(lines);
    }

    pub fn note(&mut self, tone: Tone, mark: &str, text: &str) {
        self.add(self.transcript.note(tone, mark, text));
    }

    /// A line that is too wide loses its column's padding, and breaks between words. Quoted output is cut instead.
    pub fn table(&mut self, text: &str) {
        let options = textwrap::Options::new(terminal::size().cols.into())
            .subsequent_indent("    ")
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        for line in plain(text).lines() {
            let line = match line.trim_start() {
                quoted if quoted.starts_with('│') => fit(&format!("  {quoted}"), options.width),
                _ if line.width() > options.width => one_line(line),
                _ => line.to_owned(),
            };
            self.waiting.extend(textwrap::wrap(&line, &options).into_iter().map(String::from));
        }
    }

    /// Replaces the live lines with the new transcript and then `live`, whose last line is left open.
    pub fn draw(&mut self, live: &[String]) -> Result<()> {
        let width = usize::from(terminal::size().cols);
        self.transcript.width = width;
        let rows: usize = self.live.iter().map(|line| line.div_ceil(width).max(1)).sum();
        let erase = if rows > 1 { format!("\r\x1b[{}A\x1b[J", rows - 1) } else { "\r\x1b[J".to_owned() };
        let finished: String = self.waiting.drain(..).map(|line| line + "\n").collect();
        self.live = live.iter().map(|line| plain(line).width()).collect();
        terminal::write(&format!("\x1b[?2026h{erase}{finished}{}\x1b[?2026l", live.join("\n")))
    }

    /// The editor has drawn this on the open line, and gone to the next.
    pub fn editor_left(&mut self, drawn: &str) {
        self.live.pop();
        self.live.extend(drawn.split('\n').map(|line| plain(line).width()));
        // It moves to a new row as soon as the last one is full.
        if let Some(last) = self.live.last_mut() {
            *last += 1;
        }
        self.live.push(0);
    }

    /// The reply that is arriving and the status, for above the prompt.
    pub fn header(&self, row: Option<&Row>, now: Time) -> Vec<String> {
        let mut lines = self.transcript.preview();
        lines.drain(..lines.len().saturating_sub(usize::from(terminal::size().rows).saturating_sub(4)));
        if let Some((tone, status)) = row.and_then(|row| status_line(row, now)) {
            lines.push(paint(
                self.transcript.palette,
                tone,
                &fit(&status, self.transcript.width.saturating_sub(1)),
            ));
        }
        lines
    }
}

fn status_line(row: &Row, now: Time) -> Option<(Tone, String)> {
    let seconds = |from, to| Span::seconds(Span::between(from, to).as_millis() / 1000);
    if let Some(request) = &row.request {
        let how = if request.kind == RequestKind::Question {
            "Type a number or an answer, then Enter"
        } else {
            "Allow it? y or n, then Enter"
        };
        return Some((Tone::Urgent, how.to_owned()));
    }
    let mut parts = Vec::new();
    match row.goal.as_ref().and_then(|goal| Some((goal, goal.clock_from?))) {
        Some((goal, from)) => parts.extend([
            "◎ /goal active".to_owned(),
            seconds(from, now).to_string(),
            format!("turn {}/{}", goal.turns, goal.max_turns),
        ]),
        None if row.status == Status::Running => parts.push(format!("● {}", seconds(row.status_since, now))),
        None if row.pending => parts.push(format!("○ {}", row.status.name())),
        None => return None,
    }
    parts.extend(
        row.usage
            .cost_usd
            .map(|cost| cost.to_string())
            .or((row.usage.tokens() > 0).then(|| count(row.usage.tokens(), "token"))),
    );
    parts.extend(row.plan.as_ref().and_then(|plan| plan.fullest(now)).map(ToString::to_string));
    parts.push(
        one_line(&row.detail)
            + &row.wakes_at.map_or(String::new(), |at| format!(", in {}", seconds(now, at).rounded())),
    );
    parts.extend((row.queued > 0).then(|| format!("{} queued", row.queued)));
    parts.extend((row.status == Status::Running).then(|| "Esc interrupts".to_owned()));
    Some((if row.status == Status::Blocked { Tone::Urgent } else { Tone::Busy }, parts.join(" · ")))
}
