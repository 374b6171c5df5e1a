//! A session's events as lines to read.

mod markdown;

use fleetsh_shared::{
    format::wire::FromHost,
    model::{Answer, Event, Exit, GoalStatus, Origin, Rerun, Ruling, TurnEnd},
    text::{fit, last_lines, one_line, plain, tail, wrap},
    verify::check_name,
    view::{
        paint::{Palette, Tone, diff_tone, paint},
        peek::request_lines,
    },
};
use markdown::Markdown;

const TOOL_OUTPUT_LINES: usize = 3;
const CHECK_OUTPUT_LINES: usize = 6;
const DIFF_LINES: usize = 30;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Detail {
    #[default]
    Brief,
    /// Tools' output and fleetsh's own prompts are shown whole.
    Full,
}

#[derive(Debug, Default)]
pub struct Transcript {
    pub palette: Option<Palette>,
    pub width: usize,
    detail: Detail,
    /// The program's output has been seen already, on its own screen.
    pub saw_screen: bool,
    markdown: Markdown,
    /// The reply so far, and how much of it is in lines already given out.
    streamed: (String, usize),
    printed: String,
}

impl Transcript {
    pub fn new(palette: Option<Palette>, width: usize, detail: Detail) -> Self {
        Self { palette, width, detail, ..Self::default() }
    }

    fn is_full(&self) -> bool {
        self.detail == Detail::Full
    }

    /// Wrapped, with later lines under the text and not under the mark.
    pub fn note(&self, tone: Tone, mark: &str, text: &str) -> Vec<String> {
        let indent = " ".repeat(mark.chars().count());
        let lines = wrap(plain(text).trim_end(), self.width.saturating_sub(indent.len()));
        let marks = [mark].into_iter().chain(std::iter::repeat(indent.as_str()));
        lines
            .iter()
            .zip(marks)
            .map(|(line, mark)| paint(self.palette, tone, &format!("{mark}{line}")))
            .collect()
    }

    fn excerpt(&self, output: &str, lines: usize) -> Vec<String> {
        let output = plain(output);
        let shown = last_lines(&output, if self.is_full() { usize::MAX } else { lines });
        let cut = |line: &str| {
            if self.is_full() { line.to_owned() } else { fit(line, self.width.saturating_sub(4)) }
        };
        shown.iter().map(|line| paint(self.palette, Tone::Faint, &format!("  │ {}", cut(line)))).collect()
    }

    pub fn show(&mut self, message: &FromHost) -> Vec<String> {
        match message {
            FromHost::Record { record } => self.event(&record.event),
            FromHost::Delta { text } => self.stream(text),
            FromHost::Printed { text } if !self.saw_screen => {
                self.printed = tail(&(self.printed.clone() + text), 64 << 10);
                plain(text).lines().map(str::to_owned).collect()
            }
            _ => Vec::new(),
        }
    }

    fn stream(&mut self, text: &str) -> Vec<String> {
        let (reply, shown) = &mut self.streamed;
        *reply += text;
        let Some(end) = text.rfind('\n').map(|at| reply.len() - text.len() + at + 1) else {
            return Vec::new();
        };
        let whole = &reply[std::mem::replace(shown, end)..end];
        whole.lines().flat_map(|line| self.markdown.line(line, self.palette, self.width)).collect()
    }

    /// The line that is still arriving.
    pub fn preview(&self) -> Vec<String> {
        match tail(&self.streamed.0[self.streamed.1..], 4000) {
            partial if partial.is_empty() => Vec::new(),
            partial => self.markdown.clone().line(&partial, self.palette, self.width),
        }
    }

    fn finish_reply(&mut self, whole: &str) -> Vec<String> {
        let (reply, shown) = std::mem::take(&mut self.streamed);
        let rest = whole.strip_prefix(&reply[..shown]).unwrap_or(if whole.trim() == reply[..shown].trim() {
            ""
        } else {
            whole
        });
        let lines =
            rest.lines().flat_map(|line| self.markdown.line(line, self.palette, self.width)).collect();
        self.markdown = Markdown::default();
        lines
    }

