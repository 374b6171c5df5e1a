//! Cuts a condition into sentences of words, marks and code.

use super::{
    phrases::is_listed,
    sentence::Sentence,
    vocabulary::{CONTINUES_A_LINE, PAIRED, RUNS_ON},
};
use crate::{
    text::first_word,
    verify::{programs, roles_in},
};
use std::ops::Range;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Kind {
    Word,
    Mark,
    /// What stood in backticks.
    Code(String),
    /// A command that stood in none.
    Bare(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Token {
    pub kind: Kind,
    /// Empty for code, which no phrase matches.
    pub lower: String,
    pub span: Range<usize>,
}

impl Token {
    pub fn code(&self) -> Option<&str> {
        if let Kind::Code(code) | Kind::Bare(code) = &self.kind { Some(code) } else { None }
    }
}

/// These scripts put no spaces between words, or glue particles to them, so each character is a token.
pub fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{2e80}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{ff00}'..='\u{ffef}')
}

fn plain_mark(c: char) -> Option<char> {
    Some(match c {
        '，' | '、' => ',',
        '。' | '！' | '？' => '.',
        '；' | '—' | '–' => ';',
        '：' => ':',
        '（' => '(',
        '）' => ')',
        '→' | '⇒' | '≤' | '「' | '」' => c,
        _ => return None,
    })
}

/// The length of the bullet, number or box that starts a line of a list.
fn list_marker(line: &str) -> usize {
    let (word, rest) = first_word(line);
    let label = word.strip_suffix([')', '.']).map(|label| label.trim_start_matches('('));
    let is_label = |label: &str| label.len() < 3 && (label.parse::<u8>().is_ok() || label.len() == 1);
    let is_marker =
        ["-", "*", "+", "•", "#", "##", "###", ">"].contains(&word) || label.is_some_and(is_label);
    let rest = ["[ ] ", "[x] "].iter().find_map(|unticked| rest.strip_prefix(unticked)).unwrap_or(rest);
    if is_marker && !rest.is_empty() { line.len() - rest.len() } else { 0 }
}

/// Quotes stand for backticks where they hold just a command, of which something is then said.
fn is_quoted_command(inner: &str, after: &str) -> bool {
    let ((program, arguments), (verb, _)) = (first_word(inner), first_word(after));
    let is_sentence =
        arguments.split(' ').any(|word| is_listed("@passes|@be|@the|@in|@no|exits|clean|ok|green", word));
    let is_verifier = programs::is_known(program) && roles_in(inner).iter().any(|role| role.is_verifier());
    !is_sentence
        && (is_verifier || (verb == "exits" && program.starts_with(|c: char| c.is_lowercase() || c == '.')))
}

struct Lexer<'a> {
    text: &'a str,
    at: usize,
    tokens: Vec<Token>,
    /// Inside a list under a heading that ends with a colon.
    is_under_heading: bool,
}

