//! Reads checks, guards and limits out of a condition's own words, with no model.
//!
//! When in doubt a clause is left to the judge: running what was not meant as a command is worse.

use super::{limit_words::take_limit, limits::Limits};
use crate::{
    model::Refusal,
    verify::{GIT_CLEAN, guard::Protect},
};

#[derive(Debug, Default, PartialEq)]
pub struct Reading {
    pub checks: Vec<String>,
    pub protect: Vec<Protect>,
    pub limits: Limits,
    /// Something is left that only a judge can decide.
    pub has_prose: bool,
}

const SUCCESS: &[&str] = &[
    "exits 0",
    "exit 0",
    "exits with 0",
    "exits with code 0",
    "exits with status 0",
    "exits zero",
    "exits code 0",
    "passes",
    "pass",
    "succeeds",
    "succeed",
];
const FILLER: &[&str] =
    &["until", "ensure", "that", "both", "also", "then", "please", "running", "should", "must", "still"];
/// A clause with one of these does not simply require its command to succeed.
const HEDGES: &[&str] =
    &["or", "not", "no", "never", "unless", "if", "don't", "doesn't", "either", "except", "whether"];
/// After these, backticks name a place or a thing, as in "tests in `auth/` pass".
const PREPOSITIONS: &[&str] =
    &["in", "under", "of", "from", "for", "inside", "within", "to", "on", "with", "named"];
const SENTENCE_WORDS: &[&str] = &[
    "the", "a", "an", "all", "every", "each", "sure", "it", "its", "is", "are", "so", "this", "these", "my",
    "our", "your", "which", "when", "that", "until", "should", "must", "always", "now", "command", "script",
    "suite", "of", "to", "with",
];
/// Without backticks, "passes" is trusted only after these: "login succeeds" is not a command.
const RUNNERS: &[&str] = &[
    "make", "just", "cargo", "npm", "pnpm", "yarn", "bun", "npx", "pytest", "tox", "go", "mvn", "gradle",
    "rake", "rspec", "bundle", "ruff", "mypy", "tsc", "eslint", "uv", "dotnet", "ctest",
];

pub fn read(condition: &str, is_program: &dyn Fn(&str) -> bool) -> Result<Reading, Refusal> {
    let mut reading = Reading::default();
    for sentence in sentences(condition) {
        let mut clauses = Vec::new();
        for clause in sentence {
            let (clause, has_more) = take_limit(clause, &mut reading.limits)?;
            reading.has_prose |= has_more;
            clauses.push(clause);
        }
        clauses.retain(|clause| !clause.is_empty());
        let offers_choice = clauses.iter().any(|clause| among(clause[0], &["or", "if", "unless", "either"]));
        // Commands that wait for a shared verb, as in "`a` and `b` pass".
        let (mut listed, mut follows_prose) = (Vec::new(), false);
        for clause in clauses {
            let clause = without_filler(&clause);
            if offers_choice {
                reading.has_prose = true;
            } else if let Some(command) =
                clause.first().filter(|_| clause.len() == 1).and_then(|word| backticked(word))
            {
                listed.push(command.to_owned());
            } else if let Some((command, is_whole)) = check(clause, is_program) {
                let is_plural = clause.iter().any(|word| among(word, &["pass", "succeed", "exit"]));
                if is_plural && !follows_prose {
                    reading.checks.append(&mut listed);
                }
                reading.checks.push(command);
                reading.has_prose |= !is_whole;
            } else if let Some(protect) = guard(clause) {
                reading.protect.push(protect);
            } else {
                follows_prose |= !clause.is_empty();
            }
        }
        reading.has_prose |= follows_prose || !listed.is_empty();
    }
    Ok(reading)
}

/// Words, with anything in backticks or double quotes kept as one; `\n` and stops are words too.
fn words(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() && c != '\n');
        let Some(first) = rest.chars().next() else { return words };
        let closing = matches!(first, '`' | '"').then(|| rest[1..].find(first)).flatten();
        let end = match closing {
            Some(at) => at + 2,
            None if first == '\n' => 1,
            None => {
                let word = &rest[..rest.find(char::is_whitespace).unwrap_or(rest.len())];
                let is_path = word.ends_with("..") || word.ends_with("/.");
                word.strip_suffix([',', ';', '.', '!', ':'])
                    .filter(|bare| !bare.is_empty() && !is_path)
                    .unwrap_or(word)
                    .len()
            }
        };
        words.push(&rest[..end]);
        rest = &rest[end..];
    }
}

