//! Plays random histories of a user, agents and fleetsh on real repositories: `histories COUNT [FIRST_SEED]`.
//! With a count of 1 it prints each step.

mod checkout;
mod commands;
mod history;
mod landing;
mod people;
mod turns;

use history::History;
use std::{
    collections::BTreeMap,
    process::ExitCode,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

fn main() -> ExitCode {
    let number = |at: usize| std::env::args().nth(at).map(|word| word.parse::<u64>().expect("a number"));
    let (count, first) = (number(1).expect("how many histories"), number(2).unwrap_or(1));
    let (next, failures, tally) =
        (AtomicU64::new(first), AtomicU64::new(0), Mutex::new(BTreeMap::<String, u64>::new()));
    let template = history::template();
    let play = || {
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|seed| *seed < first + count)
        {
            let mut history = History::new(&template, seed);
            let result = history.play();
            if count == 1 {
                println!("{}", history.steps.join("\n"));
            }
            if let Err(problem) = result {
                failures.fetch_add(1, Ordering::Relaxed);
                println!("Seed {seed}: {problem}");
            }
            for outcome in history.outcomes {
                *tally.lock().unwrap().entry(outcome).or_default() += 1;
            }
            if (seed - first + 1).is_multiple_of(500) {
                eprintln!("{} played", seed - first + 1);
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..=std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(play);
        }
    });
    let failures = failures.into_inner();
    println!("{:?}\n{count} histories from seed {first}: {failures} failed", tally.into_inner().unwrap());
    ExitCode::from(u8::from(failures > 0))
}
