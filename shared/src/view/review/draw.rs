//! The review screen as lines. Only those that show are laid out.

use super::{
    Comments, Dialogue, Item, ReviewScreen, Window,
    patch::{File, Kind},
};
use crate::{
    format::{Row, review::Weight},
    model::{GoalStatus, WorkState},
    text::{count, fit, one_line, spelled_out, tail, wrap},
    verify::guard::paths::extension,
    view::{
        draw::{field_line, hint_line},
        paint::{Line, Tone},
        rows,
        transcript::Highlighter,
    },
};

const WIDE_FROM: usize = 110;
const PANEL_WIDTH: usize = 36;
/// Above any paragraph. A longer line is minified or generated.
const MAX_LINE_BYTES: usize = 20_000;
const MAX_HIGHLIGHTED_BYTES: usize = 1000;

type Highlighters = Option<fn(&str) -> Option<Highlighter>>;

fn finding((weight, words): &(Weight, String), width: usize) -> Vec<Line> {
    let (tone, mark) = match weight {
        Weight::Suspect => (Tone::Urgent, "! "),
        Weight::Failed => (Tone::Bad, "✗ "),
        Weight::Passed => (Tone::Good, "✓ "),
        Weight::Plain => (Tone::Faint, "  "),
    };
    let marks = [mark].into_iter().chain(std::iter::repeat("  "));
    wrap(&one_line(words), width.saturating_sub(2))
        .into_iter()
        .zip(marks)
        .take(6)
        .map(|(line, mark)| Line::new(tone, format!("{mark}{line}")))
        .collect()
}

fn file_line(file: &File, tone: Tone, width: usize) -> Line {
    let counts =
        Line::new(Tone::Good, format!(" +{}", file.added)).and(Tone::Bad, format!(" -{}", file.removed));
    let path = tail(
        &spelled_out(&file.path).replace(['\n', '\t'], " "),
        width.saturating_sub(counts.width()).max(8),
    );
    Line::new(tone, path).then(counts).and(
        Tone::Faint,
        file.remarks.iter().map(|remark| format!(" {}", one_line(remark))).collect::<String>(),
    )
}

impl ReviewScreen {
    pub fn header(&self, row: &Row, width: usize) -> Line {
        let scope = match self.turns.iter().find(|turn| Some(turn.number) == self.turn) {
            Some(turn) => format!(
                "turn {} of {} · {}",
                turn.number,
                self.turns.last().map_or(0, |last| last.number),
                one_line(&turn.to_string())
            ),
            None => {
                let (added, removed) = self
                    .patch
                    .files
                    .iter()
                    .fold((0, 0), |(added, removed), file| (added + file.added, removed + file.removed));
                format!("{} +{added} -{removed}", count(self.patch.files.len() as u64, "file"))
            }
        };
        let state = rows::work(row)
            .split(" +")
            .next()
            .filter(|it| !it.is_empty())
            .map_or(String::new(), |it| format!(", {it}"));
        let start = Line::new(Tone::Strong, format!("{} ", fit(&one_line(&row.name), width / 4)));
        start
            .and(rows::tone(row), fit(&(rows::label(row) + &state), width / 2))
            .and(Tone::Plain, format!(" · {scope}"))
    }

    fn patch_line(&self, at: usize, width: usize, highlighters: Highlighters) -> Vec<Line> {
        let line = &self.patch.lines[at];
        let file = self.patch.files.get(line.file);
        // Nothing in the code may hide another part of it.
        let text =
            spelled_out(&crate::text::head(self.patch.text_of(line), MAX_LINE_BYTES)).replace('\t', "    ");
        let (tone, sign) = match (line.kind, file) {
            (Kind::Heading, Some(file)) => {
                return vec![Line::new(Tone::Faint, "── ").then(file_line(
                    file,
                    Tone::Strong,
                    width.saturating_sub(3),
                ))];
            }
            (Kind::Hunk, _) => {
                return vec![Line::new(
                    Tone::Faint,
                    format!("    ⋮{}", text.rsplit("@@").next().unwrap_or_default()),
                )];
            }
            (Kind::Heading | Kind::Note, _) => return finding(&(Weight::Suspect, text), width),
            (Kind::Added, _) => (Tone::Good, '+'),
            (Kind::Removed, _) => (Tone::Bad, '-'),
            (Kind::Context, _) => (Tone::Faint, ' '),
        };
        let highlighter = match (highlighters, file) {
            (Some(of), Some(file)) if line.kind == Kind::Added && text.len() <= MAX_HIGHLIGHTED_BYTES => {
                of(extension(&file.path))
            }
            _ => None,
        };
        let code = highlighter.map_or_else(|| Line::new(tone, &text), |mut highlight| highlight(&text));
        let first = format!("{:>5} {sign}", line.number);
        let gutters = [first.clone()].into_iter().chain(std::iter::repeat(" ".repeat(first.len())));
        code.broken(width.saturating_sub(first.len()).max(1))
            .into_iter()
            .zip(gutters)
            .map(|(part, gutter)| Line::new(tone, gutter).then(part))
            .collect()
    }

