//! The long-lived commands of `/watch`.

use crate::{
    host::mailbox::Mailbox,
    process::{
        self, ExecContext,
        pipe::{Capture, Piped, Tail},
    },
    task::AbortOnDrop,
};
use anyhow::Result;
use fleetsh_shared::{
    model::{Exit, TaskId},
    session::Input,
    text::{plain, tail},
};
use std::{cell::RefCell, collections::HashMap, time::Duration};
use tokio::sync::Notify;

/// A watcher that prints without pause reaches the engine only this often.
const FLUSH_EVERY: Duration = Duration::from_millis(500);
const FLUSH_BYTES: usize = 8000;
/// What a shell exits with when it cannot start a command.
const CANNOT_START: Exit = Exit::Code(127);

pub struct Watchers {
    mailbox: Mailbox,
    running: HashMap<TaskId, AbortOnDrop>,
}

impl Watchers {
    pub fn new(mailbox: Mailbox) -> Self {
        Self { mailbox, running: HashMap::new() }
    }

    pub fn start(&mut self, task: TaskId, command: &str, context: &ExecContext) {
        let piped = Piped::spawn(context, &process::sh(command), None, Capture::Both);
        self.running.insert(task.clone(), AbortOnDrop::spawn(watch(task, piped, self.mailbox.clone())));
    }

    pub fn stop(&mut self, task: &TaskId) {
        self.running.remove(task);
    }
}

async fn watch(task: TaskId, piped: Result<Piped>, mailbox: Mailbox) {
    let (printed, has_printed) = (RefCell::new(Tail::default()), Notify::new());
    let flush = || {
        let text = plain(&tail(&printed.take().text(), FLUSH_BYTES));
        mailbox.input(Input::WatcherPrinted { task: task.clone(), text });
    };
    let collect = |bytes: &[u8]| {
        printed.borrow_mut().push(bytes);
        has_printed.notify_one();
    };
    let flush_often = async {
        loop {
            has_printed.notified().await;
            flush();
            tokio::time::sleep(FLUSH_EVERY).await;
        }
    };
    let exit = tokio::select! {
        exit = async { piped?.stream(collect).await } => exit.unwrap_or(CANNOT_START),
        never = flush_often => never,
    };
    flush();
    mailbox.input(Input::WatcherEnded { task, exit });
}
