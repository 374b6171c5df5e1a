//! The fault campaign: `campaign [SESSIONS] [FAULTS] [SEED]`.
//!
//! The seed fixes which faults strike which sessions, though not the moment in their work.

mod audit;
mod faults;

use fleetsh_tests::{Sandbox, sandbox::Ran};
use std::{collections::BTreeMap, process::ExitCode};

/// Each keeps its own record of what it was told, so that fleetsh's word is not taken for it.
const ONE_SHOT: &str = r#"printf '%s\n' "$(echo "$1" | tr '\n' ' ')" >> heard-$FLEETSH_SESSION; sleep 0.4; echo "All tests pass. $$""#;
const STREAMING: &str = r#"while read -r line; do
  case $line in
    *'"role":"user"'*)
      printf '%s\n' "${line#*\"content\":\"}" >> heard-$FLEETSH_SESSION
      echo '{"type":"system","subtype":"init","session_id":"s"}'
      echo '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t","name":"Bash","input":{}}]}}'
      sleep 0.4
      echo '{"type":"result","result":"All tests pass."}'
      echo '{"type":"system","subtype":"session_state_changed","state":"idle"}';;
    *get_usage*) echo '{"type":"control_response","response":{"request_id":"get_usage"}}';;
    *) echo '{}';;
  esac
done"#;

pub struct Session {
    pub id: String,
    pub max_turns: u64,
    pub loop_times: usize,
    /// Its check passes once it has had this many of its goal's turns.
    pub met_after: u64,
    /// By their text: whether `send` said that each was stored.
    pub notes: BTreeMap<String, bool>,
}

fn start(sandbox: &Sandbox, number: usize, faults: u64) -> Session {
    let (max_turns, loop_times) = (6 + faults / 10, 3 + faults as usize / 50);
    let met_after = if number % 4 < 2 { max_turns * 2 / 3 } else { u64::MAX / 2 };
    let goal = format!(
        "/goal --max-turns {max_turns} --check 'test $(grep -c ^Task: heard-$FLEETSH_SESSION) -ge {met_after}' it is done"
    );
    let id = sandbox.ok(&["--bg", "--agent", ["one-shot", "streaming"][number % 2], &goal]);
    sandbox.ok(&["send", &id, &format!("/loop 4s --times {loop_times} --for forever tick")]);
    Session { id, max_turns, loop_times, met_after, notes: BTreeMap::new() }
}

fn main() -> ExitCode {
    let number = |place: usize, default: u64| {
        std::env::args().nth(place).map_or(default, |word| word.parse().expect("a whole number"))
    };
    let (count, faults, seed) = (number(1, 50), number(2, 1000), number(3, 1));
    let mut sandbox = Sandbox::with_worker("");
    let disk = sandbox.root.join("disk");
    sandbox.set("XDG_STATE_HOME", disk.display());
    sandbox.sh("mkdir $XDG_STATE_HOME; mount -t tmpfs -o size=256m none $XDG_STATE_HOME; fleetsh trust");
    sandbox.program("one-shot", ONE_SHOT);
    sandbox.program("streaming", STREAMING);
    sandbox.configure("[agents.one-shot]\ncommand = ['one-shot', '{prompt}']\n[agents.streaming]\ndriver = 'claude'\ncommand = ['streaming']");
    sandbox.fake_the_clock();

    let mut sessions: Vec<Session> =
        (0..count as usize).map(|number| start(&sandbox, number, faults)).collect();
    let (struck, mut problems) = faults::strike(&sandbox, &mut sessions, faults, seed);
    problems.extend(audit::settle_and_check(&sandbox, &sessions));
    println!("Seed {seed}: {count} sessions, {faults} faults {struck:?}");
    problems.iter().for_each(|problem| println!("PROBLEM: {problem}"));
    println!("{} problems", problems.len());
    Ran::of(sandbox.command("umount").arg("--lazy").arg(disk)).exits(0);
    if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
