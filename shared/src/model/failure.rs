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
    /// Also a plan's limit.
    RateLimit,
    /// Trouble that passes: a server's error, a dropped stream, or no network.
    Outage,
    Overflow,
    Model,
    Other,
}

/// The words of each class. The first that fits decides: a plan's limit may offer credits, and a lack
/// of credit may come with status 429.
const SIGNS: [(FailureClass, &str); 7] = [
    (FailureClass::RateLimit, "usage limit|usagelimit|usage_limit"),
    (FailureClass::Credit, "credit|billing|insufficient_quota"),
    (FailureClass::RateLimit, "rate limit|rate_limit|ratelimit|quota|too many requests"),
    (FailureClass::Login, "unauthorized|authentication|api key|log in|login"),
    (
        FailureClass::Overflow,
        "context window|contextwindow|context length|context_length|contextoverflow|too long|token count",
    ),
    (FailureClass::Model, "model_not_found|model not found|modelnotfound|unknown model|is not found for api"),
    (
        FailureClass::Outage,
        "overloaded|high demand|at capacity|internal server error|bad gateway|unavailable|gateway time|disconnected|\
         connection|cannot connect|unable to connect|error sending request|fetch failed|socket|econn|enotfound",
    ),
];

impl FailureClass {
    /// `None` for a status that says too little by itself.
    pub fn of_status(status: u64) -> Option<Self> {
        match status {
            401 | 403 => Some(Self::Login),
            402 => Some(Self::Credit),
            404 => Some(Self::Model),
            413 => Some(Self::Overflow),
            429 => Some(Self::RateLimit),
            408 | 500..=599 => Some(Self::Outage),
            _ => None,
        }
    }

    fn of_words(message: &str) -> Option<Self> {
        let lower = message.to_lowercase();
        let fitting = SIGNS.iter().find(|(_, signs)| signs.split('|').any(|sign| lower.contains(sign)));
        fitting.map(|(class, _)| *class)
    }

    /// Whether waiting can mend it.
    pub fn passes(self) -> bool {
        matches!(self, Self::RateLimit | Self::Outage)
    }
}

impl Failure {
    pub fn new(class: FailureClass, message: impl Into<String>) -> Self {
        Self { class, message: message.into(), resets_at: None }
    }

    pub fn other(message: impl Into<String>) -> Self {
        Self::new(FailureClass::Other, message)
    }

    /// The HTTP status decides, except where vendors are known to give one status for two things.
    pub fn from_status(status: u64, message: &str) -> Self {
        use FailureClass::*;
        let class = match (FailureClass::of_status(status), FailureClass::of_words(message)) {
            (Some(RateLimit), Some(Credit)) if message.contains("insufficient_quota") => Credit,
            (Some(Outage), Some(Model)) => Model,
            (None, Some(Outage)) if status == 400 => Other,
            (by_status, by_words) => by_status.or(by_words).unwrap_or(Other),
        };
        Self::new(class, message)
    }

    /// The last resort, for an error that has only words. They may name a status.
    pub fn from_words(message: &str) -> Self {
        let numbers = message.split([' ', ':', '(', ')', ',']).filter_map(|word| word.parse().ok());
        let is_telling = |status: &u64| matches!(status, 401..=404 | 429 | 500 | 502..=504 | 520..=529);
        Self::from_status(numbers.into_iter().find(is_telling).unwrap_or(0), message)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self.class {
            FailureClass::Login => "the agent's login failed: ",
            FailureClass::Credit => "the account has no credit: ",
            FailureClass::RateLimit => "rate limit: ",
            FailureClass::Outage => "the model could not be reached: ",
            FailureClass::Overflow => "the context overflowed (/clear empties it): ",
            FailureClass::Model => "the model is missing (/model picks another): ",
            FailureClass::Other => "",
        };
        write!(f, "{cause}{}", crate::text::head(self.message.trim(), 1000))
    }
}

#[cfg(test)]
mod tests {
    use super::{FailureClass::*, *};

    #[test]
    fn a_status_decides_before_words_do() {
        let cases = [
            (429, "purchase more credits", RateLimit),
            (429, "insufficient_quota", Credit),
            (503, "the billing service is down", Outage),
            (500, "models/x is not found for API version v1", Model),
            (400, "API key not valid", Login),
            (400, "bad field: connection", Other),
        ];
        for (status, words, class) in cases {
            assert_eq!(Failure::from_status(status, words).class, class, "{words}");
        }
    }

    #[test]
    fn words_are_the_last_resort() {
        let cases = [
            ("You've hit your usage limit. Purchase more credits", RateLimit),
            ("unexpected status 529 <unknown>: boom, url: http://127.0.0.1:401/v1", Outage),
            ("stream disconnected before completion", Outage),
            ("it failed on http://127.0.0.1:500/v1", Other),
        ];
        for (words, class) in cases {
            assert_eq!(Failure::from_words(words).class, class, "{words}");
        }
    }
}
