//! A whole frame. Only the rows that show are laid out, however many there are.

use super::{
    Page, View, backlog,
    keys::HELP,
    paint::{Line, Palette, Tone, window_tone},
    peek,
    review::ReviewScreen,
    rows,
};
use crate::{
    format::Row,
    model::{Group, RequestKind, Time},
    text::{fit, one_line, plain, wrap},
};
use unicode_width::UnicodeWidthStr;

const BAR_UP_TO: usize = 4;

impl View {
    /// Exactly `height` lines, none wider than `width`.
    pub fn draw(&mut self, width: usize, height: usize, palette: Option<Palette>, now: Time) -> Vec<String> {
        self.hit.clear();
        let mut lines = vec![self.header(width, height <= BAR_UP_TO, now)];
        if height > BAR_UP_TO {
            let mut foot = self.foot(width);
            foot.truncate(height - 3);
            let room = height - 1 - foot.len();
            self.page_lines = room.saturating_sub(3).max(1);
            let mut body = match &mut self.review {
                Some(review) if self.page == Page::Review => {
                    review.body(width, room, &self.comments, palette.and(self.highlighter))
                }
                _ => self.body(width, room, now),
            };
            body.resize(room, Line::default());
            lines.extend(body.into_iter().chain(foot));
        }
        lines.resize(height, Line::default());
        lines.iter().map(|line| line.paint(palette, width)).collect()
    }

    fn reviewed(&self) -> Option<(&ReviewScreen, &Row)> {
        if self.page != Page::Review {
            return None;
        }
        let review = self.review.as_ref()?;
        Some((review, self.fleet.row(&review.address)?))
    }

    fn header(&self, width: usize, is_bar: bool, now: Time) -> Line {
        if let Some((review, row)) = self.reviewed()
            && !is_bar
        {
            return review.header(row, width);
        }
        if let Some((_, row)) = self.fleet.opened()
            && !is_bar
            && let Some(tally) = row.tally()
        {
            let name = Line::new(Tone::Strong, format!("← {} ", fit(&one_line(&row.name), width / 3)));
            let cost = row.usage.cost_usd.map_or(String::new(), |cost| format!("  {cost}"));
            let line = backlog::with_bar(name, tally, (width / 5).min(20)).and(Tone::Faint, cost);
            return line.and(rows::tone(row), format!("  {}", rows::label(row)));
        }
        let [blocked, running, done] = self.fleet.counts();
        let counts = [(blocked, Tone::Urgent), (running, Tone::Busy), (done, Tone::Plain)];
        let build = |start: &str, names: [&str; 3], between: &str, has_spend: bool| {
            let mut line = Line::new(Tone::Strong, start);
            for (index, ((count, tone), name)) in counts.into_iter().zip(names).enumerate() {
                line = line
                    .and(Tone::Faint, if index > 0 { between } else { "" })
                    .and(if count > 0 { tone } else { Tone::Faint }, format!("{count}{name}"));
            }
            match self.fleet.spend() {
                Some(spend) if has_spend => line.and(Tone::Faint, format!("{between}{spend}")),
                _ => line,
            }
        };
        let words = [" blocked", " running", " done"];
        let short = [" blk", " run", " done"];
        let forms = [
            ("fleet  ", words, " · ", true),
            ("", words, "  ", true),
            ("", words, "  ", false),
            ("", short, " ", false),
        ];
        let mut forms = forms
            .into_iter()
            .map(|(start, names, between, has_spend)| build(start, names, between, has_spend));
        // A plan that is nearly used up matters more than the spend and the whole words.
        let urgent = self.plan_labels(now).filter(|(tone, _)| *tone == Tone::Urgent).take(1);
        let kept: usize =
            urgent.map(|(_, text)| text.width()).filter(|length| !is_bar && length * 2 < width).sum();
        let line = forms
            .find(|line| line.width() + kept <= width)
            .unwrap_or_else(|| build("", ["!", "▸", "✓"], " ", false));
        match self.fleet.longest_blocked().and_then(|address| self.fleet.row(address)) {
            Some(row) if is_bar => {
                line.and(Tone::Urgent, format!("  {}: {}", one_line(&row.name), rows::label(row)))
            }
            _ => self.with_plans(line, width, now),
        }
    }

