//! Telling the user's own files and lines in a session's work, where the agent has moved or copied them.

use super::{
    Submission, Worktree,
    excerpts::{Addition, Gain},
    large_copies,
    wording::{Part, TRIVIAL, Unit, Wording},
};
use crate::workspace::{
    Git, disk,
    git::{fields, path_of},
    objects,
    snapshot::LARGE_BYTES,
    tree::{self, Change, Tree},
};
use anyhow::Result;
use fleetsh_shared::format::workspace::Blob;
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
};

/// The branch is searched so many times for what seems to be the user's. What is left then is taken for theirs.
const MOST_SEARCHED: usize = 50;
const FILES_READ_AT_ONCE: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// A branch of the user's own, which may have whatever they have committed.
    Local,
    /// A remote, which may have only what they have pushed.
    Public,
}

struct PrivateFile {
    path: PathBuf,
    id: String,
    lines: Wording,
    words: Wording,
    /// The worktree no longer has it, so a file that is like it may well be it.
    is_gone: bool,
    /// The words that the user has added.
    own_words: BTreeSet<Part>,
    addition: Addition,
}

/// Files of the user's that the worktree was made with, and that the branch must not get.
#[derive(Default)]
pub struct Private {
    tip: String,
    /// The user's checkout.
    top: PathBuf,
    files: Vec<PrivateFile>,
    /// The ids of the work's files that the user has let go, whatever they are like.
    allowed: BTreeSet<String>,
    /// Those of `files` that are large, or whose copies may be.
    large: Tree,
    /// For each line that the user has added, the places in `files` of those that have it.
    by_line: BTreeMap<Part, Vec<usize>>,
}

/// A file of the work, `found_in`, that has something of the user's file `source`.
pub struct Disclosure {
    pub source: PathBuf,
    pub found_in: PathBuf,
}

/// The contents of those that are stored and not large.
fn read_small<'a>(git: &Git, blobs: impl Iterator<Item = &'a Blob>) -> Result<HashMap<String, Vec<u8>>> {
    let ids: Vec<&str> = blobs.filter(|blob| !tree::is_submodule(blob)).map(|blob| &*blob.id).collect();
    objects::read_blobs(git, objects::small(git, &ids, LARGE_BYTES)?)
}

fn text_of<'a>(texts: &'a HashMap<String, Vec<u8>>, blob: Option<&Blob>) -> &'a [u8] {
    blob.and_then(|blob| texts.get(&blob.id)).map_or(&[], Vec::as_slice)
}

impl Private {
    /// `branch` is the files of `tip`.
    fn read(git: &Git, worktree: &Worktree, tip: &str, branch: &Tree, changes: &[Change]) -> Result<Self> {
        let (top, allowed) = (worktree.state.repository.clone(), worktree.allowed_copies());
        let mut private = Self { tip: tip.to_owned(), top, allowed, ..Self::default() };
        for some in changes.chunks(FILES_READ_AT_ONCE) {
            let texts = read_small(git, some.iter().flat_map(|it| it.blobs().chain(branch.get(&it.path))))?;
            for Change { path, before, after } in some {
                let Some(blob @ Blob { id, .. }) = after else { continue };
                let is_new_to_branch = branch.get(path) == before.as_ref();
                let versions =
                    [before.as_ref(), after.as_ref(), branch.get(path)].map(|blob| text_of(&texts, blob));
                let [before, lines, on_branch] = versions.map(|text| Wording::of(text, Unit::Line));
                let is_added = |line: &Part| line.letters > TRIVIAL && lines.excess(&before, *line) > 0;
                let added: Vec<Part> = lines.iter().filter(is_added).collect();
                // Once the branch has some version of the change, the user has given it.
                let given = added.iter().filter(|line| on_branch.excess(&before, **line) > 0).count();
                if given * 2 > added.len() || texts.get(id).is_some_and(|text| text.len() <= TRIVIAL) {
                    continue;
                }
                if is_new_to_branch && texts.get(id).is_none_or(|text| text.len() as u64 > LARGE_BYTES / 2) {
                    private.large.insert(path.clone(), blob.clone());
                }
                for line in added {
                    private.by_line.entry(line).or_default().push(private.files.len());
                }
                let [old_words, words] = [versions[0], versions[1]].map(|text| Wording::of(text, Unit::Word));
                let own_words = words
                    .iter()
                    .filter(|word| word.letters > 0 && words.excess(&old_words, *word) > 0)
                    .collect();
                private.files.push(PrivateFile {
                    path: path.clone(),
                    id: id.clone(),
                    lines,
                    words,
                    own_words,
                    addition: Addition::of([versions[0], versions[1]]),
                    is_gone: !disk::has_file(&worktree.state.root, path),
                });
            }
        }
        Ok(private)
    }

