//! ACP's session updates, as neutral events.

use super::{
    figures::{self, Meter},
    items, text,
};
use crate::{
    diff::edit_diff,
    driver::{Report, Reporter, TEXT_BYTES, keep_end},
    settings::profile::Dialect,
};
use agent_client_protocol::Error;
use fleetsh_shared::{
    model::{AgentEvent, Event, Facts, Failure, FailureClass, Offer, PlanStep, SUBAGENT, TurnEnd},
    text::tail,
};
use serde_json::Value;
use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    rc::Rc,
};

/// A tool call, which agents describe a piece at a time.
#[derive(Debug, Clone, Default)]
pub struct Call {
    pub kind: String,
    pub title: String,
    pub command: Option<String>,
    pub diff: Option<String>,
    pub paths: Vec<String>,
    pub input: Value,
    /// The MCP server whose tool it is, where the agent says so.
    pub server: Option<String>,
    output: String,
    lines_cut: usize,
    exit_code: Option<i32>,
    is_announced: bool,
}

impl Call {
    fn learn(&mut self, update: &Value) {
        for (field, key) in [(&mut self.kind, "kind"), (&mut self.title, "title")] {
            if let Some(value) = update[key].as_str() {
                value.clone_into(field);
            }
        }
        if update["rawInput"].as_object().is_some_and(|input| !input.is_empty()) {
            self.input = update["rawInput"].clone();
        }
        let command = &self.input["command"];
        let words = command.as_array().map(|words| shell_words::join(words.iter().map(text)));
        self.command = command.as_str().map(str::to_owned).or(words);
        let diffs: Vec<&Value> =
            items(&update["content"]).iter().filter(|part| part["type"] == "diff").collect();
        if !diffs.is_empty() {
            self.diff = Some(
                diffs
                    .iter()
                    .map(|it| edit_diff(text(&it["path"]), text(&it["oldText"]), text(&it["newText"])))
                    .collect(),
            );
        }
        self.paths
            .extend(items(&update["locations"]).iter().chain(diffs).map(|it| text(&it["path"]).to_owned()));
        let shown: String =
            items(&update["content"]).iter().map(|part| text(&part["content"]["text"])).collect();
        let meta = &update["_meta"];
        self.server =
            meta["gemini-cli"]["mcp"]["server_name"].as_str().map(str::to_owned).or(self.server.take());
        let streamed =
            [&meta["terminal_output_delta"]["data"], &meta["terminal_output"]["data"]].map(text).concat();
        if shown.is_empty() {
            self.output += &streamed;
        } else {
            (self.output, self.lines_cut) = (shown, 0);
        }
        self.lines_cut += keep_end(&mut self.output);
        let exits = [
            &meta["terminal_exit"]["exit_code"],
            &update["rawOutput"]["metadata"]["exit"],
            &update["rawOutput"]["exit_code"],
        ];
        self.exit_code = exits.iter().find_map(|code| code.as_i64()?.try_into().ok()).or(self.exit_code);
    }

    pub fn name(&self) -> &'static str {
        match self.kind.as_str() {
            "execute" => "Run",
            "edit" => "Edit",
            "read" => "Read",
            "search" => "Search",
            "fetch" => "Fetch",
            "think" if !self.is_compaction() => SUBAGENT,
            _ => "Tool",
        }
    }

    fn is_compaction(&self) -> bool {
        self.kind == "think" && self.title == "Compact conversation"
    }

    pub fn summary(&self) -> &str {
        let path = self
            .paths
            .first()
            .filter(|first| self.kind == "edit" && self.paths.iter().all(|path| path == *first));
        self.command.as_ref().or(path).unwrap_or(&self.title)
    }
}

pub struct Updates {
    reporter: Reporter,
    message: String,
    thought: String,
    calls: HashMap<String, Call>,
    meter: Rc<RefCell<Meter>>,
    /// Whether this turn has shown any text or tool call.
    has_acted: bool,
    /// Codex reports some errors this way, and then ends the turn as if all were well.
    has_system_error: bool,
    /// Commands that were still running when their turn ended.
    left_running: HashSet<String>,
}

