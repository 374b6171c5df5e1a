//! Checkpoints, `diff --turn`, `rewind` and `fork`.

use fleetsh_tests::{Model, Sandbox, Turn, assert_has, assert_lacks, model::Kind};

/// The worker runs each prompt's first line as a script.
fn repository() -> Sandbox {
    let sandbox = Sandbox::with_repository("seq 20 > a; echo .env > .gitignore; echo secret > .env");
    sandbox.program(
        "worker",
        "printf '%s\\n--\\n' \"$1\" >> $SANDBOX/prompts; eval \"$(echo \"$1\" | head -1)\"; echo done",
    );
    sandbox
}

fn take_turns(sandbox: &Sandbox, id: &str, lines: &[&str]) {
    for line in lines {
        sandbox.ok(&["send", id, line]);
        sandbox.wait(id, 0);
    }
}

fn start(sandbox: &Sandbox, flag: &str, lines: &[&str]) -> (String, String) {
    let id = sandbox.ok(&["--bg", flag, lines[0]]);
    let cwd = sandbox.wait(&id, 0)["cwd"].as_str().unwrap().to_owned();
    take_turns(sandbox, &id, &lines[1..]);
    (id, cwd)
}

#[test]
fn a_rewind_takes_back_only_the_sessions_changes_in_or_out_of_git_and_can_be_undone() {
    for is_in_git in [true, false] {
        let sandbox = repository();
        if !is_in_git {
            sandbox.sh("rm -rf .git");
        }
        sandbox.sh("echo mine > notes");
        let (id, _) = start(&sandbox, "--no-worktree", &["sed -i s/^1$/one/ a"]);
        sandbox.sh("sed -i s/^10$/ten/ a; echo more >> notes");
        take_turns(
            &sandbox,
            &id,
            &["sed -i s/^20$/twenty/ a; mkdir d; echo new > d/new; chmod +x a", "rm notes; ln -s a link"],
        );
        sandbox.sh("sed -i s/^5$/five/ a; echo later > later");
        let state = || sandbox.sh("ls -F; grep '[a-z]' a; cat notes 2>&1 || true");
        let before = state();

        let patch = sandbox.ok(&["diff", &id, "--turn", "2"]);
        assert_has(&patch, "-20\n+twenty");
        ["+one", "+ten", "notes"].iter().for_each(|part| assert_lacks(&patch, part));
        assert_has(sandbox.ok(&["rewind", &id]), "  2  2 files · sed -i s/^20");
        assert_has(sandbox.ok(&["rewind", &id, "1"]), "Rewound 4 files to after turn 1");
        assert_eq!(state(), "a\nlater\nnotes\none\nfive\nten\nmine\nmore");
        assert_has(sandbox.ok(&["undo"]), "rewind of");
        assert_eq!(state(), before);

        sandbox.ok(&["rewind", &id, "0"]);
        assert_lacks(sandbox.read("a"), "one");
        sandbox.ok(&["rewind", &id, "3"]);
        assert_eq!(state(), before);
        sandbox.ok(&["rewind", &id, "turn 1"]);
        take_turns(&sandbox, &id, &["true", "true"]);
        assert_eq!(
            sandbox
                .prompts()
                .iter()
                .filter(|prompt| prompt.contains("as it was after turn 1") && prompt.contains("D d/new"))
                .count(),
            1
        );
    }
}

#[test]
fn a_rewind_that_would_lose_something_changes_nothing_and_says_why() {
    let sandbox = repository();
    let (id, _) = start(&sandbox, "--no-worktree", &["echo > b", "sed -i s/^1$/one/ a; echo > c"]);
    sandbox.sh("sed -i s/one/uno/ a");
    assert_has(
        sandbox.run(&["rewind", &id, "1"]).exits(1).err,
        "not by the session, in a. Nothing was changed",
    );
    assert_has(sandbox.run(&["rewind", &id, "7"]).exits(1).err, "turns 1 to 2");
    assert_has(sandbox.run(&["rewind", &id, "best"]).exits(1).err, "No turn has passed a check");
    assert_has(sandbox.run(&["rewind", &id, "last"]).exits(2).err, "is no turn");
    sandbox.ok(&["send", &id, "touch started; sleep 7203"]);
    sandbox.until_file("started");
    assert_has(sandbox.run(&["rewind", &id, "2"]).exits(1).err, "at work");
    sandbox.ok(&["stop", &id]);
    sandbox.sh("echo mine > after");
    assert_has(sandbox.ok(&["rewind", &id, "2"]), "1 file to after turn 2");
    assert!(sandbox.has("c") && sandbox.has("after") && !sandbox.has("started"));
}

