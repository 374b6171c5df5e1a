//! What an agent may do to its own session's tasks. It can schedule prompts, never commands.

use super::{Phase, Step, ToolCall};
use crate::{
    Refusal,
    agent::Mode,
    command::Line,
    event::Origin,
    request::{Answer, Request, RequestKind},
    schedule::{Cadence, DEFAULT_LIFE, LONGEST_PACE, SHORTEST_PACE, Task, order},
    span::Span,
    text::{head, one_line},
};

impl Step<'_> {
    pub fn tool(&mut self, call: ToolCall) -> Result<String, Refusal> {
        match call {
            ToolCall::ListTasks => Ok(self.list_tasks()),
            ToolCall::CancelTask { id } => self.cancel_task(id.trim()).map(|()| format!("Cancelled {id}.")),
            ToolCall::CreateTask { prompt, every, after } => {
                self.create_task(&prompt, every.as_deref(), after.as_deref())
            }
            ToolCall::NextWakeup { after, reason } => {
                self.next_wakeup(after.as_deref(), &head(&one_line(&reason), 300))
            }
            ToolCall::StartWatcher { command, prompt } => self.propose_watcher(&command, &prompt),
        }
    }

    fn create_task(
        &mut self,
        prompt: &str,
        every: Option<&str>,
        after: Option<&str>,
    ) -> Result<String, Refusal> {
        let Line::Prompt(prompt) = Line::parse(prompt) else {
            return Err(Refusal::usage("The prompt must be plain words, not a command."));
        };
        order::check_line(prompt)?;
        // A task made by a task would never expire, however short each link of the chain.
        let parent = self.running_task().and_then(|id| self.task(&id).map(|task| task.expires));
        let expires = parent.unwrap_or(Some(self.now + DEFAULT_LIFE));
        let (every, after) =
            (every.map(str::parse::<Span>).transpose()?, after.map(str::parse::<Span>).transpose()?);
        let wait = after
            .or(every)
            .ok_or_else(|| Refusal::usage("Give `every` for a loop, or `after` for one run."))?;
        [every, after].into_iter().flatten().try_for_each(order::check_interval)?;
        if expires.is_some_and(|at| self.now + wait >= at) {
            return Err(Refusal::cannot(
                "That is after the task would expire. The user can schedule it with /remind or /schedule.",
            ));
        }
        self.add_task(Task::new(
            prompt,
            every.map_or(Cadence::Once, Cadence::Every),
            Some(self.now + wait),
            expires,
        ))
    }

    fn running_task(&self) -> Option<String> {
        match &self.session.phase {
            Phase::Turn(super::Turn { work: super::Work { origin: Origin::Task(id), .. }, .. }) => {
                Some(id.clone())
            }
            _ => None,
        }
    }

    fn next_wakeup(&mut self, after: Option<&str>, reason: &str) -> Result<String, Refusal> {
        let (now, id) = (self.now, self.running_task().unwrap_or_default());
        let task = self.task(&id).filter(|task| matches!(task.cadence, Cadence::Paced(_)));
        let task = task.ok_or_else(|| Refusal::cannot("This turn is not a run of a self-paced loop."))?;
        let Some(after) = after else {
            self.end_task(&id, &format!("the agent ended it ({reason})"));
            return Ok("The loop has ended.".to_owned());
        };
        let wait = after.parse::<Span>()?.clamp(SHORTEST_PACE, LONGEST_PACE);
        (task.cadence, task.next_at) = (Cadence::Paced(wait), Some(now + wait));
        self.notice(format!("{id} runs again in {wait}: {reason}"));
        Ok(format!("The next run is in {wait}."))
    }

    fn propose_watcher(&mut self, command: &str, prompt: &str) -> Result<String, Refusal> {
        let task = order::new_watcher(command, prompt, self.now)?;
        match self.session.spec.options.mode {
            Some(Mode::BypassPermissions) => return self.add_task(task),
            Some(mode @ (Mode::Plan | Mode::DontAsk)) => {
                return Err(Refusal::cannot(format!("Commands cannot be started in {} mode.", mode.name())));
            }
            _ => {}
        }
        self.session.last_job.0 += 1;
        let request = Request {
            id: format!("watch-{}", self.session.last_job.0),
            kind: RequestKind::Permission,
            title: format!("Watch: {}", head(command, 200)),
            body: command.to_owned(),
            options: Vec::new(),
        };
        self.session.live.proposed.push((request.id.clone(), task));
        self.session.requests.push(request);
        Ok("The user has been asked. The watcher starts if they approve its command.".to_owned())
    }

    /// Whether the request was for a watcher, and so not the agent's own.
    pub(super) fn settle_proposal(&mut self, id: &str, answer: &Answer) -> bool {
        let Some((_, task)) = self.session.live.proposed.extract_if(.., |(request, _)| request == id).next()
        else {
            return false;
        };
        if *answer == Answer::Approve
            && let Err(refusal) = self.add_task(task)
        {
            self.fail(refusal.to_string());
        }
        true
    }
}
