//! An installed fleetsh, away from its checkout. `scripts/test-install` runs these.

use fleetsh_tests::{Model, Sandbox, Terminal, Turn, assert_has, sandbox::setting};

#[test]
fn both_ways_a_goal_is_achieved() {
    let model = Model::new([Turn::new().run("touch done").say("Done.")]);
    let sandbox = Sandbox::with_agent("claude", &model);
    assert_has(
        sandbox.ok(&["-p", "--permission-mode", "acceptEdits", "/goal `test -e done` passes and it is tidy"]),
        "Goal achieved",
    );
}

#[test]
fn from_archive_the_plugin_opens_and_the_man_page_and_completions_are_there() {
    let mut sandbox = Sandbox::with_worker("true");
    sandbox.use_zellij();
    sandbox.open_zellij(24, 100).see("No sessions yet");
    for file in [
        "man/man1/fleetsh.1",
        "bash-completion/completions/fleetsh",
        "zsh/site-functions/_fleetsh",
        "fish/vendor_completions.d/fleetsh.fish",
    ] {
        assert_has(
            std::fs::read_to_string(setting("FLEETSH_BINARY").with_file_name("../share").join(file)).unwrap(),
            "fleetsh",
        );
    }
}

#[test]
fn from_git_zellij_shows_the_plugin_or_else_the_native_view_and_how_to_get_the_plugin() {
    let mut sandbox = Sandbox::with_worker("true");
    sandbox.use_zellij();
    let terminal = Terminal::open(&sandbox, &["fleetsh", "zellij"], 24, 260);
    if sandbox.ok(&["doctor"]).contains("✓ plugin") {
        terminal.see("(y/n)").press("y").see("No sessions yet");
    } else {
        terminal.see("No sessions yet").see("rustup target add wasm32-wasip1");
    }
}
