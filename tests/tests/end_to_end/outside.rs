//! Sessions and conversations that the real agents have without fleetsh.

use fleetsh_tests::{Model, Sandbox, Turn, assert_has, assert_lacks, model::Kind};

#[test]
fn claude_codes_own_session_is_shown_and_never_controlled() {
    let model = Model::new([Turn::new().say("Hello."), Turn::new().run("touch made").say("Done.")]);
    let sandbox = Sandbox::with_agent("claude", &model);
    sandbox.wait(&sandbox.background("ours"), 0);
    let claude = sandbox.terminal(&["claude", "--name", "theirs", "make it"]);
    claude.see("touch made");
    let view = sandbox.terminal(&["fleetsh", "agents"]);
    view.see("1 blocked · 0 running · 1 done")
        .see("outside: permission prompt")
        .press("\x1b[H\x18")
        .see("only shows it");
    view.press("\r").see("goes on from a copy").enter("y").see("only shows it");

    let all = sandbox.run(&["agents", "--all", "--json"]).json();
    let own = sandbox.sh("claude agents --json");
    assert_eq!(
        (sandbox.rows().len(), all.as_array().unwrap().len(), all[1]["stands_for"].as_str()),
        (1, 2, Some("outside"))
    );
    assert_has(own, all[1]["id"].as_str().unwrap());
    assert!(!sandbox.has("made"));
    sandbox.running("--name theirs")[0].signal(nix::sys::signal::Signal::SIGKILL);
    view.see("0 blocked");
}

#[test]
fn a_past_conversation_is_taken_over_as_a_fork_and_given_a_goal() {
    for (agent, command, files) in [
        ("claude", "claude -p", "~/.claude/projects"),
        ("codex", "codex exec --skip-git-repo-check", "~/.codex/sessions"),
    ] {
        let model = Model::saying("Noted.");
        let sandbox = Sandbox::with_agent(agent, &model);
        sandbox.wait(&sandbox.background("ours alone"), 0);
        sandbox.sh(&format!("{command} 'remember kumquat'"));
        let file = sandbox.sh(&format!("grep -rl kumquat {files}"));
        let before = sandbox.read(&file);

        let terminal = sandbox.terminal(&["fleetsh", "-r"]);
        terminal.see(&format!("{agent}'s own")).see("remember kumquat");
        assert_eq!(terminal.text().matches("'s own").count(), 1, "{}", terminal.text());
        terminal
            .press("kumq")
            .see_no("ours")
            .press("\r")
            .see("goes on from a copy")
            .enter("/goal --check true")
            .see("Goal achieved");
        assert_has(model.last(Kind::Prompt), "remember kumquat");

        let id = &file[file.len() - 42..file.len() - 6];
        let row = sandbox
            .run(&["-r", id, "-p", "--permission-mode", "manual", "--output-format", "json", "go on"])
            .exits(0)
            .json();
        assert_eq!(row["usage"]["input_tokens"], 1000, "{agent}");
        assert_has(model.last(Kind::Prompt), "remember kumquat");
        assert_lacks(model.last(Kind::Prompt), "Nobody is watching");
        assert_eq!(sandbox.read(&file), before, "{agent}");
    }
}
