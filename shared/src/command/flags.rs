//! Flags at the start of a line, quoted as in a shell. What follows them is left untouched.

use crate::{
    model::{Refusal, Span},
    text::first_word,
};

#[derive(Debug)]
pub struct Flags<'a> {
    pub given: Vec<(&'static str, String)>,
    pub rest: &'a str,
}

/// The flags that take no value.
const SWITCHES: [&str; 3] = ["--again", "--draft", "--verbatim"];

pub fn split<'a>(command: &str, known: &[&'static str], mut text: &'a str) -> Result<Flags<'a>, Refusal> {
    let mut given = Vec::new();
    while text.starts_with("--") {
        let (word, after) = first_word(text);
        if word == "--" {
            return Ok(Flags { given, rest: after });
        }
        let typed = word.split('=').next().unwrap_or(word);
        let flag = *known.iter().find(|flag| flag.eq_ignore_ascii_case(typed)).ok_or_else(|| {
            Refusal::usage(format!("{command} has no flag {typed}. Its flags are {}.", known.join(", ")))
        })?;
        let (value, rest) = match text[typed.len()..].strip_prefix('=') {
            _ if SWITCHES.contains(&flag) => (String::new(), after),
            Some(joined) => shell_word(joined)?,
            None if after.starts_with("--") => (String::new(), after),
            None => shell_word(after)?,
        };
        if value.trim().is_empty() && !SWITCHES.contains(&flag) {
            return Err(Refusal::usage(format!("{flag} needs a value.")));
        }
        let (value, rest) = with_unit(flag, value, rest);
        given.push((flag, value));
        text = rest;
    }
    Ok(Flags { given, rest: text })
}

/// Lets `--for 2 hours` go unquoted.
fn with_unit<'a>(flag: &str, value: String, rest: &'a str) -> (String, &'a str) {
    let (unit, after) = first_word(rest);
    let joined = format!("{value} {unit}");
    let needs_unit = matches!(flag, "--for" | "--max-time") && value.parse::<f64>().is_ok();
    if needs_unit && joined.parse::<Span>().is_ok() { (joined, after) } else { (value, rest) }
}

/// Follows a shell's quoting, a character at a time.
#[derive(Debug, Default)]
pub struct Quoting {
    quote: Option<char>,
    is_escaped: bool,
}

impl Quoting {
    /// Whether the next character is neither quoted nor a quote.
    pub fn is_bare(&mut self, c: char) -> bool {
        match (self.quote, c) {
            _ if self.is_escaped => self.is_escaped = false,
            (None | Some('"'), '\\') => self.is_escaped = true,
            (None, '\'' | '"') => self.quote = Some(c),
            (Some(open), _) if open == c => self.quote = None,
            (quote, _) => return quote.is_none(),
        }
        false
    }
}

/// One shell word, unquoted, and the rest. Only its end is found here, since the rest is prose
/// whose apostrophes no shell parser would accept.
pub fn shell_word(text: &str) -> Result<(String, &str), Refusal> {
    if text.starts_with(['“', '‘']) {
        return Err(Refusal::usage("Quote a value with straight quotes (\" or '), not curly ones."));
    }
    let mut quoting = Quoting::default();
    let ends_word = |&(_, c): &(usize, char)| quoting.is_bare(c) && c.is_whitespace();
    let (word, rest) = text.split_at(text.char_indices().find(ends_word).map_or(text.len(), |(at, _)| at));
    let words = shell_words::split(word)
        .map_err(|_| Refusal::usage(format!("A quote is not closed in: {}", crate::text::head(word, 60))))?;
    Ok((words.concat(), rest.trim_start()))
}

pub fn positive<N: TryFrom<u64>>(flag: &str, typed: &str) -> Result<N, Refusal> {
    let digits = typed.trim().to_lowercase().replace([',', '_'], "");
    let (digits, scale) = match (digits.strip_suffix('k'), digits.strip_suffix('m')) {
        (Some(digits), _) if flag == "--max-tokens" => (digits, 1_000),
        (_, Some(digits)) if flag == "--max-tokens" => (digits, 1_000_000),
        _ => (digits.as_str(), 1),
    };
    let number =
        digits.parse::<u64>().ok().and_then(|number| number.checked_mul(scale)).filter(|number| *number > 0);
    number
        .and_then(|number| N::try_from(number).ok())
        .ok_or_else(|| Refusal::usage(format!("{flag} needs a whole number above zero, not `{typed}`.")))
}
