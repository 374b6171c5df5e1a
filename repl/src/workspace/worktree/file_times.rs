//! Making git trust the times of the files that it has just checked out.
//!
//! Git compares times to the second. So it reads every file that was written in the same second as the index, each
//! time that it is asked what has changed. Dating those files to the second before has it read them only once.

use crate::workspace::{
    Git,
    git::{fields, path_of},
};
use anyhow::Result;
use nix::{
    fcntl::AT_FDCWD,
    sys::{
        stat::{UtimensatFlags, utimensat},
        time::TimeSpec,
    },
};
use std::os::unix::fs::MetadataExt;

/// Call it before anything else writes to the checkout.
pub fn settle(git: &Git) -> Result<()> {
    let indexed_at = git.dirs()?.own.join("index").metadata()?.mtime();
    let just_before = TimeSpec::new(indexed_at - 1, 999_999_999);
    for path in fields(&git.bytes(&["ls-files", "-z"], &[])?).map(|path| git.top.join(path_of(path))) {
        if path.symlink_metadata().is_ok_and(|file| file.mtime() >= indexed_at) {
            utimensat(AT_FDCWD, &path, &TimeSpec::UTIME_OMIT, &just_before, UtimensatFlags::NoFollowSymlink)?;
        }
    }
    git.text(&["update-index", "-q", "--refresh"]).map(drop)
}
