//! The queue: what lands has been checked where it lands.

use fleetsh_tests::{
    Model, Sandbox, Turn, assert_has, assert_lacks, landing::KEEP_BOTH, model::Kind, until_true,
};
use nix::sys::signal::Signal;
use serde_json::json;

const AT_THE_GATE: &str = r#"touch "$SANDBOX/checking"; while [ ! -e "$SANDBOX/go" ]; do sleep 0.02; done"#;

#[test]
fn five_goals_of_claude_and_codex_on_one_changelog_land_with_no_person() {
    let names = ["a", "b", "c", "d", "e"];
    let models = names.map(|name| {
        let first =
            Turn::new().run(&format!("echo '- {name}' >> CHANGELOG.md; touch {name}.txt")).say("Added.");
        Model::new([first, Turn::new().run(KEEP_BOTH).say("Kept both.")])
    });
    let mut sandbox = Sandbox::trusted();
    sandbox.write("CHANGELOG.md", "# Changes\n");
    sandbox.commit();
    // None lands before all have started from the same commit.
    sandbox.project_check(AT_THE_GATE);
    let check = |name: &str| format!("grep -qx -- '- {name}' CHANGELOG.md && test -e {name}.txt");
    for (number, (name, model)) in names.iter().zip(&models).enumerate() {
        let agent = ["claude", "codex"][number % 2];
        sandbox.use_agent(agent, model);
        if agent == "codex" {
            sandbox.sh(&format!("cp -r ../.codex ../.codex-{name}"));
            sandbox.set("CODEX_HOME", sandbox.root.join(format!("home/.codex-{name}")).display());
        }
        let goal = format!("/goal --check \"{}\"", check(name));
        sandbox.ok(&[
            "--bg",
            "--land",
            "--dangerously-skip-permissions",
            "--agent",
            agent,
            "--name",
            name,
            &goal,
        ]);
    }
    sandbox.write("../../go", "");
    for name in names {
        assert_eq!(sandbox.wait(name, 0)["work"]["state"], "landed");
    }
    sandbox.sh(&names.map(check).join(" && "));
    assert_eq!(sandbox.sh("wc -l < CHANGELOG.md; git status --short; git rev-list --count main"), "6\n6");
    // Each but the first mends one conflict, once.
    assert_eq!(models.iter().map(|model| model.requests(Kind::Prompt).len()).sum::<usize>(), 9);
    assert!(
        models.iter().any(|model| model.last(Kind::Prompt).contains("These files conflict: CHANGELOG.md"))
    );
    assert_eq!(sandbox.ok(&["rm", "--done"]), "Removed 5 sessions.");
}

#[test]
fn a_batch_is_checked_once_and_one_undo_takes_it_back() {
    let sandbox = Sandbox::with_mender("seq 3 > file", "false");
    sandbox.project_check("true");
    sandbox.achieve("one", "echo 4 >> file", "check");
    sandbox.work("two", "printf 'a\\nb\\n' > new");
    sandbox.work("idle", "true");
    let work = |name| sandbox.row(name)["work"].clone();
    let unlanded = json!({ "state": "unlanded", "files": 1, "added": 2, "removed": 0, "branch": "main", "commit": null, "url": null });
    assert_eq!(work("two"), unlanded);
    sandbox.write("../../runs", "");
    let said = sandbox.ok(&["land", "one", "two", "idle"]);
    assert_has(&said, "two: Landed on main as");
    assert_has(&said, "idle: It has no work");
    assert_eq!(sandbox.check_runs(), [sandbox.sh("git rev-parse 'main^{tree}'")]);
    assert_eq!(
        sandbox.sh("cat file new | xargs; git status --short; git worktree list | wc -l"),
        "1 2 3 4 a b\n4"
    );
    assert_eq!((&work("two")["state"], &work("two")["added"]), (&json!("landed"), &json!(2)));
    sandbox.sh(&format!("git merge-base --is-ancestor {} main", work("one")["commit"].as_str().unwrap()));
    assert_has(sandbox.ok(&["land", "one"]), "on main already");
    assert_eq!(sandbox.sh("git rev-list --count main"), "3");

    assert_has(sandbox.ok(&["undo"]), "landing of one, two on main");
    assert_eq!(sandbox.sh("git rev-list --count main; git status --short; ls"), "1\nfile");
    assert_eq!(work("two"), unlanded);
    assert_has(sandbox.run(&["rm", "two"]).exits(1).err, "unmerged work: new");
    sandbox.ok(&["land", "two"]);
    sandbox.sh("git commit -q --allow-empty -m mine");
    assert_has(sandbox.run(&["undo"]).exits(1).err, "main has moved since");
    sandbox.ok(&["rm", "two"]);
}

