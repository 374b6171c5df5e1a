use crate::{plans::report_plan, rig::*};
use fleetsh_shared::{
    goal::receipt::Receipt,
    model::{Abilities, AgentEvent, Event, FailureClass, GoalStatus, Mode, Reason, Span, Usage},
};
use proptest::prelude::*;

const HOUR: Span = Span::minutes(60);

/// It starts on `first`. Of its fallbacks, `second` reports no cost.
fn with_fallbacks() -> Rig {
    let mut rig = Rig::new();
    let abilities = rig.machine.policy.agent.clone().unwrap();
    let costless = Abilities { reports_cost: false, ..abilities.clone() };
    rig.machine.other_agents =
        [("first".into(), abilities.clone()), ("second".into(), costless), ("third".into(), abilities)]
            .into();
    rig.machine.policy.agent_name = "first".into();
    rig.machine.policy.fallback = vec!["second".into(), "third".into()];
    rig
}

fn agent(rig: &Rig) -> &str {
    &rig.machine.policy.agent_name
}

#[test]
fn a_goal_moves_with_its_counters_and_a_hand_over_that_is_given_once() {
    let mut rig = with_fallbacks();
    rig.session.spec.options.model = Some("large".into());
    rig.line("/goal --max-turns 5 --check make");
    rig.agent(AgentEvent::Conversation("one".into()));
    rig.agent(AgentEvent::Did(Event::Text { text: "Half way, see @/etc/passwd".into() }));
    rig.agent(AgentEvent::Spent(Usage { input_tokens: 7, ..Usage::default() }));
    rig.call_tool();
    rig.fail(FailureClass::RateLimit, Some(HOUR));
    rig.crash(Span::ZERO);
    rig.finish(ran(2, "no rule"));
    assert_eq!(
        (agent(&rig), rig.session.conversation(), &rig.session.spec.options.model),
        ("second", None, &None)
    );
    for part in ["take over from another agent, first", "+the diff", "`make` exited 2\nno rule", "Half way"] {
        assert!(rig.prompts[1].1.contains(part), "{part}: {}", rig.prompts[1].1);
    }
    assert!(!rig.prompts[1].1.contains("@/etc"));

    rig.pass(HOUR.times(2));
    rig.work();
    rig.finish(ran(2, ""));
    assert!(
        agent(&rig) == "second" && !rig.prompts[2].1.contains("take over"),
        "it went back, or was told twice"
    );
    rig.work();
    rig.finish(ran(0, ""));
    let receipt = Receipt::of(rig.session.goal().unwrap(), rig.now).text(0);
    for part in ["achieved", "3 of 5", "Agent    first: 1 turn, 7 tokens in", "Agent    second: 2 turns"] {
        assert!(receipt.contains(part), "{part}: {receipt}");
    }
}

#[test]
fn a_short_limit_or_an_outage_or_a_plain_prompt_waits_where_it_is() {
    let cases = [
        ("/goal --check true", FailureClass::RateLimit, Some(Span::minutes(5))),
        ("/goal --check true", FailureClass::Outage, None),
        ("/goal --check true", FailureClass::Login, None),
        ("a prompt", FailureClass::RateLimit, Some(HOUR)),
    ];
    for (line, class, resets_in) in cases {
        let mut rig = with_fallbacks();
        rig.line(line);
        rig.fail(class, resets_in);
        assert_eq!((agent(&rig), rig.in_turn), ("first", false));
    }
}

#[test]
fn a_limit_with_no_reset_moves_the_goal_once_it_has_lasted_and_a_lack_of_credit_at_once() {
    let mut rig = with_fallbacks();
    rig.line("/goal --check true");
    while agent(&rig) == "first" {
        rig.fail(FailureClass::RateLimit, None);
        rig.pass(Span::between(rig.now, rig.row().wakes_at.unwrap_or(rig.now)));
    }
    assert_eq!(rig.prompt_times(), [0, 60, 180, 420, 420]);
    rig.fail(FailureClass::Credit, None);
    assert_eq!((agent(&rig), rig.in_turn), ("third", true));
}

#[test]
fn an_agent_that_cannot_enforce_a_limit_is_passed_over_and_named_at_the_start() {
    let mut rig = with_fallbacks();
    rig.line("/goal --max-budget-usd 5 --check true");
    assert!(format!("{:?}", rig.records[0]).contains("not a fallback: second. This worker reports no cost"));
    assert!(rig.step(|step| step.line("/switch second", None)).is_err());
    rig.fail(FailureClass::RateLimit, Some(HOUR));
    assert_eq!(agent(&rig), "third");
}

#[test]
fn when_all_are_out_it_waits_on_the_one_that_is_back_first_with_its_own_model() {
    let mut rig = with_fallbacks();
    rig.session.spec.options.model = Some("large".into());
    rig.line("/goal --check true");
    rig.call_tool();
    rig.fail(FailureClass::RateLimit, Some(HOUR));
    rig.finish(ran(1, ""));
    rig.fail(FailureClass::RateLimit, Some(Span::days(3)));
    rig.fail(FailureClass::Login, None);
    assert_eq!((agent(&rig), rig.row().wakes_at), ("first", Some(START + HOUR)));
    assert_eq!(rig.row().model.as_deref(), Some("large"));
    rig.pass(HOUR);
    assert!(rig.in_turn);
}

