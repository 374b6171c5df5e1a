//! Paths in a sentence, and lists of things that can be protected.

use super::{phrases::is_listed, sentence::Sentence, tokens::Kind, vocabulary as words};
use crate::verify::{guard::paths, project::Project};

/// In "do not change the public API or db/", an item that is no path is passed over if it is this short.
const MAX_OTHER_WORDS: usize = 4;

pub fn has_shape_of_path(name: &str) -> bool {
    let extension = paths::extension(name);
    let is_product = name.ends_with(".js") && name.starts_with(char::is_uppercase) && !name.contains('/');
    let is_pair = name
        .split('/')
        .all(|part| is_listed("@joint|@change|@harm", part) || part.chars().all(char::is_uppercase))
        && !name.ends_with('/');
    (name.contains(['/', '*']) && name.len() > 1 && !is_pair && !name.contains("://"))
        || (name.starts_with('.') && name.len() > 2)
        || ((paths::is_code(name) || is_listed(words::EXTENSIONS, extension)) && !is_product)
}

/// The path or pattern that this token is, if it is one.
pub fn path_at(sentence: &Sentence, at: usize, project: &dyn Project) -> Option<String> {
    let (token, written) = (sentence.tokens.get(at)?, sentence.text(at..at + 1));
    let name = match &token.kind {
        Kind::Code(code) | Kind::Bare(code) => code,
        Kind::Word if written.is_ascii() => written,
        _ => return None,
    };
    let is_code = token.kind != Kind::Word;
    let is_placed = sentence.before(at, &["in|under|inside|within|outside|outside_of"]).is_some();
    let is_common_word =
        !is_code && sentence.is_at(at, &["@the|@files|@joint|@no|anything|it|other|else|scope|place"]);
    // "The API" and "the output" are rarely folders, even where there are folders of those names.
    let is_file_name = name.ends_with("file") || ["README", "LICENSE", "CHANGELOG"].contains(&name);
    let may_be_name = is_code
        || is_placed
        || is_file_name
        || name.ends_with('s')
        || sentence.before(at, &["the"]).is_none();
    let is_path = match name {
        _ if name.is_empty() || is_common_word => false,
        _ if name.contains(' ') => project.has(name),
        _ => {
            has_shape_of_path(name)
                || ((may_be_name || sentence.is_at(at + 1, words::FOLDER))
                    && !project.locate(name).is_empty())
        }
    };
    let name = name.strip_prefix("@").unwrap_or(name).trim_end_matches('/');
    let is_suffix = name.starts_with(['_', '.'])
        && !name.contains('/')
        && sentence.is_at(at + 1, &["file|files"])
        && project.locate(name).is_empty();
    is_path
        .then(|| if is_suffix { format!("*{name}") } else { name.to_owned() })
        .filter(|path| !path.is_empty())
}

/// A list of things that can be protected.
#[derive(Debug, Default)]
pub struct Objects {
    pub paths: Vec<String>,
    /// Places in which only what exists is meant, so that files may be added.
    pub existing: Vec<String>,
    pub tests: bool,
    pub other_tests: bool,
    /// Something in it is neither.
    pub has_other_things: bool,
    pub end: usize,
}

pub struct Reader<'a, 's> {
    pub sentence: &'a Sentence<'s>,
    pub project: &'a dyn Project,
}

