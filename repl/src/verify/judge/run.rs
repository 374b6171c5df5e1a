//! One run of a judge: a separate process, with no tools and none of the project's instructions.

use crate::{
    driver,
    process::{
        ExecContext, ProcessTree, exit_of,
        pipe::{Tail, drain},
    },
    settings::{judge::JudgeChoice, profile::with_secrets},
};
use anyhow::{Context, Result};
use fleetsh_shared::{
    model::{Exit, Failure, FailureClass, Span, Time, Usage},
    text::{mention, one_line, tail},
    verify::prompt::{JUDGE_ROLE, VERDICT_SCHEMA},
};
use serde_json::Value;
use std::process::Stdio;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Child,
};

const SCHEMA_FILE: &str = "verdict.schema.json";

#[derive(Debug)]
pub struct Judge {
    pub name: String,
    pub choice: JudgeChoice,
    child: Child,
    tree: ProcessTree,
    _folder: tempfile::TempDir,
}

impl Judge {
    pub fn start(choice: JudgeChoice, worker: &ExecContext) -> Result<Self> {
        let profile = &choice.profile;
        let folder = tempfile::Builder::new().prefix("fleetsh-judge-").tempdir()?;
        let worker = worker.with(with_secrets(&profile.env));
        let context = driver::judge_context(choice.dialect, &worker, folder.path())?;
        profile.files.iter().try_for_each(|(name, text)| std::fs::write(context.cwd.join(name), text))?;
        let model = profile.model.as_deref().unwrap_or_default();
        if !profile.schema_flags.is_empty() {
            std::fs::write(context.cwd.join(SCHEMA_FILE), VERDICT_SCHEMA)?;
        }
        let values = [
            ("{role}", JUDGE_ROLE),
            ("{model}", model),
            ("{schema_file}", SCHEMA_FILE),
            ("{schema}", VERDICT_SCHEMA),
        ];
        let filled =
            |word: &String| values.iter().fold(word.clone(), |word, (name, value)| word.replace(name, value));
        let mut argv: Vec<String> =
            profile.command.0.iter().chain(&profile.schema_flags).map(filled).collect();
        argv.extend(driver::judge_arguments(choice.dialect, &worker)?);
        let schema_env =
            profile.schema_env.iter().filter(|(name, _)| context.environment.get_os(name).is_none());
        argv.extend(
            profile
                .model_flag
                .iter()
                .zip(&profile.model)
                .flat_map(|(flag, model)| [flag.clone(), model.clone()]),
        );
        let context = context
            .in_folder(if profile.in_workspace { &worker.cwd } else { &context.cwd })
            .with(schema_env.map(|(name, value)| (name, filled(value))))
            .with([("FLEETSH_JUDGE_MODEL", model)]);
        let (child, tree) = context.spawn(&argv, [Stdio::piped(), Stdio::piped(), Stdio::piped()])?;
        if let Some((greeting, stdin)) = profile.greeting.as_ref().zip(child.stdin.as_ref()) {
            nix::unistd::write(stdin, format!("{greeting}\n").as_bytes())?;
        }
        let name = if model.is_empty() { choice.name.clone() } else { format!("{} ({model})", choice.name) };
        Ok(Self { name, choice, child, tree, _folder: folder })
    }

    /// Gives the answer, and what it cost even if it failed.
    pub async fn ask(mut self, prompt: &str, timeout: Span) -> (Result<String, Failure>, Usage) {
        let (mut stdout, mut stderr) = (Tail::default(), Tail::default());
        let ended =
            tokio::time::timeout(timeout.duration(), self.converse(prompt, &mut stdout, &mut stderr)).await;
        let (stdout, profile) = (stdout.text(), &self.choice.profile);
        let values = json_values(&stdout);
        let sum = |pointers: &[String]| {
            pointers.iter().flat_map(|pointer| select(&values, pointer)).filter_map(Value::as_u64).sum()
        };
        let cost = profile
            .cost
            .iter()
            .flat_map(|pointer| select(&values, pointer))
            .filter_map(Value::as_f64)
            .reduce(|a, b| a + b);
        let usage = Usage {
            input_tokens: sum(&profile.input_tokens),
            output_tokens: sum(&profile.output_tokens),
            cost_usd: cost.map(Into::into),
        };
        let has_ended = ended.is_ok();
        let answer = match ended.unwrap_or(Ok(Exit::TimedOut)) {
            Ok(exit) => self.answer_of(exit, &stdout, values, &stderr.text()),
            Err(error) => Err(Failure::other(format!("{error:#}"))),
        };
        if has_ended {
            // It has nothing to save, and a graceful end would compete with the next turn's start.
            self.tree.kill_group();
        }
        (answer, usage)
    }

