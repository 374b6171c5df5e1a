use fleetsh_tests::{Sandbox, assert_has, assert_lacks, terminal::*, until_true};
use serde_json::json;
use std::os::unix::fs::PermissionsExt;

#[test]
fn replied_achieved_and_stalled_are_three_labels() {
    let sandbox = Sandbox::with_worker("echo Done, all achieved.");
    let ids = [("say hello", 0), ("/goal --check true", 0), ("/goal --check false", 4), ("!exit 3", 1)].map(
        |(line, code)| {
            let row = sandbox.wait(&sandbox.background(line), code);
            format!("{} {}", row["status"].as_str().unwrap(), row["detail"].as_str().unwrap())
        },
    );
    assert_eq!(ids, ["done replied", "done achieved", "blocked stalled", "failed exited 3"]);
    assert_eq!(sandbox.ok(&["agents"]).matches("achieved").count(), 1);
    assert_eq!(sandbox.ok(&["status"]), "2 blocked · 2 done");
}

#[test]
fn a_session_is_found_by_id_prefix_or_its_readable_name() {
    let sandbox = Sandbox::with_worker("echo hello back");
    let id = sandbox.background("Please fix the flaky auth test, and then more");
    assert!(id.len() == 8 && sandbox.wait(&id, 0)["name"] == "fix-flaky-auth");
    for handle in [&id, &id[..6], "Fix-Flaky-Auth"] {
        assert_has(sandbox.ok(&["peek", handle]), "hello back");
    }
    sandbox.ok(&["--bg", "--name", "fix-flaky-auth", "again"]);
    assert_has(sandbox.run(&["logs", "fix-flaky-auth"]).exits(1).err, "could be any of");
    assert_has(sandbox.run(&["stop", "../x"]).exits(1).err, "no session");
    assert_eq!(sandbox.run(&["agents", "--json", "--cwd", "/usr"]).json(), json!([]));
}

#[test]
fn send_stores_each_line_once_and_in_order_under_concurrent_senders_and_crashes() {
    let sandbox = Sandbox::with_worker("until [ -e go ]; do sleep 0.02; done");
    let id = sandbox.background("first");
    std::thread::scope(|scope| {
        for sender in 0..6 {
            let (sandbox, id) = (&sandbox, &id);
            scope.spawn(move || {
                (0..15).for_each(|line| {
                    drop(sandbox.ok(&["send", id, &format!("sender {sender} line {line:02}")]))
                })
            });
        }
        for queued in [20, 50] {
            sandbox.until_row(&id, |row| row["queued"].as_u64() >= Some(queued));
            sandbox.kill_host(&id);
            until_true("it never came back", || sandbox.run(&["send", &id, "/loop list"]).code == 0);
        }
    });
    sandbox.write("go", "");
    sandbox.wait(&id, 0);
    for sender in 0..6 {
        let own: Vec<String> = sandbox
            .prompts()
            .into_iter()
            .filter(|prompt| prompt.starts_with(&format!("sender {sender}")))
            .collect();
        assert_eq!(own, (0..15).map(|line| format!("sender {sender} line {line:02}")).collect::<Vec<_>>());
    }
}

#[test]
fn wait_times_out_stop_ends_the_work_and_rm_ends_the_session() {
    let sandbox = Sandbox::trusted();
    let id = sandbox.ok(&["--bg", "--exec", "echo begun; setsid sleep 7301 & sleep 7302"]);
    sandbox.run(&["wait", &id, "--timeout", "300ms"]).exits(124);
    until_true("no output", || sandbox.ok(&["logs", &id]) == "begun");
    sandbox.ok(&["stop", &id]);
    assert!(sandbox.running("sleep 730").is_empty());
    assert_eq!(sandbox.wait(&id, 130)["status"], "stopped");
    sandbox.ok(&["rm", &id]);
    assert!(sandbox.rows().is_empty());
    sandbox.until_gone("");
}

#[test]
fn logs_follow_until_nothing_is_pending() {
    let sandbox = Sandbox::trusted();
    let id = sandbox.ok(&["--bg", "--exec", "echo one; until [ -e go ]; do sleep 0.02; done; printf two"]);
    let mut terminal = sandbox.terminal(&["fleetsh", "logs", "-f", &id]);
    terminal.see("one");
    sandbox.write("go", "");
    assert_eq!(terminal.exit_code(), 0);
    terminal.see("one\ntwo");
}

