//! What a program says with `fleetsh signal`: plain words, or the JSON of Claude Code's hooks and
//! Codex's notifications.

use fleetsh_shared::{format::wire::ToHost, model::Signal, text::head};
use serde_json::Value;

pub fn message_for_host(signal: Signal, said: Option<String>) -> ToHost {
    let hook =
        said.as_deref().and_then(|text| serde_json::from_str::<Value>(text).ok()).filter(Value::is_object);
    let field =
        |names: [&str; 2]| names.iter().find_map(|name| hook.as_ref()?[name].as_str().map(str::to_owned));
    let message =
        if hook.is_some() { field(["last_assistant_message", "last-assistant-message"]) } else { said };
    // Until it has had a turn, a conversation cannot be resumed.
    let has_had_turn = signal == Signal::Working || message.is_some();
    ToHost::Signal {
        signal,
        message: message.map(|text| head(&text, super::TEXT_BYTES)),
        conversation: if has_had_turn { field(["session_id", "thread-id"]) } else { None },
        prompt: hook.as_ref().and_then(|hook| hook["input-messages"][0].as_str()).map(|text| head(text, 200)),
    }
}