fn sentences(text: &str) -> Vec<Vec<Vec<&str>>> {
    let mut sentences = vec![Vec::new()];
    let mut clause = Vec::new();
    for word in words(text).into_iter().chain(["\n"]) {
        // A dot with space before it is an argument, as in "ruff check . exits 0".
        let is_attached = || !text[..word.as_ptr().addr() - text.as_ptr().addr()].ends_with(' ');
        let ends_sentence = matches!(word, "\n" | ";") || (matches!(word, "." | "!" | ":") && is_attached());
        if ends_sentence || among(word, &[",", "and"]) {
            sentences.last_mut().into_iter().for_each(|sentence| sentence.push(std::mem::take(&mut clause)));
            sentences.extend(ends_sentence.then(Vec::new));
        } else if !(clause.is_empty() && matches!(word, "-" | "*")) {
            clause.push(word);
        }
    }
    sentences
}

pub(super) fn among(word: &str, list: &[&str]) -> bool {
    list.iter().any(|entry| entry.eq_ignore_ascii_case(word))
}

fn is_adverb(word: &str) -> bool {
    word.len() > 4 && word.ends_with("ly") && word.chars().all(char::is_alphabetic)
}

fn backticked(word: &str) -> Option<&str> {
    word.strip_prefix('`')?.strip_suffix('`').map(str::trim).filter(|command| !command.is_empty())
}

