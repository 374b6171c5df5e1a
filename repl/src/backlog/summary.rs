//! A backlog's report, in words.

use super::{Observer, all, disk_watch::full_folder};
use crate::{delivery::task, store::Store, terminal, workspace::Branch};
use anyhow::Result;
use fleetsh_shared::{
    format::backlog::{BacklogReport, BacklogState, TaskReport, TaskState},
    model::Route,
    text::{cell, fit, listed, one_line},
    view::{
        backlog::with_bar,
        paint::{Line, Tone},
    },
};
use std::io::{IsTerminal, stdout};
use unicode_width::UnicodeWidthStr;

const NAME_WIDTH: usize = 24;
const SHORT_COMMIT: usize = 8;
const BAR_CELLS: usize = 20;

fn cost(report: &BacklogReport) -> String {
    match (report.cost_usd, report.max_budget_usd) {
        (cost, Some(budget)) => format!("{} of {budget}", cost.unwrap_or_default()),
        (Some(cost), None) => cost.to_string(),
        (None, None) => "no cost reported".to_owned(),
    }
}

/// The name, the bar and how it stands.
pub fn progress(report: &BacklogReport, width: usize) -> Line {
    let name =
        Line::new(Tone::Strong, format!("{} ", fit(&one_line(&report.name), NAME_WIDTH.min(width / 4))));
    let cost = report.cost_usd.map_or(String::new(), |cost| format!("  {cost}"));
    with_bar(name, &report.counts, BAR_CELLS.min(width / 4))
        .and(Tone::Faint, cost)
        .and(Tone::Plain, format!("  {}", report.headline()))
}

pub fn list(store: &Store) -> String {
    let entry = |report: Result<BacklogReport>| match report {
        Ok(report) => {
            let place = format!("in {}, for {}", report.cwd.display(), report.branch);
            format!(
                "{}  {}\n    {}",
                report.id,
                progress(&report, usize::MAX).paint(None, usize::MAX),
                one_line(&place)
            )
        }
        Err(error) => format!("{error:#}"),
    };
    let entries: Vec<String> = reports(store).map(entry).collect();
    if entries.is_empty() {
        "There are no backlogs. `fleetsh backlog FILE` starts one.".to_owned()
    } else {
        entries.join("\n")
    }
}

fn reports(store: &Store) -> impl Iterator<Item = Result<BacklogReport>> {
    all(store).into_iter().map(|(folder, _)| Observer::new(folder).report())
}

pub fn list_as_json(store: &Store) -> Result<String> {
    Ok(serde_json::to_string(&reports(store).collect::<Result<Vec<_>>>()?)?)
}

fn outcome(report: &BacklogReport) -> String {
    let (counts, branch) = (report.counts, &report.branch);
    match report.route {
        Route::Land => format!("{} of {} landed on {branch}", counts.landed, counts.total()),
        _ => format!(
            "{} of {} merged into {branch}, {} in pull requests",
            counts.landed,
            counts.total(),
            counts.pr
        ),
    }
}

fn full_disk(store: &Store, report: &BacklogReport) -> Option<String> {
    let folder = full_folder(store, &report.cwd).filter(|_| report.counts.blocked > 0)?;
    Some(format!("the disk that holds {} has little or no room", folder.display()))
}

