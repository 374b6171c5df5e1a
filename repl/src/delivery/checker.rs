//! Running checks on commits that are not on the branch yet, each once a tree.

use super::entry::Entry;
use crate::{
    process::{ExecContext, reaper},
    store::Store,
    task::block_on,
    verify::{ProjectOnDisk, run_check, with_its_programs},
    workspace::{
        TrialCheckout,
        worktree::{carry, environment::first_port},
    },
};
use anyhow::{Context, Result, ensure};
use fleetsh_shared::{
    format::delivery::PlacedCheck,
    model::{CheckResult, Exit, Remark, SessionId},
    text::tail,
    verify::{Check, Expect, programs::Kind, project, shell},
};
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

const KEPT_OUTPUT_BYTES: usize = 16_000;
/// Looking for changed files takes several times as long as a small check.
const LOOK_FOR_CHANGES_EVERY: Duration = Duration::from_millis(100);

/// A commit to be checked, the entry whose settings and environment apply, and those whose dependencies it may need.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub commit: &'a str,
    pub entry: &'a Entry,
    pub batch: &'a [&'a Entry],
    pub is_wanted: &'a dyn Fn() -> bool,
}

pub struct Checker {
    store: Store,
    folder: PathBuf,
    owner: SessionId,
    trial: Option<TrialCheckout>,
    /// The commit that the trial checkout is ready for, and how its set-up went.
    prepared: Option<(String, Option<CheckResult>)>,
    is_set_up: bool,
    /// By tree.
    verdicts: HashMap<(String, PlacedCheck), CheckResult>,
    declared: HashMap<(String, String), Vec<Declared>>,
    trees: HashMap<String, String>,
}

/// One of the project's own checks.
#[derive(Debug, Clone)]
pub struct Declared {
    pub placed: PlacedCheck,
    pub standing: Standing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Configured,
    /// A test or a build from the project's manifests.
    Found,
    /// A linter's settings do not say how the project runs it, so this may never have passed.
    Guessed,
}

/// A session of the batch has left the queue, so what was being checked will not land.
#[derive(Debug, thiserror::Error)]
#[error("the check was abandoned")]
pub struct Abandoned;

