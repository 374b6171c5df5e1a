//! Pushing a session's own work, and opening its pull request.
//!
//! The work is committed on the remote's commits, and never on the user's own, which may be unpublished. Each push
//! goes on top of the request's latest commit, so none is ever forced.

use super::{Forge, poll, remote::Remotes};
use crate::{
    delivery::{
        checker::Checker,
        commits::{self, Objection, UsersGit},
        entry::Entry,
        message,
    },
    process::ExecContext,
    workspace::{
        diff,
        worktree::{Audience, Placement, Worktree, some_of},
    },
};
use anyhow::{Context, Result, bail, ensure};
use chrono::Utc;
use fleetsh_shared::{
    format::delivery::{
        Arrival, Cause, Delivered, Foundation, Order, PullRequest, PullState, Report, Setback,
    },
    goal::receipt::{Receipt, code},
    model::Route,
    text::{fingerprint, head, one_line},
};
use serde_json::{Value, json};

/// GitHub takes 65,536 characters.
const MAX_BODY_BYTES: usize = 60_000;

struct Publisher<'a> {
    forge: Forge,
    entry: Entry,
    order: &'a Order,
    branch: String,
    head_branch: String,
    earlier: Option<PullRequest>,
}

/// The user's name for the branch that the request is for. One that is open keeps its own.
pub fn base_of(worktree: &Worktree, onto: Option<&str>) -> Result<String> {
    let open =
        worktree.delivered()?.filter(|it| it.pull.as_ref().is_some_and(|pull| pull.state == PullState::Open));
    let branch = worktree.target(onto.or(open.as_ref().map(|it| &*it.branch)))?;
    let is_remote =
        branch.tip().is_none() && branch.git.resolve(&format!("refs/remotes/{}", branch.name)).is_some();
    let name = match branch.name.split_once('/') {
        Some((_, name)) if is_remote => name,
        _ => &branch.name,
    };
    if let Some(open) = open.filter(|open| open.branch != name) {
        bail!("Its pull request is for {}. Change the base on GitHub, or close it first", open.branch);
    }
    Ok(name.to_owned())
}

pub fn run(worktree: &Worktree, order: &Order, context: &ExecContext) -> Result<Report> {
    let open = worktree
        .delivered()?
        .and_then(|it| Some((it.clone(), it.pull.filter(|pull| pull.state == PullState::Open)?)));
    let (folder, branch) = (worktree.folder(), base_of(worktree, order.onto.as_deref())?);
    let forge = Forge::of(context, &branch)?;
    // Nothing is pushed that could not be given its request.
    let owner = forge.gh.get("")?["owner"]["login"].as_str().map(str::to_owned);
    if let Some((delivered, own)) = open {
        // It may have ended during the turn, and must then not be opened again.
        let pull = forge.gh.get(&format!("/pulls/{}", own.number))?;
        if pull["state"] == "closed" {
            return poll::close(worktree, &forge, &pull, delivered, own).map(Report::Polled);
        }
    }
    let Some(entry) = Entry::load(folder, &folder.id)? else { return Ok(Report::no_work()) };
    let earlier = worktree
        .delivered()?
        .filter(|delivered| delivered.branch == branch)
        .and_then(|delivered| delivered.pull);
    let head_branch = match &earlier {
        // Its branch has commits that a squash has left out of the base.
        Some(pull) if pull.state == PullState::Merged => {
            format!("{}-{}", worktree.state().branch, pull.number)
        }
        Some(pull) => pull.head_branch.clone(),
        None => worktree.state().branch.clone(),
    };
    let earlier = earlier.filter(|pull| pull.state != PullState::Merged);
    Publisher { forge, entry, order, branch, head_branch, earlier }.publish(owner)
}

