//! Where each task stands, which start next, and what the user is told.
//!
//! It keeps no state. All of it follows from the list, the log and the sessions' rows, so a crash loses nothing.

use super::{Log, Milestone, graph};
use crate::{
    fleet::BacklogHold,
    format::{
        Row,
        backlog::{BacklogLimits, Task, Told},
    },
    model::{GoalStatus, Reason, SessionId, Status, WorkState},
};
use std::{cmp::Reverse, collections::HashMap};

/// Beyond the jobs, for work that waits to land or for a plan's reset.
pub const SPARE_WORKTREES: usize = 4;
/// When this many tasks of one agent are stuck on something other than their goals, the next would be too.
pub const MAX_HINDERED: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Unstarted,
    Unstartable,
    Starting,
    Working,
    /// Its backlog is paused, or has spent its budget.
    Held,
    OutOfQuota,
    Delivering,
    /// Its session says that it has landed, or had nothing to land. The log does not yet.
    Arrived,
    InPullRequest,
    /// Its host is gone.
    Interrupted,
    /// It needs a person for what is not its goal's fault: a request, a login, the branch.
    Hindered,
    /// Its goal or its landing has failed, or the user has stopped it or taken its work off the branch.
    Failed,
    Landed {
        is_retired: bool,
    },
    Skipped,
    Removed,
}

impl Standing {
    /// `branch` is the one that the work is for.
    pub fn of_row(row: &Row, branch: &str) -> Self {
        let work = row.work.clone().unwrap_or_default();
        let is_achieved = row.goal.as_ref().is_some_and(|goal| goal.state == GoalStatus::Achieved);
        match row.reason {
            Reason::Interrupted => Self::Interrupted,
            Reason::Backlog => Self::Held,
            Reason::RateLimit | Reason::Reserve | Reason::Outage => Self::OutOfQuota,
            Reason::PullRequest if work.state == WorkState::Pr => Self::InPullRequest,
            Reason::LandingQueue | Reason::Delivering | Reason::PullRequest => Self::Delivering,
            _ if work.state == WorkState::Landed
                && work.branch.as_deref() == Some(branch)
                && !row.delivering =>
            {
                Self::Arrived
            }
            _ if row.status.is_at_work() => Self::Working,
            _ if row.status == Status::Done && is_achieved && work.state == WorkState::None => Self::Arrived,
            Reason::Request
            | Reason::NeedsPerson
            | Reason::GoalError
            | Reason::Failed
            | Reason::LandingHeld
            | Reason::DailyBudget => Self::Hindered,
            _ => Self::Failed,
        }
    }

    fn takes_job(self) -> bool {
        matches!(self, Self::Starting | Self::Working | Self::Held | Self::Interrupted)
    }

    /// Whether it gets further with nobody's help.
    pub fn is_under_way(self) -> bool {
        matches!(
            self,
            Self::Starting
                | Self::Working
                | Self::OutOfQuota
                | Self::Delivering
                | Self::Arrived
                | Self::Interrupted
        )
    }

    pub fn needs_person(self) -> bool {
        matches!(self, Self::Unstartable | Self::Hindered | Self::Failed)
    }

    /// Whether its dependents may start.
    pub fn is_through(self) -> bool {
        matches!(self, Self::Landed { .. } | Self::Skipped)
    }
}

/// A backlog at one moment.
pub struct Progress<'a> {
    pub tasks: &'a [Task],
    pub limits: BacklogLimits,
    pub log: &'a Log,
    pub standings: Vec<Standing>,
    /// Those of the tasks that have a session and have not landed.
    pub rows: HashMap<usize, Row>,
}

/// The list's own order, except that a chain goes first once it would otherwise be the last thing left.
fn by_urgency(tasks: &[Task], mut ready: Vec<usize>, unstarted: usize, jobs: usize) -> Vec<usize> {
    let heights = graph::heights(tasks).unwrap_or_else(|_| vec![1; tasks.len()]);
    let urgency = |at: usize| if (heights[at] - 1) * jobs * 2 >= unstarted { heights[at] } else { 0 };
    ready.sort_by_key(|at| (Reverse(urgency(*at)), tasks[*at].line));
    ready
}

/// The order of the tasks that are not through, if each took as long as any other.
pub fn rounds(tasks: &[Task], mut is_through: Vec<bool>, jobs: usize) -> Vec<Vec<usize>> {
    let mut rounds = Vec::new();
    loop {
        let left: Vec<usize> = (0..tasks.len()).filter(|at| !is_through[*at]).collect();
        let ready =
            left.iter().copied().filter(|at| tasks[*at].after.iter().all(|parent| is_through[*parent]));
        let mut round = by_urgency(tasks, ready.collect(), left.len(), jobs);
        round.truncate(jobs);
        if round.is_empty() {
            return rounds;
        }
        for at in round.iter() {
            is_through[*at] = true;
        }
        rounds.push(round);
    }
}

