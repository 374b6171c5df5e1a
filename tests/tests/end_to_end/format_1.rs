//! What the release of format 1 stored opens whole, and carries on. `bin/fixtures.rs` says how each was made.

use fleetsh_tests::{Model, Sandbox, Turn, assert_has, assert_lacks, model::Kind, until_true};
use serde_json::{Value, json};
use std::fs;

const BUSY: &str = "date +%N >> work; echo worked";

fn open(name: &str, worker: &str) -> Sandbox {
    let sandbox = Sandbox::with_worker(worker);
    sandbox.load_fixture(&format!("format-1/{name}"));
    sandbox
}

fn open_with_claude(name: &str, model: &Model) -> Sandbox {
    let sandbox = Sandbox::with_agent("claude", model);
    sandbox.load_fixture(&format!("format-1/{name}"));
    sandbox
}

#[track_caller]
fn shows(sandbox: &Sandbox, status: &str, reason: &str) {
    let row = sandbox.row("it");
    assert_eq!((&row["status"], &row["reason"]), (&json!(status), &json!(reason)), "{row}");
}

#[track_caller]
fn revived(sandbox: Sandbox) -> Sandbox {
    shows(&sandbox, "stopped", "interrupted");
    assert_has(sandbox.ok(&["revive"]), "Revived");
    sandbox
}

#[test]
fn every_stored_session_reads_from_its_journal_as_its_own_release_showed_it() {
    let names = fs::read_dir("fixtures/format-1").unwrap().map(|entry| entry.unwrap().file_name());
    let mut sessions = 0;
    for name in names.filter_map(|name| name.into_string().ok()) {
        if ["commit", "trust", "goal-beside-a-loop"].contains(&&*name) {
            continue;
        }
        let sandbox = open(&name, "true");
        let listed = sandbox.row("it");
        let folder = sandbox.state().join("sessions").join(listed["id"].as_str().unwrap());
        let read = |file: &str| fs::read_to_string(folder.join(file)).unwrap();
        let (stored, journal) =
            (serde_json::from_str::<Value>(&read("status.json")).unwrap(), read("journal.jsonl"));
        fs::remove_file(folder.join("status.json")).unwrap();
        let migrated = sandbox.row("it");
        // A goal has gained this field since.
        let mut stored = stored;
        if stored["goal"].is_object() {
            stored["goal"]["not_enforced"] = Value::Array(Vec::new());
        }
        for field in
            ["id", "agent", "cwd", "goal", "loops", "usage", "queued", "pending", "mode", "model", "checkout"]
        {
            assert_eq!(
                (&listed[field], &migrated[field]),
                (&stored[field], &stored[field]),
                "{name}: {field}"
            );
        }
        if stored["pending"] == false {
            for field in ["status", "detail", "exit_code", "last_response"] {
                assert_eq!(
                    (&listed[field], &migrated[field]),
                    (&stored[field], &stored[field]),
                    "{name}: {field}"
                );
            }
            assert_eq!(listed["reason"], migrated["reason"], "{name}");
        }
        let parse =
            |text: &str| text.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>();
        let records: Vec<Value> =
            parse(&journal).into_iter().filter(|line| line["type"].is_string()).collect();
        assert_eq!(parse(&sandbox.ok(&["logs", "--json", "it"])), records, "{name}");
        assert!(
            read("journal.jsonl") == journal && sandbox.processes().is_empty(),
            "{name}: reading changed it"
        );

        sandbox.ok(&["send", "it", "/rename carried-on"]);
        assert!(read("journal.jsonl").starts_with(&journal), "{name}: its history was rewritten");
        sessions += 1;
    }
    assert_eq!(sessions, 25);
}

#[test]
fn a_spent_goal_that_is_given_two_more_turns_takes_exactly_two() {
    let sandbox = open("goal-limit", BUSY);
    shows(&sandbox, "blocked", "goal_limit");
    assert_has(sandbox.run(&["send", "it", "/goal resume"]).exits(1).err, "limit of 2 turns");
    assert_has(sandbox.run(&["send", "it", "/goal resume --max-turns 4"]).exits(0).err, "4 turns, 3h");
    assert_eq!((&sandbox.wait("it", 3)["goal"]["turns"], sandbox.prompts().len()), (&json!(4), 2));
    assert_has(&sandbox.prompts()[0], "3 failed");
}

