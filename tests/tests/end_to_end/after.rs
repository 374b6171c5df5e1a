//! `--after`: one session starts from another's landed work.

use fleetsh_tests::{Sandbox, assert_has};

#[test]
fn it_starts_only_once_the_work_has_landed_and_from_where_it_landed() {
    let sandbox = Sandbox::with_mender("touch file", "false");
    sandbox.configure("[fleet]\nmax_running = 1");
    sandbox.sh("git branch night");
    sandbox.achieve("parent", "echo parent > list", "test -e list");
    let goal = sandbox.goal_line("child", "cat list > copy", "grep -q parent copy") + " --max-time 1h";
    sandbox.ok(&["--bg", "--after", "parent", "--land", "--name", "child", &goal]);
    sandbox.until_row("child", |row| row["reason"] == "after" && row["detail"] == "after parent");
    // A session that waits holds no slot.
    sandbox.work("other", "true");
    sandbox.reboot();
    sandbox.ok(&["revive"]);
    assert_eq!(sandbox.row("child")["goal"]["turns"], 0);
    sandbox
        .terminal(&["fleetsh", "land", "child"])
        .see("child: it starts after parent, which has to land first");
    sandbox.ok(&["land", "parent", "--onto", "night"]);
    assert_eq!(sandbox.wait("child", 0)["work"]["branch"], "night");
    assert_eq!(sandbox.sh("git show night:copy; git rev-list --count main"), "parent\n1");
}

#[test]
fn a_session_with_no_worktree_need_only_be_achieved() {
    let sandbox = Sandbox::with_mender("touch file", "false");
    let slow = r#"while [ ! -e "$SANDBOX/go" ]; do sleep 0.02; done; echo parent > list"#;
    sandbox.ok(&["--bg", "--name", "parent", &sandbox.goal_line("parent", slow, "test -e list")]);
    sandbox.ok(&["--bg", "--after", "parent", "--name", "here", "cat list"]);
    sandbox.ok(&[
        "--bg",
        "--after",
        "parent",
        "--after",
        "here",
        "--worktree",
        "--name",
        "apart",
        "cat list",
    ]);
    sandbox.wait_for_reason("apart", "after");
    sandbox.write("../../go", "");
    for name in ["here", "apart"] {
        assert_has(&sandbox.wait(name, 0)["last_response"], "parent");
    }
}

#[test]
fn a_session_that_is_missing_or_removed_is_named_and_nothing_runs() {
    let sandbox = Sandbox::with_mender("touch file", "false");
    assert_has(
        sandbox.run(&["--bg", "--after", "nobody", "true"]).exits(1).err,
        "--after: There is no session `nobody`",
    );
    sandbox.work("parent", "touch new");
    sandbox.ok(&["--bg", "--after", "parent", "--name", "child", "touch $SANDBOX/ran"]);
    sandbox.wait_for_reason("child", "after");
    sandbox.ok(&["rm", "--force", "parent"]);
    assert_has(&sandbox.wait_for_reason("child", "needs_person")["detail"], "has been removed");
    assert!(!sandbox.has("../../ran"));

    // One that has landed is not needed any more.
    sandbox.ok(&["undo"]);
    sandbox.ok(&["stop", "child"]);
    sandbox.ok(&["land", "parent"]);
    sandbox.ok(&["rm", "parent"]);
    sandbox.ok(&["send", "child", "!test -e new"]);
    sandbox.wait("child", 0);
    assert!(sandbox.has("../../ran"));
}