    /// Each plan's fullest window, the fullest first.
    fn plan_labels(&self, now: Time) -> impl Iterator<Item = (Tone, String)> {
        let mut plans: Vec<_> =
            self.fleet.plans().filter_map(|plan| Some((plan, plan.fullest(now)?))).collect();
        plans.sort_by_key(|(_, window)| std::cmp::Reverse(window.used_percent));
        plans
            .into_iter()
            .map(|(plan, window)| (window_tone(window), format!("  {} {window}", one_line(&plan.agent))))
    }

    fn with_plans(&self, mut line: Line, width: usize, now: Time) -> Line {
        for (tone, text) in self.plan_labels(now) {
            if line.width() + text.width() <= width {
                line = line.and(tone, text);
            }
        }
        line
    }

    fn body(&mut self, width: usize, height: usize, now: Time) -> Vec<Line> {
        match &self.page {
            Page::Help => {
                let entry = |(key, what): &(&str, &str)| {
                    let parts = wrap(what, width.saturating_sub(11))
                        .into_iter()
                        .zip([*key].into_iter().chain(std::iter::repeat("")));
                    parts
                        .map(|(part, key)| {
                            Line::new(Tone::Strong, format!(" {key:<10}")).and(Tone::Plain, part)
                        })
                        .collect::<Vec<_>>()
                };
                self.scrolled(HELP.iter().flat_map(entry).collect(), height)
            }
            Page::Text(text) => {
                let line = |line: &String| {
                    let tone = if line.starts_with(' ') { Tone::Plain } else { Tone::Strong };
                    let options = textwrap::Options::new(width.max(1))
                        .subsequent_indent("    ")
                        .word_splitter(textwrap::WordSplitter::NoHyphenation);
                    textwrap::wrap(&plain(line), options)
                        .into_iter()
                        .map(|part| Line::new(tone, part))
                        .collect::<Vec<_>>()
                };
                self.scrolled(text.iter().flat_map(line).collect(), height)
            }
            Page::Peek if let Some(row) = self.current().and_then(|address| self.fleet.row(address)) => {
                let mut lines = rows::lines(row, true, width, &self.home, now);
                lines.truncate(2);
                lines.push(Line::new(Tone::Faint, "─".repeat(width)));
                let room = height.saturating_sub(lines.len());
                let inside =
                    self.current_peek().map(|peek| peek::lines(row, peek, width, room)).unwrap_or_default();
                let (request, all) = (
                    self.current_peek().map_or(0, |peek| peek::request_lines(peek, width).len()),
                    inside.len(),
                );
                lines.extend(self.scrolled(inside, room));
                self.is_request_cut = self.scroll + room < all && self.scroll + room <= request;
                lines
            }
            _ => self.list(width, height, now),
        }
    }

    fn scrolled(&mut self, mut lines: Vec<Line>, height: usize) -> Vec<Line> {
        self.scroll = self.scroll.min(lines.len().saturating_sub(height));
        lines.drain(..self.scroll);
        if lines.len() > height && height > 0 {
            let hidden = lines.len() - height + 1;
            lines.truncate(height - 1);
            lines.push(Line::new(Tone::Urgent, format!("↓ {hidden} more lines: PgDn")));
        }
        lines
    }

