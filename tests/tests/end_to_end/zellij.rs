//! Real zellij with the real plugin. `FLEETSH_ZELLIJ` picks the version.

use fleetsh_tests::{
    Model, Sandbox, Turn, assert_has, assert_lacks, terminal::*, until_true, zellij::SESSION,
};

fn sandbox(worker: &str) -> Sandbox {
    let mut sandbox = Sandbox::with_worker(worker);
    sandbox.use_zellij();
    sandbox
}

fn to_fleet(sandbox: &Sandbox, terminal: &Terminal) {
    sandbox.until_focus(|pane| pane.starts_with("terminal"));
    terminal.press(LEFT);
    sandbox.until_focus(|pane| pane.starts_with("plugin"));
}

#[test]
fn the_first_run_asks_for_permission_and_rows_then_change_live() {
    let sandbox = sandbox("until [ -e go ]; do sleep 0.02; done");
    let settings = sandbox.read("../.config/zellij/config.kdl");
    let terminal = sandbox.open_zellij(24, 80);
    terminal.see("No sessions yet").see("/ for commands");
    // Releases of zellij frame a pane's title differently.
    terminal.until("the title `fleet`", |screen| {
        let titles = screen.lines().nth(1).unwrap_or_default();
        titles.split(['┌', '─', '│']).any(|title| title.trim() == "fleet")
    });
    sandbox.until_focus(|pane| pane.starts_with("terminal"));
    sandbox.ok(&["--bg", "--name", "job", "/goal `test -e go` passes"]);
    terminal.see("Running 1").see("job");
    sandbox.write("go", "");
    terminal.see("Done 1").see("achieved");
    assert_eq!(sandbox.read("../.config/zellij/config.kdl"), settings);
}

#[test]
fn a_request_is_approved_and_a_reply_sent_from_the_pane() {
    let model =
        Model::new([Turn::new().run("touch made").say("Made it."), Turn::new().say("You are welcome.")]);
    let mut sandbox = Sandbox::with_agent("claude", &model);
    sandbox.use_zellij();
    let terminal = sandbox.open_zellij(30, 120);
    terminal.see("/ for commands");
    to_fleet(&sandbox, &terminal);
    terminal
        .enter_in_plugin("make it")
        .see("1 blocked")
        .press("\t")
        .see("│ touch made")
        .press(APPROVE)
        .see("Made it.");
    terminal.enter_in_plugin("Thanks").see("› Thanks").see("You are welcome.");
    assert!(sandbox.has("made"));
}

#[test]
fn a_line_typed_in_one_burst_is_never_sent_changed() {
    let sandbox = sandbox("true");
    let terminal = sandbox.open_zellij(30, 200);
    terminal.see("/ for commands");
    to_fleet(&sandbox, &terminal);
    let line = "test -f made && echo the quick brown fox jumps over it";
    terminal.press("x").see("› x▏").enter(line);
    terminal.until("an answer to Enter", |text| text.contains("Not sent") || text.contains("1 done"));
    if terminal.text().contains("Not sent") {
        assert_eq!(sandbox.rows().len(), 0);
    } else {
        assert_eq!(sandbox.prompts(), [format!("x{line}")]);
    }
}

#[test]
fn left_goes_to_the_fleet_and_back_and_enter_opens_one_pane() {
    let sandbox = sandbox("echo \"heard $1\"");
    let other = sandbox.ok(&["--bg", "--name", "other", "elsewhere"]);
    let terminal = sandbox.open_zellij(30, 120);
    let home = sandbox.until_focus(|pane| pane.starts_with("terminal"));
    terminal.see("/ for commands").enter("mine").see("heard mine").see("mine · done");
    to_fleet(&sandbox, &terminal);
    terminal.see("▸  mine").press(LEFT);
    sandbox.until_focus(|pane| pane == home);

    to_fleet(&sandbox, &terminal);
    terminal.press(DOWN).see("▸● other").press("\r").see("── other").see("other · done");
    let opened = sandbox.until_focus(|pane| pane.starts_with("terminal") && pane != home);
    to_fleet(&sandbox, &terminal);
    terminal.press("\r");
    sandbox.until_focus(|pane| pane == opened);
    assert_eq!(sandbox.running(&format!("attach -- {other}")).len(), 1);
    assert_eq!(terminal.text().matches("blocked ·").count(), 1);
}

