//! What the real agents do, as the transcript shows it.

use fleetsh_tests::{
    Sandbox, assert_has, assert_lacks,
    model::{Model, Turn},
    terminal::Terminal,
};
use serde_json::json;

const REPLY: &str = "| File | Lines |\n|---|--:|\n| a.rs | 120 |\n\n```rust\nlet x = 1;\n```\nThat is all.";
const CTRL_O: &str = "\x0f";

fn start(sandbox: &Sandbox, flag: &str) -> Terminal {
    Terminal::open(sandbox, &["fleetsh", flag, "--name", "it", "work"], 60, 80)
}

#[test]
fn thoughts_output_tables_and_code_are_cells() {
    for agent in ["claude", "codex"] {
        let thought = "First I count. ".repeat(20) + "Kumquat.";
        let model = Model::new([Turn::new().run("seq 5000").run("true").think_and_say(&thought, REPLY)]);
        let sandbox = Sandbox::with_agent(agent, &model);
        let terminal = start(&sandbox, "--dangerously-skip-permissions");
        terminal
            .see_idle_after("That is all.")
            .see("  │ … 4997 lines before\n  │ 4998\n")
            .see("∴ First I count.")
            .see("(5 lines)");
        terminal.see(" File │ Lines\n──────┼───────\n a.rs │   120\n\n  let x = 1;");
        assert_has(terminal.written(), "\x1b[35mlet\x1b[0m");
        ["Kumquat", "no output"].iter().for_each(|hidden| assert_lacks(terminal.text(), hidden));

        terminal
            .press(CTRL_O)
            .see("Kumquat.")
            .press("/4500")
            .enter("")
            .see("match 1 of 1")
            .see("│ 4500\n")
            .press("q")
            .see_idle_after("That is all.");
        terminal
            .enter("/export")
            .see("Wrote it.md.")
            .enter("/export")
            .see("Wrote it-2.md.")
            .enter("/export it.md")
            .see("File exists");
        ["## You\n\n> work", REPLY, "Kumquat.", "4500"]
            .iter()
            .for_each(|part| assert_has(sandbox.read("it.md"), part));
    }
}

#[test]
fn an_edit_is_shown_once_with_the_lines_of_its_file_asked_about_or_not() {
    for agent in ["claude", "codex"] {
        for flag in ["--permission-mode=manual", "--permission-mode=acceptEdits"] {
            let model = Model::saying("");
            let sandbox = Sandbox::with_agent(agent, &model);
            sandbox.sh("seq -f 'row %03g' 200 > rows");
            let path = sandbox.project.join("rows");
            let turn = if agent == "claude" {
                Turn::new().call("Read", json!({ "file_path": path }))
            } else {
                Turn::new()
            };
            model.play([turn.edit(&path, "row 150", "kumquat").say("Edited.")]);
            let terminal = start(&sandbox, flag);
            if flag.ends_with("manual") {
                terminal.see("Allow it?").enter("y");
            }
            let text = terminal
                .see_idle_after("Edited.")
                .see("149  row 149\n")
                .see("150 -row 150\n")
                .see("150 +kumquat\n")
                .see("• Edit rows")
                .text();
            assert_eq!(text.matches("kumquat").count(), 1, "{text}");
            ["updated successfully", "row 001", "Success"]
                .iter()
                .for_each(|hidden| assert_lacks(&text, hidden));
        }
    }
}

#[test]
fn a_subagent_is_labelled_and_folded_and_the_task_list_is_one_cell() {
    let task = |subject: &str| json!({ "subject": subject, "description": subject });
    let turn = Turn::new().call("TaskCreate", task("Look")).call("TaskCreate", task("Mend"));
    let turn = turn.call("TaskUpdate", json!({ "taskId": "1", "status": "completed" }));
    let subagent = json!({ "description": "find callers", "prompt": "quince", "subagent_type": "Explore" });
    let model = Model::new([Turn::new().run("echo inner").say("Two callers.")]);
    model.route("\"work\"", [turn.call("Agent", subagent).say("Waiting."), Turn::new().say("Heard.")]);
    let mut sandbox = Sandbox::with_agent("claude", &model);
    sandbox.set("CLAUDE_CODE_ENABLE_TODO_TOOLS", 1);
    let terminal = start(&sandbox, "--dangerously-skip-permissions");
    terminal.see("• Tasks 1 of 2 done\n  ✓ Look\n  ☐ Mend\n• Agent Explore: find callers");
    terminal.see("• Report Explore: find callers, after 1 call\n  │ Two callers.").see_no("Esc interrupts");
    ["inner", "agentId", "created successfully"]
        .iter()
        .for_each(|hidden| assert_lacks(terminal.text(), hidden));
    terminal.press(CTRL_O).see("• [Explore: find calle…] Bash echo inner");
}

#[test]
fn compact_says_what_it_did_and_attaching_says_that_more_came_before() {
    for (agent, words) in
        [("claude", "Compacted the conversation from 1050 tokens"), ("codex", "Compacted the conversation.")]
    {
        let model = Model::saying("Hello.");
        let sandbox = Sandbox::with_agent(agent, &model);
        let terminal = start(&sandbox, "--permission-mode=manual");
        terminal.see_idle_after("Hello.").enter("/compact").see(words).see_no("Esc interrupts");
        assert_lacks(terminal.text(), "being continued");
        assert_lacks(sandbox.terminal(&["fleetsh", "attach", "it"]).see(words).text(), "More came before");
        (0..60).for_each(|_| drop(sandbox.ok(&["send", "it", "/rename it"])));
        Terminal::open(&sandbox, &["fleetsh", "attach", "it"], 90, 80)
            .see("More came before this. Ctrl-O")
            .press(CTRL_O)
            .see("› work");
    }
}
