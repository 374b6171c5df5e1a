//! What a session would find on its machine, kept in memory.

use fleetsh_shared::{
    fleet::{Account, BacklogHold, Fleet, FleetLimits, JoinError},
    format::{
        backlog::BacklogLimits,
        journal::{Source, leading_seq},
    },
    model::{Abilities, Plan, PlanWindow, Refusal, Time, Usd},
    session::{Candidate, Options, Policy, Spec, World},
    tasks::{cron::Cron, remind},
    verify::project::{Nowhere, Project},
};
use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    io,
    rc::Rc,
};

/// What all the sessions of a test share.
#[derive(Default)]
pub struct SharedState {
    pub limits: FleetLimits,
    pub spent_today: Usd,
    pub ledger_error: Option<String>,
    pub accounts: BTreeMap<String, Account>,
    pub is_queue_locked: bool,
    pub queue: Vec<usize>,
    pub backlog: Option<BacklogLimits>,
    /// The sessions that hold one of its jobs.
    pub jobs: BTreeSet<usize>,
}

#[derive(Default)]
pub struct Machine {
    pub policy: Policy,
    pub other_agents: BTreeMap<String, Abilities>,
    pub loop_file: Option<String>,
    pub shared: Rc<RefCell<SharedState>>,
    /// Its name in the queue.
    pub number: usize,
}

impl World for Machine {
    fn policy(&self) -> &Policy {
        &self.policy
    }
    fn fleet(&mut self) -> &mut dyn Fleet {
        self
    }
    fn candidate(&self, name: &str, _: &Options) -> Result<Candidate, Refusal> {
        let abilities = self.other_agents.get(name).ok_or_else(|| Refusal::usage("No such agent."))?;
        Ok(Candidate {
            policy: Policy {
                agent_name: name.to_owned(),
                agent: Ok(abilities.clone()),
                ..self.policy.clone()
            },
            account: self.shared.borrow().accounts.get(name).cloned().unwrap_or_default(),
        })
    }
    fn switch_agent(&mut self, spec: &Spec) {
        self.policy = self.candidate(spec.agent.as_ref().unwrap(), &spec.options).unwrap().policy;
    }
    fn project(&self) -> Box<dyn Project + '_> {
        Box::new(Nowhere)
    }
    fn loop_file(&self) -> Result<Option<String>, String> {
        Ok(self.loop_file.clone())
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

impl Fleet for Machine {
    fn limits(&mut self) -> FleetLimits {
        self.shared.borrow().limits
    }
    fn spent_today(&mut self) -> Result<Usd, String> {
        let shared = self.shared.borrow();
        shared.ledger_error.clone().map_or(Ok(shared.spent_today), Err)
    }
    fn account(&mut self) -> Account {
        self.shared.borrow().accounts.get(&self.policy.agent_name).cloned().unwrap_or_default()
    }
    fn share_plan(&mut self, windows: Vec<PlanWindow>, seen_at: Time) {
        let agent = self.policy.agent_name.clone();
        let mut shared = self.shared.borrow_mut();
        let account = shared.accounts.entry(agent.clone()).or_default();
        account.plan = Some(Plan { agent, seen_at, windows });
    }
    fn share_rate_limit(&mut self, until: Time) {
        let agent = self.policy.agent_name.clone();
        self.shared.borrow_mut().accounts.entry(agent).or_default().rate_limited_until = Some(until);
    }
    fn join_queue(&mut self) -> Result<(), JoinError> {
        let mut shared = self.shared.borrow_mut();
        if shared.is_queue_locked {
            return Err(JoinError::Contended);
        }
        shared.queue.push(self.number);
        Ok(())
    }
    fn ahead_in_queue(&self) -> usize {
        self.shared.borrow().queue.iter().position(|number| *number == self.number).expect("it has no place")
    }
    fn backlog_hold(&mut self, spent: Usd) -> Option<BacklogHold> {
        let shared = self.shared.borrow();
        shared.backlog?.hold(shared.spent_today.max(spent))
    }

    fn take_job(&mut self) -> bool {
        let mut shared = self.shared.borrow_mut();
        if shared.backlog.is_none_or(|limits| shared.jobs.len() < limits.jobs) {
            shared.jobs.insert(self.number);
        }
        shared.jobs.contains(&self.number)
    }

    fn leave_job(&mut self) {
        self.shared.borrow_mut().jobs.remove(&self.number);
    }

    fn leave_queue(&mut self) {
        self.shared.borrow_mut().queue.retain(|number| *number != self.number);
    }
}

#[derive(Default)]
pub struct Journal(pub Vec<String>);

impl Journal {
    pub fn bytes(&self) -> usize {
        self.0.iter().map(|line| line.len() + 1).sum()
    }

    pub fn checkpoints(&self) -> impl Iterator<Item = &String> {
        self.0.iter().filter(|line| line.starts_with("{\"checkpoint\":"))
    }
}

impl Source for Journal {
    fn newest_first(&self) -> impl Iterator<Item = io::Result<String>> {
        self.0.iter().rev().cloned().map(Ok)
    }
    fn find(&self, seq: u64) -> io::Result<Option<String>> {
        Ok(self.0.iter().find(|line| leading_seq(line.as_bytes()) == Some(seq)).cloned())
    }
}
