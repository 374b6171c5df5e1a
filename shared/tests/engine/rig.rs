//! A session in virtual time, with a host that only takes notes.

use crate::machine::{Journal, Machine};
use fleetsh_shared::{
    format::{
        Record, Row,
        delivery::Report,
        journal::{self, Writer},
    },
    model::{Abilities, AgentEvent, Event, Exit, Failure, FailureClass, GoalStatus, Span, Time, TurnEnd},
    session::{DeliveryJob, Effect, Input, Job, JobId, Policy, Session, Spec, Step},
    verify::{Inspection, JobResult, Probe},
};

pub struct Rig {
    pub session: Session,
    pub machine: Machine,
    pub now: Time,
    pub records: Vec<Record>,
    pub journal: Journal,
    writer: Writer,
    /// What every look at the files finds.
    pub inspection: Inspection,
    /// With the seconds since the start.
    pub prompts: Vec<(u64, String)>,
    pub effects: Vec<Effect>,
    pub job: Option<(JobId, Job)>,
    pub in_turn: bool,
    /// Turns end as soon as they start.
    pub replies_at_once: bool,
}

pub const START: Time = Time::UNIX_EPOCH;

pub fn ran(code: i32, output: &str) -> JobResult {
    JobResult::Ran { exit: Exit::Code(code), output: output.into() }
}

pub const MET: &str = r#"{"verdict": "met"}"#;

pub fn rate_limited() -> JobResult {
    JobResult::Postponed(Failure::new(FailureClass::RateLimit, "429"))
}

pub fn judged(answer: &str) -> JobResult {
    JobResult::Judged { judge: "judge".into(), answer: answer.into() }
}

impl Rig {
    pub fn new() -> Self {
        let abilities = Abilities {
            reports_cost: true,
            shows_tools: true,
            resumes: true,
            takes_mcp: true,
            ..Abilities::default()
        };
        // Most tests leave a turn open for as long as they like.
        let policy = Policy { agent: Ok(abilities), silence_timeout: Span::days(365), ..Policy::default() };
        let machine = Machine { policy, ..Machine::default() };
        let session = Session::new(Spec::default());
        Self {
            session,
            machine,
            now: START,
            records: vec![],
            journal: Journal::default(),
            writer: Writer::default(),
            inspection: Inspection::default(),
            prompts: vec![],
            effects: vec![],
            job: None,
            in_turn: false,
            replies_at_once: false,
        }
    }

    pub fn prompt() -> Self {
        Self { replies_at_once: true, ..Self::new() }
    }

    pub fn step<T>(&mut self, act: impl FnOnce(&mut Step) -> T) -> T {
        let mut step = self.session.step(self.now, &mut self.machine);
        let value = act(&mut step);
        let effects = step.finish();
        self.store(&effects);
        for effect in effects {
            match effect {
                Effect::Record(_) => {}
                Effect::Prompt(text) => {
                    assert!(!std::mem::replace(&mut self.in_turn, true), "turns overlap");
                    self.prompts.push((Span::between(START, self.now).as_millis() / 1000, text));
                }
                Effect::Begin(id, job) => self.job = Some((id, job)),
                Effect::Cancel(_) => self.job = None,
                effect => {
                    self.in_turn &= effect != Effect::StopAgent;
                    self.effects.push(effect);
                }
            }
        }
        if matches!(self.job, Some((_, Job::Probe(Probe::Snapshot { .. } | Probe::Inspect { .. })))) {
            self.finish(JobResult::Inspected(Box::new(self.inspection.clone())));
        }
        if matches!(self.probe(), Some(Probe::Diff { .. })) {
            self.finish(ran(0, "+the diff"));
        }
        if matches!(self.job, Some((_, Job::Delivery(DeliveryJob::Measure)))) {
            self.finish(JobResult::Delivery(Box::new(Report::Done)));
        }
        if self.in_turn && self.replies_at_once {
            self.end_turn(TurnEnd::Finished);
        }
        value
    }

    fn store(&mut self, effects: &[Effect]) {
        let events = effects
            .iter()
            .filter_map(|it| if let Effect::Record(event) = it { Some(event.clone()) } else { None });
        let records = self.writer.number(events.collect(), self.now);
        let batch = self.writer.encode(&records, &(&self.session).into(), None, self.now).unwrap();
        self.journal.0.extend(batch.text.lines().map(String::from));
        self.writer.commit(batch);
        self.records.extend(records);
    }

    pub fn input(&mut self, input: Input) {
        self.step(|step| step.input(input));
    }

    #[track_caller]
    pub fn line(&mut self, line: &str) -> String {
        self.step(|step| step.line(line, None)).unwrap()
    }

    pub fn agent(&mut self, event: AgentEvent) {
        self.input(Input::Agent(event));
    }

    pub fn end_turn(&mut self, end: TurnEnd) {
        assert!(std::mem::take(&mut self.in_turn), "no turn is under way");
        self.agent(AgentEvent::TurnEnded(end));
    }

    pub fn call_tool(&mut self) {
        self.agent(AgentEvent::Did(Event::Tool {
            id: "t".into(),
            name: "Bash".into(),
            summary: "ls".into(),
            diff: None,
            parent: None,
        }));
    }

    pub fn work(&mut self) {
        self.call_tool();
        self.end_turn(TurnEnd::Finished);
    }

    pub fn fail(&mut self, class: FailureClass, resets_in: Option<Span>) {
        let resets_at = resets_in.map(|span| self.now + span);
        self.end_turn(TurnEnd::Failed(Failure { resets_at, ..Failure::new(class, "refused") }));
    }

    #[track_caller]
    pub fn finish(&mut self, result: JobResult) {
        let (id, _) = self.job.take().expect("no job is under way");
        self.input(Input::Finished(id, result));
    }

    /// Wakes the session only when it asks to be woken.
    pub fn pass(&mut self, span: Span) {
        let end = self.now + span;
        while let Some(at) = self.session.next_wake(self.now, &self.machine.policy).filter(|at| *at <= end) {
            self.now = at;
            self.input(Input::Tick);
        }
        self.now = end;
    }

    /// Keeps only the journal, and comes back after `downtime`.
    pub fn crash(&mut self, downtime: Span) {
        let (loaded, writer) = journal::load(&self.journal).unwrap();
        (self.session, self.writer) = (loaded.into(), writer);
        (self.job, self.in_turn, self.now) = (None, false, self.now + downtime);
        self.input(Input::Start);
    }

    pub fn row(&self) -> Row {
        self.session.row()
    }

    pub fn probe(&self) -> Option<&Probe> {
        if let Some((_, Job::Probe(probe))) = &self.job { Some(probe) } else { None }
    }

    pub fn goal_state(&self) -> GoalStatus {
        self.row().goal.unwrap().state
    }

    pub fn prompt_times(&self) -> Vec<u64> {
        self.prompts.iter().map(|(at, _)| *at).collect()
    }

    pub fn notices(&self) -> String {
        self.records
            .iter()
            .filter_map(|record| {
                if let Event::Notice { text } = &record.event { Some(format!("{text}\n")) } else { None }
            })
            .collect()
    }
}
