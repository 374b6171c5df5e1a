use super::{Effect, Policy, World};
use crate::model::{Event, Time};

/// What every part is given during a step: the time, the machine, and a place for its effects.
pub struct Context<'a> {
    pub now: Time,
    pub world: &'a mut dyn World,
    effects: Vec<Effect>,
}

impl<'a> Context<'a> {
    pub fn new(now: Time, world: &'a mut dyn World) -> Self {
        Self { now, world, effects: Vec::new() }
    }

    pub fn policy(&self) -> &Policy {
        self.world.policy()
    }

    pub fn emit(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    pub fn record(&mut self, event: Event) {
        self.emit(Effect::Record(event));
    }

    pub fn notice(&mut self, text: impl Into<String>) {
        self.record(Event::Notice { text: text.into() });
    }

    /// The branch, if the work has landed in this step.
    pub fn landed_on(&self) -> Option<&str> {
        self.effects.iter().find_map(|effect| match effect {
            Effect::Record(Event::Landed { branch, .. }) => Some(branch.as_str()),
            _ => None,
        })
    }

    pub fn into_effects(self) -> Vec<Effect> {
        self.effects
    }
}
