//! The process that runs one session: it feeds the engine, stores each step, and carries it out.

pub mod clients;
mod effects;
mod jobs;
mod notify;
mod publish;
mod requests;
pub mod supervisor;
mod world;

use crate::{
    driver::{Driver, Owned, Report},
    judge::Judge,
    process::{self, Place, SESSION_MARK},
    pty::{self, Pty},
    store::{
        Folder,
        environment::Environment,
        files,
        journal::{self, Journal},
    },
};
use anyhow::{Context, Result};
use chrono::Utc;
use clients::{Client, Outbox};
use fleetsh_shared::{
    Refusal,
    event::Record,
    session::{Effect, Input, JobId, Session, Step, World},
    span::Span,
    wire::{FromHost, Size, ToHost},
};
use publish::Published;
use std::{collections::HashMap, io::Write, rc::Rc, time::Duration};
use tokio::{net::UnixListener, sync::mpsc, time::Instant};
use world::Surroundings;

/// How long a new host waits for the client that started it.
const FIRST_CLIENT_WAIT: Duration = Duration::from_secs(5);
/// Timers stop while a machine is suspended, and its clock can jump, so none is trusted for long.
const LONGEST_NAP: Duration = Duration::from_secs(5);
/// Given up when the disk is full, to make room for saying so.
const RESERVE_BYTES: usize = 128 << 10;

enum Mail {
    Engine(Input),
    /// With the number of the driver that sent it.
    Driver(u64, Report),
    Printed(JobId, Vec<u8>),
    Client(Outbox, ToHost),
    Gone(Outbox),
}

#[derive(Clone)]
pub struct Post(mpsc::UnboundedSender<Mail>);

impl Post {
    fn send(&self, mail: Mail) {
        // Nobody reads it only when the host is ending.
        let _ = self.0.send(mail);
    }

    fn input(&self, input: Input) {
        self.send(Mail::Engine(input));
    }
}

struct RunningJob {
    id: JobId,
    pty: Option<Rc<Pty>>,
    _task: Owned,
}

struct Host {
    folder: Folder,
    session: Session,
    journal: Journal,
    world: Surroundings,
    post: Post,
    clients: Vec<Client>,
    driver: Option<Box<dyn Driver>>,
    driver_number: u64,
    driver_is_stale: bool,
    job: Option<RunningJob>,
    watchers: HashMap<String, Owned>,
    warm_judge: Option<(Judge, Instant)>,
    warm_judge_at: Option<Instant>,
    notifiers: Vec<tokio::task::JoinHandle<()>>,
    published: Published,
    /// The size of the last terminal that looked, and the client whose line may start a program now.
    size: Size,
    first_viewer: Option<Outbox>,
    wait_for_client_until: Option<Instant>,
    has_got_somewhere: bool,
    has_unstored_state: bool,
    is_closed: bool,
}

pub fn run(folder: Folder, has_crashed: bool) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .thread_keep_alive(Duration::from_secs(1))
        .build()?;
    let ended = tokio::task::LocalSet::new().block_on(&runtime, serve(folder, has_crashed));
    runtime.shutdown_background();
    ended
}

async fn serve(folder: Folder, has_crashed: bool) -> Result<()> {
    let (post, mut mail) = mpsc::unbounded_channel();
    let mut host = Host::open(folder, Post(post))?;
    let socket = host.folder.prepare_runtime()?.join("socket");
    // The lock shows that whoever left it is gone.
    let _ = std::fs::remove_file(&socket);
    let listener =
        UnixListener::bind(&socket).with_context(|| format!("cannot listen on {}", socket.display()))?;
    if has_crashed && !host.session.spec.headless {
        host.input(Input::Start);
    }
    let started = Instant::now();
    while !host.is_finished() {
        tokio::select! {
            Ok((stream, _)) = listener.accept() => host.clients.push(Client::accept(stream, host.post.clone())),
            Some(mail) = mail.recv() => host.take(mail),
            () = tokio::time::sleep_until(host.next_wake()) => host.tick(),
        }
        if started.elapsed() >= LONGEST_NAP {
            host.get_somewhere();
        }
    }
    let _ = (std::fs::remove_file(socket), std::fs::remove_file(host.folder.path.join("reserve")));
    (host.driver, host.warm_judge, host.is_closed) = (None, None, true);
    host.publish();
    Ok(())
}

