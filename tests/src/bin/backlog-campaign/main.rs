//! The fault campaign for backlogs: `backlog-campaign [TASKS] [FAULTS] [SEED]`.
//!
//! The seed fixes the tasks and the order of the faults, though not the moment at which each strikes.

mod audit;
mod faults;
mod user;

use fleetsh_tests::{Sandbox, backlog::item, landing::KEEP_BOTH};
use std::process::ExitCode;

pub const JOBS: usize = 6;
pub const BRANCH: &str = "backlog/tasks";
/// What each call of the agent costs.
pub const CENTS: usize = 1;

/// It speaks Claude Code's protocol, and keeps its own record, so that fleetsh's word is not taken for it.
const AGENT: &str = r#"calls=0
while read -r line; do case $line in
  *'"role":"user"'*)
    echo '{"type":"system","subtype":"init","session_id":"s"}'
    echo '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t","name":"Bash","input":{}}]}}'
    name=$(echo "$line" | grep -o 'made/t[0-9]*' | head -1 | cut -d/ -f2)
    # A kill may hit only the subshell, which leaves no name. The next prompt has it again.
    [ -s "$SANDBOX/names/$FLEETSH_SESSION" ] || [ -z "$name" ] || echo "$name" > "$SANDBOX/names/$FLEETSH_SESSION"
    name=$(cat "$SANDBOX/names/$FLEETSH_SESSION")
    sleep 0.3; sh "$SANDBOX/tasks/$name" >&2 < /dev/null
    calls=$((calls + 1)); echo "$name" >> "$SANDBOX/calls"
    echo "{\"type\":\"result\",\"result\":\"Done $$ $calls\",\"total_cost_usd\":${calls}e-2}"
    echo '{"type":"system","subtype":"session_state_changed","state":"idle"}';;
  *get_usage*) echo "{\"type\":\"control_response\",\"response\":{\"request_id\":\"get_usage\",\"response\":{\"session\":{\"total_cost_usd\":${calls}e-2}}}}";;
  *) echo '{}';;
esac; done"#;

pub struct Task {
    pub name: String,
    pub parents: Vec<usize>,
    pub can_land: bool,
    /// It adds a line to a file that others add to as well.
    pub is_logged: bool,
}

/// One in twenty cannot be done, and one in ten conflicts with the like. The last outlasts the faults.
fn plan(sandbox: &Sandbox, count: usize, random: &mut fastrand::Rng) -> Vec<Task> {
    let (mut tasks, mut list) = (Vec::<Task>::new(), String::new());
    for number in 0..count {
        let (name, is_last) = (format!("t{number}"), number + 1 == count);
        let parents: Vec<usize> = (0..random.usize(..3))
            .filter(|_| number > 0 && !is_last)
            .map(|_| random.usize(..number))
            .collect();
        let (is_possible, is_logged) = (number % 20 != 13 || is_last, number % 10 == 4);
        let mut script: Vec<String> =
            parents.iter().map(|it| format!("test -e made/t{it} || echo {name} >> $SANDBOX/early")).collect();
        script.extend(is_last.then(|| "until [ -e $SANDBOX/calm ]; do sleep 0.1; done".to_owned()));
        script.extend(is_logged.then(|| format!("{KEEP_BOTH}; grep -qx {name} log || echo {name} >> log")));
        script.extend(is_possible.then(|| format!("mkdir -p made; touch made/{name}")));
        sandbox.write(&format!("../../tasks/{name}"), &script.join("\n"));
        let after: Vec<String> = parents.iter().map(|it| format!("after: t{it}")).collect();
        list += &item(&name, &after.join(", "))
            .replace("`test", if is_possible { "--max-turns 9999 `test" } else { "--max-turns 3 `test" });
        tasks.push(Task {
            name,
            can_land: is_possible && parents.iter().all(|it| tasks[*it].can_land),
            parents,
            is_logged,
        });
    }
    sandbox.write("tasks.md", &list);
    tasks
}

fn main() -> ExitCode {
    let number = |place: usize, default: usize| {
        std::env::args().nth(place).map_or(default, |word| word.parse().expect("a whole number"))
    };
    let (count, faults, seed) = (number(1, 200), number(2, 1000), number(3, 1));
    let (mut sandbox, mut random) = (Sandbox::under("/var/tmp"), fastrand::Rng::with_seed(seed as u64));
    let disk = sandbox.sh("findmnt -no FSTYPE -T .");
    assert_ne!(disk, "tmpfs", "/var/tmp must be on a disk");
    sandbox.sh("fleetsh trust; mkdir $SANDBOX/names; echo start > log");
    sandbox.program("agent", AGENT);
    sandbox.settings("agent = 'scripted'\n[agents.scripted]\ndriver = 'claude'\ncommand = ['agent']\n[checks]\ntest = 'grep -q start log'");
    let tasks = plan(&sandbox, count, &mut random);
    sandbox.commit();
    sandbox.sh("echo mine >> log; touch untracked");
    sandbox.fake_the_clock();

    let mut user = user::User::start(&sandbox);
    let struck = faults::strike(&sandbox, &mut user, &tasks, faults, &mut random);
    sandbox.write("../../calm", "");
    let problems = audit::settle_and_check(&sandbox, user, &tasks);
    println!("Seed {seed}: {count} tasks on {disk}, {faults} faults {struck:?}");
    problems.iter().for_each(|problem| println!("PROBLEM: {problem}"));
    println!("{} problems", problems.len());
    if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
