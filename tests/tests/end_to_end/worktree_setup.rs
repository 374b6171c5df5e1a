//! A worktree works at once, and says why when it cannot.

use fleetsh_tests::{Sandbox, assert_has, until_true};

#[test]
fn paths_into_the_main_checkout_lead_to_the_worktrees_own_code() {
    let site = "$(ls -d ~/venv/lib/*/site-packages)";
    for (install, run) in [
        ("export PYTHONPATH=/nowhere:$PWD/src".to_owned(), "python3 -P -c \"import calc\""),
        ("export PATH=$PWD/bin:$PATH".to_owned(), "calc"),
        (
            format!("echo $PWD/src > {site}/__editable__.calc.pth; PATH=~/venv/bin:$PATH"),
            "python3 -P -c \"import calc\"",
        ),
        (
            format!(
                "echo \"MAPPING = {{'calc': '$PWD/src/calc'}}\" > {site}/__editable___calc_finder.py; export VIRTUAL_ENV=~/venv"
            ),
            "~/venv/bin/python -P -c \"import calc\"",
        ),
    ] {
        let sandbox = Sandbox::with_repository(
            "mkdir -p src/calc bin; echo 'print(1)' > src/calc/__init__.py; echo 'echo 1' > bin/calc; chmod +x bin/calc",
        );
        let goal = format!(
            "/goal --max-turns 1 --run 'sed -i s/1/2/ src/calc/__init__.py bin/calc' --check '{run} | grep -x 2'"
        );
        sandbox.write("../goal", &goal);
        sandbox.sh(&format!(
            "python3 -m venv --without-pip ~/venv; {install}; fleetsh -p --worktree \"$(cat ../goal)\""
        ));
    }
}

#[test]
fn each_worktree_has_ten_ports_of_its_own_for_as_long_as_it_lasts() {
    let sandbox = Sandbox::with_repository("true");
    sandbox.configure("[worktree]\nsetup = 'echo $FLEETSH_PORT > port'");
    let port = |arguments: &[&str]| {
        sandbox.ok(&[&["-p"], arguments, &["grep -x $FLEETSH_PORT port"]].concat()).parse::<u16>().unwrap()
    };
    let (first, second) = (port(&["--worktree", "--name", "one"]), port(&["--worktree"]));
    assert!(first.abs_diff(second) >= 10);
    assert_eq!(port(&["-r", "one"]), first);
}

#[test]
fn a_slow_set_up_shows_its_progress() {
    let sandbox = Sandbox::with_repository("true");
    sandbox.configure("[worktree]\nsetup = 'sh ../../../../../setup'");
    sandbox.write("../setup", "echo fetching 3 of 9; until [ -e $SANDBOX/go ]; do sleep 0.05; done");
    let terminal = sandbox.terminal(&["fleetsh", "--worktree", "echo ready now"]);
    terminal.see("Setting the worktree up with").see("fetching 3 of 9");
    sandbox.write("../../go", "");
    terminal.see("has its own worktree").see_no("fetching");
}

#[test]
fn a_loop_that_was_given_a_worktree_sees_the_users_commits_and_keeps_its_own_work() {
    for keep in ["true", "git add log; git commit -qm log"] {
        let sandbox = Sandbox::with_repository("echo one > file");
        sandbox.background("sleep 8701");
        let id = sandbox.background(&format!("/loop 1s echo $(cat file draft) >> log; {keep}"));
        let log = std::path::PathBuf::from(sandbox.row(&id)["cwd"].as_str().unwrap()).join("log");
        let has = |line: &str| {
            until_true(line, || std::fs::read_to_string(&log).is_ok_and(|log| log.contains(line)))
        };
        has("one");
        sandbox.sh("echo two > file; git commit -qam two; echo draft > draft");
        has("two draft");
        until_true("its branch lacks the commit", || sandbox.sh("git branch --contains main").contains(&id));
        sandbox.ok(&["stop", &id]);
        assert_has(sandbox.ok(&["merge", &id]), "Merged 1 file");
        assert_has(sandbox.read("log"), "one");
    }
}

