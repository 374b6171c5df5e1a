//! Lines from the user. Each command gives what it was asked to show, which may be nothing.

use super::{
    answers, control, delivery_commands, goal_commands, goal_updates::update_goal, steering, switching,
    task_commands,
};
use crate::{
    command::{Line, Verb, table},
    model::{Answer, GoalStatus, Mode, Origin, Refusal, RequestKind, Route, TurnEnd},
    session::{Action, Context, Effect, Outcome, Session, Work, name},
    tasks::remind,
    text::one_line,
};

pub fn execute(session: &mut Session, text: &str, cx: &mut Context) -> Result<String, Refusal> {
    match Line::parse(text) {
        Line::Empty => return Err(Refusal::usage("The line is empty.")),
        Line::Shell("") => return Err(Refusal::usage("There is no command after the `!`.")),
        Line::Shell(command) => enqueue(session, format!("!{command}"), cx)?,
        Line::Prompt(text) => prompt(session, text, cx)?,
        Line::Slash(verb, argument) => return slash(session, verb, argument, cx),
    }
    Ok(String::new())
}

/// A line that cannot go into a turn is taken like any other. Gives whether it was steered.
pub fn steer(session: &mut Session, text: &str, cx: &mut Context) -> Result<bool, Refusal> {
    let Line::Prompt(text) = Line::parse(text) else { return Ok(false) };
    let is_answer = session.requests.first().is_some_and(|request| request.kind == RequestKind::Question);
    let awaits_goal = steering::awaits_goal(session, cx);
    if text.starts_with('/')
        || is_answer
        || remind::in_plain_line(text).is_some()
        || !(awaits_goal || steering::is_possible(session, cx))
        || !session.lifecycle.may_act()
    {
        return Ok(false);
    }
    session.inbox.check_room()?;
    session.inbox.push_steered(text.to_owned(), awaits_goal);
    Ok(true)
}

fn prompt(session: &mut Session, text: &str, cx: &mut Context) -> Result<(), Refusal> {
    if session.requests.first().is_some_and(|request| request.kind == RequestKind::Question) {
        return answers::answer(session, None, Answer::Text(text.to_owned()), cx);
    }
    if let Some(argument) = task_commands::reminder_in(text, cx) {
        return task_commands::remind(session, &argument, cx);
    }
    cx.policy().require_agent()?;
    enqueue(session, text.to_owned(), cx)?;
    control::forget_failures(session, cx);
    Ok(())
}

fn enqueue(session: &mut Session, text: String, cx: &mut Context) -> Result<(), Refusal> {
    session.inbox.check_room()?;
    control::reactivate(session, cx);
    session.delivery.unblock();
    session.inbox.push_line(text, cx);
    Ok(())
}

fn slash(session: &mut Session, verb: Verb, argument: &str, cx: &mut Context) -> Result<String, Refusal> {
    match (verb, argument) {
        (Verb::Goal, _) => return goal_commands::execute(session, argument, cx),
        (Verb::Loop, _) => return task_commands::execute_loop(session, argument, cx),
        (Verb::Bg, _) => {
            let reply = if argument.is_empty() { String::new() } else { execute(session, argument, cx)? };
            session.spec.background = true;
            return Ok(reply);
        }
        (Verb::Mode, "") => return describe_mode(session, cx),
        (Verb::Model, "") => {
            let model = session.spec.options.model.as_deref().unwrap_or("the agent's own default");
            return Ok(format!("Model: {model}."));
        }
        (Verb::Switch, _) => return switching::switch(session, argument, cx),
        (Verb::Usage, _) => return Ok(session.describe_usage()),
        (Verb::Help, _) => return Ok(table::help()),
        (
            Verb::Agents
            | Verb::Resume
            | Verb::Diff
            | Verb::Rewind
            | Verb::Fork
            | Verb::Export
            | Verb::Schedule
            | Verb::Backlog,
            _,
        ) => {
            return Err(Refusal::cannot("That command works only at the prompt."));
        }
        (Verb::Remind, _) => task_commands::remind(session, argument, cx)?,
        (Verb::Watch, _) => task_commands::watch(session, argument, cx)?,
        (Verb::Land, _) => delivery_commands::execute(session, Route::Land, argument, cx)?,
        (Verb::Pr, _) => delivery_commands::execute(session, Route::PullRequest, argument, cx)?,
        (Verb::Native, _) => go_native(session, cx)?,
        (Verb::Auto, _) => switch_auto(session, argument, cx)?,
        (Verb::Mode, _) => set_mode(session, argument.parse()?, cx)?,
        (Verb::Model, _) => set_model(session, argument, cx)?,
        (Verb::Rename, _) => {
            session.spec.name = name::checked(argument)?;
            session.spec.named = true;
            cx.notice(format!("Renamed to {}.", session.spec.name));
        }
        (Verb::Clear, _) => clear(session, cx),
        (Verb::Exit, _) => control::stop(session, cx),
    }
    Ok(String::new())
}

