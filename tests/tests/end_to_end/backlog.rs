//! Running a backlog: the order, the limits, and what it survives.

use fleetsh_tests::{
    Model, Sandbox, Turn, assert_has, assert_lacks,
    backlog::{UNTIL_GO, item},
    forge::Forge,
    landing::KEEP_BOTH,
    model::{Kind, unix_time},
    sandbox::Ran,
    until_true,
};
use nix::sys::signal::Signal;
use serde_json::json;

const NOTIFY: &str = "[notify]\ncommand = 'echo \"$FLEETSH_NAME: $FLEETSH_MESSAGE\" >> $SANDBOX/notified'";

fn items(names: &[&str]) -> String {
    names.iter().map(|name| item(name, "")).collect()
}

fn notified(sandbox: &Sandbox) -> Vec<String> {
    sandbox.read("../../notified").lines().map(str::to_owned).collect()
}

#[test]
fn twelve_tasks_of_three_real_agents_end_with_the_right_eleven_on_the_branch() {
    let model = Model::saying("That is not one of the tasks.");
    let mut sandbox = Sandbox::with_agent("claude", &model);
    ["codex", "gemini"].iter().for_each(|agent| sandbox.use_agent(agent, &model));
    sandbox.use_claude_plan();
    sandbox.settings(NOTIFY);
    sandbox.write("CHANGELOG.md", "# Changes\n");
    sandbox.write(".gitignore", "__pycache__\n");
    sandbox.write("Makefile", "test:\n\tpython3 -m unittest\n");
    sandbox.write("shop/__init__.py", "");
    let suite = "import importlib, pkgutil, unittest, shop\n\nclass Modules(unittest.TestCase):\n    def test_each_has_a_value(self):\n        \
        for module in pkgutil.iter_modules(shop.__path__):\n            self.assertEqual(importlib.import_module('shop.' + module.name).VALUE, 1)\n";
    sandbox.write("test_shop.py", suite);
    sandbox.commit();

    let root = sandbox.root.display();
    let add = |name: &str| format!("echo 'VALUE = 1' > shop/{name}.py");
    let from = |name: &str, parent: &str| format!("echo 'from shop.{parent} import VALUE' > shop/{name}.py");
    let logged = |name: &str, other: &str| {
        format!(
            "touch {root}/{name}; until test -e {root}/{other}; do sleep 0.1; done; echo '- {name}' >> CHANGELOG.md; {}",
            add(name)
        )
    };
    let run = |command: String| Turn::new().run(&command).say("Done.");
    let tasks = [
        ("cart", "", vec![run(logged("cart", "stock")), run(KEEP_BOTH.to_owned())]),
        ("stock", "agent: codex", vec![run(logged("stock", "cart")), run(KEEP_BOTH.to_owned())]),
        ("money", "agent: gemini", vec![run(add("money"))]),
        ("tax", "after: money", vec![run(from("tax", "money"))]),
        ("invoice", "after: tax, agent: codex", vec![run(from("invoice", "tax"))]),
        ("search", "agent: codex", vec![run(add("search"))]),
        (
            "lookup",
            "after: search, agent: codex",
            vec![run("mv shop/search.py shop/lookup.py".to_owned()), run(from("search", "lookup"))],
        ),
        ("perpetual", "agent: codex", vec![Turn::new().say("I see no way to do that.")]),
        ("coupons", "agent: gemini", vec![run(add("coupons"))]),
        ("returns", "", vec![run(add("returns"))]),
        ("reviews", "agent: codex", vec![run(add("reviews"))]),
        (
            "shipping",
            "after: cart, tax, returns",
            vec![
                Turn::new().run("echo 'VALUE = 0' > shop/shipping.py").spend_plan(unix_time() + 7200),
                run(add("shipping")),
            ],
        ),
    ];
    let mut list = "# Tonight\r\n\r\n".to_owned();
    for (name, options, turns) in &tasks {
        let check = format!("from shop.{name} import VALUE; assert VALUE");
        model.route(&check, turns.clone());
        list += &format!(
            "* [ ] Add the {name} module;\r\n      `python3 -c '{check}'` passes (name: {name}, {options})\r\n"
        );
    }
    sandbox.write("tonight.md", &list);
    sandbox.sh("echo mine >> CHANGELOG.md; git add CHANGELOG.md; echo more >> CHANGELOG.md");
    let checkout = || {
        sandbox.sh("git status --short --branch; git rev-parse HEAD; git diff; git diff --cached; git stash list; cat tonight.md; ls -A . shop")
    };
    let before = checkout();

    sandbox.ok(&[
        "backlog",
        "tonight.md",
        "--agent",
        "claude",
        "--fallback",
        "codex",
        "--dangerously-skip-permissions",
    ]);
    for landed in 1..=11 {
        sandbox.until_backlog(|backlog| backlog["counts"]["landed"].as_u64() >= Some(landed));
    }
    let summary = sandbox.finish_backlog(4);
    [
        "11 of 12 landed on backlog/tonight, $",
        "Not landed\n  perpetual",
        "stalled: No progress",
        "git merge backlog/tonight",
    ]
    .iter()
    .for_each(|part| assert_has(&summary, part));
    assert_eq!(checkout(), before);
    let modules = "cd ../result; make -s test 2>/dev/null; ls shop | grep -v ^_ | cut -d. -f1 | xargs; sort CHANGELOG.md | xargs; git rev-list --count HEAD";
    assert_eq!(
        sandbox.sh(&format!("git clone -q -b backlog/tonight . ../result; {modules}")),
        "cart coupons invoice lookup money returns reviews search shipping stock tax\n# Changes - cart - stock\n12"
    );
    for sent in ["These files conflict: CHANGELOG.md", "No module named 'shop.search'"] {
        assert_has(model.all_sent(), sent);
    }
    assert_has(sandbox.ok(&["logs", "shipping"]), "Moved from claude to codex");
    assert_eq!(
        ["cart", "stock", "money"].map(|name| sandbox.row(name)["agent"].clone()),
        ["claude", "codex", "gemini"]
    );
    assert_eq!(sandbox.worktree_count(), 1);
    until_true("no last notification", || {
        notified(&sandbox).last().is_some_and(|last| last.contains("11 of 12"))
    });
    assert!(notified(&sandbox).len() <= 2, "{:?}", notified(&sandbox));
}

