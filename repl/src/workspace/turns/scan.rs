//! Looking at a folder's files before and after a turn.
//!
//! Only what differs from HEAD is read or stored, so that a look costs what `git status` does.

use super::{pool, verbatim};
use crate::{
    store::{SessionDir, files},
    workspace::{
        Git,
        git::{fields, name_of, nul_separated, path_of},
        objects,
        snapshot::{ALL_FILES, Index, LARGE_BYTES},
        tree::{self, Change, Tree},
    },
};
use anyhow::{Result, anyhow, ensure};
use fleetsh_shared::{
    format::{
        turns::Scan,
        workspace::{Blob, Name},
    },
    model::Time,
    verify::guard::paths,
};
use ignore::{WalkBuilder, gitignore::GitignoreBuilder};
use sha2::{Digest, Sha256};
use std::{
    collections::{BTreeMap, BTreeSet},
    fs::Metadata,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

const MAX_FILES: usize = 10_000;
const MAX_BYTES: u64 = 128 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Before,
    After,
}

/// Reads the folder that a session works in, or the checkout that holds it.
pub struct Scanner {
    pub git: Git,
    /// If not, `git` has a repository of the session's own.
    pub is_checkout: bool,
    pub folder: SessionDir,
}

pub fn stamp_of(file: &Metadata) -> String {
    format!(
        "{} {} {}.{} {}.{}",
        file.ino(),
        file.len(),
        file.mtime(),
        file.mtime_nsec(),
        file.ctime(),
        file.ctime_nsec()
    )
}

fn by_path(changes: impl IntoIterator<Item = Change>) -> BTreeMap<PathBuf, Change> {
    changes.into_iter().map(|change| (change.path.clone(), change)).collect()
}

fn changes_of(scan: &Scan) -> BTreeMap<PathBuf, Change> {
    by_path(scan.changes.iter().map(|(change, _)| Change::from_stored(change)))
}

impl Scanner {
    pub fn of(folder: &SessionDir, cwd: &Path) -> Result<Self> {
        if let Some(git) = Git::find(cwd) {
            return Ok(Self { git, is_checkout: true, folder: folder.clone() });
        }
        let own = objects::turns_of(&folder.path).join("git");
        if !own.join("refs").exists() {
            let init = ["init", "-q", "--bare", "--template=", "--shared=0600"];
            Git::at(cwd).with("GIT_DIR", &own).bytes(&init, &[])?;
        }
        Ok(Self {
            git: Git::at(cwd).with("GIT_DIR", own).with("GIT_WORK_TREE", cwd),
            is_checkout: false,
            folder: folder.clone(),
        })
    }

    pub fn store(&self) -> Result<PathBuf> {
        files::make_folder(objects::store_of(&objects::turns_of(&self.folder.path)))
    }

    /// The files that may differ from `base`, each with what that has.
    fn candidates(&self, base: &str) -> Result<BTreeMap<PathBuf, Option<Blob>>> {
        let top = &self.git.top;
        if !self.is_checkout {
            let (mut walk, state) = (WalkBuilder::new(top), self.folder.store.state.clone());
            walk.hidden(false).parents(false).require_git(false);
            walk.filter_entry(move |it| {
                it.path() != state
                    && !paths::is_cache(&it.file_name().to_string_lossy())
                    && (it.path_is_symlink() || !files::is_checkout(it.path()))
            });
            let found = walk.build().flatten().take(MAX_FILES + 1);
            return Ok(found
                .filter_map(|it| Some((it.path().strip_prefix(top).ok()?.to_owned(), None)))
                .collect());
        }
        let (tracked, untracked) = std::thread::scope(|scope| {
            let untracked =
                scope.spawn(|| self.git.bytes(&["ls-files", "-z", "--others", "--exclude-standard"], &[]));
            (
                tree::read_changes(&self.git, &["diff-index", "--ignore-submodules", base, "--"]),
                untracked.join(),
            )
        });
        let untracked = untracked.map_err(|_| anyhow!("cannot list the untracked files"))??;
        let state = self.folder.store.state.strip_prefix(top).ok();
        let untracked =
            fields(&untracked).map(path_of).filter(|path| state.is_none_or(|state| !path.starts_with(state)));
        Ok(untracked
            .map(|path| (path.to_owned(), None))
            .chain(tracked?.into_iter().map(|it| (it.path, it.before)))
            .collect())
    }

