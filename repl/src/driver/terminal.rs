//! Any interactive program, kept alive in the session's PTY with its own screen.

use super::{Driver, Launch, Report, Reporter, command::write_prompt_file};
use crate::{process::own_path, pty::Pty, settings::profile::HOOKS_PLACEHOLDER, task::AbortOnDrop};
use anyhow::Result;
use chrono::Utc;
use fleetsh_shared::{
    model::{AgentEvent, Event, Failure, Signal, Span, TurnEnd},
    text::{last_lines, mention},
    typist::{Move, Patience, Screen, Typist},
};
use serde_json::json;
use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};
use tokio::sync::Notify;

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// A terminal in line mode drops the end of a longer line: at 1,024 bytes on macOS.
const MAX_TYPED_BYTES: usize = 1000;
const MAX_PASTED_BYTES: usize = 64 << 10;
const FOOTER_LINES: usize = 4;
/// OSC 133 marks: a shell's prompt, and the start of a command's output.
const PROMPT_MARKS: [(&[u8], Signal); 2] = [(b"\x1b]133;A", Signal::Idle), (b"\x1b]133;C", Signal::Working)];

struct Shared {
    pty: Rc<Pty>,
    typist: RefCell<Typist>,
    reporter: Reporter,
    has_news: Notify,
    /// The program gave its own last words, so the screen need not stand in for them.
    has_spoken: Cell<bool>,
    other_screens: Vec<String>,
}

pub struct Interactive {
    shared: Rc<Shared>,
    launch: Launch,
    _tasks: [AbortOnDrop; 2],
}

/// Hooks for this one process, so the user's own files are left alone.
fn claude_hooks() -> String {
    let hook = |state: &str| {
        let command = format!("{} signal {state} --stdin", shell_words::quote(&own_path().to_string_lossy()));
        json!([{ "hooks": [{ "type": "command", "command": command }] }])
    };
    let events = [
        ("SessionStart", "idle"),
        ("UserPromptSubmit", "working"),
        ("PostToolUse", "working"),
        ("PermissionRequest", "blocked"),
        ("Stop", "idle"),
        ("StopFailure", "idle"),
    ];
    let mut hooks: serde_json::Map<_, _> =
        events.into_iter().map(|(event, state)| (event.to_owned(), hook(state))).collect();
    // It also starts a session when it compacts, in the middle of a turn.
    hooks["SessionStart"][0]["matcher"] = "startup|resume|clear".into();
    json!({ "hooks": hooks, "env": { "CLAUDE_CODE_DISABLE_CRON": "1" } }).to_string()
}

impl Shared {
    fn make(&self, moves: Vec<Move>) {
        for step in moves {
            match step {
                Move::Type(keys) => self.pty.type_in(keys.as_bytes()),
                Move::Report(event) => {
                    if matches!(event, AgentEvent::TurnEnded(TurnEnd::Finished)) && !self.has_spoken.take() {
                        self.reporter.did(Event::Output { text: self.pty.screen().visible_text() });
                    }
                    self.reporter.event(event);
                }
            }
        }
    }

    fn signal(&self, signal: Signal) {
        let moves = self.typist.borrow_mut().signal(signal, Utc::now());
        self.make(moves);
        self.has_news.notify_one();
    }

    fn on_output(&self, bytes: &[u8]) {
        self.typist.borrow_mut().output(Utc::now());
        self.reporter.send(Report::Drew);
        for at in (0..bytes.len()).filter(|at| bytes[*at] == 0x1b) {
            for (_, signal) in PROMPT_MARKS.iter().filter(|(mark, _)| bytes[at..].starts_with(mark)) {
                self.signal(*signal);
            }
        }
    }

    async fn watch(&self) {
        loop {
            while !self.typist.borrow().is_watching() {
                self.has_news.notified().await;
            }
            tokio::time::sleep(LOOK_EVERY).await;
            let text = self.pty.screen().visible_text();
            let signs =
                format!("{}\n{}", self.pty.screen().title(), last_lines(&text, FOOTER_LINES).join("\n"));
            let is_elsewhere = self.other_screens.iter().any(|sign| signs.contains(sign));
            let screen = Screen { text, takes_paste: self.pty.screen().takes_paste(), is_elsewhere };
            let moves = self.typist.borrow_mut().look(&screen, Utc::now());
            self.make(moves);
        }
    }
}

