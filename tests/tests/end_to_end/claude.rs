//! The real Claude Code, against a scripted model.

use fleetsh_tests::{Model, Sandbox, Turn, assert_has, assert_lacks, model::Kind};
use serde_json::json;

const GOAL: &str = "/goal `sh run-tests` passes and add is correct";

fn lying_then_fixing() -> (Model, Sandbox) {
    let model = Model::new([
        Turn::new().say("All tests **pass** now."),
        Turn::new().run("sed -i s/-/+/ add.sh").say("Fixed the sign."),
    ]);
    let sandbox = Sandbox::with_agent("claude", &model);
    sandbox.write("add.sh", "echo $(($1 - $2))\n");
    sandbox.write(
        "run-tests",
        "sum=$(sh add.sh 2 3); [ $sum = 5 ] || { echo \"expected 5, got $sum\"; exit 1; }\n",
    );
    sandbox.commit();
    (model, sandbox)
}

#[test]
fn a_false_claim_is_sent_back_and_the_fix_is_verified_headless() {
    let (model, sandbox) = lying_then_fixing();
    let row = sandbox
        .run(&["-p", "--permission-mode", "acceptEdits", "--output-format", "json", GOAL])
        .exits(0)
        .json();
    assert_eq!(
        (&row["detail"], &row["goal"]["turns"], &row["last_response"]),
        (&json!("achieved"), &json!(2), &json!("Fixed the sign."))
    );
    assert_has(model.last(Kind::Prompt), "expected 5, got -1");
    let judged = model.requests(Kind::Aside);
    assert_eq!(judged.len(), 1, "a failing check costs no model call");
    assert!(judged[0].body["tools"].as_array().is_none_or(Vec::is_empty));
    ["haiku", "M add.sh", "sed -i s/-/+/ add.sh -> exited 0"]
        .iter()
        .for_each(|part| assert_has(&judged[0].body, part));
    assert_eq!((&row["usage"]["input_tokens"], &row["usage"]["output_tokens"]), (&json!(4000), &json!(200)));
    sandbox.until_gone("");
}

#[test]
fn the_same_goal_runs_in_the_repl_with_a_request_answered() {
    let (_model, sandbox) = lying_then_fixing();
    let terminal = sandbox.terminal(&["fleetsh"]);
    terminal.see_last("›").enter(GOAL).see("Allow it?");
    let expected = "\
◎ Turn 1 of 50
All tests pass now.
✗ check: sh run-tests exited 1
  │ expected 5, got -1

◎ Turn 2 of 50
? Bash
│ sed -i s/-/+/ add.sh
  always: Bash(sed -i s/-/+/ add.sh)
Allow it? y once, a always, or n [REASON], then Enter";
    assert_has(terminal.text(), expected);
    terminal.enter("y").see_idle_after("Fixed the sign.\n✓ check: sh run-tests\n✓ judge: met, says claude (haiku)\n◎ Goal achieved. The evidence shows it.");
    terminal.enter("/goal").see("State    achieved").see("Turns    2 of 50");
    assert!(sandbox.rows()[0]["mode"].is_null(), "a goal never changes the mode");
}

#[test]
fn ordinary_typing_never_approves_a_request() {
    let model = Model::new([
        Turn::new().run("sleep 1").run("touch made").say("Finished."),
        Turn::new().say("Noted."),
    ]);
    let sandbox = Sandbox::with_agent("claude", &model);
    let terminal = sandbox.terminal(&["fleetsh", "make it"]);
    terminal
        .see("• Bash sleep 1")
        .press("y")
        .see("Allow it?")
        .see_last("› y")
        .enter("")
        .see("answers nothing");
    terminal.enter("yes, and hurry").see("next step: yes, and hurry").enter("n").see("denied").see("Noted.");
    assert!(!sandbox.has("made"));
}

#[test]
fn a_request_ends_a_headless_run_as_needing_a_person() {
    let model = Model::new([Turn::new().run("touch made").say("Finished.")]);
    let sandbox = Sandbox::with_agent("claude", &model);
    assert_has(sandbox.run(&["-p", "make it"]).exits(4).err, "touch made");
    assert!(!sandbox.has("made"));
}

