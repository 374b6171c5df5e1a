//! What a session and its forks land and merge of the work that they share.

use crate::landing_again::{go_on, landed};
use fleetsh_tests::{Sandbox, assert_has};

#[test]
fn a_fork_lands_only_what_its_parent_has_not() {
    for (users, line, expected) in [
        ("git revert --no-edit HEAD", "touch two", "A\ttwo"),
        ("true", "sed -i s/five/5/ file", "M\tfile"),
        ("true", "echo two >> new", "M\tnew"),
    ] {
        let sandbox = landed();
        sandbox.sh(users);
        go_on(&sandbox, "one", line);
        sandbox.ok(&["land", &sandbox.ok(&["fork", "one"])]);
        assert_eq!(sandbox.sh("git diff --name-status main^ main"), expected);
    }
}

#[test]
fn a_fork_has_its_work_again_once_its_parents_landing_is_undone() {
    let sandbox = landed();
    let fork = sandbox.ok(&["fork", "one"]);
    sandbox.ok(&["undo"]);
    assert_eq!(sandbox.row(&fork)["work"]["state"], "unlanded");
    sandbox.ok(&["land", &fork]);
    assert_eq!(sandbox.sh("git diff --name-only main^ main"), "file\nnew");
}

#[test]
fn a_fork_from_before_a_conflict_never_reverts_the_users_commit() {
    let sandbox = Sandbox::with_mender("seq 30 > file", "true");
    sandbox.work("one", "sed -i s/^5$/agent/ file");
    sandbox.sh("sed -i 's/^5$/user/; s/^25$/fix/' file; git commit -qam User");
    sandbox.run(&["land", "one"]).exits(4);
    assert_has(sandbox.run(&["fork", "one", "0"]).exits(1).err, "not by the session, in file");
}

/// `one` and `one-fork`, of which neither has landed.
fn forked() -> Sandbox {
    let sandbox = Sandbox::with_mender("seq 30 > file", "sed -i '/^[<=>]/d' file");
    sandbox.work("one", "echo one > new; sed -i '5a added by one' file");
    sandbox.ok(&["fork", "one"]);
    sandbox
}

#[test]
fn work_that_a_fork_shares_comes_once_whichever_brings_it_first() {
    for [first, second, verb] in
        [["one", "one-fork", "land"], ["one-fork", "one", "land"], ["one", "one-fork", "merge"]]
    {
        for (users, line, expected) in [
            ("git revert --no-edit HEAD", "touch two", "A\ttwo"),
            ("sed -i '/added/d; 20a added by one' file; git commit -qam Move", "touch two", "A\ttwo"),
            ("true", "sed -i /added/d file; mv new renamed", "M\tfile\nD\tnew\nA\trenamed"),
            ("true", "rm new", "D\tnew"),
            ("true", "git stash -qu; touch two", "A\ttwo"),
            ("true", "git clean -qfd; git checkout -q .; touch two", "A\ttwo"),
        ] {
            let sandbox = forked();
            go_on(&sandbox, first, "sed -i s/^28$/later/ file");
            go_on(&sandbox, second, line);
            sandbox.ok(&["land", first]);
            sandbox.ok(&["rm", first]);
            sandbox.sh(&format!("{users}; git tag before"));
            sandbox.ok(&[verb, second]);
            let brought = sandbox.sh("git add -A; git diff --no-renames --name-status before");
            assert_eq!(brought, expected, "{verb} {second}: {users}; {line}");
        }
    }
}

#[test]
fn a_forks_correction_holds_when_both_land_together_or_both_are_merged() {
    for commands in ["fleetsh land one one-fork", "fleetsh merge one; fleetsh merge one-fork"] {
        let sandbox = forked();
        go_on(&sandbox, "one-fork", "sed -i /added/d file; echo two > new");
        sandbox.sh(commands);
        assert_eq!(sandbox.sh("grep '[a-z]' file new"), "new:two");
    }
}

#[test]
fn a_fork_lands_the_shared_lines_that_the_branch_never_had() {
    let sandbox = Sandbox::with_mender("seq 30 > file", "sed -i '/^[<=>]/d' file");
    sandbox.work("one", r"sed -i '5a A long heading\nown' file; touch new");
    sandbox.work("other", r"sed -i '5a A long heading\nother' file");
    sandbox.ok(&["fork", "one"]);
    go_on(&sandbox, "one", "git reset -q --hard; touch instead");
    sandbox.ok(&["land", "one", "other"]);
    sandbox.ok(&["land", "one-fork"]);
    assert_eq!(sandbox.sh("ls; grep '[a-z]' file"), "file\ninstead\nnew\nA long heading\nother\nown");
}

#[test]
fn a_rewind_of_the_first_session_takes_nothing_of_its_forks_off_the_branch() {
    let sandbox = forked();
    sandbox.ok(&["rewind", "one", "0"]);
    go_on(&sandbox, "one", "touch two");
    sandbox.ok(&["land", "one-fork"]);
    assert_has(sandbox.ok(&["land", "one"]), "so the branch keeps it");
    assert_has(sandbox.sh("git log -1 --format=%s"), "touch two");
    assert_eq!(sandbox.sh("git diff --name-status main^ main"), "A\ttwo");
}

