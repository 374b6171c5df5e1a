//! The engine's jobs: snapshots, checks, hooks, commands in the PTY and judges.

use super::{Host, Mail, RunningJob};
use crate::{
    driver::{Owned, with_prompt_file},
    judge::{self, Judge},
    pipe::{Capture, Piped},
    process::{self, Place},
    pty::{Pty, log::Log},
    settings::profile::{JudgeProfile, with_secrets},
    workspace::{Workspace, preflight},
};
use anyhow::Result;
use fleetsh_shared::{
    agent::{AgentEvent, Failure, FailureClass},
    session::{Input, Job, JobId, JobResult, World},
    text::plain,
};
use futures_util::{FutureExt, future::LocalBoxFuture};
use std::{
    rc::Rc,
    sync::{Mutex, PoisonError},
    time::Duration,
};

/// After a longer turn, a judge's start is too small a part of the wait to keep one in memory for.
const WARM_FOR: Duration = Duration::from_secs(30);

type Work = LocalBoxFuture<'static, Result<JobResult>>;

fn on_a_thread(work: impl FnOnce() -> Result<JobResult> + Send + 'static) -> Work {
    // A cancelled snapshot runs on, and must not meet the next one in the private index.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let guarded = move || {
        let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        work()
    };
    tokio::task::spawn_blocking(guarded).map(|joined| joined?).boxed_local()
}

impl Host {
    pub(super) fn begin(&mut self, id: JobId, job: Job) {
        let (work, pty) =
            self.start(id, job).unwrap_or_else(|error| (std::future::ready(Err(error)).boxed_local(), None));
        let post = self.post.clone();
        let _task = Owned::spawn(async move {
            post.input(Input::Finished(
                id,
                work.await.unwrap_or_else(|error| JobResult::Failed(format!("{error:#}"))),
            ));
        });
        self.job = Some(RunningJob { id, pty, _task });
    }

    fn start(&mut self, id: JobId, job: Job) -> Result<(Work, Option<Rc<Pty>>)> {
        let place = self.world.place.clone();
        let workspace = Workspace::of(&self.folder, &self.session.spec);
        let work = match job {
            Job::Prepare(terms) => {
                let verifiers = self.world.settings.verifiers();
                on_a_thread(move || {
                    preflight::check_programs(&terms, &place)?;
                    Ok(JobResult::Inspected {
                        fingerprint: workspace.prepare(&terms, &verifiers)?,
                        findings: Default::default(),
                    })
                })
            }
            Job::Inspect(terms) => {
                // A host that started with unreadable or untrusted settings does not know the hooks that must agree.
                self.world.ensure_usable(&self.session.spec)?;
                on_a_thread(move || {
                    workspace
                        .inspect(&terms)
                        .map(|(fingerprint, findings)| JobResult::Inspected { fingerprint, findings })
                })
            }
            Job::Pipe { command, stdin, timeout, is_hook } => {
                is_hook.then(|| self.world.ensure_usable(&self.session.spec)).transpose()?;
                let piped = Piped::spawn(
                    &place,
                    &process::sh(&command),
                    stdin.is_some(),
                    if is_hook { Capture::Stderr } else { Capture::Both },
                )?;
                piped
                    .finish(stdin, timeout)
                    .map(|ended| ended.map(|(exit, output)| JobResult::Ran { exit, output: plain(&output) }))
                    .boxed_local()
            }
            Job::Judge { prompt, model } => self.judge(prompt, model)?,
            Job::Shell { command, prompt: Some(prompt) } => {
                return self.in_pty(
                    id,
                    &with_prompt_file(&place, &self.folder, &prompt)?,
                    &process::sh(&command),
                );
            }
            Job::Shell { command, prompt: None } => {
                let place = if self.first_viewer.is_some() || self.session.spec.background {
                    place
                } else {
                    place.with([("PAGER", "cat"), ("GIT_PAGER", "cat")])
                };
                return self.in_pty(
                    id,
                    &place,
                    &[place.environment.shell().to_owned(), "-c".to_owned(), command],
                );
            }
            Job::Native => {
                let profile = self.world.settings.installed(self.world.agent.as_deref(), &place)?;
                let (resume, conversation) =
                    profile.conversation_arguments(self.session.conversation.as_deref());
                conversation
                    .into_iter()
                    .for_each(|id| self.post.input(Input::Agent(AgentEvent::Conversation(id))));
                let argv = [profile.native.0.clone(), profile.arguments(&self.session.spec.options), resume]
                    .concat();
                return self.in_pty(
                    id,
                    &place
                        .with(with_secrets(&profile.env))
                        .with(profile.mode_env.iter().filter(|_| self.session.spec.options.mode.is_some())),
                    &argv,
                );
            }
        };
        Ok((work, None))
    }

    fn in_pty(&mut self, id: JobId, place: &Place, argv: &[String]) -> Result<(Work, Option<Rc<Pty>>)> {
        let pty = Pty::spawn(place, argv, self.size)?;
        self.first_viewer.take().into_iter().for_each(|viewer| pty.show(viewer, false));
        let (running, post, log) =
            (pty.clone(), self.post.clone(), Log::open(self.folder.pty_log(), place.environment.secrets()));
        let work = async move {
            let exit = running.run(log, |bytes| post.send(Mail::Printed(id, bytes.to_vec()))).await;
            Ok(JobResult::Ran { exit, output: running.screen().all_text() })
        };
        Ok((work.boxed_local(), Some(pty)))
    }

    fn judge_profile(&self, model: Option<String>) -> Result<(String, JudgeProfile)> {
        let (name, profile) = self.world.settings.judge(self.world.agent.as_deref(), &self.world.home)?;
        Ok((name, JudgeProfile { model: model.or(profile.model.clone()), ..profile }))
    }

    pub(super) fn warm_judge(&mut self) {
        let profile = self
            .judge_profile(None)
            .ok()
            .filter(|(_, profile)| profile.envelope.is_some() && self.world.policy().obstacle.is_none());
        // A judge that cannot start says so when it is wanted.
        let judge = self
            .warm_judge
            .take()
            .map(|(judge, _)| judge)
            .or_else(|| profile.and_then(|(name, it)| Judge::start(&name, it, &self.world.place).ok()));
        self.warm_judge = judge.map(|judge| (judge, tokio::time::Instant::now() + WARM_FOR));
    }

    fn judge(&mut self, prompt: String, model: Option<String>) -> Result<Work> {
        self.world.ensure_usable(&self.session.spec)?;
        let (name, profile) = self.judge_profile(model)?;
        self.warm_judge_at = None;
        let warm = self.warm_judge.take_if(|(judge, _)| judge.profile == profile).map(|(judge, _)| judge);
        let judge = warm.map_or_else(|| Judge::start(&name, profile, &self.world.place), Ok)?;
        let (post, timeout) =
            (self.post.clone(), self.world.settings.judge.timeout.unwrap_or(judge::DEFAULT_TIMEOUT));
        Ok(async move {
            let (name, is_agent) = (judge.name.clone(), judge.profile.answer.is_some());
            let (answer, usage) = judge.ask(&prompt, timeout).await;
            post.input(Input::JudgeSpent(usage));
            match answer {
                Err(error)
                    if is_agent
                        && Failure::from_words(&error.to_string()).class == FailureClass::RateLimit =>
                {
                    Ok(JobResult::RateLimited(error.to_string()))
                }
                answer => Ok(JobResult::Judged { judge: name, answer: answer? }),
            }
        }
        .boxed_local())
    }
}
