//! Why a model call failed.

use super::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    pub class: FailureClass,
    pub message: String,
    pub resets_at: Option<Time>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FailureClass {
    Login,
    Credit,
    RateLimit,
    Overflow,
    Model,
    Other,
}

impl Failure {
    pub fn new(class: FailureClass, message: impl Into<String>) -> Self {
        Self { class, message: message.into(), resets_at: None }
    }

    pub fn other(message: impl Into<String>) -> Self {
        Self::new(FailureClass::Other, message)
    }

    /// Classes an error that has only words. Credit is tried first, because some agents report it
    /// with status 429.
    pub fn from_words(message: &str) -> Self {
        use FailureClass::*;
        let signs: [(FailureClass, &[&str]); 5] = [
            (Credit, &["402", "credit", "billing", "insufficient_quota"]),
            (
                RateLimit,
                &[
                    "429",
                    "529",
                    "rate limit",
                    "rate_limit",
                    "ratelimit",
                    "usage limit",
                    "usagelimit",
                    "quota",
                    "overloaded",
                    "too many requests",
                ],
            ),
            (Login, &["401", "403", "unauthorized", "authentication", "api key", "log in", "login"]),
            (
                Overflow,
                &[
                    "context window",
                    "contextwindow",
                    "context length",
                    "context_length",
                    "contextoverflow",
                    "too long",
                    "token count",
                ],
            ),
            (Model, &["model_not_found", "model not found", "modelnotfound", "unknown model"]),
        ];
        let lower = message.to_lowercase();
        let shows = |sign: &&str| match sign.parse::<u16>() {
            Ok(_) => lower.split(|c: char| !c.is_alphanumeric()).any(|word| word == *sign),
            Err(_) => lower.contains(sign),
        };
        let class =
            signs.iter().find(|(_, signs)| signs.iter().any(shows)).map_or(Other, |(class, _)| *class);
        Self::new(class, message)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self.class {
            FailureClass::Login => "the agent's login failed: ",
            FailureClass::Credit => "the account has no credit: ",
            FailureClass::RateLimit => "rate limit: ",
            FailureClass::Overflow => "the context overflowed (/clear empties it): ",
            FailureClass::Model => "the model is missing (/model picks another): ",
            FailureClass::Other => "",
        };
        write!(f, "{cause}{}", crate::text::head(self.message.trim(), 1000))
    }
}