impl Updates {
    pub fn new(meter: Rc<RefCell<Meter>>, reporter: Reporter) -> Self {
        Self {
            meter,
            reporter,
            message: String::new(),
            thought: String::new(),
            calls: HashMap::new(),
            has_acted: false,
            has_system_error: false,
            left_running: HashSet::new(),
        }
    }

    /// Loading a conversation replays it, and the journal has all that already.
    pub fn could_be_replayed(method: &str, params: &Value) -> bool {
        method == "session/update" && params["update"]["sessionUpdate"] != "available_commands_update"
    }

    fn flush_thought(&mut self) {
        let text = std::mem::take(&mut self.thought);
        if !text.trim().is_empty() {
            self.reporter.did(Event::Thought { text });
        }
    }

    pub fn flush(&mut self) {
        self.flush_thought();
        let text = std::mem::take(&mut self.message);
        if !text.trim().is_empty() {
            self.reporter.did(Event::Text { text });
        }
    }

    pub fn take(&mut self, method: &str, params: &Value) {
        self.reporter.send(Report::Alive);
        match method {
            "session/update" => self.on_update(&params["update"]),
            "quota/status_update" => {
                let windows = figures::windows(params);
                if !windows.is_empty() {
                    self.reporter.event(AgentEvent::Plan(windows));
                }
            }
            _ => {}
        }
    }

    fn note_retry(&self) {
        self.reporter.event(AgentEvent::Retrying(Some("retrying the model".to_owned())));
    }

    fn on_update(&mut self, update: &Value) {
        let words = text(&update["content"]["text"]);
        match text(&update["sessionUpdate"]) {
            // Gemini sends both of these as if the model had said them.
            "agent_message_chunk" if words.starts_with("[MODE_UPDATE] ") => {}
            "agent_thought_chunk" if words.starts_with("[Retry ") => self.note_retry(),
            "agent_thought_chunk" if self.thought.len() < TEXT_BYTES => {
                if !self.message.is_empty() {
                    self.flush();
                }
                self.thought += words;
            }
            "agent_message_chunk" => {
                self.flush_thought();
                self.has_acted = true;
                if let Some(id) = update["messageId"].as_str() {
                    self.reporter.send(Report::Message(id.to_owned()));
                }
                self.message += words;
                self.reporter.send(Report::Delta(words.to_owned()));
                if self.message.len() > TEXT_BYTES / 2 {
                    self.flush();
                }
            }
            "tool_call" | "tool_call_update" => self.on_tool(update),
            "plan" => {
                self.flush();
                let step = |entry: &Value| PlanStep {
                    text: text(&entry["content"]).to_owned(),
                    done: entry["status"] == "completed",
                    is_active: entry["status"] == "in_progress",
                };
                self.reporter
                    .did(Event::Plan { steps: items(&update["entries"]).iter().map(step).collect() });
            }
            "available_commands_update" => {
                let offer = |it: &Value| Offer {
                    name: text(&it["name"]).to_owned(),
                    about: text(&it["description"]).to_owned(),
                };
                self.reporter
                    .send(Report::Commands(items(&update["availableCommands"]).iter().map(offer).collect()));
            }
            "usage_update" => {
                self.reporter.send(Report::Facts(Facts {
                    context_tokens: update["used"].as_u64(),
                    context_size: update["size"].as_u64(),
                    ..Facts::default()
                }));
                self.meter.borrow_mut().on_update(update);
            }
            "session_info_update" if update["_meta"]["codex"]["error"]["willRetry"] == true => {
                self.note_retry()
            }
            "session_info_update" => {
                self.has_system_error |= update["_meta"]["codex"]["threadStatus"]["type"] == "systemError"
            }
            _ => {}
        }
    }

