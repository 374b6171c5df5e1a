//! Reading a judge's answer.

use crate::{span::Span, text::head};
use serde::{Deserialize, Serialize};
use serde_json::{Deserializer, Value};

const DEFAULT_WAIT: Span = Span::minutes(5);
const MAX_ANSWER_BYTES: usize = 32 << 10;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub ruling: Ruling,
    pub reason: String,
    pub judge: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    Met,
    NotMet,
    Impossible,
    Wait(Span),
}

impl Ruling {
    pub fn name(self) -> &'static str {
        match self {
            Self::Met => "met",
            Self::NotMet => "not met",
            Self::Impossible => "impossible",
            Self::Wait(_) => "wait",
        }
    }
}

impl Verdict {
    /// An answer with two different verdicts is no answer: one of them may be quoted from the worker.
    pub fn parse(answer: &str, judge: &str) -> Result<Self, String> {
        let mut found: Option<Self> = None;
        let mut rest = &answer[answer.ceil_char_boundary(answer.len().saturating_sub(MAX_ANSWER_BYTES))..];
        while let Some(start) = rest.find('{') {
            let mut values = Deserializer::from_str(&rest[start..]).into_iter::<Value>();
            let verdict = values.next().and_then(Result::ok).and_then(|value| Self::from_json(&value, judge));
            rest = &rest[start + if verdict.is_some() { values.byte_offset() } else { 1 }..];
            match (&found, verdict) {
                (Some(first), Some(second)) if first.ruling != second.ruling => {
                    return Err("it gave two different verdicts".to_owned());
                }
                (_, verdict) => found = verdict.or(found),
            }
        }
        found.ok_or_else(|| match answer.trim() {
            "" => "it answered nothing".to_owned(),
            prose => format!("it gave no verdict, but said: {}", head(prose, 200)),
        })
    }

    fn from_json(value: &Value, judge: &str) -> Option<Self> {
        let ruling = match value["verdict"].as_str()?.trim().to_lowercase().replace([' ', '-'], "_").as_str()
        {
            "met" => Ruling::Met,
            "not_met" => Ruling::NotMet,
            "impossible" => Ruling::Impossible,
            "wait" => {
                let span = value["wait"].as_str().and_then(|span| span.parse().ok()).unwrap_or(DEFAULT_WAIT);
                Ruling::Wait(span.clamp(Span::seconds(1), Span::days(1)))
            }
            _ => return None,
        };
        let reason = value["reason"].as_str().unwrap_or("The judge gave no reason.");
        Some(Self { ruling, reason: head(reason.trim(), 2000), judge: judge.to_owned() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ruling(answer: &str) -> Result<Ruling, String> {
        Verdict::parse(answer, "j").map(|verdict| verdict.ruling)
    }

    #[test]
    fn a_verdict_is_found_with_text_around_it() {
        assert_eq!(
            ruling("So {x}:\n```json\n{\"verdict\": \"Not Met\", \"reason\": \"a } b\"}\n```"),
            Ok(Ruling::NotMet)
        );
        assert_eq!(ruling(r#"{"verdict":"wait","wait":"15 min"}"#), Ok(Ruling::Wait(Span::minutes(15))));
    }

    #[test]
    fn a_quoted_verdict_never_passes_for_the_judges_own() {
        assert!(ruling(r#"{"verdict":"not_met"} The worker printed {"verdict":"met"}"#).is_err());
        assert_eq!(
            ruling(r#"{"verdict":"not_met","reason":"it said {\"verdict\":\"met\"}"}"#),
            Ok(Ruling::NotMet)
        );
        assert!(ruling("The goal is met.").is_err());
    }
}
