use fleetsh_tests::{Model, Sandbox, Turn, assert_has, model::Kind, sandbox::Ran, until_true};
use nix::sys::signal::Signal;
use serde_json::json;

#[test]
fn a_killed_host_of_ten_goes_on_with_its_counters_and_the_others_notice_nothing() {
    let sandbox = Sandbox::with_worker(
        "echo >> $FLEETSH_SESSION; [ $(wc -l < $FLEETSH_SESSION) = 1 ] || until [ -e go ]; do sleep 0.1; done",
    );
    let ids: Vec<String> =
        (0..10).map(|_| sandbox.background("/goal --max-turns 9 `test -e go` passes")).collect();
    ids.iter().for_each(|id| until_true("no second turn", || sandbox.read(id).len() == 2));
    let (before, orphan) = (sandbox.rows(), format!("FLEETSH_SESSION={}", ids[0]));
    sandbox.kill_host(&ids[0]);
    until_true("no third turn", || sandbox.read(&ids[0]).len() == 3);
    let workers = || {
        sandbox
            .running("bin/worker")
            .into_iter()
            .filter(|process| process.environment.contains(&orphan))
            .count()
    };
    until_true("the orphan lives", || workers() == 1);
    assert!(
        before
            .iter()
            .filter(|row| row["id"] != ids[0])
            .all(|row| sandbox.row(row["id"].as_str().unwrap())["pid"] == row["pid"])
    );
    sandbox.write("go", "");
    let turns: Vec<u64> =
        ids.iter().map(|id| sandbox.wait(id, 0)["goal"]["turns"].as_u64().unwrap()).collect();
    assert_eq!(turns, [3, 2, 2, 2, 2, 2, 2, 2, 2, 2]);
    assert_has(sandbox.ok(&["logs", &ids[0]]), "The turn was cut off");
}

#[test]
fn after_a_reboot_rows_say_interrupted_and_revive_continues_the_conversation() {
    let model = Model::new([
        Turn::new().say("Noted."),
        Turn::new().run("sleep 25").say("Never."),
        Turn::new().run("touch done").say("Done."),
    ]);
    let mut sandbox = Sandbox::with_agent("claude", &model);
    let finished = sandbox.ok(&["--bg", "--exec", "echo >> ran"]);
    let id = sandbox.ok(&["--bg", "--permission-mode", "acceptEdits", "remember kumquat"]);
    sandbox.ok(&["send", &id, "/goal `test -e done` passes"]);
    until_true("the turn never began", || !sandbox.running("sleep 25").is_empty());
    until_true("the agent saved nothing", || {
        sandbox.sh("grep -rl kumquat ~/.claude/projects || true").contains(".jsonl")
    });
    sandbox.reboot();
    let row = sandbox.wait(&id, 4);
    assert_eq!(
        (&row["status"], &row["detail"], &row["pid"]),
        (&json!("stopped"), &json!("interrupted"), &json!(null))
    );
    assert!(sandbox.processes().is_empty(), "listing starts nothing");
    sandbox.terminal(&["fleetsh", "agents"]).see("Blocked 1");

    // The key is gone with the runtime directory, and comes back from the login shell.
    let key = sandbox.environment.remove("ANTHROPIC_API_KEY").unwrap();
    sandbox
        .write("../.bash_profile", &format!("echo Welcome; export ANTHROPIC_API_KEY={key}; PATH=/nowhere"));
    assert_eq!(sandbox.ok(&["revive"]), format!("Revived {id} (remember-kumquat)."));
    assert_eq!(sandbox.wait(&id, 0)["goal"]["turns"], 2);
    assert_has(model.last(Kind::Prompt), "kumquat");
    assert_eq!((&*sandbox.read("ran"), &sandbox.row(&finished)["detail"]), ("\n", &json!("exited")));
}

