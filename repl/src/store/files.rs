//! Private files, replaced whole, and locks.

use crate::process::Environment;
use anyhow::{Context, Result};
use bytesize::ByteSize;
use fleetsh_shared::format::{self, FormatError};
use serde::{Serialize, de::DeserializeOwned};
use std::{
    fs::{DirBuilder, File, TryLockError},
    io::{BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

const MAX_TEXT: ByteSize = ByteSize::mib(256);

pub fn make_folder(path: PathBuf) -> Result<PathBuf> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&path)
        .with_context(|| format!("cannot make {}", path.display()))?;
    Ok(path)
}

/// Whether it is the top of a git checkout. An agent's sandbox may leave an empty `.git` in any folder.
pub fn is_checkout(folder: &Path) -> bool {
    let git = folder.join(".git");
    git.join("HEAD").exists() || git.metadata().is_ok_and(|link| link.is_file() && link.len() > 0)
}

/// Opens for reading and appending.
pub fn create(path: &Path) -> Result<File> {
    File::options()
        .read(true)
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)
        .with_context(|| format!("cannot open {}", path.display()))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// It survives a power cut.
    Synced,
    /// It can be made again.
    Cached,
}

impl Durability {
    pub fn apply(self, file: &File) -> std::io::Result<()> {
        if self == Self::Synced { file.sync_data() } else { Ok(()) }
    }
}

pub fn replace(path: &Path, bytes: &[u8], durability: Durability) -> Result<()> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(bytes)?;
        durability.apply(file.as_file())?;
        file.persist(path)?;
        anyhow::Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Stores one of the types of `format`, with the format's version.
pub fn write_stored(path: &Path, value: &impl Serialize, durability: Durability) -> Result<()> {
    replace(path, format::encode(value)?.as_bytes(), durability)
}

/// `None` if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    read_text_up_to(path, MAX_TEXT)
}

/// A larger file is refused unread.
pub fn read_text_up_to(path: &Path, most: ByteSize) -> Result<Option<String>> {
    let read = || {
        let (file, mut text) = (File::open(path)?, String::new());
        // A device or a pipe has no length.
        if file.metadata()?.len() > most.0 || file.take(most.0 + 1).read_to_string(&mut text)? as u64 > most.0
        {
            return Err(std::io::Error::other(format!("it is larger than {most:.0}")));
        }
        Ok(text)
    };
    match read() {
        Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').to_owned())),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Names the file that a format's error is about.
pub fn describe(path: &Path) -> impl Fn(FormatError) -> anyhow::Error {
    move |error| anyhow::anyhow!("{} {error}", path.display())
}

/// `None` if there is no such file. One that a newer fleetsh wrote is an error.
pub fn read_stored<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    read_text(path)?.map(|text| format::decode(&text).map_err(describe(path))).transpose()
}

/// Adds a line to a file that several processes write.
pub fn append_stored(path: &Path, value: &impl Serialize, durability: Durability) -> Result<()> {
    // One write, so that writers never interleave; the first newline ends any line that a crash tore.
    let (mut file, line) = (create(path)?, format!("\n{}\n", format::encode(value)?));
    let written = file.write_all(line.as_bytes()).and_then(|()| durability.apply(&file));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Passes on the whole lines after `offset`, and moves it past them.
pub fn read_appended<T: DeserializeOwned>(
    path: &Path,
    offset: &mut u64,
    mut take: impl FnMut(T),
) -> Result<()> {
    let mut file = match File::open(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(()),
        file => BufReader::new(file.with_context(|| format!("cannot read {}", path.display()))?),
    };
    file.seek(SeekFrom::Start(*offset))?;
    let mut line = Vec::new();
    while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        match format::decode(&String::from_utf8_lossy(&line)) {
            Ok(value) => take(value),
            Err(newer @ FormatError::Newer(_)) => return Err(describe(path)(newer)),
            // The line is empty, or a crash tore it.
            Err(_) => {}
        }
        *offset += line.len() as u64;
        line.clear();
    }
    Ok(())
}

pub fn read_environment(path: &Path) -> Option<Environment> {
    Environment::decode(&std::fs::read_to_string(path).ok()?)
}

pub fn write_environment(path: &Path, environment: &Environment) -> Result<()> {
    replace(path, environment.encode()?.as_bytes(), Durability::Cached)
}

/// Waits for the lock, which lasts as long as the file is open.
pub fn lock(path: &Path) -> Result<File> {
    let file = create(path)?;
    file.lock().with_context(|| format!("cannot lock {}", path.display()))?;
    Ok(file)
}

pub fn try_lock(path: &Path) -> Result<Option<File>> {
    let file = create(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => {
            Err(error).with_context(|| format!("cannot lock {}", path.display()))
        }
    }
}

pub fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

pub fn paths_in(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}
