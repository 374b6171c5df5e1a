//! A backlog's progress, for people and scripts.

use super::{Milestone, Progress, Standing, engine::MAX_HINDERED};
use crate::{
    fleet::BacklogHold,
    format::{
        Row,
        backlog::{Backlog, BacklogReport, BacklogState, Tally, TaskReport, TaskState},
    },
    model::{GoalStatus, Reason, Status, WorkState},
    text::{head, listed, one_line},
};
use std::collections::HashMap;

const MAX_DETAIL_BYTES: usize = 600;

fn state_of(standing: Standing) -> TaskState {
    match standing {
        Standing::Unstarted | Standing::Held | Standing::OutOfQuota => TaskState::Waiting,
        Standing::Starting
        | Standing::Working
        | Standing::Delivering
        | Standing::Arrived
        | Standing::Interrupted => TaskState::Running,
        Standing::Unstartable | Standing::Hindered | Standing::Failed => TaskState::Blocked,
        Standing::InPullRequest => TaskState::Pr,
        Standing::Landed { .. } => TaskState::Landed,
        Standing::Skipped => TaskState::Skipped,
        Standing::Removed => TaskState::Removed,
    }
}

fn detail_of(row: &Row) -> String {
    let stopped_goal = row.goal.as_ref().filter(|goal| goal.state.blocking_reason() == Some(row.reason));
    let work = row.work.clone().unwrap_or_default();
    match (stopped_goal.and_then(|goal| goal.reason.as_ref()), work.state) {
        (Some(reason), _) => format!("{}: {reason}", row.detail),
        _ if row.reason == Reason::Stopped
            && row.goal.as_ref().is_some_and(|goal| goal.state != GoalStatus::Achieved) =>
        {
            format!("stopped. `fleetsh send {} '/goal resume'` goes on with it", row.id)
        }
        _ if row.status != Status::Done => row.detail.clone(),
        (_, WorkState::Landed) => {
            format!("its work is on {}, and not on the backlog's branch", work.branch.unwrap_or_default())
        }
        _ if work.url.is_some() => "its pull request was closed".to_owned(),
        (_, WorkState::None) => row.detail.clone(),
        _ if row.reason == Reason::Achieved => {
            format!("achieved, and not landed. `fleetsh land {}` lands it", row.id)
        }
        _ => format!("{}, and its work is not landed", row.detail),
    }
}

