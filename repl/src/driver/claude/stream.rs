//! Claude Code's messages, as neutral events.

use super::{
    calls::Calls,
    figures::{self, Trouble},
    records::Records,
    requests::{self, Pending},
    steering::Steering,
};
use crate::{
    driver::{
        Launch, Report, Reporter, images,
        stdio::{items, text},
        tally::Tally,
    },
    process::ProcessTree,
};
use fleetsh_shared::{
    model::{AgentEvent, Answer, Event, Facts, Failure, FailureClass, Mode, RequestId, TurnEnd},
    text::{head, mention},
};
use serde_json::{Value, json};
use std::{cell::RefCell, collections::VecDeque, path::PathBuf, rc::Rc};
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
    calls: Calls,
    steering: Steering,
    /// It has finished, but for a steered line that it will take next.
    ends_unless_steered: bool,
    folder: PathBuf,
    model: String,
    /// The model that it was last given and took, and those that it has yet to answer about.
    given_models: VecDeque<Option<String>>,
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
            calls: Calls::default(),
            steering: Steering::default(),
            ends_unless_steered: false,
            folder: PathBuf::new(),
            model: String::new(),
            given_models: VecDeque::new(),
            leaves_plan: false,
            tally: Tally::default(),
            poll: Poll::Idle,
        }
    }

    pub fn initialize(&mut self, launch: &Launch) {
        self.calls = Calls::new(Records::of(&launch.context));
        self.steering = Steering::new(&launch.folder.id);
        self.folder.clone_from(&launch.context.cwd);
        self.given_models.push_back(launch.options.model.clone());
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

    fn control(&self, request: Value) {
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
        if self.is_held
            && is_ready
            && let Some(text) = &self.prompt
        {
            self.write(&self.user_message(text));
            self.is_held = false;
        }
    }

    fn user_message(&self, text: &str) -> Value {
        let (words, images) = images::take(text, &self.folder);
        let (words, blocks) = (mention::verbatim(&words), images.iter().map(|image| json!({ "type": "image", "source": { "type": "base64", "media_type": image.media_type, "data": image.base64 } })));
        let content: Value = if images.is_empty() {
            words.into()
        } else {
            blocks.chain([json!({ "type": "text", "text": words })]).collect()
        };
        let mut message = json!({ "type": "user", "message": { "role": "user", "content": content } });
        // This also skips what it attaches to the start of a turn, so it is set only where it is needed.
        if mention::has_marks(text) {
            message["client_composed"] = true.into();
        }
        message
    }

    pub fn steer(&mut self, token: u64, text: &str) -> bool {
        let Some(id) = self.steering.add(token) else { return false };
        let mut message = self.user_message(text);
        message["uuid"] = id.into();
        self.write(&message);
        true
    }

    pub fn unsteer(&self, token: u64) {
        self.control(self.steering.cancellation(token));
    }

    fn on_lifecycle(&mut self, message: &Value) {
        let Some(event) = self.steering.on_lifecycle(message) else { return };
        self.ends_unless_steered &= matches!(event, AgentEvent::NotSteered(_));
        self.reporter.event(event);
        if self.ends_unless_steered {
            self.end_turn();
        }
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
            // It would take them as its next turn.
            for token in self.steering.waiting() {
                self.unsteer(*token);
            }
            self.control(json!({ "subtype": "interrupt" }));
        }
    }

    pub fn set_model(&mut self, model: Option<&String>) {
        if self.given_models.back().map(Option::as_ref) != Some(model) {
            self.given_models.push_back(model.cloned());
            self.control(json!({ "subtype": "set_model", "model": model }));
        }
    }

    pub fn set_mode(&self, mode: Mode) {
        self.control(json!({ "subtype": "set_permission_mode", "mode": requests::mode_name(mode) }));
    }

    pub fn answer(&mut self, id: &RequestId, answer: Answer) {
        let Some(mut pending) = self.pending.extract_if(.., |pending| pending.current_id() == *id).next()
        else {
            return;
        };
        self.leaves_plan |= pending.leaves_plan() && answer.approves();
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
        let facts = figures::facts(message, &self.model);
        if is_own && facts != Facts::default() {
            if let Some(model) = &facts.model {
                self.model.clone_from(model);
            }
            self.reporter.send(Report::Facts(facts));
        }
        match text(&message["type"]) {
            "command_lifecycle" => self.on_lifecycle(message),
            "system" => self.on_system(message),
            "stream_event" => self.on_stream_event(&message["event"], is_own),
            "assistant" => self.on_assistant(message, is_own),
            "user" => {
                for block in items(&message["message"]["content"]) {
                    for event in self.calls.end(block, message) {
                        self.reporter.did(event);
                    }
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
                self.steering.open(message);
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
            ("compact_boundary", _) => {
                self.reporter.did(Event::Notice { text: figures::compaction(&message["compact_metadata"]) });
                self.ask_for_totals();
            }
            ("task_notification", _) => {
                if let Some(report) =
                    self.calls.report(text(&message["tool_use_id"]), text(&message["summary"]))
                {
                    self.reporter.did(report);
                }
                self.ask_for_totals();
            }
            ("api_retry", _) => self.on_retry(message),
            _ => {}
        }
    }

    fn end_turn(&mut self) {
        self.ends_unless_steered =
            self.result == Some(TurnEnd::Finished) && !self.steering.waiting().is_empty();
        if let Some(end) = self.result.take_if(|_| !self.ends_unless_steered) {
            self.steering.close();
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
        } else if let Some(id) = message["uuid"].as_str() {
            self.reporter.send(Report::Message(id.to_owned()));
        }
        for block in items(&message["message"]["content"]) {
            match text(&block["type"]) {
                "text" if is_own => self.reporter.did(Event::Text { text: text(&block["text"]).to_owned() }),
                "thinking" if is_own && !text(&block["thinking"]).trim().is_empty() => {
                    self.reporter.did(Event::Thought { text: text(&block["thinking"]).to_owned() })
                }
                "tool_use" if let Some(event) = self.calls.begin(block, message) => self.reporter.did(event),
                _ => {}
            }
        }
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
        self.reporter.send(Report::Models(figures::offers(&response["models"], "value")));
        self.reporter.send(Report::Commands(figures::offers(&response["commands"], "name")));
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
        self.steering.close();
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
            (Some("set_model"), None) => drop(self.given_models.pop_front()),
            (Some("set_model"), Some(error)) => {
                self.given_models.remove(1);
                self.reporter.did(Event::Error {
                    text: format!("The agent refused that model, and keeps its own: {error}"),
                });
                self.reporter.event(AgentEvent::ModelKept(self.given_models.back().cloned().flatten()));
            }
            (Some("set_permission_mode"), Some(error)) if !error.contains("bypassPermissions") => {
                self.reporter.did(Event::Error { text: format!("The agent refused the change: {error}") });
            }
            _ => {}
        }
    }
}
