//! Anthropic Messages, OpenAI Responses, OpenAI Chat Completions and Gemini, as far as agents need them.

use super::{Reply, Tokens};
use serde_json::{Value, json};
use std::sync::atomic::{AtomicU64, Ordering};

/// Gemini CLI asks a model to route each prompt, and retries until it gets this shape.
pub const GEMINI_ROUTING: &str = r#"{"reasoning": "scripted", "next_speaker": "user", "model_choice": "flash", "complexity_reasoning": "scripted", "complexity_score": 10}"#;

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn tool_names(body: &Value) -> Vec<String> {
    let nested = ["tools", "functionDeclarations", "input"]
        .iter()
        .flat_map(|key| items(&body[key]))
        .flat_map(tool_names);
    let is_call = body["type"].as_str().is_some_and(|kind| kind.ends_with("call"));
    nested
        .chain(
            body["name"]
                .as_str()
                .or(body["function"]["name"].as_str())
                .filter(|_| !is_call)
                .map(str::to_owned),
        )
        .collect()
}

pub fn shell_call(tools: &[String], command: &str) -> Option<Reply> {
    // Codex asks before it leaves its sandbox, which is not there on every machine.
    let escalated = json!({ "cmd": command, "sandbox_permissions": "require_escalated", "justification": "scripted step" });
    let calls = [
        ("Bash", json!({ "command": command, "description": "scripted step" })),
        ("bash", json!({ "command": command, "description": "scripted step" })),
        ("run_shell_command", json!({ "command": command })),
        ("exec_command", escalated.clone()),
        ("exec", json!(format!("text(await tools.exec_command({escalated}))"))),
    ];
    calls
        .into_iter()
        .find(|(name, _)| tools.iter().any(|tool| tool == name))
        .map(|(name, input)| Reply::Tool(name.to_owned(), input))
        // Gemini's plan mode hides its shell.
        .or_else(|| {
            tools
                .iter()
                .any(|tool| tool == "exit_plan_mode")
                .then(|| Reply::Tool("run_shell_command".to_owned(), json!({ "command": command })))
        })
}

/// A command that stays in Codex's sandbox.
pub fn plain_codex_call(tools: &[String], input: &Value) -> Reply {
    if tools.iter().any(|tool| tool == "exec") {
        Reply::Tool("exec".to_owned(), format!("text(await tools.exec_command({input}))").into())
    } else {
        Reply::Tool("exec_command".to_owned(), input.clone())
    }
}

/// Writes a new file with the agent's own editing tool.
pub fn write_call(tools: &[String], path: &str) -> Reply {
    let patch = json!(format!("*** Begin Patch\n*** Add File: {path}\n+written\n*** End Patch\n"));
    let calls = [
        ("Bash", "Write", json!({ "file_path": path, "content": "written\n" })),
        ("read_file", "write_file", json!({ "file_path": path, "content": "written\n" })),
        ("read", "write", json!({ "filePath": path, "content": "written\n" })),
        ("exec", "exec", json!(format!("text(await tools.apply_patch({patch}))"))),
    ];
    // A mode may hide the tool itself, so the agent is known by another.
    let found = calls.into_iter().find(|(sign, ..)| tools.iter().any(|tool| tool == sign));
    found.map_or(Reply::Tool("apply_patch".to_owned(), patch), |(_, name, input)| {
        Reply::Tool(name.to_owned(), input)
    })
}

pub fn edit_call(tools: &[String], path: &str, old: &str, new: &str) -> Reply {
    let patch =
        json!(format!("*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n"));
    match tools.iter().find(|tool| ["Edit", "exec"].contains(&tool.as_str())).map(String::as_str) {
        Some("Edit") => {
            Reply::Tool("Edit".to_owned(), json!({ "file_path": path, "old_string": old, "new_string": new }))
        }
        Some(_) => Reply::Tool("exec".to_owned(), json!(format!("text(await tools.apply_patch({patch}))"))),
        None => Reply::Tool("apply_patch".to_owned(), patch),
    }
}

/// The figures of a five-hour window, as Anthropic and OpenAI both send them.
pub fn plan_headers(percent: u8, resets_at: i64) -> String {
    let (status, share) = (if percent < 100 { "allowed" } else { "rejected" }, f64::from(percent) / 100.0);
    let anthropic = [
        format!("status: {status}"),
        format!("reset: {resets_at}"),
        "representative-claim: five_hour".to_owned(),
        format!("5h-utilization: {share}"),
        format!("5h-reset: {resets_at}"),
    ];
    let codex = [
        format!("used-percent: {percent}"),
        "window-minutes: 300".to_owned(),
        format!("reset-at: {resets_at}"),
    ];
    let anthropic = anthropic.map(|header| format!("anthropic-ratelimit-unified-{header}\r\n"));
    let reached = if percent < 100 { "" } else { "x-codex-rate-limit-reached-type: rate_limit_reached\r\n" };
    anthropic.concat() + reached + &codex.map(|header| format!("x-codex-primary-{header}\r\n")).concat()
}

