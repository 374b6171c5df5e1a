//! Keeping the values of secret variables out of what is stored.

use crate::process::Environment;
use anyhow::{Context, Result};
use std::{borrow::Cow, cmp::Reverse, collections::BTreeSet, path::Path};

const SECRET_NAMES: &[&str] =
    &["KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS"];
/// These count only as a whole word, after another.
const SHORT_SECRET_NAMES: &[&str] = &["PASS", "PWD", "PW", "PAT"];
const SHORTEST_SECRET: usize = 12;
const STAND_IN_START: &str = "[secret:";
/// The same text to a reader of JSON, but no stand-in to `restore_json`.
const ESCAPED_START: &str = r"\u005bsecret:";
/// No name starts with a colon, so `restore` takes this for no stand-in.
const DOUBLED_START: &str = "[secret::";

#[derive(Debug, Clone)]
struct Secret {
    name: String,
    stand_in: String,
    value: String,
    in_json: String,

    /// One that is not hidden is still restored, since the file that it seems to name may be new.
    is_hidden: bool,
}

/// Values that must not reach the state directory, even when an agent prints them. The longest come first.
#[derive(Debug, Clone, Default)]
pub struct Secrets(Vec<Secret>);

fn replace<'a>(text: Cow<'a, str>, from: &str, to: &str) -> Cow<'a, str> {
    if text.contains(from) { text.replace(from, to).into() } else { text }
}

fn is_secret_name(name: &str) -> bool {
    let words = || name.split('_').map(str::to_uppercase);
    words().all(|word| word.chars().all(char::is_alphanumeric))
        && (words().any(|word| SECRET_NAMES.iter().any(|secret| word.ends_with(secret)))
            || words().skip(1).any(|word| SHORT_SECRET_NAMES.contains(&&*word)))
}

/// As in `postgres://me:PASSWORD@host/db`.
fn password_in(url: &str) -> Option<&str> {
    let (login, _) = url.split_once("://")?.1.split('/').next()?.rsplit_once('@')?;
    Some(login.split_once(':')?.1)
}

/// A "key" is often just a word, the project's name, or where a file is.
fn looks_secret(value: &str, environment: &Environment) -> bool {
    let path = Path::new(value);
    let is_path = path.is_absolute()
        && (path.exists() || path.parent().is_some_and(|parent| parent != Path::new("/") && parent.is_dir()));
    value.len() >= SHORTEST_SECRET
        && value.contains(|c: char| c.is_ascii_digit() || c.is_uppercase() || c == ' ')
        && !is_path
        && !environment.get("PWD").is_some_and(|folder| folder.contains(value))
}

impl Secrets {
    pub fn of(environment: &Environment) -> Self {
        let secret = |name: &str, value: &str| {
            let quoted = serde_json::Value::from(value).to_string();
            Secret {
                name: name.to_owned(),
                stand_in: format!("{STAND_IN_START}{name}]"),
                value: value.to_owned(),
                in_json: quoted[1..quoted.len() - 1].to_owned(),

                is_hidden: looks_secret(value, environment),
            }
        };
        let pairs =
            environment.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str().map(str::trim)));
        let mut secrets = Vec::new();
        for (name, value) in pairs {
            secrets.extend(password_in(value).map(|password| secret(&format!("{name}.password"), password)));
            if !is_secret_name(name) {
                continue;
            }
            secrets.push(secret(name, value));
            // Terminals and screens take a value of several lines apart.
            if value.contains('\n') {
                secrets.extend(
                    (1..).zip(value.lines()).map(|(number, line)| secret(&format!("{name}.{number}"), line)),
                );
            }
        }
        secrets.sort_by_key(|secret| Reverse(secret.value.len()));
        Self(secrets)
    }

    fn hidden(&self) -> impl Iterator<Item = &Secret> {
        self.0.iter().filter(|secret| secret.is_hidden)
    }

    /// For text that is only ever shown.
    pub fn hide<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.hidden().fold(text.into(), |text, it| replace(text, &it.value, &it.stand_in))
    }

    pub fn hide_in_json<'a>(&self, json: &'a str) -> Cow<'a, str> {
        let json = replace(json.into(), STAND_IN_START, ESCAPED_START);
        self.hidden().fold(json, |json, it| replace(json, &it.in_json, &it.stand_in))
    }

    /// For a host that reads its own state back: a check must run as it was typed.
    pub fn restore_json<'a>(&self, json: &'a str) -> Cow<'a, str> {
        self.0.iter().fold(json.into(), |json, it| replace(json, &it.stand_in, &it.in_json))
    }

    /// For a command that is stored, and later run through `restore`.
    pub fn conceal(&self, command: &str) -> String {
        self.hide(&command.replace(STAND_IN_START, DOUBLED_START)).into_owned()
    }

    pub fn restore<'a>(&self, command: &'a str) -> Cow<'a, str> {
        let whole =
            self.0.iter().fold(command.into(), |command, it| replace(command, &it.stand_in, &it.value));
        replace(whole, DOUBLED_START, STAND_IN_START)
    }

    /// For text that will be run. Gives the names that `put_back` needs.
    pub fn take_out<'a>(&self, texts: impl Iterator<Item = &'a mut String>) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for text in texts {
            for secret in self.hidden() {
                if text.contains(&secret.value) {
                    *text = text.replace(&secret.value, &secret.stand_in);
                    names.insert(secret.name.clone());
                }
            }
        }
        names
    }

    pub fn put_back<'a>(
        &self,
        names: &BTreeSet<String>,
        texts: impl Iterator<Item = &'a mut String>,
    ) -> Result<()> {
        for text in texts {
            for name in names {
                if !text.contains(&format!("{STAND_IN_START}{name}]")) {
                    continue;
                }
                let secret = self.0.iter().find(|secret| secret.name == *name).with_context(|| {
                    format!("it uses the value of {name}, which is never stored. Set it in your login shell")
                })?;
                *text = text.replace(&secret.stand_in, &secret.value);
            }
        }
        Ok(())
    }

    /// How many bytes at the end of a terminal's output could be the start of a secret.
    pub fn undecided(&self, bytes: &[u8]) -> usize {
        let longest = |secret: &Secret| {
            let printed = secret.value.as_bytes();
            (1..printed.len()).rev().find(|length| bytes.ends_with(&printed[..*length]))
        };
        self.hidden().filter_map(longest).max().unwrap_or(0)
    }
}
