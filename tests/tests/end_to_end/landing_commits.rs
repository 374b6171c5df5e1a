//! The commits that land: the agent's own, and one for the rest.

use fleetsh_tests::{Sandbox, assert_has, sandbox::Ran};

#[test]
fn the_agents_commits_are_kept_and_the_rest_gets_one() {
    let sandbox = Sandbox::with_mender("touch file", "false");
    let script = |name| {
        format!(
            "echo 1 > {name}; git add .; git commit -qm 'Begin {name}'; echo 2 >> {name}; git commit -qam 'Go on with {name}'; echo 3 >> {name}"
        )
    };
    sandbox.program("do-it", &script("one"));
    sandbox.ok(&[
        "-p",
        "--worktree",
        "--name",
        "one",
        "/goal --run do-it the list has three lines; `grep -q 3 one` passes",
    ]);
    sandbox.work("two", &script("two"));
    let own = sandbox.sh(&format!("git rev-parse fleetsh/{}", sandbox.row("one")["id"].as_str().unwrap()));
    sandbox.ok(&["land", "one", "two"]);
    assert_has(
        sandbox.subjects("main"),
        "start|Begin one|Go on with one|The list has three lines|Begin two|Go on with two|",
    );
    assert_eq!(sandbox.sh("git rev-parse main~4"), own);
    assert_has(sandbox.sh("git log -1 main~3"), "- grep -q 3 one");
    assert_eq!(
        sandbox.sh("git log --format='%an %ae %cn %ce' | sort -u"),
        "Test test@example.com Test test@example.com"
    );

    // What it does later lands by itself, corrections included.
    sandbox.ok(&[
        "-p",
        "-r",
        "two",
        "git commit -qam 'Finish two'; git mv two three; git commit -qm 'Rename two'; sed -i 1d three",
    ]);
    sandbox.ok(&["land", "two"]);
    assert_eq!(
        sandbox.sh("ls | xargs; cat three | xargs; git log --format=%s | grep -c 'Begin two'"),
        "file one three\n2 3\n1"
    );
    sandbox.ok(&["rm", "one", "two"]);
}

#[test]
fn a_private_file_stays_private_through_a_landing_and_its_undo() {
    let sandbox = Sandbox::with_mender("echo old > key; echo gone > other; chmod 600 key other", "false");
    sandbox.work("one", "echo new > key; rm other");
    sandbox.ok(&["land", "one"]);
    assert_eq!(sandbox.sh("cat key; stat -c %a key"), "new\n600");
    sandbox.ok(&["undo"]);
    assert_eq!(sandbox.sh("cat key; stat -c %a key other"), "old\n600\n600");
}

