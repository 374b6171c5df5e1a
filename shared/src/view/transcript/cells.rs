//! From events to cells.

use super::Detail;
use crate::{
    model::{
        Answer, CheckResult, Event, Exit, GoalStatus, Origin, PlanStep, Request, RequestKind, Rerun, Ruling,
        SUBAGENT, TurnEnd,
    },
    text::{fingerprint, one_line},
    verify::check_name,
    view::paint::Tone,
};
use std::collections::{HashMap, HashSet};

/// A call's diff may be cut short, so two are compared by their starts.
const COMPARED_DIFF_BYTES: usize = 4000;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Call {
    pub name: String,
    pub summary: String,
    pub diff: Option<String>,
    /// The subagent that made it.
    pub by: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Cell {
    Gap,
    Note {
        tone: Tone,
        mark: &'static str,
        text: String,
    },
    /// The user's.
    Prompt(String),
    Reply(String),
    Thought(String),
    /// What a program printed.
    Output(String),
    Call(Call),
    /// What a call or a check gave. In brief, only its last `shown` lines are.
    Excerpt {
        text: String,
        lines_cut: usize,
        shown: usize,
    },
    Report {
        subagent: String,
        calls: usize,
        text: String,
    },
    Steps(Vec<PlanStep>),
    Request(Request),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Last {
    #[default]
    Nothing,
    Reply,
    Call,
    Other,
}

#[derive(Debug)]
struct Subagent {
    label: String,
    calls: usize,
}

/// A call becomes a cell when it ends, so that its output is under it even if others ran beside it.
#[derive(Debug, Default)]
pub struct Cells {
    detail: Detail,
    /// With a slash at its end. Paths in it are shown without it.
    folder: String,
    open: Vec<(String, Call)>,
    /// Those that were still going when their turn ended.
    late: HashMap<String, Call>,
    subagents: HashMap<String, Subagent>,
    /// A list that is changed several times in a row is shown once.
    steps: Option<Vec<PlanStep>>,
    shown_diffs: HashSet<u64>,
    last_request: Option<Request>,
    /// The call that fails next has been shown as a request already.
    was_denied: bool,
    last: Last,
}

fn note(tone: Tone, mark: &'static str, text: impl Into<String>) -> Cell {
    Cell::Note { tone, mark, text: text.into() }
}

fn failed_check(words: String, check: &CheckResult) -> Vec<Cell> {
    vec![note(Tone::Bad, "✗ ", words), Cell::Excerpt { text: check.output.clone(), lines_cut: 0, shown: 6 }]
}

impl Cells {
    pub fn new(detail: Detail, folder: &str) -> Self {
        let mut cells = Self { detail, ..Self::default() };
        cells.set_folder(folder);
        cells
    }

    pub fn set_folder(&mut self, folder: &str) {
        self.folder = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    }

    /// Those that are not settled yet.
    pub fn live(&self) -> Vec<Cell> {
        let open = if self.detail == Detail::Full { &[] } else { &self.open[..] };
        let open = open.iter().map(|(_, call)| Cell::Call(Call { diff: None, ..call.clone() }));
        self.steps.clone().map(Cell::Steps).into_iter().chain(open).collect()
    }

    /// What comes before a reply that is shown as it arrives.
    pub fn before_reply(&mut self) -> Vec<Cell> {
        let mut cells = self.spaced(vec![Cell::Reply(String::new())]);
        cells.pop();
        cells
    }

    pub fn typed(&mut self, line: &str) -> Vec<Cell> {
        self.spaced(vec![Cell::Prompt(line.to_owned())])
    }

    pub fn take(&mut self, event: &Event) -> Vec<Cell> {
        let cells = self.cells_of(event);
        self.spaced(cells)
    }

    fn spaced(&mut self, cells: Vec<Cell>) -> Vec<Cell> {
        let steps = self.steps.take_if(|_| !cells.is_empty()).map(Cell::Steps);
        let mut spaced = Vec::new();
        for cell in steps.into_iter().chain(cells) {
            let kind = match cell {
                Cell::Reply(_) => Last::Reply,
                Cell::Call(_) | Cell::Steps(_) | Cell::Request(_) | Cell::Report { .. } => Last::Call,
                Cell::Excerpt { .. } => self.last,
                Cell::Note { mark, .. } if mark.starts_with(' ') => self.last,
                Cell::Gap => Last::Nothing,
                _ => Last::Other,
            };
            let starts_a_turn = matches!(cell, Cell::Prompt(_)) && self.last != Last::Nothing;
            if starts_a_turn
                || matches!((self.last, kind), (Last::Reply, Last::Call) | (Last::Call, Last::Reply))
            {
                spaced.push(Cell::Gap);
            }
            self.last = kind;
            spaced.push(cell);
        }
        spaced
    }

    fn is_new_diff(&mut self, diff: &str) -> bool {
        self.shown_diffs.insert(fingerprint(&diff[..diff.floor_char_boundary(COMPARED_DIFF_BYTES)]))
    }

    fn call_cell(&mut self, mut call: Call) -> Cell {
        call.diff = call.diff.filter(|diff| self.is_new_diff(diff));
        Cell::Call(call)
    }

    fn begin_call(&mut self, id: &str, mut call: Call, parent: Option<&String>) -> Vec<Cell> {
        if let Some(parent) = parent {
            let subagent = self
                .subagents
                .entry(parent.clone())
                .or_insert(Subagent { label: "subagent".to_owned(), calls: 0 });
            subagent.calls += 1;
            call.by = Some(subagent.label.clone());
        }
        if call.name == SUBAGENT {
            self.subagents.insert(id.to_owned(), Subagent { label: call.summary.clone(), calls: 0 });
            return vec![Cell::Call(call)];
        }
        self.open.push((id.to_owned(), call.clone()));
        if self.detail == Detail::Full { vec![self.call_cell(call)] } else { Vec::new() }
    }

    fn report(&mut self, id: &str, text: &str) -> Cell {
        let Subagent { label, calls } =
            self.subagents.remove(id).unwrap_or(Subagent { label: "subagent".to_owned(), calls: 0 });
        Cell::Report { subagent: label, calls, text: text.to_owned() }
    }

    fn end_call(&mut self, id: &str, failure: Option<String>, output: &str, lines_cut: usize) -> Vec<Cell> {
        let call =
            self.open.extract_if(.., |(open, _)| open == id).next().map(|(_, call)| call).or_else(|| {
                let late = self.late.remove(id)?;
                (!output.is_empty() || failure.is_some()).then_some(late)
            });
        let output = output
            .strip_prefix("Exit code ")
            .map_or(output, |rest| rest.split_once('\n').map_or("", |(_, rest)| rest));
        if std::mem::take(&mut self.was_denied)
            && output.is_empty()
            && self.detail != Detail::Full
            && failure.is_some()
        {
            return Vec::new();
        }
        let mut cells = match call {
            None if self.subagents.contains_key(id) && !output.is_empty() => {
                return vec![self.report(id, output)];
            }
            // What a subagent does is folded, unless it changes a file.
            Some(Call { by: Some(_), diff: None, .. }) if self.detail == Detail::Brief => return Vec::new(),
            Some(call) if self.detail != Detail::Full => vec![self.call_cell(call)],
            _ => Vec::new(),
        };
        let is_read =
            failure.is_none() && matches!(cells.first(), Some(Cell::Call(call)) if call.name == "Read");
        if !output.trim().is_empty() {
            cells.push(Cell::Excerpt {
                text: output.to_owned(),
                lines_cut,
                shown: if is_read { 0 } else { 3 },
            });
        }
        cells.extend(failure.map(|how| note(Tone::Bad, "  ✗ ", how)));
        cells
    }

    fn prompt(&self, text: &str, origin: &Origin) -> Vec<Cell> {
        vec![match origin {
            Origin::User => Cell::Prompt(text.to_owned()),
            _ if self.detail == Detail::Full => note(Tone::Faint, "› ", text),
            Origin::Task(id) => {
                note(Tone::Faint, "↻ ", format!("{id}: {}", text.lines().next().unwrap_or_default()))
            }
            Origin::Continuation => note(Tone::Faint, "↻ ", "Continuing the turn."),
            _ => return Vec::new(),
        }]
    }

    fn answer(&mut self, answer: &Answer) -> Cell {
        let request = self.last_request.take();
        self.was_denied = !answer.approves();
        match answer {
            Answer::Approve => note(Tone::Good, "  ✓ ", "approved"),
            Answer::Always if let Some(allowance) = request.as_ref().and_then(|it| it.always.as_ref()) => {
                note(Tone::Good, "  ✓ ", format!("approved for this session: {allowance}"))
            }
            Answer::Always => note(Tone::Good, "  ✓ ", "approved for this session"),
            Answer::Into(mode) => note(Tone::Good, "  ✓ ", format!("approved, in {} mode", mode.name())),
            Answer::Deny => note(Tone::Bad, "  ✗ ", "denied"),
            Answer::Text(text) => match request {
                Some(Request { is_plan: true, .. }) => {
                    note(Tone::Strong, "  › ", format!("sent back: {text}"))
                }
                Some(request) if request.kind != RequestKind::Question => {
                    note(Tone::Bad, "  ✗ ", format!("denied: {text}"))
                }
                _ => note(Tone::Strong, "  › ", text),
            },
        }
    }

    fn end_turn(&mut self, end: &TurnEnd) -> Vec<Cell> {
        let mut cells: Vec<Cell> = self.steps.take().map(Cell::Steps).into_iter().collect();
        // A subagent's call may outlast the turn.
        let open: Vec<(String, Call)> =
            self.open.extract_if(.., |(_, call)| call.by.is_none() || *end != TurnEnd::Finished).collect();
        if self.detail != Detail::Full {
            cells.extend(open.iter().map(|(_, call)| self.call_cell(call.clone())));
        }
        if *end == TurnEnd::Finished {
            self.late.extend(open.into_iter().map(|(id, call)| (id, Call { diff: None, ..call })));
        }
        self.shown_diffs.clear();
        cells.extend(match end {
            TurnEnd::Interrupted => Some(note(Tone::Faint, "", "Interrupted.")),
            TurnEnd::CutOff(cause) => Some(note(Tone::Bad, "✗ ", format!("The turn was cut off: {cause}"))),
            TurnEnd::Exited(exit) if *exit != Exit::OK => Some(note(Tone::Bad, "✗ ", exit.to_string())),
            _ => None,
        });
        cells
    }

    fn cells_of(&mut self, event: &Event) -> Vec<Cell> {
        vec![match event {
            Event::Prompt { text, origin } => return self.prompt(text, origin),
            Event::Shell { command, origin } => return self.prompt(&format!("!{command}"), origin),
            Event::Text { text } => Cell::Reply(text.clone()),
            Event::Thought { text } => Cell::Thought(text.clone()),
            Event::Output { text } => Cell::Output(text.clone()),
            Event::Tool { id, name, summary, diff, parent } => {
                let summary = summary.strip_prefix(&self.folder).unwrap_or(summary).to_owned();
                return self.begin_call(
                    id,
                    Call { name: name.clone(), summary, diff: diff.clone(), by: None },
                    parent.as_ref(),
                );
            }
            Event::ToolEnded { id, failed, exit_code, output, lines_cut } => {
                let how = || exit_code.map_or("failed".to_owned(), |code| Exit::Code(code).to_string());
                return self.end_call(id, failed.then(how), output, lines_cut.unwrap_or(0));
            }
            Event::Reported { id, text } => self.report(id, text),
            Event::Plan { steps } => {
                self.steps = Some(steps.clone());
                return Vec::new();
            }
            Event::Request { request } => {
                let mut shown = request.clone();
                if let Some((tool, path)) = request.title.split_once(": ")
                    && request.kind == RequestKind::Edit
                {
                    shown.title = format!("{tool}: {}", path.strip_prefix(&self.folder).unwrap_or(path));
                }
                // Whoever is asked sees all of it, so only a log can leave out what it has just shown.
                if !self.is_new_diff(&request.body)
                    && self.detail == Detail::Full
                    && request.kind == RequestKind::Edit
                {
                    shown.body.clear();
                }
                self.last_request = Some(request.clone());
                Cell::Request(shown)
            }
            Event::Answered { answer, .. } => self.answer(answer),
            Event::TurnEnded { end } => return self.end_turn(end),
            Event::TakenBack { text } => note(Tone::Faint, "↑ ", format!("Taken back: {text}")),
            Event::Queued { .. } | Event::Sent { .. } | Event::ShellEnded { .. } | Event::Unknown => {
                return Vec::new();
            }
            event => return of_goal(event),
        }]
    }
}

/// What fleetsh itself has done.
fn of_goal(event: &Event) -> Vec<Cell> {
    vec![match event {
        Event::GoalSet { condition, understood } => {
            let details = understood.iter().map(|line| note(Tone::Faint, "  ", line));
            return [note(Tone::Busy, "◎ ", format!("Goal: {condition}"))]
                .into_iter()
                .chain(details)
                .collect();
        }
        Event::GoalTurn { turn, max_turns } => {
            return vec![Cell::Gap, note(Tone::Faint, "◎ ", format!("Turn {turn} of {max_turns}"))];
        }
        Event::Check { check } if check.passed() => {
            note(Tone::Good, "✓ ", format!("check: {}", check_name(&check.command)))
        }
        Event::Check { check } => {
            return failed_check(format!("check: {} {}", check_name(&check.command), check.outcome()), check);
        }
        Event::Rerun { rerun: rerun @ Rerun::Failed(check) } => {
            return failed_check(rerun.to_string(), check);
        }
        Event::Rerun { rerun: rerun @ Rerun::Passed } => note(Tone::Good, "✓ ", rerun.to_string()),
        Event::Rerun { rerun } => note(Tone::Urgent, "! ", rerun.to_string()),
        Event::Verdict { verdict } => match verdict.ruling {
            Ruling::Met => note(Tone::Good, "✓ ", format!("judge: met, says {}", verdict.judge)),
            Ruling::Impossible => note(Tone::Bad, "✗ ", "judge: impossible"),
            Ruling::NotMet => note(Tone::Bad, "✗ ", format!("judge: not met. {}", verdict.reason)),
            Ruling::Wait(wait) => note(Tone::Busy, "… ", format!("judge: wait {wait}. {}", verdict.reason)),
        },
        Event::GoalEnded { state, reason } => {
            let tone = match state {
                GoalStatus::Achieved => Tone::Good,
                GoalStatus::Cleared => Tone::Faint,
                _ => Tone::Urgent,
            };
            note(tone, "◎ ", goal_ending(*state, reason))
        }
        Event::Landed { branch, commit, checks } => note(Tone::Good, "✓ ", landing(branch, commit, checks)),
        Event::LeftOut { text } => note(Tone::Urgent, "! ", text),
        Event::Draft { line } => note(Tone::Faint, "", format!("Drafted, and not started: {line}")),
        Event::Reminder { text } => note(Tone::Urgent, "! ", format!("Reminder: {text}")),
        Event::Notice { text } => note(Tone::Faint, "", text),
        Event::Error { text } => note(Tone::Bad, "✗ ", text),
        _ => return Vec::new(),
    }]
}

pub fn landing(branch: &str, commit: &str, checks: &[String]) -> String {
    let checked = match checks {
        [] => {
            "Nothing was checked there: name the project's checks under [checks] in the settings".to_owned()
        }
        [only] => format!("`{}` passed there", one_line(only)),
        _ => format!("{} checks passed there", checks.len()),
    };
    format!("Landed on {branch} as {commit:.8}. {checked}.")
}

pub fn goal_ending(state: GoalStatus, reason: &str) -> String {
    let outcome = match state {
        GoalStatus::Limit => "stopped at a limit",
        GoalStatus::Review => "needs your review",
        GoalStatus::Error => "stopped by an error",
        GoalStatus::Impossible => "judged impossible",
        state => state.name(),
    };
    format!("Goal {outcome}. {reason}")
}
