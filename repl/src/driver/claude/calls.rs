//! Claude Code's tool calls, as a person should see them. Much of what its tools return is meant for the model.

use super::records::{Records, step};
use crate::{
    diff::{edit_diff, text_of_file, unified_diff},
    driver::stdio::{items, text},
};
use fleetsh_shared::model::{Event, SUBAGENT};
use serde_json::Value;
use std::collections::{HashMap, HashSet};

pub const DENIAL: &str = "The user denied this";
const TASK_TOOLS: [&str; 4] = ["TaskCreate", "TaskUpdate", "TaskList", "TaskGet"];
/// A request or a question has shown all there is to these.
const ASKING_TOOLS: [&str; 2] = ["ExitPlanMode", "AskUserQuestion"];
const QUIET_TOOLS: [&str; 8] =
    ["Edit", "Write", "NotebookEdit", "EnterPlanMode", "Skill", "ToolSearch", "Agent", "Task"];
/// How it starts to tell the model that a person has stopped a call.
const STOPPED: [&str; 3] = [DENIAL, "The user doesn't want to", "[Request interrupted"];

pub fn summary(input: &Value) -> String {
    let keys = [
        "command",
        "file_path",
        "notebook_path",
        "pattern",
        "url",
        "query",
        "skill",
        "description",
        "prompt",
        "reason",
        "id",
    ];
    keys.iter().find_map(|key| input[key].as_str()).unwrap_or_default().to_owned()
}

/// `before` is the file as it was, where that is known.
fn diff_from(tool: &str, input: &Value, before: Option<&str>) -> Option<String> {
    let (path, old, new) =
        (text(&input["file_path"]), text(&input["old_string"]), text(&input["new_string"]));
    let times = if input["replace_all"] == true { usize::MAX } else { 1 };
    match (tool, before) {
        ("Edit", Some(before)) if !old.is_empty() && before.contains(old) => {
            Some(unified_diff(path, before, &before.replacen(old, new, times)))
        }
        ("Edit", _) => Some(edit_diff(path, old, new)),
        ("Write", _) => Some(unified_diff(path, before.unwrap_or_default(), text(&input["content"]))),
        _ => None,
    }
}

pub fn proposed_diff(tool: &str, input: &Value) -> Option<String> {
    diff_from(tool, input, text_of_file(text(&input["file_path"])).as_deref())
}

fn without_notes_to_model(mut output: &str) -> &str {
    while let Some((before, _)) = output
        .trim_end()
        .strip_suffix("</system-reminder>")
        .and_then(|it| it.rsplit_once("<system-reminder>"))
    {
        output = before.trim_end();
    }
    output.trim_start_matches("<tool_use_error>").trim_end_matches("</tool_use_error>")
}

fn words_of(content: &Value) -> String {
    items(content).iter().map(|part| text(&part["text"])).chain(content.as_str()).collect()
}

struct Call {
    tool: String,
    input: Value,
    parent: Option<String>,
}

impl Call {
    fn is_edit(&self) -> bool {
        matches!(&*self.tool, "Edit" | "Write")
    }

    fn is_subagent(&self) -> bool {
        matches!(&*self.tool, "Agent" | "Task")
    }

    fn is_hidden(&self) -> bool {
        self.tool == "TodoWrite" || TASK_TOOLS.iter().chain(&ASKING_TOOLS).any(|tool| *tool == self.tool)
    }

    fn event(&self, id: &str, diff: Option<String>) -> Event {
        let (name, summary) = match (self.is_subagent(), self.input["subagent_type"].as_str()) {
            (true, Some(kind)) if kind != "general-purpose" => {
                (SUBAGENT.to_owned(), format!("{kind}: {}", summary(&self.input)))
            }
            (true, _) => (SUBAGENT.to_owned(), summary(&self.input)),
            _ => (self.tool.trim_start_matches("mcp__").replace("__", " "), summary(&self.input)),
        };
        Event::Tool { id: id.to_owned(), name, summary, diff, parent: self.parent.clone() }
    }

