use crate::{
    beside, percentile,
    sessions::{CLAUDE, sandbox},
    under,
};
use chrono::DateTime;
use fleetsh_tests::{
    Model, Sandbox, Turn,
    model::{Kind, MET, NOT_MET},
};
use std::time::Duration;

/// Runs a goal that its judge passes at the last turn, in a small repository.
fn run_goal(program: &str, turn: &Turn, turns: usize) -> Model {
    let theirs = |ok: bool| {
        format!(
            r#"{{"parts": [{{"part": "work", "evidence": "seen", "met": {ok}}}], "ok": {ok}, "reason": "Judged."}}"#
        )
    };
    let (not_met, met) = if program == "claude" {
        (theirs(false), theirs(true))
    } else {
        (NOT_MET.to_owned(), MET.to_owned())
    };
    let model = Model::new([turn.clone()]).judging(&[vec![not_met.as_str(); turns - 1], vec![&met]].concat());
    let sandbox = sandbox(&model);
    sandbox.commit();
    sandbox.sh(&format!("{program} -p --permission-mode manual '/goal the work is finished'"));
    assert_eq!(model.requests(Kind::Prompt).len(), turns, "{program} took another number of turns");
    model
}

pub fn judge_input() {
    let turn = Turn::new().run("seq -f %099g 200").say("Working.");
    let megabytes = |program| {
        run_goal(program, &turn, 30).requests(Kind::Aside).iter().map(|request| request.bytes).sum::<usize>()
            as f64
            / 1e6
    };
    beside(
        "The judge's input over 30 turns of 20 KB",
        megabytes("fleetsh"),
        (CLAUDE, megabytes("claude")),
        0.1,
        "MB",
    );
}

/// For each turn, the milliseconds from its end to the first event of this kind after it.
fn after_turns(sandbox: &Sandbox, id: &str, kind: &str) -> Vec<f64> {
    let times = |kind| {
        sandbox
            .events(id, kind)
            .iter()
            .map(|event| DateTime::parse_from_rfc3339(event["at"].as_str().unwrap()).unwrap())
            .collect::<Vec<_>>()
    };
    let later = times(kind);
    times("turn_ended")
        .iter()
        .filter_map(|ended| {
            later.iter().find(|at| *at > ended).map(|at| (*at - ended).as_seconds_f64() * 1000.0)
        })
        .collect()
}

pub fn turn_gap() {
    let turn = Turn::new().run("true").pause(Duration::from_millis(1500)).say("Working.");
    let gap = |program| {
        let model = run_goal(program, &turn, 12);
        let (ends, starts) = (model.requests(Kind::ToolResult), model.requests(Kind::Prompt));
        percentile(
            ends.iter()
                .zip(&starts[1..])
                .map(|(end, start)| (start.received - end.answered).as_secs_f64() * 1000.0),
            0.5,
        )
    };
    beside(
        "A turn's end to the next turn's request, with an instant judge",
        gap("fleetsh"),
        (CLAUDE, gap("claude")),
        1.0,
        "ms",
    );

    // Outside a repository the guards run in the host, so the other processes are the check's shell and the checkpoints' git.
    let sandbox = Sandbox::trusted();
    let id = sandbox.background("/goal --run 'sleep 0.05; date +%N' --check false");
    sandbox.wait(&id, 3);
    under(
        "The host's own share: the same with no agent, judge or repository",
        percentile(after_turns(&sandbox, &id, "goal_turn"), 0.5),
        5.0,
        "ms",
    );
}

pub fn guards() {
    let sandbox = Sandbox::trusted();
    for number in 0..50_000 {
        sandbox.write(&format!("src/m{}/f{number}.py", number / 100), &format!("value = {number}\n"));
    }
    sandbox.write("tests/test_it.py", "def test_it():\n    assert it()\n");
    sandbox.sh("git init -q; git config gc.auto 0; sleep 1");
    sandbox.commit();
    let id = sandbox.background("/goal --max-turns 11 --protect src/m1 --run 'sleep 1; date +%N | tee -a src/m7/f700.py >> tests/test_it.py' --check false");
    sandbox.wait(&id, 3);
    under(
        "Guards, each turn, in a repository of 50,000 files",
        percentile(after_turns(&sandbox, &id, "check"), 0.5),
        200.0,
        "ms",
    );
}
