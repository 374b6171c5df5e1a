//! The manual's route from a phone, in a real browser. `scripts/test-phone` runs this.

use fleetsh_tests::{
    Model, Sandbox, Turn,
    sandbox::{Ran, setting},
    until_true,
};
use std::net::TcpStream;

#[test]
fn a_blocked_session_is_approved_from_a_phone_and_seen_achieved() {
    let model = Model::new([Turn::new().run("touch made").say("Made it.")]);
    let mut sandbox = Sandbox::with_agent("claude", &model);
    sandbox.use_zellij();
    sandbox.link_tool("node", &["node"]);
    sandbox.ok(&["--bg", "--name", "make-it", "/goal `test -e made` passes"]);
    sandbox.wait("make-it", 4);

    let created = sandbox.sh("zellij web --create-token");
    let token = created.split_whitespace().last().unwrap();
    let _server = sandbox.terminal(&["zellij", "web"]);
    until_true("zellij does not listen", || TcpStream::connect("127.0.0.1:8082").is_ok());
    let mut browser = sandbox.command("node");
    browser
        .env("NODE_PATH", setting("FLEETSH_TOOLS").join("playwright/lib/node_modules"))
        .arg(std::path::absolute("tests/phone.cjs").unwrap())
        .args([&sandbox.sh("command -v chromium"), "http://127.0.0.1:8082/phone", token])
        .arg(setting("FLEETSH_SCREENSHOTS"));
    Ran::of(&mut browser).exits(0);
    assert!(sandbox.has("made"));
    assert_eq!(sandbox.row("make-it")["goal"]["state"], "achieved");
}
