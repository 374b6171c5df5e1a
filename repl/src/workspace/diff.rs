//! What a session has changed, as a patch.

use super::{
    FileChange, Git, Workspace,
    objects::{self, Scratch},
    snapshot::{ALL_FILES, Index, SMALL_FILES, Stores},
    tree::{self, Change, Tree},
    turns::Turns,
    worktree::{Worktree, some_of},
};
use crate::store::SessionDir;
use anyhow::{Context, Result, ensure};
use fleetsh_shared::{
    format::{baseline::Files, delivery::Size},
    text::one_line,
};
use similar::TextDiff;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// For `git apply`, with binary files in full.
    Patch,
    /// For people, with binary files only named.
    Readable,
    Stat,
}

#[derive(Debug, Default)]
pub struct Diff {
    pub bytes: Vec<u8>,
    /// Changed files whose old contents were not kept, each after its A, M or D.
    pub left_out: Vec<String>,
    /// Changed files that somebody else may have written.
    pub doubtful: Vec<PathBuf>,
}

impl Style {
    fn stores(self) -> Stores {
        if self == Self::Patch { ALL_FILES } else { SMALL_FILES }
    }
}

impl Diff {
    pub fn note(&self) -> String {
        let left_out =
            self.left_out.iter().map(|file| format!("Not shown line by line: {}\n", one_line(file)));
        let doubt = (!self.doubtful.is_empty())
            .then(|| format!("May not be this session's work: {}\n", one_line(&some_of(&self.doubtful))));
        left_out.chain(doubt).collect()
    }

    pub fn text(&self) -> String {
        self.note() + &String::from_utf8_lossy(&self.bytes)
    }
}

/// In a worktree, the session's work. Elsewhere, all since the goal's start, or else its turns, or else all since the last commit.
pub fn of(folder: &SessionDir, style: Style) -> Result<Diff> {
    if let Some(worktree) = Worktree::open(folder)? {
        let Some(work) = worktree.work(style.stores())? else {
            let Some(landed) = worktree.delivered()? else { return Ok(Diff::default()) };
            let scratch = Scratch::new(&folder.store, &worktree.state().repository, &folder.path)?;
            return render(&scratch, landed.layer.changes.iter().map(Change::from_stored).collect(), style);
        };
        let further = worktree.since_landing(&work)?.filter(|changes| !changes.is_empty());
        return render(&work.scratch, further.unwrap_or_else(|| work.all()), style);
    }
    let session = folder.load()?;
    let workspace = Workspace::of(folder, &session.spec);
    match workspace.baseline()?.map(|baseline| baseline.files) {
        Some(Files::Git { top, tree }) => {
            let (scratch, changes) = changes_since(folder, top.as_ref(), Some(&tree), style)?;
            render(&scratch, changes, style)
        }
        Some(files @ Files::Plain { .. }) => outside_git(&workspace, &files, style),
        None => {
            ensure!(
                session.goal().is_none_or(|goal| goal.is_open()),
                "The snapshot of this session's goal has expired"
            );
            without_goal(folder, &workspace.cwd, style)
        }
    }
}

fn without_goal(folder: &SessionDir, cwd: &Path, style: Style) -> Result<Diff> {
    let why = match Turns::of(folder, cwd).whole_diff(style)? {
        Ok(diff) => return Ok(diff),
        Err(why) => why,
    };
    let git = Git::find(cwd).with_context(|| {
        format!("There is nothing to compare with: this session is not in a git repository, and {why}")
    })?;
    let (scratch, changes) = changes_since(folder, &git.top, git.head().as_deref(), style)?;
    let doubtful = changes.iter().map(|change| change.path.clone()).collect();
    Ok(Diff { doubtful, ..render(&scratch, changes, style)? })
}

