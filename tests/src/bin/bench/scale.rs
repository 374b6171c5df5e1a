use crate::{beside, median_of, millis, percentile, under};
use chrono::{DateTime, Utc};
use fleetsh_tests::Sandbox;
use std::{fs, time::Duration};

pub fn ticks() {
    let sandbox = Sandbox::trusted();
    let ids: Vec<String> = (0..20).map(|_| sandbox.ok(&["--bg", "--exec", "true"])).collect();
    for (session, id) in ids.iter().enumerate() {
        for task in 0..5 {
            sandbox.ok(&["send", id, &format!("/loop 5s !date +%s%3N >> {session}-{task}")]);
            std::thread::sleep(Duration::from_millis(45));
        }
    }
    std::thread::sleep(Duration::from_secs(31));
    let watched_until = Utc::now().timestamp_millis();
    std::thread::sleep(Duration::from_secs(1));
    let loops: Vec<_> =
        sandbox.rows().iter().flat_map(|row| row["loops"].as_array().unwrap().clone()).collect();
    assert_eq!(loops.len(), 100);
    // A loop's nth run is for its nth tick, so one that was missed makes all after it late by a period.
    let lateness = loops.iter().flat_map(|task| {
        let name = task["line"].as_str().unwrap().rsplit(' ').next().unwrap();
        let session = &ids[name.split('-').next().unwrap().parse::<usize>().unwrap()];
        let notices = sandbox.events(session, "notice");
        let added =
            notices.iter().find(|it| it["text"].as_str().unwrap().contains(&format!(">> {name} "))).unwrap();
        let first_tick =
            DateTime::parse_from_rfc3339(added["at"].as_str().unwrap()).unwrap().timestamp_millis();
        let runs: Vec<i64> = sandbox.read(name).lines().map(|at| at.parse().unwrap()).collect();
        (first_tick..watched_until)
            .step_by(5000)
            .enumerate()
            .map(move |(number, tick)| runs.get(number).map_or(f64::INFINITY, |at| (at - tick) as f64))
    });
    under("100 loops: the latest tick, to its command running", percentile(lateness, 1.0), 50.0, "ms");
}

/// Finished goals, each a copy of one real session.
pub fn store_sessions(sandbox: &Sandbox, count: usize) {
    let id = sandbox.headless(
        "/goal --run 'echo A reply of an ordinary length, as an agent would give.' `true` passes",
        0,
    )["id"]
        .as_str()
        .unwrap()
        .to_owned();
    sandbox.until_gone("fleetsh host");
    let sessions = sandbox.state().join("sessions");
    for number in sandbox.rows().len()..count {
        let copy = format!("{number:08x}");
        fs::create_dir(sessions.join(&copy)).unwrap();
        for name in ["journal.jsonl", "status.json", "peek.json"] {
            let text = fs::read_to_string(sessions.join(&id).join(name)).unwrap();
            fs::write(
                sessions.join(&copy).join(name),
                text.replace(&id, &copy).replace("true-passes", &format!("job-{number}")),
            )
            .unwrap();
        }
    }
}

pub fn listing() {
    let sandbox = Sandbox::trusted();
    let [hundred, thousand] = [100, 1000].map(|count| {
        store_sessions(&sandbox, count);
        median_of(15, |_| millis(|| sandbox.ok(&["agents", "--json"])))
    });
    under("Listing 1,000 stored sessions", thousand, 50.0, "ms");
    beside("The same", thousand, ("100 sessions", hundred), 10.0, "ms");
}

/// A session whose journal holds this much, and how many turns it has had.
fn long_session(megabytes: u64) -> (Sandbox, String, u64) {
    let (sandbox, turns) = (Sandbox::trusted(), 20 + megabytes * 20);
    let id = sandbox
        .background(&format!("/goal --max-turns {turns} --run 'seq -f %099g 480; date +%N' --check false"));
    sandbox.wait(&id, 3);
    assert!(
        sandbox.state().join("sessions").join(&id).join("journal.jsonl").metadata().unwrap().len()
            >= megabytes * 1_000_000
    );
    (sandbox, id, turns)
}

fn costs((sandbox, id, turns): &mut (Sandbox, String, u64)) -> [f64; 3] {
    *turns += 5;
    let writing =
        millis(|| sandbox.run(&["-p", "-r", id, &format!("/goal resume --max-turns {turns}")]).exits(3));
    let logs = millis(|| {
        sandbox.command("fleetsh").args(["logs", id]).stdout(std::process::Stdio::null()).status().unwrap()
    });
    sandbox.until_gone("fleetsh");
    let opening = millis(|| {
        let terminal = sandbox.terminal(&["fleetsh", "attach", id]);
        terminal.see("Goal stopped at a limit");
        terminal
    });
    [writing / 5.0, logs / *turns as f64, opening]
}

pub fn transcript() {
    let mut sessions = [0, 10, 100].map(long_session);
    // The three take turns, so that the machine's mood is the same for all.
    let rounds: Vec<[[f64; 3]; 3]> = (0..15).map(|_| sessions.each_mut().map(costs)).collect();
    let [small, medium, large] = [0, 1, 2]
        .map(|size| [0, 1, 2].map(|cost| percentile(rounds.iter().map(|round| round[size][cost]), 0.5)));
    beside("A 100 MB session: writing, each turn", large[0], ("10 MB", medium[0]), 1.1, "ms");
    beside("A 100 MB session: `logs`, each turn", large[1], ("10 MB", medium[1]), 1.1, "ms");
    beside("A 100 MB session: attaching", large[2], ("a small one", small[2]), 1.1, "ms");
}

/// The two take turns to go first, and each starts with nothing waiting to be written.
pub fn worktree() {
    let sandbox = Sandbox::with_worker("true");
    for number in 0..20_000 {
        sandbox.write(
            &format!("src/m{}/f{number}.py", number / 100),
            &format!("value = {number}\n").repeat(100),
        );
    }
    sandbox.sh("git init -q; git config gc.auto 0; sleep 1");
    sandbox.commit();
    sandbox.sh("git gc -q; echo edited >> src/m1/f100.py; echo new > untracked");
    let timed = |script: &str| {
        sandbox.sh("sync");
        millis(|| sandbox.sh(script))
    };
    let (mut ours, mut gits) = (Vec::new(), Vec::new());
    for run in 0..14 {
        match run % 4 {
            0 | 3 => ours.push(timed("fleetsh -p --worktree hello")),
            _ => gits.push(timed(&format!("git worktree add -q ../plain-{run}"))),
        }
    }
    let peer = ("`git worktree add`", percentile(gits, 0.5));
    beside("A new worktree of 20,000 files, and an empty turn", percentile(ours, 0.5), peer, 1.0, "ms");
}