#[test]
fn bg_moves_the_session_into_a_pane_and_gives_the_shell_back_with_the_focus() {
    for placement in ["stack", "tab"] {
        let sandbox = sandbox("echo begun; sleep 7701");
        sandbox.configure(&format!("[zellij]\npanes = '{placement}'"));
        let terminal = sandbox.open_zellij(30, 120);
        let home = sandbox.until_focus(|pane| pane.starts_with("terminal"));
        terminal
            .see("/ for commands")
            .enter("long job")
            .see("begun")
            .enter("/bg")
            .see("is in the background")
            .see("shell$");
        assert_eq!((sandbox.focused_pane(), sandbox.running("fleetsh attach").len()), (home.clone(), 1));
        terminal.enter("clear; fleetsh --bg --pane --exec 'sleep 7702'; echo status $?").see("status 0");
        assert_eq!((sandbox.focused_pane(), sandbox.running("fleetsh attach").len()), (home, 2));
        if placement == "tab" {
            terminal.see_no("long-job · running");
            sandbox.zellij_action("go-to-tab-name fleet");
        }
        terminal.see("long-job · running");

        let pane = sandbox.running("fleetsh attach")[0].clone();
        pane.signal(nix::sys::signal::Signal::SIGHUP);
        until_true("the pane stayed", || sandbox.running("fleetsh attach").len() == 1);
        assert!(sandbox.rows().iter().all(|row| row["status"] == "running"));
    }
}

#[test]
fn bg_waits_for_a_new_tab_that_a_busy_zellij_makes_late() {
    let sandbox = sandbox("echo begun; sleep 7704");
    sandbox.configure("[zellij]\npanes = 'tab'");
    let terminal = sandbox.open_zellij(30, 120);
    let home = sandbox.until_focus(|pane| pane.starts_with("terminal"));
    sandbox.sh("mv $SANDBOX/bin/zellij $SANDBOX/zellij");
    sandbox.program(
        "zellij",
        r#"if [ "$2" = go-to-tab-name ]; then touch $SANDBOX/asked; exit; fi
$SANDBOX/zellij "$@" || exit
if rm $SANDBOX/asked 2>/dev/null; then until $SANDBOX/zellij action go-to-tab-name --create fleet; do :; done; fi"#,
    );
    terminal.see("/ for commands").enter("long job").see("begun").enter("/bg").see("is in the background");
    assert_eq!(sandbox.focused_pane(), home);
    terminal.see_no("long-job · running");
    sandbox.sh("mv $SANDBOX/zellij $SANDBOX/bin/zellij");
    sandbox.zellij_action("go-to-tab-name fleet");
    terminal.see("long-job · running").see_no("is in the background");
}

#[test]
fn agents_opens_the_plugin_in_a_users_own_zellij_though_fleetsh_is_not_on_its_path() {
    let sandbox = sandbox("true");
    sandbox.sh("mv $SANDBOX/bin/fleetsh $SANDBOX/elsewhere");
    let terminal = Terminal::open(&sandbox, &["zellij"], 40, 140);
    terminal
        .see("shell$")
        .enter("$SANDBOX/elsewhere agents")
        .see("(y/n)")
        .press("y")
        .see("No sessions yet")
        .press(LEFT)
        .see_no("No sessions yet");
    terminal.enter("$SANDBOX/elsewhere zellij").see("/ for commands").see("No sessions yet");
}

#[test]
fn a_denied_permission_is_explained() {
    let sandbox = sandbox("true");
    let terminal = Terminal::open(&sandbox, &["fleetsh", "zellij"], 30, 160);
    terminal.see("(y/n)").press("n").see("Permission was denied").see("fleetsh agents --native");
}

#[test]
fn a_missing_fleetsh_is_explained_and_the_pane_recovers() {
    let sandbox = sandbox("true");
    sandbox.ok(&["doctor"]);
    sandbox.sh("mv $SANDBOX/bin/fleetsh $SANDBOX/elsewhere; rm ~/.local/share/fleetsh/bin/fleetsh");
    sandbox.write(
        "../own.kdl",
        "layout { pane; pane focus=true { plugin location=\"file:~/.local/share/fleetsh/fleetsh.wasm\"; }; }",
    );
    let terminal = Terminal::open(&sandbox, &["zellij", "--new-session-with-layout", "../own.kdl"], 40, 160);
    terminal.see("(y/n)").press("y");
    terminal.see("fleetsh is not on zellij's PATH").see("fleetsh doctor");
    sandbox.sh("$SANDBOX/elsewhere doctor");
    terminal.see("No sessions yet");
}

