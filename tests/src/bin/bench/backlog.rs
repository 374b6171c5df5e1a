use crate::{at_most, beside, millis};
use fleetsh_tests::{Sandbox, backlog::item};
use std::{process::Stdio, time::Duration};

const JOBS: usize = 8;
const TASK_SECONDS: usize = 2;
/// Of every ten tasks, the first five make a chain.
const CHAIN: usize = 5;

/// No order can beat the work shared out evenly, or the longest chain.
fn ideal(tasks: usize) -> f64 {
    (tasks.div_ceil(JOBS).max(CHAIN) * TASK_SECONDS) as f64
}

#[derive(Clone, Copy, PartialEq)]
enum Checks {
    /// Every later landing runs it too.
    OneEach,
    /// As when each task must pass the project's tests.
    OneForAll,
}

/// Gives the seconds, and the most worktrees.
fn run(tasks: usize, checks: Checks) -> (f64, usize) {
    let after = |number: usize| {
        if (1..CHAIN).contains(&(number % 10)) { format!("after: t{}", number - 1) } else { String::new() }
    };
    let line = |number: usize| match item(&format!("t{number}"), &after(number)) {
        line if checks == Checks::OneEach => line,
        line => line.replace("`test -e", "--run 'worker").replace("` passes", "' --check 'test -d made'"),
    };
    let sandbox = Sandbox::with_list(&(0..tasks).map(line).collect::<String>());
    sandbox.program(
        "worker",
        &format!(
            "sleep {TASK_SECONDS}; name=${{1#*made/}}; mkdir -p made; touch \"made/${{name%%[!a-z0-9]*}}\""
        ),
    );
    let mut most = 0;
    let time = millis(|| {
        let mut command = sandbox.command("fleetsh");
        command
            .args(["backlog", "tasks.md", "--wait", "--jobs", &JOBS.to_string()])
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        while child.try_wait().unwrap().is_none() {
            most = most.max(sandbox.worktree_count());
            std::thread::sleep(Duration::from_millis(10));
        }
    });
    assert_eq!(sandbox.made_on("backlog/tasks").split(' ').count(), tasks);
    (time / 1000.0, most)
}

pub fn pace() {
    let (time, worktrees) = run(100, Checks::OneEach);
    beside(
        "A backlog of 100 tasks of 2 s, with 8 jobs",
        time,
        ("The ideal for their graph", ideal(100)),
        1.25,
        "s",
    );
    at_most("The most worktrees that it holds", worktrees, JOBS + 4);
}

fn growth(measure: &str, checks: Checks) {
    beside(measure, run(1000, checks).0, ("100 tasks", run(100, checks).0), 10.0, "s");
}

pub fn growth_with_own_checks() {
    growth("A backlog of 1,000 such tasks, each with a check of its own", Checks::OneEach);
}

pub fn growth_with_one_check() {
    growth("The same, with one check for all", Checks::OneForAll);
}