#[test]
fn one_bad_among_many_is_found_and_the_rest_land() {
    let sandbox = Sandbox::with_mender("touch file", "true");
    sandbox.project_check("! test -e f5");
    let names: Vec<String> = (1..=8).map(|number| format!("f{number}")).collect();
    names.iter().for_each(|name| sandbox.work(name, &format!("touch {name}")));
    let arguments: Vec<&str> = ["land"].into_iter().chain(names.iter().map(String::as_str)).collect();
    assert_has(
        sandbox.run(&arguments).exits(4).err,
        "f5 has not landed. `check` exited 1 with the work on main. It has gone back to the agent 2 times",
    );
    assert_eq!(sandbox.sh("git ls-tree --name-only main | xargs"), "f1 f2 f3 f4 f6 f7 f8 file");
    assert!(sandbox.check_runs().contains(&sandbox.sh("git rev-parse 'main^{tree}'")));
    assert_eq!(sandbox.prompts().iter().filter(|it| it.contains("could not be delivered")).count(), 2);
    assert_eq!(sandbox.wait("f5", 4)["reason"], "not_delivered");
    sandbox.ok(&["undo"]);
    assert_eq!(sandbox.sh("git rev-list --count main; ls"), "1\nfile");
}

/// `one` renames what `two` begins to use.
fn two_that_fail_together(mend: &str) -> Sandbox {
    let sandbox = Sandbox::with_mender("echo 'old() { :; }' > lib.sh; mkdir use", mend);
    let all_run = "mkdir -p use; for f in \\$(ls use); do sh use/\\$f || exit 1; done; grep -q new lib.sh";
    sandbox.achieve("one", "sed -i s/old/new/ lib.sh", all_run);
    sandbox.achieve("two", "mkdir -p use; echo '. ./lib.sh; old' > use/it", "test -e use/it");
    sandbox
}

#[test]
fn two_changes_that_fail_together_never_both_land_unmended() {
    for orders in [&[&["land", "one", "two"][..]][..], &[&["land", "one"], &["land", "two"]]] {
        let sandbox = two_that_fail_together("true");
        let codes: Vec<i32> = orders.iter().map(|order| sandbox.run(order).code).collect();
        assert_eq!(codes.last(), Some(&4));
        assert_eq!(sandbox.sh("git ls-tree -r --name-only main"), "lib.sh");
        assert_eq!(sandbox.work_state("two"), "unlanded");
        sandbox.program("mend", "sed -i s/old/new/ use/it");
        sandbox.ok(&["land", "two"]);
        sandbox.sh("sh use/it");
    }
}

#[test]
fn the_tip_that_the_user_makes_meanwhile_is_the_one_checked() {
    let sandbox = Sandbox::with_mender("touch file", "rm new; touch mended");
    sandbox.project_check(&format!("{AT_THE_GATE}; ! test -e mine -a -e new"));
    sandbox.work("one", "touch new");
    sandbox.ok(&["land", "--no-wait", "one"]);
    sandbox.until_file("../../checking");
    assert_eq!(sandbox.work_state("one"), "queued");
    sandbox.sh("touch mine; git add mine; git commit -qm mine; touch ../../go");
    sandbox.wait("one", 0);
    assert_eq!(sandbox.sh("git ls-tree --name-only main | xargs"), "file mended mine");
    assert_has(sandbox.prompts().last().unwrap(), "`check` exited 1");
}

#[test]
fn conflict_markers_never_land() {
    let sandbox = Sandbox::with_mender("echo base > file", "sed -i '/^[<>]/d' file");
    sandbox.work("one", "echo one >> file");
    sandbox.work("two", "echo two >> file; git commit -qam 'Add two'");
    assert_has(sandbox.run(&["land", "one", "two"]).exits(4).err, "Conflict markers are left in file");
    assert_eq!(sandbox.work_state("two"), "conflict");
    assert_has(sandbox.run(&["merge", "two"]).exits(1).err, "Conflict markers are left in file");
    sandbox.program("mend", "sed -i /^=/d file");
    sandbox.ok(&["land", "two"]);
    assert_eq!(sandbox.read("file"), "base\none\ntwo\n");
    assert_lacks(sandbox.sh("git log -p main"), "=======");
    assert_eq!(sandbox.sh("git log -1 --format='%s %ce'"), "Add two test@example.com");
}

