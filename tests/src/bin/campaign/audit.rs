use crate::Session;
use fleetsh_tests::Sandbox;
use serde_json::Value;
use std::{
    collections::BTreeMap,
    sync::Mutex,
    time::{Duration, Instant},
};

fn id_of(row: &Value) -> &str {
    row["id"].as_str().unwrap()
}

fn has_host(sandbox: &Sandbox, id: &str) -> bool {
    ["host", "supervise"].iter().any(|part| !sandbox.running(&format!("fleetsh {part} {id}")).is_empty())
}

pub fn rows_with_nothing_behind_them(sandbox: &Sandbox) -> Vec<String> {
    let is_at_work = |row: &Value| row["status"] == "running" || row["status"] == "waiting";
    // Looked at twice, since a host may finish between the listing and the look at its processes.
    let is_empty = |row: &&Value| {
        is_at_work(row)
            && !has_host(sandbox, id_of(row))
            && is_at_work(&sandbox.row(id_of(row)))
            && !has_host(sandbox, id_of(row))
    };
    sandbox
        .rows()
        .iter()
        .filter(is_empty)
        .map(|row| format!("{} is at work with no host", id_of(row)))
        .collect()
}

/// How often a user had to step in, by the state that needed it.
static RESUMED: Mutex<BTreeMap<String, u32>> = Mutex::new(BTreeMap::new());

/// Does what a user is told to do: revive, and resume what has stopped short. Gives whether all is at rest.
pub fn nurse(sandbox: &Sandbox) -> bool {
    sandbox.run(&["revive"]);
    let mut is_at_rest = true;
    for row in sandbox.rows() {
        let state = row["goal"]["state"].as_str().unwrap_or("corrupt");
        let has_work = row["queued"] != 0 || row["loops"] != serde_json::json!([]) || state == "active";
        let remedy = match state {
            "error" | "stalled" | "paused" => Some((format!("goal {state}"), "/goal resume")),
            _ if row["status"] == "failed" => Some(("session failed".to_owned(), "carry on")),
            _ => None,
        };
        if let Some((trouble, line)) = remedy
            && sandbox.run(&["send", id_of(&row), line]).code == 0
        {
            *RESUMED.lock().unwrap().entry(trouble).or_default() += 1;
        }
        is_at_rest &= !has_work
            && row["pending"] == false
            && row["status"] != "failed"
            && matches!(state, "achieved" | "limit");
    }
    is_at_rest
}

fn check(sandbox: &Sandbox, session: &Session) -> Vec<String> {
    let (heard, row) = (sandbox.read(&format!("heard-{}", session.id)), sandbox.row(&session.id));
    let fresh = |start: &str| heard.lines().filter(|line| line.starts_with(start)).count();
    let turns = fresh("Task:") as u64;
    let mut rules = vec![
        (
            turns <= session.max_turns && turns <= row["goal"]["turns"].as_u64().unwrap_or(0),
            format!("took {turns} turns"),
        ),
        (fresh("tick") <= session.loop_times, format!("ran its loop {} times", fresh("tick"))),
        (row["goal"]["state"] != "achieved" || turns >= session.met_after, "is falsely achieved".to_owned()),
        (
            row["goal"]["state"] == "achieved" || turns < session.met_after,
            "is met, and not achieved".to_owned(),
        ),
    ];
    for (note, was_acknowledged) in &session.notes {
        rules.push((fresh(note) <= 1, format!("was sent {note} twice")));
        rules.push((!was_acknowledged || heard.contains(note), format!("lost {note}")));
    }
    let journal =
        std::fs::read(sandbox.root.join("disk/fleetsh/sessions").join(&session.id).join("journal.jsonl"))
            .unwrap();
    let numbers: Option<Vec<u64>> = String::from_utf8_lossy(&journal)
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).ok()?["seq"].as_u64())
        .collect();
    rules.push((
        numbers.is_some_and(|numbers| numbers.is_sorted_by(|a, b| a < b)),
        "has a broken journal".to_owned(),
    ));
    rules
        .into_iter()
        .filter(|(holds, _)| !holds)
        .map(|(_, problem)| format!("{} {problem}", session.id))
        .collect()
}

pub fn settle_and_check(sandbox: &Sandbox, sessions: &[Session]) -> Vec<String> {
    let (started, mut problems) = (Instant::now(), Vec::new());
    while !nurse(sandbox) {
        if started.elapsed() > 5 * fleetsh_tests::patience() {
            problems.extend(
                sandbox
                    .rows()
                    .iter()
                    .filter(|row| row["exit_code"] != 0 && row["exit_code"] != 3)
                    .map(|row| format!("never came to rest: {row}")),
            );
            break;
        }
        std::thread::sleep(Duration::from_millis(500));
    }
    problems.extend(sessions.iter().flat_map(|session| check(sandbox, session)));
    // At rest, a session has at most its host, its parent and one waiting agent.
    for session in sessions {
        let own: Vec<_> = sandbox
            .processes()
            .into_iter()
            .filter(|it| it.environment.contains(&format!("FLEETSH_SESSION={}", session.id)))
            .collect();
        if own.len() > usize::from(has_host(sandbox, &session.id)) {
            problems.push(format!(
                "{} has orphans: {:?}",
                session.id,
                own.iter().map(|it| &it.command).collect::<Vec<_>>()
            ));
        }
    }
    let notes = || sessions.iter().flat_map(|session| session.notes.values());
    let ended = |state: &str| sandbox.rows().iter().filter(|row| row["goal"]["state"] == state).count();
    let cut_off: usize = sessions
        .iter()
        .map(|it| {
            sandbox
                .events(&it.id, "turn_ended")
                .iter()
                .filter(|event| event["end"]["cut_off"].is_string())
                .count()
        })
        .sum();
    println!(
        "{} lines sent and {} acknowledged; {cut_off} turns cut off; {} goals achieved and {} at their limit",
        notes().count(),
        notes().filter(|stored| **stored).count(),
        ended("achieved"),
        ended("limit")
    );
    println!("Resumed as a user would: {:?}", RESUMED.lock().unwrap());
    sessions.iter().for_each(|session| drop(sandbox.ok(&["stop", &session.id])));
    sandbox.until_gone("");
    problems
}
