//! Claude Code, over the stream-json of the user's own binary.

mod requests;
pub mod stream;

use super::{Driver, Launch, stdio::AgentProcess};
use crate::task::AbortOnDrop;
use anyhow::Result;
use fleetsh_shared::{
    model::{AgentEvent, Answer, Event, Failure, RequestId, TurnEnd},
    session::Options,
};
use serde_json::json;
use std::{cell::RefCell, rc::Rc};
use stream::Stream;

const PROTOCOL: &[&str] = &[
    "-p",
    "--input-format",
    "stream-json",
    "--output-format",
    "stream-json",
    "--verbose",
    "--include-partial-messages",
    "--permission-prompt-tool",
    "stdio",
    // There is one scheduler, and it is fleetsh's. Its tools ask for permission themselves where they need it.
    "--disallowedTools",
    "CronCreate,CronDelete,CronList,ScheduleWakeup",
    "--allowedTools",
    "mcp__fleetsh",
];
const ENVIRONMENT: [(&str, &str); 2] =
    [("CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS", "1"), ("CLAUDE_CODE_DISABLE_CRON", "1")];

pub struct Claude {
    stream: Rc<RefCell<Stream>>,
    options: Options,
    _reader: AbortOnDrop,
}

fn spawn(launch: &Launch) -> Result<(AgentProcess, Stream)> {
    let (command, args) = launch.mcp_server();
    let mcp =
        json!({ "mcpServers": { "fleetsh": { "command": command, "args": args, "alwaysLoad": true } } });
    let mut argv = launch.argv();
    argv.extend(
        PROTOCOL.iter().map(|word| (*word).to_owned()).chain(["--mcp-config".to_owned(), mcp.to_string()]),
    );
    argv.extend(launch.conversation.iter().flat_map(|id| ["--resume".to_owned(), id.clone()]));
    let agent = AgentProcess::spawn(&launch.context.with(ENVIRONMENT), &argv)?;
    let stream = Stream::new(launch.reporter.clone(), agent.input.clone(), agent.tree.clone());
    stream.control(json!({ "subtype": "initialize" }));
    Ok((agent, stream))
}

async fn read(mut agent: AgentProcess, stream: Rc<RefCell<Stream>>, mut launch: Launch) {
    let reporter = launch.reporter.clone();
    loop {
        let mut next = agent.first(launch.profile.start_timeout).await;
        while let Ok(message) = next {
            // Killed before it saved anything, a conversation cannot be resumed.
            if launch.conversation.is_some()
                && message["errors"].to_string().contains("No conversation found")
            {
                next = Err("No conversation found".to_owned());
                break;
            }
            stream.borrow_mut().take(&message);
            next = agent.next().await;
        }
        let cause = next.err().unwrap_or_default();
        if !cause.contains("No conversation found") || launch.conversation.take().is_none() {
            return reporter.event(AgentEvent::Exited(cause));
        }
        reporter.did(Event::Notice {
            text: "The agent no longer has this conversation, so it starts a new one.".to_owned(),
        });
        match spawn(&launch) {
            Ok((new_agent, new_stream)) => {
                agent = new_agent;
                let unanswered = stream.replace(new_stream).prompt;
                if let Some(text) = unanswered {
                    stream.borrow_mut().send_prompt(text);
                }
            }
            Err(error) => {
                return reporter
                    .event(AgentEvent::TurnEnded(TurnEnd::Failed(Failure::other(format!("{error:#}")))));
            }
        }
    }
}

impl Claude {
    pub fn start(launch: Launch) -> Result<Self> {
        let (agent, stream) = spawn(&launch)?;
        let stream = Rc::new(RefCell::new(stream));
        Ok(Self {
            options: launch.options.clone(),
            _reader: AbortOnDrop::spawn(read(agent, stream.clone(), launch)),
            stream,
        })
    }
}

impl Driver for Claude {
    fn prompt(&mut self, text: String) {
        self.stream.borrow_mut().send_prompt(text);
    }

    fn interrupt(&mut self) {
        self.stream.borrow().control(json!({ "subtype": "interrupt" }));
    }

    fn answer(&mut self, id: &RequestId, answer: Answer) {
        self.stream.borrow_mut().answer(id, answer);
    }

    fn configure(&mut self, options: &Options) -> bool {
        let stream = self.stream.borrow();
        if options.model != self.options.model {
            stream.control(json!({ "subtype": "set_model", "model": options.model }));
        }
        if let Some(mode) = options.mode {
            let name = if mode == fleetsh_shared::model::Mode::Manual { "default" } else { mode.name() };
            stream.control(json!({ "subtype": "set_permission_mode", "mode": name }));
        }
        self.options = options.clone();
        // It skips permissions only if it was started to.
        options.mode != Some(fleetsh_shared::model::Mode::BypassPermissions)
    }
}

impl Drop for Claude {
    fn drop(&mut self) {
        let stream = self.stream.borrow();
        // A busy agent's tree is dropped here, which ends all of it.
        if let Some(tree) = stream.tree.take()
            && !stream.is_busy()
        {
            tree.spare_daemons();
        }
    }
}
