//! A model server on loopback that plays a script, so that real agent CLIs run offline.

mod dialects;

use serde_json::{Value, json};
use std::{
    collections::VecDeque,
    path::Path,
    sync::{Arc, Mutex},
    time::{Duration, Instant, SystemTime},
};

pub const MET: &str = r#"{"verdict": "met", "reason": "The evidence shows it."}"#;
pub const NOT_MET: &str = r#"{"verdict": "not_met", "reason": "More is needed."}"#;

#[derive(Debug, Clone)]
enum Step {
    Run(String),
    Start(String),
    Write(String),
    Edit(String, String, String),
    WritePlan(String),
    /// A tool whose name ends like this.
    Call(String, Value),
    Say(String),
    /// A thought, and then words.
    Muse(String, String),
    Fail(u16, String),
    Drop,
    SpendPlan(i64),
    Pause(Duration),
}

/// What the model does about one prompt.
#[derive(Debug, Clone, Default)]
pub struct Turn(VecDeque<Step>);

impl Turn {
    pub fn new() -> Self {
        Self::default()
    }

    fn then(mut self, step: Step) -> Self {
        self.0.push_back(step);
        self
    }

    /// Through the agent's own shell tool.
    pub fn run(self, command: &str) -> Self {
        self.then(Step::Run(command.to_owned()))
    }

    /// Through Codex's shell tool, which then returns at once and leaves it running.
    pub fn start(self, command: &str) -> Self {
        self.then(Step::Start(command.to_owned()))
    }

    pub fn write(self, path: impl AsRef<Path>) -> Self {
        self.then(Step::Write(path.as_ref().display().to_string()))
    }

    /// Replaces one whole line, with the agent's own editing tool.
    pub fn edit(self, path: impl AsRef<Path>, old: &str, new: &str) -> Self {
        self.then(Step::Edit(path.as_ref().display().to_string(), old.to_owned(), new.to_owned()))
    }

    /// As Claude Code does in plan mode: through the file that it names.
    pub fn propose(self, plan: &str) -> Self {
        self.then(Step::WritePlan(plan.to_owned())).call("ExitPlanMode", json!({}))
    }

    /// The reply breaks off half way.
    pub fn drop_stream(self) -> Self {
        self.then(Step::Drop)
    }

    /// Refuses as a subscription does that is used up until this Unix time.
    pub fn spend_plan(self, resets_at: i64) -> Self {
        self.then(Step::SpendPlan(resets_at))
    }

    pub fn hang(self) -> Self {
        self.pause(Duration::from_secs(3600)).say("Too late.")
    }

    pub fn call(self, tool: &str, input: Value) -> Self {
        self.then(Step::Call(tool.to_owned(), input))
    }

    pub fn say(self, text: &str) -> Self {
        self.then(Step::Say(text.to_owned()))
    }

    pub fn think_and_say(self, thought: &str, text: &str) -> Self {
        self.then(Step::Muse(thought.to_owned(), text.to_owned()))
    }

    pub fn fail(self, status: u16, message: &str) -> Self {
        self.then(Step::Fail(status, message.to_owned()))
    }

    pub fn pause(self, time: Duration) -> Self {
        self.then(Step::Pause(time))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Prompt,
    ToolResult,
    /// It offers no shell tool, as a judge's or a title's does not.
    Aside,
}

/// What each call uses. `cached` is part of `input`, and `thoughts` of `output`.
#[derive(Debug, Clone, Copy)]
pub struct Tokens {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    pub thoughts: u64,
}

impl Default for Tokens {
    fn default() -> Self {
        Self { input: 1000, cached: 0, output: 50, thoughts: 0 }
    }
}

#[derive(Debug, Clone)]
pub struct Request {
    pub status: u16,
    /// Whatever it logged in with.
    pub key: String,
    pub kind: Kind,
    pub path: String,
    pub body: Value,
    pub bytes: usize,
    pub received: Instant,
    pub answered: Instant,
}

#[derive(Debug, Default)]
struct Script {
    turns: VecDeque<Turn>,
    open: Turn,
    /// Scripts of their own, for conversations that hold these words.
    routes: Vec<(String, VecDeque<Turn>, Turn)>,
    verdicts: VecDeque<String>,
    refuses_schemas: bool,
    missing_model: Option<String>,
    /// The judge is refused until this Unix time.
    judge_spent_until: Option<i64>,
    tokens: Tokens,
    /// The time between the events of a reply.
    pace: Duration,
    /// What a subagent of Codex's does, which runs beside its parent.
    subagent: Turn,
    plan_headers: String,
    /// How many turns have reached a pause.
    pauses: usize,
    requests: Vec<Request>,
}

enum Reply {
    Text(String),
    Mused(String, String),
    Tool(String, Value),
    Error(u16, String),
    Dropped,
    SpentPlan(i64),
}

pub struct Model {
    pub url: String,
    server: Arc<tiny_http::Server>,
    script: Arc<Mutex<Script>>,
}

pub fn unix_time() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64
}

