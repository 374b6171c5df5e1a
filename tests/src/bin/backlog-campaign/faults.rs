use crate::{JOBS, Task, user::User};
use fleetsh_tests::{Sandbox, processes::Process};
use nix::sys::signal::Signal;
use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    process::Stdio,
    thread::sleep,
    time::{Duration, Instant},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillHost,
    KillHostAndParent,
    KillAgent,
    KillRunner,
    KillRunnerAndParent,
    KillQueue,
    Freeze,
    TearLog,
    GiveAgain,
    Pause,
    JumpClock,
    Reboot,
}

const WEIGHTS: [(Fault, usize); 12] = [
    (Fault::KillHost, 15),
    (Fault::KillHostAndParent, 12),
    (Fault::KillAgent, 10),
    (Fault::KillRunner, 12),
    (Fault::KillRunnerAndParent, 8),
    (Fault::KillQueue, 25),
    (Fault::Freeze, 8),
    (Fault::TearLog, 4),
    (Fault::GiveAgain, 4),
    (Fault::Pause, 1),
    (Fault::JumpClock, 3),
    (Fault::Reboot, 4),
];

/// Gives whether there was anything to strike.
fn signal(victims: impl IntoIterator<Item = Process>, signal: Signal) -> bool {
    victims.into_iter().inspect(|victim| victim.signal(signal)).count() > 0
}

fn tear_log(sandbox: &Sandbox) -> bool {
    let folder = fs::read_dir(sandbox.state().join("backlogs")).unwrap().flatten().next().unwrap().path();
    let log = fs::File::options().append(true).open(folder.join("log.jsonl"));
    log.and_then(|mut log| log.write_all(b"\n{\"v\":2,\"type\":\"landed\",\"sess")).is_ok()
}

/// The command is killed somewhere between its start and its answer.
fn give_again(sandbox: &Sandbox, random: &mut fastrand::Rng) -> bool {
    let mut command = sandbox.command("fleetsh");
    let mut child =
        command.args(["backlog", "tasks.md"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    sleep(Duration::from_millis(random.u64(..150)));
    child.kill().and(child.wait()).is_ok()
}

/// Gives how often each fault struck.
pub fn strike(
    sandbox: &Sandbox,
    user: &mut User,
    tasks: &[Task],
    faults: usize,
    random: &mut fastrand::Rng,
) -> BTreeMap<Fault, usize> {
    let choices: Vec<Fault> = WEIGHTS.iter().flat_map(|(fault, weight)| vec![*fault; *weight]).collect();
    let (mut struck, landable) = (BTreeMap::new(), tasks.iter().filter(|task| task.can_land).count());
    for round in 0.. {
        let so_far: usize = struck.values().sum();
        if so_far == faults {
            break;
        }
        // The faults keep pace with the work, so that they are spread over all of it.
        let (fault, since) = (choices[random.usize(..choices.len())], Instant::now());
        let is_ahead = || {
            so_far * landable / faults > sandbox.backlog()["counts"]["landed"].as_u64().unwrap() as usize + 2
        };
        while since.elapsed() < Duration::from_millis(400) && is_ahead() {
            sleep(Duration::from_millis(100));
        }
        sleep(Duration::from_millis(random.u64(..60)));
        let mut one_of = |command: &str| random.choice(sandbox.running(command));
        let has_struck = match fault {
            Fault::KillHost => signal(one_of("fleetsh host "), Signal::SIGKILL),
            Fault::KillHostAndParent => one_of("fleetsh host ").is_some_and(|host| {
                let id = host.command.split(' ').nth(2).unwrap();
                signal(
                    sandbox.running(&format!("fleetsh supervise {id}")).into_iter().chain([host.clone()]),
                    Signal::SIGKILL,
                )
            }),
            Fault::KillAgent => signal(one_of("bin/agent"), Signal::SIGKILL),
            Fault::KillRunner => signal(one_of("fleetsh run-backlog"), Signal::SIGKILL),
            Fault::KillRunnerAndParent => {
                signal(["supervise-backlog", "run-backlog"].into_iter().flat_map(one_of), Signal::SIGKILL)
            }
            Fault::KillQueue => signal(one_of("fleetsh run-queue"), Signal::SIGKILL),
            Fault::Freeze => one_of("bin/fleetsh ").is_some_and(|victim| {
                victim.signal(Signal::SIGSTOP);
                sleep(Duration::from_millis(300));
                signal([victim], Signal::SIGCONT)
            }),
            Fault::TearLog => tear_log(sandbox),
            Fault::GiveAgain => give_again(sandbox, random),
            Fault::Pause => sandbox.run(&["backlog", "pause"]).code == 0,
            Fault::JumpClock => {
                sandbox.set_clock(random.i64(-86_400..86_400));
                true
            }
            Fault::Reboot => {
                sandbox.reboot();
                true
            }
        };
        *struck.entry(fault).or_default() += usize::from(has_struck);
        user.processes_killed += match fault {
            Fault::Reboot => JOBS,
            Fault::KillHost | Fault::KillHostAndParent | Fault::KillAgent => usize::from(has_struck),
            _ => 0,
        };
        if round % 5 == 4 || fault == Fault::Reboot {
            user.nurse();
        }
    }
    struck
}
