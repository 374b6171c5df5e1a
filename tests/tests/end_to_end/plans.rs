//! Subscriptions: their windows, the reserve, and goals that outlast a spent one.

use fleetsh_tests::{
    Model, Sandbox, Turn, assert_has, assert_lacks,
    model::{Kind, unix_time},
    until_true,
};
use serde_json::{Value, json};

const GOAL: &str = "/goal `test -e first -a -e second` passes and both halves are good";

fn on_a_plan(agent: &str, model: &Model) -> Sandbox {
    let mut sandbox = Sandbox::with_agent(agent, model);
    sandbox.use_claude_plan();
    sandbox.commit();
    sandbox
}

fn wakes_at(row: &Value) -> i64 {
    row["wakes_at"].as_str().unwrap().parse::<chrono::DateTime<chrono::Utc>>().unwrap().timestamp()
}

#[test]
fn a_goal_that_meets_a_spent_plan_on_claude_is_achieved_by_codex_with_one_receipt() {
    let (claude, codex) = (Model::saying(""), Model::saying(""));
    let mut sandbox = on_a_plan("claude", &claude);
    sandbox.use_agent("codex", &codex);
    claude.play([Turn::new().write(sandbox.project.join("first")).spend_plan(unix_time() + 7200)]);
    codex.play([Turn::new().write("second").say("The rest is done.")]);
    let id = sandbox.ok(&[
        "--bg",
        "--model",
        "sonnet",
        "--permission-mode",
        "acceptEdits",
        "--fallback",
        "codex",
        GOAL,
    ]);
    let row = sandbox.wait(&id, 0);
    assert_eq!(
        (&row["agent"], &row["mode"], &row["goal"]["turns"]),
        (&json!("codex"), &json!("acceptEdits"), &json!(2))
    );
    for part in [
        "both halves are good",
        "take over from another agent, claude",
        "+written",
        "exited 1",
        "[tool] Write",
    ] {
        assert_has(codex.last(Kind::Prompt), part);
    }
    assert_eq!(
        (claude.requests(Kind::Prompt).len(), claude.judge_requests().len(), codex.judge_requests().len()),
        (1, 0, 1)
    );
    let receipt = sandbox.ok(&["receipt", &id]);
    for part in
        ["achieved", "Agent    claude: 1 turn, 1000 tokens in", "Agent    codex: 1 turn, 3000 tokens in"]
    {
        assert_has(&receipt, part);
    }
    assert_has(sandbox.ok(&["logs", &id]), "Moved from claude to codex, since its quota is out for 2h");
}

#[test]
fn with_no_fallback_a_goal_waits_and_goes_on_at_the_reset() {
    for agent in ["claude", "codex"] {
        let model = Model::saying("");
        let sandbox = on_a_plan(agent, &model);
        let resets_at = unix_time() + 12;
        model.play([
            Turn::new().write(sandbox.project.join("first")).spend_plan(resets_at),
            Turn::new().write(sandbox.project.join("second")).say("Done."),
        ]);
        let id = sandbox.ok(&["--bg", "--permission-mode", "acceptEdits", GOAL]);
        let row = sandbox.until_row(&id, |row| row["reason"] == "rate_limit");
        assert_eq!((wakes_at(&row), &row["usage"]["input_tokens"]), (resets_at, &json!(1000)), "{agent}");
        assert_eq!(sandbox.wait(&id, 0)["goal"]["turns"], 2);
        assert!(unix_time() >= resets_at && model.requests(Kind::Prompt).len() == 2);
    }
}

#[test]
fn a_judge_that_meets_a_spent_plan_waits_for_its_reset() {
    for agent in ["claude", "codex"] {
        let (model, resets_at) = (Model::saying("Done."), unix_time() + 3600);
        model.refuse_judge_until(Some(resets_at));
        let sandbox = on_a_plan(agent, &model);
        let id = sandbox.background("/goal it holds");
        let row = sandbox.until_row(&id, |row| row["status"] != "running");
        assert_eq!(
            (&row["reason"], &row["goal"]["state"]),
            (&json!("rate_limit"), &json!("active")),
            "{row}"
        );
        assert!((resets_at..=resets_at + 60).contains(&wakes_at(&row)), "{row}");
        model.refuse_judge_until(None);
        sandbox.ok(&["send", &id, "/goal resume"]);
        assert_eq!(sandbox.wait(&id, 0)["goal"]["turns"], 1);
    }
}