    /// What was not streamed: all of it, or a last line with no newline.
    fn finish_output(&mut self, output: &str) -> Vec<String> {
        let (printed, output) = (std::mem::take(&mut self.printed), plain(output));
        match output.lines().last() {
            _ if self.saw_screen => Vec::new(),
            _ if printed.trim().is_empty() => output.lines().map(str::to_owned).collect(),
            Some(last) if !one_line(&printed).ends_with(&one_line(last)) => vec![last.to_owned()],
            _ => Vec::new(),
        }
    }

    fn prompt(&self, text: &str, origin: &Origin) -> Vec<String> {
        match origin {
            Origin::User => self.note(Tone::Strong, "› ", text),
            _ if self.is_full() => self.note(Tone::Faint, "› ", text),
            Origin::Task(id) => self.note(
                Tone::Faint,
                "↻ ",
                &fit(
                    &format!("{id}: {}", text.lines().next().unwrap_or_default()),
                    self.width.saturating_sub(2),
                ),
            ),
            Origin::Continuation => self.note(Tone::Faint, "↻ ", "Continuing the turn."),
            _ => Vec::new(),
        }
    }

    pub fn event(&mut self, event: &Event) -> Vec<String> {
        match event {
            Event::Prompt { text, origin } => self.prompt(text, origin),
            Event::Shell { command, origin } => self.prompt(&format!("!{command}"), origin),
            Event::Text { text } => self.finish_reply(text),
            Event::Output { text } => self.finish_output(text),
            Event::Tool { name, summary, diff, .. } => {
                self.tool(name, summary, diff.as_deref().unwrap_or_default())
            }
            Event::ToolEnded { failed, exit_code, output, .. } => {
                let mut lines = self.excerpt(
                    output
                        .strip_prefix("Exit code ")
                        .and_then(|rest| rest.split_once('\n'))
                        .map_or(output, |(_, rest)| rest),
                    TOOL_OUTPUT_LINES,
                );
                let how = exit_code.map_or("failed".to_owned(), |code| Exit::Code(code).to_string());
                lines.extend(failed.then(|| paint(self.palette, Tone::Bad, &format!("  ✗ {how}"))));
                lines
            }
            Event::Plan { steps } => steps
                .iter()
                .flat_map(|step| self.note(Tone::Faint, if step.done { "  ✓ " } else { "  ☐ " }, &step.text))
                .collect(),
            Event::Request { request } => request_lines(request, self.width)
                .iter()
                .map(|line| line.paint(self.palette, self.width))
                .collect(),
            Event::Answered { answer: Answer::Approve, .. } => self.note(Tone::Good, "  ✓ ", "approved"),
            Event::Answered { answer: Answer::Deny, .. } => self.note(Tone::Bad, "  ✗ ", "denied"),
            Event::Answered { answer: Answer::Text(text), .. } => self.note(Tone::Strong, "  › ", text),
            Event::TurnEnded { end } => self.turn_end(end),
            Event::GoalSet { condition, understood } => {
                let details = understood.iter().flat_map(|line| self.note(Tone::Faint, "  ", line));
                self.note(Tone::Busy, "◎ ", &format!("Goal: {condition}"))
                    .into_iter()
                    .chain(details)
                    .collect()
            }
            Event::GoalTurn { turn, max_turns } => {
                [vec![String::new()], self.note(Tone::Faint, "◎ ", &format!("Turn {turn} of {max_turns}"))]
                    .concat()
            }
            Event::Check { check } if check.passed() => {
                self.note(Tone::Good, "✓ ", &format!("check: {}", check_name(&check.command)))
            }
            Event::Check { check } => [
                self.note(
                    Tone::Bad,
                    "✗ ",
                    &format!("check: {} {}", check_name(&check.command), check.outcome()),
                ),
                self.excerpt(&check.output, CHECK_OUTPUT_LINES),
            ]
            .concat(),
            Event::Rerun { rerun: rerun @ Rerun::Failed(check) } => [
                self.note(Tone::Bad, "✗ ", &rerun.to_string()),
                self.excerpt(&check.output, CHECK_OUTPUT_LINES),
            ]
            .concat(),
            Event::Rerun { rerun: rerun @ Rerun::Passed } => self.note(Tone::Good, "✓ ", &rerun.to_string()),
            Event::Rerun { rerun } => self.note(Tone::Urgent, "! ", &rerun.to_string()),
            Event::Verdict { verdict } => match verdict.ruling {
                Ruling::Met => self.note(Tone::Good, "✓ ", &format!("judge: met, says {}", verdict.judge)),
                Ruling::Impossible => self.note(Tone::Bad, "✗ ", "judge: impossible"),
                Ruling::NotMet => self.note(Tone::Bad, "✗ ", &format!("judge: not met. {}", verdict.reason)),
                Ruling::Wait(wait) => {
                    self.note(Tone::Busy, "… ", &format!("judge: wait {wait}. {}", verdict.reason))
                }
            },
            Event::GoalEnded { state, reason } => {
                let tone = match state {
                    GoalStatus::Achieved => Tone::Good,
                    GoalStatus::Cleared => Tone::Faint,
                    _ => Tone::Urgent,
                };
                self.note(tone, "◎ ", &goal_ending(*state, reason))
            }
            Event::Landed { branch, commit, checks } => {
                self.note(Tone::Good, "✓ ", &landing(branch, commit, checks))
            }
            Event::LeftOut { text } => self.note(Tone::Urgent, "! ", text),
            Event::Draft { line } => self.note(Tone::Faint, "", &format!("Drafted, and not started: {line}")),
            Event::Reminder { text } => self.note(Tone::Urgent, "! ", &format!("Reminder: {text}")),
            Event::Notice { text } => self.note(Tone::Faint, "", text),
            Event::Error { text } => self.note(Tone::Bad, "✗ ", text),
            Event::Queued { .. } | Event::Sent { .. } | Event::ShellEnded { .. } | Event::Unknown => {
                Vec::new()
            }
        }
    }

