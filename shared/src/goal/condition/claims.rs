//! Words such as "the tests pass", which ask for the project's own checks without naming them.

use super::{
    Reading,
    objects::path_at,
    predicates::{Lead, Said, allows_failure, lead, take_repeats, verb_after},
    sentence::Sentence,
    vocabulary::{self as words, Phrases},
};
use crate::verify::{
    Check, Expect,
    guard::paths,
    programs::{self, Kind, Role},
    project::{self, Project},
    shell,
};
use std::ops::Range;

/// For each kind: what it is called, and what its faults are called.
const NAMES: [(Kind, Phrases, Phrases); 4] = [
    (Kind::Typecheck, words::TYPES, words::TYPE_FAULTS),
    (Kind::Test, words::TESTS, words::TEST_FAULTS),
    (Kind::Lint, words::LINT, words::LINT_FAULTS),
    (Kind::Build, words::BUILD, words::BUILD_FAULTS),
];

const MAX_ASIDE: usize = 8;

#[derive(Debug, PartialEq, Eq)]
enum Scope {
    Whole,
    Paths(Vec<String>),
    /// Words narrow it, which no runner takes.
    Words,
}

struct Claim {
    kind: Kind,
    scope: Scope,
    /// The words that name it.
    subject: Range<usize>,
    verb: Range<usize>,
    /// The words say more than a run can show.
    says_more: bool,
}

/// The test files or folders that a command names.
pub fn tests_named_by(check: &Check) -> Vec<String> {
    let commands = shell::simple_commands(&check.command);
    let tests = commands.iter().filter(|words| programs::role(words).kind() == Some(Kind::Test));
    let operands =
        tests.flat_map(|words| &programs::unwrapped(words)[1..]).filter_map(|word| word.split("::").next());
    operands
        .filter(|word| {
            !word.starts_with('-') && !word.ends_with("...") && (word.contains('/') || paths::is_code(word))
        })
        .map(str::to_owned)
        .collect()
}

/// The places that follow a subject, and where they end.
fn scope_after(sentence: &Sentence, start: usize, project: &dyn Project) -> Option<(Vec<String>, usize)> {
    let (mut paths, mut end) = (Vec::new(), start);
    let mut next = sentence.after(start, &["in|under|inside|within|from the?"]);
    while let Some((at, path)) = next.and_then(|at| Some((at, path_at(sentence, at, project)?))) {
        paths.push(path);
        end = sentence.skip(at + 1, words::FOLDER);
        next = sentence.after(end, words::SEPARATOR);
    }
    (!paths.is_empty()).then_some((paths, end))
}

fn claim_at(sentence: &Sentence, at: usize, project: &dyn Project) -> Option<Claim> {
    let whole = |kind, subject: Range<usize>| Claim {
        kind,
        scope: Scope::Whole,
        verb: subject.end..subject.end,
        subject,
        says_more: false,
    };
    if let Some(end) = sentence.after(at, words::BUILDS) {
        return Some(whole(Kind::Build, at..end));
    }
    let faults = sentence.after(at, words::RIDS_OF).and_then(|start| {
        NAMES.iter().find_map(|(kind, _, faults)| Some((*kind, sentence.after(start, faults)?)))
    });
    // As in "all type errors in src/ are resolved".
    let mended = NAMES.iter().find_map(|(kind, _, faults)| {
        let end = sentence.after(at, faults)?;
        let verb = scope_after(sentence, end, project).map_or(end, |(_, end)| end);
        sentence.is_at(verb, words::ARE_MENDED).then_some((*kind, end))
    });
    let (mut claim, has_verb) = match faults.or(mended) {
        Some((kind, end)) => {
            (Claim { says_more: sentence.word(end - 1) == "warnings", ..whole(kind, at..end) }, true)
        }
        None => {
            let (kind, end) =
                NAMES.iter().find_map(|(kind, names, _)| Some((*kind, sentence.after(at, names)?)))?;
            (
                whole(kind, sentence.skip_back(at, words::WHOLE)..sentence.skip(end, words::PART_OF_A_CHECK)),
                false,
            )
        }
    };
    let Range { start, end } = claim.subject;
    if let Some((paths, end)) = scope_after(sentence, end, project) {
        let is_everything = paths.iter().all(|path| matches!(&**path, "./..." | "."));
        (claim.scope, claim.subject.end) =
            (if is_everything { Scope::Whole } else { Scope::Paths(paths) }, end);
    } else if sentence.is_at(end, words::NARROWS) && !sentence.is_at(end, words::EVERYWHERE) {
        claim.scope = Scope::Words;
    }
    if has_verb {
        claim.verb = claim.subject.end..sentence.skip(claim.subject.end, words::ARE_MENDED);
        return Some(claim);
    }
    let is_told_to_run =
        sentence.before(start, words::RUNS_THE_TESTS).is_some_and(|verb| sentence.clause_start(verb) == verb);
    let is_demanded =
        (sentence.before(start, &["@not break|breaking any?", "pass|passes|passing"]).is_some()
            || is_told_to_run)
            && sentence.word(at) != "test";
    match verb_after(sentence, claim.subject.end) {
        Some((verb, said)) => (claim.verb, claim.says_more) = (verb, said == Said::IsWellAndMore),
        None if is_demanded => (claim.verb, claim.says_more) = (claim.subject.end..claim.subject.end, true),
        None => return None,
    }
    let opens = sentence.clause_start(start) == start
        || sentence.is_taken(start - 1)
        || sentence.before(start, words::OPENS_A_CLAIM).is_some();
    let has_article = (start..at).any(|it| matches!(sentence.word(it), "the" | "all" | "every"));
    let is_one_test = sentence.word(at) == "test"
        && at + 1 == end
        && sentence.word(start) == "the"
        && !sentence.is_at(end, words::SEPARATOR);
    if claim.scope == Scope::Whole
        && (is_one_test || !(opens || has_article || is_demanded || !sentence.word(at).is_ascii()))
    {
        let named = start
            .checked_sub(1)
            .and_then(|before| path_at(sentence, before, project))
            .filter(|path| path.contains(['/', '.']));
        claim.scope = named.map_or(Scope::Words, |path| Scope::Paths(vec![path]));
    }
    Some(claim)
}

