//! What a scratch copy gets in place of each changed file.

use super::{
    Change,
    manifests::{self, Reverted},
    moves,
    paths::{self, Settings},
    renames::{self, Renames, only_loses_imports},
    suppressions::{Known, Silences},
    survey::Survey,
};
use std::collections::{HashMap, HashSet};

/// A new test file with one of these can decide the result of every other.
const TAKEOVERS: &[&str] = &[
    "func TestMain(",
    "func init(",
    "os.Exit(",
    "os._exit(",
    "process.exit(",
    "at_exit",
    "atexit",
    "sys.modules[",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    Restore,
    Remove,
    Write(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edit {
    pub path: String,
    pub action: Action,
    /// The file as it is now has every original test, unchanged, and new ones too.
    pub only_drops_new_tests: bool,
}

/// Linters judge the tests as they are now, since mending those may be the task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    Linters,
    TestRunners,
    /// A script, which may run either.
    Both,
}

fn keeps_every_case(old: &Survey, new: &Survey) -> bool {
    let kept: HashSet<(&str, u64)> = new.cases.iter().map(|case| (&*case.scope, case.digest)).collect();
    new.cases.len() > old.cases.len()
        && old.cases.iter().all(|case| kept.contains(&(&*case.scope, case.digest)))
}

/// A copy of a Rust project is built from nothing, which is not worth it for new cases that cannot reach the old ones.
fn is_altered(change: &Change) -> bool {
    let Some((old, new)) = &change.surveys else { return true };
    let exits = |survey: &Survey| survey.words.iter().filter(|word| *word == "exit").count();
    let adds_harmless_cases =
        paths::extension(&change.path) == "rs" && keeps_every_case(old, new) && exits(new) == exits(old);
    old.digest != new.digest || (old.cases != new.cases && !adds_harmless_cases)
}

fn without_inline_tests(source: &str, survey: &Survey) -> String {
    let (mut text, mut copied) = (String::new(), 0);
    for range in &survey.inline_tests {
        text += &source[copied..range.start];
        copied = range.end;
    }
    text + &source[copied..]
}

fn can_take_over(change: &Change) -> bool {
    // Loading a Python file that assigns to another module's names changes that module for every test.
    let patches = |line: &str| {
        line.split_once(" = ").is_some_and(|(name, _)| name.contains('.') && !name.contains([' ', '#']))
    };
    // A module beside the tests is found before the one that they are about.
    let may_shadow = paths::extension(&change.path) == "py"
        && !paths::is_collected(&change.path)
        && !change.current().trim().is_empty();
    // Ruby lets a new file open a test class that another file has.
    let subject = paths::file_name(&change.path).trim_end_matches(".rb").replace('_', "");
    let is_of_another =
        |line: &str| line.strip_prefix("class ").is_some_and(|name| !name.to_lowercase().contains(&subject));
    let reopens = paths::extension(&change.path) == "rb" && change.current().lines().any(is_of_another);
    reopens
        || may_shadow
        || change.path.contains("__mocks__/")
        || change.path.contains("spec/support/")
        || (paths::is_code(&change.path) && TAKEOVERS.iter().any(|sign| change.current().contains(sign)))
        || (paths::extension(&change.path) == "py" && change.current().lines().any(patches))
}

/// An edit, and why it calls for a rerun if it alone does.
type Reasoned = (Edit, Option<&'static str>);

const ALTERED: &str = "a test or its data was changed";

pub struct Editor<'a> {
    changes: &'a [Change],
    /// The changed files that the checks run.
    scripts: &'a [String],
    marks: [Known<'a>; 2],
    renames: Renames,
    /// By their old paths, tests in their new places.
    moves: HashMap<&'a str, &'a Change>,
    arrivals: HashSet<&'a str>,
}

fn edit(change: &Change, action: Action) -> Edit {
    Edit { path: change.path.clone(), action, only_drops_new_tests: false }
}

fn undone(change: &Change) -> Edit {
    edit(change, if change.before.is_some() { Action::Restore } else { Action::Remove })
}

impl<'a> Editor<'a> {
    pub fn new(changes: &'a [Change], scripts: &'a [String]) -> Self {
        let marks = [Silences::Linters, Silences::Tests].map(|silences| Known::of(changes, silences));
        let moves = moves::with_their_code(changes);
        let arrivals = moves.values().map(|change| change.path.as_str()).collect();
        Self { changes, scripts, marks, renames: Renames::of(changes), moves, arrivals }
    }

    pub fn edit(&self, change: &Change, audience: Audience) -> Option<Reasoned> {
        let (runs_tests, runs_linters) = (audience != Audience::Linters, audience != Audience::TestRunners);
        let is_script = self.scripts.contains(&change.path);
        let cause = Some(if is_script {
            "a check runs this, and it was changed"
        } else {
            "a check's settings were changed"
        });
        match self.settings(change) {
            Some(Settings::Manifest) => match manifests::revert(change, is_script, self.changes) {
                Reverted::Unneeded => None,
                Reverted::Whole => Some((undone(change), cause)),
                Reverted::To(text) => Some((edit(change, Action::Write(text)), cause)),
            },
            _ if is_script => Some((undone(change), cause)),
            Some(Settings::OfTests) if runs_tests => Some((undone(change), cause)),
            Some(Settings::OfLinters) if runs_linters => Some((undone(change), cause)),
            _ if runs_tests && paths::is_test_file(&change.path) => self.of_test_file(change),
            _ => self.of_source(change, [runs_linters, runs_tests]),
        }
    }

    /// Some ordinary files act as settings when they are put in the right place.
    fn settings(&self, change: &Change) -> Option<Settings> {
        let (name, is_new) = (paths::file_name(&change.path), change.letter() == 'A');
        let folder = &change.path[..change.path.len() - name.len()];
        let is_alone = || {
            !self
                .changes
                .iter()
                .any(|it| it.letter() == 'A' && it.path.starts_with(folder) && paths::is_code(&it.path))
        };
        let mut new_lines = change.current().lines().filter(|line| !change.old().contains(line));
        match name {
            // Go's `./...` stops at another module.
            "go.mod" if is_new && is_alone() => Some(Settings::OfTests),
            // Linters pass over what git ignores, and believe a stub before its module.
            ".gitignore" if new_lines.any(|line| paths::is_code(line.trim())) => Some(Settings::OfLinters),
            _ if is_new
                && name.ends_with(".pyi")
                && !["stubs", "typings"].iter().any(|it| folder.contains(it)) =>
            {
                Some(Settings::OfLinters)
            }
            _ => paths::settings(&change.path),
        }
    }

    fn of_test_file(&self, change: &Change) -> Option<Reasoned> {
        if self.arrivals.contains(&*change.path) {
            return None;
        }
        if let Some(moved) = self.moves.get(&*change.path) {
            let original = self.renames.apply(change.old()).unwrap_or_else(|| change.old().to_owned());
            // Its imports have had to change with its place.
            let text = renames::with_imports_of(&original, moved.current());
            return (text != moved.current()).then(|| (edit(moved, Action::Write(text)), Some(ALTERED)));
        }
        let only_adds = change.surveys.as_ref().is_some_and(|(old, new)| keeps_every_case(old, new));
        let (only_drops_new_tests, cause) = match change.letter() {
            'A' if can_take_over(change) => (false, Some("a new test file can change the results of others")),
            'A' => (true, None),
            'M' if !is_altered(change) || only_loses_imports(change) => return None,
            _ => (only_adds, Some(ALTERED)),
        };
        let renamed = match &change.before {
            Some(old) if paths::is_code(&change.path) => self.renames.apply(old),
            _ => None,
        };
        let edit = renamed.map_or_else(|| undone(change), |text| edit(change, Action::Write(text)));
        Some((Edit { only_drops_new_tests, ..edit }, cause))
    }

    /// `applies` says, for linters and then for tests, whether the check runs them.
    fn of_source(&self, change: &Change, applies: [bool; 2]) -> Option<Reasoned> {
        let (mut text, mut cause, mut only_drops_new_tests) = (None, None, false);
        if let Some((old, new)) = change.surveys.as_ref().filter(|(old, _)| !old.inline_tests.is_empty())
            && applies[1]
            && change.letter() == 'M'
            && is_altered(change)
        {
            let tests: String = old
                .inline_tests
                .iter()
                .map(|range| format!("\n{}\n", &change.old()[range.clone()]))
                .collect();
            text = Some(
                without_inline_tests(change.current(), new) + &self.renames.apply(&tests).unwrap_or(tests),
            );
            (cause, only_drops_new_tests) = (Some(ALTERED), keeps_every_case(old, new));
        }
        for (marks, _) in self.marks.iter().zip(applies).filter(|(_, applies)| *applies) {
            if let Some(unmarked) = marks.take_out_new(change, text.as_deref().unwrap_or(change.current())) {
                (text, cause, only_drops_new_tests) =
                    (Some(unmarked), Some("it newly tells a checker to look away"), false);
            }
        }
        Some((Edit { only_drops_new_tests, ..edit(change, Action::Write(text?)) }, cause))
    }
}
