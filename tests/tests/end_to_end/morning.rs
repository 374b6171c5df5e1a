//! Coming back to many sessions: the digest, search, rows that differ, and acting on several.

use fleetsh_tests::{Model, Sandbox, Terminal, assert_has, assert_lacks};
use serde_json::{Value, json};

fn finish(sandbox: &Sandbox, arguments: &[&str], code: i32) -> String {
    let id = sandbox.ok(&[&["--bg"], arguments].concat());
    sandbox.wait(&id, code);
    id
}

#[test]
fn the_digest_says_what_landed_waits_and_is_blocked_and_greets_whoever_was_away() {
    let mut sandbox = Sandbox::with_repository("echo a > a");
    let model = Model::saying("Hello.");
    sandbox.use_agent("claude", &model);
    finish(&sandbox, &["--name", "shipped", "--land", "echo b > b"], 0);
    finish(&sandbox, &["--name", "waits", "--worktree", "echo c > c"], 0);
    finish(&sandbox, &["--name", "stuck", "/goal --max-turns 1 --run true --check 'echo broken; false'"], 3);
    finish(&sandbox, &["--name", "chat", "--agent", "claude", "hello"], 0);

    let digest = sandbox.run(&["digest", "--since", "2 hours", "--json"]).json();
    let names = |key: &str| {
        digest[key].as_array().unwrap().iter().map(|item| item["name"].clone()).collect::<Value>()
    };
    assert_eq!(
        ["landed", "review", "blocked", "finished"].map(names),
        ["shipped", "waits", "stuck", "chat"].map(|name| json!([name]))
    );
    assert_eq!(digest["usage"]["cost_usd"], sandbox.row("chat")["usage"]["cost_usd"]);

    sandbox.sh("date -u -d '9 hours ago' +%FT%TZ > ~/.local/state/fleetsh/looked");
    let mut view = sandbox.terminal(&["fleetsh", "agents"]);
    view.see("9h ago")
        .see("Blocked 1\n  stuck")
        .see("--max-turns")
        .see("Waiting for review 1\n  waits")
        .see("landed +1 -0 · main");
    view.press(" ").see("? keys").press("\x03");
    assert_eq!(view.exit_code(), 0);
    let again = sandbox.ok(&["digest"]);
    ["Spent: nothing", "stuck", "waits"].iter().for_each(|part| assert_has(&again, part));
    assert_lacks(again, "shipped");
}

#[test]
fn search_finds_prompts_and_replies_in_any_case_and_narrows_the_view_and_the_picker() {
    let sandbox = Sandbox::with_worker(
        "case $1 in first*) echo 'Le \"CAFÉ\" at C:\\tmp' | tr -d '\\t' ;; *) echo fine ;; esac",
    );
    let ids = [("one", "first task"), ("two", "mend the Kumquat"), ("three", "/goal it works")]
        .map(|(name, line)| finish(&sandbox, &["--name", name, line], 0));
    sandbox.ok(&["send", "one", "and then"]);
    sandbox.wait("one", 0);
    let found = |text: &str| {
        sandbox
            .run(&["search", "--json", text])
            .json()
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["name"].clone())
            .collect::<Value>()
    };
    let searches = ["le \"café\"", "KUMQUAT", "IT WORKS", "Nobody is watching", "origin", ".*"];
    assert_eq!(
        searches.map(found),
        [json!(["one"]), json!(["two"]), json!(["three"]), json!([]), json!([]), json!([])]
    );
    assert_has(sandbox.ok(&["search", "the", "kumquat"]), &format!("{}  two", ids[1]));
    Terminal::open(&sandbox, &["fleetsh", "search", "kumquat"], 24, 40).see("\n    the Kumquat");
    assert_has(sandbox.ok(&["logs", "two"]), &format!("── {} ", sandbox.sh("date +%F")));

    sandbox.terminal(&["fleetsh", "agents"]).see("3 done").press("\x06café").see("CAFÉ").see_no("three");
    sandbox
        .terminal(&["fleetsh", "-r"])
        .see("three")
        .press("kumq")
        .see("mend the Kumquat")
        .see_no("three")
        .press("\r")
        .see("── two · ");
    sandbox.terminal(&["fleetsh", "-r"]).see("Resume which?").enter("1").see("── one · ");
}

