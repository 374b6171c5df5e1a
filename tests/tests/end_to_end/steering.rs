//! Lines typed during a turn, with the real agents.

use fleetsh_tests::{
    Sandbox, assert_has, assert_lacks,
    model::{Kind, Model, Turn},
    terminal::{ESC, Terminal, UP},
};

/// The first step ends only when the test lets it.
const GATE: &str = "touch started; until [ -e go ]; do sleep 0.02; done";

fn in_first_step(agent: &str, later: impl IntoIterator<Item = Turn>) -> (Model, Sandbox, Terminal, String) {
    in_turn(agent, Turn::new().run(GATE).run("touch second").say("Not steered."), later)
}

/// Its next step never comes. Codex stops waiting for a command when it is steered, so its model is held instead.
fn in_endless_step(agent: &str, later: Turn) -> (Model, Sandbox, Terminal, String) {
    if agent != "codex" {
        return in_first_step(agent, [later]);
    }
    let begun = in_turn(agent, Turn::new().run("touch started").hang(), [later]);
    begun.0.until_paused(1);
    begun
}

fn in_turn(
    agent: &str,
    first: Turn,
    later: impl IntoIterator<Item = Turn>,
) -> (Model, Sandbox, Terminal, String) {
    let model = Model::new([first].into_iter().chain(later));
    let sandbox = Sandbox::with_agent(agent, &model);
    let terminal = sandbox.terminal(&["fleetsh", "--agent", agent, "--dangerously-skip-permissions", "work"]);
    sandbox.until_file("started");
    terminal.see("Esc interrupts");
    let id = sandbox.rows()[0]["id"].as_str().unwrap().to_owned();
    (model, sandbox, terminal, id)
}

/// The screen cannot tell this, since a line looks the same while it is being typed as once Codex has it.
fn until_codex_accepts(agent: &str, sandbox: &Sandbox, id: &str) {
    if agent == "codex" {
        fleetsh_tests::until_true("Codex to accept the line", || {
            sandbox.events(id, "prompt").iter().any(|event| event["text"] == "use kumquats")
        });
    }
}

/// Lets the first step end, and waits for the reply. Codex stops waiting for a command once it is steered, and replies
/// while that still runs. Were the command to end sooner, Codex might take its next step before it had the line.
fn finish(agent: &str, sandbox: &Sandbox, terminal: &Terminal, id: &str, reply: &str) {
    if agent == "codex" {
        terminal.see(reply);
    }
    sandbox.write("go", "");
    terminal.see(reply);
    sandbox.until_row(id, |row| row["status"] == "done");
}

/// How often the conversation that the model was last sent holds the word.
fn times_heard(model: &Model, word: &str) -> usize {
    let requests = [model.requests(Kind::Prompt), model.requests(Kind::ToolResult)].concat();
    requests.iter().max_by_key(|request| request.received).unwrap().body.to_string().matches(word).count()
}

#[test]
fn enter_steers_the_turn_and_tab_waits_for_the_next() {
    for (agent, shown) in [("claude", "↳ at its next step: use kumquats"), ("codex", "› use kumquats")] {
        let (model, sandbox, terminal, id) =
            in_first_step(agent, [Turn::new().say("Steered."), Turn::new().say("Next.")]);
        terminal.press("then plums\t").see("↳ queued: then plums").enter("use kumquats").see(shown);
        finish(agent, &sandbox, &terminal, &id, "Next.");
        assert_has(terminal.text().split("› then plums").next().unwrap(), "Steered.");
        assert!(!sandbox.has("second"), "{agent}");
        assert_eq!(
            (sandbox.events(&id, "turn_ended").len(), times_heard(&model, "kumquats")),
            (2, 1),
            "{agent}"
        );
    }
}

