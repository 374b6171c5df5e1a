//! "Stop after …" in a condition, and the other ways to say it.

use super::{Reading, phrases::number, sentence::Sentence, tokens::is_unspaced, vocabulary as words};
use crate::{
    goal::limits::{LimitKind, Limits},
    model::{Refusal, Span},
};

/// The word for stopping is at most this many tokens before its amount.
const REACH: usize = 10;

#[derive(Debug)]
struct Amount {
    kind: LimitKind,
    value: String,
    end: usize,
    /// Its unit is the turn, which nothing but a goal is likely to count.
    is_in_turns: bool,
    /// It is too small to be meant as all that a goal may use.
    is_tiny: bool,
}

fn amount_at(sentence: &Sentence, at: usize) -> Option<Amount> {
    let word = sentence.word(at).trim_start_matches('~');
    let amount = |kind, value: &str, end| Amount {
        kind,
        value: value.to_owned(),
        end,
        is_in_turns: false,
        is_tiny: false,
    };
    let turns = |value: &str, end| Amount { is_in_turns: true, ..amount(LimitKind::Turns, value, end) };
    if let Some(dollars) = word.strip_prefix('$').or(word.strip_prefix("us$")).or(word.strip_suffix('$')) {
        return dollars
            .parse::<f64>()
            .ok()
            .map(|_| amount(LimitKind::Budget, dollars, sentence.skip(at + 1, &["usd"])));
    }
    // As in "a 20-turn limit" and "max_turns=20".
    let joined = word
        .strip_suffix("-turn")
        .or(["max_turns=", "max-turns=", "turns="].iter().find_map(|name| word.strip_prefix(name)));
    let named = number(word).and_then(|count| sentence.before(at, words::NAMES_TURNS).and(Some(count)));
    if let Some(count) = joined.and_then(number).or(named) {
        return Some(turns(&count.to_string(), at + 1));
    }
    let digits = number(word).map_or(word.to_owned(), |number| number.to_string());
    let unit = sentence.skip(at + 1, words::OF_THE_GOAL);
    if digits.starts_with(|c: char| c.is_ascii_digit()) {
        let is_count = digits.parse::<u32>().is_ok();
        if let Some(end) = sentence.after(unit, words::TURNS)
            && is_count
        {
            return Some(turns(&digits, end));
        } else if let Some(end) = sentence.after(unit, words::TRIES)
            && is_count
        {
            return Some(amount(LimitKind::Turns, &digits, end));
        } else if let Some(end) = sentence.after(unit, words::DOLLARS) {
            return Some(amount(LimitKind::Budget, &digits, end));
        } else if let Some(end) = sentence.after(unit, words::TOKENS) {
            return Some(Amount {
                is_tiny: is_count && digits.len() < 5,
                ..amount(LimitKind::Tokens, &digits, end)
            });
        }
    }
    let abroad = [(words::MINUTES, "m"), (words::HOURS, "h")].into_iter().find_map(|(units, letter)| {
        Some((format!("{digits}{letter}").parse::<Span>().ok()?, sentence.after(unit, units)?))
    });
    let in_english = || {
        let mut ends = (at + 1..=sentence.len().min(at + 4)).rev();
        let text = |end| {
            [digits.replace('-', " ").as_str()]
                .into_iter()
                .chain((at + 1..end).map(|it| sentence.word(it)))
                .collect::<Vec<_>>()
                .join(" ")
        };
        let is_length =
            digits.starts_with(|c: char| c.is_ascii_digit()) || matches!(word, "a" | "an" | "half");
        ends.find_map(|end| {
            Some((text(end).parse::<Span>().ok().filter(|span| is_length && *span > Span::ZERO)?, end))
        })
    };
    let (mut span, mut end) = abroad.or_else(in_english)?;
    if let Some(after) = sentence.after(end, &["and a half"])
        && sentence.word(end - 1).starts_with("hour")
    {
        (span, end) = (span + Span::minutes(30), after);
    }
    Some(Amount { is_tiny: span < Span::minutes(5), ..amount(LimitKind::Time, &String::from(span), end) })
}

/// The words that make a limit of an amount.
struct Cue {
    start: usize,
    end: usize,
    says_stop: bool,
}