#[test]
fn a_review_is_accepted_with_no_further_turn() {
    let sandbox = open("goal-review", BUSY);
    shows(&sandbox, "blocked", "goal_review");
    assert_has(sandbox.ok(&["diff", "it"]), "-def test_add");
    sandbox.ok(&["send", "it", "/goal accept"]);
    assert_eq!((&sandbox.wait("it", 0)["goal"]["state"], sandbox.prompts().len()), (&json!("achieved"), 0));
    assert_has(sandbox.ok(&["receipt", "it"]), "`test_add` was deleted");
}

#[test]
fn a_halted_goal_resumes_with_its_count_of_turns() {
    for (name, status, reason, turns) in [
        ("goal-stalled", "blocked", "goal_stalled", 4),
        ("goal-impossible", "blocked", "goal_impossible", 2),
        ("goal-error", "blocked", "goal_error", 1),
        ("goal-paused", "stopped", "stopped", 2),
    ] {
        let sandbox = open(name, "touch done");
        shows(&sandbox, status, reason);
        sandbox.ok(&["send", "it", "/goal resume"]);
        let goal = sandbox.wait("it", 0)["goal"].clone();
        assert_eq!((&goal["state"], &goal["turns"]), (&json!("achieved"), &json!(turns)), "{name}");
    }
}

#[test]
fn a_closed_goal_stays_closed_and_keeps_its_receipt() {
    for (name, reason, evidence) in
        [("goal-achieved", "achieved", "It holds."), ("goal-cleared", "goal_cleared", "false")]
    {
        let sandbox = open(name, BUSY);
        shows(&sandbox, "done", reason);
        assert_has(sandbox.run(&["send", "it", "/goal resume"]).exits(1).err, "No goal is set");
        assert_has(sandbox.ok(&["receipt", "it"]), evidence);
        assert_eq!(sandbox.ok(&["-p", "-r", "it", "one more thing"]), "worked");
    }
}

#[test]
fn a_wait_for_the_judge_or_a_rate_limit_keeps_its_time() {
    let model = Model::saying("Tidied.");
    for (sandbox, reason) in
        [(open("goal-waiting", BUSY), "judge_wait"), (open_with_claude("rate-limited", &model), "rate_limit")]
    {
        let wakes_at = sandbox.sh("cat ~/.local/state/fleetsh/sessions/*/status.json");
        let sandbox = revived(sandbox);
        shows(&sandbox, "waiting", reason);
        assert_eq!(
            sandbox.row("it")["wakes_at"],
            serde_json::from_str::<Value>(&wakes_at).unwrap()["wakes_at"]
        );
    }
}

#[test]
fn a_prompt_that_a_rate_limit_held_back_is_sent_when_it_has_passed() {
    let model = Model::saying("Tidied.");
    let sandbox = Sandbox::with_agent("claude", &model);
    sandbox.load_aged_fixture("format-1/rate-limited", chrono::TimeDelta::minutes(2));
    assert_eq!(revived(sandbox).wait("it", 0)["last_response"], "Tidied.");
    assert_has(model.last(Kind::Prompt), "tidy the docs");
}

#[test]
fn a_goal_cut_off_in_a_turn_keeps_its_limit_and_its_guards() {
    let sandbox = revived(open("mid-turn", "touch done; date +%N >> keep"));
    let goal = sandbox.wait("it", 3)["goal"].clone();
    assert_eq!((&goal["turns"], sandbox.prompts().len()), (&json!(3), 2));
    assert_has(&goal["reason"], "Protected files were changed: keep");
}

#[test]
fn a_check_a_hook_or_a_gate_that_was_cut_off_runs_again() {
    let finished = |name: &str| {
        let sandbox = revived(open(name, BUSY));
        sandbox.until_file("../../begun");
        sandbox.write("go", "");
        sandbox
    };
    let check = finished("mid-check");
    assert_eq!((&check.wait("it", 0)["goal"]["state"], check.prompts().len()), (&json!("achieved"), 0));
    let hook = finished("mid-hook");
    hook.wait("it", 0);
    assert_eq!((&*hook.read("first"), &*hook.read("second"), hook.prompts().len()), ("\n", "\n", 0));
    let gate = finished("mid-gate");
    gate.until_row("it", |row| row["loops"][0]["runs"] == 1 && row["status"] == "waiting");
    assert!(matches!(&gate.prompts()[..], [prompt] if prompt.starts_with("look\n")));
}