    /// `details` are what it gives its own screen, which a subagent's calls lack.
    fn ending(&self, id: &str, block: &Value, details: &Value) -> Event {
        let (words, failed) = (words_of(&block["content"]), block["is_error"] == true);
        let is_shell = self.tool == "Bash" && self.input["run_in_background"] != true;
        let stated = words.strip_prefix("Exit code ").and_then(|rest| rest.lines().next()?.parse().ok());
        let output = match without_notes_to_model(&words) {
            words if failed => {
                if STOPPED.iter().any(|start| words.starts_with(start)) {
                    String::new()
                } else {
                    words.to_owned()
                }
            }
            _ if QUIET_TOOLS.contains(&&*self.tool) => String::new(),
            _ if self.tool == "Bash" && !is_shell => "It runs in the background.".to_owned(),
            _ if is_shell && details["stdout"].is_string() => {
                [text(&details["stdout"]), text(&details["stderr"])].join("\n").trim_matches('\n').to_owned()
            }
            "(Bash completed with no output)" => String::new(),
            words => words.to_owned(),
        };
        let exit_code = match (is_shell, failed) {
            (false, _) => None,
            (true, true) => stated,
            (true, false) => Some(0),
        };
        Event::ToolEnded { id: id.to_owned(), failed, exit_code, output, lines_cut: None }
    }
}

#[derive(Default)]
pub struct Calls {
    records: Records,
    open: HashMap<String, Call>,
    /// Those that have not reported yet.
    subagents: HashSet<String>,
}

impl Calls {
    pub fn new(records: Records) -> Self {
        Self { records, ..Self::default() }
    }

    /// An edit is told of when it ends, since only then is it known what the file was like before.
    pub fn begin(&mut self, block: &Value, message: &Value) -> Option<Event> {
        let (id, parent) = (text(&block["id"]), message["parent_tool_use_id"].as_str().map(str::to_owned));
        let call = Call { tool: text(&block["name"]).to_owned(), input: block["input"].clone(), parent };
        let event = if call.tool == "TodoWrite" {
            Some(Event::Plan {
                steps: items(&call.input["todos"])
                    .iter()
                    .map(|todo| step(&todo["content"], &todo["status"]))
                    .collect(),
            })
        } else {
            (!call.is_edit() && !call.is_hidden()).then(|| call.event(id, None))
        };
        self.subagents.extend(call.is_subagent().then(|| id.to_owned()));
        self.open.insert(id.to_owned(), call);
        event
    }

    pub fn end(&mut self, block: &Value, message: &Value) -> Vec<Event> {
        let (id, details) = (text(&block["tool_use_id"]), &message["tool_use_result"]);
        let Some(call) = self.open.remove(id) else { return Vec::new() };
        if TASK_TOOLS[..2].contains(&&*call.tool) {
            let steps = self.records.tasks(text(&message["session_id"]));
            return if steps.is_empty() { Vec::new() } else { vec![Event::Plan { steps }] };
        }
        // The request to approve a plan shows it.
        if call.is_edit() && self.records.is_plan(text(&call.input["file_path"])) {
            return Vec::new();
        }
        let mut events = Vec::new();
        if call.is_edit() {
            let before = details["originalFile"].as_str().map(|file| file.replace("\r\n", "\n"));
            events.push(call.event(
                id,
                if block["is_error"] == true {
                    None
                } else {
                    diff_from(&call.tool, &call.input, before.as_deref())
                },
            ));
        }
        let ending = call.ending(id, block, details);
        if !call.is_hidden() {
            events.push(ending);
        } else if matches!(&ending, Event::ToolEnded { failed: true, output, .. } if !output.is_empty()) {
            events.extend([call.event(id, None), ending]);
        }
        if details["status"] == "completed" {
            events.extend(self.report(id, &words_of(&details["content"])));
        }
        events
    }

    pub fn report(&mut self, id: &str, words: &str) -> Option<Event> {
        self.subagents.take(id).map(|id| Event::Reported { id, text: words.to_owned() })
    }
}