    fn list(&mut self, width: usize, height: usize, now: Time) -> Vec<Line> {
        let lost = |(host, why): (&String, &String)| {
            Line::new(Tone::Bad, one_line(&format!("{host} is unreachable: {why}")))
        };
        let mut lines: Vec<Line> = self.fleet.unreachable.iter().map(lost).collect();
        if self.fleet.order.is_empty() {
            let empty = if self.fleet.filter.is_empty() {
                "No sessions yet. Type a task or a /goal, then Enter."
            } else {
                "No session matches the filter."
            };
            lines.push(Line::default());
            lines.extend(
                wrap(empty, width.saturating_sub(1))
                    .into_iter()
                    .map(|line| Line::new(Tone::Faint, format!(" {line}"))),
            );
            return lines;
        }
        let selected = self.position().unwrap_or(0);
        // Rows move between groups, and the selection must stay on its session.
        self.selected = self.selected.take().or(self.fleet.order.first().cloned());
        let first_up_to =
            |last| self.first_that_fits(last, selected, width, height.saturating_sub(lines.len()));
        let to_fill_the_page = first_up_to(self.fleet.order.len().saturating_sub(1));
        self.first_row = self.first_row.min(to_fill_the_page).clamp(first_up_to(selected), selected);
        self.hit = vec![None; lines.len() + 1];
        let mut counts = [0; 3];
        for row in self.fleet.order.iter().filter_map(|address| self.fleet.row(address)) {
            counts[row.group() as usize] += 1;
        }
        let mut group = None;
        for (index, address) in self.fleet.order.iter().enumerate().skip(self.first_row) {
            if lines.len() >= height {
                break;
            }
            let Some(row) = self.fleet.row(address) else { break };
            if group.replace(row.group()) != Some(row.group()) {
                lines.push(
                    Line::new(Tone::Strong, self.heading(row.group()))
                        .and(Tone::Faint, format!(" {}", counts[row.group() as usize])),
                );
                self.hit.push(None);
            }
            let found = self.fleet.excerpt(address).map(|words| Row {
                last_response: words.to_owned(),
                prompt: None,
                question: None,
                goal: None,
                ..row.clone()
            });
            let mut own =
                rows::lines(found.as_ref().unwrap_or(row), index == selected, width, &self.home, now);
            if let (true, Some(first)) = (self.marked.contains(address), own.first_mut()) {
                *first = rows::with_mark(first);
            }
            lines.extend(own);
            self.hit.resize(lines.len() + 1, Some(address.clone()));
        }
        self.hit.truncate(height + 1);
        lines
    }

    /// The position of the earliest row from which all up to `last` fit, with their headings.
    fn first_that_fits(&self, last: usize, selected: usize, width: usize, height: usize) -> usize {
        let (mut used, mut group) = (0, None);
        for (index, address) in self.fleet.order.iter().enumerate().take(last + 1).rev() {
            let Some(row) = self.fleet.row(address) else { continue };
            used += rows::height(row, index == selected, width)
                + usize::from(group.replace(row.group()) != Some(row.group()));
            if used > height {
                return last.min(index + 1);
            }
        }
        0
    }