#[test]
fn a_file_that_a_turn_only_brought_to_light_is_not_deleted_nor_one_that_it_hid_restored() {
    for line in ["echo notes > .gitignore; echo more >> .env", "git add -f .env; git commit -qm env"] {
        let sandbox = repository();
        sandbox.sh("echo mine > notes");
        let (id, _) = start(&sandbox, "--no-worktree", &[line]);
        sandbox.ok(&["rewind", &id, "0"]);
        assert_eq!(sandbox.sh("head -qn1 .env notes .gitignore"), "secret\nmine\n.env");
    }
}

#[test]
fn a_file_that_a_turn_moved_into_sight_is_kept_and_a_private_one_comes_back_private() {
    let sandbox = repository();
    sandbox.sh("head -c 5000000 /dev/zero > big; echo key > key; chmod 600 key");
    let (id, _) = start(&sandbox, "--no-worktree", &["mv .env config; mv big large; mv a b; rm key"]);
    assert_has(sandbox.ok(&["rewind", &id, "0"]), "big, config, large");
    assert_eq!(sandbox.sh("ls; stat -c %a key"), "a\nconfig\nkey\nlarge\n600");
    assert_has(sandbox.ok(&["rewind", &id]), "1  taken back");
}

/// Gives a session whose turn made `ours`, and then lasted until `meanwhile` was done.
fn during_a_turn(sandbox: &Sandbox, meanwhile: impl FnOnce()) -> String {
    sandbox.sh("rm -f ours $SANDBOX/go");
    let id =
        sandbox.ok(&["--bg", "--no-worktree", "touch ours; until [ -e $SANDBOX/go ]; do sleep 0.02; done"]);
    sandbox.until_file("ours");
    meanwhile();
    sandbox.write("../../go", "");
    sandbox.wait(&id, 0);
    id
}

#[test]
fn what_another_session_did_during_the_turn_is_left_even_once_that_is_removed() {
    for (prepare, folder) in [("true", "."), ("rm -rf .git", "."), ("rm -rf .git", "inner")] {
        let sandbox = repository();
        sandbox.sh(&format!("{prepare}; mkdir -p {folder}"));
        let id = during_a_turn(&sandbox, || {
            sandbox.sh(&format!("cd {folder}; fleetsh --bg --no-worktree --name other 'touch theirs'"));
            sandbox.wait("other", 0);
            sandbox.ok(&["rm", "other"]);
        });
        let said = sandbox.ok(&["rewind", &id, "0"]);
        assert_has(&said, "another session's too: ");
        assert!(
            said.ends_with("theirs") && sandbox.has(&format!("{folder}/theirs")) && !sandbox.has("ours"),
            "{said}"
        );
    }
}

#[test]
fn what_fleetsh_wrote_during_the_turn_is_left() {
    let sandbox = repository();
    for (verb, file) in [("merge", "merged"), ("land", "landed")] {
        let (other, _) = start(&sandbox, "--worktree", &[&format!("touch {file}")]);
        let id = during_a_turn(&sandbox, || drop(sandbox.ok(&[verb, &other])));
        assert_has(
            sandbox.ok(&["diff", &id, "--turn", "1"]),
            &format!("May not be this session's work: {file}\n"),
        );
        assert_has(sandbox.ok(&["rewind", &id, "0"]), &format!("too: {file}"));
        assert!(sandbox.has(file) && !sandbox.has("ours"));
    }
    let (other, _) = start(&sandbox, "--no-worktree", &["touch rewound"]);
    let id = during_a_turn(&sandbox, || drop(sandbox.ok(&["rewind", &other, "0"])));
    sandbox.ok(&["rewind", &id, "0"]);
    assert!(!sandbox.has("rewound"));
}

