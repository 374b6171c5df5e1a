//! Work that happens later: a session's loops, reminders and watchers, and cron schedules.

pub mod cron;
pub mod order;
pub mod remind;

use crate::{
    Time,
    span::Span,
    text::{count, head, one_line},
    usage::{Usage, Usd},
};
use serde::{Deserialize, Serialize};

pub const MAX_TASKS: usize = 50;
pub const DEFAULT_LIFE: Span = Span::days(7);
pub const SHORTEST_PACE: Span = Span::minutes(1);
pub const LONGEST_PACE: Span = Span::minutes(60);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cadence {
    Every(Span),
    /// The agent picks each wait; this is the last one.
    Paced(Span),
    /// Runs its line once.
    Once,
    /// Shows its line to the user, and runs nothing.
    Reminder,
    Watch {
        command: String,
        running: bool,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gate {
    If(String),
    OnChange(String),
}

impl Gate {
    pub fn command(&self) -> &str {
        let (Self::If(command) | Self::OnChange(command)) = self;
        command
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: String,
    /// Empty for the maintenance prompt, which is read anew at each run.
    pub line: String,
    pub cadence: Cadence,
    pub gate: Option<Gate>,
    pub next_at: Option<Time>,
    pub expires: Option<Time>,
    pub times: Option<u32>,
    pub runs: u32,
    pub skips: u32,
    pub usage: Usage,
    /// Fingerprints of the gate's output and of the last reply.
    pub(crate) gate_output: Option<u64>,
    pub(crate) reply: Option<u64>,
    /// What a watched command has printed since its last prompt.
    pub(crate) printed: String,
    pub(crate) last_run: Option<Time>,
}

impl Task {
    pub fn new(line: &str, cadence: Cadence, next_at: Option<Time>, expires: Option<Time>) -> Self {
        Self {
            id: String::new(),
            line: line.to_owned(),
            cadence,
            gate: None,
            next_at,
            expires,
            times: None,
            runs: 0,
            skips: 0,
            usage: Usage::default(),
            gate_output: None,
            reply: None,
            printed: String::new(),
            last_run: None,
        }
    }

    pub fn is_loop(&self) -> bool {
        matches!(self.cadence, Cadence::Every(_) | Cadence::Paced(_))
    }

    pub fn is_due(&self, now: Time) -> bool {
        self.next_at.is_some_and(|at| at <= now)
    }

    /// Moves past every tick up to `now`, staying on the first tick's grid so that nothing drifts.
    pub(crate) fn pass(&mut self, now: Time) {
        self.next_at = match (&self.cadence, self.next_at) {
            (Cadence::Every(interval), Some(due)) if due <= now => Some(
                due + interval.times(Span::between(due, now).as_millis() / interval.as_millis().max(1) + 1),
            ),
            (Cadence::Every(_), later) => later,
            _ => None,
        };
    }

    /// After the clock is set back, no loop waits longer than its own period.
    pub(crate) fn follow_clock(&mut self, now: Time) {
        if let (Cadence::Every(period) | Cadence::Paced(period), Some(at)) = (&self.cadence, self.next_at)
            && self.runs + self.skips > 0
        {
            self.next_at = Some(at.min(now + *period));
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

    pub fn describe(&self, now: Time) -> String {
        let mut figures = vec![count(self.runs, "run"), count(self.skips, "skip")];
        figures.extend(
            self.next_at.filter(|_| self.is_loop()).map(|at| format!("next in {}", Span::between(now, at))),
        );
        if let Some(cost) = self.usage.cost_usd {
            figures.push(format!("{cost} so far"));
            if let Cadence::Every(period) | Cadence::Paced(period) = self.cadence {
                let ticks_a_day = Span::days(1).as_millis() as f64 / period.as_millis() as f64;
                let per_tick = f64::from(cost) / f64::from((self.runs + self.skips).max(1));
                figures.push(format!("about {} a day", Usd::from(per_tick * ticks_a_day)));
            }
        }
        format!("{}  {}\n    {}\n    {}", self.id, self.title(), self.summary(now), figures.join(", "))
    }
}
