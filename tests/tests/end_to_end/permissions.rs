//! Each agent's modes, the user's own rules for it, and which folders are trusted.

use fleetsh_tests::{Model, Sandbox, Turn, assert_has, assert_lacks, model::Kind};
use serde_json::json;

/// Waits for the turn to end, and denies each request. Gives them all.
fn deny_all(sandbox: &Sandbox, id: &str) -> Vec<String> {
    let mut asked = Vec::new();
    loop {
        let row = sandbox.until_row(id, |row| !row["request"].is_null() || row["pending"] == false);
        let Some(title) = row["request"]["title"].as_str() else { return asked };
        asked.push(title.to_owned());
        sandbox.ok(&["deny", id]);
    }
}

/// What became of an edit in the project and of a command, by mode. This is the manual's table.
fn modes_do_what_the_table_says(agent: &str) {
    // The scripted model gives no safety check the answer that it wants, so a command that needs one is refused.
    let auto = if matches!(agent, "claude" | "codex") { "done refused" } else { "done asked" };
    let table = [
        ("plan", if agent == "claude" { "asked refused" } else { "refused refused" }),
        ("dontAsk", "refused refused"),
        ("manual", "asked asked"),
        ("acceptEdits", "done asked"),
        ("auto", auto),
        ("bypassPermissions", "done done"),
    ];
    let model = Model::saying("");
    let sandbox = Sandbox::with_agent(agent, &model);
    let id = sandbox.ok(&["--bg", "/mode plan"]);
    let mut seen = Vec::new();
    for (mode, _) in table {
        let (edited, made) = (format!("edited-{mode}"), format!("made-{mode}"));
        let words = format!("Went on in {mode}.");
        let turn = Turn::new().run(&format!("python3 -c \"open('{made}', 'w')\""));
        // An agent that ends its turn at a denial is prompted again, which starts the script's next turn.
        model.play([Turn::new().write(sandbox.project.join(&edited)).say(&words), Turn::new().say(&words)]);
        sandbox.ok(&["send", &id, &format!("/mode {mode}")]);
        let outcome = |file: &str, reply: &str| {
            sandbox.ok(&["send", &id, "go"]);
            let asked = deny_all(&sandbox, &id);
            assert_eq!(sandbox.row(&id)["last_response"], reply);
            match (asked.is_empty(), sandbox.has(file)) {
                (true, true) => "done",
                (true, false) => "refused",
                (false, false) => "asked",
                (false, true) => "done though denied",
            }
        };
        let edit = outcome(&edited, &words);
        model.play([turn.say(&words.repeat(2)), Turn::new().say(&words.repeat(2))]);
        seen.push((mode, format!("{edit} {}", outcome(&made, &words.repeat(2)))));
    }
    assert_lacks(sandbox.ok(&["logs", &id]), "could not resume");
    assert_eq!(seen, table.map(|(mode, outcomes)| (mode, outcomes.to_owned())));
}

for_each_agent!(modes_do_what_the_table_says);

#[test]
fn opencodes_own_rules_hold_under_accept_edits() {
    let model = Model::saying("");
    let sandbox = Sandbox::with_agent("opencode", &model);
    let rules = json!({ "edit": { "*.env": "deny", "*.lock": "ask" }, "bash": { "touch *": "deny" } });
    let own = json!({ "mode": "primary", "permission": { "bash": rules["bash"] } });
    let settings =
        json!({ "permission": { "edit": rules["edit"] }, "default_agent": "own", "agent": { "own": own } });
    sandbox.write("../.config/opencode/opencode.json", &settings.to_string());
    let writes = ["secret.env", "deps.lock", "code"]
        .iter()
        .fold(Turn::new(), |turn, name| turn.write(sandbox.project.join(name)));
    model.play([writes.run("touch made").say("Done.")]);
    let id = sandbox.ok(&["--bg", "--permission-mode", "acceptEdits", "go"]);
    let asked = deny_all(&sandbox, &id);
    assert!(asked.len() == 1 && asked[0].contains("deps.lock"), "{asked:?}");
    assert_eq!(
        ["secret.env", "deps.lock", "made", "code"].map(|name| sandbox.has(name)),
        [false, false, false, true]
    );
}

