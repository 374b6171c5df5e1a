//! A session with nothing behind it, for the targets that reach the engine.

use fleetsh_shared::{
    fleet::{Account, BacklogHold, Fleet, FleetLimits, JoinError},
    format::checkpoint::Checkpoint,
    model::{PlanWindow, Refusal, Span, Time, Usd},
    session::{Candidate, Options, Policy, Session, Spec, Step, World},
    tasks::{cron::Cron, remind},
    verify::project,
};

#[derive(Default)]
struct Nowhere(Policy);

impl World for Nowhere {
    fn policy(&self) -> &Policy {
        &self.0
    }
    fn candidate(&self, name: &str, _: &Options) -> Result<Candidate, Refusal> {
        let policy = Policy { agent_name: name.to_owned(), ..Policy::default() };
        Ok(Candidate { policy, account: Account::default() })
    }
    fn switch_agent(&mut self, spec: &Spec) {
        self.0.agent_name = spec.agent.clone().unwrap_or_default();
    }
    fn project(&self) -> Box<dyn project::Project + '_> {
        Box::new(project::Nowhere)
    }
    fn fleet(&mut self) -> &mut dyn Fleet {
        self
    }
    fn loop_file(&self) -> Result<Option<String>, String> {
        Ok(None)
    }
    fn project_files(&self) -> Vec<String> {
        Vec::new()
    }
    fn reminder<'a>(&self, argument: &'a str, now: Time) -> Result<(Time, &'a str), Refusal> {
        remind::parse(argument, &now)
    }
    fn next_time(&self, cron: &Cron, now: Time) -> Option<Time> {
        cron.next_after(&now)
    }
    fn local_time(&self, at: Time) -> chrono::NaiveDateTime {
        at.naive_utc()
    }
}

impl Fleet for Nowhere {
    fn limits(&mut self) -> FleetLimits {
        FleetLimits::default()
    }
    fn spent_today(&mut self) -> Result<Usd, String> {
        Ok(Usd::default())
    }
    fn account(&mut self) -> Account {
        Account::default()
    }
    fn share_plan(&mut self, _: Vec<PlanWindow>, _: Time) {}
    fn share_rate_limit(&mut self, _: Time) {}
    fn join_queue(&mut self) -> Result<(), JoinError> {
        Ok(())
    }
    fn ahead_in_queue(&self) -> usize {
        0
    }
    fn leave_queue(&mut self) {}
    fn backlog_hold(&mut self, _: Usd) -> Option<BacklogHold> {
        None
    }
    fn take_job(&mut self) -> bool {
        true
    }
    fn leave_job(&mut self) {}
}

/// Takes a step for each line, a minute apart. After each, the session must be fit to store and open.
pub fn for_each_line(text: &str, act: impl Fn(&mut Step, &str)) {
    let (mut session, mut world, mut now) = (Session::default(), Nowhere::default(), Time::default());
    for line in text.lines().take(20) {
        now = now + Span::minutes(1);
        let mut step = session.step(now, &mut world);
        act(&mut step, line);
        step.finish();
        assert!(!session.row().detail.contains(char::is_control));
        serde_json::from_str::<Checkpoint>(&serde_json::to_string(&Checkpoint::from(&session)).unwrap())
            .unwrap();
    }
}