#[test]
fn the_commits_of_rewound_turns_do_not_land_unless_the_rewind_is_taken_back() {
    let commit = |name: &str| format!("echo {name} > {name}; git add {name}; git commit -qm {name}");
    for (then, subjects) in [
        ("true", "start|one"),
        ("fleetsh undo", "start|one|two"),
        ("fleetsh rewind $ID 2", "start|one|two"),
        (&*format!("fleetsh send $ID '{}'; fleetsh wait $ID", commit("three")), "start|one|three"),
    ] {
        let sandbox = repository();
        let (id, _) = start(&sandbox, "--worktree", &[&commit("one"), &commit("two")]);
        sandbox.ok(&["rewind", &id, "1"]);
        sandbox.sh(&format!("ID={id}; {then}"));
        sandbox.ok(&["land", &id]);
        assert_eq!(sandbox.subjects("main"), subjects);
    }
}

#[test]
fn a_file_that_a_turn_overwrote_and_ignored_comes_back() {
    for script in ["true", "git commit -qam Ignore"] {
        let sandbox = repository();
        sandbox.write("notes", "mine\n");
        let (id, _) = start(
            &sandbox,
            "--no-worktree",
            &[&format!("echo notes >> .gitignore; echo agent > notes; {script}")],
        );
        sandbox.ok(&["rewind", &id, "0"]);
        assert_eq!(sandbox.read("notes"), "mine\n");
    }
}

#[test]
fn gc_keeps_a_worktree_whose_work_was_rewound() {
    let sandbox = repository();
    let (id, cwd) = start(&sandbox, "--worktree", &["touch x"]);
    sandbox.ok(&["rewind", &id, "0"]);
    sandbox.until_gone("fleetsh");
    sandbox.ok(&["gc"]);
    sandbox.ok(&["undo"]);
    assert!(sandbox.has(&format!("{cwd}/x")));
}

#[test]
fn after_a_rewind_the_receipt_says_so_and_diff_shows_what_would_land() {
    let sandbox = repository();
    let (id, _) = start(&sandbox, "--worktree", &["echo 1 > x", "echo 2 > y", "/goal --check 'test -e y'"]);
    sandbox.ok(&["land", &id]);
    sandbox.ok(&["rewind", &id, "1"]);
    assert_has(sandbox.ok(&["receipt", &id]), "The files have been rewound since it was verified.");
    assert_eq!(sandbox.ok(&["diff", &id, "--stat"]), " y | 1 -\n 1 file changed, 1 deletion(-)");
}

#[test]
fn in_the_users_checkout_diff_shows_only_the_sessions_changes_even_during_a_turn() {
    let sandbox = repository();
    sandbox.sh("echo mine > notes; sed -i s/^10$/mine/ a");
    let (id, _) = start(&sandbox, "--no-worktree", &["sed -i s/^1$/one/ a"]);
    sandbox.sh("sed -i s/^15$/mine/ a");
    take_turns(&sandbox, &id, &["sed -i s/^20$/twenty/ a"]);
    sandbox.ok(&["send", &id, "echo new > started; sleep 7204"]);
    sandbox.until_file("started");
    assert_eq!(
        sandbox.sh(&format!(
            "fleetsh diff {id} | tee $SANDBOX/patch | grep '^+[^+]'; git apply -R --check $SANDBOX/patch"
        )),
        "+one\n+twenty\n+new"
    );
    sandbox.ok(&["stop", &id]);
    sandbox.sh("sed -i s/one/uno/ a");
    take_turns(&sandbox, &id, &["sed -i s/uno/eins/ a"]);
    assert_has(sandbox.ok(&["diff", &id]), "May not be this session's work: a\n");
}

#[test]
fn a_committed_file_that_was_private_comes_back_private() {
    let sandbox = repository();
    let (id, _) = start(&sandbox, "--no-worktree", &["touch first"]);
    sandbox.sh("echo key > key; chmod 600 key; touch -d yesterday key; git add key; git commit -qm Key");
    take_turns(&sandbox, &id, &["touch second", "rm key a"]);
    sandbox.ok(&["rewind", &id, "2"]);
    assert_eq!(sandbox.sh("stat -c %a key a"), sandbox.sh("echo 600; stat -c %a first"));
}

