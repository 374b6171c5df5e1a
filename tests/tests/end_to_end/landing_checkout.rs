//! A branch that the user has checked out is moved around their edits.

use fleetsh_tests::{Sandbox, assert_has};

const STATE: &str = "git status --short; git diff; git diff --cached; cat untracked";

#[test]
fn the_users_edits_are_untouched_by_a_landing_and_by_its_undo() {
    let sandbox = Sandbox::with_mender("for f in a b c gone; do echo $f > $f; done", "false");
    sandbox.work(
        "one",
        "echo more >> a; rm gone; mkdir dir; echo new > dir/new; chmod +x dir/new; ln -s a link",
    );
    sandbox.sh(
        "echo staged >> b; git add b; echo unstaged >> b; echo edited >> c; echo mine > untracked; touch a",
    );
    let before = sandbox.sh(STATE);
    sandbox.ok(&["land", "one"]);
    assert_eq!(sandbox.sh(STATE), before);
    assert_eq!(sandbox.sh("test -x dir/new -a ! -e gone; cat link"), "a\nmore");
    sandbox.sh("echo later >> a");
    assert_has(sandbox.run(&["undo"]).exits(1).err, "would lose later changes to a");
    sandbox.sh("git checkout a");
    sandbox.ok(&["undo"]);
    assert_eq!(sandbox.sh(STATE), before);
    assert_eq!(sandbox.sh("ls | xargs"), "a b c gone untracked");
}

#[test]
fn work_that_overlaps_waits_and_names_the_files() {
    for (in_the_way, named, clear) in [
        ("sed -i 1s/1/mine/ a", "a", "git commit -qam mine"),
        ("echo mine > new", "new", "mv new kept"),
        ("echo new > .gitignore; echo mine > new", "new", "mv new kept"),
        (
            "git update-index --assume-unchanged a; sed -i 1s/1/mine/ a",
            "a",
            "git update-index --no-assume-unchanged a; git commit -qam mine",
        ),
    ] {
        let sandbox = Sandbox::with_mender("seq 9 > a", "false");
        sandbox.work("one", "echo 10 >> a; touch new");
        sandbox.work("other", "touch other");
        sandbox.sh(in_the_way);
        assert_has(
            sandbox.run(&["land", "one", "other"]).exits(4).err,
            &format!("your changes to {named} are in the way"),
        );
        assert_eq!([sandbox.work_state("one"), sandbox.work_state("other")], ["queued", "landed"]);
        sandbox.sh(clear);
        sandbox.until_row("one", |row| row["work"]["state"] == "landed");
        assert_eq!(sandbox.sh("tail -1 a; cat * | grep -c mine"), "10\n1");
    }
}

#[test]
fn it_waits_for_the_users_rebase_and_leaves_another_branch_alone() {
    let sandbox = Sandbox::with_mender("touch file", "false");
    sandbox.sh("git commit -q --allow-empty -m second; git branch release");
    sandbox.work("one", "touch new");
    sandbox.sh("GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/' git rebase -qi HEAD~1 2>/dev/null");
    assert_has(sandbox.run(&["land", "one"]).exits(4).err, "lands after your rebase of main");
    sandbox.sh("git rebase --continue; git checkout -qb side");
    sandbox.until_row("one", |row| row["work"]["state"] == "landed");
    sandbox.ok(&["land", "one", "--onto", "release"]);
    assert_eq!(
        sandbox.sh("git ls-tree --name-only release | xargs; git status --short; git branch --show-current"),
        "file new\nside"
    );
}

#[test]
fn work_that_was_merged_first_lands_and_an_undo_leaves_it_in_the_checkout() {
    let sandbox = Sandbox::with_mender("touch a gone", "false");
    sandbox.work("one", "echo more > a; rm gone; echo new > new");
    sandbox.ok(&["merge", "one"]);
    assert_eq!(sandbox.work_state("one"), "merged");
    sandbox.ok(&["land", "one"]);
    assert_eq!(sandbox.sh("git status --short"), "");
    sandbox.ok(&["undo"]);
    assert_eq!(sandbox.sh("git status --short"), " M a\n D gone\n?? new");
}

