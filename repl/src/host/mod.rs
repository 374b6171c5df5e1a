//! The process that runs one session: it feeds the engine, stores each step, and carries it out.

mod clients;
mod connection;
mod durable;
mod endpoint;
mod executor;
mod live;
mod mailbox;
mod notifier;
mod publisher;
mod requests;
pub mod supervisor;
mod world;

use crate::{
    driver::Report,
    process::{self, Environment, ExecContext, SESSION_MARK, WORKER_MARK, leaders, reaper},
    settings::profile::NESTING_VARIABLE,
    store::{OfferCache, Secrets, SessionDir, files},
    workspace::{
        turns::Turns,
        worktree::{self, Worktree},
    },
};
use anyhow::Result;
use chrono::Utc;
use clients::Clients;
use connection::Outbox;
use durable::{DurableSession, Outcome};
use endpoint::Endpoint;
use executor::{Executor, Scope, TurnWatch};
use fleetsh_shared::{
    format::{Record, Row, wire::FromHost},
    model::{AgentEvent, Facts, Reason, Refusal, Span, Spender, Status, Time, Usage},
    session::{Effect, Input, Session, Step, World},
    text::tail,
};
use live::LiveOutput;
use mailbox::{Mailbox, Message};
use notifier::Notifier;
use publisher::Publisher;
use requests::Deferred;
use std::time::Duration;
use supervisor::ProgressSignal;
use tokio::time::Instant;
use world::HostWorld;

/// How long a new host waits for the client that started it.
const FIRST_CLIENT_WAIT: Duration = Duration::from_secs(5);
/// Timers stop while a machine is suspended, and its clock can jump, so the host looks this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(5);
/// The engine need not hear of every part of a reply to know that its agent has not hung.
const ALIVE_EVERY: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    ForClient,
    AfterCrash,
}

struct Host {
    folder: SessionDir,
    durable: DurableSession,
    world: HostWorld,
    executor: Executor,
    clients: Clients,
    live: LiveOutput,
    publisher: Publisher,
    notifier: Notifier,
    mailbox: Mailbox,
    progress: ProgressSignal,
    /// What the agent has said of itself, and which agent that was.
    facts: (String, Facts),
    /// Requests that wait for processes to end.
    deferred: Vec<(Outbox, Deferred)>,
    engine_wakes_at: Option<Time>,
    first_client_due: Option<Instant>,
    noted_alive_at: Instant,
    is_closed: bool,
}

pub fn run(folder: SessionDir, start: Start) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .thread_keep_alive(Duration::from_secs(1))
        .build()?;
    let ended = tokio::task::LocalSet::new().block_on(&runtime, serve(folder, start));
    runtime.shutdown_background();
    ended
}

async fn serve(folder: SessionDir, start: Start) -> Result<()> {
    let (mailbox, mut messages) = Mailbox::new();
    let mut host = Host::open(folder, mailbox)?;
    let mut endpoint = Endpoint::open(&host.folder)?;
    if start == Start::AfterCrash && !host.session().spec.headless {
        host.input(Input::Start);
    }
    let started = Instant::now();
    // A stopped agent's last spend may be among the messages.
    while !host.is_finished() || (!host.is_closed && !messages.is_empty()) {
        let (wakes_at, waits_for_reaper) = (host.next_wake().min(endpoint.check_at), host.waits_for_reaper());
        tokio::select! {
            Ok(stream) = endpoint.accept() => host.clients.accept(stream, host.mailbox.clone()),
            Some(message) = messages.recv() => host.on_message(message),
            () = host.executor.job.run() => {}
            () = reaper::idle(), if waits_for_reaper => host.on_processes_ended(),
            () = tokio::time::sleep_until(wakes_at) => host.tick(),
        }
        if endpoint.check_at <= Instant::now()
            && let Err(error) = endpoint.repair(&host.folder)
        {
            remark!("{error:#}");
        }
        if started.elapsed() >= LONGEST_SLEEP {
            host.progress.send();
        }
    }
    endpoint.close();
    host.is_closed = true;
    host.executor.shut_down();
    host.durable.close();
    reaper::idle().await;
    host.publish();
    Ok(())
}