#[test]
fn a_worktree_that_cannot_be_made_leaves_nothing_behind() {
    let sandbox = Sandbox::with_repository("echo 'secret filter=crypt' > .gitattributes; echo text > secret");
    sandbox.sh("git config filter.crypt.clean cat; git config filter.crypt.smudge 'test -d .git && cat'; git config filter.crypt.required true");
    let error = sandbox.run(&["--bg", "--worktree", "true"]).exits(1).err;
    assert_has(&error, "--no-worktree");
    assert_has(&error, "crypt");
    let left = "git for-each-ref --format='%(refname)'; find .git/worktrees ~/.local/state/fleetsh/{sessions,worktrees}/ -mindepth 1 2>/dev/null || true";
    assert_eq!(sandbox.sh(left), "refs/heads/main");
}

#[test]
fn a_start_that_is_killed_is_cleared_away() {
    let sandbox = Sandbox::with_repository("true");
    sandbox.configure("[worktree]\nsetup = 'kill -9 $PPID'");
    sandbox.run(&["--bg", "--worktree", "true"]).exits(-1);
    sandbox.sh("touch -d '1 minute ago' ~/.local/state/fleetsh/sessions/.new-*; fleetsh gc");
    assert_eq!(
        sandbox.sh("git branch; git worktree list | wc -l; ls -A ~/.local/state/fleetsh/worktrees"),
        "* main\n1"
    );
}

fn looping_in_a_worktree() -> (Sandbox, String) {
    let sandbox = Sandbox::with_repository("true");
    sandbox.configure("[notify]\ncommand = 'echo \"$FLEETSH_MESSAGE\" >> $SANDBOX/notified'");
    let id = sandbox.ok(&["--bg", "--worktree", "touch work; git add work; git commit -qm work"]);
    sandbox.wait(&id, 0);
    sandbox.ok(&["send", &id, "/loop 1s true"]);
    (sandbox, id)
}

#[test]
fn a_project_that_was_renamed_is_named_as_the_cause_and_its_work_merges_there() {
    let (mut sandbox, id) = looping_in_a_worktree();
    sandbox.sh("mv ~/app ~/renamed");
    sandbox.project.set_file_name("renamed");
    assert_has(&sandbox.wait(&id, 1)["detail"], "app, has been moved or deleted. Move it back");
    until_true("no notification", || sandbox.read("../../notified").contains("has been moved"));
    assert_has(sandbox.run(&["send", &id, "hello"]).exits(1).err, "has been moved");
    assert_has(sandbox.ok(&["merge", &id]), "  A work");
    sandbox.ok(&["rm", &id]);
    assert_eq!(sandbox.sh("git branch; git worktree list | wc -l"), "* main\n1");
}

#[test]
fn a_worktree_that_was_deleted_is_named_as_the_cause_and_its_commits_merge() {
    let (sandbox, id) = looping_in_a_worktree();
    sandbox.sh(&format!("mv {} ~/trash", sandbox.row(&id)["cwd"]));
    assert_has(&sandbox.wait(&id, 1)["detail"], "has been deleted. `fleetsh merge");
    until_true("no notification", || sandbox.read("../../notified").contains("has been deleted"));
    assert_has(sandbox.run(&["rm", &id]).exits(1).err, "unmerged work: work");
    assert_has(sandbox.ok(&["merge", &id]), "  A work");
    sandbox.ok(&["rm", &id]);
    assert_eq!(sandbox.sh("git branch; git worktree list | wc -l"), "* main\n1");
}

#[test]
fn a_trusted_projects_worktree_is_trusted_while_its_settings_are_the_same() {
    let sandbox =
        Sandbox::with_repository("mkdir .fleetsh; echo \"check_timeout = '9m'\" > .fleetsh/config.toml");
    sandbox.ok(&["trust"]);
    let root = sandbox.run(&["-p", "--worktree", "--output-format=json", "true"]).json()["cwd"].clone();
    let start_in = |folder: &str| sandbox.sh(&format!("cd {folder}; fleetsh -p 'echo ran' 2>&1 || true"));
    assert_eq!(start_in(&root.to_string()), "ran");
    sandbox.sh(&format!("cp -r {root} ../forged; echo >> {root}/.fleetsh/config.toml"));
    assert_has(start_in("../forged"), "is not trusted");
    assert_has(start_in(&root.to_string()), "has changed since it was trusted");
}

#[test]
fn a_worktree_gets_the_users_ignored_instructions_for_each_agent() {
    let sandbox = Sandbox::with_repository("echo '*.md' > .gitignore");
    sandbox.sh("echo one > CLAUDE.local.md; echo two > AGENTS.md; echo three > other.md");
    assert_eq!(sandbox.ok(&["-p", "--worktree", "!cat *.md"]), "two\none");
}
