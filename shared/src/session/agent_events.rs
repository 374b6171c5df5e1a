//! What the agent reports while it works.

use super::{Action, Effect, Phase, Stage, Step, Turn, Work};
use crate::{
    agent::{AgentEvent, TurnEnd},
    event::{Event, Origin},
    span::Span,
    text::{fingerprint, head},
    usage::Usage,
};

/// An agent answers the end of its background work with a turn of its own, a moment later.
const BACKGROUND_SETTLE: Span = Span::seconds(2);

impl Step<'_> {
    pub(super) fn on_agent(&mut self, event: AgentEvent) {
        let in_turn = matches!(&self.session.phase, Phase::Turn(turn) if turn.job.is_none());
        let live = &mut self.session.live;
        (live.agent_awake, live.agent_active_at) = (true, self.now);
        match event {
            AgentEvent::Conversation(id) => {
                if self.session.conversation.replace(id) != self.session.conversation {
                    self.session.conversation_cost = Default::default();
                }
            }
            AgentEvent::TurnStarted => self.adopt_turn(),
            AgentEvent::Did(event) => self.on_activity(event),
            AgentEvent::Request(request) => self.session.requests.push(request),
            AgentEvent::RequestWithdrawn(id) => self.session.requests.retain(|request| request.id != id),
            AgentEvent::Spent(usage) => self.spend(usage, false),
            AgentEvent::Background(count) => {
                live.background = count;
                if count == 0 && live.defer_until.is_some() {
                    live.defer_until = Some(self.now + BACKGROUND_SETTLE);
                }
            }
            AgentEvent::Retrying(why) => live.retrying = why,
            AgentEvent::NeedsPerson(why) => live.needs_person = why,
            AgentEvent::Inferred(is_inferred) => live.inferred = is_inferred,
            AgentEvent::ModeChanged(mode) => self.session.spec.options.mode = Some(mode),
            AgentEvent::TurnEnded(end) if in_turn => self.end_turn(end),
            AgentEvent::TurnEnded(_) => {}
            AgentEvent::Exited(cause) => {
                self.stop_agent();
                if in_turn {
                    self.session.streaks.cut_offs += 1;
                    self.end_turn(TurnEnd::CutOff(cause));
                }
            }
        }
    }

    /// Evaluating while the agent edits would verify nothing, so that gives way.
    fn adopt_turn(&mut self) {
        if matches!(&self.session.phase, Phase::Job { stage, .. } if *stage != Stage::Draft) {
            self.abandon_phase(TurnEnd::Interrupted);
        }
        if self.session.phase == Phase::Idle {
            self.session.phase =
                Phase::Turn(Turn::new(Work { action: Action::Prompt(String::new()), origin: Origin::Agent }));
        }
    }

    fn on_activity(&mut self, event: Event) {
        self.session.live.retrying = None;
        if let Event::Text { text } | Event::Output { text } = &event {
            self.session.last_response = head(text.trim(), 400);
        }
        match (&mut self.session.phase, &event) {
            (Phase::Turn(turn), Event::Tool { .. }) => turn.used_tools = true,
            (Phase::Turn(turn), Event::Text { text } | Event::Output { text }) => {
                turn.output = turn.output.rotate_left(1) ^ fingerprint(text)
            }
            _ => {}
        }
        self.record(event);
    }

    pub(super) fn spend(&mut self, usage: Usage, by_judge: bool) {
        self.effects.push(Effect::Spend { usage, by_judge });
        self.session.usage += usage;
        if by_judge {
            self.session.judge_usage += usage;
        } else {
            self.session.conversation_cost =
                self.session.conversation_cost + usage.cost_usd.unwrap_or_default();
        }
        let origin = match &self.session.phase {
            Phase::Turn(turn) if turn.job.is_none() => Some(turn.work.origin.clone()),
            _ => None,
        };
        let task = self
            .session
            .tasks
            .iter_mut()
            .find(|task| matches!(&origin, Some(Origin::Task(id)) if *id == task.id));
        task.into_iter().for_each(|task| task.usage += usage);
        let goal = self
            .session
            .goal
            .as_mut()
            .filter(|goal| goal.is_active() || (origin == Some(Origin::Goal) && !goal.state.is_closed()));
        let goal_is_spent = goal.is_some_and(|goal| {
            goal.usage += usage;
            goal.terms.limits.usage_spent(&goal.usage).is_some()
        });
        let session_spent = self.session_limits().usage_spent(&self.session.usage);
        let is_running = matches!(&self.session.phase, Phase::Turn(turn) if turn.job.is_none() && turn.give_up_at.is_none());
        if (is_running || self.session.live.background > 0) && (goal_is_spent || session_spent.is_some()) {
            self.halt_background_work();
            if is_running {
                self.interrupt_turn();
            }
            if let Some(spent) = session_spent.filter(|_| !self.session.has_active_goal()) {
                self.reach_session_limit(&spent);
            }
        }
    }
}
