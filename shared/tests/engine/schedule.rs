use crate::rig::*;
use fleetsh_shared::{
    format::wire::ToolCall,
    model::{AgentEvent, Answer, Event, Request, RequestKind, Span, Status, Usage},
    session::{Effect, Input, Notification},
};
use proptest::prelude::*;

fn wake(after: Option<&str>) -> ToolCall {
    ToolCall::NextWakeup { after: after.map(String::from), reason: "CI is slow".into() }
}

#[test]
fn five_minutes_over_sixty_one_is_the_first_run_and_twelve_more() {
    let mut rig = Rig::prompt();
    rig.line("/loop 5m check the deploy");
    rig.pass(Span::minutes(61));
    assert_eq!(rig.prompt_times(), (0..=12).map(|run| run * 300).collect::<Vec<_>>());
    assert!(rig.notices().contains("Scheduled a1: check the deploy (every 5m, expires in 7d)"));
}

#[test]
fn three_periods_that_pass_while_busy_blocked_or_off_give_one_run() {
    for state in ["busy", "blocked", "off"] {
        let mut rig = Rig::new();
        rig.line("/loop 5m look");
        if state == "blocked" {
            let request = Request {
                id: "r".into(),
                kind: RequestKind::Permission,
                title: "t".into(),
                body: "b".into(),
                options: vec![],
                always: None,
                is_plan: false,
            };
            rig.agent(AgentEvent::Request(request));
        }
        if state == "off" {
            rig.work();
            rig.crash(Span::minutes(16));
        } else {
            rig.pass(Span::minutes(16));
            rig.work();
        }
        rig.work();
        rig.pass(Span::minutes(4));
        assert_eq!(rig.prompt_times(), [0, 960, 1200], "{state}");
    }
}

#[test]
fn a_reminder_comes_on_time_though_the_agent_is_silent_and_calls_no_model() {
    let mut rig = Rig::new();
    rig.line("work on it");
    rig.line("In 20 minutes, remind me to stretch");
    rig.pass(Span::minutes(30));
    let reminders: Vec<_> = rig
        .records
        .iter()
        .filter(|record| record.event == Event::Reminder { text: "stretch".into() })
        .map(|record| record.at)
        .collect();
    assert_eq!((reminders, rig.prompts.len()), (vec![START + Span::minutes(20)], 1));
    assert!(rig.effects.contains(&Effect::Notify(Notification::important("Reminder: stretch"))));
}

#[test]
fn a_paced_loop_backs_off_while_nothing_changes_and_obeys_the_agent() {
    let mut rig = Rig::prompt();
    rig.line("/loop watch CI");
    rig.pass(Span::minutes(124));
    assert_eq!(
        rig.prompt_times().iter().map(|at| at / 60).collect::<Vec<_>>(),
        [0, 1, 3, 7, 15, 31, 63, 123]
    );

    let mut rig = Rig::new();
    rig.line("/loop watch CI");
    for (asked, minutes) in [("10 min", 10), ("5s", 1), ("3h", 60)] {
        rig.step(|step| step.tool(wake(Some(asked)))).unwrap();
        rig.work();
        assert_eq!(rig.row().wakes_at, Some(rig.now + Span::minutes(minutes)));
        rig.pass(Span::minutes(minutes));
    }
    rig.step(|step| step.tool(wake(None))).unwrap();
    rig.work();
    assert!(rig.row().loops.is_empty() && rig.notices().contains("in 10m: CI is slow"));
}

#[test]
fn gates_skip_the_model_and_hand_over_their_output() {
    let mut rig = Rig::prompt();
    rig.line("/loop 1m --on-change 'git log' review it");
    for output in ["one", "one", "two", "two"] {
        rig.finish(ran(0, output));
        rig.pass(Span::minutes(1));
    }
    assert_eq!(rig.prompt_times(), [0, 120]);
    assert!(
        rig.prompts[1].1.ends_with("<output>\ntwo\n</output>")
            && rig.line("/loop list").contains("2 runs, 2 skips")
    );
}

#[test]
fn the_maintenance_prompt_is_read_again_at_every_run() {
    let mut rig = Rig::prompt();
    rig.line("/loop 15m");
    rig.machine.loop_file = Some("/goal water the plants".into());
    rig.pass(Span::minutes(15));
    assert!(rig.prompts[0].1.contains("pull request"));
    assert_eq!(rig.prompts[1].1, "Task: /goal water the plants");
}

