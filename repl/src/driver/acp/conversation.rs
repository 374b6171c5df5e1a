//! Opening an ACP session, and its turns.

use super::{Incoming, items, requests::Pending, text, updates::Updates};
use crate::driver::Launch;
use agent_client_protocol::{ConnectionTo, Error, UntypedMessage, UntypedRole};
use anyhow::{Context, Result};
use fleetsh_shared::model::{AgentEvent, Event, Failure, FailureClass, TurnEnd};
use serde_json::{Value, json};
use std::{cell::Cell, rc::Rc, time::Duration};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

const CALL_TIMEOUT: Duration = Duration::from_secs(120);
const AUTHENTICATION_REQUIRED: i32 = -32000;

pub struct Conversation {
    launch: Launch,
    link: ConnectionTo<UntypedRole>,
    queue: UnboundedSender<Incoming>,
    is_busy: Rc<Cell<bool>>,
    id: String,
    /// What the agent said it can be configured with.
    offers: Value,
    updates: Updates,
    pending: Vec<Pending>,
    was_interrupted: bool,
}

fn failure_of(error: &Error) -> Failure {
    let code = i32::from(error.code);
    let details = error.data.as_ref().map(|data| format!(" {data}")).unwrap_or_default();
    let words =
        format!("{}{details}{}", error.message, if code > 0 { format!(" ({code})") } else { String::new() });
    match Failure::from_words(&words) {
        failure if failure.class == FailureClass::Other && code == AUTHENTICATION_REQUIRED => {
            Failure::new(FailureClass::Login, words)
        }
        failure => failure,
    }
}

/// Servers from `--mcp-config`, which is a file or JSON in the usual `mcpServers` shape.
fn mcp_servers(config: &str) -> Result<Vec<Value>> {
    let json = if config.starts_with('{') {
        Some(config.to_owned())
    } else {
        crate::store::files::read_text(config.as_ref())?
    };
    let config: Value = serde_json::from_str(&json.context("--mcp-config names no file")?)
        .context("--mcp-config is not JSON")?;
    let pairs = |map: &Value| -> Vec<Value> {
        map.as_object()
            .into_iter()
            .flatten()
            .map(|(name, value)| json!({ "name": name, "value": value }))
            .collect()
    };
    let server = |(name, it): (&String, &Value)| match it["url"].as_str() {
        Some(url) => {
            json!({ "type": it["type"].as_str().unwrap_or("http"), "name": name, "url": url, "headers": pairs(&it["headers"]) })
        }
        None => {
            json!({ "name": name, "command": it["command"], "args": items(&it["args"]), "env": pairs(&it["env"]) })
        }
    };
    Ok(config["mcpServers"]
        .as_object()
        .context("--mcp-config has no mcpServers")?
        .iter()
        .map(server)
        .collect())
}

impl Conversation {
    pub fn new(
        launch: Launch,
        link: ConnectionTo<UntypedRole>,
        queue: UnboundedSender<Incoming>,
        is_busy: Rc<Cell<bool>>,
    ) -> Self {
        let updates = Updates::new(launch.reporter.clone());
        Self {
            launch,
            link,
            queue,
            is_busy,
            id: String::new(),
            offers: Value::Null,
            updates,
            pending: Vec::new(),
            was_interrupted: false,
        }
    }

    async fn call(&self, method: &str, params: Value) -> Result<Value, Failure> {
        let response =
            self.link.send_request(UntypedMessage { method: method.to_owned(), params }).block_task();
        let response = tokio::time::timeout(CALL_TIMEOUT, response).await;
        response
            .map_err(|_| Failure::other(format!("the agent did not answer {method}")))?
            .map_err(|error| failure_of(&error))
    }

    async fn open(&mut self) -> Result<(), Failure> {
        let capabilities = json!({ "elicitation": { "form": {} }, "_meta": { "terminal_output": true } });
        let client = json!({ "name": "fleetsh", "version": env!("CARGO_PKG_VERSION") });
        let agent = self
            .call(
                "initialize",
                json!({ "protocolVersion": 1, "clientCapabilities": capabilities, "clientInfo": client }),
            )
            .await?;
        let (launch, can) = (&self.launch, &agent["agentCapabilities"]);
        let (command, args) = launch.mcp_server();
        let mut servers = vec![json!({ "name": "fleetsh", "command": command, "args": args, "env": [] })];
        for config in &launch.options.mcp_configs {
            servers.extend(mcp_servers(config).map_err(|error| Failure::other(format!("{error:#}")))?);
        }
        let mut params = json!({ "cwd": launch.context.cwd, "mcpServers": servers });
        if launch.profile.takes_add_dirs {
            params["additionalDirectories"] = json!(launch.options.add_dirs);
        }
        let method =
            if can["sessionCapabilities"]["resume"].is_object() { "session/resume" } else { "session/load" };
        if let Some(id) = &launch.conversation {
            let mut params = params.clone();
            params["sessionId"] = id.as_str().into();
            match self.call(method, params).await {
                Ok(offers) => (self.id, self.offers) = (id.clone(), offers),
                Err(failure) if failure.class != FailureClass::Other => return Err(failure),
                Err(failure) => launch.reporter.did(Event::Notice {
                    text: format!("The agent could not resume, so it starts a new conversation: {failure}"),
                }),
            }
        }
        if self.id.is_empty() {
            self.offers = self.call("session/new", params).await?;
            self.id = text(&self.offers["sessionId"]).to_owned();
            launch.reporter.event(AgentEvent::Conversation(self.id.clone()));
        } else {
            self.updates.continue_from(launch.cost_so_far);
        }
        self.configure().await
    }