impl Host {
    fn open(folder: Folder, post: Post) -> Result<Self> {
        let stored = folder.prepare_runtime()?.join("environment");
        let stored = Environment::load(&stored);
        let session =
            journal::load(&folder.journal(), &stored.clone().unwrap_or_else(Environment::current).secrets())?;
        let environment = stored.unwrap_or_else(|| Environment::current().with("PATH", &session.spec.path));
        let left_behind = files::read_json::<fleetsh_shared::row::Row>(&folder.status())
            .ok()
            .flatten()
            .is_some_and(|row| row.pid.is_some());
        if left_behind || session.was_busy() {
            process::end_marked(SESSION_MARK, &folder.id);
        }
        // With no room for it, the journal will say that the disk is full.
        let _ =
            files::replace(&folder.path.join("reserve"), &vec![1; RESERVE_BYTES], files::Durability::Cached);
        let (journal, secrets) =
            (Journal::open(&folder.journal(), environment.secrets())?, environment.secrets());
        // The pane that launched it is not where its programs are shown.
        let environment =
            environment.with(SESSION_MARK, &folder.id).without("ZELLIJ_PANE_ID").without("CLAUDECODE");
        let mut world = Surroundings::new(
            folder.store.clone(),
            Place { cwd: session.spec.cwd.clone().into(), environment },
            &session.spec,
        );
        world.reload(&session.spec);
        Ok(Self {
            folder,
            session,
            journal,
            world,
            post,
            clients: Vec::new(),
            driver: None,
            driver_number: 0,
            driver_is_stale: false,
            job: None,
            watchers: HashMap::new(),
            warm_judge: None,
            warm_judge_at: None,
            notifiers: Vec::new(),
            published: Published::new(secrets),
            size: pty::DEFAULT_SIZE,
            first_viewer: None,
            wait_for_client_until: Some(Instant::now() + FIRST_CLIENT_WAIT),
            has_got_somewhere: false,
            has_unstored_state: false,
            is_closed: false,
        })
    }

    fn is_finished(&self) -> bool {
        let is_wanted = self.session.needs_host()
            || !self.clients.is_empty()
            || self.wait_for_client_until.is_some()
            || self.has_unstored_state
            || self.notifiers.iter().any(|notifier| !notifier.is_finished());
        self.is_closed || !is_wanted
    }

    fn get_somewhere(&mut self) {
        if !std::mem::replace(&mut self.has_got_somewhere, true) {
            // Nobody listens if the parent was killed.
            let _ = std::io::stdout().write_all(b"\n");
        }
    }

    fn next_wake(&self) -> Instant {
        let engine = self
            .published
            .engine_wakes_at
            .map(|at| Instant::now() + Span::between(Utc::now(), at).duration());
        let times = [
            engine,
            self.published.due_at,
            self.warm_judge_at,
            self.wait_for_client_until,
            self.warm_judge.as_ref().map(|(_, until)| *until),
        ];
        times.into_iter().flatten().fold(Instant::now() + LONGEST_NAP, Instant::min)
    }

    fn tick(&mut self) {
        self.warm_judge.take_if(|(_, until)| *until <= Instant::now());
        if self.warm_judge_at.take_if(|at| *at <= Instant::now()).is_some() {
            self.warm_judge();
        }
        let nobody_came = self.wait_for_client_until.take_if(|until| *until <= Instant::now()).is_some();
        if !self.folder.path.exists() {
            process::end_marked(SESSION_MARK, &self.folder.id);
            self.is_closed = true;
        } else if nobody_came && self.session.spec.headless {
            self.stop();
        } else {
            self.input(Input::Tick);
        }
    }

    fn stop(&mut self) {
        self.session.spec.headless = false;
        self.input(Input::Stop);
    }

