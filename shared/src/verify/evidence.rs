//! The bounded record of recent work that a judge is shown.

use crate::{
    model::{Event, Origin},
    text::{head, last_lines, one_line, plain, tail},
};
use std::collections::VecDeque;

const TRANSCRIPT_BYTES: usize = 10_000;
const LEDGER_ENTRIES: usize = 30;

#[derive(Debug, Clone, Default)]
pub struct Evidence {
    transcript: String,
    ledger: VecDeque<LedgerEntry>,
}

#[derive(Debug, Clone)]
struct LedgerEntry {
    id: String,
    command: String,
    result: String,
}

impl Evidence {
    pub fn note(&mut self, event: &Event) {
        match event {
            Event::GoalSet { .. } => self.ledger.clear(),
            Event::Prompt { text, origin: Origin::User } => self.add("user", &head(text, 1000)),
            Event::Text { text } => self.add("worker", &tail(text, 6000)),
            Event::Output { text } => self.add("output", &tail(text, 6000)),
            Event::Tool { id, name, summary, .. } => {
                let command = head(&one_line(&format!("{name}: {}", head(summary, 400))), 120);
                self.add("tool", &command);
                self.enter(id, command, "unfinished".to_owned());
            }
            Event::ToolEnded { id, failed, exit_code, output, .. } => {
                self.add("tool output", &tail(output, 1500));
                if let Some(entry) = self.ledger.iter_mut().rfind(|entry| entry.id == *id) {
                    entry.result = match (exit_code, failed) {
                        (Some(code), _) => format!("exited {code}"),
                        (None, true) => "failed".to_owned(),
                        (None, false) => "ended, exit code unknown".to_owned(),
                    };
                }
            }
            Event::Reported { text, .. } => self.add("tool output", &tail(text, 1500)),
            Event::ShellEnded { command, exit } => {
                self.enter("", head(&one_line(command), 120), exit.to_string())
            }
            _ => {}
        }
    }

    fn add(&mut self, speaker: &str, text: &str) {
        self.transcript =
            tail(&format!("{}[{speaker}] {}\n", self.transcript, plain(text).trim()), TRANSCRIPT_BYTES);
    }

    fn enter(&mut self, id: &str, command: String, result: String) {
        if self.ledger.len() == LEDGER_ENTRIES {
            self.ledger.pop_front();
        }
        self.ledger.push_back(LedgerEntry { id: id.to_owned(), command, result });
    }

    pub fn transcript(&self) -> &str {
        &self.transcript
    }

    /// The end of the transcript, marked for a person and not for a judge.
    pub fn last_lines(&self, count: usize) -> Vec<String> {
        let marks = [
            ("[worker] ", ""),
            ("[output] ", ""),
            ("[user] ", "› "),
            ("[tool] ", "• "),
            ("[tool output] ", "  "),
        ];
        let readable = |line: &str| {
            let marked =
                marks.iter().find_map(|(mark, shown)| Some(format!("{shown}{}", line.strip_prefix(mark)?)));
            marked.unwrap_or_else(|| line.to_owned())
        };
        last_lines(&self.transcript, count).into_iter().map(readable).collect()
    }

    pub fn ledger(&self) -> String {
        self.ledger.iter().map(|entry| format!("{} -> {}\n", entry.command, entry.result)).collect()
    }
}
