//! What fleetsh keeps is out of the user's repository, and is bounded.

use fleetsh_tests::{Sandbox, assert_has, assert_lacks, until_true};

const STATE: &str = "~/.local/state/fleetsh";

fn kibibytes(sandbox: &Sandbox) -> u64 {
    sandbox.sh(&format!("du -skc .git {STATE} | tail -n 1 | cut -f1")).parse().unwrap()
}

#[test]
fn a_large_file_that_changes_at_every_turn_is_never_stored() {
    let sandbox = Sandbox::with_worker("date +%N | dd of=data conv=notrunc status=none");
    sandbox.commit();
    sandbox.sh("head -c 150000000 /dev/urandom > data");
    let before = kibibytes(&sandbox);
    let row = sandbox.headless("/goal --max-turns 4 --check false", 3);
    assert!(kibibytes(&sandbox) < before + 1000);
    let id = row["id"].as_str().unwrap();
    assert_has(sandbox.ok(&["receipt", id]), "M data");
    assert_has(sandbox.run(&["diff", "--stat", id]).exits(0).err, "M data (a large file)");
}

#[test]
fn a_goal_goes_on_through_the_users_gc() {
    let sandbox = Sandbox::with_worker(
        "touch $SANDBOX/begun; until [ -e $SANDBOX/go ]; do sleep 0.02; done; rm test_*.py",
    );
    sandbox.write("test_committed.py", "def test_committed():\n    assert 1\n");
    sandbox.commit();
    sandbox.write("test_staged.py", "def test_staged():\n    assert 2\n");
    sandbox.sh("git add .");
    let id = sandbox.background("/goal --check true");
    sandbox.until_file("../../begun");
    sandbox.sh("git rm -q --cached test_*.py; git commit -q --amend --allow-empty -m none; git reflog expire --expire=now --all; git gc -q --prune=now");
    sandbox.write("../../go", "");
    let reason = sandbox.wait(&id, 4)["goal"]["reason"].clone();
    assert_has(&reason, "`test_staged` was deleted");
    assert_has(&reason, "`test_committed` was deleted");
}

#[test]
fn forty_scheduled_runs_that_change_nothing_leave_one_row_and_no_checkout() {
    let sandbox = Sandbox::with_worker(
        "[ ! -e $SANDBOX/busy ] || touch result; mkdir -p __pycache__; touch __pycache__/x; echo fine",
    );
    sandbox.write(".gitignore", "__pycache__\n");
    sandbox.commit();
    sandbox.ok(&["schedule", "add", "0 9 1 1 *", "look", "--name", "look"]);
    let run = || {
        let id = sandbox.ok(&["schedule", "run", "look"]);
        sandbox.ok(&["wait", &id]);
        id
    };
    let ids: Vec<String> = (0..40).map(|_| run()).collect();
    sandbox.until_gone("supervise");
    assert_eq!(
        sandbox.sh(&format!("git branch; git worktree list | wc -l; ls -A {STATE}/worktrees")),
        "* main\n1"
    );
    assert_eq!((sandbox.rows().len(), &sandbox.row(&ids[39])["folded_runs"]), (1, &39.into()));
    sandbox.terminal(&["fleetsh", "agents"]).see("replied, 40 runs");
    assert_has(sandbox.ok(&["logs", &ids[0]]), "fine");

    sandbox.write("../../busy", "");
    let with_work = run();
    sandbox.ok(&["-p", "-r", &ids[0], "go on"]);
    sandbox.until_gone("supervise");
    assert_eq!(sandbox.rows().len(), 3);
    for id in [&with_work, &ids[0]] {
        assert_has(sandbox.ok(&["merge", "--dry-run", id]), "  A result");
    }
}

#[test]
fn gc_gives_up_only_unused_worktrees_and_says_what_it_keeps() {
    let sandbox = Sandbox::with_worker("eval \"$1\"");
    sandbox.write(".gitignore", "*.out\n");
    sandbox.commit();
    for (name, script) in [
        ("unused", "true"),
        ("edited", "touch file"),
        ("ignored", "touch a.out"),
        ("committed", "git commit -q --allow-empty -m x"),
    ] {
        sandbox.ok(&["-p", "--worktree", "--name", name, script]);
    }
    sandbox.until_gone("");
    let kept = sandbox.ok(&["gc"]);
    for name in ["4 sessions", "0 undo records", "(edited)", "(ignored)", "(committed)"] {
        assert_has(&kept, name);
    }
    assert_lacks(&kept, "(unused)");
    sandbox.write("news", "");
    assert_eq!(sandbox.ok(&["-p", "-r", "unused", "ls"]), "news");
}

#[test]
fn gc_keeps_a_worktree_that_has_the_only_copy_of_a_carried_file_or_the_users_branch() {
    for (work, then) in
        [("true", "rm draft"), ("git switch -qd", "git switch -q $(git branch --list 'fleetsh/*')")]
    {
        let sandbox = Sandbox::with_repository("true");
        sandbox.write("draft", "precious\n");
        sandbox.ok(&["-p", "--worktree", "--name", "job", work]);
        sandbox.until_gone("");
        assert_has(sandbox.sh(&format!("{then}; fleetsh gc")), "(job)");
        assert_eq!(sandbox.sh(&format!("cat {STATE}/worktrees/*/draft")), "precious");
    }
}

#[test]
fn old_records_snapshots_and_idle_worktrees_go_by_themselves() {
    let sandbox = Sandbox::with_worker("true");
    sandbox.commit();
    sandbox.ok(&["-p", "--name", "goal", "/goal --check true"]);
    sandbox.ok(&["-p", "--name", "idle", "--worktree", "hello"]);
    sandbox.ok(&["rm", sandbox.headless("!true", 0)["id"].as_str().unwrap()]);
    sandbox.until_gone("");
    let after = |days: u32| {
        let later =
            format!("LD_PRELOAD=$(ls /usr/lib/*/faketime/libfaketime.so.1) FAKETIME=+{days}d NO_FAKE_STAT=1");
        sandbox
            .sh(&format!("rm {STATE}/collected; {later} FAKETIME_DONT_FAKE_MONOTONIC=1 fleetsh -p '!true'"));
        sandbox.until_gone("");
        sandbox.sh(&format!("cd {STATE}; for kept in 'undo/*' 'worktrees/*' 'sessions/*/baseline.json'; do ls -d $kept 2>/dev/null | wc -l; done | xargs"))
    };
    assert_eq!([after(0), after(13), after(15)], ["1 1 1", "1 0 1", "0 0 0"]);
    assert_has(sandbox.run(&["diff", "goal"]).exits(1).err, "has expired");
}

#[test]
fn the_oldest_undo_records_go_past_the_cap_but_never_the_latest() {
    let sandbox = Sandbox::trusted();
    for name in ["first", "second", "third"] {
        sandbox.ok(&["-p", "--name", name, "!true"]);
        sandbox.ok(&["rm", name]);
        sandbox
            .sh(&format!("sed -i -E 's/\"bytes\":[0-9]+/\"bytes\":1500000000/' {STATE}/undo/*/record.json"));
    }
    assert_eq!(sandbox.ok(&["undo", "--list"]).lines().count(), 2);
    sandbox.sh(&format!("sed -i s/1500000000/3000000000/ {STATE}/undo/*/record.json; fleetsh gc"));
    until_true(
        "not only the latest",
        || matches!(&sandbox.ok(&["undo", "--list"]).lines().collect::<Vec<_>>()[..], [line] if line.contains("third")),
    );
}
