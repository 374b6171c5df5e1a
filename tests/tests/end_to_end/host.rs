//! A host keeps answering, and stores no more than it must.

use fleetsh_tests::{Sandbox, assert_has, until_true};
use std::fs::{self, File};

fn stored_bytes(sandbox: &Sandbox, id: &str, file: &str) -> u64 {
    fs::metadata(sandbox.state().join("sessions").join(id).join(file)).map_or(0, |it| it.len())
}

#[test]
fn a_host_answers_while_another_holds_the_slot_lock() {
    let sandbox = Sandbox::with_worker("true");
    sandbox.configure("[fleet]\nmax_running = 1");
    fs::create_dir_all(sandbox.state().join("slots")).unwrap();
    let lock = File::create(sandbox.state().join("slots/.lock")).unwrap();
    lock.lock().unwrap();
    let id = sandbox.background("hello");
    assert_has(sandbox.ok(&["send", &id, "/goal"]), "No goal is set");
    assert_eq!(sandbox.row(&id)["reason"], "slot");
    lock.unlock().unwrap();
    sandbox.wait(&id, 0);
}

/// The worker lives on for a moment after SIGTERM, and in that moment asks its own host a question.
#[test]
fn a_host_answers_while_a_reply_is_slow_to_stop_and_starts_nothing_until_it_has() {
    let sandbox = Sandbox::trusted();
    sandbox.write(
        "../slow.py",
        r#"
import os, signal, socket, time
host = socket.socket(socket.AF_UNIX)
host.connect(f"{os.environ['XDG_RUNTIME_DIR']}/fleetsh/{os.environ['FLEETSH_SESSION']}/socket")
lines = host.makefile()
next(lines)
def ask(*_):
    host.sendall(b'{"type": "leave"}\n')
    next(lines)
    os.mkdir("answered")
signal.signal(signal.SIGTERM, ask)
signal.signal(signal.SIGHUP, signal.SIG_IGN)
open("pid", "w").write(str(os.getpid()))
os.mkdir("begun")
time.sleep(600)
"#,
    );
    // A busy machine may not let it ask before it is killed, but a host that waits never answers.
    until_true("the host never answered", || {
        sandbox.sh("rm -rf begun");
        let id = sandbox.background("/goal --run 'exec python3 ../slow.py' --check false");
        sandbox.until_file("begun");
        sandbox.ok(&[
            "send",
            &id,
            "!if grep -qs 'State:.[^Z]' /proc/$(cat pid)/status; then touch overlapped; fi",
        ]);
        sandbox.ok(&["send", &id, "/goal clear"]);
        sandbox.wait(&id, 0);
        assert!(!sandbox.has("overlapped"));
        sandbox.has("answered")
    });
}

#[test]
fn a_host_that_crashes_ten_seconds_into_each_turn_fails_after_three() {
    let sandbox = Sandbox::with_worker("sleep 10; kill -9 $PPID; sleep 7403");
    let id = sandbox.background("deploy it");
    assert_has(&sandbox.wait(&id, 1)["detail"], "3 turns in a row were cut off");
    sandbox.until_gone("");
    assert_eq!(sandbox.prompts().len(), 3);
}

#[test]
fn piped_input_to_a_run_goal_is_stored_once() {
    let sandbox = Sandbox::trusted();
    sandbox.sh(
        "head -c 2097152 /dev/zero | tr '\\0' x | fleetsh -p --name it \
         \"/goal --max-turns 5 --run 'wc -c < \\$FLEETSH_PROMPT_FILE >> sizes' --check false\" || [ $? = 3 ]",
    );
    assert_eq!(
        sandbox.read("sizes").lines().filter(|size| size.parse::<u32>().unwrap() > 2 << 20).count(),
        5
    );
    let bytes = stored_bytes(&sandbox, sandbox.row("it")["id"].as_str().unwrap(), "journal.jsonl");
    assert!(bytes < (2 << 20) + 100_000, "{bytes}");
}

