//! One session, as lines of the list.

use super::{
    backlog,
    paint::{Line, Tone},
};
use crate::{
    format::Row,
    model::{Group, Mode, Reason, Span, Status, Time, WorkState},
    text::{cell, head, one_line, wrap},
};
use unicode_width::UnicodeWidthStr;

pub const ONE_LINE_FROM: usize = 140;
const TWO_COLUMNS_FROM: usize = 64;
const BAR_CELLS: usize = 12;
const FIGURES_FROM: usize = 34;
/// In a narrow pane, the selected row has so many for its status, and as many for its last words.
const SELECTED_LINES: usize = 3;

pub fn tone(row: &Row) -> Tone {
    match row.status {
        Status::Failed => Tone::Bad,
        _ if row.group() == Group::Blocked => Tone::Urgent,
        Status::Running => Tone::Busy,
        Status::Done if row.question.is_some() => Tone::Urgent,
        Status::Done if row.reason == Reason::Achieved => Tone::Good,
        _ => Tone::Plain,
    }
}

/// A length of time in its largest unit, but never in seconds, which would need constant redrawing.
pub fn rough(from: Time, to: Time) -> String {
    let span = Span::between(from, to);
    if span < Span::minutes(1) { "<1m".to_owned() } else { span.rough() }
}

/// The status and its detail, in the fewest words that tell one from another.
pub fn label(row: &Row) -> String {
    let detail = one_line(&row.detail);
    let label = match row.status {
        _ if row.tally().is_some() || row.is_outside() => detail,
        Status::Done if row.question.is_some() => "asks you".to_owned(),
        Status::Running if row.reason == Reason::Working => "running".to_owned(),
        Status::Blocked if row.request.is_some() => detail,
        Status::Done if row.folded_runs > 0 => format!("{detail}, {} runs", row.folded_runs + 1),
        Status::Done | Status::Stopped => detail,
        status => format!("{}: {detail}", status.name()),
    };
    if row.inferred { format!("{label} (inferred)") } else { label }
}

/// Where the session's work is, and its size. Empty if it has none.
pub fn work(row: &Row) -> String {
    let Some(work) = &row.work else { return String::new() };
    let state = match work.state {
        WorkState::None => return String::new(),
        WorkState::Unlanded => "unlanded",
        WorkState::Queued => "queued",
        WorkState::Conflict => "conflict",
        WorkState::Merged => "merged",
        WorkState::Landed => "landed",
        WorkState::Pr => "in PR",
    };
    format!("{state} +{} -{}", work.size.added, work.size.removed)
}

fn work_tone(row: &Row) -> Tone {
    match row.work.as_ref().map(|work| work.state) {
        Some(WorkState::Landed) => Tone::Good,
        Some(WorkState::Conflict) => Tone::Urgent,
        _ => Tone::Plain,
    }
}

pub fn progress(row: &Row, now: Time) -> String {
    let next = row.wakes_at.map(|at| format!("in {}", rough(now, at)));
    next.or(row.goal.as_ref().map(|goal| format!("{}/{}", goal.turns, goal.max_turns))).unwrap_or_default()
}

pub fn place(row: &Row, home: &str) -> String {
    let folder = match row
        .home()
        .strip_prefix(home)
        .filter(|rest| home.len() > 1 && (rest.is_empty() || rest.starts_with('/')))
    {
        Some(rest) if row.host.is_none() => format!("~{rest}"),
        _ => row.home().to_owned(),
    };
    let folder =
        if folder.width() > 22 { format!("…/{}", folder.rsplit('/').next().unwrap_or("")) } else { folder };
    let host = row.host.as_ref().map_or(String::new(), |host| format!("{host}:"));
    one_line(&format!("{host}{folder}{}", if row.checkout.is_some() { " (worktree)" } else { "" }))
}

/// For a goal that has stopped, why it did matters more than the worker's last words.
pub fn last_words(row: &Row) -> String {
    let reason = row
        .goal
        .as_ref()
        .filter(|goal| goal.state.blocking_reason().is_some())
        .and_then(|goal| goal.reason.as_deref());
    let asked = row.prompt.as_ref().map(|prompt| format!("› {prompt}"));
    one_line(&head(
        reason.or(asked.as_deref()).or(row.question.as_deref()).unwrap_or(&row.last_response),
        300,
    ))
    .replace("**", "")
}

/// Those in which an agent acts without asking.
fn risky_mode(row: &Row) -> &'static str {
    match row.mode.or(row.facts.own_mode) {
        Some(Mode::BypassPermissions) => "bypass  ",
        Some(Mode::Auto) => "auto  ",
        _ => "",
    }
}