#[test]
fn a_failed_task_holds_back_only_its_dependents_which_go_on_once_it_is_mended() {
    let sandbox = Sandbox::with_list(
        &[item("bad", ""), item("child", "after: bad"), item("other", ""), item("slow", "")].concat(),
    );
    sandbox.configure(NOTIFY);
    sandbox.before_task("bad", "test -e $SANDBOX/mended");
    sandbox.before_task("child", "test -e made/bad -a -e made/slow");
    sandbox.before_task("slow", UNTIL_GO);
    sandbox.ok(&["backlog", "tasks.md", "--max-turns", "2"]);
    until_true("no notification", || notified(&sandbox) == ["tasks: needs you: bad; the other tasks go on"]);
    assert_eq!(sandbox.ok(&["status"]), "1 blocked");
    sandbox.write("../../go", "");
    assert_has(sandbox.finish_backlog(4), "Waiting\n  child  after bad");
    assert_eq!((sandbox.made_on("backlog/tasks"), sandbox.worktree_count()), ("other slow".to_owned(), 1));
    sandbox.until_gone("fleetsh");

    sandbox.write("../../mended", "");
    sandbox.ok(&["send", "bad", "/goal resume --max-turns 5"]);
    sandbox.until_backlog(|backlog| backlog["state"] == "done");
    sandbox.until_gone("fleetsh");
    assert_eq!(
        (sandbox.made_on("backlog/tasks"), sandbox.worktree_count()),
        ("bad child other slow".to_owned(), 0)
    );
    assert_eq!(
        notified(&sandbox)[1..],
        ["tasks: 2 of 4 landed on backlog/tasks; needs you: bad", "tasks: 4 of 4 landed on backlog/tasks"]
    );
    assert_eq!(
        sandbox.sh("git branch --format='%(refname:short)' | xargs; git status --short"),
        "backlog/tasks main"
    );
}