#[test]
fn the_transcript_and_the_agent_learn_that_a_rewind_was_undone() {
    let sandbox = repository();
    let (id, _) = start(&sandbox, "--no-worktree", &["touch first", "touch second"]);
    sandbox.ok(&["rewind", &id, "1"]);
    take_turns(&sandbox, &id, &["touch third"]);
    sandbox.ok(&["undo"]);
    assert_has(sandbox.ok(&["logs", &id]), "The rewind was undone");
    take_turns(&sandbox, &id, &["touch fourth"]);
    assert_has(sandbox.prompts().last().unwrap(), "before you rely on them: second");
}

#[test]
fn a_fork_has_the_turns_version_of_lines_that_the_user_has_changed_since() {
    for edit in ["s/two/mine/", "s/two/mine/; s/one/mine/"] {
        let sandbox = repository();
        let (id, _) = start(&sandbox, "--no-worktree", &["sed -i s/^1$/one/ a", "sed -i s/^9$/two/ a"]);
        sandbox.sh(&format!("sed -i '{edit}' a"));
        let fork = sandbox.ok(&["fork", &id, "1"]);
        assert_eq!(sandbox.sh(&format!("fleetsh diff {fork} | grep '^[-+][^-+]'")), "-1\n+one");
        assert_has(sandbox.read("a"), "mine");
    }
}

#[test]
fn the_users_changes_that_a_later_turn_dropped_are_theirs_in_a_fork() {
    for line in ["rm notes; git checkout a", "git stash -u", "mv notes moved"] {
        let sandbox = repository();
        sandbox.sh("echo private > notes; sed -i s/^2$/private/ a");
        let (id, _) = start(&sandbox, "--worktree", &["echo 1 > first", line]);
        sandbox.ok(&["land", &sandbox.ok(&["fork", &id, "1"])]);
        assert_eq!(sandbox.sh("git diff --name-only main^ main"), "first", "{line}");
    }
}

#[test]
fn only_a_file_that_the_user_has_edited_over_the_session_is_theirs_in_a_fork() {
    let sandbox = repository();
    let (id, _) = start(&sandbox, "--no-worktree", &["seq 5 > shared; touch own"]);
    sandbox.sh("echo mine >> shared");
    let forked = sandbox.run(&["fork", &id, "1"]).exits(0);
    assert_has(&forked.err, "will not land: shared");
    assert_has(sandbox.ok(&["diff", forked.out.trim(), "--stat"]), "own | 0\n 1 file changed");
    take_turns(&sandbox, &id, &["mv shared moved"]);
    assert_has(sandbox.ok(&["diff", &id]), "May not be this session's work: moved\n");
}

#[test]
fn outside_git_diff_shows_what_the_turns_changed() {
    let sandbox = repository();
    sandbox.sh("rm -rf .git");
    let (id, _) = start(&sandbox, "--no-worktree", &["echo 1 > x; touch y", "echo 2 >> x; rm y"]);
    assert_eq!(sandbox.ok(&["diff", &id, "--stat"]), " x | 2 ++\n 1 file changed, 2 insertions(+)");
}

#[test]
fn sessions_in_one_folder_store_its_files_once_and_the_last_one_takes_them_along() {
    let sandbox = Sandbox::with_worker("eval \"$1\"");
    sandbox.sh("head -c 2000000 /dev/urandom > data; cp data $SANDBOX/original");
    let megabytes = || {
        sandbox.sh(&format!("du -sk {} | cut -f1", sandbox.state().display())).parse::<u32>().unwrap() / 1000
    };
    let ids = ["true", "true", "true", "echo > data"].map(|line| start(&sandbox, "--no-worktree", &[line]).0);
    assert_eq!(megabytes(), 2);
    assert_has(sandbox.ok(&["gc"]), "MiB  4 snapshots");
    sandbox.ok(&["rm", &ids[0], &ids[1], &ids[2]]);
    sandbox.ok(&["rewind", &ids[3], "0"]);
    sandbox.sh("cmp data $SANDBOX/original");
    sandbox.sh(&format!("rm -r {}/undo/*", sandbox.state().display()));
    sandbox.ok(&["gc"]);
    assert_eq!(megabytes(), 2);
    sandbox.ok(&["rm", &ids[3]]);
    sandbox.sh(&format!("rm -r {}/undo/*", sandbox.state().display()));
    assert_has(sandbox.ok(&["gc"]), "Freed 1.9 MiB");
    assert_eq!(megabytes(), 0);
}

