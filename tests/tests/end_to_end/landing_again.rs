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