fn cue(sentence: &Sentence, at: usize, amount: &Amount) -> Option<Cue> {
    let mut earlier = (at.saturating_sub(REACH)..at)
        .rev()
        .take_while(|it| !sentence.is_taken(*it) && sentence.word(*it) != ")");
    let nearest =
        earlier.find_map(|start| {
            let is_near = |end: usize| end + 3 >= at;
            let says_stop = sentence.is_at(start, words::STOPS);
            let is_named = sentence.after(start, words::NAMES_TURNS) == Some(at);
            (says_stop || is_named || sentence.after(start, words::CAPS).is_some_and(is_near))
                .then_some(Cue { start, end: amount.end, says_stop })
        });
    // In "stop after at most 10 turns", the cue starts with its first word.
    let whole = nearest.map(|cue| match sentence.before(cue.start, &["@stop after?"]) {
        Some(start) => Cue { start, says_stop: true, ..cue },
        None => cue,
    });
    let of_turns = || {
        // The words of a language that is not known here most likely say to stop.
        let abroad = (at.saturating_sub(3)..at).find(|it| {
            sentence.word(*it).contains(|c: char| c.is_alphabetic() && !c.is_ascii() && !is_unspaced(c))
        });
        let start = sentence.before(at, words::LEADS_TO_TURNS).or(abroad)?;
        amount.is_in_turns.then_some(Cue { start, end: amount.end, says_stop: true })
    };
    whole
        .or_else(|| {
            let end = sentence
                .after(amount.end, words::CAPS_AFTERWARDS)
                .or(sentence.word(at).contains('=').then_some(amount.end))?;
            // In "1時間以内に対応", the hour is for one piece of the work.
            let goes_on =
                sentence.word(end).starts_with(is_unspaced) && !sentence.has(amount.end..end, &["@stop"]);
            if goes_on && !amount.is_in_turns {
                return None;
            }
            let start = sentence.skip_back(at, &["after|when|once|if|nach|a|an"]);
            Some(Cue { start, end, says_stop: sentence.has(amount.end..end, &["@stop"]) })
        })
        .or_else(of_turns)
}

/// "Stop after 30 seconds" is said to fleetsh, but not in "the poller should stop after 30 seconds".
fn is_addressed(sentence: &Sentence, cue: &Cue) -> bool {
    let start = sentence.skip_back(cue.start, words::LEADS_TO_LIMIT);
    start == 0
        || sentence.is_taken(start - 1)
        || sentence.is_at(cue.start, words::ADDRESSES)
        || sentence.before(start, words::ADDRESSES).is_some()
        || sentence
            .before(start, &["do|does|must? @not"])
            .is_some_and(|start| sentence.clause_start(start) == start)
}

/// A limit, and the words that set it.
pub struct Stated {
    limits: Limits,
    words: String,
}

/// Of two limits of a kind, the higher is the whole allowance. The lower is most likely for some special case.
pub fn settle(stated: &[Stated], reading: &mut Reading) {
    let all = || stated.iter().map(|it| it.limits);
    reading.limits = Limits {
        max_turns: all().filter_map(|it| it.max_turns).max(),
        max_time: all().filter_map(|it| it.max_time).max(),
        max_tokens: all().filter_map(|it| it.max_tokens).max(),
        max_budget_usd: all().filter_map(|it| it.max_budget_usd).max(),
    };
    for Stated { limits, words } in stated {
        if limits.or(reading.limits) != reading.limits {
            reading.leave_to_judge(words);
        }
    }
}

fn state(kind: LimitKind, value: &str, words: &str) -> Result<Stated, Refusal> {
    let mut limits = Limits::default();
    limits.set(kind, value)?;
    Ok(Stated { limits, words: words.to_owned() })
}

fn read_flags(sentence: &mut Sentence) -> Result<Vec<Stated>, Refusal> {
    let mut stated = Vec::new();
    for at in 0..sentence.len() {
        let (name, joined) = sentence.word(at).split_once('=').unwrap_or((sentence.word(at), ""));
        let (value, end) = if joined.is_empty() { (sentence.word(at + 1), at + 2) } else { (joined, at + 1) };
        if let Some((_, kind, unit)) = words::LIMIT_FLAGS.iter().find(|(flag, ..)| *flag == name)
            && value.starts_with(|c: char| c.is_ascii_digit() || c == '$')
        {
            stated.push(state(*kind, &format!("{value}{unit}"), sentence.text(at..end))?);
            sentence.take(at..end);
        }
    }
    Ok(stated)
}