#[test]
fn a_landed_task_keeps_its_diff_its_receipt_and_its_ignored_results_and_can_be_taken_further() {
    let sandbox = Sandbox::with_list(&item("one", ""));
    sandbox.sh("echo report > .gitignore; git add .; git commit -qm ignore");
    sandbox.before_task("one", "echo figures > report; echo line > file");
    let ran = sandbox.run(&["backlog", "tasks.md", "--onto", "main", "--wait"]).exits(0);
    assert_has(&ran.err, "one: landed");
    assert_lacks(&ran.out, "git merge");
    assert_eq!((sandbox.read("file"), sandbox.worktree_count()), ("line\n".to_owned(), 0));
    sandbox.ok(&["gc"]);
    let row = sandbox.row("one");
    assert_eq!((&row["work"]["state"], &row["backlog"]), (&json!("landed"), &sandbox.backlog()["id"]));
    assert_has(sandbox.ok(&["diff", "one"]), "+line");
    assert_has(sandbox.ok(&["receipt", "one"]), "achieved");
    assert_eq!(
        sandbox.sh(&format!("cat {}/sessions/*/ignored/report", sandbox.state().display())),
        "figures"
    );
    assert_has(sandbox.ok(&["land", "one"]), "on main already");
    assert_eq!(sandbox.worktree_count(), 0);
    sandbox.ok(&["-p", "-r", "one", "!cat file > copy"]);
    sandbox.ok(&["land", "one"]);
    assert_eq!(sandbox.read("copy"), "line\n");
    sandbox.ok(&["rm", "one"]);
    assert_eq!(sandbox.task("one")["state"], "landed");
}

#[test]
fn no_more_than_the_jobs_work_at_once_and_a_pause_stops_them() {
    let names = ["a", "b", "c", "d", "e"];
    let sandbox = Sandbox::with_list(&items(&names));
    names.iter().for_each(|name| sandbox.before_task(name, UNTIL_GO));
    sandbox.ok(&["backlog", "tasks.md", "--jobs", "2"]);
    until_true("two never started", || sandbox.turns().len() == 2);
    assert_eq!((sandbox.worktree_count(), &sandbox.task("c")["detail"]), (2, &json!("its turn")));

    sandbox.ok(&["backlog", "pause"]);
    ["a", "b"].iter().for_each(|name| drop(sandbox.wait_for_reason(name, "backlog")));
    sandbox.until_gone("bin/task-");
    assert_has(sandbox.run(&["backlog", "tasks.md"]).exits(0).err, "It is paused");
    assert_eq!((sandbox.turns().len(), &sandbox.backlog()["state"]), (2, &json!("paused")));

    sandbox.ok(&["backlog", "resume", "tasks", "--jobs", "1"]);
    until_true("none went on", || sandbox.turns().len() == 3);
    until_true("the other did not wait", || sandbox.rows().iter().any(|row| row["reason"] == "slot"));
    sandbox.write("../../go", "");
    sandbox.finish_backlog(0);
    assert_eq!(sandbox.made_on("backlog/tasks"), "a b c d e");
}

#[test]
fn one_budget_stops_every_task_within_the_calls_under_way_and_can_be_raised() {
    let model = Model::new([Turn::new().run("date +%N > effort").say("Not yet.")]);
    let mut sandbox = Sandbox::with_agent("claude", &model);
    sandbox.use_agent("codex", &model);
    sandbox.write("tasks.md", &items(&["a", "b", "c"]));
    sandbox.write("other.md", &item("d", "agent: codex"));
    sandbox.commit();
    assert_has(
        sandbox.run(&["backlog", "other.md", "--max-budget-usd", "1"]).exits(2).err,
        "other.md: line 1: codex reports no cost",
    );
    sandbox.ok(&[
        "backlog",
        "tasks.md",
        "--jobs",
        "2",
        "--max-budget-usd",
        "0.04",
        "--dangerously-skip-permissions",
    ]);
    assert_has(sandbox.finish_backlog(4), "--max-budget-usd USD");
    let calls = model.requests(Kind::Prompt).len() + model.requests(Kind::ToolResult).len();
    let (backlog, spent) = (sandbox.backlog(), sandbox.run(&["usage", "--json"]).json()["total"].clone());
    let price = spent["cost_usd"].as_f64().unwrap() / spent["input_tokens"].as_f64().unwrap() * 1000.0;
    // Claude Code has begun its next call by the time that it tells of the last.
    assert!((0.04..0.04 + 2.0 * 2.0 * price).contains(&(calls as f64 * price)), "{calls} calls at {price}");
    assert_eq!(
        (&backlog["state"], &backlog["cost_usd"], sandbox.rows().len()),
        (&json!("limit"), &spent["cost_usd"], 2)
    );
    assert_has(sandbox.run(&["backlog", "resume"]).exits(1).err, "Give it more");

    model.play([Turn::new().run("rm -f effort; mkdir -p made; touch made/a made/b made/c").say("Done.")]);
    sandbox.ok(&["backlog", "resume", "--max-budget-usd", "5"]);
    assert_has(sandbox.finish_backlog(0), "3 of 3 landed");
}

