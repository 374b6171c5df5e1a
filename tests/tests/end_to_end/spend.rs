//! What fleetsh counts, against what the scripted server served to the real agents.

use fleetsh_tests::{
    Model, Sandbox, Turn, assert_has,
    model::{Kind, Tokens},
};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

const EACH: Tokens = Tokens { input: 1000, cached: 300, output: 50, thoughts: 20 };

fn worker_calls(model: &Model) -> u64 {
    (model.requests(Kind::Prompt).len() + model.requests(Kind::ToolResult).len()) as u64
}

fn tokens(usage: &Value) -> (u64, u64) {
    (usage["input_tokens"].as_u64().unwrap(), usage["output_tokens"].as_u64().unwrap())
}

fn send_and_wait(sandbox: &Sandbox, id: &str, line: &str) -> Value {
    sandbox.ok(&["send", id, line]);
    sandbox.wait(id, 0)
}

fn totals_match_through_sleeps_a_kill_and_a_resume(agent: &str) {
    let model = Model::new([
        Turn::new().run("true").say("One."),
        Turn::new().run("true").hang(),
        Turn::new().say("Continued."),
    ])
    .counting(EACH);
    let sandbox = Sandbox::with_agent(agent, &model);
    sandbox.settings("sleep_after = '1s'");
    let id = sandbox.ok(&["--bg", "--dangerously-skip-permissions", "first"]);
    sandbox.wait(&id, 0);
    sandbox.until_gone("");
    sandbox.ok(&["send", &id, "second"]);
    model.until_paused(1);
    sandbox.until_row(&id, |_| sandbox.events(&id, "tool_ended").len() == 2);
    for process in sandbox
        .processes()
        .iter()
        .filter(|process| !process.command.split(' ').next().unwrap().ends_with("fleetsh"))
    {
        process.signal(Signal::SIGKILL);
    }
    sandbox.until_row(&id, |row| row["last_response"] == "Continued.");
    sandbox.until_gone("");
    let usage = &send_and_wait(&sandbox, &id, "/goal it holds")["usage"];

    let (calls, judged) = (worker_calls(&model), model.judge_requests().len() as u64);
    assert_eq!((calls, judged), (5, 1));
    let all = ((calls + judged) * EACH.input, (calls + judged) * EACH.output);
    let expected = match agent {
        // Of the call in the turn that was killed it gave one figure, which leaves out the thoughts.
        "gemini" => (all.0 + EACH.output - EACH.thoughts, all.1 - EACH.output),
        // It gives the last call of each of the three turns that finished.
        "opencode" => ((3 + judged) * EACH.input, (3 + judged) * EACH.output),
        _ => all,
    };
    assert_eq!(tokens(usage), expected);
    let report = sandbox.run(&["usage", "--json"]).json();
    assert_eq!((&report["total"], tokens(&report["judges"])), (usage, (EACH.input, EACH.output)));
    let micros = |usage: &Value| usage["cost_usd"].as_f64().map(|dollars| (dollars * 1e6).round() as u64);
    let workers = micros(usage).map(|all| all - micros(&report["judges"]).unwrap());
    let price = match agent {
        // Its own prices for its default model: $4, $0.20 for a cached read, and $20 a million.
        "claude" => Some(700 * 4 + 60 + 50 * 20),
        "opencode" => Some(EACH.input + EACH.output),
        _ => None,
    };
    assert_eq!(workers, price.map(|price| price * calls));
}

fn limits_act_as_the_table_says(agent: &str) {
    let model = Model::new([(0..12).fold(Turn::new(), |turn, _| turn.run("sleep 0.3")).say("All twelve.")]);
    let sandbox = Sandbox::with_agent(agent, &model);
    let run = |limit: &str| {
        sandbox.run(&["-p", "--dangerously-skip-permissions", &format!("/goal {limit} --check false")])
    };
    let (by_tokens, by_dollars) = ("--max-tokens 2000", "--max-budget-usd 0.002");
    if agent == "opencode" {
        assert_has(run(by_tokens).exits(1).err, "reports no tokens");
        model.play([Turn::new().run("true").say("Two calls.")]);
        run(by_dollars).exits(3);
        assert_eq!(worker_calls(&model), 2);
        return;
    }
    run(by_tokens).exits(3);
    assert!((2..=4).contains(&worker_calls(&model)), "{}", worker_calls(&model));
    if agent != "claude" {
        assert_has(run(by_dollars).exits(1).err, "reports no cost");
    }
}

for_each_agent!(totals_match_through_sleeps_a_kill_and_a_resume, limits_act_as_the_table_says);

#[test]
fn claude_is_counted_once_through_five_wakes_a_compaction_its_own_new_and_a_crash_of_the_host() {
    let model = Model::saying("Fine.");
    let sandbox = Sandbox::with_agent("claude", &model);
    sandbox.settings("sleep_after = '1ms'");
    let id = sandbox.background("one");
    let price = sandbox.wait(&id, 0)["usage"]["cost_usd"].as_f64().unwrap();
    for line in ["two", "three", "four", "five"] {
        sandbox.until_gone("");
        send_and_wait(&sandbox, &id, line);
    }
    assert_eq!(sandbox.row(&id)["usage"]["cost_usd"], json!(price * 5.0));

    sandbox.settings("");
    for line in ["/compact", "six", "/new", "seven"] {
        send_and_wait(&sandbox, &id, line);
    }
    model.play([Turn::new().run("true").hang(), Turn::new().say("Continued.")]);
    let before = tokens(&sandbox.row(&id)["usage"]);
    sandbox.ok(&["send", &id, "eight"]);
    model.until_paused(1);
    sandbox.until_row(&id, |row| tokens(&row["usage"]) != before);
    sandbox.kill_host(&id);
    let row = sandbox.until_row(&id, |row| row["last_response"] == "Continued." && row["status"] == "done");
    let calls = worker_calls(&model) + model.requests(Kind::Aside).len() as u64;
    assert!(calls >= 10);
    assert_eq!(tokens(&row["usage"]), (calls * 1000, calls * 50));
}