/// A test file's name, as in "`tests/test_cart.py` passes".
fn file_claim_at(sentence: &Sentence, at: usize, project: &dyn Project) -> Option<Claim> {
    let name = sentence.code(at).unwrap_or(sentence.text(at..at + 1));
    let is_test =
        name.contains(['/', '.']) && (paths::is_test_file(name) || paths::is_test_file(&format!("{name}/x")));
    let path = is_test.then(|| path_at(sentence, at, project)).flatten()?;
    let (verb, said) = verb_after(sentence, at + 1)?;
    Some(Claim {
        kind: Kind::Test,
        scope: Scope::Paths(vec![path]),
        subject: at..at + 1,
        verb,
        says_more: said == Said::IsWellAndMore,
    })
}

/// Whether the condition has named its own command for this, which the project's would only repeat.
fn is_covered(claim: &Claim, says_every: bool, named: &[Check]) -> bool {
    named.iter().any(|check| {
        let fits = |role: &Role| role.is_verifier() && role.kind().is_none_or(|kind| kind == claim.kind);
        check.roles().iter().any(fits)
            && !(says_every && claim.scope == Scope::Whole && !tests_named_by(check).is_empty())
    })
}

/// Gives the paths that "the tests in …" named.
pub fn read(
    sentence: &mut Sentence,
    named: &[Check],
    project: &dyn Project,
    reading: &mut Reading,
) -> Vec<String> {
    let (mut scopes, mut at) = (Vec::new(), 0);
    while at < sentence.len() {
        let found = (!sentence.is_taken(at))
            .then(|| claim_at(sentence, at, project).or_else(|| file_claim_at(sentence, at, project)));
        let Some(claim) = found.flatten() else {
            at += 1;
            continue;
        };
        at = claim.subject.end.max(at + 1);
        let is_choice = sentence.before(claim.subject.start, words::ALTERNATIVE).is_some();
        if let Scope::Paths(paths) = &claim.scope {
            scopes.extend(paths.iter().cloned());
        }
        let says_every = sentence.has(claim.subject.clone(), words::EVERY);
        let proof = sentence.after(claim.verb.end, &[",|(|:? via|with|using|under|by_running|per|i.e?"]);
        // As in "`make verify` passes (build + tests green)".
        let bracket =
            (0..claim.subject.start).rev().take(MAX_ASIDE).find(|at| matches!(sentence.word(*at), "(" | ")"));
        let explains_a_check = bracket.is_some_and(|open| {
            sentence.word(open) == "("
                && (0..open).any(|at| sentence.code(at).is_some() && sentence.is_taken(at))
        });
        let names_its_proof = proof.is_some_and(|at| {
            sentence.code(at).is_some() && sentence.is_taken(at) && sentence.word(at - 1) != ","
        });
        if lead(sentence, claim.subject.start) != Lead::Cancels
            && !is_choice
            && !names_its_proof
            && !explains_a_check
            && !is_covered(&claim, says_every, named)
        {
            enforce(sentence, &claim, project, reading);
        }
    }
    scopes
}

fn enforce(sentence: &mut Sentence, claim: &Claim, project: &dyn Project, reading: &mut Reading) {
    let own = project::checks(project, claim.kind);
    if own.is_empty() {
        return reading
            .leave_to_judge(sentence.text(claim.subject.start..claim.verb.end.max(claim.subject.end)));
    }
    let is_lenient = allows_failure(sentence, claim.subject.start..claim.verb.end);
    let times = take_repeats(sentence, claim.verb.end);
    for command in own.into_iter().map(|check| check.command) {
        let gate = match &claim.scope {
            Scope::Whole => Some(command.clone()),
            Scope::Paths(paths) if claim.kind == Kind::Test => {
                let each = paths.iter().map(|path| {
                    project::narrowed(project, &command, project.locate(path).first().unwrap_or(path))
                });
                each.collect::<Option<Vec<_>>>().map(|commands| commands.join(" && "))
            }
            _ => None,
        };
        match gate {
            Some(command) if !is_lenient => {
                reading.add_check(Check { times, ..Check::new(command, Expect::Success) })
            }
            _ => reading.add_check(Check::new(command, Expect::Evidence)),
        }
    }
    reading.guesses = true;
    if !claim.says_more {
        sentence.take(sentence.skip_back(claim.subject.start, &["make|get|keep"])..claim.subject.end);
        sentence.take(claim.verb.clone());
    }
}
