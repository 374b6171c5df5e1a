use crate::rig::*;
use fleetsh_shared::{
    model::{AgentEvent, FailureClass, GoalStatus, PlanWindow, Reason, Span, TurnEnd},
    session::Effect,
};

pub fn report_plan(rig: &mut Rig, used_percent: u8) {
    let window = |name: &str, used_percent, span| PlanWindow {
        name: name.into(),
        used_percent,
        resets_at: START + span,
    };
    rig.agent(AgentEvent::Plan(vec![
        window("5h", used_percent, Span::minutes(120)),
        window("7d", 5, Span::days(3)),
    ]));
}

fn with_reserve() -> Rig {
    let rig = Rig::new();
    rig.machine.shared.borrow_mut().limits.quota_reserve = 10;
    rig
}

#[test]
fn a_goal_gives_way_within_its_turn_and_leaves_the_reserve_to_typed_prompts() {
    let mut rig = with_reserve();
    rig.line("/goal --check false");
    report_plan(&mut rig, 89);
    assert!(!rig.effects.contains(&Effect::InterruptAgent));
    report_plan(&mut rig, 90);
    assert!(rig.effects.contains(&Effect::InterruptAgent));
    rig.end_turn(TurnEnd::Interrupted);
    let row = rig.row();
    assert_eq!(
        (row.reason, row.wakes_at, rig.goal_state()),
        (Reason::Reserve, Some(START + Span::minutes(120)), GoalStatus::Active)
    );

    rig.line("a question");
    report_plan(&mut rig, 95);
    rig.work();
    rig.finish(ran(1, ""));
    rig.pass(Span::minutes(120));
    assert_eq!(rig.prompt_times(), [0, 0, 7200]);
}

#[test]
fn loops_and_new_background_sessions_wait_and_a_lowered_reserve_frees_them() {
    let mut first = with_reserve();
    report_plan(&mut first, 92);
    for line in ["/loop 5m look", "/bg look"] {
        let mut rig = Rig::new();
        rig.machine.shared = first.machine.shared.clone();
        rig.machine.shared.borrow_mut().limits.quota_reserve = 10;
        rig.line(line);
        assert_eq!(rig.row().reason, Reason::Reserve, "{line}");
        rig.machine.shared.borrow_mut().limits.quota_reserve = 5;
        rig.input(fleetsh_shared::session::Input::Tick);
        assert!(rig.in_turn);
    }
}

#[test]
fn a_line_that_is_sent_to_a_waiting_background_session_runs_after_its_first() {
    let mut rig = with_reserve();
    report_plan(&mut rig, 95);
    rig.line("/bg one");
    rig.line("two");
    rig.work();
    assert_eq!(rig.prompts.len(), 2);
}

#[test]
fn with_no_reserve_a_full_window_holds_nothing_but_dates_a_limit_that_names_no_reset() {
    let mut rig = Rig::new();
    report_plan(&mut rig, 100);
    rig.line("/goal --check true");
    rig.fail(FailureClass::RateLimit, None);
    assert_eq!(rig.row().wakes_at, Some(START + Span::minutes(120)));
}
