//! Drivers. Each speaks one agent's protocol, and reports with the neutral `AgentEvent`.

mod acp;
mod claude;
mod command;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
pub mod images;
pub mod own_sessions;
pub mod signal;
mod stdio;
mod tally;
mod terminal;
#[cfg(test)]
mod tests;

pub use acp::dialect::{failure_of_judge, judge_arguments, judge_context, own_provider};
pub use command::{with_prompt_file, without_pager};

use crate::{
    process::{ExecContext, own_path},
    pty::{Pty, log::Log},
    settings::profile::{DriverKind, Profile, with_secrets},
    store::{Secrets, SessionDir},
};
use anyhow::{Context, Result};
use fleetsh_shared::{
    format::wire::Size,
    model::{AgentEvent, Answer, Event, Facts, Mode, Offer, RequestId, Signal},
    session::{Handed, Options},
    text::{head, tail},
};
use std::rc::Rc;

/// The most of a message, and of a tool's output, that goes into the transcript.
const TEXT_BYTES: usize = 1 << 20;
const TOOL_OUTPUT_BYTES: usize = 8000;

#[derive(Debug)]
pub enum Report {
    Event(AgentEvent),
    /// Part of a reply.
    Delta(String),
    /// Part of a program's output.
    Printed(Vec<u8>),
    /// It has sent something, and so has not hung.
    Alive,
    /// Its own screen has changed.
    Drew,
    Commands(Vec<Offer>),
    Models(Vec<Offer>),
    Facts(Facts),
    /// The id of its latest message, after which a fork could go on.
    Message(String),
}

/// Cuts a tool's output to what is kept of it, and gives how many lines went.
fn keep_end(output: &mut String) -> usize {
    let before = output.lines().count();
    *output = tail(output, TOOL_OUTPUT_BYTES);
    before - output.lines().count()
}

#[derive(Clone)]
pub struct Reporter(pub Rc<dyn Fn(Report)>);

impl Reporter {
    fn send(&self, report: Report) {
        (self.0)(report);
    }

    fn event(&self, event: AgentEvent) {
        self.send(Report::Event(event));
    }

    fn did(&self, event: Event) {
        self.event(AgentEvent::Did(match event {
            Event::Text { text } => Event::Text { text: head(&text, TEXT_BYTES) },
            Event::Thought { text } => Event::Thought { text: head(&text, TOOL_OUTPUT_BYTES * 4) },
            Event::Reported { id, text } => Event::Reported { id, text: head(&text, TOOL_OUTPUT_BYTES * 4) },
            Event::Tool { id, name, summary, diff, parent } => Event::Tool {
                id,
                name,
                summary: head(&summary, 2000),
                diff: diff.map(|diff| head(&diff, TOOL_OUTPUT_BYTES * 4)),
                parent,
            },
            Event::ToolEnded { id, failed, exit_code, mut output, lines_cut } => {
                let lines_cut = lines_cut.unwrap_or(0) + keep_end(&mut output);
                Event::ToolEnded {
                    id,
                    failed,
                    exit_code,
                    output,
                    lines_cut: (lines_cut > 0).then_some(lines_cut),
                }
            }
            event => event,
        }));
    }
}

#[derive(Debug, Clone)]
pub enum Fork {
    AtEnd,
    /// The message with this id.
    After(String),
}

#[derive(Clone)]
pub struct Launch {
    pub profile: Profile,
    pub options: Options,
    /// For a session with no mode: the loosest that the agent's own default may be.
    pub mode_ceiling: Option<Mode>,
    pub conversation: Option<String>,
    /// If set, that conversation is left as it is, and a copy of it goes on.
    pub fork: Option<Fork>,
    /// What the user has approved for the whole session.
    pub allowed: Vec<String>,
    /// What the conversation has cost, for agents whose running total outlives their process.
    pub cost_so_far: fleetsh_shared::model::Usd,
    pub context: ExecContext,
    pub folder: SessionDir,
    pub size: Size,
    pub reporter: Reporter,
}

