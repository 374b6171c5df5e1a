//! Claude Code's messages, as neutral events.

use super::requests::{self, Pending};
use crate::{
    driver::{
        Report, Reporter,
        stdio::{items, text},
    },
    process::ProcessTree,
};
use fleetsh_shared::model::{
    AgentEvent, Answer, Event, Failure, FailureClass, RequestId, Time, TurnEnd, Usage,
};
use serde_json::{Value, json};
use std::{cell::RefCell, rc::Rc};
use tokio::sync::mpsc::UnboundedSender;

pub struct Stream {
    reporter: Reporter,
    input: UnboundedSender<String>,
    pub tree: Rc<RefCell<Option<ProcessTree>>>,
    /// The prompt of the turn under way.
    pub prompt: Option<String>,
    is_running: bool,
    has_background: bool,
    /// A turn ends when it has a result and the agent is idle.
    result: Option<TurnEnd>,
    error: Option<FailureClass>,
    resets_at: Option<Time>,
    pending: Vec<Pending>,
    shell_calls: Vec<String>,
    leaves_plan: bool,
    /// Its totals count from the start of the process.
    counted: Usage,
    reported: Usage,
}

fn sum(usage: &Value, keys: &[&str]) -> u64 {
    keys.iter().filter_map(|key| usage[key].as_u64()).fold(0, u64::saturating_add)
}

fn class_of(error: &str) -> FailureClass {
    match error {
        "authentication_failed"
        | "oauth_org_not_allowed"
        | "verification_required"
        | "cloud_credential_error" => FailureClass::Login,
        "billing_error" | "account_on_hold" => FailureClass::Credit,
        "rate_limit" | "overloaded" => FailureClass::RateLimit,
        "model_not_found" => FailureClass::Model,
        _ => FailureClass::Other,
    }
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
            is_running: false,
            has_background: false,
            result: None,
            error: None,
            resets_at: None,
            pending: Vec::new(),
            shell_calls: Vec::new(),
            leaves_plan: false,
            counted: Usage::default(),
            reported: Usage::default(),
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
        self.write(&json!({ "type": "user", "message": { "role": "user", "content": text } }));
        (self.prompt, self.is_running) = (Some(text), true);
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
        match text(&message["type"]) {
            "system" => self.on_system(message),
            "stream_event" => self.on_stream_event(&message["event"], is_own),
            "assistant" => self.on_assistant(message, is_own),
            "user" => {
                items(&message["message"]["content"]).iter().for_each(|block| self.on_tool_result(block))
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
            "rate_limit_event" if message["rate_limit_info"]["status"] == "rejected" => {
                self.resets_at = message["rate_limit_info"]["resetsAt"]
                    .as_i64()
                    .and_then(|seconds| Time::from_timestamp(seconds, 0));
            }
            _ => {}
        }
    }

    fn on_system(&mut self, message: &Value) {
        if let (true, Ok(mode)) = (self.leaves_plan, text(&message["permissionMode"]).parse()) {
            self.leaves_plan = mode == fleetsh_shared::model::Mode::Plan;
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
            ("api_retry", _) => self.on_retry(message),
            _ => {}
        }
    }

    fn end_turn(&mut self) {
        if let Some(end) = self.result.take() {
            (self.prompt, self.is_running, self.error, self.resets_at) = (None, false, None, None);
            self.pending.retain(|_| self.has_background);
            self.reporter.event(AgentEvent::TurnEnded(end));
        }
    }

    /// It would retry a refused login for minutes. One retry is enough to refresh a token.
    fn on_retry(&mut self, message: &Value) {
        let class = class_of(text(&message["error"]));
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
            "message_start" => {
                let keys = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
                self.counted +=
                    Usage { input_tokens: sum(&event["message"]["usage"], &keys), ..Usage::default() };
            }
            "message_delta" => {
                self.counted +=
                    Usage { output_tokens: sum(&event["usage"], &["output_tokens"]), ..Usage::default() }
            }
            _ => {}
        }
    }

    fn on_assistant(&mut self, message: &Value, is_own: bool) {
        if let Some(error) = message["error"].as_str() {
            self.error = Some(class_of(error));
            return;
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
        self.ask_for_cost();
    }

    /// Cost otherwise comes only with the result, too late to stop a turn that overspends.
    fn ask_for_cost(&self) {
        self.control(json!({ "subtype": "get_session_cost" }));
    }

    fn report_usage(&mut self) {
        let gained = self.counted.since(&self.reported);
        self.reported += gained;
        self.reporter.event(AgentEvent::Spent(gained));
    }

    fn on_result(&mut self, message: &Value) {
        let models = message["modelUsage"].as_object().into_iter().flat_map(|models| models.values());
        let usage = |model: &Value| Usage {
            input_tokens: sum(model, &["inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"]),
            output_tokens: sum(model, &["outputTokens"]),
            cost_usd: None,
        };
        self.counted =
            Usage { cost_usd: message["total_cost_usd"].as_f64().map(Into::into), ..models.map(usage).sum() };
        self.report_usage();
        let words = items(&message["errors"])
            .iter()
            .chain([&message["result"]])
            .map(text)
            .collect::<Vec<_>>()
            .join(" ");
        self.result = Some(match (text(&message["terminal_reason"]), self.error) {
            ("aborted_tools" | "aborted_streaming", _) => TurnEnd::Interrupted,
            // An API error has the subtype "success".
            _ if message["is_error"] != true => TurnEnd::Finished,
            ("prompt_too_long", _) => TurnEnd::Failed(Failure::new(FailureClass::Overflow, words)),
            (_, None | Some(FailureClass::Other)) => TurnEnd::Failed(Failure::from_words(&words)),
            (_, Some(class)) => {
                TurnEnd::Failed(Failure { resets_at: self.resets_at, ..Failure::new(class, words) })
            }
        });
        // It is not idle while helpers work in the background, which the engine waits for by itself.
        if self.has_background {
            self.end_turn();
        }
    }

    fn on_control_request(&mut self, id: &str, request: &Value) {
        if request["subtype"] == "can_use_tool" {
            self.ask_for_cost();
            return self.ask(Pending::new(id, request));
        }
        self.write(&json!({ "type": "control_response", "response": { "subtype": "error", "request_id": id, "error": "not supported" } }));
    }

    fn on_control_response(&mut self, response: &Value) {
        match (text(&response["request_id"]).split('-').next(), response["error"].as_str()) {
            (Some("initialize"), _) => {
                let names = items(&response["response"]["commands"])
                    .iter()
                    .map(|command| format!("/{}", text(&command["name"])));
                self.reporter.send(Report::Commands(names.collect()));
            }
            (Some("get_session_cost"), _) => {
                let amount = text(&response["response"]["text"])
                    .split_once('$')
                    .and_then(|(_, rest)| rest.split_whitespace().next()?.parse::<f64>().ok());
                // Above 50 cents it is rounded to a cent, and the exact total must never be below it.
                self.counted.cost_usd = amount
                    .map(|dollars| if dollars > 0.5 { dollars - 0.005 } else { dollars - 0.00005 }.into());
                self.report_usage();
            }
            (Some("set_model" | "set_permission_mode"), Some(error))
                if !error.contains("bypassPermissions") =>
            {
                self.reporter.did(Event::Error { text: format!("The agent refused the change: {error}") });
            }
            _ => {}
        }
    }
}