impl Lexer<'_> {
    fn push(&mut self, kind: Kind, lower: String, length: usize) {
        self.tokens.push(Token { kind, lower, span: self.at..self.at + length });
        self.at += length;
    }

    fn mark(&mut self, mark: char, length: usize) {
        self.push(Kind::Mark, mark.to_string(), length);
    }

    fn code(&mut self, inner: &str, length: usize) {
        let lines: Vec<&str> = inner.lines().map(|line| line.trim().trim_end_matches(" \\")).collect();
        self.push(
            Kind::Code(lines.join(" ").trim().trim_start_matches("$ ").to_owned()),
            String::new(),
            length,
        );
    }

    /// Each line of a fenced block is an item of the list that the words before it introduce.
    fn block(&mut self, inner: &str, length: usize) {
        let inner = inner.replace("\\\n", " ");
        let lines = inner.lines().skip(1).map(|line| line.split(" #").next().unwrap_or(line).trim());
        for (at, line) in lines.filter(|line| !line.is_empty() && !line.starts_with('#')).enumerate() {
            if at > 0 {
                self.mark(',', 0);
            }
            self.code(line, 0);
        }
        self.mark('.', length);
    }

    /// A line that was only wrapped goes on, and a list of lone commands or paths belongs to its heading.
    fn line_break(&mut self) {
        let rest = self.text[self.at..].trim_start();
        let gap = &self.text[self.at..self.text.len() - rest.len()];
        let line = rest.lines().next().unwrap_or_default();
        let (marker, last) = (list_marker(line), self.tokens.last().map_or("", |token| &token.lower));
        let item = line[marker..].trim_end().trim_end_matches([',', ';', '.']);
        let is_lone =
            !item.contains(' ') || (item.ends_with('`') && item.starts_with('`')) || rest.starts_with("```");
        let (first, after_heading) = (first_word(line).0, last == ":");
        let is_wrapped = marker == 0
            && gap.matches('\n').count() == 1
            && (is_listed(RUNS_ON, last)
                || is_listed(CONTINUES_A_LINE, first)
                || (first
                    .starts_with(|c: char| c.is_lowercase() || c == '-' || c == '(' || c.is_ascii_digit())
                    && !programs::is_known(first)
                    && !is_listed("@not", first)));
        let joins_list = is_lone && (after_heading || (self.is_under_heading && marker > 0));
        self.is_under_heading = joins_list;
        match (joins_list, is_wrapped) {
            (true, _) if !after_heading => self.mark(',', 0),
            (false, false) => self.mark('.', 0),
            _ => {}
        }
        self.at += gap.len() + marker;
    }

    fn word(&mut self) {
        let rest = &self.text[self.at..];
        let ends = |c: char| c.is_whitespace() || c == '`' || is_unspaced(c) || plain_mark(c).is_some();
        let whole = &rest[..rest.find(ends).unwrap_or(rest.len())];
        let mut word = whole;
        loop {
            let is_path = word == "." || word.ends_with("/...") || word.ends_with("/..") || word == "..";
            let is_closed = word.matches('(').count() >= word.matches(')').count();
            let emphasis = word.strip_suffix("**").filter(|bare| !bare.ends_with('/'));
            let stop =
                if is_path { None } else { word.strip_suffix([',', ';', '.', '!', '?', ':', '”', '"']) };
            let bracket = if is_closed { None } else { word.strip_suffix(')') };
            match emphasis.or(stop).or(bracket) {
                Some(shorter) if !shorter.is_empty() => word = shorter,
                _ => break,
            }
        }
        // "Edit/delete" is two words, and no path.
        if let Some((first, _)) = word.split_once('/')
            && word.split('/').all(|part| is_listed(PAIRED, &part.to_lowercase()))
        {
            self.push(Kind::Word, first.to_lowercase(), first.len());
            return self.mark('/', 1);
        }
        self.push(Kind::Word, word.to_lowercase().replace('’', "'"), word.len());
    }

    fn next(&mut self, c: char) {
        let (before, rest) = self.text.split_at(self.at);
        let is_spaced = before.is_empty() || before.ends_with(char::is_whitespace);
        let ticks = rest.len() - rest.trim_start_matches('`').len();
        let closer = match c {
            '`' => &rest[..ticks],
            '"' => "\"",
            '\'' if is_spaced => "'",
            '“' => "”",
            _ => "",
        };
        let opener = ticks.max(c.len_utf8());
        let inner =
            if closer.is_empty() { None } else { rest[opener..].split_once(closer).map(|(inner, _)| inner) };
        let length = opener + inner.map_or(0, str::len) + closer.len();
        let follows_command = || {
            let follows_flag = self.tokens.last().is_some_and(|token| token.lower.starts_with('-'));
            follows_flag || self.tokens.iter().rev().take(4).any(|token| programs::is_known(&token.lower))
        };
        match (c, inner) {
            ('`', Some(inner)) if ticks >= 3 && inner.contains('\n') => self.block(inner, length),
            ('`', Some(inner)) => self.code(inner, length),
            (_, Some(inner)) if is_quoted_command(inner, &rest[length..]) => self.code(inner, length),
            // Any other quotation is somebody's output or an argument, unless it is the condition itself.
            (_, Some(inner))
                if is_spaced
                    && !inner.contains('\n')
                    && (follows_command() || (self.at > 0 && inner.contains(' '))) =>
            {
                self.push(Kind::Word, rest[..length].to_owned(), length);
            }
            ('\n', _) => self.line_break(),
            ('~', _) if rest.starts_with("~~") => self.push(Kind::Word, "~~".to_owned(), 2),
            ('０'..='９', _) => {
                let digits = &rest[..rest.find(|c| !matches!(c, '０'..='９')).unwrap_or(rest.len())];
                let narrow =
                    digits.chars().filter_map(|c| char::from_digit(u32::from(c) - u32::from('０'), 10));
                self.push(Kind::Word, narrow.collect(), digits.len());
            }
            ('*', _) if rest.starts_with("**") && !rest[2..].starts_with(['/', '.']) => self.at += 2,
            ('`' | '"' | '\'' | '“' | '”', _) => self.mark('"', opener),
            ('.', _)
                if is_spaced || rest[1..].starts_with(|c: char| c.is_ascii_alphanumeric() || c == '/') =>
            {
                self.word()
            }
            ('-', _) if is_spaced && rest.starts_with("- ") => self.mark(';', 1),
            ('(' | ')' | ',' | ';' | ':' | '.' | '!' | '?', _) => self.mark(c, 1),
            _ if c.is_whitespace() => self.at += c.len_utf8(),
            _ => match plain_mark(c) {
                Some(mark) => self.mark(mark, c.len_utf8()),
                None if is_unspaced(c) => self.push(Kind::Word, c.to_string(), c.len_utf8()),
                None => self.word(),
            },
        }
    }
}

pub fn sentences(text: &str) -> Vec<Sentence<'_>> {
    let start = list_marker(text.lines().next().unwrap_or_default());
    let mut lexer = Lexer { text, at: start, tokens: Vec::new(), is_under_heading: false };
    while let Some(c) = text[lexer.at..].chars().next() {
        lexer.next(c);
    }
    lexer.tokens.retain(|token| !matches!(&*token.lower, "\"" | "「" | "」"));
    let ends_sentence =
        |token: &Token| token.kind == Kind::Mark && matches!(&*token.lower, "." | ";" | "!" | "?");
    let parts = lexer.tokens.split(ends_sentence).filter(|tokens| !tokens.is_empty());
    parts.map(|tokens| Sentence::new(text, tokens.to_vec())).collect()
}
