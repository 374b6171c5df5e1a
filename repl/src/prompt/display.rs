//! The REPL's screen: a transcript that scrolls, and under it a few live lines that are redrawn.

use super::status;
use crate::{
    terminal,
    transcript::{Detail, Transcript},
};
use anyhow::Result;
use fleetsh_shared::{
    format::Row,
    model::Time,
    text::{fit, one_line, plain},
    view::paint::Tone,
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

    pub fn note(&mut self, tone: Tone, mark: &'static str, text: &str) {
        self.add(self.transcript.note(tone, mark, text));
    }

    pub fn echo(&mut self, line: &str) {
        let lines = self.transcript.typed(line);
        self.add(lines);
    }

    pub fn begin_session(&mut self, folder: &str) {
        self.transcript = Self::new().transcript;
        self.transcript.set_folder(folder);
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

    /// Lays out what comes next for the width that the window has now, and gives that.
    fn follow_window(&mut self) -> usize {
        self.transcript.width = terminal::size().cols.into();
        self.transcript.width
    }

    /// Replaces the live lines with the new transcript and then `live`, whose last line is left open.
    pub fn draw(&mut self, live: &[String]) -> Result<()> {
        let width = self.follow_window();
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

    /// What is still arriving and the status, for above the prompt.
    pub fn header(&mut self, row: &Row, now: Time) -> Vec<String> {
        let (width, mut lines) = (self.follow_window().saturating_sub(1), Vec::new());
        // A request shows the call that it is about.
        if row.request.is_none() {
            lines = self.transcript.preview();
        }
        let status = status::activity(row, now, width).into_iter().chain([status::terms(row, now, width)]);
        lines.extend(status.map(|line| line.paint(self.transcript.palette, width)));
        lines
            .drain(..lines.len().saturating_sub(usize::from(terminal::size().rows).saturating_sub(3).max(1)));
        lines
    }
}
