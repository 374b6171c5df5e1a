use crate::{
    BRANCH, Task,
    user::{User, checkout_of},
};
use fleetsh_tests::{Sandbox, patience};
use std::{
    fs,
    thread::sleep,
    time::{Duration, Instant},
};

fn check_task(
    task: &Task,
    tasks: &[Task],
    landings: &[&str],
    sessions: &[String],
    (made, log): (&str, &str),
) -> Vec<String> {
    let place = |task: &Task| landings.iter().position(|name| *name == task.name);
    let times = |names: &[&str]| names.iter().filter(|name| **name == task.name).count();
    let (wanted, sessions) =
        (usize::from(task.can_land), sessions.iter().filter(|name| **name == task.name).count());
    let rules = [
        (times(landings) == wanted, format!("landed {} times", times(landings))),
        (times(&made.split(' ').collect::<Vec<_>>()) == wanted, "has the wrong file".to_owned()),
        (
            times(&log.lines().collect::<Vec<_>>()) == wanted * usize::from(task.is_logged),
            "has the wrong lines in the log".to_owned(),
        ),
        (sessions <= 1, format!("had {sessions} sessions")),
        (
            !task.can_land || task.parents.iter().all(|parent| place(&tasks[*parent]) < place(task)),
            "landed before a parent".to_owned(),
        ),
    ];
    rules
        .into_iter()
        .filter(|(holds, _)| !holds)
        .map(|(_, problem)| format!("{} {problem}", task.name))
        .collect()
}

pub fn settle_and_check(sandbox: &Sandbox, mut user: User, tasks: &[Task]) -> Vec<String> {
    let (mut landed, mut since) = (serde_json::Value::Null, Instant::now());
    while !user.nurse() && since.elapsed() < patience() {
        let now = sandbox.backlog()["counts"]["landed"].clone();
        since = if std::mem::replace(&mut landed, now) == landed { since } else { Instant::now() };
        sleep(Duration::from_millis(200));
    }
    while !sandbox.processes().is_empty() && since.elapsed() < patience() {
        sleep(Duration::from_millis(100));
    }
    let mut problems = std::mem::take(&mut user.problems);
    for row in sandbox.rows().iter().filter(|row| row["status"] == "running") {
        let id = row["id"].as_str().unwrap();
        let (name, log) = (
            sandbox.read(&format!("../../names/{id}")),
            sandbox.sh(&format!("fleetsh logs {id} | tail -20")),
        );
        problems.push(format!("{} is still at work, on the task {name:?}:\n{log}", row["name"]));
    }
    problems.extend(sandbox.processes().iter().map(|process| format!("still running: {}", process.command)));
    problems.extend(
        sandbox.read("../../early").lines().map(|name| format!("{name} started without a parent's work")),
    );
    let trailers = sandbox
        .sh(&format!("git log --reverse --format='%(trailers:key=Fleetsh-Session,valueonly)' {BRANCH}"));
    let landings: Vec<&str> = trailers.lines().filter_map(|line| line.split(['(', ')']).nth(1)).collect();
    let sessions = fs::read_dir(sandbox.root.join("names")).unwrap().flatten();
    let sessions: Vec<String> =
        sessions.map(|entry| fs::read_to_string(entry.path()).unwrap().trim().to_owned()).collect();
    let (made, log) = (sandbox.made_on(BRANCH), sandbox.sh(&format!("git show {BRANCH}:log")));
    problems
        .extend(tasks.iter().flat_map(|task| check_task(task, tasks, &landings, &sessions, (&made, &log))));

    let (backlog, landable) = (sandbox.backlog(), tasks.iter().filter(|task| task.can_land).count());
    let (counts, worktrees) = (&backlog["counts"], sandbox.worktree_count());
    let branches = sandbox.sh("git branch --list 'fleetsh/*'").lines().count();
    let rules = [
        (counts["landed"] == landable, format!("{landable} can land, and it says {counts}")),
        (
            counts["blocked"] == worktrees && branches == worktrees,
            format!("{worktrees} worktrees and {branches} branches are left"),
        ),
        (checkout_of(sandbox) == user.checkout, "the user's checkout has changed".to_owned()),
        (
            sandbox.command("git").args(["fsck", "--no-dangling"]).output().unwrap().status.success(),
            "the repository is broken".to_owned(),
        ),
    ];
    problems.extend(rules.into_iter().filter(|(holds, _)| !holds).map(|(_, problem)| problem));
    if !problems.is_empty() {
        let summary = sandbox.run(&["backlog", "show"]).out;
        println!(
            "{}\n{}",
            &summary[summary.find("\nRunning").or(summary.find("Not landed")).unwrap_or(0)..],
            sandbox.runner_log()
        );
    }
    println!(
        "{counts}; {} calls finished and ${} counted; at most {} over a budget; the user {:?}",
        sandbox.read("../../calls").lines().count(),
        backlog["cost_usd"],
        user.most_over_budget,
        user.deeds
    );
    problems
}