#[test]
fn send_now_steers_and_says_so_when_it_cannot() {
    for agent in ["claude", "codex", "gemini"] {
        let (_model, sandbox, terminal, id) = in_first_step(agent, [Turn::new().say("Heard.")]);
        let is_queued =
            sandbox.run(&["send", "--now", &id, "use kumquats"]).exits(0).err.contains("it is queued");
        terminal.see(if is_queued { "↳ queued: use kumquats" } else { "use kumquats" });
        finish(agent, &sandbox, &terminal, &id, "Heard.");
        assert_eq!([is_queued, sandbox.has("second")], [agent == "gemini"; 2], "{agent}");
    }
}

#[test]
fn a_line_that_comes_after_the_last_step_is_still_answered_once() {
    for agent in ["claude", "codex"] {
        let model = Model::new([
            Turn::new().pause(std::time::Duration::from_secs(2)).say("First."),
            Turn::new().say("Second."),
        ]);
        let sandbox = Sandbox::with_agent(agent, &model);
        let terminal = sandbox.terminal(&["fleetsh", "--agent", agent, "work"]);
        model.until_paused(1);
        terminal.enter("use kumquats").see_idle_after("Second.");
        assert_eq!((model.requests(Kind::Prompt).len(), times_heard(&model, "kumquats")), (2, 1), "{agent}");
    }
}

#[test]
fn up_takes_the_last_line_back_to_edit_and_the_agent_never_has_it() {
    for (agent, end) in [("claude", "\r"), ("codex", "\t")] {
        let (model, sandbox, terminal, id) = in_first_step(agent, [Turn::new().say("Later.")]);
        terminal
            .press(&format!("use kumquats{end}"))
            .see("↑ takes back")
            .press(UP)
            .see_last("› use kumquats")
            .see_no("↳");
        sandbox.kill_host(&id);
        sandbox.write("go", "");
        terminal.press("\x17plums\t");
        sandbox.until_row(&id, |row| row["status"] == "done" && model.all_sent().contains("use plums"));
        assert_lacks(model.all_sent(), "kumquats");
    }
}

#[test]
fn esc_runs_no_line_that_waits_and_gives_it_back() {
    for agent in ["claude", "codex"] {
        let (model, sandbox, terminal, id) = in_endless_step(agent, Turn::new().say("Again."));
        terminal.enter("use kumquats");
        until_codex_accepts(agent, &sandbox, &id);
        terminal.press("!touch ran\r").see("↳ queued: !touch ran").press(ESC);
        // Codex has accepted the line, but its own record shows that its model never had it.
        terminal.see("Interrupted.").see("Taken back: !touch ran").see("Taken back: use kumquats");
        sandbox.until_row(&id, |row| row["pending"] == false);
        terminal.see_last("› !touch ran").press("\x03").see_last("›").enter("go on").see_idle_after("Again.");
        assert_lacks(model.all_sent(), "kumquats");
        assert!(!sandbox.has("ran"));
    }
}

#[test]
fn a_steered_line_arrives_once_through_a_crash_before_or_after_the_model_has_it() {
    for (agent, has_it, victim) in [
        ("claude", false, "host"),
        ("claude", true, "host"),
        ("claude", false, "stream-json"),
        ("codex", false, "host"),
        ("codex", true, "host"),
    ] {
        let back = Turn::new().say("Back.");
        let (model, sandbox, terminal, id) = if has_it {
            in_first_step(agent, [Turn::new().hang(), back])
        } else {
            in_endless_step(agent, back)
        };
        terminal.enter("use kumquats").see(if agent == "claude" {
            "next step: use kumquats"
        } else {
            "› use kumquats\n"
        });
        until_codex_accepts(agent, &sandbox, &id);
        if has_it {
            sandbox.write("go", "");
            model.until_paused(1);
        }
        match victim {
            "host" => sandbox.kill_host(&id),
            _ => sandbox.running(victim)[0].signal(nix::sys::signal::Signal::SIGKILL),
        }
        terminal.see("cut off").see_idle_after("Back.").enter("and finally");
        sandbox.until_row(&id, |row| {
            row["status"] == "done" && model.last(Kind::Prompt).contains("and finally")
        });
        assert_eq!(times_heard(&model, "kumquats"), 1, "{agent} {has_it} {victim}\n{}", terminal.text());
        assert_has(terminal.text(), "› use kumquats");
    }
}
