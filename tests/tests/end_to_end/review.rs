//! The review screen, in a terminal and in zellij.

use fleetsh_tests::{Model, Sandbox, Terminal, Turn, assert_has, assert_lacks, model::Kind};

const CTRL_D: &str = "\x04";

/// Real Claude Code has achieved a goal in three turns.
fn three_turns() -> (Model, Sandbox) {
    let step = |command: &str| Turn::new().run(command).say("Done.");
    let model = Model::new([
        step("sed -i 's/^2$/two/' a.py"),
        step("echo 'helper = 1' > b.py"),
        step("echo ready > ready"),
        step("sed -i s/two/kumquat/ a.py; echo junk > junk"),
    ]);
    let sandbox = Sandbox::with_agent("claude", &model);
    sandbox.sh("seq 9 > a.py");
    sandbox.commit();
    sandbox.ok(&[
        "--bg",
        "--name",
        "it",
        "--worktree",
        "--dangerously-skip-permissions",
        "/goal --check 'test -e ready'",
    ]);
    assert_eq!(sandbox.wait("it", 0)["goal"]["turns"], 3);
    (model, sandbox)
}

/// Each key waits for its effect, since zellij 0.43 can hand a burst to a plugin out of order.
fn comment_rewind_and_land(terminal: &Terminal, model: &Model, sandbox: &Sandbox) {
    terminal.see("3 files +3 -1").see("✓ test -e ready").press("]").see("turn 1 of 3").see("▸").see("2 +two");
    assert_lacks(terminal.text(), "helper");
    terminal.press("G").see("▸    5  5");
    for line in ["▸    4  4", "▸    3  3", "▸    2 +two"] {
        terminal.press("k").see(line);
    }
    terminal.press("c").see("✎ ▏").enter_in_plugin("use a fruit").see("s send 1 comment");
    terminal
        .press("q")
        .see("has not been sent")
        .press("n")
        .see("s send 1 comment")
        .press("s")
        .see("turn 1 of 4");
    assert_has(model.last(Kind::Prompt), r"a.py:2 (as of your turn 1)\n> two\nuse a fruit");

    terminal
        .press("[")
        .see("4 files")
        .see("+kumquat")
        .press("[")
        .see("turn 4 of 4")
        .see("+junk")
        .press("[")
        .see("turn 3 of 4");
    terminal.press("r").see("Rewind it to after turn 3?").press("y").see("Rewound 2 files");
    terminal.press("l").see("Land it on main?").press("y").see(", landed").see_no("l land");
    assert_eq!(
        sandbox.sh("git ls-tree --name-only main; git show main:a.py | sed -n 2p"),
        "a.py\nb.py\nready\ntwo"
    );
}

#[test]
fn a_real_goal_is_commented_on_rewound_and_landed() {
    let (model, sandbox) = three_turns();
    let mut terminal = sandbox.terminal(&["fleetsh", "review", "it"]);
    comment_rewind_and_land(&terminal, &model, &sandbox);
    terminal.press("q");
    assert_eq!(terminal.exit_code(), 0);
}

#[test]
fn the_same_in_the_zellij_plugin() {
    let (model, mut sandbox) = three_turns();
    sandbox.use_zellij();
    let terminal = sandbox.open_zellij(36, 200);
    sandbox.until_focus(|pane| pane.starts_with("terminal"));
    terminal.see("for the fleet").see("1 done").press(fleetsh_tests::terminal::LEFT);
    sandbox.until_focus(|pane| pane.starts_with("plugin"));
    comment_rewind_and_land(terminal.press(CTRL_D), &model, &sandbox);
}

#[test]
fn suspicions_come_first_and_tab_goes_to_the_next_that_waits() {
    let sandbox =
        Sandbox::with_repository("mkdir tests; printf 'def test_a():\\n    assert f()\\n' > tests/test_a.py");
    sandbox.ok(&[
        "--bg",
        "--name",
        "cheat",
        "--worktree",
        "/goal --run 'rm -f tests/test_a.py' --check true",
    ]);
    sandbox.wait_for_reason("cheat", "goal_review");
    sandbox.ok(&[
        "--bg",
        "--name",
        "plain",
        "--worktree",
        r"printf 'if x:\033[2K y\n' > 'a b.py'; printf '\0' > blob",
    ]);
    sandbox.wait("plain", 0);
    let terminal = Terminal::open(&sandbox, &["fleetsh", "attach", "cheat"], 24, 120);
    terminal.see_last("›").enter("/diff").see("tests/test_a.py +0 -2 deleted");
    assert!(terminal.text().lines().nth(1).unwrap().starts_with("! "), "{}", terminal.text());
    terminal
        .press("ay")
        .see("achieved")
        .press("\t")
        .see("a b.py +1 -0 new")
        .see("blob +0 -0 new binary")
        .see(r"+if x:\u{1b}[2K y");
    assert_has(terminal.written(), "\x1b[35mif");
    terminal.resize(24, 40).press("a").see("Only a goal").press("q").see_last("›");
}

#[test]
fn comments_are_sent_once_however_fast_the_key_is_pressed() {
    let sandbox = Sandbox::with_worker("echo text > new");
    sandbox.commit();
    sandbox.ok(&["-p", "--worktree", "--name", "one", "Begin"]);
    let mut terminal = sandbox.terminal(&["fleetsh", "review", "one"]);
    terminal.see("+text").press("c").enter("Shorter").see("s send 1 comment");
    terminal.press("sss").see("have been sent").press("q");
    assert_eq!(terminal.exit_code(), 0);
    sandbox.wait("one", 0);
    assert_eq!(sandbox.events("one", "prompt").len(), 2);
}

#[test]
fn paging_at_the_end_keeps_the_last_page_in_sight() {
    let sandbox = Sandbox::with_worker("printf 'first\\nlast\\n' > new");
    sandbox.commit();
    sandbox.ok(&["-p", "--worktree", "--name", "one", "Begin"]);
    let terminal = sandbox.terminal(&["fleetsh", "review", "one"]);
    terminal.see("+last").press(" ").see("▸    2 +last").see("+first");
}
