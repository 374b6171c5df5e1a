//! A session's own checkout, and bringing its work back.

use super::Git;
use crate::{
    process::{ExecContext, sh},
    settings,
    store::{Store, files},
};
use anyhow::{Context, Result, bail, ensure};
use fleetsh_shared::{
    session::{Spec, Worktree},
    text::{count, fingerprint, tail},
};
use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    process::Stdio,
};

/// The worktree's files when they were last the same as the user's: at its start, or at a merge.
pub fn base_ref(id: &str) -> String {
    format!("refs/fleetsh/{id}/merged")
}

fn lock(store: &Store, repository: &Path) -> Result<std::fs::File> {
    files::lock(
        &store.folder("locks")?.join(format!("{:x}", fingerprint(repository.as_os_str().as_encoded_bytes()))),
    )
}

/// Moves the session into a new worktree that holds the user's current files.
pub fn create(
    store: &Store,
    spec: &mut Spec,
    settings: &settings::Worktree,
    context: &ExecContext,
) -> Result<()> {
    let git = Git::find(spec.cwd.as_ref())
        .context("A worktree needs a git repository, and this folder is not in one")?;
    let root = store.folder("worktrees")?.canonicalize()?.join(&*spec.id);
    let branch = format!("fleetsh/{}", spec.id);
    {
        let _lock = lock(store, &git.top)?;
        let (tree, head) = (git.snapshot()?.0, git.head());
        let is_clean = git
            .text(&["rev-parse", "-q", "--verify", "HEAD^{tree}"])
            .is_ok_and(|committed| committed == tree);
        let start = match head {
            Some(head) if is_clean => head,
            head => git.commit(&tree, head.as_deref(), "Uncommitted work from the main checkout")?,
        };
        git.text(&["update-ref", &base_ref(&spec.id), &start])?;
        git.text(&["worktree", "add", "-q", "-b", &branch, &root.to_string_lossy(), &start])?;
    }
    let cwd = root.join(Path::new(&spec.cwd).strip_prefix(&git.top)?).components().collect();
    let launched_in =
        std::mem::replace(&mut spec.cwd, files::make_folder(cwd)?.to_string_lossy().into_owned());
    let worktree = Worktree {
        root: root.to_string_lossy().into_owned(),
        branch,
        repository: git.top.to_string_lossy().into_owned(),
        launched_in,
    };
    spec.worktree = Some(worktree);
    set_up(&git, &context.in_folder(root), settings).inspect_err(|_| drop(remove(store, spec)))
}

/// Copies ignored files and runs the set-up command. `context` is in the new worktree.
fn set_up(git: &Git, context: &ExecContext, settings: &settings::Worktree) -> Result<()> {
    let root = &context.cwd;
    if !settings.copy.is_empty() {
        let mut arguments = vec!["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"];
        arguments.extend(settings.copy.iter().map(String::as_str));
        for path in git.text(&arguments)?.split_terminator('\0').filter(|path| git.top.join(path).is_file()) {
            root.join(path).parent().map(std::fs::create_dir_all).transpose()?;
            std::fs::copy(git.top.join(path), root.join(path))
                .with_context(|| format!("cannot copy {path} into the worktree"))?;
        }
    }
    if let Some(setup) = &settings.setup {
        let output = context.command(&sh(&format!("exec 2>&1\n{setup}")))?.stdin(Stdio::null()).output()?;
        ensure!(
            output.status.success(),
            "The worktree's set-up command failed: {}",
            tail(String::from_utf8_lossy(&output.stdout).trim(), 1000)
        );
    }
    Ok(())
}

struct Merge {
    /// The worktree's files, as a commit on its base.
    theirs: String,
    ours: String,
    /// The merged tree, or the paths that conflict.
    result: Result<String, Vec<String>>,
    /// Its index holds `ours`.
    git: Git,
    _scratch: tempfile::TempDir,
}

/// Works the merge out in the object store, and touches no file.
fn plan(id: &str, worktree: &Worktree) -> Result<Merge> {
    let checkout = Git::at(&worktree.repository);
    let base = checkout.text(&["rev-parse", "--verify", &base_ref(id)])?;
    let work = if Path::new(&worktree.root).is_dir() {
        Git::at(&worktree.root).snapshot()?.0
    } else {
        format!("{}^{{tree}}", worktree.branch)
    };
    let theirs = checkout.commit(&work, Some(&base), "A session's work")?;
    let (ours, git, _scratch) = checkout.snapshot()?;
    let output = git.output(
        &[
            "merge-tree",
            "--write-tree",
            "--name-only",
            "--no-messages",
            &git.commit(&ours, Some(&base), "The user's files")?,
            &theirs,
        ],
        &[],
    )?;
    let listing = String::from_utf8_lossy(&output.stdout);
    let mut lines = listing.lines().map(str::to_owned);
    let result = match (output.status.code(), lines.next()) {
        (Some(0), Some(tree)) => Ok(tree),
        (Some(1), Some(_)) => Err(lines.collect()),
        _ => bail!(
            "git merge-tree failed (it needs git 2.38 or later): {}",
            String::from_utf8_lossy(&output.stderr).trim()
        ),
    };
    Ok(Merge { theirs, ours, result, git, _scratch })
}

