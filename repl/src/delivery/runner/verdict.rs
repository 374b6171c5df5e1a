//! Which checks a stack of entries must pass, and whose fault it is when one fails.

use super::round::{Round, Stacked};
use crate::{
    delivery::{
        checker::{Standing, Subject},
        entry::Entry,
    },
    workspace::worktree::some_of,
};
use anyhow::{Context, Result};
use fleetsh_shared::{
    format::delivery::{Cause, Landing, PlacedCheck, Progress},
    model::CheckResult,
    text::{count, head, last_lines, one_line},
    verify::check_name,
};
use std::{
    collections::HashSet,
    path::PathBuf,
    time::{Duration, Instant},
};

/// Quick checks are not each announced to every session of the batch.
const TELL_EVERY: Duration = Duration::from_millis(300);
/// A landing that is further back than this is no longer asked after.
const SEARCHED_COMMITS: &str = "--max-count=20000";
/// Or each of a backlog's sessions would store the checks of all the others.
const MAX_NAMED_CHECKS: usize = 100;
const QUOTED_BYTES: usize = 120;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Source {
    Goal,
    Project(Standing),
    /// The goal of work that landed while this work was under way, or of an earlier task of its backlog.
    Earlier,
}

struct Required<'a> {
    placed: PlacedCheck,
    source: Source,
    /// The first that asks for it, in whose environment it runs.
    entry: &'a Entry,
}

/// What came of a stack's checks, up to the first that failed.
#[derive(Default)]
pub struct Verdict<'a> {
    pub passed: Vec<String>,
    pub waived: Vec<String>,
    failure: Option<(Required<'a>, CheckResult)>,
}

impl Verdict<'_> {
    pub fn holds(&self) -> bool {
        self.failure.is_none()
    }
}

/// In brackets, or nothing. Make's own line comes after the one with the cause.
fn last_words(result: &CheckResult) -> String {
    match one_line(&last_lines(&result.output, 2).join(" ")) {
        words if words.is_empty() => words,
        words => format!(" ({})", head(&words, QUOTED_BYTES)),
    }
}

