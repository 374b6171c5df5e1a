//! Codex's own records of a conversation and its subagents.
//!
//! They have each call's tokens as it ends. codex-acp gives none before a turn finishes, none for a turn
//! that a plan's limit or a kill ends, and none for subagents.

use super::codex::own_folder;
use crate::{
    driver::{
        own_sessions::{Past, Wanted, opening_records, updated},
        stdio::{items, sum, text},
    },
    process::ExecContext,
};
use anyhow::{Context, Result};
use fleetsh_shared::{
    model::{Time, Usage},
    session::Handed,
    text::mention,
};
use serde_json::Value;
use std::{
    fs::File,
    io::{BufRead, BufReader, Seek, SeekFrom},
    path::{Path, PathBuf},
};
use walkdir::{DirEntry, WalkDir};

const NEWEST_FILES: usize = 200;

#[derive(Debug, Default)]
struct Thread {
    id: String,
    path: Option<PathBuf>,
    offset: u64,
    was_sought: bool,
}

#[derive(Debug)]
pub struct Rollouts {
    folder: PathBuf,
    threads: Vec<Thread>,
    totals: Usage,
}

impl Thread {
    /// The folders are named by date, so a file that was not there before is among the newest.
    fn find(&mut self, folder: &Path) -> Option<PathBuf> {
        let most = if std::mem::replace(&mut self.was_sought, true) { NEWEST_FILES } else { usize::MAX };
        let entries = WalkDir::new(folder).sort_by(|a, b| b.file_name().cmp(a.file_name()));
        let name_end = format!("{}.jsonl", self.id);
        let is_own = |entry: &DirEntry| entry.file_name().to_string_lossy().ends_with(&name_end);
        entries.into_iter().flatten().take(most).find(is_own).map(DirEntry::into_path)
    }

    /// Passes on each new record that is of use. A subagent's file may repeat its parent's.
    fn read_on(&mut self, folder: &Path, mut take: impl FnMut(&Value)) -> Option<()> {
        self.path = self.path.take().or_else(|| self.find(folder));
        let mut file = BufReader::new(File::open(self.path.as_ref()?).ok()?);
        file.seek(SeekFrom::Start(self.offset)).ok()?;
        let mut line = String::new();
        while file.read_line(&mut line).ok()? > 0 && line.ends_with('\n') {
            self.offset += line.len() as u64;
            if (line.contains("token_usage_record") || line.contains("agent_thread_id"))
                && let Ok(record) = serde_json::from_str::<Value>(&line)
                && record["payload"]["thread_id"] == *self.id
            {
                take(&record);
            }
            line.clear();
        }
        Some(())
    }
}

impl Rollouts {
    pub fn of(conversation: &str, context: &ExecContext) -> Self {
        let threads = vec![Thread { id: conversation.to_owned(), ..Thread::default() }];
        Self { folder: own_folder(context).join("sessions"), threads, totals: Usage::default() }
    }

    pub fn past(context: &ExecContext, wanted: Wanted) -> Vec<Past> {
        let entries = WalkDir::new(own_folder(context).join("sessions"))
            .sort_by(|a, b| b.file_name().cmp(a.file_name()))
            .into_iter()
            .flatten();
        let (most, start) = match wanted {
            Wanted::In(_) => (NEWEST_FILES * 5, ""),
            Wanted::Named(start) => (usize::MAX, start),
        };
        let read = |entry: DirEntry| {
            let mut records = opening_records(entry.path());
            let head = records.next()?["payload"].take();
            let (id, cwd) = (text(&head["id"]).to_owned(), PathBuf::from(text(&head["cwd"])));
            // A subagent's source is an object.
            let is_wanted = head["source"].is_string()
                && id.starts_with(start)
                && !matches!(wanted, Wanted::In(folder) if folder != cwd);
            let typed = is_wanted
                .then(|| records.find(|record| record["payload"]["item"]["type"] == "UserMessage"))??;
            Some(Past {
                id,
                cwd,
                prompt: text(&typed["payload"]["item"]["content"][0]["text"]).to_owned(),
                updated: updated(entry.path()),
            })
        };
        entries
            .take(most)
            .filter(|entry| {
                entry.file_type().is_file() && entry.file_name().to_string_lossy().contains(start)
            })
            .filter_map(read)
            .collect()
    }

    /// The tokens of the lines that its model has been given since each was handed over.
    pub fn heard(mut self, lines: &[Handed]) -> Result<Vec<u64>> {
        let path = self
            .threads
            .first_mut()
            .and_then(|thread| thread.find(&self.folder))
            .context("the agent's record was not found")?;
        // An image's mention has lost its sign.
        let words = |text: &str| mention::verbatim(text).replace('@', "");
        let mut heard = Vec::new();
        for line in BufReader::new(File::open(path)?).split(b'\n') {
            let record: Value = serde_json::from_slice(&line?).unwrap_or_default();
            if record["type"] != "response_item" || record["payload"]["role"] != "user" {
                continue;
            }
            let at: Time = text(&record["timestamp"]).parse().unwrap_or_default();
            let is_it = |line: &&Handed| {
                !heard.contains(&line.token)
                    && at.timestamp_millis() >= line.at.timestamp_millis()
                    && items(&record["payload"]["content"])
                        .iter()
                        .any(|part| words(text(&part["text"])).contains(&words(&line.text)))
            };
            heard.extend(lines.iter().find(is_it).map(|line| line.token));
        }
        Ok(heard)
    }

    /// As far as they could be read. Without the files, each finished turn still brings its own figures.
    pub fn totals(&mut self) -> Usage {
        let mut next = 0;
        while let Some(thread) = self.threads.get_mut(next) {
            let mut subagents = Vec::new();
            thread.read_on(&self.folder, |record| {
                let payload = &record["payload"];
                subagents.extend(payload["item"]["agent_thread_id"].as_str().map(str::to_owned));
                if record["type"] == "token_usage_record" {
                    let [input_tokens, output_tokens] =
                        ["input_tokens", "output_tokens"].map(|key| sum(&payload["usage"], &[key]));
                    self.totals += Usage { input_tokens, output_tokens, cost_usd: None };
                }
            });
            for id in subagents {
                if self.threads.iter().all(|known| known.id != id) {
                    self.threads.push(Thread { id, ..Thread::default() });
                }
            }
            next += 1;
        }
        self.totals
    }
}
