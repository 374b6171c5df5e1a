//! What a program has drawn, kept while nobody looks.

use alacritty_terminal::{
    Term,
    event::{Event, EventListener, WindowSize},
    grid::Dimensions,
    index::{Column, Line, Point},
    term::{Config, TermMode, test::TermSize},
    vte::ansi::{NamedColor, Processor, Rgb, Timeout},
};
use fleetsh_shared::wire::Size;
use std::{cell::RefCell, rc::Rc, time::Duration};

const HISTORY_LINES: usize = 500;

#[derive(Clone, Default)]
pub struct Queries(Rc<RefCell<Vec<Event>>>);

impl EventListener for Queries {
    fn send_event(&self, event: Event) {
        if matches!(event, Event::PtyWrite(_) | Event::ColorRequest(..) | Event::TextAreaSizeRequest(_)) {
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
        }
    }

    /// Gives the answers to the program's questions about its terminal, without which some exit.
    pub fn feed(&mut self, bytes: &[u8]) -> String {
        self.parser.advance(&mut self.term, bytes);
        let (num_lines, num_cols) = (self.term.screen_lines() as u16, self.term.columns() as u16);
        let answer = |query| match query {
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

    pub fn resize(&mut self, size: Size) {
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
