//! What a session lands after the branch has moved, by an earlier landing or by the user.

use fleetsh_tests::{Sandbox, assert_has, landing::KEEP_BOTH};

const FIRST: &str = "echo one > new; sed -i s/^5$/five/ file";

pub fn landed() -> Sandbox {
    let sandbox = Sandbox::with_mender("seq 30 > file", "false");
    sandbox.work("one", FIRST);
    sandbox.ok(&["land", "one"]);
    sandbox
}

pub fn go_on(sandbox: &Sandbox, name: &str, line: &str) {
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

#[test]
fn a_landed_file_that_could_not_be_staged_is_not_deleted_by_a_clean() {
    let sandbox = Sandbox::with_mender("seq 30 > file", "false");
    sandbox.work("one", &format!("{FIRST}; touch $(git rev-parse --git-dir)/index.lock"));
    sandbox.ok(&["land", "one"]);
    go_on(&sandbox, "one", "git clean -qfd; touch two");
    sandbox.ok(&["land", "one"]);
    assert_eq!(sandbox.sh("git ls-tree --name-only main"), "file\nnew\ntwo");
}

#[test]
fn work_that_was_committed_can_be_taken_back_and_done_again() {
    for users in ["true", "touch other; git add other; git commit -qm Other"] {
        let sandbox = Sandbox::with_mender("seq 30 > file", "false");
        sandbox.work("one", &format!("{FIRST}; git add -A; git commit -qm Work"));
        sandbox.sh(users);
        sandbox.ok(&["land", "one"]);
        for (line, expected) in [
            ("rm new", "D\tnew"),
            ("echo one > new", "A\tnew"),
            ("git revert --no-edit HEAD", "M\tfile\nD\tnew"),
        ] {
            go_on(&sandbox, "one", line);
            sandbox.sh("git tag -f before");
            sandbox.ok(&["land", "one"]);
            assert_eq!(sandbox.sh("git diff --name-status before main"), expected, "{users}; {line}");
        }
    }
}

#[test]
fn again_brings_reverted_work_that_the_session_has_come_to_stand_on() {
    for (first, then) in [("git add -A; git commit -qm Work", "true"), ("true", "git reset -q --hard main")] {
        let sandbox = Sandbox::with_mender("seq 30 > file", "false");
        sandbox.work("one", &format!("{FIRST}; {first}"));
        sandbox.ok(&["land", "one"]);
        go_on(&sandbox, "one", &format!("{then}; touch two"));
        sandbox.sh("git revert --no-edit HEAD");
        sandbox.ok(&["land", "one"]);
        sandbox.ok(&["land", &sandbox.ok(&["fork", "one"]), "--again"]);
        assert_eq!(sandbox.sh("git diff --name-status main^ main"), "M\tfile\nA\tnew");
    }
}

#[test]
fn a_landing_that_the_user_has_rebased_is_not_brought_again_and_one_that_they_dropped_is() {
    let rebase =
        "git switch -qc upstream HEAD^; git commit -qm Upstream --allow-empty; git rebase -q upstream main";
    for (users, expected) in [
        (format!("{rebase}; git revert --no-edit HEAD"), "two"),
        ("sed -i s/five/FIVE/ file; git commit -qa --amend --no-edit".to_owned(), "two"),
        (
            "touch mine; git add mine; git commit -q --amend -m Squashed; git revert --no-edit HEAD"
                .to_owned(),
            "two",
        ),
        ("git reset -q --hard HEAD^".to_owned(), "file\nnew\ntwo"),
    ] {
        let sandbox = landed();
        sandbox.sh(&users);
        go_on(&sandbox, "one", "touch two");
        sandbox.ok(&["land", "one"]);
        assert_eq!(sandbox.sh("git diff --name-only main^ main"), expected);
    }
}

#[test]
fn a_row_names_the_commit_that_the_user_has_made_of_its_landing() {
    for (work, users) in [
        ("true", "touch mine; git add mine; git commit -q --amend --no-edit"),
        ("git add -A; git commit -qm Work", "git commit -q --amend -m Better"),
    ] {
        for command in [&["gc"][..], &["land", "one"]] {
            let sandbox = Sandbox::with_mender("seq 30 > file", "false");
            sandbox.work("one", &format!("{FIRST}; {work}"));
            sandbox.ok(&["land", "one"]);
            let commit =
                sandbox.sh(&format!("{users}; git rev-parse HEAD; git commit -qm Later --allow-empty"));
            sandbox.ok(command);
            let work = &sandbox.row("one")["work"];
            assert!(work["state"] == "landed" && work["commit"] == commit, "{users}: {work}");
        }
    }
}

#[test]
fn a_landing_is_not_called_landed_once_a_rebase_has_dropped_one_of_its_commits() {
    let sandbox = Sandbox::with_mender("touch file", "false");
    sandbox.work("one", "for name in a b; do echo $name > $name; git add $name; git commit -qm $name; done");
    sandbox.ok(&["land", "one"]);
    sandbox.sh("git rebase -q --onto HEAD~2 HEAD~1 main; fleetsh gc");
    assert_eq!(sandbox.row("one")["work"]["state"], "unlanded");
    sandbox.run(&["rm", "one"]).exits(1);
    sandbox.ok(&["land", "one"]);
    assert_eq!(sandbox.sh("git diff --name-status main^ main"), "A\ta");
}

#[test]
fn a_line_that_was_taken_off_the_branch_does_not_come_back_with_its_neighbour() {
    for removal in ["fleetsh undo", "fleetsh undo; echo other >> list; git commit -qam Other"] {
        let sandbox = Sandbox::with_mender("echo old > list", KEEP_BOTH);
        sandbox.work("bad", "echo bad >> list");
        sandbox.work("good", "echo good >> list");
        sandbox.ok(&["land", "bad", "good"]);
        sandbox.sh(removal);
        sandbox.program("mend", &format!("grep -q '^<<<' list && touch $SANDBOX/was-asked; {KEEP_BOTH}"));
        sandbox.ok(&["land", "good"]);
        assert!(sandbox.has("../../was-asked"));
        assert_eq!(
            sandbox.sh("grep -v other list | xargs; git log -1 --format=%s"),
            "old good\nEcho good >> list"
        );
    }
}
