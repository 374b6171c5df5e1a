//! Interactive programs in the session's PTY, and agents that misbehave.

use fleetsh_tests::{Model, Sandbox, Turn, assert_has, model::Kind, terminal::*, until_true};
use serde_json::json;

fn program(script: &str, settings: &str) -> Sandbox {
    let sandbox = Sandbox::trusted();
    sandbox.write("../program", script);
    sandbox.settings(&format!("agent = 'it'\n[agents.it]\ndriver = 'terminal'\ncommand = ['bash', '../program']\nquiet = '1s'\n{settings}"));
    sandbox
}

const CHAT: &str =
    "while read -erp '> ' line; do echo \"$line\" >> heard; echo \"ok $(wc -l < heard)\"; done";

#[test]
fn a_menu_blocks_the_session_and_nothing_is_typed_into_it() {
    let sandbox = program(
        &format!(
            "printf 'Delete it all?\\n❯ 1. Yes\\n  2. No\\n'; read -rn1 key; echo $key > chosen; clear; {CHAT}"
        ),
        "",
    );
    let id = sandbox.background("1 more thing");
    assert_has(&sandbox.wait(&id, 4)["detail"], "its screen asks");
    until_true("no screen in the peek", || sandbox.ok(&["peek", &id]).contains("❯ 1. Yes"));
    sandbox
        .terminal(&["fleetsh", "attach", &id])
        .see("2. No")
        .press("2")
        .see("ok 1")
        .press(DETACH)
        .see("Detached");
    assert_eq!(
        (&sandbox.wait(&id, 0)["inferred"], &*sandbox.read("chosen"), &*sandbox.read("heard")),
        (&json!(true), "2\n", "1 more thing\n")
    );
    assert_has(sandbox.ok(&["peek", &id]), "replied (inferred)");
}

#[test]
fn a_prompt_waits_for_the_users_half_typed_line() {
    let sandbox = program(CHAT, "");
    let terminal = sandbox.terminal(&["fleetsh", "--name", "it", "/native"]);
    terminal.see_last(">").press("my own").see("> my own");
    sandbox.ok(&["send", "it", "from outside"]);
    assert_has(&sandbox.wait("it", 4)["detail"], "half-typed");
    terminal.enter(" line").see("ok 2");
    assert_eq!(sandbox.read("heard"), "my own line\nfrom outside\n");
}

#[test]
fn a_signalled_turn_is_not_evaluated_while_it_is_silent() {
    for (start, end) in [
        ("fleetsh signal working", "fleetsh signal idle Finished."),
        (r"printf '\e]133;C\a'", r"printf '\e]133;A\a'"),
    ] {
        let sandbox = program(
            &format!("{end}; while read -erp '> ' line; do {start}; sleep 3; touch done; {end}; done"),
            "",
        );
        let row = sandbox.wait(&sandbox.background("/goal --check 'echo >> checks; test -e done'"), 0);
        assert_eq!((&row["inferred"], &*sandbox.read("checks")), (&json!(false), "\n"));
    }
}

#[test]
fn a_long_prompt_is_delivered_once_to_a_program_that_drops_its_first_input() {
    let drops = "python3 -c 'import termios, time; time.sleep(2); termios.tcflush(0, termios.TCIFLUSH)'";
    let reader = "import sys, tty, os\ntty.setraw(0); os.write(1, b'\\x1b[?2004h> '); got = b''\n\
        while not got.endswith(b'\\x1b[201~'): got += os.read(0, 999)\n\
        os.write(1, b'[Pasted text]')\nwhile os.read(0, 1) != b'\\r': pass\n\
        open('heard', 'ab').write(got[6:-6]); os.write(1, b'ok'); os.read(0, 1)";
    let prompt: String = (1..=120).map(|line| format!("line number {line}\n")).collect();
    let sandbox = program(&format!("echo Starting; {drops}; python3 ../reader"), "");
    sandbox.write("../reader", reader);
    sandbox.wait(&sandbox.background(&prompt), 0);
    assert_eq!(sandbox.read("heard"), prompt.trim_end());

    let sandbox = program(
        &format!(
            "echo Starting; {drops}; while read -rp '> ' _ _ _ file _; do cat $file >> heard; echo ok; done"
        ),
        "",
    );
    sandbox.wait(&sandbox.background(&prompt), 0);
    assert_eq!(sandbox.read("heard"), prompt.trim_end());
}

#[test]
fn a_lost_end_of_turn_hook_is_corrected_and_marked_as_inferred() {
    let sandbox = program(
        "fleetsh signal idle; while read -erp '> ' line; do fleetsh signal working; echo ok; done",
        "lost_signal_after = '2s'",
    );
    assert_eq!(sandbox.wait(&sandbox.background("hello"), 0)["inferred"], true);
}

#[test]
fn any_command_can_say_that_it_is_blocked() {
    let sandbox = Sandbox::trusted();
    let id = sandbox.ok(&["--bg", "--exec", "fleetsh signal blocked 'Needs a token'; read token"]);
    assert_eq!(sandbox.wait(&id, 4)["detail"], "Needs a token");
}

