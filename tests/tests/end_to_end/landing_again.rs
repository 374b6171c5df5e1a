//! What a session or its fork lands after the branch has moved, by an earlier landing or by the user.

use fleetsh_tests::{Sandbox, assert_has};

const FIRST: &str = "echo one > new; sed -i s/^5$/five/ file";

fn landed() -> Sandbox {
    let sandbox = Sandbox::with_mender("seq 30 > file", "false");
    sandbox.work("one", FIRST);
    sandbox.ok(&["land", "one"]);
    sandbox
}

fn go_on(sandbox: &Sandbox, name: &str, line: &str) {
    sandbox.ok(&["send", name, &format!("!{line}")]);
    sandbox.wait(name, 0);
}

#[test]
fn the_deletion_of_a_landed_file_lands_and_a_wipe_by_git_does_not() {
    for (line, files, remark) in [
        ("rm new", "file\ntwo", "Landed"),
        ("git clean -qfd", "file\nnew\ntwo", "Landed"),
        ("git rm -qf new", "file\ntwo", "Landed"),
        ("git stash -q; git stash pop -q; rm new", "file\ntwo", "Landed"),
        ("git stash -qu", "file\nnew\ntwo", "so the branch keeps it"),
    ] {
        let sandbox = landed();
        go_on(&sandbox, "one", &format!("{line}; touch two"));
        assert_has(sandbox.ok(&["land", "one"]), remark);
        assert_eq!(sandbox.sh("git ls-tree --name-only main"), files, "{line}");
    }
}

#[test]
fn a_merge_after_a_landing_and_a_landing_after_a_merge_bring_only_what_is_new() {
    for [first, second] in [["land", "merge"], ["merge", "land"]] {
        for (users, line, expected) in [
            ("git revert --no-edit HEAD", "touch two", "A\ttwo"),
            ("true", "mv new renamed; sed -i s/five/5/ file", "M\tfile\nD\tnew\nA\trenamed"),
        ] {
            let sandbox = Sandbox::with_mender("seq 30 > file", "false");
            sandbox.work("one", FIRST);
            sandbox.ok(&[first, "one"]);
            sandbox.sh(&format!(
                "git add -A; git diff --cached --quiet || git commit -qm Merged; {users}; git tag before"
            ));
            go_on(&sandbox, "one", line);
            sandbox.ok(&[second, "one"]);
            assert_eq!(
                sandbox.sh("git add -A; git diff --no-renames --name-status before"),
                expected,
                "{first}"
            );
        }
    }
}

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

#[test]
fn a_conflict_goes_to_the_agent_though_the_user_has_an_edit_elsewhere_in_that_file() {
    let sandbox = Sandbox::with_mender("seq 30 > file", "sed -i '/^[<=>]/d' file");
    sandbox.sh("sed -i s/^30$/mine/ file");
    sandbox.work("one", "sed -i s/^5$/agent/ file");
    sandbox.sh("git checkout -q file; sed -i s/^5$/user/ file; git commit -qam User");
    sandbox.ok(&["land", "one"]);
    assert_eq!(sandbox.sh("git show main:file | grep '[a-z]'"), "user\nagent");
}

#[test]
fn reverted_work_that_the_agent_carries_onto_the_branch_waits_for_the_user() {
    for first in ["land", "merge"] {
        for line in
            ["git stash -q; git rebase main; git stash pop", "git commit -qam Work; git merge --no-edit main"]
        {
            let sandbox = Sandbox::with_mender("seq 30 > file", "false");
            sandbox.work("one", FIRST);
            sandbox.ok(&[first, "one"]);
            sandbox.sh("git add -A; git diff --cached --quiet || git commit -qm Merged; git revert --no-edit HEAD; git tag before");
            go_on(&sandbox, "one", &format!("{line}; touch two"));
            assert_has(sandbox.run(&["land", "one"]).exits(4).err, "taken off the branch, in file, new");
            assert_eq!(sandbox.sh("git diff before main"), "");
            sandbox.ok(&["land", "one", "--again"]);
            assert_eq!(sandbox.sh("git diff --name-only before main"), "file\nnew\ntwo");
        }
    }
}

#[test]
fn again_brings_reverted_work_once_with_what_has_been_done_since() {
    let sandbox = landed();
    sandbox.sh("git checkout -q main^ file; git commit -qm 'Take part back'");
    go_on(&sandbox, "one", "rm new");
    sandbox.ok(&["send", "one", "/land --again"]);
    sandbox.wait("one", 0);
    assert_eq!(sandbox.sh("git diff --name-status main^ main"), "M\tfile\nD\tnew");
    sandbox.sh("git revert --no-edit HEAD");
    go_on(&sandbox, "one", "touch two");
    sandbox.ok(&["land", "one"]);
    assert_eq!(sandbox.sh("git diff --name-status main^ main"), "A\ttwo");
}

/// `one` and `one-fork`, of which neither has landed.
fn forked() -> Sandbox {
    let sandbox = Sandbox::with_mender("seq 30 > file", "sed -i '/^[<=>]/d' file");
    sandbox.work("one", "echo one > new; sed -i '5a added' file");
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
            ("sed -i '/added/d; 20a added' file; git commit -qam Move", "touch two", "A\ttwo"),
            ("true", "sed -i /added/d file; mv new renamed", "M\tfile\nD\tnew\nA\trenamed"),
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
    go_on(&sandbox, "one", "rm new; git checkout -q file; touch instead");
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
        "First\n?? loose\n?? notes"
    );
    sandbox.sh("git tag before");
    sandbox.ok(&["land", &forks[0]]);
    sandbox.sh("git revert --no-edit HEAD^");
    sandbox.ok(&["land", &forks[1]]);
    sandbox.ok(&["land", "one"]);
    assert_eq!(
        sandbox.sh("git log --reverse --format=%s before.. | grep -x 'First\\|Second'"),
        "First\nSecond"
    );
    assert_eq!(sandbox.sh("git ls-tree --name-only main"), "b\nfile\nloose");
}

#[test]
fn a_landed_file_that_could_not_be_staged_is_not_deleted_by_a_clean() {
    let sandbox = Sandbox::with_mender("seq 30 > file", "false");
    sandbox.work("one", &format!("{FIRST}; touch $(git rev-parse --git-dir)/index.lock"));
    sandbox.ok(&["land", "one"]);
    go_on(&sandbox, "one", "git clean -qfd; touch two");
    sandbox.ok(&["land", "one"]);
    assert_eq!(sandbox.sh("git ls-tree --name-only main"), "file\nnew\ntwo");
}
