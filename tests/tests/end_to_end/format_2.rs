//! What is stored in format 2 opens whole, and carries on. `bin/fixtures.rs` says how each was made.

use fleetsh_tests::{Model, Sandbox, assert_has, model::Kind};
use serde_json::Value;
use std::fs;

fn load(sandbox: Sandbox, name: &str) -> Sandbox {
    sandbox.sh("rm -rf .git ./*");
    sandbox.load_fixture(&format!("format-2/{name}"));
    sandbox
}

fn open(name: &str) -> Sandbox {
    load(Sandbox::with_worker("eval \"$1\""), name)
}

fn work(sandbox: &Sandbox) -> String {
    sandbox.read(&format!("{}/file", sandbox.row("it")["cwd"].as_str().unwrap()))
}

#[test]
fn every_stored_session_reads_from_its_journal_as_it_was_shown() {
    let mut sessions = 0;
    for entry in fs::read_dir("fixtures/format-2").unwrap().flatten().filter(|it| it.path().is_dir()) {
        let name = entry.file_name().into_string().unwrap();
        let sandbox = open(&name);
        for listed in sandbox.rows().iter().filter(|row| row["stands_for"].is_null()) {
            let id = listed["id"].as_str().unwrap();
            let folder = sandbox.state().join("sessions").join(id);
            let read = |file: &str| fs::read_to_string(folder.join(file)).unwrap();
            let (stored, journal) =
                (serde_json::from_str::<Value>(&read("status.json")).unwrap(), read("journal.jsonl"));
            fs::remove_file(folder.join("status.json")).unwrap();
            let rebuilt = sandbox.row(id);
            for field in
                ["name", "agent", "cwd", "goal", "loops", "usage", "queued", "mode", "model", "checkout"]
            {
                assert_eq!(listed[field], stored[field], "{name}: {field}");
                // A watcher's next time follows from its unsent output, which is not in the journal.
                if (&*name, field) != ("watcher", "loops") {
                    assert_eq!(rebuilt[field], stored[field], "{name}: {field}");
                }
            }
            let records = journal
                .lines()
                .filter(|line| serde_json::from_str::<Value>(line).unwrap()["type"].is_string());
            assert_eq!(sandbox.ok(&["logs", "--json", id]).lines().count(), records.count(), "{name}");
            sessions += 1;
        }
    }
    assert_eq!(sessions, 46);
}

#[test]
fn turns_a_rewind_a_removal_and_a_landing_can_each_be_taken_back() {
    let sandbox = open("turns");
    sandbox.ok(&["rewind", "it", "1"]);
    assert_eq!(work(&sandbox), "start\none\n");
    drop(sandbox);
    for name in ["rewound", "removed", "landed"] {
        let sandbox = open(name);
        sandbox.ok(&["undo"]);
        assert_eq!((&*work(&sandbox), &*sandbox.read("file")), ("start\none\ntwo\n", "start\n"), "{name}");
    }
}

#[test]
fn a_fork_knows_the_work_that_it_shares() {
    let sandbox = open("forked");
    sandbox.ok(&["land", "it"]);
    sandbox.sh("git revert --no-edit HEAD");
    assert_has(sandbox.run(&["land", "it-fork"]).exits(4).err, "--again");
    assert_eq!(sandbox.read("file"), "start\n");
}

#[test]
fn a_landing_that_was_cut_off_lands_once() {
    let sandbox = open("mid-landing");
    sandbox.write("../../go", "");
    sandbox.ok(&["revive"]);
    assert_eq!(sandbox.wait("it", 0)["work"]["state"], "landed");
    assert_eq!(sandbox.sh("git rev-list --count main; cat file"), "2\nstart\none\ntwo");
}

#[test]
fn a_session_that_waits_starts_from_the_others_landed_work() {
    let sandbox = open("after");
    sandbox.ok(&["revive"]);
    sandbox.ok(&["land", "it"]);
    sandbox.wait("next", 0);
    assert_eq!(
        sandbox.read(&format!("{}/copy", sandbox.row("next")["cwd"].as_str().unwrap())),
        "start\none\ntwo\n"
    );
}

#[test]
fn a_pull_request_is_still_known() {
    let sandbox = open("pull-request");
    assert_has(&sandbox.row("it")["work"]["url"], "/pull/1");
    assert_has(sandbox.run(&["rm", "it"]).exits(1).err, "the open pull request");
}

#[test]
fn a_goal_that_was_moved_goes_on_with_its_new_agent() {
    let sandbox = load(Sandbox::with_worker("touch done"), "switched");
    sandbox.ok(&["send", "it", "/goal resume --max-turns 2"]);
    assert_eq!(sandbox.wait("it", 0)["agent"], "second");
}

#[test]
fn a_prompt_that_met_an_outage_and_a_steered_line_reach_the_model() {
    for (name, words) in [("outage", "tidy the docs"), ("steered", "kumquats")] {
        let model = Model::saying("Done.");
        let sandbox = Sandbox::with_agent("claude", &model);
        sandbox.load_aged_fixture(&format!("format-2/{name}"), chrono::TimeDelta::minutes(2));
        sandbox.ok(&["revive"]);
        sandbox.wait("it", 0);
        assert_has(model.requests(Kind::Prompt).last().unwrap().body.to_string(), words);
    }
}

#[test]
fn a_loop_keeps_its_time_of_day_and_a_schedule_what_its_gate_last_saw() {
    assert_has(open("calendar-loop").ok(&["send", "it", "/loop list"]), "at `0 9 * * *`");
    assert_has(open("gated-schedule").sh("fleetsh schedule run it 2>&1"), "skipped");
}

#[test]
fn a_backlog_goes_on_from_where_it_was_and_does_no_task_twice() {
    for (name, remedy) in [
        ("mid-backlog", "revive"),
        ("paused-backlog", "backlog resume"),
        ("ended-backlog", "send it '/goal resume'"),
    ] {
        let sandbox = load(Sandbox::with_list(""), name);
        sandbox.sh(&format!("fleetsh {remedy}"));
        let backlog = sandbox.until_backlog(|_| sandbox.task("three")["state"] == "landed");
        assert_eq!(sandbox.made_on(backlog["branch"].as_str().unwrap()), "it one three", "{name}");
        assert_eq!(sandbox.turns(), ["it", "three"], "{name}");
    }
}

#[test]
fn a_session_that_never_had_its_first_line_has_failed_and_takes_another() {
    let sandbox = open("cut-off-start");
    assert_eq!(sandbox.wait("it", 1)["detail"], "its start was cut off");
    sandbox.ok(&["send", "it", "true"]);
    assert_eq!(sandbox.wait("it", 0)["reason"], "replied");
    sandbox.ok(&["rewind", "it", "0"]);
    sandbox.wait("it", 0);
}
