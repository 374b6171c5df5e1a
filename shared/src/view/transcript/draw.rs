//! A cell as lines.

use super::{Cell, Detail, Markdown, Style, cells::Call, edit};
use crate::{
    model::{PlanStep, Request, RequestKind},
    text::{count, fit, one_line, plain, spelled_out, wrap},
    view::paint::{Line, Tone},
};
use unicode_width::UnicodeWidthStr;

const PROMPT_LINES: usize = 12;
const EDIT_LINES: usize = 30;
const REPORT_LINES: usize = 3;
const GUTTER: &str = "  │ ";

/// Wrapped, with later lines under the text and not under the mark.
fn marked(tone: Tone, mark: &str, text: &str, style: Style) -> Vec<Line> {
    let indent = " ".repeat(mark.width());
    let marks = [mark].into_iter().chain(std::iter::repeat(&*indent));
    let lines = wrap(plain(text).trim_end(), style.width.saturating_sub(indent.len()));
    lines.iter().zip(marks).map(|(line, mark)| Line::new(tone, format!("{mark}{line}"))).collect()
}

fn behind(gutter: &str, lines: Vec<Line>) -> Vec<Line> {
    lines.into_iter().map(|line| Line::new(Tone::Faint, gutter).then(line)).collect()
}

/// The first of them, and how many more there are. One more takes no more room than saying so.
fn folded(mut lines: Vec<Line>, most: usize, gutter: &str) -> Vec<Line> {
    if lines.len() > most.saturating_add(1) {
        let hidden = lines.drain(most..).count();
        lines.push(Line::new(Tone::Faint, format!("{gutter}… {hidden} more lines")));
    }
    lines
}

fn excerpt(text: &str, lines_cut: usize, shown: usize, style: Style) -> Vec<Line> {
    let text = plain(text);
    let lines: Vec<&str> = text.trim_end().lines().collect();
    let most =
        style.most(if lines.len() == shown + 1 && lines_cut == 0 && shown > 0 { shown + 1 } else { shown });
    let (hidden, lines) = lines.split_at(lines.len().saturating_sub(most));
    let hidden = match hidden.len() + lines_cut {
        0 => None,
        hidden if lines.is_empty() => Some(count(hidden as u64, "line")),
        hidden => Some(format!("… {} before", count(hidden as u64, "line"))),
    };
    let cut = |line: &&str| {
        if style.detail == Detail::Brief {
            fit(line, style.narrower(GUTTER.width()).width)
        } else {
            (*line).to_owned()
        }
    };
    hidden
        .into_iter()
        .chain(lines.iter().map(cut))
        .map(|line| Line::new(Tone::Faint, format!("{GUTTER}{line}")))
        .collect()
}

fn call(Call { name, summary, diff, by }: &Call, style: Style) -> Vec<Line> {
    let by = by.as_ref().map_or(String::new(), |by| format!("[{}] ", fit(&one_line(by), style.width / 4)));
    let start = Line::new(Tone::Plain, "• ")
        .and(Tone::Faint, by)
        .and(Tone::Strong, fit(&one_line(name), style.width / 2))
        .and(Tone::Plain, " ");
    let summary = if style.detail == Detail::Brief {
        fit(&one_line(summary), style.width.saturating_sub(start.width()))
    } else {
        plain(summary)
    };
    let mut rest = summary.lines();
    let mut lines = vec![start.and(Tone::Plain, rest.next().unwrap_or_default())];
    lines.extend(rest.map(|line| Line::new(Tone::Plain, format!("    {line}"))));
    let changes = edit::lines(&plain(diff.as_deref().unwrap_or_default()), style.narrower(2).width);
    lines.extend(behind("  ", folded(changes, style.most(EDIT_LINES), "")));
    lines
}

fn thought(text: &str, style: Style) -> Vec<Line> {
    let text = plain(text).replace("**", "");
    let lines = marked(Tone::Faint, "∴ ", text.trim(), style);
    if style.detail != Detail::Brief || lines.len() == 1 {
        return lines;
    }
    let more = format!(" ({})", count(lines.len() as u64, "line"));
    vec![Line::new(
        Tone::Faint,
        fit(&format!("∴ {}", one_line(&text)), style.width.saturating_sub(more.len())) + &more,
    )]
}