    fn on_tool(&mut self, update: &Value) {
        self.has_acted = true;
        self.meter.borrow_mut().catch_up();
        self.flush();
        let (id, status) = (text(&update["toolCallId"]).to_owned(), text(&update["status"]));
        let call = self.calls.entry(id.clone()).or_default();
        call.learn(update);
        if call.is_compaction() && status != "failed" {
            if status == "completed" {
                self.reporter.did(Event::Notice { text: "Compacted the conversation.".to_owned() });
            }
            return;
        }
        // While it is pending, its arguments may not have arrived, and some give an edit's diff only at its end.
        let is_described = status != "pending"
            && (call.kind != "edit" || call.diff.is_some() || matches!(status, "completed" | "failed"));
        if is_described && !std::mem::replace(&mut call.is_announced, true) {
            self.reporter.did(Event::Tool {
                id: id.clone(),
                name: call.name().to_owned(),
                summary: call.summary().to_owned(),
                diff: call.diff.clone(),
                parent: None,
            });
            if call.kind == "think" {
                self.reporter.event(AgentEvent::Delegated(id.clone()));
            }
        }
        if matches!(status, "completed" | "failed")
            && let Some(Call { output, lines_cut, exit_code, kind, .. }) = self.calls.remove(&id)
        {
            // After an edit, they only tell the model that it was made.
            let output = if kind == "edit" && status == "completed" { String::new() } else { output };
            if self.left_running.remove(&id) {
                self.reporter.event(AgentEvent::Background(self.left_running.len()));
            }
            self.reporter.did(Event::ToolEnded {
                id,
                failed: status == "failed" || exit_code.is_some_and(|code| code != 0),
                exit_code,
                output,
                lines_cut: Some(lines_cut),
            });
        }
    }

    pub fn call_asked_about(&mut self, update: &Value) -> Call {
        self.flush();
        let call = self.calls.entry(text(&update["toolCallId"]).to_owned()).or_default();
        call.learn(update);
        call.clone()
    }

    pub fn conclude(&mut self, result: &Result<Value, Error>) -> TurnEnd {
        self.meter.borrow_mut().end_turn(result.as_ref().unwrap_or(&Value::Null));
        self.calls.retain(|_, call| call.kind == "execute" && call.is_announced && call.exit_code.is_none());
        if !self.calls.is_empty() || !self.left_running.is_empty() {
            self.left_running = self.calls.keys().cloned().collect();
            self.reporter.event(AgentEvent::Background(self.left_running.len()));
        }
        let has_acted = std::mem::take(&mut self.has_acted);
        // The error's own words come as the end of the reply, and are not the model's.
        let error_words = std::mem::take(&mut self.has_system_error)
            .then(|| tail(std::mem::take(&mut self.message).trim(), 600));
        self.flush();
        TurnEnd::Failed(match (result, error_words) {
            (Err(error), _) => figures::failure_of(error),
            (Ok(_), Some(words)) => Failure::from_words(&words),
            (Ok(response), None) => {
                let called_no_model =
                    !has_acted && response["_meta"]["quota"]["model_usage"] == Value::Array(Vec::new());
                match text(&response["stopReason"]) {
                    "cancelled" => return TurnEnd::Interrupted,
                    "refusal" => Failure::other("the model refused to go on"),
                    "max_tokens" if called_no_model => Failure::new(FailureClass::Overflow, "max_tokens"),
                    "max_tokens" => Failure::other("the model reached its limit of tokens (max_tokens)"),
                    "max_turn_requests" => Failure::other(
                        "the agent stopped the turn as too long or as a loop (max_turn_requests)",
                    ),
                    _ if called_no_model && self.meter.borrow().dialect == Dialect::Gemini => Failure::other(
                        "the prompt reached no model, as when one of the agent's hooks blocks it",
                    ),
                    _ => return TurnEnd::Finished,
                }
            }
        })
    }
}