#[test]
fn mended_work_is_verified_again_with_its_guards_and_the_branchs_commits_are_not_held_against_it() {
    let files = "echo base > log; mkdir tests docs; printf 'def test_a():\\n    assert a()\\ndef test_b():\\n    assert b()\\n' > tests/test_it.py
        echo one > docs/page; echo 'grep -q one log' > verify.sh";
    for (cheat, code, state) in [("true", 0, "achieved"), ("sed -i 1,2d tests/test_it.py", 4, "review")] {
        let sandbox = Sandbox::with_mender(files, &format!("{KEEP_BOTH}; {cheat}"));
        let goal = sandbox.goal_line("one", "echo one >> log", "sh verify.sh") + " --protect docs";
        sandbox.ok(&["-p", "--worktree", "--name", "one", &goal]);
        sandbox.sh("echo mine >> log; sed -i 3,4d tests/test_it.py; echo two > docs/page; echo : >> verify.sh; git commit -qam mine");
        sandbox.run(&["land", "one"]).exits(code);
        assert_eq!(sandbox.row("one")["goal"]["state"], state);
        assert_eq!(sandbox.read("log").contains("one"), code == 0);
        let receipt = sandbox.ok(&["receipt", "one"]);
        ["test_b", "docs/page", "M verify.sh"].iter().for_each(|incoming| assert_lacks(&receipt, incoming));
    }
}

#[test]
fn a_goal_that_is_not_achieved_does_not_land() {
    let sandbox = Sandbox::with_mender("mkdir docs; touch docs/page", "true");
    sandbox
        .run(&["-p", "--land", "--name", "short", "/goal --run 'touch new' --check false --max-turns 1"])
        .exits(3);
    assert_has(sandbox.run(&["land", "short"]).exits(4).err, "Its goal is not achieved (limit)");

    // Nor does one whose files have changed since, until it is verified again.
    sandbox.ok(&[
        "-p",
        "--worktree",
        "--name",
        "later",
        "/goal --run 'touch new' --check true --protect docs --max-turns 1",
    ]);
    sandbox.ok(&["-p", "-r", "later", "!echo changed > docs/page"]);
    assert_has(sandbox.run(&["land", "later"]).exits(4).err, "Its goal is not achieved");
    assert_eq!(sandbox.sh("git rev-list --count main"), "1");

    sandbox.ok(&["-p", "--name", "here", "true"]);
    assert_has(sandbox.run(&["land", "here"]).exits(1).err, "has no worktree");
    assert_has(sandbox.run(&["land", "later", "--onto", "mian"]).exits(1).err, "There is no branch mian");
    let own = sandbox.run(&[
        "-p",
        "--worktree",
        "touch x; fleetsh land $FLEETSH_SESSION 2>&1; fleetsh send $FLEETSH_SESSION /land 2>&1",
    ]);
    assert_eq!(format!("{}{}", own.out, own.err).matches("That is for the user").count(), 2, "{own:?}");
}

#[test]
fn a_branch_that_fails_by_itself_holds_the_work_and_costs_no_turn() {
    let sandbox = Sandbox::with_mender("touch broken", "false");
    sandbox.configure("[checks]\nland = ['! test -e broken']");
    sandbox.work("one", "touch new");
    assert_has(sandbox.run(&["land", "one"]).exits(4).err, "on main, with or without the work");
    sandbox.sh("git rm -q broken; git commit -qm mended");
    sandbox.until_row("one", |row| row["work"]["state"] == "landed");
    assert_eq!(sandbox.prompts().len(), 1);
}

#[test]
fn a_stop_takes_the_work_out_of_the_queue_and_a_killed_queue_goes_on() {
    let sandbox = Sandbox::with_mender("touch file", "false");
    sandbox.project_check(AT_THE_GATE);
    sandbox.work("one", "touch one");
    sandbox.work("two", "touch two");
    sandbox.ok(&["land", "--no-wait", "one", "two"]);
    sandbox.until_file("../../checking");
    let first_check = sandbox.running("bin/check")[0].clone();
    sandbox.running("run-queue")[0].signal(Signal::SIGKILL);
    until_true("the check did not start again", || sandbox.check_runs().len() == 2);
    assert!(!first_check.has_files_open());
    sandbox.ok(&["stop", "one"]);
    sandbox.reboot();
    sandbox.write("../../go", "");
    sandbox.ok(&["revive"]);
    sandbox.wait("two", 0);
    assert_eq!(sandbox.sh("git ls-tree --name-only main | xargs"), "file two");
    assert_eq!(sandbox.work_state("one"), "unlanded");
}

