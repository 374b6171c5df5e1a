//! Which checks a stack of entries must pass, and whose fault it is when one fails.

use super::round::{Round, Stacked};
use crate::{
    delivery::{checker::Subject, entry::Entry},
    workspace::worktree::some_of,
};
use anyhow::{Context, Result};
use fleetsh_shared::{
    format::delivery::{Cause, Landing, PlacedCheck, Progress},
    model::CheckResult,
    text::{count, one_line},
    verify::check_name,
};
use std::path::PathBuf;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Goal,
    Project,
    /// The goal of work that landed while this work was under way.
    Earlier,
}

pub struct Required<'a> {
    pub placed: PlacedCheck,
    source: Source,
    /// The first that asks for it, in whose environment it runs.
    entry: &'a Entry,
}

fn entries<'a>(stack: &[Stacked<'a>]) -> Vec<&'a Entry> {
    stack.iter().map(|it| it.entry).collect()
}

impl Round<'_> {
    /// The landings that the entry's work was not made on top of.
    fn concurrent_with(&self, entry: &Entry) -> Result<Vec<Landing>> {
        let (worktree, mut landings) = (&entry.submission.worktree, self.queue.journal()?.landings);
        let range = worktree
            .state()
            .start
            .as_ref()
            .map_or(self.now.tip.clone(), |start| format!("{start}..{}", self.now.tip));
        let unseen = if landings.is_empty() {
            String::new()
        } else {
            self.queue.branch.git.text(&["rev-list", "--ignore-missing", &range, "--"])?
        };
        // A worktree that went back to its agent stands on them by now, but its work began before they landed.
        let is_later =
            |it: &Landing| it.at > worktree.state().ready_at && self.queue.branch.contains(&it.commit);
        landings.retain(|it| {
            it.session != *entry.id()
                && !it.checks.is_empty()
                && (unseen.contains(&it.commit) || is_later(it))
        });
        Ok(landings)
    }

    /// Each once, and those of the entries' own goals first.
    pub(super) fn checks_for<'a>(&mut self, stack: &[Stacked<'a>]) -> Result<Vec<Required<'a>>> {
        let (batch, commit) = (entries(stack), &stack.last().context("the stack is empty")?.commit);
        let mut required: Vec<Required> = Vec::new();
        for source in [Source::Goal, Source::Project, Source::Earlier] {
            for entry in batch.iter().copied() {
                let checks = match source {
                    Source::Goal => entry.own_checks(),
                    Source::Project => {
                        self.checker.project_checks(Subject { commit, entry, batch: &batch })?
                    }
                    Source::Earlier => {
                        self.concurrent_with(entry)?.into_iter().flat_map(|it| it.checks).collect()
                    }
                };
                for placed in checks {
                    if !required.iter().any(|known| known.placed == placed) {
                        required.push(Required { placed, source, entry });
                    }
                }
            }
        }
        Ok(required)
    }

    fn result_on(&mut self, commit: &str, check: &Required, stack: &[Stacked]) -> Result<CheckResult> {
        let name = one_line(check_name(&check.placed.check.command));
        let words = match stack.len() {
            _ if stack.last().is_none_or(|top| top.commit != commit) => {
                format!("landing: {name}, without the work")
            }
            1 => format!("landing: {name}"),
            length => format!("landing with {}: {name}", count(length as u64 - 1, "other")),
        };
        let starting =
            || stack.iter().try_for_each(|it| self.queue.tell(it.ticket, Progress::Working(words.clone())));
        self.checker.result(
            Subject { commit, entry: check.entry, batch: &entries(stack) },
            &check.placed,
            starting,
        )
    }

    pub(super) fn first_failure<'a>(
        &mut self,
        stack: &[Stacked<'a>],
    ) -> Result<Option<(Required<'a>, CheckResult)>> {
        let (commit, now) = (&stack.last().context("the stack is empty")?.commit, self.now);
        for check in self.checks_for(stack)? {
            let result = self.result_on(commit, &check, stack)?;
            // An earlier goal that the branch itself no longer meets binds nobody.
            if !result.passed()
                && (check.source != Source::Earlier || self.result_on(&now.tip, &check, stack)?.passed())
            {
                return Ok(Some((check, result)));
            }
        }
        Ok(None)
    }

    /// The last entry fails on top of the others, which have landed.
    pub(super) fn blame(&mut self, stack: &[Stacked]) -> Result<()> {
        let (Some(culprit), Some((check, result))) = (stack.last(), self.first_failure(stack)?) else {
            return Ok(());
        };
        let Stacked { ticket, entry, parent, commit } = culprit;
        let (name, alone) = (check_name(&result.command), &stack[stack.len() - 1..]);
        let carried: Vec<PathBuf> =
            entry.submission.carried()?.into_iter().map(|change| change.path).collect();
        let subject = Subject { commit, entry, batch: &[entry] };
        if !carried.is_empty() && self.checker.passes_with(subject, &check.placed, &carried)? {
            return self.hold(
                ticket,
                format!("commit {} to land: `{name}` passes only with your changes there", some_of(carried)),
            );
        }
        if check.source == Source::Project
            && self.checker.project_checks(Subject { commit: parent, ..subject })?.contains(&check.placed)
            && !self.result_on(parent, &check, alone)?.passed()
        {
            let branch = &self.queue.branch.name;
            return self.hold(
                ticket,
                format!(
                    "`{name}` {} on {branch}, with or without the work. It lands once that is mended",
                    result.outcome()
                ),
            );
        }
        self.send_back(ticket, Cause::Check(result), parent)
    }
}
