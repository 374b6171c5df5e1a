//! A session's events as lines to print, with replies and programs' output shown as they arrive.

mod highlight;

use crate::store::{SessionDir, journal::Reader};
use anyhow::Result;
pub use fleetsh_shared::view::transcript::{Detail, goal_ending, landing};
use fleetsh_shared::{
    format::wire::FromHost,
    model::Event,
    text::{one_line, plain, tail},
    view::{
        paint::{Line, Palette, Tone},
        transcript::{Cell, Cells, Markdown, Style},
    },
};
pub use highlight::for_language;

/// The whole conversation so far.
pub fn cells_of(folder: &SessionDir) -> Result<Vec<Cell>> {
    cells_before(folder, u64::MAX)
}

pub fn cells_before(folder: &SessionDir, seq: u64) -> Result<Vec<Cell>> {
    let (mut reader, mut cells) =
        (Reader::open(&folder.journal())?, Cells::new(Detail::Whole, &folder.row().cwd));
    let mut all = Vec::new();
    while let Some(record) = reader.next_record()?.filter(|record| record.seq < seq) {
        all.extend(cells.take(&record.event));
    }
    all.extend(cells.live());
    Ok(all)
}

pub fn style(palette: Option<Palette>, width: usize, detail: Detail) -> Style {
    Style {
        width,
        detail,
        has_colour: palette.is_some(),
        highlighter: palette.is_some().then_some(highlight::for_language),
    }
}

#[derive(Default)]
pub struct Transcript {
    pub palette: Option<Palette>,
    pub width: usize,
    /// The program's output has been seen already, on its own screen.
    pub saw_screen: bool,
    detail: Detail,
    cells: Cells,
    markdown: Markdown,
    /// The reply so far, and how much of it the Markdown has been given.
    streamed: (String, usize),
    printed: String,
}

impl Transcript {
    pub fn new(palette: Option<Palette>, width: usize, detail: Detail) -> Self {
        Self { palette, width, detail, cells: Cells::new(detail, ""), ..Self::default() }
    }

    /// Paths in the folder are shown without it.
    pub fn set_folder(&mut self, folder: &str) {
        self.cells.set_folder(folder);
    }

    fn style(&self) -> Style {
        style(self.palette, self.width, self.detail)
    }

    fn painted(&self, lines: Vec<Line>) -> Vec<String> {
        lines.iter().map(|line| line.paint(self.palette, usize::MAX)).collect()
    }

    fn drawn(&self, cells: &[Cell]) -> Vec<String> {
        self.painted(cells.iter().flat_map(|cell| cell.lines(self.style())).collect())
    }

    pub fn note(&self, tone: Tone, mark: &'static str, text: &str) -> Vec<String> {
        self.drawn(&[Cell::Note { tone, mark, text: text.to_owned() }])
    }

    /// A line that the user typed, and that the session does not record.
    pub fn typed(&mut self, line: &str) -> Vec<String> {
        let cells = self.cells.typed(line);
        self.drawn(&cells)
    }

    pub fn show(&mut self, message: &FromHost) -> Vec<String> {
        match message {
            FromHost::Record { record } => self.event(&record.event),
            FromHost::Delta { text } if !text.is_empty() => self.stream(text),
            FromHost::Printed { text } if !self.saw_screen => {
                self.printed = tail(&(self.printed.clone() + text), 64 << 10);
                plain(text).lines().map(str::to_owned).collect()
            }
            _ => Vec::new(),
        }
    }

    fn stream(&mut self, text: &str) -> Vec<String> {
        let before = if self.streamed.0.is_empty() { self.cells.before_reply() } else { Vec::new() };
        let (style, (reply, shown)) = (self.style(), &mut self.streamed);
        *reply += text;
        let end = text.rfind('\n').map_or(*shown, |at| reply.len() - text.len() + at + 1);
        let whole = &reply[std::mem::replace(shown, end)..end];
        let lines = whole.lines().flat_map(|line| self.markdown.line(line, style)).collect();
        [self.drawn(&before), self.painted(lines)].concat()
    }

    /// The calls under way, and the part of the reply that may still change.
    pub fn preview(&self) -> Vec<String> {
        let arriving = self.markdown.preview(&tail(&self.streamed.0[self.streamed.1..], 4000), self.style());
        let calls = self.cells.live().into_iter().flat_map(|cell| cell.lines(self.style()));
        self.painted(calls.chain(arriving).flat_map(|line| line.broken(self.width)).collect())
    }

    fn finish_reply(&mut self, whole: &str) -> Vec<String> {
        let (style, (reply, shown)) = (self.style(), std::mem::take(&mut self.streamed));
        let rest = whole.strip_prefix(&reply[..shown]).unwrap_or(if whole.trim() == reply[..shown].trim() {
            ""
        } else {
            whole
        });
        let mut lines: Vec<Line> = rest.lines().flat_map(|line| self.markdown.line(line, style)).collect();
        lines.extend(self.markdown.finish(style));
        self.painted(lines)
    }

    /// What was not streamed: all of it, or a last line with no newline.
    fn finish_output(&mut self, output: &str) -> Vec<String> {
        let (printed, output) = (std::mem::take(&mut self.printed), plain(output));
        match output.lines().last() {
            _ if self.saw_screen => Vec::new(),
            _ if printed.trim().is_empty() => output.lines().map(str::to_owned).collect(),
            Some(last) if !one_line(&printed).ends_with(&one_line(last)) => vec![last.to_owned()],
            _ => Vec::new(),
        }
    }

    pub fn event(&mut self, event: &Event) -> Vec<String> {
        let mut lines = Vec::new();
        if let Event::TurnEnded { .. } = event {
            lines = self.finish_reply(&self.streamed.0.clone());
            self.saw_screen = false;
            self.printed.clear();
        }
        for cell in self.cells.take(event) {
            lines.extend(match cell {
                Cell::Reply(text) => self.finish_reply(&text),
                Cell::Output(text) => self.finish_output(&text),
                cell => self.drawn(&[cell]),
            });
        }
        lines
    }
}