impl Host {
    fn open(folder: SessionDir, mailbox: Mailbox) -> Result<Self> {
        folder.check_version()?;
        let last_seen = folder.journal().metadata().and_then(|it| it.modified()).ok().map(Time::from);
        let launch_environment = files::read_environment(&folder.environment_file()?);
        let secrets = Secrets::of(&launch_environment.clone().unwrap_or_else(Environment::current));
        let durable = DurableSession::open(folder.clone(), secrets.clone())?;
        let spec = &durable.session.spec;
        if durable.session.is_busy() || folder.stored_row().is_ok_and(|row| row.pid.is_some()) {
            // The last host crashed, and what it started may still be running.
            process::end_session(&folder.id, folder.leaders());
        }
        leaders::note_in(files::make_folder(folder.leaders())?);
        if let Some(mut worktree) = Worktree::stored(&folder)?.filter(|it| it.root().is_dir()) {
            worktree.finish_catching_up()?;
        }
        // A reboot empties the runtime directory, where the launching shell's environment was kept.
        let environment =
            launch_environment.unwrap_or_else(|| Environment::current().with("PATH", &spec.path));
        // The pane and the agent that launched the session are not where its programs run.
        let environment = environment
            .with(SESSION_MARK, &*folder.id)
            .without("ZELLIJ_PANE_ID")
            .without(NESTING_VARIABLE)
            .without(WORKER_MARK);
        let environment = worktree::environment::adapt(environment, &folder.store, spec)?;
        let facts = folder.stored_row().map(|row| (row.agent, row.facts)).unwrap_or_default();
        Ok(Self {
            world: HostWorld::new(&folder, ExecContext { cwd: spec.cwd.clone().into(), environment }, spec),
            durable,
            executor: Executor::new(
                &mailbox,
                TurnWatch::new(if Turns::of(&folder, "").is_open() { last_seen } else { None }),
            ),
            clients: Clients::default(),
            live: LiveOutput::default(),
            publisher: Publisher::new(folder.clone(), secrets),
            notifier: Notifier::new(mailbox.clone()),
            folder,
            mailbox,
            progress: ProgressSignal::default(),
            facts,
            deferred: Vec::new(),
            engine_wakes_at: None,
            first_client_due: Some(Instant::now() + FIRST_CLIENT_WAIT),
            noted_alive_at: Instant::now(),
            is_closed: false,
        })
    }

    fn session(&self) -> &Session {
        &self.durable.session
    }

    /// The executor, and what it starts processes from.
    fn executor(&mut self) -> (&mut Executor, Scope<'_>) {
        (
            &mut self.executor,
            Scope { folder: &self.folder, session: &self.durable.session, world: &self.world },
        )
    }

    fn waits_for_reaper(&self) -> bool {
        reaper::is_busy() || self.executor.has_queued() || !self.deferred.is_empty()
    }

    fn is_finished(&self) -> bool {
        let is_wanted = self.session().needs_host()
            || !self.clients.is_empty()
            || self.first_client_due.is_some()
            || self.durable.has_unstored_fault()
            || self.notifier.is_busy()
            || self.waits_for_reaper();
        self.is_closed || !is_wanted
    }

    fn next_wake(&self) -> Instant {
        let engine = self.engine_wakes_at.map(|at| Instant::now() + Span::between(Utc::now(), at).duration());
        let others = [self.publisher.next_wake(), self.executor.job.next_wake(), self.durable.next_save()];
        others
            .into_iter()
            .chain([engine, self.first_client_due])
            .flatten()
            .fold(Instant::now() + LONGEST_SLEEP, Instant::min)
    }

