use fleetsh_tests::{Sandbox, assert_has, assert_lacks, until_true};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;
use std::process::Stdio;

#[test]
fn text_output_is_the_reply_alone_and_piped_input_is_context() {
    let sandbox = Sandbox::with_worker("echo the reply");
    assert_eq!(sandbox.sh("printf 'line one\\r\\n' | fleetsh -p 'explain $(this)' 2>&1"), "the reply");
    assert_eq!(sandbox.prompts(), ["explain $(this)\n\n<piped_input>\nline one\n</piped_input>\n"]);
}

#[test]
fn stream_json_prints_one_event_a_line_and_ends_with_the_session() {
    let sandbox = Sandbox::with_worker("touch done");
    let output = sandbox.ok(&["-p", "--output-format", "stream-json", "/goal `test -e done` passes"]);
    let lines: Vec<Value> = output.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let (last, events) = lines.split_last().unwrap();
    let kinds: Vec<&str> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["goal_set", "goal_turn", "prompt", "output", "turn_ended", "check", "goal_ended"]);
    for key in [
        "id",
        "name",
        "agent",
        "cwd",
        "status",
        "detail",
        "background",
        "pid",
        "last_response",
        "last_activity",
        "goal",
        "loops",
        "usage",
    ] {
        assert!(last.get(key).is_some(), "{key}");
    }
}

#[test]
fn progress_goes_to_stderr_when_that_is_a_terminal() {
    let sandbox = Sandbox::with_worker("touch done");
    let mut terminal = sandbox.terminal(&["sh", "-c", "fleetsh -p '/goal `test -e done` passes' > ../out"]);
    terminal.see("✓ check: test -e done");
    assert_eq!((terminal.exit_code(), &*sandbox.read("../out")), (0, "Goal achieved. 1 check passed.\n"));
}

#[test]
fn a_signal_stops_the_run_and_everything_that_it_started() {
    for (signal, code) in [(Signal::SIGINT, Some(130)), (Signal::SIGTERM, Some(143)), (Signal::SIGKILL, None)]
    {
        let sandbox = Sandbox::with_worker("setsid sleep 7101 & nohup sleep 7102 & wait");
        let mut run = sandbox
            .command("fleetsh")
            .args(["-p", "/goal --check false"])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        until_true("its children never started", || sandbox.running("sleep 710").len() == 2);
        kill(Pid::from_raw(run.id().cast_signed()), signal).unwrap();
        assert_eq!(run.wait().unwrap().code(), code);
        sandbox.until_gone("");
        assert_eq!(sandbox.rows()[0]["status"], "stopped");
    }
}

#[test]
fn a_run_stops_when_its_reader_has_gone() {
    let sandbox = Sandbox::with_worker("touch begun; sleep 7103");
    sandbox.sh("fleetsh -p hello | until [ -e begun ]; do sleep 0.02; done");
    sandbox.until_gone("");
}

#[test]
fn nothing_runs_or_is_read_in_an_untrusted_folder() {
    let sandbox = Sandbox::untrusted();
    sandbox.program("worker", "touch ran");
    sandbox.configure("");
    sandbox.write(".fleetsh/config.toml", "this is not TOML");
    for line in ["hello", "/goal --run worker --check true", "/loop 5m hello"] {
        let error = sandbox.run(&["-p", line]).exits(1).err;
        assert_has(&error, "--trust");
        assert_lacks(&error, "TOML");
    }
    assert!(!sandbox.has("ran") && sandbox.rows().is_empty());
    sandbox.write(".fleetsh/config.toml", "");
    sandbox.ok(&["-p", "--trust", "hello"]);
    assert!(sandbox.has("ran"));
    sandbox.run(&["-p", "hello"]).exits(1);
    sandbox.ok(&["trust", ".."]);
    sandbox.ok(&["-p", "hello"]);
}

#[test]
fn wrong_usage_exits_two() {
    let sandbox = Sandbox::with_worker("true");
    for arguments in [
        &["-p"][..],
        &["--bg"],
        &["--nope"],
        &["-p", "--agent", "nobody", "hi"],
        &["--permission-mode", "wild"],
        &["hello"],
    ] {
        assert!(!sandbox.run(arguments).exits(2).err.is_empty());
    }
}

#[test]
fn settings_mean_the_same_however_they_were_saved() {
    let sandbox = Sandbox::with_worker("echo hello");
    sandbox.settings("\u{feff}agent = 'Mine'\r\nsleep_after = '5 Min'\r\n[agents.mine]\r\ndriver = 'Command'\r\ncommand = 'worker {prompt}'");
    assert_eq!(sandbox.ok(&["-p", "hi"]), "hello");
    sandbox.settings("[flet]\nmax_running = 2");
    assert_has(sandbox.run(&["-p", "hi"]).exits(1).err, "unknown field `flet`");
}

#[test]
fn an_empty_git_folder_above_a_project_does_not_hide_its_files() {
    let sandbox = Sandbox::with_worker("true");
    sandbox.sh("mkdir ../.git .fleetsh; echo 'water the kumquats' > .fleetsh/loop.md");
    sandbox.ok(&["-p", "--trust", "/loop 1h --times 1"]);
    assert_has(sandbox.sh("cat $SANDBOX/prompts"), "water the kumquats");
}
