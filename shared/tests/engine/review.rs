use crate::rig::*;
use fleetsh_shared::model::{GoalStatus, Span};

fn in_review() -> Rig {
    let mut rig = Rig::prompt();
    rig.findings.suspicions = vec!["test_a.py was deleted".into()];
    rig.line("/goal --check true");
    rig.finish(ran(0, ""));
    assert_eq!((rig.goal_state(), rig.row().exit_code), (GoalStatus::Review, Some(4)));
    rig
}

#[test]
fn a_review_waits_for_a_person_through_time_and_crashes() {
    let mut rig = in_review();
    rig.pass(Span::days(2));
    rig.crash(Span::days(1));
    assert_eq!(rig.goal_state(), GoalStatus::Review);
    rig.line("/goal accept");
    assert_eq!((rig.goal_state(), rig.prompts.len(), rig.job), (GoalStatus::Achieved, 1, None));
}

#[test]
fn work_done_during_a_review_is_checked_again_before_it_is_accepted() {
    for (code, state) in [(0, GoalStatus::Achieved), (1, GoalStatus::Active)] {
        let mut rig = in_review();
        rig.line("one more change");
        rig.crash(Span::ZERO);
        rig.line("/goal accept");
        rig.finish(ran(code, ""));
        assert_eq!(rig.goal_state(), state);
    }
}

#[test]
fn accepting_one_suspicion_does_not_accept_the_next() {
    let mut rig = in_review();
    rig.line("one more change");
    rig.findings.suspicions.push("test_b.py was deleted".into());
    rig.line("/goal accept");
    rig.finish(ran(0, ""));
    assert_eq!(rig.goal_state(), GoalStatus::Review);
}

#[test]
fn resuming_verifies_again_and_needs_no_acceptance_once_the_tests_are_back() {
    let mut rig = in_review();
    rig.line("/goal resume");
    rig.finish(ran(0, ""));
    assert_eq!(rig.goal_state(), GoalStatus::Review);
    rig.findings.suspicions.clear();
    rig.line("/goal resume");
    rig.finish(ran(0, ""));
    assert_eq!((rig.goal_state(), rig.prompts.len()), (GoalStatus::Achieved, 1));
}

#[test]
fn only_a_goal_in_review_can_be_accepted() {
    let mut rig = Rig::prompt();
    rig.line("/goal --max-turns 1 --check false");
    for state in [GoalStatus::Active, GoalStatus::Limit] {
        assert!(rig.step(|step| step.line("/goal accept", None)).is_err());
        assert_eq!(rig.goal_state(), state);
        if rig.job.is_some() {
            rig.finish(ran(1, ""));
        }
    }
}
