//! Has a release store a session in each of its states: `fixtures FOLDER FORMAT`.
//! Each session is named `it`. A fixture that is already there is never made again.

use fleetsh_tests::{Model, Sandbox, Turn, backlog::item, forge::Forge, until_true};
use std::path::PathBuf;

const BUSY: &str = "date +%N >> work; echo worked";
const HANGS: &str = "echo begun; touch $SANDBOX/begun; sleep 600";
/// As a check, gate or hook: it hangs until the project has a file named `go`.
const UNTIL_GO: &str = "touch $SANDBOX/begun; until [ -e go ]; do sleep 0.05; done";

type Scenario = fn() -> Sandbox;

const SCENARIOS: &[(&str, Scenario)] = &[
    ("goal-achieved", || ended(BUSY, "/goal `test -e work` passes and it is tidy", 0)),
    ("goal-limit", goal_limit),
    ("goal-stalled", || ended("true", "/goal `test -e done` passes", 4)),
    ("goal-impossible", || {
        judged(r#"{"verdict": "impossible", "reason": "There is no such API."}"#, "blocked")
    }),
    ("goal-waiting", || {
        judged(r#"{"verdict": "wait", "reason": "CI is running.", "wait": "2h"}"#, "waiting")
    }),
    ("goal-error", || judged("No idea.", "blocked")),
    ("goal-paused", || then(begun(HANGS, "/goal --max-time 3h `test -e done` passes"), &["stop", "it"])),
    ("goal-cleared", || then(ended("true", "/goal --check false", 4), &["send", "it", "/goal clear"])),
    ("goal-review", goal_review),
    ("mid-turn", || begun(HANGS, "/goal --max-turns 3 --protect keep `test -e done` passes")),
    ("mid-check", || begun(BUSY, &format!("/goal --check true --check '{UNTIL_GO}'"))),
    ("mid-hook", mid_hook),
    ("mid-gate", || begun(BUSY, &format!("/loop 1h --if '{UNTIL_GO}' look"))),
    ("mid-command", || begun("true", &format!("!echo >> ran; {HANGS}"))),
    ("mid-long-prompt", || begun(HANGS, &format!("read {}the end", "this and ".repeat(1900)))),
    ("pending-request", pending_request),
    ("rate-limited", rate_limited),
    ("queued-lines", queued_lines),
    ("unsent-context", unsent_context),
    ("loops", loops),
    ("reminders", reminders),
    ("watcher", watcher),
    ("worktree", worktree),
    ("schedule", schedule),
    ("trust", trust),
    ("ledger", ledger),
];

const SINCE_FORMAT_2: &[(&str, Scenario)] = &[
    ("turns", turns),
    ("rewound", || then(turns(), &["rewind", "it", "1"])),
    ("forked", || then(turns(), &["fork", "it", "1"])),
    ("removed", || then(turns(), &["rm", "--force", "it"])),
    ("landed", || then(turns(), &["land", "it"])),
    ("cut-off-start", cut_off_start),
    ("mid-landing", mid_landing),
    ("after", || then(turns(), &["--bg", "--after", "it", "--name", "next", "cat file > copy"])),
    ("pull-request", pull_request),
    ("switched", switched),
    ("outage", outage),
    ("steered", steered),
    ("calendar-loop", || then(ended(BUSY, "hello", 0), &["send", "it", "/loop every morning look"])),
    ("gated-schedule", gated_schedule),
    ("mid-backlog", mid_backlog),
    ("paused-backlog", || then(mid_backlog(), &["backlog", "pause"])),
    ("ended-backlog", ended_backlog),
];

fn start(sandbox: &Sandbox, arguments: &[&str]) {
    sandbox.ok(&[&["--bg", "--name", "it"], arguments].concat());
}

fn then(sandbox: Sandbox, arguments: &[&str]) -> Sandbox {
    sandbox.ok(arguments);
    sandbox
}

fn settled(sandbox: Sandbox, code: i32) -> Sandbox {
    sandbox.wait("it", code);
    sandbox.until_gone("");
    sandbox
}

fn ended(worker: &str, line: &str, code: i32) -> Sandbox {
    let sandbox = Sandbox::with_worker(worker);
    start(&sandbox, &[line]);
    settled(sandbox, code)
}

fn begun(worker: &str, line: &str) -> Sandbox {
    let sandbox = Sandbox::with_worker(worker);
    sandbox.write("keep", "kept\n");
    start(&sandbox, &[line]);
    sandbox.until_file("../../begun");
    sandbox
}

fn judged(answer: &str, status: &str) -> Sandbox {
    let sandbox = Sandbox::with_worker(BUSY);
    sandbox.judge(&format!("echo '{answer}'"));
    start(&sandbox, &["/goal it works"]);
    sandbox.until_row("it", |row| row["status"] == status);
    sandbox
}

fn goal_limit() -> Sandbox {
    let sandbox = Sandbox::with_worker(BUSY);
    start(&sandbox, &["--max-turns", "2", "/goal --max-time 3h --check 'echo 3 failed; false'"]);
    settled(sandbox, 3)
}

fn goal_review() -> Sandbox {
    let sandbox = Sandbox::with_worker("rm test_calc.py; echo removed it");
    sandbox.write("test_calc.py", "def test_add():\n    assert add(2, 3) == 5\n");
    sandbox.commit();
    start(&sandbox, &["/goal --check true it works"]);
    settled(sandbox, 4)
}

fn mid_hook() -> Sandbox {
    let sandbox = Sandbox::with_worker(BUSY);
    sandbox.configure(&format!(
        "[[hooks.stop]]\ncommand = 'echo >> first'\n[[hooks.stop]]\ncommand = '{UNTIL_GO}; echo >> second'"
    ));
    start(&sandbox, &["hello"]);
    sandbox.until_file("../../begun");
    sandbox
}

fn pending_request() -> Sandbox {
    let model = Model::new([Turn::new().run("touch made").say("Made it.")]);
    let sandbox = Sandbox::with_agent("claude", &model);
    start(
        &sandbox,
        &["--model", "sonnet", "--permission-mode", "manual", "--max-budget-usd", "5", "make it"],
    );
    sandbox.wait("it", 4);
    sandbox
}

fn rate_limited() -> Sandbox {
    let model = Model::new([Turn::new().fail(429, "Rate limit reached")]);
    let sandbox = Sandbox::with_agent("claude", &model);
    start(&sandbox, &["tidy the docs"]);
    sandbox.until_row("it", |row| row["wakes_at"].is_string());
    sandbox
}

fn queued_lines() -> Sandbox {
    let sandbox = begun(HANGS, "first");
    for line in ["second", "!echo third >> ran", "fourth"] {
        sandbox.ok(&["send", "it", line]);
    }
    sandbox
}

fn unsent_context() -> Sandbox {
    let sandbox = Sandbox::with_worker(BUSY);
    sandbox.sh("echo piped words | fleetsh -p --name it '/goal --run true --check true'");
    sandbox.ok(&["-p", "-r", "it", "!echo shell words"]);
    sandbox.until_gone("");
    sandbox
}

fn loops() -> Sandbox {
    let sandbox = Sandbox::with_worker("echo looked");
    sandbox.write("state", "one\n");
    start(&sandbox, &["/loop 1h --times 5 fixed"]);
    for line in [
        "/loop paced",
        "/loop 2h --if 'test -e ready' gated",
        "/loop 3h --on-change 'cat state' changed",
        "/loop 4h --for forever !echo >> ticks",
        "/loop 5h",
        "/loop 6h /goal --check true",
    ] {
        sandbox.until_row("it", |row| row["status"] == "waiting");
        sandbox.ok(&["send", "it", line]);
    }
    sandbox.until_row("it", |row| row["status"] == "waiting" && row["goal"]["state"] == "achieved");
    sandbox
}

fn reminders() -> Sandbox {
    let sandbox = Sandbox::with_worker(BUSY);
    start(&sandbox, &["/remind 1h stretch"]);
    then(sandbox, &["send", "it", "/remind 2h !echo >> ran"])
}

/// Its second line is still waiting for its prompt.
fn watcher() -> Sandbox {
    let sandbox = Sandbox::with_worker("touch $SANDBOX/seen");
    let prints = "if [ -e again ]; then touch restarted; else echo first line; \
        until [ -e $SANDBOX/seen ]; do sleep 0.05; done; echo second line; fi; sleep 600";
    start(&sandbox, &[&format!("/watch {prints} -- explain it")]);
    sandbox.until_row("it", |row| {
        row["status"] == "waiting" && row["loops"][0]["runs"] == 1 && row["loops"][0]["next_at"].is_string()
    });
    sandbox
}

fn worktree() -> Sandbox {
    let sandbox =
        Sandbox::with_worker("echo committed > one; git add one; git commit -qm one; echo edited >> two");
    sandbox.sh("echo start > two; echo old > mine");
    sandbox.commit();
    sandbox.sh("echo new > mine; echo untracked > notes");
    start(&sandbox, &["--worktree", "/goal `test -e one` passes"]);
    settled(sandbox, 0)
}

fn schedule() -> Sandbox {
    let model = Model::saying("Audited.");
    let sandbox = Sandbox::with_agent("claude", &model);
    sandbox.write("extra/file", "");
    sandbox.sh(
        "fleetsh schedule add '0 9 29 2 *' '/goal --check true' --name it --agent claude --model sonnet \
         --effort low --permission-mode acceptEdits --add-dir extra --max-turns 7 --max-budget-usd 1.5 \
         --no-worktree --trust; fleetsh schedule run it",
    );
    sandbox.wait("it", 0);
    sandbox
}

fn trust() -> Sandbox {
    let sandbox = Sandbox::with_worker(BUSY);
    sandbox.write(".fleetsh/config.toml", "[[hooks.stop]]\ncommand = 'sh hook.sh'");
    sandbox.write("hook.sh", "touch hooked\n");
    then(sandbox, &["trust"])
}

fn ledger() -> Sandbox {
    let model = Model::saying("Done.");
    let sandbox = Sandbox::with_agent("claude", &model);
    start(&sandbox, &["/goal --max-budget-usd 2 --max-tokens 90000 it is done"]);
    sandbox.wait("it", 0);
    until_true("nothing was spent", || sandbox.ok(&["usage"]).contains("By agent"));
    sandbox
}

fn turns() -> Sandbox {
    let sandbox = Sandbox::with_repository("echo start > file");
    sandbox.work("it", "echo one >> file");
    sandbox.ok(&["-p", "-r", "it", "echo two >> file"]);
    settled(sandbox, 0)
}

fn mid_landing() -> Sandbox {
    let sandbox = turns();
    sandbox.configure("[checks]\ntest = 'touch $SANDBOX/begun; [ -e $SANDBOX/go ] || sleep 600'");
    sandbox.ok(&["land", "--no-wait", "it"]);
    sandbox.until_file("../../begun");
    sandbox
}

fn pull_request() -> Sandbox {
    let mut sandbox = Sandbox::with_repository("echo start > file");
    let _forge = Forge::serve(&mut sandbox);
    sandbox.work("it", "echo one >> file");
    sandbox.ok(&["pr", "it"]);
    sandbox.wait_for_reason("it", "pull_request");
    sandbox
}

fn switched() -> Sandbox {
    let sandbox = Sandbox::with_worker(BUSY);
    sandbox.configure("[agents.second]\ncommand = ['worker', '{prompt}']");
    start(&sandbox, &["/goal --max-turns 1 `test -e done` passes"]);
    sandbox.wait("it", 3);
    then(sandbox, &["send", "it", "/switch second"])
}

fn outage() -> Sandbox {
    let model = Model::new([Turn::new().fail(502, "Bad gateway")]);
    let mut sandbox = Sandbox::with_agent("claude", &model);
    sandbox.set("CLAUDE_CODE_MAX_RETRIES", 0);
    start(&sandbox, &["tidy the docs"]);
    sandbox.wait_for_reason("it", "outage");
    sandbox
}

fn steered() -> Sandbox {
    let model = Model::new([Turn::new().run(HANGS)]);
    let sandbox = Sandbox::with_agent("claude", &model);
    start(&sandbox, &["--dangerously-skip-permissions", "work"]);
    sandbox.until_file("../../begun");
    then(sandbox, &["send", "--now", "it", "use kumquats"])
}

fn gated_schedule() -> Sandbox {
    let sandbox = Sandbox::with_worker(BUSY);
    sandbox.write("state", "one\n");
    sandbox.sh(
        "fleetsh schedule add '0 9 29 2 *' look --name it --on-change 'cat state'; fleetsh schedule run it",
    );
    sandbox.wait("it", 0);
    sandbox
}

/// Its first task has landed, its second is in a turn, and its third waits for the second.
fn mid_backlog() -> Sandbox {
    let sandbox =
        Sandbox::with_list(&[item("one", ""), item("it", "after: one"), item("three", "after: it")].concat());
    sandbox.before_task("it", HANGS);
    sandbox.ok(&["backlog", "tasks.md"]);
    sandbox.until_file("../../begun");
    sandbox
}

fn ended_backlog() -> Sandbox {
    let sandbox = Sandbox::with_list(&[item("one", ""), item("it", ""), item("three", "after: it")].concat());
    sandbox.before_task("it", "false");
    sandbox.ok(&["backlog", "tasks.md"]);
    sandbox.finish_backlog(4);
    sandbox
}

fn cut_off_start() -> Sandbox {
    let sandbox = Sandbox::with_repository("true");
    sandbox.start_slowly("true").kill_launcher();
    sandbox
}

fn main() {
    let folder = PathBuf::from(std::env::args().nth(1).expect("a folder for the fixtures"));
    let format: u32 = std::env::args().nth(2).and_then(|it| it.parse().ok()).expect("a format's number");
    let later = if format >= 2 { SINCE_FORMAT_2 } else { &[] };
    for (name, scenario) in SCENARIOS.iter().chain(later).filter(|(name, _)| !folder.join(name).exists()) {
        scenario().save_fixture(&folder.join(name));
        println!("Stored {name}");
    }
}
