use fleetsh_tests::{Sandbox, assert_has, assert_lacks, terminal::*};
use nix::sys::signal::{Signal, kill};

/// Replies only when the test lets it.
const GATED: &str = "echo started; until [ -e go ]; do sleep 0.02; done; echo \"answered $1\"";

#[test]
fn trust_is_asked_once_and_an_unused_prompt_leaves_no_session() {
    let sandbox = Sandbox::untrusted();
    let mut first = sandbox.terminal(&["fleetsh"]);
    first.see("Trust this folder?").enter("y").see_last("›").press("\x04");
    assert_eq!(first.exit_code(), 0);
    assert_lacks(sandbox.terminal(&["fleetsh"]).see_last("›").text(), "Trust");
    assert!(sandbox.rows().is_empty());
}

#[test]
fn commands_and_paths_complete_and_history_is_kept() {
    let sandbox = Sandbox::with_worker("echo ok");
    sandbox.write("notes.txt", "from the file");
    let mut terminal = sandbox.terminal(&["fleetsh"]);
    terminal
        .see_last("›")
        .press("/go")
        .see("› /go\n▸ /goal")
        .press("\t")
        .see_last("› /goal [FLAGS] CONDITION");
    terminal.press("--max-tu\t").see_last("› /goal --max-turns").press("\x03").see_last("›");
    terminal.press("!cat no\t").see_last("› !cat notes.txt").press("\r").see_idle_after("from the file");
    terminal.enter("/help").see("Other slash commands go to the agent").enter("/exit");
    assert_eq!(terminal.exit_code(), 0);
    sandbox.terminal(&["fleetsh"]).see_last("›").press(&UP.repeat(3)).see_last("› !cat notes.txt");
}

#[test]
fn a_paste_and_a_continued_line_are_each_one_prompt() {
    let sandbox = Sandbox::with_worker("echo reply $(grep -c ^-- $SANDBOX/prompts)");
    let terminal = sandbox.terminal(&["fleetsh"]);
    terminal
        .see_last("›")
        .enter("\x1b[200~one\rtwo\x1b[201~")
        .see_idle_after("reply 1")
        .enter("three\\")
        .enter("four")
        .see("reply 2");
    assert_eq!(sandbox.prompts(), ["one\ntwo", "three\nfour"]);
}

#[test]
fn output_streams_and_text_typed_during_a_turn_is_queued() {
    let sandbox = Sandbox::with_worker(GATED);
    let terminal = sandbox.terminal(&["fleetsh", "first"]);
    terminal.see("started").press("second\rthird\rhalf a li").see("↳ queued: second\n↳ queued: third");
    sandbox.write("go", "");
    terminal.see("answered third").see_last("› half a li");
    assert_eq!(sandbox.prompts(), ["first", "second", "third"]);
}

#[test]
fn the_status_line_is_live_and_esc_pauses_the_goal() {
    let sandbox = Sandbox::with_worker(GATED);
    let terminal = sandbox.terminal(&["fleetsh", "/goal `test -e go` passes"]);
    terminal
        .see("◎ /goal active · 1s · turn 1/50")
        .resize(24, 30)
        .press(ESC)
        .see("Goal paused")
        .see_no("/goal active");
    sandbox.until_gone("bin/worker");
    sandbox.write("go", "");
    terminal.enter("/goal resume").see("Goal achieved");
}

#[test]
fn a_shell_command_gets_the_terminal_and_the_agent_sees_its_output() {
    let sandbox = Sandbox::with_worker("echo fine");
    let terminal = sandbox.terminal(&["fleetsh"]);
    terminal
        .see_last("›")
        .enter("!read -p \"na\"me: name; echo hello $name")
        .see("name:")
        .enter("Ada")
        .see_idle_after("hello Ada");
    terminal.enter("what now").see("fine");
    assert_eq!(terminal.text().matches("hello Ada").count(), 1);
    assert_has(&sandbox.prompts()[0], "hello Ada\n(exited 0)");
}