fn step(step: &PlanStep, style: Style) -> Vec<Line> {
    match (step.done, step.is_active) {
        (true, _) => marked(Tone::Faint, "  ✓ ", &step.text, style),
        (_, true) => marked(Tone::Strong, "  ▸ ", &step.text, style),
        _ => marked(Tone::Plain, "  ☐ ", &step.text, style),
    }
}

/// Nothing of it is folded, dropped or hidden, since a person approves what they see.
fn request(request: &Request, style: Style) -> Vec<Line> {
    let (shown, inner) = (|text: &str| spelled_out(text).replace('\t', "    "), style.narrower(2));
    // A title that only repeats the body would show a long command twice.
    let title = request
        .title
        .split_once(": ")
        .filter(|(_, rest)| request.body.starts_with(rest.trim_end_matches('…')));
    let title = title.map_or(&*request.title, |(tool, _)| tool);
    // A line of the body that explains an option is shown as that option.
    let explaining =
        |option: &String| request.body.lines().find(|line| line.starts_with(&format!("{option}: ")));
    let explained: Vec<&str> = request.options.iter().filter_map(explaining).collect();
    let rest: Vec<&str> = request.body.lines().filter(|line| !explained.contains(line)).collect();
    let body = match shown(&rest.join("\n")) {
        body if request.is_plan => {
            Markdown::whole(&body, inner).iter().flat_map(|line| line.broken(inner.width)).collect()
        }
        body if request.kind == RequestKind::Edit => edit::lines(&body, inner.width),
        body => body
            .lines()
            .flat_map(|line| wrap(line, inner.width))
            .map(|line| Line::new(Tone::Plain, line))
            .collect(),
    };
    let mut lines = [marked(Tone::Urgent, "? ", &shown(title), style), behind("│ ", body)].concat();
    for (number, option) in (1..).zip(&request.options) {
        lines.extend(marked(
            Tone::Plain,
            &format!("  {number}. "),
            &one_line(explaining(option).unwrap_or(option)),
            style,
        ));
    }
    if let Some(allowance) = request.always.as_ref()
        && !request.is_plan
    {
        lines.extend(marked(Tone::Faint, "  always: ", &shown(&allowance.to_string()), style));
    }
    lines
}

impl Cell {
    /// Code, links and programs' output can be wider than the style, so that they can be copied whole.
    pub fn lines(&self, style: Style) -> Vec<Line> {
        match self {
            Self::Gap => vec![Line::default()],
            Self::Note { tone, mark: mark @ ("↻ " | "↑ "), text } if style.detail == Detail::Brief => {
                vec![Line::new(*tone, fit(&format!("{mark}{}", one_line(text)), style.width))]
            }
            Self::Note { tone, mark, text } => marked(*tone, mark, text, style),
            Self::Prompt(text) => {
                folded(marked(Tone::Strong, "› ", text, style), style.most(PROMPT_LINES), "  ")
            }
            Self::Reply(text) => Markdown::whole(text, style),
            Self::Thought(text) => thought(text, style),
            Self::Output(text) => plain(text).lines().map(|line| Line::new(Tone::Plain, line)).collect(),
            Self::Call(it) => call(it, style),
            Self::Excerpt { text, lines_cut, shown } => excerpt(text, *lines_cut, *shown, style),
            Self::Report { subagent, calls, text } => {
                let summary = format!("{subagent}, after {}", count(*calls as u64, "call"));
                let heading = call(&Call { name: "Report".to_owned(), summary, ..Call::default() }, style);
                let words = Markdown::whole(text, style.narrower(GUTTER.width()));
                [heading, behind(GUTTER, folded(words, style.most(REPORT_LINES), ""))].concat()
            }
            Self::Steps(steps) => {
                let summary =
                    format!("{} of {} done", steps.iter().filter(|step| step.done).count(), steps.len());
                let heading = call(&Call { name: "Tasks".to_owned(), summary, ..Call::default() }, style);
                heading.into_iter().chain(steps.iter().flat_map(|it| step(it, style))).collect()
            }
            Self::Request(it) => request(it, style),
        }
    }
}
