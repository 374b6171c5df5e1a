//! A shell's environment. It holds API keys, so it is kept in the runtime directory only.

use anyhow::Result;
use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
};

#[derive(Debug, Clone, Default)]
pub struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    pub fn current() -> Self {
        Self(std::env::vars_os().collect())
    }

    pub fn encode(&self) -> Result<String> {
        Ok(serde_json::to_string(&self.0.iter().collect::<Vec<_>>())?)
    }

    pub fn decode(text: &str) -> Option<Self> {
        serde_json::from_str::<Vec<(OsString, OsString)>>(text)
            .ok()
            .map(|pairs| Self(pairs.into_iter().collect()))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }

    pub fn get_os(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.get_os(name)?.to_str()
    }

    pub fn with(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.0.insert(name.into(), value.into());
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.remove(OsStr::new(name));
        self
    }

    pub fn shell(&self) -> &str {
        self.get("SHELL").unwrap_or("/bin/sh")
    }
}