#[test]
fn a_landing_that_is_killed_between_the_files_and_the_branch_is_completed_or_taken_back() {
    for (meanwhile, files) in [("true", "a new"), ("git commit -q --only --allow-empty -m mine", "a")] {
        let sandbox = Sandbox::with_mender("touch a", "false");
        sandbox.work("one", "echo more > a; touch new");
        let git = sandbox.sh("command -v git");
        let hang = r#"case "$*" in *"fleetsh: land"*) touch "$SANDBOX/moving"; sleep 8601 ;; esac"#;
        sandbox.program("git", &format!("{hang}\nexec {git} \"$@\""));
        sandbox.ok(&["land", "--no-wait", "one"]);
        sandbox.until_file("../../moving");
        sandbox.reboot();
        sandbox.sh(&format!("rm ../../bin/git; hash -r; test -e new; {meanwhile}"));
        assert_eq!(sandbox.work_state("one"), "unlanded");
        sandbox.ok(&["gc"]);
        assert_eq!(sandbox.sh("git status --short; ls | xargs"), files);
        sandbox.ok(&["revive"]);
        assert_eq!(sandbox.wait("one", 0)["work"]["state"], "landed");
        assert_eq!(sandbox.sh("git log --format=%h -- new | wc -l; git status --short"), "1");
    }
}

#[test]
fn a_sparse_checkout_stays_sparse_and_checks_see_everything_and_submodules() {
    let sparse = "git sparse-checkout set in";
    let submodule = "git init -q ../lib; git -C ../lib commit -q --allow-empty -m lib; git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm lib";
    for (prepare, check) in [(sparse, "test -e out/b"), (submodule, "test -e lib/.git")] {
        let sandbox = Sandbox::with_mender("mkdir in out; touch in/a out/b", "false");
        sandbox.sh(prepare);
        sandbox.project_check(check);
        sandbox.work("one", "echo more > in/a");
        sandbox.ok(&["land", "one"]);
        assert_eq!(sandbox.sh("git status --short; cat in/a; git show main:out/b"), "more");
        assert_eq!(sandbox.has("out/b"), prepare != sparse);
    }
}

#[test]
fn a_file_that_is_untracked_and_ignored_leaves_the_branch_and_stays_on_the_disk() {
    let sandbox = Sandbox::with_mender("echo old > .env", "false");
    sandbox.work("one", "git rm -q --cached .env; echo .env > .gitignore; git add .; git commit -qm Untrack; echo secret > .env");
    sandbox.ok(&["land", "one"]);
    assert_eq!(sandbox.sh("git ls-tree --name-only main; git status --short; cat .env"), ".gitignore\nold");
    sandbox.ok(&["undo"]);
    assert_eq!(sandbox.sh("git ls-tree --name-only main; git status --short; cat .env"), ".env\nold");
}

#[test]
fn it_waits_for_a_git_that_holds_the_index() {
    let sandbox = Sandbox::with_mender("touch file", "false");
    sandbox.work("one", "touch new");
    sandbox.sh("touch -d '1 minute ago' .git/index.lock");
    assert_has(sandbox.run(&["land", "one"]).exits(4).err, "index.lock");
    sandbox.sh("rm .git/index.lock");
    sandbox.until_row("one", |row| row["work"]["state"] == "landed");
}

#[test]
fn work_that_a_merge_found_landed_is_unmerged_again_once_the_landing_is_undone() {
    let sandbox = Sandbox::with_mender("touch file", "false");
    sandbox.work("one", "echo line > new");
    sandbox.ok(&["land", "one"]);
    assert_has(sandbox.ok(&["merge", "one"]), "nothing new");
    sandbox.ok(&["undo"]);
    assert_has(sandbox.ok(&["merge", "one"]), "A new");
}

#[test]
fn an_unedited_file_that_git_overlooks_is_landed_on_and_stays_overlooked() {
    for (flag, tag) in [("--skip-worktree", "S"), ("--assume-unchanged", "h")] {
        let sandbox = Sandbox::with_mender("echo a | tee conf gone", "false");
        sandbox.sh(&format!("git update-index {flag} conf gone; touch -d '1 hour ago' conf gone"));
        sandbox.work("one", "echo b >> conf; rm gone");
        sandbox.ok(&["land", "one"]);
        assert_eq!(sandbox.sh("cat conf; git ls-files -v; ls"), format!("a\nb\n{tag} conf\nconf"));
        sandbox.ok(&["undo"]);
        assert_eq!(sandbox.sh("cat conf gone; git ls-files -v conf"), format!("a\na\n{tag} conf"));
    }
}

#[test]
fn an_undo_keeps_a_file_outside_the_sparse_cone_that_was_there_before() {
    let sandbox = Sandbox::with_mender("mkdir in; touch in/a top", "false");
    sandbox.sh("git sparse-checkout set in");
    sandbox.work("one", "mkdir out; echo new > out/b; echo more > top");
    for command in [&["merge", "one"][..], &["land", "one"], &["undo"]] {
        sandbox.ok(command);
        assert_eq!(sandbox.read("out/b"), "new\n", "{command:?}");
    }
}