#[test]
fn a_new_worktrees_files_are_not_read_again_and_an_edit_in_its_first_second_is_seen() {
    let sandbox = repository();
    sandbox.sh("echo one > b; echo '* filter=count' > .gitattributes; git add .; git commit -qm Filter");
    sandbox.sh(&format!("git config filter.count.clean 'pwd >> {}/reads; cat'", sandbox.root.display()));
    let (id, cwd) = start(&sandbox, "--worktree", &["echo two > b"]);
    assert_has(sandbox.ok(&["diff", &id, "--turn", "1"]), "-one\n+two");
    sandbox.sh(&format!("cd {cwd}; : > $SANDBOX/reads; git diff-files -- a .gitattributes"));
    assert_eq!(sandbox.read("../../reads"), "");
}

#[test]
fn an_agents_own_commits_are_taken_back_and_other_peoples_are_not() {
    let sandbox = repository();
    let (id, cwd) = start(
        &sandbox,
        "--worktree",
        &[
            "echo 1 > own; git add own; git commit -qm one",
            "echo 2 > own; git commit -qam two; git reflog expire --expire=now --all",
        ],
    );
    sandbox.ok(&["rewind", &id, "1"]);
    assert_eq!(sandbox.read(&format!("{cwd}/own")), "1\n");
    sandbox.sh("echo theirs > theirs; git add theirs; git commit -qm theirs");
    take_turns(&sandbox, &id, &["git rebase -q --autostash main"]);
    assert_has(sandbox.run(&["rewind", &id, "1"]).exits(1).err, "commits that are not its own");
}

#[test]
fn the_best_turn_passed_the_most_checks() {
    let sandbox = repository();
    let run = "n=$(cat $SANDBOX/n 2>&- || echo 0); echo $((n + 1)) | tee $SANDBOX/n > turn";
    let id = sandbox.ok(&[
        "--bg",
        "--worktree",
        &format!("/goal --max-turns 3 --run '{run}' --check 'grep -q 2 turn' --check false"),
    ]);
    let cwd = sandbox.wait(&id, 3)["cwd"].as_str().unwrap().to_owned();
    assert_has(sandbox.ok(&["rewind", &id, "Best"]), "after turn 2");
    assert_eq!(sandbox.read(&format!("{cwd}/turn")), "2\n");
}

#[test]
fn a_fork_has_the_work_up_to_its_turn_and_lands_none_of_the_users_files() {
    for flag in ["--worktree", "--no-worktree"] {
        let sandbox = repository();
        sandbox.sh("echo mine > notes");
        let (id, cwd) = start(&sandbox, flag, &["echo 1 > first", "echo 2 > second"]);
        let fork = sandbox.ok(&["fork", &id, "1"]);
        take_turns(&sandbox, &fork, &["wc -l < notes > third"]);
        assert_has(sandbox.prompts().last().unwrap(), "> echo 1 > first");
        assert_lacks(sandbox.prompts().last().unwrap(), "second");
        assert!(sandbox.has(&format!("{cwd}/second")) && !sandbox.has(&format!("{cwd}/third")));
        sandbox.ok(&["land", &fork]);
        assert_eq!(
            sandbox.sh("git ls-tree --name-only main; git show main:third"),
            ".gitignore\na\nfirst\nthird\n1",
            "{flag}"
        );
    }
}

