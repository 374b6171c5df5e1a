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
    /// With no turn, the whole change.
    Review {
        address: Address,
        turn: Option<u32>,
    },
    Comments {
        address: Address,
        line: String,
    },
    Rewind {
        address: Address,
        turn: u32,
    },
    PullRequest(Address),
    /// What happened while the user was away, if they were.
    Digest,
    Search(String),
    /// The words that could end a line which starts with flags.
    Complete(String),
    Stop(Address),
    Merge(Address),
    /// These two take sessions of one host.
    Remove(Vec<Address>),
    Land(Vec<Address>),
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

fn on_all(verb: &[&str], addresses: &[Address]) -> Vec<String> {
    let others: Vec<&str> = addresses.iter().skip(1).map(|address| &*address.id).collect();
    addresses.first().map(|first| first.arguments(verb, &others)).unwrap_or_default()
}

impl Call {
    /// The words after `fleetsh`. The user's text always follows `--`, so that it is never read as a flag.
    pub fn arguments(&self) -> Vec<String> {
        match self {
            Self::Start { line, flags } => {
                [&flags[..], &["--bg", "--flags-in-line", "--", line].map(str::to_owned)].concat()
            }
            Self::Reply { address, line } | Self::Comments { address, line } => {
                address.arguments(&["send"], &[line])
            }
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
            Self::Review { address, turn: None } => address.arguments(&["review", "--data"], &[]),
            Self::Review { address, turn: Some(turn) } => {
                address.arguments(&["review", "--data", &format!("--turn={turn}")], &[])
            }
            Self::Rewind { address, turn } => address.arguments(&["rewind"], &[&turn.to_string()]),
            Self::PullRequest(address) => address.arguments(&["pr"], &[]),
            Self::Digest => ["digest", "--if-away"].map(str::to_owned).into(),
            Self::Search(text) => ["search", "--json", "--", text].map(str::to_owned).into(),
            Self::Complete(line) => ["complete-line", "--", line].map(str::to_owned).into(),
            Self::Stop(address) => address.arguments(&["stop"], &[]),
            Self::Remove(addresses) => on_all(&["rm"], addresses),
            Self::Merge(address) => address.arguments(&["merge"], &[]),
            Self::Land(addresses) => on_all(&["land", "--no-wait"], addresses),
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