#[test]
fn it_survives_a_closed_terminal_a_crash_and_a_reboot() {
    let sandbox = Sandbox::with_list(&[item("a", ""), item("b", "after: a"), item("c", "after: b")].concat());
    sandbox.before_task("a", UNTIL_GO);
    sandbox.before_task("b", "until [ -e $SANDBOX/rebooted ]; do sleep 0.02; done");
    sandbox
        .terminal(&["fleetsh", "backlog", "tasks.md", "--wait"])
        .see("a: started")
        .see("0/3  1 running, 2 waiting");
    sandbox.running("run-backlog")[0].signal(Signal::SIGKILL);
    sandbox.write("../../go", "");
    until_true("the second never started", || sandbox.turns() == ["a", "b"]);
    sandbox.reboot();
    assert_eq!(sandbox.backlog()["state"], "interrupted");
    sandbox.write("../../rebooted", "");
    assert_has(sandbox.ok(&["revive"]), "Revived backlog");
    sandbox.finish_backlog(0);
    assert_eq!((sandbox.turns(), sandbox.rows().len()), (["a", "b", "b", "c"].map(String::from).to_vec(), 3));
    assert_eq!(sandbox.sh("git rev-list --count backlog/tasks"), "4");
}

#[test]
fn all_that_a_full_disk_has_stopped_goes_on_once_there_is_room() {
    let mut sandbox =
        Sandbox::with_list(&[item("a", ""), item("b", ""), item("c", "after: a"), item("d", "")].concat());
    sandbox.before_task("a", UNTIL_GO);
    sandbox.before_task("d", "until [ -e $SANDBOX/print ]; do sleep 0.02; done; seq -f %0100g 300");
    sandbox.configure(&format!("[checks]\nland = ['touch $SANDBOX/landing; {UNTIL_GO}']"));
    sandbox.set("XDG_STATE_HOME", sandbox.root.join("small").display());
    let script = "mkdir $XDG_STATE_HOME; mount -t tmpfs -o size=8m none $XDG_STATE_HOME
        fleetsh trust; fleetsh backlog tasks.md --jobs 3
        until [ -e $SANDBOX/landing ] && grep -qx a $SANDBOX/turns && grep -qx d $SANDBOX/turns; do sleep 0.02; done
        cat /dev/zero > $XDG_STATE_HOME/filler || fleetsh doctor | grep state
        touch $SANDBOX/print; fleetsh wait d --timeout 80s || fleetsh stop d
        cat /dev/zero >> $XDG_STATE_HOME/filler || fleetsh backlog show
        touch $SANDBOX/go
        for task in a b; do fleetsh wait $task --timeout 80s || true; done
        rm $XDG_STATE_HOME/filler
        timeout 80 sh -c 'until fleetsh backlog show --wait | grep \"3 of 4\"; do sleep 0.1; done'
        fleetsh wait b";
    let ran = Ran::of(sandbox.command("unshare").args(["--mount", "bash", "-ec", script])).exits(0);
    ["✗ state", "/small/fleetsh is full", "then goes on by itself"]
        .iter()
        .for_each(|part| assert_has(&ran.out, part));
    assert_eq!(sandbox.made_on("backlog/tasks"), "a b c");
}

#[test]
fn a_program_that_the_projects_tests_lack_is_named_at_the_start_and_resume_lands_once_it_is_there() {
    let sandbox = Sandbox::with_list(&item("a", ""));
    sandbox.sh("printf '.PHONY: test\\ntest:\\n\\t@snake -m unittest\\n' > Makefile; git add Makefile; git commit -qm make");
    let lack = "`make test` runs `snake` in Makefile, and there is no such program";
    assert_has(sandbox.ok(&["doctor"]), lack);
    assert_has(sandbox.run(&["backlog", "tasks.md"]).exits(0).err, lack);
    assert_has(sandbox.finish_backlog(4), "(make: snake: No such file");
    sandbox.sh("ln -s /bin/true $SANDBOX/bin/snake");
    sandbox.ok(&["backlog", "resume"]);
    sandbox.finish_backlog(0);
    assert_eq!(sandbox.turns().len(), 1);
}

