//! Anthropic Messages, OpenAI Responses, OpenAI Chat Completions and Gemini, as far as agents need them.

use super::Reply;
use serde_json::{Value, json};
use std::sync::atomic::{AtomicU64, Ordering};

const TOKENS_IN: u32 = 1000;
const TOKENS_OUT: u32 = 50;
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
pub fn respond(path: &str, body: &Value, reply: &Reply) -> (u16, &'static str, String) {
    static IDS: AtomicU64 = AtomicU64::new(1);
    let (id, model) = (IDS.fetch_add(1, Ordering::Relaxed), &body["model"]);
    let (text, tool) = match reply {
        Reply::Text(text) => (text.as_str(), None),
        Reply::Tool(name, input) => ("", Some((name.as_str(), input))),
        Reply::Error(status, message) => {
            let kinds = [
                (400, "invalid_request_error"),
                (401, "authentication_error"),
                (404, "not_found_error"),
                (429, "rate_limit_error"),
            ];
            let kind = kinds.iter().find(|(code, _)| code == status).map_or("api_error", |(_, kind)| kind);
            return (
                *status,
                "application/json",
                json!({ "type": "error", "error": { "type": kind, "code": status, "message": message } })
                    .to_string(),
            );
        }
    };
    let events = match path {
        _ if path.contains("/messages") => anthropic(text, tool, model, id),
        _ if path.contains("/responses") => responses(text, tool, id),
        _ if path.contains("/chat/") => chat(text, tool, model, id),
        _ if path.contains(":generateContent") => {
            return (200, "application/json", gemini(text, tool).to_string());
        }
        _ => vec![gemini(text, tool)],
    };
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

type Tool<'a> = Option<(&'a str, &'a Value)>;

fn anthropic(text: &str, tool: Tool, model: &Value, id: u64) -> Vec<Value> {
    let usage = json!({ "input_tokens": TOKENS_IN, "output_tokens": 1 });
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
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": { "output_tokens": TOKENS_OUT } }),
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

fn responses(text: &str, tool: Tool, id: u64) -> Vec<Value> {
    let (item_id, call_id) = (format!("item_{id}"), format!("call_{id}"));
    let mut events = vec![json!({ "type": "response.created", "response": { "id": format!("r{id}") } })];
    let item = match tool {
        Some((name, Value::String(input))) => {
            json!({ "type": "custom_tool_call", "id": item_id, "call_id": call_id, "name": name, "input": input })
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
    let usage = json!({ "input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT, "total_tokens": TOKENS_IN + TOKENS_OUT });
    events.push(json!({ "type": "response.output_item.done", "output_index": 0, "item": item }));
    events.push(
        json!({ "type": "response.completed", "response": { "id": format!("r{id}"), "usage": usage } }),
    );
    events
}

fn chat(text: &str, tool: Tool, model: &Value, id: u64) -> Vec<Value> {
    let chunk = |choice, usage| json!({ "id": format!("c{id}"), "object": "chat.completion.chunk", "created": 1, "model": model, "choices": [choice], "usage": usage });
    let delta = tool.map_or(json!({ "role": "assistant", "content": text }), |(name, input)| {
        let function = json!({ "name": name, "arguments": input.to_string() });
        json!({ "role": "assistant", "tool_calls": [{ "index": 0, "id": format!("call_{id}"), "type": "function", "function": function }] })
    });
    let end = json!({ "index": 0, "delta": {}, "finish_reason": if tool.is_some() { "tool_calls" } else { "stop" } });
    vec![
        chunk(json!({ "index": 0, "delta": delta }), Value::Null),
        chunk(end, json!({ "prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT })),
    ]
}

fn gemini(text: &str, tool: Tool) -> Value {
    let part = tool.map_or(
        json!({ "text": text }),
        |(name, input)| json!({ "functionCall": { "name": name, "args": input } }),
    );
    json!({
        "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }],
        "usageMetadata": { "promptTokenCount": TOKENS_IN, "candidatesTokenCount": TOKENS_OUT },
    })
}
