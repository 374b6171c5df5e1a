//! Markdown for a terminal, a line at a time, so that a reply can be shown as it arrives.

use super::{Highlighter, Style, table};
use crate::{
    text::plain,
    view::paint::{Line, Tone, diff_tone},
};
use comfy_table::CellAlignment;
use pulldown_cmark::{Alignment, Event, Options, Parser, Tag, TagEnd};
use unicode_width::UnicodeWidthStr;

struct Fence {
    marks: String,
    is_diff: bool,
    highlighter: Option<Highlighter>,
}

#[derive(Default)]
pub struct Markdown {
    fence: Option<Fence>,
    /// A table is drawn once it is whole, since any row can widen a column.
    rows: Vec<String>,
}

/// Collects the text of one line, or of one cell of a table.
#[derive(Default)]
struct Inline {
    line: Line,
    strong: usize,
    link: Option<String>,
}

impl Inline {
    fn take(&mut self, event: Event, has_colour: bool) {
        let (tone, text) = match event {
            Event::Start(Tag::Heading { .. } | Tag::Strong | Tag::Emphasis) => return self.strong += 1,
            Event::End(TagEnd::Heading(_) | TagEnd::Strong | TagEnd::Emphasis) => return self.strong -= 1,
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                return self.link = Some(dest_url.to_string());
            }
            Event::End(TagEnd::Link | TagEnd::Image) => match self.link.take() {
                Some(url) if !self.line.text().ends_with(&url) => (Tone::Faint, format!(" ({url})")),
                _ => return,
            },
            Event::Text(part) | Event::Html(part) | Event::InlineHtml(part) => {
                (if self.strong > 0 { Tone::Strong } else { Tone::Plain }, part.to_string())
            }
            Event::Code(code) if has_colour => (Tone::Busy, code.to_string()),
            Event::Code(code) => (Tone::Plain, format!("`{code}`")),
            Event::TaskListMarker(done) => (Tone::Plain, if done { "✓ " } else { "☐ " }.to_owned()),
            Event::Rule => (Tone::Faint, "───".to_owned()),
            _ => return,
        };
        // An entity such as `&#27;` has become a control character by now.
        self.line = std::mem::take(&mut self.line).and(tone, plain(&text).replace('\n', " "));
    }
}

fn prose(line: &str, style: Style) -> Vec<Line> {
    let content = line.trim_start();
    let (mut bullet, mut inline) = (line[..line.len() - content.len()].to_owned(), Inline::default());
    for event in Parser::new_ext(content, Options::ENABLE_TASKLISTS) {
        match event {
            Event::Start(Tag::List(number)) => {
                bullet += &number.map_or("• ".to_owned(), |number| format!("{number}. "))
            }
            Event::Start(Tag::BlockQuote(_)) => bullet += "│ ",
            event => inline.take(event, style.has_colour),
        }
    }
    let text = if inline.line.width() == 0 && !content.starts_with('>') {
        Line::new(Tone::Plain, content)
    } else {
        inline.line
    };
    let under: String = bullet.chars().map(|c| if c == '│' { c } else { ' ' }).collect();
    let starts = [&bullet].into_iter().chain(std::iter::repeat(&under));
    let lines = text.wrapped(style.width.saturating_sub(bullet.width()).max(style.width / 2));
    lines.into_iter().zip(starts).map(|(line, start)| Line::new(Tone::Plain, start).then(line)).collect()
}

/// Rows that turn out to be no table are shown as they are.
fn table_of(source: &[String], style: Style) -> Vec<Line> {
    let (mut rows, mut alignments, mut inline) = (Vec::<Vec<String>>::new(), Vec::new(), Inline::default());
    let alignment = |it: &Alignment| match it {
        Alignment::Right => CellAlignment::Right,
        Alignment::Center => CellAlignment::Center,
        _ => CellAlignment::Left,
    };
    for event in Parser::new_ext(&source.join("\n"), Options::ENABLE_TABLES) {
        match (event, rows.last_mut()) {
            (Event::Start(Tag::Paragraph), _) => {
                return source.iter().map(|row| Line::new(Tone::Plain, row)).collect();
            }
            (Event::Start(Tag::Table(columns)), _) => alignments = columns.iter().map(alignment).collect(),
            (Event::Start(Tag::TableHead | Tag::TableRow), _) => rows.push(Vec::new()),
            (Event::End(TagEnd::TableCell), Some(row)) => {
                row.push(std::mem::take(&mut inline).line.text().replace("<br>", " "))
            }
            (event, _) => inline.take(event, style.has_colour),
        }
    }
    table::lines(&rows, &alignments, style.width)
}

impl Markdown {
    pub fn whole(text: &str, style: Style) -> Vec<Line> {
        let mut markdown = Self::default();
        let mut lines: Vec<Line> = text.lines().flat_map(|line| markdown.line(line, style)).collect();
        lines.extend(markdown.finish(style));
        lines
    }

    /// What is held back, and then the line that is still arriving.
    pub fn preview(&self, partial: &str, style: Style) -> Vec<Line> {
        let (mut lines, partial) = (table_of(&self.rows, style), plain(partial));
        match &self.fence {
            _ if partial.is_empty()
                || partial.trim_start().starts_with(['|', '`']) && partial.matches('`').count() != 2 => {}
            Some(_) => lines.push(Line::new(Tone::Plain, format!("  {partial}"))),
            None => lines.extend(prose(&partial, style)),
        }
        lines
    }

    pub fn finish(&mut self, style: Style) -> Vec<Line> {
        table_of(&std::mem::take(self).rows, style)
    }

    pub fn line(&mut self, source: &str, style: Style) -> Vec<Line> {
        let line = plain(source);
        let content = line.trim();
        let marks: String = content.chars().take_while(|c| matches!(c, '`' | '~')).collect();
        match &mut self.fence {
            Some(fence) if marks.starts_with(&fence.marks) && marks == content => self.fence = None,
            Some(fence) => {
                let code = match &mut fence.highlighter {
                    _ if fence.is_diff => Line::new(diff_tone(&line), &line),
                    Some(highlight) => highlight(&line),
                    None => Line::new(Tone::Busy, &line),
                };
                return vec![Line::new(Tone::Plain, "  ").then(code)];
            }
            None if content.starts_with('|') => self.rows.push(content.to_owned()),
            None if marks.len() >= 3 && !content[marks.len()..].contains('`') => {
                let (held, language) = (
                    self.finish(style),
                    content[marks.len()..]
                        .split([' ', ',', ':'])
                        .find(|it| !it.is_empty())
                        .unwrap_or_default(),
                );
                let highlighter = style.highlighter.and_then(|highlighter| highlighter(language));
                self.fence = Some(Fence { marks, is_diff: language == "diff", highlighter });
                return held;
            }
            None => return [self.finish(style), prose(&line, style)].concat(),
        }
        Vec::new()
    }
}
