//! `fleetsh backlog`. Its runner does the work, so that goes on if this is ended.

use crate::{
    backlog::{Given, Observer, command::Command, runner, summary},
    client::{SessionFlags, launch::Launcher},
    store::{BacklogDir, ChangeListener, Store, files},
    terminal::{self, say},
};
use anyhow::{Result, ensure};
use fleetsh_shared::{
    backlog::Standing,
    format::backlog::{BacklogReport, BacklogState, TaskReport, TaskState},
    model::exit_code,
    text::{fit, last_lines, one_line, plain},
};
use std::{
    io::{IsTerminal, Write, stderr, stdin},
    time::{Duration, Instant},
};

const LOOK_GAP: Duration = Duration::from_millis(50);
/// A worktree stays for as long as somebody is attached to its session.
const LONGEST_TIDYING: Duration = Duration::from_secs(5);
const MAX_RUNNER_STARTS: u32 = 5;

pub fn run(store: &Store, command: Command) -> Result<u8> {
    let (waits, is_giving) = (command.waits(), command.verb.is_none());
    let Given { text, folder } =
        command.run(&Launcher::here(store, SessionFlags::default())?, Some(&mut stdin()))?;
    match folder {
        Some(folder) if is_giving => {
            remark!("{}", plain(&text));
            if waits { wait(&folder) } else { say(&folder.id).map(|()| exit_code::OK) }
        }
        Some(folder) if waits => wait(&folder),
        _ => say(plain(&text)).map(|()| exit_code::OK),
    }
}

/// A line for each task as it starts, lands or needs a person. A terminal also has the bar under them.
#[derive(Default)]
struct Display {
    told: Vec<(TaskState, bool)>,
    bar: String,
}

impl Display {
    fn show(&mut self, report: &BacklogReport) -> Result<()> {
        let is_terminal = stderr().is_terminal();
        let width =
            if is_terminal { usize::from(terminal::size().cols).saturating_sub(1) } else { usize::MAX };
        let stage = |task: &TaskReport| (task.state, task.has_started);
        let mut lines = String::new();
        for (at, task) in report.tasks.iter().enumerate() {
            let words = match (self.told.get(at).copied(), task.state) {
                (Some(told), _) if told == stage(task) => continue,
                (_, TaskState::Blocked) => format!("needs you: {}", task.detail),
                (None | Some((_, false)), TaskState::Running) => "started".to_owned(),
                (Some(_), TaskState::Pr) => task.url.clone().unwrap_or_default(),
                (Some((TaskState::Waiting | TaskState::Blocked, _)), TaskState::Running) => {
                    "goes on".to_owned()
                }
                (Some(_), TaskState::Waiting) if task.has_started => format!("waits: {}", task.detail),
                (Some(_), TaskState::Landed) => task.detail.clone(),
                _ => continue,
            };
            lines += &(fit(&one_line(&format!("{}: {words}", task.name)), width) + "\n");
        }
        self.told = report.tasks.iter().map(stage).collect();
        if !is_terminal {
            return Ok(stderr().write_all(lines.as_bytes())?);
        }
        let bar = summary::progress(report, width).paint(terminal::palette_of(&stderr()), width);
        if std::mem::replace(&mut self.bar, bar) != self.bar || !lines.is_empty() {
            write!(stderr(), "\r\x1b[K{lines}{}", self.bar)?;
        }
        Ok(())
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        if !self.bar.is_empty() {
            // If this fails, the terminal has gone.
            let _ = write!(stderr(), "\r\x1b[K");
        }
    }
}

fn wait(folder: &BacklogDir) -> Result<u8> {
    let (listener, mut observer) = (ChangeListener::listen(&folder.store)?, Observer::new(folder.clone()));
    let (mut display, mut last_busy, mut starts) = (Display::default(), Instant::now(), 0);
    let report = loop {
        let look = observer.look()?;
        let progress = &look.progress;
        let report = progress.report(look.backlog, true);
        let is_tidy = !progress.standings.contains(&Standing::Landed { is_retired: false })
            && progress.told() == progress.log.told();
        starts = if report.tasks.iter().map(|it| (it.state, it.has_started)).eq(display.told.iter().copied())
        {
            starts
        } else {
            0
        };
        display.show(&report)?;
        // A pause is the user's, who will end it.
        if matches!(report.state, BacklogState::Running | BacklogState::Paused) {
            last_busy = Instant::now();
        } else if is_tidy || last_busy.elapsed() > LONGEST_TIDYING {
            break report;
        }
        starts += u32::from(runner::ensure_running(folder)?);
        let last_words = || {
            last_lines(&files::read_text(&folder.runner_log()).ok().flatten().unwrap_or_default(), 2)
                .join(" ")
        };
        ensure!(starts <= MAX_RUNNER_STARTS, "The backlog's runner keeps stopping. {}", last_words());
        std::thread::sleep(LOOK_GAP);
        listener.wait(LONGEST_TIDYING);
    };
    drop(display);
    say(plain(&summary::of(&folder.store, &report)))?;
    Ok(if report.is_delivered() { exit_code::OK } else { exit_code::NEEDS_PERSON })
}
