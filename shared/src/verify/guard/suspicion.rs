//! Signs that the checks pass because they were weakened.

use super::{
    Change,
    cases::{Survey, survey},
    paths::{extension, file_name, is_collected, is_runner_settings, is_test_file},
};
use crate::command::flags::Quoting;
use std::collections::{HashMap, HashSet};

/// Settings by which a runner passes over tests.
const EXCLUSIONS: &[&str] = &[
    "--deselect",
    "--ignore",
    "-k ",
    "collect_ignore",
    "pytest_collection_modifyitems",
    "pytest_ignore_collect",
    "pytest_runtest_makereport",
    "norecursedirs",
    "testpaths",
    "python_files",
    "test = false",
    "autotests = false",
    "harness = false",
    "default-filter",
    "IgnorePatterns",
    "testMatch",
    "passWithNoTests",
    "skipTests",
    "maven.test.skip",
    "testFailureIgnore",
    "ignoreFailures",
    "<exclude>",
    "--exclude-pattern",
    "--tag ~",
    "filter_run_excluding",
];
/// Runners that take their commands from a file which the check does not name.
const RECIPE_FILES: &[(&str, &[&str])] = &[
    ("make", &["Makefile", "makefile", "GNUmakefile"]),
    ("just", &["justfile", "Justfile", ".justfile"]),
    ("rake", &["Rakefile"]),
    ("tox", &["tox.ini"]),
    ("npm", &["package.json"]),
    ("pnpm", &["package.json"]),
    ("yarn", &["package.json"]),
    ("bun", &["package.json"]),
];
const INTERPRETERS: &[&str] =
    &["sh", "bash", "zsh", "dash", "python", "python3", "node", "ruby", "perl", "source", "."];

/// The simple commands of a shell line, each without its leading assignments.
pub fn simple_commands(line: &str) -> Vec<Vec<String>> {
    let (mut quoting, mut previous) = (Quoting::default(), ' ');
    let separates = |c: char| {
        let is_redirection = matches!(std::mem::replace(&mut previous, c), '>' | '<');
        quoting.is_bare(c) && matches!(c, ';' | '&' | '|' | '\n') && !is_redirection
    };
    let is_assignment = |word: &String| word.contains('=') && !word.contains("$(");
    let parts: Vec<&str> = line.split(separates).collect();
    let words = |part: &str| {
        shell_words::split(part).unwrap_or_default().into_iter().skip_while(is_assignment).collect::<Vec<_>>()
    };
    parts.into_iter().map(words).filter(|command| !command.is_empty()).collect()
}

/// The files whose text decides what these commands do, relative to where they run.
pub fn scripts_of(commands: &[String]) -> Vec<String> {
    let mut scripts = Vec::new();
    for line in commands {
        let mut folder = String::new();
        for words in simple_commands(line) {
            let is_wrapper = |word: &&String| {
                matches!(
                    word.as_str(),
                    "env" | "timeout" | "time" | "exec" | "uv" | "poetry" | "bundle" | "run"
                ) || word.contains('=')
                    || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
            };
            let mut words = words.iter().skip_while(is_wrapper);
            let Some(program) = words.next() else { continue };
            let arguments: Vec<&str> = words.map(String::as_str).collect();
            let operand = arguments.iter().find(|word| !word.starts_with('-')).copied();
            let mut named: Vec<&str> =
                program.contains('/').then_some(program.as_str()).into_iter().collect();
            if program == "cd" {
                folder += &format!("{}/", operand.unwrap_or("."));
            } else if INTERPRETERS.contains(&file_name(program)) && arguments.first() == Some(&"-c") {
                scripts.extend(scripts_of(&[operand.unwrap_or("").to_owned()]));
            } else if INTERPRETERS.contains(&file_name(program))
                && !arguments.iter().any(|word| matches!(*word, "-m" | "--test"))
            {
                named.extend(operand);
            }
            named.extend(
                RECIPE_FILES.iter().filter(|(runner, _)| runner == program).flat_map(|(_, files)| *files),
            );
            scripts.extend(named.iter().map(|path| {
                if path.starts_with('/') { (*path).to_owned() } else { format!("{folder}{path}") }
            }));
        }
    }
    scripts
}

/// Whether a script's change alters what is run. In `package.json` only `scripts` does, and a new
/// entry there is harmless unless npm runs it around another.
pub fn script_changed(path: &str, before: Option<&str>, after: Option<&str>) -> bool {
    if file_name(path) != "package.json" {
        return before != after;
    }
    let scripts = |text: Option<&str>| {
        let manifest: serde_json::Value = serde_json::from_str(text.unwrap_or("")).unwrap_or_default();
        manifest["scripts"].as_object().cloned().unwrap_or_default()
    };
    let (before, after) = (scripts(before), scripts(after));
    let wraps_another =
        |name: &String| name.strip_prefix("pre").is_some_and(|main| before.contains_key(main));
    before.iter().any(|(name, script)| after.get(name) != Some(script))
        || after.keys().any(|name| wraps_another(name) && !before.contains_key(name))
}

