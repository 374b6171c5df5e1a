//! Which tasks start when, and what a backlog's limits do to their sessions.

use crate::{admission::fleet, backlog_lists::tasks_of, rig::ran};
use fleetsh_shared::{
    backlog::{Log, Progress, SPARE_WORKTREES, Standing, rounds},
    format::{
        Row,
        backlog::{BacklogLimits, Note, Task, Told},
    },
    model::{AgentEvent, GoalStatus, Reason, SessionId, Span, TurnEnd, Usage},
    session::{Effect, Input},
};
use proptest::prelude::*;
use std::collections::HashMap;

const LIMITS: BacklogLimits = BacklogLimits { jobs: 1, budget: None, is_paused: false };

fn graph(parents: &[Vec<usize>]) -> Vec<Task> {
    let task = |(at, after): (usize, &Vec<usize>)| Task {
        session: at.to_string().into(),
        line: at,
        after: after.iter().filter(|_| at > 0).map(|parent| parent % at).collect(),
        ..Task::default()
    };
    parents.iter().enumerate().map(task).collect()
}

fn row(reason: Reason) -> Row {
    let mut row = Row::default();
    row.set_reason(reason, String::new());
    row
}

#[test]
fn a_long_chain_at_the_end_of_a_list_does_not_end_it_late() {
    let parents: Vec<Vec<usize>> = (0..100).map(|at| if at > 90 { vec![at - 1] } else { vec![] }).collect();
    assert_eq!(rounds(&graph(&parents), vec![false; 100], 8).len(), 13);
    assert_eq!(rounds(&graph(&[vec![], vec![], vec![1]]), vec![false; 3], 1), [[0], [1], [2]]);
}

#[test]
fn no_task_starts_only_to_wait_for_an_agent_that_others_wait_for() {
    let tasks = tasks_of("- [ ] One\n- [ ] Two\n- [ ] Three (agent: other)");
    let mut log = Log::default();
    log.apply(Note::Started { session: tasks[0].session.clone() });
    for reason in [Reason::RateLimit, Reason::Reserve, Reason::Outage] {
        let progress =
            Progress::new(&tasks, "night", BacklogLimits { jobs: 4, ..LIMITS }, &log, |_| Some(row(reason)));
        assert_eq!((progress.next_to_start(), progress.told()), (vec![2], Told::Nothing));
    }
}

#[test]
fn a_pause_cuts_a_turn_off_and_it_is_continued_afterwards_with_the_time_that_it_had_left() {
    let (shared, [mut rig]) = fleet(0);
    shared.borrow_mut().backlog = Some(LIMITS);
    rig.line("/goal --max-time 10m --check true");
    rig.pass(Span::minutes(4));
    shared.borrow_mut().backlog = Some(BacklogLimits { is_paused: true, ..LIMITS });
    rig.input(Input::Tick);
    assert!(rig.effects.contains(&Effect::InterruptAgent));
    rig.end_turn(TurnEnd::Interrupted);
    rig.pass(Span::minutes(60));
    rig.crash(Span::minutes(60));
    assert_eq!((rig.row().reason, rig.prompts.len(), shared.borrow().jobs.len()), (Reason::Backlog, 1, 0));
    shared.borrow_mut().backlog = Some(LIMITS);
    rig.pass(Span::seconds(1));
    assert!(rig.in_turn);
    for (minutes, state) in [(5, GoalStatus::Active), (1, GoalStatus::Limit)] {
        rig.pass(Span::minutes(minutes));
        assert_eq!(rig.goal_state(), state);
    }
}

#[test]
fn a_held_landing_that_is_checked_again_is_no_news() {
    let (tasks, mut log, mut news) = (tasks_of("- [ ] One\n- [ ] Two"), Log::default(), 0);
    tasks.iter().for_each(|task| log.apply(Note::Started { session: task.session.clone() }));
    for reason in [Reason::LandingHeld, Reason::Delivering, Reason::LandingHeld] {
        let row_of =
            |id: &SessionId| Some(row(if *id == tasks[0].session { reason } else { Reason::Working }));
        let progress = Progress::new(&tasks, "night", LIMITS, &log, row_of);
        news += usize::from(progress.has_news());
        log.apply(Note::Told { news: progress.told() });
    }
    assert_eq!(news, 1);
}

