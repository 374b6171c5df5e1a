//! Answering the real agents' requests: once, for the session, or with a reason.

use fleetsh_tests::{
    Sandbox, assert_has, assert_lacks,
    model::{Kind, Model, Turn},
};

const COMMAND: &str = "sh count.sh";

fn counting(agent: &str, turns: impl IntoIterator<Item = Turn>) -> (Model, Sandbox) {
    let model = Model::new(turns);
    let sandbox = Sandbox::with_agent(agent, &model);
    sandbox.write("count.sh", "echo >> runs");
    sandbox.settings(&format!("agent = '{agent}'\npermission_mode = 'manual'"));
    (model, sandbox)
}

#[test]
fn always_shows_its_rule_holds_through_a_restart_and_writes_no_settings() {
    for (agent, rule) in [("claude", "always: Bash(sh count.sh"), ("codex", "always: Run(")] {
        let turns = [
            Turn::new().run(COMMAND).run(COMMAND).say("Twice."),
            Turn::new().run(COMMAND).run("sh other.sh").say("No."),
        ];
        let (_model, sandbox) = counting(agent, turns);
        let terminal = sandbox.terminal(&["fleetsh", "--name", "it", "count"]);
        terminal
            .see(rule)
            .see("a always")
            .enter("a")
            .see("approved for this session")
            .see_idle_after("Twice.");
        sandbox.ok(&["stop", "it"]);
        terminal.enter("again").see("other.sh").see("Allow it?");
        assert_eq!(sandbox.read("runs").len(), 3, "{agent}");
        assert_eq!(
            sandbox.sh("grep -rls count.sh .claude ../.claude/settings.json ../.codex/rules || true"),
            ""
        );
        terminal.enter("/clear").see("new conversation").enter("again").see("count.sh").see("Allow it?");
        assert_eq!(sandbox.read("runs").len(), 3, "{agent}");
    }
}

#[test]
fn a_denial_carries_its_reason_from_the_prompt_the_peek_and_the_command_line() {
    for (agent, place) in [
        ("claude", "prompt"),
        ("claude", "peek"),
        ("claude", "command"),
        ("codex", "prompt"),
        ("gemini", "command"),
    ] {
        let (model, sandbox) =
            counting(agent, [Turn::new().run(COMMAND).say("Very well."), Turn::new().say("Very well.")]);
        let id = sandbox.background("count");
        sandbox.until_row(&id, |row| row["status"] == "blocked");
        let terminal = sandbox.terminal(&if place == "peek" {
            vec!["fleetsh", "agents"]
        } else {
            vec!["fleetsh", "attach", &id]
        });
        match place {
            "prompt" => terminal.see("Allow it?").enter("n use kumquats").see("denied: use kumquats"),
            "peek" => terminal.see("1 blocked").press(" ").see("always:").press("\x12").enter("use kumquats"),
            _ => {
                sandbox.ok(&["deny", &id, "use", "kumquats"]);
                terminal.see("denied: use kumquats")
            }
        };
        sandbox.until_row(&id, |row| row["status"] == "done" && model.all_sent().contains("use kumquats"));
        let requests = [model.requests(Kind::Prompt), model.requests(Kind::ToolResult)].concat();
        let last = requests.iter().max_by_key(|request| request.received).unwrap();
        assert_eq!(last.body.to_string().matches("use kumquats").count(), 1, "{agent}");
        assert!(!sandbox.has("runs"));
        assert_lacks(terminal.text(), "The user denied");
    }
}

#[test]
fn always_works_from_the_peek_and_the_command_line() {
    for is_in_peek in [true, false] {
        let (_model, sandbox) = counting("claude", [Turn::new().run(COMMAND).run(COMMAND).say("Twice.")]);
        let (id, view) = (sandbox.background("count"), sandbox.terminal(&["fleetsh", "agents"]));
        view.see("1 blocked").press(" ").see("always: Bash(sh count.sh");
        if is_in_peek {
            view.press("\x16");
        } else {
            sandbox.ok(&["approve", &id, "--always"]);
        }
        view.see("Twice.");
        assert_eq!(sandbox.read("runs").len(), 2);
    }
}

#[test]
fn a_plan_is_drawn_sent_back_with_words_and_approved_into_a_mode() {
    let plan = |text: &str| format!("# Steps\n\n- **Write** {text}\n");
    let (model, sandbox) = counting("claude", [Turn::new().say("")]);
    model.play([Turn::new()
        .propose(&plan("a book"))
        .propose(&plan("a file"))
        .write(sandbox.project.join("file"))
        .say("Written.")]);
    let terminal = sandbox.terminal(&["fleetsh", "--permission-mode", "plan", "plan it"]);
    terminal
        .see("? Plan\n│ Steps\n│\n│ • Write a book\nGo ahead?")
        .enter("yes, but shorter")
        .see("sent back: yes, but shorter");
    terminal.see("• Write a file\nGo ahead?");
    assert_has(model.last(Kind::ToolResult), "yes, but shorter");
    terminal.enter("y acceptEdits").see_idle_after("Written.").see("· acceptEdits ·");
    assert_eq!(sandbox.read("file"), "written\n");
    assert_lacks(terminal.written(), "**");
}

#[test]
fn a_project_cannot_loosen_the_users_mode_or_bypass_permissions() {
    let (_model, sandbox) = counting("claude", [Turn::new().say("Hello.")]);
    let mode_with = |mode: &str| {
        sandbox.write(".fleetsh/config.toml", &format!("permission_mode = '{mode}'"));
        sandbox.run(&["-p", "--trust", "--output-format", "json", "hello"])
    };
    assert_eq!(
        [mode_with("auto"), mode_with("Plan")].map(|ran| ran.json()["mode"].clone()),
        ["manual", "plan"]
    );
    assert_has(mode_with("bypassPermissions").exits(1).err, "A project cannot bypass");
}