impl Launch {
    fn argv(&self) -> Vec<String> {
        [self.profile.command.0.clone(), self.profile.arguments(&self.options)].concat()
    }

    /// `own` is the agent's default mode. One that is not known may be any.
    fn keep_under_ceiling(&mut self, own: Option<Mode>) -> Result<()> {
        let modes = self.profile.abilities().modes;
        let Some(ceiling) = self.mode_ceiling.take() else { return Ok(()) };
        if self.options.mode.is_none()
            && !modes.is_empty()
            && own.unwrap_or(Mode::BypassPermissions) > ceiling
        {
            let strict_enough = modes.into_iter().rfind(|mode| *mode <= ceiling);
            self.options.mode = Some(
                strict_enough
                    .with_context(|| format!("this agent has no mode as strict as {}", ceiling.name()))?,
            );
        }
        Ok(())
    }

    fn notice(&self, text: impl Into<String>) {
        self.reporter.did(Event::Notice { text: text.into() });
    }

    fn log(&self) -> Log {
        Log::open(self.folder.pty_log(), Secrets::of(&self.context.environment))
    }

    /// The command of the MCP server through which the agent reaches its session's tasks.
    fn mcp_server(&self) -> (String, Vec<String>) {
        let arguments = [
            "mcp".to_owned(),
            self.folder.store.state.to_string_lossy().into_owned(),
            self.folder.id.to_string(),
        ];
        (own_path().to_string_lossy().into_owned(), arguments.into())
    }
}

/// Dropping a driver stops its agent.
pub trait Driver {
    fn prompt(&mut self, text: String);
    fn interrupt(&mut self);

    /// Whether it can take another prompt after an interrupt.
    fn outlives_interrupt(&self) -> bool {
        true
    }

    fn answer(&mut self, _id: &RequestId, _answer: Answer) {}

    /// Gives whether it took the line on. If so, it reports what becomes of it.
    fn steer(&mut self, _token: u64, _text: &str) -> bool {
        false
    }

    fn unsteer(&mut self, _token: u64) {}

    /// Applies what it can at once, and gives whether that was all. If not, it is started anew for the next prompt.
    fn configure(&mut self, _options: &Options) -> bool {
        false
    }

    /// What to do once its processes have gone, for an agent whose last call is found only by looking.
    fn last_count(&self) -> Option<Box<dyn FnOnce()>> {
        None
    }

    fn pty(&self) -> Option<Rc<Pty>> {
        None
    }

    /// What a person typed on its screen.
    fn saw_keys(&mut self, _keys: &[u8]) {}

    fn signal(&mut self, _signal: Signal, _message: Option<String>) {}
}

pub fn start(mut launch: Launch) -> Result<Box<dyn Driver>> {
    launch.context = launch.context.with(with_secrets(&launch.profile.env));
    // Claude Code and ACP agents say what their default is, once they have started.
    if matches!(launch.profile.driver, DriverKind::Command | DriverKind::Terminal)
        || !launch.profile.mode_env.is_empty()
    {
        launch.keep_under_ceiling(None)?;
    }
    if launch.options.mode.is_some() {
        launch.context = launch.context.with(&launch.profile.mode_env);
    }
    Ok(match launch.profile.driver {
        DriverKind::Claude => Box::new(claude::Claude::start(launch)?),
        DriverKind::Acp => Box::new(acp::Acp::start(launch)),
        DriverKind::Command => Box::new(command::OneShot::new(launch)),
        DriverKind::Terminal => Box::new(terminal::Interactive::start(launch)?),
    })
}

/// The tokens of those lines that the agent's own record of the conversation holds.
pub fn recall(
    profile: &Profile,
    context: &ExecContext,
    session: &str,
    conversation: &str,
    lines: &[Handed],
) -> Result<Vec<u64>> {
    let context = context.with(&profile.env);
    match profile.driver {
        DriverKind::Claude => claude::records::Records::of(&context).heard(session, conversation, lines),
        _ => acp::dialect::rollouts::Rollouts::of(conversation, &context).heard(lines),
    }
}