#[test]
fn a_flooding_watcher_is_batched_bounded_and_rate_limited() {
    let mut rig = Rig::prompt();
    rig.line("/watch cargo test -- --nocapture -- fix what fails");
    assert!(
        rig.effects
            .contains(&Effect::Watch { task: "a1".into(), command: "cargo test -- --nocapture".into() })
    );
    for _ in 0..70 {
        rig.input(Input::WatcherPrinted { task: "a1".into(), text: "error\n".repeat(1000) });
        rig.pass(Span::seconds(1));
    }
    assert_eq!(rig.prompt_times(), [1, 31, 61]);
    assert!(rig.prompts.iter().all(|(_, text)| text.len() < 8200));
}

#[test]
fn an_agent_can_schedule_no_command_without_permission() {
    let mut rig = Rig::new();
    rig.line("go");
    for prompt in ["!rm x", " /goal clear"] {
        let call = ToolCall::CreateTask { prompt: prompt.into(), every: Some("1m".into()), after: None };
        assert!(rig.step(|step| step.tool(call)).is_err());
    }
    for (answer, watchers) in [(Answer::Deny, 0), (Answer::Approve, 1)] {
        rig.step(|step| {
            step.tool(ToolCall::StartWatcher { command: "tail -f log".into(), prompt: "look".into() })
        })
        .unwrap();
        assert_eq!((rig.row().status, rig.row().loops.len()), (Status::Blocked, 0));
        rig.step(|step| step.answer(None, answer)).unwrap();
        assert_eq!(rig.row().loops.len(), watchers);
    }
}

#[test]
fn loops_end_by_expiry_count_esc_and_the_sessions_limits() {
    for (line, max_turns, runs) in [
        ("/loop 1d look", None, 7),
        ("/loop 1d --for forever look", None, 11),
        ("/loop 1d --times 2 look", None, 2),
        ("/loop 1d look", Some(3), 3),
    ] {
        let mut rig = Rig::prompt();
        rig.session.spec.options.max_turns = max_turns;
        rig.line(line);
        rig.pass(Span::days(10));
        assert_eq!(
            (rig.prompts.len(), rig.row().exit_code == Some(3)),
            (runs, max_turns.is_some()),
            "{line}"
        );
    }
    let mut rig = Rig::prompt();
    rig.line("/loop 5m look");
    rig.input(Input::Interrupt);
    rig.pass(Span::days(1));
    assert_eq!(rig.prompts.len(), 1);
}

#[test]
fn the_list_projects_a_days_spend_and_a_session_holds_fifty_tasks() {
    let mut rig = Rig::new();
    rig.line("/loop 1h look");
    rig.agent(AgentEvent::Spent(Usage { cost_usd: Some(0.25.into()), ..Usage::default() }));
    assert!(rig.line("/loop list").contains("$0.25 so far, about $6.00 a day"));
    (1..50).for_each(|_| drop(rig.line("/remind 1h tea")));
    assert!(
        rig.step(|step| step.line("/loop 1h more", None)).unwrap_err().to_string().contains("at most 50")
    );
}

#[test]
fn a_goal_and_an_eager_loop_take_turns() {
    let mut rig = Rig::new();
    rig.line("/loop 1s look");
    rig.line("/goal --check false");
    for _ in 0..4 {
        rig.pass(Span::minutes(1));
        rig.work();
        if rig.job.is_some() {
            rig.finish(ran(1, ""));
        }
    }
    assert_eq!(
        rig.prompts.iter().map(|(_, text)| &text[..4]).collect::<Vec<_>>(),
        ["look", "Task", "look", "Task", "look"]
    );
}

#[test]
fn a_looped_goal_never_resets_an_open_goals_limits() {
    let mut rig = Rig::prompt();
    rig.line("/loop 1h /goal --max-turns 1 --check a");
    rig.finish(ran(0, ""));
    rig.pass(Span::minutes(60));
    rig.finish(ran(1, ""));
    rig.pass(Span::days(1));
    assert_eq!(rig.prompt_times(), [0, 3600]);
}

#[test]
fn a_one_shot_goal_that_finds_another_open_says_so_and_ends() {
    let mut rig = Rig::new();
    rig.line("/remind 1m /goal --check b");
    rig.line("/goal --max-turns 1 --check a");
    rig.work();
    rig.finish(ran(1, ""));
    rig.pass(Span::minutes(1));
    assert!(!rig.row().pending && rig.notices().contains("another goal is open"));
}

#[test]
fn an_agents_loop_can_start_later_than_its_interval() {
    let mut rig = Rig::prompt();
    let call =
        ToolCall::CreateTask { prompt: "look".into(), every: Some("5m".into()), after: Some("2h".into()) };
    rig.step(|step| step.tool(call)).unwrap();
    rig.pass(Span::minutes(125));
    assert_eq!(rig.prompt_times(), [7200, 7500]);
}