#[test]
fn escape_codes_in_output_and_names_show_as_text_only() {
    let sandbox = Sandbox::with_worker(
        r"until [ -e go ]; do sleep 0.02; done; printf '\033]2;EVIL\007\033[31mred\033[5m\n'",
    );
    sandbox.configure("[notify]\ncommand = 'echo \"$FLEETSH_NAME $FLEETSH_MESSAGE\" >> notified'");
    let id = sandbox.ok(&["--bg", "--name", "a\x1b]2;EVIL\x07b\x1b[5m $(touch pwned)", "/goal --check true"]);
    let (view, repl) =
        (sandbox.terminal(&["fleetsh", "agents"]), sandbox.terminal(&["fleetsh", "attach", &id]));
    view.see("1 running");
    repl.see("/goal active");
    sandbox.write("go", "");
    view.see("achieved").press(" ").see("\nred");
    repl.see("achieved");
    until_true("no notification", || sandbox.read("notified") == "ab $(touch pwned) done: achieved\n");
    for output in [
        view.written(),
        repl.written(),
        sandbox.ok(&["agents"]),
        sandbox.ok(&["logs", &id]),
        sandbox.ok(&["peek", &id]),
    ] {
        ["EVIL", "\x1b[5m"].iter().for_each(|code| assert_lacks(&output, code));
    }
    [view, repl].iter().for_each(|terminal| {
        until_true("no bell", || terminal.written().matches("\x1b]9;fleetsh: ab $(touch pwned)").count() == 1)
    });
    assert!(!sandbox.has("pwned"));
}

#[test]
fn one_notification_reaches_the_desktop_with_no_view_open() {
    let mut sandbox = Sandbox::with_worker("true");
    sandbox.program("notify-send", "echo \"$@\" >> $SANDBOX/desktop");
    sandbox.set("DISPLAY", ":none");
    let id = sandbox.ok(&["--bg", "--name", "job", "/goal --check false"]);
    assert_eq!(sandbox.wait(&id, 4)["unread"], true);
    sandbox.ok(&["stop", &id]);
    sandbox.ok(&["send", &id, "/goal"]);
    sandbox.until_gone("");
    assert_eq!(sandbox.read("../../desktop"), "--app-name=fleetsh -- fleetsh: job blocked: stalled\n");
    sandbox.ok(&["peek", &id]);
    assert_eq!(sandbox.row(&id)["unread"], false);
}

#[test]
fn a_slow_notification_holds_nothing_up() {
    let sandbox = Sandbox::with_worker("true");
    sandbox.configure("[notify]\ncommand = 'until [ -e go ]; do sleep 0.02; done; echo >> notified'");
    let id = sandbox.background("one");
    sandbox.wait(&id, 0);
    sandbox.ok(&["send", &id, "two"]);
    sandbox.wait(&id, 0);
    sandbox.write("go", "");
    until_true("a notification was lost", || sandbox.read("notified").len() == 2);
}

#[test]
fn a_closed_terminal_backgrounds_the_session_and_leaving_asks() {
    let sandbox = Sandbox::with_worker("echo begun; until [ -e go ]; do sleep 0.02; done");
    let terminal = sandbox.terminal(&["fleetsh", "--name", "kept", "/goal `test -e go` passes"]);
    terminal.see("begun").press("\x04").see("[b]ackground it, [s]top it").enter("c").see_last("›");
    drop(terminal);
    sandbox.until_row("kept", |row| row["background"] == true && row["status"] == "running");

    let mut terminal = sandbox.terminal(&["fleetsh", "--name", "ended", "work"]);
    terminal.see("begun").enter("/exit").see("[s]top it").enter("s");
    assert_eq!((terminal.exit_code(), &sandbox.row("ended")["status"]), (0, &json!("stopped")));
    sandbox.write("go", "");
    sandbox.wait("kept", 0);
}

#[test]
fn continue_and_resume_list_both_kinds_and_a_goal_keeps_its_counters() {
    let sandbox = Sandbox::with_worker("date +%N >> work; echo worked");
    sandbox.wait(&sandbox.ok(&["--bg", "--name", "night", "/goal --max-turns 2 --check false"]), 3);
    sandbox.ok(&["-p", "--name", "day", "hello there"]);
    sandbox.terminal(&["fleetsh", "-c"]).see("── day").see("› hello there\nworked");
    let terminal = sandbox.terminal(&["fleetsh", "-r"]);
    terminal
        .see(" 1 day                  <1m      replied")
        .see(" 2 night                <1m  bg  blocked: limit")
        .enter("2");
    terminal
        .see("Turn 2 of 2")
        .enter("/goal resume --max-turns 3")
        .see("Turn 3 of 3")
        .see("limit of 3 turns")
        .enter("/resume day")
        .see("── day");
    assert_eq!(sandbox.ok(&["-p", "-r", "day", "again"]), "worked");
}

