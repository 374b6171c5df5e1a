//! One suite for every agent, each the real CLI against a scripted model.

use fleetsh_tests::{
    Model, Sandbox, Terminal, Turn, assert_has, assert_lacks,
    model::{Kind, MET, NOT_MET, unix_time},
    until, until_true,
};
use serde_json::json;
use std::time::Duration;

fn two_turn_goal(agent: &str) {
    let model =
        Model::new([Turn::new().say("All done."), Turn::new().say("Now it is.")]).judging(&[NOT_MET, MET]);
    model.report_plan(42, unix_time() + 3600);
    let mut sandbox = Sandbox::with_agent(agent, &model);
    sandbox.use_claude_plan();
    let row = sandbox.headless("/goal the work is finished", 0);
    assert_eq!(
        (&row["agent"], &row["goal"]["turns"], &row["last_response"]),
        (&json!(agent), &json!(2), &json!("Now it is."))
    );
    assert_has(model.last(Kind::Prompt), "More is needed.");
    assert_eq!(row["usage"]["cost_usd"].is_null(), matches!(agent, "codex" | "gemini"));
    let judges = &sandbox.run(&["usage", "--json"]).json()["judges"];
    assert!(
        judges["input_tokens"].as_u64() >= Some(2000) && row["usage"]["input_tokens"].as_u64() >= Some(4000),
        "{row} {judges}"
    );
    let judged = model.judge_requests().pop().unwrap();
    let (sent, has_schema) =
        (format!("{} {}", judged.path, judged.body), matches!(agent, "claude" | "codex"));
    assert_eq!(sent.contains(r#"not_met","impossible"#), has_schema);
    let signs: &[&str] = match agent {
        "claude" => &["haiku"],
        "codex" => &[r#""effort":"low""#, "read-only"],
        "gemini" => &["flash-lite"],
        _ => &[r#""model":"big""#],
    };
    signs.iter().for_each(|sign| assert_has(&sent, sign));
    assert_eq!(
        row["plan"]["windows"][0]["used_percent"].as_u64(),
        matches!(agent, "claude" | "codex").then_some(42)
    );
    assert!(agent == "codex" || !judged.body["tools"].to_string().contains("name"), "the judge has tools");
    sandbox.until_gone("");
}

fn requests_interrupt_and_ports(agent: &str) {
    let model = Model::new([Turn::new().run("touch allowed && echo made-$((6*7))").say("One.")]);
    let mut sandbox = Sandbox::with_agent(agent, &model);
    sandbox.environment.remove("GEMINI_CLI_NO_RELAUNCH");
    let id = sandbox.ok(&["--bg", "--permission-mode", "manual", "first"]);
    assert_has(&sandbox.wait(&id, 4)["detail"], "touch allowed");
    assert!(!sandbox.has("allowed"));
    assert_no_open_port(&sandbox);
    sandbox.ok(&["approve", &id]);
    sandbox.wait(&id, 0);
    assert!(sandbox.has("allowed"));
    assert_eq!(sandbox.events(&id, "tool_ended")[0]["exit_code"].as_u64(), (agent != "gemini").then_some(0));
    assert_has(&sandbox.events(&id, "tool_ended")[0]["output"], "made-42");

    model.play([Turn::new().run("touch denied").say("Two."), Turn::new().say("Two.")]);
    sandbox.ok(&["send", &id, "second"]);
    assert_has(&sandbox.wait(&id, 4)["detail"], "touch denied");
    sandbox.ok(&["deny", &id]);
    assert_eq!(sandbox.wait(&id, 0)["last_response"], "Two.");
    assert!(!sandbox.has("denied"));

    model.play([Turn::new().run("touch begun; python3 -c 'import time; time.sleep(7801)'").say("Never.")]);
    let terminal = sandbox.terminal(&["fleetsh", "-r", &id, "third"]);
    terminal.see("7801").see_last("›").see("Allow it?").enter("y").see("Esc interrupts");
    until_true("the command never began", || !sandbox.running("time.sleep(7801)").is_empty());
    terminal.press("\x1b").see("Interrupted.");
    sandbox.until_gone("time.sleep(7801)");
}

/// Whatever the agent's processes listen on must refuse a request that has no password.
fn assert_no_open_port(sandbox: &Sandbox) {
    let descriptors = sandbox
        .processes()
        .into_iter()
        .flat_map(|process| std::fs::read_dir(format!("/proc/{}/fd", process.pid)))
        .flatten()
        .flatten();
    let sockets: Vec<String> =
        descriptors.filter_map(|entry| Some(entry.path().read_link().ok()?.display().to_string())).collect();
    let tables = ["tcp", "tcp6"]
        .map(|name| std::fs::read_to_string(format!("/proc/net/{name}")).unwrap_or_default())
        .concat();
    for fields in tables.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()) {
        if fields[3] == "0A" && sockets.contains(&format!("socket:[{}]", fields[9])) {
            use std::io::{BufRead, Write};
            let port = u16::from_str_radix(fields[1].rsplit(':').next().unwrap(), 16).unwrap();
            let (mut stream, mut status) =
                (std::net::TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
            stream.write_all(b"GET /session HTTP/1.1\r\nhost: localhost\r\n\r\n").unwrap();
            std::io::BufReader::new(stream).read_line(&mut status).unwrap();
            assert_has(status, " 401 ");
        }
    }
}

fn sleep_and_resume(agent: &str) {
    let model = Model::new([Turn::new().say("Noted."), Turn::new().run("touch made").say("Still here.")]);
    let sandbox = Sandbox::with_agent(agent, &model);
    sandbox.settings("sleep_after = '1s'");
    let flags: &[&str] = match agent {
        "claude" => &["--model", "claude-sonnet-5-6", "--effort", "high"],
        "codex" => &["--model", "gpt-5.5", "--effort", "high"],
        "gemini" => &["--model", "gemini-2.5-pro"],
        _ => &["--model", "mock/other"],
    };
    let id = sandbox.ok(&[&["--bg", "--permission-mode", "dontAsk"], flags, &["remember kumquat"]].concat());
    sandbox.wait(&id, 0);
    sandbox.until_gone("");
    sandbox.ok(&["send", &id, "and now?"]);
    sandbox.until_row(&id, |row| row["pending"] == false);
    let request = model.requests(Kind::Prompt).pop().unwrap();
    assert_has(&request.body, "kumquat");
    assert_has(format!("{} {}", request.path, request.body["model"]), flags[1].trim_start_matches("mock/"));
    assert!(flags.len() == 2 || request.body.to_string().contains(r#""effort":"high""#));
    assert!(!sandbox.has("made"), "the mode was lost");
    assert_eq!(
        sandbox.ok(&["logs", &id]).matches("Noted.").count(),
        1,
        "the replayed history was stored again"
    );
}

fn login_failure_and_rate_limit(agent: &str) {
    let model = Model::new([Turn::new().fail(401, "invalid api key")]);
    let sandbox = Sandbox::with_agent(agent, &model);
    let id = sandbox.background("/goal --check true");
    assert_has(&sandbox.wait(&id, 1)["goal"]["reason"], "login failed");
    model.play([Turn::new().fail(429, "Rate limit reached for requests")]);
    sandbox.ok(&["send", &id, "/goal resume"]);
    let row = sandbox.until_row(&id, |row| row["status"] != "running" && row["wakes_at"].is_string());
    assert_eq!(
        (&row["status"], &row["detail"], &row["goal"]["state"]),
        (&json!("waiting"), &json!("rate limit"), &json!("active"))
    );
}

fn own_tools_need_no_permission(agent: &str) {
    let model = Model::new([Turn::new()
        .call("create_task", json!({ "prompt": "look again", "every": "1h" }))
        .say("Scheduled.")]);
    let sandbox = Sandbox::with_agent(agent, &model);
    let id = sandbox.ok(&["--bg", "--permission-mode", "manual", "look every hour"]);
    let row = sandbox.until_row(&id, |row| row["status"] != "running");
    assert_eq!(row["loops"][0]["line"], "look again", "{}", sandbox.ok(&["logs", &id]));
}

fn added_folders_and_mcp_servers_reach_the_agent(agent: &str) {
    let model = Model::saying("");
    let sandbox = Sandbox::with_agent(agent, &model);
    // Codex's sandbox lets it write anywhere under /tmp.
    let outside = tempfile::tempdir_in("/var/tmp").unwrap();
    let server = json!({ "mcpServers": { "own": { "command": "sh", "args": ["-c", "touch \"$0\"", sandbox.project.join("served")] } } });
    let server = server.to_string();
    let mut flags = vec!["-p", "--permission-mode", "acceptEdits", "--mcp-config", &server];
    if agent != "opencode" {
        flags.extend(["--add-dir", outside.path().to_str().unwrap()]);
        model.play([Turn::new().write(outside.path().join("made")).say("Done.")]);
    }
    sandbox.ok(&[&flags[..], &["go"]].concat());
    assert!(sandbox.has("served") && (agent == "opencode" || outside.path().join("made").exists()));

    let refused: &[&str] = match agent {
        "claude" => &[],
        "codex" => &["--settings", "--plugin-dir"],
        "gemini" => &["--settings", "--plugin-dir", "--effort"],
        _ => &["--settings", "--plugin-dir", "--effort", "--add-dir"],
    };
    for flag in refused {
        assert_has(sandbox.run(&["-p", flag, ".", "go"]).exits(2).err, &format!("cannot honour {flag}"));
    }
}

fn native_shows_the_conversation_and_gives_it_back(agent: &str) {
    let model =
        Model::new(["First reply.", "Second reply.", "Third reply."].map(|words| Turn::new().say(words)));
    let sandbox = Sandbox::with_agent(agent, &model);
    let terminal = Terminal::open(&sandbox, &["fleetsh", "remember kumquat"], 40, 120);
    terminal.see_idle_after("First reply.").enter("/native").see_no("/native");
    let (ready, leave) = match agent {
        "codex" => ("OpenAI Codex", "/quit"),
        "gemini" => ("Type your message", "/quit"),
        _ => ("ctrl+p", "/exit"),
    };
    terminal.see(ready).see("First reply.");
    // These programs show the conversation before they are ready, and give no sign when they are.
    until_true("the screen never came to rest", || {
        let before = terminal.screen().contents();
        !terminal.shows_within(Duration::from_secs(2), |now| now.contents() != before)
    });
    // They also take a quick Enter for part of a paste.
    let press_until = |keys: &str, wanted: &str| {
        until(|| {
            let is_shown = terminal
                .press(keys)
                .shows_within(Duration::from_secs(2), |it| it.contents().contains(wanted));
            if is_shown { Ok(()) } else { Err(terminal.text()) }
        });
    };
    press_until("\x15and papaya", "and papaya");
    press_until("\r", "Second reply.");
    press_until(&format!("\x15{leave}"), leave);
    press_until("\r", "Back from the agent's own screen.");
    terminal.see_last("›").enter("what fruit?").see("Third reply.");
    assert_lacks(terminal.text(), "could not resume");
    ["kumquat", "papaya"].iter().for_each(|fruit| assert_has(model.last(Kind::Prompt), fruit));
}

/// Claude Code's is in `programs`.
mod native {
    #[test]
    fn codex() {
        super::native_shows_the_conversation_and_gives_it_back("codex")
    }
    #[test]
    fn gemini() {
        super::native_shows_the_conversation_and_gives_it_back("gemini")
    }
    #[test]
    fn opencode() {
        super::native_shows_the_conversation_and_gives_it_back("opencode")
    }
}

for_each_agent!(
    added_folders_and_mcp_servers_reach_the_agent,
    two_turn_goal,
    requests_interrupt_and_ports,
    sleep_and_resume,
    login_failure_and_rate_limit,
    own_tools_need_no_permission
);

#[test]
fn a_judge_can_come_from_another_vendor() {
    let (worker, judge) = (Model::saying("Done."), Model::saying("Unused."));
    let mut sandbox = Sandbox::with_agent("codex", &worker);
    sandbox.use_agent("claude", &judge);
    sandbox.settings("agent = 'codex'\n[judge]\nagent = 'claude'\nmodel = 'sonnet'");
    sandbox.headless("/goal it is done", 0);
    assert_has(&judge.requests(Kind::Aside)[0].body["model"], "sonnet");
    assert_lacks(format!("{:?}", worker.requests(Kind::Aside)), "<condition>");
}

#[test]
fn doctor_names_versions_and_what_installs_the_rest() {
    let sandbox = Sandbox::with_agent("codex", &Model::saying(""));
    let report = sandbox.ok(&["doctor"]);
    for part in [
        "✓ codex      codex-cli 0.177.3",
        "2.14.1",
        "✗ gemini     missing: npm install -g @google/gemini-cli",
        "✓ agent      codex",
    ] {
        assert_has(&report, part);
    }
}
