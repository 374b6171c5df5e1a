//! Claude Code's messages, as neutral events.

use super::{
    figures::{self, Trouble},
    requests::{self, Pending},
};
use crate::{
    driver::{
        Launch, Report, Reporter,
        stdio::{items, text},
        tally::Tally,
    },
    process::ProcessTree,
};
use fleetsh_shared::{
    model::{AgentEvent, Answer, Event, Failure, FailureClass, Mode, RequestId, TurnEnd},
    text::{head, mention},
};
use serde_json::{Value, json};
use std::{cell::RefCell, rc::Rc};
use tokio::sync::mpsc::UnboundedSender;

/// Whether its totals have been asked for. On a plan each answer may cost it a request, so one is
/// asked at a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Poll {
    Idle,
    /// For the totals that a resumed conversation starts from.
    Baseline,
    Asked,
    /// More was spent meanwhile.
    Outdated,
}

pub struct Stream {
    reporter: Reporter,
    input: UnboundedSender<String>,
    pub tree: Rc<RefCell<Option<ProcessTree>>>,
    /// The prompt of the turn under way.
    pub prompt: Option<String>,
    /// The prompt waits until the mode and the baseline are settled.
    is_held: bool,
    waits_for_baseline: bool,
    mode_ceiling: Option<Mode>,
    is_running: bool,
    has_background: bool,
    /// A turn ends when it has a result and the agent is idle.
    result: Option<TurnEnd>,
    trouble: Trouble,
    pending: Vec<Pending>,
    shell_calls: Vec<String>,
    leaves_plan: bool,
    tally: Tally,
    poll: Poll,
}

impl Stream {
    pub fn new(
        reporter: Reporter,
        input: UnboundedSender<String>,
        tree: Rc<RefCell<Option<ProcessTree>>>,
    ) -> Self {
        Self {
            reporter,
            input,
            tree,
            prompt: None,
            is_held: false,
            waits_for_baseline: true,
            mode_ceiling: None,
            is_running: false,
            has_background: false,
            result: None,
            trouble: Trouble::default(),
            pending: Vec::new(),
            shell_calls: Vec::new(),
            leaves_plan: false,
            tally: Tally::default(),
            poll: Poll::Idle,
        }
    }

    pub fn initialize(&mut self, launch: &Launch) {
        self.control(json!({ "subtype": "initialize" }));
        if launch.options.mode.is_none() {
            self.mode_ceiling = launch.mode_ceiling;
        }
        if launch.conversation.is_some() {
            self.ask_for_totals();
            self.poll = Poll::Baseline;
        }
    }

    pub fn is_busy(&self) -> bool {
        self.is_running || self.has_background
    }

    fn write(&self, message: &Value) {
        // If it has gone, the reader says so.
        let _ = self.input.send(message.to_string());
    }

    pub fn control(&self, request: Value) {
        let id = format!("{}-{}", text(&request["subtype"]), crate::id::new_id());
        self.write(&json!({ "type": "control_request", "request_id": id, "request": request }));
    }

    pub fn send_prompt(&mut self, text: String) {
        (self.prompt, self.is_running, self.is_held) = (Some(text), true, true);
        self.release_prompt();
    }

    fn release_prompt(&mut self) {
        let is_ready =
            (self.poll != Poll::Baseline || !self.waits_for_baseline) && self.mode_ceiling.is_none();
        let Some(text) = self.prompt.as_ref().filter(|_| self.is_held && is_ready) else { return };
        let mut message =
            json!({ "type": "user", "message": { "role": "user", "content": mention::verbatim(text) } });
        // This also skips what it attaches to the start of a turn, so it is set only where it is needed.
        if mention::has_marks(text) {
            message["client_composed"] = true.into();
        }
        self.write(&message);
        self.is_held = false;
    }

    /// For a program that speaks this protocol and ignores the question. An answer still counts if it
    /// comes before the turn's result.
    pub fn stop_waiting_for_baseline(&mut self) {
        self.waits_for_baseline = false;
        self.release_prompt();
    }

    pub fn interrupt(&mut self) {
        if std::mem::take(&mut self.is_held) {
            self.result = Some(TurnEnd::Interrupted);
            self.end_turn();
        } else {
            self.control(json!({ "subtype": "interrupt" }));
        }
    }

    pub fn set_mode(&self, mode: Mode) {
        let name = if mode == Mode::Manual { "default" } else { mode.name() };
        self.control(json!({ "subtype": "set_permission_mode", "mode": name }));
    }

    pub fn answer(&mut self, id: &RequestId, answer: Answer) {
        let Some(mut pending) = self.pending.extract_if(.., |pending| pending.current_id() == *id).next()
        else {
            return;
        };
        self.leaves_plan |= pending.leaves_plan() && answer == Answer::Approve;
        match pending.answer(answer) {
            Some(response) => self.write(&json!({
                "type": "control_response",
                "response": { "subtype": "success", "request_id": pending.id, "response": response },
            })),
            None => self.ask(pending),
        }
    }