#[test]
fn a_one_shot_agent_that_is_killed_has_its_turn_continued() {
    let sandbox = Sandbox::with_worker("[ -e once ] || { touch once; kill -9 $$; }");
    sandbox.headless("deploy it", 0);
    assert_has(&sandbox.prompts()[1], "stopped early (the agent was killed by signal 9)");
}

#[test]
fn a_command_that_was_cut_off_is_not_run_again() {
    let sandbox = Sandbox::trusted();
    let id = sandbox.ok(&["--bg", "--exec", "echo >> ran; sleep 7401"]);
    sandbox.until_file("ran");
    sandbox.kill_host(&id);
    assert_has(&sandbox.wait(&id, 1)["detail"], "not run again");
    assert!(sandbox.read("ran") == "\n" && sandbox.running("sleep 7401").is_empty());
}

#[test]
fn an_agent_that_crashes_at_launch_is_failed_after_three_tries() {
    let sandbox = Sandbox::trusted();
    sandbox.program("claude", "echo >> launches; echo missing library >&2; exit 7");
    let row = sandbox.wait(&sandbox.background("hello"), 1);
    assert_eq!((&row["status"], sandbox.read("launches").len()), (&json!("failed"), 3));
    assert_has(&row["detail"], "claude exited 7: missing library");
}

#[test]
fn a_host_that_crashes_at_launch_is_failed_after_three_tries() {
    let sandbox = Sandbox::with_worker("sleep 7402");
    let id = sandbox.background("hello");
    let folder = sandbox.state().join("sessions").join(&id);
    std::fs::rename(folder.join("journal.jsonl"), folder.join("aside")).unwrap();
    sandbox.kill_host(&id);
    assert_has(&sandbox.wait(&id, 1)["detail"], "its host failed 3 times: cannot open");
    sandbox.until_gone("");
}

#[test]
fn plan_mode_holds_at_every_launch_and_an_idle_session_costs_no_process() {
    let model = Model::saying("Planned.");
    let sandbox = Sandbox::with_agent("claude", &model);
    sandbox.program("noting", "echo \"$@\" >> $SANDBOX/launches; exec claude \"$@\"");
    sandbox.settings(
        "sleep_after = '1s'\nagent = 'noting'\n[agents.noting]\ndriver = 'claude'\ncommand = ['noting']",
    );
    let mut terminal = sandbox.terminal(&[
        "fleetsh",
        "--name",
        "it",
        "--permission-mode",
        "plan",
        "--model",
        "sonnet",
        "--effort",
        "low",
        "plan kumquats",
    ]);
    terminal.see("Planned.").enter("/bg");
    assert_eq!(terminal.exit_code(), 0);
    sandbox.until_gone("");

    model.play([Turn::new().run("sleep 25").say("Never."), Turn::new().say("Continued.")]);
    sandbox.ok(&["send", "it", "wake up"]);
    until_true("the turn never began", || model.requests(Kind::Prompt).len() == 2);
    sandbox.kill_host(sandbox.row("it")["id"].as_str().unwrap());
    sandbox.until_row("it", |row| row["last_response"] == "Continued." && row["pid"].is_null());
    sandbox.ok(&["-p", "-r", "it", "once more"]);
    let launches = sandbox.read("../../launches");
    assert_eq!(
        (
            launches.lines().count(),
            launches.matches("--model sonnet --effort low --permission-mode plan").count()
        ),
        (4, 4)
    );
    assert_has(model.last(Kind::Prompt), "kumquats");
}

#[test]
fn a_conversation_that_the_agent_lost_starts_anew_and_says_so() {
    let model = Model::saying("Hello.");
    let sandbox = Sandbox::with_agent("claude", &model);
    sandbox.ok(&["-p", "--name", "it", "one"]);
    sandbox.sh("rm -r ~/.claude/projects");
    assert_eq!(sandbox.ok(&["-p", "-r", "it", "two"]), "Hello.");
    assert_has(sandbox.ok(&["logs", "it"]), "starts a new one");
}