#[test]
fn rows_differ_by_name_prompt_question_and_mode() {
    let mut sandbox = Sandbox::with_worker(
        "case $1 in *slow*) sleep 7204 ;; *loud*) echo step 1; sleep 7204 ;; *billing*) echo 'I looked. Shall I **use UTC?**' ;; *) echo ok ;; esac",
    );
    let lines = [
        "fix the failing test in auth",
        "fix the failing test in billing",
        "fix the failing test",
        "fix the failing test",
    ];
    let names = lines.map(|line| sandbox.row(&finish(&sandbox, &[line], 0))["name"].clone());
    assert_eq!(
        names,
        ["fix-failing-test", "fix-failing-billing", "fix-failing-test-2", "fix-failing-test-3"]
    );
    sandbox.background("a slow one");
    sandbox.background("a loud one");
    let model = Model::saying("Hello.");
    sandbox.use_agent("claude", &model);
    finish(&sandbox, &["--agent", "claude", "--dangerously-skip-permissions", "hello"], 0);
    let view = Terminal::open(&sandbox, &["fleetsh", "agents"], 24, 80);
    view.see("› a slow one")
        .see("step 1")
        .see("fix-failing-billing  asks you")
        .see("Shall I use UTC?")
        .see("   bypass  ");
    assert_eq!(view.text().matches("asks you").count(), 1);
}

#[test]
fn a_line_in_the_view_picks_its_agent_model_and_folder_with_completion() {
    let mut sandbox = Sandbox::with_worker("echo \"heard $1\"");
    let model = Model::saying("Hello.");
    sandbox.use_agent("claude", &model);
    sandbox.sh("mkdir ../other; fleetsh trust ../other");
    let view = sandbox.terminal(&["fleetsh", "agents"]);
    view.see("No sessions")
        .press("--ag\t")
        .see("› --agent ▏")
        .press("cl\t")
        .see("claude claude-screen")
        .press(" --model hai\t")
        .see("haiku ▏");
    view.press("--cwd ~/oth\t").see("~/other/▏").enter(" greet me").see("Hello.");
    let row = sandbox.row("greet");
    assert_eq!(
        [&row["agent"], &row["model"], &row["cwd"]],
        [&json!("claude"), &json!("haiku"), &json!(sandbox.root.join("home/other"))]
    );
    view.enter("--cwd nowhere go")
        .see("--cwd nowhere: No such")
        .see("› --cwd nowhere go")
        .press("\x15")
        .enter("--help is broken")
        .see("heard Task: --help");
}

#[test]
fn marked_rows_are_sent_to_landed_and_removed_together() {
    let sandbox = Sandbox::with_repository("echo a > a");
    for name in ["one", "two", "three"] {
        finish(&sandbox, &["--name", name, "--worktree", &format!("echo > {name}")], 0);
    }
    let view = sandbox.terminal(&["fleetsh", "agents"]);
    view.see("3 done").press("\x15\x15").see("2 marked").press("\x01").see("Land 2 sessions?").press("y");
    view.until("two landed", |text| text.matches(" landed +1").count() == 2 && text.contains("3 done"));
    assert_eq!(sandbox.sh("git ls-tree --name-only main"), "a\nthree\ntwo");
    view.press("\x17")
        .see("3 marked")
        .enter("rm -f one; echo $((6 * 7))")
        .until("three replies", |text| text.matches("  42").count() == 3 && text.contains("3 done"));
    view.press("\x17\x1b[3~").see("Remove 3 sessions?").press("y").see("No sessions yet");
    sandbox.ok(&["undo"]);
    assert_eq!(sandbox.rows().len(), 3);
}

#[test]
fn the_manuals_push_example_reaches_a_server() {
    let page = std::fs::read_to_string("../docs/zellij.md").unwrap();
    let example = page
        .split("```toml\n")
        .find(|block| block.starts_with("[notify]"))
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let sandbox = Sandbox::with_worker("exit 3");
    sandbox.configure(&example.replace("https://ntfy.sh", &format!("http://{}", server.server_addr())));
    sandbox.ok(&["--bg", "--name", "@.gitconfig $(id)", "go"]);
    let mut request = server.recv_timeout(fleetsh_tests::patience()).unwrap().expect("nothing was sent");
    assert_eq!(std::io::read_to_string(request.as_reader()).unwrap(), "@.gitconfig $(id): failed: exited 3");
}
