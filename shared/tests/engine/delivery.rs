//! Landing and tending, in virtual time.

use crate::rig::{Rig, START, ran};
use fleetsh_shared::{
    format::delivery::{
        Arrival, Cause, Findings, ForgeCall, Foundation, News, Progress, Quote, Report, Setback,
    },
    model::{GoalStatus, Reason, Route, Span, TurnEnd},
    session::{DeliveryJob, Effect, Input, Job, Session, Spec, Worktree},
    verify::JobResult,
};
use proptest::prelude::*;

fn rig_with(change: impl FnOnce(&mut Spec)) -> Rig {
    let [root, branch, repository, launched_in] = [(); 4].map(|()| String::new());
    let mut spec =
        Spec { worktree: Some(Worktree { root, branch, repository, launched_in }), ..Spec::default() };
    change(&mut spec);
    let mut rig = Rig::new();
    rig.session = Session::new(spec);
    rig.input(Input::Tick);
    rig
}

fn job(rig: &Rig) -> Option<&DeliveryJob> {
    if let Some((_, Job::Delivery(job))) = &rig.job { Some(job) } else { None }
}

fn is_landing(rig: &Rig) -> bool {
    matches!(job(rig), Some(DeliveryJob::Land(_)))
}

fn report(rig: &mut Rig, report: Report) {
    rig.finish(JobResult::Delivery(Box::new(report)));
}

fn conflict() -> Report {
    let foundation = Some(Foundation { tip: "tip".into(), has_conflicts: false });
    Report::Setback(Setback { cause: Cause::Conflict(vec!["log".into()]), branch: "main".into(), foundation })
}

fn achieve(rig: &mut Rig) {
    rig.work();
    rig.finish(ran(0, ""));
    assert_eq!(rig.goal_state(), GoalStatus::Achieved);
}

fn achieved(route: Route, flags: &str) -> Rig {
    let mut rig = rig_with(|spec| spec.options.route = Some(route));
    rig.line(&format!("/goal --check true {flags}"));
    achieve(&mut rig);
    rig
}

#[test]
fn a_setback_goes_back_twice_across_crashes_and_then_blocks() {
    let mut rig = achieved(Route::Land, "");
    for _ in 0..2 {
        rig.crash(Span::ZERO);
        report(&mut rig, conflict());
        rig.crash(Span::ZERO);
        assert!(matches!(job(&rig), Some(DeliveryJob::CatchUp(_))));
        report(&mut rig, Report::CaughtUp { conflicts: vec!["log".into()] });
        assert!(rig.prompts.last().unwrap().1.contains("These files conflict: log"));
        achieve(&mut rig);
    }
    report(&mut rig, conflict());
    assert_eq!((rig.row().reason, rig.row().pending, rig.prompts.len()), (Reason::NotDelivered, false, 3));
    assert_eq!(rig.effects.iter().filter(|effect| matches!(effect, Effect::Notify(_))).count(), 1);
}

#[test]
fn a_fault_during_a_landing_is_forgotten_once_the_work_has_landed() {
    let mut rig = achieved(Route::Land, "");
    rig.input(Input::Fault("the disk is full".into()));
    assert_eq!(rig.row().reason, Reason::Failed);
    rig.line("/land");
    let arrival = Arrival::AlreadyThere { branch: "main".into() };
    report(&mut rig, Report::Delivered { arrival, left_out: Vec::new() });
    assert_eq!(rig.row().reason, Reason::Achieved);
}

#[test]
fn mending_keeps_to_the_goals_limits() {
    let mut rig = achieved(Route::Land, "--max-turns 1");
    report(&mut rig, conflict());
    report(&mut rig, Report::CaughtUp { conflicts: Vec::new() });
    assert_eq!((rig.goal_state(), rig.prompts.len(), rig.row().pending), (GoalStatus::Limit, 1, false));
    rig.line("/goal resume --max-turns 2");
    achieve(&mut rig);
    assert!(is_landing(&rig));
}

#[test]
fn a_line_does_not_wait_behind_the_queue_and_what_it_changes_is_verified() {
    let mut rig = achieved(Route::Land, "");
    rig.input(Input::Progress(
        rig.job.as_ref().unwrap().0,
        Progress::NeedsUser { why: "commit a".into(), failure: None },
    ));
    assert_eq!(rig.row().reason, Reason::LandingHeld);
    rig.pass(Span::minutes(6));
    assert!(rig.effects.contains(&Effect::StopAgent));
    rig.line("one more thing");
    rig.inspection.fingerprint = 7;
    rig.work();
    assert_eq!(rig.goal_state(), GoalStatus::Active);
    rig.finish(ran(0, ""));
    assert!(is_landing(&rig));
}

#[test]
fn the_wait_for_another_session_uses_none_of_a_goals_time() {
    let mut rig = rig_with(|spec| spec.options.after = vec!["parent".into()]);
    rig.line("/goal --check true --max-time 10m");
    rig.pass(Span::days(1));
    assert_eq!((rig.row().reason, rig.prompts.len()), (Reason::After, 0));
    report(&mut rig, Report::Done);
    rig.pass(Span::minutes(9));
    assert_eq!((rig.goal_state(), rig.prompts.len()), (GoalStatus::Active, 1));
}

