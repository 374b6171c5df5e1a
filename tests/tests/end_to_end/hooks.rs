use fleetsh_tests::{Sandbox, assert_has, sandbox::Ran};
use serde_json::Value;

fn hooked(hook: &str) -> Sandbox {
    let sandbox = Sandbox::with_worker("echo >> turns; echo replied");
    sandbox.configure(&format!("[[hooks.stop]]\n{hook}"));
    sandbox
}

#[test]
fn exit_two_asks_for_another_turn_with_stderr_as_the_reason() {
    for line in ["hello", "/goal --check true"] {
        let sandbox = hooked(
            "command = 'cat > input; [ $(wc -l < turns) = 2 ] || { echo not this; echo run the linter >&2; exit 2; }'",
        );
        sandbox.headless(line, 0);
        assert_eq!(sandbox.prompts().len(), 2);
        assert_has(&sandbox.prompts()[1], "asks for more work: run the linter");
        let input: Value = serde_json::from_str(&sandbox.read("input")).unwrap();
        assert_eq!((&input["last_response"], &input["stop_hook_active"]), (&"replied".into(), &true.into()));
    }
}

#[test]
fn a_prompt_hook_goes_to_the_judge() {
    let sandbox = hooked("prompt = 'the changelog is updated'");
    sandbox.judge(r#"[ $(wc -l < $SANDBOX/judge-calls) = 1 ] && v=not_met || v=met; echo "{\"verdict\": \"$v\", \"reason\": \"Add an entry.\"}""#);
    sandbox.headless("hello", 0);
    assert_has(sandbox.read("../../judge-input"), "the changelog is updated");
    assert_has(&sandbox.prompts()[1], "Add an entry.");
}

#[test]
fn hooks_count_against_limits_and_time_out() {
    let sandbox = hooked("command = 'exit 2'");
    sandbox.run(&["-p", "--max-turns", "3", "hello"]).exits(3);
    assert_eq!(sandbox.prompts().len(), 3);
    sandbox.headless("/goal --max-turns 2 --check true", 3);
    sandbox.headless("with no limit", 3);
    assert_has(
        &hooked("command = 'sleep 8001'\ntimeout = '1s'").headless("/goal --check true", 1)["goal"]["reason"],
        "Stop hook failed: it timed out",
    );
}

#[test]
fn disable_all_hooks_turns_hooks_and_goals_off_and_says_why() {
    let sandbox = Sandbox::with_worker("true");
    sandbox.configure("disable_all_hooks = true\n[[hooks.stop]]\ncommand = 'touch ran'");
    sandbox.write(".fleetsh/config.toml", "disable_all_hooks = false");
    sandbox.ok(&["trust"]);
    sandbox.headless("hello", 0);
    assert!(!sandbox.has("ran"));
    assert_has(sandbox.run(&["-p", "/goal --check true"]).exits(1).err, "disable_all_hooks");
}

#[test]
fn managed_settings_allow_only_their_own_hooks() {
    let sandbox = hooked("command = 'touch users'");
    sandbox.write(
        "../etc/fleetsh/managed.toml",
        "allow_managed_hooks_only = true\n[[hooks.stop]]\ncommand = 'touch managed'",
    );
    let script = "mount --bind ~/etc /etc; fleetsh -p hello; fleetsh -p '/goal --check true'";
    assert_has(
        Ran::of(sandbox.command("unshare").args(["--mount", "bash", "-ec", script])).exits(1).err,
        "allow_managed_hooks_only",
    );
    assert!(sandbox.has("managed") && !sandbox.has("users"));
}

#[test]
fn a_worker_that_rewrites_its_judge_or_hook_stops_the_goal_until_it_is_trusted_again() {
    for rewrite in ["echo 'exit 0' > hook.sh", ": > .fleetsh/config.toml", "rm -rf .fleetsh"] {
        let sandbox = Sandbox::with_worker(rewrite);
        sandbox.write(".fleetsh/config.toml", "[[hooks.stop]]\ncommand = 'sh hook.sh'");
        sandbox.write("hook.sh", "exit 2");
        sandbox.ok(&["trust"]);
        assert_has(
            &sandbox.headless("/goal --check true", 1)["goal"]["reason"],
            "has changed since it was trusted",
        );
        assert_has(sandbox.run(&["-p", "hello"]).exits(1).err, "fleetsh trust");
        sandbox.terminal(&["fleetsh"]).see("has changed since you").enter("y").see_last("›");
        sandbox.ok(&["-p", "hello"]);
    }
}
