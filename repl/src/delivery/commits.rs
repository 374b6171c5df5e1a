//! Making commits as the user would: with their identity, their signing and their hooks.

use super::{checker::Checker, entry::Entry, message};
use crate::{
    process::{ExecContext, pipe},
    workspace::{
        Git, OWN_EMAIL,
        worktree::{Authorship, OwnCommit, Series, committing_branch},
    },
};
use anyhow::{Context, Result, bail};
use fleetsh_shared::{
    format::delivery::PullState,
    model::{Exit, Span},
    text::{last_lines, one_line, plain, tail},
};
use std::path::Path;

const COMMIT_HOOKS: [&str; 4] = ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];
/// A key may ask for its passphrase, and a remote may be slow.
const TIMEOUT: Span = Span::minutes(10);

/// What a hook printed when it refused a commit.
pub struct Objection(pub String);

/// The user's git, with none of its settings overridden.
pub struct UsersGit(pub ExecContext);

impl UsersGit {
    pub fn output(&self, arguments: &[&str], input: Option<String>, timeout: Span) -> Result<(Exit, String)> {
        let argv: Vec<String> = ["git"].iter().chain(arguments).map(|word| (*word).to_owned()).collect();
        pipe::run(&self.0, &argv, input, timeout)
    }

    pub fn text(&self, arguments: &[&str], input: Option<String>) -> Result<String> {
        match self.output(arguments, input, TIMEOUT)? {
            (Exit::OK, output) => Ok(output.trim_end().to_owned()),
            (exit, output) => bail!("git {} {exit}: {}", arguments[0], last_words(&output)),
        }
    }

    /// The answer to a question that needs no network and runs nothing of the user's.
    fn ask(&self, arguments: &[&str]) -> Option<String> {
        let output = self.0.command(&[&["git"], arguments].concat()).ok()?.output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
    }

    /// In the user's own checkout. A relative `core.hooksPath` often names files that git ignores.
    pub fn hooks_folder(&self) -> Result<String> {
        self.ask(&["rev-parse", "--path-format=absolute", "--git-path", "hooks"])
            .context("git does not say where its hooks are")
    }

    fn has_commit_hooks(&self) -> Result<bool> {
        let folder = self.hooks_folder()?;
        Ok(COMMIT_HOOKS.iter().any(|name| Path::new(&folder).join(name).exists())
            || self.ask(&["config", "--get-regexp", r"^hook\..*\.event$"]).is_some())
    }

    fn signs(&self) -> bool {
        self.ask(&["config", "--bool", "commit.gpgSign"]).as_deref() == Some("true")
    }

    /// It runs no hook, as a rebase runs none.
    pub fn commit_tree(&self, tree: &str, parents: &[&str], message: String) -> Result<String> {
        let mut arguments = vec!["commit-tree", tree];
        arguments.extend(parents.iter().flat_map(|parent| ["-p", parent]));
        arguments.extend(self.signs().then_some("-S"));
        let output = self.text(&arguments, Some(message)).context("The commit cannot be made")?;
        Ok(last_lines(&output, 1).concat())
    }
}

pub fn last_words(output: &str) -> String {
    tail(&one_line(&last_lines(&plain(output), 4).join(" ")), 400)
}

/// Whether the agent's commit can land just as it is.
fn fits(git: &Git, users: &UsersGit, own: &OwnCommit, parent: &str) -> Result<bool> {
    let text = git.text(&["cat-file", "commit", &own.original])?;
    let header = |name: &str| {
        text.lines().take_while(|line| !line.is_empty()).find_map(|line| line.strip_prefix(name))
    };
    Ok(header("tree ") == Some(&own.tree)
        && header("parent ") == Some(parent)
        && header("committer ").is_some_and(|committer| !committer.contains(OWN_EMAIL))
        && (header("gpgsig").is_some() || !users.signs()))
}

/// For the work that leads from one commit or tree to another.
pub fn subject(entry: &Entry, [before, after]: [&str; 2]) -> Result<String> {
    let git = entry.submission.worktree.checkout();
    let recent = git.text(&["log", "-10", "--no-merges", "--format=%s", before, "--"])?;
    let files = git.text(&["diff-tree", "-r", "--name-only", before, after])?;
    let files: Vec<String> = files.lines().map(str::to_owned).collect();
    // A follow-up on a pull request would otherwise repeat the request's own subject.
    let pull = entry.submission.delivered_in(before).and_then(|delivered| delivered.pull.as_ref());
    let is_follow_up = pull.is_some_and(|pull| pull.state == PullState::Open);
    Ok(message::subject(
        if is_follow_up { "" } else { &entry.purpose },
        &files,
        &recent.lines().collect::<Vec<_>>(),
    ))
}

/// Commits the series on `tip`, and gives the last commit. No ref moves.
pub fn commit(
    entry: &Entry,
    series: &Series,
    tip: &str,
    checker: &mut Checker,
) -> Result<Result<String, Objection>> {
    let (git, users) = (
        entry.submission.worktree.checkout(),
        UsersGit(entry.context.in_folder(&entry.submission.worktree.state().repository)),
    );
    let mut parent = tip.to_owned();
    for own in &series.own {
        parent = if fits(&git, &users, own, &parent)? {
            own.original.clone()
        } else {
            let Authorship { variables, message } = Authorship::of(&git, &own.original)?;
            UsersGit(users.0.with(variables)).commit_tree(&own.tree, &[&parent], message)?
        };
    }
    let Some(tree) = &series.rest else { return Ok(Ok(parent)) };
    let message = message::commit(&subject(entry, [&parent, tree])?, &entry.purpose, &entry.session);
    if !users.has_commit_hooks()? {
        return users.commit_tree(tree, &[&parent], message).map(Ok);
    }
    let hooks = format!("core.hooksPath={}", users.hooks_folder()?);
    let (trial, context) = checker.stage(entry, &parent, tree)?;
    let arguments =
        ["-c", &hooks, "-c", "maintenance.auto=false", "commit", "-q", "--cleanup=whitespace", "-F", "-"];
    let branch = committing_branch(&entry.submission.worktree.state().branch);
    match trial.on_branch(&branch, || UsersGit(context).output(&arguments, Some(message), entry.timeout()))? {
        (Exit::OK, _) => trial.git().head().context("the commit is gone").map(Ok),
        // Git exits 128 for troubles of its own, such as an identity or a key that is missing.
        (Exit::Code(1), output) => Ok(Err(Objection(tail(&plain(&output), 16_000)))),
        (exit, output) => bail!("The commit cannot be made: git {exit}: {}", last_words(&output)),
    }
}
