//! The `git` program, kept away from the user's index, branch and stash.

use crate::{process::ExecContext, store::files};
use anyhow::{Context, Result, ensure};
use fleetsh_shared::format::workspace::Name;
use nix::sys::signal::Signal;
use std::{
    ffi::{OsStr, OsString},
    io::Write,
    os::unix::{
        ffi::{OsStrExt, OsStringExt},
        process::ExitStatusExt,
    },
    path::{Path, PathBuf},
    process::{Output, Stdio},
    time::Duration,
};

/// Settings by which a repository could make a change go unseen, or run something.
const SETTINGS: &[&str] = &[
    "core.fsmonitor=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.splitIndex=false",
    "core.safecrlf=false",
    "core.quotePath=false",
    "core.logAllRefUpdates=true",
    "index.sparse=false",
    "commit.gpgSign=false",
    "log.showSignature=false",
    "merge.directoryRenames=false",
    "submodule.recurse=false",
    // As many as there are cores.
    "checkout.workers=0",
];
const NO_HOOKS: &str = "core.hooksPath=/dev/null";
const PAUSES_FOR_NEW_WORKTREE: [Duration; 3] =
    [Duration::from_millis(20), Duration::from_millis(200), Duration::from_secs(1)];
pub const OWN_EMAIL: &str = "fleetsh@localhost";
const AUTHOR: [(&str, &str); 4] = [
    ("GIT_AUTHOR_NAME", "fleetsh"),
    ("GIT_AUTHOR_EMAIL", OWN_EMAIL),
    ("GIT_COMMITTER_NAME", "fleetsh"),
    ("GIT_COMMITTER_EMAIL", OWN_EMAIL),
];
/// Inside a git hook, these point at the user's own checkout.
pub const LOCATING_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

#[derive(Debug, Clone)]
pub struct Git {
    pub top: PathBuf,
    variables: Vec<(&'static str, OsString)>,
    runs_hooks: bool,
}

/// Where a checkout keeps its own index, and what it shares with the repository's other worktrees.
#[derive(Debug, Clone)]
pub struct GitDirs {
    pub own: PathBuf,
    pub common: PathBuf,
}

pub fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub fn name_of(path: &Path) -> Name {
    path.as_os_str().as_bytes().to_vec().into()
}

/// The fields of output that was asked for with `-z`.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

pub fn nul_separated(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| [path.as_ref().as_os_str().as_bytes(), b"\0"].concat()).collect()
}

/// As git reads one of a list of paths, which may itself hold a colon.
fn quoted(path: &Path) -> Vec<u8> {
    let escaped = |byte: &u8| if b"\"\\".contains(byte) { vec![b'\\', *byte] } else { vec![*byte] };
    [vec![b'"'], path.as_os_str().as_bytes().iter().flat_map(escaped).collect(), vec![b'"']].concat()
}

impl Git {
    pub fn at(top: impl Into<PathBuf>) -> Self {
        Self { top: top.into(), variables: Vec::new(), runs_hooks: false }
    }

    /// The checkout that tracks `folder`, if git is installed and there is one.
    pub fn find(folder: &Path) -> Option<Self> {
        let here = Self::at(folder);
        let top = Self::at(here.text(&["rev-parse", "--show-toplevel"]).ok()?);
        (top.top == folder || here.text(&["check-ignore", "-q", "."]).is_err()).then_some(top)
    }

    pub fn with(&self, name: &'static str, value: impl Into<OsString>) -> Self {
        let mut git = self.clone();
        git.variables.push((name, value.into()));
        git
    }

    /// For moving a branch of the user's, which a hook may guard.
    pub fn with_hooks(&self) -> Self {
        Self { runs_hooks: true, ..self.clone() }
    }

    pub fn with_index(&self, index: &Path) -> Self {
        self.with("GIT_INDEX_FILE", index)
    }

