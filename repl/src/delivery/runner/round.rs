//! One round of the queue: commit the entries on the tip, check them, and move the branch as far as they pass.

use super::{Circumstances, claims, verdict::Verdict};
use crate::{
    delivery::{
        checker::{Checker, Subject},
        commits::{self, Objection},
        entry::Entry,
        queue::Queue,
    },
    store::Store,
    workspace::{
        undo,
        worktree::{Audience, Placement, Series, some_of},
    },
};
use anyhow::Result;
use chrono::Utc;
use fleetsh_shared::{
    fleet::landing::longest_passing,
    format::{
        delivery::{Arrival, Cause, Delivered, Foundation, Landing, Progress, Report, Setback, Ticket},
        workspace::LandedSession,
    },
    model::{CheckResult, SessionId},
    text::one_line,
};
use std::{
    collections::{BTreeSet, HashMap},
    path::PathBuf,
    time::Instant,
};

/// The checks of this many earlier landings are remembered, and all of those of a backlog.
const REMEMBERED_LANDINGS: usize = 200;

pub type Waiting<'a> = Vec<(&'a Ticket, &'a Entry)>;

pub struct Round<'a> {
    pub store: &'a Store,
    pub queue: &'a Queue,
    pub checker: &'a mut Checker,
    pub now: &'a Circumstances,
    pub in_the_way: &'a mut BTreeSet<PathBuf>,
    /// When the batch was last told which check is running.
    pub told_at: Option<Instant>,
}

/// An entry whose work has been committed on top of those before it.
pub struct Stacked<'a> {
    pub ticket: &'a Ticket,
    pub entry: &'a Entry,
    pub parent: String,
    pub commit: String,
    pub paths: Vec<PathBuf>,
    untracked: Vec<PathBuf>,
}

enum Stacking {
    Committed(String, Series),
    /// It does not go with the entries before it, which may yet fail.
    Later,
    /// It has been answered, or told what it waits for.
    Settled,
}