#[test]
fn with_two_fleet_panes_and_two_clients_each_action_happens_once() {
    let sandbox = sandbox("echo heard");
    let first = sandbox.open_zellij(40, 160);
    sandbox.until_focus(|pane| pane.starts_with("terminal"));
    first.see("/ for commands");
    sandbox.zellij_action("new-pane --plugin file:$HOME/.local/share/fleetsh/fleetsh.wasm");
    let has_two_fleets = |text: &str| text.matches("No sessions yet").count() == 2;
    // zellij fails to start a plugin for a client that attaches while it is loading.
    first.until("two fleets", has_two_fleets);
    let second = Terminal::open(&sandbox, &["zellij", "attach", SESSION], 40, 160);
    second.until("two fleets", has_two_fleets);
    first.press("\x1b[<0;10;20M\x1b[<0;10;20m").until("the focus on the fleet", |text| {
        text.lines()
            .nth(1)
            .is_some_and(|top| top.find("FOCUS").is_some_and(|at| top[..at].chars().count() < 70))
    });
    first.enter_in_plugin("only once");
    for terminal in [&first, &second] {
        terminal.until("it in both", |text| text.matches("1 done").count() == 2);
    }
    first.press("\r").see("── only-once");
    assert_eq!(
        (sandbox.rows().len(), sandbox.prompts().len(), sandbox.running("fleetsh attach").len()),
        (1, 1, 1)
    );
}

#[test]
fn a_zellij_command_that_hangs_affects_no_session_and_leaves_no_child() {
    let mut sandbox = Sandbox::with_worker("echo begun; until [ -e go ]; do sleep 0.02; done");
    sandbox.program("zellij", "sleep 7703");
    sandbox.set("ZELLIJ_SESSION_NAME", "hung");
    sandbox.set("ZELLIJ_PANE_ID", 1);
    let terminal = sandbox.terminal(&["fleetsh", "--name", "it", "/goal `test -e go` passes"]);
    terminal.see("begun").press(LEFT);
    sandbox.write("go", "");
    sandbox.wait("it", 0);
    terminal.see("1 done").press(LEFT).see("timed out").see("Goal achieved");
    assert!(sandbox.running("sleep 7703").is_empty());
}

#[test]
fn sessions_go_on_when_zellij_quits() {
    let sandbox = sandbox("echo begun; until [ -e go ]; do sleep 0.02; done");
    let mut terminal = sandbox.open_zellij(30, 120);
    sandbox.until_focus(|pane| pane.starts_with("terminal"));
    terminal.see("/ for commands").enter("/goal `test -e go` passes").see("begun").press("\x11");
    terminal.exit_code();
    sandbox.until_gone("zellij --server");
    sandbox.write("go", "");
    assert_has(&sandbox.wait(sandbox.rows()[0]["id"].as_str().unwrap(), 0)["detail"], "achieved");
}

/// Types a command into the shell that has the focus, and waits for its end.
fn start_in_pane(sandbox: &Sandbox, terminal: &Terminal, name: &str) -> String {
    terminal.enter(&format!(
        "fleetsh --bg --pane --name {name} go > ~/{name}.part 2>&1; mv ~/{name}.part ~/{name}"
    ));
    until_true("the start", || sandbox.has(&format!("../{name}")));
    sandbox.read(&format!("../{name}"))
}

fn layout(sandbox: &Sandbox) -> String {
    fleetsh_tests::until(|| {
        let layout = sandbox.zellij_action("dump-layout");
        if layout.contains("tab ") { Ok(layout) } else { Err(layout) }
    })
}

fn panes_of_sessions(sandbox: &Sandbox) -> usize {
    layout(sandbox).matches("\"attach\"").count()
}

#[test]
fn a_pane_opens_and_the_focus_comes_back_to_a_floating_shell_or_one_in_the_fleet_tab() {
    for (placement, action) in [
        ("stack", "toggle-floating-panes"),
        ("tab", "toggle-floating-panes"),
        ("tab", "new-tab --name fleet"),
    ] {
        let sandbox = sandbox("true");
        sandbox.configure(&format!("[zellij]\npanes = '{placement}'"));
        let terminal = sandbox.open_zellij(30, 120);
        terminal.see("/ for commands");
        let prompt = sandbox.until_focus(|pane| pane.starts_with("terminal"));
        sandbox.zellij_action(action);
        let shell = sandbox.until_focus(|pane| pane.starts_with("terminal") && pane != prompt);
        terminal.see("shell$");
        for (name, count) in [("one", 1), ("two", 2)] {
            let said = start_in_pane(&sandbox, &terminal, name);
            assert_eq!(sandbox.focused_pane(), shell, "{placement}, {action}: {said}");
            assert_eq!(panes_of_sessions(&sandbox), count, "{placement}, {action}: {said}");
            assert_eq!(sandbox.running("fleetsh attach").len(), count);
        }
    }
}