    /// Writes objects to `store`, and reads them from there and from `others`.
    pub fn with_objects(&self, store: &Path, others: &[&Path]) -> Self {
        let others: Vec<Vec<u8>> =
            others.iter().filter(|path| path.is_dir()).map(|path| quoted(path)).collect();
        self.with("GIT_OBJECT_DIRECTORY", store)
            .with("GIT_ALTERNATE_OBJECT_DIRECTORIES", OsString::from_vec(others.join(&b':')))
    }

    /// The same index and objects, in another checkout of the repository.
    pub fn in_checkout(&self, top: &Path) -> Self {
        Self { top: top.to_owned(), ..self.clone() }
    }

    /// One that is killed, as when memory runs out, has given no answer, and is asked once more.
    pub fn output(&self, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Output> {
        let is_killed = |output: &Output| output.status.signal() == Some(Signal::SIGKILL as i32);
        let mut output = match self.run(arguments, input)? {
            output if is_killed(&output) => self.run(arguments, input)?,
            output => output,
        };
        // Git gives up on reading a worktree that another git is just making, before it has changed anything.
        let met_new_worktree = |output: &Output| {
            output.status.code() == Some(128)
                && String::from_utf8_lossy(&output.stderr).contains("/commondir")
        };
        for pause in PAUSES_FOR_NEW_WORKTREE {
            if !met_new_worktree(&output) {
                break;
            }
            std::thread::sleep(pause);
            output = self.run(arguments, input)?;
        }
        if met_new_worktree(&output) {
            self.complete_half_made_worktrees()?;
            output = self.run(arguments, input)?;
        }
        ensure!(!is_killed(&output), "git {} was killed twice", arguments[0].as_ref().display());
        Ok(output)
    }

    /// A git that is killed while it adds a worktree can leave `commondir` empty. Every git that reads the
    /// repository's worktrees then fails, the user's too, until the file has what git always writes there.
    fn complete_half_made_worktrees(&self) -> Result<()> {
        let common = self.run(&["rev-parse", "--git-common-dir"], &[])?.stdout;
        let worktrees = self.top.join(path_of(common.trim_ascii_end())).join("worktrees");
        for file in files::paths_in(&worktrees).iter().map(|it| it.join("commondir")) {
            if file.metadata().is_ok_and(|found| found.len() == 0) {
                std::fs::write(file, "../..\n")?;
            }
        }
        Ok(())
    }

    fn run(&self, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Output> {
        let mut command = ExecContext::inherited(&self.top).command(&["git"]).context("cannot run git")?;
        command
            .args(
                SETTINGS
                    .iter()
                    .chain((!self.runs_hooks).then_some(&NO_HOOKS))
                    .flat_map(|setting| ["-c", setting]),
            )
            .arg("--no-replace-objects")
            .args(arguments);
        for name in LOCATING_VARIABLES {
            command.env_remove(name);
        }
        command.envs(AUTHOR).envs(self.variables.iter().cloned());
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .context("cannot run git")?;
        let stdin = child.stdin.take();
        std::thread::scope(|scope| {
            if let Some(mut stdin) = stdin
                && !input.is_empty()
            {
                scope.spawn(move || stdin.write_all(input));
            }
            Ok(child.wait_with_output()?)
        })
    }

    pub fn bytes(&self, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Vec<u8>> {
        let output = self.output(arguments, input)?;
        let (verb, errors) = (arguments[0].as_ref().display(), String::from_utf8_lossy(&output.stderr));
        // Git only lists each file that it could not write.
        let cause = || super::lack_of_room(&self.top).unwrap_or_else(|| errors.trim().to_owned());
        ensure!(output.status.success(), "git {verb} failed: {}", cause());
        Ok(output.stdout)
    }

    pub fn text(&self, arguments: &[impl AsRef<OsStr>]) -> Result<String> {
        self.text_from(arguments, &[])
    }

    pub fn text_from(&self, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments, input)?).trim_end_matches('\n').to_owned())
    }

    pub fn resolve(&self, revision: &str) -> Option<String> {
        self.text(&["rev-parse", "--verify", "-q", "--end-of-options", revision]).ok()
    }

    pub fn head(&self) -> Option<String> {
        self.resolve("HEAD")
    }