impl Round<'_> {
    /// Those whose work is still on the branch, and either was not there for the entry's agent to see from the start,
    /// or is of the same backlog.
    fn binding_landings(&self, stack: &[Stacked]) -> Result<Vec<Landing>> {
        let (git, tip, mut landings) =
            (&self.queue.branch.git, &self.now.tip, self.queue.journal()?.landings);
        landings.retain(|it| !it.checks.is_empty() && stack.iter().all(|own| *own.entry.id() != it.session));
        if landings.is_empty() {
            return Ok(landings);
        }
        let commits = |range: &str| {
            let listing = git.text(&["rev-list", "--ignore-missing", SEARCHED_COMMITS, range, "--"])?;
            anyhow::Ok(listing.lines().map(str::to_owned).collect::<HashSet<_>>())
        };
        let states = || stack.iter().map(|it| it.entry.submission.worktree.state());
        let (on_branch, mut unseen) = (commits(tip)?, HashSet::new());
        for start in states().filter_map(|state| state.start.as_ref()).collect::<HashSet<_>>() {
            unseen.extend(commits(&format!("{start}..{tip}"))?);
        }
        // A worktree that went back to its agent stands on them by now, but its work began before they landed.
        let is_later = |landing: &Landing| states().any(|state| landing.at > state.ready_at);
        let is_sibling = |landing: &Landing| {
            landing.backlog.is_some() && stack.iter().any(|it| it.entry.backlog == landing.backlog)
        };
        landings.retain(|it| {
            unseen.contains(&it.commit)
                || ((is_later(it) || is_sibling(it)) && on_branch.contains(&it.commit))
        });
        Ok(landings)
    }

    /// Each once, and those of the entries' own goals first.
    fn checks_for<'a>(&mut self, stack: &[Stacked<'a>], subject: Subject) -> Result<Vec<Required<'a>>> {
        let mut all = Vec::new();
        for Stacked { entry, .. } in stack {
            all.extend(entry.own_checks().into_iter().map(|placed| Required {
                placed,
                source: Source::Goal,
                entry,
            }));
        }
        for Stacked { entry, paths, .. } in stack {
            let (folder, subject) = (entry.folder(), Subject { entry, ..subject });
            let mut declared = self.checker.project_checks(subject, &folder)?;
            if paths.iter().any(|path| !path.starts_with(&folder)) {
                let of_top = self.checker.project_checks(subject, "")?;
                declared.extend(of_top.into_iter().filter(|it| it.standing != Standing::Configured));
            }
            all.extend(declared.into_iter().map(|it| Required {
                placed: it.placed,
                source: Source::Project(it.standing),
                entry,
            }));
        }
        let entry = stack.first().context("the stack is empty")?.entry;
        let earlier = self.binding_landings(stack)?.into_iter().flat_map(|landing| landing.checks);
        all.extend(earlier.map(|placed| Required { placed, source: Source::Earlier, entry }));
        let mut seen = HashSet::new();
        all.retain(|check| seen.insert(check.placed.clone()));
        Ok(all)
    }

    fn result(&mut self, subject: Subject, check: &Required, stack: &[Stacked]) -> Result<CheckResult> {
        let name = one_line(check_name(&check.placed.check.command));
        let words = match stack.len() {
            _ if stack.last().is_none_or(|top| top.commit != subject.commit) => {
                format!("landing: {name}, without the work")
            }
            1 => format!("landing: {name}"),
            length => format!("landing with {}: {name}", count(length as u64 - 1, "other")),
        };
        let (queue, told_at) = (self.queue, &mut self.told_at);
        let starting = || {
            if check.source == Source::Earlier && told_at.is_some_and(|at| at.elapsed() < TELL_EVERY) {
                return Ok(());
            }
            *told_at = Some(Instant::now());
            stack.iter().try_for_each(|it| queue.tell(it.ticket, Progress::Working(words.clone())))
        };
        self.checker.result(Subject { entry: check.entry, ..subject }, &check.placed, starting)
    }

    /// Runs `act` with the top of the stack as its subject.
    fn on_top<T>(
        &mut self,
        stack: &[Stacked],
        act: impl FnOnce(&mut Self, Subject) -> Result<T>,
    ) -> Result<T> {
        let (top, queue) = (stack.last().context("the stack is empty")?, self.queue);
        let batch: Vec<&Entry> = stack.iter().map(|it| it.entry).collect();
        let is_wanted = || stack.iter().all(|it| queue.is_held(it.ticket));
        act(self, Subject { commit: &top.commit, entry: top.entry, batch: &batch, is_wanted: &is_wanted })
    }

    /// Whether the commit has this check of the project's too, and fails it.
    fn fails_already(&mut self, subject: Subject, check: &Required, stack: &[Stacked]) -> Result<bool> {
        let declared =
            self.checker.project_checks(Subject { entry: check.entry, ..subject }, &check.placed.folder)?;
        Ok(declared.iter().any(|it| it.placed == check.placed)
            && !self.result(subject, check, stack)?.passed())
    }

    pub(super) fn judge<'a>(&mut self, stack: &[Stacked<'a>]) -> Result<Verdict<'a>> {
        self.on_top(stack, |round, subject| {
            let (mut verdict, tip) = (Verdict::default(), Subject { commit: &round.now.tip, ..subject });
            let checks = round.checks_for(stack, subject)?;
            let mut earlier: Vec<PlacedCheck> =
                checks.iter().filter(|it| it.source == Source::Earlier).map(|it| it.placed.clone()).collect();
            for check in checks {
                if check.source == Source::Earlier && earlier.len() > 1 {
                    let words = format!("landing: {} of earlier work", count(earlier.len() as u64, "check"));
                    stack
                        .iter()
                        .try_for_each(|it| round.queue.tell(it.ticket, Progress::Working(words.clone())))?;
                    round.checker.run_ahead(
                        Subject { entry: check.entry, ..subject },
                        &std::mem::take(&mut earlier),
                    )?;
                }
                let result = round.result(subject, &check, stack)?;
                match check.source {
                    Source::Earlier if result.passed() && verdict.passed.len() >= MAX_NAMED_CHECKS => {}
                    _ if result.passed() => verdict.passed.push(result.command),
                    // An earlier goal that the branch itself no longer meets binds nobody.
                    Source::Earlier if !round.result(tip, &check, stack)?.passed() => {}
                    Source::Project(Standing::Guessed) if round.fails_already(tip, &check, stack)? => {
                        verdict.waived.push(result.command);
                    }
                    _ => return Ok(Verdict { failure: Some((check, result)), ..verdict }),
                }
            }
            Ok(verdict)
        })
    }

    /// The last entry fails on top of the others, which have landed.
    pub(super) fn blame(&mut self, stack: &[Stacked], verdict: Verdict) -> Result<()> {
        let (Some(Stacked { ticket, entry, parent, .. }), Some((check, result))) =
            (stack.last(), verdict.failure)
        else {
            return Ok(());
        };
        let (name, alone) = (check_name(&result.command).to_owned(), &stack[stack.len() - 1..]);
        let carried: Vec<PathBuf> =
            entry.submission.carried()?.into_iter().map(|change| change.path).collect();
        self.on_top(alone, |round, subject| {
            let why = if !carried.is_empty() && round.checker.passes_with(subject, &check.placed, &carried)? {
                format!("commit {} to land: `{name}` passes only with your changes there", some_of(carried))
            } else if matches!(check.source, Source::Project(_)) && round.fails_already(Subject { commit: parent, ..subject }, &check, alone)? {
                let branch = &round.queue.branch.name;
                let printed = last_words(&result);
                format!("`{name}` fails on {branch}, with or without the work{printed}. Mend that, or change [checks] in the settings and land again")
            } else {
                return round.send_back(ticket, Cause::Check(result), parent);
            };
            round.queue.tell(ticket, Progress::NeedsUser { why: one_line(&why), failure: Some(result) })
        })
    }
}
