//! Claude Code's own files about a conversation.

use super::steering::message_id;
use crate::{driver::stdio::text, process::ExecContext, store::files};
use anyhow::{Context, Result};
use fleetsh_shared::{model::PlanStep, session::Handed};
use serde_json::Value;
use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
};

#[derive(Debug, Default)]
pub struct Records {
    folder: PathBuf,
    /// The task list that the user has told it to share between conversations.
    shared_list: Option<String>,
}

pub fn step(words: &Value, status: &Value) -> PlanStep {
    PlanStep { text: text(words).to_owned(), done: status == "completed", is_active: status == "in_progress" }
}

impl Records {
    pub fn of(context: &ExecContext) -> Self {
        let variable = |name| context.environment.get_os(name).map(PathBuf::from);
        Self {
            folder: variable("CLAUDE_CONFIG_DIR")
                .unwrap_or_else(|| variable("HOME").unwrap_or_default().join(".claude")),
            shared_list: context.environment.get("CLAUDE_CODE_TASK_LIST_ID").map(str::to_owned),
        }
    }

    pub fn is_plan(&self, path: &str) -> bool {
        Path::new(path).starts_with(self.folder.join("plans"))
    }

    /// Its tools change one task at a time, and the list outlives its process.
    pub fn tasks(&self, conversation: &str) -> Vec<PlanStep> {
        let paths = files::paths_in(
            &self.folder.join("tasks").join(self.shared_list.as_deref().unwrap_or(conversation)),
        );
        let read = |path: &PathBuf| serde_json::from_slice::<Value>(&std::fs::read(path).ok()?).ok();
        let mut tasks: Vec<Value> =
            paths.iter().filter_map(read).filter(|task| task["subject"].is_string()).collect();
        tasks.sort_by_key(|task| text(&task["id"]).parse::<u64>().ok());
        tasks.iter().map(|task| step(&task["subject"], &task["status"])).collect()
    }

    pub fn heard(&self, session: &str, conversation: &str, lines: &[Handed]) -> Result<Vec<u64>> {
        let projects = files::paths_in(&self.folder.join("projects"));
        let file = projects
            .iter()
            .find_map(|project| File::open(project.join(format!("{conversation}.jsonl"))).ok());
        let ids: Vec<(u64, String)> =
            lines.iter().map(|line| (line.token, message_id(session, line.token))).collect();
        let mut heard = Vec::new();
        for line in BufReader::new(file.context("the agent's record was not found")?).split(b'\n') {
            let line = line?;
            for (token, id) in
                ids.iter().filter(|(_, id)| memchr::memmem::find(&line, id.as_bytes()).is_some())
            {
                // It is an attachment if it joined a turn, and a message if it began one.
                let record: Value = serde_json::from_slice(&line).unwrap_or_default();
                if record["attachment"]["source_uuid"] == **id || record["uuid"] == **id {
                    heard.push(*token);
                }
            }
        }
        Ok(heard)
    }
}