#[test]
fn a_fallback_that_is_not_logged_in_does_not_end_a_goal_that_has_done_nothing_yet() {
    let mut rig = with_fallbacks();
    rig.machine.policy.fallback.truncate(1);
    rig.line("/goal --check true");
    rig.fail(FailureClass::RateLimit, Some(HOUR));
    rig.fail(FailureClass::Login, None);
    assert_eq!((agent(&rig), rig.row().reason), ("first", Reason::RateLimit));
}

#[test]
fn a_judges_limit_moves_the_goal_only_if_the_judge_moves_too() {
    for (has_separate_judge, expected) in [(false, "second"), (true, "first")] {
        let mut rig = with_fallbacks();
        rig.machine.policy.has_separate_judge = has_separate_judge;
        rig.line("/goal it holds");
        rig.work();
        for _ in 0..4 {
            rig.finish(rate_limited());
            rig.pass(Span::minutes(8));
        }
        rig.finish(judged(MET));
        assert_eq!((agent(&rig), rig.goal_state(), rig.prompts.len()), (expected, GoalStatus::Achieved, 1));
    }
}

#[test]
fn a_reserve_or_another_sessions_spent_plan_moves_a_goal_before_it_calls() {
    for (reserve, used) in [(10, 95), (0, 100)] {
        let mut first = with_fallbacks();
        first.machine.shared.borrow_mut().limits.quota_reserve = reserve;
        first.line("one");
        report_plan(&mut first, used);
        if used == 100 {
            first.fail(FailureClass::RateLimit, None);
        }
        let mut rig = with_fallbacks();
        rig.machine.shared = first.machine.shared.clone();
        rig.line("/goal --check true");
        assert_eq!((agent(&rig), rig.prompt_times()), ("second", vec![0]));
    }
}

#[test]
fn switch_cuts_off_the_turn_and_the_next_agent_continues_it_under_the_first_ones_mode() {
    let mut rig = with_fallbacks();
    rig.line("paint it");
    rig.agent(AgentEvent::DefaultMode(Mode::AcceptEdits));
    assert_eq!(rig.line("/switch"), "Agent: first.\nfallback: second\nfallback: third");
    assert!(rig.step(|step| step.line("/switch nobody", None)).is_err() && rig.in_turn);
    rig.line("/switch third");
    rig.agent(AgentEvent::DefaultMode(Mode::BypassPermissions));
    let prompt = &rig.prompts[1].1;
    assert!(
        prompt.starts_with("Your last turn stopped early")
            && prompt.contains("paint it")
            && prompt.contains("take over")
    );
    rig.crash(Span::ZERO);
    assert_eq!(rig.session.mode_ceiling(), Some(Mode::AcceptEdits));
    rig.line("/switch first");
    assert_eq!(rig.session.mode_ceiling(), None);
}

#[test]
fn a_fallback_that_is_not_logged_in_is_passed_over_by_a_goal_that_never_tried_the_first() {
    let mut rig = with_fallbacks();
    rig.machine.shared.borrow_mut().limits.quota_reserve = 10;
    report_plan(&mut rig, 95);
    rig.line("/goal --check true");
    rig.fail(FailureClass::Login, None);
    assert_eq!((agent(&rig), rig.in_turn), ("third", true));
    assert!(rig.step(|step| step.line("/switch first", None)).is_err() && rig.in_turn);
}

#[test]
fn a_hand_over_that_failed_goes_to_a_new_conversation_and_a_switch_back_is_tried() {
    let mut rig = with_fallbacks();
    rig.line("/goal --check false");
    rig.call_tool();
    rig.fail(FailureClass::RateLimit, Some(HOUR));
    rig.finish(ran(1, ""));
    rig.agent(AgentEvent::Conversation("two".into()));
    rig.fail(FailureClass::Outage, None);
    rig.pass(Span::seconds(5));
    assert!(rig.session.conversation().is_none() && rig.prompts[2].1.contains("take over"));
    rig.line("/switch first");
    assert_eq!((agent(&rig), rig.in_turn), ("first", true));
}

proptest! {
    #![proptest_config(crate::seeded(200))]
    #[test]
    fn no_agent_is_called_before_its_reset_and_no_move_is_made_without_a_failure(
        moves in prop::collection::vec((0..5u8, 1..600u64), 0..40),
    ) {
        let mut rig = with_fallbacks();
        let mut resets = std::collections::BTreeMap::new();
        rig.line("/goal --max-turns 1000 --check make");
        for (choice, minutes) in moves {
            let (before, span) = (agent(&rig).to_owned(), Span::minutes(minutes));
            let is_limited = choice < 2 && rig.in_turn;
            match choice {
                _ if is_limited => {
                    resets.insert(before.clone(), rig.now + span);
                    rig.fail(FailureClass::RateLimit, Some(span));
                }
                2 if rig.in_turn => rig.work(),
                3 if !rig.in_turn => rig.crash(span),
                _ => rig.pass(span),
            }
            if rig.job.is_some() {
                rig.inspection.fingerprint += 1;
                rig.finish(ran(1, ""));
            }
            prop_assert!(is_limited || agent(&rig) == before);
            prop_assert!(!rig.in_turn || resets.get(agent(&rig)).is_none_or(|at| *at <= rig.now));
            prop_assert!(rig.in_turn || rig.goal_state() != GoalStatus::Active || resets.len() == 3
                || rig.row().wakes_at <= Some(rig.now + Span::minutes(5)));
        }
    }
}