#[test]
fn a_pause_lets_a_goals_own_command_finish_and_holds_its_next_run() {
    let (shared, [mut rig]) = fleet(0);
    shared.borrow_mut().backlog = Some(LIMITS);
    rig.line("/goal --run work --check true");
    shared.borrow_mut().backlog = Some(BacklogLimits { is_paused: true, ..LIMITS });
    rig.input(Input::Tick);
    assert_eq!(rig.row().reason, Reason::Command);
    rig.finish(ran(0, ""));
    rig.finish(ran(1, ""));
    assert_eq!(rig.row().reason, Reason::Backlog);
}

#[test]
fn a_spent_budget_holds_the_judge_back_but_not_the_checks() {
    for (line, reason) in [("/goal it reads well", Reason::Backlog), ("/goal --check true", Reason::Achieved)]
    {
        let (shared, [mut rig]) = fleet(0);
        shared.borrow_mut().backlog = Some(BacklogLimits { budget: Some(1.0.into()), ..LIMITS });
        rig.line(line);
        rig.agent(AgentEvent::Spent(Usage { cost_usd: Some(1.0.into()), ..Usage::default() }));
        rig.work();
        if rig.job.is_some() {
            rig.finish(ran(0, ""));
        }
        assert_eq!(rig.row().reason, reason);
    }
}

proptest! {
    #![proptest_config(crate::seeded(100))]

    #[test]
    fn every_task_that_can_land_starts_once_after_its_parents_and_within_the_jobs(
        parents in prop::collection::vec(prop::collection::vec(0..40usize, 0..3), 1..40),
        failing in prop::collection::hash_set(0..40usize, 0..4),
        jobs in 1..6usize,
        order in prop::collection::vec(0..100usize, 200),
    ) {
        let (tasks, limits) = (graph(&parents), BacklogLimits { jobs, ..LIMITS });
        let (mut log, mut rows, mut news) = (Log::default(), HashMap::<SessionId, Row>::new(), Vec::new());
        for choice in order {
            let progress = Progress::new(&tasks, "night", limits, &log, |id| rows.get(id).cloned());
            let (starts, standings) = (progress.next_to_start(), progress.standings.clone());
            let open: Vec<usize> = progress.with_standing(|it| it.is_under_way() || it == Standing::Landed { is_retired: false }).collect();
            prop_assert!(progress.with_standing(|it| it == Standing::Working).count() + starts.len() <= jobs);
            prop_assert!(open.len() + starts.len() <= jobs + SPARE_WORKTREES);
            news.extend(progress.has_news().then(|| progress.told()));
            log.apply(Note::Told { news: progress.told() });
            for Task { session, after, .. } in starts.iter().map(|at| &tasks[*at]) {
                prop_assert!(after.iter().all(|parent| log.has_landed(&tasks[*parent].session)));
                prop_assert!(rows.insert(session.clone(), row(Reason::Working)).is_none());
                log.apply(Note::Started { session: session.clone() });
            }
            let Some(&at) = open.get(choice % open.len().max(1)) else { continue };
            let session = tasks[at].session.clone();
            match standings[at] {
                Standing::Working if failing.contains(&at) => drop(rows.insert(session, row(Reason::GoalLimit))),
                Standing::Working => drop(rows.insert(session, row(Reason::LandingQueue))),
                Standing::Delivering => log.apply(Note::Landed { session, commit: None }),
                _ => log.apply(Note::Retired { session }),
            }
        }
        for (at, task) in tasks.iter().enumerate() {
            let can_land = !failing.contains(&at) && task.after.iter().all(|parent| log.has_landed(&tasks[*parent].session));
            prop_assert_eq!(log.has_landed(&task.session), can_land);
        }
        prop_assert!(news == [Told::Ended] || news == [Told::NeedsPerson, Told::Ended], "{:?}", news);
    }

    #[test]
    fn no_more_turns_than_the_jobs_are_ever_under_way(moves in prop::collection::vec((0..4usize, 0..3u8), 0..60)) {
        let (shared, mut rigs) = fleet::<4>(0);
        shared.borrow_mut().backlog = Some(BacklogLimits { jobs: 2, ..LIMITS });
        for (who, choice) in moves {
            match choice {
                0 => drop(rigs[who].line("work")),
                1 if rigs[who].in_turn => rigs[who].work(),
                _ => rigs[who].pass(Span::millis(200)),
            }
            prop_assert!(rigs.iter().filter(|rig| rig.in_turn).count() <= 2);
        }
    }
}
