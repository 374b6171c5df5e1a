//! What an ACP agent asks of its client: permissions and forms.

use super::{dialect::OwnRules, items, text, updates::Call};
use crate::{driver::Launch, id::new_id, settings::profile::AGENT_SETTINGS};
use agent_client_protocol::{Error, Responder, UntypedMessage};
use fleetsh_shared::{
    model::{Allowance, Answer, Mode, Request, RequestKind},
    text::head,
};
use serde_json::{Map, Value, json};
use std::{
    collections::BTreeSet,
    path::{Component, Path},
};
use wildmatch::WildMatch;

const OWN_TOOLS: [&str; 5] = ["list_tasks", "create_task", "cancel_task", "next_wakeup", "start_watcher"];

pub struct Pending {
    pub request: Request,
    responder: Responder<Value>,
    params: Value,
    /// For a form: what has been filled in.
    filled: Option<Map<String, Value>>,
}

/// What to remember so as not to ask about this again: the very command, the files, or the MCP tool.
pub fn rules_for(call: &Call, launch: &Launch) -> Vec<String> {
    let elsewhere = ["cwd", "workdir", "dir_path"]
        .iter()
        .find_map(|key| call.input[key].as_str())
        .filter(|folder| Path::new(folder) != launch.context.cwd);
    match &*call.kind {
        "execute" if !call.summary().is_empty() => vec![format!(
            "Run({}){}",
            call.summary(),
            elsewhere.map_or(String::new(), |folder| format!(" in {folder}"))
        )],
        "edit" => call
            .paths
            .iter()
            .map(|path| format!("Edit({path})"))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect(),
        _ if call.server.is_some() || call.input["server"].is_string() => {
            vec![format!("Tool({})", call.title)]
        }
        _ => Vec::new(),
    }
}

/// The answer that the session's mode gives, where the agent's own mode is stricter than it.
pub fn answer_by_mode(call: &Call, launch: &Launch, own: &OwnRules) -> Option<Answer> {
    let is_inside = |path: &String| {
        let path = launch.context.cwd.join(path);
        let resolved = path.ancestors().find_map(|existing| existing.canonicalize().ok()).unwrap_or_default();
        let is_plain = |part: Component| {
            part != Component::ParentDir
                && ![".git", ".fleetsh"].iter().chain(&AGENT_SETTINGS).any(|name| part.as_os_str() == *name)
        };
        let mut roots = launch.options.add_dirs.iter().map(Path::new).chain([&*launch.context.cwd]);
        path.strip_prefix(&launch.context.cwd).unwrap_or(&path).components().all(is_plain)
            && roots.any(|root| resolved.starts_with(root))
    };
    // A pattern may start at any folder above the file.
    let is_asked_about = |path: &String| {
        let mut ends = path.match_indices('/').map(|(at, _)| &path[at + 1..]).chain([path.as_str()]);
        ends.any(|end| own.asked_edits.iter().any(|pattern| WildMatch::new(pattern).matches(end)))
    };
    // Titles are the agent's own words for a tool, and not the model's.
    let names = |tool: &&str| {
        call.title == format!("fleetsh_{tool}")
            || (call.title == format!("fleetsh: {tool}") && call.input["server"] == "fleetsh")
    };
    let is_own_tool = call.command.is_none() && OWN_TOOLS.iter().any(names);
    let rules = rules_for(call, launch);
    match launch.options.mode {
        _ if is_own_tool || call.server.as_deref() == Some("fleetsh") => Some(Answer::Approve),
        Some(Mode::BypassPermissions) => Some(Answer::Approve),
        Some(Mode::Plan | Mode::DontAsk) => Some(Answer::Deny),
        _ if !rules.is_empty() && rules.iter().all(|rule| launch.allowed.contains(rule)) => {
            Some(Answer::Approve)
        }
        Some(Mode::AcceptEdits | Mode::Auto)
            if call.kind == "edit"
                && !call.paths.is_empty()
                && call.paths.iter().all(|path| is_inside(path) && !is_asked_about(path)) =>
        {
            Some(Answer::Approve)
        }
        _ => None,
    }
}

fn next_field<'a>(params: &'a Value, filled: &Map<String, Value>) -> Option<(&'a String, &'a Value)> {
    params["requestedSchema"]["properties"].as_object()?.iter().find(|(name, _)| !filled.contains_key(*name))
}

