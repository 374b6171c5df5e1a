//! Times of day, time zones and a machine that sleeps.

use fleetsh_tests::{Sandbox, assert_has, until_true};
use serde_json::Value;

fn utc_time(at: &Value) -> &str {
    at.as_str().map_or("", |at| &at[11..16])
}

#[test]
fn a_schedule_and_a_loop_take_their_time_in_words() {
    let mut sandbox = Sandbox::with_worker("true");
    sandbox.set("TZ", "Asia/Kolkata");
    let id = sandbox.background("/loop every weekday at 9am look");
    let task = &sandbox.row(&id)["loops"][0];
    assert_eq!((utc_time(&task["next_at"]), &task["line"]), ("03:30", &Value::from("look")));

    let terminal = sandbox.terminal(&["fleetsh"]);
    terminal.see_last("›").enter("/schedule every weekday at 9am look").see("Next runs");
    terminal.until("three times", |text| text.matches(" 09:00").count() == 3);
    terminal.enter("/schedule --name mail check the mail every night at 11").see(" 23:00");
    assert_has(sandbox.ok(&["schedule", "rm", "mail"]), "Removed");
    assert_eq!(sandbox.ok(&["schedule", "add", "Every Friday at 5:30 PM", "look"]).matches("Fri").count(), 3);
    assert_has(sandbox.run(&["schedule", "add", "every day at 9", "look"]).exits(2).err, "9am or 21:30");
}

#[test]
fn schedules_and_loops_follow_the_machine_into_another_time_zone() {
    let sandbox = Sandbox::with_worker("true");
    sandbox.sh("mkdir ../etc; cp -L /etc/passwd /etc/group ../etc; ln -s /usr/share/zoneinfo/Asia/Tokyo ../etc/localtime");
    let add = "fleetsh schedule add '0 9 * * *' look; fleetsh --bg --name it '/loop every morning look'";
    sandbox.write("../add", &format!("mount --bind ../etc /etc; unset TZ; {add}"));
    sandbox.sh("unshare --mount sh -e ../add");
    let are_at = |time: &str| {
        utc_time(&sandbox.run(&["schedule", "list", "--json"]).json()[0]["next_at"]) == time
            && utc_time(&sandbox.row("it")["loops"][0]["next_at"]) == time
    };
    assert!(are_at("00:00"));
    sandbox.sh("ln -sf /usr/share/zoneinfo/Asia/Kolkata ../etc/localtime");
    until_true("they stayed in Tokyo", || are_at("03:30"));
}

/// As in a sleep, the wall clock moves on and the monotonic one does not.
#[test]
fn a_night_with_the_lid_closed_is_not_a_goals_time() {
    let mut sandbox = Sandbox::with_worker("touch begun; until [ -e go ]; do sleep 0.02; done; touch done");
    sandbox.fake_the_clock();
    let id = sandbox.background("/goal --max-time 2h `test -e done` passes");
    sandbox.until_file("begun");
    sandbox.set_clock(8 * 3600);
    assert_has(sandbox.ok(&["send", &id, "/goal"]), "active");
    sandbox.write("go", "");
    assert_eq!(sandbox.wait(&id, 0)["goal"]["turns"], 1);
}