#[test]
fn what_a_shell_command_does_not_read_comes_back_and_is_not_sent_unasked() {
    let sandbox = Sandbox::with_worker("echo fine");
    let terminal = sandbox.terminal(&["fleetsh"]);
    terminal.see_last("›").enter("!echo wait''ing; read mine; until test -e go; do sleep 0.05; done");
    terminal.see("waiting").press("for it\rfirst line\r\r!touch ran\rhalf\x1b a limé\x7f\x7fn").see(" a lin");
    sandbox.write("go", "");
    terminal.see("kept for ↑: first line").see("kept for ↑: !touch ran").see_last("› half a lin");
    terminal.enter("e").see_idle_after("fine");
    assert_lacks(terminal.text(), "kept for ↑: for it");
    let [prompt] = &sandbox.prompts()[..] else { panic!("one prompt was sent") };
    assert!(prompt.lines().any(|line| line == "half a line"), "{prompt}");
    terminal.press("\x1b[A\x1b[A\x1b[A").see_last("› first line");
    assert!(!sandbox.has("ran"));
}

#[test]
fn what_was_typed_with_the_echo_off_does_not_come_back() {
    let sandbox = Sandbox::with_worker("echo fine");
    let terminal = sandbox.terminal(&["fleetsh"]);
    terminal.see_last("›").enter("!stty -echo; echo wait''ing; read mine; stty echo; echo en''ded");
    terminal.see("waiting").press("first\rhunter2\r").see_idle_after("ended");
    terminal.enter("next").see_idle_after("fine");
    assert_lacks(terminal.written(), "hunter2");
}

#[test]
fn a_paste_that_a_shell_command_does_not_read_comes_back_in_one_piece() {
    let sandbox = Sandbox::with_worker("echo fine");
    let terminal = sandbox.terminal(&["fleetsh"]);
    terminal.see_last("›").enter("!echo wait''ing; read mine");
    terminal.see("waiting").press(&format!("for it\r{}", "pasted\r".repeat(20))).see("20 lines");
    assert_lacks(terminal.text(), "kept for");
}

#[test]
fn the_rest_of_a_password_is_dropped_if_its_command_ends_first() {
    let sandbox = Sandbox::with_worker("echo fine");
    let terminal = sandbox.terminal(&["fleetsh"]);
    terminal.see_last("›").enter("!stty -echo; echo wait''ing; read name");
    terminal.see("waiting").press("me\rhunt").see("hidden line is dropped").enter("er2-tail");
    terminal.see_last("›").enter("next").see_idle_after("fine");
    assert_lacks(terminal.written() + &sandbox.prompts().concat(), "er2-tail");
}

#[test]
fn in_tmux_a_command_after_a_full_screen_program_leaves_the_conversation_in_place() {
    let sandbox = Sandbox::with_worker("echo fine");
    let terminal = sandbox.terminal(&["sh", "-c", "tmux -u -S $SANDBOX/tmux new fleetsh \\; set status off"]);
    terminal.see_last("›").enter(r"!printf '\e[?1049hfull\e[?1049l'; echo fir''st").see_idle_after("first");
    terminal.enter("hello").see_idle_after("fine");
    terminal.enter("!echo sec''ond").see_idle_after("second");
    terminal.enter(r"!echo thi''rd; printf '\e[?1049hleft o''pen'; read line").see("left open");
    terminal.enter("").see_idle_after("third");
    for shown in ["first", "› hello", "second"] {
        assert_has(terminal.text(), shown);
    }
}

#[test]
fn a_draft_is_written_into_the_prompt_and_not_started() {
    let sandbox = Sandbox::with_worker("true");
    sandbox.judge("echo '`make test` exits 0'");
    sandbox
        .terminal(&["fleetsh"])
        .see_last("›")
        .enter("/goal --draft fix the tests")
        .see_last("› /goal `make test` exits 0");
    assert!(sandbox.rows()[0]["goal"].is_null() && sandbox.prompts().is_empty());
}

