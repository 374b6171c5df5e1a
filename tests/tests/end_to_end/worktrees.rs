use fleetsh_tests::{Model, Sandbox, Turn, assert_has, sandbox::Ran};

#[test]
fn five_claude_sessions_edit_one_file_at_once_and_no_edit_is_lost() {
    let models = [1, 2, 3, 4, 5]
        .map(|n| Model::new([Turn::new().run(&format!("sed -i s/^{n}0$/session-{n}/ file")).say("Edited.")]));
    let mut sandbox = Sandbox::with_agent("claude", &models[0]);
    sandbox.sh("seq 70 > file");
    sandbox.commit();
    sandbox.sh("sed -i s/^1$/user-before/ file; echo mine > untracked");
    let start = |model: &Model| {
        sandbox.use_agent("claude", model);
        sandbox
            .command("fleetsh")
            .args(["--bg", "--permission-mode", "manual", "edit it"])
            .stdout(std::process::Stdio::piped())
            .stderr(std::process::Stdio::piped())
            .spawn()
            .unwrap()
    };
    let starts: Vec<_> = models
        .iter()
        .map(start)
        .collect::<Vec<_>>()
        .into_iter()
        .map(|child| child.wait_with_output().unwrap())
        .collect();
    let ids: Vec<&str> = starts.iter().map(|start| str::from_utf8(&start.stdout).unwrap().trim()).collect();
    assert_eq!(
        starts
            .iter()
            .filter(|start| String::from_utf8_lossy(&start.stderr).contains("has its own worktree"))
            .count(),
        4
    );
    sandbox.sh("sed -i s/^70$/user-after/ file");
    ids.iter().for_each(|id| drop(sandbox.wait(id, 4)));
    ids.iter().for_each(|id| drop(sandbox.ok(&["approve", id])));
    let moved: Vec<&&str> = ids.iter().filter(|id| sandbox.wait(id, 0)["checkout"].is_string()).collect();
    std::thread::scope(|scope| moved.iter().for_each(|id| drop(scope.spawn(|| sandbox.ok(&["merge", id])))));
    assert_eq!(
        sandbox.sh("grep -- - file | xargs"),
        "user-before session-1 session-2 session-3 session-4 session-5 user-after"
    );
    ids.iter().for_each(|id| drop(sandbox.ok(&["rm", id])));
    assert_eq!(
        sandbox.sh("git status --short; git branch; git worktree list | wc -l"),
        " M file\n?? untracked\n* main\n1"
    );
}

#[test]
fn a_worktree_starts_from_the_users_files_with_copies_and_set_up() {
    let sandbox =
        Sandbox::with_worker("cat file untracked .env built; ls other.log; git branch --show-current");
    sandbox.configure("[worktree]\ncopy = ['.env']\nsetup = 'echo set-up > built'");
    sandbox.sh("printf '.env\\nbuilt\\n*.log' > .gitignore; echo old > file");
    sandbox.commit();
    sandbox.sh("echo edited > file; echo new > untracked; echo key > .env; touch other.log");
    let reply = sandbox.ok(&["-p", "--worktree", "look"]);
    ["edited\nnew\nkey\nset-up\n", "No such file", "\nfleetsh/"]
        .iter()
        .for_each(|part| assert_has(&reply, part));
    assert_has(&sandbox.rows()[0]["cwd"], "/worktrees/");
    assert!(!sandbox.has("built"));
}

#[test]
fn a_conflict_leaves_the_checkout_as_it_was_and_unmerged_work_is_never_removed_unforced() {
    let sandbox = Sandbox::with_worker("echo theirs > file; git commit -qam work; echo extra > added");
    sandbox.write("file", "base\n");
    sandbox.commit();
    let id = sandbox.ok(&["--bg", "--worktree", "edit"]);
    let worktree = std::path::PathBuf::from(sandbox.wait(&id, 0)["cwd"].as_str().unwrap());
    assert_has(sandbox.run(&["rm", &id]).exits(1).err, "would lose unmerged work: added, file");
    sandbox.write("file", "mine\n");
    assert_has(sandbox.run(&["merge", &id]).exits(1).err, "conflicts with your files in file");
    assert_eq!(sandbox.sh("git status --short; cat file"), " M file\nmine");
    sandbox.run(&["rm", &id]).exits(1);
    assert!(worktree.exists());
    sandbox.ok(&["rm", "--force", &id]);
    assert!(!worktree.exists());
}

#[test]
fn the_view_shows_the_diff_and_merges_and_later_work_merges_again() {
    let sandbox = Sandbox::with_worker("echo \"$1\" >> file");
    sandbox.sh("git init -q; echo start > file");
    let id = sandbox.ok(&["--bg", "--worktree", "--name", "job", "one"]);
    let terminal = sandbox.terminal(&["fleetsh", "agents"]);
    terminal
        .see("replied")
        .see("(worktree)")
        .press("\x04")
        .see("1  start\n     2 +one")
        .press("q")
        .see("type to start");
    terminal.press("\x0c").see("Merge job?").press("y").see("Merged 1 file");
    sandbox.ok(&["-p", "-r", &id, "two"]);
    sandbox.ok(&["merge", &id]);
    assert_eq!(sandbox.read("file"), "start\none\ntwo\n");
}

