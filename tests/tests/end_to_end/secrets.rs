//! The values of secret variables are used as typed, and never stored.

use fleetsh_tests::{Sandbox, assert_has, until_true};

const SECRETS: [(&str, &str); 4] = [
    ("DB_PASSWORD", "correct horse battery"),
    ("AWS_SECRET_ACCESS_KEY", "/K7MDENG/bPxRfiCYzq9"),
    ("MYSQL_PWD", "Tr0ub\"4dor\\and3more"),
    ("SIGNING_KEY", "MIIEvQIBADAN\nBgkqhkiG9w0B"),
];
/// A part of each, which no escaping changes.
const TRACES: &str = "horse.battery|bPxRfiCYzq9|and3more|inTheUrl|BgkqhkiG9w0B";

fn with_secrets(mut sandbox: Sandbox) -> Sandbox {
    for (name, value) in SECRETS {
        sandbox.set(name, value);
    }
    sandbox
}

#[track_caller]
fn assert_none_is_stored(sandbox: &Sandbox) {
    assert_eq!(sandbox.sh(&format!("grep -rliE '{TRACES}' ~/.local --exclude=tasks.md || true")), "");
}

#[test]
fn one_with_a_space_a_slash_a_quote_or_a_line_break_is_not_stored_and_a_path_is() {
    let mut sandbox = with_secrets(Sandbox::with_worker("env; echo \"$1\""));
    let file = sandbox.project.join("Key-1.pem");
    sandbox.set("SSH_KEY", file.display());
    sandbox.set("DATABASE_URL", "postgres://me:inTheUrl12345@db/app");
    let id = sandbox.background(&format!("use {}", SECRETS.map(|(_, value)| value).join(" and ")));
    sandbox.wait(&id, 0);
    sandbox.ok(&["-p", "-r", &id, "!env"]);
    assert_none_is_stored(&sandbox);
    assert_has(sandbox.ok(&["logs", &id]), &format!("SSH_KEY={}", file.display()));
}

#[test]
fn one_in_a_schedule_is_used_and_not_stored_and_a_run_without_it_says_so() {
    let sandbox = with_secrets(Sandbox::trusted());
    let (line, gate) =
        (format!("!echo '{}' > ran", SECRETS[0].1), format!("echo {} | tee gate", SECRETS[1].1));
    sandbox.ok(&["schedule", "add", "@yearly", &line, "--on-change", &gate, "--name", "it"]);
    sandbox.wait(&sandbox.ok(&["schedule", "run", "it"]), 0);
    assert_eq!([sandbox.read("ran").trim(), sandbox.read("gate").trim()], [SECRETS[0].1, SECRETS[1].1]);
    assert_none_is_stored(&sandbox);
    sandbox.reboot();
    assert_has(sandbox.sh("env -u DB_PASSWORD fleetsh schedule run it 2>&1 || true"), "value of DB_PASSWORD");
}

#[test]
fn one_in_a_backlogs_check_is_used_up_to_its_landing_and_not_stored() {
    let check = format!("test -e made/a && echo {} | rev >> $SANDBOX/checked", SECRETS[1].1);
    let sandbox = with_secrets(Sandbox::with_list(&format!("- [ ] `{check}` passes\n")));
    sandbox.ok(&["backlog", "tasks.md", "--onto", "main"]);
    sandbox.finish_backlog(0);
    assert_eq!(sandbox.sh("sort -u $SANDBOX/checked | rev"), SECRETS[1].1);
    assert_none_is_stored(&sandbox);
    assert_eq!(sandbox.sh(&format!("git log main | grep -cE '{TRACES}' || true")), "0");
}

#[test]
fn the_text_of_a_stand_in_stays_that_text() {
    let sandbox = with_secrets(Sandbox::trusted());
    let line = "!echo '[secret:DB_PASSWORD]' >> said";
    let id = sandbox.background(&format!("/loop 1s {line}"));
    sandbox.until_file("said");
    sandbox.kill_host(&id);
    let runs = sandbox.read("said").lines().count();
    until_true("no later run", || sandbox.read("said").lines().count() > runs + 1);
    sandbox.ok(&["schedule", "add", "@yearly", line, "--name", "it"]);
    sandbox.wait(&sandbox.ok(&["schedule", "run", "it"]), 0);
    assert_eq!(sandbox.sh("sort -u said"), "[secret:DB_PASSWORD]");
}

#[test]
fn the_text_of_a_stand_in_stays_that_text_in_a_check_that_is_run_for_a_landing() {
    let check = "test -e made/a && echo '[secret:DB_PASSWORD]' >> $SANDBOX/checked";
    let sandbox = with_secrets(Sandbox::with_list(&format!("- [ ] `{check}` passes\n")));
    sandbox.ok(&["backlog", "tasks.md", "--onto", "main"]);
    sandbox.finish_backlog(0);
    assert_eq!(sandbox.sh("cat $SANDBOX/checked"), "[secret:DB_PASSWORD]\n[secret:DB_PASSWORD]");
}
