use crate::rig::*;
use fleetsh_shared::{
    model::{
        AgentEvent, Answer, Event, Failure, FailureClass, GoalStatus, Request, RequestKind, Span, Status,
        TurnEnd, Usage,
    },
    session::{Effect, Input, Job},
    verify::{JobResult, Probe},
};
use proptest::prelude::*;

fn hit_rate_limit(rig: &mut Rig) {
    let resets_at = Some(rig.now + Span::minutes(1));
    rig.end_turn(TurnEnd::Failed(Failure { resets_at, ..Failure::new(FailureClass::RateLimit, "429") }));
}

#[test]
fn a_wait_of_fifteen_minutes_makes_no_calls_and_then_one() {
    let mut rig = Rig::new();
    rig.line("/goal CI is green");
    rig.work();
    rig.finish(judged(r#"{"verdict": "wait", "reason": "CI runs.", "wait": "15m"}"#));
    assert_eq!((rig.row().status, rig.row().wakes_at), (Status::Waiting, Some(START + Span::minutes(15))));
    rig.pass(Span::minutes(7));
    rig.crash(Span::minutes(1));
    rig.pass(Span::minutes(60));
    assert_eq!((rig.prompt_times(), rig.job), (vec![0, 900], None));
}

#[test]
fn a_rate_limit_waits_and_then_gives_one_turn_that_is_not_counted_twice() {
    let mut rig = Rig::new();
    rig.line("/goal --max-turns 1 --check true");
    hit_rate_limit(&mut rig);
    assert_eq!((rig.row().status, &*rig.row().detail), (Status::Waiting, "rate limit"));
    rig.pass(Span::minutes(10));
    assert_eq!((rig.prompt_times(), rig.row().goal.unwrap().turns), (vec![0, 60], 1));
}

#[test]
fn a_goal_paused_during_a_rate_limit_stays_paused() {
    let mut rig = Rig::new();
    rig.line("/goal --check true");
    hit_rate_limit(&mut rig);
    rig.line("/goal pause");
    rig.pass(Span::days(1));
    assert_eq!((rig.prompts.len(), rig.goal_state(), rig.row().exit_code), (1, GoalStatus::Paused, Some(4)));
}

#[test]
fn background_work_gets_one_evaluation_when_it_ends() {
    let mut rig = Rig::new();
    rig.line("/goal --check true");
    rig.agent(AgentEvent::Background(1));
    rig.work();
    rig.pass(Span::minutes(29));
    rig.agent(AgentEvent::Background(0));
    assert!(rig.job.is_none() && !rig.effects.contains(&Effect::StopAgent));
    rig.agent(AgentEvent::TurnStarted);
    rig.pass(Span::minutes(2));
    assert_eq!(rig.job, None);
    rig.agent(AgentEvent::TurnEnded(TurnEnd::Finished));
    rig.finish(ran(0, ""));
    assert_eq!((rig.goal_state(), rig.prompts.len()), (GoalStatus::Achieved, 1));
}

#[test]
fn background_work_that_never_ends_gets_a_check_in_after_thirty_minutes() {
    let mut rig = Rig::new();
    rig.line("/goal --check false");
    rig.agent(AgentEvent::Background(1));
    rig.work();
    rig.pass(Span::minutes(30));
    rig.finish(ran(1, ""));
    assert_eq!(rig.prompt_times(), [0, 1800]);
    assert!(rig.prompts[1].1.contains("background work is still going"));
}

#[test]
fn an_agent_that_ignores_an_interrupt_is_stopped() {
    let mut rig = Rig::new();
    rig.line("/goal --max-time 1h --check false");
    rig.pass(Span::minutes(60));
    assert_eq!((rig.goal_state(), rig.effects.last()), (GoalStatus::Limit, Some(&Effect::InterruptAgent)));
    rig.pass(Span::seconds(5));
    assert_eq!((rig.in_turn, rig.row().exit_code), (false, Some(3)));
}

#[test]
fn a_goal_that_its_last_dollar_met_is_still_achieved() {
    let mut rig = Rig::new();
    rig.line("/goal --max-budget-usd 1 --check true");
    rig.agent(AgentEvent::Spent(Usage { cost_usd: Some(1.0.into()), ..Usage::default() }));
    rig.work();
    rig.finish(ran(0, ""));
    assert_eq!(rig.row().detail, "achieved");
}

#[test]
fn turns_in_which_every_tool_fails_are_a_stall() {
    for (failed, state) in [(true, GoalStatus::Stalled), (false, GoalStatus::Active)] {
        let mut rig = Rig::new();
        rig.line("/goal --check false");
        for _ in 0..3 {
            rig.call_tool();
            let (id, output) = ("t".into(), String::new());
            rig.agent(AgentEvent::Did(Event::ToolEnded {
                id,
                failed,
                exit_code: None,
                output,
                lines_cut: None,
            }));
            rig.end_turn(TurnEnd::Finished);
            rig.finish(ran(1, ""));
        }
        assert_eq!(rig.goal_state(), state);
    }
}

#[test]
fn a_verdict_for_a_replaced_goal_is_ignored() {
    let mut rig = Rig::new();
    rig.line("/goal the first holds");
    rig.work();
    let (old, _) = rig.job.clone().unwrap();
    rig.line("/goal the second holds");
    rig.input(Input::Finished(old, judged(MET)));
    assert_eq!(rig.goal_state(), GoalStatus::Active);
}

#[test]
fn a_turn_that_a_crash_cut_off_is_continued_and_not_replayed() {
    let mut rig = Rig::new();
    rig.line("deploy it");
    rig.line("then tell me");
    rig.crash(Span::ZERO);
    rig.work();
    let prompts: Vec<&str> = rig.prompts.iter().map(|(_, text)| text.as_str()).collect();
    assert!(
        matches!(prompts[..], ["deploy it", middle, "then tell me"] if middle.starts_with("Your last turn stopped early"))
    );
    assert!(
        rig.records.iter().any(|record| matches!(record.event, Event::TurnEnded { end: TurnEnd::CutOff(_) }))
    );
}

#[test]
fn of_two_requests_at_once_only_the_one_to_be_answered_is_shown() {
    let mut rig = Rig::new();
    rig.line("go");
    for id in ["first", "second"] {
        rig.agent(AgentEvent::Request(Request {
            id: id.into(),
            kind: RequestKind::Permission,
            title: "t".into(),
            body: "b".into(),
            options: vec![],
            always: None,
            is_plan: false,
        }));
    }
    for id in ["first", "second"] {
        assert!(
            matches!(&rig.records.last().unwrap().event, Event::Request { request } if *request.id == *id)
        );
        rig.step(|step| step.answer(None, Answer::Deny)).unwrap();
    }
}

#[test]
fn an_idle_agent_sleeps_and_the_host_may_then_exit() {
    let mut rig = Rig::prompt();
    rig.line("hello");
    rig.pass(Span::seconds(299));
    assert!(rig.session.needs_host());
    rig.pass(Span::seconds(1));
    assert!(!rig.session.needs_host() && rig.effects.ends_with(&[Effect::StopAgent]));
}

#[test]
fn a_rate_limit_after_tool_use_or_in_the_judge_holds_the_judge_back_too() {
    let mut rig = Rig::new();
    rig.line("/goal it is tidy");
    rig.agent(AgentEvent::Did(Event::Tool {
        id: "t".into(),
        name: "Bash".into(),
        summary: "ls".into(),
        diff: None,
        parent: None,
    }));
    hit_rate_limit(&mut rig);
    for minutes in [1, 2] {
        assert_eq!((&rig.job, rig.row().wakes_at), (&None, Some(rig.now + Span::minutes(minutes))));
        rig.pass(Span::minutes(minutes));
        rig.finish(if minutes == 1 { rate_limited() } else { judged(MET) });
    }
    assert_eq!((rig.goal_state(), rig.prompts.len()), (GoalStatus::Achieved, 1));
}

#[test]
fn background_work_is_ended_by_a_spent_limit() {
    let mut rig = Rig::new();
    rig.line("/goal --max-budget-usd 1 --check false");
    rig.agent(AgentEvent::Background(1));
    rig.work();
    rig.agent(AgentEvent::Spent(Usage { cost_usd: Some(2.0.into()), ..Usage::default() }));
    assert!(rig.effects.contains(&Effect::StopAgent));
    rig.finish(ran(1, ""));
    assert_eq!(rig.goal_state(), GoalStatus::Limit);
}

#[test]
fn a_prompt_is_not_done_before_the_agent_has_answered_its_background_work() {
    let mut rig = Rig::new();
    rig.line("build it");
    rig.agent(AgentEvent::Background(1));
    rig.work();
    rig.agent(AgentEvent::Background(0));
    assert_eq!(rig.row().exit_code, None);
    rig.pass(Span::seconds(2));
    assert_eq!(rig.row().exit_code, Some(0));
}

#[test]
fn a_loop_does_not_put_off_the_check_in() {
    let mut rig = Rig::new();
    rig.line("/goal --check true");
    rig.agent(AgentEvent::Background(1));
    rig.work();
    rig.replies_at_once = true;
    rig.line("/loop 7m look");
    rig.pass(Span::minutes(30));
    rig.finish(ran(0, ""));
    assert_eq!(rig.goal_state(), GoalStatus::Achieved);
}

#[test]
fn an_interrupted_turn_does_not_show_an_earlier_goals_achievement() {
    let mut rig = Rig::new();
    rig.line("/goal --check true");
    rig.work();
    rig.finish(ran(0, ""));
    rig.line("one more thing");
    rig.input(Input::Interrupt);
    rig.end_turn(TurnEnd::Interrupted);
    assert_eq!(rig.row().exit_code, Some(130));
}

#[test]
fn a_long_prompt_stays_out_of_checkpoints_and_is_still_continued_whole() {
    let (mut rig, piped) = (Rig::new(), "x".repeat(1 << 20));
    rig.step(|step| step.line("/review", Some(&piped))).unwrap();
    (0..200).for_each(|_| rig.agent(AgentEvent::Did(Event::Text { text: "working".into() })));
    assert!(rig.journal.checkpoints().all(|line| line.len() < 2000));
    rig.crash(Span::ZERO);
    assert!(rig.prompts.len() == 2 && rig.prompts.iter().all(|(_, text)| text.contains(&piped)));
}

#[test]
fn esc_cancels_a_line_that_waits_and_not_a_loop() {
    let mut rig = Rig::new();
    rig.line("/loop 1h look");
    rig.line("later");
    hit_rate_limit(&mut rig);
    rig.input(Input::Interrupt);
    assert_eq!((rig.row().queued, rig.row().loops.len()), (0, 1));
}

#[test]
fn a_prompt_is_kept_when_its_agent_crashes_three_times() {
    let mut rig = Rig::new();
    rig.line("deploy it");
    (0..3).for_each(|_| rig.agent(AgentEvent::Exited("it crashed".into())));
    assert_eq!((rig.row().status, rig.prompts.len()), (Status::Failed, 3));
    rig.line("it is mended");
    assert!(rig.prompts[3].1.ends_with("deploy it"));
}

#[test]
fn no_check_runs_while_a_turn_that_the_agent_began_during_a_command_goes_on() {
    let mut rig = Rig::new();
    rig.line("/goal --check true");
    rig.line("!make");
    rig.work();
    assert!(matches!(rig.job, Some((_, Job::Shell { .. }))));
    rig.agent(AgentEvent::TurnStarted);
    rig.finish(ran(0, ""));
    rig.pass(Span::minutes(10));
    assert_eq!((&rig.job, rig.row().status), (&None, Status::Running));
    rig.agent(AgentEvent::TurnEnded(TurnEnd::Finished));
    rig.finish(ran(0, ""));
    assert_eq!(rig.goal_state(), GoalStatus::Achieved);
}

proptest! {
    #![proptest_config(crate::seeded(300))]
    #[test]
    fn whatever_happens_limits_hold_and_only_a_verified_goal_is_achieved(moves in prop::collection::vec(0..12u8, 0..80)) {
        let mut rig = Rig::new();
        rig.line("/goal --max-turns 4 `a` passes and it is tidy");
        let (mut verified, mut sent) = (0, 0);
        for choice in moves {
            let prompts = rig.prompts.len();
            match (choice, rig.job.clone().map(|(_, job)| job)) {
                (0, _) => rig.crash(Span::seconds(3)),
                (1, _) => rig.input(Input::Interrupt),
                (2 | 3, _) => drop(rig.step(|step| step.line("/goal resume", None))),
                (4, _) if rig.goal_state() != GoalStatus::Achieved => {
                    sent += 1;
                    rig.line(&format!("note {sent}"));
                }
                (5, _) => rig.pass(Span::minutes(10)),
                _ if rig.in_turn => rig.work(),
                (6, Some(_)) => rig.finish(JobResult::Failed("broken".into())),
                (_, Some(Job::Probe(Probe::Check { .. }))) => {
                    verified = u8::from(choice > 8);
                    rig.finish(ran(i32::from(choice <= 8), ""));
                }
                (_, Some(_)) => {
                    verified += u8::from(choice > 9);
                    rig.finish(judged(if choice > 9 { MET } else { r#"{"verdict": "not_met"}"# }));
                }
                _ => {}
            }
            if rig.prompts.len() > prompts && rig.goal_state() != GoalStatus::Achieved {
                verified = 0;
            }
            prop_assert!(rig.goal_state() != GoalStatus::Achieved || verified == 2);
            prop_assert!(rig.row().detail != "achieved" || rig.goal_state() == GoalStatus::Achieved);
            prop_assert!(rig.row().status != Status::Running || rig.in_turn || rig.job.is_some());
        }
        prop_assert!(rig.prompts.iter().filter(|(_, text)| text.starts_with("Task:")).count() <= 4);
        let notes: Vec<String> = rig.prompts.iter().map(|(_, text)| text.clone()).filter(|text| text.starts_with("note")).collect();
        let is_kept = |text: &String| rig.records.iter().all(|it| it.event != Event::TakenBack { text: text.clone() });
        let kept = (1..=sent - rig.row().queued).map(|number| format!("note {number}")).filter(is_kept);
        prop_assert_eq!(notes, kept.collect::<Vec<_>>());
    }
}

#[test]
fn lines_and_a_new_goal_reach_the_agent_in_the_order_that_they_were_sent() {
    for is_cut_off in [false, true] {
        let mut rig = Rig::new();
        for line in ["!make", "earlier", "dropped", "/goal --check true the task"] {
            rig.line(line);
        }
        rig.step(|step| step.take_back()).unwrap();
        rig.line("later");
        if is_cut_off {
            rig.crash(Span::minutes(1));
        } else {
            rig.finish(ran(0, ""));
        }
        (0..3).for_each(|_| rig.work());
        let prompts: Vec<&str> = rig.prompts.iter().map(|(_, text)| &**text).collect();
        assert!(prompts[0].starts_with("earlier") && prompts[1].contains("the task"), "{prompts:?}");
        assert_eq!(prompts[2..], ["later"]);
    }
}
