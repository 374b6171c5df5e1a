//! A sentence, the phrases in it, and which of its words have been understood.

use super::{
    phrases::{ends, is_listed, number},
    tokens::{Kind, Token},
    vocabulary::{A_THING_MUST, BOUNDARY, FILLER, Phrases, THE_WORK},
};
use std::ops::Range;

/// No phrase is looked for further back than this many tokens.
const LONGEST_PHRASE: usize = 12;

#[derive(Debug)]
pub struct Sentence<'a> {
    source: &'a str,
    pub tokens: Vec<Token>,
    is_taken: Vec<bool>,
}

impl<'a> Sentence<'a> {
    pub fn new(source: &'a str, tokens: Vec<Token>) -> Self {
        Self { source, is_taken: vec![false; tokens.len()], tokens }
    }

    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    /// In lower case. Empty for code, and past the end.
    pub fn word(&self, at: usize) -> &str {
        self.tokens.get(at).map_or("", |token| &token.lower)
    }

    pub fn is_word(&self, at: usize) -> bool {
        self.tokens.get(at).is_some_and(|token| token.kind == Kind::Word)
    }

    pub fn code(&self, at: usize) -> Option<&str> {
        self.tokens.get(at)?.code()
    }

    /// As it was written.
    pub fn text(&self, range: Range<usize>) -> &'a str {
        match self.tokens.get(range) {
            Some([first, .., last]) => &self.source[first.span.start..last.span.end],
            Some([only]) => &self.source[only.span.clone()],
            _ => "",
        }
    }

    /// Makes one command of these words.
    pub fn fuse(&mut self, range: Range<usize>, command: String) {
        let span = self.tokens[range.start].span.start..self.tokens[range.end - 1].span.end;
        self.tokens.splice(range, [Token { kind: Kind::Bare(command), lower: String::new(), span }]);
        self.is_taken.truncate(self.tokens.len());
    }

    /// Whether the clause up to here is about a thing, such as "the formatter must", and not about the work.
    pub fn is_about_a_thing(&self, at: usize) -> bool {
        let start = self.clause_start(at);
        self.after(start, A_THING_MUST).is_some_and(|end| end >= at) && !self.has(start..at, THE_WORK)
    }

    /// Whether the condition has one of these words anywhere.
    pub fn source_has(&self, alternatives: &'static str) -> bool {
        self.source
            .to_lowercase()
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| is_listed(alternatives, word))
    }

    pub fn take(&mut self, range: Range<usize>) {
        self.is_taken[range].fill(true);
    }

    pub fn is_taken(&self, at: usize) -> bool {
        self.is_taken.get(at) == Some(&true)
    }

    pub fn has_prose(&self) -> bool {
        let mut at = 0;
        while at < self.len() {
            let is_silent =
                self.is_taken(at) || self.tokens[at].kind == Kind::Mark || number(self.word(at)).is_some();
            match self.after(at, FILLER) {
                Some(end) => at = end,
                None if is_silent => at += 1,
                None => return true,
            }
        }
        false
    }

    /// The end of the longest of these phrases that starts here.
    pub fn after(&self, at: usize, phrases: Phrases) -> Option<usize> {
        phrases.iter().flat_map(|phrase| ends(&self.tokens, at, phrase)).filter(|end| *end > at).max()
    }

    pub fn is_at(&self, at: usize, phrases: Phrases) -> bool {
        self.after(at, phrases).is_some()
    }

    /// Past any run of these phrases.
    pub fn skip(&self, mut at: usize, phrases: Phrases) -> usize {
        let limit = at + 2 * LONGEST_PHRASE;
        while let Some(end) = self.after(at, phrases)
            && at < limit
        {
            at = end;
        }
        at
    }

    /// The start of the longest of these phrases that ends here.
    pub fn before(&self, end: usize, phrases: Phrases) -> Option<usize> {
        (end.saturating_sub(LONGEST_PHRASE)..end)
            .find(|at| phrases.iter().any(|phrase| ends(&self.tokens, *at, phrase).contains(&end)))
    }

    pub fn skip_back(&self, mut end: usize, phrases: Phrases) -> usize {
        let limit = end.saturating_sub(LONGEST_PHRASE);
        while let Some(start) = self.before(end, phrases)
            && end > limit
        {
            end = start;
        }
        end
    }

    pub fn has(&self, mut range: Range<usize>, phrases: Phrases) -> bool {
        range.any(|at| self.is_at(at, phrases))
    }

    /// Past a remark in brackets, if one starts here.
    pub fn skip_brackets(&self, at: usize) -> usize {
        let close = (at..self.len()).take(8 * LONGEST_PHRASE).find(|it| self.word(*it) == ")");
        match close {
            Some(close) if self.word(at) == "(" => close + 1,
            _ => at,
        }
    }

    pub fn clause_start(&self, at: usize) -> usize {
        let first = at.saturating_sub(2 * LONGEST_PHRASE);
        (first..at).rev().find_map(|it| self.after(it, BOUNDARY).filter(|end| *end <= at)).unwrap_or(first)
    }

    /// Whether only filler comes before this word in its clause.
    pub fn opens_clause(&self, at: usize) -> bool {
        self.skip(self.clause_start(at), FILLER) >= at
    }

    pub fn clause_end(&self, at: usize) -> usize {
        let last = self.len().min(at + 2 * LONGEST_PHRASE);
        (at..last).find(|it| self.is_at(*it, BOUNDARY)).unwrap_or(last)
    }

    pub fn clause(&self, range: Range<usize>) -> &'a str {
        self.text(self.clause_start(range.start)..self.clause_end(range.end))
    }
}
