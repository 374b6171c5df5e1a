//! Lines from the user.

use super::{Action, Effect, Outcome, Phase, Step, Work, inbox::MAX_QUEUED, spec};
use crate::{
    Refusal,
    agent::{Abilities, Mode},
    command::{self, Line, Verb},
    event::{Event, Origin},
    goal::GoalState,
    request::{Answer, RequestKind},
    schedule::remind,
};

type Said = Result<String, Refusal>;

impl Step<'_> {
    /// Gives what the line asked to see, if anything. A refused line changes nothing.
    pub fn line(&mut self, text: &str, context: Option<&str>) -> Said {
        command::check_size(text)?;
        context.map(command::check_size).transpose()?;
        let said = self.obey(&text.replace("\r\n", "\n"))?;
        if let Some(context) = context {
            self.session.context += &format!("<piped_input>\n{}\n</piped_input>\n", context.trim_end());
        }
        let spec = &mut self.session.spec;
        if let Some(name) = spec::name_from(text).filter(|_| !spec.named && said.is_empty()) {
            (spec.name, spec.named) = (name, true);
        }
        Ok(said)
    }

    pub(super) fn obey(&mut self, text: &str) -> Said {
        match Line::parse(text) {
            Line::Empty => Err(Refusal::usage("The line is empty.")),
            Line::Shell("") => Err(Refusal::usage("There is no command after the `!`.")),
            Line::Shell(command) => self.enqueue(format!("!{command}")),
            Line::Prompt(prompt) => self.prompt(prompt),
            Line::Slash(verb, argument) => self.slash(verb, argument),
        }
    }

    fn prompt(&mut self, prompt: &str) -> Said {
        if !self.session.live.dormant
            && self.session.request().is_some_and(|request| request.kind == RequestKind::Question)
        {
            return self.answer(None, Answer::Text(prompt.to_owned())).map(|()| String::new());
        }
        match remind::in_plain_line(prompt) {
            Some(argument) if self.world.reminder(&argument, self.now).is_ok() => self.remind(&argument),
            _ => {
                self.agent()?;
                self.enqueue(prompt.to_owned())
            }
        }
    }

    /// The agent's abilities, or why no agent may run here.
    pub(super) fn agent(&self) -> Result<&Abilities, Refusal> {
        let policy = self.world.policy();
        match &policy.obstacle {
            Some(obstacle) => Err(Refusal::cannot(obstacle)),
            None => policy.agent.as_ref().map_err(Refusal::cannot),
        }
    }

    fn enqueue(&mut self, text: String) -> Said {
        if self.session.inbox.len() >= MAX_QUEUED {
            return Err(Refusal::cannot(format!(
                "{MAX_QUEUED} lines are queued already. Send this one when some have run."
            )));
        }
        self.reactivate();
        if !text.starts_with('!') {
            self.try_afresh();
        }
        let number = self.session.inbox.push(text.clone());
        self.record(Event::Queued { number, text });
        Ok(String::new())
    }

    /// The user may know better than the last failure: a login mended, or another model chosen.
    pub(super) fn try_afresh(&mut self) {
        (self.session.streaks, self.session.rate_limit) = Default::default();
    }

    fn slash(&mut self, verb: Verb, argument: &str) -> Said {
        match verb {
            Verb::Goal => self.goal_order(argument),
            Verb::Loop => self.loop_order(argument),
            Verb::Remind => self.remind(argument),
            Verb::Watch => self.watch(argument),
            Verb::Bg => {
                let said = if argument.is_empty() { String::new() } else { self.line(argument, None)? };
                self.session.spec.background = true;
                Ok(said)
            }
            Verb::Native => self.native(),
            Verb::Auto => self.auto(argument),
            Verb::Mode if argument.is_empty() => self.describe_mode(),
            Verb::Mode => self.set_mode(argument.parse()?),
            Verb::Model => self.model(argument),
            Verb::Usage => Ok(self.session.describe_usage()),
            Verb::Rename => {
                (self.session.spec.name, self.session.spec.named) = (spec::checked_name(argument)?, true);
                self.said(format!("Renamed to {}.", self.session.spec.name))
            }
            Verb::Clear => self.clear(),
            Verb::Exit => {
                self.stop();
                Ok(String::new())
            }
            Verb::Help => Ok(command::table::help()),
            Verb::Agents | Verb::Resume | Verb::Diff | Verb::Schedule => {
                Err(Refusal::cannot("That command works only at the prompt."))
            }
        }
    }

    pub(super) fn said(&mut self, confirmation: impl Into<String>) -> Said {
        self.notice(confirmation);
        Ok(String::new())
    }

    fn native(&mut self) -> Said {
        if !self.agent()?.has_native_screen {
            return Err(Refusal::cannot("This agent has no screen of its own to hand the conversation to."));
        }
        if self.session.phase != Phase::Idle || self.session.has_active_goal() {
            return Err(Refusal::cannot(
                "The agent is at work. Wait for it, or press Esc, and then try /native again.",
            ));
        }
        self.reactivate();
        self.session.followups.push_front(Work { action: Action::Native, origin: Origin::User });
        Ok(String::new())
    }

    fn describe_mode(&self) -> Said {
        let modes: Vec<&str> = self.agent()?.modes.iter().map(|mode| mode.name()).collect();
        let current = self.session.spec.options.mode.map_or("the agent's own default", Mode::name);
        Ok(if modes.is_empty() {
            "This agent has no modes.".to_owned()
        } else {
            format!("Mode: {current}. It takes {}.", modes.join(", "))
        })
    }

    fn auto(&mut self, argument: &str) -> Said {
        let is_on = self.session.spec.options.mode == Some(Mode::Auto);
        match (argument.to_lowercase().as_str(), is_on) {
            ("on", _) | ("", false) => self.set_mode(Mode::Auto),
            ("off", _) | ("", true) => self.set_mode(Mode::Manual),
            _ => Err(Refusal::usage("/auto takes on, off or nothing.")),
        }
    }

    fn set_mode(&mut self, mode: Mode) -> Said {
        if !self.agent()?.modes.contains(&mode) {
            return Err(Refusal::cannot(format!(
                "This agent cannot run in {} mode. {}",
                mode.name(),
                self.describe_mode()?
            )));
        }
        self.session.spec.options.mode = Some(mode);
        self.effects.push(Effect::Configure);
        self.said(format!("Mode: {}.", mode.name()))
    }

    fn model(&mut self, model: &str) -> Said {
        if model.is_empty() {
            return Ok(format!(
                "Model: {}.",
                self.session.spec.options.model.as_deref().unwrap_or("the agent's own default")
            ));
        }
        if !self.agent()?.takes_model {
            return Err(Refusal::cannot("This agent's model cannot be set."));
        }
        if model.contains(char::is_whitespace) || model.starts_with('-') {
            return Err(Refusal::usage("/model takes one model name."));
        }
        self.session.spec.options.model = Some(model.to_owned());
        self.try_afresh();
        self.effects.push(Effect::Configure);
        self.said(format!("Model: {model}."))
    }

    /// A goal that an error stopped stays, since an overflow is mended by `/clear` and `/goal resume`.
    fn clear(&mut self) -> Said {
        self.wake();
        if self
            .session
            .goal
            .as_ref()
            .is_some_and(|goal| !goal.state.is_closed() && goal.state != GoalState::Error)
        {
            self.end_goal(GoalState::Cleared, "The conversation was cleared.");
        }
        self.abandon_phase(crate::agent::TurnEnd::Interrupted);
        self.stop_agent();
        self.session.conversation = None;
        self.session.context.clear();
        self.session.outcome = Outcome::Nothing;
        self.said("The next prompt starts a new conversation.")
    }
}
