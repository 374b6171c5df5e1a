//! Any one-shot program, run in the session's PTY once a turn.

use super::{Driver, Launch, Report};
use crate::{
    process::ExecContext,
    pty::Pty,
    store::{
        SessionDir,
        files::{self, Durability},
    },
    task::AbortOnDrop,
};
use anyhow::{Result, ensure};
use fleetsh_shared::{
    model::{AgentEvent, Event, Exit, Failure, TurnEnd},
    text::mention,
};
use std::{path::PathBuf, rc::Rc};

/// Linux refuses any one argument of 128 KiB or more.
const MAX_ARGUMENT_BYTES: usize = 120 << 10;

pub fn write_prompt_file(folder: &SessionDir, prompt: &str) -> Result<PathBuf> {
    let path = folder.prepare_runtime()?.join("prompt");
    files::replace(&path, mention::escaped(prompt).as_bytes(), Durability::Cached)?;
    Ok(path)
}

/// For a program that nobody watches, and whose pager nobody would quit.
pub fn without_pager(context: &ExecContext) -> ExecContext {
    context.with([("PAGER", "cat"), ("GIT_PAGER", "cat")])
}

pub fn with_prompt_file(context: &ExecContext, folder: &SessionDir, prompt: &str) -> Result<ExecContext> {
    Ok(without_pager(context).with([("FLEETSH_PROMPT_FILE", write_prompt_file(folder, prompt)?)]))
}

pub struct OneShot {
    launch: Launch,
    running: Option<(Rc<Pty>, AbortOnDrop)>,
}

impl OneShot {
    pub fn new(launch: Launch) -> Self {
        Self { launch, running: None }
    }

    fn spawn(&self, prompt: &str) -> Result<Rc<Pty>> {
        let launch = &self.launch;
        // As an argument of its own, a prompt that starts with a dash would be read as a flag.
        let as_text = |word: &String| {
            if word == "{prompt}" && prompt.starts_with('-') {
                format!("Task: {prompt}")
            } else {
                word.replace("{prompt}", prompt)
            }
        };
        let argv: Vec<String> =
            launch.argv().iter().map(as_text).map(|word| word.replace('\0', "")).collect();
        ensure!(
            argv.iter().all(|word| word.len() < MAX_ARGUMENT_BYTES),
            "the prompt is too long for an argument; have the agent read $FLEETSH_PROMPT_FILE"
        );
        Pty::spawn(&with_prompt_file(&launch.context, &launch.folder, prompt)?, &argv, launch.size)
    }

    fn stop(&mut self) {
        if let Some((pty, _)) = self.running.take() {
            pty.close();
        }
    }
}

impl Driver for OneShot {
    fn prompt(&mut self, text: String) {
        let reporter = self.launch.reporter.clone();
        let pty = match self.spawn(&mention::escaped(&text)) {
            Ok(pty) => pty,
            Err(error) => {
                return reporter
                    .event(AgentEvent::TurnEnded(TurnEnd::Failed(Failure::other(format!("{error:#}")))));
            }
        };
        let (running, log) = (pty.clone(), self.launch.log());
        let task = AbortOnDrop::spawn(async move {
            let exit = running.run(log, |bytes| reporter.send(Report::Printed(bytes.to_vec()))).await;
            reporter.did(Event::Output { text: running.screen().all_text() });
            reporter.event(match exit {
                // It may never have read its prompt, so the turn is continued.
                Exit::Signal(_) => AgentEvent::Exited(format!("the agent {exit}")),
                exit => AgentEvent::TurnEnded(TurnEnd::Exited(exit)),
            });
        });
        self.running = Some((pty, task));
    }

    fn interrupt(&mut self) {
        self.stop();
        self.launch.reporter.event(AgentEvent::TurnEnded(TurnEnd::Interrupted));
    }

    fn pty(&self) -> Option<Rc<Pty>> {
        self.running.as_ref().map(|(pty, _)| pty.clone()).filter(|pty| pty.is_running())
    }
}

impl Drop for OneShot {
    fn drop(&mut self) {
        self.stop();
    }
}
