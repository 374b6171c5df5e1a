//! Reads checks, guards and limits out of a condition's own words, with no model.
//!
//! When in doubt a clause is left to the judge: running what was not meant as a command is worse.

use super::limits::Limits;
use crate::{Refusal, guard::Protect, span::Span};

pub const GIT_CLEAN: &str = r#"dirty=$(git status --short) && echo "$dirty" && test -z "$dirty""#;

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
const PREPOSITIONS: &[&str] = &[
    "in", "under", "of", "from", "for", "inside", "within", "to", "on", "with", "named", "test", "function",
];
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
            clauses.push(take_limit(clause, &mut reading.limits)?);
        }
        clauses.retain(|clause| !clause.is_empty());
        let offers_choice = clauses.iter().any(|clause| among(clause[0], &["or", "if", "unless", "either"]));
        // Commands that wait for a shared verb, as in "`a` and `b` pass".
        let mut listed = Vec::new();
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
                if is_plural && !reading.has_prose {
                    reading.checks.append(&mut listed);
                }
                reading.checks.push(command);
                reading.has_prose |= !is_whole;
            } else if let Some(protect) = guard(clause) {
                reading.protect.push(protect);
            } else {
                reading.has_prose |= !clause.is_empty();
            }
        }
        reading.has_prose |= !listed.is_empty();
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
                word.strip_suffix([',', ';', '.'])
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
        let ends_sentence = matches!(word, "\n" | ";") || (word == "." && is_attached());
        if ends_sentence || among(word, &[",", "and"]) {
            sentences.last_mut().into_iter().for_each(|sentence| sentence.push(std::mem::take(&mut clause)));
            sentences.extend(ends_sentence.then(Vec::new));
        } else if !(clause.is_empty() && matches!(word, "-" | "*")) {
            clause.push(word);
        }
    }
    sentences
}

fn among(word: &str, list: &[&str]) -> bool {
    list.iter().any(|entry| entry.eq_ignore_ascii_case(word))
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

fn take_limit<'a>(mut clause: Vec<&'a str>, limits: &mut Limits) -> Result<Vec<&'a str>, Refusal> {
    let bare = |word: &'a str| word.trim_matches(['(', ')']);
    let Some(at) =
        clause.windows(2).position(|pair| among(bare(pair[0]), &["stop"]) && among(pair[1], &["after"]))
    else {
        return Ok(clause);
    };
    let mut found = *limits;
    for amount in clause[at + 2..].split(|word| among(word, &["or"])) {
        let amount: Vec<&str> = amount.iter().map(|word| bare(word)).collect();
        match amount[..] {
            [number, unit] if among(unit, &["turn", "turns"]) => found.set("--max-turns", digits(number))?,
            [number, unit] if among(unit, &["tokens"]) => found.set("--max-tokens", number)?,
            [dollars] if dollars.starts_with('$') => found.set("--max-budget-usd", dollars)?,
            _ if amount.join(" ").parse::<Span>().is_ok() => found.set("--max-time", &amount.join(" "))?,
            // More words follow, so the judge reads the clause; a turn limit in it still binds.
            [number, unit, ..] if among(unit, &["turn", "turns"]) => {
                limits.set("--max-turns", digits(number))?;
                return Ok(clause);
            }
            _ => {
                limits.max_time = Span::leading(&amount.join(" ")).map(|(span, _)| span).or(limits.max_time);
                return Ok(clause);
            }
        }
    }
    *limits = found;
    clause.truncate(at);
    clause.pop_if(|word| among(bare(word), &["or", "but", "otherwise"]));
    Ok(clause)
}

fn digits(number: &str) -> &str {
    const NAMES: [(&str, &str); 12] = [
        ("one", "1"),
        ("two", "2"),
        ("three", "3"),
        ("four", "4"),
        ("five", "5"),
        ("six", "6"),
        ("seven", "7"),
        ("eight", "8"),
        ("nine", "9"),
        ("ten", "10"),
        ("twelve", "12"),
        ("twenty", "20"),
    ];
    NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(number)).map_or(number, |(_, digits)| digits)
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
    let (last, before) = subject.split_last()?;
    if before.iter().any(|word| among(word, HEDGES))
        || after.iter().any(|word| among(word, &["or", "unless", "if", "except"]))
    {
        return None;
    }
    if let Some(command) = backticked(last) {
        let names_a_thing = before.last().is_some_and(|word| among(word, PREPOSITIONS));
        let verb_has_object = after
            .first()
            .is_some_and(|word| !among(word, &["with", "without", "on", "in", "again", "cleanly", "after"]));
        return (!names_a_thing && !verb_has_object)
            .then(|| (command.to_owned(), before.is_empty() && after.is_empty()));
    }
    let is_sentence =
        subject.iter().any(|word| among(word, SENTENCE_WORDS) || among(word, HEDGES) || word.contains('`'));
    let is_meant = among(clause[verb], &["exits"])
        || (among(clause[verb], &["passes", "succeeds"]) && RUNNERS.contains(&subject[0]));
    (after.is_empty() && !is_sentence && is_meant && is_program(subject[0]))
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
        assert_eq!(self::reading("tidy up (stop after three turns)").limits.max_turns, Some(3));
        assert_eq!(self::reading("stop after 4 turns if it is hard").limits.max_turns, Some(4));
    }
}
