use fleetsh_tests::{Model, Sandbox, Turn, assert_has, terminal::*};

#[test]
fn three_claude_sessions_go_from_bg_through_the_peek_to_achieved() {
    let names = ["one", "two", "three"];
    let models = names
        .map(|name| Model::new([Turn::new().run(&format!("touch {name}")).say(&format!("Made {name}."))]));
    let mut sandbox = Sandbox::trusted();
    for (name, model) in names.iter().zip(&models) {
        sandbox.use_agent("claude", model);
        let mut terminal = sandbox.terminal(&["fleetsh", "--name", name]);
        terminal
            .see_last("›")
            .enter(&format!("/goal `test -e {name}` passes"))
            .see("◎ Goal:")
            .enter("/bg")
            .see("is in the background");
        assert_eq!(terminal.exit_code(), 0);
        sandbox.wait(name, 4);
    }
    let terminal = sandbox.terminal(&["fleetsh"]);
    terminal.see_last("›").press(LEFT).see("3 blocked");
    for (done, name) in (1..).zip(names) {
        terminal
            .press("\t")
            .see(&format!("? Bash\n│ touch {name}"))
            .press(APPROVE)
            .see(&format!("{done} done"));
        terminal
            .press(RIGHT)
            .see(&format!("── {name}"))
            .see(&format!("Made {name}.\n✓ check: test -e {name}"))
            .see_last("›");
        terminal.press(LEFT).until("its row", |text| {
            text.lines().any(|line| line.starts_with(&format!("▸  {name}")) && line.contains("achieved"))
        });
    }
    terminal.see("0 blocked · 0 running · 3 done · $0.03");
}

#[test]
fn left_opens_the_fleet_during_a_turn_and_left_returns_to_what_was_missed() {
    let sandbox = Sandbox::with_worker("echo begun; until [ -e go ]; do sleep 0.02; done; echo finished");
    sandbox.ok(&["--bg", "--name", "other", "--exec", "sleep 7501"]);
    let terminal = sandbox.terminal(&["fleetsh", "--name", "mine", "work"]);
    terminal.see("begun").press(LEFT).see("▸  mine");
    sandbox.write("go", "");
    terminal.see("▸● mine").press(LEFT).see_idle_after("finished");
    assert_eq!(terminal.text().matches("begun").count(), 1, "{}", terminal.text());
    terminal.press("ab").press(LEFT).press("X").see_last("› aXb");
}

#[test]
fn sessions_are_started_answered_renamed_pinned_filtered_stopped_and_removed() {
    let sandbox = Sandbox::with_worker("echo \"heard $1\"");
    sandbox.wait(&sandbox.ok(&["--bg", "--name", "older", "hello"]), 0);
    let terminal = sandbox.terminal(&["fleetsh", "agents"]);
    terminal
        .see("1 done")
        .enter("tidy up")
        .see("▸● tidy-up")
        .press(" ")
        .see("\nheard tidy up")
        .enter("and more")
        .see("\nheard and more");
    // The peek shows a reply as it streams, and it counts as read only if its turn ends there.
    sandbox.until_row("tidy-up", |row| {
        row["last_response"] == "heard and more" && row["status"] == "done" && row["unread"] == false
    });
    terminal
        .press(" ")
        .see("type to start")
        .press("\x05")
        .enter("neat")
        .see("▸  neat")
        .press(DOWN)
        .see("▸● older")
        .press("\x0b")
        .see("Done 2\n▸● ^older");
    terminal.press("\x06").enter("NEAT").see_no("older").press(ESC).see("older");
    terminal
        .press("\x1b[<0;10;5M")
        .see("▸  neat")
        .press("?")
        .see("Ctrl-Y    approve")
        .press("q")
        .see("type to start");
    terminal
        .enter("/goal --nope")
        .see("no flag --nope")
        .press("\x15")
        .enter("!sleep 7502")
        .see("▸  sleep")
        .press("\x18")
        .see("0 running")
        .see("stopped");
    terminal.press("\x18").see("Remove sleep?").press("y").see_no("sleep");
    assert_eq!(sandbox.rows().len(), 2);
}

#[test]
fn the_peek_shows_checks_the_reason_and_the_live_tail_at_forty_columns() {
    let sandbox =
        Sandbox::with_worker("[ -e second ] || { touch second; exit; }; echo live line; sleep 7503");
    sandbox.ok(&["--bg", "--name", "narrow", "/goal --check 'echo 3 failed; false' it works"]);
    let terminal = Terminal::open(&sandbox, &["fleetsh", "agents"], 20, 40);
    terminal.see("2/50").press(" ").see("\nlive line");
    assert_has(
        terminal.text(),
        "◎ active: it works\n✗ echo 3 failed; false exited 1\n  3 failed\n`echo 3 failed; false` exited 1: 3",
    );
}

#[test]
fn a_session_that_is_being_set_up_outlives_the_views_terminal() {
    let sandbox = Sandbox::with_repository("true");
    sandbox.configure("[worktree]\nsetup = 'touch $SANDBOX/begun; until [ -e $SANDBOX/go ]; do sleep 0.02; done; echo ready'");
    let view = sandbox.terminal(&["fleetsh", "agents"]);
    view.see("? keys").enter("--worktree --name it true");
    sandbox.until_file("../../begun");
    drop(view);
    sandbox.until_gone("fleetsh agents");
    sandbox.write("../../go", "");
    sandbox.until_row("it", |row| row["reason"] == "replied");
}
