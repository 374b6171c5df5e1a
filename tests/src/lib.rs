//! What the end-to-end tests, the benchmarks and the fault campaign share. None of it knows
//! fleetsh's insides: it runs the real binary, and reads what a user could read.

pub mod agents;
pub mod backlog;
mod clock;
pub mod conditions;
pub mod fixture;
pub mod forge;
pub mod landing;
pub mod model;
pub mod processes;
pub mod runners;
pub mod sandbox;
pub mod slow_start;
pub mod terminal;
pub mod zellij;

pub use model::{Model, Turn};
pub use sandbox::Sandbox;
pub use terminal::Terminal;

use std::time::{Duration, Instant};

/// Long enough for a slow machine. Only a failing test ever waits this long.
pub fn patience() -> Duration {
    Duration::from_secs(
        std::env::var("FLEETSH_PATIENCE").ok().and_then(|seconds| seconds.parse().ok()).unwrap_or(90),
    )
}

/// Waits for something that gives no signal of its own. `probe` says what it saw in the meantime.
#[track_caller]
pub fn until<T>(mut probe: impl FnMut() -> Result<T, String>) -> T {
    let started = Instant::now();
    loop {
        match probe() {
            Ok(value) => return value,
            Err(seen) => assert!(started.elapsed() < patience(), "gave up waiting: {seen}"),
        }
        std::thread::sleep(
            (started.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(100)),
        );
    }
}

#[track_caller]
pub fn until_true(what: &str, mut holds: impl FnMut() -> bool) {
    until(|| if holds() { Ok(()) } else { Err(what.to_owned()) });
}

#[track_caller]
pub fn assert_has(text: impl ToString, wanted: &str) {
    let text = text.to_string();
    assert!(text.contains(wanted), "expected `{wanted}` in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: impl ToString, unwanted: &str) {
    let text = text.to_string();
    assert!(!text.contains(unwanted), "did not expect `{unwanted}` in:\n{text}");
}
