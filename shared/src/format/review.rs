//! What the review screen, the digest and a search are given to show.

use crate::{model::SessionId, text::count};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TurnSummary {
    pub number: u32,
    pub title: String,
    pub files: usize,
    pub is_taken_back: bool,
    /// Each check that was run after it, and whether it passed.
    pub checks: Vec<(String, bool)>,
}

impl TurnSummary {
    pub fn passed(&self) -> usize {
        self.checks.iter().filter(|(_, passed)| *passed).count()
    }
}

impl std::fmt::Display for TurnSummary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.is_taken_back {
            f.write_str("taken back · ")?;
        }
        write!(f, "{}", count(self.files as u64, "file"))?;
        if !self.checks.is_empty() {
            write!(f, " · {} passed", count(self.passed() as u64, "check"))?;
        }
        if self.passed() < self.checks.len() {
            write!(f, ", {} failed", self.checks.len() - self.passed())?;
        }
        write!(f, " · {}", self.title)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Weight {
    Suspect,
    Failed,
    Passed,
    #[default]
    #[serde(other)]
    Plain,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    pub patch: String,
    /// From the goal's receipt, with what the guards suspect first.
    pub findings: Vec<(Weight, String)>,
    pub turns: Vec<TurnSummary>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Found {
    pub id: SessionId,
    pub name: String,
    /// The first place in its transcript that holds the text.
    pub excerpt: String,
}