fn without_filler<'a>(mut clause: &'a [&'a str]) -> &'a [&'a str] {
    loop {
        match clause {
            [make, sure, rest @ ..] if among(make, &["make"]) && among(sure, &["sure"]) => clause = rest,
            [word, rest @ ..] if among(word, FILLER) => clause = rest,
            _ => return clause,
        }
    }
}

/// The words after a phrase of success, if `words` starts with one.
fn after_success<'a>(words: &'a [&'a str]) -> Option<&'a [&'a str]> {
    SUCCESS.iter().find_map(|phrase| {
        let (start, rest) = words.split_at_checked(phrase.split(' ').count())?;
        start.join(" ").eq_ignore_ascii_case(phrase).then_some(rest)
    })
}

/// The command that a clause requires to succeed, and whether that is all the clause says.
fn check(clause: &[&str], is_program: &dyn Fn(&str) -> bool) -> Option<(String, bool)> {
    if among(&clause.join(" ").replace('`', ""), &["git status is clean"]) {
        return Some((GIT_CLEAN.to_owned(), true));
    }
    let (verb, after) = (1..clause.len()).find_map(|at| Some((at, after_success(&clause[at..])?)))?;
    let mut subject = &clause[..verb];
    while let [start @ .., last] = subject
        && among(last, FILLER)
    {
        subject = start;
    }
    // Run with the command, an adverb could become a filter that matches no test.
    let has_adverb = subject.last().is_some_and(|word| is_adverb(word));
    let subject = &subject[..subject.len() - usize::from(has_adverb)];
    let (last, before) = subject.split_last()?;
    if before.iter().any(|word| among(word, HEDGES))
        || after.iter().any(|word| among(word, &["or", "unless", "if", "except"]))
    {
        return None;
    }
    if let Some(command) = backticked(last) {
        let names_a_thing =
            before.last().is_some_and(|word| among(word, PREPOSITIONS) || among(word, &["test", "function"]));
        let verb_has_object = after.first().is_some_and(|word| {
            among(clause[verb], &["pass", "passes"])
                && !is_adverb(word)
                && !among(word, PREPOSITIONS)
                && !among(word, &["without", "again", "after", "before"])
        });
        return (!names_a_thing && !verb_has_object)
            .then(|| (command.to_owned(), before.is_empty() && after.is_empty() && !has_adverb));
    }
    let is_sentence = subject.iter().any(|word| {
        among(word, SENTENCE_WORDS) || among(word, PREPOSITIONS) || among(word, HEDGES) || word.contains('`')
    });
    let is_meant = among(clause[verb], &["exits"])
        || (among(clause[verb], &["passes", "succeeds"]) && RUNNERS.contains(&subject[0]));
    (after.is_empty() && !has_adverb && !is_sentence && is_meant && is_program(subject[0]))
        .then(|| (subject.join(" "), true))
}

fn guard(clause: &[&str]) -> Option<Protect> {
    let lower: Vec<String> = clause.iter().map(|word| word.to_lowercase()).collect();
    let lower: Vec<&str> = lower.iter().map(String::as_str).collect();
    let is_change = |words: &[&str]| {
        matches!(
            words,
            ["changes" | "change"] | ["is" | "are" | "gets", "modified" | "changed" | "touched" | "edited"]
        )
    };
    match &lower[..] {
        ["no", "test", "file" | "files", rest @ ..] | ["no", "tests", rest @ ..] if is_change(rest) => {
            Some(Protect::Tests)
        }
        ["nothing", "in" | "under", _, rest @ ..] if is_change(rest) => {
            Some(Protect::Glob(clause[2].trim_matches(['`', '"']).to_owned()))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Span;

    fn reading(condition: &str) -> Reading {
        read(condition, &|word| ["make", "npm", "login", "ruff", "test", "go"].contains(&word)).unwrap()
    }

    #[test]
    fn checks_are_read_from_the_words() {
        for (condition, checks, has_prose) in [
            ("`cargo test` exits 0", &["cargo test"][..], false),
            ("`a, b and c` Passes.", &["a, b and c"], false),
            ("make lint exits 0 and git status is clean", &["make lint", GIT_CLEAN], false),
            ("npm test passes, or stop after 3 turns", &["npm test"], false),
            ("ruff check . exits 0", &["ruff check ."], false),
            ("go test ./... passes", &["go test ./..."], false),
            ("`a` and `b` pass", &["a", "b"], false),
            ("Fix the parser. `a` and `b` pass!", &["a", "b"], true),
            ("`a` finally passes locally", &["a"], true),
            ("`a` exits 0 for every crate", &["a"], true),
            ("`a` passes, or stop after 20 turns if you are stuck", &["a"], true),
            ("- `a` succeeds\r\n- `b` exits with code 0", &["a", "b"], false),
            ("fix the parser so `cargo test` passes", &["cargo test"], true),
            ("`x` passes and the README explains `rm -rf build`", &["x"], true),
        ] {
            let reading = reading(condition);
            assert_eq!(reading.checks, checks, "{condition}");
            assert_eq!(reading.has_prose, has_prose, "{condition}");
        }
    }

    #[test]
    fn other_text_is_never_run() {
        for condition in [
            "the docs mention `rm -rf /`",
            "make sure the build exits 0",
            "make the tests pass",
            "login succeeds",
            "npm test finally passes",
            "npm test in web passes",
            "the poller should stop after 30 seconds",
            "don't stop after 1 turn",
            "test suite passes",
            "all tests in `test/auth` pass",
            "`a` passes or `b` passes",
            "`a` passes, or `b` passes",
            "`deploy` never succeeds",
            "if `a` passes, write a note",
            "`wrap` passes its argument on",
            "nosuchprogram exits 0",
            "`a` exits 1",
        ] {
            assert_eq!(reading(condition), Reading { has_prose: true, ..Reading::default() }, "{condition}");
        }
    }

    #[test]
    fn limits_and_guards_are_read_from_the_words() {
        let reading = reading(
            "`t` passes, no test file is modified and nothing in `db/` changes. Stop after 12 turns or 2 hours",
        );
        assert_eq!(reading.protect, [Protect::Tests, Protect::Glob("db/".into())]);
        assert_eq!((reading.limits.max_turns, reading.limits.max_time), (Some(12), Some(Span::minutes(120))));
        assert!(!reading.has_prose);
        for (words, limits) in [
            ("tidy up (stop after three turns)", "3 turns"),
            ("stop after 4 turns if it is hard", "4 turns"),
            ("stop after 5 turns or after 1 hour", "5 turns, 1h"),
            ("stop after 5 turns or when you are stuck", "5 turns"),
            ("tidy up, and you should stop after two hours", "2h"),
            ("Stop after at most 10 turns!", "10 turns"),
            ("`t` passes or stop after $5 is spent", "$5.00"),
        ] {
            assert_eq!(self::reading(words).limits.describe(), limits, "{words}");
        }
    }
}