    /// The file of the user's whose very bytes this change brings.
    pub fn source_of(&self, change: &Change) -> Option<&PathBuf> {
        let id = &change.after.as_ref()?.id;
        self.files.iter().find(|file| file.id == *id && !self.allowed.contains(id)).map(|file| &file.path)
    }

    /// What of the user's these changes bring. `agents` are the files as the agent has them.
    pub fn disclosures(&self, git: &Git, changes: &[Change], agents: &Tree) -> Result<Vec<Disclosure>> {
        if self.files.is_empty() {
            return Ok(Vec::new());
        }
        let mut found: Vec<Disclosure> = large_copies::find(git, &self.top, &self.large, changes)?
            .into_iter()
            .map(|[source, copy]| Disclosure { source: source.clone(), found_in: copy.clone() })
            .collect();
        let edited = self.edited_in(git, agents)?;
        for some in changes.chunks(FILES_READ_AT_ONCE) {
            let texts = read_small(git, some.iter().flat_map(|it| it.blobs().chain(agents.get(&it.path))))?;
            for change in some {
                let versions = [change.before.as_ref(), change.after.as_ref(), agents.get(&change.path)];
                let versions = versions.map(|blob| text_of(&texts, blob));
                let source = match self.source_of(change) {
                    Some(source) => Some(source),
                    None if let Some(source) = self.source_of_lines(git, &change.path, versions)? => {
                        Some(source)
                    }
                    None if let Some(source) = self.source_of_words(git, versions)? => Some(source),
                    None => self.source_of_excerpt(git, &change.path, versions, &edited)?,
                };
                found.extend(
                    source.map(|source| Disclosure { source: source.clone(), found_in: change.path.clone() }),
                );
            }
        }
        found.retain(|it| agents.get(&it.found_in).is_none_or(|blob| !self.allowed.contains(&blob.id)));
        Ok(found)
    }

    /// The lines of those files of the user's that `agents` have in another version.
    fn edited_in(&self, git: &Git, agents: &Tree) -> Result<HashMap<&Path, Wording>> {
        let version = |file: &PrivateFile| agents.get(&file.path).filter(|blob| blob.id != file.id);
        let files: Vec<&PrivateFile> = self.files.iter().filter(|file| version(file).is_some()).collect();
        let mut edited = HashMap::new();
        for some in files.chunks(FILES_READ_AT_ONCE) {
            let texts = read_small(git, some.iter().filter_map(|file| version(file)))?;
            for file in some {
                edited.insert(&*file.path, Wording::of(text_of(&texts, version(file)), Unit::Line));
            }
        }
        Ok(edited)
    }

    /// The user's file whose added lines this one gains: the same file, or one that it was made from.
    fn source_of_lines(&self, git: &Git, path: &Path, texts: [&[u8]; 3]) -> Result<Option<&PathBuf>> {
        let [before, after, agents] = texts.map(|text| Wording::of(text, Unit::Line));
        let mut suspects: BTreeMap<usize, BTreeSet<Part>> = BTreeMap::new();
        for line in after.iter().filter(|line| after.excess(&before, *line) > 0) {
            for at in self.by_line.get(&line).into_iter().flatten() {
                suspects.entry(*at).or_default().insert(line);
            }
        }
        let is_written_anew = !before.is_mostly_in(&after);
        for (at, mut gained) in suspects {
            let PrivateFile { path: source, lines: users, is_gone, .. } = &self.files[at];
            let is_copy = || if *is_gone { users.is_mostly_in(&after) } else { users.is_surely_in(&after) };
            let has_branch_renamed_it = || texts[2].is_empty() && users.is_mostly_in(&before);
            if source == path {
                // Copies of a line beyond the user's are the agent's own.
                gained.retain(|line| after.excess(&before, *line) > agents.excess(users, *line));
            } else if !(is_written_anew && is_copy() || has_branch_renamed_it()) {
                continue;
            }
            if !self.has_branch_got(git, Unit::Line, Unit::Line.find(texts[1], &gained))? {
                return Ok(Some(source));
            }
        }
        Ok(None)
    }