impl<'a> Progress<'a> {
    /// `row_of` is asked only about tasks that have started and not landed.
    pub fn new(
        tasks: &'a [Task],
        branch: &str,
        limits: BacklogLimits,
        log: &'a Log,
        mut row_of: impl FnMut(&SessionId) -> Option<Row>,
    ) -> Self {
        let mut rows = HashMap::new();
        let standing = |(at, task): (usize, &Task)| {
            let standing = match log.milestone(&task.session) {
                None => Standing::Unstarted,
                Some(Milestone::Unstartable(_)) => Standing::Unstartable,
                Some(Milestone::Dropped { .. }) => Standing::Failed,
                Some(Milestone::Landed { is_retired, .. }) => {
                    return Standing::Landed { is_retired: *is_retired };
                }
                Some(Milestone::Started) => match row_of(&task.session) {
                    Some(row) => Standing::of_row(rows.entry(at).or_insert(row), branch),
                    None => Standing::Removed,
                },
            };
            let is_idle =
                standing.needs_person() || matches!(standing, Standing::Unstarted | Standing::Removed);
            if task.is_skipped && is_idle { Standing::Skipped } else { standing }
        };
        let standings = tasks.iter().enumerate().map(standing).collect();
        Self { tasks, limits, log, standings, rows }
    }

    pub fn hold(&self) -> Option<BacklogHold> {
        self.limits.hold(self.log.total().unwrap_or_default())
    }

    pub fn with_standing(&self, holds: impl Fn(Standing) -> bool) -> impl Iterator<Item = usize> {
        (0..self.tasks.len()).filter(move |at| holds(self.standings[*at]))
    }

    /// The tasks that it still waits for.
    pub fn awaited_by(&self, at: usize) -> impl Iterator<Item = usize> {
        self.tasks[at].after.iter().copied().filter(|parent| !self.standings[*parent].is_through())
    }

    /// The agents whose tasks would only join others in waiting. `None` is the backlog's own.
    pub(super) fn stuck_agents(&self) -> HashMap<Option<&str>, Standing> {
        let (mut stuck, mut hindered) = (HashMap::new(), HashMap::<_, usize>::new());
        for (task, standing) in self.tasks.iter().zip(&self.standings) {
            let agent = task.agent.as_deref();
            let is_hindered = matches!(standing, Standing::Hindered | Standing::Unstartable);
            if is_hindered {
                *hindered.entry(agent).or_default() += 1;
            }
            if *standing == Standing::OutOfQuota || (is_hindered && hindered[&agent] == MAX_HINDERED) {
                stuck.insert(agent, *standing);
            }
        }
        stuck
    }

    pub fn next_to_start(&self) -> Vec<usize> {
        let jobs = self.limits.jobs;
        let has_worktree = |it: Standing| {
            it.is_under_way() || matches!(it, Standing::Held | Standing::Landed { is_retired: false })
        };
        let free_jobs = jobs.saturating_sub(self.with_standing(Standing::takes_job).count());
        let room =
            free_jobs.min((jobs + SPARE_WORKTREES).saturating_sub(self.with_standing(has_worktree).count()));
        if room == 0 || self.hold().is_some() {
            return Vec::new();
        }
        let mut ready = by_urgency(
            self.tasks,
            self.ready(),
            self.with_standing(|it| it == Standing::Unstarted).count(),
            jobs,
        );
        ready.truncate(room);
        ready
    }

    /// Those that wait only for room.
    fn ready(&self) -> Vec<usize> {
        let stuck = self.stuck_agents();
        let is_ready = |at: &usize| {
            self.awaited_by(*at).next().is_none() && !stuck.contains_key(&self.tasks[*at].agent.as_deref())
        };
        self.with_standing(|it| it == Standing::Unstarted).filter(is_ready).collect()
    }

    /// Whether nothing more happens until a person does something.
    pub fn is_at_rest(&self) -> bool {
        let could_go_on = self.standings.contains(&Standing::Held) || !self.ready().is_empty();
        !(self.standings.iter().any(|it| it.is_under_way()) || (could_go_on && self.hold().is_none()))
    }

    /// A task whose host runs can be mended at any moment, and its dependents then start.
    pub fn needs_runner(&self, has_host: impl Fn(&SessionId) -> bool) -> bool {
        !self.is_at_rest()
            || self.standings.contains(&Standing::Landed { is_retired: false })
            || self.rows.values().any(|row| has_host(&row.id))
            || self.told() != self.log.told()
    }

    /// What the user should have been told by now. A change to anything but `Nothing` is a notification, unless it
    /// is from `Ended` to `NeedsPerson`.
    pub fn told(&self) -> Told {
        let needs_person = self.standings.iter().any(|it| it.needs_person());
        match (self.hold(), self.is_at_rest()) {
            (Some(BacklogHold::Paused), _) => self.log.told(),
            (_, true) => Told::Ended,
            _ if needs_person => Told::NeedsPerson,
            // A landing that waits for the user is checked again whenever another joins the queue.
            _ if self.log.told() == Told::NeedsPerson && self.standings.contains(&Standing::Delivering) => {
                Told::NeedsPerson
            }
            _ => Told::Nothing,
        }
    }

    pub fn has_news(&self) -> bool {
        matches!(
            (self.log.told(), self.told()),
            (Told::Nothing, Told::NeedsPerson) | (Told::Nothing | Told::NeedsPerson, Told::Ended)
        )
    }
}