#[test]
fn a_task_that_cannot_start_says_why_and_is_tried_again_on_resume() {
    let sandbox = Sandbox::with_list(&[item("a", ""), item("b", "after: a")].concat());
    sandbox.configure("[worktree]\nsetup = 'test -e $SANDBOX/go || { echo no registry; false; }'");
    let summary = sandbox.run(&["backlog", "tasks.md", "--wait"]).exits(4).out;
    ["it cannot start", "no registry", "fleetsh backlog resume"]
        .iter()
        .for_each(|part| assert_has(&summary, part));
    assert_eq!((sandbox.rows().len(), sandbox.worktree_count()), (0, 0));
    sandbox.write("../../go", "");
    sandbox.ok(&["backlog", "resume"]);
    sandbox.finish_backlog(0);
}

#[test]
fn work_that_the_user_takes_off_the_branch_is_not_called_landed_and_a_deleted_branch_comes_back() {
    let sandbox = Sandbox::with_list(
        &[item("a", ""), item("slow", "after: a"), item("child", "after: a, slow")].concat(),
    );
    sandbox.before_task("slow", UNTIL_GO);
    sandbox.ok(&["backlog", "tasks.md"]);
    until_true("the first never went", || sandbox.turns().len() == 2 && sandbox.worktree_count() == 1);
    let commit = sandbox.sh("git rev-parse backlog/tasks; git branch -qf backlog/tasks main");
    sandbox.write("../../go", "");
    assert_has(
        sandbox.finish_backlog(4),
        &format!("it has left the branch. `git cherry-pick {}", &commit[..8]),
    );
    sandbox.sh(&format!("git switch -q backlog/tasks; git cherry-pick {commit}; git switch -q main"));
    sandbox.run(&["backlog", "resume", "--wait"]).exits(0);
    assert_eq!(sandbox.made_on("backlog/tasks"), "a child slow");

    // What the user does with a night that is over is up to them.
    sandbox.sh("rm ../../go; git merge -q --squash backlog/tasks; git commit -qm All");
    sandbox.write("tasks.md", &[item("b", ""), item("late", "after: b")].concat());
    sandbox.before_task("late", UNTIL_GO);
    sandbox.ok(&["backlog", "tasks.md"]);
    until_true("the last never began", || sandbox.turns().contains(&"late".to_owned()));
    sandbox.sh("git branch -qD backlog/tasks; touch ../../go");
    sandbox.finish_backlog(0);
    assert_eq!(
        (sandbox.made_on("backlog/tasks"), sandbox.sh("git rev-list --count main...backlog/tasks")),
        ("a b child late slow".to_owned(), "2".to_owned())
    );
    assert_has(sandbox.run(&["undo"]).exits(1).err, "`git revert` takes it back");
    assert_eq!(sandbox.ok(&["undo", "--list"]).lines().count(), 1);
}

#[test]
fn a_goal_that_holds_with_no_change_must_hold_on_the_branch_and_binds_later_tasks() {
    let kept = "- [ ] `test -e made/kept` passes (name: kept)\n";
    for (breakers_options, wait, blocked) in [
        ("after: kept", "", "breaker"),
        ("", "until git log --oneline backlog/tasks | grep -q made; do sleep 0.02; done;", "kept"),
    ] {
        let sandbox = Sandbox::with_list(&(kept.to_owned() + &item("breaker", breakers_options)));
        sandbox.sh("mkdir made; touch made/kept; git add .; git commit -qm Kept");
        sandbox.before_task("kept", &format!("{wait} false"));
        sandbox.before_task("breaker", "rm -f made/kept");
        sandbox.ok(&["backlog", "tasks.md", "--max-turns", "3"]);
        assert_has(sandbox.finish_backlog(4), &format!("Not landed\n  {blocked}"));
    }
}

#[test]
fn an_earlier_check_that_mends_a_file_does_not_make_another_pass() {
    let list = "- [ ] --check 'echo good > file' (name: formatter)\n- [ ] --check 'grep -q good file' (name: reader, after: formatter)\n";
    let sandbox = Sandbox::with_list(&(list.to_owned() + &item("breaker", "after: reader")));
    sandbox.before_task("breaker", "echo bad > file");
    sandbox.ok(&["backlog", "tasks.md"]);
    assert_has(sandbox.finish_backlog(4), "`grep -q good file` exited 1");
}

