//! A shell's environment. It holds API keys, so it is kept in the runtime directory only.

use super::files::{self, Durability};
use anyhow::Result;
use std::{
    borrow::Cow,
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

const SECRET_NAMES: &[&str] = &["KEY", "TOKEN", "SECRET", "PASSWORD", "CREDENTIAL"];
const SHORTEST_SECRET: usize = 12;

#[derive(Debug, Clone, Default)]
pub struct Environment(pub BTreeMap<OsString, OsString>);

impl Environment {
    pub fn current() -> Self {
        Self(std::env::vars_os().collect())
    }

    /// What the user's login shell sets up, for work that a reboot interrupted.
    pub fn of_login_shell() -> Self {
        let current = Self::current();
        let print = format!(
            "{} print-environment",
            shell_words::quote(&crate::process::own_path().to_string_lossy())
        );
        let output = Command::new(current.shell())
            .args(["-l", "-c", &print])
            .stdin(Stdio::null())
            .stderr(Stdio::null())
            .output();
        // A profile may print greetings first.
        let last_line = |stdout: Vec<u8>| Self::decode(String::from_utf8_lossy(&stdout).lines().last()?);
        output.ok().and_then(|output| last_line(output.stdout)).unwrap_or(current)
    }

    pub fn encode(&self) -> Result<String> {
        Ok(serde_json::to_string(&self.0.iter().collect::<Vec<_>>())?)
    }

    fn decode(text: &str) -> Option<Self> {
        serde_json::from_str::<Vec<(OsString, OsString)>>(text)
            .ok()
            .map(|pairs| Self(pairs.into_iter().collect()))
    }

    pub fn load(path: &Path) -> Option<Self> {
        Self::decode(&std::fs::read_to_string(path).ok()?)
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        files::replace(path, self.encode()?.as_bytes(), Durability::Cached)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(std::ffi::OsStr::new(name))?.to_str().filter(|value| !value.is_empty())
    }

    pub fn with(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.0.insert(name.into(), value.into());
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.remove(std::ffi::OsStr::new(name));
        self
    }

    pub fn shell(&self) -> &str {
        self.get("SHELL").unwrap_or("/bin/sh")
    }

    pub fn find(&self, program: &str, cwd: &Path) -> Option<PathBuf> {
        which::which_in(program, self.get("PATH"), cwd).ok()
    }

    pub fn secrets(&self) -> Secrets {
        let is_secret = |(name, value): &(&str, &str)| {
            let is_token = value.len() >= SHORTEST_SECRET
                && !value.starts_with('/')
                && value.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())
                && value.chars().all(|c| c.is_ascii_graphic() && !matches!(c, '"' | '\\'));
            // A project's "key" is often just its name.
            let names_the_folder = self.get("PWD").is_some_and(|folder| folder.contains(value));
            let words = || name.split('_').map(str::to_uppercase);
            is_token
                && !names_the_folder
                && words().all(|word| word.chars().all(char::is_alphanumeric))
                && words().any(|word| SECRET_NAMES.iter().any(|secret| word.ends_with(secret)))
        };
        let pairs = self.0.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str()));
        Secrets(
            pairs
                .filter(is_secret)
                .map(|(name, value)| (value.to_owned(), format!("[secret:{name}]")))
                .collect(),
        )
    }
}

/// Values that must not reach the state directory, even when an agent prints them, each with its stand-in.
#[derive(Debug, Clone, Default)]
pub struct Secrets(Vec<(String, String)>);

fn replace<'a>(text: Cow<'a, str>, from: &str, to: &str) -> Cow<'a, str> {
    if text.contains(from) { text.replace(from, to).into() } else { text }
}

impl Secrets {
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