    fn tick(&mut self) {
        let (executor, scope) = self.executor();
        executor.job.tick(scope);
        let nobody_came = self.first_client_due.take_if(|at| *at <= Instant::now()).is_some();
        if !self.folder.path.exists() {
            process::end_session(&self.folder.id, self.folder.leaders());
            self.is_closed = true;
        } else if nobody_came && self.session().spec.headless {
            self.stop();
        } else {
            self.input(Input::Tick);
        }
    }

    fn stop(&mut self) {
        self.durable.session.spec.headless = false;
        self.input(Input::Stop);
    }

    fn on_processes_ended(&mut self) {
        let (executor, scope) = self.executor();
        executor.start_queued(scope);
        self.publish();
        if !self.executor.turns.is_busy() {
            requests::resume_deferred(self);
        }
    }

    fn on_message(&mut self, message: Message) {
        match message {
            Message::Engine(input) => {
                if let Input::Finished(id, _) = &input {
                    self.executor.job.cancel(*id);
                    self.progress.send();
                }
                self.input(input);
            }
            Message::Driver { generation, report, .. } if self.executor.agent.is_current(generation) => {
                self.on_report(report)
            }
            Message::Driver { agent, report: Report::Event(AgentEvent::Spent(usage)), .. } => {
                self.input(Input::SpentBeforeStop { agent: agent.to_string(), usage });
            }
            Message::Printed(id, bytes) if self.executor.job.is_running(id) => {
                self.on_report(Report::Printed(bytes))
            }
            Message::Driver { .. } | Message::Printed(..) => {}
            Message::Request(from, request) => requests::handle(self, &from, request),
            Message::Disconnected(outbox) => requests::on_disconnect(self, &outbox),
        }
    }

    fn on_report(&mut self, report: Report) {
        match report {
            Report::Event(event) => {
                match event {
                    AgentEvent::TurnEnded(_) => self.progress.send(),
                    AgentEvent::TurnStarted => self.executor.turns.begin(None),
                    _ => {}
                }
                return self.input(Input::Agent(event));
            }
            Report::Alive => {
                if self.noted_alive_at.elapsed() >= ALIVE_EVERY {
                    self.noted_alive_at = Instant::now();
                    self.input(Input::Agent(AgentEvent::Alive));
                }
                return;
            }
            Report::Delta(text) => self.live.stream_reply(text, &self.clients),
            Report::Printed(bytes) => {
                self.live.stream_output(&bytes, self.executor.pty().as_deref(), &self.clients)
            }
            Report::Commands(commands) => {
                let names = commands.iter().map(|command| format!("/{}", command.name)).collect();
                self.offers().update(|offers| offers.commands = commands);
                return self.clients.broadcast(&FromHost::Commands { names });
            }
            Report::Models(models) => return self.offers().update(|offers| offers.models = models),
            Report::Facts(facts) => {
                self.facts =
                    (self.world.agent().unwrap_or_default().to_owned(), facts.or(self.known_facts()));
                return self.publish();
            }
            Report::Message(id) => return self.executor.turns.note_message(id),
            Report::Drew => {}
        }
        self.publisher.note_output();
    }

    fn offers(&self) -> OfferCache {
        OfferCache::of(&self.folder.store, self.world.agent().unwrap_or_default(), &self.world.home.cwd)
    }

    fn known_facts(&self) -> Facts {
        let (agent, facts) = &self.facts;
        if self.world.agent() == Some(agent) { facts.clone() } else { Facts::default() }
    }

    fn input(&mut self, input: Input) {
        // A step that cannot be stored reports that by itself.
        let _ = self.step(None, None, |step| {
            step.input(input);
            Ok(())
        });
    }

