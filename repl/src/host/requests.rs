//! What clients ask of a host.

use super::{Host, clients::Role, connection::Outbox};
use crate::{
    fleet,
    id::new_id,
    process::reaper,
    pty::{Viewer, unread},
    store::Mark,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use fleetsh_shared::{
    command::{Line, Verb},
    format::{
        Record,
        wire::{FromHost, Reply, Size, ToHost},
    },
    model::{AgentEvent, Refusal, Signal},
    session::Input,
};

/// How much of the transcript a client is sent when it first follows, and when it comes back.
const HISTORY_RECORDS: usize = 60;
const MAX_MISSED_RECORDS: usize = 2000;
const MAX_REPLAYED_BYTES: usize = 8 << 20;

/// What is left of a request once the processes that are ending have gone.
pub enum Deferred {
    Acknowledge,
    Attach(Size),
}

/// What a session's own worker may not ask: it would be approving, ending or extending its own work.
fn is_for_the_user(request: &ToHost) -> bool {
    match request {
        ToHost::Line { text, .. } => !matches!(
            Line::parse(text),
            Line::Slash(Verb::Goal | Verb::Usage, "") | Line::Slash(Verb::Loop, "list")
        ),
        ToHost::Answer { .. }
        | ToHost::Deliver { .. }
        | ToHost::TakeBack { .. }
        | ToHost::FilesReplaced { .. }
        | ToHost::Interrupt
        | ToHost::Stop
        | ToHost::Close
        | ToHost::Attach { .. }
        | ToHost::Follow { owner: true, .. } => true,
        _ => false,
    }
}

pub fn handle(host: &mut Host, from: &Outbox, request: ToHost) {
    if is_for_the_user(&request)
        && host.clients.get_mut(from).is_none_or(|client| client.is_worker(&host.folder.id))
    {
        let why = "A session's own agent and commands cannot answer, stop or steer it. That is for the user.";
        return from.send(&FromHost::Reply { result: Err(Refusal::cannot(why)) });
    }
    if matches!(request, ToHost::Line { .. } | ToHost::Answer { .. } | ToHost::Deliver { .. })
        && is_for_the_user(&request)
        && let Some(pid) = host.clients.get_mut(from).and_then(|client| client.pid)
        && let Err(refusal) = fleet::refuse_agents(&host.folder.store, pid, "give work to other sessions")
    {
        return from.send(&FromHost::Reply { result: Err(refusal) });
    }
    if !host.session().spec.headless || matches!(request, ToHost::Follow { owner: true, .. }) {
        host.first_client_due = None;
    }
    let can_start = matches!(request, ToHost::Line { .. } | ToHost::FilesReplaced { .. });
    if let Some(result) = serve(host, from, request) {
        if can_start && result.is_ok() {
            host.folder.finish_start();
        }
        from.send(&FromHost::Reply { result });
    }
}

/// `None` for a request that has no reply, or none yet.
fn serve(host: &mut Host, from: &Outbox, request: ToHost) -> Option<Result<Reply, Refusal>> {
    let reply = |(text, records): (String, Vec<Record>)| Reply { text, records };
    match request {
        ToHost::Follow { after, owner } => {
            follow(host, from, after, if owner { Role::Owner } else { Role::Follower })
        }
        ToHost::Line { key, .. } | ToHost::TakeBack { key } | ToHost::Deliver { key, .. }
            if host.durable.has_key(&key) =>
        {
            host.input(Input::Start)
        }
        ToHost::Deliver { key, order } => {
            host.world.reload(&host.durable.session.spec);
            return Some(
                host.step(Some(&key), None, |step| step.deliver(order).map(|()| String::new())).map(reply),
            );
        }
        ToHost::TakeBack { key } => {
            return Some(
                host.step(Some(&key), None, |step| step.take_back().map(|()| String::new())).map(reply),
            );
        }
        ToHost::Line { key, text, context, screen, steers } => {
            host.world.reload(&host.durable.session.spec);
            host.executor.size = screen.unwrap_or(host.executor.size);
            let viewer = screen.map(|_| from);
            return Some(
                host.step(Some(&key), viewer, |step| {
                    if steers { step.steer(&text) } else { step.line(&text, context.as_deref()) }
                })
                .map(reply),
            );
        }
        ToHost::Answer { .. } if host.session().is_dormant() => {
            return Some(Err(Refusal::cannot("No request is pending.")));
        }
        ToHost::Answer { request, answer } => {
            let answered =
                host.step(None, None, |step| step.answer(request.as_ref(), answer).map(|()| String::new()));
            return Some(answered.map(reply));
        }
        ToHost::Tool { call } => {
            return Some(host.step(Some(&new_id()), None, |step| step.tool(call)).map(reply));
        }
        ToHost::FilesReplaced { text } => {
            host.input(Input::Start);
            host.input(Input::FilesReplaced(text));
        }
        ToHost::Interrupt => host.input(Input::Interrupt),
        ToHost::Stop => {
            host.stop();
            host.deferred.push((from.clone(), Deferred::Acknowledge));
            return None;
        }
        ToHost::Leave => host.clients.get_mut(from)?.leaves_for_good = true,
        ToHost::Close => host.is_closed = true,
        ToHost::Revive if host.session().spec.headless && host.session().is_dormant() => host.stop(),
        ToHost::Revive => host.input(Input::Start),
        ToHost::Attach { size } if host.executor.pty().is_none() && reaper::is_busy() => {
            host.deferred.push((from.clone(), Deferred::Attach(size)));
            return None;
        }
        ToHost::Attach { size } => return Some(attach(host, from, size)),
        ToHost::Detach => hide_screen(host, from),
        ToHost::Ping => {}
        ToHost::Resize { size } => {
            host.executor.size = size;
            host.executor.pty()?.resize(size);
            return None;
        }
        ToHost::Keys { data } => {
            type_keys(host, from, &BASE64_STANDARD.decode(data).ok()?);
            return None;
        }
        ToHost::Signal { prompt: Some(prompt), .. } if is_side_prompt(host, &prompt) => {}
        ToHost::Signal { signal, message, conversation, .. } => {
            on_signal(host, signal, message, conversation)
        }
        ToHost::Unknown => {
            let why = "This session's host is an older build, and does not know that. Stop the session to restart it.";
            return Some(Err(Refusal::cannot(why)));
        }
    }
    Some(Ok(Reply::default()))
}

pub fn resume_deferred(host: &mut Host) {
    for (from, deferred) in std::mem::take(&mut host.deferred) {
        let result = match deferred {
            Deferred::Acknowledge => Ok(Reply::default()),
            Deferred::Attach(size) => attach(host, &from, size),
        };
        from.send(&FromHost::Reply { result });
    }
}

/// The records after `after`, or else the latest few, oldest first.
fn missed_records(host: &Host, after: Option<u64>) -> Vec<Record> {
    let Ok(journal) = host.durable.snapshot() else { return Vec::new() };
    let mut bytes = 0;
    let fits = |record: &Record| {
        bytes += serde_json::to_string(record).map_or(0, |json| json.len());
        bytes < MAX_REPLAYED_BYTES
    };
    let is_missed = |record: &Record| after.is_none_or(|seq| record.seq > seq);
    let most = if after.is_some() { MAX_MISSED_RECORDS } else { HISTORY_RECORDS };
    let newest_first = journal.records_newest_first().map_while(Result::ok);
    let mut records: Vec<Record> = newest_first.take_while(is_missed).take_while(fits).take(most).collect();
    records.reverse();
    records
}

fn follow(host: &mut Host, from: &Outbox, after: Option<u64>, role: Role) {
    for record in missed_records(host, after) {
        from.send(&FromHost::Record { record });
    }
    if let Some(pty) = host.executor.pty()
        && after.is_none()
        && !host.row().screen
    {
        from.send(&FromHost::Printed { text: pty.screen().visible_text() });
    }

    from.send(&FromHost::Delta { text: host.live.reply().to_owned() });
    if let Some(client) = host.clients.get_mut(from) {
        client.role = role;
    }
    // The mark is a convenience, and a full disk is reported elsewhere.
    let _ = host.folder.clear_mark(Mark::Unread);
    host.durable.session.spec.headless = host.clients.has_owner();
    host.input(Input::Start);
    from.send(&FromHost::Row { row: Box::new(host.row()) });
}

fn attach(host: &mut Host, from: &Outbox, size: Size) -> Result<Reply, Refusal> {
    let (executor, scope) = host.executor();
    executor.size = size;
    if executor.pty().is_none() && scope.world.has_own_screen(&scope.session.spec) {
        executor.start_agent(scope).map_err(|error| Refusal::cannot(format!("{error:#}")))?;
    }
    let pty =
        executor.pty().ok_or_else(|| Refusal::cannot("No program is running in this session's terminal."))?;
    pty.resize(size);
    pty.show_with_repaint(from.clone());
    Ok(Reply::default())
}

fn hide_screen(host: &Host, from: &Outbox) {
    if let Some(pty) = host.executor.pty() {
        pty.hide(from);
    }
}

fn type_keys(host: &mut Host, from: &Outbox, keys: &[u8]) {
    let Some(pty) = host.executor.pty().filter(|pty| pty.is_shown_to(from)) else {
        return from.send(&unread::message(keys));
    };
    if host.executor.job.pty().is_some() {
        return pty.type_for(from, keys);
    }
    pty.type_in(keys);
    if let Some(driver) = host.executor.agent.driver() {
        driver.saw_keys(keys);
    }
}

/// Whether the agent asked this of its model for its own ends, as when it names a conversation.
fn is_side_prompt(host: &Host, prompt: &str) -> bool {
    let profile = host.world.profile_of(&host.session().spec);
    profile.is_some_and(|profile| profile.side_prompts.iter().any(|side| prompt.starts_with(side)))
}

fn on_signal(host: &mut Host, signal: Signal, message: Option<String>, conversation: Option<String>) {
    if !host.world.has_own_screen(&host.session().spec) || host.executor.agent.driver().is_none() {
        return host.input(Input::Signal { signal, message });
    }
    if let Some(id) = conversation {
        host.input(Input::Agent(AgentEvent::Conversation(id)));
    }
    if let Some(driver) = host.executor.agent.driver() {
        driver.signal(signal, message);
    }
}

pub fn on_disconnect(host: &mut Host, outbox: &Outbox) {
    let Some(client) = host.clients.remove(outbox) else { return };
    hide_screen(host, outbox);
    host.deferred.retain(|(from, _)| from.id() != outbox.id());
    match client.role {
        Role::Owner => host.stop(),
        Role::Follower if !host.clients.has_followers() => {
            host.input(Input::Left { for_good: client.leaves_for_good })
        }
        Role::Follower | Role::Caller => {}
    }
}
