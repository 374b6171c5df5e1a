//! The session's one job: a probe of the verifier, or a program in the PTY.

use super::Scope;
use crate::{
    driver,
    driver::{with_prompt_file, without_pager},
    host::{
        connection::Outbox,
        mailbox::{Mailbox, Message},
    },
    process::{self, ExecContext, reaper},
    pty::{Pty, log::Log},
    settings::profile::{Profile, with_secrets},
    store::Secrets,
    verify::{Prober, RunningProbe, Site, on_a_thread},
    workspace::{Workspace, worktree::Worktree},
};
use anyhow::Result;
use fleetsh_shared::{
    format::wire::Size,
    model::{AgentEvent, Exit, Usage},
    session::{Input, Job, JobId, World},
    verify::{JobResult, Probe},
};
use futures_util::FutureExt;
use std::{rc::Rc, time::Duration};
use tokio::time::Instant;

/// Starting a judge takes a core for a moment, which the worker's own start needs first.
const WARM_JUDGE_AFTER: Duration = Duration::from_millis(150);
/// After a longer turn, a judge's start is too small a part of the wait to keep one in memory for.
const WARM_JUDGE_FOR: Duration = Duration::from_secs(30);

struct Running {
    id: JobId,
    pty: Option<Rc<Pty>>,
    /// The host's loop polls it, and no task does, so that dropping it ends its processes at once.
    work: Option<RunningProbe>,
}

pub struct JobSlot {
    mailbox: Mailbox,
    running: Option<Running>,
    prober: Prober,
    warm_judge_at: Option<Instant>,
    drop_judge_at: Option<Instant>,
}

fn site(Scope { folder, session, world }: Scope) -> Site {
    world.site(Workspace::of(folder, &session.spec), &session.spec.options)
}

impl JobSlot {
    pub fn new(mailbox: Mailbox) -> Self {
        Self { mailbox, running: None, prober: Prober::default(), warm_judge_at: None, drop_judge_at: None }
    }

    pub fn is_running(&self, id: JobId) -> bool {
        self.running.as_ref().is_some_and(|job| job.id == id)
    }

    pub fn pty(&self) -> Option<Rc<Pty>> {
        self.running.as_ref()?.pty.clone()
    }

    /// Drives the job, and reports its end through the mailbox, behind all that it printed.
    pub async fn run(&mut self) {
        let Some(Running { id, work: slot @ Some(_), .. }) = &mut self.running else {
            return std::future::pending().await;
        };
        if let Some(work) = slot {
            let (result, usage) = work.await;
            if usage != Usage::default() {
                self.mailbox.input(Input::JudgeSpent(usage));
            }
            self.mailbox.input(Input::Finished(*id, result));
        }
        *slot = None;
    }

    pub fn cancel(&mut self, id: JobId) {
        if self.is_running(id) {
            self.cancel_any();
        }
    }

    pub(super) fn cancel_any(&mut self) {
        if let Some(pty) = self.running.take().and_then(|job| job.pty) {
            pty.close();
        }
    }

    pub(super) fn begin(&mut self, id: JobId, job: Job, viewer: Option<Outbox>, size: Size, scope: Scope) {
        let Scope { folder, session, world } = scope;
        let command = match job {
            Job::Probe(probe) => {
                let started = self.start_probe(probe, scope);
                return self.keep(id, started.map(|work| (work, None)));
            }
            Job::Shell { command, prompt: Some(prompt) } => {
                with_prompt_file(&world.worker_context(&session.spec), folder, &prompt)
                    .map(|context| (context, process::sh(&command)))
            }
            Job::Shell { command, prompt: None } => {
                let can_be_attended = viewer.is_some() || session.spec.background;
                let context =
                    if can_be_attended { world.context.clone() } else { without_pager(&world.context) };
                let argv = vec![context.environment.shell().to_owned(), "-c".to_owned(), command];
                Ok((context, argv))
            }
            Job::UpdateWorktree => {
                let folder = folder.clone();
                let update = on_a_thread(move || {
                    Worktree::stored(&folder)?.as_mut().map(Worktree::follow_checkout).transpose()?;
                    Ok(JobResult::Ran { exit: Exit::OK, output: String::new() })
                });
                return self.keep(id, Ok((update, None)));
            }
            Job::Delivery(job) => {
                return self
                    .keep(id, Ok((super::delivery::start(id, job, scope, self.mailbox.clone()), None)));
            }
            Job::Recall(lines) => {
                let (context, session_id, conversation) = (
                    world.context.clone(),
                    folder.id.clone(),
                    session.conversation().unwrap_or_default().to_owned(),
                );
                let recall = |profile: Profile| {
                    on_a_thread(move || {
                        driver::recall(&profile, &context, &session_id, &conversation, &lines)
                            .map(JobResult::Heard)
                    })
                };
                return self
                    .keep(id, world.installed_profile().cloned().map(|profile| (recall(profile), None)));
            }
            Job::Native => self.native_command(scope),
        };
        let started = command.and_then(|(context, argv)| {
            let pty = Pty::spawn(&context, &argv, size)?;
            if let Some(viewer) = viewer {
                pty.show(viewer);
            }
            let log = Log::open(folder.pty_log(), Secrets::of(&context.environment));
            Ok((run_in_pty(id, pty.clone(), log, self.mailbox.clone()).boxed_local(), Some(pty)))
        });
        self.keep(id, started);
    }

