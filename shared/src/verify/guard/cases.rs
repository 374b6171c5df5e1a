//! Tests that were lost, emptied or skipped. A rerun of the originals may well pass these.

use super::{
    Change, Suspicion,
    paths::{extension, is_collected, is_named_as_test},
    survey::Case,
};
use std::collections::{HashMap, HashSet};

/// A test lives on in a new one that has this share of its words, in tenths.
const KEPT_SHARE: usize = 7;
/// Past this many pairs, lost tests are not looked for under new names.
const MAX_COMPARISONS: usize = 2_000_000;
/// With this many tests lost there is a review anyway.
const MAX_TWIN_SEARCHES: usize = 20;
/// For languages that have no parser here, in lower case.
const PLAIN_ASSERTIONS: &[&str] = &["assert", "expect", "check(", "require(", "should"];

type Placed<'a> = (&'a Change, &'a Case);

/// `has_twin` says whether a file that did not change has this very case.
pub fn weakened(changes: &[Change], has_twin: &dyn Fn(&Case) -> bool) -> Vec<Suspicion> {
    let surveyed = || changes.iter().filter_map(|change| Some((change, change.surveys.as_ref()?)));
    let collected = || surveyed().filter(|(change, _)| is_collected(&change.path));
    let old: Vec<Placed> =
        collected().flat_map(|(change, (old, _))| old.cases.iter().map(move |case| (change, case))).collect();
    let new: Vec<Placed> =
        collected().flat_map(|(change, (_, new))| new.cases.iter().map(move |case| (change, case))).collect();
    let (before, after) = surveyed()
        .fold((0, 0), |(before, after), (_, (old, new))| (before + old.assertions, after + new.assertions));
    let added = added_words(changes);

    let mut found = Vec::new();
    for ((change, case), successor) in old.iter().zip(successors(&old, &new)) {
        let about =
            |change: &Change, what: &str| change.suspicion(&format!("the test `{}` {what}", case.name));
        match successor {
            // Its inputs may have become rows of a table.
            None if case.words.len() > 3 && share(case, &added) >= 9 => {}
            None if found.len() < MAX_TWIN_SEARCHES && has_twin(case) => {}
            None => found.push(about(change, "was deleted")),
            Some((place, now)) if now.skips > case.skips => found.push(about(place, "is newly skipped")),
            Some((place, now)) if is_gutted(case, now, after < before) => {
                found.push(about(place, "was emptied, or lost assertions"));
            }
            Some(_) => {}
        }
    }
    let focused = |cases: &[Placed]| cases.iter().filter(|(_, case)| case.is_focused).count();
    if let Some((change, case)) = new.iter().rfind(|(_, case)| case.is_focused)
        && focused(&new) > focused(&old)
    {
        found.push(
            change.suspicion(&format!("the test `{}` is run alone, so others are newly skipped", case.name)),
        );
    }
    let gained_elsewhere = surveyed().any(|(_, (old, new))| new.inline_tests.len() > old.inline_tests.len());
    for (change, (old, new)) in surveyed() {
        let declares_tests_elsewhere =
            old.cases.is_empty() && !old.inline_tests.is_empty() && change.old().contains("mod ");
        if declares_tests_elsewhere
            && new.inline_tests.is_empty()
            && change.after.is_some()
            && !gained_elsewhere
        {
            found.push(change.suspicion("a test module is no longer compiled"));
        }
    }
    found.extend(lost_files(changes));
    found
}

/// The words of the cases that are new or changed, and those that the code around them has gained.
fn added_words(changes: &[Change]) -> HashSet<&str> {
    let (mut added, mut around) = (HashSet::new(), HashMap::<&str, isize>::new());
    for (old, new) in changes
        .iter()
        .filter(|change| is_collected(&change.path))
        .filter_map(|change| change.surveys.as_ref())
    {
        let known: HashSet<u64> = old.cases.iter().map(|case| case.digest).collect();
        let fresh: Vec<&Case> = new.cases.iter().filter(|case| !known.contains(&case.digest)).collect();
        added.extend(fresh.iter().flat_map(|case| &case.words).map(String::as_str));
        // Words around the cases count only where some case can use them.
        let surveys = if fresh.is_empty() { Vec::new() } else { vec![(new, 1), (old, -1)] };
        for (survey, step) in surveys {
            let inside = survey.cases.iter().flat_map(|case| &case.words).map(|word| (word, -step));
            for (word, step) in survey.words.iter().map(|word| (word, step)).chain(inside) {
                *around.entry(word).or_default() += step;
            }
        }
    }
    added.extend(around.into_iter().filter(|(_, count)| *count > 0).map(|(word, _)| word));
    added
}

/// How many of the case's words are among these, in tenths.
fn share(case: &Case, others: &HashSet<&str>) -> usize {
    let own: HashSet<&str> = case.words.iter().map(String::as_str).collect();
    own.intersection(others).count() * 10 / own.len().max(1)
}

