//! One loop, reminder or watcher, and how it has fared.

use super::{Cadence, Gate, LONGEST_PACE, OUTPUT_BYTES, SHORTEST_PACE, TaskSpec, cron::Cron, prompts};
use crate::{
    format::{LoopRow, checkpoint as stored},
    model::{Exit, Span, TaskId, Time, Usage, Usd},
    text::{count, fingerprint, tail},
};

/// A watcher's lines are gathered for this long before they prompt.
const WATCH_BATCH: Span = Span::seconds(1);
/// A watcher prompts no more often than this.
const WATCH_GAP: Span = Span::seconds(30);

#[derive(Debug, Clone)]
pub struct Task {
    id: TaskId,
    spec: TaskSpec,
    runs: u32,
    skips: u32,
    /// How many runs in a row have failed.
    failures: u32,
    usage: Usage,
    /// Fingerprints of the gate's last output and of the last reply.
    gate_output: Option<u64>,
    reply: Option<u64>,
    last_run: Option<Time>,
    /// What a watched command has printed since its last prompt.
    printed: String,
}

impl Task {
    pub fn new(id: TaskId, spec: TaskSpec) -> Self {
        Self {
            id,
            spec,
            runs: 0,
            skips: 0,
            failures: 0,
            usage: Usage::default(),
            gate_output: None,
            reply: None,
            last_run: None,
            printed: String::new(),
        }
    }

    pub fn id(&self) -> &TaskId {
        &self.id
    }

    pub fn spec(&self) -> &TaskSpec {
        &self.spec
    }

    pub fn runs(&self) -> u32 {
        self.runs
    }

    pub fn failures(&self) -> u32 {
        self.failures
    }

    pub fn note_result(&mut self, failure: Option<&str>) {
        self.failures = failure.map_or(0, |_| self.failures + 1);
    }

    /// A time of day that has not come yet moves with the time zone.
    pub fn follow_calendar(&mut self, now: Time, next_time: impl Fn(&Cron) -> Option<Time>) {
        if let Cadence::Calendar(cron) = &self.spec.cadence
            && !self.is_due(now)
        {
            self.spec.next_at = cron.parse().ok().and_then(|cron| next_time(&cron));
        }
    }

    pub fn is_due(&self, now: Time) -> bool {
        self.spec.next_at.is_some_and(|at| at <= now)
    }

    pub fn has_run_enough(&self) -> bool {
        self.spec.times.is_some_and(|times| self.runs >= times)
    }

    /// Takes the tick that is due. A loop stays on its first tick's grid, so that it does not drift.
    pub fn take_tick(&mut self, now: Time) {
        match self.spec.cadence {
            Cadence::Every(_) => self.drop_missed_ticks(now),
            _ => self.spec.next_at = None,
        }
    }

    pub fn drop_missed_ticks(&mut self, now: Time) {
        if let Cadence::Calendar(_) = self.spec.cadence {
            self.spec.next_at.take_if(|due| *due <= now);
        }
        if let (Cadence::Every(interval), Some(due)) = (&self.spec.cadence, self.spec.next_at)
            && due <= now
        {
            let missed = Span::between(due, now).as_millis() / interval.as_millis().max(1) + 1;
            self.spec.next_at = Some(due + interval.times(missed));
        }
    }

    /// Makes the tick that was last taken due again.
    pub fn give_back_tick(&mut self, now: Time) {
        self.spec.next_at = match self.spec.cadence {
            Cadence::Every(interval) => self.spec.next_at.map(|at| at - interval),
            _ => Some(now),
        };
    }

    /// Ticks that fell due while the run waited merge into it.
    pub fn begin_run(&mut self, now: Time) {
        self.drop_missed_ticks(now);
        self.runs += 1;
        self.last_run = Some(now);
    }

    /// Gives the wait that a self-paced loop then takes.
    pub fn skip(&mut self, now: Time) -> Option<Span> {
        self.skips += 1;
        self.drop_missed_ticks(now);
        self.pace(self.reply.unwrap_or_default(), now)
    }

    /// Whether this result of the gate lets a run start.
    pub fn passes_gate(&mut self, exit: Exit, output: &str) -> bool {
        match self.spec.gate {
            Some(Gate::OnChange(_)) => {
                let seen = fingerprint(format!("{exit}{output}"));
                self.gate_output.replace(seen) != Some(seen)
            }
            _ => exit == Exit::OK,
        }
    }

    /// Gives the next wait of a self-paced loop whose agent picked none. It doubles for as long as
    /// the fingerprint of the reply stays the same.
    pub fn pace(&mut self, reply: u64, now: Time) -> Option<Span> {
        let is_unchanged = self.reply.replace(reply) == Some(reply);
        let (Cadence::Paced(last), None) = (&self.spec.cadence, self.spec.next_at) else { return None };
        Some(self.wait(if is_unchanged { last.times(2) } else { *last }, now))
    }

