//! Work that happens later: a session's loops, reminders and watchers, and cron schedules.

pub mod command;
pub mod cron;
pub mod prompts;
pub mod recurrence;
pub mod remind;
mod spec;
mod task;
pub mod timetable;
mod timing;

pub use spec::{Cadence, Gate, TaskSpec};
pub use task::Task;

use crate::model::Span;

pub const MAX_TASKS: usize = 50;
pub const DEFAULT_LIFE: Span = Span::days(7);
/// For a loop that would not run twice in `DEFAULT_LIFE`.
const SLOW_LOOP_LIFE: Span = Span::days(90);
pub const SHORTEST_PACE: Span = Span::minutes(1);
pub const LONGEST_PACE: Span = Span::minutes(60);
/// The most of a gate's or a watcher's output that goes into a prompt.
pub const OUTPUT_BYTES: usize = 8000;
