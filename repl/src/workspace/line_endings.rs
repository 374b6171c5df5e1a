//! Keeping CRLF in a file that git stores with LF, as it does under `text=auto`, and would write back that way.

use anyhow::Result;
use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Read},
    path::Path,
};

const LONGEST_FIRST_LINE: u64 = 8 << 10;

fn is_plain_file(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_file())
}

/// It goes by the first line.
pub fn has_crlf(path: &Path) -> bool {
    let mut line = Vec::new();
    let mut read = || BufReader::new(File::open(path)?.take(LONGEST_FIRST_LINE)).read_until(b'\n', &mut line);
    is_plain_file(path) && read().is_ok() && line.ends_with(b"\r\n")
}

/// A file that has a CR already is one that git has not converted.
pub fn restore_crlf(path: &Path) -> Result<()> {
    if !is_plain_file(path) {
        return Ok(());
    }
    let bytes = fs::read(path)?;
    if !bytes.contains(&b'\r') && !bytes.contains(&0) {
        fs::write(path, bytes.split(|byte| *byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]))?;
    }
    Ok(())
}
