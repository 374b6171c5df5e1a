use crate::{beside, median_of, millis, scale::store_sessions, under};
use fleetsh_tests::{Sandbox, Terminal};
use std::{fs, io::Write, time::Duration};

/// Long enough to hold one of the view's looks at every session.
const WATCHED_FOR: Duration = Duration::from_secs(65);

/// As a percentage of a core, of the processes whose commands hold one of these, and of their children.
fn cpu_while_shown(sandbox: &Sandbox, view: &Terminal, commands: &[&str]) -> f64 {
    view.see("10 running");
    let used =
        || commands.iter().flat_map(|it| sandbox.running(it)).map(|it| it.family_cpu_seconds()).sum::<f64>();
    let (before, written) = (used(), view.written().len());
    std::thread::sleep(WATCHED_FOR);
    assert!(view.written().len() > written + 10_000, "the view stood still");
    (used() - before) / WATCHED_FOR.as_secs_f64() * 100.0
}

/// Each busy session prints a new line ten times a second.
pub fn view_cpu() {
    for count in [100, 1000] {
        let mut sandbox = Sandbox::trusted();
        store_sessions(&sandbox, count);
        for _ in 0..10 {
            sandbox.ok(&["--bg", "--exec", "while sleep 0.1; do date +%N; done"]);
        }
        let cpu = cpu_while_shown(&sandbox, &sandbox.terminal(&["fleetsh", "agents"]), &["fleetsh agents"]);
        under(&format!("The view's CPU with ten busy sessions, and {count} stored"), cpu, 3.0, "%");
        if count == 1000 {
            sandbox.use_zellij();
            let cpu = cpu_while_shown(
                &sandbox,
                &sandbox.open_zellij(24, 180),
                &["zellij --server", "fleetsh relay"],
            );
            under("The same in the plugin, with zellij's server and the relay", cpu, 3.0, "%");
        }
    }
}

pub fn review() {
    let sandbox = Sandbox::with_repository(
        "for n in $(seq 100); do seq -f \"old_$n = compute(%g, 'text')\" 100 > f$n.py; done",
    );
    let id = sandbox.ok(&["--bg", "--worktree", "sed -i s/old/new/ *.py"]);
    sandbox.wait(&id, 0);
    let open = || {
        let terminal = Terminal::open(&sandbox, &["fleetsh", "review", &id], 150, 120);
        terminal.see("100 files +10000 -10000").see("+new_1 = compute");
        terminal
    };
    under("The review screen opens on a diff of 20,000 lines", median_of(9, |_| millis(open)), 200.0, "ms");
}

/// The text is in the last reply of one session. The other replies and the tools' output are prose and code.
pub fn search() {
    let sandbox = Sandbox::trusted();
    store_sessions(&sandbox, 1000);
    let record = |seq: usize, kind: &str, fields: String| {
        format!("{{\"v\":2,\"seq\":{seq},\"at\":\"2026-01-01T00:00:00Z\",\"type\":\"{kind}\",{fields}}}\n")
    };
    let source = [include_str!("../../sandbox.rs"), include_str!("../../../../docs/architecture.md")]
        .map(|text| serde_json::to_string(&text[..text.floor_char_boundary(4000)]).unwrap());
    let pair = |seq: usize| {
        record(
            seq,
            "tool_ended",
            format!("\"id\":\"t\",\"failed\":false,\"exit_code\":0,\"output\":{}", source[0]),
        ) + &record(seq + 1, "text", format!("\"text\":{}", source[1]))
    };
    let filler: String = (0..122).map(|number| pair(100 + number * 2)).collect();
    assert!(filler.len() >= 1_000_000);
    let sessions = sandbox.state().join("sessions");
    let open = |folder: std::path::PathBuf| {
        fs::File::options().append(true).open(folder.join("journal.jsonl")).unwrap()
    };
    fs::read_dir(&sessions)
        .unwrap()
        .for_each(|entry| open(entry.unwrap().path()).write_all(filler.as_bytes()).unwrap());
    open(sessions.join("00000100"))
        .write_all(record(999, "text", "\"text\":\"A Stale Session token\"".to_owned()).as_bytes())
        .unwrap();
    let time =
        |command: &str| median_of(7, |_| millis(|| assert_eq!(sandbox.sh(command).lines().count(), 1)));
    let theirs = time(&format!("rg -il -F -g journal.jsonl 'stale session' {}", sessions.display()));
    beside(
        "`search` over 1,000 sessions and 1 GB",
        time("fleetsh search 'stale session'"),
        ("ripgrep", theirs),
        2.0,
        "ms",
    );
}

/// A turn that edits one file, beside the same command as a `!command`, which has no checkpoint.
pub fn checkpoint() {
    let sandbox = Sandbox::with_worker("eval \"$1\"");
    (0..50_000).for_each(|number| {
        sandbox.write(&format!("src/m{}/f{number}.py", number / 100), &format!("value = {number}\n"))
    });
    sandbox.sh("git init -q; git config gc.auto 0; sleep 1");
    sandbox.commit();
    let id = sandbox.background("/loop 1h !true");
    let run = |line: &str| {
        millis(|| {
            sandbox.ok(&["send", &id, line]);
            sandbox.ok(&["send", &id, "!echo > $SANDBOX/done"]);
            fs::read(sandbox.root.join("done")).unwrap()
        })
    };
    sandbox.sh("mkfifo $SANDBOX/done");
    let edit = |number: usize| format!("date +%N >> src/m{number}/f{}.py", number * 100);
    let added = median_of(15, |number| run(&edit(number)) - run(&format!("!{}", edit(number))));
    under("Checkpoints add to a turn, among 50,000 files", added, 100.0, "ms");
    let kilobytes: f64 = sandbox
        .sh(&format!("du -sk {}/sessions/{id}/turns | cut -f1", sandbox.state().display()))
        .parse()
        .unwrap();
    under("Their disk use, for each small edit", kilobytes * 1.024 / 15.0, 100.0, "KB");
}