/// For a notification.
pub fn news(store: &Store, report: &BacklogReport, has_ended: bool) -> String {
    let blocked: Vec<String> = report
        .tasks
        .iter()
        .filter(|task| task.state == TaskState::Blocked)
        .map(|task| task.name.clone())
        .collect();
    let needs = (!blocked.is_empty()).then(|| format!("needs you: {}", listed(&blocked, 3)));
    let budget = (report.state == BacklogState::Limit).then(|| "its budget is spent".to_owned());
    let parts = [
        has_ended.then(|| outcome(report)),
        budget,
        needs,
        full_disk(store, report).or_else(|| (!has_ended).then(|| "the other tasks go on".to_owned())),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

/// What the user can do next.
fn advice(store: &Store, report: &BacklogReport) -> Vec<String> {
    let (id, branch) = (&report.id, Branch::new(&report.cwd, &report.branch));
    let mut lines = Vec::new();
    if let Some(full) = full_disk(store, report) {
        lines.push(format!("Free some space, since {full}. What that has stopped then goes on by itself."));
    }
    if report.counts.blocked > 0 {
        lines.push("`fleetsh attach ID` opens a task. What waits for it goes on once it lands.".to_owned());
    }
    if report.counts.blocked + report.counts.removed > 0 && report.counts.waiting > 0 {
        lines.push("To go on without a task, tick it and give the list again.".to_owned());
    }
    let is_unstartable = |task: &TaskReport| task.state == TaskState::Blocked && !task.has_started;
    match report.state {
        BacklogState::Limit => {
            lines.push(format!("Go on with: fleetsh backlog resume {id} --max-budget-usd USD"))
        }
        state
            if matches!(state, BacklogState::Paused | BacklogState::Interrupted)
                || report.tasks.iter().any(is_unstartable) =>
        {
            lines.push(format!("Go on with: fleetsh backlog resume {id}"));
        }
        _ if report.counts.blocked > 0 => {
            lines.push(format!("After an error, try again with: fleetsh backlog resume {id}"))
        }
        _ => {}
    }
    let landed = if report.route == Route::Land { &report.tasks[..] } else { &[] };
    let commits = || landed.iter().filter_map(|task| Some((&*task.session, task.commit.as_deref()?)));
    let tip = branch.tip();
    let tips: Vec<&str> = tip.as_deref().into_iter().chain(["HEAD"]).collect();
    let missing = task::missing(&branch, &tips, commits()).unwrap_or_default();
    let names: Vec<String> = report
        .tasks
        .iter()
        .filter(|task| missing.contains(&*task.session))
        .map(|task| task.name.clone())
        .collect();
    if !names.is_empty() {
        lines.push(format!("No longer on {} or your own branch, unless you squashed them: {}. `git cherry-pick` brings a commit back.", report.branch, listed(&names, 10)));
    }
    if commits().count() > names.len() && tip.is_some_and(|tip| !branch.git.is_ancestor(&tip, "HEAD")) {
        lines.push(format!("Take the work with: git merge {}", shell_words::quote(&report.branch)));
    }
    lines
}

pub fn of(store: &Store, report: &BacklogReport) -> String {
    let columns = if stdout().is_terminal() { terminal::size().cols.into() } else { usize::MAX };
    let width = report.tasks.iter().map(|task| task.name.width()).max().unwrap_or(0).min(NAME_WIDTH);
    let line = |task: &TaskReport| {
        let words = match (task.state, &task.commit, &task.url) {
            (TaskState::Landed, Some(commit), _) => format!(
                "{} {}",
                &commit[..commit.floor_char_boundary(SHORT_COMMIT)],
                fit(&task.title, columns.saturating_sub(width + SHORT_COMMIT + 5))
            ),
            (TaskState::Pr, _, Some(url)) => url.clone(),
            (TaskState::Blocked, ..) if task.has_started => format!("{} {}", task.session, task.detail),
            _ => task.detail.clone(),
        };
        // A name is typed again, so it is never cut.
        format!("  {}  {}", cell(&one_line(&task.name), width.max(task.name.width())), one_line(&words))
    };
    let sections = [
        (TaskState::Landed, "Landed"),
        (TaskState::Pr, "In pull requests"),
        (TaskState::Running, "Running"),
        (TaskState::Blocked, "Not landed"),
        (TaskState::Waiting, "Waiting"),
        (TaskState::Removed, "Removed"),
    ];
    let mut lines = Vec::new();
    for (state, heading) in sections {
        let mut tasks = report.tasks.iter().filter(|task| task.state == state).peekable();
        lines.extend(tasks.peek().map(|_| heading.to_owned()).into_iter().chain(tasks.map(line)));
    }
    lines.push(one_line(&format!("{}: {}, {}.", report.name, outcome(report), cost(report))));
    let options = textwrap::Options::new(columns)
        .subsequent_indent("      ")
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    [lines, advice(store, report)]
        .concat()
        .iter()
        .map(|line| textwrap::fill(line, &options))
        .collect::<Vec<_>>()
        .join("\n")
}
