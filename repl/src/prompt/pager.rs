//! The whole conversation on a screen of its own, with nothing folded.

use crate::{
    store::SessionDir,
    terminal::{self, Raw},
    transcript::{self, Detail},
    view::keys::key_of,
};
use anyhow::Result;
use fleetsh_shared::{
    text::one_line,
    view::{
        Key,
        paint::{Line, Tone},
        transcript::Cell,
    },
};
use std::ops::Range;

const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h";

#[derive(Default)]
struct Pager {
    lines: Vec<Line>,
    /// Where each of the user's prompts starts.
    prompts: Vec<usize>,
    top: usize,
    height: usize,
    query: String,
    is_typing: bool,
    /// The lines that hold the query, and the one that was gone to.
    matches: Vec<usize>,
    current: usize,
}

/// In any letter case.
fn find(text: &str, query: &str) -> Option<Range<usize>> {
    let same = |(own, wanted): (char, char)| own.to_lowercase().eq(wanted.to_lowercase());
    let length = query.chars().count();
    let (start, _) = text.char_indices().find(|(at, _)| {
        length > 0 && text[*at..].chars().zip(query.chars()).take_while(|pair| same(*pair)).count() == length
    })?;
    Some(start..start + text[start..].chars().take(length).map(char::len_utf8).sum::<usize>())
}

impl Pager {
    fn lay_out(&mut self, cells: &[Cell]) {
        let (size, from_end) = (terminal::size(), self.lines.len().saturating_sub(self.top + self.height));
        let style = transcript::style(terminal::palette(), size.cols.into(), Detail::Whole);
        (self.lines, self.prompts, self.height) =
            (Vec::new(), Vec::new(), usize::from(size.rows).saturating_sub(1).max(1));
        for cell in cells {
            self.prompts.extend(matches!(cell, Cell::Prompt(_)).then_some(self.lines.len()));
            self.lines.extend(cell.lines(style).iter().flat_map(|line| line.broken(style.width)));
        }
        self.top = self.lines.len().saturating_sub(from_end + self.height);
        self.find_matches();
    }

    fn find_matches(&mut self) {
        let query = self.query.to_lowercase();
        let holds = |at: &usize| !query.is_empty() && self.lines[*at].text().to_lowercase().contains(&query);
        self.matches = (0..self.lines.len()).filter(holds).collect();
        // The conversation is read from its end, so the search starts from the last match that is not below the screen.
        self.current = self.matches.partition_point(|at| *at < self.top + self.height).saturating_sub(1);
    }

    fn go_to_match(&mut self, steps: isize) {
        self.current = (self.current.cast_signed() + steps)
            .rem_euclid(self.matches.len().max(1).cast_signed())
            .cast_unsigned();
        if let Some(at) = self.matches.get(self.current) {
            self.top = at.saturating_sub(self.height / 3);
        }
    }

    fn type_query(&mut self, key: Key) {
        match key {
            Key::Char(c) => self.query.push(c),
            Key::Paste(text) => self.query += &one_line(&text),
            Key::Backspace => drop(self.query.pop()),
            Key::Enter | Key::Esc | Key::Ctrl('c') => {
                self.query.retain(|_| key == Key::Enter);
                self.is_typing = false;
                self.find_matches();
                self.go_to_match(0);
            }
            _ => {}
        }
    }

    /// Gives whether it stays open.
    fn press(&mut self, key: Key) -> bool {
        match key {
            key if self.is_typing => self.type_query(key),
            Key::Char('q') | Key::Esc | Key::Ctrl('o' | 'c') => return false,
            Key::Up | Key::Char('k') => self.top = self.top.saturating_sub(1),
            Key::Down | Key::Char('j') | Key::Enter => self.top += 1,
            Key::PageUp | Key::Char('b') | Key::Ctrl('u' | 'b') => {
                self.top = self.top.saturating_sub(self.height)
            }
            Key::PageDown | Key::Char(' ') | Key::Ctrl('d' | 'f') => self.top += self.height,
            Key::Home | Key::Char('g') => self.top = 0,
            Key::End | Key::Char('G') => self.top = self.lines.len(),
            Key::Char('[') => self.top = self.prompts.iter().rfind(|at| **at < self.top).map_or(0, |at| *at),
            Key::Char(']') => {
                self.top = self.prompts.iter().find(|at| **at > self.top).map_or(self.lines.len(), |at| *at)
            }
            Key::Char('/' | '?') => (self.is_typing, self.query) = (true, String::new()),
            Key::Char('n') => self.go_to_match(1),
            Key::Char('N') => self.go_to_match(-1),
            _ => {}
        }
        self.top = self.top.min(self.lines.len().saturating_sub(self.height));
        true
    }

    fn footer(&self) -> Line {
        let place = format!("{}/{}", (self.top + self.height).min(self.lines.len()), self.lines.len());
        let (state, keys) = match self.matches.len() {
            _ if self.is_typing => return Line::new(Tone::Strong, format!("/{}▏", self.query)),
            _ if self.query.is_empty() => (place, "/ search · [ ] prompts · g G ends"),
            0 => (format!("no match for {}", self.query), "/ search"),
            all => (format!("match {} of {all}", self.current + 1), "n next · N previous"),
        };
        Line::new(Tone::Selected, format!(" {state} ")).and(Tone::Faint, format!(" q back · {keys}"))
    }

    fn draw(&self) -> Result<()> {
        let (palette, width) = (terminal::palette(), usize::from(terminal::size().cols));
        let marked = |line: &Line| {
            let text = line.text();
            let Some(found) = find(&text, &self.query) else { return line.clone() };
            let shown = if palette.is_some() {
                text[found.clone()].to_owned()
            } else {
                format!("«{}»", &text[found.clone()])
            };
            line.slice(0..found.start).and(Tone::Selected, shown).then(line.slice(found.end..text.len()))
        };
        let page = self
            .lines
            .iter()
            .skip(self.top)
            .map(marked)
            .chain(std::iter::repeat_with(Line::default))
            .take(self.height);
        let rows = page
            .chain([self.footer()])
            .zip(1..)
            .map(|(line, row)| format!("\x1b[{row}H\x1b[K{}", line.paint(palette, width)));
        terminal::write(&rows.collect::<String>())
    }
}

pub fn show(session: &SessionDir) -> Result<()> {
    let (cells, mut pager) = (transcript::cells_of(session)?, Pager::default());
    let raw = Raw::enter(ENTER)?;
    pager.lay_out(&cells);
    loop {
        pager.draw()?;
        if raw.wait(None, None)?.resized {
            pager.lay_out(&cells);
        }
        while let Some(event) = terminal::next_event()? {
            if key_of(event).is_some_and(|key| !pager.press(key)) {
                return Ok(());
            }
        }
    }
}
