//! The branch that a backlog's work is for.

use crate::{
    client::SessionFlags,
    delivery::task,
    store::BacklogDir,
    workspace::{Branch, Git},
};
use anyhow::{Context, Result, ensure};
use fleetsh_shared::{
    format::backlog::Backlog,
    model::{Refusal, Route},
};

fn short(branch: &str) -> &str {
    branch.trim().trim_start_matches("refs/heads/")
}

fn free_name(git: &Git, name: &str) -> Result<String> {
    let words: Vec<&str> =
        name.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect();
    // Git cannot have both a branch and a folder of branches with one name.
    let prefix = if Branch::new(&git.top, "backlog").tip().is_some() { "backlog-" } else { "backlog/" };
    let stem = format!("{prefix}{}", if words.is_empty() { "tasks".to_owned() } else { words.join("-") });
    let listing = git.text(&["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"])?.to_lowercase();
    let is_free = |name: &String| {
        listing.lines().all(|taken| !format!("{taken}/").starts_with(&format!("{}/", name.to_lowercase())))
    };
    std::iter::once(stem.clone())
        .chain((2..).map(|number| format!("{stem}-{number}")))
        .find(is_free)
        .context("no name is free")
}

/// The branch's name, and whether it is made for the backlog.
pub fn choose(git: &Git, name: &str, onto: Option<&str>, flags: &SessionFlags) -> Result<(String, bool)> {
    ensure!(git.head().is_some(), "The repository has no commit to start from. Make a first one");
    if let Some(base) =
        flags.base.as_ref().filter(|base| git.resolve(&format!("{base}^{{commit}}")).is_none())
    {
        return Err(Refusal::usage(format!("--base {base}: this repository has no such commit.")).into());
    }
    let exists = |name: &str| Branch::new(&git.top, name).tip().is_some();
    match onto.map(short) {
        _ if flags.pr => {
            let current = git.text(&["symbolic-ref", "-q", "HEAD"]).ok();
            let base =
                flags.base.as_ref().or(current.as_ref()).map(|base| short(base)).filter(|base| exists(base));
            Ok((
                base.context(
                    "--pr needs a branch of yours as the base. Check one out, or name it with --base",
                )?
                .to_owned(),
                false,
            ))
        }
        Some(onto)
            if onto.starts_with('-')
                || onto == "HEAD"
                || git.text(&["check-ref-format", &format!("refs/heads/{onto}")]).is_err() =>
        {
            Err(Refusal::usage(format!("--onto {onto}: a branch cannot have that name.")).into())
        }
        Some(onto) if exists(onto) && flags.base.is_some() => {
            Err(Refusal::usage(format!("--base says where a new branch starts, and {onto} exists.")).into())
        }
        Some(onto) if !exists(onto) && git.resolve(&format!("refs/remotes/{onto}")).is_some() => {
            Err(Refusal::usage(format!(
                "--onto {onto}: that is a remote's branch. Name one of yours, or use --pr."
            ))
            .into())
        }
        Some(onto) => Ok((onto.to_owned(), !exists(onto))),
        None => Ok((free_name(git, name)?, true)),
    }
}

pub fn check_unchanged(backlog: &Backlog, onto: Option<&str>, flags: &SessionFlags) -> Result<(), Refusal> {
    let lands = backlog.route == Route::Land;
    if (flags.pr && lands) || onto.is_some_and(|onto| !lands || short(onto) != backlog.branch) {
        let route = if lands { "lands on" } else { "opens pull requests into" };
        return Err(Refusal::cannot(format!(
            "This list is backlog {} already, which {route} {}. --name with another name starts it anew.",
            backlog.name, backlog.branch
        )));
    }
    Ok(())
}

/// For a backlog at rest that has new tasks: makes its own branch, or has one that the user has merged catch up, so that
/// they do not start from old files. Gives something that the user should know.
pub fn prepare(folder: &BacklogDir, backlog: &Backlog) -> Result<Option<String>> {
    task::restore_branch(folder, backlog)?;
    let branch = Branch::new(&backlog.repository, &backlog.branch);
    let (git, tip) =
        (&branch.git, branch.tip().with_context(|| format!("The branch {} is gone", branch.name))?);
    // After a squash, merging the branch would add nothing.
    let is_merged = |start: &String| {
        git.is_ancestor(&tip, start)
            || git
                .merge_commits(start, &tip)
                .is_ok_and(|(tree, _)| Some(tree) == git.resolve(&format!("{start}^{{tree}}")))
    };
    let start = git.resolve(&format!("{}^{{commit}}", backlog.flags.base.as_deref().unwrap_or("HEAD")));
    if let Some(start) = start.filter(|start| backlog.owns_branch && is_merged(start)) {
        branch.move_to(&folder.store, &tip, &start, &[], "fleetsh: backlog")?;
    }
    let changed = git.bytes(&["--no-optional-locks", "status", "--porcelain", "-z", "--no-renames"], &[])?;
    let is_list = |path: &[u8]| {
        backlog
            .file
            .as_ref()
            .and_then(|file| file.strip_prefix(&git.top).ok())
            .is_some_and(|file| file.as_os_str().as_encoded_bytes() == path)
    };
    let has_changes =
        changed.split(|byte| *byte == 0).filter_map(|entry| entry.get(3..)).any(|path| !is_list(path));
    Ok(has_changes
        .then(|| "Tasks start from commits, so they do not see your uncommitted changes.".to_owned()))
}