#[test]
fn vim_and_less_survive_detach_resize_and_attach() {
    let sandbox = Sandbox::trusted();
    sandbox.sh("seq 1000 > numbers");
    // An answer to vim's questions about the terminal could run into the next key.
    let mut terminal = sandbox.terminal(&[
        "fleetsh",
        "--name",
        "vim",
        "--exec",
        "vim -u NONE -N --cmd 'set t_RV= t_u7=' note",
    ]);
    terminal.see("[New]").press("ihello").see("hello").press(LEFT).press(DETACH).see("Detached");
    assert!(terminal.exit_code() == 0 && terminal.is_in_line_mode() && !terminal.screen().alternate_screen());
    let mut terminal = Terminal::open(&sandbox, &["fleetsh", "attach", "vim"], 30, 100);
    terminal
        .see("hello")
        .press("X")
        .see("hellXo")
        .press(ESC)
        .enter(":echo &columns.'x'.&lines")
        .see("100x30");
    terminal
        .resize(20, 60)
        .until("a redraw", |text| text.matches('~').count() == 18 && !text.contains("100x30"));
    terminal.enter(":echo &columns.'x'.&lines").see("60x20").enter(":wq");
    assert_eq!((terminal.exit_code(), &*sandbox.read("note")), (0, "hellXo\n"));

    let id = sandbox.ok(&["--bg", "--exec", "less numbers; echo left less"]);
    // This is the size that less starts with. It misses a resize that comes while it starts, in any terminal.
    Terminal::open(&sandbox, &["fleetsh", "attach", &id], 40, 120)
        .see("1\n2\n3")
        .press("G")
        .see("1000\n(END)")
        .press(DETACH)
        .see("Detached");
    Terminal::open(&sandbox, &["fleetsh", "attach", &id], 10, 40)
        .see("969\n970\n:")
        .press("g")
        .see("\n8\n9\n")
        .press("q")
        .see("left less");
    sandbox.wait(&id, 0);
    sandbox.terminal(&["fleetsh", "attach", &id]).see_idle_after("left less");
}

#[test]
fn a_hidden_key_is_whole_again_in_a_check_that_is_read_back() {
    let mut sandbox = Sandbox::with_worker("true");
    sandbox.set("SOME_TOKEN", "token-0123456789");
    let id =
        sandbox.background("/goal --max-turns 1 --check 'test -e go && test token-0123456789 = $SOME_TOKEN'");
    sandbox.wait(&id, 3);
    sandbox.until_gone("");
    sandbox.write("go", "");
    sandbox.ok(&["send", &id, "/goal resume --max-turns 2"]);
    sandbox.wait(&id, 0);
}

#[test]
fn state_is_private_and_holds_no_api_key() {
    let mut sandbox = Sandbox::with_worker("env | grep SOME_API");
    sandbox.set("SOME_API_KEY", "sk-very-secret-0123456789");
    let terminal = sandbox.terminal(&["fleetsh", "/goal --check 'env | grep SOME_API; ls'"]);
    terminal.see("Goal achieved").enter("!echo sk-very-secret-0123456789 | tr s- S_").see("Sk_very");
    assert_eq!(sandbox.sh("grep -rl sk-very-secret ~/.local || true"), "");
    assert_has(
        sandbox.sh("cat ~/.local/state/fleetsh/sessions/*/pty.log"),
        "SOME_API_KEY=[secret:SOME_API_KEY]",
    );
    assert_eq!(
        sandbox
            .sh("find ~/.local/state/fleetsh $XDG_RUNTIME_DIR/fleetsh \\( -type f -o -type d \\) -perm /077"),
        ""
    );

    // Everything above fleetsh's own folders is opened, so that only its own modes are tested.
    sandbox.sh("chmod a+rx $SANDBOX $SANDBOX/run ~ ~/.local ~/.local/state");
    assert_eq!(sandbox.state().metadata().unwrap().permissions().mode() & 0o777, 0o700);
    let reach = "import glob, os, socket, sys\n\
        paths = glob.glob(os.environ['XDG_RUNTIME_DIR'] + '/fleetsh/*/*') + glob.glob(os.environ['HOME'] + '/.local/state/fleetsh/sessions/*/*')\n\
        assert any(path.endswith('socket') for path in paths)\n\
        others = os.getuid() == 0 and open('/proc/self/uid_map').read().split()[2] != '1'\n\
        if others: os.setuid(65534)\n\
        closed = lambda path: not os.access(path, os.F_OK) if others else os.stat(os.path.dirname(path)).st_mode & 0o77 == 0\n\
        sys.exit(not all(map(closed, paths)))";
    fleetsh_tests::sandbox::Ran::of(sandbox.command("python3").args(["-c", reach])).exits(0);
}

#[test]
fn a_key_that_comes_with_a_resize_is_read_at_once() {
    use nix::sys::termios::{FlowArg, tcflow};
    let sandbox = Sandbox::trusted();
    let terminal = sandbox.terminal(&["fleetsh", "agents"]);
    terminal.see("type to start a session");
    let about = |name: &str| std::fs::read_to_string(format!("/proc/{}/{name}", terminal.pid())).unwrap();
    let is_writing = || about("syscall").starts_with(&format!("{} ", nix::libc::SYS_write));
    let has_signal = || !about("status").contains("ShdPnd:\t0000000000000000");
    // With output stopped, the second resize and the key both come while the first is being drawn.
    let tty = std::fs::File::open(format!("/proc/{}/fd/0", terminal.pid())).unwrap();
    tcflow(&tty, FlowArg::TCOOFF).unwrap();
    terminal.resize(24, 81);
    until_true("the drawing to block", is_writing);
    terminal.resize(24, 80);
    until_true("the resize to be noted", || !has_signal() && is_writing());
    terminal.press("x");
    tcflow(&tty, FlowArg::TCOON).unwrap();
    terminal.see("› x");
}