fn run_while_wanted(command: &str, subject: Subject, context: &ExecContext) -> Result<(Exit, String)> {
    let unwanted = async {
        while (subject.is_wanted)() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let ended = block_on(async {
        tokio::select! {
            ended = run_check(command, subject.entry.timeout(), context) => ended,
            () = unwanted => Err(Abandoned.into()),
        }
    })?;
    if ended.is_err() {
        reaper::wait()?;
    }
    ended.map(|(exit, output)| (exit, subject.entry.secrets.hide(&output).into_owned()))
}

impl Checker {
    /// Its trial checkout is made in `folder` when it is first needed, and has the ports of `owner`.
    pub fn new(store: &Store, folder: &Path, owner: &SessionId) -> Self {
        Self {
            store: store.clone(),
            folder: folder.to_owned(),
            owner: owner.clone(),
            trial: None,
            prepared: None,
            is_set_up: false,
            verdicts: HashMap::new(),
            declared: HashMap::new(),
            trees: HashMap::new(),
        }
    }

    /// The user may have mended something outside the repository.
    pub fn forget_failures(&mut self) {
        self.verdicts.retain(|_, result| result.passed());
        self.declared.clear();
        self.prepared = None;
    }

    /// Trees that are behind the branch's tip are not asked about again.
    pub fn keep_only(&mut self, commit: &str) {
        self.trees.retain(|known, _| known == commit);
        let tree = self.trees.get(commit);
        self.verdicts.retain(|(known, _), _| Some(known) == tree);
        self.declared.retain(|(known, _), _| Some(known) == tree);
    }

    fn tree_of(&mut self, Subject { commit, entry, .. }: Subject) -> Result<String> {
        if !self.trees.contains_key(commit) {
            let tree = entry.submission.worktree.checkout().resolve(&format!("{commit}^{{tree}}"));
            self.trees.insert(commit.to_owned(), tree.context("a commit is gone")?);
        }
        Ok(self.trees[commit].clone())
    }

    fn trial(&mut self, entry: &Entry, commit: &str) -> Result<&mut TrialCheckout> {
        let repository = &entry.submission.worktree.state().repository;
        let trial =
            self.trial.take().map_or_else(|| TrialCheckout::open(&self.folder, repository, commit), Ok)?;
        Ok(self.trial.insert(trial))
    }

    fn context(&self, entry: &Entry, folder: &str) -> Result<ExecContext> {
        let trial = self.trial.as_ref().context("there is no trial checkout")?;
        let context = trial.context(&entry.context.environment, folder, &self.store.state)?;
        let port = first_port(&self.store, &self.owner)?.to_string();
        let home = entry.submission.worktree.state().repository.join(folder);
        Ok(with_its_programs(&context, &home).with([("FLEETSH_PORT", port)]))
    }

    /// Gives the result of the set-up command, if that failed.
    fn set_up(
        &mut self,
        subject @ Subject { commit, entry, batch, .. }: Subject,
    ) -> Result<Option<CheckResult>> {
        let worktrees: Vec<&Path> = batch.iter().rev().map(|it| it.submission.worktree.root()).collect();
        self.trial(entry, commit)?.copy_dependencies(&entry.settings.worktree, &worktrees)?;
        self.is_set_up = true;
        let Some(setup) = &entry.settings.worktree.setup else { return Ok(None) };
        let (exit, output) = run_while_wanted(setup, subject, &self.context(entry, "")?)?;
        Ok((exit != Exit::OK)
            .then(|| Check::new(setup, Expect::Success).result(exit, tail(&output, KEPT_OUTPUT_BYTES))))
    }

    /// Readies `tree` to be committed on `parent`. Gives the trial checkout, and a context at its top.
    pub fn stage(
        &mut self,
        entry: &Entry,
        parent: &str,
        tree: &str,
    ) -> Result<(&TrialCheckout, ExecContext)> {
        self.prepared = None;
        self.trial(entry, parent)?.switch(parent, tree)?;
        if !self.is_set_up {
            // A set-up that fails is found again by the checks.
            self.set_up(Subject { commit: parent, entry, batch: &[entry], is_wanted: &|| true })?;
        }
        let context = self.context(entry, "")?;
        Ok((self.trial(entry, parent)?, context))
    }

    fn prepare(&mut self, subject: Subject) -> Result<Option<CheckResult>> {
        if self.prepared.as_ref().is_none_or(|(commit, _)| commit != subject.commit) {
            self.prepared = None;
            self.trial(subject.entry, subject.commit)?.switch(subject.commit, subject.commit)?;
            self.prepared = Some((subject.commit.to_owned(), self.set_up(subject)?));
        }
        Ok(self.prepared.as_ref().and_then(|(_, failure)| failure.clone()))
    }

    /// The project's own checks in this folder, as that commit declares them, and those of `[checks] land`.
    pub fn project_checks(&mut self, subject: Subject, folder: &str) -> Result<Vec<Declared>> {
        let (entry, key) = (subject.entry, (self.tree_of(subject)?, folder.to_owned()));
        if let Some(checks) = self.declared.get(&key) {
            return Ok(checks.clone());
        }
        self.prepare(subject)?;
        let (context, configured) = (self.context(entry, folder)?, &entry.settings.checks);
        let declared = |command: &String, standing| Declared {
            placed: PlacedCheck {
                folder: folder.to_owned(),
                check: Check::new(entry.secrets.conceal(command), Expect::Success).into(),
            },
            standing,
        };
        let mut checks = Vec::new();
        for (kind, check) in
            project::all_checks(&ProjectOnDisk::new(&context, &entry.context.cwd, &entry.settings))
        {
            checks.push(declared(
                &check.command,
                match kind {
                    _ if configured.of(kind).is_some() => Standing::Configured,
                    Kind::Lint | Kind::Typecheck => Standing::Guessed,
                    Kind::Test | Kind::Build => Standing::Found,
                },
            ));
        }
        checks.extend(configured.land.0.iter().map(|command| declared(command, Standing::Configured)));
        self.declared.insert(key, checks.clone());
        Ok(checks)
    }

    /// `starting` is called if the check has to be run.
    pub fn result(
        &mut self,
        subject: Subject,
        check: &PlacedCheck,
        starting: impl FnOnce() -> Result<()>,
    ) -> Result<CheckResult> {
        let key = (self.tree_of(subject)?, check.clone());
        if let Some(known) = self.verdicts.get(&key) {
            return Ok(known.clone());
        }
        starting()?;
        let result = self.prepare(subject)?.map_or_else(|| self.run(subject, check), Ok)?;
        self.verdicts.insert(key, result.clone());
        Ok(result)
    }

    /// Runs many checks ahead of `result`, as far as they pass. If one changes a file, those since the last look are
    /// left for `result` to run one by one.
    pub fn run_ahead(&mut self, subject: Subject, checks: &[PlacedCheck]) -> Result<()> {
        let tree = self.tree_of(subject)?;
        let is_new = |it: &&PlacedCheck| !self.verdicts.contains_key(&(tree.clone(), (*it).clone()));
        let checks: Vec<&PlacedCheck> = checks.iter().filter(is_new).collect();
        if checks.len() < 2 || self.prepare(subject)?.is_some() {
            return Ok(());
        }
        let (prepared, mut contexts, mut results, mut looked_at) =
            (self.prepared.take(), HashMap::new(), Vec::new(), Instant::now());
        for (number, placed) in (1..).zip(&checks) {
            if !contexts.contains_key(&placed.folder) {
                contexts.insert(&placed.folder, self.context(subject.entry, &placed.folder)?);
            }
            let result = self.run_in(subject, placed, &contexts[&placed.folder])?;
            let is_last = !result.passed() || number == checks.len();
            results.push(((tree.clone(), (*placed).clone()), result));
            if is_last || looked_at.elapsed() > LOOK_FOR_CHANGES_EVERY {
                if self.take_back_changes(subject)? {
                    break;
                }
                self.verdicts.extend(results.drain(..));
                looked_at = Instant::now();
            }
            if is_last {
                break;
            }
        }
        self.prepared = prepared;
        Ok(())
    }

    /// Whether the check passes once these files are as the entry's worktree has them.
    pub fn passes_with(&mut self, subject: Subject, check: &PlacedCheck, paths: &[PathBuf]) -> Result<bool> {
        let is_set_up = self.prepare(subject)?.is_none();
        self.prepared = None;
        let top = self.trial(subject.entry, subject.commit)?.git().top.clone();
        carry(subject.entry.submission.worktree.root(), &top, paths.iter())?;
        Ok(is_set_up && self.run(subject, check)?.passed())
    }

    fn run(&mut self, subject: Subject, placed: &PlacedCheck) -> Result<CheckResult> {
        // A run that is abandoned may leave anything behind.
        let prepared = self.prepared.take();
        let mut result = self.run_in(subject, placed, &self.context(subject.entry, &placed.folder)?)?;
        if self.take_back_changes(subject)?
            && Check::from(placed.check.clone()).expect == Expect::NoChange
            && result.passed()
        {
            result.remark = Some(Remark::ChangedFiles);
        }
        self.prepared = prepared;
        Ok(result)
    }

    /// The next check must see the commit, and not what the last made of it. Gives whether that differed.
    fn take_back_changes(&mut self, Subject { commit, entry, .. }: Subject) -> Result<bool> {
        let trial = self.trial(entry, commit)?;
        let has_changes = trial.has_changes()?;
        has_changes.then(|| trial.switch(commit, commit)).transpose()?;
        Ok(has_changes)
    }

    fn run_in(
        &mut self,
        subject @ Subject { commit, entry, .. }: Subject,
        placed: &PlacedCheck,
        context: &ExecContext,
    ) -> Result<CheckResult> {
        let (check, trial) = (Check::from(placed.check.clone()), self.trial(entry, commit)?);
        ensure!(trial.git().top.is_dir(), "a check has deleted its checkout");
        std::fs::create_dir_all(&context.cwd)?;
        // A check that goes to the user's folder, or to the worktree, would test other code.
        let (state, home) =
            (entry.submission.worktree.state(), context.environment.get("HOME").unwrap_or_default());
        let command = [&state.repository, &state.root].iter().fold(
            entry.secrets.restore(&check.command).into_owned(),
            |command, from| {
                shell::with_folder(
                    &command,
                    "cd ",
                    &from.to_string_lossy(),
                    &trial.git().top.to_string_lossy(),
                    home,
                )
            },
        );
        let mut runs = 0;
        loop {
            let (exit, output) = run_while_wanted(&command, subject, context)?;
            let result = check.result(exit, tail(&output, KEPT_OUTPUT_BYTES));
            runs += 1;
            if !result.passed() || runs >= check.times {
                return Ok(result);
            }
        }
    }
}
