use crate::{Session, audit};
use fleetsh_tests::{Sandbox, processes::Process};
use nix::sys::signal::Signal;
use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    process::{Child, Stdio},
    thread::sleep,
    time::Duration,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillHost,
    KillHostAndParent,
    KillAgent,
    KillClient,
    Freeze,
    TearJournal,
    FillDisk,
    JumpClock,
}

const WEIGHTS: [(Fault, usize); 8] = [
    (Fault::KillHost, 25),
    (Fault::KillHostAndParent, 10),
    (Fault::KillAgent, 20),
    (Fault::KillClient, 15),
    (Fault::Freeze, 13),
    (Fault::TearJournal, 10),
    (Fault::FillDisk, 2),
    (Fault::JumpClock, 5),
];

/// Gives whether there was anything to strike.
fn signal(victims: &[Process], signal: Signal) -> bool {
    victims.iter().for_each(|victim| victim.signal(signal));
    !victims.is_empty()
}

fn kill_both(sandbox: &Sandbox, id: &str) -> bool {
    let found = signal(&sandbox.running(&format!("fleetsh supervise {id}")), Signal::SIGKILL);
    signal(&sandbox.running(&format!("fleetsh host {id}")), Signal::SIGKILL) || found
}

/// Leaves the first part of a record at the end, as a crash in the middle of a write would.
fn tear(sandbox: &Sandbox, id: &str, random: &mut fastrand::Rng) -> bool {
    kill_both(sandbox, id);
    let folder = sandbox.root.join("disk/fleetsh/sessions").join(id);
    let lock = fs::File::open(folder.join("lock")).unwrap();
    let is_alone = (0..50).any(|_| lock.try_lock().inspect_err(|_| sleep(Duration::from_millis(2))).is_ok());
    let journal = fs::read(folder.join("journal.jsonl")).unwrap();
    let Some(last) = journal
        .strip_suffix(b"\n")
        .and_then(|whole| whole.rsplit(|byte| *byte == b'\n').next())
        .filter(|_| is_alone)
    else {
        return false;
    };
    fs::File::options()
        .append(true)
        .open(folder.join("journal.jsonl"))
        .unwrap()
        .write_all(&last[..random.usize(1..last.len())])
        .is_ok()
}

fn fill_disk(sandbox: &Sandbox) -> bool {
    let path = sandbox.root.join("disk/filler");
    let (mut filler, block) = (fs::File::create(&path).unwrap(), vec![1; 1 << 20]);
    while filler.write_all(&block).is_ok() {}
    sleep(Duration::from_millis(300));
    fs::remove_file(path).is_ok()
}

/// Gives how often each fault struck, and what was seen to be wrong on the way.
pub fn strike(
    sandbox: &Sandbox,
    sessions: &mut [Session],
    faults: u64,
    seed: u64,
) -> (BTreeMap<Fault, u64>, Vec<String>) {
    let mut random = fastrand::Rng::with_seed(seed);
    let choices: Vec<Fault> = WEIGHTS.iter().flat_map(|(fault, weight)| vec![*fault; *weight]).collect();
    let (mut struck, mut problems) = (BTreeMap::new(), Vec::new());
    let (mut senders, mut frozen): (Vec<(usize, String, Child)>, Vec<Process>) = Default::default();
    for round in 0.. {
        if struck.values().sum::<u64>() == faults {
            break;
        }
        let (at, fault) = (random.usize(..sessions.len()), choices[random.usize(..choices.len())]);
        let (id, note) = (sessions[at].id.clone(), format!("note-{round}-end"));
        let mut sender =
            sandbox.command("fleetsh").args(["send", &id, &note]).stderr(Stdio::null()).spawn().unwrap();
        // The fault lands somewhere between the sender's start and its answer.
        sleep(Duration::from_micros(random.u64(..15_000)));
        let own = || {
            sandbox
                .processes()
                .into_iter()
                .filter(|process| process.environment.contains(&format!("FLEETSH_SESSION={id}")))
                .collect::<Vec<_>>()
        };
        let landed = match fault {
            Fault::KillHost => signal(&sandbox.running(&format!("fleetsh host {id}")), Signal::SIGKILL),
            Fault::KillHostAndParent => kill_both(sandbox, &id),
            Fault::KillAgent => signal(
                &own()
                    .into_iter()
                    .filter(|process| {
                        process.command.contains("bin/one-shot") || process.command.contains("bin/streaming")
                    })
                    .collect::<Vec<_>>(),
                Signal::SIGKILL,
            ),
            Fault::KillClient => sender.try_wait().unwrap().is_none() && sender.kill().is_ok(),
            Fault::Freeze => {
                let victims =
                    if random.bool() { own() } else { sandbox.running(&format!("fleetsh host {id}")) };
                frozen.extend(victims.clone());
                signal(&victims, Signal::SIGSTOP)
            }
            Fault::TearJournal => tear(sandbox, &id, &mut random),
            Fault::FillDisk => fill_disk(sandbox),
            Fault::JumpClock => {
                sandbox.set_clock(random.i64(-86_400..86_400));
                true
            }
        };
        *struck.entry(fault).or_default() += u64::from(landed);
        senders.push((at, note, sender));
        sleep(Duration::from_millis(60));
        if round % 20 == 19 {
            signal(&std::mem::take(&mut frozen), Signal::SIGCONT);
            problems.extend(audit::rows_with_nothing_behind_them(sandbox));
            audit::nurse(sandbox);
        }
    }
    signal(&frozen, Signal::SIGCONT);
    for (at, note, mut sender) in senders {
        sessions[at].notes.insert(note, sender.wait().unwrap().success());
    }
    (struck, problems)
}
