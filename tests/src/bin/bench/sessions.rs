use crate::{beside, median_of, millis, under};
use fleetsh_tests::{
    Model, Sandbox, Turn,
    model::{Kind, MET, NOT_MET},
    processes::Process,
    until_true,
};
use nix::sys::signal::Signal;
use std::time::{Duration, Instant};

pub const CLAUDE: &str = "Claude Code";

pub fn sandbox(model: &Model) -> Sandbox {
    let sandbox = Sandbox::with_agent("claude", model);
    sandbox.write("../.claude/settings.json", r#"{"permissions": {"allow": ["Bash"]}}"#);
    sandbox
}

fn first_sight(sandbox: &Sandbox, argv: &[&str], text: &str) -> f64 {
    median_of(9, |_| {
        millis(|| {
            let terminal = sandbox.terminal(argv);
            terminal.see(text);
            terminal
        })
    })
}

pub fn first_prompt() {
    let model = Model::saying("Hello.");
    let sandbox = sandbox(&model);
    beside(
        "First prompt",
        first_sight(&sandbox, &["fleetsh"], "›"),
        (CLAUDE, first_sight(&sandbox, &["claude"], "❯")),
        0.04,
        "ms",
    );
}

fn mib(processes: &[Process]) -> f64 {
    processes.iter().map(Process::pss_kib).sum::<u64>() as f64 / 1024.0
}

/// Ten sessions that have each replied once. Gives the first frame, the listing and the memory.
fn ten_of(sandbox: &Sandbox, model: &Model, program: &str) -> [f64; 3] {
    let before = model.requests(Kind::Prompt).len();
    (0..10).for_each(|number| {
        drop(sandbox.sh(&format!("{program} --bg --permission-mode manual 'greet {number}'")))
    });
    until_true("they never replied", || model.requests(Kind::Prompt).len() == before + 10);
    std::thread::sleep(Duration::from_secs(10));
    let memory = mib(&sandbox.processes());
    let listing =
        median_of(9, |_| millis(|| sandbox.command(program).args(["agents", "--json"]).output().unwrap()));
    [first_sight(sandbox, &[program, "agents"], "Hello."), listing, memory]
}

pub fn ten_sessions() {
    let model = Model::saying("Hello.");
    let theirs = ten_of(&sandbox(&model), &model, "claude");
    let sandbox = sandbox(&model);
    sandbox.settings("sleep_after = '25s'");
    let ours = ten_of(&sandbox, &model, "fleetsh");
    beside("Ten sessions: the view's first frame", ours[0], (CLAUDE, theirs[0]), 0.1, "ms");
    beside("Ten sessions: `agents --json`", ours[1], (CLAUDE, theirs[1]), 0.1, "ms");
    beside("Ten sessions: PSS with agents awake", ours[2], (CLAUDE, theirs[2]), 0.75, "MiB");
    // With nothing pending they would exit, and cost nothing.
    sandbox
        .rows()
        .iter()
        .for_each(|row| drop(sandbox.ok(&["send", row["id"].as_str().unwrap(), "/remind 1h look"])));
    sandbox.until_gone("stream-json");
    let hosts = sandbox.processes();
    beside(
        "Ten sessions: PSS asleep, each with a timer",
        mib(&hosts),
        (&format!("{CLAUDE}, awake"), theirs[2]),
        0.05,
        "MiB",
    );
    under("One host and its parent: PSS", mib(&hosts) / 10.0, 4.0, "MiB");
    under("One idle host: CPU", cpu_percent(&hosts) / 10.0, 0.1, "%");
}

pub fn cpu_percent(processes: &[Process]) -> f64 {
    let used = || processes.iter().map(Process::cpu_seconds).sum::<f64>();
    let before = used();
    std::thread::sleep(Duration::from_secs(20));
    (used() - before) * 100.0 / 20.0
}

/// From SIGKILL of the process that runs a session to the model's next request from it. Claude
/// Code's session makes none, so its time is only until it lists a new process.
fn recovery_of(program: &str) -> f64 {
    let model = Model::new([Turn::new().run("sleep 28").say("Never."), Turn::new().say("Continued.")])
        .judging(&[NOT_MET, MET]);
    let sandbox = sandbox(&model);
    sandbox.sh(&format!("{program} --bg --permission-mode manual '/goal it is finished'"));
    until_true("the turn never began", || !sandbox.running("sleep 28").is_empty());
    std::thread::sleep(Duration::from_secs(2));
    let pid = || {
        serde_json::from_str::<serde_json::Value>(&sandbox.sh(&format!("{program} agents --json"))).unwrap()
            [0]["pid"]
            .clone()
    };
    let first = pid();
    let victim = sandbox.processes().into_iter().find(|process| first == process.pid).unwrap();
    let killed = Instant::now();
    victim.signal(Signal::SIGKILL);
    until_true(&format!("{program} never came back"), || match program {
        "claude" => pid().as_i64().is_some_and(|pid| pid != i64::from(victim.pid)),
        _ => model.requests(Kind::Prompt).len() > 1,
    });
    killed.elapsed().as_secs_f64() * 1000.0
}

pub fn recovery() {
    let ours = median_of(3, |_| recovery_of("fleetsh"));
    under("A killed host, to the model's next request", ours, 1000.0, "ms");
    beside("The same", ours, ("Claude Code, to a new process", recovery_of("claude")), 1.0, "ms");
}
