//! What a task runs, and when.

use crate::{
    format::checkpoint as stored,
    model::{Span, Time},
    text::{count, head, one_line},
};

#[derive(Debug, Clone, PartialEq)]
pub enum Cadence {
    Every(Span),
    /// Five fields of Unix cron, in local time.
    Calendar(String),
    /// The agent picks each wait; this is the last one.
    Paced(Span),
    /// Runs its line once.
    Once,
    /// Shows its line to the user, and runs nothing.
    Reminder,
    Watch {
        command: String,
        is_running: bool,
    },
}

/// A command that decides whether a loop's run is worth a turn.
#[derive(Debug, Clone, PartialEq)]
pub enum Gate {
    If(String),
    OnChange(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct TaskSpec {
    /// Empty for the maintenance prompt, which is read anew at each run.
    pub line: String,
    pub cadence: Cadence,
    pub gate: Option<Gate>,
    pub next_at: Option<Time>,
    pub expires: Option<Time>,
    pub times: Option<u32>,
}

impl Gate {
    pub fn command(&self) -> &str {
        let (Self::If(command) | Self::OnChange(command)) = self;
        command
    }
}

impl TaskSpec {
    pub fn new(line: &str, cadence: Cadence, next_at: Option<Time>, expires: Option<Time>) -> Self {
        Self { line: line.to_owned(), cadence, gate: None, next_at, expires, times: None }
    }

    pub fn is_loop(&self) -> bool {
        matches!(self.cadence, Cadence::Every(_) | Cadence::Calendar(_) | Cadence::Paced(_))
    }

    /// The time between its runs, if that is known.
    pub fn period(&self) -> Option<Span> {
        match self.cadence {
            Cadence::Every(period) | Cadence::Paced(period) => Some(period),
            _ => None,
        }
    }

    pub fn title(&self) -> String {
        if self.line.is_empty() {
            "the maintenance prompt".to_owned()
        } else {
            head(&one_line(&head(&self.line, 400)), 200)
        }
    }

    pub fn summary(&self, now: Time) -> String {
        let wait = self.next_at.map(|at| Span::between(now, at)).unwrap_or_default();
        let mut parts = vec![match &self.cadence {
            Cadence::Every(interval) => format!("every {interval}"),
            Cadence::Calendar(cron) => format!("at `{cron}`, next in {}", wait.rounded()),
            Cadence::Paced(_) => "paced by the agent".to_owned(),
            Cadence::Once => format!("once, in {wait}"),
            Cadence::Reminder => format!("reminder in {wait}"),
            Cadence::Watch { command, .. } => format!("when `{command}` prints"),
        }];
        parts.extend(self.gate.iter().map(|gate| match gate {
            Gate::If(command) => format!("if `{command}` exits 0"),
            Gate::OnChange(command) => format!("when the output of `{command}` changes"),
        }));
        parts.extend(self.times.map(|times| count(times, "time")));
        match (self.expires, &self.cadence) {
            (Some(at), _) => parts.push(format!("expires in {}", Span::between(now, at).rounded())),
            (None, Cadence::Once | Cadence::Reminder) => {}
            (None, _) => parts.push("never expires".to_owned()),
        }
        parts.join(", ")
    }
}

impl From<Cadence> for stored::Cadence {
    fn from(cadence: Cadence) -> Self {
        match cadence {
            Cadence::Every(period) => Self::Every(period),
            Cadence::Calendar(cron) => Self::Calendar(cron),
            Cadence::Paced(period) => Self::Paced(period),
            Cadence::Once => Self::Once,
            Cadence::Reminder => Self::Reminder,
            Cadence::Watch { command, is_running } => Self::Watch { command, running: is_running },
        }
    }
}

impl From<stored::Cadence> for Cadence {
    fn from(cadence: stored::Cadence) -> Self {
        match cadence {
            stored::Cadence::Every(period) => Self::Every(period),
            stored::Cadence::Calendar(cron) => Self::Calendar(cron),
            stored::Cadence::Paced(period) => Self::Paced(period),
            stored::Cadence::Once => Self::Once,
            stored::Cadence::Reminder => Self::Reminder,
            stored::Cadence::Watch { command, running } => Self::Watch { command, is_running: running },
        }
    }
}

impl From<Gate> for stored::Gate {
    fn from(gate: Gate) -> Self {
        match gate {
            Gate::If(command) => Self::If(command),
            Gate::OnChange(command) => Self::OnChange(command),
        }
    }
}

impl From<stored::Gate> for Gate {
    fn from(gate: stored::Gate) -> Self {
        match gate {
            stored::Gate::If(command) => Self::If(command),
            stored::Gate::OnChange(command) => Self::OnChange(command),
        }
    }
}