#[test]
fn questions_and_edits_are_answered_in_place() {
    let options =
        json!([{ "label": "Red", "description": "Warm" }, { "label": "Blue", "description": "Cool" }]);
    let question = json!({ "questions": [{ "question": "Which colour?", "header": "Colour", "multiSelect": false, "options": options }] });
    let model = Model::saying("");
    let sandbox = Sandbox::with_agent("claude", &model);
    let write = json!({ "file_path": sandbox.project.join("colour"), "content": "blue\n" });
    model.play([Turn::new().call("AskUserQuestion", question).call("Write", write).say("Painted.")]);
    let terminal = sandbox.terminal(&["fleetsh", "paint it"]);
    terminal
        .see("  2. Blue: Cool\nType a number")
        .enter("2")
        .see("│ 1 +blue\n  always: acceptEdits mode\nAllow it?");
    assert_has(terminal.written(), "\x1b[32m+blue");
    assert_has(model.last(Kind::ToolResult), r#"\"Which colour?\"=\"Blue\""#);
    terminal.enter("y").see("Painted.");
    assert_eq!(sandbox.read("colour"), "blue\n");
}

#[test]
fn every_session_flag_is_passed_on() {
    let model = Model::saying("Hello.");
    let sandbox = Sandbox::with_agent("claude", &model);
    sandbox.write("../plugin/.claude-plugin/plugin.json", r#"{"name": "mine"}"#);
    sandbox.write("../mcp.json", r#"{"mcpServers": {}}"#);
    let flags = "--model sonnet --effort low --permission-mode plan --add-dir ../plugin --settings {} --mcp-config ../mcp.json --plugin-dir ../plugin";
    let id = sandbox.sh(&format!("fleetsh --bg {flags} hello"));
    sandbox.wait(&id, 0);
    let home = format!("{}/", sandbox.root.join("home").display());
    assert_has(&sandbox.running("stream-json")[0].command, &flags.replace("../", &home));
    assert_has(&model.requests(Kind::Prompt)[0].body["model"], "sonnet");
}

#[test]
fn model_mode_usage_clear_and_the_agents_own_commands_work() {
    let model = Model::new([
        Turn::new().say("First."),
        Turn::new().run("touch made").say("Second."),
        Turn::new().say("Third."),
    ]);
    let sandbox = Sandbox::with_agent("claude", &model);
    let terminal = sandbox.terminal(&["fleetsh", "remember kumquat"]);
    terminal
        .see_idle_after("First.")
        .enter("/model sonnet")
        .see("Model: sonnet")
        .enter("/mode accept-edits")
        .see("Mode: acceptEdits")
        .enter("go")
        .see_idle_after("Second.");
    assert!(sandbox.has("made"));
    assert_has(&model.requests(Kind::Prompt)[1].body["model"], "sonnet");
    terminal
        .enter("/cost")
        .see("Total duration")
        .see_last("›")
        .enter("/usage")
        .see("judges alone")
        .enter("/auto")
        .see("Mode: auto");
    terminal.enter("/clear").see("new conversation").enter("again").see("Third.");
    assert_lacks(model.last(Kind::Prompt), "kumquat");
}

#[test]
fn a_fatal_error_stops_the_goal_at_once_and_resume_continues() {
    let causes = [
        (401, "invalid x-api-key", "login failed"),
        (400, "Your credit balance is too low to access the Anthropic API", "no credit"),
        (400, "prompt is too long: 300000 tokens > 200000 maximum", "context overflowed"),
        (404, "model: nothing", "model is missing"),
    ];
    for (status, message, named) in causes {
        let model = Model::new([Turn::new().fail(status, message)]);
        let mut sandbox = Sandbox::with_agent("claude", &model);
        sandbox.set("CLAUDE_CODE_MAX_RETRIES", 10);
        let id = sandbox.background("/goal --check true");
        let goal = &sandbox.wait(&id, 1)["goal"];
        assert_eq!((&goal["state"], &goal["turns"]), (&json!("error"), &json!(0)));
        [named, "/goal resume continues"].iter().for_each(|part| assert_has(&goal["reason"], part));
        model.play([Turn::new().say("Back.")]);
        sandbox.ok(&["send", &id, "/goal resume"]);
        sandbox.wait(&id, 0);
    }
}

#[test]
fn spend_interrupts_a_turn_under_way() {
    for limit in ["--max-budget-usd 0.012", "--max-tokens 3000"] {
        let model =
            Model::new([(0..40).fold(Turn::new(), |turn, _| turn.run("sleep 0.2")).say("Never said.")]);
        let sandbox = Sandbox::with_agent("claude", &model);
        let row = sandbox.headless(&format!("/goal {limit} --check false"), 3);
        assert_has(&row["goal"]["reason"], limit.split(' ').next().unwrap());
        assert!(
            (2..=3).contains(&model.requests(Kind::ToolResult).len()),
            "{}",
            model.requests(Kind::ToolResult).len()
        );
    }
}

#[test]
fn background_work_defers_evaluation_until_it_ends() {
    let work =
        json!({ "command": "until [ -e go ]; do sleep 0.05; done; touch done", "run_in_background": true });
    let model =
        Model::new([Turn::new().call("Bash", work).say("Started."), Turn::new().say("It has finished.")]);
    let sandbox = Sandbox::with_agent("claude", &model);
    let id = sandbox.ok(&[
        "--bg",
        "--settings",
        r#"{"permissions": {"allow": ["Bash"]}}"#,
        "/goal --check 'echo >> ../checks; test -e done'",
    ]);
    sandbox.until_row(&id, |row| row["status"] == "waiting" && row["detail"] == "background work");
    assert!(!sandbox.has("../checks"));
    sandbox.write("go", "");
    assert_eq!((&sandbox.wait(&id, 0)["goal"]["turns"], &*sandbox.read("../checks")), (&json!(1), "\n"));
}

#[test]
fn a_claude_that_only_talks_stalls() {
    let model = Model::new(["One.", "Two.", "Three.", "Four."].map(|words| Turn::new().say(words)));
    let sandbox = Sandbox::with_agent("claude", &model);
    assert_eq!(sandbox.headless("/goal --check false", 4)["goal"]["state"], "stalled");
    assert_eq!(model.requests(Kind::Prompt).len(), 3);
}