#[test]
fn a_pane_that_the_stack_has_no_room_for_goes_to_the_fleet_tab_until_that_is_full_too() {
    let sandbox = sandbox("true");
    let terminal = sandbox.open_zellij(12, 100);
    terminal.see("/ for commands");
    let shell = sandbox.until_focus(|pane| pane.starts_with("terminal"));
    terminal.press("\x04").see("shell$");
    // A busy zellij prints no layout at times.
    sandbox.sh("mv $SANDBOX/bin/zellij $SANDBOX/zellij");
    sandbox.program(
        "zellij",
        r#"test "$2" = dump-layout && mkdir $SANDBOX/missed 2>/dev/null && exit
exec $SANDBOX/zellij "$@""#,
    );
    let is_refused = |count: &usize| {
        let said = start_in_pane(&sandbox, &terminal, &format!("job{count}"));
        assert_eq!(sandbox.focused_pane(), shell);
        said.contains("zellij has no room for another pane")
    };
    let opened = (0..20).find(is_refused).unwrap();
    assert_eq!((panes_of_sessions(&sandbox), sandbox.running("fleetsh attach").len()), (opened, opened));
    assert_has(layout(&sandbox), "tab name=\"fleet\"");
    assert_eq!(sandbox.rows().len(), opened + 1);
}

#[test]
fn panes_that_are_asked_for_at_once_all_go_to_the_fleet_tab() {
    let sandbox = sandbox("true");
    sandbox.configure("[zellij]\npanes = 'tab'");
    let terminal = sandbox.open_zellij(30, 120);
    terminal.see("/ for commands");
    let shell = sandbox.until_focus(|pane| pane.starts_with("terminal"));
    terminal.press("\x04").see("shell$");
    terminal.enter(
        "for name in a b c; do fleetsh --bg --pane --name $name go 2>> ~/said & done; wait; touch ended",
    );
    until_true("the starts", || sandbox.has("ended"));
    assert_lacks(sandbox.read("../said"), "zellij");
    let layout = layout(&sandbox);
    assert_eq!(
        layout.split_once("tab name=\"fleet\"").unwrap().1.matches("\"attach\"").count(),
        3,
        "{layout}"
    );
    assert_eq!(sandbox.focused_pane(), shell);
}

#[test]
fn a_pane_opens_though_zellij_fails_to_find_its_session_several_times() {
    let sandbox = sandbox("true");
    let terminal = sandbox.open_zellij(30, 120);
    terminal.see("/ for commands");
    sandbox.until_focus(|pane| pane.starts_with("terminal"));
    terminal.press("\x04").see("shell$");
    sandbox.sh("mv $SANDBOX/bin/zellij $SANDBOX/zellij");
    sandbox.program(
        "zellij",
        r#"for n in 1 2 3; do mkdir $SANDBOX/missed$n 2>/dev/null && echo There is no active session! && exit 1; done
exec $SANDBOX/zellij "$@""#,
    );
    assert_lacks(start_in_pane(&sandbox, &terminal, "one"), "zellij");
    assert_eq!(panes_of_sessions(&sandbox), 1);
}

#[test]
fn the_fleet_is_told_to_focus_an_old_pane_but_not_a_new_one_that_the_user_may_have_left() {
    let sandbox = sandbox("true");
    let id = sandbox.ok(&["--bg", "go"]);
    let terminal = sandbox.open_zellij(30, 120);
    terminal.see("/ for commands");
    sandbox.until_focus(|pane| pane.starts_with("terminal"));
    terminal.press("\x04").see("shell$");
    terminal.enter(&format!("fleetsh open-pane {id} > new; fleetsh open-pane {id} > old; touch ended"));
    until_true("the opening", || sandbox.has("ended"));
    assert_eq!(sandbox.read("new"), "");
    assert_eq!(sandbox.focused_pane(), format!("terminal_{}", sandbox.read("old").trim()));
}
