//! Checkpoints of format 1, which held everything inline.

use crate::{
    format::{FormatError, checkpoint as v2, decode_whole},
    model::{CheckResult, GoalStatus, Rerun, Span, Status, TaskId, Time, Usage, Usd, Verdict},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Its `requests` are not read: a request dies with its agent, which asks again when its turn is continued.
#[derive(Serialize, Deserialize)]
struct Checkpoint {
    spec: v2::Spec,
    goal: Option<Goal>,
    tasks: Vec<Task>,
    usage: Usage,
    judge_usage: Usage,
    turns: u32,
    conversation: Option<String>,
    conversation_cost: Usd,
    inbox: Inbox,
    followups: Vec<v2::Work>,
    phase: Phase,
    outcome: Outcome,
    stopped: bool,
    rate_limit: Option<Hold>,
    context: String,
    last_response: String,
    streaks: Streaks,
    last_job: u64,
    tasks_made: u32,
    announced: (Status, Time),
}

#[derive(Serialize, Deserialize)]
struct Inbox {
    accepted: u64,
    taken: u64,
}

#[derive(Serialize, Deserialize)]
struct Hold {
    until: Time,
}

#[derive(Serialize, Deserialize)]
struct Streaks {
    cut_offs: u32,
    rate_limits: u32,
    hook_turns: u32,
}

#[derive(Serialize, Deserialize)]
struct Task {
    #[serde(flatten)]
    task: v2::Task,
    printed: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    Idle,
    Turn(Turn),
    Job { stage: Stage },
}

#[derive(Serialize, Deserialize)]
struct Turn {
    work: v2::Work,
    job: Option<u64>,
    give_up_at: Option<Time>,
    /// Its prompt is in the last `sent` record. The field is optional in format 1.
    #[serde(default, skip_serializing)]
    is_long: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stage {
    Prepare,
    Inspect,
    Check(usize),
    Judge {},
    Hook { index: usize, for_goal: bool },
    Gate { task: TaskId },
    Draft,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Nothing,
    Achieved,
    Replied,
    Exited,
    Interrupted,
    Ended(String),
    Limit(String),
    Failed(String),
}

#[derive(Serialize, Deserialize)]
struct Goal {
    terms: Terms,
    state: GoalStatus,
    turns: u32,
    usage: Usage,
    reason: Option<String>,
    results: Vec<CheckResult>,
    verdicts: Vec<Verdict>,
    findings: Findings,
    /// The field is optional in format 1.
    #[serde(default, skip_serializing)]
    review: Review,
    step: Step,
    feedback: Option<String>,
    progress: v2::Progress,
    earlier_time: Span,
    active_since: Option<Time>,
}

#[derive(Serialize, Deserialize)]
struct Terms {
    condition: String,
    checks: Vec<String>,
    protect: Vec<v2::Protect>,
    run: Option<String>,
    sign_off: Option<String>,
    limits: v2::Limits,
    needs_judge: bool,
}

#[derive(Serialize, Deserialize)]
struct Findings {
    changed: Vec<String>,
    violations: Vec<String>,
    suspicions: Vec<String>,
}

#[derive(Default, Deserialize)]
struct Review {
    accepted: Vec<String>,
    is_outdated: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Step {
    Prepare,
    Work { not_before: Option<Time> },
    Working,
    Evaluate,
}

/// Moves the watchers' output, which format 2 keeps apart, into `watched`.
pub fn migrate(
    stored: &Value,
    long_prompt: impl FnOnce() -> Result<String, FormatError>,
    watched: &mut v2::Watched,
) -> Result<v2::Checkpoint, FormatError> {
    let mut stored = stored.clone();
    if let Some(Value::Object(options)) = stored.pointer_mut("/spec/options") {
        options.extend(["fallback", "after"].map(|name| (name.to_owned(), Value::Array(Vec::new()))));
        options.insert("route".to_owned(), Value::Null);
    }
    let old: Checkpoint = decode_whole(&stored)?;
    let (mut turn, mut job, mut next_hook) = (None, None, None);
    match old.phase {
        Phase::Idle => {}
        Phase::Turn(Turn { work, job: Some(_), .. }) => job = Some(v2::Job::Command(work)),
        Phase::Turn(Turn { mut work, give_up_at, is_long, .. }) => {
            if is_long
                && let v2::Action::Prompt(request) | v2::Action::Continue { request, .. } = &mut work.action
            {
                *request = long_prompt()?;
            }
            turn = Some(v2::Turn { work, give_up_at, unsettled_tokens: 0 });
        }
        Phase::Job { stage } => {
            job = Some(match stage {
                Stage::Prepare => v2::Job::Snapshot,
                Stage::Hook { index, for_goal: false } => {
                    next_hook = Some(index);
                    v2::Job::StopHook
                }
                Stage::Inspect | Stage::Check(_) | Stage::Judge {} | Stage::Hook { .. } => v2::Job::Verify,
                Stage::Gate { task } => v2::Job::Gate(task),
                Stage::Draft => v2::Job::Draft,
            })
        }
    }
    let mut tasks = Vec::new();
    for Task { task, printed } in old.tasks {
        if !printed.is_empty() {
            watched.outputs.push(v2::WatchedOutput { task: task.id.clone(), runs: task.runs, text: printed });
        }
        tasks.push(task);
    }
    let (runs, followups) = old.followups.into_iter().partition(|work| work.origin.task().is_some());
    let has_piped_input = old.context.contains("<piped_input>");
    let (piped, commands) =
        if has_piped_input { (old.context, String::new()) } else { (String::new(), old.context) };
    let outcome = match old.outcome {
        Outcome::Nothing if !tasks.is_empty() => v2::Outcome::Scheduled,
        outcome => migrate_outcome(outcome),
    };
    let (status, since) = old.announced;
    Ok(v2::Checkpoint {
        spec: old.spec,
        lifecycle: v2::Lifecycle {
            stopped: old.stopped,
            outcome,
            cut_offs: old.streaks.cut_offs,
            status,
            since,
        },
        meter: v2::Meter { turns: old.turns, usage: old.usage, judge_usage: old.judge_usage },
        inbox: v2::Inbox {
            accepted: old.inbox.accepted,
            taken: old.inbox.taken,
            followups,
            piped,
            commands,
            steered: Vec::new(),
            goal_after: None,
        },
        agent: v2::Agent {
            conversation: old.conversation,
            cost: old.conversation_cost,
            turn,
            allowed: Vec::new(),
        },
        jobs: v2::Jobs { last: old.last_job, running: job },
        goal: old.goal.map(migrate_goal).transpose()?,
        timers: v2::Timers { made: old.tasks_made, tasks, runs },
        hooks: v2::Hooks { next: next_hook, turns: old.streaks.hook_turns },
        backoff: v2::Backoff {
            trouble: v2::Trouble::RateLimit,
            until: old.rate_limit.map(|hold| hold.until),
            in_a_row: old.streaks.rate_limits,
            waited: Span::ZERO,
        },
        failover: v2::Failover::default(),
        delivery: v2::Delivery::default(),
        last_response: old.last_response,
    })
}

fn migrate_outcome(old: Outcome) -> v2::Outcome {
    match old {
        Outcome::Nothing => v2::Outcome::Nothing,
        Outcome::Achieved => v2::Outcome::Achieved,
        Outcome::Replied => v2::Outcome::Replied,
        Outcome::Exited => v2::Outcome::Exited,
        Outcome::Interrupted => v2::Outcome::Interrupted,
        Outcome::Ended(how) if how == "reminded" => v2::Outcome::Reminded,
        Outcome::Ended(how) if how == "nothing is scheduled" => v2::Outcome::Scheduled,
        Outcome::Ended(_) => v2::Outcome::GoalEnded,
        Outcome::Limit(why) => v2::Outcome::Limit(why),
        Outcome::Failed(cause) => v2::Outcome::Failed(cause),
    }
}

fn migrate_goal(old: Goal) -> Result<v2::Goal, FormatError> {
    let stage = match old.step {
        Step::Prepare => v2::Stage::Preparing,
        Step::Work { not_before } => v2::Stage::Ready { not_before },
        Step::Working => v2::Stage::Working,
        Step::Evaluate => v2::Stage::Verifying,
    };
    let state = match old.state {
        GoalStatus::Active => {
            let no_clock = || FormatError::Corrupt("its active goal has no starting time".to_owned());
            v2::GoalState::Active { stage, since: old.active_since.ok_or_else(no_clock)? }
        }
        GoalStatus::Paused => v2::GoalState::Halted { stage, cause: v2::Halt::Paused },
        GoalStatus::Limit => v2::GoalState::Halted { stage, cause: v2::Halt::Limit },
        GoalStatus::Stalled => v2::GoalState::Halted { stage, cause: v2::Halt::Stalled },
        GoalStatus::Impossible => v2::GoalState::Halted { stage, cause: v2::Halt::Impossible },
        GoalStatus::Error => v2::GoalState::Halted { stage, cause: v2::Halt::Error },
        GoalStatus::Review => v2::GoalState::Review { outdated: old.review.is_outdated },
        GoalStatus::Achieved => v2::GoalState::Achieved,
        GoalStatus::Cleared => v2::GoalState::Cleared,
    };

    let suspicions = |texts: Vec<String>| {
        texts.into_iter().map(|text| v2::Suspicion { text, content: v2::UNKNOWN_CONTENT }).collect()
    };
    let check = |command| v2::Check { command, expect: v2::Expect::Success, times: 1 };
    Ok(v2::Goal {
        terms: v2::Terms {
            condition: old.terms.condition,
            checks: old.terms.checks.into_iter().map(check).collect(),
            protect: old.terms.protect,
            not_enforced: Vec::new(),
            run: old.terms.run,
            sign_off: old.terms.sign_off,
            limits: old.terms.limits,
            needs_judge: old.terms.needs_judge,
        },
        state,
        turns: old.turns,
        usage: old.usage,
        workers: Vec::new(),
        earlier_time: old.earlier_time,
        // One field held both why the work was sent back and why the goal had stopped.
        objection: old.reason.clone().filter(|reason| !reason.contains("/goal resume")),
        reason: old.reason,
        feedback: old.feedback,
        findings: v2::Findings {
            changed: old.findings.changed,
            violations: old.findings.violations,
            suspicions: suspicions(old.findings.suspicions),
        },
        rerun: Rerun::NotReached,
        results: old.results,
        verdicts: old.verdicts,
        precedent: v2::Precedent {
            accepted: suspicions(old.review.accepted),
            accepted_files: None,
            // Work that awaits a person is not given back to the agent.
            told_of_originals: old.state == GoalStatus::Review,
            told_of_protected: None,
        },
        progress: old.progress,
    })
}
