//! What the view asks to have done. Its front ends run each as a `fleetsh` command.

use super::Address;
use crate::model::RequestId;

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
    Approve {
        address: Address,
        request: RequestId,
    },
    Deny {
        address: Address,
        request: RequestId,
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
            Self::Approve { address, request } => {
                address.arguments(&["approve", &format!("--request={request}")], &[])
            }
            Self::Deny { address, request } => {
                address.arguments(&["deny", &format!("--request={request}")], &[])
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