fn changes_since(
    folder: &SessionDir,
    top: &Path,
    since: Option<&str>,
    style: Style,
) -> Result<(Scratch, Vec<Change>)> {
    let scratch = Scratch::new(&folder.store, top, &folder.path)?;
    let before = tree::read(&scratch.git, since)?;
    let now = Index::seeded(&scratch.git, &scratch.dirs.own, scratch.new_path(), style.stores())?
        .snapshot(before.keys())?;
    Ok((scratch, tree::changes(&before, &now.tree)))
}

/// A binary file has no lines, and a renamed one counts once.
pub fn size_between(git: &Git, before: &str, after: &str) -> Result<Size> {
    let listing =
        git.text(&["diff-tree", "-r", "-M", "--numstat", "--no-ext-diff", "--no-textconv", before, after])?;
    let mut size = Size::default();
    for mut numbers in listing.lines().map(|line| line.split('\t').map(|it| it.parse::<u64>().unwrap_or(0))) {
        size.files += 1;
        size.added += numbers.next().unwrap_or(0);
        size.removed += numbers.next().unwrap_or(0);
    }
    Ok(size)
}

pub(super) fn size_of(scratch: &Scratch, changes: Vec<Change>) -> Result<Size> {
    if changes.is_empty() {
        return Ok(Size::default());
    }
    let ([before, after], left_out) = write_sides(scratch, changes)?;
    let size = size_between(&scratch.git, &before, &after)?;
    Ok(Size { files: size.files + u32::try_from(left_out.len())?, ..size })
}

/// Two trees of just the changed files, and the files that are too large to be in them.
fn write_sides(scratch: &Scratch, changes: Vec<Change>) -> Result<([String; 2], Vec<String>)> {
    let blobs = changes.iter().flat_map(Change::blobs).filter(|blob| !tree::is_submodule(blob));
    let missing = objects::missing(&scratch.git, blobs.map(|blob| &*blob.id))?;
    let (mut before, mut after, mut left_out) = (Tree::new(), Tree::new(), Vec::new());
    for change in changes {
        if change.blobs().any(|blob| missing.contains(&blob.id)) {
            left_out.push(format!("{} {} (a large file)", change.letter(), change.path.display()));
        } else {
            tree::set(&mut before, &change.path, change.before.as_ref());
            tree::set(&mut after, &change.path, change.after.as_ref());
        }
    }
    Ok(([scratch.write_tree(&before)?, scratch.write_tree(&after)?], left_out))
}

pub(super) fn render(scratch: &Scratch, changes: Vec<Change>, style: Style) -> Result<Diff> {
    if changes.is_empty() {
        return Ok(Diff::default());
    }
    let format: &[&str] = match style {
        Style::Patch => &["-p", "--binary"],
        Style::Readable => &["-p"],
        Style::Stat => &["--stat"],
    };
    let (trees, left_out) = write_sides(scratch, changes)?;
    let arguments =
        [&["diff-tree", "-r", "-M", "--no-ext-diff", "--no-textconv"], format, &[&trees[0], &trees[1]]]
            .concat();
    Ok(Diff { bytes: scratch.git.bytes(&arguments, &[])?, left_out, doubtful: Vec::new() })
}

/// Only tests, settings and source files have their old text kept.
fn outside_git(workspace: &Workspace, files: &Files, style: Style) -> Result<Diff> {
    let mut diff = Diff::default();
    let is_text = |text: &str| !text.contains(char::REPLACEMENT_CHARACTER);
    for FileChange { letter, path, texts, .. } in workspace.difference(files)?.files {
        let name = |side: &str, absent: char| {
            if letter == absent { "/dev/null".into() } else { format!("{side}/{path}") }
        };
        match texts.filter(|(old, new)| old != new && is_text(old) && is_text(new)) {
            _ if style == Style::Stat => diff.bytes.extend(format!("{letter} {path}\n").bytes()),
            Some((old, new)) => {
                let lines = TextDiff::from_lines(&old, &new);
                diff.bytes.extend(
                    lines.unified_diff().header(&name("a", 'A'), &name("b", 'D')).to_string().bytes(),
                );
            }
            None => diff.left_out.push(format!("{letter} {path}")),
        }
    }
    Ok(diff)
}
