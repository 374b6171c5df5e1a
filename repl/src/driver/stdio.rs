//! An agent process that speaks JSON, one message a line.

use crate::process::{
    ExecContext, ProcessTree, exit_of,
    pipe::{Tail, drain},
};
use anyhow::{Context, Result};
use fleetsh_shared::{
    format::wire::MAX_MESSAGE_BYTES,
    model::Span,
    text::{head, one_line, tail},
};
use futures_util::StreamExt;
use serde_json::Value;
use std::{cell::RefCell, process::Stdio, rc::Rc, time::Duration};
use tokio::{
    io::AsyncWriteExt,
    process::{Child, ChildStdout},
    sync::mpsc::{UnboundedSender, unbounded_channel},
};
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};

/// An agent that has not answered its first call by now never will.
const START_TIMEOUT: Span = Span::minutes(1);
const MAX_GARBAGE_LINES: usize = 1000;

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn sum(counts: &Value, keys: &[&str]) -> u64 {
    keys.iter().filter_map(|key| counts[key].as_u64()).fold(0, u64::saturating_add)
}

pub struct AgentProcess {
    name: String,
    pub input: UnboundedSender<String>,
    /// Taken by whoever stops the agent, so that this happens at once and not when a task is next polled.
    pub tree: Rc<RefCell<Option<ProcessTree>>>,
    child: Child,
    lines: FramedRead<ChildStdout, AnyDelimiterCodec>,
    stderr: Rc<RefCell<Tail>>,
    garbage: (usize, String),
}

impl AgentProcess {
    pub fn spawn(context: &ExecContext, argv: &[String]) -> Result<Self> {
        let (mut child, tree) = context.spawn(argv, [Stdio::piped(), Stdio::piped(), Stdio::piped()])?;
        let ((mut stdin, stdout), errors) = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .zip(child.stderr.take())
            .context("it has no pipes")?;
        let (input, mut queued) = unbounded_channel::<String>();
        tokio::task::spawn_local(async move {
            while let Some(line) = queued.recv().await
                && stdin.write_all((line + "\n").as_bytes()).await.is_ok()
            {}
        });
        let stderr = Rc::new(RefCell::new(Tail::default()));
        let kept = stderr.clone();
        tokio::task::spawn_local(drain(errors, move |bytes| kept.borrow_mut().push(bytes)));
        let lines = FramedRead::new(
            stdout,
            AnyDelimiterCodec::new_with_max_length(b"\n".to_vec(), Vec::new(), MAX_MESSAGE_BYTES),
        );
        Ok(Self {
            name: argv[0].clone(),
            input,
            tree: Rc::new(RefCell::new(Some(tree))),
            child,
            lines,
            stderr,
            garbage: (0, String::new()),
        })
    }

    /// The next message, or why there will be no more.
    pub async fn next(&mut self) -> Result<Value, String> {
        loop {
            // Without this a flood would queue reports faster than the host takes them.
            tokio::task::yield_now().await;
            let line = tokio::select! {
                biased;
                line = self.lines.next() => line,
                // A child of the agent's may hold the pipe open.
                _ = self.child.wait() => tokio::time::timeout(Duration::from_millis(50), self.lines.next()).await.unwrap_or(None),
            };
            match line {
                Some(Ok(line)) => match serde_json::from_slice::<Value>(&line) {
                    Ok(message) if message.is_object() => {
                        self.garbage.0 = 0;
                        return Ok(message);
                    }
                    _ => self.garbage = (self.garbage.0 + 1, head(&String::from_utf8_lossy(&line), 200)),
                },
                Some(Err(AnyDelimiterCodecError::MaxChunkLengthExceeded)) => {
                    return Err(format!("{} printed a line of more than 16 MiB", self.name));
                }
                _ => return Err(self.describe_exit().await),
            }
            if self.garbage.0 >= MAX_GARBAGE_LINES {
                return Err(format!("{} prints what is not JSON: {}", self.name, one_line(&self.garbage.1)));
            }
        }
    }

    pub fn stderr(&self) -> String {
        self.stderr.borrow().text()
    }

    async fn describe_exit(&mut self) -> String {
        let status = tokio::time::timeout(Duration::from_secs(1), self.child.wait()).await;
        tokio::time::sleep(Duration::from_millis(10)).await;
        let end = status
            .ok()
            .and_then(Result::ok)
            .map_or("closed its output".to_owned(), |status| exit_of(status).to_string());
        let words = tail(&one_line(&format!("{} {}", self.garbage.1, self.stderr.borrow().text())), 400);
        format!("{} {end}{}{words}", self.name, if words.is_empty() { "" } else { ": " })
    }

    pub async fn first(&mut self, timeout: Option<Span>) -> Result<Value, String> {
        let timeout = timeout.unwrap_or(START_TIMEOUT);
        tokio::time::timeout(timeout.duration(), self.next())
            .await
            .unwrap_or_else(|_| Err(self.describe_silence(timeout)))
    }

    fn describe_silence(&self, timeout: Span) -> String {
        let printed = if self.garbage.0 > 0 {
            format!(", and printed what is not JSON: {}", one_line(&self.garbage.1))
        } else {
            String::new()
        };
        format!("{} did not answer within {timeout} of starting{printed}", self.name)
    }
}
