//! Reading a judge's answer.

use super::JobResult;
use crate::{
    model::{Ruling, Span, Verdict},
    text::head,
};
use serde_json::{Deserializer, Value};

const DEFAULT_WAIT: Span = Span::minutes(5);
const MAX_ANSWER_BYTES: usize = 32 << 10;

pub fn of_result(result: JobResult) -> Result<Verdict, String> {
    match result {
        JobResult::Judged { judge, answer } => parse(&answer, &judge),
        JobResult::Failed(cause) => Err(cause),
        _ => Err("it answered nothing".to_owned()),
    }
}

/// Two different verdicts are an error, because one of them may be quoted from the worker.
pub fn parse(answer: &str, judge: &str) -> Result<Verdict, String> {
    let mut found: Option<Verdict> = None;
    let mut rest = &answer[answer.ceil_char_boundary(answer.len().saturating_sub(MAX_ANSWER_BYTES))..];
    while let Some(start) = rest.find('{') {
        let mut values = Deserializer::from_str(&rest[start..]).into_iter::<Value>();
        let verdict = values.next().and_then(Result::ok).and_then(|value| from_json(&value, judge));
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

fn from_json(value: &Value, judge: &str) -> Option<Verdict> {
    let ruling = match value["verdict"].as_str()?.trim().to_lowercase().replace([' ', '-'], "_").as_str() {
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
    Some(Verdict { ruling, reason: head(reason.trim(), 2000), judge: judge.to_owned() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ruling(answer: &str) -> Result<Ruling, String> {
        parse(answer, "j").map(|verdict| verdict.ruling)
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