impl Reader<'_, '_> {
    /// Adds the item that starts here, and gives its end.
    fn item(&self, start: usize, objects: &mut Objects) -> Option<usize> {
        let sentence = self.sentence;
        let mut at = sentence.skip(start, words::BEFORE_A_PATH);
        if let Some(end) = sentence.after(at, words::LOCK_FILE) {
            objects.paths.extend(
                words::LOCK_FILES
                    .iter()
                    .filter(|it| !self.project.locate(it).is_empty())
                    .map(|it| (*it).to_owned()),
            );
            return Some(end);
        }
        let is_other = sentence.is_at(at, &["other|otro|outro|autre|andere"]);
        at = sentence.skip(at + usize::from(is_other), words::BEFORE_A_PATH);
        let after_tests =
            if sentence.is_at(at + 1, words::FOLDER) { None } else { sentence.after(at, words::TEST_FILES) };
        let place =
            sentence.after(after_tests.unwrap_or(at), words::PLACES).map(|end| sentence.skip(end, &["the"]));
        // In "nothing in migrations changes", the word is a place even if there is none of that name.
        let any_word = |at: usize| {
            let is_subject =
                sentence.is_at(at + 1, words::IS_CHANGED) && sentence.is_word(at) && after_tests.is_none();
            is_subject.then(|| sentence.text(at..at + 1).to_owned())
        };
        let placed =
            place.and_then(|at| Some((at, path_at(sentence, at, self.project).or_else(|| any_word(at))?)));
        let (at, path) = match (placed, after_tests) {
            (Some(placed), _) => placed,
            (None, Some(end)) => {
                *if is_other { &mut objects.other_tests } else { &mut objects.tests } = true;
                return Some(sentence.skip(end, words::AFTER_A_PATH));
            }
            (None, None) => (at, path_at(sentence, at, self.project)?),
        };
        let end = sentence.skip(at + 1, words::AFTER_A_PATH);
        let verb = || {
            (end..sentence.len()).take(2 * MAX_OTHER_WORDS).find(|it| sentence.is_at(*it, words::IS_CHANGED))
        };
        let after_clause =
            sentence.is_at(end, &["that|which already? existed|exists|exist"]).then(verb).flatten();
        let is_existing = after_tests.is_some()
            || after_clause.is_some()
            || sentence.has(start..at, &["existing|pre-existing|现有|既存の"]);
        if is_existing { &mut objects.existing } else { &mut objects.paths }.push(path);
        Some(after_clause.unwrap_or(end))
    }

    /// `ends_well` says whether the list may end at a place. An item before any other word is about that word.
    pub fn objects(&self, start: usize, ends_well: impl Fn(usize) -> bool) -> Option<Objects> {
        let (sentence, mut objects, mut at) =
            (self.sentence, Objects { end: start, ..Objects::default() }, start);
        let mut has_skipped = false;
        loop {
            let mut item = Objects::default();
            let end = self.item(at, &mut item);
            let separator = |end: usize| {
                sentence.after(sentence.skip_brackets(end), &[",? and|or|nor|和|或|と", ",|/|&"])
            };
            let goes_on = |end: usize| {
                separator(end).is_some()
                    || path_at(sentence, end, self.project)
                        .is_some_and(|path| has_shape_of_path(&path) || sentence.word(end).ends_with('/'))
            };
            // As in "src/a.js and its tests".
            if let Some(end) = sentence
                .after(objects.end, words::AND_ITS_TESTS)
                .filter(|end| objects.end > start && sentence.is_at(at, &["its|their"]) && ends_well(*end))
            {
                (objects.tests, objects.end) = (true, end);
                break;
            }
            match end.filter(|end| !sentence.is_taken(at) && (ends_well(*end) || goes_on(*end))) {
                Some(end) => {
                    objects.paths.append(&mut item.paths);
                    objects.existing.append(&mut item.existing);
                    (objects.tests, objects.other_tests) =
                        (objects.tests || item.tests, objects.other_tests || item.other_tests);
                    (objects.end, objects.has_other_things) = (end, has_skipped);
                    at = separator(end).unwrap_or(end);
                    if !goes_on(end) {
                        break;
                    }
                }
                None => {
                    let is_plain = |it: &usize| {
                        sentence.is_at(*it, &["~"])
                            && !has_shape_of_path(sentence.word(*it))
                            && !sentence.is_at(*it, &["@be|@must|@no|only|@change|keep|fix|update|add"])
                    };
                    let words = (at..sentence.len()).take(MAX_OTHER_WORDS).take_while(is_plain).count();
                    match separator(at + words) {
                        Some(next) if words > 0 => (at, has_skipped) = (next, true),
                        _ => break,
                    }
                }
            }
        }
        (objects.end > start).then_some(objects)
    }

    pub fn list(&self, start: usize) -> Option<Objects> {
        let sentence = self.sentence;
        self.objects(start, |end| {
            end == sentence.len() || sentence.is_at(end, words::ENDS_A_PATH) || !sentence.word(end).is_ascii()
        })
    }

    /// Objects, and then what is said of them.
    pub fn subject(&self, start: usize, verb: words::Phrases) -> Option<Objects> {
        let sentence = self.sentence;
        self.item(start, &mut Objects::default())?;
        let objects = self
            .objects(start, |end| sentence.is_at(sentence.skip_brackets(end), verb))
            .filter(|it| !it.has_other_things)?;
        Some(Objects { end: sentence.after(sentence.skip_brackets(objects.end), verb)?, ..objects })
    }
}
