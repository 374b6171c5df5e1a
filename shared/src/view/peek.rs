//! The inside of one session: its request, its goal, and its latest output.

use super::paint::{Line, Tone, diff_tone};
use crate::{
    format::{Peek, Row},
    model::{Reason, Request, RequestKind, Status},
    text::{last_lines, one_line, plain, spelled_out, wrap},
    verify::check_name,
};

fn wrapped(tone: Tone, text: &str, width: usize) -> impl Iterator<Item = Line> + use<> {
    wrap(text, width).into_iter().map(move |line| Line::new(tone, line))
}

pub fn request_lines(request: &Request, width: usize) -> Vec<Line> {
    let shown = |text: &str| spelled_out(text).replace('\t', "    ");
    // A title that only repeats the body would show a long command twice.
    let title = request
        .title
        .split_once(": ")
        .filter(|(_, rest)| request.body.starts_with(rest.trim_end_matches('…')))
        .map_or(&*request.title, |(tool, _)| tool);
    let mut lines: Vec<Line> = wrapped(Tone::Urgent, &format!("? {}", shown(title)), width).collect();
    for line in shown(&request.body).lines() {
        let tone = if request.kind == RequestKind::Edit { diff_tone(line) } else { Tone::Plain };
        lines.extend(
            wrap(line, width.saturating_sub(2))
                .into_iter()
                .map(|part| Line::new(Tone::Faint, "│ ").and(tone, part)),
        );
    }
    for (number, option) in (1..).zip(&request.options) {
        lines.extend(wrapped(Tone::Plain, &format!("  {number}. {}", one_line(option)), width));
    }
    lines
}

/// The tail takes what is left of `height`, and never less than a few lines.
pub fn lines(row: &Row, peek: &Peek, width: usize, height: usize) -> Vec<Line> {
    let mut lines = peek.request.as_ref().map(|request| request_lines(request, width)).unwrap_or_default();
    let gap = |lines: &mut Vec<Line>| lines.extend((!lines.is_empty()).then(Line::default));
    if row.status == Status::Failed {
        lines.extend(wrapped(Tone::Bad, &plain(&row.detail), width));
    }
    if matches!(row.reason, Reason::LandingHeld | Reason::NotDelivered) {
        lines.extend(wrapped(Tone::Urgent, &plain(&row.detail), width));
    }
    if let Some(url) = row.work.as_ref().and_then(|work| work.url.as_deref()) {
        lines.extend(wrapped(Tone::Plain, &one_line(url), width));
    }
    if row.is_interrupted() {
        lines.extend(wrapped(
            Tone::Urgent,
            "Its host is gone. Attach, or run fleetsh revive, to carry on.",
            width,
        ));
    }
    if let Some(goal) = &row.goal {
        gap(&mut lines);
        lines.extend(
            wrapped(Tone::Strong, &format!("◎ {}: {}", goal.state.name(), one_line(&goal.condition)), width)
                .take(4),
        );
        for check in &peek.checks {
            let (tone, mark) = if check.passed() { (Tone::Good, '✓') } else { (Tone::Bad, '✗') };
            lines.push(Line::new(
                tone,
                format!("{mark} {} {}", one_line(check_name(&check.command)), check.outcome()),
            ));
            let output = if check.passed() { String::new() } else { plain(&check.output) };
            lines.extend(
                last_lines(&output, 3).iter().map(|line| Line::new(Tone::Faint, format!("  {line}"))),
            );
        }
        lines.extend(goal.reason.iter().flat_map(|reason| wrapped(Tone::Plain, &one_line(reason), width)));
    }
    lines.extend(row.loops.iter().map(|task| {
        Line::new(Tone::Faint, one_line(&format!("↻ {} {} ({} runs)", task.id, task.line, task.runs)))
    }));
    let mut tail: Vec<Line> = wrapped(Tone::Plain, plain(&peek.tail.join("\n")).trim_end(), width).collect();
    gap(&mut lines);
    tail.drain(..tail.len().saturating_sub(height.saturating_sub(lines.len()).max(4)));
    lines.extend(tail);
    lines
}
