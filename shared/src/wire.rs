//! What clients and hosts say to each other, one JSON object a line.
//!
//! Old hosts outlive upgrades, so messages only gain fields, and unknown ones are passed over.

use crate::{Refusal, event::Record, request::Answer, row::Row, session::ToolCall, typist::Signal};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const VERSION: u32 = 1;
/// The title of a fleet pane that has the focus only so that zellij's question can be answered.
pub const FIRST_RUN_TITLE: &str = "fleet: press y to allow";
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub rows: u16,
    pub cols: u16,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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
    },
    Answer {
        request: Option<String>,
        answer: Answer,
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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
        row: Box<Row>,
    },
    /// The agent's own slash commands.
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
    Ring {
        text: String,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    /// What was asked for, as by `/goal` alone.
    pub text: String,
    /// What the call put in the transcript, for a client that does not follow it.
    pub records: Vec<Record>,
}

/// How the fleet differs from what a view already has.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Changes {
    /// Each with the stamp by which the view later says that it has this row.
    pub rows: Vec<(String, Row)>,
    pub removed: Vec<String>,
    pub surroundings: Surroundings,
    pub surroundings_stamp: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Surroundings {
    pub home: String,
    pub hosts: Vec<String>,
    /// The zellij pane in which each session is open.
    pub panes: BTreeMap<String, u32>,
    pub visit: Option<Visit>,
}

/// The latest `←` in a zellij session: where the user came from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Visit {
    pub at: crate::Time,
    pub session: Option<String>,
    pub pane: u32,
    pub cwd: String,
    /// Session flags for sessions started from the view.
    pub flags: Vec<String>,
}