#[test]
fn garbage_a_huge_line_or_silence_gets_a_clear_status_in_bounded_memory() {
    let faults = [
        ("yes garbage", "not JSON: garbage"),
        ("head -c 100000000 /dev/zero | tr '\\0' x", "more than 16 MiB"),
        ("cat > /dev/null", "did not answer within 1s"),
    ];
    for (driver, (script, named)) in
        ["claude", "acp"].into_iter().flat_map(|driver| faults.map(|fault| (driver, fault)))
    {
        let sandbox = Sandbox::trusted();
        sandbox.program("odd", &format!("grep VmHWM /proc/$PPID/status >> peak; {script}; sleep 7901"));
        sandbox.settings(&format!(
            "agent = 'odd'\n[agents.odd]\ndriver = '{driver}'\ncommand = ['odd']\nstart_timeout = '{}'",
            if script.starts_with("cat") { "1s" } else { "1m" }
        ));
        assert_has(&sandbox.wait(&sandbox.background("hello"), 1)["detail"], named);
        let peak: u32 = sandbox.read("peak").split_whitespace().nth_back(1).unwrap().parse().unwrap();
        assert!(peak < 90_000, "{peak} kB");
        sandbox.until_gone("sleep 7901");
    }
}

#[test]
fn a_goal_is_achieved_through_claude_codes_own_screen_while_detached() {
    let model =
        Model::new([Turn::new().say("Surely done."), Turn::new().run("touch done").say("Now it is.")]);
    let sandbox = Sandbox::with_agent("claude", &model);
    sandbox.write("../.claude/settings.json", "{}");
    let id = sandbox.ok(&[
        "--bg",
        "--agent",
        "claude-screen",
        "--permission-mode",
        "acceptEdits",
        "/goal `test -e done` passes and it is tidy",
    ]);
    let row = sandbox.wait(&id, 0);
    assert_eq!(
        (&row["goal"]["turns"], &row["inferred"], &row["last_response"]),
        (&json!(2), &json!(false), &json!("Now it is."))
    );
    assert_eq!(sandbox.read("../.claude/settings.json"), "{}");

    model.play([Turn::new().run("python3 -c 1").say("Allowed.")]);
    sandbox.ok(&["send", &id, "one more"]);
    sandbox.wait(&id, 4);
    let terminal = sandbox.terminal(&["fleetsh", "attach", &id]);
    terminal.see("1. Yes");
    // Its dialog ignores keys for a moment after it is drawn.
    until_true("it never took the key", || {
        terminal
            .press("\r")
            .shows_within(std::time::Duration::from_secs(1), |screen| screen.contents().contains("Allowed."))
    });
    sandbox.until_row(&id, |row| row["detail"] == "replied");
}

#[test]
fn a_goal_is_achieved_through_codexs_own_screen_while_detached() {
    let model = Model::new([Turn::new().say("Done here.")]);
    let sandbox = Sandbox::with_agent("codex", &model);
    let row = sandbox.wait(&sandbox.ok(&["--bg", "--agent", "codex-screen", "/goal --check true"]), 0);
    assert_eq!((&row["inferred"], &row["last_response"]), (&json!(false), &json!("Done here.")));
}

#[test]
fn native_goes_there_and_back_with_the_conversation_intact() {
    let model =
        Model::new(["First reply.", "Second reply.", "Third reply."].map(|words| Turn::new().say(words)));
    let sandbox = Sandbox::with_agent("claude", &model);
    sandbox.write("../.claude/settings.json", "{}");
    let terminal = sandbox.terminal(&["fleetsh", "--permission-mode", "manual", "remember kumquat"]);
    terminal
        .see_idle_after("First reply.")
        .enter("/native")
        .see("Claude Code")
        .see("❯ remember kumquat")
        .see("manual mode on")
        .press("and papaya")
        .see("and papaya")
        .press("\r")
        .see("Second reply.");
    terminal
        .press("/exit")
        .see("Exit the")
        .press("\r")
        .see("Back from the agent's own screen.")
        .see_last("›")
        .enter("what fruit?")
        .see("Third reply.");
    ["kumquat", "papaya"].iter().for_each(|fruit| assert_has(model.last(Kind::Prompt), fruit));
}

#[test]
fn nothing_is_typed_into_claudes_own_agent_view() {
    let model = Model::new(["First reply.", "Second reply."].map(|words| Turn::new().say(words)));
    let mut sandbox = Sandbox::with_agent("claude", &model);
    // This also turns that view off.
    sandbox.environment.remove("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC");
    sandbox.write("../.claude/settings.json", "{}");
    let id = sandbox.ok(&["--bg", "--agent", "claude-screen", "--permission-mode", "manual", "hello"]);
    sandbox.wait(&id, 0);
    let terminal = sandbox.terminal(&["fleetsh", "attach", &id]);
    terminal.see("for agents").press("\x1b[D").see("describe a task for a new session");
    sandbox.ok(&["send", &id, "papaya"]);
    assert_has(&sandbox.wait(&id, 4)["detail"], "left the conversation");
    terminal.see("describe a task for a new session");
    assert!(!model.all_sent().contains("papaya"));
}