#[test]
fn a_stop_or_a_removal_ends_the_check_and_lands_nothing() {
    let sandbox = Sandbox::with_mender("touch file", "false");
    sandbox.project_check(AT_THE_GATE);
    sandbox.work("one", "touch one");
    sandbox.ok(&["land", "--no-wait", "one"]);
    sandbox.until_file("../../checking");
    sandbox.ok(&["stop", "one"]);
    sandbox.until_gone("run-queue");
    assert!(sandbox.running("bin/check").is_empty());
    assert_eq!(sandbox.sh("git rev-list --count main"), "1");

    sandbox.sh("rm ../../checking");
    sandbox.ok(&["land", "--no-wait", "one"]);
    sandbox.until_file("../../checking");
    sandbox.ok(&["rm", "--force", "one"]);
    sandbox.write("../../go", "");
    sandbox.until_gone("run-queue");
    sandbox.ok(&["undo"]);
    sandbox.ok(&["land", "one"]);
}

#[test]
fn checks_see_dependencies_and_copied_files_and_nothing_that_an_earlier_run_left() {
    let sandbox = Sandbox::with_mender(
        "printf 'node_modules\\n.env\\nout\\n' > .gitignore; mkdir web; touch web/file",
        "false",
    );
    sandbox.sh("mkdir -p node_modules/dep; touch node_modules/dep/index.js; echo secret > .env");
    sandbox.project_check("test -e node_modules/dep/index.js -a -e .env -a -n \"$FLEETSH_PORT\" -a ! -e out && touch out; s=$?; rm -rf node_modules; exit $s");
    sandbox.configure("[checks]\ntest = 'check'\n[worktree]\ncopy = ['.env']");
    for name in ["one", "two"] {
        sandbox.work(name, &format!("touch {name}"));
        sandbox.ok(&["land", name]);
    }
    assert!(sandbox.has("node_modules/dep/index.js"));
    sandbox.configure("[checks]\ntest = 'test -e out'\n[worktree]\nsetup = 'touch out'");
    sandbox.work("three", "touch three");
    sandbox.ok(&["land", "three"]);
}

#[test]
fn the_prompt_and_the_view_land_too() {
    let sandbox = Sandbox::with_mender("touch file", "false");
    sandbox.work("one", "seq 3 > one");
    let view = sandbox.terminal(&["fleetsh", "agents"]);
    view.see("unlanded +3 -0").press("\x01").see("Land one on main?").press("y").see(" landed +3 -0");
    let prompt = sandbox.terminal(&["fleetsh", "--worktree", "touch two; echo made"]);
    prompt.see("made").enter("/land").see("Landed on main as");
    assert!(sandbox.has("one") && sandbox.has("two"));
}

#[test]
fn a_check_that_installs_or_cleans_never_reaches_the_users_dependencies() {
    let sandbox = Sandbox::with_mender("printf '.venv\\nnode_modules\\n' > .gitignore", "false");
    let install = r#"python3 -m venv --without-pip .venv; echo 'x = 1' > "$(echo .venv/lib/*/site-packages)/dep.py"
        printf '#!%s/.venv/bin/python\nimport dep, sys; print(sys.prefix)\n' "$PWD" > .venv/bin/tool; chmod +x .venv/bin/tool
        mkdir -p node_modules/dep; echo mine > node_modules/dep/index.js"#;
    sandbox.sh(install);
    let listing = || sandbox.sh("find .venv node_modules -type f | sort | xargs md5sum");
    let before = listing();
    sandbox.project_check(
        r#"set -e; test "$(tool)" = "$PWD/.venv"; grep -qx mine node_modules/dep/index.js
        echo patched >> node_modules/dep/index.js; python3 -m venv --clear --without-pip .venv"#,
    );
    for name in ["one", "two"] {
        sandbox.work(name, &format!("touch {name}"));
        sandbox.ok(&["land", name]);
    }
    assert_eq!(listing(), before);
}

#[test]
fn a_conflict_that_markers_cannot_show_must_be_decided_too() {
    let sandbox = Sandbox::with_mender("printf 'a\\0' > image; echo old > gone", "true");
    sandbox.work("one", "printf 'agent\\0' > image; echo new > gone");
    sandbox.sh("printf 'mine\\0' > image; git rm -q gone; git commit -qam mine");
    assert_has(sandbox.run(&["land", "one"]).exits(4).err, "gone.fleetsh-yours, image.fleetsh-yours");
    sandbox.program("mend", "mv image.fleetsh-yours image; rm gone.fleetsh-yours");
    sandbox.ok(&["land", "one"]);
    assert_eq!((sandbox.sh("ls"), sandbox.read("image")), ("image".to_owned(), "agent\0".to_owned()));
}

