//! Telling work that a later version has dropped from work that it has edited, moved or renamed.

use super::{hunks, layers};
use crate::workspace::{
    objects::{self, Scratch},
    snapshot::LARGE_BYTES,
    tree::{self, Change, Tree, is_plain_file},
};
use anyhow::Result;
use fleetsh_shared::format::workspace::Blob;
use std::collections::HashSet;

/// `changes`, less what the files `later` have dropped of them. `base` has the files that they were made to.
pub fn not_dropped(scratch: &Scratch, base: &Tree, changes: &[Change], later: &Tree) -> Result<Vec<Change>> {
    let arrived: Vec<Blob> = tree::changes(base, later).into_iter().filter_map(|it| it.after).collect();
    let own = changes.iter().flat_map(|it| it.blobs().chain(later.get(&it.path)));
    let ids: Vec<&str> = own.chain(&arrived).filter(|it| is_plain_file(it)).map(|it| &*it.id).collect();
    let mut texts = objects::read_blobs(&scratch.git, objects::small(&scratch.git, &ids, LARGE_BYTES)?)?;
    texts.retain(|_, text| !text.contains(&0));
    let text = |blob: Option<&Blob>| blob.map_or(Some(&[][..]), |it| texts.get(&it.id).map(Vec::as_slice));
    let anywhere: HashSet<&[u8]> =
        arrived.iter().filter_map(|it| text(Some(it))).flat_map(hunks::lines).collect();
    let mut restored = Tree::new();
    for Change { path, before, after } in changes {
        let now = later.get(path);
        let blob = match (after, [before.as_ref(), after.as_ref(), now].map(text)) {
            (Some(after), _) if now == Some(after) || (now.is_none() && arrived.contains(after)) => {
                Some(after.clone())
            }
            (Some(after), [Some(old), Some(new), Some(now)]) if old != new => {
                let text = hunks::without_dropped(old, new, now, &anywhere);
                Some(Blob { id: scratch.write_blob(&text)?, ..after.clone() })
            }
            _ => now.cloned(),
        };
        tree::set(&mut restored, path, blob.as_ref());
    }
    let before: Tree = changes.iter().filter_map(|it| Some((it.path.clone(), it.before.clone()?))).collect();
    let mut kept = before.clone();
    layers::add_lines_in(scratch, &mut kept, changes, &restored)?;
    Ok(tree::changes(&before, &kept))
}
