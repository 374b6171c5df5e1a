//! What a sentence says of a command, or of words that stand for one.

use super::{phrases::number, sentence::Sentence, vocabulary as words};
use crate::verify::programs;
use std::ops::Range;

const MAX_REPEATS: u32 = 100;
const MAX_DISTANCE: usize = 10;
/// Brackets included, a verb is at most this many tokens from its subject.
const MAX_GAP: usize = 120;
/// In "the tests, the linter and the build pass", the verb is at most this many items away.
const MAX_LISTED: usize = 5;

/// What is said of a command.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Said {
    Succeeds,
    IsWell,
    IsWellAndMore,
    FindsNothing,
    IsSilent,
    CountsNone,
    ExitsOne,
    ChangesNothing,
    Prints,
    PrintsFailure,
    Fails,
}

/// Where two start at the same word, the longer is meant, and then the earlier.
const PREDICATES: [(Said, words::Phrases); 10] = [
    (Said::Succeeds, words::SUCCEEDS),
    (Said::IsWell, words::IS_WELL),
    (Said::IsWellAndMore, words::IS_WELL_AND_MORE),
    (Said::IsSilent, words::IS_SILENT),
    (Said::FindsNothing, words::FINDS_NOTHING),
    (Said::ChangesNothing, words::CHANGES_NOTHING),
    (Said::CountsNone, words::COUNTS_NONE),
    (Said::ExitsOne, words::EXITS_ONE),
    (Said::Prints, words::PRINTS),
    (Said::Fails, words::FAILS),
];

#[derive(Debug, Clone)]
pub struct Predicate {
    pub said: Said,
    pub verb: usize,
    pub end: usize,
}

impl Predicate {
    /// It can be said of several things at once.
    pub fn is_plural(&self, sentence: &Sentence) -> bool {
        !matches!(sentence.word(self.verb), "is" | "passes" | "exits" | "succeeds")
    }
}

/// What the words from here on say of the thing before them. Brackets and a place may come between.
pub fn predicate(sentence: &Sentence, start: usize) -> Option<Predicate> {
    let at_verb = |verb: usize| {
        let found = PREDICATES
            .iter()
            .rev()
            .filter_map(|(said, phrases)| Some((*said, sentence.after(verb, phrases)?)));
        let (said, end) = found.max_by_key(|(_, end)| *end)?;
        let is_failure =
            said == Said::Prints && sentence.has(end..sentence.clause_end(end), words::PRINTS_A_FAILURE);
        Some(Predicate { said: if is_failure { Said::PrintsFailure } else { said }, verb, end })
    };
    let directly = |mut at: usize| loop {
        if at > start + MAX_GAP {
            return None;
        }
        match (at_verb(at), sentence.after(at, words::GAP)) {
            (Some(found), next) if found.said != Said::Fails || next.is_none() => return Some(found),
            (_, next) => at = next?,
        }
    };
    let (start, inside) = (sentence.skip_brackets(start), start + usize::from(sentence.word(start) == "("));
    let after_place = || {
        let place = sentence.after(start, words::NARROWS).or(sentence.after(start, &["with|using"]))?;
        (place + 1..sentence.clause_end(place).min(place + 5)).find_map(directly)
    };
    // As in "`x` was run after the last edit with exit 0".
    let at_a_distance = || {
        let mut later = (start..sentence.len())
            .take(MAX_DISTANCE)
            .take_while(|at| sentence.code(*at).is_none() && !sentence.is_at(*at, &[",|and|(|)"]));
        later.find_map(|verb| {
            Some(Predicate {
                said: Said::IsWellAndMore,
                verb,
                end: sentence.after(verb, words::WITH_EXIT_0)?,
            })
        })
    };
    directly(start).or_else(after_place).or_else(|| directly(inside)).or_else(at_a_distance)
}