#[test]
fn a_command_that_was_cut_off_is_reported_and_not_run_again() {
    let sandbox = revived(open("mid-command", "true"));
    assert_has(&sandbox.wait("it", 1)["detail"], "not run again");
    assert_eq!(sandbox.read("ran"), "\n");
}

#[test]
fn a_long_prompt_is_continued_whole() {
    let sandbox = revived(open("mid-long-prompt", "true"));
    sandbox.wait("it", 0);
    assert_has(&sandbox.prompts()[0], &format!("read {}the end", "this and ".repeat(1900)));
}

#[test]
fn queued_lines_run_once_each_and_in_order() {
    let sandbox = revived(open("queued-lines", "true"));
    sandbox.wait("it", 0);
    let prompts = sandbox.prompts();
    assert!(prompts[0].ends_with("first") && prompts[1] == "second" && prompts[2].starts_with("fourth\n"));
    assert_eq!((prompts.len(), &*sandbox.read("ran")), (3, "third\n"));
}

#[test]
fn input_and_output_that_the_agent_has_not_seen_reach_it_once() {
    let sandbox = open("unsent-context", "true");
    sandbox.ok(&["-p", "-r", "it", "explain"]);
    sandbox.ok(&["-p", "-r", "it", "again"]);
    for words in ["piped words", "shell words"] {
        assert_has(&sandbox.prompts()[0], words);
    }
    assert_eq!(sandbox.prompts()[1], "again");
}

#[test]
fn a_pending_request_is_asked_again_under_the_same_flags() {
    let model = Model::new([Turn::new().run("touch made").say("Made it.")]);
    let sandbox = open_with_claude("pending-request", &model);
    assert_has(sandbox.run(&["approve", "it"]).exits(1).err, "No request is pending");
    let sandbox = revived(sandbox);
    assert_eq!(sandbox.wait("it", 4)["request"]["title"], "Bash: touch made");
    assert!(!sandbox.has("made"));
    assert_has(&sandbox.running("--permission-mode")[0].command, "--model sonnet");
    sandbox.ok(&["approve", "it"]);
    assert!(sandbox.wait("it", 0)["usage"]["cost_usd"].as_f64().unwrap() > 0.00245 && sandbox.has("made"));
}

#[test]
fn each_kind_of_loop_keeps_its_cadence_its_gate_and_its_end() {
    let sandbox = Sandbox::with_worker("echo looked");
    sandbox.load_aged_fixture("format-1/loops", chrono::TimeDelta::minutes(6 * 60 + 10));
    let sandbox = revived(sandbox);
    let runs =
        |row: &Value| row["loops"].as_array().unwrap().iter().map(|it| it["runs"].clone()).collect::<Value>();
    sandbox.until_row("it", |row| runs(row) == json!([2, 2, 0, 1, 2, 2, 2]) && row["status"] == "waiting");
    let list = sandbox.ok(&["send", "it", "/loop list"]);
    for part in
        ["every 1h", "5 times", "test -e ready", "0 runs, 2 skips", "cat state", "1 run, 1 skip", "every 6h"]
    {
        assert_has(&list, part);
    }
    assert_lacks(list.lines().find(|line| line.contains("ticks")).unwrap(), "expires");
    assert_eq!((&*sandbox.read("ticks"), sandbox.prompts().len()), ("\n\n", 4));
}

#[test]
fn reminders_come_at_their_own_times() {
    let sandbox = Sandbox::with_worker(BUSY);
    sandbox.load_aged_fixture("format-1/reminders", chrono::TimeDelta::minutes(61));
    let sandbox = revived(sandbox);
    let row = sandbox.until_row("it", |row| row["loops"].as_array().unwrap().len() == 1);
    assert_eq!(
        (&sandbox.events("it", "reminder")[0]["text"], &row["loops"][0]["id"]),
        (&json!("stretch"), &json!("a2"))
    );
    assert!(!sandbox.has("ran") && sandbox.prompts().is_empty());
}

#[test]
fn a_watcher_starts_again_and_its_unsent_output_is_sent() {
    let sandbox = Sandbox::with_worker("true");
    sandbox.load_aged_fixture("format-1/watcher", chrono::TimeDelta::minutes(1));
    sandbox.write("again", "");
    let sandbox = revived(sandbox);
    sandbox.until_file("restarted");
    until_true("no prompt", || sandbox.prompts().len() == 1);
    assert_has(&sandbox.prompts()[0], "<output>\nsecond line\n</output>");
}

