//! Opening a stored session, stopping one, and carrying on afterwards.

use super::{Effect, Phase, Session, Stage, Step};
use crate::{
    agent::TurnEnd,
    event::{Event, Record},
    goal::GoalState,
    schedule::Cadence,
};

const RECORDS_FOR_EVIDENCE: usize = 100;

impl Session {
    /// Completes a checkpoint from the records before it, reading no more of them than it needs.
    pub fn reopen(mut self, newest_first: impl Iterator<Item = Record>) -> Self {
        let mut recent = Vec::new();
        for record in newest_first {
            if let Event::Queued { number, text } = &record.event {
                self.inbox.recall(*number, text);
            }
            let unread = match &mut self.phase {
                Phase::Turn(turn) if turn.is_long && turn.long_request.is_empty() => Some(turn),
                _ => None,
            };
            let lacks_request = unread.is_some();
            if let (Some(turn), Event::Sent { text }) = (unread, &record.event) {
                turn.long_request.clone_from(text);
            }
            if recent.len() < RECORDS_FOR_EVIDENCE {
                recent.push(record);
            } else if self.inbox.is_whole() && !lacks_request {
                break;
            }
        }
        self.live.last_activity = recent.first().map_or(self.spec.created, |record| record.at);
        recent.iter().rev().for_each(|record| self.live.evidence.note(&record.event));
        self.live.dormant = true;
        self
    }

    /// Whether a host that died here may have left processes behind.
    pub fn was_busy(&self) -> bool {
        self.phase != Phase::Idle
    }
}

impl Step<'_> {
    pub(super) fn wake(&mut self) {
        if !std::mem::take(&mut self.session.live.dormant) || self.session.stopped {
            return;
        }
        self.abandon_phase(TurnEnd::CutOff("its host stopped".to_owned()));
        self.start_watchers();
    }

    /// New work for a session that the user had stopped brings back what was stopped with it.
    pub(super) fn reactivate(&mut self) {
        self.wake();
        if std::mem::take(&mut self.session.stopped) {
            self.start_watchers();
        }
    }

    fn start_watchers(&mut self) {
        for task in &self.session.tasks {
            if let Cadence::Watch { command, running: true } = &task.cadence {
                self.effects.push(Effect::Watch { task: task.id.clone(), command: command.clone() });
            }
        }
    }

    /// Ends what is under way without waiting for it. A goal's evaluation starts again from the top.
    pub(super) fn abandon_phase(&mut self, end: TurnEnd) {
        self.session.requests.clear();
        match self.session.phase.clone() {
            Phase::Idle => {}
            Phase::Turn(turn) => {
                self.effects.extend(turn.job.map(Effect::Cancel));
                self.end_turn(end);
            }
            Phase::Job { id, stage } => {
                self.effects.push(Effect::Cancel(id));
                self.session.phase = Phase::Idle;
                match stage {
                    Stage::Gate { task } => self.retry_gate(&task),
                    Stage::Hook { index, for_goal: false } if matches!(end, TurnEnd::CutOff(_)) => {
                        self.run_hook(index, false)
                    }
                    _ => {}
                }
            }
        }
    }

    pub(super) fn stop_agent(&mut self) {
        self.effects.push(Effect::StopAgent);
        let live = &mut self.session.live;
        (live.agent_awake, live.background, live.defer_until, live.needs_person) = (false, 0, None, None);
        self.drop_agents_requests();
    }

    /// An agent's helpers would otherwise spend on past a limit.
    pub(super) fn halt_background_work(&mut self) {
        if self.session.live.background > 0 {
            self.stop_agent();
            if matches!(&self.session.phase, Phase::Turn(turn) if turn.job.is_none()) {
                self.abandon_phase(TurnEnd::Interrupted);
            }
        }
    }

    pub(super) fn drop_agents_requests(&mut self) {
        let proposed = &self.session.live.proposed;
        self.session.requests.retain(|request| proposed.iter().any(|(id, _)| *id == request.id));
    }

    /// Loops and queued lines are kept, and go on when the session is next given work.
    pub(super) fn stop(&mut self) {
        let had_work = self.session.is_pending();
        self.abandon_phase(TurnEnd::Interrupted);
        if self.session.has_active_goal() {
            self.end_goal(GoalState::Paused, "The session was stopped. /goal resume continues.");
        }
        self.stop_agent();
        self.effects.extend(self.session.tasks.iter().map(|task| Effect::Unwatch { task: task.id.clone() }));
        self.effects.push(Effect::Sweep);
        self.session.live.dormant = false;
        if had_work {
            self.notice("Stopped.");
            self.session.outcome = super::Outcome::Interrupted;
        }
        self.session.stopped |= had_work;
    }

    pub(super) fn fault(&mut self, cause: String) {
        if self.session.has_active_goal() {
            self.end_goal(GoalState::Error, format!("{cause}. /goal resume continues."));
        }
        // Cut off and not interrupted, so that the turn is continued when the session is.
        self.abandon_phase(TurnEnd::CutOff(cause.clone()));
        self.stop();
        self.session.stopped = true;
        self.fail(cause);
    }
}
