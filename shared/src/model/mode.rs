//! What an agent may do without asking.

use super::Refusal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::str::FromStr;

/// Permission modes, strictest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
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
