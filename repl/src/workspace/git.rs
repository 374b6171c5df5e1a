//! The `git` program, kept away from the user's index, branch and stash.

use crate::process::ExecContext;
use anyhow::{Context, Result, ensure};
use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Output, Stdio},
};

/// Settings by which a repository could make a change go unseen, or run something.
const SETTINGS: &[&str] = &[
    "core.fsmonitor=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.hooksPath=/dev/null",
    "core.splitIndex=false",
    "core.safecrlf=false",
    "core.untrackedCache=true",
    "core.quotePath=false",
    "commit.gpgSign=false",
];
const AUTHOR: [(&str, &str); 4] = [
    ("GIT_AUTHOR_NAME", "fleetsh"),
    ("GIT_AUTHOR_EMAIL", "fleetsh@localhost"),
    ("GIT_COMMITTER_NAME", "fleetsh"),
    ("GIT_COMMITTER_EMAIL", "fleetsh@localhost"),
];

#[derive(Debug, Clone)]
pub struct Git {
    pub top: PathBuf,
    index: Option<PathBuf>,
}

impl Git {
    pub fn at(top: impl Into<PathBuf>) -> Self {
        Self { top: top.into(), index: None }
    }

    /// The checkout that tracks `folder`, if git is installed and there is one.
    pub fn find(folder: &Path) -> Option<Self> {
        let here = Self::at(folder);
        let top = Self::at(here.text(&["rev-parse", "--show-toplevel"]).ok()?);
        (top.top == folder || here.text(&["check-ignore", "-q", "."]).is_err()).then_some(top)
    }

    pub fn with_index(&self, index: PathBuf) -> Self {
        Self { top: self.top.clone(), index: Some(index) }
    }

    pub fn output(&self, arguments: &[&str], input: &[u8]) -> Result<Output> {
        let mut command = ExecContext::inherited(&self.top).command(&["git"]).context("cannot run git")?;
        command
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
            .arg("--no-replace-objects")
            .args(arguments);
        // Inside a git hook these point at the user's own index.
        for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
            command.env_remove(name);
        }
        command.envs(AUTHOR).envs(self.index.iter().map(|index| ("GIT_INDEX_FILE", index)));
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .context("cannot run git")?;
        let stdin = child.stdin.take().filter(|_| !input.is_empty());
        std::thread::scope(|scope| {
            stdin.map(|mut stdin| scope.spawn(move || stdin.write_all(input)));
            Ok(child.wait_with_output()?)
        })
    }

    pub fn bytes(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let output = self.output(arguments, input)?;
        ensure!(
            output.status.success(),
            "git {} failed: {}",
            arguments[0],
            String::from_utf8_lossy(&output.stderr).trim()
        );
        Ok(output.stdout)
    }

    pub fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments, &[])?).trim_end_matches('\n').to_owned())
    }

    pub fn head(&self) -> Option<String> {
        self.text(&["rev-parse", "--verify", "-q", "HEAD"]).ok()
    }

    /// Starts the private index from the user's, so that unchanged files need not be read.
    pub fn seed_index(&self) -> Result<()> {
        let index = self.index.as_ref().context("there is no private index")?;
        let own = self.top.join(Self::at(&self.top).text(&["rev-parse", "--git-path", "index"])?);
        if let Ok(modified) = own.metadata().and_then(|it| it.modified()) {
            crate::store::files::replace(
                index,
                &std::fs::read(own)?,
                crate::store::files::Durability::Cached,
            )?;
            // Git distrusts entries as new as their index, and a fresh copy would hide that.
            std::fs::File::options().write(true).open(index)?.set_modified(modified)?;
        } else if index.exists() {
            std::fs::remove_file(index)?;
        }
        Ok(())
    }

    /// Brings the private index up to date with every file that is not ignored.
    pub fn stage(&self) -> Result<()> {
        // Only a git that was killed can have left it: this index has one user.
        let _ = self.index.as_ref().map(|index| std::fs::remove_file(index.with_extension("lock")));
        let output = self.output(&["add", "--all", "--ignore-errors", "--no-warn-embedded-repo"], &[])?;
        // 1 means that something could not be added, such as a nested repository with no commit.
        ensure!(
            matches!(output.status.code(), Some(0 | 1)),
            "git add failed: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        );
        Ok(())
    }

    /// The tree of the files as they are now, and a git whose throwaway index holds it.
    pub fn snapshot(&self) -> Result<(String, Self, tempfile::TempDir)> {
        let scratch = tempfile::tempdir()?;
        let git = self.with_index(scratch.path().join("index"));
        git.seed_index()?;
        git.stage()?;
        Ok((git.text(&["write-tree"])?, git, scratch))
    }

    pub fn commit(&self, tree: &str, parent: Option<&str>, message: &str) -> Result<String> {
        self.text(
            &[
                &["commit-tree", "-m", message, tree][..],
                &parent.map_or(Vec::new(), |parent| vec!["-p", parent]),
            ]
            .concat(),
        )
    }

    /// The text of each blob, in order.
    pub fn blobs(&self, ids: &[&str]) -> Result<Vec<String>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let output = self.bytes(&["cat-file", "--batch"], (ids.join("\n") + "\n").as_bytes())?;
        let mut rest = &output[..];
        let next = |id: &&str| {
            let header = rest.split(|byte| *byte == b'\n').next()?;
            let size: usize =
                String::from_utf8_lossy(header).strip_prefix(id)?.rsplit(' ').next()?.parse().ok()?;
            let (blob, after) = rest.get(header.len() + 1..)?.split_at_checked(size)?;
            rest = after.get(1..)?;
            Some(String::from_utf8_lossy(blob).into_owned())
        };
        ids.iter()
            .map(next)
            .collect::<Option<_>>()
            .context("the goal's snapshot is missing from the repository")
    }
}