#[test]
fn a_fork_has_the_agents_commits_up_to_its_turn_and_each_lands_once() {
    let sandbox = Sandbox::with_mender("seq 30 > file", "false");
    sandbox.sh("echo 'private words' > notes");
    sandbox.work("one", "echo a > a; git add -A; git commit -qm First; touch loose");
    sandbox.ok(&["send", "one", "echo b > b; git add b; git commit -qm Second"]);
    sandbox.wait("one", 0);
    let forks = [sandbox.ok(&["fork", "one", "1"]), sandbox.ok(&["fork", "one"])];
    let there = format!("cd {}", sandbox.row(&forks[0])["cwd"].as_str().unwrap());
    assert_eq!(
        sandbox.sh(&format!("{there}; git log --format=%s main..; git status -s")),
        "First\nA  loose\n?? notes"
    );
    sandbox.sh("git tag before");
    sandbox.ok(&["land", &forks[0]]);
    sandbox.sh("git revert --no-edit HEAD^");
    sandbox.ok(&["land", &forks[1]]);
    sandbox.run(&["land", "one"]).exits(4);
    assert_eq!(
        sandbox.sh("git log --reverse --format=%s before.. | grep -x 'First\\|Second'"),
        "First\nSecond"
    );
    assert_eq!(sandbox.sh("git ls-tree --name-only main"), "b\nfile\nloose");
}

const CHANGES_TO_SHARED_WORK: [&str; 3] = [
    "sed -i '/added/d; 25a added by one' file",
    "mv new renamed",
    "rm new; sed -i s/added/edited/ file; touch instead",
];

#[test]
fn what_the_first_to_arrive_has_made_of_the_shared_work_stands() {
    for commands in [
        "fleetsh land $1 $2",
        "fleetsh land $1; fleetsh merge $2; commit",
        "fleetsh merge $1; commit; fleetsh land $2",
        "fleetsh merge $1; git add -A; git commit -qm Kept; git reset -q HEAD^; fleetsh merge $2; git reset -q HEAD@{1}; commit",
    ] {
        for (line, [first, second]) in CHANGES_TO_SHARED_WORK.into_iter().zip([
            ["one", "one-fork"],
            ["one-fork", "one"],
            ["one", "one-fork"],
        ]) {
            let sandbox = forked();
            go_on(&sandbox, first, line);
            go_on(&sandbox, second, "touch two");
            let said = sandbox.sh(&format!(
                "commit() {{ git add -A; git commit -qm Merged; }}; set -- {first} {second}; {commands}"
            ));
            assert_eq!(sandbox.sh("git diff --name-status main^ main"), "A\ttwo", "{commands}: {line}");
            assert!(line.starts_with("rm") || !said.contains("--again"), "{said}");
        }
    }
}

/// `one` after two turns, and its fork from the first, with a file of its own.
fn forked_earlier(second_turn: &str, before_fork: &str) -> Sandbox {
    let sandbox = Sandbox::with_mender("seq 30 > file", "false");
    sandbox.work("one", "echo one > new; sed -i '5a added by one' file");
    sandbox.ok(&["-p", "-r", "one", second_turn]);
    sandbox.sh(&format!("{before_fork}; fleetsh fork one 1"));
    go_on(&sandbox, "one-fork", "touch two");
    sandbox
}

#[test]
fn what_a_later_turn_has_edited_or_moved_does_not_come_again_with_a_fork_from_before() {
    let rebase =
        "git switch -qc upstream HEAD^; git commit -qm Upstream --allow-empty; git rebase -q upstream main";
    for line in ["sed -i '/added/d; 25a added by one' file", "mv new renamed; sed -i s/added/edited/ file"] {
        for (before_fork, after_fork) in [
            ("true", "fleetsh land one one-fork"),
            ("true", "fleetsh land one-fork one"),
            ("true", &*format!("fleetsh land one; {rebase}; fleetsh land one-fork")),
            ("fleetsh land one; git commit -q --amend -m Better", "fleetsh land one-fork"),
        ] {
            let sandbox = forked_earlier(line, before_fork);
            sandbox.sh(after_fork);
            let own = sandbox.row("one")["cwd"].as_str().unwrap().to_owned();
            assert_eq!(
                sandbox.sh(&format!("diff -rqx .git . {own} || true")),
                "Only in .: two",
                "{after_fork}: {line}"
            );
        }
    }
}

#[test]
fn what_a_later_turn_has_dropped_lands_with_a_fork_from_before_and_stays() {
    for line in [
        "git restore .; git clean -qf; echo 31 >> file",
        "git stash -qu; touch instead",
        "rm new; sed -i /added/d file; touch instead",
    ] {
        for (before_fork, order) in
            [("true", "one one-fork"), ("true", "one-fork one"), ("fleetsh land one", "one-fork")]
        {
            let sandbox = forked_earlier(line, before_fork);
            sandbox.sh(&format!("fleetsh land {order}"));
            go_on(&sandbox, "one", "touch three");
            sandbox.ok(&["land", "one"]);
            assert_eq!(sandbox.sh("grep '[a-z]' file new"), "file:added by one\nnew:one", "{order}: {line}");
        }
    }
}