impl Publisher<'_> {
    fn publish(&self, owner: Option<String>) -> Result<Report> {
        let (remotes, submission) = (&self.forge.remotes, &self.entry.submission);
        let (base, pushed) = (remotes.fetch_base()?, remotes.fetch(&remotes.push, &self.head_branch)?);
        let tip = self.foundation(pushed.as_deref().unwrap_or(&base))?;
        let setback = |cause| {
            let foundation =
                (cause != Cause::Unfinished).then(|| Foundation { tip: tip.clone(), has_conflicts: false });
            let branch = if pushed.is_some() { &self.head_branch } else { &remotes.base_branch };
            Ok(Report::Setback(Setback { cause, branch: branch.clone(), foundation }))
        };
        let folder = submission.worktree.folder();
        let scratch = tempfile::tempdir_in(folder.store.folder("scratch")?)?;
        let mut checker = Checker::new(&folder.store, scratch.path(), &folder.id);
        let commit = match submission.place_on(&tip, Audience::Public)? {
            Placement::NothingNew if pushed.is_none() => {
                return Ok(Report::Delivered {
                    arrival: Arrival::NoWork,
                    left_out: submission.left_out(&tip),
                });
            }
            Placement::NothingNew => tip.clone(),
            Placement::NeedsUsers(paths) => {
                bail!("The work builds on your own changes to {}. Commit and push them first", some_of(paths))
            }
            Placement::Discloses { sources, found_in } => {
                bail!(
                    "The work has a copy of your own changes to {}, in {}. Push them first, have the agent take them out, or let the file go with `--allow FILE`",
                    some_of(sources),
                    some_of(found_in)
                )
            }
            Placement::Revives(paths) => {
                bail!(
                    "The work brings back what was taken off the branch, in {}. Have the agent take that out, or push it with `--again`",
                    some_of(paths)
                )
            }
            Placement::Obstructed(Cause::Conflict(paths))
                if let Some(path) = self.unpublished_change(&paths, &tip)? =>
            {
                bail!(
                    "The work builds on your commits to {path}, which {} lacks. Push them first",
                    remotes.base.name
                )
            }
            Placement::Obstructed(cause) => return setback(cause),
            Placement::Fits(series) => match commits::commit(&self.entry, &series, &tip, &mut checker)? {
                Ok(commit) => commit,
                Err(Objection(output)) => return setback(Cause::Hook(output)),
            },
        };
        if pushed.as_ref() != Some(&commit) {
            self.push(&commit, &mut checker)?;
        }
        let git = submission.worktree.checkout();
        let fork_point = git.text(&["merge-base", &base, &commit])?;
        let pull = self.open_request(owner, &fork_point, &commit)?;
        let (url, size) = (pull.url.clone(), diff::size_between(&git, &fork_point, &commit)?);
        let delivered = submission.record(&self.branch, [&tip, &commit])?;
        submission.worktree.set_landed(&Delivered { pull: Some(pull), size, ..delivered })?;
        let arrival =
            if pushed == Some(commit) { Arrival::AlreadyPushed { url } } else { Arrival::Pushed { url } };
        Ok(Report::Delivered { arrival, left_out: submission.left_out(&base) })
    }

    /// One of these files that the user has changed in a commit which the worktree has and `tip` lacks. An agent that
    /// mended such a conflict would publish their lines.
    fn unpublished_change(&self, paths: &[String], tip: &str) -> Result<Option<String>> {
        let worktree = &self.entry.submission.worktree;
        let Some(start) = &worktree.state().start else { return Ok(None) };
        let log = [
            "log",
            "-z",
            "--format=",
            "--name-only",
            "--no-renames",
            "--ignore-missing",
            start,
            "--not",
            tip,
            "--remotes",
            "--",
        ];
        let changed = worktree.checkout().text(&log)?;
        Ok(changed.split('\0').find(|path| paths.iter().any(|it| it == path)).map(one_line))
    }

    /// `latest`, with the merge of the base that the agent has mended since.
    fn foundation(&self, latest: &str) -> Result<String> {
        let git = self.entry.submission.worktree.checkout();
        let merge = self.earlier.as_ref().and_then(|pull| pull.unpushed_merge.as_deref());
        match merge.filter(|merge| !git.is_ancestor(merge, latest)) {
            None => Ok(latest.to_owned()),
            Some(merge) if git.is_ancestor(latest, merge) => Ok(merge.to_owned()),
            Some(merge) => {
                let (tree, conflicts) = git.merge_commits(latest, merge)?;
                ensure!(
                    conflicts.is_empty(),
                    "Somebody has pushed to {} meanwhile, and that conflicts in {}",
                    self.head_branch,
                    some_of(conflicts)
                );
                self.forge.remotes.users.commit_tree(
                    &tree,
                    &[latest, merge],
                    format!("Merge {}\n", self.branch),
                )
            }
        }
    }

    /// A hook that runs before a push looks at the files around it, which must be those that are pushed.
    fn push(&self, commit: &str, checker: &mut Checker) -> Result<()> {
        let remotes = &self.forge.remotes;
        let folder = remotes.users.hooks_folder()?;
        let has_hook = std::path::Path::new(&folder).join("pre-push").exists();
        let context =
            if has_hook { checker.stage(&self.entry, commit, commit)?.1 } else { remotes.users.0.clone() };
        let (hooks, refspec) =
            (format!("core.hooksPath={folder}"), format!("{commit}:refs/heads/{}", self.head_branch));
        let push = [
            "-c",
            &hooks,
            "push",
            "-q",
            "--no-follow-tags",
            "--recurse-submodules=no",
            "--",
            &remotes.push.name,
            &refspec,
        ];
        Remotes::run(&UsersGit(context), &push, &format!("Pushing to {}", remotes.push.name)).map(drop)
    }

    fn body(&self) -> String {
        let body = match message::achieved_goal(&self.entry.session) {
            Some(goal) => Receipt::of(goal, Utc::now()).without_output().markdown(),
            None => format!(
                "This work had no goal, so fleetsh has verified nothing of it.\n\n**Task:** {}",
                code(&one_line(&self.entry.purpose))
            ),
        };
        head(&body, MAX_BODY_BYTES)
    }

    /// One that is open already is taken up, so that a call which was cut off opens no second.
    fn open_request(&self, owner: Option<String>, fork_point: &str, commit: &str) -> Result<PullRequest> {
        let (Forge { gh, remotes }, body) = (&self.forge, self.body());
        let of_fork =
            if remotes.push.name == remotes.base.name { None } else { remotes.push.address.as_ref() };
        let owner = of_fork
            .map(|address| address.owner.clone())
            .or(owner)
            .context("GitHub does not say whose repository it is")?;
        let head = format!("{owner}:{}", self.head_branch);
        let mut written = fingerprint(&body);
        let pull: Value = match gh.list(&format!("/pulls?state=open&head={head}"), "")?.into_iter().next() {
            Some(open) => {
                let found = fingerprint(open["body"].as_str().unwrap_or_default());
                match self.earlier.as_ref().map(|pull| pull.body) {
                    Some(own) if own == found && found != written => {
                        gh.send("PATCH", &format!("/pulls/{}", open["number"]), &json!({ "body": body }))?;
                    }
                    own => written = own.unwrap_or(written),
                }
                open
            }
            None => {
                let git = self.entry.submission.worktree.checkout();
                let subjects =
                    git.text(&["log", "--no-merges", "--format=%s", commit, "--not", fork_point, "--"])?;
                let title = match subjects.lines().collect::<Vec<_>>()[..] {
                    [only] => only.to_owned(),
                    _ => commits::subject(&self.entry, [fork_point, commit])?,
                };
                let is_draft = self.order.route == Route::DraftPullRequest;
                gh.send("POST", "/pulls", &json!({ "title": title, "head": head, "base": remotes.base_branch, "body": body, "draft": is_draft }))?
            }
        };
        let (number, url) = pull["number"]
            .as_u64()
            .zip(pull["html_url"].as_str())
            .context("GitHub's answer names no pull request")?;
        let (url, head_branch) = (one_line(url), self.head_branch.clone());
        Ok(PullRequest {
            number,
            url,
            head_branch,
            state: PullState::Open,
            body: written,
            unpushed_merge: None,
        })
    }
}