/// The work arrives as uncommitted changes, beside the user's own. Their index and branch stay as they are.
pub fn merge(store: &Store, spec: &Spec) -> Result<String> {
    let worktree = spec
        .worktree
        .as_ref()
        .context("This session has no worktree: it works in your checkout, so there is nothing to merge")?;
    let _lock = lock(store, worktree.repository.as_ref())?;
    let Merge { theirs, ours, result, git, _scratch } = plan(&spec.id, worktree)?;
    let tree = result.map_err(|paths| {
        anyhow::anyhow!(
            "The work conflicts with your files in {}. Nothing was changed. The work is in {}",
            paths.join(", "),
            worktree.root
        )
    })?;
    let changed = git.text(&["diff-tree", "-r", "-z", "--name-status", &ours, &tree])?;
    let changed: Vec<&str> = changed.split_terminator('\0').collect();
    let changed: &[[&str; 2]] = changed.as_chunks().0;
    if let Some(path) = ignored_file_in_the_way(&git.top, changed) {
        bail!("The work would overwrite your ignored file {}. Nothing was changed", path.display());
    }
    git.text(&["read-tree", "-m", "-u", &ours, &tree])?;
    git.text(&["update-ref", &base_ref(&spec.id), &theirs])?;
    let left: String = inner_repositories(worktree)?
        .iter()
        .map(|path| format!("\nNot merged: {path}, in {}", worktree.root))
        .collect();
    Ok(match changed.len() as u64 {
        0 => format!("There was nothing new to merge.{left}"),
        files => format!("Merged {} into {}, uncommitted.{left}", count(files, "file"), worktree.repository),
    })
}

/// Git overwrites ignored files without asking: at an added path, under it, or where it needs a folder.
fn ignored_file_in_the_way(top: &Path, changed: &[[&str; 2]]) -> Option<PathBuf> {
    let with = |wanted: &'static str| {
        changed.iter().filter(move |[status, _]| *status == wanted).map(|[_, path]| top.join(path))
    };
    let deleted: HashSet<PathBuf> = with("D").collect();
    let is_in_the_way =
        |path: &PathBuf| !deleted.contains(path) && path.symlink_metadata().is_ok_and(|it| !it.is_dir());
    with("A").find_map(|added| {
        let above = added.ancestors().take_while(|path| *path != top).map(Path::to_owned);
        let under = walkdir::WalkDir::new(&added)
            .follow_root_links(false)
            .into_iter()
            .flatten()
            .map(|entry| entry.into_path());
        above.chain(under).find(is_in_the_way)
    })
}

/// Submodules and nested repositories with work of their own, which no snapshot holds.
fn inner_repositories(worktree: &Worktree) -> Result<Vec<String>> {
    if !Path::new(&worktree.root).is_dir() {
        return Ok(Vec::new());
    }
    let (_, git, _scratch) = Git::at(&worktree.root).snapshot()?;
    let (staged, left_out) = (
        git.text(&["ls-files", "-z", "--stage"])?,
        git.text(&["ls-files", "-z", "--others", "--exclude-standard"])?,
    );
    let has_own_work = |path: &&str| {
        let (inner, users) =
            (Git::at(git.top.join(path)), Git::at(Path::new(&worktree.repository).join(path)));
        let is_shared = |commit: String| {
            users.top.join(".git").exists() && users.text(&["cat-file", "-e", &commit]).is_ok()
        };
        let is_clean = inner.text(&["status", "--porcelain"]).is_ok_and(|status| status.is_empty());
        inner.top.join(".git").exists() && !(is_clean && inner.head().is_some_and(is_shared))
    };
    let links = staged
        .split_terminator('\0')
        .filter(|entry| entry.starts_with("160000"))
        .filter_map(|entry| Some(entry.split_once('\t')?.1));
    Ok(links
        .filter(has_own_work)
        .chain(left_out.split_terminator('\0'))
        .map(|path| format!("{path} (a repository of its own)"))
        .collect())
}

/// What removing the worktree would lose.
pub fn unmerged(spec: &Spec) -> Result<Vec<String>> {
    let Some(worktree) = &spec.worktree else { return Ok(Vec::new()) };
    let merge = plan(&spec.id, worktree).context("cannot tell whether its worktree has unmerged work")?;
    let mut lost = match merge.result {
        Ok(tree) => merge
            .git
            .text(&["diff-tree", "-r", "--name-only", &merge.ours, &tree])?
            .lines()
            .map(str::to_owned)
            .collect(),
        Err(conflicts) => conflicts,
    };
    lost.extend(inner_repositories(worktree)?);
    let tip = |git: &Git, name: &str| git.text(&["rev-parse", "-q", "--verify", name]).ok();
    let own = Git::at(&worktree.root);
    let has_left_branch =
        own.top.is_dir() && own.text(&["merge-base", "--is-ancestor", &worktree.branch, "HEAD"]).is_err();
    if has_left_branch && tip(&merge.git, &worktree.branch).is_some() {
        lost.push(format!("the commits on {}", worktree.branch));
    }
    Ok(lost)
}

pub fn remove(store: &Store, spec: &Spec) -> Result<()> {
    let Some(worktree) = &spec.worktree else { return Ok(()) };
    let _lock = lock(store, worktree.repository.as_ref())?;
    let git = Git::at(&worktree.repository);
    if git.text(&["worktree", "remove", "--force", "--force", &worktree.root]).is_err()
        && Path::new(&worktree.root).exists()
    {
        std::fs::remove_dir_all(&worktree.root)?;
    }
    // The user may have deleted these, or have the branch checked out.
    let _ =
        (git.text(&["branch", "-D", &worktree.branch]), git.text(&["update-ref", "-d", &base_ref(&spec.id)]));
    Ok(())
}
