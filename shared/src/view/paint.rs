//! Lines of toned text, and their colours. Only the terminal's own colours and attributes are used,
//! so that light and dark themes both work, and no meaning rests on colour alone.

use crate::{model::PlanWindow, text::fit};
use anstyle::{AnsiColor, Color, Style};
use std::{borrow::Cow, ops::Range};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Faint,
    Strong,
    Good,
    Bad,
    Urgent,
    Busy,
    Selected,
    Keyword,
    Literal,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Palette {
    pub good: Color,
    pub bad: Color,
    pub urgent: Color,
    pub busy: Color,
}

impl Palette {
    pub const TERMINAL: Self = Self {
        good: Color::Ansi(AnsiColor::Green),
        bad: Color::Ansi(AnsiColor::Red),
        urgent: Color::Ansi(AnsiColor::Magenta),
        busy: Color::Ansi(AnsiColor::Cyan),
    };
}

/// With no palette, text is left as it is.
pub fn paint(palette: Option<Palette>, tone: Tone, text: &str) -> String {
    if text.is_empty() {
        return text.to_owned();
    }
    let Some(palette) = palette else { return text.to_owned() };
    let style = match tone {
        Tone::Plain => Style::new(),
        Tone::Faint => Style::new().dimmed(),
        Tone::Strong => Style::new().bold(),
        Tone::Good => palette.good.on_default(),
        Tone::Bad => palette.bad.on_default(),
        Tone::Urgent => palette.urgent.on_default().bold(),
        Tone::Busy => palette.busy.on_default(),
        Tone::Selected => Style::new().invert().bold(),
        Tone::Keyword => palette.urgent.on_default(),
        Tone::Literal => palette.good.on_default(),
    };
    format!("{style}{text}{style:#}")
}

pub fn diff_tone(line: &str) -> Tone {
    match line.as_bytes() {
        [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] | [b'd', b'i', b'f', b'f', ..] => Tone::Strong,
        [b'+', ..] => Tone::Good,
        [b'-', ..] => Tone::Bad,
        [b'@', b'@', ..] => Tone::Faint,
        _ => Tone::Plain,
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Line(Vec<(Tone, String)>);

impl Line {
    pub fn new(tone: Tone, text: impl Into<String>) -> Self {
        Self::default().and(tone, text)
    }

    pub fn and(mut self, tone: Tone, text: impl Into<String>) -> Self {
        self.0.push((tone, text.into()));
        self
    }

    pub fn then(mut self, rest: Self) -> Self {
        self.0.extend(rest.0);
        self
    }

    pub fn text(&self) -> String {
        self.0.iter().map(|(_, text)| &**text).collect()
    }

    /// These bytes of its text, in their tones.
    pub fn slice(&self, bytes: Range<usize>) -> Self {
        let mut start = 0;
        let part = |(tone, text): &(Tone, String)| {
            let own = |at: usize| at.clamp(start, start + text.len()) - start;
            let part = &text[own(bytes.start)..own(bytes.end)];
            start += text.len();
            (!part.is_empty()).then(|| (*tone, part.to_owned()))
        };
        Self(self.0.iter().filter_map(part).collect())
    }

    /// Between words. A word that is too long stays whole, since it may be a path or a link.
    pub fn wrapped(&self, width: usize) -> Vec<Self> {
        let (text, mut end) = (self.text(), 0);
        let options = textwrap::Options::new(width.max(1))
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        let line = |part: Cow<str>| {
            let start = end + text[end..].find(&*part).unwrap_or(0);
            end = start + part.len();
            self.slice(start..end)
        };
        textwrap::wrap(&text, options).into_iter().map(line).collect()
    }

    /// At the edge, as a terminal would.
    pub fn broken(&self, width: usize) -> Vec<Self> {
        let (text, mut lines, mut start, mut used) = (self.text(), Vec::new(), 0, 0);
        for (at, grapheme) in text.grapheme_indices(true) {
            if used > 0 && used + grapheme.width() > width {
                lines.push(self.slice(start..at));
                (start, used) = (at, 0);
            }
            used += grapheme.width();
        }
        lines.push(self.slice(start..text.len()));
        lines
    }

    pub fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.width()).sum()
    }

    pub fn paint(&self, palette: Option<Palette>, mut width: usize) -> String {
        let mut painted = String::new();
        for (tone, text) in &self.0 {
            let text = fit(text, width);
            width -= text.width().min(width);
            painted += &paint(palette, *tone, &text);
        }
        painted
    }
}

/// A plan's window stands out once it is nearly used up.
pub fn window_tone(window: &PlanWindow) -> Tone {
    if window.used_percent >= 90 { Tone::Urgent } else { Tone::Faint }
}
