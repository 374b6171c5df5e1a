//! A session's events as cells, which the prompt, the pager, the peek and `logs` each draw at their own width.

mod cells;
mod draw;
pub(super) mod edit;
mod export;
mod markdown;
mod table;
#[cfg(test)]
mod tests;

pub use cells::{Cell, Cells, goal_ending, landing};
pub use markdown::Markdown;

use super::paint::Line;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Detail {
    #[default]
    Brief,
    /// Nothing is folded.
    Whole,
    /// The prompts that fleetsh writes are shown too.
    Full,
}

/// Tones each line of one block of code in turn.
pub type Highlighter = Box<dyn FnMut(&str) -> Line>;

#[derive(Debug, Clone, Copy)]
pub struct Style {
    pub width: usize,
    pub detail: Detail,
    /// Without it, code keeps its backticks.
    pub has_colour: bool,
    /// For a language's name. The plugin does without, to stay small.
    pub highlighter: Option<fn(&str) -> Option<Highlighter>>,
}

impl Style {
    pub fn plain(width: usize, detail: Detail) -> Self {
        Self { width, detail, has_colour: false, highlighter: None }
    }

    fn narrower(self, by: usize) -> Self {
        Self { width: self.width.saturating_sub(by).max(1), ..self }
    }

    /// How many lines are shown of something that is folded to `lines`.
    fn most(self, lines: usize) -> usize {
        if self.detail == Detail::Brief { lines } else { usize::MAX }
    }
}
