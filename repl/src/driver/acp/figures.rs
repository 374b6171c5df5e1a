//! What an ACP agent says of its spend, its plan and its failures. Each vendor counts in its own way.

use super::dialect::{codex, rollouts::Rollouts};
use crate::{
    driver::{
        Launch, Reporter,
        stdio::{items, sum, text},
        tally::Tally,
    },
    settings::profile::Dialect,
};
use agent_client_protocol::Error;
use fleetsh_shared::model::{AgentEvent, Failure, FailureClass, PlanWindow, Time, Usage};
use serde_json::Value;
use std::{cell::RefCell, convert::Infallible, rc::Rc, time::Duration};

const AUTHENTICATION_REQUIRED: i32 = -32000;
const LOOK_EVERY: Duration = Duration::from_millis(500);
const CODEX_PLAN_SPENT: i32 = -32003;

pub struct Meter {
    pub dialect: Dialect,
    reporter: Reporter,
    tally: Tally,
    /// The tally when the turn began, since a response counts its own turn alone.
    before_turn: Usage,
    unsettled: u64,
    rollouts: Option<Rollouts>,
}

impl Meter {
    pub fn shared(dialect: Dialect, reporter: Reporter) -> Rc<RefCell<Self>> {
        Rc::new(RefCell::new(Self {
            dialect,
            reporter,
            tally: Tally::default(),
            before_turn: Usage::default(),
            unsettled: 0,
            rollouts: None,
        }))
    }

    pub fn open(&mut self, conversation: &str, launch: &Launch) {
        self.rollouts = (self.dialect == Dialect::Codex).then(|| Rollouts::of(conversation, &launch.context));
        if launch.conversation.as_deref() == Some(conversation) {
            let tokens = self.rollouts.as_mut().map(Rollouts::totals).unwrap_or_default();
            self.tally = Tally::starting_at(Usage { cost_usd: Some(launch.cost_so_far), ..tokens });
            self.before_turn = self.tally.total();
        }
    }

    /// A subagent's calls come with no message, so the records are looked at now and then.
    pub async fn keep_up(meter: Rc<RefCell<Self>>) -> Infallible {
        while meter.borrow().dialect == Dialect::Codex {
            tokio::time::sleep(LOOK_EVERY).await;
            meter.borrow_mut().catch_up();
        }
        std::future::pending().await
    }

    pub fn catch_up(&mut self) {
        if let Some(rollouts) = &mut self.rollouts {
            self.tally.advance(rollouts.totals(), &self.reporter);
        }
    }

    pub fn on_update(&mut self, update: &Value) {
        self.catch_up();
        if let Some(dollars) = update["cost"]["amount"].as_f64() {
            self.tally.advance(Usage { cost_usd: Some(dollars.into()), ..Usage::default() }, &self.reporter);
        }
        // Gemini sends this once for each call, with its input and output together.
        if self.dialect == Dialect::Gemini {
            self.unsettled = self.unsettled.saturating_add(sum(update, &["used"]));
            self.reporter.event(AgentEvent::Unsettled(self.unsettled));
        }
    }

    /// `response` is null for a turn that ended in an error.
    pub fn end_turn(&mut self, response: &Value) {
        let turn = self.tokens_of(response);
        if std::mem::take(&mut self.unsettled) > 0 && turn.tokens() > 0 {
            self.reporter.event(AgentEvent::Unsettled(0));
        }
        let tokens = Usage { cost_usd: None, ..[self.before_turn, turn].into_iter().sum() };
        self.tally.advance(tokens, &self.reporter);
        self.catch_up();
        self.before_turn = self.tally.total();
    }

    fn tokens_of(&self, response: &Value) -> Usage {
        const CACHED_APART: &[&str] =
            &["inputTokens", "cachedReadTokens", "cachedWriteTokens", "input_tokens"];
        const THOUGHTS_APART: &[&str] = &["outputTokens", "thoughtTokens", "output_tokens"];
        let (input, output): (&[&str], &[&str]) = match self.dialect {
            Dialect::Codex => (CACHED_APART, &["outputTokens"]),
            Dialect::Gemini => (&["inputTokens", "input_tokens"], THOUGHTS_APART),
            Dialect::Opencode | Dialect::Plain => (CACHED_APART, THOUGHTS_APART),
        };
        let counts = if response["usage"].is_object() {
            &response["usage"]
        } else {
            &response["_meta"]["quota"]["token_count"]
        };
        Usage { input_tokens: sum(counts, input), output_tokens: sum(counts, output), cost_usd: None }
    }
}

fn time_of(value: &Value) -> Option<Time> {
    text(value).parse().ok().or_else(|| Time::from_timestamp(value.as_i64()?, 0))
}

/// From codex-acp's `quota/status_update`, where a window's length is written like `PT5H` or `P7D`.
pub fn windows(status: &Value) -> Vec<PlanWindow> {
    let of_pool = |pool: &Value| {
        let which = if pool["poolId"] == "codex" { "" } else { text(&pool["poolId"]) };
        let window = |meter: &Value| {
            let length = meter["window"].as_str()?.trim_start_matches(['P', 'T']).to_lowercase();
            let used = if meter["status"] == "exceeded" { 100.0 } else { meter["usedPercent"].as_f64()? };
            Some(PlanWindow {
                name: format!("{length} {which}").trim_end().to_owned(),
                used_percent: used.min(100.0) as u8,
                resets_at: time_of(&meter["resetsAt"])?,
            })
        };
        items(&pool["meters"]).iter().filter_map(window).collect::<Vec<_>>()
    };
    items(&status["pools"]).iter().flat_map(of_pool).collect()
}

pub fn failure_of(error: &Error) -> Failure {
    let (code, data) = (i32::from(error.code), error.data.clone().unwrap_or_default());
    let name = text(&data["errorName"]);
    let words = if data.is_null() || !name.is_empty() || code == CODEX_PLAN_SPENT {
        error.message.trim_start_matches("Internal error: ").to_owned()
    } else {
        format!("{} {data}", error.message)
    };
    let class = match (code, name) {
        (CODEX_PLAN_SPENT, _) => {
            let resets_at = time_of(&data["resetsAt"]).or(codex::failure_of(&words).resets_at);
            // An API account with no credit has this code too.
            let is_credit = resets_at.is_none() && Failure::from_words(&words).class == FailureClass::Credit;
            let class = if is_credit { FailureClass::Credit } else { FailureClass::RateLimit };
            return Failure { resets_at, ..Failure::new(class, words) };
        }
        // Gemini gives the HTTP status as the code.
        (400..600, _) => return Failure::from_status(code.unsigned_abs().into(), &words),
        (_, "ContextOverflowError") => FailureClass::Overflow,
        (_, "ProviderAuthError") => FailureClass::Login,
        _ => match Failure::from_words(&words).class {
            FailureClass::Other if code == AUTHENTICATION_REQUIRED => FailureClass::Login,
            class => class,
        },
    };
    Failure::new(class, words)
}
