//! What waits for its turn: the user's lines, the engine's own follow-ups, and text for the next prompt.

use super::{Action, Context, Work, steering::SteeredLines};
use crate::{
    command::Line,
    format::{WaitingLine, checkpoint as stored},
    model::{Event, Exit, Origin, Refusal},
    text::{head, mention, tail},
};
use std::collections::{BTreeMap, VecDeque};

const MAX_QUEUED: usize = 10_000;
const SHOWN_LINES: usize = 5;
const SHOWN_BYTES: usize = 300;
const MAX_COMMAND_OUTPUT_BYTES: usize = 16_000;

#[derive(Debug, Clone, Default)]
pub struct Inbox {
    /// Lines are numbered from 1. Those after `taken`, up to `accepted`, are waiting.
    accepted: u64,
    taken: u64,
    lines: BTreeMap<u64, String>,
    /// How many lines had been accepted when the last goal was set.
    goal_after: Option<u64>,
    /// They go before the others.
    pub steered: SteeredLines,
    /// Continuations, hooks' turns and drafts, which go before the user's lines.
    followups: VecDeque<Work>,
    piped_input: String,
    command_output: String,
}

fn with_quoted(prompt: &str, quoted: &str) -> String {
    format!("{prompt}\n\n{}", mention::mark(quoted))
}

impl Inbox {
    pub fn queued(&self) -> usize {
        (self.accepted - self.taken) as usize + self.steered.waiting().count()
    }

    pub fn has_work(&self) -> bool {
        self.accepted > self.taken || !self.steered.is_empty() || !self.followups.is_empty()
    }

    pub fn is_on_first_line(&self) -> bool {
        self.taken == 1
    }

    pub fn note_goal(&mut self) {
        self.goal_after = Some(self.accepted);
        self.steered.stop_awaiting_goal();
    }

    pub fn has_queued_since_goal(&self) -> bool {
        self.accepted > self.goal_after.unwrap_or(0).max(self.taken)
    }

    /// Whether what comes next is a line that was sent after the last goal was set.
    pub fn follows_goal(&self) -> bool {
        self.has_work()
            && self.followups.is_empty()
            && self.steered.first().is_none()
            && self.goal_after.is_some_and(|before| before <= self.taken)
    }

    pub fn check_room(&self) -> Result<(), Refusal> {
        if self.queued() < MAX_QUEUED {
            return Ok(());
        }
        Err(Refusal::cannot(format!(
            "{MAX_QUEUED} lines are queued already. Send this one when some have run."
        )))
    }

    pub fn push_line(&mut self, text: String, cx: &mut Context) {
        self.accepted += 1;
        self.lines.insert(self.accepted, text.clone());
        cx.record(Event::Queued { number: self.accepted, text });
    }

    /// Takes the oldest line if `may_start` allows it. A line that the journal has lost is an error.
    pub fn take_line(&mut self, may_start: impl FnOnce(&Work) -> bool) -> Option<Result<Work, String>> {
        if let Some(text) = self.steered.first() {
            let work = Work { action: Action::Prompt(text.to_owned()), origin: Origin::User };
            return may_start(&work).then(|| {
                self.steered.drop_first();
                Ok(work)
            });
        }
        if self.accepted == self.taken {
            return None;
        }
        let Some(text) = self.lines.get(&(self.taken + 1)) else {
            self.taken = self.lines.keys().next().map_or(self.accepted, |next| next - 1);
            return Some(Err("Queued lines could not be read back from the journal.".to_owned()));
        };
        let action = match Line::parse(text) {
            Line::Shell(command) => Action::Shell(command.to_owned()),
            _ => Action::Prompt(text.clone()),
        };
        let work = Work { action, origin: Origin::User };
        may_start(&work).then(|| {
            self.drop_line();
            Ok(work)
        })
    }

    fn drop_line(&mut self) {
        self.taken += 1;
        self.lines.remove(&self.taken);
    }

    pub fn push_followup(&mut self, work: Work) {
        self.followups.push_back(work);
    }

    pub fn push_urgent_followup(&mut self, work: Work) {
        self.followups.push_front(work);
    }

    pub fn take_followup(&mut self, may_start: impl FnMut(&Work) -> bool) -> Option<Work> {
        self.followups.remove(self.followups.iter().position(may_start)?)
    }

