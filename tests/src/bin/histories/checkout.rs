//! What the oracle knows of a checkout: its files, read straight from the disk.
//!
//! Every line that anyone writes is a token that occurs nowhere else, so it can be followed.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

pub type Names = BTreeSet<String>;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Files(pub BTreeMap<String, String>);

pub fn is_token(line: &str) -> bool {
    line.starts_with("# ")
}

impl Files {
    pub fn read(top: &Path) -> Self {
        let (mut files, mut folders) = (Self::default(), vec![top.to_owned()]);
        while let Some(folder) = folders.pop() {
            for entry in
                fs::read_dir(folder).into_iter().flatten().flatten().filter(|it| it.file_name() != ".git")
            {
                let path = entry.path();
                if path.is_dir() {
                    folders.push(path);
                } else {
                    let name = path.strip_prefix(top).unwrap().to_str().unwrap().to_owned();
                    files.0.insert(name, fs::read_to_string(path).unwrap_or_default());
                }
            }
        }
        files
    }

    /// Each with its file.
    pub fn tokens(&self) -> BTreeMap<&str, &str> {
        self.0
            .iter()
            .flat_map(|(name, text)| {
                text.lines().filter(|line| is_token(line)).map(move |line| (line, &**name))
            })
            .collect()
    }

    /// The tokens that `other` lacks, each with its file.
    pub fn without<'a>(&'a self, other: &Self) -> Vec<(&'a str, &'a str)> {
        let others = other.tokens();
        self.tokens().into_iter().filter(|(token, _)| !others.contains_key(token)).collect()
    }

    pub fn differences(&self, other: &Self) -> Names {
        self.0
            .keys()
            .chain(other.0.keys())
            .filter(|name| self.0.get(*name) != other.0.get(*name))
            .cloned()
            .collect()
    }
}

/// The user's index, HEAD, branches and stash.
pub fn git_state(top: &Path) -> Vec<Option<Vec<u8>>> {
    ["index", "HEAD", "logs/refs/heads/main", "logs/refs/heads/side", "logs/refs/stash"]
        .map(|name| fs::read(top.join(".git").join(name)).ok())
        .into()
}