#[test]
fn commits_are_signed_and_go_through_the_users_hooks() {
    let sandbox = Sandbox::with_mender("echo .hooks > .gitignore; touch file", "sed -i /debugger/d new");
    sandbox.work("one", "touch own; git add own; git commit -qm Own; printf 'code\\ndebugger\\n' > new");
    sandbox.write(
        ".hooks/pre-commit",
        "#!/bin/sh\ntest -n \"$(git branch --show-current)\" && ! git diff --cached | grep debugger\n",
    );
    sandbox.write(".hooks/commit-msg", "#!/bin/sh\necho 'Change-Id: I1' >> \"$1\"\n");
    sandbox.sh("git commit -q --allow-empty -m second; chmod +x .hooks/*; git config core.hooksPath .hooks
        git config gpg.format ssh; git config user.signingKey ~/key; git config commit.gpgSign true");
    assert_has(sandbox.run(&["land", "one"]).exits(4).err, "The commit cannot be made");
    assert_eq!(sandbox.prompts().len(), 1);
    sandbox.sh("ssh-keygen -q -t ed25519 -N '' -f ~/key");
    sandbox.ok(&["land", "one"]);
    assert_has(sandbox.prompts().last().unwrap(), "+debugger");
    assert_eq!(sandbox.read("new"), "code\n");
    assert_has(sandbox.sh("git log -1"), "Change-Id: I1");
    assert_eq!(sandbox.sh("git branch | wc -l"), "2");
    for commit in ["main", "main~1"] {
        assert_has(sandbox.sh(&format!("git cat-file commit {commit}")), "BEGIN SSH SIGNATURE");
    }
}

#[test]
fn with_no_identity_nothing_lands_and_the_error_says_so() {
    let sandbox = Sandbox::with_mender("touch file", "false");
    sandbox.work("one", "touch new");
    sandbox.write("../.gitconfig", "[user]\nuseConfigOnly = true\n");
    assert_has(sandbox.run(&["land", "one"]).exits(4).err, "no email was given");
    assert_eq!(sandbox.work_state("one"), "unlanded");
}

#[test]
fn commits_from_the_agents_side_branch_are_kept_and_what_stays_behind_is_named() {
    let sandbox = Sandbox::with_mender("touch file", "false");
    let commit = |name: &str| format!("touch {name}; git add .; git commit -qm {name}");
    let merged = format!(
        "git switch -qc side; {}; git switch -q -; {}; git merge -q --no-edit side",
        commit("beside"),
        commit("along")
    );
    let fixture =
        "mkdir -p fixtures/node_modules; touch fixtures/node_modules/a; git add .; git commit -qm fixture";
    let aside = format!(
        "git switch -qc aside; {}; git switch -q -; git init -q inner; mkdir node_modules; touch node_modules/b",
        commit("apart")
    );
    sandbox.work("one", &[&merged, fixture, &aside].join("; "));
    let said = sandbox.ok(&["land", "one"]);
    ["the commits on aside", "inner, a repository", "node_modules/b, among"]
        .iter()
        .for_each(|it| assert_has(&said, it));
    assert_eq!(
        sandbox.sh("git log --format=%s | sort | xargs; git ls-files | xargs"),
        "along beside fixture start\nalong beside file fixtures/node_modules/a"
    );
}

#[test]
fn sessions_land_in_the_order_named_though_the_first_is_slow_to_reach_the_queue() {
    for flags in [&[][..], &["--no-wait"]] {
        let sandbox = Sandbox::with_mender("touch file", "false");
        ["one", "two"].iter().for_each(|name| sandbox.work(name, &format!("touch {name}")));
        let (id, git) = (sandbox.row("one")["id"].clone(), sandbox.sh("command -v git"));
        sandbox.program("git", &format!("grep -qa {id} /proc/$PPID/cmdline && sleep 0.3; exec {git} \"$@\""));
        sandbox.ok(&[&["land", "one", "two"], flags].concat());
        for name in ["one", "two"] {
            sandbox.until_row(name, |row| row["work"]["state"] == "landed");
        }
        assert_eq!(sandbox.subjects("main"), "start|Touch one|Touch two");
    }
}

#[test]
fn a_checkout_that_git_can_only_half_write_is_put_back_as_it_was() {
    let sandbox = Sandbox::with_mender(
        "echo old | tee a gone; chmod 600 a; echo 'z filter=fetch' > .gitattributes",
        "false",
    );
    sandbox.work("one", "echo new | tee a b z; rm gone");
    // As with Git LFS and no network, but only in the user's checkout.
    sandbox.sh("git config filter.fetch.clean cat; git config filter.fetch.required true
        git config filter.fetch.smudge \"test \\$PWD != $PWD -o -e $SANDBOX/online && cat\"");
    assert_has(sandbox.run(&["land", "one"]).exits(4).err, "main cannot be moved");
    assert_eq!(sandbox.sh("git status -s; cat a gone | xargs; stat -c %a a"), "old old\n600");
    sandbox.sh("touch $SANDBOX/online");
    sandbox.ok(&["land", "one"]);
    assert_eq!(
        sandbox.sh("git status -s; cat a b z | xargs; ls .git | grep -c fleetsh || true"),
        "new new new\n0"
    );
}

#[test]
fn a_disk_that_fills_under_the_checkout_during_a_landing_leaves_its_files_whole() {
    let sandbox = Sandbox::trusted();
    sandbox.program("fill", "test -e $SANDBOX/room || cat /dev/zero > $HOME/app/small/filler; true");
    sandbox.configure("[checks]\nland = ['fill']");
    let script = "mkdir small; mount -t tmpfs -o size=2m none small; mkdir small/repo; cd small/repo
        git init -q; seq 20000 > big; git add .; git commit -qm start
        fleetsh -p --trust --worktree --name one '!seq 9000 >> big; echo new > added'
        fleetsh land one 2>&1 || echo status: $(git status -s) lines: $(wc -l < big)
        touch $SANDBOX/room; rm ../filler; fleetsh land one; wc -l big";
    let ran = Ran::of(sandbox.command("unshare").args(["--mount", "bash", "-ec", script])).exits(0);
    ["is full", "status: lines: 20000", "29000 big"].iter().for_each(|part| assert_has(&ran.out, part));
}

#[test]
fn a_hook_that_guards_the_branch_holds_a_landing() {
    let sandbox = Sandbox::with_mender("echo old > file", "false");
    sandbox.work("one", "echo new > file");
    sandbox.program("guard", "if grep -q refs/heads/main; then echo protected; exit 1; fi");
    sandbox.sh("mkdir -p .git/hooks; ln -s $(command -v guard) .git/hooks/reference-transaction");
    assert_has(sandbox.run(&["land", "one"]).exits(4).err, "protected");
    assert_eq!(sandbox.sh("git status -s; cat file; git log --format=%s"), "old\nstart");
}

#[test]
fn work_that_has_come_to_be_ignored_is_named() {
    let sandbox = Sandbox::with_mender("touch file", "false");
    sandbox.work("one", "mkdir out; touch out/result");
    sandbox.sh("mkdir -p .git/info; echo /out >> .git/info/exclude");
    let said = sandbox.ok(&["land", "one"]);
    ["no work to deliver", "out/result, which git ignores"].iter().for_each(|part| assert_has(&said, part));
}

#[test]
fn the_agents_commits_stay_apart_in_a_file_that_the_user_is_editing() {
    let edit = "sed -i 2s/.*/one/ file; git commit -qam One";
    for (first, expected) in [
        (edit.to_owned(), "One -2 +one Two -8 +two Three -two +three -14 +rest"),
        // Here the user's edits come in with a later commit.
        (format!("git stash -q; {edit}; git stash pop -q"), "One -2 +one -8 +three -14 +rest"),
    ] {
        let sandbox = Sandbox::with_mender("seq 30 > file", "false");
        sandbox.sh("git branch night; sed -i '28s/.*/x/; 24d' file");
        let later =
            "sed -i 8s/.*/two/ file; git commit -qam Two; sed -i s/two/three/ file; git commit -qam Three";
        sandbox.work("one", &format!("{first}; {later}; sed -i 14s/.*/rest/ file"));
        sandbox.ok(&["land", "one", "--onto", "night"]);
        let log = "git log --reverse -p -U0 --format=%s main..night";
        assert_eq!(sandbox.sh(&format!("{log} | grep -E '^([-+][a-z0-9]|One|Two|Three)' | xargs")), expected);
    }
}

#[test]
fn the_agents_commits_follow_a_file_that_the_branch_has_renamed() {
    let sandbox = Sandbox::with_mender("seq -f 'line %g' 30 > file", "false");
    sandbox.sh("git switch -qc night; git mv file renamed; git commit -qm Rename; git switch -q main");
    sandbox.sh("sed -i '5s/$/ private/' file");
    sandbox.work(
        "one",
        "sed -i 20s/.*/a/ file; git commit -qam One; sed -i 25s/.*/b/ file; git commit -qam Two",
    );
    sandbox.ok(&["land", "one", "--onto", "night"]);
    let log = "git log --reverse -p -U0 --format=%s main..night | grep -E '^([+][a-z]|One|Two)' | xargs";
    assert_eq!(sandbox.sh(log), "One +a Two +b");
}

#[test]
fn each_commit_has_a_file_that_the_agent_renamed_twice_while_the_user_was_editing_it() {
    let sandbox = Sandbox::with_mender("seq -f 'line %g' 30 > file", "false");
    sandbox.sh("git branch night; sed -i '5a private' file");
    sandbox.work("one", "git mv file second; git commit -qam One; git mv second third; git commit -qam Two");
    sandbox.ok(&["land", "one", "--onto", "night"]);
    let log = "git log --reverse --name-status --format=%s main..night | xargs";
    assert_eq!(sandbox.sh(log), "One R100 file second Two R100 second third");
}