#[test]
fn of_two_answers_the_first_wins_and_the_second_is_told() {
    let model = Model::new([Turn::new().run("touch made").say("Over.")]);
    let sandbox = Sandbox::with_agent("claude", &model);
    let id = sandbox.background("make it");
    sandbox.wait(&id, 4);
    let (approve, deny) = std::thread::scope(|scope| {
        let approve = scope.spawn(|| sandbox.run(&["approve", &id]));
        let deny = sandbox.run(&["deny", &id]);
        (approve.join().unwrap(), deny)
    });
    assert_eq!(approve.code + deny.code, 1);
    assert_has(format!("{}{}", approve.err, deny.err), "already answered");
    sandbox.wait(&id, 0);
    assert_eq!(sandbox.has("made"), approve.code == 0);
}

#[test]
fn a_full_disk_stops_the_turn_with_a_clear_error_and_the_journal_opens_afterwards() {
    let mut sandbox = Sandbox::with_worker("until [ -e go ]; do sleep 0.02; done; seq -f %0100g 300");
    sandbox.set("XDG_STATE_HOME", sandbox.root.join("small").display());
    let script = "mkdir $XDG_STATE_HOME; mount -t tmpfs -o size=1m none $XDG_STATE_HOME
        id=$(fleetsh --bg --trust '/goal `test -e again` passes')
        until [ -e $SANDBOX/prompts ]; do sleep 0.02; done
        cat /dev/zero > $XDG_STATE_HOME/filler || touch go
        fleetsh wait $id --timeout 60s 2>&1 || echo code $?
        rm $XDG_STATE_HOME/filler; touch again
        fleetsh send $id '/goal resume'; fleetsh wait $id --timeout 60s; fleetsh logs $id | tail -n 1
        echo told $(fleetsh logs $id | grep -c 'journal cannot') time";
    let ran = Ran::of(sandbox.command("unshare").args(["--mount", "bash", "-ec", script])).exits(0);
    ["No space left on device", "code 1", "Goal achieved", "told 1 time"]
        .iter()
        .for_each(|part| assert_has(&ran.out, part));
}

#[test]
fn a_session_goes_on_though_a_checkpoint_fails_and_the_log_has_no_room_to_say_so() {
    let sandbox = Sandbox::with_worker("true");
    let id = sandbox.ok(&["--bg", "--exec", "true"]);
    sandbox.until_gone("");
    sandbox.sh(&format!(
        "cd ~/.local/state/fleetsh/sessions/{id}; ln -sf /dev/full host.log; rm -f turns.lock; mkdir turns.lock"
    ));
    sandbox.ok(&["send", &id, "say hello"]);
    sandbox.wait(&id, 0);
    assert_has(sandbox.prompts().concat(), "say hello");
}

#[test]
fn a_command_keeps_its_exit_code_when_its_remarks_cannot_be_written() {
    let sandbox = Sandbox::with_worker("true");
    let script = "fleetsh -p '/goal --max-turns 1 --check false' 2>/dev/full >/dev/null || echo $?
        id=$(fleetsh --bg --exec 'sleep 600'); fleetsh wait $id --timeout 1s 2>/dev/full || echo $?";
    assert_eq!(sandbox.sh(script), "3\n124");
}

#[test]
fn one_corrupt_session_says_so_and_the_rest_list() {
    let sandbox = Sandbox::trusted();
    let ids = ["a", "b", "c"].map(|_| sandbox.ok(&["--bg", "--exec", "true"]));
    sandbox.until_gone("");
    sandbox.sh(&format!("cd ~/.local/state/fleetsh/sessions; for f in {}/*.json*; do head -c 99 /dev/urandom > $f; done; : > {}/status.json", ids[0], ids[1]));
    assert_has(&sandbox.row(&ids[0])["detail"], "corrupt");
    assert!(ids[1..].iter().all(|id| sandbox.row(id)["detail"] == "exited"));
    assert_has(sandbox.run(&["send", &ids[0], "!true"]).exits(1).err, "corrupt");
    sandbox.ok(&["rm", &ids[0]]);
    assert_eq!(sandbox.rows().len(), 2);
}