impl Progress<'_> {
    pub fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        for standing in &self.standings {
            *match state_of(*standing) {
                TaskState::Waiting => &mut tally.waiting,
                TaskState::Running => &mut tally.running,
                TaskState::Blocked => &mut tally.blocked,
                TaskState::Pr => &mut tally.pr,
                TaskState::Landed => &mut tally.landed,
                TaskState::Removed => &mut tally.removed,
                TaskState::Skipped => continue,
            } += 1;
        }
        tally
    }

    fn waits_for(&self, at: usize, stuck: &HashMap<Option<&str>, Standing>) -> String {
        let names: Vec<String> = self.awaited_by(at).map(|parent| self.tasks[parent].name.clone()).collect();
        match (self.hold(), stuck.get(&self.tasks[at].agent.as_deref())) {
            _ if !names.is_empty() => format!("after {}", listed(&names, 3)),
            (Some(hold), _) => hold.to_string(),
            (_, Some(Standing::OutOfQuota)) => "its agent's plan or model".to_owned(),
            (_, Some(_)) => format!("{MAX_HINDERED} tasks of its agent need you first"),
            _ => "its turn".to_owned(),
        }
    }

    fn task_report(&self, at: usize, stuck: &HashMap<Option<&str>, Standing>) -> TaskReport {
        let (task, row) = (&self.tasks[at], self.rows.get(&at));
        let milestone = self.log.milestone(&task.session);
        let commit =
            if let Some(Milestone::Landed { commit, .. }) = milestone { commit.clone() } else { None };
        let detail = match (self.standings[at], milestone, row) {
            (Standing::Skipped, ..) => "ticked, or no longer in the list".to_owned(),
            (Standing::Removed, ..) => "its session was removed".to_owned(),
            (Standing::Starting, ..) => "starting".to_owned(),
            (Standing::Landed { .. }, ..) if commit.is_none() => "it held with no change".to_owned(),
            (Standing::Landed { .. }, ..) => "landed".to_owned(),
            (_, Some(Milestone::Unstartable(why)), _) => format!("it cannot start: {why}"),
            (_, Some(Milestone::Dropped { commit }), _) => format!(
                "it has left the branch. `git cherry-pick {commit:.8}` there and `fleetsh backlog resume` bring it back"
            ),
            (Standing::Working | Standing::OutOfQuota, _, Some(row)) if row.status == Status::Waiting => {
                format!("waiting: {}", row.detail)
            }
            (_, _, Some(row)) => detail_of(row),
            _ => self.waits_for(at, stuck),
        };
        TaskReport {
            name: task.name.clone(),
            title: task.title.clone(),
            state: state_of(self.standings[at]),
            detail: head(&one_line(&detail), MAX_DETAIL_BYTES),
            after: task.after.iter().map(|parent| self.tasks[*parent].name.clone()).collect(),
            has_started: self.log.has_started(&task.session),
            session: task.session.clone(),
            commit,
            url: row.and_then(|row| row.work.as_ref()?.url.clone()),
            cost_usd: self.log.spent_by(&task.session),
        }
    }

    pub fn report(&self, backlog: &Backlog, has_runner: bool) -> BacklogReport {
        let (counts, stuck) = (self.tally(), self.stuck_agents());
        let state = match (self.hold(), self.is_at_rest()) {
            (_, true) if counts.landed + counts.removed == counts.total() => BacklogState::Done,
            (Some(BacklogHold::Paused), _) => BacklogState::Paused,
            (_, false) if !has_runner => BacklogState::Interrupted,
            (_, false) => BacklogState::Running,
            (Some(_), _) => BacklogState::Limit,
            _ if counts.blocked == 0 && counts.pr > 0 => BacklogState::Pr,
            _ => BacklogState::Blocked,
        };
        BacklogReport {
            id: backlog.id.clone(),
            name: backlog.name.clone(),
            state,
            file: backlog.file.clone(),
            cwd: backlog.cwd.clone(),
            branch: backlog.branch.clone(),
            route: backlog.route,
            jobs: self.limits.jobs,
            cost_usd: self.log.total(),
            max_budget_usd: self.limits.budget,
            created: backlog.created,
            counts,
            tasks: (0..self.tasks.len()).map(|at| self.task_report(at, &stuck)).collect(),
        }
    }
}

impl BacklogReport {
    /// Whether every task has landed, or is in a pull request.
    pub fn is_delivered(&self) -> bool {
        self.counts.landed + self.counts.pr == self.counts.total()
    }

    /// How it stands, in a few words.
    pub fn headline(&self) -> String {
        let Tally { pr, running, waiting, blocked, removed, .. } = self.counts;
        let state = match self.state {
            BacklogState::Paused => Some("paused"),
            BacklogState::Limit => Some("budget spent"),
            BacklogState::Interrupted => Some("interrupted"),
            BacklogState::Done if removed == 0 => Some("all landed"),
            _ => None,
        };
        let needs = if blocked == 1 { "needs you" } else { "need you" };
        let running = if self.state == BacklogState::Interrupted { 0 } else { running };
        let counts = [
            (blocked, needs),
            (running, "running"),
            (pr, "in PR"),
            (waiting, "waiting"),
            (removed, "removed"),
        ];
        let counts =
            counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}"));
        state.map(str::to_owned).into_iter().chain(counts).collect::<Vec<_>>().join(", ")
    }
}