#[test]
fn windows_show_in_usage_the_header_and_the_status_line_and_the_reserve_is_kept_for_typing() {
    for agent in ["claude", "codex"] {
        let (model, resets_at) = (Model::saying("Answered."), unix_time() + 7200);
        model.report_plan(92, resets_at);
        let sandbox = on_a_plan(agent, &model);
        sandbox.settings("[fleet]\nquota_reserve = '10 %'");
        let terminal = sandbox.terminal(&["fleetsh", "a question"]);
        terminal
            .see_idle_after("Answered.")
            .enter("/goal --check true")
            .see("the plan's reserve")
            .see("5h 92%");
        model.play([Turn::new().say("Answered again.")]);
        assert_eq!(
            wakes_at(&sandbox.wait_for_reason(&sandbox.background("/loop 1h look"), "reserve")),
            resets_at
        );
        terminal.enter("another").see("Answered again.");
        assert_eq!(model.requests(Kind::Prompt).len(), 2);
        assert!(sandbox.rows().iter().all(|row| row["goal"]["turns"] != 1));
        assert_has(sandbox.ok(&["usage"]), "5h █████████░  92%  resets ");
        let plan = &sandbox.run(&["usage", "--json"]).json()["plans"][0];
        assert_eq!((&plan["agent"], &plan["windows"][0]["used_percent"]), (&json!(agent), &json!(92)));
        sandbox.terminal(&["fleetsh", "agents"]).see(&format!("{agent} 5h 92%"));
    }
}

#[test]
fn a_session_on_an_api_key_is_not_held_by_the_plans_reserve() {
    let model = Model::saying("Answered.");
    model.report_plan(95, unix_time() + 7200);
    let mut sandbox = on_a_plan("claude", &model);
    sandbox.settings("[fleet]\nquota_reserve = 10");
    sandbox.ok(&["-p", "a question"]);
    sandbox.use_agent("claude", &model);
    sandbox.headless("/goal --check true", 0);
}

#[test]
fn a_switch_never_loosens_the_mode_that_the_first_agent_had() {
    let (claude, codex) = (Model::saying("Noted."), Model::new([Turn::new().write("made").say("Made.")]));
    let mut sandbox = Sandbox::with_agent("claude", &claude);
    sandbox.use_agent("codex", &codex);
    let id = sandbox.background("remember kumquat");
    sandbox.wait(&id, 0);
    sandbox.ok(&["send", &id, "/switch Codex"]);
    sandbox.ok(&["send", &id, "make it"]);
    assert_has(&sandbox.wait(&id, 4)["detail"], "approve?");
    assert!(!sandbox.has("made"));
    assert_has(codex.last(Kind::Prompt), "kumquat");

    // And the other way round: Claude Code's own default is now the looser one.
    sandbox.write("../.claude/settings.json", r#"{"permissions": {"defaultMode": "acceptEdits"}}"#);
    sandbox.write(
        "../.codex/config.toml",
        &format!("sandbox_mode = 'read-only'\n{}", sandbox.read("../.codex/config.toml")),
    );
    codex.play([Turn::new().say("Noted.")]);
    claude.play([Turn::new().write(sandbox.project.join("made")).say("Made.")]);
    let id = sandbox.ok(&["--bg", "--agent", "codex", "hello"]);
    sandbox.wait(&id, 0);
    sandbox.ok(&["send", &id, "/switch claude"]);
    sandbox.ok(&["send", &id, "make it"]);
    assert_has(&sandbox.wait(&id, 4)["detail"], "approve? Write");
}

#[test]
fn a_fallback_that_could_not_keep_the_sessions_flags_is_refused_before_anything_starts() {
    let model = Model::saying("");
    let mut sandbox = Sandbox::with_agent("claude", &model);
    sandbox.use_agent("codex", &model);
    let cases: [(&[&str], &str); 4] = [
        (&["--fallback", "codex", "--max-budget-usd", "5"], "reports no cost"),
        (&["--fallback", "codex", "--settings", "{}"], "cannot honour --settings"),
        (&["--fallback", "gemini"], "not on PATH"),
        (&["--fallback", "nobody"], "no agent named"),
    ];
    for (flags, why) in cases {
        assert_has(sandbox.run(&[&["--bg"], flags, &[GOAL]].concat()).exits(2).err, why);
    }
    sandbox.settings("fallback = ['nobody']");
    assert_has(sandbox.run(&["--bg", GOAL]).exits(1).err, "`fallback` in the settings");
    assert_lacks(model.all_sent(), "halves");
}

#[test]
fn codex_with_no_credit_fails_at_once_and_a_headless_wait_says_so() {
    let model = Model::new([Turn::new().fail(429, "insufficient_quota")]);
    let sandbox = Sandbox::with_agent("codex", &model);
    assert_has(&sandbox.wait(&sandbox.background("hello"), 1)["detail"], "no credit");
    model.play([Turn::new().spend_plan(unix_time() + 7200)]);
    sandbox.sh("fleetsh -p hello > /dev/null 2> ../log &");
    until_true("it never said why", || sandbox.read("../log").contains("fleetsh: waiting 2h: rate limit"));
}
