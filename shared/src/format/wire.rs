//! What clients, hosts and views say to each other, one JSON object a line.
//!
//! Hosts outlive upgrades. So within one protocol version messages only gain fields, and a message
//! that is not known is passed over.

use super::{Record, Row, delivery::Order};
use crate::model::{Answer, Refusal, RequestId, SessionId, Signal, TaskId, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::BTreeMap;

pub const PROTOCOL_VERSION: u32 = 1;
/// The title of a fleet pane that has the focus only so that zellij's question can be answered.
pub const FIRST_RUN_TITLE: &str = "fleet: first run";
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Size {
    pub rows: u16,
    pub cols: u16,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ToHost {
    /// Sends the records after `after`, or recent history, and then everything as it happens.
    /// The session stops when an `owner` goes away.
    Follow {
        after: Option<u64>,
        owner: bool,
    },
    /// `key` makes a retry harmless. With `screen`, a program that the line starts is attached.
    Line {
        key: String,
        text: String,
        context: Option<String>,
        screen: Option<Size>,
        /// It is for the turn under way, if the agent can take it there.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        steers: bool,
    },
    /// The last line that waits is not to be sent.
    TakeBack {
        key: String,
    },

    Answer {
        request: Option<RequestId>,
        answer: Answer,
    },
    Deliver {
        key: String,
        order: Order,
    },
    /// The session's files have been rewound, or are another's. The words are for its transcript.
    FilesReplaced {
        text: String,
    },
    Interrupt,
    Stop,
    /// The user has left for good, so an idle agent need not stay awake.
    Leave,
    /// The session's folder has been removed.
    Close,
    Revive,
    Attach {
        size: Size,
    },
    Resize {
        size: Size,
    },
    /// Base64 of what was typed.
    Keys {
        data: String,
    },
    Detach,
    /// Does nothing, so its reply shows that all which was sent before it has been dealt with.
    Ping,
    Tool {
        call: ToolCall,
    },
    Signal {
        signal: Signal,
        message: Option<String>,
        conversation: Option<String>,
        /// The prompt of the turn that it is about, if the program says.
        prompt: Option<String>,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FromHost {
    Hello {
        version: u32,
    },
    Record {
        record: Record,
    },
    /// Part of a reply; its `Text` record follows.
    Delta {
        text: String,
    },
    /// Part of a program's output; its `Output` record follows.
    Printed {
        text: String,
    },
    Row {
        #[serde(deserialize_with = "upgraded_row")]
        row: Box<Row>,
    },

    /// The agent has listed its commands, so an open menu is out of date.
    Commands {
        names: Vec<String>,
    },
    Reply {
        result: Result<Reply, Refusal>,
    },
    Attached,
    /// Base64 of bytes for the terminal.
    Screen {
        data: String,
    },
    ScreenClosed,
    /// What this client typed to a program that has ended without reading it.
    UnreadKeys {
        text: String,
    },
    /// The program has ended in the middle of a line that this client was typing with the echo off.
    SecretCutOff,
    Ring {
        text: String,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Reply {
    /// What was asked for, as by `/goal` alone.
    pub text: String,
    /// What the call put in the transcript, for a client that does not follow it.
    pub records: Vec<Record>,
}

/// What an agent asks through the MCP server.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "tool", rename_all = "snake_case")]
pub enum ToolCall {
    ListTasks,
    CreateTask { prompt: String, every: Option<String>, after: Option<String> },
    CancelTask { id: TaskId },
    NextWakeup { after: Option<String>, reason: String },
    StartWatcher { command: String, prompt: String },
}

/// How the fleet differs from what a view already has.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Changes {
    /// Each row comes with a stamp, which changes when the row does.
    #[serde(deserialize_with = "upgraded_rows")]
    pub rows: Vec<(String, Row)>,
    pub removed: Vec<SessionId>,
    pub surroundings: Surroundings,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum News {
    /// From a `[hosts]` entry, or from this machine.
    Changes {
        host: Option<String>,
        changes: Box<Changes>,
    },
    Unreachable {
        host: String,
        why: String,
    },
}

/// The answer to one of the plugin's polls.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Relayed {
    /// The relay to ask next. One that is new starts from an empty fleet.
    pub relay: String,
    pub news: Vec<News>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Surroundings {
    pub home: String,
    pub hosts: Vec<String>,
    /// The zellij pane in which each session is open.
    pub panes: BTreeMap<String, u32>,
    pub visit: Option<Visit>,
}

/// The latest `←` in a zellij session: where the user came from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Visit {
    pub at: Time,
    pub session: Option<SessionId>,
    pub pane: u32,
    pub cwd: String,
    /// Session flags for sessions started from the view.
    pub flags: Vec<String>,
}

fn upgraded_row<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Box<Row>, D::Error> {
    Ok(Box::new(Row::deserialize(deserializer)?.upgraded()))
}

fn upgraded_rows<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<(String, Row)>, D::Error> {
    let rows = Vec::<(String, Row)>::deserialize(deserializer)?;
    Ok(rows.into_iter().map(|(stamp, row)| (stamp, row.upgraded())).collect())
}