/// The verb of success for the subject that ends here, which may follow other items of a list.
pub fn verb_after(sentence: &Sentence, mut end: usize) -> Option<(Range<usize>, Said)> {
    for item in 0..MAX_LISTED {
        if let Some(found) = predicate(sentence, end) {
            let is_good = matches!(found.said, Said::Succeeds | Said::IsWell | Said::IsWellAndMore);
            let words = sentence.skip_back(found.verb, words::GAP).max(end)..found.end;
            return (is_good
                && (item == 0 || found.is_plural(sentence) || sentence.word(found.verb - 1) == "suite"))
                .then_some((words, found.said));
        }
        let next = sentence.skip(sentence.after(end, words::SEPARATOR)?, words::WHOLE);
        let longest = (next + 1..next + MAX_LISTED)
            .find(|at| sentence.is_at(*at, words::SEPARATOR) || predicate(sentence, *at).is_some())?;
        // Two words may be an item, but more are likely to be a clause of their own.
        let is_item =
            longest - next < 3 || sentence.code(next).is_some() || programs::is_known(sentence.word(next));
        if !is_item {
            return None;
        }
        end = longest;
    }
    None
}

/// How many runs in a row the words from here on ask for. It takes those words, and others that add nothing.
pub fn take_repeats(sentence: &mut Sentence, start: usize) -> u32 {
    let end = sentence.skip(start, words::ADDS_NOTHING);
    sentence.take(start..end);
    for at in end..sentence.clause_end(end) {
        let counted = sentence.after(at, words::REPEATS).zip(number(sentence.word(at)));
        if let Some((end, times)) = counted.or(sentence.after(at, words::TWICE).zip(Some(2)))
            && (1..=MAX_REPEATS).contains(&times)
        {
            sentence.take(at..end);
            return times;
        }
    }
    1
}

pub fn allows_failure(sentence: &Sentence, range: Range<usize>) -> bool {
    let end = sentence.clause_end(range.end);
    let aside = if matches!(sentence.word(end), "(" | ",") { end + 2 } else { end };
    sentence.has(range.start..aside, words::ALLOWS_FAILURE)
}

/// What comes before a command or a claim in its clause.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lead {
    Nothing,
    Demands,
    Mentions,
    /// It is negated, supposed or talked about.
    Cancels,
}

/// Whether a verifier that nothing is said of is there to be run. In English that must be plain from the words
/// around it. In another language it is enough that nothing speaks against it.
pub fn is_implied(sentence: &Sentence, commands: Range<usize>) -> bool {
    let (start, after) = (sentence.clause_start(commands.start), sentence.skip_brackets(commands.end));
    let is_english = sentence.text(0..sentence.len()).chars().all(|c| c.is_ascii() || !c.is_alphabetic())
        && sentence.has(0..sentence.len(), words::ENGLISH);
    let is_left_to_others = sentence.has(start..commands.start, words::SOMEBODY_ELSE);
    let is_dismissed = sentence.has(start..sentence.len().min(after + MAX_DISTANCE), words::DISMISSES)
        || (!is_english && sentence.has(commands.end..sentence.clause_end(commands.end), &["@not"]));
    !is_left_to_others
        && !is_dismissed
        && (!is_english || after == sentence.len() || sentence.is_at(after, words::FOLLOWS_A_CHECK))
}

pub fn lead(sentence: &Sentence, at: usize) -> Lead {
    let is_under_heading = at > 0 && sentence.word(at - 1) == ":";
    let start = sentence.clause_start(at - usize::from(is_under_heading));
    let has = |phrases| sentence.has(start..at, phrases);
    if has(words::TELLS) || sentence.is_at(start, words::SUPPOSES) {
        Lead::Cancels
    } else if sentence.before(at, words::MUST_NOT_BREAK).is_some() {
        Lead::Demands
    } else if has(words::NEGATES) && !has(&["unless"]) {
        Lead::Cancels
    } else if sentence.before(at, words::DEMANDS).or(sentence.before(at, words::HEADS_A_LIST)).is_some() {
        Lead::Demands
    } else if has(words::MENTIONS) && sentence.before(at, words::RUN).is_none() {
        Lead::Mentions
    } else {
        Lead::Nothing
    }
}
