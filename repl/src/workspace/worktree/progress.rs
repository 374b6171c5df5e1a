//! Says on stderr what a slow start is waiting for. A quick one says nothing.

use crate::terminal;
use fleetsh_shared::text::{fit, one_line};
use std::{
    io::{IsTerminal, Write, stderr},
    sync::mpsc::{RecvTimeoutError, Sender, channel},
    thread::JoinHandle,
    time::{Duration, Instant},
};

const QUIET_FOR: Duration = Duration::from_millis(700);
const REDRAW_EVERY: Duration = Duration::from_millis(100);

enum Update {
    Stage(String),
    Output(String),
}

pub struct Progress(Option<(Sender<Update>, JoinHandle<()>)>);

impl Progress {
    /// A terminal gets one line that is redrawn and then erased. A log gets a line for each stage.
    pub fn start() -> Self {
        let (sender, updates) = channel();
        let show = move || {
            let (started, is_terminal) = (Instant::now(), stderr().is_terminal());
            let (mut stage, mut output, mut shown) = (String::new(), String::new(), String::new());
            loop {
                match updates.recv_timeout(REDRAW_EVERY) {
                    Ok(Update::Stage(next)) => (stage, output) = (next, String::new()),
                    Ok(Update::Output(line)) => output = line,
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => break,
                }
                let line = if is_terminal {
                    let width = usize::from(terminal::size().cols) - 1;
                    let stage = fit(&one_line(&stage), if output.is_empty() { width } else { width / 2 });
                    let line = format!("{}s {stage} {}", started.elapsed().as_secs(), one_line(&output));
                    format!("\r\x1b[K{}", fit(line.trim_end(), width))
                } else {
                    one_line(&stage) + "\n"
                };
                if started.elapsed() > QUIET_FOR && line != shown {
                    let _ = stderr().write_all(line.as_bytes());
                    shown = line;
                }
            }
            if is_terminal && !shown.is_empty() {
                let _ = stderr().write_all(b"\r\x1b[K");
            }
        };
        Self(Some((sender, std::thread::spawn(show))))
    }

    fn send(&self, update: Update) {
        if let Some((sender, _)) = &self.0 {
            let _ = sender.send(update);
        }
    }

    pub fn stage(&self, stage: impl Into<String>) {
        self.send(Update::Stage(stage.into()));
    }

    pub fn output(&self, line: &str) {
        self.send(Update::Output(line.to_owned()));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}