    fn answer_of(
        &self,
        exit: Exit,
        stdout: &str,
        mut values: Vec<Value>,
        stderr: &str,
    ) -> Result<String, Failure> {
        let profile = &self.choice.profile;
        if exit != Exit::OK {
            values.extend(json_values(stderr));
        }
        let last =
            |pointer: &Option<String>| pointer.iter().flat_map(|pointer| select(&values, pointer)).last();
        let answer = last(&profile.answer).and_then(Value::as_str);
        let words = if last(&profile.failed) == Some(&Value::Bool(true)) {
            format!("{}: {}", self.name, answer.unwrap_or("it reported an error"))
        } else if exit == Exit::OK && (answer.is_some() || profile.answer.is_none()) {
            return Ok(answer.unwrap_or(stdout).to_owned());
        } else {
            let error = last(&profile.error).and_then(Value::as_str).unwrap_or(stderr);
            let cause = tail(&one_line(if error.trim().is_empty() { stdout } else { error }), 400);
            format!("{} {exit}: {cause}", self.name)
        };
        let mut failure = match last(&profile.status).and_then(Value::as_u64) {
            // A script of the user's calls no model that fleetsh knows of.
            _ if profile.answer.is_none() => Failure::other(words),
            _ if exit == Exit::TimedOut => Failure::new(FailureClass::Outage, words),
            Some(status) => Failure::from_status(status, &words),
            None => driver::failure_of_judge(self.choice.dialect, &words),
        };
        if failure.class == FailureClass::RateLimit
            && let Some(seconds) = last(&profile.resets_at).and_then(Value::as_i64)
        {
            failure.resets_at = Time::from_timestamp(seconds, 0);
        }
        Err(failure)
    }

    async fn converse(&mut self, prompt: &str, stdout: &mut Tail, stderr: &mut Tail) -> Result<Exit> {
        let profile = &self.choice.profile;
        let prompt = if profile.reads_verbatim {
            mention::verbatim(prompt)
        } else {
            mention::escaped(&mention::mark(prompt))
        };
        let input = match &profile.envelope {
            Some(envelope) => envelope.replace("{prompt}", &serde_json::to_string(&prompt)?) + "\n",
            None => prompt,
        };
        let child = &mut self.child;
        let ((mut stdin, mut out), err) = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .zip(child.stderr.take())
            .context("it has no pipes")?;
        let early_answer = if profile.envelope.is_some() { profile.answer.as_ref() } else { None };
        let read = async {
            let mut chunk = vec![0; 16 << 10];
            while let Ok(read @ 1..) = out.read(&mut chunk).await {
                stdout.push(&chunk[..read]);
                // Waiting for it to exit would only delay the next turn.
                let has_answered = |pointer: &String| {
                    !select(&json_values(stdout.text().lines().last().unwrap_or("")), pointer).is_empty()
                };
                if early_answer.is_some_and(has_answered) {
                    return Ok(Exit::OK);
                }
            }
            Ok(exit_of(child.wait().await?))
        };
        let feed = async {
            // A judge that stops reading shows that by its exit.
            let write = async move { drop(stdin.write_all(input.as_bytes()).await) };
            tokio::join!(write, drain(err, |bytes| stderr.push(bytes)));
            std::future::pending().await
        };
        tokio::select! { biased; never = feed => never, exit = read => exit }
    }
}

/// One document, which may follow warnings, or one a line.
fn json_values(text: &str) -> Vec<Value> {
    let start = text.find("\n{\n").or(text.find('{'));
    let whole = start.and_then(|start| serde_json::from_str(&text[start..]).ok());
    whole.map_or_else(
        || text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect(),
        |value| vec![value],
    )
}

/// Like a JSON pointer, with `*` for every member.
fn select<'a>(values: &'a [Value], pointer: &str) -> Vec<&'a Value> {
    pointer.split('/').skip(1).fold(values.iter().collect(), |found, key| {
        let members = found.into_iter().filter_map(Value::as_object).flatten();
        members.filter(|(name, _)| key == "*" || *name == key).map(|(_, value)| value).collect()
    })
}
