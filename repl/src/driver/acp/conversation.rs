//! Opening an ACP session, and its turns.

use super::{
    Incoming, State,
    dialect::{OwnRules, opencode, rollouts::Rollouts},
    figures::failure_of,
    items,
    requests::{Pending, answer_by_mode, rules_for},
    text,
    updates::Updates,
};
use crate::{
    driver::{Fork, Launch, Report, images},
    settings::profile::Dialect,
};
use agent_client_protocol::{ConnectionTo, Error, Responder, UntypedMessage, UntypedRole};
use anyhow::{Context, Result};
use fleetsh_shared::{
    model::{AgentEvent, Allowance, Answer, Event, Facts, Failure, FailureClass, Mode, Offer, TurnEnd},
    session::{Handed, Options},
    text::mention,
};
use serde_json::{Value, json};
use std::{rc::Rc, time::Duration};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

const CALL_TIMEOUT: Duration = Duration::from_secs(120);
/// A model that only ever asks again for what it was denied must still reach the end of its turn.
const MAX_NUDGES: u32 = 10;
const NUDGE: &str = "That request was denied. Go on without it, and do not look for a way round the refusal.";

pub struct Conversation {
    launch: Launch,
    own_rules: OwnRules,
    link: ConnectionTo<UntypedRole>,
    queue: UnboundedSender<Incoming>,
    state: Rc<State>,
    id: String,
    /// What the agent said it can be configured with.
    offers: Value,
    updates: Updates,
    pending: Vec<Pending>,
    was_interrupted: bool,
    was_denied: bool,
    takes_images: bool,
    is_in_turn: bool,
    /// The lines that this turn has been steered with.
    steered: Vec<Handed>,
    /// How often this turn has been prompted again after a denial.
    nudges: u32,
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
        own_rules: OwnRules,
        link: ConnectionTo<UntypedRole>,
        queue: UnboundedSender<Incoming>,
        state: Rc<State>,
    ) -> Self {
        let updates = Updates::new(state.meter.clone(), launch.reporter.clone());
        Self {
            launch,
            own_rules,
            link,
            queue,
            state,
            id: String::new(),
            offers: Value::Null,
            updates,
            pending: Vec::new(),
            was_interrupted: false,
            was_denied: false,
            takes_images: false,
            is_in_turn: false,
            steered: Vec::new(),
            nudges: 0,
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
        self.takes_images = agent["agentCapabilities"]["promptCapabilities"]["image"] == true;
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
        let can_resume = can["sessionCapabilities"]["resume"].is_object();
        if !can_resume && can["loadSession"] != true {
            self.state.forgets.set(true);
            launch.reporter.event(AgentEvent::CannotResume);
        }
        let method = if launch.fork.is_some() {
            "session/fork"
        } else if can_resume {
            "session/resume"
        } else {
            "session/load"
        };
        if let Some(id) = &launch.conversation {
            let mut params = params.clone();
            params["sessionId"] = id.as_str().into();
            if let Some(Fork::After(message)) = &launch.fork {
                // The protocol has no place for this, and codex-acp reads it where one editor puts it.
                params["_meta"] =
                    json!({ "jetbrains": { "air": { "fork": { "version": 1, "messageId": message } } } });
            }
            match self.call(method, params).await {
                Ok(offers) if launch.fork.is_some() => {
                    (self.id, self.offers) = (text(&offers["sessionId"]).to_owned(), offers);
                    launch.reporter.event(AgentEvent::Conversation(self.id.clone()));
                }
                Ok(offers) => (self.id, self.offers) = (id.clone(), offers),
                Err(failure) if failure.class != FailureClass::Other => return Err(failure),
                Err(failure) => launch.notice(format!(
                    "The agent could not resume, so it starts a new conversation: {failure}"
                )),
            }
        }
        if self.id.is_empty() {
            self.offers = self.call("session/new", params).await?;
            self.id = text(&self.offers["sessionId"]).to_owned();
            launch.reporter.event(AgentEvent::Conversation(self.id.clone()));
        }
        self.state.meter.borrow_mut().open(&self.id, launch);
        self.settle_default_mode().map_err(|error| Failure::other(error.to_string()))?;
        self.report_offers();
        self.configure().await
    }

    fn report_offers(&self) {
        let (option, models) = (self.option("model").unwrap_or(&Value::Null), &self.offers["models"]);
        let offer = |it: &Value| {
            Some(Offer {
                name: it["value"].as_str().or(it["modelId"].as_str())?.to_owned(),
                about: it["description"].as_str().unwrap_or(text(&it["name"])).to_owned(),
            })
        };
        let listed = items(if option.is_null() { &models["availableModels"] } else { &option["options"] });
        let grouped = listed.iter().flat_map(|group| items(&group["options"]));
        self.launch.reporter.send(Report::Models(listed.iter().chain(grouped).filter_map(offer).collect()));
        let model = option["currentValue"].as_str().or(models["currentModelId"].as_str()).map(str::to_owned);
        self.launch.reporter.send(Report::Facts(Facts { model, ..Facts::default() }));
    }

    fn option(&self, category: &str) -> Option<&Value> {
        items(&self.offers["configOptions"]).iter().find(|it| it["category"] == category)
    }

    fn settle_default_mode(&mut self) -> Result<()> {
        let offered =
            self.option("mode").map_or(&self.offers["modes"]["currentModeId"], |it| &it["currentValue"]);
        let id = self.own_rules.mode_id.as_deref().unwrap_or(text(offered));
        let own = self.launch.profile.own_modes.get(id).copied();
        if let (None, Some(mode)) = (self.launch.options.mode, own) {
            self.launch.reporter.event(AgentEvent::DefaultMode(mode));
        }
        let asked_for = self.launch.options.mode;
        self.launch.keep_under_ceiling(own)?;
        // Permissions of the user's own making stay, unless the ceiling allows no unasked edit at all.
        let mode = self.launch.options.mode;
        self.launch.reporter.send(Report::Facts(Facts { own_mode: mode.or(own), ..Facts::default() }));
        if mode != asked_for && (own.is_some() || mode <= Some(Mode::Manual)) {
            self.own_rules.mode_id = None;
        }
        Ok(())
    }

    /// Agents forget these when they resume, so they are set at every start.
    async fn configure(&self) -> Result<(), Failure> {
        let (profile, options) = (&self.launch.profile, &self.launch.options);
        let option = |category: &str| self.option(category).map(|it| text(&it["id"]));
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
        let mode =
            self.own_rules.mode_id.as_ref().or_else(|| profile.modes.get(&options.mode?)).map(|mode| {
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
        self.pending.drain(..).for_each(Pending::cancel);
        (self.nudges, self.is_in_turn) = (0, false);
        self.steered.clear();
        self.launch.reporter.event(AgentEvent::TurnEnded(end));
    }

    /// Runs until the conversation is over, and gives the cause.
    pub async fn run(mut self, mut queue: UnboundedReceiver<Incoming>) -> String {
        if let Err(failure) = self.open().await {
            self.end_turn(TurnEnd::Failed(failure));
            return "the agent could not start".to_owned();
        }
        let waiting: Vec<Incoming> = std::iter::from_fn(|| queue.try_recv().ok()).collect();
        let is_replay = |it: &Incoming| matches!(it, Incoming::Notification(message) if Updates::could_be_replayed(&message.method, &message.params));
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
            Incoming::Prompt(text) => self.send_prompt(&text)?,
            Incoming::Steer(token, text) => self.steer(token, text).await,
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
                let asked = self.pending.extract_if(.., |pending| pending.request.id == id).next();
                if let Some(pending) = asked {
                    self.answer(pending, answer);
                }
            }
            Incoming::Configure(options) => {
                let mode = options.mode.filter(|mode| self.takes_at_once(*mode));
                if mode.is_some() && self.launch.profile.dialect == Dialect::Codex {
                    self.own_rules.mode_id = None;
                }
                let model = self.launch.options.model.take();
                self.launch.options = Options { mode: mode.or(self.launch.options.mode), ..options };
                if let Err(failure) = self.configure().await {
                    if failure.class == FailureClass::Model {
                        self.launch.options.model.clone_from(&model);
                        self.launch.reporter.event(AgentEvent::ModelKept(model));
                    }
                    self.launch
                        .reporter
                        .did(Event::Error { text: format!("The agent refused the change: {failure}") });
                }
            }
            Incoming::Notification(message) => self.updates.take(&message.method, &message.params),
            Incoming::Request(message, responder) => self.on_request(message, responder),
            Incoming::PromptReturned(result) => self.on_response(&result).await?,
        }
        Ok(())
    }

    /// These two wait for Codex's next start, which holds them against its own settings.
    fn takes_at_once(&self, mode: Mode) -> bool {
        self.launch.profile.dialect != Dialect::Codex || !matches!(mode, Mode::AcceptEdits | Mode::Auto)
    }

    fn on_request(&mut self, message: UntypedMessage, responder: Responder<Value>) {
        let call = self.updates.call_asked_about(&message.params["toolCall"]);
        let Some(pending) = Pending::new(message, &call, rules_for(&call, &self.launch), responder) else {
            return;
        };
        match answer_by_mode(&call, &self.launch, &self.own_rules) {
            Some(answer) if !pending.is_form() => {
                if answer == Answer::Deny {
                    self.launch.notice(format!("Denied by the permission mode: {}", pending.request.title));
                }
                self.answer(pending, answer);
            }
            _ => self.ask(pending),
        }
    }

    fn answer(&mut self, pending: Pending, answer: Answer) {
        self.was_denied |= !answer.approves() && !pending.is_form();
        if let (Answer::Always, Some(Allowance::Rules(rules))) = (&answer, &pending.request.always) {
            self.launch.allowed.extend_from_slice(rules);
        }
        if let Some(next) = pending.answer(answer) {
            self.ask(next);
        }
    }

    async fn on_response(&mut self, result: &Result<Value, Error>) -> Result<(), String> {
        let mut end = self.updates.conclude(result);
        if let (TurnEnd::Failed(failure), Err(Error { data: Some(data), .. })) = (&mut end, result)
            && self.launch.profile.dialect == Dialect::Opencode
            && data["errorName"] == "APIError"
        {
            failure.class =
                opencode::class_of_last_error(&self.id, &self.launch).await.unwrap_or(failure.class);
        }
        // Codex cancels its whole turn when one request is denied.
        if std::mem::take(&mut self.was_denied) && end == TurnEnd::Interrupted && !self.was_interrupted {
            self.nudges += 1;
            if self.nudges <= MAX_NUDGES {
                return self.send_prompt(&self.nudge());
            }
            end = TurnEnd::Finished;
        }
        self.end_turn(end);
        // Some agents leave a cancelled command running. Ending the agent ends that too.
        if std::mem::take(&mut self.was_interrupted) && !self.state.forgets.get() {
            return Err("it was interrupted".to_owned());
        }
        self.state.is_busy.set(false);
        Ok(())
    }

    fn ask(&mut self, pending: Pending) {
        self.launch.reporter.event(AgentEvent::Request(pending.request.clone()));
        self.pending.push(pending);
    }

    /// The turn that was cancelled took with it the steered lines that its model had not seen.
    fn nudge(&self) -> String {
        let heard = Rollouts::of(&self.id, &self.launch.context).heard(&self.steered).unwrap_or_default();
        let lost = self.steered.iter().filter(|line| !heard.contains(&line.token)).map(|line| &*line.text);
        [NUDGE].into_iter().chain(lost).collect::<Vec<_>>().join("\n\n")
    }

    /// Its answer is awaited here, so that it is reported before the end of the turn is.
    async fn steer(&mut self, token: u64, text: String) {
        let params = json!({ "sessionId": self.id, "prompt": self.blocks(&text), "_meta": { "steering": { "idleBehavior": "promptRequired" } } });
        let at = chrono::Utc::now();
        let is_taken = self.is_in_turn
            && self.call("_session/steering", params).await.is_ok_and(|it| it["outcome"] == "injected");
        self.steered.extend(is_taken.then_some(Handed { token, text, at }));
        self.launch.reporter.event(if is_taken {
            AgentEvent::Steered(token)
        } else {
            AgentEvent::NotSteered(token)
        });
    }

    fn blocks(&self, text: &str) -> Vec<Value> {
        let (text, images) = if self.takes_images {
            images::take(text, &self.launch.context.cwd)
        } else {
            (text.to_owned(), Vec::new())
        };
        let images = images
            .into_iter()
            .map(|image| json!({ "type": "image", "mimeType": image.media_type, "data": image.base64 }));
        [json!({ "type": "text", "text": mention::verbatim(&text) })].into_iter().chain(images).collect()
    }

    fn send_prompt(&mut self, text: &str) -> Result<(), String> {
        self.is_in_turn = true;
        let (params, queue) =
            (json!({ "sessionId": self.id, "prompt": self.blocks(text) }), self.queue.clone());
        let request = self.link.send_request(UntypedMessage { method: "session/prompt".to_owned(), params });
        request
            .on_receiving_result(async move |result| super::pass_on(&queue, Incoming::PromptReturned(result)))
            .map_err(|error| error.to_string())
    }
}