impl Interactive {
    pub fn start(launch: Launch) -> Result<Self> {
        let (profile, reporter) = (&launch.profile, launch.reporter.clone());
        let fill = |word: &String| {
            word.replace(HOOKS_PLACEHOLDER, &claude_hooks())
                .replace("{fleetsh_json}", &json!(own_path()).to_string())
        };
        let resume = launch
            .conversation
            .as_deref()
            .map(|id| profile.conversation_arguments(Some(id)).0)
            .unwrap_or_default();
        let argv = [launch.argv().iter().map(fill).collect(), resume].concat();
        let patience = Patience {
            quiet: profile.quiet.unwrap_or(Span::seconds(3)),
            lost_signal: profile.lost_signal_after.unwrap_or(Span::minutes(1)),
        };
        let pty = Pty::spawn(&launch.context, &argv, launch.size)?;
        reporter.event(AgentEvent::Inferred(true));
        let typist = RefCell::new(Typist::new(Utc::now(), patience));
        let shared = Rc::new(Shared {
            pty,
            typist,
            reporter,
            has_news: Notify::new(),
            has_spoken: Cell::new(false),
            other_screens: profile.other_screens.clone(),
        });
        let (runner, watcher, log) = (shared.clone(), shared.clone(), launch.log());
        let run = AbortOnDrop::spawn(async move {
            let exit = runner.pty.run(log, |bytes| runner.on_output(bytes)).await;
            let screen = runner.pty.screen().visible_text();
            runner.reporter.event(AgentEvent::Exited(format!(
                "{} {exit}: {}",
                argv[0],
                screen.lines().last().unwrap_or_default()
            )));
        });
        Ok(Self { shared, launch, _tasks: [run, AbortOnDrop::spawn(async move { watcher.watch().await })] })
    }

    /// Words that point to a file, for a prompt that is too long to type.
    fn by_file(&self, text: &str) -> Result<String> {
        let path = write_prompt_file(&self.launch.folder, text)?;
        Ok(format!("Read the file {} and do what it says.", path.display()))
    }
}

impl Driver for Interactive {
    fn prompt(&mut self, text: String) {
        let text = mention::escaped(&text);
        let by_file = match (text.len() > MAX_TYPED_BYTES).then(|| self.by_file(&text)).transpose() {
            Ok(words) => words,
            Err(error) => {
                return self
                    .shared
                    .reporter
                    .event(AgentEvent::TurnEnded(TurnEnd::Failed(Failure::other(format!("{error:#}")))));
            }
        };
        let typed = by_file.as_deref().unwrap_or(&text);
        self.shared
            .typist
            .borrow_mut()
            .prompt(if text.len() > MAX_PASTED_BYTES { typed } else { &text }, typed);
        self.shared.has_news.notify_one();
    }

    fn interrupt(&mut self) {
        if self.shared.typist.borrow_mut().abandon() {
            self.shared.pty.type_in(self.launch.profile.interrupt.as_deref().unwrap_or("\x03").as_bytes());
        }
        self.shared.reporter.event(AgentEvent::TurnEnded(TurnEnd::Interrupted));
    }

    fn pty(&self) -> Option<Rc<Pty>> {
        Some(self.shared.pty.clone())
    }

    fn saw_keys(&mut self, keys: &[u8]) {
        self.shared.typist.borrow_mut().keys(&String::from_utf8_lossy(keys), Utc::now());
    }

    fn signal(&mut self, signal: Signal, message: Option<String>) {
        if let Some(text) = message {
            self.shared.has_spoken.set(signal == Signal::Idle);
            self.shared.reporter.did(Event::Text { text });
        }
        self.shared.signal(signal);
    }
}

impl Drop for Interactive {
    fn drop(&mut self) {
        self.shared.pty.close();
    }
}
