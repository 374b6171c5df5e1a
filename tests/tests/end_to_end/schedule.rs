use chrono::DateTime;
use fleetsh_tests::{
    Model, Sandbox, Turn, assert_has, assert_lacks,
    model::Kind,
    sandbox::{Ran, setting},
    terminal::*,
    until, until_true,
};
use serde_json::{Value, json};
use std::process::Stdio;

#[test]
fn a_run_that_falls_due_leaves_a_half_typed_line_intact_and_unsent() {
    let sandbox = Sandbox::with_worker("echo run $(grep -c ^-- $SANDBOX/prompts)");
    let terminal = sandbox.terminal(&["fleetsh", "/loop 1s --times 3 tick"]);
    terminal
        .see("run 1")
        .press("half a line")
        .press(&LEFT.repeat(4))
        .see("run 3")
        .see("ended after 3 runs")
        .see_last("› half a line");
    terminal.press("typed ").see_last("› half a typed line");
    assert_eq!(sandbox.prompts(), ["tick"; 3]);
}

#[test]
fn a_one_shot_fires_with_no_client_and_a_silent_agent() {
    let sandbox = Sandbox::with_worker("sleep 7601");
    sandbox.configure("[notify]\ncommand = 'echo $FLEETSH_MESSAGE >> notified'");
    let id = sandbox.background("work");
    sandbox.ok(&["send", &id, "in 1 second, remind me to stretch"]);
    until_true("no reminder", || sandbox.read("notified") == "Reminder: stretch\n");
    assert_eq!(sandbox.prompts(), ["work"]);
}

#[test]
fn a_loop_outlives_a_closed_terminal_a_crash_and_a_reboot() {
    let sandbox = Sandbox::trusted();
    sandbox.terminal(&["fleetsh", "--name", "it", "/loop 1s !echo >> ticks"]).see("loop a1");
    let another_tick = || {
        let ticks = sandbox.read("ticks").len();
        until_true("no tick", || sandbox.read("ticks").len() > ticks + 1);
    };
    another_tick();
    sandbox.kill_host(sandbox.row("it")["id"].as_str().unwrap());
    another_tick();
    sandbox.reboot();
    sandbox.ok(&["revive"]);
    another_tick();
    sandbox.terminal(&["fleetsh", "attach", "it"]).enter("/loop cancel a1").see("cancelled");
    assert_eq!(sandbox.row("it")["loops"], json!([]));
}

#[test]
fn esc_cancels_the_pending_wake_up() {
    let sandbox = Sandbox::trusted();
    sandbox
        .terminal(&["fleetsh", "/loop 1h !true"])
        .see("loop a1, in 59m")
        .press(ESC)
        .see("cancelled with Esc");
}

#[test]
fn gates_watchers_and_loop_files_feed_the_prompt() {
    let sandbox = Sandbox::with_worker("true");
    let id = sandbox.background("/loop 1s --times 1 --if 'cat ready' look");
    until_true("no skip", || !sandbox.ok(&["send", &id, "/loop list"]).contains("0 skips"));
    sandbox.sh("echo news > new; mv new ready");
    sandbox.wait(&id, 0);
    sandbox.headless("/watch echo one; echo two -- explain it", 0);
    sandbox.write(".claude/loop.md", "\u{feff}Water\r\nthe plants\r\n");
    sandbox.headless("/loop 1h --times 1", 0);
    let prompts = sandbox.prompts();
    assert_has(&prompts[0], "<output>\nnews\n</output>");
    assert_has(&prompts[1], "<output>\none\ntwo\n");
    assert_eq!(prompts[2..], ["Water\nthe plants"]);
}

#[test]
fn a_bad_interval_or_cron_field_gets_a_clear_error() {
    let sandbox = Sandbox::with_worker("true");
    for (arguments, cause) in [
        (&["-p", "/loop 0s x"][..], "from 1s to 31d"),
        (&["-p", "/loop 900d x"], "from 1s to 31d"),
        (&["schedule", "add", "0 25 * * *", "x"], "cron hour"),
    ] {
        assert_has(sandbox.run(arguments).exits(2).err, cause);
    }
}

