//! Claude Code, over the stream-json of the user's own binary.

mod calls;
mod figures;
pub mod records;
mod requests;
mod steering;
pub mod stream;

use super::{Driver, Fork, Launch, stdio::AgentProcess};
use crate::task::AbortOnDrop;
use anyhow::Result;
use fleetsh_shared::{
    model::{AgentEvent, Answer, Failure, Mode, RequestId, TurnEnd},
    session::Options,
};
use serde_json::json;
use std::{cell::RefCell, rc::Rc, time::Duration};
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

const BASELINE_WAIT: Duration = Duration::from_secs(10);
const NO_CONVERSATION: &str = "No conversation found";
const NO_MESSAGE: &str = "No message found";
const MANAGED_MCP: &str = "enterprise MCP config";
const UNTRUSTED: &str = "has not been trusted";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum OwnTools {
    Offered,
    /// An administrator's MCP file forbids any other server.
    LeftOut,
}

pub struct Claude {
    stream: Rc<RefCell<Stream>>,
    _reader: AbortOnDrop,
}

fn spawn(launch: &Launch, tools: OwnTools) -> Result<(AgentProcess, Stream)> {
    let mut argv = launch.argv();
    argv.extend(PROTOCOL.iter().map(|word| (*word).to_owned()));
    argv.extend(launch.allowed.iter().filter(|rule| requests::is_safe_as_argument(rule)).cloned());
    if tools == OwnTools::Offered {
        let (command, args) = launch.mcp_server();
        let mcp =
            json!({ "mcpServers": { "fleetsh": { "command": command, "args": args, "alwaysLoad": true } } });
        argv.extend(["--mcp-config".to_owned(), mcp.to_string()]);
    }
    argv.extend(launch.conversation.iter().flat_map(|id| ["--resume".to_owned(), id.clone()]));
    if let Some(fork) = launch.fork.as_ref()
        && launch.conversation.is_some()
    {
        argv.push("--fork-session".to_owned());
        if let Fork::After(message) = fork {
            argv.push(format!("--resume-session-at={message}"));
        }
    }
    let agent = AgentProcess::spawn(&launch.context.with(ENVIRONMENT), &argv)?;
    let mut stream = Stream::new(launch.reporter.clone(), agent.input.clone(), agent.tree.clone());
    stream.initialize(launch);
    Ok((agent, stream))
}

/// Gives why there will be no more messages.
async fn read_all(agent: &mut AgentProcess, stream: &RefCell<Stream>, launch: &Launch) -> String {
    let mut next = agent.first(launch.profile.start_timeout).await;
    let mut may_warn = launch.conversation.is_none();
    loop {
        let message = match next {
            Ok(message) => message,
            Err(cause) => return cause,
        };
        // Killed before it saved anything, a conversation cannot be resumed.
        if launch.conversation.is_some()
            && [NO_CONVERSATION, NO_MESSAGE].iter().any(|words| message["errors"].to_string().contains(words))
        {
            return NO_CONVERSATION.to_owned();
        }
        // It keeps its own record of trust, and says only on stderr what it ignores for the lack of it.
        if message["subtype"] == "init" && std::mem::take(&mut may_warn) {
            for line in agent.stderr().lines().filter(|line| line.contains(UNTRUSTED)) {
                launch.notice(format!("Claude Code says: {line}"));
            }
        }
        stream.borrow_mut().take(&message);
        next = agent.next().await;
    }
}

/// Starts it again after each of the refusals that have a way round.
async fn read(mut agent: AgentProcess, stream: Rc<RefCell<Stream>>, mut launch: Launch) {
    let mut tools = OwnTools::Offered;
    loop {
        let patience = async {
            tokio::time::sleep(BASELINE_WAIT).await;
            stream.borrow_mut().stop_waiting_for_baseline();
            std::future::pending().await
        };
        let cause = tokio::select! { cause = read_all(&mut agent, &stream, &launch) => cause, never = patience => never };
        if (cause.contains(NO_CONVERSATION) || cause.contains(NO_MESSAGE))
            && launch.conversation.take().is_some()
        {
            launch.notice("The agent no longer has this conversation, so it starts a new one.");
        } else if cause.contains(MANAGED_MCP)
            && tools == OwnTools::Offered
            && launch.options.mcp_configs.is_empty()
        {
            tools = OwnTools::LeftOut;
            if launch.conversation.is_none() {
                launch.notice("Claude Code's MCP servers are managed by an administrator, so it runs without fleetsh's scheduling tools.");
            }
        } else {
            return launch.reporter.event(AgentEvent::Exited(cause));
        }
        match spawn(&launch, tools) {
            Ok((new_agent, new_stream)) => {
                agent = new_agent;
                let unanswered = stream.replace(new_stream).prompt;
                if let Some(text) = unanswered {
                    stream.borrow_mut().send_prompt(text);
                }
            }
            Err(error) => {
                return launch
                    .reporter
                    .event(AgentEvent::TurnEnded(TurnEnd::Failed(Failure::other(format!("{error:#}")))));
            }
        }
    }
}

impl Claude {
    pub fn start(launch: Launch) -> Result<Self> {
        let (agent, stream) = spawn(&launch, OwnTools::Offered)?;
        let stream = Rc::new(RefCell::new(stream));
        Ok(Self { _reader: AbortOnDrop::spawn(read(agent, stream.clone(), launch)), stream })
    }
}

impl Driver for Claude {
    fn prompt(&mut self, text: String) {
        self.stream.borrow_mut().send_prompt(text);
    }

    fn interrupt(&mut self) {
        self.stream.borrow_mut().interrupt();
    }

    fn answer(&mut self, id: &RequestId, answer: Answer) {
        self.stream.borrow_mut().answer(id, answer);
    }

    fn steer(&mut self, token: u64, text: &str) -> bool {
        self.stream.borrow_mut().steer(token, text)
    }

    fn unsteer(&mut self, token: u64) {
        self.stream.borrow().unsteer(token);
    }

    fn configure(&mut self, options: &Options) -> bool {
        let mut stream = self.stream.borrow_mut();
        stream.set_model(options.model.as_ref());
        if let Some(mode) = options.mode {
            stream.set_mode(mode);
        }

        // It skips permissions only if it was started to.
        options.mode != Some(Mode::BypassPermissions)
    }
}

impl Drop for Claude {
    fn drop(&mut self) {
        let stream = self.stream.borrow();
        // A busy agent's tree is dropped here, which ends all of it.
        if let Some(tree) = stream.tree.take()
            && !stream.is_busy()
        {
            tree.end_group();
        }
    }
}