    /// Agents forget these when they resume, so they are set at every start.
    async fn configure(&self) -> Result<(), Failure> {
        let (profile, options) = (&self.launch.profile, &self.launch.options);
        let option = |category: &str| {
            items(&self.offers["configOptions"])
                .iter()
                .find(|it| it["category"] == category)
                .map(|it| text(&it["id"]))
        };
        let set = |id: &str, value: &str| {
            ("session/set_config_option", json!({ "sessionId": self.id, "configId": id, "value": value }))
        };
        if let Some(model) = &options.model {
            let (method, params) = option("model")
                .map_or(("session/set_model", json!({ "sessionId": self.id, "modelId": model })), |id| {
                    set(id, model)
                });
            self.call(method, params).await.map_err(|failure| {
                Failure::new(FailureClass::Model, format!("{model}: {}", failure.message))
            })?;
        }
        let effort =
            profile.effort_option.as_ref().zip(options.effort.as_ref()).map(|(id, effort)| set(id, effort));
        let mode = options.mode.and_then(|mode| profile.modes.get(&mode)).map(|mode| {
            option("mode")
                .map_or(("session/set_mode", json!({ "sessionId": self.id, "modeId": mode })), |id| {
                    set(id, mode)
                })
        });
        for (method, params) in effort.into_iter().chain(mode) {
            self.call(method, params).await?;
        }
        Ok(())
    }

    fn end_turn(&mut self, end: TurnEnd) {
        self.updates.flush();
        self.pending.drain(..).for_each(Pending::cancel);
        self.launch.reporter.event(AgentEvent::TurnEnded(end));
    }

    /// Runs until the conversation is over, and gives the cause.
    pub async fn run(mut self, mut queue: UnboundedReceiver<Incoming>) -> String {
        if let Err(failure) = self.open().await {
            self.end_turn(TurnEnd::Failed(failure));
            return "the agent could not start".to_owned();
        }
        // Loading replays the conversation, which the journal already has.
        let waiting: Vec<Incoming> = std::iter::from_fn(|| queue.try_recv().ok()).collect();
        let is_replay = |it: &Incoming| matches!(it, Incoming::Notification(message) if !Updates::is_about_session(&message.params["update"]));
        let mut waiting = waiting.into_iter().filter(|it| !is_replay(it));
        while let Some(incoming) = match waiting.next() {
            None => queue.recv().await,
            some => some,
        } {
            if let Err(cause) = self.react(incoming).await {
                return cause;
            }
        }
        "the connection closed".to_owned()
    }

    async fn react(&mut self, incoming: Incoming) -> Result<(), String> {
        match incoming {
            Incoming::Prompt(text) => self.send_prompt(&text).map_err(|error| error.to_string())?,
            Incoming::Interrupt => {
                self.was_interrupted = true;
                self.pending.drain(..).for_each(Pending::cancel);
                let cancel = UntypedMessage {
                    method: "session/cancel".to_owned(),
                    params: json!({ "sessionId": self.id }),
                };
                self.link.send_notification(cancel).map_err(|error| error.to_string())?;
            }
            Incoming::Answer(id, answer) => {
                let next = self
                    .pending
                    .extract_if(.., |pending| pending.request.id == id)
                    .next()
                    .and_then(|pending| pending.answer(answer));
                if let Some(pending) = next {
                    self.ask(pending);
                }
            }
            Incoming::Configure(options) => {
                self.launch.options = options;
                if let Err(failure) = self.configure().await {
                    self.launch
                        .reporter
                        .did(Event::Error { text: format!("The agent refused the change: {failure}") });
                }
            }
            Incoming::Notification(message) if message.method == "session/update" => {
                self.updates.take(&message.params["update"])
            }
            Incoming::Notification(_) => {}
            Incoming::Request(message, responder) => {
                let call = self.updates.call_asked_about(&message.params["toolCall"]);
                if let Some(pending) = Pending::new(message, &call, responder, &self.launch) {
                    self.ask(pending);
                }
            }
            Incoming::PromptReturned(result) => {
                let end = result.map_or_else(
                    |error| TurnEnd::Failed(failure_of(&error)),
                    |response| self.updates.conclude(&response),
                );
                self.end_turn(end);
                // Some agents leave a cancelled command running. Ending the agent ends that too.
                if self.was_interrupted {
                    return Err("it was interrupted".to_owned());
                }
                self.is_busy.set(false);
            }
        }
        Ok(())
    }

    fn ask(&mut self, pending: Pending) {
        self.launch.reporter.event(AgentEvent::Request(pending.request.clone()));
        self.pending.push(pending);
    }

    fn send_prompt(&mut self, text: &str) -> Result<(), Error> {
        let (params, queue) = (
            json!({ "sessionId": self.id, "prompt": [{ "type": "text", "text": text }] }),
            self.queue.clone(),
        );
        let request = self.link.send_request(UntypedMessage { method: "session/prompt".to_owned(), params });
        request
            .on_receiving_result(async move |result| super::pass_on(&queue, Incoming::PromptReturned(result)))
    }
}