#[test]
fn no_color_is_honoured_and_the_terminal_is_left_sane() {
    let mut sandbox = Sandbox::with_worker("printf '\\033[31mred\\033[0m\\n'; sleep 7201");
    sandbox.set("NO_COLOR", 1);
    let mut terminal = sandbox.terminal(&["fleetsh", "/goal it works"]);
    terminal.see("red").press(LEFT).see("1 running");
    assert!(!terminal.is_in_line_mode());
    assert!(
        !terminal
            .written()
            .split("\x1b[")
            .skip(1)
            .any(|code| code.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').starts_with('m'))
    );
    kill(terminal.pid(), Signal::SIGTERM).unwrap();
    assert_eq!(terminal.exit_code(), 143);
    assert!(terminal.is_in_line_mode());
    assert!(terminal.shows_within(fleetsh_tests::patience(), |screen| !screen.alternate_screen()
        && !screen.hide_cursor()
        && !screen.bracketed_paste()));
}

#[test]
fn lines_that_are_typed_before_the_prompt_opens_are_each_sent() {
    let sandbox = Sandbox::with_worker("echo \"answered $1\"");
    let terminal = sandbox.terminal(&["sh", "-c", "until [ -e go ]; do sleep 0.02; done; exec fleetsh"]);
    terminal.enter("één").enter("two").see("two");
    sandbox.write("go", "");
    terminal.see_idle_after("answered two").enter("three\nfour").see("answered three\nfour");
    assert_eq!(sandbox.prompts(), ["één", "two", "three\nfour"]);
}

#[test]
fn a_draft_that_wraps_is_drawn_once_after_each_resize_and_erases_nothing() {
    let sandbox = Sandbox::with_worker("true");
    let tmux = |words: &str| sandbox.sh(&format!("tmux -u -f /dev/null -S $SANDBOX/run/tmux {words}"));
    let draft = format!("begin {} end", "word ".repeat(18));
    let shows = |wanted: &str| {
        fleetsh_tests::until(|| {
            Some(tmux("capture-pane -p -J -S -"))
                .filter(|text| text.ends_with(wanted))
                .ok_or_else(|| tmux("capture-pane -p"))
        })
    };
    tmux("new -d -x 80 -y 24 fleetsh '!seq 101 130'");
    shows("130\n── worker\n›");
    tmux(&format!("send-keys -l '{draft}'"));
    for (width, name) in [(40, "one"), (120, "two"), (30, "three")] {
        shows(" end");
        tmux(&format!("resize-window -x {width}"));
        // tmux rewraps its screen at once, and tells the program a little later.
        let size = format!("stty -F {} size", tmux("display -p '#{pane_tty}'"));
        fleetsh_tests::until_true("the size never changed", || sandbox.sh(&size) == format!("24 {width}"));
        sandbox.ok(&["send", sandbox.rows()[0]["id"].as_str().unwrap(), &format!("/rename {name}")]);
        shows(&format!("Renamed to {name}.\n── worker\n› {draft}"));
    }
    let text = tmux("capture-pane -p -J -S -");
    assert_has(&text, "130\nRenamed to one.\nRenamed to two.\nRenamed to three.");
    assert_eq!(text.matches("begin").count(), 1);
}

#[test]
fn keys_work_after_a_stop_and_fg() {
    let sandbox = Sandbox::with_worker("echo \"heard $1\"");
    sandbox.write("../.bashrc", "PS1='sh> '\n");
    let terminal = Terminal::open(&sandbox, &["bash"], 40, 100);
    let stop_and_continue = || {
        sandbox.running("fleetsh --name")[0].signal(nix::sys::signal::Signal::SIGSTOP);
        terminal.see("Stopped").enter("clear; fg");
    };
    terminal.see_last("sh>").enter("fleetsh --name it").see_last("›").press("ac").see_last("› ac");
    stop_and_continue();
    terminal.see_no("Stopped").see_last("› ac").press(LEFT).press("b").see_last("› abc").press("\r");
    terminal.see_idle_after("heard abc").press(LEFT).see("1 done");
    stop_and_continue();
    terminal.see_no("Stopped").see("1 done").press(" ").see("type to reply");
}