/// The last one repeats.
fn next<T: Clone>(list: &mut VecDeque<T>) -> T {
    if list.len() > 1 { list.pop_front().unwrap() } else { list[0].clone() }
}

impl Script {
    fn reply_to_subagent(&mut self, body: &Value) -> (Kind, Reply, Duration) {
        let reply = match self.subagent.0.pop_front() {
            Some(Step::Run(command)) => {
                dialects::plain_codex_call(&dialects::tool_names(body), &json!({ "cmd": command }))
            }
            _ => Reply::Text("Looked.".to_owned()),
        };
        (Kind::ToolResult, reply, Duration::ZERO)
    }

    /// The route whose words come first is the conversation's own.
    fn reply(&mut self, body: &Value) -> (Kind, Reply, Duration) {
        let text = body.to_string();
        let found = self
            .routes
            .iter()
            .enumerate()
            .filter_map(|(route, (words, ..))| Some((text.find(words)?, route)))
            .min();
        let swap = |script: &mut Self| {
            if let Some((_, turns, open)) = found.map(|(_, route)| &mut script.routes[route]) {
                std::mem::swap(&mut script.turns, turns);
                std::mem::swap(&mut script.open, open);
            }
        };
        swap(self);
        let reply = self.play(body);
        swap(self);
        reply
    }

    fn play(&mut self, body: &Value) -> (Kind, Reply, Duration) {
        let tools = dialects::tool_names(body);
        if self.refuses_schemas && body.to_string().contains("not_met\",\"impossible") {
            return (Kind::Aside, Reply::Error(400, "unknown field: schema".to_owned()), Duration::ZERO);
        }
        let is_judge = body.to_string().contains("Decide whether this condition holds now");
        if let Some(at) = self.judge_spent_until.filter(|at| is_judge && unix_time() < *at) {
            return (Kind::Aside, Reply::SpentPlan(at), Duration::ZERO);
        }
        let wants_schema = !body["text"]["format"].is_null()
            || body["generationConfig"]["responseMimeType"] == "application/json";
        if wants_schema || dialects::shell_call(&tools, "").is_none() {
            // The second is Claude Code's own judge.
            let is_judge = is_judge || body["output_config"].to_string().contains("impossible");
            let text = if body["generationConfig"]["responseMimeType"].is_string() {
                dialects::GEMINI_ROUTING.to_owned()
            } else if is_judge {
                next(&mut self.verdicts)
            } else {
                "Scripted".to_owned()
            };
            return (Kind::Aside, Reply::Text(text), Duration::ZERO);
        }
        // Codex's judge cannot be stripped of its tools.
        if is_judge {
            return (Kind::Aside, Reply::Text(next(&mut self.verdicts)), Duration::ZERO);
        }
        let kind = if !self.open.0.is_empty() && dialects::ends_with_tool_result(body) {
            Kind::ToolResult
        } else {
            Kind::Prompt
        };
        if kind == Kind::Prompt {
            self.open = next(&mut self.turns);
        }
        let mut pause = Duration::ZERO;
        loop {
            let reply = match self.open.0.pop_front().expect("a turn ends by saying something") {
                Step::Pause(time) => {
                    pause = time;
                    self.pauses += 1;
                    continue;
                }
                // With no sandbox, Codex refuses a call that asks to leave it.
                Step::Run(command) if body.to_string().contains("`sandbox_mode` is `danger-full-access`") => {
                    dialects::plain_codex_call(&tools, &json!({ "cmd": command }))
                }
                Step::Run(command) => dialects::shell_call(&tools, &command).unwrap(),
                Step::Start(command) => {
                    dialects::plain_codex_call(&tools, &json!({ "cmd": command, "yield_time_ms": 250 }))
                }
                // Codex reaches MCP tools through code.
                Step::Call(name, input)
                    if tools.iter().any(|tool| tool == "exec") && !name.ends_with("_agent") =>
                {
                    Reply::Tool(
                        "exec".to_owned(),
                        format!("text(await tools.mcp__fleetsh__{name}({input}))").into(),
                    )
                }
                Step::Call(name, input) => Reply::Tool(
                    tools
                        .iter()
                        .filter(|tool| tool.ends_with(&name))
                        .min_by_key(|tool| tool.len())
                        .cloned()
                        .unwrap_or(name),
                    input,
                ),
                Step::Write(path) => dialects::write_call(&tools, &path),
                Step::Edit(path, old, new) => dialects::edit_call(&tools, &path, &old, &new),
                Step::WritePlan(plan) => {
                    let body = body.to_string();
                    let path = body
                        .split(' ')
                        .find(|word| word.contains("/plans/"))
                        .expect("it is not in plan mode");
                    Reply::Tool("Write".to_owned(), json!({ "file_path": path, "content": plan }))
                }
                Step::Drop => Reply::Dropped,
                Step::SpendPlan(resets_at) => Reply::SpentPlan(resets_at),
                Step::Say(text) => Reply::Text(text),
                Step::Muse(thought, text) => Reply::Mused(thought, text),
                Step::Fail(status, message) => Reply::Error(status, message),
            };
            return (kind, reply, pause);
        }
    }
}