    /// Most of a backlog's tasks that are under way have yet to start.
    fn heading(&self, group: Group) -> &'static str {
        if group == Group::Running && self.fleet.opened().is_some() {
            "Running or waiting"
        } else {
            group.name()
        }
    }

    fn message_lines(&self, width: usize) -> Option<Vec<Line>> {
        let (tone, text) = self.message.as_ref()?;
        Some(wrap(text, width).into_iter().take(5).map(|line| Line::new(*tone, line)).collect())
    }

    fn foot(&self, width: usize) -> Vec<Line> {
        if let Some((review, row)) = self.reviewed() {
            let dialogue = review.dialogue(width);
            let lines: Vec<Line> = self.message_lines(width).into_iter().chain(dialogue).flatten().collect();
            return if lines.is_empty() { vec![review.hints(row, &self.comments, width)] } else { lines };
        }
        let to_marked = format!("{} marked: type to send to all", self.marked.len());
        let request = self.current_peek().and_then(|peek| peek.request.as_ref()).map(|request| request.kind);
        let (label, placeholder, hints): (&str, &str, &[&str]) = match (&self.page, request) {
            (Page::Confirm(question, _), _) => return question_lines(question, width),
            (Page::Help | Page::Text(_) | Page::Review, _) => {
                return vec![hint_line(&["Esc close", "↑↓ scroll"], width)];
            }
            (Page::Filter, _) => ("filter: ", "", &["Enter keep", "Esc clear"]),
            (Page::Rename(_), _) => ("new name: ", "", &["Enter rename", "Esc cancel"]),
            (Page::Peek, Some(RequestKind::Permission | RequestKind::Edit)) if !self.input.is_empty() => {
                ("› ", "", &["Ctrl-R deny with this", "Enter send", "Esc clear"])
            }
            (Page::List, _) if !self.marked.is_empty() && !self.input.is_empty() => {
                ("› ", "", &["Enter send to the marked", "Esc clear"])
            }
            (Page::List, _) if !self.marked.is_empty() => (
                "› ",
                &to_marked,
                &["Esc unmark", "Ctrl-A land", "Ctrl-X stop", "Delete remove", "Ctrl-K pin"],
            ),
            (Page::List, _) if self.input.starts_with("--") => {
                ("› ", "", &["Enter start", "Tab complete", "Esc clear"])
            }
            _ if !self.input.is_empty() => {
                ("› ", "", &[if self.page == Page::Peek { "Enter send" } else { "Enter start" }, "Esc clear"])
            }
            (Page::Peek, Some(RequestKind::Question)) => {
                ("› ", "type a number or an answer", &["Ctrl-R decline", "Space close", "? keys"])
            }
            (Page::Peek, Some(_))
                if self.current_peek().and_then(|peek| peek.request.as_ref()?.always.as_ref()).is_some() =>
            {
                (
                    "› ",
                    "y once, a always, n REASON",
                    &["Ctrl-Y approve", "Ctrl-R deny", "Ctrl-V always", "Space close", "? keys"],
                )
            }
            (Page::Peek, Some(_)) => {
                ("› ", "y, or n REASON", &["Ctrl-Y approve", "Ctrl-R deny", "Space close", "? keys"])
            }
            (Page::Peek, None) => ("› ", "type to reply", &["Space close", "Enter attach", "? keys"]),
            (Page::List, _) if !self.fleet.filter.is_empty() => {
                ("› ", "filtered", &["Esc show all", "Space peek", "Enter attach"])
            }
            (Page::List, _)
                if let Some(row) =
                    self.current().and_then(|it| self.fleet.row(it)).filter(|row| row.tally().is_some()) =>
            {
                let change: &[&str] = if row.pending {
                    &["? keys", "Enter open", "Ctrl-X pause", "← back"]
                } else {
                    &["? keys", "Enter open", "Ctrl-Y resume", "← back"]
                };
                ("› ", "type to start a session", change)
            }
            (Page::List, _) => (
                "› ",
                "type to start a session",
                &["? keys", "Space peek", "Enter attach", "← back", "Tab blocked", "Ctrl-D review"],
            ),
        };
        let below = self.message_lines(width).unwrap_or_else(|| vec![hint_line(hints, width)]);
        [vec![field_line(label, &self.input, placeholder, width)], below].concat()
    }
}

pub(super) fn field_line(label: &str, input: &str, placeholder: &str, width: usize) -> Line {
    let typed = plain(&crate::text::tail(input, 4 * width + 8)).replace('\n', "⏎");
    let room = width.saturating_sub(label.width() + 1);
    let visible =
        typed.char_indices().map(|(at, _)| &typed[at..]).find(|end| end.width() <= room).unwrap_or("");
    let field = Line::new(Tone::Strong, label).and(Tone::Plain, visible);
    if input.is_empty() && !placeholder.is_empty() {
        field.and(Tone::Faint, placeholder)
    } else {
        field.and(Tone::Plain, "▏")
    }
}

pub(super) fn question_lines(question: &str, width: usize) -> Vec<Line> {
    let lines = wrap(question, width).into_iter().take(3).map(|line| Line::new(Tone::Urgent, line));
    lines.chain([Line::new(Tone::Faint, "y confirms · other keys cancel")]).collect()
}

/// As many whole hints as fit.
pub(super) fn hint_line(hints: &[&str], width: usize) -> Line {
    let fitting =
        (1..=hints.len()).rev().map(|count| hints[..count].join(" · ")).find(|line| line.width() <= width);
    Line::new(Tone::Faint, fitting.unwrap_or_default())
}
