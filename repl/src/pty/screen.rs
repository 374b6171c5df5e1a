//! What a program has drawn, kept while nobody looks.

use super::backlog;
use alacritty_terminal::{
    Term,
    event::{Event, EventListener, WindowSize},
    grid::Dimensions,
    index::{Column, Line, Point},
    term::{Config, TermMode, test::TermSize},
    vte::ansi::{NamedColor, Processor, Rgb, Timeout},
};
use fleetsh_shared::format::wire::Size;
use std::{cell::RefCell, rc::Rc, time::Duration};

const HISTORY_LINES: usize = 500;
const BACKLOG_BYTES: usize = 1 << 20;

#[derive(Clone, Default)]
pub struct Queries(Rc<RefCell<Vec<Event>>>);

impl EventListener for Queries {
    fn send_event(&self, event: Event) {
        if matches!(
            event,
            Event::Title(_) | Event::PtyWrite(_) | Event::ColorRequest(..) | Event::TextAreaSizeRequest(_)
        ) {
            self.0.borrow_mut().push(event);
        }
    }
}

/// Synchronized output is for displays. Here it would only hold back what was drawn.
#[derive(Default)]
struct NeverSynchronized;

impl Timeout for NeverSynchronized {
    fn set_timeout(&mut self, _: Duration) {}
    fn clear_timeout(&mut self) {}
    fn pending_timeout(&self) -> bool {
        false
    }
}

pub struct Screen {
    pub(super) term: Term<Queries>,
    parser: Processor<NeverSynchronized>,
    queries: Queries,
    /// Plain lines, and then the start of a line, that are yet to be drawn.
    backlog: Vec<u8>,
    title: String,
}

fn dimensions(size: Size) -> TermSize {
    TermSize::new(size.cols.into(), size.rows.into())
}

impl Screen {
    pub fn new(size: Size) -> Self {
        let (queries, config) = (
            Queries::default(),
            Config { scrolling_history: HISTORY_LINES, kitty_keyboard: true, ..Config::default() },
        );
        Self {
            term: Term::new(config, &dimensions(size), queries.clone()),
            parser: Processor::new(),
            queries,
            backlog: Vec::new(),
            title: String::new(),
        }
    }

    pub fn title(&self) -> &str {
        &self.title
    }

    /// Gives the answers to the program's questions about its terminal, without which some exit.
    pub fn feed(&mut self, bytes: &[u8]) -> String {
        // The parser may be in the middle of a question, whose answer cannot wait.
        let first_line = bytes.iter().position(|byte| *byte == b'\n').map_or(bytes.len(), |at| at + 1);
        let (urgent, bytes) = bytes.split_at(if self.backlog.is_empty() { first_line } else { 0 });
        self.parser.advance(&mut self.term, urgent);
        let unchecked = self.backlog.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        self.backlog.extend_from_slice(bytes);
        let fresh = &self.backlog[unchecked..];
        // A colour may be cut in two where a read ends.
        let cut = fresh
            .iter()
            .rposition(|byte| *byte == 0x1b)
            .filter(|at| fresh[at + 1..].iter().all(|byte| b"[;0123456789".contains(byte)));
        if !bytes.contains(&b'\n') || !backlog::is_plain(&fresh[..cut.unwrap_or(fresh.len())]) {
            let fresh = self.backlog.split_off(unchecked);
            self.settle();
            self.parser.advance(&mut self.term, &fresh);
        } else if self.backlog.len() > BACKLOG_BYTES {
            self.settle();
        }
        let (num_lines, num_cols) = (self.term.screen_lines() as u16, self.term.columns() as u16);
        let answer = |query| match query {
            Event::Title(title) => {
                self.title = title;
                String::new()
            }
            Event::PtyWrite(text) => text,
            Event::ColorRequest(index, format) => {
                let shade = if index == NamedColor::Background as usize { 0 } else { 200 };
                format(Rgb { r: shade, g: shade, b: shade })
            }
            Event::TextAreaSizeRequest(format) => {
                format(WindowSize { num_lines, num_cols, cell_width: 8, cell_height: 16 })
            }
            _ => String::new(),
        };
        self.queries.0.take().into_iter().map(answer).collect()
    }

    /// Draws the backlog. It must come before any look at the screen.
    pub fn settle(&mut self) {
        let rows = self.term.screen_lines();
        for part in backlog::essentials(&std::mem::take(&mut self.backlog), rows, HISTORY_LINES + 2 * rows) {
            self.parser.advance(&mut self.term, part);
        }
    }

    pub fn resize(&mut self, size: Size) {
        self.settle();
        self.term.resize(dimensions(size));
    }

    fn text_from(&self, line: Line) -> String {
        let text = self.term.bounds_to_string(
            Point::new(line, Column(0)),
            Point::new(self.term.bottommost_line(), self.term.last_column()),
        );
        text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n").trim_matches('\n').to_owned()
    }

    pub fn visible_text(&self) -> String {
        self.text_from(Line(0))
    }

    /// With what has scrolled off, and with wrapped lines joined.
    pub fn all_text(&self) -> String {
        self.text_from(self.term.topmost_line())
    }

    pub fn takes_paste(&self) -> bool {
        self.term.mode().contains(TermMode::BRACKETED_PASTE)
    }
}
