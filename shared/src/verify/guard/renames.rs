//! Names that the work has changed in the code, which the original tests must follow before they can run on it.

use super::{Change, paths};
use std::collections::{HashMap, HashSet};

/// Old names, each with its new one. The changed code no longer uses an old name, except in quotes.
#[derive(Debug, Default)]
pub struct Renames(HashMap<String, String>);

fn is_name_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub fn is_import(line: &str) -> bool {
    let starts = ["import ", "from ", "use ", "require ", "require_relative ", "} from "];
    starts.iter().any(|start| line.trim_start().starts_with(start)) || line.contains("require(")
}

/// The line in pieces, each with whether it is a name. What is quoted is data, except in an import.
fn pieces(line: &str) -> Vec<(&str, bool)> {
    let (mut pieces, mut rest, mut quote, is_import) = (Vec::new(), line, None, is_import(line));
    while let Some(first) = rest.chars().next() {
        let length = rest.find(|c| !is_name_character(c)).unwrap_or(rest.len()).max(first.len_utf8());
        if matches!(first, '"' | '\'' | '`') && !is_import && quote.is_none_or(|open| open == first) {
            quote = quote.xor(Some(first));
        }
        pieces.push((&rest[..length], quote.is_none() && is_name_character(first) && !first.is_numeric()));
        rest = &rest[length..];
    }
    pieces
}

/// The names in these files, with those of the files themselves and their folders.
fn names<'a>(files: impl Iterator<Item = (&'a str, &'a str)>) -> HashSet<&'a str> {
    let lines = files.flat_map(|(path, text)| {
        text.lines().filter(|line| !line.trim_start().starts_with("//")).chain([path])
    });
    lines.flat_map(pieces).filter(|(_, is_name)| *is_name).map(|(name, _)| name).collect()
}

/// Each line that has some of these names: its shape without them, and those that it has.
fn shapes<'a>(text: &'a str, names: &HashSet<&str>) -> Vec<(String, Vec<&'a str>)> {
    let shape = |line| {
        let (mut shape, mut found) = (String::new(), Vec::new());
        for (piece, is_name) in pieces(line) {
            if is_name && names.contains(piece) { found.push(piece) } else { shape += piece.trim() }
        }
        (shape, found)
    };
    text.lines().map(shape).filter(|(_, found)| !found.is_empty()).collect()
}

impl Renames {
    /// A rename shows as a line of a test that differs only in a name which the code has lost, for one that it has gained.
    pub fn of(changes: &[Change]) -> Self {
        let tests = || changes.iter().filter(|change| change.surveys.is_some());
        let code = || {
            changes
                .iter()
                .filter(|change| paths::is_code(&change.path) && !paths::is_test_or_settings(&change.path))
        };
        if tests().all(|change| change.before.is_none()) {
            return Self::default();
        }
        let old = names(code().filter_map(|change| Some((&*change.path, change.before.as_deref()?))));
        let new = names(code().filter_map(|change| Some((&*change.path, change.after.as_deref()?))));
        let (lost, gained): (HashSet<&str>, HashSet<&str>) = (&old - &new, &new - &old);
        let now: HashMap<String, Vec<&str>> =
            tests().flat_map(|change| shapes(change.current(), &gained)).collect();
        let still_used = names(tests().map(|change| ("", change.current())));
        let mut renames = HashMap::new();
        for (shape, found) in tests().flat_map(|change| shapes(change.old(), &lost)) {
            let pairs =
                found.iter().zip(now.get(&shape).filter(|it| it.len() == found.len()).into_iter().flatten());
            for (old, new) in pairs.filter(|(old, _)| !still_used.contains(**old) || shape.contains("import"))
            {
                renames.entry((*old).to_owned()).or_insert((*new).to_owned());
            }
        }
        Self(renames)
    }

    /// `None` if the text has none of the old names.
    pub fn apply(&self, text: &str) -> Option<String> {
        let renamed = |(piece, is_name)| match self.0.get(piece) {
            Some(name) if is_name => name.as_str(),
            _ => piece,
        };
        let text_now: String = text.split_inclusive('\n').flat_map(pieces).map(renamed).collect();
        (text_now != text).then_some(text_now)
    }
}

/// Whether a file has only lost imports, as when a linter is satisfied.
pub fn only_loses_imports(change: &Change) -> bool {
    let code = |text| str::lines(text).map(str::trim_end).filter(|line| !line.is_empty() && !is_import(line));
    let [old, new] = [change.old(), change.current()].map(|text| names([("", text)].into_iter()));
    change.after.is_some()
        && code(change.old()).eq(code(change.current()))
        && new.is_subset(&old)
        && new != old
}

/// The old text with the new one's import lines in place of its own, if it has as many.
pub fn with_imports_of(old: &str, new: &str) -> String {
    let imports = |text| str::split_inclusive(text, '\n').filter(|line| is_import(line));
    if imports(old).count() != imports(new).count() {
        return old.to_owned();
    }
    let mut replacements = imports(new);
    old.split_inclusive('\n')
        .map(|line| if is_import(line) { replacements.next().unwrap_or(line) } else { line })
        .collect()
}
