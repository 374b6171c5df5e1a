//! The neutral words in which every driver reports on its agent.

use crate::{Refusal, Time, event::Event, request::Request, usage::Usage};
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

#[derive(Debug, Clone, PartialEq)]
pub enum AgentEvent {
    /// The id under which this conversation can be resumed.
    Conversation(String),
    /// The agent began a turn by itself, or a person began one on its own screen.
    TurnStarted,
    /// Text, a tool call or a plan, for the transcript.
    Did(Event),
    Request(Request),
    RequestWithdrawn(String),
    /// Spent since the last report.
    Spent(Usage),
    /// How many of the agent's commands and helpers are still going.
    Background(usize),
    /// The agent is retrying a model call by itself, for this reason.
    Retrying(Option<String>),
    /// Its screen shows something that only a person can answer.
    NeedsPerson(Option<String>),
    /// Whether its state is a guess from its output.
    Inferred(bool),
    /// It left the mode it was started in, with a person's consent.
    ModeChanged(Mode),
    TurnEnded(TurnEnd),
    /// The process is gone, for this reason.
    Exited(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnEnd {
    Finished,
    Interrupted,
    /// A one-shot program ended like this.
    Exited(Exit),
    /// A process died under it.
    CutOff(String),
    Failed(Failure),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub class: FailureClass,
    pub message: String,
    pub resets_at: Option<Time>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureClass {
    Login,
    Credit,
    RateLimit,
    Overflow,
    Model,
    Other,
}

impl Failure {
    pub fn new(class: FailureClass, message: impl Into<String>) -> Self {
        Self { class, message: message.into(), resets_at: None }
    }

    pub fn other(message: impl Into<String>) -> Self {
        Self::new(FailureClass::Other, message)
    }

    /// For agents that give only words. Credit comes first: some report it with status 429.
    pub fn from_words(message: &str) -> Self {
        use FailureClass::*;
        let signs: [(FailureClass, &[&str]); 5] = [
            (Credit, &["402", "credit", "billing", "insufficient_quota"]),
            (
                RateLimit,
                &[
                    "429",
                    "529",
                    "rate limit",
                    "rate_limit",
                    "ratelimit",
                    "usage limit",
                    "usagelimit",
                    "quota",
                    "overloaded",
                    "too many requests",
                ],
            ),
            (Login, &["401", "403", "unauthorized", "authentication", "api key", "log in", "login"]),
            (
                Overflow,
                &[
                    "context window",
                    "contextwindow",
                    "context length",
                    "context_length",
                    "contextoverflow",
                    "too long",
                    "token count",
                ],
            ),
            (Model, &["model_not_found", "model not found", "modelnotfound", "unknown model"]),
        ];
        let lower = message.to_lowercase();
        let shows = |sign: &&str| match sign.parse::<u16>() {
            Ok(_) => lower.split(|c: char| !c.is_alphanumeric()).any(|word| word == *sign),
            Err(_) => lower.contains(sign),
        };
        let class =
            signs.iter().find(|(_, signs)| signs.iter().any(shows)).map_or(Other, |(class, _)| *class);
        Self::new(class, message)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self.class {
            FailureClass::Login => "the agent's login failed: ",
            FailureClass::Credit => "the account has no credit: ",
            FailureClass::RateLimit => "rate limit: ",
            FailureClass::Overflow => "the context overflowed (/clear empties it): ",
            FailureClass::Model => "the model is missing (/model picks another): ",
            FailureClass::Other => "",
        };
        write!(f, "{cause}{}", crate::text::head(self.message.trim(), 1000))
    }
}

/// How a process ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
}

impl Exit {
    pub const OK: Self = Self::Code(0);
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut => f.write_str("timed out"),
        }
    }
}

/// Permission modes, strictest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Mode {
    Plan,
    DontAsk,
    Manual,
    AcceptEdits,
    Auto,
    BypassPermissions,
}

impl Mode {
    pub const ALL: [Self; 6] =
        [Self::Plan, Self::DontAsk, Self::Manual, Self::AcceptEdits, Self::Auto, Self::BypassPermissions];

    pub fn name(self) -> &'static str {
        match self {
            Self::Plan => "plan",
            Self::DontAsk => "dontAsk",
            Self::Manual => "manual",
            Self::AcceptEdits => "acceptEdits",
            Self::Auto => "auto",
            Self::BypassPermissions => "bypassPermissions",
        }
    }
}

impl FromStr for Mode {
    type Err = Refusal;

    fn from_str(typed: &str) -> Result<Self, Refusal> {
        let bare = typed.trim().replace(['-', '_', ' ', '\''], "");
        let named = Self::ALL.into_iter().find(|mode| mode.name().eq_ignore_ascii_case(&bare));
        named.or(bare.eq_ignore_ascii_case("default").then_some(Self::Manual)).ok_or_else(|| {
            Refusal::usage(format!(
                "`{typed}` is not a mode. The modes are {}.",
                Self::ALL.map(Self::name).join(", ")
            ))
        })
    }
}

impl TryFrom<String> for Mode {
    type Error = Refusal;

    fn try_from(text: String) -> Result<Self, Refusal> {
        text.parse()
    }
}

impl From<Mode> for String {
    fn from(mode: Mode) -> Self {
        mode.name().to_owned()
    }
}

/// What the session's agent can do, as far as the engine must know.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Abilities {
    pub reports_cost: bool,
    pub reports_tokens: bool,
    pub shows_tools: bool,
    /// Its conversation survives its process, so it may sleep.
    pub resumes: bool,
    pub takes_mcp: bool,
    pub takes_model: bool,
    pub has_native_screen: bool,
    pub modes: Vec<Mode>,
}