#[test]
fn claude_runs_a_fixed_loop_paces_itself_and_cancels_a_task_through_mcp() {
    let model = Model::saying("All quiet.");
    let sandbox = Sandbox::with_agent("claude", &model);
    sandbox.headless("/loop 1s --times 3 check the deploy", 0);
    assert_eq!(model.requests(Kind::Prompt).len(), 3);
    ["CronCreate", "ScheduleWakeup"].iter().for_each(|own| assert_lacks(model.last(Kind::Prompt), own));

    model.play([Turn::new()
        .call("next_wakeup", json!({ "after": "20m", "reason": "CI is slow" }))
        .say("Waiting.")]);
    let id = sandbox.background("/loop watch CI");
    sandbox.until_row(&id, |row| row["status"] == "waiting");
    assert_has(sandbox.ok(&["logs", &id]), "a1 runs again in 20m: CI is slow");

    let watcher = json!({ "command": "echo hi", "prompt": "look" });
    model.play([Turn::new()
        .call("list_tasks", json!({}))
        .call("cancel_task", json!({ "id": "a1" }))
        .call("start_watcher", watcher)
        .say("Cancelled.")]);
    sandbox.ok(&["send", &id, "cancel the CI job"]);
    let row = sandbox.until_row(&id, |row| row["last_response"] == "Cancelled.");
    assert_eq!((&row["loops"], &row["detail"]), (&json!([]), &json!("approve? Watch: echo hi")));
    assert_has(model.last(Kind::ToolResult), "paced by the agent");
    sandbox.ok(&["deny", &id]);
    sandbox.wait(&id, 0);
}

fn schedules(sandbox: &Sandbox) -> Value {
    sandbox.run(&["schedule", "list", "--json"]).json()
}

