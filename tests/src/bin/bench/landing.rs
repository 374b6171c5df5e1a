use crate::{at_most, beside, millis};
use fleetsh_tests::Sandbox;

const SESSIONS: usize = 16;

/// Achieved goals that each add a file, in a project whose check takes 2 s and fails on the file `bad`.
fn ready(bad: Option<usize>) -> (Sandbox, Vec<String>) {
    let sandbox = Sandbox::with_mender("touch file", "rm bad");
    sandbox.project_check("sleep 2; ! test -e bad");
    let names: Vec<String> = (0..SESSIONS).map(|number| format!("s{number}-")).collect();
    for (number, name) in names.iter().enumerate() {
        let more = if bad == Some(number) { "bad" } else { "" };
        sandbox.achieve(name, &format!("touch {name} {more}"), &format!("test -e {name}"));
    }
    (sandbox, names)
}

fn land(sandbox: &Sandbox, names: &[String]) {
    sandbox.ok(&["land"].into_iter().chain(names.iter().map(String::as_str)).collect::<Vec<_>>());
}

pub fn queue() {
    let (apart, names) = ready(None);
    let one_at_a_time = millis(|| names.chunks(1).for_each(|name| land(&apart, name))) / 1000.0;
    let (together, names) = ready(None);
    let at_once = millis(|| land(&together, &names)) / 1000.0;
    beside("Landing 16 sessions, with a 2 s check", at_once, ("One at a time", one_at_a_time), 0.2, "s");
    at_most("Runs of that check", together.check_runs().len(), 3);
    let with_bad = |bad| {
        let (sandbox, names) = ready(Some(bad));
        land(&sandbox, &names);
        sandbox.check_runs().len()
    };
    let runs = [0, 5, 15].map(with_bad).into_iter().max().unwrap();
    at_most(
        "Runs with one bad among them, until it is mended and all have landed; the worst of three places",
        runs,
        10,
    );
}