#[test]
fn a_task_that_waits_for_an_answer_keeps_no_other_from_working() {
    let model = Model::new([Turn::new().run("mkdir made; touch made/a made/b").say("Done.")]);
    let sandbox = Sandbox::with_agent("claude", &model);
    sandbox.write("tasks.md", &items(&["a", "b"]));
    sandbox.commit();
    sandbox.ok(&["backlog", "tasks.md", "--jobs", "1"]);
    assert_eq!(sandbox.finish_backlog(4).matches("approve?").count(), 2);
}

#[test]
fn rm_keeps_the_branch_and_refuses_to_lose_work() {
    let sandbox = Sandbox::with_list(&[item("a", ""), item("b", "after: a"), item("c", "after: b")].concat());
    sandbox.before_task("b", &format!("touch half $SANDBOX/began; {UNTIL_GO}"));
    sandbox.ok(&["backlog", "tasks.md"]);
    sandbox.until_file("../../began");
    assert_has(
        sandbox.run(&["backlog", "rm", "tasks.md"]).exits(1).err,
        "b: This would lose unmerged work: half",
    );
    assert_eq!(sandbox.backlog()["state"], "running");
    assert_has(sandbox.ok(&["backlog", "rm", "tasks", "--force"]), "The branch backlog/tasks stays");
    sandbox.until_gone("");
    assert_eq!(
        (sandbox.rows().len(), sandbox.worktree_count(), sandbox.made_on("backlog/tasks")),
        (0, 0, "a".to_owned())
    );
    sandbox.ok(&["undo"]);
    assert_has(sandbox.ok(&["diff", "b", "--stat"]), "half");
    assert_eq!((sandbox.backlog(), &sandbox.row("b")["backlog"]), (json!(null), &json!(null)));
}

#[test]
fn a_tasks_agent_cannot_change_the_backlog() {
    let sandbox = Sandbox::with_list(&item("a", ""));
    sandbox.before_task("a", "for words in tasks.md 'resume --jobs 9' pause 'rm --force'; do fleetsh backlog $words; done >> $SANDBOX/said 2>&1; true");
    sandbox.run(&["backlog", "tasks.md", "--wait"]).exits(0);
    assert_eq!(
        sandbox.read("../../said").matches("That is for the user").count(),
        4,
        "{}",
        sandbox.read("../../said")
    );
}

#[test]
fn with_pr_a_dependent_starts_from_its_parents_merged_pull_request() {
    let mut sandbox = Sandbox::with_list(&[item("a", ""), item("b", "after: a")].concat());
    let forge = Forge::serve(&mut sandbox);
    sandbox.before_task("b", "test -e made/a");
    sandbox.ok(&["backlog", "tasks.md", "--pr"]);
    assert_has(sandbox.finish_backlog(4), "In pull requests\n  a  http://github.localhost/team/app/pull/1");
    forge.merge();
    sandbox.until_backlog(|backlog| backlog["tasks"][1]["state"] == "pr");
    assert_has(sandbox.finish_backlog(0), "1 of 2 merged into main, 1 in pull requests");
    assert_eq!((sandbox.made_on(&forge.head()), sandbox.made_on("main")), ("a b".to_owned(), String::new()));
}

#[test]
fn the_flags_need_suit_only_the_agents_that_its_tasks_name() {
    let sandbox = Sandbox::with_list(&item("a", "agent: other"));
    sandbox.configure(
        "[agents.other]\ndriver = 'command'\ncommand = ['worker', '{prompt}']\nflags.add_dir = ['--add-dir']",
    );
    let dry_run = || sandbox.run(&["backlog", "tasks.md", "--add-dir", "/tmp", "--dry-run"]);
    assert_has(dry_run().exits(0).out, "other");
    sandbox.write("tasks.md", &item("a", ""));
    assert_has(dry_run().exits(2).err, "cannot honour --add-dir");
}

#[test]
fn a_task_that_the_user_has_stopped_says_how_it_goes_on() {
    let sandbox = Sandbox::with_list(&item("a", ""));
    sandbox.before_task("a", UNTIL_GO);
    sandbox.ok(&["backlog", "tasks.md"]);
    until_true("its turn", || !sandbox.turns().is_empty());
    sandbox.ok(&["stop", "a"]);
    let id = sandbox.row("a")["id"].as_str().unwrap().to_owned();
    assert_has(sandbox.finish_backlog(4), &format!("`fleetsh send {id} '/goal resume'`"));
    sandbox.write("../../go", "");
    sandbox.ok(&["send", &id, "/goal resume"]);
    sandbox.finish_backlog(0);
}
