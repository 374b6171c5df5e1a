//! `baseline.json`: the files as they were when a goal started.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::PathBuf};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Baseline {
    pub files: Files,
    /// These are read directly, so that no ignore rule or git setting can hide a change to them.
    pub protected: Manifest,
    /// The text of each script that a check runs; null if it did not exist.
    pub scripts: BTreeMap<String, Option<String>>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Files {
    Git { top: PathBuf, tree: String },
    Plain { manifest: Manifest, texts: BTreeMap<String, String> },
}

/// Files by their paths.
pub type Manifest = BTreeMap<String, FileEntry>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileEntry {
    /// Size and times. The change time cannot be set back, so an equal stamp means equal bytes.
    pub stamp: String,
    pub digest: String,
}
