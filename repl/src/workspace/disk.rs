//! Moving and removing a checkout's files, never through a symbolic link.

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use std::{
    collections::HashSet,
    fs::{self, File, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
};
use walkdir::WalkDir;

fn folders_above(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty())
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

pub fn is_present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Whether a file or a link is at `path`, with only real folders above it.
pub fn has_file(top: &Path, path: &Path) -> bool {
    top.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir())
        && folders_above(path).all(|folder| is_folder(&top.join(folder)))
}

/// Of the bytes, or a link's target, and whether it is executable. `None` if there is no such file.
pub fn digest(top: &Path, path: &Path) -> Result<Option<String>> {
    let full = top.join(path);
    let read = || {
        let found = full.symlink_metadata()?;
        let mut hash =
            Sha256::new_with_prefix([u8::from(found.is_symlink()), u8::from(found.mode() & 0o100 != 0)]);
        if found.is_symlink() {
            hash.update(full.read_link()?.as_os_str().as_encoded_bytes());
        } else if found.is_file() {
            io::copy(&mut File::open(&full)?, &mut hash)?;
        }
        io::Result::Ok(format!("{:.32x}", hash.finalize()))
    };
    has_file(top, path).then(read).transpose().with_context(|| format!("cannot read {}", full.display()))
}

/// A file that writing `path` would destroy, and that is not among those being replaced or deleted.
pub fn obstacle(top: &Path, path: &Path, expected: &HashSet<&Path>) -> Option<PathBuf> {
    let under = WalkDir::new(top.join(path)).follow_root_links(false).into_iter().flatten();
    let under = under.filter_map(|entry| Some(entry.path().strip_prefix(top).ok()?.to_owned()));
    folders_above(path)
        .map(Path::to_owned)
        .chain(under)
        .find(|it| has_file(top, it) && !expected.contains(&**it))
}

pub fn copy_file(from: &Path, to: &Path) -> Result<()> {
    let copy = || {
        fs::create_dir_all(to.parent().unwrap_or(to))?;
        if is_present(to) {
            fs::remove_file(to)?;
        }
        if from.is_symlink() { symlink(from.read_link()?, to) } else { fs::copy(from, to).map(drop) }
    };
    copy().with_context(|| format!("cannot copy {}", from.display()))
}

/// It keeps its permissions, even if those forbid writing.
pub fn replace_contents(path: &Path, bytes: &[u8]) -> Result<()> {
    let permissions = path.metadata()?.permissions();
    fs::remove_file(path)?;
    fs::write(path, bytes)?;
    Ok(fs::set_permissions(path, permissions)?)
}

/// Who may read and write it, if it is a plain file.
pub fn access_to(path: &Path) -> Option<u32> {
    let found = path.symlink_metadata().ok()?;
    found.is_file().then(|| found.mode() & 0o666)
}

/// Whether it is a plain file that git would give this mode.
pub fn has_mode(path: &Path, mode: &str) -> bool {
    let mode_of = |file: fs::Metadata| if file.mode() & 0o100 == 0 { "100644" } else { "100755" };
    path.symlink_metadata().is_ok_and(|file| file.is_file() && mode_of(file) == mode)
}

/// If it is executable, it stays so for those who may read it.
pub fn set_access(path: &Path, access: u32) -> Result<()> {
    if access_to(path).is_some_and(|own| own != access) {
        let execute = if path.metadata()?.mode() & 0o100 == 0 { 0 } else { (access & 0o444) >> 2 };
        fs::set_permissions(path, Permissions::from_mode(access | execute))?;
    }
    Ok(())
}

/// A second name for the same file where the file system allows that, and otherwise a copy.
pub fn link_or_copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    if from.is_symlink() || fs::hard_link(from, to).is_err() {
        copy_file(from, to)?;
        if !to.is_symlink() {
            File::open(to)?.sync_all()?;
        }
    }
    Ok(())
}

/// Moves a file or a folder, so that `to` is never seen half written. Empty folders there give way.
pub fn move_into_place(from: &Path, to: &Path) -> Result<()> {
    let place = || {
        fs::create_dir_all(to.parent().unwrap_or(to))?;
        if is_folder(to) {
            WalkDir::new(to)
                .contents_first(true)
                .into_iter()
                .try_for_each(|entry| fs::remove_dir(entry?.path()))?;
        }
        match fs::rename(from, to) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                let beside = to.with_file_name(".fleetsh-new");
                remove_tree(&beside)?;
                copy_tree(from, &beside, |from, to| fs::copy(from, to).map(drop))?;
                fs::rename(beside, to)?;
                remove_tree(from)
            }
            moved => Ok(moved?),
        }
    };
    place().with_context(|| format!("cannot write {}", to.display()))
}

pub fn copy_tree(from: &Path, to: &Path, copy: impl Fn(&Path, &Path) -> io::Result<()>) -> Result<()> {
    for entry in WalkDir::new(from).follow_root_links(false) {
        let entry = entry?;
        let target: PathBuf = to.join(entry.path().strip_prefix(from)?).components().collect();
        if entry.file_type().is_dir() {
            fs::create_dir_all(target)?;
        } else if entry.file_type().is_symlink() {
            symlink(entry.path().read_link()?, target)?;
        } else if entry.file_type().is_file() {
            copy(entry.path(), &target)?;
        }
    }
    Ok(())
}

/// Also removes the folders that this leaves empty, as git does.
pub fn remove_file(top: &Path, path: &Path) -> Result<()> {
    if has_file(top, path) {
        fs::remove_file(top.join(path))
            .with_context(|| format!("cannot delete {}", top.join(path).display()))?;
        // A shell whose folder is removed cannot run anything more.
        let current = std::env::current_dir().unwrap_or_default();
        for folder in folders_above(path).map(|folder| top.join(folder)) {
            if folder == current || fs::remove_dir(folder).is_err() {
                break;
            }
        }
    }
    Ok(())
}

/// Read-only folders, such as those of Go's module cache, are removed too.
pub fn remove_tree(path: &Path) -> Result<()> {
    fn make_writable(folder: &Path) {
        // If this fails, so does the removal, with the better error.
        let _ = fs::set_permissions(folder, Permissions::from_mode(0o700));
        for entry in
            fs::read_dir(folder).into_iter().flatten().flatten().filter(|entry| is_folder(&entry.path()))
        {
            make_writable(&entry.path());
        }
    }
    let remove = || match path.symlink_metadata() {
        Err(_) => Ok(()),
        Ok(found) if !found.is_dir() => fs::remove_file(path),
        Ok(_) => fs::remove_dir_all(path).or_else(|_| {
            make_writable(path);
            fs::remove_dir_all(path)
        }),
    };
    remove().with_context(|| format!("cannot remove {}", path.display()))
}

/// What removing it would free. A file that has another name elsewhere frees nothing, but a checkpoint's
/// object, whose other names are the pool's and other sessions', is divided among those sessions.
pub fn bytes_under(path: &Path) -> u64 {
    let bytes_of = |entry: walkdir::DirEntry| {
        let found = entry.metadata().ok()?;
        let bytes = found.blocks() * 512;
        if found.is_dir() || found.nlink() <= 1 {
            return Some(bytes);
        }
        entry.path().ancestors().nth(2)?.ends_with("turns/objects").then(|| bytes / (found.nlink() - 1))
    };
    WalkDir::new(path).into_iter().flatten().filter_map(bytes_of).sum()
}