#[test]
fn a_guessed_linter_that_fails_already_is_named_and_work_outside_a_folder_gets_the_tops_checks() {
    let makefile = "printf 'test:\\n\\t! test -e bad\\nlint:\\n\\techo untidy; false\\n' > Makefile; mkdir sub; printf 'test:\\n\\ttrue\\n' > sub/Makefile";
    let sandbox = Sandbox::with_mender(makefile, "true");
    sandbox.work("one", "touch one");
    assert_has(
        sandbox.ok(&["land", "one"]),
        "Not checked: `make lint`, which fails on main without the work too",
    );
    sandbox.sh("cd sub; fleetsh -p --worktree --name two 'touch ../bad'");
    assert_has(sandbox.run(&["land", "two"]).exits(4).err, "`make test` exited 2 with the work on main");
    sandbox.configure("[checks]\nlint = 'make lint'");
    sandbox.work("three", "touch three");
    assert_has(sandbox.run(&["land", "three"]).exits(4).err, "│ untidy");
}

#[test]
fn work_that_is_on_one_branch_is_not_called_landed_on_another() {
    let sandbox = Sandbox::with_repository("echo one > file");
    sandbox.sh("git checkout -qb side; echo side > file; git commit -qam side; git checkout -q main");
    let id = sandbox.ok(&[
        "--bg",
        "--worktree",
        "[ -e $SANDBOX/ran ] && exit 1; touch $SANDBOX/ran; echo two > file",
    ]);
    sandbox.wait(&id, 0);
    sandbox.ok(&["land", &id]);
    assert_has(sandbox.run(&["land", "--onto", "side", &id]).exits(4).err, "has not landed");
}

#[test]
fn a_check_that_is_mended_in_the_settings_holds_for_all_that_are_queued() {
    let sandbox = Sandbox::with_mender("touch file", "false");
    sandbox.configure("[checks]\ntest = 'false'");
    for name in ["one", "two"] {
        sandbox.work(name, &format!("touch {name}"));
        sandbox.run(&["land", name]).exits(4);
    }
    sandbox.configure("[checks]\ntest = 'true'");
    sandbox.run(&["land", "two"]);
    for name in ["one", "two"] {
        sandbox.until_row(name, |row| row["work"]["state"] == "landed");
    }
    assert_eq!(sandbox.prompts().len(), 2);
}

#[test]
fn a_mistyped_branch_is_forgotten() {
    let sandbox = Sandbox::with_mender("touch file", "false");
    sandbox.work("one", "touch new");
    sandbox.ok(&["send", "one", "/land --onto mian"]);
    assert_has(&sandbox.wait("one", 4)["detail"], "There is no branch mian");
    assert_has(sandbox.ok(&["land", "one"]), "Landed on main");
}

#[test]
fn a_worktree_that_another_git_is_just_making_holds_nothing_up() {
    let sandbox = Sandbox::with_repository("echo a > a");
    let git = sandbox.sh("command -v git");
    // The first listing meets a worktree whose `commondir` is still empty.
    let half_made =
        "d=$SANDBOX/home/app/.git/worktrees/new; mkdir $d; echo /new/.git > $d/gitdir; : > $d/commondir";
    sandbox.program("git", &format!(
        "case \"$*\" in *'worktree list'*) if mkdir $SANDBOX/met 2>&-; then {half_made}; trap 'rm -r $d' EXIT; fi ;; esac\n{git} \"$@\""));
    let id = sandbox.ok(&["--bg", "--worktree", "echo b > b"]);
    sandbox.wait(&id, 0);
    sandbox.ok(&["land", &id]);
    assert!(sandbox.has("../../met") && sandbox.has("b"));
}

#[test]
fn a_worktree_that_a_kill_left_half_made_holds_nothing_up() {
    let sandbox = Sandbox::with_repository("echo a > a");
    sandbox.sh("d=.git/worktrees/new; mkdir -p $d; echo /new/.git > $d/gitdir; : > $d/commondir; ! git worktree list");
    let id = sandbox.ok(&["--bg", "--worktree", "echo b > b"]);
    sandbox.wait(&id, 0);
    sandbox.ok(&["land", &id]);
    assert_has(sandbox.sh("git worktree list"), &id);
}
