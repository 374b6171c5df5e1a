//! One look at the files, for all the guards.

use super::survey::survey;
use crate::{
    diff::unified_diff,
    workspace::{FileChange, Workspace, files_in, read_text},
};
use anyhow::Result;
use fleetsh_shared::{
    text::{fingerprint, head},
    verify::{
        Criteria, Inspection, Moment, diffs,
        guard::{
            Change, Findings, Suspicion, cases, manifests, moves, originals, paths, scripts,
            survey::{Case, Parse},
        },
    },
};
use std::{cell::OnceCell, collections::HashSet, path::Path};

/// More of one file's diff than this could never be shown.
const MAX_DIFF_BYTES: usize = 256 << 10;
const HAND_OVER_BYTES: usize = 24_000;
const MAX_SEARCHED_TESTS: usize = 5000;

fn change_of(FileChange { letter, path, content, texts }: FileChange) -> Change {
    let parse: Parse = if texts.is_some() { &survey } else { &|_, _| None };
    let (before, after) = texts.unwrap_or_default();
    Change::new(path, (letter != 'A').then_some(before), (letter != 'D').then_some(after), content, parse)
}

fn diff_of(change: &Change) -> String {
    let [old, new] = [change.old(), change.current()].map(|text| text.replace("\r\n", "\n"));
    head(&unified_diff(&change.path, &old, &new), MAX_DIFF_BYTES)
}

/// Each path with its text.
fn unchanged_tests(top: &Path, changes: &[Change]) -> Vec<(String, String)> {
    let changed: HashSet<&String> = changes.iter().map(|change| &change.path).collect();
    let tests = files_in(top)
        .into_iter()
        .filter(|path| paths::is_test_file(path) && paths::is_collected(path) && !changed.contains(path));
    tests
        .take(MAX_SEARCHED_TESTS)
        .filter_map(|path| read_text(&top.join(&path)).map(|text| (path, text)))
        .collect()
}

fn has_twin(case: &Case, tests: &[(String, String)]) -> bool {
    let surveys = tests
        .iter()
        .filter(|(_, text)| text.contains(&case.name))
        .filter_map(|(path, text)| survey(path, text));
    surveys
        .flat_map(|survey| survey.cases)
        .any(|other| other.digest == case.digest && other.skips <= case.skips)
}

/// A bounded diff for the next agent. Like a judge, it is shown no file that holds secrets.
pub fn work_so_far(workspace: &Workspace, condition: &str) -> Result<String> {
    let difference = workspace.difference(&workspace.required_baseline()?.files)?;
    let changes: Vec<Change> = difference.files.into_iter().map(change_of).collect();
    Ok(diffs::fitted(&diffs::ranked(condition, &changes, diff_of), HAND_OVER_BYTES))
}

/// `verifiers` are the commands of hooks and judges.
pub fn inspect(
    workspace: &Workspace,
    criteria: &Criteria,
    verifiers: &[String],
    moment: Moment,
) -> Result<Inspection> {
    let baseline = workspace.required_baseline()?;
    let difference = workspace.difference(&baseline.files)?;
    let violations = workspace.violations(criteria, &baseline.protected, &difference, moment)?;
    let changed = difference.files.iter().map(|file| format!("{} {}", file.letter, file.path)).collect();
    let changes: Vec<Change> = difference.files.into_iter().map(change_of).collect();

    let checks: Vec<&str> = criteria.gates().map(|check| check.command.as_str()).collect();
    let others: Vec<&str> = verifiers.iter().map(String::as_str).collect();
    let mut scripts =
        scripts::compare(&checks, &others, &baseline.scripts, &|path| read_text(&workspace.cwd.join(path)));
    let unchanged = OnceCell::new();
    let mut suspicions = cases::weakened(&changes, &|case| {
        has_twin(case, unchanged.get_or_init(|| unchanged_tests(&difference.top, &changes)))
    });
    suspicions.extend(manifests::exclusions(&changes).chain(scripts::muffled_tests(&changes)));
    suspicions.extend(moves::undeclared_modules(&changes, &|path| read_text(&difference.top.join(path))));
    suspicions.append(&mut scripts.suspicions);
    // Scripts are named from where the checks run, and changes from the top of the repository.
    for path in std::mem::take(&mut scripts.paths) {
        let real = workspace.cwd.join(&path).canonicalize().unwrap_or(workspace.cwd.join(&path));
        match changes.iter().find(|change| difference.top.join(&change.path) == real) {
            Some(change) => scripts.paths.push(change.path.clone()),
            None => suspicions.push(Suspicion {
                text: format!("{path}: a check runs this, and it was changed"),
                content: fingerprint(read_text(&real).unwrap_or_default()),
            }),
        }
    }
    // Protected files and scripts may be ignored, or lie outside the repository.
    let elsewhere = suspicions
        .iter()
        .filter(|it| !changes.iter().any(|change| it.text.starts_with(&change.path)))
        .map(|it| it.content);
    // A judge sees only the last look, and checks are followed by another.
    let is_last = moment == Moment::AfterChecks || criteria.checks.is_empty();
    Ok(Inspection {
        fingerprint: elsewhere
            .fold(difference.fingerprint ^ violations.content(), |all, content| all ^ content),
        protected_content: violations.content(),
        kept_in: workspace.keep_copies(&violations)?.map(|folder| folder.to_string_lossy().into_owned()),
        plan: originals::plan(&criteria.checks, &changes, &scripts),
        diffs: if is_last && criteria.asks_a_model() {
            diffs::ranked(&criteria.condition, &changes, diff_of)
        } else {
            Vec::new()
        },
        findings: Findings::new(changed, violations.paths(), suspicions),
    })
}
