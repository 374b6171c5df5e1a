//! Telling work that a later version has dropped from work that it has edited, moved or renamed.

use super::{hunks::has_words, layers, wording::is_letter};
use crate::workspace::{
    lines::{hunks, lines},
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
    let anywhere: HashSet<&[u8]> = arrived.iter().filter_map(|it| text(Some(it))).flat_map(lines).collect();
    let mut restored = Tree::new();
    for Change { path, before, after } in changes {
        let now = later.get(path);
        let blob = match (after, [before.as_ref(), after.as_ref(), now].map(text)) {
            (Some(after), _) if now == Some(after) || (now.is_none() && arrived.contains(after)) => {
                Some(after.clone())
            }
            (Some(after), [Some(old), Some(new), Some(now)]) if old != new => {
                let text = without_dropped(old, new, now, &anywhere);
                Some(Blob { id: scratch.write_blob(&text)?, ..after.clone() })
            }
            _ => now.cloned(),
        };
        tree::set(&mut restored, path, blob.as_ref());
    }
    let before = tree::before(changes);
    let mut kept = before.clone();
    layers::add_lines_in(scratch, &mut kept, changes, &restored)?;
    Ok(tree::changes(&before, &kept))
}

/// `changed`, which was made from `base`, with `later`'s text wherever that has dropped some of it. What `later` has
/// edited, or has moved and so is `anywhere`, stays as it is.
fn without_dropped(base: &[u8], changed: &[u8], later: &[u8], anywhere: &HashSet<&[u8]>) -> Vec<u8> {
    let (base, changed, later): (HashSet<&[u8]>, _, _) =
        (HashSet::from_iter(lines(base)), lines(changed), lines(later));
    let (mut text, mut at) = (Vec::new(), 0);
    for (old, new) in hunks(&changed, &later) {
        let is_news = |line: &&[u8]| has_words(line) && !base.contains(line);
        let [gone, written]: [Vec<&[u8]>; 2] = [&changed[old.clone()], &later[new.clone()]]
            .map(|lines| lines.iter().copied().filter(is_news).collect());
        let is_moved = gone.iter().filter(|line| anywhere.contains(*line)).count() * 2 > gone.len();
        let (had, has) = (words(&changed[old.clone()]), words(&written));
        if !is_moved && (had.is_empty() || had.intersection(&has).count() * 2 < had.len()) {
            text.extend(changed[at..old.start].iter().chain(&later[new]).copied().flatten());
            at = old.end;
        }
    }
    text.extend(changed[at..].iter().copied().flatten());
    text
}

fn words<'a>(lines: &[&'a [u8]]) -> HashSet<&'a [u8]> {
    lines
        .iter()
        .flat_map(|line| line.split(|byte| !is_letter(byte)))
        .filter(|word| !word.is_empty())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_neither_edited_nor_moved_is_dropped() {
        let text = |lines: &str| lines.replace(',', "\n") + "\n";
        let (base, changed) = ("if a,x 1,end", "if a,x 2,end,def new,if a,go on");
        for (later, expected) in [
            ("if a,x 2,end,def new,if a or b,go on", changed),
            ("def new,if a,go on,if a,x 2,end", changed),
            ("if a,x 3,end,def new,if a,go on", changed),
            ("if a,x 1,end,def new,if a,go on", "if a,x 1,end,def new,if a,go on"),
            ("if a,x 2,end", "if a,x 2,end"),
            ("if a,x 2,end,something else", "if a,x 2,end,something else"),
        ] {
            let (base, changed, later) = (text(base), text(changed), text(later));
            let anywhere = HashSet::from_iter(lines(later.as_bytes()));
            let kept = without_dropped(base.as_bytes(), changed.as_bytes(), later.as_bytes(), &anywhere);
            assert!(String::from_utf8(kept).unwrap().ends_with(&text(expected)), "{later}");
        }
    }
}