    /// Sets a self-paced loop's next wait, within its bounds, and gives it.
    pub fn wait(&mut self, wanted: Span, now: Time) -> Span {
        let wait = wanted.clamp(SHORTEST_PACE, LONGEST_PACE);
        self.spec.cadence = Cadence::Paced(wait);
        self.spec.next_at = Some(now + wait);
        wait
    }

    pub fn spend(&mut self, usage: Usage) {
        self.usage += usage;
    }

    pub fn add_output(&mut self, text: &str, now: Time) {
        self.printed = tail(&(self.printed.clone() + text), OUTPUT_BYTES);
        if self.spec.next_at.is_none() && !self.printed.trim().is_empty() {
            self.spec.next_at = Some(self.last_run.map_or(now, |at| at + WATCH_GAP).max(now + WATCH_BATCH));
        }
    }

    /// A watcher's output is taken only as its run starts, so that it is fresh and is stored once.
    pub fn take_output(&mut self) -> Option<String> {
        let Cadence::Watch { command, .. } = &self.spec.cadence else { return None };
        self.spec.next_at = None;
        let printed = std::mem::take(&mut self.printed);
        (!printed.is_empty()).then(|| prompts::output_of(command, &printed))
    }

    pub fn end_watching(&mut self, exit: Exit) {
        if let Cadence::Watch { is_running, .. } = &mut self.spec.cadence {
            *is_running = false;
        }
        if !self.printed.trim().is_empty() {
            self.printed += &format!("\n(The command {exit}.)");
        }
    }

    /// Whether it is a watcher whose command has ended, with no output left to send.
    pub fn has_run_dry(&self) -> bool {
        matches!(self.spec.cadence, Cadence::Watch { is_running: false, .. }) && self.spec.next_at.is_none()
    }

    /// A reminder and a single run are for a time of day, and so stay where they are.
    pub fn rewind_clock(&mut self, by: Span) {
        if !matches!(self.spec.cadence, Cadence::Once | Cadence::Reminder) {
            for at in
                [&mut self.spec.next_at, &mut self.spec.expires, &mut self.last_run].into_iter().flatten()
            {
                *at = *at - by;
            }
        }
    }

    pub fn describe(&self, now: Time) -> String {
        let mut figures = vec![count(self.runs, "run"), count(self.skips, "skip")];
        if let (Some(_), Some(at)) = (self.spec.period(), self.spec.next_at) {
            figures.push(format!("next in {}", Span::between(now, at)));
        }
        if let Some(cost) = self.usage.cost_usd {
            figures.push(format!("{cost} so far"));
            if let Some(period) = self.spec.period() {
                let ticks_a_day = Span::days(1).as_millis() as f64 / period.as_millis() as f64;
                let per_tick = f64::from(cost) / f64::from((self.runs + self.skips).max(1));
                figures.push(format!("about {} a day", Usd::from(per_tick * ticks_a_day)));
            }
        }
        format!(
            "{}  {}\n    {}\n    {}",
            self.id,
            self.spec.title(),
            self.spec.summary(now),
            figures.join(", ")
        )
    }

    pub fn row(&self) -> LoopRow {
        LoopRow {
            id: self.id.clone(),
            line: self.spec.line.clone(),
            runs: self.runs,
            next_at: self.spec.next_at,
        }
    }

    pub fn unsent_output(&self) -> Option<stored::WatchedOutput> {
        let output =
            || stored::WatchedOutput { task: self.id.clone(), runs: self.runs, text: self.printed.clone() };
        (!self.printed.is_empty()).then(output)
    }

    /// A watcher's next time follows from its unsent output, which is stored apart.
    pub fn to_stored(&self) -> stored::Task {
        let spec = self.spec.clone();
        let is_watcher = matches!(spec.cadence, Cadence::Watch { .. });
        stored::Task {
            id: self.id.clone(),
            line: spec.line,
            cadence: spec.cadence.into(),
            gate: spec.gate.map(Into::into),
            next_at: if is_watcher { None } else { spec.next_at },
            expires: spec.expires,
            times: spec.times,
            runs: self.runs,
            skips: self.skips,
            failures: (self.failures > 0).then_some(self.failures),
            usage: self.usage,
            gate_output: self.gate_output,
            reply: self.reply,
            last_run: self.last_run,
        }
    }

    pub fn from_stored(stored: stored::Task, watched: &stored::Watched, written_at: Time) -> Self {
        let unsent = watched.outputs.iter().find(|it| it.task == stored.id && it.runs == stored.runs);
        let mut task = Self {
            id: stored.id,
            spec: TaskSpec {
                line: stored.line,
                cadence: stored.cadence.into(),
                gate: stored.gate.map(Into::into),
                next_at: stored.next_at,
                expires: stored.expires,
                times: stored.times,
            },
            runs: stored.runs,
            skips: stored.skips,
            failures: stored.failures.unwrap_or(0),
            usage: stored.usage,
            gate_output: stored.gate_output,
            reply: stored.reply,
            last_run: stored.last_run,
            printed: String::new(),
        };
        if let Some(unsent) = unsent {
            task.add_output(&unsent.text, written_at);
        }
        task
    }
}
