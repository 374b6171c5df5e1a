use crate::rig::*;
use fleetsh_shared::{
    model::{GoalStatus, Span, Status},
    verify::hooks::Hook,
};

fn crash_ten_times(rig: &mut Rig) {
    for _ in 0..10 {
        rig.pass(Span::seconds(10));
        rig.crash(Span::ZERO);
    }
}

#[test]
fn a_host_that_crashes_ten_seconds_into_each_turn_fails_after_three() {
    for line in ["deploy it", "/goal --check false", "/loop 1h look"] {
        let mut rig = Rig::new();
        rig.line(line);
        crash_ten_times(&mut rig);
        assert_eq!((rig.prompts.len(), rig.row().exit_code), (3, Some(1)), "{line}");
    }
}

#[test]
fn a_check_a_hook_or_a_gate_that_brings_the_host_down_is_given_up() {
    let mut checking = Rig::prompt();
    checking.line("/goal --check heavy");
    crash_ten_times(&mut checking);
    assert_eq!((checking.goal_state(), checking.job), (GoalStatus::Error, None));

    let mut hooked = Rig::prompt();
    hooked.machine.policy.hooks = vec![Hook::Prompt("it is tidy".into())];
    hooked.line("hello");
    let mut gated = Rig::prompt();
    gated.line("/loop 1h --if heavy look");
    for mut rig in [hooked, gated] {
        crash_ten_times(&mut rig);
        assert_eq!((rig.row().status, rig.job), (Status::Failed, None));
    }
}

#[test]
fn crashes_between_finished_turns_never_add_up() {
    let mut rig = Rig::new();
    rig.line("/goal --max-turns 40 --check slow");
    for _ in 0..6 {
        rig.crash(Span::ZERO);
        while rig.job.is_some() {
            rig.finish(ran(1, ""));
        }
        rig.work();
        rig.finish(ran(1, ""));
    }
    assert_eq!(rig.goal_state(), GoalStatus::Active);
}