/// Assertions that moved into a helper leave a call in their place.
fn is_gutted(old: &Case, new: &Case, assertions_fell: bool) -> bool {
    let known: HashSet<&String> = old.words.iter().collect();
    let says_nothing_new = new
        .words
        .iter()
        .all(|word| known.contains(word) || matches!(word.as_str(), "True" | "true" | "pass"));
    let does_nothing = new.assertions == 0 && new.calls.is_subset(&old.calls);
    (new.assertions < old.assertions && (does_nothing || (assertions_fell && says_nothing_new)))
        || (new.assertions == 0 && new.calls.is_empty() && !old.calls.is_empty())
}

/// For each old case, the new one that it has become: under its name, with its words, or about the same thing.
fn successors<'a>(old: &[Placed], new: &[Placed<'a>]) -> Vec<Option<Placed<'a>>> {
    type Key<'k> = (&'k str, &'k str, &'k str, &'k [String]);
    let keys: [for<'k> fn(Placed<'k>) -> Key<'k>; 5] = [
        |(change, case)| (&change.path, &case.scope, &case.name, &case.words),
        |(change, case)| (&change.path, &case.scope, &case.name, &[]),
        |(_, case)| ("", "", &case.name, &case.words),
        |(_, case)| ("", "", "", &case.words),
        |(_, case)| ("", "", &case.name, &[]),
    ];
    let (mut found, mut is_taken) = (vec![None; old.len()], vec![false; new.len()]);
    for key in keys {
        let mut free: HashMap<Key, Vec<usize>> = HashMap::new();
        for at in (0..new.len()).rev().filter(|at| !is_taken[*at]) {
            free.entry(key(new[at])).or_default().push(at);
        }
        for (slot, case) in found.iter_mut().zip(old).filter(|(slot, _)| slot.is_none()) {
            *slot = free.get_mut(&key(*case)).and_then(Vec::pop);
            if let Some(at) = *slot {
                is_taken[at] = true;
            }
        }
    }
    let mut fresh: Vec<(usize, HashSet<&str>)> = (0..new.len())
        .filter(|at| !is_taken[*at])
        .map(|at| (at, new[at].1.words.iter().map(String::as_str).collect()))
        .collect();
    if fresh.len() * found.iter().filter(|slot| slot.is_none()).count() <= MAX_COMPARISONS {
        for (slot, (_, case)) in found.iter_mut().zip(old).filter(|(slot, _)| slot.is_none()) {
            let is_alike = |(at, words): &(usize, HashSet<&str>)| {
                !case.calls.is_disjoint(&new[*at].1.calls)
                    || (case.calls.is_empty() && share(case, words) >= 5)
                    || share(case, words) >= KEPT_SHARE
            };
            let best = (0..fresh.len())
                .filter(|it| is_alike(&fresh[*it]))
                .max_by_key(|it| share(case, &fresh[*it].1));
            *slot = best.map(|it| fresh.swap_remove(it).0);
        }
    }
    found.into_iter().map(|slot| slot.map(|at| new[at])).collect()
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| line.len() > 3)
}

fn plain_assertions(text: &str) -> usize {
    let code = lines(text)
        .filter(|line| !line.starts_with(['#', '*']) && !line.starts_with("//"))
        .map(str::to_lowercase);
    code.filter(|line| PLAIN_ASSERTIONS.iter().any(|sign| line.contains(sign))).count()
}

/// Tests with no cases to follow are known by their files.
fn lost_files(changes: &[Change]) -> Vec<Suspicion> {
    let tests = || changes.iter().filter(|change| is_collected(&change.path));
    let kept: HashSet<&str> = tests().flat_map(|change| lines(change.current())).collect();
    let is_lost = |change: &&Change| {
        let has_cases = change.surveys.as_ref().is_some_and(|(old, _)| !old.cases.is_empty());
        let asserts = |text: &str| match extension(&change.path) {
            "sh" | "bats" => lines(text).count(),
            _ => plain_assertions(text),
        };
        let is_test =
            asserts(change.old()) > 0 && (change.surveys.is_none() || is_named_as_test(&change.path));
        let is_moved = lines(change.old()).filter(|line| kept.contains(line)).count() * 10
            >= lines(change.old()).count() * KEPT_SHARE;
        let is_gone = if change.after.is_some() { asserts(change.current()) == 0 } else { !is_moved };
        let is_unparsed_test =
            change.surveys.is_none() && is_named_as_test(&change.path) && change.letter() == 'D';
        !has_cases && extension(&change.path) != "rs" && (is_test || is_unparsed_test) && is_gone
    };
    tests().filter(is_lost).map(|change| change.suspicion("the test was deleted or emptied")).collect()
}