#[test]
fn a_clock_set_back_does_not_silence_a_loop() {
    let mut rig = Rig::prompt();
    rig.now = START + Span::days(1);
    rig.line("/loop 5m look");
    rig.now = START;
    rig.input(Input::Tick);
    rig.pass(Span::minutes(5));
    assert_eq!(rig.prompts.len(), 2);
}

#[test]
fn esc_during_a_gate_skips_that_run_and_keeps_the_loop() {
    let mut rig = Rig::prompt();
    rig.line("/loop 5m --if 'slow' look");
    rig.pass(Span::seconds(10));
    rig.input(Input::Interrupt);
    rig.pass(Span::seconds(289));
    assert_eq!((&rig.job, rig.row().wakes_at), (&None, Some(START + Span::minutes(5))));
    rig.pass(Span::seconds(1));
    rig.finish(ran(0, ""));
    assert_eq!(rig.prompt_times(), [300]);
}

proptest! {
    #![proptest_config(crate::seeded(40))]
    #[test]
    fn a_week_of_loops_keeps_its_grid_through_restarts(
        periods in prop::collection::vec(7u64..600, 1..4),
        lives in prop::collection::vec((1u64..60_000, prop_oneof![Just(0u64), 0u64..30_000]), 0..12),
    ) {
        let mut rig = Rig::prompt();
        (0..).zip(&periods).for_each(|(name, minutes)| drop(rig.line(&format!("/loop {minutes}m {name}"))));
        let mut outages = Vec::new();
        for (up, down) in lives {
            rig.pass(Span::seconds(up));
            let from = Span::between(START, rig.now).as_millis() / 1000;
            outages.push((from, from + down));
            rig.crash(Span::seconds(down));
        }
        rig.pass(Span::days(8));
        let week = 7 * 86_400;
        for (name, minutes) in (0..).zip(&periods) {
            // Each tick runs at its time, or once at the end of the outage that it fell in.
            let when = |tick: u64| outages.iter().find(|(from, to)| *from < tick && tick <= *to).map_or(tick, |outage| outage.1);
            let mut expected: Vec<u64> = (0..week).step_by(*minutes as usize * 60).map(when).filter(|at| *at < week).collect();
            expected.dedup();
            let runs: Vec<u64> = rig.prompts.iter().filter(|(_, text)| *text == format!("{name}")).map(|(at, _)| *at).collect();
            prop_assert_eq!(runs, expected);
        }
        prop_assert!(!rig.row().pending);
    }
}

#[test]
fn a_loop_for_a_time_of_day_waits_for_it_and_merges_those_that_it_missed() {
    let mut rig = Rig::prompt();
    rig.line("/loop every morning look");
    rig.pass(Span::days(2));
    rig.crash(Span::days(3));
    rig.pass(Span::days(1));
    let times: Vec<_> = rig.prompt_times().into_iter().map(|at| START + Span::seconds(at)).collect();
    let at_nine = times.iter().map(|at| at.to_rfc3339().contains("T09:00:00"));
    assert_eq!(at_nine.collect::<Vec<_>>(), [true, true, false, true]);
}

#[test]
fn a_loop_that_asks_for_a_reminder_is_one() {
    let mut rig = Rig::prompt();
    rig.line("/loop remind me to push in 30 minutes");
    rig.pass(Span::minutes(90));
    let reminder = rig.records.iter().find(|record| record.event == Event::Reminder { text: "push".into() });
    assert_eq!((reminder.unwrap().at, rig.prompts.len()), (START + Span::minutes(30), 0));
}

#[test]
fn a_loop_whose_runs_all_fail_says_so_once_and_again_after_it_has_recovered() {
    let mut rig = Rig::new();
    rig.line("/loop 1m !make health");
    for (code, told) in [(1, 1), (1, 1), (2, 1), (0, 1), (1, 2)] {
        rig.finish(ran(code, ""));
        rig.crash(Span::ZERO);
        assert_eq!(rig.effects.iter().filter(|effect| matches!(effect, Effect::Notify(_))).count(), told);
        assert_eq!(rig.row().detail.contains("is failing"), code != 0, "{}", rig.row().detail);
        rig.pass(Span::minutes(1));
    }
}

#[test]
fn a_time_of_day_is_confirmed_with_its_date() {
    let mut rig = Rig::new();
    let tomorrow = (rig.now + Span::days(1)).format("That is %a %Y-%m-%d 09:15.").to_string();
    rig.line("/remind tomorrow 9:15am call");
    assert!(rig.notices().contains(&tomorrow), "{}", rig.notices());
    rig.line("/loop every day at 7:45pm look");
    assert!(rig.notices().contains(" 19:45."), "{}", rig.notices());
}