    fn tool(&self, name: &str, summary: &str, diff: &str) -> Vec<String> {
        let (name, diff) = (one_line(name), plain(diff));
        let summary = if self.is_full() {
            plain(summary)
        } else {
            fit(&one_line(summary), self.width.saturating_sub(name.len() + 3))
        };
        let mut lines = vec![format!("• {} {summary}", paint(self.palette, Tone::Strong, &name))];
        let (changes, most): (Vec<&str>, _) =
            (diff.lines().skip(1).collect(), if self.is_full() { usize::MAX } else { DIFF_LINES });
        lines.extend(
            changes.iter().take(most).map(|line| format!("  {}", paint(self.palette, diff_tone(line), line))),
        );
        lines.extend(
            (changes.len() > most).then(|| {
                paint(self.palette, Tone::Faint, &format!("  … {} more lines", changes.len() - most))
            }),
        );
        lines
    }

    fn turn_end(&mut self, end: &TurnEnd) -> Vec<String> {
        let mut lines = self.finish_reply(&self.streamed.0.clone());
        self.saw_screen = false;
        self.printed.clear();
        lines.extend(match end {
            TurnEnd::Interrupted => self.note(Tone::Faint, "", "Interrupted."),
            TurnEnd::CutOff(cause) => self.note(Tone::Bad, "✗ ", &format!("The turn was cut off: {cause}")),
            TurnEnd::Exited(exit) if *exit != Exit::OK => self.note(Tone::Bad, "✗ ", &exit.to_string()),
            _ => Vec::new(),
        });
        lines
    }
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
