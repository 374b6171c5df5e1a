//! A backlog at the prompt, in the view and in the plugin.

use fleetsh_tests::{
    Sandbox, Terminal,
    backlog::{UNTIL_GO, item},
    terminal::LEFT,
};

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::with_list(
        &[item("first", ""), item("slow", "after: first"), item("last", "after: slow")].concat(),
    );
    sandbox.before_task("slow", UNTIL_GO);
    sandbox
}

#[test]
fn a_backlog_is_one_row_with_a_bar_that_opens_into_its_tasks() {
    let sandbox = sandbox();
    let terminal = sandbox.terminal(&["fleetsh"]);
    terminal
        .see_last("›")
        .enter("/backlog tasks.md --jobs 2")
        .see("Backlog tasks: 3 tasks, 2 at a time")
        .see_last("›");
    terminal.press(LEFT).see("████▒▒▒▒···· 1/3").see("0 blocked · 1 running · 0 done").see_no("slow");
    terminal.press("\r").see("← tasks").see("after slow").see("▸  slow").press(LEFT).see_no("after slow");
    terminal.press("\x18").see("paused");
    sandbox.wait_for_reason("slow", "backlog");
    sandbox.write("../../go", "");
    terminal.press("\x19").see("████████████ 3/3").see("▸● tasks");
    Terminal::open(&sandbox, &["fleetsh", "agents"], 12, 36).see("all landed").see(" 3/3");
    terminal.press("\x1b[3~").see("Remove the backlog").press("y").see("No sessions yet");
}

#[test]
fn the_plugin_shows_the_same() {
    let mut sandbox = sandbox();
    sandbox.use_zellij();
    let terminal = sandbox.open_zellij(30, 140);
    terminal.see("/ for commands");
    sandbox.until_focus(|pane| pane.starts_with("terminal"));
    sandbox.ok(&["backlog", "tasks.md"]);
    terminal.see("████▒▒▒▒···· 1/3").press(LEFT);
    sandbox.until_focus(|pane| pane.starts_with("plugin"));
    terminal.see("▸  tasks").press("\r").see("after slow");
    sandbox.write("../../go", "");
    terminal.see(" 3/3").see("Done 3");
}