    /// A commit is its own ancestor. One that git no longer has is nobody's.
    pub fn is_ancestor(&self, commit: &str, of: &str) -> bool {
        self.text(&["merge-base", "--is-ancestor", commit, of]).is_ok()
    }

    /// The commit as `tip` has it: itself, or what a rebase, an amend or a cherry-pick has made of it.
    pub fn arrival(&self, commit: &str, tip: &str) -> Option<String> {
        if self.is_ancestor(commit, tip) {
            return Some(commit.to_owned());
        }
        let log = |range: &[&str]| {
            let format = "--format=%m%H %at %s|%(trailers:key=Fleetsh-Session,valueonly,separator=%x2C)";
            self.text(&[&["log", format], range, &["--"]].concat()).ok().filter(|lines| !lines.is_empty())
        };
        let since =
            log(&["--cherry-mark", "--right-only", &format!("{commit}...{tip}"), &format!("^{commit}^@")])?;
        let own = log(&["-1", commit])?;
        let stamp = own.split_once(' ').map(|(_, stamp)| stamp).filter(|stamp| !stamp.ends_with('|'));
        let mut commits = since.lines().filter_map(|line| line.split_once(' '));
        commits.find(|(id, its)| id.starts_with('=') || Some(*its) == stamp).map(|(id, _)| id[1..].to_owned())
    }

    pub fn has_arrived(&self, commit: &str, tip: &str) -> bool {
        self.arrival(commit, tip).is_some()
    }

    pub fn config(&self, key: &str) -> Option<String> {
        self.text(&["config", "--get", key]).ok()
    }

    /// The commit, or the empty tree where there is none yet.
    pub fn or_empty_tree(&self, commit: Option<&str>) -> Result<String> {
        commit.map_or_else(
            || self.text(&["hash-object", "-t", "tree", "--stdin"]),
            |commit| Ok(commit.to_owned()),
        )
    }

    pub fn dirs(&self) -> Result<GitDirs> {
        let paths = self.text(&["rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir"])?;
        let (own, common) = paths.split_once('\n').context("git does not say where its folder is")?;
        Ok(GitDirs { own: own.into(), common: common.into() })
    }

    pub fn commit(&self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        let mut arguments = vec!["commit-tree", "-m", message, tree];
        arguments.extend(parents.iter().flat_map(|parent| ["-p", parent]));
        self.text(&arguments)
    }

    /// `tree`, with these paths as `source` has them.
    pub fn tree_with(&self, tree: &str, source: &str, paths: &[PathBuf]) -> Result<String> {
        let folder = tempfile::tempdir()?;
        let git = self.with_index(&folder.path().join("index")).with("GIT_LITERAL_PATHSPECS", "1");
        git.text(&["read-tree", tree])?;
        let reset = ["reset", "-q", "--no-refresh", "--pathspec-from-file=-", "--pathspec-file-nul", source];
        git.bytes(&reset, &nul_separated(paths))?;
        git.text(&["write-tree"])
    }

    /// The merged tree, and the paths that conflict in it. It touches no file.
    pub fn merge_commits(&self, ours: &str, theirs: &str) -> Result<(String, Vec<PathBuf>)> {
        let arguments = [
            "merge-tree",
            "--write-tree",
            "-z",
            "--name-only",
            "--no-messages",
            "--allow-unrelated-histories",
            ours,
            theirs,
        ];
        let output = self.output(&arguments, &[])?;
        let mut parts = fields(&output.stdout);
        let tree = parts.next().with_context(|| {
            format!(
                "git merge-tree failed (it needs git 2.38 or later): {}",
                String::from_utf8_lossy(&output.stderr).trim()
            )
        })?;
        let conflicts: Vec<PathBuf> = parts.map(|path| path_of(path).to_owned()).collect();
        ensure!(
            output.status.success() || !conflicts.is_empty(),
            "git found a conflict that is in no one file"
        );
        Ok((String::from_utf8_lossy(tree).into_owned(), conflicts))
    }
}