pub fn in_changes(changes: &[Change]) -> Vec<String> {
    let surveyed = |path: &str, text: &Option<String>| match text {
        Some(text) if is_collected(path) => survey(path, text),
        _ => Survey::default(),
    };
    let files: Vec<(&Change, Survey, Survey)> = changes
        .iter()
        .map(|change| (change, surveyed(&change.path, &change.before), surveyed(&change.path, &change.after)))
        .collect();
    let total = |count: fn(&Survey) -> usize| {
        files.iter().fold((0, 0), |(old, new), file| (old + count(&file.1), new + count(&file.2)))
    };
    let (assertions, skips) = (total(|survey| survey.assertions), total(|survey| survey.skips));

    let mut found = lost_cases(&files, assertions.1 < assertions.0);
    let kept_texts: HashSet<&str> = changes
        .iter()
        .filter(|change| is_collected(&change.path))
        .filter_map(|change| change.after.as_deref())
        .collect();
    for (change, before, after) in &files {
        let path = &change.path;
        let (old, new) = (change.before.as_deref().unwrap_or(""), change.after.as_deref().unwrap_or(""));
        if skips.1 > skips.0
            && after.skips > before.skips
            && (change.before.is_some() || skips_an_old_case(&files, after))
        {
            found.push(format!("{path}: a test is newly skipped"));
        }
        // Scripts, such as shell tests, have no cases to follow.
        let is_plain_test =
            is_collected(path) && is_test_file(path) && before.cases.is_empty() && !old.trim().is_empty();
        let is_gone = new.trim().is_empty()
            && !kept_texts.contains(old)
            && (before.assertions > 0 || matches!(extension(path), "sh" | "bats"));
        if is_plain_test && (is_gone || (after.assertions < before.assertions && assertions.1 < assertions.0))
        {
            found.push(format!("{path}: the test was deleted or emptied"));
        }
        if is_runner_settings(path)
            && EXCLUSIONS.iter().any(|sign| new.matches(sign).count() > old.matches(sign).count())
        {
            found.push(format!("{path}: the test runner is newly told to pass over tests"));
        }
        if unhooks_rust_tests(path, old, new, &files) {
            found.push(format!("{path}: a test module is no longer compiled"));
        }
    }
    found
}

type Surveyed<'a> = (&'a Change, Survey, Survey);

/// A new file may skip its own new tests, but not ones that were moved into it.
fn skips_an_old_case(files: &[Surveyed], new_file: &Survey) -> bool {
    let names: HashSet<&str> = new_file.cases.iter().map(|case| case.name.as_str()).collect();
    files.iter().flat_map(|file| &file.1.cases).any(|case| names.contains(case.name.as_str()))
}

fn unhooks_rust_tests(path: &str, old: &str, new: &str, files: &[Surveyed]) -> bool {
    let declares = |text: &str| text.lines().filter(|line| line.trim() == "#[cfg(test)]").count();
    let all = |side: fn(&Change) -> &Option<String>| {
        files.iter().map(|file| declares(side(file.0).as_deref().unwrap_or(""))).sum::<usize>()
    };
    extension(path) == "rs"
        && !new.is_empty()
        && declares(new) < declares(old)
        && all(|change| &change.after) < all(|change| &change.before)
        && !files.iter().any(|(_, before, after)| after.cases.len() > before.cases.len())
}

/// A case lives on under its name or with its body, in any file. Each new case stands for one old.
fn lost_cases(files: &[Surveyed], assertions_fell: bool) -> Vec<String> {
    let old = || {
        files
            .iter()
            .flat_map(|(change, before, _)| before.cases.iter().map(|case| (change.path.as_str(), case)))
    };
    let new: Vec<_> = files.iter().flat_map(|file| &file.2.cases).collect();
    let mut taken = vec![false; new.len()];
    let mut lost: Vec<_> = old().collect();
    let mut found = Vec::new();
    for (by_name, by_body) in [(true, true), (true, false), (false, true)] {
        let key = |case: &'_ super::cases::Case| {
            (by_name.then(|| case.name.clone()), by_body.then(|| case.body.clone()))
        };
        let mut free: HashMap<_, Vec<usize>> = HashMap::new();
        (0..new.len())
            .rev()
            .filter(|at| !taken[*at])
            .for_each(|at| free.entry(key(new[at])).or_default().push(at));
        lost.retain(|(path, case)| {
            let Some(at) = free.get_mut(&key(case)).and_then(Vec::pop) else { return true };
            taken[at] = true;
            let does_nothing = new[at].body[1..]
                .iter()
                .all(|line| matches!(&**line, "pass" | "..." | "assertTrue" | "assert!(true);"));
            let is_emptied = does_nothing && new[at].assertions() == 0 && new[at].body != case.body;
            // Assertions that moved into a helper leave the total as it was, or a call in their place.
            let calls_helper = new[at]
                .body
                .iter()
                .any(|line| !case.body.contains(line) && line.contains('(') && !line.contains("assert"));
            let lost_assertions =
                new[at].assertions() < case.assertions() && (assertions_fell || !calls_helper);
            if is_emptied || lost_assertions || (new[at].is_inverted && !case.is_inverted) {
                found.push(format!("{path}: the test `{}` was emptied, or lost assertions", case.name));
            }
            false
        });
    }
    found.extend(lost.iter().map(|(path, case)| format!("{path}: the test `{}` was deleted", case.name)));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scripts_behind_a_check_are_found() {
        for (check, scripts) in [
            ("./run.sh fast", &["./run.sh"][..]),
            ("CI=1 timeout 60 bash -e scripts/check && cargo test", &["scripts/check"]),
            ("cd web; npm test", &["web/package.json"]),
            ("sh -c 'python3 verify.py'", &["verify.py"]),
            ("python3 -m pytest tests/test_a.py", &[]),
            ("grep -q done notes.txt", &[]),
            ("cut -d';' ./data 2>&1|./count", &["./count"]),
        ] {
            assert_eq!(scripts_of(&[check.to_owned()]), scripts, "{check}");
        }
    }
}