    /// What these files hold now, and how many bytes that has stored. A large file is known by its stamp alone.
    pub fn read<'a>(
        &self,
        paths: impl IntoIterator<Item = &'a Path>,
        id_length: usize,
    ) -> Result<(Tree, u64)> {
        let (mut large, mut small, mut bytes) = (Tree::new(), Vec::new(), 0);
        for path in paths.into_iter().filter(|path| crate::workspace::disk::has_file(&self.git.top, path)) {
            match self.git.top.join(path).symlink_metadata() {
                Ok(file) if file.len() > LARGE_BYTES => {
                    let id = format!("{:.id_length$x}", Sha256::digest(stamp_of(&file)));
                    large.insert(path.to_owned(), Blob { mode: "100644".to_owned(), id });
                }
                Ok(file) => {
                    bytes += file.len();
                    small.push(path);
                }
                Err(_) => {}
            }
        }
        ensure!(bytes <= MAX_BYTES, "more than 128 MiB of files are not committed or ignored");
        let (store, scratch) = (self.store()?, tempfile::tempdir_in(self.folder.store.folder("scratch")?)?);
        let index = Index::open(&self.git.with_objects(&store, &[]), scratch.path().join("index"), ALL_FILES);
        let stored = index.read(&small)?;
        pool::share(&self.folder.store, &store, stored.values().map(|blob| &*blob.id))?;
        large.extend(stored);
        Ok((large, bytes))
    }

    /// Git has the true id of a large file once it is committed. Those of `files` that are as `known` has them get that id.
    pub fn recognise_large(&self, files: &mut Tree, known: &Tree) -> Result<()> {
        let is_in_doubt =
            |path: &&Path| known.get(*path).is_some_and(|blob| *blob != files[*path]) && self.is_large(path);
        let paths: Vec<&Path> = files.keys().map(|path| &**path).filter(is_in_doubt).collect();
        let scratch = tempfile::tempdir_in(self.folder.store.folder("scratch")?)?;
        let hashed = Index::open(&self.git, scratch.path().join("index"), |_, _| false).read(&paths)?;
        files.extend(hashed.into_iter().filter(|(path, blob)| known.get(path) == Some(blob)));
        Ok(())
    }

    /// Files whose stamps are the same as in `earlier` are not read again. Also gives how many bytes it has stored.
    pub fn scan(&self, earlier: &Scan, moment: Moment) -> Result<(Scan, u64)> {
        let head = self.is_checkout.then(|| self.git.head()).flatten();
        let base = self.git.or_empty_tree(head.as_deref())?;
        let git_dir = self.is_checkout.then(|| self.git.dirs()).transpose()?.map(|dirs| dirs.own);
        // A change of the index after its stamp is taken is seen by the next look.
        let (index_stamp, committed) = match &git_dir {
            Some(git_dir) if moment == Moment::Before => {
                self.keep_index(git_dir)?;
                self.private_in_index(git_dir, &earlier.index_stamp)?
            }
            _ => (earlier.index_stamp.clone(), Vec::new()),
        };
        let overlooked =
            git_dir.map(|it| self.overlooked_files(&it, earlier)).transpose()?.unwrap_or_default();
        let mut candidates = self.candidates(&base)?;
        // The turn may have deleted one.
        let watched = overlooked.iter().chain(earlier.overlooked.iter().filter(|_| moment == Moment::After));
        for (path, blob) in self.committed(&base, watched)? {
            candidates.entry(path).or_insert(Some(blob));
        }
        if moment == Moment::After {
            // The turn may have changed a file, and then had it ignored.
            for (change, _) in earlier.changes.iter().filter(|(change, _)| change.before.is_none()) {
                let path = path_of(change.path.as_bytes());
                candidates.entry(path.to_owned()).or_default();
            }
        }
        ensure!(candidates.len() <= MAX_FILES, "more than {MAX_FILES} files are not committed or ignored");

        // File times are coarse, so a file written just now can change again under the same stamp.
        let settled_by = chrono::Utc::now().timestamp() - 1;
        let stamp = |path: &Path| {
            self.git
                .top
                .join(path)
                .symlink_metadata()
                .ok()
                .filter(|it| it.ctime() < settled_by)
                .map(|it| stamp_of(&it))
        };
        let stamps: BTreeMap<&Path, String> =
            candidates.keys().map(|path| (&**path, stamp(path).unwrap_or_default())).collect();
        let known = earlier.changes.iter().filter_map(|(change, stamp)| {
            let path = path_of(change.path.as_bytes());
            (!stamp.is_empty() && stamps.get(path) == Some(stamp))
                .then_some((path.to_owned(), change.after.clone()?))
        });
        let mut now: Tree = known.collect();
        let unread: Vec<&Path> = stamps.keys().copied().filter(|path| !now.contains_key(*path)).collect();
        let (mut verbatim, filtered) =
            (verbatim::from_stored(&earlier.verbatim), self.kept_filtered_files()?);
        let filtered = filtered.iter().map(|path| &**path).filter(|path| !now.contains_key(*path));
        let (read, mut bytes) = self.read(unread.iter().copied(), base.len())?;
        let fresh =
            self.read_verbatim(unread.into_iter().filter(|path| !self.is_large(path)).chain(filtered))?;
        let is_stored_anew = |(path, id): &(&PathBuf, &String)| {
            verbatim.get(*path) != Some(*id) && read.get(*path).is_none_or(|blob| blob.id != **id)
        };
        bytes += fresh.iter().filter(is_stored_anew).filter_map(|(path, _)| self.size_of(path)).sum::<u64>();
        verbatim.retain(|path, _| now.contains_key(path));
        verbatim.extend(fresh);
        now.extend(read);

        let changes = candidates.iter().map(|(path, before)| Change {
            path: path.clone(),
            before: before.clone(),
            after: now.get(path).cloned(),
        });
        let changes = changes
            .filter(|it| it.blobs().next().is_some())
            .map(|it| (it.to_stored(), stamps[&*it.path].clone()));
        let suspects: BTreeSet<&Path> = earlier
            .private
            .iter()
            .map(|(name, _)| path_of(name.as_bytes()))
            .chain(candidates.keys().chain(&committed).map(|path| &**path))
            .collect();
        let private = self.private_among(suspects.into_iter());
        let verbatim = verbatim.into_iter().map(|(path, id)| (name_of(&path), id)).collect();
        Ok((Scan { head, changes: changes.collect(), private, index_stamp, overlooked, verbatim }, bytes))
    }

    /// The new files that are older than the turn, less those whose contents it has under another name.
    pub fn moved_in(&self, changes: &[Change], began: Time) -> Vec<Name> {
        let known: BTreeSet<&str> = changes.iter().filter_map(|it| Some(&*it.before.as_ref()?.id)).collect();
        let is_moved_in = |change: &&Change| {
            let born = self.git.top.join(&change.path).symlink_metadata().and_then(|file| file.created());
            change.before.is_none()
                && change.after.as_ref().is_some_and(|blob| !known.contains(&*blob.id))
                && born.is_ok_and(|born| Time::from(born) < began)
        };
        changes.iter().filter(is_moved_in).map(|change| name_of(&change.path)).collect()
    }

    /// How the files have changed from one look to the next. The contents on both sides are kept.
    pub fn changes_between(&self, first: &Scan, second: &Scan) -> Result<Vec<Change>> {
        let commit = |scan: &Scan| self.git.or_empty_tree(scan.head.as_deref());
        let moved = match first.head == second.head {
            true => BTreeMap::new(),
            false => by_path(tree::read_changes(
                &self.git,
                &["diff-tree", "-r", &commit(first)?, &commit(second)?],
            )?),
        };
        let (old, new) = (changes_of(first), changes_of(second));
        let change = |path: &PathBuf| {
            let (old, moved, new) = (old.get(path), moved.get(path), new.get(path));
            let before = old.map(|it| &it.after).or(moved.or(new).map(|it| &it.before))?;
            let after = new.or(moved).map(|it| &it.after).or(old.map(|it| &it.before))?;
            // A file that has come to be ignored is still there.
            let is_hidden = after.is_none() && crate::workspace::disk::has_file(&self.git.top, path);
            (before != after && !is_hidden).then(|| Change {
                path: path.clone(),
                before: before.clone(),
                after: after.clone(),
            })
        };
        let paths: BTreeSet<&PathBuf> = old.keys().chain(moved.keys()).chain(new.keys()).collect();
        let mut changes: Vec<Change> =
            paths.into_iter().filter_map(change).filter(|it| !it.is_of_submodule()).collect();
        if !changes.is_empty() {
            let store = self.store()?;
            let git = self.git.with_objects(&store, &[&self.git.dirs()?.common.join("objects")]);
            drop_revealed(&git, &mut changes)?;
            objects::keep(&git, &store, changes.iter().flat_map(Change::blobs).map(|blob| &*blob.id))?;
        }
        Ok(changes)
    }

    /// Whether HEAD has gained commits that are not of this turn's making.
    pub fn has_foreign_commits(&self, first: &Scan, second: &Scan, since: Time) -> Result<bool> {
        let new = match &second.head {
            Some(new) if first.head != second.head => new,
            _ => return Ok(false),
        };
        let range = first.head.as_ref().map_or(new.clone(), |old| format!("{old}..{new}"));
        let own = format!(
            "--exclude={}",
            self.git.text(&["symbolic-ref", "-q", "--short", "HEAD"]).unwrap_or_default()
        );
        let count = |more: &[&str]| self.git.text(&[&["rev-list", "--count", &range], more].concat());
        Ok(count(&[])? != count(&[&format!("--max-age={}", since.timestamp()), "--not", &own, "--branches"])?)
    }
}

