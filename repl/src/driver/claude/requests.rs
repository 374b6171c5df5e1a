//! Claude Code's tool calls, as they are shown and as they are asked about.

use crate::{
    diff::unified_diff,
    driver::stdio::{items, text},
};
use fleetsh_shared::{
    model::{Answer, Event, PlanStep, Request, RequestId, RequestKind},
    text::head,
};
use serde_json::{Value, json};

fn summary(input: &Value) -> String {
    let keys = [
        "command",
        "file_path",
        "notebook_path",
        "pattern",
        "url",
        "query",
        "description",
        "prompt",
        "reason",
        "id",
    ];
    keys.iter().find_map(|key| input[key].as_str()).unwrap_or_default().to_owned()
}

fn diff(tool: &str, input: &Value) -> Option<String> {
    let path = text(&input["file_path"]);
    match tool {
        "Edit" => Some(unified_diff(path, text(&input["old_string"]), text(&input["new_string"]))),
        "Write" => {
            let is_small_file = std::fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() < 1 << 20);
            let old = is_small_file.then(|| std::fs::read_to_string(path).ok()).flatten().unwrap_or_default();
            Some(unified_diff(path, &old, text(&input["content"])))
        }
        _ => None,
    }
}

pub fn tool_event(block: &Value) -> Event {
    let (name, input) = (text(&block["name"]), &block["input"]);
    if name == "TodoWrite" {
        let step = |todo: &Value| PlanStep {
            text: text(&todo["content"]).to_owned(),
            done: todo["status"] == "completed",
        };
        return Event::Plan { steps: items(&input["todos"]).iter().map(step).collect() };
    }
    let shown = name.trim_start_matches("mcp__").replace("__", " ");
    Event::Tool {
        id: text(&block["id"]).to_owned(),
        name: shown,
        summary: summary(input),
        diff: diff(name, input),
    }
}

/// A request for permission. One that holds several questions is asked a question at a time.
pub struct Pending {
    pub id: String,
    tool: String,
    input: Value,
    answers: serde_json::Map<String, Value>,
}

impl Pending {
    pub fn new(id: &str, request: &Value) -> Self {
        Self {
            id: id.to_owned(),
            tool: text(&request["tool_name"]).to_owned(),
            input: request["input"].clone(),
            answers: Default::default(),
        }
    }

    pub fn current_id(&self) -> RequestId {
        format!("{}.{}", self.id, self.answers.len()).into()
    }

    pub fn leaves_plan(&self) -> bool {
        self.tool == "ExitPlanMode"
    }

    fn question(&self) -> Option<&Value> {
        items(&self.input["questions"]).get(self.answers.len()).filter(|_| self.tool == "AskUserQuestion")
    }

    pub fn request(&self) -> Request {
        let id = self.current_id();
        if let Some(question) = self.question() {
            let options = items(&question["options"]);
            let explain = |option: &Value| {
                Some(format!("{}: {}\n", text(&option["label"]), option["description"].as_str()?))
            };
            let (body, options) = (
                options.iter().filter_map(explain).collect(),
                options.iter().map(|it| text(&it["label"]).to_owned()).collect(),
            );
            return Request {
                id,
                kind: RequestKind::Question,
                title: text(&question["question"]).to_owned(),
                body,
                options,
            };
        }
        let diff = diff(&self.tool, &self.input);
        let kind = if diff.is_some() { RequestKind::Edit } else { RequestKind::Permission };
        let words = self.input["command"]
            .as_str()
            .filter(|_| self.tool == "Bash")
            .or(self.input["plan"].as_str())
            .map(str::to_owned);
        let title = format!("{}: {}", self.tool, head(&summary(&self.input), 200));
        let body = diff.or(words).unwrap_or_else(|| format!("{:#}", self.input));
        Request { id, kind, title: title.trim_end_matches([':', ' ']).to_owned(), body, options: Vec::new() }
    }

    /// The response, once there is nothing more to ask.
    pub fn answer(&mut self, answer: Answer) -> Option<Value> {
        match (answer, self.question().map(|question| text(&question["question"]).to_owned())) {
            (Answer::Approve, _) => Some(json!({ "behavior": "allow", "updatedInput": self.input })),
            (Answer::Deny, _) => Some(json!({ "behavior": "deny", "message": "The user denied this." })),
            (Answer::Text(reason), None) => Some(
                json!({ "behavior": "deny", "message": format!("The user denied this, and said: {reason}") }),
            ),
            (Answer::Text(choice), Some(question)) => {
                let is_repeat = self.answers.insert(question, choice.into()).is_some();
                self.input["answers"] = self.answers.clone().into();
                (is_repeat || self.question().is_none())
                    .then(|| json!({ "behavior": "allow", "updatedInput": self.input }))
            }
        }
    }
}
