//! Data and hosts of other releases.

use fleetsh_tests::{Sandbox, assert_has};
use serde_json::{Value, json};
use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    os::unix::{
        fs::symlink,
        net::{UnixListener, UnixStream},
    },
    sync::mpsc::{Receiver, channel},
};

const STATE: &str = "~/.local/state/fleetsh";

fn checksums(sandbox: &Sandbox) -> String {
    sandbox.sh(&format!("find {STATE} -type f -size +0 | sort | xargs sha256sum"))
}

#[test]
fn a_session_of_a_newer_format_is_listed_refused_and_left_as_it_is() {
    for files in ["journal.jsonl", "status.json", "journal.jsonl status.json"] {
        let sandbox = Sandbox::with_worker("true");
        let id = sandbox.ok(&["--bg", "--name", "look", "/loop 1h look"]);
        sandbox.until_row(&id, |row| row["status"] == "waiting");
        sandbox.reboot();
        sandbox.sh(&format!(r#"cd {STATE}/sessions/{id}; sed -i -E 's/"v":[0-9]+/"v":99/' {files}"#));
        let before = checksums(&sandbox);
        assert_eq!(sandbox.rows().len(), 1);
        for command in [
            "send ID hello",
            "stop ID",
            "rm --force ID",
            "logs ID",
            "receipt ID",
            "merge ID",
            "-p -r ID hello",
            "logs look",
        ] {
            let words: Vec<&str> =
                command.split(' ').map(|word| if word == "ID" { &id } else { word }).collect();
            assert_has(sandbox.run(&words).exits(1).err, "was written by a newer fleetsh, in format 99");
        }
        sandbox.run(&["revive"]);
        assert_eq!(checksums(&sandbox), before, "{files}");
        assert!(sandbox.processes().is_empty());
    }
}

#[test]
fn trust_schedules_and_a_ledger_of_a_newer_format_are_refused_and_left_as_they_are() {
    let sandbox = Sandbox::with_worker("true");
    let added = sandbox.ok(&["schedule", "add", "0 9 1 1 *", "!true"]);
    let schedule = added.lines().next().unwrap();
    sandbox.reboot();
    sandbox.sh(&format!(
        r#"cd {STATE}; mkdir ledger; echo '{{"v":99,"spent":"much"}}' > ledger/$(date +%F).jsonl
        sed -i -E 's/"v":[0-9]+/"v":99/' schedules/*"#
    ));
    sandbox.configure("[fleet]\ndaily_budget_usd = 5");
    assert_has(&sandbox.headless("hello", 3)["detail"], "the daily budget cannot be checked");
    sandbox.until_gone("");
    sandbox.sh(&format!(r#"sed -i -E 's/"v":[0-9]+/"v":99/' {STATE}/trust.json"#));
    let before = checksums(&sandbox);
    for command in [
        &["trust"][..],
        &["-p", "hello"],
        &["usage"],
        &["schedule", "run", schedule],
        &["schedule", "rm", "by-name"],
    ] {
        assert_has(sandbox.run(command).exits(1).err, "was written by a newer fleetsh");
    }
    assert_has(sandbox.ok(&["schedule", "list"]), "was written by a newer fleetsh");
    assert_eq!(checksums(&sandbox), before);
}

/// Takes the place of the host of a stored session. Gives the lock that makes it look alive, and what it is asked.
fn stand_in_for_host(
    sandbox: &Sandbox,
    greeting: Option<Value>,
    answer: impl Fn(&Value) -> Vec<Value> + Send + 'static,
) -> (File, Receiver<Value>) {
    let folder = fs::read_dir(sandbox.state().join("sessions")).unwrap().next().unwrap().unwrap().path();
    let runtime = sandbox.root.join("run/stand-in");
    fs::create_dir(&runtime).unwrap();
    symlink(&runtime, folder.join("run")).unwrap();
    let lock = File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();
    let (listener, (asked, requests)) = (UnixListener::bind(runtime.join("socket")).unwrap(), channel());
    let say = |mut stream: &UnixStream, message: &Value| drop(writeln!(stream, "{message}"));
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            greeting.iter().for_each(|hello| say(&stream, hello));
            for line in BufReader::new(&stream).lines().map_while(Result::ok) {
                let request = serde_json::from_str(&line).unwrap();
                let messages = answer(&request);
                let _ = asked.send(request);
                messages.iter().for_each(|message| say(&stream, message));
            }
        }
    });
    (lock, requests)
}

fn stored_by_the_release() -> Sandbox {
    let sandbox = Sandbox::with_worker("true");
    sandbox.load_fixture("format-1/goal-waiting");
    sandbox
}

#[test]
fn a_host_with_a_newer_protocol_is_named_as_such_and_sent_nothing() {
    let sandbox = stored_by_the_release();
    let (_lock, requests) =
        stand_in_for_host(&sandbox, Some(json!({ "type": "hello", "version": 99 })), |_| vec![]);
    for command in
        [&["send", "it", "hello"][..], &["stop", "it"], &["approve", "it"], &["-p", "-r", "it", "hello"]]
    {
        assert_has(sandbox.run(command).exits(1).err, "is a newer fleetsh");
    }
    assert!(requests.try_recv().is_err());
}

#[test]
fn a_host_that_never_greets_or_never_replies_is_reported() {
    std::thread::scope(|scope| {
        for greeting in [None, Some(json!({ "type": "hello", "version": 1 }))] {
            scope.spawn(|| {
                let sandbox = stored_by_the_release();
                let _host = stand_in_for_host(&sandbox, greeting, |_| vec![]);
                assert_has(sandbox.run(&["send", "it", "hello"]).exits(1).err, "does not answer");
            });
        }
    });
}

/// `scripts/test-upgrade` does the same with the release itself, which it builds from git's history.
#[test]
fn a_host_that_speaks_as_the_release_does_is_listed_sent_to_followed_and_stopped() {
    let sandbox = stored_by_the_release();
    let row: Value =
        serde_json::from_str(&sandbox.sh(&format!("cat {STATE}/sessions/*/status.json"))).unwrap();
    let answer = move |request: &Value| {
        let reply = json!({ "type": "reply", "result": { "Ok": { "text": "", "records": [] } } });
        let news = (request["type"] == "follow").then(|| json!({ "type": "row", "row": row }));
        news.into_iter().chain([reply]).collect()
    };
    let (_lock, requests) =
        stand_in_for_host(&sandbox, Some(json!({ "type": "hello", "version": 1 })), answer);
    let row = sandbox.row("it");
    assert_eq!(
        (&row["status"], &row["reason"], &row["has_agent"]),
        (&json!("waiting"), &json!("judge_wait"), &json!(true))
    );
    sandbox.ok(&["send", "it", "hello"]);
    let line = requests.recv().unwrap();
    assert_eq!(
        line,
        json!({ "type": "line", "key": line["key"], "text": "hello", "context": null, "screen": null })
    );
    sandbox.ok(&["stop", "it"]);
    assert_eq!(requests.recv().unwrap(), json!({ "type": "stop" }));
    sandbox.terminal(&["fleetsh", "attach", "it"]).see("the judge said to wait");
    assert_eq!(requests.recv().unwrap(), json!({ "type": "follow", "after": null, "owner": false }));
}
