//! The project's files, for `@`.

use ignore::{WalkBuilder, WalkState};
use nucleo_matcher::{
    Config, Matcher, Utf32Str,
    pattern::{Atom, AtomKind, CaseMatching, Normalization},
};
use std::{cmp::Reverse, path::Path, sync::mpsc};

const MAX_FILES: usize = 300_000;

/// Those that git would not ignore, the shallowest first. A folder ends with a slash.
pub fn list(folder: &Path) -> Vec<String> {
    let (found, paths) = mpsc::sync_channel(4096);
    let mut walk = WalkBuilder::new(folder);
    walk.hidden(false).require_git(false).filter_entry(|entry| entry.file_name() != ".git");
    let mut paths: Vec<String> = std::thread::scope(|scope| {
        scope.spawn(move || {
            walk.build_parallel().run(|| {
                Box::new(|entry| {
                    let Ok(entry) = entry else { return WalkState::Continue };
                    let slash = if entry.file_type().is_some_and(|it| it.is_dir()) { "/" } else { "" };
                    match entry.path().strip_prefix(folder).ok().and_then(Path::to_str) {
                        Some(path) if !path.is_empty() && !path.contains(char::is_control) => found
                            .send(format!("{path}{slash}"))
                            .map_or(WalkState::Quit, |()| WalkState::Continue),
                        _ => WalkState::Continue,
                    }
                })
            });
        });
        paths.into_iter().take(MAX_FILES).collect()
    });
    paths.sort_unstable();
    paths.sort_by_cached_key(|path| (path.trim_end_matches('/').matches('/').count(), path.starts_with('.')));
    paths
}

/// The best `most` of the items whose names hold the letters of `query` in order. Ties keep their order.
pub fn best<'a, T>(query: &str, items: &'a [T], name: impl Fn(&T) -> &str, most: usize) -> Vec<&'a T> {
    let atom = Atom::new(query, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy, false);
    let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT.match_paths()), Vec::new());
    let rank = |(at, item): (usize, &T)| {
        Some((Reverse(atom.score(Utf32Str::new(name(item), &mut buffer), &mut matcher)?), at))
    };
    let mut ranks: Vec<_> = items.iter().enumerate().filter_map(rank).collect();
    ranks.sort_unstable();
    ranks.iter().take(most).map(|(_, at)| &items[*at]).collect()
}