    fn keep(&mut self, id: JobId, started: Result<(RunningProbe, Option<Rc<Pty>>)>) {
        self.running = match started {
            Ok((work, pty)) => Some(Running { id, pty, work: Some(work) }),
            Err(error) => {
                self.mailbox.input(Input::Finished(id, JobResult::Failed(format!("{error:#}"))));
                None
            }
        };
    }

    fn start_probe(&mut self, probe: Probe, scope: Scope) -> Result<RunningProbe> {
        // A worker may have rewritten a hook or a judge, and unreadable settings hide the hooks that must agree.
        if matches!(probe, Probe::Inspect { .. } | Probe::Hook { .. } | Probe::Judge { .. } | Probe::Ask(_)) {
            scope.world.ensure_usable(&scope.session.spec)?;
        }
        if let Probe::Judge { .. } = probe {
            self.warm_judge_at = None;
        }
        self.prober.start(probe, &site(scope))
    }

    /// The command that shows the agent on its own screen, in the session's conversation.
    fn native_command(&self, Scope { session, world, .. }: Scope) -> Result<(ExecContext, Vec<String>)> {
        let (profile, options) = (world.installed_profile()?, &session.spec.options);
        let (resume, new_conversation) = profile.conversation_arguments(session.conversation());
        if let Some(id) = new_conversation {
            self.mailbox.input(Input::Agent(AgentEvent::Conversation(id)));
        }
        let mut context = world.worker_context(&session.spec).with(with_secrets(&profile.env));
        if options.mode.is_some() {
            context = context.with(&profile.mode_env);
        }
        Ok((context, [profile.native.0.clone(), profile.arguments(options), resume].concat()))
    }

    pub(super) fn warm_judge_soon(&mut self) {
        self.warm_judge_at = Some(Instant::now() + WARM_JUDGE_AFTER);
    }

    pub(super) fn drop_warm_judge(&mut self) {
        (self.warm_judge_at, self.drop_judge_at) = (None, None);
        self.prober.drop_warm_judge();
    }

    pub fn next_wake(&self) -> Option<Instant> {
        self.warm_judge_at.or(self.drop_judge_at)
    }

    pub fn tick(&mut self, scope: Scope) {
        let now = Instant::now();
        if self.next_wake().is_none_or(|at| now < at) {
            return;
        }
        if self.warm_judge_at.take().is_none() {
            self.drop_warm_judge();
        } else if reaper::is_busy() {
            self.warm_judge_soon();
        } else if scope.world.policy().obstacle.is_none() {
            self.prober.warm_judge(&site(scope));
            self.drop_judge_at = Some(now + WARM_JUDGE_FOR);
        }
    }
}

async fn run_in_pty(id: JobId, pty: Rc<Pty>, log: Log, mailbox: Mailbox) -> (JobResult, Usage) {
    let exit = pty.run(log, |bytes| mailbox.send(Message::Printed(id, bytes.to_vec()))).await;
    let output = pty.screen().all_text();
    (JobResult::Ran { exit, output }, Usage::default())
}