/// A file that was ignored until now only seems new, and a rewind must not delete it.
fn drop_revealed(git: &Git, changes: &mut Vec<Change>) -> Result<()> {
    let added = nul_separated(changes.iter().filter(|it| it.before.is_none()).map(|it| &it.path));
    if added.is_empty() {
        return Ok(());
    }
    let forced = git.output(&["check-ignore", "--no-index", "-z", "--stdin"], &added)?.stdout;
    let mut old_rules = Vec::new();
    for Change { path, before, .. } in changes.iter().filter(|it| it.path.ends_with(".gitignore")) {
        let (Some(blob), Some(folder)) = (before, path.parent()) else { continue };
        let mut rules = GitignoreBuilder::new(Path::new("/").join(folder));
        for line in git.text(&["cat-file", "blob", &blob.id])?.lines() {
            // Git passes over a line that it cannot read, too.
            let _ = rules.add_line(None, line);
        }
        old_rules.push(rules.build()?);
    }
    let was_ignored = |path: &Path| {
        let full = Path::new("/").join(path);
        fields(&forced).any(|it| path_of(it) == path)
            || old_rules.iter().any(|rules| {
                full.starts_with(rules.path()) && rules.matched_path_or_any_parents(&full, false).is_ignore()
            })
    };
    changes.retain(|it| it.before.is_some() || !was_ignored(&it.path));
    Ok(())
}