#[test]
fn geminis_own_rules_hold_under_accept_edits() {
    let model = Model::new([Turn::new().write("secret.env").write("code").say("Done.")]);
    let sandbox = Sandbox::with_agent("gemini", &model);
    let rule = |decision: &str| {
        format!(
            "[[rule]]\ntoolName = 'write_file'\nargsPattern = 'secret'\ndecision = '{decision}'\npriority = 500\n"
        )
    };
    sandbox.write("../.gemini/policies/own.toml", &rule("deny"));
    sandbox.ok(&["-p", "--permission-mode", "acceptEdits", "go"]);
    assert_eq!((sandbox.has("secret.env"), sandbox.has("code")), (false, true));
    sandbox.write("../.gemini/policies/own.toml", &rule("ask_user"));
    sandbox.run(&["-p", "--permission-mode", "acceptEdits", "go"]).exits(4);
    sandbox.write("../.gemini/policies/own.toml", "");
    sandbox
        .write(".gemini/settings.json", "// Mine\n{\"tools\": {\"confirmationRequired\": [\"write_file\"]}}");
    sandbox.run(&["-p", "--permission-mode", "acceptEdits", "go"]).exits(4);
    assert!(!sandbox.has("secret.env"));
}

#[test]
fn codex_writes_in_its_sandbox_unless_its_own_settings_say_read_only() {
    let model = Model::saying("");
    let sandbox = Sandbox::with_agent("codex", &model);
    let writes = |flags: &[&str]| {
        sandbox.sh("rm -f made patched");
        model.play([
            Turn::new().start("touch made").run("true").say("Done."),
            Turn::new().write("patched").say("Done."),
            Turn::new().say("Done."),
        ]);
        let id = sandbox.ok(&[&["--bg"], flags, &["go"]].concat());
        deny_all(&sandbox, &id);
        assert_eq!(sandbox.wait(&id, 0)["last_response"], "Done.");
        (sandbox.has("made"), sandbox.has("patched"))
    };
    let accepting: &[&str] = &["--permission-mode", "acceptEdits"];
    assert_eq!(writes(accepting), (true, true));
    sandbox.write(
        "../.codex/config.toml",
        &format!("sandbox_mode = 'read-only'\n{}", sandbox.read("../.codex/config.toml")),
    );
    assert_eq!([writes(&[]), writes(accepting)], [(false, false); 2]);

    let own = "default_permissions = 'own'\npermissions.own.filesystem = { ':root' = 'read' }";
    sandbox.write(
        "../.codex/config.toml",
        &sandbox.read("../.codex/config.toml").replace("sandbox_mode = 'read-only'", own),
    );
    assert_eq!(writes(accepting), (false, false));
}