impl Round<'_> {
    /// Gives the entries that need another round, or `None` if the circumstances have changed.
    pub fn play<'e>(mut self, waiting: Waiting<'e>) -> Result<Option<Waiting<'e>>> {
        let (mut stack, mut later) = (Vec::<Stacked>::new(), Vec::new());
        for (ticket, entry) in waiting {
            // What it shares with one of these is known only once that has landed.
            let family = entry.submission.worktree.family();
            if family.is_some() && stack.iter().any(|it| it.entry.submission.worktree.family() == family) {
                later.push((ticket, entry));
                continue;
            }
            let parent = stack.last().map_or(&self.now.tip, |top| &top.commit).clone();
            match self.stack(ticket, entry, &parent) {
                Ok(Stacking::Committed(commit, Series { changes, untracked, .. })) => {
                    let paths = changes.into_iter().map(|change| change.path).collect();
                    stack.push(Stacked { ticket, entry, parent, commit, paths, untracked });
                }
                Ok(Stacking::Later) => later.push((ticket, entry)),
                Ok(Stacking::Settled) => {}
                Err(error) => self.answer(ticket, Report::Failed(format!("{error:#}")))?,
            }
            // A conflict has changed who may go next.
            if stack.is_empty() && claims::in_force(self.store, self.queue)? != self.now.claims {
                return Ok(None);
            }
        }
        let mut verdicts = HashMap::new();
        let good = longest_passing(stack.len(), |length| {
            let verdict = self.judge(&stack[..length])?;
            anyhow::Ok(verdicts.entry(length).or_insert(verdict).holds())
        })?;
        if let Some(verdict) = verdicts.remove(&good)
            && !self.land(&stack[..good], &verdict)?
        {
            return Ok(None);
        }
        if let Some(verdict) = verdicts.remove(&(good + 1))
            && self.queue.branch.tip().as_ref() == Some(&stack[good].parent)
        {
            self.blame(&stack[..=good], verdict)?;
        }
        let behind = stack.iter().skip(good + 1).map(|it| (it.ticket, it.entry));
        Ok((good == 0).then(|| behind.chain(later).collect()))
    }

    pub(super) fn answer(&self, ticket: &Ticket, report: Report) -> Result<()> {
        let claimed = match &report {
            Report::Setback(Setback { cause: Cause::Conflict(paths) | Cause::Markers(paths), .. }) => {
                paths.clone()
            }
            _ => Vec::new(),
        };
        claims::set(self.queue, &ticket.session, claimed)?;
        self.queue.answer(ticket, report)
    }

    pub(super) fn send_back(&self, ticket: &Ticket, cause: Cause, tip: &str) -> Result<()> {
        let foundation =
            (cause != Cause::Unfinished).then(|| Foundation { tip: tip.to_owned(), has_conflicts: false });
        self.answer(
            ticket,
            Report::Setback(Setback { cause, branch: self.queue.branch.name.clone(), foundation }),
        )
    }

    fn hold(&self, ticket: &Ticket, why: String) -> Result<()> {
        self.queue.tell(ticket, Progress::NeedsUser { why: one_line(&why), failure: None })
    }

    fn stack(&mut self, ticket: &Ticket, entry: &Entry, parent: &str) -> Result<Stacking> {
        let is_first = parent == self.now.tip;
        let placement = entry.submission.place_on(parent, Audience::Local)?;
        let paths: Vec<String> = match &placement {
            Placement::Fits(series) => {
                series.changes.iter().map(|it| it.path.to_string_lossy().into_owned()).collect()
            }
            Placement::Obstructed(Cause::Conflict(paths)) => paths.clone(),
            _ => Vec::new(),
        };
        if let Some(words) = self.claimed_by_another(ticket, &paths) {
            return self.queue.tell(ticket, Progress::Waiting(words)).map(|()| Stacking::Settled);
        }
        match placement {
            Placement::Fits(series) if let Some(why) = self.in_the_users_way(&series)? => {
                self.hold(ticket, why)?
            }
            Placement::Fits(series) => match commits::commit(entry, &series, parent, self.checker)? {
                Ok(commit) => return Ok(Stacking::Committed(commit, series)),
                Err(Objection(output)) if is_first => self.send_back(ticket, Cause::Hook(output), parent)?,
                Err(_) => return Ok(Stacking::Later),
            },
            _ if !is_first => return Ok(Stacking::Later),
            Placement::NothingNew if let Some(failure) = self.hold_to_own_checks(ticket, entry)? => {
                self.send_back(ticket, Cause::Check(failure), parent)?;
            }
            Placement::NothingNew => {
                let (arrival, left_out) = (self.found_on_branch(entry)?, entry.submission.left_out(parent));
                self.answer(ticket, Report::Delivered { arrival, left_out })?;
            }
            Placement::NeedsUsers(paths) => {
                self.hold(
                    ticket,
                    format!("commit {} to land: the work builds on your changes there", some_of(paths)),
                )?;
            }
            Placement::Discloses { sources, found_in } => {
                let (sources, found_in) = (some_of(sources), some_of(found_in));
                let why = format!(
                    "uncommitted lines of yours, from {sources}, are in {found_in}. Have the agent take those out, or let the file land with `fleetsh land {} --allow FILE`",
                    ticket.session
                );
                self.hold(ticket, why)?;
            }
            Placement::Revives(paths) => {
                let why = format!(
                    "it brings back what was taken off the branch, in {}. Have the agent take that out, or land it with `fleetsh land {} --again`",
                    some_of(paths),
                    ticket.session
                );
                self.hold(ticket, why)?;
            }
            Placement::Obstructed(cause) => self.send_back(ticket, cause, parent)?,
        }
        Ok(Stacking::Settled)
    }

    fn claimed_by_another(&self, ticket: &Ticket, paths: &[String]) -> Option<String> {
        let is_away = |session: &SessionId| !self.now.tickets.iter().any(|other| other.session == *session);
        let has_own_claim = self.now.claims.iter().any(|claim| claim.session == ticket.session);
        let mut claims = self.now.claims.iter().filter(|claim| !has_own_claim && is_away(&claim.session));
        let (claim, path) =
            claims.find_map(|claim| Some((claim, claim.paths.iter().find(|it| paths.contains(it))?)))?;
        Some(one_line(&format!(
            "queued behind {}, which is mending {path}",
            self.store.session(&claim.session).row().name
        )))
    }

    fn in_the_users_way(&mut self, series: &Series) -> Result<Option<String>> {
        if let Some(what) = &self.now.checkouts.busy {
            return Ok(Some(format!("lands after {what}")));
        }
        let edited = self.now.checkouts.overlap(&series.changes, &series.untracked)?.edited;
        self.in_the_way.extend(edited.iter().cloned());
        Ok((!edited.is_empty()).then(|| {
            format!("your changes to {} are in the way. Commit, stash or move them", some_of(edited))
        }))
    }

    /// A backlog's task that brings nothing new counts as landed, so its checks must pass on the branch, and go on passing.
    fn hold_to_own_checks(&mut self, ticket: &Ticket, entry: &Entry) -> Result<Option<CheckResult>> {
        let (checks, queue) = (entry.own_checks(), self.queue);
        if entry.backlog.is_none() || checks.is_empty() {
            return Ok(None);
        }
        let tip =
            Subject { commit: &self.now.tip, entry, batch: &[entry], is_wanted: &|| queue.is_held(ticket) };
        for check in &checks {
            let result = self.checker.result(tip, check, || Ok(()))?;
            if !result.passed() {
                return Ok(Some(result));
            }
        }
        let mut journal = queue.journal()?;
        journal.landings.push(Landing {
            at: Utc::now(),
            session: entry.id().clone(),
            commit: self.now.tip.clone(),
            checks,
            backlog: entry.backlog.clone(),
        });
        queue.set_journal(&journal).map(|()| None)
    }

    /// The branch has the work already: it landed before, or the user brought it there.
    fn found_on_branch(&self, entry: &Entry) -> Result<Arrival> {
        let (submission, branch, tip) = (&entry.submission, &self.queue.branch.name, &self.now.tip);
        let commit = match submission.delivered_in(tip) {
            Some(Delivered { commit, .. }) => {
                self.queue.branch.git.arrival(commit, tip).unwrap_or_else(|| commit.clone())
            }
            None if submission.has_work()? => tip.clone(),
            // Its row may count files that have since been ignored.
            None => return submission.worktree.measure().map(|()| Arrival::NoWork),
        };
        let mut delivered = submission.record(branch, [&commit, &commit])?;
        delivered.size = submission.delivered_in(tip).map_or(delivered.size, |earlier| earlier.size);
        submission.worktree.set_landed(&delivered)?;
        Ok(Arrival::AlreadyThere { branch: branch.clone() })
    }

    /// Gives whether the branch moved. If not, something has changed during the checks.
    fn land(&mut self, stack: &[Stacked], verdict: &Verdict) -> Result<bool> {
        let (branch, mut journal) = (&self.queue.branch, self.queue.journal()?);
        let (Some(first), Some(top)) = (stack.first(), stack.last()) else { return Ok(false) };
        let is_wanted = || stack.iter().all(|it| self.queue.is_held(it.ticket));
        if !is_wanted() {
            return Ok(false);
        }
        let untracked: Vec<PathBuf> = stack.iter().flat_map(|it| it.untracked.clone()).collect();
        let mut sessions = Vec::new();
        for Stacked { entry, parent, commit, .. } in stack {
            let (id, submission) = (entry.id().clone(), &entry.submission);
            journal.landings.push(Landing {
                at: Utc::now(),
                session: id.clone(),
                commit: commit.clone(),
                checks: entry.own_checks(),
                backlog: entry.backlog.clone(),
            });
            let after = submission.record(&branch.name, [parent, commit])?;
            sessions.push(LandedSession { id, before: submission.worktree.delivered()?, after });
        }
        let older = journal.landings.drain(..journal.landings.len().saturating_sub(REMEMBERED_LANDINGS));
        let backlogs: Vec<String> = self.store.backlogs().into_iter().map(|backlog| backlog.id).collect();
        let still_binding: Vec<Landing> =
            older.filter(|it| it.backlog.as_ref().is_some_and(|id| backlogs.contains(id))).collect();
        journal.landings.splice(..0, still_binding);
        self.queue.set_journal(&journal)?;
        if !is_wanted() {
            return Ok(false);
        }
        if let Err(error) = undo::landing::land(
            self.store,
            branch,
            [&first.parent, &top.commit],
            sessions,
            &untracked,
            &first.ticket.command,
        ) {
            let has_changed =
                branch.tip().as_ref() != Some(&self.now.tip) || branch.checkouts()? != self.now.checkouts;
            return if has_changed {
                Ok(false)
            } else {
                Err(error.context(format!("{} cannot be moved", branch.name)))
            };
        }
        for Stacked { ticket, entry, commit, .. } in stack {
            let (checks, waived) = (verdict.passed.clone(), verdict.waived.clone());
            let arrival =
                Arrival::Landed { branch: branch.name.clone(), commit: commit.clone(), checks, waived };
            self.answer(ticket, Report::Delivered { arrival, left_out: entry.submission.left_out(commit) })?;
        }
        self.checker.keep_only(&top.commit);
        Ok(true)
    }
}
