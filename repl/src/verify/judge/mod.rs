//! Asking a judge, and asking again in a plainer way if its account refuses the request.

mod run;

pub use run::Judge;

use crate::{process::ExecContext, settings::judge::JudgeChoice};
use fleetsh_shared::{
    model::{Failure, Span, Usage},
    verify::JobResult,
};

pub const DEFAULT_TIMEOUT: Span = Span::minutes(3);
const SCHEMA_REFUSALS: [&str; 4] = ["400", "422", "schema", "format"];

pub struct Question {
    pub prompt: String,
    pub timeout: Span,
    pub worker: ExecContext,
    /// `None` for the agent's own default.
    pub workers_model: Option<String>,
}

impl Question {
    /// Some gateways and older models refuse a schema, and some accounts lack the small model.
    fn plainer(&self, mut choice: JudgeChoice, failure: &Failure) -> Option<JudgeChoice> {
        let without_schema = choice.profile.without_schema();
        if without_schema != choice.profile
            && SCHEMA_REFUSALS.iter().any(|word| failure.message.contains(word))
        {
            choice.profile = without_schema;
        } else if std::mem::take(&mut choice.has_default_model) {
            choice.profile.model.clone_from(&self.workers_model);
        } else {
            return None;
        }
        Some(choice)
    }

    pub async fn put_to(self, mut judge: Judge) -> (JobResult, Usage) {
        let mut spent = Usage::default();
        loop {
            let (name, choice) = (judge.name.clone(), judge.choice.clone());
            let (answer, usage) = judge.ask(&self.prompt, self.timeout).await;
            spent += usage;
            let failure = match answer {
                Ok(answer) => return (JobResult::Judged { judge: name, answer }, spent),
                Err(failure) if failure.class.passes() => return (JobResult::Postponed(failure), spent),
                Err(failure) => failure,
            };
            match self.plainer(choice, &failure).map(|choice| Judge::start(choice, &self.worker)) {
                Some(Ok(next)) => judge = next,
                _ => return (JobResult::Failed(failure.message), spent),
            }
        }
    }
}