#[test]
fn no_worktree_keeps_a_session_in_the_checkout_and_outside_git_there_is_none() {
    let sandbox = Sandbox::with_worker("sleep 8201");
    assert_has(sandbox.run(&["--bg", "--worktree", "one"]).exits(1).err, "needs a git repository");
    sandbox.commit();
    sandbox.background("one");
    assert!(sandbox.row(&sandbox.ok(&["--bg", "--no-worktree", "two"]))["checkout"].is_null());
}

#[test]
fn a_merge_never_overwrites_ignored_files() {
    for work in ["ln -s ~/app/data data", "echo > .gitignore; mkdir data; echo theirs > data/big"] {
        let sandbox = Sandbox::with_worker(work);
        sandbox.sh("echo data/ > .gitignore; mkdir data; echo precious > data/big");
        sandbox.commit();
        sandbox.ok(&["-p", "--worktree", "--name", "job", "go"]);
        assert_has(sandbox.run(&["merge", "job"]).exits(1).err, "would overwrite your ignored file");
        assert_eq!(sandbox.read("data/big"), "precious\n");
    }
}

#[test]
fn work_in_a_nested_repository_is_never_removed_unforced() {
    for commit in ["true", "git add .; git commit -qm work"] {
        let sandbox =
            Sandbox::with_worker(&format!("git init -q inner; cd inner; echo work > file; {commit}"));
        sandbox.commit();
        sandbox.ok(&["-p", "--worktree", "--name", "job", "go"]);
        assert_has(sandbox.ok(&["merge", "job"]), "Not merged: inner");
        assert_has(sandbox.run(&["rm", "job"]).exits(1).err, "a repository of its own");
    }
}

#[test]
fn a_full_path_protects_the_worktrees_copy() {
    let sandbox = Sandbox::with_worker("echo changed > keep");
    sandbox.write("keep", "");
    sandbox.commit();
    let goal = format!("/goal --max-turns 1 --protect {}/keep --check true", sandbox.project.display());
    assert_has(sandbox.run(&["-p", "--worktree", &goal]).exits(3).err, "Protected files were changed");
}

#[test]
fn a_worktree_is_made_again_though_a_killed_git_has_left_its_locks() {
    let sandbox = Sandbox::with_repository("echo a > a");
    let id = sandbox.ok(&["--bg", "--worktree", "true"]);
    let cwd = sandbox.wait(&id, 0)["cwd"].as_str().unwrap().to_owned();
    sandbox.until_gone("fleetsh");
    sandbox.sh(&format!("touch .git/packed-refs.lock .git/refs/heads/fleetsh/{id}.lock"));
    sandbox.ok(&["gc"]);
    assert!(!sandbox.has(&cwd));
    assert_eq!(sandbox.sh("git branch --list 'fleetsh/*'"), "");
    sandbox.ok(&["send", &id, "touch b"]);
    sandbox.wait(&id, 0);
    assert!(sandbox.has(&format!("{cwd}/b")));
}

#[test]
fn a_branch_that_git_has_packed_goes_with_its_session_and_one_that_is_checked_out_stays() {
    let sandbox = Sandbox::with_repository("echo a > a");
    let ids = [(); 2].map(|()| sandbox.ok(&["--bg", "--worktree", "touch b"]));
    let cwds = ids.each_ref().map(|id| sandbox.wait(id, 0)["cwd"].as_str().unwrap().to_owned());
    sandbox.sh(&format!(
        "git pack-refs --all; for cwd in {}; do git -C $cwd commit -qm More --allow-empty; done
        git switch -q --ignore-other-worktrees fleetsh/{}",
        cwds.join(" "),
        ids[1]
    ));
    sandbox.ok(&["rm", "--force", &ids[0], &ids[1]]);
    assert_eq!(
        sandbox.sh("git branch --list 'fleetsh/*' --format='%(refname:lstrip=3) %(subject)'"),
        format!("{} More", ids[1])
    );
}

#[test]
fn a_worktree_that_has_no_room_says_that_the_disk_is_full() {
    let mut sandbox = Sandbox::with_repository("for name in $(seq 300); do seq 1000 > $name; done");
    sandbox.set("XDG_STATE_HOME", sandbox.root.join("small").display());
    let script = "mkdir $XDG_STATE_HOME; mount -t tmpfs -o size=1m none $XDG_STATE_HOME; fleetsh --bg --trust --worktree true";
    let said = Ran::of(sandbox.command("unshare").args(["--mount", "bash", "-ec", script])).exits(1).err;
    assert!(said.trim().ends_with("is full") && said.trim().lines().count() == 1, "{said}");
}