#[test]
fn a_schedule_runs_a_goal_in_a_fresh_session_and_times_missed_in_a_reboot_merge() {
    let sandbox = Sandbox::with_worker("touch made");
    sandbox.commit();
    let added = sandbox.ok(&[
        "schedule",
        "add",
        "0 9 1 1 *",
        "/goal `test -e made` passes",
        "--name",
        "nightly",
        "--max-turns",
        "2",
    ]);
    assert_eq!(added.matches("-01-01 09:00").count(), 3);
    let row = sandbox.wait(&sandbox.ok(&["schedule", "run", "nightly"]), 0);
    assert!(row["goal"]["max_turns"] == 2 && row["checkout"].is_string() && !sandbox.has("made"));

    sandbox.reboot();
    sandbox.sh(r#"sed -i -E 's/"next_at":"[0-9]+/"next_at":"2001/' ~/.local/state/fleetsh/schedules/*.json"#);
    sandbox.ok(&["revive"]);
    let second = until(|| {
        schedules(&sandbox)[0]["runs"][1]["session"]
            .as_str()
            .map(str::to_owned)
            .ok_or("no second run".to_owned())
    });
    sandbox.until_row(&second, |row| row["detail"] == "achieved");
    assert!(
        DateTime::parse_from_rfc3339(schedules(&sandbox)[0]["next_at"].as_str().unwrap()).unwrap()
            > chrono::Utc::now()
    );
    assert_eq!(sandbox.ok(&["-p", "/schedule"]).matches("achieved").count(), 2);
    sandbox.ok(&["schedule", "rm", "nightly"]);
    sandbox.until_gone("fleetsh scheduler");
}

#[test]
fn runs_of_a_schedule_never_overlap() {
    let sandbox = Sandbox::trusted();
    let added = sandbox.ok(&["-p", "/schedule 0 9 1 1 * !sleep 7602"]);
    sandbox.ok(&["schedule", "run", &added[..8]]);
    assert_has(sandbox.run(&["schedule", "run", &added[..8]]).exits(1).err, "is not finished");
}

#[test]
fn service_install_writes_a_unit_whose_command_revives() {
    let sandbox = Sandbox::trusted();
    sandbox.program("systemctl", "echo \"$@\" > $SANDBOX/asked");
    let id = sandbox.background("/loop 1h !true");
    sandbox.ok(&["service", "install"]);
    assert_eq!(sandbox.read("../../asked"), "--user enable --now fleetsh.service\n");
    sandbox.reboot();
    let unit = sandbox.read("../.config/systemd/user/fleetsh.service");
    let _service = sandbox.terminal(&[
        "sh",
        "-c",
        unit.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap(),
    ]);
    sandbox.until_row(&id, |row| row["status"] == "waiting");
}

#[test]
fn cron_agrees_with_croniter() {
    let mut sandbox = Sandbox::trusted();
    sandbox.set("TZ", "Asia/Kolkata");
    let weekdays = [
        "0", "1", "2", "3", "4", "5", "6", "7", "1-5", "0-6", "5-7", "0,6", "SUN", "mon-fri", "fri-sun",
        "1-5/2",
    ]
    .map(|day| format!("30 9 * * {day}"));
    let times = ["0 0", "5,35 */6", "10-40/15 8-18", "59 23", "7/20 3"];
    let days = [
        "* * *",
        "1 * *",
        "31 * *",
        "29 2 *",
        "13 * 5",
        "1-7 * 1",
        "*/10 * *",
        "* jan,JUL 0",
        "15 */3 *",
        "1,15 6-8 sat,7",
    ];
    let mixed = times.iter().flat_map(|time| days.iter().map(move |day| format!("{time} {day}")));
    let all: Vec<String> = weekdays
        .into_iter()
        .chain(mixed)
        .chain(["@daily", "@weekly", "@monthly", "@yearly"].map(String::from))
        .collect();
    let reference = "import sys, datetime, croniter\n\
        for line in sys.argv[1:]:\n    times = croniter.croniter(line, datetime.datetime.now())\n    \
        print([times.get_next(datetime.datetime).strftime('%a %Y-%m-%d %H:%M') for _ in range(3)])";
    let expected = || {
        Ran::of(
            sandbox
                .command(setting("FLEETSH_TOOLS").join("python/bin/python"))
                .args(["-c", reference])
                .args(&all),
        )
        .exits(0)
        .out
        .replace('\'', "\"")
    };
    let before = expected();
    let ours: Vec<String> = all
        .iter()
        .map(|cron| {
            format!(
                "{:?}",
                sandbox
                    .ok(&["schedule", "add", cron, "!true"])
                    .lines()
                    .skip(2)
                    .map(str::trim)
                    .collect::<Vec<_>>()
            )
        })
        .collect();
    // A listed time may pass while this runs.
    for (((cron, ours), before), after) in all.iter().zip(&ours).zip(before.lines()).zip(expected().lines()) {
        assert!(ours == before || ours == after, "{cron}: {ours} is not {before}");
    }
}

#[test]
fn a_run_that_is_still_setting_up_its_worktree_is_not_overlapped() {
    let sandbox = Sandbox::with_worker("true");
    sandbox.commit();
    sandbox.configure(
        "[worktree]\nsetup = 'echo >> $SANDBOX/setups; until [ -e $SANDBOX/go ]; do sleep 0.02; done'",
    );
    sandbox.ok(&["schedule", "add", "0 9 1 1 *", "tidy up", "--name", "tidy"]);
    let start = || {
        sandbox
            .command("fleetsh")
            .args(["schedule", "run", "tidy"])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    let mut first = start();
    sandbox.until_file("../../setups");
    let mut second = start();
    until_true("the second neither ran nor ended", || {
        sandbox.read("../../setups").len() > 1 || second.try_wait().unwrap().is_some()
    });
    let list = sandbox.ok(&["schedule", "list"]);
    sandbox.write("../../go", "");
    assert_eq!((first.wait().unwrap().code(), second.wait().unwrap().code()), (Some(0), Some(1)));
    assert_eq!((sandbox.read("../../setups").len(), sandbox.rows().len()), (1, 1));
    assert_has(&list, " starting");
    assert_has(&list, "is not finished");
}