fn go_native(session: &mut Session, cx: &mut Context) -> Result<(), Refusal> {
    if !cx.policy().require_agent()?.has_native_screen {
        return Err(Refusal::cannot("This agent has no screen of its own to hand the conversation to."));
    }
    if session.is_working() || session.active_goal().is_some() {
        return Err(Refusal::cannot(
            "The agent is at work. Wait for it, or press Esc, and then try /native again.",
        ));
    }
    control::reactivate(session, cx);
    session.inbox.push_urgent_followup(Work { action: Action::Native, origin: Origin::User });
    Ok(())
}

fn describe_mode(session: &Session, cx: &Context) -> Result<String, Refusal> {
    let modes: Vec<&str> = cx.policy().require_agent()?.modes.iter().map(|mode| mode.name()).collect();
    let current = session.spec.options.mode.map_or("the agent's own default", Mode::name);
    Ok(if modes.is_empty() {
        "This agent has no modes.".to_owned()
    } else {
        let allowed =
            session.agent.allowed().iter().map(|rule| format!("\nAllowed until /clear: {}", one_line(rule)));
        format!("Mode: {current}. It takes {}.{}", modes.join(", "), allowed.collect::<String>())
    })
}

fn switch_auto(session: &mut Session, argument: &str, cx: &mut Context) -> Result<(), Refusal> {
    let is_on = session.spec.options.mode == Some(Mode::Auto);
    match (argument.to_lowercase().as_str(), is_on) {
        ("on", _) | ("", false) => set_mode(session, Mode::Auto, cx),
        ("off", _) | ("", true) => set_mode(session, Mode::Manual, cx),
        _ => Err(Refusal::usage("/auto takes on, off or nothing.")),
    }
}

fn set_mode(session: &mut Session, mode: Mode, cx: &mut Context) -> Result<(), Refusal> {
    if !cx.policy().require_agent()?.modes.contains(&mode) {
        let modes = describe_mode(session, cx)?;
        return Err(Refusal::cannot(format!("This agent cannot run in {} mode. {modes}", mode.name())));
    }
    session.spec.options.mode = Some(mode);
    cx.emit(Effect::Configure);
    cx.notice(format!("Mode: {}.", mode.name()));
    Ok(())
}

fn set_model(session: &mut Session, model: &str, cx: &mut Context) -> Result<(), Refusal> {
    if !cx.policy().require_agent()?.takes_model {
        return Err(Refusal::cannot("This agent's model cannot be set."));
    }
    if model.contains(char::is_whitespace) || model.starts_with('-') {
        return Err(Refusal::usage("/model takes one model name."));
    }
    session.spec.options.model = Some(model.to_owned());
    control::forget_failures(session, cx);
    cx.emit(Effect::Configure);
    cx.notice(format!("Model: {model}."));
    Ok(())
}

/// A goal that an error stopped stays, since an overflow is mended by `/clear` and then `/goal resume`.
fn clear(session: &mut Session, cx: &mut Context) {
    control::wake(session, cx);
    if session.goal().is_some_and(|goal| goal.is_open() && goal.status() != GoalStatus::Error) {
        let now = cx.now;
        update_goal(session, cx, |goal| goal.clear("The conversation was cleared.", now));
    }
    delivery_commands::withdraw(session, cx);
    control::abandon_work(session, TurnEnd::Interrupted, cx);
    control::stop_agent(session, cx);
    session.hooks.cancel();
    session.agent.start_afresh();
    session.inbox.steered.forget_accepted();
    session.failover.end_hand_over();
    session.inbox.clear_context();
    session.lifecycle.set_outcome(Outcome::Nothing);
    cx.notice("The next prompt starts a new conversation.");
}
