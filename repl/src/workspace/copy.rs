//! A scratch copy of a checkout, in which files can be swapped without touching the user's own.

use super::{
    Git, Workspace, disk,
    git::nul_separated,
    links::{DEPENDENCIES, Linker, is_named, is_python_environment},
    worktree::{environment::redirect, ignored_in},
};
use crate::{process::ExecContext, store::files};
use anyhow::{Context, Result, ensure};
use fleetsh_shared::{
    format::baseline::Files,
    verify::{
        guard::{
            edits::{Action, Edit},
            paths,
        },
        shell,
    },
};
use std::{
    collections::HashSet,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};
use walkdir::WalkDir;

const MAX_BYTES: u64 = 4 << 30;
/// An ignored file or folder that is larger than this is left out. A link would let an old test harm it.
const MAX_IGNORED_BYTES: u64 = 128 << 20;
const MAX_IGNORED_FILES: usize = 5000;
/// Build tools go by times and remember their folders, so what the copy built would pass for the checkout's own.
const BUILD_FOLDERS: &[&str] = &[
    "target", "build", "_build", ".build", "obj", ".gradle", ".next", ".turbo", ".nx", ".tox", ".nox",
    ".cache", ".vite",
];
const BUILD_MARKS: &[&str] = &["CACHEDIR.TAG", "CMakeCache.txt"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Treatment {
    Copy,
    Link,
    /// A folder of links, so that emptying it in the copy removes only those.
    LinkEntries,
    LeaveOut,
}

#[derive(Debug)]
pub struct ScratchCopy {
    workspace: Workspace,
    snapshot: Files,
    source: PathBuf,
    folder: PathBuf,
    top: PathBuf,
}

fn is_small(path: &Path) -> bool {
    let sizes =
        WalkDir::new(path).into_iter().flatten().map(|entry| entry.metadata().map_or(0, |found| found.len()));
    let sizes: Vec<u64> = sizes.take(MAX_IGNORED_FILES + 1).collect();
    sizes.len() <= MAX_IGNORED_FILES && sizes.iter().sum::<u64>() <= MAX_IGNORED_BYTES
}

fn treatment(path: &Path, is_ignored: bool) -> Treatment {
    let is_folder = path.is_dir() && !path.is_symlink();
    if path.ends_with(".git") {
        Treatment::LeaveOut
    } else if is_folder && (path.ends_with("node_modules") || (is_ignored && is_named(path, DEPENDENCIES))) {
        Treatment::LinkEntries
    } else if is_folder && is_python_environment(path) {
        Treatment::Link
    } else if is_folder
        && (paths::is_cache(&path.file_name().unwrap_or_default().to_string_lossy())
            || BUILD_MARKS.iter().any(|mark| path.join(mark).exists())
            || (is_ignored && is_named(path, BUILD_FOLDERS)))
    {
        Treatment::LeaveOut
    } else if !is_ignored || path.is_symlink() || is_small(path) {
        Treatment::Copy
    } else {
        Treatment::LeaveOut
    }
}

impl Workspace {
    pub fn scratch_copy(&self) -> Result<ScratchCopy> {
        let snapshot = self.required_baseline()?.files;
        let source = if let Files::Git { top, .. } = &snapshot { top.clone() } else { self.cwd.clone() };
        // What is there was left by a host that was killed.
        let _ = disk::remove_tree(&self.copies());
        let folder =
            tempfile::Builder::new().prefix("copy").tempdir_in(files::make_folder(self.copies())?)?.keep();
        let top = folder.join(source.file_name().unwrap_or("project".as_ref()));
        let copy = ScratchCopy { workspace: self.clone(), snapshot, source, folder, top };
        copy.fill()?;
        Ok(copy)
    }
}

impl ScratchCopy {
    fn fill(&self) -> Result<()> {
        let checkout = matches!(self.snapshot, Files::Git { .. }).then(|| Git::at(&self.source));
        let ignored: HashSet<PathBuf> =
            checkout.iter().map(ignored_in).collect::<Result<Vec<_>>>()?.concat().into_iter().collect();
        let (mut entries, mut bytes) = (WalkDir::new(&self.source).into_iter(), 0);
        let linker = Linker { source: &self.source, top: &self.top };
        while let Some(entry) = entries.next() {
            // A check that needs what cannot be read fails in the checkout too.
            let Ok(entry) = entry else { continue };
            let (from, name) = (entry.path(), entry.path().strip_prefix(&self.source)?);
            let (to, kind) = (self.top.join(name), entry.file_type());
            let how = match entry.depth() {
                0 => Treatment::Copy,
                _ if from == self.workspace.state => Treatment::LeaveOut,
                _ => treatment(from, ignored.contains(name)),
            };
            if how != Treatment::Copy && kind.is_dir() {
                entries.skip_current_dir();
            }
            match how {
                Treatment::LeaveOut => {}
                Treatment::Link => symlink(from, to)?,
                Treatment::LinkEntries => linker.link_entries(from, &to)?,
                Treatment::Copy if kind.is_dir() => fs::create_dir_all(to)?,
                Treatment::Copy if kind.is_symlink() => linker.copy_link(from, &to)?,
                Treatment::Copy if kind.is_file() && fs::File::open(from).is_ok() => {
                    bytes += entry.metadata()?.len();
                    ensure!(bytes <= MAX_BYTES, "the project is larger than 4 GiB");
                    reflink_copy::reflink_or_copy(from, &to)
                        .with_context(|| format!("cannot copy {}", from.display()))?;
                    fs::set_permissions(&to, entry.metadata()?.permissions())?;
                    fs::File::open(to)?.set_modified(entry.metadata()?.modified()?)?;
                }
                Treatment::Copy => {}
            }
        }
        checkout.map_or(Ok(()), |checkout| self.add_repository(&checkout))
    }

    /// One of its own, with the same history, since checks often ask git for a version or a list of files.
    fn add_repository(&self, checkout: &Git) -> Result<()> {
        let (git, dirs) = (Git::at(&self.top), checkout.dirs()?);
        let format = checkout.text(&["rev-parse", "--show-object-format"])?;
        git.text(&["init", "-q", "--template=", &format!("--object-format={format}")])?;
        fs::write(
            self.top.join(".git/objects/info/alternates"),
            dirs.common.join("objects").as_os_str().as_encoded_bytes(),
        )?;
        if let Some(head) = checkout.head() {
            git.text(&["update-ref", "HEAD", &head])?;
            git.text(&["read-tree", "HEAD"])?;
        }
        Ok(())
    }

    /// The same place and environment as `context`, but in the copy.
    pub fn context(&self, context: &ExecContext) -> Result<ExecContext> {
        let environment = redirect(&context.environment, &self.source, &self.top, &self.workspace.state)?
            .with("CARGO_TARGET_DIR", self.top.join("target"))
            .without("CARGO_BUILD_BUILD_DIR")
            // uv would otherwise install the copy into the environment that it shares with the checkout.
            .with("UV_NO_SYNC", "1");
        Ok(ExecContext { cwd: self.top.join(self.workspace.cwd.strip_prefix(&self.source)?), environment })
    }

    /// A command that names the checkout names the copy instead.
    pub fn command(&self, command: &str, context: &ExecContext) -> String {
        let home = context.environment.get("HOME").unwrap_or_default();
        shell::with_folder(command, "", &self.source.to_string_lossy(), &self.top.to_string_lossy(), home)
    }

    /// Removes the file, and any link or file where one of its folders should be.
    fn clear(&self, path: &str) -> Result<PathBuf> {
        for folder in Path::new(path)
            .ancestors()
            .skip(1)
            .collect::<Vec<_>>()
            .into_iter()
            .rev()
            .map(|it| self.top.join(it))
        {
            if folder.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
                fs::remove_file(folder)?;
            }
        }
        disk::remove_tree(&self.top.join(path))?;
        Ok(self.top.join(path))
    }

    fn restore(&self, paths: &[&String]) -> Result<()> {
        match &self.snapshot {
            _ if paths.is_empty() => Ok(()),
            Files::Git { top, tree } => {
                let git = self.workspace.git(top)?.0.with_index(&self.folder.join(".index"));
                git.text(&["read-tree", tree])?;
                let prefix = format!("--prefix={}/", self.top.display());
                git.bytes(&["checkout-index", "-f", "-z", &prefix, "--stdin"], &nul_separated(paths))
                    .map(drop)
            }
            Files::Plain { manifest, texts } => paths.iter().try_for_each(|path| {
                let kept = manifest.get(*path).map(|entry| self.workspace.originals().join(&entry.digest));
                match (kept.filter(|kept| disk::is_present(kept)), texts.get(*path)) {
                    (Some(kept), _) => disk::copy_file(&kept, &self.top.join(path)),
                    (_, text) => write(
                        &self.top.join(path),
                        text.with_context(|| format!("the old {path} was not kept"))?,
                    ),
                }
            }),
        }
    }

    pub fn apply(&self, edits: &[Edit]) -> Result<()> {
        for edit in edits {
            let file = self.clear(&edit.path)?;
            if let Action::Write(text) = &edit.action {
                write(&file, text)?;
                if let Ok(found) = self.source.join(&edit.path).metadata() {
                    fs::set_permissions(file, found.permissions())?;
                }
            }
        }
        self.restore(
            &edits
                .iter()
                .filter(|edit| edit.action == Action::Restore)
                .map(|edit| &edit.path)
                .collect::<Vec<_>>(),
        )?;
        self.drop_bytecode(edits)
    }

    /// Makes these files as they are in the checkout again.
    pub fn undo(&self, edits: &[Edit]) -> Result<()> {
        for edit in edits {
            let file = self.clear(&edit.path)?;
            if disk::has_file(&self.source, Path::new(&edit.path)) {
                disk::copy_file(&self.source.join(&edit.path), &file)?;
            }
        }
        self.drop_bytecode(edits)
    }

    /// Python takes a file of the same size, written in the same second, for the one that it compiled.
    fn drop_bytecode(&self, edits: &[Edit]) -> Result<()> {
        edits
            .iter()
            .try_for_each(|edit| disk::remove_tree(&self.top.join(&edit.path).with_file_name("__pycache__")))
    }

    pub fn remove(&self) -> Result<()> {
        disk::remove_tree(&self.folder)
    }
}

fn write(file: &Path, text: &str) -> Result<()> {
    fs::create_dir_all(file.parent().unwrap_or(file))?;
    Ok(fs::write(file, text)?)
}

impl Drop for ScratchCopy {
    /// After a cancellation. A large copy takes long to remove, and the host must not wait for that.
    fn drop(&mut self) {
        let folder = self.folder.clone();
        if folder.exists() {
            std::thread::spawn(move || disk::remove_tree(&folder));
        }
    }
}
