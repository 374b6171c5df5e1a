//! An installed fleetsh, away from its checkout. `scripts/test-install` runs these.

use fleetsh_tests::{Model, Sandbox, Turn, assert_has, backlog::item, sandbox::setting};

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
fn both_ways_a_backlog_lands_and_the_plugin_shows_it() {
    let mut sandbox = Sandbox::with_list(&(item("one", "") + &item("two", "after: one")));
    sandbox.ok(&["backlog", "tasks.md", "--wait"]);
    assert_eq!(sandbox.made_on(sandbox.backlog()["branch"].as_str().unwrap()), "one two");
    sandbox.use_zellij();
    sandbox.open_zellij(24, 160).see("2/2");
}

#[test]
fn from_archive_the_man_page_and_completions_are_there() {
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