    fn ask(&mut self, pending: Pending) {
        self.reporter.event(AgentEvent::Request(pending.request()));
        self.pending.push(pending);
    }

    pub fn take(&mut self, message: &Value) {
        let is_own = message["parent_tool_use_id"].is_null();
        if message["type"] != "control_response" {
            self.reporter.send(Report::Alive);
        }
        match text(&message["type"]) {
            "system" => self.on_system(message),
            "stream_event" => self.on_stream_event(&message["event"], is_own),
            "assistant" => self.on_assistant(message, is_own),
            "user" => {
                for block in items(&message["message"]["content"]) {
                    self.on_tool_result(block);
                }
                // A subagent's call may have been shown before it was counted.
                if !is_own {
                    self.ask_for_totals();
                }
            }
            "result" => self.on_result(message),
            "control_request" => self.on_control_request(text(&message["request_id"]), &message["request"]),
            "control_response" => self.on_control_response(&message["response"]),
            "control_cancel_request" => {
                for pending in
                    self.pending.extract_if(.., |pending| pending.id == text(&message["request_id"]))
                {
                    self.reporter.event(AgentEvent::RequestWithdrawn(pending.current_id()));
                }
            }
            "rate_limit_event" => self.on_rate_limit(&message["rate_limit_info"]),
            "conversation_reset" => self.tally = Tally::default(),
            _ => {}
        }
    }

    fn on_rate_limit(&mut self, limit: &Value) {
        self.trouble.resets_at = if limit["status"] == "rejected" { figures::reset_of(limit) } else { None };
        let windows = figures::windows(limit);
        if !windows.is_empty() {
            self.reporter.event(AgentEvent::Plan(windows));
        }
    }

    fn on_system(&mut self, message: &Value) {
        if let (true, Ok(mode)) = (self.leaves_plan, text(&message["permissionMode"]).parse()) {
            self.leaves_plan = mode == Mode::Plan;
            self.reporter.event(AgentEvent::ModeChanged(mode));
        }
        match (text(&message["subtype"]), text(&message["state"])) {
            ("init", _) => {
                self.reporter.event(AgentEvent::Conversation(text(&message["session_id"]).to_owned()));
                // A result with no idleness after it: the same turn goes on.
                self.result = None;
                if !std::mem::replace(&mut self.is_running, true) {
                    self.reporter.event(AgentEvent::TurnStarted);
                }
            }
            ("session_state_changed", "idle") => self.end_turn(),
            ("background_tasks_changed", _) => {
                let count = items(&message["tasks"]).iter().filter(|task| task["ambient"] != true).count();
                self.has_background = count > 0;
                self.reporter.event(AgentEvent::Background(count));
            }
            ("local_command_output", _) => {
                self.reporter.did(Event::Text { text: text(&message["content"]).to_owned() })
            }
            ("informational", _) if message["prompt_submit_outcome"]["kind"] == "blocked_by_hook" => {
                self.trouble.blocked_by_hook =
                    Some(text(&message["prompt_submit_outcome"]["reason"]).to_owned());
            }
            ("informational", _) if message["level"] == "warning" => {
                self.reporter.did(Event::Notice { text: head(text(&message["content"]), 1000) });
            }
            ("task_started", _) if message["task_type"] == "local_agent" => {
                self.reporter.event(AgentEvent::Delegated(text(&message["tool_use_id"]).to_owned()));
            }
            ("compact_boundary" | "task_notification", _) => self.ask_for_totals(),
            ("api_retry", _) => self.on_retry(message),
            _ => {}
        }
    }

    fn end_turn(&mut self) {
        if let Some(end) = self.result.take() {
            (self.prompt, self.is_running, self.trouble) = (None, false, Trouble::default());
            self.pending.retain(|_| self.has_background);
            self.reporter.event(AgentEvent::TurnEnded(end));
        }
    }

    /// It would retry a refused login for minutes. One retry is enough to refresh a token.
    fn on_retry(&mut self, message: &Value) {
        let class = figures::class_of(text(&message["error"])).unwrap_or(FailureClass::Outage);
        if matches!(class, FailureClass::Login | FailureClass::Credit)
            && message["attempt"].as_u64() >= Some(2)
        {
            self.result =
                Some(TurnEnd::Failed(Failure::new(class, format!("HTTP {}", message["error_status"]))));
            return self.end_turn();
        }
        let why = if class == FailureClass::RateLimit { "rate limit" } else { "retrying the model" };
        self.reporter.event(AgentEvent::Retrying(Some(why.to_owned())));
    }