#[test]
fn the_conversation_goes_back_where_the_agent_can_and_the_agent_is_told_where_not() {
    for agent in ["claude", "codex", "gemini"] {
        let model = Model::new([
            Turn::new().run("echo 1 > f").say("One."),
            Turn::new().run("echo 2 > f").say("Two."),
            Turn::new().say("Later."),
        ]);
        let sandbox = Sandbox::with_agent(agent, &model);
        sandbox.commit();
        let (id, _) = start(&sandbox, "--dangerously-skip-permissions", &["apples", "quinces"]);
        let heard = |id: &str| {
            take_turns(&sandbox, id, &["plums"]);
            ["apples", "quinces", "put your work back"].map(|words| model.last(Kind::Prompt).contains(words))
        };
        let fork = sandbox.ok(&["fork", &id, "1"]);
        assert_eq!(heard(&fork), [true, false, false], "{agent}");
        assert_has(model.last(Kind::Prompt), "The project is now in");
        assert_eq!(model.last(Kind::Prompt).contains("<conversation>"), agent == "gemini");

        sandbox.ok(&["rewind", &id, "1"]);
        assert_eq!(sandbox.read("f"), "1\n");
        let is_told = agent == "gemini";
        assert_eq!([heard(&id), heard(&id)], [[true, is_told, is_told]; 2], "{agent}");
        sandbox.ok(&["rewind", &id, "1"]);
        sandbox.ok(&["undo"]);
        heard(&id);
        assert_eq!(model.last(Kind::Prompt).matches("plums").count(), 3, "{agent}");
        sandbox.ok(&["rewind", &id, "0"]);
        assert_eq!([heard(&id), heard(&id)], [[is_told; 3]; 2], "{agent}");
        let spent: u64 =
            sandbox.rows().iter().map(|row| row["usage"]["input_tokens"].as_u64().unwrap()).sum();
        assert_eq!(spent, 10_000, "{agent}");
    }
}

#[test]
fn what_a_rewound_turn_staged_or_amended_reaches_no_commit_that_lands() {
    for (second, third, subjects) in [
        ("git add key", "echo 3 > three; git add three; git commit -qm three", "start|one|three"),
        ("git add key; git commit -qm two", "git reset -q --soft main; git commit -qm all", "start|all"),
        ("git add key; git commit -q --amend --no-edit", "true", "start|one"),
    ] {
        let sandbox = repository();
        let second = format!("echo hunter2 | tee key >> a; git add a; {second}");
        let (id, _) =
            start(&sandbox, "--worktree", &["echo 1 > one; git add one; git commit -qm one", &second]);
        sandbox.ok(&["rewind", &id, "1"]);
        take_turns(&sandbox, &id, &[third]);
        sandbox.ok(&["land", &id]);
        assert_eq!(sandbox.subjects("main"), subjects);
        assert_lacks(sandbox.sh("git log -p main"), "hunter2");
    }
}

#[test]
fn a_large_file_that_a_turn_has_committed_is_taken_back_unless_it_was_changed_since() {
    let sandbox = Sandbox::with_mender("echo a > small", "false");
    let script = "echo b >> small; head -c 5M /dev/zero > large; git add .; git commit -qm Large";
    sandbox.ok(&["-p", "--no-worktree", "--name", "one", script]);
    sandbox.ok(&["rewind", "one", "0"]);
    assert_eq!((sandbox.read("small"), sandbox.has("large")), ("a\n".to_owned(), false));
    sandbox.ok(&["undo"]);
    sandbox.sh("echo mine >> large");
    assert_has(sandbox.run(&["rewind", "one", "0"]).exits(1).err, "not by the session, in large");
}

#[test]
fn a_file_that_git_was_told_to_overlook_has_a_checkpoint_too() {
    for (flag, script) in [("--skip-worktree", "echo agent > cfg"), ("--assume-unchanged", "rm cfg")] {
        let sandbox = Sandbox::with_mender("echo shared > cfg; echo a > other; echo a > absent", "false");
        sandbox.sh(&format!(
            "git update-index {flag} cfg other absent; echo mine | tee -a cfg other; rm absent"
        ));
        sandbox.ok(&["-p", "--no-worktree", "--name", "one", "true"]);
        sandbox.ok(&["-p", "-r", "one", script]);
        assert_has(sandbox.ok(&["diff", "one", "--turn", "2"]), "-mine");
        assert_has(sandbox.ok(&["rewind", "one", "0"]), "Rewound 1 file");
        assert_eq!(["cfg", "other"].map(|name| sandbox.read(name)), ["shared\nmine\n", "a\nmine\n"]);
    }
}