/// A field's choices, each as shown and as sent.
fn choices(field: &Value) -> Vec<(String, Value)> {
    let field = if field["type"] == "array" { &field["items"] } else { field };
    let titled = items(&field["oneOf"])
        .iter()
        .chain(items(&field["anyOf"]))
        .map(|it| (it["title"].as_str().unwrap_or(text(&it["const"])).to_owned(), it["const"].clone()));
    let yes_no = if field["type"] == "boolean" {
        vec![("yes".to_owned(), true.into()), ("no".to_owned(), false.into())]
    } else {
        Vec::new()
    };
    titled
        .chain(items(&field["enum"]).iter().map(|it| (text(it).to_owned(), it.clone())))
        .chain(yes_no)
        .collect()
}

fn question(params: &Value, filled: &Map<String, Value>) -> Request {
    let (field, title) =
        (next_field(params, filled).map(|(_, field)| field), text(&params["message"]).to_owned());
    let body = field
        .map(|field| format!("{} {}", text(&field["title"]), text(&field["description"])).trim().to_owned());
    let options = field.into_iter().flat_map(choices).map(|(shown, _)| shown).collect();
    let kind = if field.is_some() { RequestKind::Question } else { RequestKind::Permission };
    Request { options, ..Request::new(new_id().into(), kind, title, body.unwrap_or_default()) }
}

impl Pending {
    /// `None` for a request that fleetsh does not serve.
    pub fn new(
        message: UntypedMessage,
        call: &Call,
        rules: Vec<String>,
        responder: Responder<Value>,
    ) -> Option<Self> {
        let params = message.params;
        match message.method.as_str() {
            "session/request_permission" => {
                let kind = if call.diff.is_some() { RequestKind::Edit } else { RequestKind::Permission };
                let details =
                    if call.input.is_null() { call.title.clone() } else { format!("{:#}", call.input) };
                let (title, body) = (
                    format!("{}: {}", call.name(), head(call.summary(), 200)),
                    call.diff.clone().or(call.command.clone()).unwrap_or(details),
                );
                Some(Self {
                    request: Request {
                        always: (!rules.is_empty()).then_some(Allowance::Rules(rules)),
                        ..Request::new(new_id().into(), kind, title, body)
                    },
                    responder,
                    params,
                    filled: None,
                })
            }
            "elicitation/create" => Some(Self {
                request: question(&params, &Map::new()),
                responder,
                params,
                filled: Some(Map::new()),
            }),
            _ => {
                let _ = responder.respond_with_error(Error::method_not_found());
                None
            }
        }
    }

    pub fn is_form(&self) -> bool {
        self.filled.is_some()
    }

    fn respond(self, response: Value) -> Option<Self> {
        // If the agent has gone, the reader says so.
        let _ = self.responder.respond(response);
        None
    }

    pub fn cancel(self) {
        let response = if self.is_form() {
            json!({ "action": "cancel" })
        } else {
            json!({ "outcome": { "outcome": "cancelled" } })
        };
        self.respond(response);
    }

    /// Gives the form's next question, if it has one.
    pub fn answer(mut self, answer: Answer) -> Option<Self> {
        let Some(filled) = &mut self.filled else {
            // By kind, since ids and order differ; and never "always", which may be written to its settings.
            let kind = if answer.approves() { "allow_once" } else { "reject_once" };
            let option = items(&self.params["options"])
                .iter()
                .filter(|option| option["kind"] == kind)
                // Codex may offer two ways to refuse, and this one ends the turn.
                .min_by_key(|option| option["optionId"] == "cancel")
                .map(|option| option["optionId"].clone());
            let outcome = option.map_or(
                json!({ "outcome": "cancelled" }),
                |id| json!({ "outcome": "selected", "optionId": id }),
            );
            return self.respond(json!({ "outcome": outcome }));
        };
        match (answer, next_field(&self.params, filled)) {
            (Answer::Text(typed), Some((name, field))) => {
                let value = |typed: &str| {
                    let chosen = choices(field)
                        .into_iter()
                        .find(|(shown, _)| shown.eq_ignore_ascii_case(typed))
                        .map(|(_, value)| value);
                    chosen
                        .or_else(|| match text(&field["type"]) {
                            "number" | "integer" => typed.parse().ok(),
                            _ => None,
                        })
                        .unwrap_or(typed.into())
                };
                filled.insert(
                    name.clone(),
                    if field["type"] == "array" {
                        typed.split(", ").map(value).collect()
                    } else {
                        value(&typed)
                    },
                );
            }
            (Answer::Approve, None) => {}
            _ => return self.respond(json!({ "action": "decline" })),
        }
        if next_field(&self.params, filled).is_some() {
            self.request = question(&self.params, filled);
            return Some(self);
        }
        let response = json!({ "action": "accept", "content": filled });
        self.respond(response)
    }
}
