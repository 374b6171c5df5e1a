//! Keeping the values of secret variables out of what is stored.

use crate::process::Environment;
use std::borrow::Cow;

const SECRET_NAMES: &[&str] = &["KEY", "TOKEN", "SECRET", "PASSWORD", "CREDENTIAL"];
const SHORTEST_SECRET: usize = 12;

/// Values that must not reach the state directory, even when an agent prints them, each with its stand-in.
#[derive(Debug, Clone, Default)]
pub struct Secrets(Vec<(String, String)>);

fn replace<'a>(text: Cow<'a, str>, from: &str, to: &str) -> Cow<'a, str> {
    if text.contains(from) { text.replace(from, to).into() } else { text }
}

impl Secrets {
    pub fn of(environment: &Environment) -> Self {
        let is_secret = |(name, value): &(&str, &str)| {
            let is_token = value.len() >= SHORTEST_SECRET
                && !value.starts_with('/')
                && value.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())
                && value.chars().all(|c| c.is_ascii_graphic() && !matches!(c, '"' | '\\'));
            // A project's "key" is often just its name.
            let names_the_folder = environment.get("PWD").is_some_and(|folder| folder.contains(value));
            let words = || name.split('_').map(str::to_uppercase);
            is_token
                && !names_the_folder
                && words().all(|word| word.chars().all(char::is_alphanumeric))
                && words().any(|word| SECRET_NAMES.iter().any(|secret| word.ends_with(secret)))
        };
        let pairs = environment.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str()));
        Self(
            pairs
                .filter(is_secret)
                .map(|(name, value)| (value.to_owned(), format!("[secret:{name}]")))
                .collect(),
        )
    }

    pub fn hide<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.0.iter().fold(text.into(), |text, (secret, stand_in)| replace(text, secret, stand_in))
    }

    /// For a host that reads its own state back: a check must run as it was typed.
    pub fn restore<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.0.iter().fold(text.into(), |text, (secret, stand_in)| replace(text, stand_in, secret))
    }

    /// How many bytes at the end of a stream's chunk could be the start of a secret.
    pub fn undecided(&self, bytes: &[u8]) -> usize {
        let longest = |(secret, _): &(String, String)| {
            (1..secret.len()).rev().find(|length| bytes.ends_with(&secret.as_bytes()[..*length]))
        };
        self.0.iter().filter_map(longest).max().unwrap_or(0)
    }
}
