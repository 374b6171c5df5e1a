//! Steered and queued lines, against an agent that takes them, loses them and crashes at random.

use crate::rig::{Rig, ran};
use fleetsh_shared::{
    model::{AgentEvent, Event, Span, Steering, TurnEnd},
    session::{Effect, Input, Job},
    verify::JobResult,
};
use proptest::prelude::*;

struct World {
    rig: Rig,
    steering: Steering,
    /// What the agent has been handed, and has not given to its model.
    held: Vec<(u64, String)>,
    /// The steered lines in its conversation.
    heard: Vec<(u64, String)>,
    typed: usize,
    /// How many lines had been typed, and how many turns begun, at each `Esc`.
    interrupts: Vec<(usize, usize)>,
}

impl World {
    fn new(steering: Steering) -> Self {
        let mut rig = Rig::new();
        rig.machine.policy.agent.as_mut().unwrap().steering = steering;
        rig.input(Input::Start);
        Self { rig, steering, held: Vec::new(), heard: Vec::new(), typed: 0, interrupts: Vec::new() }
    }

    /// The agent deals with what it has been sent.
    fn deliver(&mut self) {
        while !self.rig.effects.is_empty() {
            match self.rig.effects.remove(0) {
                Effect::Steer { token, text } => {
                    self.held.push((token, text));
                    if self.steering == Steering::Accepted {
                        self.rig.agent(AgentEvent::Steered(token));
                    }
                }
                Effect::Unsteer { token }
                    if self.steering == Steering::Confirmed && self.held.iter().any(|it| it.0 == token) =>
                {
                    self.held.retain(|it| it.0 != token);
                    self.rig.agent(AgentEvent::NotSteered(token));
                }
                Effect::StopAgent => self.held.clear(),
                Effect::InterruptAgent if self.rig.in_turn => {
                    self.held.clear();
                    self.rig.end_turn(TurnEnd::Interrupted);
                }
                _ => {}
            }
        }
        if let Some((_, Job::Recall(_))) = &self.rig.job {
            self.rig.finish(JobResult::Heard(self.heard.iter().map(|it| it.0).collect()));
            self.deliver();
        }
    }

    fn take_a_step(&mut self) {
        self.deliver();
        for line in std::mem::take(&mut self.held) {
            self.heard.push(line.clone());
            self.rig.agent(AgentEvent::Steered(line.0));
        }
    }

    fn act(&mut self, action: u8) {
        let line = format!("<{}>", self.typed);
        self.typed += usize::from(action < 4);
        match action {
            0..=2 => drop(self.rig.step(|step| step.steer(&line)).unwrap()),
            3 => drop(self.rig.line(&line)),
            4 => drop(self.rig.step(|step| step.take_back())),
            5 => self.deliver(),
            6 => self.take_a_step(),
            7 => {
                self.interrupts.push((self.typed, self.rig.prompts.len()));
                self.rig.input(Input::Interrupt);
            }
            8 | 9 => {
                // The model may have the line although nobody has been told.
                self.heard.extend(self.held.drain(..).filter(|_| action == 9));
                self.rig.effects.clear();
                self.rig.crash(Span::seconds(1));
            }
            _ => {
                self.take_a_step();
                if self.rig.in_turn && self.rig.effects.is_empty() {
                    self.rig.end_turn(TurnEnd::Finished);
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded(500))]
    #[test]
    fn each_line_is_either_given_once_or_taken_back(
        steering in prop::sample::select(vec![Steering::None, Steering::Accepted, Steering::Confirmed]),
        actions in prop::collection::vec(0u8..12, 0..30),
    ) {
        let mut world = World::new(steering);
        actions.iter().for_each(|action| world.act(*action));
        // Crashes in a row stop a session until it is given work.
        world.act(3);
        (0..70).for_each(|_| world.act(10));

        for (typed, turns) in &world.interrupts {
            let had_waited = |text: &str| (0..*typed).any(|number| text == format!("<{number}>"));
            prop_assert!(!world.rig.prompts[*turns..].iter().any(|(_, text)| had_waited(text)), "Esc ran a line");
        }
        for line in (0..world.typed).map(|number| format!("<{number}>")) {
            let given = world.heard.iter().chain(&world.rig.prompts).filter(|(_, text)| *text == line).count();
            let taken_back = world.rig.records.iter().filter(|it| it.event == Event::TakenBack { text: line.clone() }).count();
            prop_assert_eq!(given + taken_back, 1, "{} was given {} times", line, given);
        }
    }
}

#[test]
fn lines_that_follow_a_new_goal_steer_its_first_turn_in_order() {
    for is_cut_off in [false, true] {
        let mut world = World::new(Steering::Confirmed);
        for line in ["!make", "earlier", "/goal --check true the task"] {
            world.rig.line(line);
        }
        world.act(0);
        if is_cut_off {
            world.rig.crash(Span::minutes(1));
        } else {
            world.rig.finish(ran(0, ""));
        }
        world.act(0);
        world.take_a_step();
        assert_eq!(world.heard, []);
        world.rig.end_turn(TurnEnd::Finished);
        world.act(0);
        world.take_a_step();
        assert_eq!(world.heard.iter().map(|(_, line)| line).collect::<Vec<_>>(), ["<0>", "<1>", "<2>"]);
        assert!(matches!(&world.rig.prompts[..], [_, (_, goal)] if goal.contains("the task")));
    }
}

#[test]
fn a_line_that_waits_for_a_goal_gets_its_own_turn_if_the_goal_is_cleared() {
    let mut world = World::new(Steering::Confirmed);
    world.rig.line("!make");
    world.rig.line("/goal --check true the task");
    world.act(0);
    world.rig.line("/goal clear");
    world.rig.finish(ran(0, ""));
    assert!(matches!(&world.rig.prompts[..], [(_, line)] if line.starts_with("<0>")));
}

#[test]
fn a_line_does_not_pass_one_that_was_queued_while_the_new_goal_was_paused() {
    let mut world = World::new(Steering::Confirmed);
    for (line, then) in
        [("!make", None), ("/goal --check true", None), ("/goal pause", Some(0)), ("/goal resume", Some(0))]
    {
        world.rig.line(line);
        then.into_iter().for_each(|action| world.act(action));
    }
    world.rig.finish(ran(0, ""));
    (0..3).for_each(|_| world.act(10));
    assert_eq!(world.heard, []);
    assert_eq!(world.rig.prompts[1..3].iter().map(|(_, line)| line).collect::<Vec<_>>(), ["<0>", "<1>"]);
}
