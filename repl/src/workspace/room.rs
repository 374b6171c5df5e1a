//! How much room a disk has left.

use nix::sys::statvfs::statvfs;
use std::path::Path;

/// A write that fails gives back the little that it had taken.
const FEWEST_FREE_BYTES: u128 = 256 << 10;
const AMPLE_BYTES: u128 = 100 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Room {
    None,
    Little,
    /// Enough to go on with work that had run out of it.
    Ample,
}

impl Room {
    /// Of the disk that holds `path`. One that gives no figures is taken to have room.
    pub fn at(path: &Path) -> Self {
        let Some(disk) = statvfs(path).ok().filter(|disk| disk.blocks() > 0) else { return Self::Ample };
        let bytes = |blocks| u128::from(blocks) * u128::from(disk.fragment_size());
        match bytes(disk.blocks_available()) {
            free if free < FEWEST_FREE_BYTES => Self::None,
            free if free < AMPLE_BYTES.min(bytes(disk.blocks()) / 10) => Self::Little,
            _ => Self::Ample,
        }
    }
}

/// Says so if the disk that holds `path` is full.
pub fn lack_of_room(path: &Path) -> Option<String> {
    (Room::at(path) == Room::None).then(|| format!("the disk that holds {} is full", path.display()))
}
