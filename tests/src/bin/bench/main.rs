//! Measures fleetsh, Claude Code and tmux in one run, and prints the table in `docs/benchmarks.md`.
//! Arguments pick benchmarks by name.

mod backlog;
mod goals;
mod landing;
mod morning;
mod prompt;
mod scale;
mod screens;
mod sessions;

use std::time::Instant;

const BENCHMARKS: &[(&str, fn())] = &[
    ("start", sessions::first_prompt),
    ("echo", prompt::echo_while_streaming),
    ("files", prompt::file_menu),
    ("ten", sessions::ten_sessions),
    ("recovery", sessions::recovery),
    ("judge", goals::judge_input),
    ("gap", goals::turn_gap),
    ("guards", goals::guards),
    ("worktree", scale::worktree),
    ("landing", landing::queue),
    ("backlog", backlog::pace),
    ("night", backlog::growth_with_own_checks),
    ("suite", backlog::growth_with_one_check),
    ("ticks", scale::ticks),
    ("list", scale::listing),
    ("view", morning::view_cpu),
    ("review", morning::review),
    ("search", morning::search),
    ("checkpoint", morning::checkpoint),
    ("transcript", scale::transcript),
    ("pty", screens::pty),
    ("keys", screens::key_echo),
    ("zellij", screens::zellij),
    ("shells", screens::shells),
];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    println!("| Measure | fleetsh | Beside it | Target | Met |\n|---|---|---|---|---|");
    BENCHMARKS
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
        .for_each(|(_, run)| run());
}

fn figure(value: f64, unit: &str) -> String {
    format!("{value:.*} {unit}", if value < 1.0 { 2 } else { usize::from(value < 100.0) })
}

fn under(measure: &str, ours: f64, limit: f64, unit: &str) {
    println!(
        "| {measure} | {} | | under {limit} {unit} | {} |",
        figure(ours, unit),
        if ours < limit { "yes" } else { "**no**" }
    );
}

fn at_most(measure: &str, count: usize, limit: usize) {
    println!(
        "| {measure} | {count} | | at most {limit} | {} |",
        if count <= limit { "yes" } else { "**no**" }
    );
}

/// `share` is the most that ours may be of the other's figure.
fn beside(measure: &str, ours: f64, (other, theirs): (&str, f64), share: f64, unit: &str) {
    let met = if ours <= theirs * share { "yes" } else { "**no**" };
    println!(
        "| {measure} | {} | {other}: {} | at most {share}× | {met}, {:.3}× |",
        figure(ours, unit),
        figure(theirs, unit),
        ours / theirs
    );
}

fn millis<T>(work: impl FnOnce() -> T) -> f64 {
    let started = Instant::now();
    let kept = work();
    let elapsed = started.elapsed();
    drop(kept);
    elapsed.as_secs_f64() * 1000.0
}

fn percentile(samples: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut samples: Vec<f64> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() - 1) as f64 * share).round() as usize]
}

fn median_of(runs: usize, sample: impl FnMut(usize) -> f64) -> f64 {
    percentile((0..runs).map(sample), 0.5)
}