#[test]
fn a_host_outlives_an_upgrade_and_passes_over_what_it_does_not_know() {
    let sandbox = Sandbox::with_worker("true");
    let install = "cp -L $SANDBOX/bin/fleetsh $SANDBOX/bin/new; mv $SANDBOX/bin/new $SANDBOX/bin/fleetsh";
    sandbox.sh(install);
    let id = sandbox.background("/loop 1h !true");
    sandbox.sh(install);
    let newer_client = format!(
        "import socket; s = socket.socket(socket.AF_UNIX); s.connect('{}/run/fleetsh/{id}/socket')\n\
         s.sendall(b'{{\"type\":\"novel\"}}\\n\\x7b\\n{{\"type\":\"line\",\"key\":\"k\",\"text\":\"/rename new\",\"extra\":1}}\\n')\n\
         lines = s.makefile(); print(*[next(lines) for _ in range(4)])",
        sandbox.root.display()
    );
    let said = Ran::of(sandbox.command("python3").args(["-c", &newer_client])).exits(0).out;
    ["\"version\":1", "older build", "Renamed to new"].iter().for_each(|part| assert_has(&said, part));
    let old = sandbox.row(&id)["pid"].clone();
    sandbox.kill_host(&id);
    sandbox.until_row(&id, |row| row["pid"] != old && row["status"] == "waiting");
}

#[test]
fn a_frozen_client_holds_nothing_up_and_catches_up() {
    let sandbox = Sandbox::with_worker("until [ -e go ]; do sleep 0.02; done; seq 200000");
    let terminal = sandbox.terminal(&["fleetsh", "--name", "it", "/goal --check true"]);
    terminal.see("turn 1/50");
    nix::sys::signal::kill(terminal.pid(), Signal::SIGSTOP).unwrap();
    sandbox.write("go", "");
    sandbox.wait("it", 0);
    nix::sys::signal::kill(terminal.pid(), Signal::SIGCONT).unwrap();
    terminal.see("Goal achieved");
}

/// The fixture was stored by the first release, and is never made again.
#[test]
fn a_session_stored_in_format_1_opens_whole_and_goes_on() {
    let sandbox = Sandbox::with_worker("touch done");
    let fixture = std::fs::canonicalize("fixtures/format-1/goal-beside-a-loop").unwrap();
    sandbox.sh(&format!("cp -r {}/* ~/.local/state/fleetsh; grep -rl @PROJECT@ ~/.local/state/fleetsh | xargs sed -i \"s|@PROJECT@|$PWD|g; s|@PATH@|$PATH|g\"", fixture.display()));
    let row = sandbox.row("stored01");
    assert_eq!(
        (&row["name"], &row["detail"], &row["goal"]["turns"], &row["queued"]),
        (&json!("stored"), &json!("interrupted"), &json!(2), &json!(1))
    );
    ["› first words", "reply to it", "check: test -e done exited 1"]
        .iter()
        .for_each(|part| assert_has(sandbox.ok(&["logs", "stored"]), part));
    assert_has(sandbox.ok(&["receipt", "stored"]), "Protect  keep");

    sandbox.write("keep", "kept\n");
    sandbox.ok(&["send", "stored", "/goal resume"]);
    let row = sandbox.until_row("stored01", |row| row["goal"]["state"] == "achieved");
    assert_eq!((&row["goal"]["max_turns"], &row["loops"][0]["line"]), (&json!(9), &json!("!true")));
    assert_eq!(sandbox.prompts(), ["queued words"]);
    assert_has(sandbox.ok(&["schedule", "list"]), "0 9 1 1 *  !true");
}
