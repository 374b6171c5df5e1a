use crate::rig::*;
use fleetsh_shared::{
    model::{GoalStatus, Reason, Span},
    session::Input,
    verify::{Probe, hooks::Hook},
};

fn with_hooks(hooks: &[&str]) -> Rig {
    let hook = |text: &&str| match text.strip_prefix('!') {
        Some(command) => Hook::Command { command: command.into(), timeout: Span::minutes(5) },
        None => Hook::Prompt(text.to_string()),
    };
    let mut rig = Rig::prompt();
    rig.machine.policy.hooks = hooks.iter().map(hook).collect();
    rig
}

#[track_caller]
fn running_hook(rig: &Rig) -> (&str, serde_json::Value) {
    let Some(Probe::Hook { command, stdin, .. }) = rig.probe() else { panic!("{:?}", rig.job) };
    (command, serde_json::from_str(stdin).unwrap())
}

#[test]
fn hooks_run_in_order_and_an_objection_starts_them_over_after_its_turn() {
    let mut rig = with_hooks(&["!first", "!second"]);
    rig.line("hello");
    assert_eq!(running_hook(&rig).1["stop_hook_active"], false);
    rig.finish(ran(0, ""));
    assert_eq!(running_hook(&rig).0, "second");
    rig.finish(ran(2, "Add a test."));
    assert!(rig.prompts[1].1.ends_with("Add a test."));
    assert_eq!((running_hook(&rig).0, &running_hook(&rig).1["stop_hook_active"]), ("first", &true.into()));
    rig.finish(ran(0, ""));
    rig.finish(ran(0, ""));
    assert_eq!(rig.row().reason, Reason::Replied);
}

#[test]
fn a_hook_that_always_objects_reaches_a_limit_and_one_that_breaks_fails() {
    for (code, reason) in [(2, Reason::SessionLimit), (1, Reason::Failed)] {
        let mut rig = with_hooks(&["!nag"]);
        rig.line("hello");
        for _ in 0..100 {
            if rig.job.is_some() {
                rig.finish(ran(code, "No."));
            }
        }
        assert_eq!(rig.row().reason, reason);
    }
}

#[test]
fn a_prompt_hook_that_meets_a_rate_limit_waits_and_asks_again() {
    for line in ["hello", "/goal --check true"] {
        let mut rig = with_hooks(&["the docs are up to date"]);
        rig.line(line);
        if let Some(Probe::Check { .. }) = rig.probe() {
            rig.finish(ran(0, ""));
        }
        rig.finish(rate_limited());
        rig.pass(Span::seconds(30));
        rig.crash(Span::seconds(29));
        assert_eq!((rig.row().reason, &rig.job), (Reason::RateLimit, &None), "{line}");
        rig.pass(Span::seconds(1));
        if let Some(Probe::Check { .. }) = rig.probe() {
            rig.finish(ran(0, ""));
        }
        rig.finish(judged(MET));
        assert_eq!((rig.row().exit_code, rig.prompts.len()), (Some(0), 1), "{line}");
    }
}

#[test]
fn a_goal_is_achieved_only_once_its_hooks_agree() {
    let mut rig = with_hooks(&["!lint"]);
    rig.line("/goal --check true");
    for (code, state) in [(2, GoalStatus::Active), (0, GoalStatus::Achieved)] {
        rig.finish(ran(0, ""));
        assert_eq!(running_hook(&rig).0, "lint");
        rig.finish(ran(code, "Unused import."));
        assert_eq!(rig.goal_state(), state);
    }
    assert!(rig.prompts[1].1.contains("Unused import."));
}

#[test]
fn a_crash_repeats_only_the_hook_that_was_running_and_esc_ends_them_all() {
    let mut rig = with_hooks(&["!first", "!second", "!third"]);
    rig.line("hello");
    rig.finish(ran(0, ""));
    rig.crash(Span::ZERO);
    assert_eq!(running_hook(&rig).0, "second");
    rig.input(Input::Interrupt);
    rig.pass(Span::minutes(1));
    assert_eq!((rig.row().pending, rig.job), (false, None));
}
