//! Rows of format 1 gave their reason only in words.

use crate::{
    format::Row,
    model::{Reason, Status},
};

/// The start of each detail that has a reason of its own. The last of a status fits any words.
fn reasons(status: Status) -> &'static [(&'static str, Reason)] {
    use Reason::*;
    match status {
        Status::Running => &[
            ("working", Working),
            ("on its own screen", OwnScreen),
            ("interrupting", Interrupting),
            ("running ", TaskRun),
            ("preparing", Preparing),
            ("guards", Guards),
            ("check: ", Check),
            ("judging", Judging),
            ("Stop hook", StopHook),
            ("gate of ", Gate),
            ("drafting", Drafting),
            ("", Command),
        ],
        Status::Waiting => &[
            ("a free slot", Slot),
            ("rate limit", RateLimit),
            ("retrying", Retrying),
            ("the judge said", JudgeWait),
            ("background work", BackgroundWork),
            ("", Scheduled),
        ],
        Status::Blocked => &[
            ("approve? ", Request),
            ("question ", Request),
            ("the daily budget", DailyBudget),
            ("limit: ", SessionLimit),
            ("", NeedsPerson),
        ],
        Status::Failed => &[("", Failed)],
        Status::Done => &[
            ("achieved", Achieved),
            ("replied", Replied),
            ("exited", Exited),
            ("goal ", GoalCleared),
            ("nothing is scheduled", NothingScheduled),
            ("reminded", Reminded),
            ("", Idle),
        ],
        Status::Stopped => &[("interrupted", Interrupted), ("", Stopped)],
    }
}

pub fn complete_row(row: &mut Row) {
    let of_goal = match &row.goal {
        Some(goal) if row.status == Status::Blocked && row.detail == goal.state.name() => {
            goal.state.blocking_reason()
        }
        _ => None,
    };
    let of_words = reasons(row.status).iter().find(|(start, _)| row.detail.starts_with(start));
    row.reason = of_goal.or(of_words.map(|(_, reason)| *reason)).unwrap_or_default();
    row.has_agent = row.agent != "shell";
}
