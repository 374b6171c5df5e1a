//! How much room a disk has left.

use nix::sys::statvfs::statvfs;
use std::path::Path;

/// A write that fails gives back the little that it had taken.
const FEWEST_FREE_BYTES: u128 = 256 << 10;
const AMPLE_BYTES: u128 = 100 << 20;

/// The free bytes and the size of the disk that holds `path`, if it gives such figures.
fn measure(path: &Path) -> Option<(u128, u128)> {
    let disk = statvfs(path).ok().filter(|disk| disk.blocks() > 0)?;
    let bytes = |blocks| u128::from(blocks) * u128::from(disk.fragment_size());
    Some((bytes(disk.blocks_available()), bytes(disk.blocks())))
}

/// Says so if the disk that holds `path` is full.
pub fn lack_of_room(path: &Path) -> Option<String> {
    let (free, _) = measure(path)?;
    (free < FEWEST_FREE_BYTES).then(|| format!("the disk that holds {} is full", path.display()))
}

/// Whether work may have failed there for lack of room, and given back what it had taken.
pub fn is_nearly_full(path: &Path) -> bool {
    measure(path).is_some_and(|(free, size)| free < AMPLE_BYTES.min(size / 10))
}
