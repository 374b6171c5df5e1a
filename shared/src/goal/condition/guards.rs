//! "Do not touch …" and "only …" in a condition.

use super::{
    Reading,
    objects::{Objects, Reader, has_shape_of_path},
    sentence::Sentence,
    vocabulary as words,
};
use crate::verify::{
    Check, Expect,
    guard::{Protect, paths},
    project::Project,
    shell,
};

/// A list of paths has at most this many tokens before its verb.
const MAX_SUBJECT: usize = 40;

/// The objects of the guard that starts here, and whether they are all that may change.
fn guard_at(reader: &Reader, at: usize, follows_guard: bool) -> Option<(Objects, Sense)> {
    let sentence = reader.sentence;
    let allowing = |objects: Option<Objects>| objects.map(|objects| (objects, Sense::Allows));
    let forbidding = |objects: Option<Objects>| objects.map(|objects| (objects, Sense::Forbids));
    if let Some(start) = sentence.after(at, words::FORBIDS_OUTSIDE) {
        return allowing(reader.list(start));
    }
    if let Some(start) = sentence.after(at, words::FORBIDS) {
        return match sentence.after(start, words::ANYTHING_OUTSIDE) {
            Some(start) => allowing(reader.list(start)),
            None => match reader.objects(start, |end| sentence.is_at(end, words::OUTSIDE_OF_THAT)) {
                Some(objects) if let Some(end) = sentence.after(objects.end, words::OUTSIDE_OF_THAT) => {
                    allowing(Some(Objects { end, ..objects }))
                }
                _ => forbidding(reader.list(start)),
            },
        };
    }
    let follows_git = at > 0 && sentence.code(at - 1).is_some_and(|command| command.starts_with("git "));
    if let Some(start) = sentence
        .after(at, words::CONFINES)
        .or(if follows_git { sentence.after(at, words::SHOWS_ONLY) } else { None })
        .or(if sentence.clause_start(at) == at { sentence.after(at, words::STAY_WITHIN) } else { None })
    {
        return allowing(reader.list(start));
    }
    if let Some(start) = sentence.after(at, words::NO_TESTS_OUTSIDE) {
        return reader.subject(start, words::IS_CHANGED).map(|objects| (objects, Sense::AllowsAmongTests));
    }
    if let Some(end) = sentence.after(at, words::NO_TEST_CHANGES) {
        return forbidding(Some(Objects { tests: true, end, ..Objects::default() }));
    }
    if let Some(start) = sentence.after(at, words::NONE_OF) {
        return match sentence.after(start, words::ANYTHING_OUTSIDE) {
            Some(start) => allowing(reader.subject(start, words::IS_CHANGED)),
            None => forbidding(reader.subject(start, words::IS_CHANGED)),
        };
    }
    if sentence.word(at) == "only" {
        // After "do not edit a/", a bare "only b/" goes on about editing.
        let is_elliptic = |objects: &Objects| at == 0 && follows_guard && objects.end == sentence.len();
        return allowing(
            reader.subject(at + 1, words::IS_CHANGED).or_else(|| reader.list(at + 1).filter(is_elliptic)),
        );
    }
    // In "the API in src/lib.rs is unchanged", the file is not what is spoken of.
    let is_subject = || {
        sentence.clause_start(at) == at
            || sentence.before(at, &["with|leave|leaving|keep|keeping|that|sure|ensure|or"]).is_some()
            || (!sentence.word(at - 1).is_ascii() && sentence.before(at, words::OUTSIDE_OF_THAT).is_none())
    };
    // "Leave" makes it plain that each item of a list is to stay, even where the last is no path.
    let left_alone = || {
        let verb = (at..sentence.len()).take(MAX_SUBJECT).find(|it| sentence.is_at(*it, words::STAYS))?;
        let objects = reader.list(at).filter(|it| it.end < verb && sentence.is_at(it.end, &[",? and"]))?;
        sentence.before(at, &["leave"]).and(Some(Objects {
            end: sentence.after(verb, words::STAYS)?,
            has_other_things: true,
            ..objects
        }))
    };
    // Looking for the verb first spares most conditions a search of the project's files.
    let has_verb = || sentence.has(at..sentence.len().min(at + MAX_SUBJECT), words::STAYS);
    forbidding(
        (is_subject() && has_verb()).then(|| reader.subject(at, words::STAYS).or_else(left_alone)).flatten(),
    )
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Sense {
    Forbids,
    Allows,
    AllowsAmongTests,
}

/// `None` if the words cannot be turned into a guard that means the same.
fn protections(
    objects: Objects,
    sense: Sense,
    exceptions: Option<Objects>,
    scopes: &[String],
) -> Option<Vec<Protect>> {
    let Objects { paths, existing, tests, other_tests, has_other_things, .. } = objects;
    match (sense, exceptions) {
        (Sense::Allows, None) if tests && !has_other_things && !paths.is_empty() => {
            Some(vec![Protect::CodeOutside([paths, existing].concat())])
        }
        (Sense::Allows, None) if !tests && !other_tests && !has_other_things => {
            Some(vec![Protect::AllOutside([paths, existing].concat())])
        }
        (Sense::AllowsAmongTests, None) => Some(vec![Protect::TestsOutside([paths, existing].concat())]),
        (Sense::Forbids, Some(free)) if paths.is_empty() && existing.is_empty() && !free.tests => {
            Some(vec![Protect::TestsOutside([free.paths, free.existing].concat())])
        }
        (Sense::Forbids, None) if !other_tests || !scopes.is_empty() => {
            let of_tests = tests
                .then_some(Protect::Tests)
                .or(other_tests.then(|| Protect::TestsOutside(scopes.to_vec())));
            Some(
                paths
                    .into_iter()
                    .map(Protect::Glob)
                    .chain(existing.into_iter().map(Protect::Existing))
                    .chain(of_tests)
                    .collect(),
            )
        }
        _ => None,
    }
}

/// "`git diff db/` is empty" means that db/ is to stay, which a commit would hide from that command.
pub fn implied_by(check: &Check) -> Vec<Protect> {
    let [words] = &shell::simple_commands(&check.command)[..] else { return Vec::new() };
    if check.expect != Expect::NoOutput
        || !matches!(&words[..], [git, verb, ..] if git == "git" && verb == "diff")
    {
        return Vec::new();
    }
    let named: Vec<&String> = match words.iter().position(|word| word == "--") {
        Some(at) => words[at + 1..].iter().collect(),
        None => words[2..].iter().filter(|word| word.ends_with('/') || paths::is_code(word)).collect(),
    };
    let protect = if words.iter().any(|word| word.starts_with("--diff-filter")) {
        Protect::Existing
    } else {
        Protect::Glob
    };
    // A pathspec that leaves things out is not a list of paths.
    let is_plain = named.iter().all(|path| !path.starts_with([':', '-']) && *path != ".");
    if !is_plain {
        return Vec::new();
    }
    named.into_iter().map(|path| protect(path.trim_end_matches('/').to_owned())).collect()
}

/// `scopes` are the tests that the condition is about, which "other tests" leaves out.
pub fn read(sentence: &mut Sentence, scopes: &[String], project: &dyn Project, reading: &mut Reading) {
    let mut at = 0;
    while at < sentence.len() {
        let reader = Reader { sentence, project };
        let is_said_of_the_work = !sentence.is_taken(at) && !sentence.is_about_a_thing(at);
        let guard =
            if is_said_of_the_work { guard_at(&reader, at, !reading.protect.is_empty()) } else { None };
        let Some((objects, sense)) = guard else {
            at += 1;
            continue;
        };
        let (mut end, is_whole) = (objects.end, !objects.has_other_things);
        let excepted = sentence.after(end, words::EXCEPTS).filter(|start| sentence.word(start - 1) != "but");
        let exceptions = excepted.and_then(|start| reader.list(start));
        end = exceptions.as_ref().map_or(end, |it| it.end);
        // An "only" that goes on past its paths allows more than they say.
        let next = sentence.after(end, &[",? and|or|plus", ","]);
        let allows_more = sense == Sense::Allows
            && next.is_some_and(|next| {
                !sentence.is_taken(next) && !sentence.is_at(next, words::OPENS_ANOTHER_CLAUSE)
            });
        let is_understood = excepted.is_some() == exceptions.is_some() && !allows_more;
        match protections(objects, sense, exceptions, scopes) {
            Some(protections) if is_understood => {
                reading.protect.extend(protections);
                reading.has_prose |= !is_whole;
                sentence
                    .take(sentence.skip_back(at, &["do|does|must|should|you|leave|leaving|keeping"])..end);
            }
            _ => reading.leave_to_judge(sentence.clause(at..end)),
        }
        at = end;
    }
    for at in (0..sentence.len()).filter(|at| !sentence.is_taken(*at)) {
        if let Some(end) = sentence
            .after(at, words::NOTHING_ELSE)
            .filter(|end| sentence.has(sentence.clause_start(at)..*end, &["@change|@changed"]))
        {
            reading.leave_to_judge(sentence.clause(at..end));
        }
        let cues = [
            words::FORBIDS,
            words::CONFINES,
            words::FORBIDS_OUTSIDE,
            words::STAYS,
            &["nothing|no ~* @changed"],
        ];
        let Some(end) =
            cues.iter().find_map(|cue| sentence.after(at, cue)).or(sentence.after(at, &["@not @harm"]))
        else {
            continue;
        };
        let mut clause = sentence.clause_start(at)..sentence.clause_end(end);
        let is_path = |it: usize| {
            has_shape_of_path(sentence.code(it).unwrap_or(sentence.text(it..it + 1)))
                && !sentence.is_taken(it)
        };
        if clause.any(is_path)
            || (sentence.is_at(at, words::FORBIDS)
                && sentence.has(end..sentence.clause_end(end), words::TEST_FILES))
        {
            reading.leave_to_judge(sentence.clause(at..end));
        }
    }
}