#[test]
fn a_watchers_last_words_are_stored_with_its_end() {
    let sandbox = Sandbox::with_worker("true");
    let id = sandbox
        .background("/watch seq 2000; until [ -e go ]; do sleep 0.02; done; echo why; exit 1 -- explain it");
    sandbox.until_row(&id, |row| row["loops"][0]["runs"] == 1 && row["status"] == "waiting");
    sandbox.write("go", "");
    let stored = |file: &str| sandbox.read(&format!("../.local/state/fleetsh/sessions/{id}/{file}"));
    until_true("it never ended", || stored("journal.jsonl").contains(r#""running":false"#));
    sandbox.ok(&["send", &id, "/loop list"]);
    assert_has(stored("watched.json"), "why");
    assert_has(stored("watched.json"), "exited 1");
}

#[test]
fn a_watchers_output_waits_outside_the_journal_and_outlives_a_crash() {
    let sandbox = Sandbox::with_worker("true");
    let prints = "[ -e once ] || { touch once; echo first; until [ -e go ]; do sleep 0.02; done; \
        for n in 1 2 3 4; do seq -f \"line $n %0100g\" 200; sleep 0.6; done; echo last; }; sleep 7404";
    let id = sandbox.background(&format!("/watch {prints} -- explain it"));
    sandbox.until_row(&id, |row| row["loops"][0]["runs"] == 1 && row["status"] == "waiting");
    let before = stored_bytes(&sandbox, &id, "journal.jsonl");
    sandbox.write("go", "");
    let watched = format!("../.local/state/fleetsh/sessions/{id}/watched.json");
    until_true("nothing was kept", || sandbox.read(&watched).contains("last"));
    assert!(stored_bytes(&sandbox, &id, "journal.jsonl") < before + 4000);
    sandbox.kill_host(&id);
    until_true("no second prompt", || sandbox.prompts().len() == 2);
    assert_has(&sandbox.prompts()[1], "200\nlast");
}

#[test]
fn a_notification_under_way_outlives_a_stop() {
    let sandbox = Sandbox::with_worker("eval \"$1\"");
    sandbox.configure("[notify]\ncommand = 'touch began; until [ -e go ]; do sleep 0.02; done; touch told'");
    let id = sandbox.background("true");
    sandbox.until_file("began");
    sandbox.ok(&["send", &id, "touch started; sleep 7404"]);
    sandbox.until_file("started");
    sandbox.ok(&["stop", &id]);
    sandbox.write("go", "");
    sandbox.until_file("told");
}

#[test]
fn a_session_is_not_done_before_it_has_had_its_first_line() {
    let sandbox = Sandbox::with_repository("true");
    let start = sandbox.start_slowly("touch made");
    assert_eq!(sandbox.row("it")["status"], "running");
    sandbox.ok(&["rm", "--done"]);
    start.finish();
    assert_eq!(sandbox.wait("it", 0)["reason"], "replied");
    assert_eq!(sandbox.prompts(), ["touch made"]);
}

#[test]
fn no_command_overtakes_a_first_line_and_a_session_that_never_gets_it_has_failed() {
    let sandbox = Sandbox::with_repository("true");
    let start = sandbox.start_slowly("true");
    start.freeze_launcher();
    let view = sandbox.terminal(&["fleetsh", "agents"]);
    view.see("starting");
    sandbox.run(&["wait", "it", "--timeout", "1s"]).exits(124);
    std::thread::scope(|scope| {
        for arguments in [&["stop", "it"][..], &["send", "it", "true"]] {
            scope.spawn(|| assert_has(sandbox.run(arguments).exits(1).err, "is still starting"));
        }
    });
    start.kill_launcher();
    view.see("its start was cut off");
    sandbox.wait("it", 1);
    assert_eq!(sandbox.prompts(), [""; 0]);
}