#[test]
fn work_that_the_other_session_has_overwritten_is_not_called_landed() {
    let sandbox = forked_earlier("echo oops > new", "fleetsh land one");
    assert_has(sandbox.run(&["land", "one-fork"]).exits(4).err, "conflicts with main in new");
    drop(sandbox);
    let sandbox = forked();
    go_on(&sandbox, "one", "echo oops > new");
    sandbox.ok(&["land", "one"]);
    assert_has(sandbox.run(&["land", "one-fork"]).exits(4).err, "would bring anything: the work in new");
    assert_eq!(sandbox.row("one-fork")["work"]["state"], "unlanded");
}

#[test]
fn shared_work_that_a_fork_needs_and_the_other_dropped_stays_in_its_worktree() {
    let sandbox = forked();
    sandbox.configure("[checks]\nland = ['test ! -e two || test -e new']");
    go_on(&sandbox, "one", "rm new");
    go_on(&sandbox, "one-fork", "touch two");
    sandbox.ok(&["land", "one"]);
    assert_has(sandbox.run(&["land", "one-fork"]).exits(4).err, "would drop the work in new");
    sandbox.ok(&["land", "one-fork", "--again"]);
    assert_eq!(sandbox.sh("git diff --name-status main^ main"), "A\tnew\nA\ttwo");
}

#[test]
fn a_forks_commits_keep_their_messages_though_the_shared_work_in_them_has_been_edited() {
    let sandbox = forked();
    go_on(&sandbox, "one", "sed -i s/added/edited/ file");
    go_on(
        &sandbox,
        "one-fork",
        "git commit -qam Shared; for name in B C; do echo $name >> file; git commit -qam $name; done",
    );
    sandbox.sh("fleetsh land one; git tag before; fleetsh land one-fork");
    assert_eq!(sandbox.sh("git log --format=%s before..; grep '[a-zA-Z]' file"), "C\nB\nedited by one\nB\nC");
}

#[test]
fn shared_work_comes_with_the_second_after_an_undo_and_on_request_after_a_revert() {
    let sandbox = forked();
    let sibling = sandbox.ok(&["fork", "one"]);
    go_on(&sandbox, "one-fork", "rm new");
    sandbox.ok(&["land", "one-fork"]);
    sandbox.ok(&["undo"]);
    sandbox.ok(&["land", &sibling]);
    assert_eq!(sandbox.sh("git diff --name-only main^ main"), "file\nnew");
    sandbox.sh("git revert --no-edit HEAD");
    assert_has(sandbox.run(&["land", "one"]).exits(4).err, "Only `--again` would bring");
    sandbox.ok(&["land", "one", "--again"]);
    assert_eq!(sandbox.sh("git diff --name-status main^ main"), "M\tfile\nA\tnew");
}

#[test]
fn a_fork_merges_the_shared_work_once_the_first_merge_has_been_taken_back() {
    for script in ["git checkout -q .; git clean -qf", "fleetsh merge one-fork; fleetsh undo 2"] {
        let sandbox = forked();
        go_on(&sandbox, "one-fork", "touch two");
        sandbox.sh(&format!("fleetsh merge one; {script}; fleetsh merge one-fork"));
        assert_eq!(sandbox.sh("git status -s"), " M file\n?? new\n?? two", "{script}");
    }
}

#[test]
fn a_fork_from_before_a_mended_conflict_says_that_it_has_it() {
    let sandbox = Sandbox::with_mender("seq 30 > file", "sed -i '/^[<=>]/d' file");
    sandbox.work("one", "sed -i s/^5$/agent/ file");
    sandbox.sh("sed -i s/^5$/user/ file; git commit -qam User");
    sandbox.ok(&["land", "one"]);
    assert_has(sandbox.run(&["fork", "one", "1"]).exits(0).err, "before a later turn mended that: file");
}

#[test]
fn a_fork_tells_the_users_edits_from_the_agents_in_files_that_git_overlooks() {
    let sandbox = Sandbox::with_mender("echo 'password = changeme' > db.ini; echo a > conf", "false");
    sandbox.sh("echo 'password = my-private-value' > db.ini; git update-index --skip-worktree db.ini conf");
    for (name, script) in [("edit", "echo b >> conf"), ("copy", "cp db.ini test.ini")] {
        sandbox.ok(&["-p", "--no-worktree", "--name", name, script]);
        sandbox.ok(&["fork", name]);
        sandbox.ok(&["rewind", name, "0"]);
    }
    sandbox.ok(&["land", "edit-fork"]);
    assert_eq!(sandbox.sh("git show main:conf main:db.ini"), "a\nb\npassword = changeme");
    assert_has(sandbox.run(&["land", "copy-fork"]).exits(4).err, "from db.ini, are in test.ini");
}