    /// The user's file that this one has newly become, but for its layout.
    fn source_of_words(&self, git: &Git, [before, text, _]: [&[u8]; 3]) -> Result<Option<&PathBuf>> {
        let after = Wording::of(text, Unit::Word);
        for file in self.files.iter().filter(|file| file.words.is_much_like(&after)) {
            if !Wording::of(before, Unit::Word).is_mostly_in(&after)
                && !self.has_branch_got(git, Unit::Word, Unit::Word.find(text, &file.own_words))?
            {
                return Ok(Some(&file.path));
            }
        }
        Ok(None)
    }

    /// Another file, of the user's, that this one has gained a part of.
    fn source_of_excerpt(
        &self,
        git: &Git,
        path: &Path,
        [before, text, _]: [&[u8]; 3],
        edited: &HashMap<&Path, Wording>,
    ) -> Result<Option<&PathBuf>> {
        let gain = Gain::of([before, text]);
        for file in self.files.iter().filter(|file| file.path != path) {
            let has_left = |line| edited.get(&*file.path).is_some_and(|now| file.lines.excess(now, line) > 0);
            let lines = file.addition.lines_in(&gain, file.is_gone, has_left);
            for (unit, parts) in [(Unit::Line, lines), (Unit::Word, file.addition.words_in(&gain))] {
                if !parts.is_empty() && !self.has_branch_got(git, unit, unit.find(text, &parts))? {
                    return Ok(Some(&file.path));
                }
            }
        }
        Ok(None)
    }

    /// What the branch has somewhere, as it will have `return None`, gives nothing away.
    fn has_branch_got(&self, git: &Git, unit: Unit, mut parts: BTreeMap<Part, &[u8]>) -> Result<bool> {
        for _ in 0..MOST_SEARCHED {
            let Some(longest) = parts.keys().copied().max_by_key(|part| part.letters) else {
                return Ok(true);
            };
            let written = parts.remove(&longest).unwrap_or_default();
            let holders =
                git.output(&["grep", "-l", "-z", "-F", "-f", "-", &self.tip, "--"], written)?.stdout;
            let Some(holder) = fields(&holders).next() else { return Ok(false) };
            // A file that has one of them is likely to have many.
            let text =
                git.bytes(&["cat-file".as_ref(), "blob".as_ref(), path_of(holder).as_os_str()], &[])?;
            for (part, _) in unit.split(&text) {
                parts.remove(&part);
            }
        }
        Ok(parts.is_empty())
    }
}

impl Submission {
    /// `files` are those of `tip`, the commit that the work goes on top of.
    pub(super) fn private(&self, tip: &str, files: &Tree, audience: Audience) -> Result<Private> {
        let (git, state) = (&self.work.scratch.git, &self.worktree.state);
        let mut changes: Vec<Change> = Vec::new();
        if let (Audience::Public, Some(start)) = (audience, &state.start) {
            let unpushed = git.text(&[
                "rev-list",
                "--ignore-missing",
                "--first-parent",
                start,
                "--not",
                "--remotes",
                "--",
            ])?;
            if let Some(pushed) =
                unpushed.lines().last().and_then(|oldest| git.resolve(&format!("{oldest}^")))
            {
                changes = tree::read_changes(git, &["diff-tree", "-r", &pushed, start])?;
            }
        }
        changes =
            tree::in_sum(changes.into_iter().chain(state.carried.changes.iter().map(Change::from_stored)));
        changes.extend(state.withheld.iter().map(Change::from_stored));
        let public: BTreeSet<&String> =
            if changes.is_empty() { BTreeSet::new() } else { files.values().map(|it| &it.id).collect() };
        let is_private = |change: &Change| {
            !change.is_of_submodule() && change.after.as_ref().is_some_and(|blob| !public.contains(&blob.id))
        };
        changes.retain(is_private);
        Private::read(git, &self.worktree, tip, files, &changes)
    }
}
