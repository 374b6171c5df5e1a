//! Claude Code's own files about a conversation.

use super::steering::message_id;
use crate::{
    driver::{
        own_sessions::{Live, Past, Wanted, opening_records, updated},
        stdio::{items, text},
    },
    process::ExecContext,
    store::files,
};
use anyhow::{Context, Result};
use fleetsh_shared::{
    model::{PlanStep, Status, Time},
    session::Handed,
};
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

    /// These files are what `claude agents` lists. A program that drives it is no session of a person's.
    pub fn live(&self) -> Vec<Live> {
        let read = |path: &PathBuf| {
            let it: Value = serde_json::from_slice(&std::fs::read(path).ok()?).ok()?;
            let time = |key: &str| Time::from_timestamp_millis(it[key].as_i64()?);
            let (status, detail) = match text(&it["status"]) {
                "idle" => (Status::Done, "idle"),
                "waiting" => (Status::Blocked, it["waitingFor"].as_str().unwrap_or("waits for you")),
                _ => (Status::Running, "working"),
            };
            let live = Live {
                pid: it["pid"].as_u64()?.try_into().ok()?,
                id: it["sessionId"].as_str()?.to_owned(),
                name: text(&it["name"]).to_owned(),
                cwd: text(&it["cwd"]).to_owned(),
                status,
                detail: detail.to_owned(),
                started: time("startedAt")?,
                updated: time("statusUpdatedAt").or(time("startedAt"))?,
            };
            (!text(&it["entrypoint"]).starts_with("sdk")).then_some(live)
        };
        files::paths_in(&self.folder.join("sessions"))
            .iter()
            .filter(|path| path.extension().is_some_and(|it| it == "json"))
            .filter_map(read)
            .collect()
    }

    pub fn past(&self, wanted: Wanted) -> Vec<Past> {
        let projects = self.folder.join("projects");
        let (folders, start) = match wanted {
            Wanted::In(cwd) => (
                vec![projects.join(cwd.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-"))],
                "",
            ),
            Wanted::Named(start) => (files::paths_in(&projects), start),
        };
        let read = |path: PathBuf| {
            let id = path
                .file_name()?
                .to_str()?
                .strip_suffix(".jsonl")
                .filter(|id| id.starts_with(start))?
                .to_owned();
            let typed = |record: Value| {
                let content = &record["message"]["content"];
                let words = content
                    .as_str()
                    .or_else(|| items(content).iter().find_map(|part| part["text"].as_str()))?;
                (record["type"] == "user" && record["isMeta"] != true && !words.starts_with('<'))
                    .then(|| (text(&record["cwd"]).into(), words.to_owned()))
            };
            let (cwd, prompt) = opening_records(&path).find_map(typed)?;
            Some(Past { id, cwd, prompt, updated: updated(&path) })
        };
        folders.iter().flat_map(|folder| files::paths_in(folder)).filter_map(read).collect()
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