pub fn ends_with_tool_result(body: &Value) -> bool {
    let history = ["messages", "input", "contents"].iter().flat_map(|key| items(&body[key]));
    let Some(last) = history.rev().find(|item| item["role"] != "system" && item["role"] != "developer")
    else {
        return false;
    };
    let is_words = |part: &Value| part["text"].as_str().is_some_and(|text| !text.starts_with('<'));
    ["\"tool_result\"", "_call_output\"", "\"role\":\"tool\"", "\"functionResponse\""]
        .iter()
        .any(|mark| last.to_string().contains(mark))
        && !items(&last["content"]).iter().any(is_words)
}

/// A status, a content type and a body.
pub fn respond(path: &str, body: &Value, reply: &Reply, tokens: Tokens) -> (u16, &'static str, String) {
    static IDS: AtomicU64 = AtomicU64::new(1);
    let (id, model) = (IDS.fetch_add(1, Ordering::Relaxed), &body["model"]);
    let (text, tool) = match reply {
        Reply::Text(text) | Reply::Mused(_, text) => (text.as_str(), None),
        Reply::Dropped => ("Cut", None),
        Reply::SpentPlan(resets_at) => {
            let kind = if path.contains("/messages") { "rate_limit_error" } else { "usage_limit_reached" };
            let error = json!({ "type": kind, "message": "The plan is spent", "plan_type": "plus", "resets_at": resets_at });
            return (429, "application/json", json!({ "type": "error", "error": error }).to_string());
        }
        Reply::Tool(name, input) => ("", Some((name.as_str(), input))),
        Reply::Error(status, message) => {
            let kinds = [
                (400, "invalid_request_error"),
                (401, "authentication_error"),
                (404, "not_found_error"),
                (429, "rate_limit_error"),
            ];
            let kind = kinds.iter().find(|(code, _)| code == status).map_or("api_error", |(_, kind)| kind);
            let (kind, code) = if message == "insufficient_quota" {
                (message.as_str(), json!(message))
            } else {
                (kind, json!(status))
            };
            return (
                *status,
                "application/json",
                json!({ "type": "error", "error": { "type": kind, "code": code, "message": message } })
                    .to_string(),
            );
        }
    };
    let mut events = match path {
        _ if path.contains("/messages") => anthropic(text, tool, model, id, tokens),
        _ if path.contains("/responses") => responses(text, tool, id, tokens),
        _ if path.contains("/chat/") => chat(text, tool, model, id, tokens),
        _ if path.contains(":generateContent") => {
            return (200, "application/json", gemini(text, tool, tokens).to_string());
        }
        _ => vec![gemini(text, tool, tokens)],
    };
    if let Reply::Mused(thought, _) = reply {
        think_first(&mut events, thought);
    }
    let line = |event: &Value| {
        format!(
            "{}data: {event}\n\n",
            event["type"].as_str().map_or(String::new(), |kind| format!("event: {kind}\n"))
        )
    };
    (
        200,
        "text/event-stream",
        events.iter().map(line).collect::<String>()
            + if path.contains("/chat/") { "data: [DONE]\n\n" } else { "" },
    )
}

/// Only Anthropic Messages and OpenAI Responses have thoughts here.
fn think_first(events: &mut Vec<Value>, thought: &str) {
    let item = |summary| json!({ "type": "reasoning", "id": "thought", "summary": summary });
    let thinking = match events[0]["type"].as_str() {
        Some("message_start") => vec![
            json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "thinking", "thinking": "", "signature": "" } }),
            json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "thinking_delta", "thinking": thought } }),
            json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "signature_delta", "signature": "scripted" } }),
            json!({ "type": "content_block_stop", "index": 0 }),
        ],
        Some("response.created") => vec![
            json!({ "type": "response.output_item.added", "output_index": 0, "item": item(json!([])) }),
            json!({ "type": "response.reasoning_summary_text.delta", "item_id": "thought", "output_index": 0, "summary_index": 0, "delta": thought }),
            json!({ "type": "response.output_item.done", "output_index": 0, "item": item(json!([{ "type": "summary_text", "text": thought }])) }),
        ],
        _ => Vec::new(),
    };
    for index in events.iter_mut().filter_map(|event| event.get_mut("index")) {
        *index = 1.into();
    }
    events.splice(1..1, thinking);
}

