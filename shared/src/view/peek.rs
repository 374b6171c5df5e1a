//! The inside of one session: its request, its goal, and its latest output.

use super::{
    paint::{Line, Tone},
    transcript::{Cell, Cells, Detail, Style},
};
use crate::{
    format::{Peek, Row},
    model::{Event, Reason, Status},
    text::{last_lines, one_line, plain, wrap},
    verify::check_name,
};

fn wrapped(tone: Tone, text: &str, width: usize) -> impl Iterator<Item = Line> + use<> {
    wrap(text, width).into_iter().map(move |line| Line::new(tone, line))
}

fn drawn(cells: &[Cell], width: usize) -> Vec<Line> {
    cells
        .iter()
        .flat_map(|cell| cell.lines(Style::plain(width, Detail::Brief)))
        .flat_map(|line| line.broken(width))
        .collect()
}

/// The goal and the request are shown above it.
fn tail_of(row: &Row, peek: &Peek, width: usize) -> Vec<Line> {
    let Some(arriving) = &peek.arriving else {
        return wrapped(Tone::Plain, plain(&peek.tail.join("\n")).trim_end(), width).collect();
    };
    let mut cells = Cells::new(Detail::Brief, &row.cwd);
    let mut all: Vec<Cell> = peek
        .events
        .iter()
        .filter(|event| !matches!(event, Event::GoalSet { .. }))
        .flat_map(|event| cells.take(event))
        .collect();
    all.extend(cells.live().into_iter().chain([Cell::Reply(arriving.clone())]));
    all.retain(|cell| *cell != Cell::Gap && !matches!(cell, Cell::Request(_)));
    drawn(&all, width)
}

pub fn request_lines(peek: &Peek, width: usize) -> Vec<Line> {
    drawn(peek.request.clone().map(Cell::Request).as_slice(), width)
}

/// The tail takes what is left of `height`, and never less than a few lines.
pub fn lines(row: &Row, peek: &Peek, width: usize, height: usize) -> Vec<Line> {
    let mut lines = request_lines(peek, width);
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
    let mut tail = tail_of(row, peek, width);
    gap(&mut lines);
    tail.drain(..tail.len().saturating_sub(height.saturating_sub(lines.len()).max(4)));
    lines.extend(tail);
    lines
}