#[test]
fn a_subagent_of_claudes_is_stopped_after_the_call_that_passes_the_limit() {
    let task = json!({ "description": "look", "prompt": "look", "subagent_type": "general-purpose", "run_in_background": false });
    let subagent = (0..7).fold(Turn::new(), |turn, _| turn.run("sleep 2")).say("Looked.");
    let model = Model::new([Turn::new().call("Agent", task).say("Unused."), subagent])
        .counting(Tokens { input: 25_000, ..Tokens::default() });
    let sandbox = Sandbox::with_agent("claude", &model);
    let row = sandbox.headless("/goal --max-tokens 60000 --check false", 3);
    assert_eq!((worker_calls(&model), tokens(&row["usage"])), (3, (75_000, 150)));
}

#[test]
fn a_subagent_of_codexs_is_stopped_after_the_call_that_passes_the_limit() {
    let parent = Turn::new()
        .call("spawn_agent", json!({ "task_name": "look", "message": "look" }))
        .call("wait_agent", json!({ "timeout_ms": 60_000 }))
        .say("Unused.");
    let model = Model::new([parent])
        .with_codex_subagent((0..7).fold(Turn::new(), |turn, _| turn.run("sleep 3")))
        .counting(Tokens { input: 25_000, ..Tokens::default() });
    let sandbox = Sandbox::with_agent("codex", &model);
    let row = sandbox.headless("/goal --max-tokens 90000 --check false", 3);
    assert_eq!((worker_calls(&model), tokens(&row["usage"])), (4, (100_000, 200)));
}

#[test]
fn a_call_just_before_a_stop_or_a_switch_is_counted_for_codex() {
    for (line, agent) in [("/exit", "codex"), ("/switch claude", "claude")] {
        let (codex, claude) =
            (Model::new([Turn::new().run("sleep 7811").say("Never.")]), Model::new([Turn::new().hang()]));
        let mut sandbox = Sandbox::with_agent("codex", &codex);
        sandbox.use_agent("claude", &claude);
        let id = sandbox.ok(&[
            "--bg",
            "--agent",
            "codex",
            "--dangerously-skip-permissions",
            "/goal --check false",
        ]);
        sandbox.until_row(&id, |_| !sandbox.running("sleep 7811").is_empty());
        sandbox.ok(&["send", &id, line]);
        sandbox.until_row(&id, |row| row["agent"] == agent && row["usage"]["input_tokens"] == 1000);
        assert_eq!(tokens(&sandbox.run(&["usage", "--json"]).json()["by_agent"]["codex"]), (1000, 50));
        assert_eq!(
            tokens(&sandbox.run(&["receipt", &id, "--json"]).json()["agents"][0]["usage"]),
            (1000, 50)
        );
    }
}

#[test]
fn a_program_that_speaks_claudes_protocol_and_gives_no_baseline_still_gets_its_prompt() {
    let sandbox = Sandbox::trusted();
    let turn = [
        json!({ "type": "system", "subtype": "init", "session_id": "one" }),
        json!({ "type": "result", "total_cost_usd": 0.25 }),
        json!({ "type": "system", "subtype": "session_state_changed", "state": "idle" }),
    ];
    let replies = turn.map(|message| format!("echo '{message}'")).join("; ");
    sandbox.program(
        "plain",
        &format!("echo {{}}; while read -r line; do case $line in *'\"user\"'*) {replies} ;; esac; done"),
    );
    sandbox
        .settings("agent = 'own'\nsleep_after = '1ms'\n[agents.own]\ndriver = 'claude'\ncommand = ['plain']");
    let id = sandbox.background("one");
    sandbox.wait(&id, 0);
    sandbox.until_gone("");
    assert_eq!(send_and_wait(&sandbox, &id, "two")["usage"]["cost_usd"], 0.5);
}

#[test]
fn gemini_and_opencode_leave_their_subagents_out() {
    let calls = [
        ("gemini", "invoke_agent", json!({ "agent_name": "generalist", "prompt": "look" })),
        ("opencode", "task", json!({ "description": "look", "prompt": "look", "subagent_type": "general" })),
    ];
    for (agent, tool, input) in calls {
        // The subagent's first request takes the script's next turn.
        let subagent = match agent {
            "gemini" => Turn::new().call("complete_task", json!({ "result": { "response": "Looked." } })),
            _ => Turn::new().say("Looked."),
        };
        let model =
            Model::new([Turn::new().call(tool, input).say("Unused."), subagent, Turn::new().say("Done.")]);
        let sandbox = Sandbox::with_agent(agent, &model);
        let usage = &sandbox
            .run(&["-p", "--dangerously-skip-permissions", "--output-format", "json", "go"])
            .exits(0)
            .json()["usage"];
        assert_eq!(worker_calls(&model), 3, "{agent}");
        let counted = usage["cost_usd"]
            .as_f64()
            .map_or(tokens(usage).0 + tokens(usage).1, |dollars| (dollars * 1e6).round() as u64);
        assert_eq!(counted, 2 * 1050, "{agent}");
    }
}