type Tool<'a> = Option<(&'a str, &'a Value)>;

fn anthropic(text: &str, tool: Tool, model: &Value, id: u64, tokens: Tokens) -> Vec<Value> {
    let usage = json!({ "input_tokens": tokens.input - tokens.cached, "cache_read_input_tokens": tokens.cached, "output_tokens": 1 });
    let (block, deltas, stop): (_, Vec<Value>, _) = match tool {
        Some((name, input)) => (
            json!({ "type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": {} }),
            vec![json!({ "type": "input_json_delta", "partial_json": input.to_string() })],
            "tool_use",
        ),
        None => (
            json!({ "type": "text", "text": "" }),
            text.split_inclusive('\n').map(|part| json!({ "type": "text_delta", "text": part })).collect(),
            "end_turn",
        ),
    };
    let message = json!({ "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage });
    let start = [
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
    ];
    let end = [
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": { "output_tokens": tokens.output } }),
        json!({ "type": "message_stop" }),
    ];
    start
        .into_iter()
        .chain(
            deltas
                .into_iter()
                .map(|delta| json!({ "type": "content_block_delta", "index": 0, "delta": delta })),
        )
        .chain(end)
        .collect()
}

fn responses(text: &str, tool: Tool, id: u64, tokens: Tokens) -> Vec<Value> {
    let (item_id, call_id) = (format!("item_{id}"), format!("call_{id}"));
    let mut events = vec![json!({ "type": "response.created", "response": { "id": format!("r{id}") } })];
    let item = match tool {
        Some((name, Value::String(input))) => {
            json!({ "type": "custom_tool_call", "id": item_id, "call_id": call_id, "name": name, "input": input })
        }
        Some((name @ ("spawn_agent" | "wait_agent"), input)) => {
            json!({ "type": "function_call", "id": item_id, "call_id": call_id, "namespace": "collaboration", "name": name, "arguments": input.to_string() })
        }
        Some((name, input)) => {
            json!({ "type": "function_call", "id": item_id, "call_id": call_id, "name": name, "arguments": input.to_string() })
        }
        None => {
            let message = |content| json!({ "type": "message", "id": item_id, "role": "assistant", "content": content });
            events.push(json!({ "type": "response.output_item.added", "output_index": 0, "item": message(json!([])) }));
            events.push(json!({ "type": "response.output_text.delta", "delta": text, "item_id": item_id, "output_index": 0, "content_index": 0 }));
            message(json!([{ "type": "output_text", "text": text }]))
        }
    };
    let usage = json!({
        "input_tokens": tokens.input, "input_tokens_details": { "cached_tokens": tokens.cached },
        "output_tokens": tokens.output, "output_tokens_details": { "reasoning_tokens": tokens.thoughts },
        "total_tokens": tokens.input + tokens.output,
    });
    events.push(json!({ "type": "response.output_item.done", "output_index": 0, "item": item }));
    events.push(
        json!({ "type": "response.completed", "response": { "id": format!("r{id}"), "usage": usage } }),
    );
    events
}

fn chat(text: &str, tool: Tool, model: &Value, id: u64, tokens: Tokens) -> Vec<Value> {
    let chunk = |choice, usage| json!({ "id": format!("c{id}"), "object": "chat.completion.chunk", "created": 1, "model": model, "choices": [choice], "usage": usage });
    let delta = tool.map_or(json!({ "role": "assistant", "content": text }), |(name, input)| {
        let function = json!({ "name": name, "arguments": input.to_string() });
        json!({ "role": "assistant", "tool_calls": [{ "index": 0, "id": format!("call_{id}"), "type": "function", "function": function }] })
    });
    let end = json!({ "index": 0, "delta": {}, "finish_reason": if tool.is_some() { "tool_calls" } else { "stop" } });
    let usage = json!({
        "prompt_tokens": tokens.input, "prompt_tokens_details": { "cached_tokens": tokens.cached },
        "completion_tokens": tokens.output, "completion_tokens_details": { "reasoning_tokens": tokens.thoughts },
    });
    vec![chunk(json!({ "index": 0, "delta": delta }), Value::Null), chunk(end, usage)]
}

fn gemini(text: &str, tool: Tool, tokens: Tokens) -> Value {
    let part = tool.map_or(
        json!({ "text": text }),
        |(name, input)| json!({ "functionCall": { "name": name, "args": input } }),
    );
    json!({
        "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }],
        "usageMetadata": {
            "promptTokenCount": tokens.input, "cachedContentTokenCount": tokens.cached,
            "candidatesTokenCount": tokens.output - tokens.thoughts, "thoughtsTokenCount": tokens.thoughts,
        },
    })
}
