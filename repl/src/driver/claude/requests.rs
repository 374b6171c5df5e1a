//! What Claude Code asks of a person.

use super::calls::{DENIAL, proposed_diff, summary};
use crate::driver::stdio::{items, text};
use fleetsh_shared::{
    model::{Allowance, Answer, Mode, Request, RequestId, RequestKind},
    text::head,
};
use serde_json::{Value, json};

pub fn mode_name(mode: Mode) -> &'static str {
    if mode == Mode::Manual { "default" } else { mode.name() }
}

fn change_of_mode(mode: Mode) -> Value {
    json!({ "type": "setMode", "mode": mode_name(mode), "destination": "session" })
}

/// What it suggests so as not to ask again, and the change that brings that about. It would write rules to a file.
fn allowance_of(suggestions: &[Value]) -> Option<(Allowance, Value)> {
    let allowing = suggestions.iter().filter(|it| it["type"] == "addRules" && it["behavior"] == "allow");
    let rules: Vec<&Value> = allowing.flat_map(|it| items(&it["rules"])).collect();
    if rules.is_empty() {
        let accepts_edits =
            suggestions.iter().any(|it| it["type"] == "setMode" && it["mode"] == "acceptEdits");
        return accepts_edits
            .then(|| (Allowance::Mode(Mode::AcceptEdits), change_of_mode(Mode::AcceptEdits)));
    }
    let words = |rule: &&Value| {
        text(&rule["toolName"]).to_owned()
            + &rule["ruleContent"].as_str().map_or(String::new(), |it| format!("({it})"))
    };
    let change = json!({ "type": "addRules", "rules": rules, "behavior": "allow", "destination": "session" });
    Some((Allowance::Rules(rules.iter().map(words).collect()), change))
}

/// On its command line, a bracket inside a rule could end it and start a wider one.
pub fn is_safe_as_argument(rule: &str) -> bool {
    let inside = rule.split_once('(').map_or("", |(_, rest)| rest.strip_suffix(')').unwrap_or(rest));
    rule.starts_with(char::is_alphabetic) && !inside.contains(['(', ')', '\\', '\0'])
}

/// A request for permission. One that holds several questions is asked a question at a time.
pub struct Pending {
    pub id: String,
    tool: String,
    input: Value,
    allowance: Option<(Allowance, Value)>,
    answers: serde_json::Map<String, Value>,
}

impl Pending {
    pub fn new(id: &str, request: &Value) -> Self {
        Self {
            id: id.to_owned(),
            tool: text(&request["tool_name"]).to_owned(),
            input: request["input"].clone(),
            allowance: allowance_of(items(&request["permission_suggestions"])),
            answers: Default::default(),
        }
    }

    pub fn current_id(&self) -> RequestId {
        format!("{}.{}", self.id, self.answers.len()).into()
    }

    pub fn leaves_plan(&self) -> bool {
        self.tool == "ExitPlanMode"
    }

    fn question(&self) -> Option<&Value> {
        if self.tool != "AskUserQuestion" {
            return None;
        }
        items(&self.input["questions"]).get(self.answers.len())
    }

    pub fn request(&self) -> Request {
        let id = self.current_id();
        if let Some(question) = self.question() {
            let options = items(&question["options"]);
            let explain = |option: &Value| {
                Some(format!("{}: {}\n", text(&option["label"]), option["description"].as_str()?))
            };
            let (body, options) = (
                options.iter().filter_map(explain).collect(),
                options.iter().map(|it| text(&it["label"]).to_owned()).collect(),
            );
            return Request {
                options,
                ..Request::new(id, RequestKind::Question, text(&question["question"]).to_owned(), body)
            };
        }
        if let (true, Some(plan)) = (self.leaves_plan(), self.input["plan"].as_str()) {
            return Request {
                is_plan: true,
                ..Request::new(id, RequestKind::Permission, "Plan".to_owned(), plan.to_owned())
            };
        }
        let diff = proposed_diff(&self.tool, &self.input);
        let kind = if diff.is_some() { RequestKind::Edit } else { RequestKind::Permission };
        let words =
            if self.tool == "Bash" { self.input["command"].as_str().map(str::to_owned) } else { None };
        let title = format!("{}: {}", self.tool, head(&summary(&self.input), 200));
        let body = diff.or(words).unwrap_or_else(|| format!("{:#}", self.input));
        let always = self.allowance.as_ref().map(|(allowance, _)| allowance.clone());
        Request { always, ..Request::new(id, kind, title.trim_end_matches([':', ' ']).to_owned(), body) }
    }

    /// The response, once there is nothing more to ask.
    pub fn answer(&mut self, answer: Answer) -> Option<Value> {
        let allow = |changes: Vec<Value>| {
            Some(json!({ "behavior": "allow", "updatedInput": self.input, "updatedPermissions": changes }))
        };
        let deny = |rest: &str| Some(json!({ "behavior": "deny", "message": format!("{DENIAL}{rest}") }));
        match (answer, self.question().map(|question| text(&question["question"]).to_owned())) {
            (Answer::Approve, _) => allow(Vec::new()),
            (Answer::Always, _) => allow(self.allowance.iter().map(|(_, change)| change.clone()).collect()),
            (Answer::Into(mode), _) => allow(vec![change_of_mode(mode)]),
            (Answer::Deny, _) => deny("."),
            (Answer::Text(reason), None) => deny(&format!(", and said: {reason}")),
            (Answer::Text(choice), Some(question)) => {
                let is_repeat = self.answers.insert(question, choice.into()).is_some();
                self.input["answers"] = self.answers.clone().into();
                (is_repeat || self.question().is_none())
                    .then(|| json!({ "behavior": "allow", "updatedInput": self.input }))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_that_could_be_read_as_two_is_not_passed_on() {
        assert_eq!(
            ["Bash(npm test *)", "WebSearch", "Bash(echo ) Bash (x)", "--help"].map(is_safe_as_argument),
            [true, true, false, false]
        );
    }
}
