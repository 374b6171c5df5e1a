//! A session in virtual time, with a host that only takes notes.

use fleetsh_shared::{
    Refusal, Time,
    agent::{Abilities, AgentEvent, Exit, TurnEnd},
    event::{Event, Record},
    goal::GoalState,
    row::Row,
    schedule::remind,
    session::{Effect, Hold, Input, Job, JobId, JobResult, Policy, Session, Step, World, spec::Spec},
    span::Span,
};

#[derive(Default)]
pub struct Machine {
    pub policy: Policy,
    pub loop_file: Option<String>,
}

impl World for Machine {
    fn policy(&self) -> &Policy {
        &self.policy
    }
    fn is_program(&self, _: &str) -> bool {
        true
    }
    fn admit(&mut self, _: bool) -> Result<(), Hold> {
        Ok(())
    }
    fn share_rate_limit(&mut self, _: Time) {}
    fn loop_file(&self) -> Result<Option<String>, String> {
        Ok(self.loop_file.clone())
    }
    fn project_files(&self) -> Vec<String> {
        Vec::new()
    }
    fn reminder<'a>(&self, argument: &'a str, now: Time) -> Result<(Time, &'a str), Refusal> {
        remind::parse(argument, &now)
    }
}

pub struct Rig {
    pub session: Session,
    pub machine: Machine,
    pub now: Time,
    pub records: Vec<Record>,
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
        let machine =
            Machine { policy: Policy { agent: Ok(abilities), ..Policy::default() }, loop_file: None };
        let session = Session::new(Spec::default());
        Self {
            session,
            machine,
            now: START,
            records: vec![],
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
        for effect in step.finish() {
            match effect {
                Effect::Record(event) => self.records.push(Record { v: 1, seq: 0, at: self.now, event }),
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
        if matches!(self.job, Some((_, Job::Prepare(_) | Job::Inspect(_)))) {
            self.finish(JobResult::Inspected { fingerprint: 0, findings: Default::default() });
        }
        if self.in_turn && self.replies_at_once {
            self.end_turn(TurnEnd::Finished);
        }
        value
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

    pub fn work(&mut self) {
        self.agent(AgentEvent::Did(Event::Tool {
            id: "t".into(),
            name: "Bash".into(),
            summary: "ls".into(),
            diff: None,
        }));
        self.end_turn(TurnEnd::Finished);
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

    /// Keeps only what a journal would, and comes back after `downtime`.
    pub fn crash(&mut self, downtime: Span) {
        let stored: Session = serde_json::from_str(&serde_json::to_string(&self.session).unwrap()).unwrap();
        self.session = stored.reopen(self.records.iter().rev().cloned());
        (self.job, self.in_turn, self.now) = (None, false, self.now + downtime);
        self.input(Input::Start);
    }

    pub fn row(&self) -> Row {
        self.session.row()
    }

    pub fn goal_state(&self) -> GoalState {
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