    /// Runs one step of the engine. Nothing is carried out, or acknowledged, before it is stored.
    /// `viewer` is shown the screen of a program that the step starts.
    fn step<T>(
        &mut self,
        key: Option<&str>,
        viewer: Option<&Outbox>,
        act: impl FnOnce(&mut Step) -> Result<T, Refusal>,
    ) -> Result<(T, Vec<Record>), Refusal> {
        let now = Utc::now();
        match self.durable.step(&mut self.world, now, key, act) {
            Ok((result, outcome)) => {
                let records = self.carry_out(outcome, viewer, now);
                result.map(|value| (value, records))
            }
            Err(error) => {
                let cause = format!("{error:#}");
                self.executor.abandon_job();
                let outcome = self.durable.roll_back(&mut self.world, &cause);
                self.carry_out(outcome, None, now);
                Err(Refusal::cannot(format!("That was not done, because {cause}")))
            }
        }
    }

    fn carry_out(
        &mut self,
        Outcome { records, effects }: Outcome,
        viewer: Option<&Outbox>,
        now: Time,
    ) -> Vec<Record> {
        for record in &records {
            self.live.note(&record.event);
            self.clients.broadcast(&FromHost::Record { record: record.clone() });
        }
        if effects
            .iter()
            .any(|effect| matches!(effect, Effect::Spend { usage, .. } if usage.cost_usd.is_some()))
            && let Err(error) = self.world.tell_backlog(self.durable.session.cost())
        {
            self.mailbox.input(Input::Fault(format!("its spend cannot be recorded: {error:#}")));
        }
        let scope = Scope { folder: &self.folder, session: &self.durable.session, world: &self.world };
        for record in &records {
            self.executor.turns.note(record, scope);
        }
        for effect in effects {
            match effect {
                Effect::Notify(notification) => {
                    self.notifier.notify(&notification, &self.row_once_saved(), &self.clients, scope)
                }
                Effect::Spend { worker, usage, by } => self.enter_in_ledger(&worker, usage, by),
                Effect::Prompt(_) | Effect::Begin(..) | Effect::Watch { .. }
                    if let Some(cause) = worktree::trouble(&scope.session.spec) =>
                {
                    self.mailbox.input(Input::Fault(cause));
                }
                effect => self.executor.submit(effect, viewer, scope),
            }
        }
        self.executor.turns.look(scope);
        self.engine_wakes_at = self.session().next_wake(now, self.world.policy());
        self.publish();
        records
    }

    /// Spend that goes unrecorded would let the fleet run past its budget.
    fn enter_in_ledger(&self, worker: &str, usage: Usage, by: Spender) {
        if let Err(error) = self.world.enter_in_ledger(&self.session().spec, worker, usage, by) {
            self.mailbox.input(Input::Fault(format!("the ledger cannot be written: {error:#}")));
        }
    }

    /// Whoever waits for a turn's end may change the files next, so it has not ended until they have been looked at.
    fn row(&self) -> Row {
        let mut row = self.row_once_saved();
        if self.executor.turns.is_busy()
            && !self.is_closed
            && row.status != Status::Running
            && row.request.is_none()
        {
            row.set_reason(Reason::Working, "working".to_owned());
            row.pending = true;
        }
        row
    }

    fn row_once_saved(&self) -> Row {
        let session = self.session();
        let mut row = session.row();
        row.plan = self.world.plan().cloned();
        row.facts = self.known_facts();
        if session.conversation().is_none() {
            row.facts.context_tokens = None;
        }
        row.pid = Some(std::process::id());
        // The runs of goals, loops and one-shot agents come and go, and are better read as a transcript.
        row.screen = session.runs_users_program() || self.world.has_own_screen(&session.spec);
        row.last_activity = row.last_activity.max(self.publisher.last_output());
        if session.is_dormant() || self.is_closed {
            row.lose_host();
        }
        self.folder.add_work(&mut row);
        row
    }

    fn publish(&mut self) {
        self.publisher.publish(self.row(), &self.clients, |row| {
            let mut peek = self.durable.session.peek();
            peek.arriving = self
                .world
                .policy()
                .agent_can(|agent| agent.shows_tools)
                .then(|| tail(self.live.reply(), 4000));
            publisher::add_live_output(row, &mut peek, self.live.reply(), self.executor.pty().as_deref());
            peek
        });
    }
}
