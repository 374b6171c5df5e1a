//! What a session says about itself.

use super::{Action, Effect, HoldKind, Outcome, Phase, Session, Stage, Step};
use crate::{
    Time,
    event::Origin,
    goal::{self, GoalState, check_name},
    request::RequestKind,
    row::{GoalRow, LoopRow, Peek, RequestRow, Row, Status, exit_code},
    schedule::Cadence,
    text::{count, head, last_lines, one_line},
};

struct Standing {
    status: Status,
    detail: String,
    exit_code: Option<u8>,
    wakes_at: Option<Time>,
}

fn running(detail: impl Into<String>) -> Standing {
    Standing { status: Status::Running, detail: detail.into(), exit_code: None, wakes_at: None }
}

fn waiting(detail: impl Into<String>, wakes_at: Option<Time>) -> Standing {
    Standing { status: Status::Waiting, wakes_at, ..running(detail) }
}

fn at_rest(status: Status, detail: impl Into<String>, exit_code: u8) -> Standing {
    Standing { status, exit_code: Some(exit_code), ..running(detail) }
}

impl Session {
    /// Whether it would do something more if left alone.
    pub fn is_pending(&self) -> bool {
        let is_queued = self.inbox.len() > 0
            || !self.followups.is_empty()
            || !self.tasks.is_empty()
            || !self.requests.is_empty();
        !self.stopped
            && (self.phase != Phase::Idle
                || is_queued
                || self.has_active_goal()
                || self.has_background_work())
    }

    pub fn needs_host(&self) -> bool {
        !self.live.dormant && (self.is_pending() || self.live.agent_awake)
    }

    pub fn runs_users_program(&self) -> bool {
        matches!(&self.phase, Phase::Turn(turn) if turn.job.is_some() && turn.work.origin == Origin::User)
    }

    pub fn is_dormant(&self) -> bool {
        self.live.dormant
    }

    fn standing(&self) -> Standing {
        match (&self.outcome, self.request(), &self.live.needs_person) {
            (Outcome::Failed(cause), ..) if self.stopped => at_rest(Status::Failed, cause, exit_code::ERROR),
            _ if self.stopped => at_rest(Status::Stopped, "stopped", exit_code::INTERRUPTED),
            (_, Some(request), _) => {
                let kind = if request.kind == RequestKind::Question { "question" } else { "approve?" };
                at_rest(Status::Blocked, format!("{kind} {}", request.title), exit_code::NEEDS_PERSON)
            }
            (_, _, Some(why)) => at_rest(Status::Blocked, why, exit_code::NEEDS_PERSON),
            _ => self.activity().or_else(|| self.goal_standing()).unwrap_or_else(|| self.rest()),
        }
    }

    fn activity(&self) -> Option<Standing> {
        Some(match &self.phase {
            Phase::Turn(turn) => match (&turn.work.action, &self.live.retrying) {
                (Action::Shell(command), _) => running(format!("$ {command}")),
                (Action::Native, _) => running("on its own screen"),
                _ if turn.give_up_at.is_some() => running("interrupting"),
                (_, Some(why)) => waiting(why, None),
                _ => running(if let Origin::Task(id) = &turn.work.origin {
                    format!("running {id}")
                } else {
                    "working".to_owned()
                }),
            },
            Phase::Job { stage, .. } => running(match stage {
                Stage::Prepare => "preparing".to_owned(),
                Stage::Inspect => "guards".to_owned(),
                Stage::Check(index) => {
                    format!("check: {}", check_name(self.goal.as_ref()?.terms.checks.get(*index)?))
                }
                Stage::Judge { .. } => "judging".to_owned(),
                Stage::Hook { .. } => "Stop hook".to_owned(),
                Stage::Gate { task } => format!("gate of {task}"),
                Stage::Draft => "drafting".to_owned(),
            }),
            Phase::Idle => match self.hold()? {
                hold if hold.kind == HoldKind::Budget => {
                    at_rest(Status::Blocked, &hold.why, exit_code::LIMIT)
                }
                hold => waiting(&hold.why, (hold.kind == HoldKind::RateLimit).then_some(hold.until)),
            },
        })
    }

    fn goal_standing(&self) -> Option<Standing> {
        let goal = self.goal.as_ref()?;
        match (goal.state, &goal.step) {
            (GoalState::Active, goal::Step::Work { not_before: Some(at) }) => {
                Some(waiting("the judge said to wait", Some(*at)))
            }
            (GoalState::Active, _) => Some(waiting("background work", None)),
            (state, _) => Some(at_rest(Status::Blocked, state.name(), state.blocking_code()?)),
        }
    }