#[test]
fn a_worktree_merges_its_work_and_leaves_the_users_own_though_its_branch_holds_them() {
    let sandbox = open("worktree", "true");
    assert_has(sandbox.run(&["rm", "it"]).exits(1).err, "unmerged work: one, two");
    sandbox.ok(&["merge", "it"]);
    sandbox.ok(&["rm", "it"]);
    let files = ["one", "two", "mine", "notes"].map(|name| sandbox.read(name));
    assert_eq!(files, ["committed\n", "start\nedited\n", "new\n", "untracked\n"]);

    // This is one test with the above, since both sessions have one id, by which `rm` ends processes.
    let sandbox = open("worktree", "git rm -q notes; git checkout -q main -- mine; git commit -qam tidy");
    sandbox.ok(&["-p", "-r", "it", "tidy up"]);
    assert_has(sandbox.ok(&["merge", "it"]), "Merged 2 files");
    assert_eq!(["mine", "notes"].map(|name| sandbox.read(name)), ["new\n", "untracked\n"]);
}

#[test]
fn gc_moves_snapshots_out_of_the_users_refs() {
    for (name, change) in [("goal-review", "-def test_add"), ("worktree", "+edited")] {
        let sandbox = open(name, "true");
        assert_has(sandbox.sh("git for-each-ref"), "refs/fleetsh");
        assert_eq!(sandbox.sh("fleetsh gc >&2; git gc -q --prune=now; git for-each-ref refs/fleetsh"), "");
        assert_has(sandbox.ok(&["diff", "it"]), change);
    }
}

#[test]
fn a_schedule_keeps_its_flags_and_its_history() {
    let model = Model::saying("Audited.");
    let sandbox = open_with_claude("schedule", &model);
    let mut stored: Value =
        serde_json::from_str(&sandbox.sh("cat ~/.local/state/fleetsh/schedules/*")).unwrap();
    (stored["flags"]["base"], stored["gate"]) = (Value::Null, Value::Null);
    (stored["flags"]["fallback"], stored["flags"]["after"]) = (json!([]), json!([]));
    (stored["flags"]["land"], stored["flags"]["pr"], stored["secrets"]) =
        (json!(false), json!(false), json!([]));
    sandbox.program("noting", "echo \"$@\" >> $SANDBOX/launches; exec claude \"$@\"");
    sandbox.settings("[agents.claude]\ncommand = ['noting']");
    assert_eq!(sandbox.run(&["schedule", "list", "--json"]).json(), json!([stored]));
    let id = sandbox.ok(&["schedule", "run", "it"]);
    let row = sandbox.wait(&id, 0);
    assert_eq!((&row["goal"]["max_turns"], &row["checkout"]), (&json!(7), &json!(null)));
    let agent = &sandbox.read("../../launches");
    for flag in ["--model sonnet", "--effort low", "--permission-mode acceptEdits", "app/extra"] {
        assert_has(agent, flag);
    }
    let rewritten = &sandbox.run(&["schedule", "list", "--json"]).json()[0];
    assert_eq!((&rewritten["flags"], &rewritten["runs"][0]), (&stored["flags"], &stored["runs"][0]));
}

#[test]
fn trust_holds_until_the_projects_script_changes() {
    let sandbox = open("trust", BUSY);
    sandbox.ok(&["-p", "hello"]);
    assert!(sandbox.has("hooked"));
    sandbox.write("hook.sh", "true\n");
    assert_has(sandbox.run(&["-p", "hello"]).exits(1).err, "has changed since it was trusted");
}

#[test]
fn the_ledger_still_counts_against_the_days_budget() {
    let model = Model::saying("Done.");
    let sandbox = open_with_claude("ledger", &model);
    let usage = sandbox.run(&["usage", "--json"]).json();
    assert_eq!(
        (&usage["total"]["cost_usd"], &usage["judges"]["input_tokens"]),
        (&json!(0.005125), &json!(1000))
    );
    sandbox.settings("[fleet]\ndaily_budget_usd = 0.005");
    assert_eq!(sandbox.headless("hello", 3)["reason"], "daily_budget");
}
