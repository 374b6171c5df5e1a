//! Making a worktree. Its branch starts at a commit of the user's, and their uncommitted files stay uncommitted.

use super::{
    Worktree, deletions, dependencies, environment, file_times, history,
    progress::Progress,
    submodules::{self, Version},
};
use crate::{
    process::{ExecContext, sh},
    settings::{self, profile::AGENT_RULES},
    store::{SessionDir, files},
    workspace::{
        Git, disk,
        git::{GitDirs, fields, path_of},
        objects,
        snapshot::{Index, SMALL_FILES},
        tree::{self, Change},
    },
};
use anyhow::{Context, Result, anyhow, ensure};
use chrono::Utc;
use fleetsh_shared::{
    format::{
        WorkRow,
        workspace::{Layer, Source, WorktreeState},
    },
    model::Refusal,
    session::{self, Spec},
    text::{last_version, plain, tail},
};
use std::{
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::Stdio,
};

/// Moves the session into a new worktree. `folder` is the draft of its own, and `context` is in the user's.
pub fn create(
    folder: &SessionDir,
    spec: &mut Spec,
    source: Source,
    settings: &settings::Worktree,
    context: &ExecContext,
) -> Result<()> {
    let git = Git::find(&context.cwd)
        .context("A worktree needs a git repository, and this folder is not in one")?;
    if let Source::Base(base) = &source
        && git.resolve(&format!("{base}^{{commit}}")).is_none()
    {
        return Err(Refusal::usage(format!("--base {base}: this repository has no such commit.")).into());
    }
    let root = folder.store.folder("worktrees")?.canonicalize()?.join(&*spec.id);
    let cwd: PathBuf = root.join(context.cwd.strip_prefix(&git.top)?).components().collect();
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let place = session::Worktree {
        root: text(&root),
        branch: format!("fleetsh/{}", spec.id),
        repository: text(&git.top),
        launched_in: std::mem::replace(&mut spec.cwd, text(&cwd)),
    };
    let state = WorktreeState {
        started_on: branch_of(&git, &source),
        conflicts: Vec::new(),
        repository: git.top,
        root,
        branch: place.branch.clone(),
        source,
        exists: false,
        start: None,
        carried: Layer::default(),
        withheld: Vec::new(),
        merged: Layer::default(),
        ready_at: Utc::now(),
        revision: 0,
    };
    spec.worktree = Some(place);
    let mut worktree = Worktree { folder: folder.clone(), state };
    // It is recorded before it is made, so that what a kill leaves behind can be found.
    files::write_stored(&super::state_file(folder), &worktree.state, files::Durability::Cached)?;
    worktree.build(spec, settings, context).context(if folder.backlog().is_some() {
        "its worktree cannot be made"
    } else {
        "The session's worktree cannot be made (--no-worktree works in your checkout)"
    })
}

/// For a remote's branch, the user's own of that name.
fn branch_of(git: &Git, source: &Source) -> Option<String> {
    let full_name = match source {
        Source::Base(base) => {
            git.text(&["rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", base])
        }
        _ => git.text(&["symbolic-ref", "-q", "HEAD"]),
    };
    let full_name = full_name.ok()?;
    let of_remote = || Some(full_name.strip_prefix("refs/remotes/")?.split_once('/')?.1);
    full_name.strip_prefix("refs/heads/").or_else(of_remote).map(str::to_owned)
}

/// Copies the ignored files of `checkout` that match these pathspecs, and gives their paths.
pub fn copy_ignored(checkout: &Git, root: &Path, wanted: &[String]) -> Result<Vec<PathBuf>> {
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let mut arguments = vec!["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"];
    arguments.extend(wanted.iter().map(String::as_str));
    let (listing, top) = (checkout.bytes(&arguments, &[])?, &checkout.top);
    let paths = fields(&listing).map(path_of).filter(|path| top.join(path).is_file());
    paths
        .map(|path| {
            disk::copy_file(&top.join(path).canonicalize()?, &root.join(path)).map(|()| path.to_owned())
        })
        .collect()
}

/// Makes a worktree that was given up as idle anew, from the user's present files.
pub fn restore(
    worktree: &mut Worktree,
    spec: &Spec,
    settings: &settings::Worktree,
    context: &ExecContext,
) -> Result<()> {
    worktree.delete()?;
    disk::remove_tree(&deletions::log_of(&worktree.folder))?;
    worktree
        .build(spec, settings, context)
        .context("The session's worktree was given up as idle, and cannot be made again")
}

/// Copies files from one checkout to another. Those that the first lacks are deleted.
pub fn carry<'a>(from: &Path, to: &Path, paths: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
    let (present, absent): (Vec<&PathBuf>, Vec<&PathBuf>) =
        paths.partition(|path| disk::has_file(from, path));
    absent.iter().try_for_each(|path| disk::remove_file(to, path))?;
    present.iter().try_for_each(|path| disk::copy_file(&from.join(path), &to.join(path)))
}

impl Worktree {
    /// Gives up a worktree that is unused, so that `restore` makes it from somewhere else.
    pub fn start_over_from(&mut self, source: Source, branch: Option<String>) -> Result<()> {
        self.state.source = source;
        self.state.started_on = branch.or(self.state.started_on.take());
        self.give_up()
    }

    fn build(&mut self, spec: &Spec, settings: &settings::Worktree, context: &ExecContext) -> Result<()> {
        let progress = Progress::start();
        let built = self.check_out(&progress).and_then(|()| {
            files::make_folder(spec.cwd.clone().into())?;
            self.set_up(spec, settings, context, &progress)?;
            self.state.exists = true;
            self.state.ready_at = Utc::now();
            self.save()?;
            self.folder.set_work(&WorkRow { branch: self.state.started_on.clone(), ..WorkRow::default() })
        });
        if built.is_err() {
            // What is left is found again by `gc`, and the first error is the one to tell.
            let _ = self.delete();
        }
        built
    }

