//! An upgrade under running sessions. `scripts/test-upgrade` builds the release that these start with.

use fleetsh_tests::{Sandbox, assert_has, sandbox::setting, until_true};
use serde_json::json;

/// Replaces the program in its place, as an installer does.
fn install(sandbox: &Sandbox, build: &str) {
    let path = setting(build);
    sandbox.sh(&format!("cd $SANDBOX/bin; cp '{}' new; mv new fleetsh", path.display()));
}

fn released(worker: &str) -> Sandbox {
    let sandbox = Sandbox::with_worker(worker);
    install(&sandbox, "FLEETSH_RELEASED");
    sandbox
}

#[test]
fn a_released_host_is_listed_sent_to_attached_and_stopped() {
    let sandbox = released("sleep 7501");
    let id = sandbox.background("/goal --check false");
    let pid = sandbox.until_row(&id, |row| row["goal"]["turns"] == 1)["pid"].clone();
    install(&sandbox, "FLEETSH_BINARY");
    assert_eq!(
        (&sandbox.row(&id)["status"], &sandbox.row(&id)["reason"]),
        (&json!("running"), &json!("working"))
    );
    sandbox.ok(&["send", &id, "queued words"]);
    sandbox.until_row(&id, |row| row["queued"] == 1 && row["pid"] == pid);
    sandbox.terminal(&["fleetsh", "attach", &id]).see("turn 1/50");
    sandbox.ok(&["stop", &id]);
    assert_eq!(sandbox.wait(&id, 130)["goal"]["state"], "paused");
    assert!(sandbox.running("sleep 7501").is_empty());
}

#[test]
fn a_released_host_that_crashes_is_replaced_by_the_new_build_with_its_limits() {
    let sandbox = released("[ -e once ] || { touch once; sleep 7502; }; date +%N >> work");
    let id = sandbox.background("/goal --max-turns 3 --check false");
    sandbox.until_file("once");
    install(&sandbox, "FLEETSH_BINARY");
    sandbox.kill_host(&id);
    assert_eq!((&sandbox.wait(&id, 3)["reason"], sandbox.prompts().len()), (&json!("goal_limit"), 3));
}

#[test]
fn a_released_prompt_goes_on_with_a_new_host() {
    let sandbox = released("echo \"heard $1\"");
    let terminal = sandbox.terminal(&["fleetsh", "--name", "it", "one"]);
    terminal.see("heard one");
    install(&sandbox, "FLEETSH_BINARY");
    sandbox.kill_host(sandbox.row("it")["id"].as_str().unwrap());
    until_true("no new host", || !sandbox.running("--crashed").is_empty());
    terminal.enter("two").see("heard two");
}

#[test]
fn a_released_scheduler_hands_over_at_its_next_run() {
    let sandbox = released("true");
    sandbox.ok(&["schedule", "add", "* * * * *", "!echo >> ran"]);
    let old = sandbox.running("fleetsh scheduler")[0].pid;
    install(&sandbox, "FLEETSH_BINARY");
    until_true(
        "no hand-over",
        || matches!(&sandbox.running("fleetsh scheduler")[..], [new] if new.pid != old),
    );
    assert_eq!(sandbox.read("ran"), "\n");
    until_true("no second run", || sandbox.read("ran") == "\n\n");
}

#[test]
fn the_release_refuses_what_the_new_build_stored_and_does_not_rewrite_its_journal() {
    let sandbox = Sandbox::with_worker("true");
    let id = sandbox.headless("/goal --max-turns 1 --check false", 3)["id"].as_str().unwrap().to_owned();
    sandbox.until_gone("");
    let journal = || sandbox.read(&format!("../.local/state/fleetsh/sessions/{id}/journal.jsonl"));
    let before = journal();
    install(&sandbox, "FLEETSH_RELEASED");
    assert_has(sandbox.run(&["send", &id, "/goal resume"]).exits(1).err, "newer");
    assert_eq!(journal(), before);
}