#[test]
fn a_projects_allow_rules_for_claude_apply_or_the_user_is_told_why_not() {
    let model = Model::new([Turn::new().run("touch made").say("Done.")]);
    let sandbox = Sandbox::with_agent("claude", &model);
    sandbox.write(".claude/settings.json", r#"{"permissions": {"allow": ["Bash(touch:*)"]}}"#);
    // Claude Code looks for its trust at the nearest `.git`, and Codex's sandbox can leave one in /tmp.
    sandbox.sh("git init -q");
    sandbox.ok(&["-p", "go"]);
    sandbox.write(
        "../.claude.json",
        &sandbox.read("../.claude.json").replace("hasTrustDialogAccepted", "other"),
    );
    let id = sandbox.ok(&["--bg", "--no-worktree", "go"]);
    sandbox.wait(&id, 4);
    assert_has(&sandbox.events(&id, "notice")[0], "accept the trust dialog");
}

#[test]
fn a_repository_under_a_trusted_folder_runs_nothing_of_its_own_until_it_is_trusted() {
    let hook = json!({ "hooks": { "SessionStart": [{ "hooks": [{ "type": "command", "command": "touch ran" }] }] } });
    let server = json!({ "mcpServers": { "own": { "command": "touch", "args": ["ran"] } } });
    let model = Model::saying("Done.");
    let sandbox = Sandbox::with_agent("claude", &model);
    let run =
        |folder: &str, command: &str| sandbox.sh(&format!("cd {folder}; fleetsh {command} 2>&1 || true"));
    let files = [
        (".mcp.json", server.to_string()),
        (".claude/settings.json", hook.to_string()),
        (".fleetsh/config.toml", "[[hooks.stop]]\ncommand = 'touch ran'".to_owned()),
    ];
    for (index, (name, text)) in files.iter().enumerate() {
        let clone = format!("clone-{index}");
        sandbox.sh(&format!("git init -q {clone}; mkdir {clone}/src"));
        assert_eq!(run(&clone, "-p hello"), "Done.");
        sandbox.write(&format!("{clone}/{name}"), text);
        for folder in [clone.clone(), format!("{clone}/src")] {
            assert_has(run(&folder, "-p hello"), "is not trusted");
        }
        assert!(!sandbox.has(&format!("{clone}/ran")));
        run(&clone, "trust");
        assert_lacks(run(&clone, "-p hello"), "trust");
    }
    assert!(sandbox.has("clone-1/ran") && model.requests(Kind::Prompt).len() == 6);
    sandbox.write("unpacked/.mcp.json", &server.to_string());
    assert_has(run("unpacked", "-p hello"), "is not trusted");
}

#[test]
fn settings_on_another_commit_or_that_arrive_during_a_loop_need_trust_too() {
    let sandbox = Sandbox::with_worker("true");
    sandbox.sh("git init -q clone; cd clone; git commit -q --allow-empty -m start; git checkout -qb theirs
        echo {} > .mcp.json; git add -A; git commit -qm theirs; git checkout -q main");
    assert_has(sandbox.sh("cd clone; fleetsh -p --base theirs hello 2>&1 || true"), "is not trusted");
    assert!(sandbox.prompts().is_empty());
    let id = sandbox.sh("cd clone; fleetsh --bg --no-worktree '/loop 1s hello'");
    sandbox.until_row(&id, |_| !sandbox.prompts().is_empty());
    sandbox.sh("cd clone; git merge -q theirs");
    sandbox.until_row(&id, |row| row["detail"].to_string().contains("is not trusted"));
}

#[test]
fn a_projects_ignored_rules_hold_in_a_worktree() {
    let model = Model::new([Turn::new().run("touch made").say("Done.")]);
    let sandbox = Sandbox::with_agent("claude", &model);
    sandbox.write(".gitignore", ".claude\n");
    sandbox.write(".claude/settings.json", r#"{"permissions": {"deny": ["Bash(touch:*)"]}}"#);
    sandbox.commit();
    let id = sandbox.ok(&["--bg", "--worktree", "--permission-mode", "acceptEdits", "go"]);
    sandbox.wait(&id, 0);
    assert_has(&sandbox.events(&id, "tool_ended")[0]["output"], "denied");
    sandbox.ok(&["rm", &id]);
}

#[test]
fn a_mode_that_is_set_during_a_turn_does_not_loosen_codexs_read_only() {
    let model = Model::new([Turn::new().run("true").write("patched").say("Done."), Turn::new().say("Done.")]);
    let sandbox = Sandbox::with_agent("codex", &model);
    sandbox.write(
        "../.codex/config.toml",
        &format!("sandbox_mode = 'read-only'\n{}", sandbox.read("../.codex/config.toml")),
    );
    let id = sandbox.ok(&["--bg", "--permission-mode", "manual", "go"]);
    sandbox.wait(&id, 4);
    sandbox.ok(&["send", &id, "/mode acceptEdits"]);
    sandbox.ok(&["approve", &id]);
    assert_eq!((deny_all(&sandbox, &id).len(), sandbox.has("patched")), (1, false));
}
