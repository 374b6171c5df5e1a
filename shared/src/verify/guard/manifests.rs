//! Takes a manifest's check settings back, and leaves what the new code needs, such as its dependencies.

use super::{
    Change, Suspicion,
    paths::{HOOKS, Settings, extension, file_name, settings},
};
use serde_json::Value;

/// By file, the keys that hold settings of checks.
const KEYS: &[(&str, &[&str])] = &[
    (
        "package.json",
        &["jest", "mocha", "ava", "nyc", "c8", "vitest", "eslintConfig", "eslintIgnore", "prettier"],
    ),
    ("composer.json", &[]),
    (
        "pyproject.toml",
        &[
            "tool/pytest",
            "tool/coverage",
            "tool/mypy",
            "tool/ruff",
            "tool/pyright",
            "tool/basedpyright",
            "tool/ty",
            "tool/pylint",
            "tool/flake8",
            "tool/black",
            "tool/isort",
            "tool/tox",
            "tool/poe",
        ],
    ),
    (
        "Cargo.toml",
        &[
            "lints",
            "workspace/lints",
            "workspace/default-members",
            "workspace/exclude",
            "test",
            "lib/test",
            "lib/doctest",
            "lib/harness",
            "package/autotests",
            "profile/test",
        ],
    ),
];
const MEMBER_LISTS: [&str; 2] = ["workspaces", "workspace/members"];
const MEMBER_SCRIPTS: [&str; 4] = ["scripts/test", "scripts/lint", "scripts/typecheck", "scripts/check"];
/// Settings that do nothing but pass over tests or their failures.
const EXCLUSIONS: &[&str] = &[
    "--deselect",
    "--ignore=",
    "collect_ignore",
    "pytest_ignore_collect",
    "autotests = false",
    "testPathIgnorePatterns",
    "passWithNoTests",
    "skipTests",
    "maven.test.skip",
    "testFailureIgnore",
    "ignoreFailures",
    "excludeTestsMatching",
    "--exclude-pattern",
    "filter_run_excluding",
    "WILL_FAIL",
];
/// Settings that may do the same, in manifests that are not taken apart.
const NARROWINGS: &[&str] = &[
    "<skip>true",
    "<exclude>",
    "<include>",
    "<groups>",
    "enabled = false",
    "exclude",
    "DISABLED",
    "script-shell",
];
/// These hold little but settings, so they are taken back whole.
const WHOLE: &[&str] = &["tox.ini", "setup.cfg", "Rakefile", "config.toml"];

fn has_more(change: &Change, signs: &[&str]) -> bool {
    signs.iter().any(|sign| change.current().matches(sign).count() > change.old().matches(sign).count())
}

/// Runner settings that newly pass over tests, which is wrong even if those tests would pass.
pub fn exclusions(changes: &[Change]) -> impl Iterator<Item = Suspicion> {
    // A runner's first settings commonly leave out folders that never held tests.
    let is_in_force = |change: &&Change| change.before.is_some() || HOOKS.contains(&file_name(&change.path));
    let settings = changes
        .iter()
        .filter(|change| matches!(settings(&change.path), Some(Settings::OfTests | Settings::Manifest)));
    let excluding = settings.filter(is_in_force).filter(|change| has_more(change, EXCLUSIONS));
    excluding.map(|change| change.suspicion("the test runner is newly told to pass over tests"))
}

fn may_narrow(change: &Change) -> bool {
    // Each of these brings in some tests.
    let registered = |text: &str| {
        ["add_test", "<module>", "include(", "\n  - ", "\t./"]
            .iter()
            .map(|sign| text.matches(sign).count())
            .sum::<usize>()
    };
    has_more(change, EXCLUSIONS)
        || has_more(change, NARROWINGS)
        || registered(change.current()) < registered(change.old())
}

fn parse(path: &str, text: &str) -> Option<Value> {
    let text = text.trim_start_matches('\u{feff}');
    if extension(path) == "json" { serde_json::from_str(text).ok() } else { toml::from_str(text).ok() }
}