fn pushed() -> Report {
    Report::Delivered { arrival: Arrival::Pushed { url: "url".into() }, left_out: Vec::new() }
}

fn tending() -> Rig {
    let mut rig = achieved(Route::PullRequest, "");
    report(&mut rig, pushed());
    rig
}

fn until_poll(rig: &mut Rig) {
    while rig.job.is_none() {
        let at = rig.session.next_wake(rig.now, &rig.machine.policy).unwrap();
        rig.pass(Span::between(rig.now, at));
    }
    assert!(matches!(job(rig), Some(DeliveryJob::Forge(ForgeCall::Poll(_)))));
}

fn open(findings: Findings) -> Report {
    Report::Polled(News::Open { findings, base: "main".into(), foundation: None })
}

#[test]
fn a_quiet_pull_request_costs_no_turn_and_few_looks_and_a_rate_limit_is_waited_out() {
    let (mut rig, mut looks) = (tending(), 0);
    while rig.now < START + Span::days(1) {
        until_poll(&mut rig);
        assert_eq!(rig.row().reason, Reason::PullRequest);
        report(&mut rig, open(Findings::default()));
        looks += 1;
    }
    assert!((288..330).contains(&looks) && rig.prompts.len() == 1, "{looks}");
    until_poll(&mut rig);
    let until = rig.now + Span::minutes(50);
    report(&mut rig, Report::Postponed { why: "limited".into(), until: Some(until) });
    until_poll(&mut rig);
    assert_eq!(rig.now, until);
    report(&mut rig, Report::Polled(News::Closed));
    assert_eq!((rig.row().reason, rig.row().pending), (Reason::Achieved, false));
}

#[test]
fn runs_that_keep_failing_get_ten_turns() {
    let mut rig = tending();
    for number in 0..=10 {
        until_poll(&mut rig);
        let failed_runs = vec![Quote { source: "ci".into(), text: "failed".into() }];
        report(&mut rig, open(Findings { head: number.to_string(), failed_runs, ..Findings::default() }));
        if number < 10 {
            achieve(&mut rig);
            report(&mut rig, pushed());
        }
    }
    assert_eq!((rig.row().reason, rig.prompts.len()), (Reason::NotDelivered, 11));
}

#[test]
fn a_review_is_given_again_until_a_turn_on_it_has_finished_and_only_then_is_it_seen() {
    let mut rig = tending();
    until_poll(&mut rig);
    let reviews = vec![Quote { source: "maintainer".into(), text: "Rename it".into() }];
    report(&mut rig, open(Findings { reviews, review_ids: vec!["1".into()], ..Findings::default() }));
    rig.crash(Span::ZERO);
    rig.input(Input::Stop);
    rig.line("/goal resume");
    rig.finish(ran(0, ""));
    assert_eq!(rig.prompts.iter().filter(|(_, prompt)| prompt.contains("Rename it")).count(), 3);
    achieve(&mut rig);
    report(&mut rig, pushed());
    until_poll(&mut rig);
    assert!(matches!(job(&rig), Some(DeliveryJob::Forge(ForgeCall::Poll(seen))) if seen.review_ids == ["1"]));
}

proptest! {
    #![proptest_config(crate::seeded(300))]
    #[test]
    fn only_work_that_is_verified_as_it_stands_is_offered(steps in prop::collection::vec(0..14u8, 1..40)) {
        let mut rig = rig_with(|_| {});
        let (mut files, mut verified) = (0, None);
        for step in steps {
            let lines = ["/land", "/goal --check true --max-turns 4", "/goal resume", "/goal pause", "change it"];
            match step {
                0..5 => drop(rig.step(|it| it.line(lines[usize::from(step)], None))),
                5 => rig.input(Input::Interrupt),
                6 => rig.input(Input::Stop),
                7 => rig.crash(Span::minutes(1)),
                _ if rig.in_turn => {
                    files += 1;
                    rig.inspection.fingerprint = files;
                    rig.end_turn(if step == 8 { TurnEnd::Interrupted } else { TurnEnd::Finished });
                }
                _ => match job(&rig) {
                    Some(DeliveryJob::Land(_)) => report(&mut rig, if step < 11 { conflict() } else { Report::no_work() }),
                    Some(_) => report(&mut rig, Report::CaughtUp { conflicts: Vec::new() }),
                    None if rig.job.is_some() => {
                        verified = (step > 9).then_some(files);
                        rig.finish(ran(i32::from(step <= 9), ""));
                    }
                    None => {}
                },
            }
            if is_landing(&rig) && let Some(goal) = rig.row().goal {
                prop_assert_eq!((goal.state, verified, rig.in_turn), (GoalStatus::Achieved, Some(files), false));
            }
        }
    }
}

#[test]
fn a_line_that_is_sent_during_the_first_runs_before_the_work_lands() {
    let mut rig = rig_with(|spec| (spec.options.route, spec.background) = (Some(Route::Land), true));
    rig.line("first");
    rig.line("second");
    rig.work();
    assert!(!is_landing(&rig));
    rig.work();
    assert!(is_landing(&rig));
}
