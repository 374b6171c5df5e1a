//! Models that fail, hang or are never reached, and turns that end badly.

use fleetsh_tests::{Model, Sandbox, Turn, assert_has, model::Kind};
use serde_json::json;

fn a_goal_outlasts_server_errors_and_a_dropped_stream(agent: &str) {
    let model = Model::saying("");
    let sandbox = Sandbox::with_agent(agent, &model);
    let mut troubles = vec![Turn::new().fail(500, "upstream is sad"), Turn::new().fail(529, "Overloaded")];
    // opencode takes a stream that just ends as a reason to call again, and reports nothing.
    troubles.extend((agent != "opencode").then(|| Turn::new().drop_stream()));
    model.play([troubles[0].clone()]);
    let id = sandbox.background("/goal --check true");
    for (index, trouble) in troubles.iter().enumerate() {
        if index > 0 {
            model.play([trouble.clone()]);
            sandbox.ok(&["send", &id, "/goal resume"]);
        }
        let waits = || {
            sandbox
                .events(&id, "notice")
                .iter()
                .filter(|it| it.to_string().contains("is unreachable"))
                .count()
        };
        let row = sandbox.until_row(&id, |row| waits() > index && row["reason"] == "outage");
        assert_eq!((&row["goal"]["state"], &row["goal"]["turns"]), (&json!("active"), &json!(0)));
    }
    model.play([Turn::new().say("Back.")]);
    sandbox.wait(&id, 0);
}

for_each_agent!(a_goal_outlasts_server_errors_and_a_dropped_stream);

#[test]
fn with_no_network_a_goal_waits() {
    // opencode is left out, since its own retries take over a minute.
    for agent in ["claude", "codex", "gemini"] {
        let mut model = Model::saying("");
        model.url = "http://127.0.0.1:9".to_owned();
        let sandbox = Sandbox::with_agent(agent, &model);
        let id = sandbox.ok(&[
            "--bg",
            "--model",
            if agent == "codex" { "gpt-5.5" } else { "flash" },
            "/goal --check true",
        ]);
        let row = sandbox.until_row(&id, |row| row["status"] != "running");
        assert_eq!((&row["status"], &row["goal"]["state"]), (&json!("waiting"), &json!("active")), "{row}");
    }
}

#[test]
fn a_hung_model_shows_as_silence_and_the_turn_is_started_again() {
    let model = Model::new([Turn::new().run("sleep 5").hang(), Turn::new().say("Back.")]);
    let sandbox = Sandbox::with_agent("claude", &model);
    sandbox.settings("silence_timeout = '4s'");
    let id = sandbox.background("do it");
    sandbox.until_row(&id, |row| row["detail"] == "silent for 2s");
    assert_eq!(sandbox.wait(&id, 0)["last_response"], "Back.");
    assert_eq!(sandbox.events(&id, "tool_ended")[0]["exit_code"], 0);
    assert_has(model.last(Kind::Prompt), "it said nothing for 4s");
}

#[test]
fn a_prompt_that_a_hook_blocks_fails_with_the_reason() {
    let hook = json!([{ "hooks": [{ "type": "command", "command": "echo no secrets here >&2; exit 2" }] }]);
    for (agent, event, reason) in
        [("claude", "UserPromptSubmit", "no secrets here"), ("gemini", "BeforeAgent", "hooks blocks it")]
    {
        let model = Model::saying("Unused.");
        let sandbox = Sandbox::with_agent(agent, &model);
        sandbox.write(&format!(".{agent}/settings.json"), &json!({ "hooks": { event: hook } }).to_string());
        assert_has(sandbox.run(&["-p", "hello"]).exits(1).err, reason);
        assert!(model.requests(Kind::Prompt).is_empty());
    }
}

/// An ACP agent that can load no conversation. It answers with its process id, and stops as its prompt says.
const FORGETFUL: &str = r#"
import json, os, sys
def send(**message): print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
for call in map(json.loads, sys.stdin):
    result = {"protocolVersion": 1, "agentCapabilities": {}, "sessionId": "one"}
    if call["method"] == "session/prompt":
        chunk = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": str(os.getpid())}}
        send(method="session/update", params={"sessionId": "one", "update": chunk})
        result = {"stopReason": call["params"]["prompt"][0]["text"]}
    send(id=call["id"], result=result)
"#;

fn forgetful() -> Sandbox {
    let sandbox = Sandbox::trusted();
    sandbox.write("agent.py", FORGETFUL);
    sandbox.settings(
        "agent = 'own'\nsleep_after = '1ms'\n[agents.own]\ndriver = 'acp'\ncommand = ['python3', 'agent.py']",
    );
    sandbox
}

#[test]
fn an_acp_turn_that_stops_at_a_limit_of_its_own_fails_with_the_reason() {
    let sandbox = forgetful();
    for reason in ["max_tokens", "max_turn_requests"] {
        assert_has(sandbox.run(&["-p", reason]).exits(1).err, reason);
    }
}

#[test]
fn an_acp_agent_that_cannot_load_a_conversation_keeps_its_process() {
    let sandbox = forgetful();
    let id = sandbox.background("end_turn");
    let first = sandbox.wait(&id, 0);
    sandbox.ok(&["send", &id, "!sleep 0.1"]);
    sandbox.ok(&["send", &id, "end_turn"]);
    assert_eq!(sandbox.wait(&id, 0)["last_response"], first["last_response"]);
}

#[test]
fn claude_with_managed_mcp_servers_starts_without_our_tools_and_still_judges() {
    let model = Model::saying("Done.");
    let sandbox = Sandbox::with_agent("claude", &model);
    // Only this program's own view of /etc has the administrator's file.
    sandbox.write("../etc/claude-code/managed-mcp.json", r#"{"mcpServers": {}}"#);
    let overlay = r#"mount -t overlay -o "lowerdir=$HOME/etc:/etc" managed /etc && exec "$0" "$@""#;
    sandbox.wrap_program("claude", &format!(r#"exec unshare --mount sh -c '{overlay}' "$real" "$@""#));
    let id = sandbox.background("/goal it holds");
    sandbox.wait(&id, 0);
    assert_has(&sandbox.events(&id, "notice")[0], "without fleetsh's scheduling tools");
}
