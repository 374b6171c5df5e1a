//! Records what each real agent prints over one scripted session, for the drivers' tests.

use fleetsh_tests::{
    Model, Sandbox, Turn,
    model::{Tokens, unix_time},
};
use regex::Regex;
use serde_json::Value;
use std::{fs, path::PathBuf};

/// The vendors' catalogues and prose, which no driver reads and which change with every release.
const LEFT_OUT: &str = "commands availableCommands agents models slash_commands terminal_slash_commands tools skills plugins \
    configOptions modes authMethods capabilities available_output_styles permission_suggestions messaging_socket_path";

fn steady(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, _| !LEFT_OUT.split_whitespace().any(|it| it == name));
            let varies = |name: &str| {
                name == "pid"
                    || name == "timestamp"
                    || ["_ms", "_at", "Ms"].iter().any(|end| name.ends_with(end))
            };
            fields.retain(|name, _| !varies(name));
            fields.values_mut().for_each(steady);
        }
        Value::Array(items) => items.iter_mut().for_each(steady),
        _ => {}
    }
}

fn record(agent: &str) -> String {
    let model = Model::saying("").counting(Tokens { input: 1000, cached: 300, output: 50, thoughts: 20 });
    let mut sandbox = Sandbox::with_agent(agent, &model);
    sandbox.use_claude_plan();
    let resets_at = unix_time() + 7200;
    model.report_plan(42, resets_at);
    let program = if agent == "codex" { "codex-acp" } else { agent };
    let is_worker = r#"case "$0 $*" in *acp* | *stdio*) ;; *) exec "$real" "$@" ;; esac"#;
    sandbox.wrap_program(program, &format!("{is_worker}\n\"$real\" \"$@\" | tee -a \"$SANDBOX/stream\""));
    let turns = [
        Turn::new().run("echo out; exit 3").write(sandbox.project.join("file")).say("Done."),
        Turn::new().fail(500, "Internal server error"),
        Turn::new().fail(429, "Rate limit reached"),
        Turn::new().fail(401, "Invalid API key"),
        Turn::new().spend_plan(resets_at),
    ];
    let has_plans = matches!(agent, "claude" | "codex");
    for turn in turns.into_iter().take(if has_plans { 5 } else { 4 }) {
        model.play([turn]);
        // A rate limit that sessions share would hold back the next line.
        let _ = fs::remove_dir_all(sandbox.state().join("rate-limits"));
        let id = sandbox.ok(&["--bg", "--dangerously-skip-permissions", "go"]);
        sandbox.until_row(&id, |_| !sandbox.events(&id, "turn_ended").is_empty());
        sandbox.ok(&["stop", &id]);
    }
    // What differs from run to run, and its stand-in.
    let changes = [
        (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(ses|msg|prt)_\w{20,}", "ID"),
        (r"\b(initialize|get_usage|toolu|call|item|msg)[-_][0-9a-f]+\b", "$1-N"),
        (r"_\d{13}_", "_N_"),
        (r"(127\.0\.0\.1):\d+", "$1"),
        (r"\d{4}-\d\d-\d\dT[\d:.]+Z", "2000-01-01T00:00:00Z"),
        (&resets_at.to_string(), "946684800"),
        (r"(resets|try again at) [^.(\x22]*", "$1 SOME TIME"),
        (&sandbox.root.to_string_lossy()[1..].replace('/', "."), "sandbox"),
    ]
    .map(|(pattern, stand_in)| (Regex::new(pattern).unwrap(), stand_in));
    let line = |line: &str| {
        let mut message: Value = serde_json::from_str(line).unwrap();
        steady(&mut message);
        let change = |text: String, (pattern, stand_in): &(Regex, &str)| {
            pattern.replace_all(&text, *stand_in).into_owned()
        };
        changes.iter().fold(message.to_string(), change) + "\n"
    };
    // These come whenever a call on the side happens to end.
    let is_steady = |line: &&str| {
        !["available_commands_update", r#""session_info_update","title""#].iter().any(|it| line.contains(it))
    };
    sandbox.read("../../stream").lines().filter(is_steady).map(line).collect()
}

fn main() {
    let folder = PathBuf::from(std::env::args_os().nth(1).expect("give the folder to write to"));
    for agent in ["claude", "codex", "gemini", "opencode"] {
        fs::write(folder.join(format!("{agent}.jsonl")), record(agent)).unwrap();
    }
}
