//! `schedules/ID.json`.

use super::FormatError;
use crate::model::{Mode, SessionId, Time, Usd};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{collections::BTreeSet, path::PathBuf};

/// Format 1 has the schedule's fields at the top. Its scheduler cannot read this, and so exits and
/// leaves the work to the present one.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ScheduleFile {
    pub schedule: Schedule,
}

/// `schedule list --json` also prints this.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Schedule {
    pub id: String,
    pub cron: String,
    pub line: String,
    pub cwd: PathBuf,
    pub next_at: Option<Time>,
    pub runs: Vec<Run>,
    pub flags: Flags,
    pub path: String,
    pub trusted_digest: Option<String>,
    pub gate: Option<ScheduleGate>,
    /// The variables whose values were in the line or the gate, where `[secret:NAME]` now stands.
    pub secrets: BTreeSet<String>,
}

/// A command that decides whether a run is worth starting.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ScheduleGate {
    If {
        command: String,
    },
    /// `seen` is the fingerprint of the output that last started a run.
    OnChange {
        command: String,
        seen: Option<String>,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub at: Time,
    pub session: Option<SessionId>,
    /// Why it has no session.
    pub problem: Option<String>,
}

/// The session flags of each run.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Flags {
    pub agent: Option<String>,
    pub name: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub permission_mode: Option<Mode>,
    pub dangerously_skip_permissions: bool,
    pub add_dir: Vec<String>,
    pub settings: Option<String>,
    pub mcp_config: Vec<String>,
    pub plugin_dir: Vec<String>,
    pub fallback: Vec<String>,
    pub worktree: bool,
    pub no_worktree: bool,
    pub base: Option<String>,
    pub land: bool,
    pub pr: bool,
    pub after: Vec<String>,
    pub max_turns: Option<u32>,
    pub max_budget_usd: Option<Usd>,
    pub trust: bool,
}

impl Schedule {
    pub fn decode(json: &str) -> Result<Self, FormatError> {
        let mut file: Value = super::decode(json)?;
        if file.get("v").is_some() {
            return super::decode_whole(&file["schedule"]);
        }
        if let Some(flags) = file.get_mut("flags").and_then(Value::as_object_mut) {
            flags.insert("base".to_owned(), Value::Null);
            flags.extend(["fallback", "after"].map(|name| (name.to_owned(), Value::Array(Vec::new()))));
            flags.extend(["land", "pr"].map(|name| (name.to_owned(), Value::Bool(false))));
        }
        if let Some(fields) = file.as_object_mut() {
            fields.insert("gate".to_owned(), Value::Null);
            fields.insert("secrets".to_owned(), Value::Array(Vec::new()));
        }
        super::decode_whole(&file)
    }

    /// The line, and the gate's command.
    pub fn commands_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let gate = self
            .gate
            .as_mut()
            .map(|(ScheduleGate::If { command } | ScheduleGate::OnChange { command, .. })| command);
        [&mut self.line].into_iter().chain(gate)
    }
}

impl ScheduleGate {
    pub fn command(&self) -> &str {
        let (Self::If { command } | Self::OnChange { command, .. }) = self;
        command
    }
}