/// A row's first line, with a tick in place of the dot that says it is unread.
pub fn with_mark(first: &Line) -> Line {
    let text = first.text();
    let at = |column: usize| text.char_indices().nth(column).map_or(text.len(), |(at, _)| at);
    first.slice(0..at(1)).and(Tone::Busy, "✓").then(first.slice(at(2)..text.len()))
}

/// The last line has all the rest, and is cut where it is painted.
fn fold(text: &str, width: usize, most: usize) -> Vec<String> {
    let mut lines = wrap(text, width);
    if lines.len() > most {
        let rest = lines.split_off(most - 1).join(" ");
        lines.push(rest);
    }
    lines
}

fn has_line_of_work(row: &Row) -> bool {
    row.work.as_ref().is_some_and(|work| work.state != WorkState::None)
        || row.tally().is_some()
        || !risky_mode(row).is_empty()
}

/// How many `lines` there are.
pub fn height(row: &Row, is_selected: bool, width: usize) -> usize {
    match width {
        ONE_LINE_FROM.. => 1,
        TWO_COLUMNS_FROM.. => 2,
        _ if is_selected => lines(row, is_selected, width, "", row.last_activity).len(),
        _ => 2 + usize::from(has_line_of_work(row)),
    }
}

pub fn lines(row: &Row, is_selected: bool, width: usize, home: &str, now: Time) -> Vec<Line> {
    let cost = row.usage.cost_usd.map(|cost| cost.to_string()).unwrap_or_default();
    let figures = match width {
        _ if !row.is_session() && row.tally().is_none() => String::new(),
        FIGURES_FROM.. => {
            format!(" {:>6} {cost:>6} {:>3}", progress(row, now), rough(row.last_activity, now))
        }
        _ => String::new(),
    };
    let room = width.saturating_sub(3 + figures.width());
    let name_width = if width >= TWO_COLUMNS_FROM { 20 } else { room };
    let name = one_line(&format!("{}{}", if row.pinned { "^" } else { "" }, row.name));
    let start = Line::new(Tone::Strong, if is_selected { "▸" } else { " " })
        .and(tone(row), if row.unread { "● " } else { "  " })
        .and(if is_selected { Tone::Selected } else { Tone::Strong }, cell(&name, name_width));
    let identity = match (&row.backlog, row.is_session()) {
        (None, _) => one_line(&format!("{:.8} {} {}", &*row.id, row.agent, place(row, home))),
        (Some(_), true) => one_line(&format!("{} {}", row.id, row.agent)),
        (Some(_), false) => String::new(),
    };
    let indented = |tone, text| Line::new(Tone::Plain, "   ").and(tone, text);
    let status = |width| format!(" {}", cell(&label(row), width));
    let work = Some(work(row)).filter(|work| !work.is_empty()).map_or(String::new(), |work| work + "  ");
    let with_work = |line: Line| match row.tally() {
        Some(tally) => backlog::with_bar(line, tally, BAR_CELLS).and(Tone::Plain, "  "),
        None => line.and(work_tone(row), work.clone()).and(Tone::Urgent, risky_mode(row)),
    };
    let after_work = |tone, text| with_work(indented(Tone::Plain, String::new())).and(tone, text);
    match width {
        ONE_LINE_FROM.. => {
            let line = with_work(
                start.and(tone(row), status(32)).and(Tone::Faint, format!(" {} ", cell(&identity, 40))),
            );
            let words = cell(&last_words(row), (room + 3).saturating_sub(line.width()));
            vec![line.and(Tone::Plain, words).and(Tone::Faint, figures)]
        }
        TWO_COLUMNS_FROM.. => vec![
            start.and(tone(row), status(room - name_width - 1)).and(Tone::Faint, figures),
            after_work(Tone::Faint, if identity.is_empty() { identity } else { identity + "  " })
                .and(Tone::Plain, last_words(row)),
        ],
        _ => {
            let mut lines = vec![start.and(Tone::Faint, figures)];
            let most = if is_selected { SELECTED_LINES } else { 1 };
            let folded = |tone, text: &str| {
                fold(text, width.saturating_sub(3), most).into_iter().map(move |part| indented(tone, part))
            };
            lines.extend(folded(tone(row), &label(row)));
            lines.extend(has_line_of_work(row).then(|| after_work(Tone::Plain, String::new())));
            if is_selected {
                lines.extend((!identity.is_empty()).then(|| indented(Tone::Faint, identity)));
                let words = last_words(row);
                if !words.is_empty() {
                    lines.extend(folded(Tone::Plain, &words));
                }
            }
            lines
        }
    }
}