    fn check_out(&mut self, progress: &Progress) -> Result<()> {
        progress.stage("Checking out the session's worktree.");
        let (checkout, own) = (self.checkout(), Git::at(&self.state.root));
        let (start, version) = match &self.state.source {
            Source::Base(base) => (
                Some(checkout.resolve(&format!("{base}^{{commit}}")).context("its base is gone")?),
                Version::Recorded,
            ),
            _ => (checkout.head(), Version::Users),
        };
        self.add(start.as_deref())?;
        let dirs = checkout.dirs()?;
        let (filled, carried) = std::thread::scope(|scope| {
            let filled = scope.spawn(|| -> Result<()> {
                if start.is_some() {
                    own.text(&["read-tree", "--reset", "-u", "HEAD"])?;
                    file_times::settle(&own)?;
                }
                Ok(())
            });
            let carried =
                (version == Version::Users).then(|| self.record_uncommitted(&dirs, start.as_deref()));
            (filled.join(), carried.transpose())
        });
        filled.map_err(|_| anyhow!("the checkout stopped"))??;
        let carried = carried?.unwrap_or_default();
        carry(&checkout.top, &own.top, carried.iter().map(|change| &change.path))?;
        progress.stage("Filling in its submodules and dependencies.");
        submodules::fill(&own.top, &checkout.top, version)?;
        dependencies::share(&checkout, &own.top, &dirs.own)?;
        let reflog_length = if carried.is_empty() { 0 } else { history::read_reflog(&own, "HEAD").len() };
        self.state.carried =
            Layer { changes: carried.iter().map(Change::to_stored).collect(), reflog_length };
        self.state.start = start;
        Ok(())
    }

    /// Registers the worktree and its branch, with no files yet.
    fn add(&self, start: Option<&str>) -> Result<()> {
        let _lock = super::lock(&self.folder.store, &self.state.repository)?;
        let (git, root, branch) = (self.checkout(), self.state.root.to_string_lossy(), &self.state.branch);
        let add = ["worktree", "add", "-q", "--no-checkout"];
        if let Some(start) = start {
            // With `-b`, an attempt that has to be repeated would find its own branch in the way.
            // The session's earlier branch is still there if a stale `packed-refs.lock` kept git from deleting it.
            git.text(&["branch", "--force", "--no-track", branch, start])?;
            return git.text(&[&add[..], &[&root, branch]].concat()).map(drop);
        }
        // Before 2.42, git cannot add a worktree to a repository that has no commit.
        let empty = git.commit(&git.text(&["mktree"])?, &[], "Empty")?;
        git.text(&[&add[..], &["--detach", &root, &empty]].concat())?;
        Git::at(&*root).text(&["symbolic-ref", "HEAD", &format!("refs/heads/{branch}")]).map(drop)
    }

    /// The user's changes on `head`, whose contents go into the session's own objects.
    fn record_uncommitted(&self, dirs: &GitDirs, head: Option<&str>) -> Result<Vec<Change>> {
        let store = files::make_folder(objects::store_of(&self.folder.path))?;
        let (git, path) = (
            self.checkout().with_objects(&store, &[&dirs.common.join("objects")]),
            self.folder.path.join("carrying"),
        );
        let index = Index::seeded(&git, &dirs.own, path.clone(), SMALL_FILES)?;
        index.stage()?;
        let changes = tree::read_changes(&index.git, &["diff-index", "--cached", &git.or_empty_tree(head)?])?;
        objects::keep(&git, &store, changes.iter().filter_map(|change| Some(&*change.after.as_ref()?.id)))?;
        disk::remove_tree(&path)?;
        Ok(changes)
    }

    /// Copies the ignored files that the settings name and the agents' own rules, and runs the set-up command.
    fn set_up(
        &mut self,
        spec: &Spec,
        settings: &settings::Worktree,
        context: &ExecContext,
        progress: &Progress,
    ) -> Result<()> {
        let (git, root) = (self.checkout(), self.state.root.clone());
        let folders = [Path::new(""), Path::new(spec.home()).strip_prefix(&git.top).unwrap_or(Path::new(""))];
        let rules = folders.iter().flat_map(|folder| AGENT_RULES.map(|name| folder.join(name)));
        // git refuses a path that goes through a link.
        let is_plain = |path: &PathBuf| {
            git.top.join(path).parent().is_some_and(|folder| !folder.is_symlink())
                && git.top.join(path).exists()
        };
        let rules = rules.filter(is_plain).map(|path| format!(":(literal){}", path.display()));
        let wanted: Vec<String> = settings.copy.iter().cloned().chain(rules).collect();
        self.withhold_ignored(copy_ignored(&git, &root, &wanted)?)?;
        let Some(setup) = &settings.setup else { return Ok(()) };
        progress.stage(format!("Setting the worktree up with `{setup}`."));
        let environment = environment::adapt(context.environment.clone(), &self.folder.store, spec)?;
        let context = ExecContext { cwd: root.clone(), environment }.with([("PWD", root)]);
        let mut command = context.command(&sh(&format!("exec 2>&1\n{setup}")))?;
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
        let mut output = String::new();
        for line in BufReader::new(child.stdout.take().context("it has no pipe")?).split(b'\n') {
            let line = plain(last_version(&String::from_utf8_lossy(&line?)));
            progress.output(&line);
            output = tail(&format!("{output}\n{line}"), 1000);
        }
        ensure!(child.wait()?.success(), "its set-up command failed: {}", output.trim());
        Ok(())
    }
}