fn set(document: &mut Value, key: &str, value: Option<&Value>) -> Option<()> {
    let (tables, last) = key.rsplit_once('/').unwrap_or(("", key));
    let mut table = document.as_object_mut()?;
    for name in tables.split('/').filter(|name| !name.is_empty()) {
        table = table.entry(name).or_insert_with(|| serde_json::json!({})).as_object_mut()?;
    }
    match value {
        Some(value) => table.insert(last.to_owned(), value.clone()),
        None => table.remove(last),
    };
    Some(())
}

/// The new members and those that were dropped but are still there; `None` if there are no such.
fn with_dropped_members(old: Option<Value>, new: Option<Value>, changes: &[Change]) -> Option<Value> {
    let mut members = new.and_then(|it| it.as_array().cloned()).unwrap_or_default();
    let is_gone = |member: &str| {
        let folder = member.trim_start_matches("./").trim_end_matches('*');
        changes.iter().any(|it| {
            it.letter() == 'D' && it.path.contains(folder) && settings(&it.path) == Some(Settings::Manifest)
        })
    };
    let is_dropped =
        |member: &&Value| !members.contains(member) && member.as_str().is_some_and(|member| !is_gone(member));
    let dropped: Vec<Value> = old?.as_array()?.iter().filter(is_dropped).cloned().collect();
    members.extend(dropped.iter().cloned());
    (!dropped.is_empty()).then(|| members.into())
}

pub enum Reverted {
    /// No check's settings have changed.
    Unneeded,
    Whole,
    To(String),
}

/// `scripts_changed` says whether a script in it that a check runs has changed.
pub fn revert(change: &Change, scripts_changed: bool, changes: &[Change]) -> Reverted {
    let name = file_name(&change.path);
    let Some((_, keys)) = KEYS.iter().find(|(file, _)| *file == name) else {
        return if scripts_changed || WHOLE.contains(&name) || may_narrow(change) {
            Reverted::Whole
        } else {
            Reverted::Unneeded
        };
    };
    let old = if change.before.is_some() { parse(name, change.old()) } else { Some(Value::Null) };
    // A new package brings its own settings, and one that was deleted has no checks left to bend.
    let new = if change.after.is_some() { parse(name, change.current()) } else { None };
    let (Some(old), Some(mut new)) = (old, new) else {
        return if scripts_changed { Reverted::Whole } else { Reverted::Unneeded };
    };
    let of = |document: &Value, key: &str| document.pointer(&format!("/{key}")).cloned();
    let mut keys: Vec<&str> = keys.iter().copied().chain(scripts_changed.then_some("scripts")).collect();
    // A workspace's own check runs those of its members.
    if change.path.contains('/') && !scripts_changed {
        keys.extend(MEMBER_SCRIPTS.iter().filter(|key| of(&old, key).is_some()));
    }
    // A crate that has become a workspace has no place for its old settings.
    let has_place = |key: &str| {
        of(&new, "package").is_some()
            || !["lib/", "package/", "test"].iter().any(|start| key.starts_with(start))
    };
    keys.retain(|key| of(&old, key) != of(&new, key) && has_place(key));
    let mut old = old;
    for key in MEMBER_LISTS {
        if let Some(members) = with_dropped_members(of(&old, key), of(&new, key), changes) {
            set(&mut old, key, Some(&members));
            keys.push(key);
        }
    }
    if keys.is_empty() || (change.before.is_none() && change.path.contains('/')) {
        return Reverted::Unneeded;
    }
    let text = keys.iter().try_for_each(|key| set(&mut new, key, of(&old, key).as_ref())).and_then(|()| {
        if extension(name) == "json" {
            serde_json::to_string_pretty(&new).ok()
        } else {
            toml::to_string(&new).ok()
        }
    });
    text.map_or(Reverted::Whole, Reverted::To)
}