    fn take(&mut self, mail: Mail) {
        match mail {
            Mail::Engine(input) => {
                if let Input::Finished(id, _) = &input {
                    self.job.take_if(|job| job.id == *id);
                    self.get_somewhere();
                }
                self.input(input);
            }
            Mail::Driver(number, report) if number == self.driver_number => self.on_report(report),
            Mail::Printed(id, bytes) if self.job.as_ref().is_some_and(|job| job.id == id) => {
                self.on_report(Report::Printed(bytes))
            }
            Mail::Driver(..) | Mail::Printed(..) => {}
            Mail::Client(from, message) => self.on_request(&from, message),
            Mail::Gone(outbox) => self.on_departure(&outbox),
        }
    }

    fn input(&mut self, input: Input) {
        // A step that cannot be stored reports that by itself.
        let _ = self.step(None, |step| {
            step.input(input);
            Ok(())
        });
    }

    /// Runs one step of the engine. Nothing is carried out, or acknowledged, before it is stored.
    fn step<T>(
        &mut self,
        key: Option<&str>,
        act: impl FnOnce(&mut Step) -> Result<T, Refusal>,
    ) -> Result<(T, Vec<Record>), Refusal> {
        let now = Utc::now();
        let mut step = self.session.step(now, &mut self.world);
        let outcome = act(&mut step);
        let effects = step.finish();
        let (records, effects) = self.separate(effects, now);
        let key = key.filter(|_| outcome.is_ok());
        let must_sync = key.is_some()
            || effects.iter().any(effects::cannot_be_undone)
            || self.session.row().status != self.published.status();
        if let Err(error) = self.journal.append(&records, &self.session, key, now, must_sync) {
            return Err(self.fault(&error));
        }
        self.has_unstored_state = false;
        self.carry_out(&records, effects, now);
        outcome.map(|value| (value, records))
    }

    fn separate(&mut self, all: Vec<Effect>, now: fleetsh_shared::Time) -> (Vec<Record>, Vec<Effect>) {
        let (mut events, mut effects) = (Vec::new(), Vec::new());
        for effect in all {
            match effect {
                Effect::Record(event) => events.push(event),
                effect => effects.push(effect),
            }
        }
        (self.journal.number(events, now), effects)
    }

    fn carry_out(&mut self, records: &[Record], effects: Vec<Effect>, now: fleetsh_shared::Time) {
        for record in records {
            self.published.note(&record.event);
            self.broadcast(&FromHost::Record { record: record.clone() });
        }
        effects.into_iter().for_each(|effect| self.apply(effect));
        if !self.session.wants_slot() {
            self.world.release_slot();
        }
        self.published.engine_wakes_at = self.session.next_wake(now, self.world.policy());
        self.publish();
    }

    /// Goes back to what was last stored, and stops there.
    fn fault(&mut self, error: &anyhow::Error) -> Refusal {
        let (cause, now) = (format!("{error:#}"), Utc::now());
        let _ = std::fs::remove_file(self.folder.path.join("reserve"));
        let was_reported = self.has_unstored_state;
        if let Ok(stored) = journal::load(&self.folder.journal(), &self.world.place.environment.secrets()) {
            self.session = stored;
        }
        self.job.take().and_then(|job| job.pty).into_iter().for_each(|pty| pty.close());
        let mut step = self.session.step(now, &mut self.world);
        step.input(Input::Fault(cause.clone()));
        let effects = step.finish();
        let (records, effects) = self.separate(effects, now);
        self.has_unstored_state = self.journal.append(&records, &self.session, None, now, true).is_err();
        if !was_reported {
            self.carry_out(&records, effects, now);
        }
        Refusal::cannot(cause)
    }

    fn broadcast(&self, message: &FromHost) {
        self.clients.iter().filter(|client| client.follows).for_each(|client| client.outbox.send(message));
    }

    /// The program whose screen an attach would show.
    fn pty(&self) -> Option<Rc<Pty>> {
        self.job.as_ref().and_then(|job| job.pty.clone()).or_else(|| self.driver.as_ref()?.pty())
    }
}
