//! A backlog's log, kept true to what git says.

use super::worktree_of;
use crate::{
    store::{BacklogDir, LogReader, SessionDir},
    workspace::Branch,
};
use anyhow::{Context, Result};
use fleetsh_shared::{
    backlog::{Log, Standing},
    format::backlog::{Backlog, Note},
    model::Route,
};
use std::collections::HashSet;

/// Dependents start on the strength of this, so git is asked as well as the session.
pub fn confirm(backlog: &BacklogDir, branch: &str, session: &SessionDir) -> Result<()> {
    let worktree = worktree_of(session)?;
    let landed = worktree.landed()?.filter(|delivered| delivered.branch == branch);
    if landed.is_none() {
        worktree.measure()?;
    }
    let row = session.row();
    if Standing::of_row(&row, branch) != Standing::Arrived {
        return Ok(());
    }
    // A crash may have kept its host from telling the last of it.
    if let Some(total) = row.usage.cost_usd {
        backlog.note(&Note::Spent { session: row.id.clone(), total })?;
    }
    backlog.note(&Note::Landed { session: row.id, commit: landed.map(|delivered| delivered.commit) })
}

/// Those of these commits that `tips` do not have, as they are or rewritten. Each comes with its session's id.
pub fn missing<'a>(
    branch: &Branch,
    tips: &[&str],
    commits: impl Iterator<Item = (&'a str, &'a str)>,
) -> Result<HashSet<&'a str>> {
    let (git, mut commits): (_, Vec<_>) = (&branch.git, commits.collect());
    let lines = commits
        .iter()
        .map(|(_, commit)| format!("{commit}\n"))
        .chain(tips.iter().map(|tip| format!("^{tip}\n")));
    let outside =
        git.text_from(&["rev-list", "--ignore-missing", "--stdin"], lines.collect::<String>().as_bytes())?;
    commits.retain(|(_, commit)| outside.contains(commit));
    let is_rewritten = |id: &str, commit: &str, tip: &&str| {
        let since = format!("{commit}..{tip}");
        git.text(&["rev-list", "-1", "-F", &format!("--grep=Fleetsh-Session: {id}"), &since, "--"])
            .is_ok_and(|found| !found.is_empty())
            || git.has_arrived(commit, tip)
    };
    Ok(commits
        .into_iter()
        .filter(|(id, commit)| !tips.iter().any(|tip| is_rewritten(id, commit, tip)))
        .map(|(id, _)| id)
        .collect())
}

/// Notes the tasks whose work has left the branch, and those whose work is back. Gives whether there were any.
pub fn audit(folder: &BacklogDir, backlog: &Backlog, log: &Log) -> Result<bool> {
    let branch = Branch::new(&backlog.repository, &backlog.branch);
    let Some(tip) =
        (backlog.route == Route::Land && !log.unsettled().is_empty()).then(|| branch.tip()).flatten()
    else {
        return Ok(false);
    };
    let missing = missing(&branch, &[&tip], log.unsettled().iter().map(|(id, commit)| (&**id, &**commit)))?;
    let mut has_news = false;
    for (session, commit) in
        log.unsettled().iter().filter(|(id, _)| log.has_landed(id) == missing.contains(&***id))
    {
        let (is_gone, session) = (log.has_landed(session), session.clone());
        let has_worktree = worktree_of(&folder.store.session(&session)).is_ok_and(|it| it.exists());
        folder.note(&match is_gone {
            // It can be landed again.
            true if has_worktree => Note::Started { session },
            true => Note::Dropped { session },
            false => Note::Landed { session, commit: Some(commit.clone()) },
        })?;
        has_news = true;
    }
    Ok(has_news)
}

/// A backlog's own branch that is deleted while it runs is made again, with all that has landed.
pub fn restore_branch(folder: &BacklogDir, backlog: &Backlog) -> Result<()> {
    let branch = Branch::new(&backlog.repository, &backlog.branch);
    if !backlog.owns_branch || branch.tip().is_some() {
        return Ok(());
    }
    let (git, base, mut log) =
        (&branch.git, backlog.flags.base.as_deref().unwrap_or("HEAD"), LogReader::default());
    let log = log.read(folder)?;
    let mut start =
        git.resolve(&format!("{base}^{{commit}}")).with_context(|| format!("{base} is no commit"))?;
    let landed: String = log
        .unsettled()
        .iter()
        .filter(|(id, _)| log.has_landed(id))
        .map(|(_, commit)| format!("{commit}\n"))
        .collect();
    let latest = git.text_from(
        &["rev-list", "-1", "--topo-order", "--ignore-missing", "--stdin"],
        format!("{landed}^{start}\n").as_bytes(),
    )?;
    if !latest.is_empty() {
        start = latest;
    }
    // Another task may have been first.
    git.text(&["branch", "--no-track", "--", &branch.name, &start])
        .map(drop)
        .or_else(|error| branch.tip().map(drop).ok_or(error))
}
