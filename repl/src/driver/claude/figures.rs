//! What Claude Code says of its spend, its plan and its failures.

use crate::driver::stdio::{items, sum, text};
use fleetsh_shared::model::{Facts, Failure, FailureClass, Offer, PlanWindow, Time, TurnEnd, Usage};
use serde_json::Value;

/// The totals of the whole conversation, with its subagents and compactions.
pub fn totals(by_model: &Value, cost: &Value) -> Usage {
    let of_model = |model: &Value| Usage {
        input_tokens: sum(model, &["inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"]),
        output_tokens: sum(model, &["outputTokens"]),
        cost_usd: None,
    };
    let models = by_model.as_object().into_iter().flat_map(|models| models.values());
    Usage { cost_usd: cost.as_f64().map(Into::into), ..models.map(of_model).sum() }
}

pub fn reset_of(limit: &Value) -> Option<Time> {
    Time::from_timestamp(limit["resetsAt"].as_i64()?, 0)
}

/// `unifiedWindows` is not in the published types.
pub fn windows(limit: &Value) -> Vec<PlanWindow> {
    let window = |(name, window): (&String, &Value)| {
        Some(PlanWindow {
            name: name.replace("five_hour", "5h").replace("seven_day", "7d").replace('_', " "),
            // Rounded down, so that only a window that is used up reads as 100.
            used_percent: (window["utilization"].as_f64()? * 100.0 + 1e-6).min(100.0) as u8,
            resets_at: reset_of(window)?,
        })
    };
    limit["unifiedWindows"].as_object().into_iter().flatten().filter_map(window).collect()
}

/// `None` for the names that leave it to the status.
pub fn class_of(error: &str) -> Option<FailureClass> {
    match error {
        "authentication_failed"
        | "oauth_org_not_allowed"
        | "verification_required"
        | "cloud_credential_error" => Some(FailureClass::Login),
        "billing_error" | "account_on_hold" => Some(FailureClass::Credit),
        "rate_limit" => Some(FailureClass::RateLimit),
        // The last is a gateway's empty or broken answer.
        "overloaded" | "server_error" | "connection_failed" | "unexpected_response" => {
            Some(FailureClass::Outage)
        }
        "model_not_found" => Some(FailureClass::Model),
        "max_output_tokens" => Some(FailureClass::Other),
        _ => None,
    }
}

/// What a turn's messages have said of its trouble, before its result.
#[derive(Debug, Default)]
pub struct Trouble {
    pub class: Option<FailureClass>,
    pub resets_at: Option<Time>,
    pub blocked_by_hook: Option<String>,
}

impl Trouble {
    pub fn end_of(&self, result: &Value) -> TurnEnd {
        let words = items(&result["errors"])
            .iter()
            .chain([&result["result"]])
            .map(text)
            .collect::<Vec<_>>()
            .join(" ");
        let failure =
            match (text(&result["terminal_reason"]), self.class, result["api_error_status"].as_u64()) {
                ("aborted_tools" | "aborted_streaming", ..) => return TurnEnd::Interrupted,
                _ if let Some(reason) = &self.blocked_by_hook => {
                    Failure::other(format!("a hook blocked the prompt: {reason}"))
                }
                // An API error has the subtype "success".
                _ if result["is_error"] != true => return TurnEnd::Finished,
                ("prompt_too_long", ..) => Failure::new(FailureClass::Overflow, words),
                (_, Some(class), _) => Failure::new(class, words),
                (_, None, Some(status)) => Failure::from_status(status, &words),
                (_, None, None) => Failure::from_words(&words),
            };
        TurnEnd::Failed(Failure { resets_at: self.resets_at, ..failure })
    }
}

pub fn offers(list: &Value, key: &str) -> Vec<Offer> {
    let offer =
        |it: &Value| Offer { name: text(&it[key]).to_owned(), about: text(&it["description"]).to_owned() };
    // Those are for its own use.
    items(list).iter().map(offer).filter(|offer| !offer.name.starts_with("__")).collect()
}

/// What a message says of the agent itself. `model` is the one that it last said it uses.
pub fn facts(message: &Value, model: &str) -> Facts {
    let counts = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"];
    let used = Some(sum(&message["message"]["usage"], &counts)).filter(|used| *used > 0);
    Facts {
        model: if message["subtype"] == "init" { message["model"].as_str().map(str::to_owned) } else { None },
        own_mode: text(&message["permissionMode"]).parse().ok(),
        context_tokens: used.or(message["compact_metadata"]["post_tokens"].as_u64()),
        context_size: message["modelUsage"][model]["contextWindow"].as_u64(),
    }
}

pub fn compaction(figures: &Value) -> String {
    match (figures["pre_tokens"].as_u64(), figures["post_tokens"].as_u64()) {
        (Some(before), Some(after)) => format!("Compacted the conversation from {before} tokens to {after}."),
        _ => "Compacted the conversation.".to_owned(),
    }
}
