//! `/loop`, `/remind` and `/watch`, and the tools with which an agent does the same.
//!
//! An agent can schedule prompts. A command of its choosing runs only with the user's approval.

use super::control;
use crate::{
    command::{Line, Verb},
    format::wire::ToolCall,
    goal::command::GoalCommand,
    model::{Mode, Refusal, Request, RequestKind, Span},
    session::{Context, Outcome, Session},
    tasks::{
        Cadence, DEFAULT_LIFE, TaskSpec,
        command::{LoopCommand, check_interval, check_line, new_watcher, parse_watch},
    },
    text::{head, mention, one_line},
};

pub fn execute_loop(session: &mut Session, argument: &str, cx: &mut Context) -> Result<String, Refusal> {
    if let Some(reminder) = reminder_in(argument, cx) {
        return remind(session, &reminder, cx).map(|()| String::new());
    }
    match LoopCommand::parse(argument, cx.now)? {
        LoopCommand::CancelAll if !session.timers.is_empty() => session.timers.cancel_all(cx),
        LoopCommand::List | LoopCommand::CancelAll => return Ok(session.timers.describe(cx.now)),
        LoopCommand::Cancel(id) => session.timers.cancel(&id, cx)?,
        LoopCommand::Add(spec) => {
            add(session, spec, cx)?;
        }
    }
    Ok(String::new())
}

/// The argument of `/remind` that a plain line stands for, if it asks for a reminder.
pub fn reminder_in(line: &str, cx: &Context) -> Option<String> {
    crate::tasks::remind::in_plain_line(line).filter(|argument| cx.world.reminder(argument, cx.now).is_ok())
}

pub fn remind(session: &mut Session, argument: &str, cx: &mut Context) -> Result<(), Refusal> {
    let reworded = reminder_in(&format!("remind {argument}"), cx);
    let (at, text) = cx.world.reminder(reworded.as_deref().unwrap_or(argument), cx.now)?;
    check_line(text)?;
    let cadence =
        if matches!(Line::parse(text), Line::Prompt(_)) { Cadence::Reminder } else { Cadence::Once };
    add(session, TaskSpec::new(text, cadence, Some(at), None), cx).map(drop)
}

pub fn watch(session: &mut Session, argument: &str, cx: &mut Context) -> Result<(), Refusal> {
    add(session, parse_watch(argument, cx.now)?, cx).map(drop)
}

/// Refuses a line that could not run now. Gives the confirmation.
pub fn add(session: &mut Session, spec: TaskSpec, cx: &mut Context) -> Result<String, Refusal> {
    session.timers.check_room()?;
    match Line::parse(&spec.line) {
        Line::Empty => {
            cx.policy().require_agent()?;
            cx.world.loop_file().map_err(Refusal::cannot)?;
        }
        Line::Prompt(_) if spec.cadence != Cadence::Reminder => {
            cx.policy().require_agent()?;
        }
        Line::Slash(Verb::Goal, argument) => {
            GoalCommand::parse(argument, &*cx.world.project())?;
        }
        _ => {}
    }
    control::reactivate(session, cx);
    session.lifecycle.set_outcome(Outcome::Scheduled);
    Ok(session.timers.add(spec, cx))
}

pub fn call_tool(session: &mut Session, call: ToolCall, cx: &mut Context) -> Result<String, Refusal> {
    match call {
        ToolCall::ListTasks => Ok(session.timers.describe(cx.now)),
        ToolCall::CancelTask { id } => {
            session.timers.cancel(&id.trim().into(), cx).map(|()| format!("Cancelled {id}."))
        }
        ToolCall::CreateTask { prompt, every, after } => {
            create_task(session, &prompt, parse_span(every)?, parse_span(after)?, cx)
        }
        ToolCall::NextWakeup { after, reason } => {
            set_next_wakeup(session, parse_span(after)?, &head(&one_line(&reason), 300), cx)
        }
        ToolCall::StartWatcher { command, prompt } => propose_watcher(session, &command, &prompt, cx),
    }
}

fn parse_span(typed: Option<String>) -> Result<Option<Span>, Refusal> {
    typed.map(|typed| typed.parse()).transpose()
}

fn create_task(
    session: &mut Session,
    prompt: &str,
    every: Option<Span>,
    after: Option<Span>,
    cx: &mut Context,
) -> Result<String, Refusal> {
    let Line::Prompt(prompt) = Line::parse(prompt) else {
        return Err(Refusal::usage("The prompt must be plain words, not a command."));
    };
    check_line(prompt)?;
    let wait =
        after.or(every).ok_or_else(|| Refusal::usage("Give `every` for a loop, or `after` for one run."))?;
    [every, after].into_iter().flatten().try_for_each(check_interval)?;
    // A task that a run makes expires with that run's own task. Otherwise a chain of them would never end.
    let parent = session.running_task().and_then(|id| session.timers.get(&id));
    let expires = parent.map_or(Some(cx.now + DEFAULT_LIFE), |task| task.spec().expires);
    if expires.is_some_and(|at| cx.now + wait >= at) {
        return Err(Refusal::cannot(
            "That is after the task would expire. The user can schedule it with /remind or /schedule.",
        ));
    }
    let cadence = every.map_or(Cadence::Once, Cadence::Every);
    add(session, TaskSpec::new(&mention::mark(prompt), cadence, Some(cx.now + wait), expires), cx)
}

fn set_next_wakeup(
    session: &mut Session,
    after: Option<Span>,
    reason: &str,
    cx: &mut Context,
) -> Result<String, Refusal> {
    let is_paced =
        |id: &_| session.timers.get(id).is_some_and(|it| matches!(it.spec().cadence, Cadence::Paced(_)));
    let id = session.running_task().filter(is_paced);
    let id = id.ok_or_else(|| Refusal::cannot("This turn is not a run of a self-paced loop."))?;
    let Some(wait) = after.and_then(|wanted| session.timers.set_wait(&id, wanted, cx.now)) else {
        session.timers.end(&id, &format!("the agent ended it ({reason})"), cx);
        return Ok("The loop has ended.".to_owned());
    };
    cx.notice(format!("{id} runs again in {wait}: {reason}"));
    Ok(format!("The next run is in {wait}."))
}

fn propose_watcher(
    session: &mut Session,
    command: &str,
    prompt: &str,
    cx: &mut Context,
) -> Result<String, Refusal> {
    let watcher = new_watcher(command, &mention::mark(prompt), cx.now)?;
    match session.spec.options.mode {
        Some(Mode::BypassPermissions) => return add(session, watcher, cx),
        Some(mode @ (Mode::Plan | Mode::DontAsk)) => {
            return Err(Refusal::cannot(format!("Commands cannot be started in {} mode.", mode.name())));
        }
        _ => {}
    }
    let id = format!("watch-{}", session.jobs.next_id().0).into();
    let request = Request::new(
        id,
        RequestKind::Permission,
        format!("Watch: {}", head(command, 200)),
        command.to_owned(),
    );
    session.requests.propose(request, watcher);
    Ok("The user has been asked. The watcher starts if they approve its command.".to_owned())
}
