//! A backlog as rows: its own, and one for each task that has no session.

use super::paint::{Line, Tone};
use crate::{
    format::{
        Row, StandsFor,
        backlog::{BacklogReport, BacklogState, Tally, TaskState},
    },
    model::{Reason, Usage},
};

pub fn row(report: &BacklogReport) -> Row {
    let mut row = Row {
        id: report.id.as_str().into(),
        name: report.name.clone(),
        agent: "backlog".to_owned(),
        cwd: report.cwd.to_string_lossy().into_owned(),
        last_response: format!("→ {}", report.branch),
        usage: Usage { cost_usd: report.cost_usd, ..Usage::default() },
        created: report.created,
        status_since: report.created,
        last_activity: report.created,
        pending: report.state == BacklogState::Running,
        stands_for: Some(StandsFor::Backlog(report.counts)),
        ..Row::default()
    };
    let reason = match report.state {
        BacklogState::Interrupted => Reason::Interrupted,
        BacklogState::Done => Reason::Achieved,
        BacklogState::Paused => Reason::GoalPaused,
        BacklogState::Limit => Reason::GoalLimit,
        BacklogState::Pr => Reason::PullRequest,
        BacklogState::Running if report.counts.blocked == 0 => Reason::Working,
        BacklogState::Running | BacklogState::Blocked => Reason::NeedsPerson,
    };
    row.set_reason(reason, report.headline());
    row
}

/// It still opens into the sessions of its tasks, and can be removed.
pub fn unreadable_row(id: &str, why: String) -> Row {
    let mut row = Row {
        id: id.into(),
        name: id.to_owned(),
        agent: "backlog".to_owned(),
        stands_for: Some(StandsFor::Backlog(Tally::default())),
        ..Row::default()
    };
    row.fail(why);
    row
}

pub fn task_row(report: &BacklogReport, position: usize) -> Row {
    let task = &report.tasks[position];
    let mut row = Row {
        id: task.session.clone(),
        name: task.name.clone(),
        cwd: report.cwd.to_string_lossy().into_owned(),
        last_response: task.title.clone(),
        backlog: Some(report.id.clone()),
        stands_for: Some(StandsFor::Task { position: u32::try_from(position).unwrap_or(u32::MAX) }),
        ..Row::default()
    };
    let reason = match task.state {
        TaskState::Blocked => Reason::NeedsPerson,
        TaskState::Landed => Reason::Achieved,
        TaskState::Skipped | TaskState::Removed => Reason::Stopped,
        TaskState::Waiting | TaskState::Running | TaskState::Pr => Reason::After,
    };
    row.set_reason(reason, task.detail.clone());
    row
}

/// `line`, then a bar of `cells` columns and the count. Each state has a mark of its own, so colour is not needed.
pub fn with_bar(mut line: Line, tally: &Tally, cells: usize) -> Line {
    let (total, done) = (tally.total(), tally.landed + tally.pr);
    let parts = [
        (done, Tone::Good, "█"),
        (tally.running, Tone::Busy, "▒"),
        (tally.blocked, Tone::Urgent, "!"),
        (tally.waiting + tally.removed, Tone::Faint, "·"),
    ];
    let mut widths = parts.map(|(count, ..)| if count == 0 { 0 } else { (count * cells / total).max(1) });
    // The widest part takes up the rounding, so that one task in a thousand still shows.
    let (used, widest) =
        (widths.iter().sum::<usize>(), (0..widths.len()).max_by_key(|at| widths[*at]).unwrap_or(0));
    widths[widest] = (widths[widest] + cells).saturating_sub(used);
    for ((_, tone, mark), width) in parts.into_iter().zip(widths) {
        line = line.and(tone, mark.repeat(width));
    }
    line.and(Tone::Plain, format!(" {done}/{total}"))
}
