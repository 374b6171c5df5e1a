//! Which agents worked on a goal, and what each used.

use crate::{format::checkpoint as stored, model::Usage};

#[derive(Debug, Clone)]
pub struct Worker {
    pub agent: String,
    pub turns: u32,
    /// It includes the judging of its turns.
    pub usage: Usage,
}

#[derive(Debug, Clone, Default)]
pub struct Workers(Vec<Worker>);

impl Workers {
    /// In order. One that came back is there twice.
    pub fn all(&self) -> impl Iterator<Item = &Worker> {
        self.0.iter().filter(|worker| worker.turns > 0 || worker.usage.tokens() > 0)
    }

    pub fn hand_to(&mut self, agent: &str) {
        self.0.pop_if(|last| last.turns == 0 && last.usage == Usage::default());
        if self.0.last().is_none_or(|last| last.agent != agent) {
            self.0.push(Worker { agent: agent.to_owned(), turns: 0, usage: Usage::default() });
        }
    }

    pub fn latest_named(&mut self, agent: &str) -> Option<&mut Worker> {
        self.0.iter_mut().rfind(|worker| worker.agent == agent)
    }

    pub fn count_turn(&mut self) {
        self.update(|worker| worker.turns += 1);
    }

    pub fn refund_turn(&mut self) {
        self.update(|worker| worker.turns = worker.turns.saturating_sub(1));
    }

    pub fn spend(&mut self, usage: Usage) {
        self.update(|worker| worker.usage += usage);
    }

    fn update(&mut self, change: impl FnOnce(&mut Worker)) {
        if let Some(current) = self.0.last_mut() {
            change(current);
        }
    }

    pub fn to_stored(&self) -> Vec<stored::Worker> {
        self.0
            .iter()
            .cloned()
            .map(|Worker { agent, turns, usage }| stored::Worker { agent, turns, usage })
            .collect()
    }

    pub fn from_stored(stored: Vec<stored::Worker>) -> Self {
        Self(
            stored
                .into_iter()
                .map(|stored::Worker { agent, turns, usage }| Worker { agent, turns, usage })
                .collect(),
        )
    }
}
