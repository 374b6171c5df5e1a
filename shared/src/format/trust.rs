//! `trust.json`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Trusted {
    pub folders: BTreeSet<PathBuf>,
    /// The digest of each project's settings and scripts, by the top of the project.
    pub projects: BTreeMap<PathBuf, String>,
}
