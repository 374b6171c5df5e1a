//! What the view asks to have done. Its front ends run each as a `fleetsh` command.

use super::Address;
use crate::model::{Answer, RequestId};

#[derive(Debug, Clone, PartialEq)]
pub enum Call {
    /// `flags` are session flags, as on the command line.
    Start {
        line: String,
        flags: Vec<String>,
    },
    Reply {
        address: Address,
        line: String,
    },
    Rename {
        address: Address,
        name: String,
    },
    Answer {
        address: Address,
        request: RequestId,
        answer: Answer,
    },
    Peek(Address),
    Diff(Address),
    Stop(Address),
    Remove(Address),
    Merge(Address),
    Land(Address),
    Pin(Address),
    Unpin(Address),
    Backlog(BacklogVerb, Address),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BacklogVerb {
    /// Only marks it as read.
    Show,
    Pause,
    Resume,
    Remove,
}

impl Call {
    /// The words after `fleetsh`. The user's text always follows `--`, so that it is never read as a flag.
    pub fn arguments(&self) -> Vec<String> {
        match self {
            Self::Start { line, flags } => {
                [&flags[..], &["--bg".to_owned(), "--".to_owned(), line.clone()]].concat()
            }
            Self::Reply { address, line } => address.arguments(&["send"], &[line]),
            Self::Rename { address, name } => address.arguments(&["send"], &[&format!("/rename {name}")]),
            Self::Answer { address, request, answer } => {
                let request = format!("--request={request}");
                match answer {
                    Answer::Approve => address.arguments(&["approve", &request], &[]),
                    Answer::Always => address.arguments(&["approve", "--always", &request], &[]),
                    Answer::Into(mode) => {
                        address.arguments(&["approve", "--mode", mode.name(), &request], &[])
                    }
                    Answer::Deny => address.arguments(&["deny", &request], &[]),
                    Answer::Text(reason) => address.arguments(&["deny", &request], &[reason]),
                }
            }
            Self::Peek(address) => address.arguments(&["peek", "--json"], &[]),
            Self::Diff(address) => address.arguments(&["diff"], &[]),
            Self::Stop(address) => address.arguments(&["stop"], &[]),
            Self::Remove(address) => address.arguments(&["rm"], &[]),
            Self::Merge(address) => address.arguments(&["merge"], &[]),
            Self::Land(address) => address.arguments(&["land", "--no-wait"], &[]),
            Self::Pin(address) => address.arguments(&["pin"], &[]),
            Self::Backlog(verb, address) => {
                let verb = match verb {
                    BacklogVerb::Show => "show",
                    BacklogVerb::Pause => "pause",
                    BacklogVerb::Resume => "resume",
                    BacklogVerb::Remove => "rm",
                };
                address.arguments(&["backlog", verb], &[])
            }
            Self::Unpin(address) => address.arguments(&["pin", "--off"], &[]),
        }
    }
}
