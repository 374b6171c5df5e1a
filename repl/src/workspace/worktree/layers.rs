//! Laying changes that are not the session's news over its base, as far as its files still have them.
//!
//! A change of the user's that has vanished from the worktree is left out. It is then no part of the
//! difference between the two, and so no merge can take it from the user.

use super::{
    history::Wipes,
    hunks::{self, Doubt},
};
use crate::workspace::{
    objects::{self, Scratch},
    tree::{self, Change, Tree, is_plain_file},
};
use anyhow::Result;
use fleetsh_shared::format::workspace::Blob;
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::{Path, PathBuf},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Author {
    User,
    /// Anyone, in commits, such as those that the agent has since amended, squashed or left behind. Each line counts by itself.
    Commits,
    /// An agent may take back work of its own that has been merged, unless git dropped it wholesale.
    Session,
}

pub struct Overlay<'a> {
    pub scratch: &'a Scratch,
    pub now: &'a Tree,
    pub author: Author,
    pub wipes: Wipes,
    /// Files that were seen to be deleted, whatever is there now.
    pub deleted: HashSet<PathBuf>,
    /// If the new files were staged, those that are in the index and not on the disk. No command of git's leaves a file
    /// so, and none drops a staged one without a word in the reflog.
    pub removed_by_hand: Option<HashSet<PathBuf>>,
}

/// Adds to `files` those lines of `changes` that `other` has.
pub fn add_lines_in(scratch: &Scratch, files: &mut Tree, changes: &[Change], other: &Tree) -> Result<()> {
    let mut overlay = Overlay {
        scratch,
        now: other,
        author: Author::Commits,
        wipes: Wipes::ANY,
        deleted: HashSet::new(),
        removed_by_hand: None,
    };
    overlay.apply(files, changes).map(drop)
}

/// `changes`, as far as any of `versions` leaves its file with them.
pub fn part_in(scratch: &Scratch, changes: &[Change], versions: &[Change]) -> Result<Vec<Change>> {
    let before = tree::before(changes);
    let mut by_path: BTreeMap<&Path, Vec<&Option<Blob>>> = BTreeMap::new();
    for version in versions {
        by_path.entry(&version.path).or_default().push(&version.after);
    }
    let (mut reached, mut open) = (before.clone(), changes.to_vec());
    for round in 0.. {
        let version = |change: &Change| by_path.get(&*change.path)?.get(round).copied();
        open.retain(|it| version(it).is_some() && reached.get(&it.path) != it.after.as_ref());
        if open.is_empty() {
            break;
        }
        let other: Tree =
            open.iter().filter_map(|it| Some((it.path.clone(), version(it)?.clone()?))).collect();
        add_lines_in(scratch, &mut reached, &open, &other)?;
    }
    Ok(tree::changes(&before, &reached))
}

impl Overlay<'_> {
    /// Gives the files whose whole change has vanished.
    pub fn apply(&mut self, base: &mut Tree, changes: &[Change]) -> Result<Vec<PathBuf>> {
        let pending: Vec<&Change> =
            changes.iter().filter(|it| base.get(&it.path) != it.after.as_ref()).collect();
        let has_vanished = |change: &&Change| self.now.get(&change.path) == base.get(&change.path);
        let (new_files, edits): (Vec<&Change>, Vec<&Change>) =
            pending.iter().partition(|it| !base.contains_key(&it.path));
        let shows_wipe = |kind: &[&Change]| match self.author {
            Author::User | Author::Commits => kind.iter().any(has_vanished),
            Author::Session => {
                kind.iter().all(has_vanished) && kind.iter().any(|it| self.deleted.contains(&it.path))
            }
        };
        let (of_edits, of_new_files) =
            (shows_wipe(&edits), self.removed_by_hand.is_none() && shows_wipe(&new_files));
        self.wipes.of_edits |= of_edits;
        self.wipes.of_new_files |= of_new_files;

        let (mut vanished, mut undecided) = (Vec::new(), Vec::new());
        for change in pending {
            let (old, now) = (base.get(&change.path), self.now.get(&change.path));
            if now == old && !self.is_taken_whole(&change.path, old) {
                vanished.push(change.path.clone());
            } else if old == change.before.as_ref()
                && (now == change.after.as_ref() || self.is_taken_whole(&change.path, old))
            {
                tree::set(base, &change.path, change.after.as_ref());
            } else {
                undecided.push(change);
            }
        }
        let blobs = undecided
            .iter()
            .flat_map(|it| it.blobs().chain(base.get(&it.path)).chain(self.now.get(&it.path)));
        let texts =
            objects::read_blobs(&self.scratch.git, blobs.filter(|it| is_plain_file(it)).map(|it| &*it.id))?;
        for change in undecided {
            let blob = self.blend(change, base.get(&change.path), &texts)?;
            tree::set(base, &change.path, blob.as_ref());
        }
        Ok(vanished)
    }

    fn may_be_wiped(&self, path: &Path, old: Option<&Blob>) -> bool {
        // To delete a file of its own for good is an agent's own business.
        let was_deleted = self.deleted.contains(path)
            && (self.author != Author::Session || (old.is_some() && self.now.contains_key(path)));
        was_deleted || if old.is_some() { self.wipes.of_edits } else { self.wipes.of_new_files }
    }

    fn is_taken_whole(&self, path: &Path, old: Option<&Blob>) -> bool {
        self.removed_by_hand.as_ref().is_some_and(|paths| paths.contains(path))
            || (self.author == Author::Session && !self.may_be_wiped(path, old))
    }

    /// When in doubt it gives `old`, which at worst leads to a conflict.
    fn blend(
        &self,
        change: &Change,
        old: Option<&Blob>,
        texts: &HashMap<String, Vec<u8>>,
    ) -> Result<Option<Blob>> {
        let text = |blob: &Blob| {
            texts.get(&blob.id).map(Vec::as_slice).filter(|it| is_plain_file(blob) && !it.contains(&0))
        };
        let text_or_empty = |blob: Option<&Blob>| blob.map_or(Some(&[][..]), text);
        let (now, is_on_same_base) = (self.now.get(&change.path), old == change.before.as_ref());
        let all = (
            text_or_empty(change.before.as_ref()),
            text_or_empty(old),
            change.after.as_ref().and_then(text),
            now.and_then(text),
        );
        let ((Some(before), Some(old_text), Some(after), Some(now_text)), Some(new), Some(now)) =
            (all, &change.after, now)
        else {
            let counts =
                now == change.after.as_ref() || (is_on_same_base && !self.may_be_wiped(&change.path, old));
            return Ok(if counts { change.after.clone() } else { old.cloned() });
        };
        let carried = match diffy::merge_bytes(before, old_text, after) {
            Ok(carried) => carried,
            Err(_) => return Ok(if now == new { Some(now.clone()) } else { old.cloned() }),
        };
        let doubt = match self.author {
            _ if !self.may_be_wiped(&change.path, old) => Doubt::None,
            Author::Commits => Doubt::Unpicked,
            Author::User | Author::Session => Doubt::Wiped,
        };
        let blended = if self.is_taken_whole(&change.path, old) {
            carried
        } else {
            hunks::surviving(old_text, &carried, now_text, doubt)
        };
        if old.is_none() && blended.is_empty() && !after.is_empty() {
            return Ok(None);
        }
        let mode = match old {
            Some(old) if now.mode != new.mode => old.mode.clone(),
            _ => new.mode.clone(),
        };
        let id = if blended == after { new.id.clone() } else { self.scratch.write_blob(&blended)? };
        Ok(Some(Blob { mode, id }))
    }
}