fn serve(mut request: tiny_http::Request, script: &Mutex<Script>) {
    let (mut raw, received, path) = (Vec::new(), Instant::now(), request.url().to_owned());
    // A request for a WebSocket has no end.
    if *request.method() == tiny_http::Method::Post {
        let _ = request.as_reader().read_to_end(&mut raw);
    }
    let logins = request.headers().iter().filter(|it| {
        ["authorization", "x-api-key", "x-goog-api-key"].iter().any(|name| it.field.equiv(name))
    });
    let is_subagent =
        request.headers().iter().any(|it| it.field.equiv("x-openai-subagent") && it.value == "collab_spawn");
    let key: String = logins.map(|header| header.value.as_str()).collect();
    let (mut headers, mut is_dropped) = (script.lock().unwrap().plan_headers.clone(), false);
    let (status, content_type, text) = match serde_json::from_slice::<Value>(&raw) {
        // Codex tries a WebSocket first, and this status makes it use HTTP.
        Err(_) if path.contains("/responses") => (426, "application/json", "{}".to_owned()),
        Err(_) => (404, "application/json", "{}".to_owned()),
        Ok(_) if path.contains("count") => {
            (200, "application/json", json!({ "input_tokens": 1000, "totalTokens": 1000 }).to_string())
        }
        Ok(body) => {
            let missing = script.lock().unwrap().missing_model.clone();
            let (kind, reply, pause) =
                match missing.filter(|name| format!("{path}{}", body["model"]).contains(name)) {
                    Some(name) => {
                        (Kind::Aside, Reply::Error(403, format!("no access to {name}")), Duration::ZERO)
                    }
                    None if is_subagent => script.lock().unwrap().reply_to_subagent(&body),
                    None => script.lock().unwrap().reply(&body),
                };
            std::thread::sleep(pause);
            let response = dialects::respond(&path, &body, &reply, script.lock().unwrap().tokens);
            is_dropped = matches!(reply, Reply::Dropped);
            if let Reply::SpentPlan(resets_at) = reply {
                headers = dialects::plan_headers(100, resets_at);
            }
            script.lock().unwrap().requests.push(Request {
                status: response.0,
                key,
                kind,
                path,
                body,
                bytes: raw.len(),
                received,
                answered: Instant::now(),
            });
            response
        }
    };
    // The stream ends in the middle of an event. A server of this kind cannot close a connection sooner.
    let text = if is_dropped { &text[..text.len() / 2] } else { &text };
    // A wait this short would hide how an agent treats a plan that is spent.
    if !headers.contains("rejected") {
        headers += "retry-after-ms: 1\r\n";
    }
    // Written whole, since a response in pieces waits 40 ms on a delayed acknowledgement.
    let response = format!(
        "HTTP/1.1 {status} Scripted\r\ncontent-type: {content_type}\r\n{headers}content-length: {}\r\n\r\n{text}",
        text.len()
    );
    let (mut writer, pace) = (request.into_writer(), script.lock().unwrap().pace);
    let parts = if pace.is_zero() { vec![&*response] } else { response.split_inclusive("\n\n").collect() };
    for part in parts {
        if writer.write_all(part.as_bytes()).and_then(|()| writer.flush()).is_err() {
            return;
        }
        std::thread::sleep(pace);
    }
}

