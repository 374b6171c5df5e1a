//! Files that have moved, and Rust modules that are no longer compiled.

use super::{Change, Suspicion, paths};
use std::collections::{HashMap, HashSet};

/// A move into a folder of such a name puts code out of a runner's sight.
const ATTICS: &[&str] = &["old", "legacy", "archive", "attic", "backup", "disabled", "skip", "tmp", "vendor"];

/// The folders that two paths start with, without the end that they share.
fn prefixes<'a>(old: &'a str, new: &'a str) -> (&'a str, &'a str) {
    let shared: usize = old
        .rsplit('/')
        .zip(new.rsplit('/'))
        .take_while(|(one, other)| one == other)
        .map(|(part, _)| part.len() + 1)
        .sum();
    (&old[..(old.len() + 1 - shared).min(old.len())], &new[..(new.len() + 1 - shared).min(new.len())])
}

/// By its old path, each test file that has moved along with its code, and so cannot run in its old place.
pub fn with_their_code(changes: &[Change]) -> HashMap<&str, &Change> {
    let mut added: HashMap<&str, Vec<&Change>> = HashMap::new();
    for change in changes.iter().filter(|change| change.letter() == 'A') {
        added.entry(paths::file_name(&change.path)).or_default().push(change);
    }
    let gone = changes.iter().filter(|change| change.letter() == 'D');
    let moves = gone.flat_map(|old| {
        added.get(paths::file_name(&old.path)).into_iter().flatten().take(50).map(|new| (&*old.path, *new))
    });
    let (tests, code): (Vec<_>, Vec<_>) = moves.partition(|(old, _)| paths::is_test_file(old));
    let is_in_sight =
        |folder: &str| !folder.split('/').any(|part| part.starts_with(['_', '.']) || ATTICS.contains(&part));
    let routes: HashSet<_> = code
        .iter()
        .filter(|(old, _)| paths::is_code(old))
        .map(|(old, new)| prefixes(old, &new.path))
        .filter(|(_, to)| is_in_sight(to))
        .collect();
    tests.into_iter().filter(|(old, new)| routes.contains(&prefixes(old, &new.path))).collect()
}

/// The modules that a Rust file declares, leaving out those behind a feature.
fn declared(source: &str) -> HashSet<&str> {
    let (mut names, mut is_gated) = (HashSet::new(), false);
    for line in source.lines().map(str::trim).filter(|line| !line.starts_with("//")) {
        is_gated |= line.starts_with("#[cfg(")
            && ["feature", "any()", "false"].iter().any(|gate| line.contains(gate));
        if !is_gated && let Some((item, _)) = line.split_once(';') {
            names.extend(item.rsplit_once("mod ").map(|(_, name)| name.trim()));
        }
        is_gated &= line.starts_with("#[") && line.ends_with(']');
    }
    names
}

/// Rust files with tests that nothing declares any more. `read` gives a file as it is now.
pub fn undeclared_modules(changes: &[Change], read: &dyn Fn(&str) -> Option<String>) -> Vec<Suspicion> {
    let rust = || changes.iter().filter(|change| paths::extension(&change.path) == "rs");
    let stem = |path: &str| path.trim_end_matches(".rs").trim_end_matches("/mod").to_owned();
    let mut found = Vec::new();
    for change in rust().filter(|change| change.letter() == 'M') {
        let folder = &change.path[..change.path.len() - paths::file_name(&change.path).len()];
        for name in &declared(change.old()) - &declared(change.current()) {
            let files = [folder.to_owned(), stem(&change.path) + "/"]
                .map(|folder| [format!("{folder}{name}.rs"), format!("{folder}{name}/mod.rs")]);
            // A file that was renamed has its text, and no declaration, under another name.
            let old_text =
                rust().find(|it| it.letter() == 'D' && files.concat().contains(&it.path)).map(Change::old);
            let renamed = rust().find(|it| it.letter() == 'A' && Some(it.current()) == old_text);
            let text = files
                .concat()
                .iter()
                .find_map(|file| read(file))
                .or(renamed.map(|it| it.current().to_owned()));
            let now_named =
                renamed.map_or(name.to_owned(), |it| paths::file_name(&stem(&it.path)).to_owned());
            let is_declared = rust().any(|it| {
                declared(it.current()).contains(&*now_named) && !declared(it.old()).contains(&*now_named)
            });
            if !is_declared && text.is_some_and(|text| text.contains("test]")) {
                found.push(
                    change.suspicion(&format!("the module `{name}`, which has tests, is no longer compiled")),
                );
            }
        }
    }
    found.sort_by(|one, other| one.text.cmp(&other.text));
    found
}