    fn on_stream_event(&mut self, event: &Value, is_own: bool) {
        match text(&event["type"]) {
            "content_block_delta" if is_own && event["delta"]["type"] == "text_delta" => {
                self.reporter.send(Report::Delta(text(&event["delta"]["text"]).to_owned()));
            }
            "message_stop" => self.ask_for_totals(),
            _ => {}
        }
    }

    fn on_assistant(&mut self, message: &Value, is_own: bool) {
        if let Some(error) = message["error"].as_str() {
            self.trouble.class = figures::class_of(error).or(figures::class_of(text(&message["api_error"])));
            return;
        }
        // A subagent's calls are not streamed.
        if !is_own {
            self.ask_for_totals();
        }
        for block in items(&message["message"]["content"]) {
            match text(&block["type"]) {
                "text" if is_own => self.reporter.did(Event::Text { text: text(&block["text"]).to_owned() }),
                "tool_use" => {
                    self.shell_calls.extend(
                        (block["name"] == "Bash" && block["input"]["run_in_background"] != true)
                            .then(|| text(&block["id"]).to_owned()),
                    );
                    self.reporter.did(requests::tool_event(block));
                }
                _ => {}
            }
        }
    }

    fn on_tool_result(&mut self, block: &Value) {
        let Some(id) = block["tool_use_id"].as_str() else { return };
        let parts = items(&block["content"]).iter().map(|part| text(&part["text"]));
        let output: String = parts.chain(block["content"].as_str()).collect();
        let (failed, is_shell) =
            (block["is_error"] == true, self.shell_calls.extract_if(.., |call| call == id).count() > 0);
        let stated = output.strip_prefix("Exit code ").and_then(|rest| rest.lines().next()?.parse().ok());
        let exit_code = if failed { stated } else { Some(0) }.filter(|_| is_shell);
        self.reporter.did(Event::ToolEnded { id: id.to_owned(), failed, exit_code, output });
    }

    /// Totals otherwise come only with the result: too late for a limit, and never if it is killed.
    fn ask_for_totals(&mut self) {
        self.poll = match self.poll {
            Poll::Idle => {
                self.control(json!({ "subtype": "get_usage", "skip_behaviors": true }));
                Poll::Asked
            }
            Poll::Baseline => Poll::Baseline,
            Poll::Asked | Poll::Outdated => Poll::Outdated,
        };
    }

    fn on_totals(&mut self, session: &Value) {
        let totals = figures::totals(&session["model_usage"], &session["total_cost_usd"]);
        let poll = std::mem::replace(&mut self.poll, Poll::Idle);
        if poll == Poll::Baseline {
            self.tally = Tally::starting_at(totals);
            return self.release_prompt();
        }
        self.tally.advance(totals, &self.reporter);
        if poll == Poll::Outdated {
            self.ask_for_totals();
        }
    }

    fn on_initialized(&mut self, response: &Value) {
        let names = items(&response["commands"]).iter().map(|command| format!("/{}", text(&command["name"])));
        self.reporter.send(Report::Commands(names.collect()));
        let own: Option<Mode> = text(&response["current_permission_mode"]).parse().ok();
        if let Some(mode) = own {
            self.reporter.event(AgentEvent::DefaultMode(mode));
        }
        if let Some(ceiling) = self.mode_ceiling.take()
            && own.unwrap_or(Mode::BypassPermissions) > ceiling
        {
            self.set_mode(ceiling);
        }
        self.release_prompt();
    }

    fn on_result(&mut self, message: &Value) {
        if self.poll == Poll::Baseline {
            self.poll = Poll::Asked;
        }
        self.tally
            .advance(figures::totals(&message["modelUsage"], &message["total_cost_usd"]), &self.reporter);
        self.result = Some(self.trouble.end_of(message));
        // It is not idle while helpers work in the background, which the engine waits for by itself.
        if self.has_background {
            self.end_turn();
        }
    }

    fn on_control_request(&mut self, id: &str, request: &Value) {
        if request["subtype"] == "can_use_tool" {
            return self.ask(Pending::new(id, request));
        }
        self.write(&json!({ "type": "control_response", "response": { "subtype": "error", "request_id": id, "error": "not supported" } }));
    }

    fn on_control_response(&mut self, response: &Value) {
        match (text(&response["request_id"]).split('-').next(), response["error"].as_str()) {
            (Some("initialize"), _) => self.on_initialized(&response["response"]),
            (Some("get_usage"), _) => self.on_totals(&response["response"]["session"]),
            (Some("set_model" | "set_permission_mode"), Some(error))
                if !error.contains("bypassPermissions") =>
            {
                self.reporter.did(Event::Error { text: format!("The agent refused the change: {error}") });
            }
            _ => {}
        }
    }
}