    fn rest(&self) -> Standing {
        let next = self
            .tasks
            .iter()
            .filter(|task| task.next_at.is_some())
            .min_by_key(|task| task.next_at)
            .or(self.tasks.first());
        match (&self.outcome, next) {
            (Outcome::Limit(why), _) => at_rest(Status::Blocked, format!("limit: {why}"), exit_code::LIMIT),
            (outcome, Some(task)) => {
                let kind = match task.cadence {
                    Cadence::Reminder => "reminder",
                    Cadence::Watch { .. } => "watching",
                    Cadence::Once => "task",
                    _ => "loop",
                };
                let failure = if let Outcome::Failed(cause) = outcome {
                    format!(", last run: {cause}")
                } else {
                    String::new()
                };
                waiting(format!("{kind} {}{failure}", task.id), task.next_at)
            }
            (Outcome::Failed(cause), _) => at_rest(Status::Failed, cause, exit_code::ERROR),
            (Outcome::Achieved, _) => at_rest(Status::Done, "achieved", exit_code::OK),
            _ if self.has_background_work() => waiting("background work", None),
            (Outcome::Interrupted, _) => at_rest(Status::Stopped, "stopped", exit_code::INTERRUPTED),
            (Outcome::Replied, _) => at_rest(Status::Done, "replied", exit_code::OK),
            (Outcome::Exited, _) => at_rest(Status::Done, "exited", exit_code::OK),
            (Outcome::Ended(how), _) => at_rest(Status::Done, how, exit_code::OK),
            (Outcome::Nothing, _) => at_rest(Status::Done, "idle", exit_code::OK),
        }
    }

    pub fn row(&self) -> Row {
        let Standing { status, detail, exit_code, wakes_at } = self.standing();
        let spec = &self.spec;
        let goal = self.goal.as_ref().map(|goal| GoalRow {
            condition: goal.terms.condition.clone(),
            state: goal.state,
            checks: goal.terms.checks.clone(),
            turns: goal.turns,
            max_turns: goal.max_turns(),
            reason: goal.reason.clone(),
            clock_from: goal.clock_from(),
        });
        let loop_row = |task: &crate::schedule::Task| LoopRow {
            id: task.id.clone(),
            line: task.line.clone(),
            runs: task.runs,
            next_at: task.next_at,
        };
        let request = self.request().map(|request| RequestRow {
            id: request.id.clone(),
            kind: request.kind,
            title: request.title.clone(),
        });
        Row {
            id: spec.id.clone(),
            name: spec.name.clone(),
            agent: spec.agent.clone().unwrap_or_else(|| "shell".to_owned()),
            cwd: spec.cwd.clone(),
            status,
            detail: head(&one_line(&head(&detail, 1000)), 300),
            background: spec.background,
            last_response: crate::text::plain(&self.last_response),
            last_activity: self.live.last_activity,
            goal,
            loops: self.tasks.iter().map(loop_row).collect(),
            usage: self.usage,
            exit_code,
            created: spec.created,
            status_since: self.announced.1,
            wakes_at,
            pending: self.is_pending(),
            queued: self.inbox.len(),
            request,
            inferred: self.live.inferred,
            mode: spec.options.mode,
            model: spec.options.model.clone(),
            checkout: spec.worktree.as_ref().map(|worktree| worktree.launched_in.clone()),
            ..Row::default()
        }
    }

    pub fn peek(&self) -> Peek {
        let transcript = self.live.evidence.transcript();
        let readable = |line: &str| {
            let marks = [
                ("[worker] ", ""),
                ("[output] ", ""),
                ("[user] ", "› "),
                ("[tool] ", "• "),
                ("[tool output] ", "  "),
            ];
            marks
                .iter()
                .find_map(|(mark, shown)| Some(format!("{shown}{}", line.strip_prefix(mark)?)))
                .unwrap_or_else(|| line.to_owned())
        };
        Peek {
            tail: last_lines(transcript, 40).into_iter().map(readable).collect(),
            checks: self.goal.as_ref().map(|goal| goal.results.clone()).unwrap_or_default(),
            request: self.request().cloned(),
        }
    }

    pub fn describe_usage(&self) -> String {
        let judge = if self.judge_usage == Default::default() {
            String::new()
        } else {
            format!("\nOf that, judges: {}", self.judge_usage)
        };
        format!("This session: {}, {}{judge}", count(self.turns, "turn"), self.usage)
    }
}

impl Step<'_> {
    /// Notifies once for each arrival at a status that the user would want to know of.
    pub(super) fn announce(&mut self) {
        let standing = self.session.standing();
        if self.session.live.dormant || standing.status == self.session.announced.0 {
            return;
        }
        let was_at_work = self.session.announced.0.is_at_work();
        self.session.announced = (standing.status, self.now);
        let is_users_doing = matches!(
            &*standing.detail,
            "paused" | "goal cleared" | "idle" | "nothing is scheduled" | "reminded"
        );
        if matches!(standing.status, Status::Blocked | Status::Failed | Status::Done)
            && was_at_work
            && !is_users_doing
        {
            self.effects.push(Effect::Notify(format!(
                "{}: {}",
                standing.status.name(),
                head(&one_line(&standing.detail), 200)
            )));
        }
    }
}