impl Model {
    /// Each prompt takes the next turn, and the last repeats. The judge agrees.
    pub fn new(turns: impl IntoIterator<Item = Turn>) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let script = Arc::new(Mutex::new(Script {
            turns: turns.into_iter().collect(),
            verdicts: [MET.to_owned()].into(),
            ..Script::default()
        }));
        let (requests, played) = (server.clone(), script.clone());
        std::thread::spawn(move || {
            for request in requests.incoming_requests() {
                let script = played.clone();
                std::thread::spawn(move || serve(request, &script));
            }
        });
        Self { url: format!("http://{}", server.server_addr()), server, script }
    }

    pub fn saying(text: &str) -> Self {
        Self::new([Turn::new().say(text)])
    }

    pub fn judging(self, verdicts: &[&str]) -> Self {
        self.script.lock().unwrap().verdicts = verdicts.iter().map(|verdict| (*verdict).to_owned()).collect();
        self
    }

    /// Conversations that hold these words take these turns, whatever the others do.
    pub fn route(&self, words: &str, turns: impl IntoIterator<Item = Turn>) {
        self.script.lock().unwrap().routes.push((words.to_owned(), turns.into_iter().collect(), Turn::new()));
    }

    /// As a gateway does that knows nothing of structured output.
    pub fn refusing_schemas(self) -> Self {
        self.script.lock().unwrap().refuses_schemas = true;
        self
    }

    /// Only its commands are played.
    pub fn with_codex_subagent(self, turn: Turn) -> Self {
        self.script.lock().unwrap().subagent = turn;
        self
    }

    pub fn streaming_every(self, pace: Duration) -> Self {
        self.script.lock().unwrap().pace = pace;
        self
    }

    pub fn counting(self, tokens: Tokens) -> Self {
        self.script.lock().unwrap().tokens = tokens;
        self
    }

    /// As an account does that may not use the models whose names hold this.
    pub fn lacking(self, model: &str) -> Self {
        self.script.lock().unwrap().missing_model = Some(model.to_owned());
        self
    }

    pub fn refuse_judge_until(&self, resets_at: Option<i64>) {
        self.script.lock().unwrap().judge_spent_until = resets_at;
    }

    /// Answers from now on say that this much of a plan is used.
    pub fn report_plan(&self, percent: u8, resets_at: i64) {
        self.script.lock().unwrap().plan_headers = dialects::plan_headers(percent, resets_at);
    }

    pub fn until_paused(&self, times: usize) {
        crate::until_true("no turn reached its pause", || self.script.lock().unwrap().pauses >= times);
    }

    pub fn judge_requests(&self) -> Vec<Request> {
        self.requests(Kind::Aside)
            .into_iter()
            .filter(|it| it.body.to_string().contains("<condition>"))
            .collect()
    }

    /// Every request's body, as JSON text.
    pub fn all_sent(&self) -> String {
        self.script.lock().unwrap().requests.iter().map(|request| request.body.to_string()).collect()
    }

    /// Replaces what is left of the script.
    pub fn play(&self, turns: impl IntoIterator<Item = Turn>) {
        let mut script = self.script.lock().unwrap();
        (script.turns, script.open) = (turns.into_iter().collect(), Turn::new());
    }

    pub fn requests(&self, kind: Kind) -> Vec<Request> {
        self.script.lock().unwrap().requests.iter().filter(|request| request.kind == kind).cloned().collect()
    }

    /// The whole of the last request of this kind, as JSON text.
    #[track_caller]
    pub fn last(&self, kind: Kind) -> String {
        self.requests(kind).last().expect("there was no such request").body.to_string()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