pub fn read(sentence: &mut Sentence, reading: &mut Reading) -> Result<Vec<Stated>, Refusal> {
    let mut stated = read_flags(sentence)?;
    let (mut at, mut last_end) = (0, None);
    while at < sentence.len() {
        let amount = if sentence.is_taken(at) { None } else { amount_at(sentence, at) };
        let Some(amount) = amount else {
            at += 1;
            continue;
        };
        let follows_limit = last_end.filter(|end| sentence.after(*end, words::NEXT_LIMIT) == Some(at));
        let cue = follows_limit
            .map(|start| Cue { start, end: amount.end, says_stop: true })
            .or_else(|| cue(sentence, at, &amount));
        let counts_other_things = sentence.is_at(amount.end, words::COUNTS_SOMETHING_ELSE)
            || sentence.before(at, words::NOT_AN_ALLOWANCE).is_some();
        let is_limit = |cue: &Cue| {
            let is_denied = cue.says_stop && sentence.before(cue.start, &["@not"]).is_some();
            // "Give up after 30 seconds" may describe a retry, unless it is plainly the alternative to success.
            let is_alternative = sentence.has(
                sentence.skip_back(cue.start, words::LEADS_TO_LIMIT).saturating_sub(1)..cue.start + 1,
                &["or|otherwise|you"],
            );
            let could_be_a_feature = !amount.is_in_turns
                && !is_alternative
                && !sentence.has(at..amount.end, &["iterations|rounds"]);
            let is_about_product = (!cue.says_stop && amount.is_tiny)
                || (could_be_a_feature && sentence.source_has(words::ABOUT_THE_PRODUCT));
            let subject_ends = (cue.start.saturating_sub(2)..=cue.start)
                .rev()
                .find(|it| sentence.word(*it) == "after")
                .unwrap_or(cue.start);
            let is_named = sentence.has(cue.start.saturating_sub(1)..at, words::NAMES_TIME);
            !counts_other_things
                && !is_denied
                && !sentence.is_about_a_thing(subject_ends)
                && (amount.is_in_turns || is_named || (is_addressed(sentence, cue) && !is_about_product))
        };
        match cue {
            Some(cue) if is_limit(&cue) => {
                stated.push(state(amount.kind, &amount.value, sentence.clause(cue.start..amount.end))?);
                // Words between the cue and its amount may set a condition of their own.
                let between =
                    sentence.skip(cue.start, &["@stop|@cap|or|after|at|of|to|a|:|=|within|turn|turns"]);
                sentence.take(sentence.skip_back(cue.start, words::LEADS_TO_LIMIT)..between.min(at));
                let end = sentence.skip(cue.end, &["@cap|total|in_total|is_spent|of_work|regardless"]);
                sentence.take(at..end);
                last_end = Some(end);
            }
            Some(cue) => reading.leave_to_judge(sentence.clause(cue.start..amount.end)),
            None if amount.is_in_turns => reading.leave_to_judge(sentence.clause(at..amount.end)),
            None => {}
        }
        at = amount.end;
    }
    // A unit that is not known here, as in "stop after 5 commits", is still a limit to its writer.
    for at in (0..sentence.len()).filter(|at| !sentence.is_taken(*at)) {
        let word = sentence.word(at);
        if word.starts_with("--") && ["budget", "token", "turn"].iter().any(|unit| word.contains(unit)) {
            reading.leave_to_judge(sentence.text(at..sentence.len().min(at + 2)));
        }
        if let Some(end) = sentence.after(at, &["# runs|times in_a_row"]) {
            reading.leave_to_judge(sentence.text(at..end));
        }
        if let Some(end) =
            sentence.after(at, &["@stop after at_most? #"]).filter(|end| !sentence.is_taken(end - 1))
        {
            reading.leave_to_judge(sentence.clause(at..end));
        }
    }
    Ok(stated)
}