    /// Gives whether there were any.
    pub fn cancel_followups(&mut self, cx: &mut Context) -> bool {
        let had_any = !std::mem::take(&mut self.followups).is_empty();
        if had_any {
            cx.notice("The waiting turn was cancelled.");
        }
        had_any
    }

    pub fn push_steered(&mut self, text: String, awaits_goal: bool) {
        self.steered.push(text, self.accepted, awaits_goal);
    }

    /// The last few lines that wait, in the order in which they were typed.
    pub fn latest(&self) -> Vec<WaitingLine> {
        let queued =
            self.lines.iter().rev().take(SHOWN_LINES).rev().map(|(number, text)| (*number, None, &**text));
        let mut lines: Vec<_> = queued
            .chain(self.steered.waiting().map(|(after, text, is_handed)| (after, Some(is_handed), text)))
            .collect();
        lines.sort_by_key(|(place, is_handed, _)| (*place, is_handed.is_some()));
        let shown = lines.iter().skip(lines.len().saturating_sub(SHOWN_LINES));
        shown
            .map(|(_, is_handed, text)| WaitingLine {
                text: head(text, SHOWN_BYTES),
                steers: *is_handed == Some(true),
            })
            .collect()
    }

    pub fn take_back_last(&mut self, cx: &mut Context) -> Result<(), Refusal> {
        let last_steered = self.steered.waiting().next_back().map(|(after, ..)| after);
        match last_steered {
            Some(after) if after >= self.accepted || self.accepted == self.taken => {
                self.steered.take_back_last(cx)
            }
            _ => {
                let text = self
                    .lines
                    .remove(&self.accepted)
                    .ok_or_else(|| Refusal::cannot("No line waits any more."))?;
                self.accepted -= 1;
                self.goal_after = self.goal_after.min(Some(self.accepted));
                cx.record(Event::TakenBack { text });
            }
        }
        Ok(())
    }

    /// Gives whether any waited.
    pub fn take_back_all(&mut self, cx: &mut Context) -> bool {
        let had_any = self.queued() > 0;
        self.steered.take_back_all(cx);
        for text in std::mem::take(&mut self.lines).into_values() {
            cx.record(Event::TakenBack { text });
        }
        self.taken = self.accepted;
        had_any
    }

    pub fn add_piped_input(&mut self, text: &str) {
        self.piped_input += &format!("<piped_input>\n{}\n</piped_input>\n", text.trim_end());
    }

    pub fn add_command_output(&mut self, command: &str, output: &str, exit: Exit) {
        let output = tail(output, MAX_COMMAND_OUTPUT_BYTES / 2);
        let all = format!(
            "{}<user_command>\n$ {command}\n{output}\n({exit})\n</user_command>\n",
            self.command_output
        );
        self.command_output = tail(&all, MAX_COMMAND_OUTPUT_BYTES);
    }

    /// Moves the piped input and the commands' output into a prompt.
    pub fn take_context(&mut self, prompt: &str) -> String {
        // After one of the agent's own slash commands, a command's output would be taken for its argument.
        if self.piped_input.is_empty() && (self.command_output.is_empty() || prompt.starts_with('/')) {
            return prompt.to_owned();
        }
        let text = with_quoted(prompt, &format!("{}{}", self.command_output, self.piped_input));
        self.clear_context();
        text
    }

    /// The piped input stays, since a goal's own command remembers nothing from one turn to the next.
    pub fn with_piped_input(&self, prompt: String) -> String {
        if self.piped_input.is_empty() { prompt } else { with_quoted(&prompt, &self.piped_input) }
    }

    pub fn clear_context(&mut self) {
        self.piped_input.clear();
        self.command_output.clear();
    }

    pub fn to_stored(&self) -> stored::Inbox {
        stored::Inbox {
            accepted: self.accepted,
            taken: self.taken,
            goal_after: self.goal_after,
            followups: self.followups.iter().map(Into::into).collect(),
            piped: self.piped_input.clone(),
            commands: self.command_output.clone(),
            steered: self.steered.to_stored(),
        }
    }

    pub fn from_stored(stored: stored::Inbox, lines: BTreeMap<u64, String>) -> Self {
        Self {
            accepted: stored.accepted,
            taken: stored.taken,
            goal_after: stored.goal_after,
            lines,
            followups: stored.followups.into_iter().map(Into::into).collect(),
            piped_input: stored.piped,
            command_output: stored.commands,
            steered: SteeredLines::from_stored(stored.steered),
        }
    }
}