    fn item_lines(
        &self,
        at: usize,
        width: usize,
        comments: &Comments,
        highlighters: Highlighters,
    ) -> Vec<Line> {
        let width = width.saturating_sub(1);
        let lines = match self.item(at) {
            Some(Item::Finding(at)) => finding(&self.findings[at], width),
            Some(Item::File(at)) => vec![Line::new(Tone::Plain, "  ").then(file_line(
                &self.patch.files[at],
                Tone::Plain,
                width.saturating_sub(2),
            ))],
            Some(Item::Line(at)) => {
                let comment = self.place_of(at).and_then(|place| comments.0.get(&place));
                let words = comment
                    .into_iter()
                    .flat_map(|(_, words)| wrap(&one_line(words), width.saturating_sub(8)));
                self.patch_line(at, width, highlighters)
                    .into_iter()
                    .chain(words.map(|words| Line::new(Tone::Busy, format!("      ✎ {words}"))))
                    .collect()
            }
            None => Vec::new(),
        };
        let mark =
            if at == self.cursor { Line::new(Tone::Selected, "▸") } else { Line::new(Tone::Plain, " ") };
        lines.into_iter().map(|line| mark.clone().then(line)).collect()
    }

    fn panel(&self, height: usize) -> Vec<Line> {
        let mut lines: Vec<Line> =
            self.findings.iter().flat_map(|it| finding(it, PANEL_WIDTH)).take(height * 2 / 3).collect();
        lines.extend((!lines.is_empty()).then(Line::default));
        let (current, room) = (
            self.patch.lines.get(self.cursor).map_or(0, |line| line.file),
            height.saturating_sub(lines.len()),
        );
        let files = self.patch.files.iter().enumerate().skip((current + 1).saturating_sub(room));
        lines.extend(files.take(room).map(|(at, file)| {
            file_line(file, if at == current { Tone::Strong } else { Tone::Faint }, PANEL_WIDTH)
        }));
        lines
    }

    pub fn body(
        &mut self,
        width: usize,
        height: usize,
        comments: &Comments,
        highlighters: Highlighters,
    ) -> Vec<Line> {
        let line = if self.cursor > 0 { self.cursor.checked_sub(self.starts().1) } else { None };
        self.is_wide = width >= WIDE_FROM;
        self.cursor = line.map_or(self.cursor.min(self.starts().1), |line| self.starts().1 + line);
        let own_width = if self.is_wide { width - PANEL_WIDTH - 2 } else { width };

        let mut used = 0;
        let fits = |at: &usize| {
            used += self.item_lines(*at, own_width, comments, None).len().max(1);
            used <= height
        };
        let earliest = (0..=self.cursor).rev().take_while(fits).last().unwrap_or(self.cursor);
        self.first = self.first.clamp(earliest, self.cursor);
        let (mut lines, mut hit) = (Vec::new(), Vec::new());
        let mut at = self.first;
        while lines.len() < height && self.item(at).is_some() {
            lines.extend(self.item_lines(at, own_width, comments, highlighters));
            hit.resize(lines.len(), at);
            at += 1;
        }
        let last_top = if at == self.first + 1 { lines.len().saturating_sub(height) } else { 0 };
        let top = if self.window.item == self.cursor { self.window.top.min(last_top) } else { 0 };
        self.window = Window { item: self.cursor, top, last_top, height };
        lines.drain(..top);
        self.is_at_end = self.item(at).is_none() && lines.len() <= height;
        self.page = hit.get(height.saturating_sub(1)).map_or(height, |last| last - self.first).max(1);
        self.hit = hit;
        if self.patch.lines.is_empty() {
            lines.push(Line::new(Tone::Faint, if self.is_loaded { " Nothing has changed." } else { " …" }));
        }
        lines.resize(height, Line::default());
        if !self.is_wide {
            return lines;
        }
        let panel = self.panel(height).into_iter().chain(std::iter::repeat_with(Line::default));
        let beside = |(left, right): (Line, Line)| {
            let left = left.broken(PANEL_WIDTH).swap_remove(0);
            let padding = " ".repeat(PANEL_WIDTH.saturating_sub(left.width()));
            left.and(Tone::Faint, format!("{padding} │")).then(right)
        };
        panel.zip(lines).map(beside).collect()
    }

    /// `None` where the foot is free for a message or for hints.
    pub fn dialogue(&self, width: usize) -> Option<Vec<Line>> {
        match &self.dialogue {
            Dialogue::None => None,
            Dialogue::Comment(..) => Some(vec![
                field_line("✎ ", &self.typed, "", width),
                hint_line(&["Enter keep", "Esc cancel", "an empty one is dropped"], width),
            ]),
            Dialogue::Confirm(question, _) => Some(crate::view::draw::question_lines(question, width)),
        }
    }

    pub fn hints(&self, row: &Row, comments: &Comments, width: usize) -> Line {
        let send = format!("s send {}", count(comments.0.len() as u64, "comment"));
        let next = match self.turn {
            _ if !comments.is_empty() => &*send,
            Some(_) => "r rewind to here",
            None if row.goal.as_ref().is_some_and(|goal| goal.state == GoalStatus::Review) => "a accept",
            None if row.work.as_ref().is_some_and(|work| {
                !matches!(work.state, WorkState::Landed | WorkState::Queued | WorkState::None)
            }) =>
            {
                "l land"
            }
            None => "n next file",
        };
        hint_line(&["? keys", "c comment", next, "q back", "[ ] turns", "Tab next session"], width)
    }
}
