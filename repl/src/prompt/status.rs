//! The lines above the prompt: what waits, what is going on, and who does it on what terms.

use crate::store::files::is_checkout;
use fleetsh_shared::{
    format::{RequestRow, Row, WaitingLine},
    model::{Facts, Mode, RequestKind, Span, Status, Time},
    text::{count, fit, one_line},
    view::paint::{Line, Tone, window_tone},
};
use std::path::Path;
use unicode_width::UnicodeWidthStr;

/// With how much it matters. Those that matter least go first where there is no room.
type Part = (u8, Tone, String);

fn joined(mut parts: Vec<Part>, width: usize) -> Line {
    let needed =
        |parts: &[Part]| parts.iter().map(|(.., text)| text.width() + 3).sum::<usize>().saturating_sub(3);
    while let Some(least) = (0..parts.len()).min_by_key(|at| parts[*at].0)
        && parts.len() > 1
        && needed(&parts) > width
    {
        parts.remove(least);
    }
    let add = |line: Line, (_, tone, text): Part| {
        if line.width() == 0 { line } else { line.and(Tone::Faint, " · ") }.and(tone, text)
    };
    parts.into_iter().fold(Line::default(), add)
}

/// Read from the file, since this is drawn too often to run git for.
fn branch_of(folder: &Path) -> Option<String> {
    let top = folder.ancestors().find(|folder| is_checkout(folder))?;
    let link = std::fs::read_to_string(top.join(".git")).unwrap_or_default();
    let head = std::fs::read_to_string(
        top.join(link.strip_prefix("gitdir:").map_or(".git", str::trim)).join("HEAD"),
    )
    .ok()?;
    let name = head.trim().strip_prefix("ref: refs/heads/").or(head.get(..8))?;
    // A repository that keeps its refs in tables has only a stand-in here.
    (name != ".invalid").then(|| one_line(name))
}

fn context_used(facts: &Facts) -> Option<(Tone, String)> {
    let used = facts.context_tokens?;
    Some(match used.saturating_mul(100).checked_div(facts.context_size.unwrap_or(0)) {
        Some(percent) => {
            (if percent >= 80 { Tone::Urgent } else { Tone::Faint }, format!("{percent}% context"))
        }
        None => (Tone::Faint, format!("{}k context", used.div_ceil(1000))),
    })
}

pub fn terms(row: &Row, now: Time, width: usize) -> Line {
    let faint = |rank: u8, text: String| (rank, Tone::Faint, text);
    let mut parts = vec![faint(6, one_line(&row.agent))];
    parts.extend(
        row.model
            .as_ref()
            .or(row.facts.model.as_ref())
            .map(|model| faint(2, one_line(model.strip_prefix(&format!("{}-", row.agent)).unwrap_or(model)))),
    );
    parts.extend(row.mode.or(row.facts.own_mode).map(|mode| match mode {
        Mode::BypassPermissions => (9, Tone::Urgent, "permissions bypassed".to_owned()),
        Mode::Manual => faint(9, mode.name().to_owned()),
        _ => (9, Tone::Busy, mode.name().to_owned()),
    }));
    parts.extend(branch_of(Path::new(&row.cwd)).map(|branch| faint(1, fit(&branch, 24))));
    parts.extend(
        context_used(&row.facts).map(|(tone, text)| (if tone == Tone::Urgent { 8 } else { 3 }, tone, text)),
    );
    let tokens = (row.usage.tokens() > 0).then(|| count(row.usage.tokens(), "token"));
    parts.extend(row.usage.cost_usd.map(|cost| cost.to_string()).or(tokens).map(|spend| faint(5, spend)));
    parts.extend(row.plan.as_ref().and_then(|plan| plan.fullest(now)).map(|window| {
        (if window_tone(window) == Tone::Urgent { 7 } else { 4 }, window_tone(window), window.to_string())
    }));
    // The rule sets it apart from the transcript where there is no colour.
    Line::new(Tone::Faint, "── ").then(joined(parts, width.saturating_sub(3)))
}

fn how_to_answer(request: &RequestRow, width: usize) -> Vec<Line> {
    let words = match request.kind {
        RequestKind::Question => "Type a number or an answer, then Enter",
        _ if request.is_plan => "Go ahead? y, y MODE (such as y acceptEdits), or say what to change",
        _ if request.always.is_some() => "Allow it? y once, a always, or n [REASON], then Enter",
        _ => "Allow it? y or n [REASON], then Enter",
    };
    Line::new(Tone::Urgent, words).wrapped(width)
}

fn waiting(line: &WaitingLine) -> Line {
    Line::new(Tone::Faint, if line.steers { "↳ at its next step: " } else { "↳ queued: " })
        .and(Tone::Plain, one_line(&line.text))
}

fn progress(row: &Row, now: Time, width: usize) -> Option<Line> {
    let seconds = |from, to| Span::seconds(Span::between(from, to).as_millis() / 1000);
    let tone = if row.status == Status::Blocked { Tone::Urgent } else { Tone::Busy };
    let mut parts = match row.goal.as_ref().and_then(|goal| Some((goal, goal.clock_from?))) {
        Some((goal, from)) => vec![
            (9, tone, "◎ /goal active".to_owned()),
            (6, tone, seconds(from, now).to_string()),
            (7, tone, format!("turn {}/{}", goal.turns, goal.max_turns)),
        ],
        None if row.status == Status::Running => {
            vec![(9, tone, format!("● {}", seconds(row.status_since, now)))]
        }
        None if row.pending => vec![(9, tone, format!("○ {}", row.status.name()))],
        None => return None,
    };
    let (is_running, when) = (
        row.status == Status::Running,
        row.wakes_at.map_or(String::new(), |at| format!(", in {}", seconds(now, at).rounded())),
    );
    let room = width.saturating_sub(joined(parts.clone(), width).width() + 3 + when.len());
    parts.push((
        5,
        tone,
        fit(&one_line(&row.detail), if is_running { room.min(width / 3) } else { room }) + &when,
    ));
    parts.extend((row.queued > row.waiting.len()).then(|| (4, tone, format!("{} queued", row.queued))));
    parts.extend(is_running.then(|| (3, Tone::Faint, "Esc interrupts".to_owned())));
    parts.extend((row.queued > 0).then(|| (2, Tone::Faint, "↑ takes back".to_owned())));
    parts.extend((is_running && row.has_agent).then(|| (1, Tone::Faint, "Tab queues".to_owned())));
    Some(joined(parts, width))
}

pub fn activity(row: &Row, now: Time, width: usize) -> Vec<Line> {
    let state = row.request.as_ref().map_or_else(
        || progress(row, now, width).into_iter().collect(),
        |request| how_to_answer(request, width),
    );
    row.waiting.iter().map(waiting).chain(state).collect()
}
