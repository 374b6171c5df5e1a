//! Carrying out what the engine decided.

use super::{Host, Mail};
use crate::{
    driver::{self, Launch, Owned, Reporter},
    fleet::ledger,
    pipe::{Capture, Piped},
    process::{self, SESSION_MARK},
};
use anyhow::Result;
use fleetsh_shared::{
    agent::{AgentEvent, Exit, Failure, TurnEnd},
    session::{Effect, Input, Job, World},
    text::{plain, tail},
    usage::Usage,
};
use std::{cell::RefCell, rc::Rc, time::Duration};

/// A watcher that prints without pause is still stored only this often.
const WATCH_FLUSH: Duration = Duration::from_millis(500);

/// Starting a judge takes a core for a moment, which the worker's own start needs first.
const WARM_JUDGE_AFTER: Duration = Duration::from_millis(150);

/// The intent to do these is synced to the disk first.
pub(super) fn cannot_be_undone(effect: &Effect) -> bool {
    matches!(effect, Effect::Prompt(_) | Effect::Answer { .. } | Effect::Begin(_, Job::Shell { .. }))
}

impl Host {
    pub(super) fn apply(&mut self, effect: Effect) {
        match effect {
            Effect::Record(_) => {}
            Effect::Prompt(text) => self.prompt(text),
            Effect::Answer { id, answer } => {
                self.driver.iter_mut().for_each(|driver| driver.answer(&id, answer.clone()))
            }
            Effect::Configure => {
                self.driver_is_stale |=
                    self.driver.as_mut().is_some_and(|driver| !driver.configure(&self.session.spec.options))
            }
            Effect::InterruptAgent => {
                if let Some(driver) = &mut self.driver {
                    driver.interrupt();
                    self.driver_is_stale |= !driver.outlives_interrupt();
                }
            }
            Effect::StopAgent => self.stop_driver(),
            Effect::Begin(id, job) => self.begin(id, job),
            Effect::Cancel(id) => self
                .job
                .take_if(|job| job.id == id)
                .and_then(|job| job.pty)
                .into_iter()
                .for_each(|pty| pty.close()),
            Effect::WarmJudge => self.warm_judge_at = Some(tokio::time::Instant::now() + WARM_JUDGE_AFTER),
            Effect::Watch { task, command } => self.watch(task, &command),
            Effect::Unwatch { task } => drop(self.watchers.remove(&task)),
            Effect::Spend { usage, by_judge } => self.enter_in_ledger(usage, by_judge),
            Effect::Notify(text) => self.notify(&text),
            Effect::Sweep => {
                (self.warm_judge, self.warm_judge_at) = (None, None);
                process::end_marked(SESSION_MARK, &self.folder.id);
            }
        }
    }

    fn stop_driver(&mut self) {
        (self.driver, self.driver_is_stale) = (None, false);
        self.driver_number += 1;
    }

    pub(super) fn start_driver(&mut self) -> Result<()> {
        if self.driver.is_some() && !self.driver_is_stale {
            return Ok(());
        }
        self.stop_driver();
        self.world.policy().obstacle.iter().try_for_each(|obstacle| anyhow::bail!("{obstacle}"))?;
        let (post, number, session) = (self.post.clone(), self.driver_number, &mut self.session);
        session.spec.agent.clone_from(&self.world.agent);
        self.driver = Some(driver::start(Launch {
            profile: self.world.settings.installed(self.world.agent.as_deref(), &self.world.place)?.clone(),
            options: session.spec.options.clone(),
            conversation: session.conversation.clone(),
            cost_so_far: session.conversation_cost,
            place: self.world.place.clone(),
            folder: self.folder.clone(),
            size: self.size,
            reporter: Reporter(Rc::new(move |report| post.send(Mail::Driver(number, report)))),
        })?);
        Ok(())
    }

    fn prompt(&mut self, text: String) {
        match (self.start_driver(), &mut self.driver) {
            (Ok(()), Some(driver)) => driver.prompt(text),
            (result, _) => {
                let failure =
                    Failure::other(result.err().map(|error| format!("{error:#}")).unwrap_or_default());
                self.post.input(Input::Agent(AgentEvent::TurnEnded(TurnEnd::Failed(failure))));
            }
        }
    }

    fn enter_in_ledger(&mut self, usage: Usage, by_judge: bool) {
        let spec = &self.session.spec;
        let agent = self
            .world
            .settings
            .judge
            .agent
            .as_ref()
            .filter(|_| by_judge)
            .or(self.world.agent.as_ref())
            .cloned()
            .unwrap_or_default();
        let entry =
            ledger::Entry { session: spec.id.clone(), name: spec.name.clone(), agent, by_judge, usage };
        // Spend that goes unrecorded would let the fleet run past its budget.
        if usage != Usage::default()
            && let Err(error) = ledger::add(&self.folder.store, &entry)
        {
            self.post.input(Input::Fault(format!("the ledger cannot be written: {error:#}")));
        }
    }

    fn watch(&mut self, task: String, command: &str) {
        let (post, id, piped) = (
            self.post.clone(),
            task.clone(),
            Piped::spawn(&self.world.place, &process::sh(command), false, Capture::Both),
        );
        let watcher = Owned::spawn(async move {
            let (printed, stirred) = (RefCell::new(crate::pipe::Tail::default()), tokio::sync::Notify::new());
            let flush = || {
                post.input(Input::WatcherPrinted {
                    task: task.clone(),
                    text: plain(&tail(&printed.take().text(), 8000)),
                })
            };
            let run = async {
                let take = |bytes: &[u8]| {
                    printed.borrow_mut().push(bytes);
                    stirred.notify_one();
                };
                piped?.stream(None, take).await
            };
            let flush_often = async {
                loop {
                    stirred.notified().await;
                    flush();
                    tokio::time::sleep(WATCH_FLUSH).await;
                }
            };
            let exit = tokio::select! { exit = run => exit.unwrap_or(Exit::Code(127)), never = flush_often => never };
            flush();
            post.input(Input::WatcherEnded { task, exit });
        });
        self.watchers.insert(id, watcher);
    }
}
