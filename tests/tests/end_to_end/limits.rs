//! The fleet's own limits.

use fleetsh_tests::{Model, Sandbox, Turn, assert_has, model::Kind};

#[test]
fn max_running_queues_fairly_and_a_dead_holder_frees_its_slot() {
    let sandbox = Sandbox::with_worker(
        "mkdir held || touch overlapped; echo $FLEETSH_SESSION >> order; until [ -e go ]; do sleep 0.02; done; rmdir held",
    );
    sandbox.configure("[fleet]\nmax_running = 1");
    let ids = ["working", "a free slot", "a free slot"].map(|detail| {
        let id = sandbox.background("/goal --max-turns 2 --check false");
        sandbox.until_row(&id, |row| row["detail"] == detail);
        id
    });
    sandbox.write("go", "");
    ids.iter().for_each(|id| drop(sandbox.wait(id, 3)));
    assert_eq!(sandbox.read("order").lines().collect::<Vec<_>>(), [ids.clone(), ids].concat());
    assert!(!sandbox.has("overlapped"));

    let holder = sandbox.background("/goal --run 'sleep 8101' --check false");
    sandbox.until_row(&holder, |row| row["goal"]["turns"] == 1);
    let next = sandbox.background("hello");
    [format!("supervise {holder}"), format!("host {holder}")]
        .iter()
        .for_each(|name| sandbox.running(name)[0].signal(nix::sys::signal::Signal::SIGKILL));
    sandbox.wait(&next, 0);
}

#[test]
fn the_daily_budget_blocks_new_turns_in_every_session_until_it_is_raised() {
    let model = Model::saying("Done.");
    let sandbox = Sandbox::with_agent("claude", &model);
    sandbox.settings("[fleet]\ndaily_budget_usd = 0.005");
    let spender = sandbox.headless("/goal it is done", 0)["id"].as_str().unwrap().to_owned();
    sandbox.ok(&["rm", &spender]);
    let id = sandbox.background("hello");
    assert_has(&sandbox.wait(&id, 3)["detail"], "daily budget");
    assert_eq!(model.requests(Kind::Prompt).len(), 1);
    sandbox.settings("[fleet]\ndaily_budget_usd = 20");
    sandbox.until_row(&id, |row| row["detail"] == "replied");

    let usage = sandbox.run(&["usage", "--json"]).json();
    let cost = |usage: &serde_json::Value| usage["cost_usd"].as_f64().unwrap();
    assert!(
        cost(&usage["judges"]) > 0.0
            && cost(&usage["by_session"][&spender]) > cost(&usage["by_session"][&id])
    );
    assert_eq!(usage["by_agent"]["claude"], usage["total"]);
    ["By day", "By agent", "By session"].iter().for_each(|part| assert_has(sandbox.ok(&["usage"]), part));
}

#[test]
fn one_sessions_rate_limit_holds_back_the_others_on_that_agent() {
    let model = Model::new([Turn::new().fail(429, "Rate limit reached")]);
    let sandbox = Sandbox::with_agent("claude", &model);
    sandbox.settings("[agents.other]\ncommand = ['true']");
    let first = sandbox.background("one");
    let wakes_at = sandbox.until_row(&first, |row| row["wakes_at"].is_string())["wakes_at"].clone();
    let second = sandbox.row(&sandbox.background("two"));
    assert_eq!((&second["detail"], &second["wakes_at"]), (&"rate limit".into(), &wakes_at));
    sandbox.ok(&["-p", "--agent", "other", "three"]);
    assert_eq!(model.requests(Kind::Prompt).len(), 1);
}

#[test]
fn a_huge_file_of_settings_or_of_a_loop_is_refused_unread() {
    for (file, line, most) in [
        ("../.config/fleetsh/config.toml", "hello", "1 MiB"),
        (".fleetsh/config.toml", "hello", "1 MiB"),
        (".fleetsh/loop.md", "/loop 1h --times 1", "64 KiB"),
    ] {
        let sandbox = Sandbox::with_worker("true");
        sandbox.sh(&format!("mkdir .fleetsh; truncate -s 5G {file}"));
        let said = sandbox.sh(&format!("ulimit -v 2000000; fleetsh -p --trust '{line}' 2>&1 || true"));
        assert_has(said, &format!("larger than {most}"));
    }
}
