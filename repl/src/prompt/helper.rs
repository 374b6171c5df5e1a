//! Completion, hints and continued lines.

use super::editor::Typing;
use fleetsh_shared::{
    command::table,
    view::paint::{Tone, paint},
};
use rustyline::{
    Context, Helper,
    completion::{Completer, FilenameCompleter, Pair},
    highlight::{CmdKind, Highlighter},
    hint::{Hint, Hinter},
    validate::Validator,
};
use std::{borrow::Cow, sync::Arc};

pub struct PromptHelper {
    pub agent_commands: Vec<String>,
    pub typing: Arc<Typing>,
    pub paths: FilenameCompleter,
}

pub struct Suggestion {
    shown: String,
    /// `→` types it in.
    completes: bool,
}

impl Hint for Suggestion {
    fn display(&self) -> &str {
        &self.shown
    }

    fn completion(&self) -> Option<&str> {
        self.completes.then_some(&self.shown)
    }
}

impl PromptHelper {
    fn words(&self, before: &str, word: &str) -> Vec<String> {
        let known: Vec<&str> = match table::find(before.split_whitespace().next().unwrap_or_default()) {
            _ if before.is_empty() && word.starts_with('/') => {
                let others =
                    self.agent_commands.iter().map(String::as_str).filter(|name| table::find(name).is_none());
                table::COMMANDS.iter().map(|entry| entry.name).chain(others).collect()
            }
            Some(entry) if word.starts_with('-') || before.trim() == entry.name => entry.completions(),
            _ => Vec::new(),
        };
        known
            .into_iter()
            .filter(|known| known.starts_with(word))
            .map(fleetsh_shared::text::one_line)
            .collect()
    }
}

fn last_word(typed: &str) -> (&str, &str) {
    typed.split_at(typed.rfind([' ', '\n']).map_or(0, |at| at + 1))
}

impl Completer for PromptHelper {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        position: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let (before, word) = last_word(&line[..position]);
        match self.words(before, word) {
            words if !words.is_empty() => Ok((
                before.len(),
                words
                    .into_iter()
                    .map(|word| Pair { replacement: format!("{word} "), display: word })
                    .collect(),
            )),
            // Only the word is given, since an apostrophe earlier in the prose is not a quote.
            _ => {
                let path = word.trim_start_matches(['!', '@', '`']);
                self.paths
                    .complete_path(path, path.len())
                    .map(|(start, paths)| (position - path.len() + start, paths))
            }
        }
    }
}

impl Hinter for PromptHelper {
    type Hint = Suggestion;

    fn hint(&self, line: &str, position: usize, _: &Context<'_>) -> Option<Suggestion> {
        self.typing.mirror(line, position);
        let (before, word) = last_word(line);
        if position < line.len() || !line.starts_with('/') {
            return None;
        }
        if let Some(entry) = table::find(line.trim_end()) {
            let shown = format!(
                "{}{}",
                if word.is_empty() { "" } else { " " },
                if entry.arguments.is_empty() { entry.about } else { entry.arguments }
            );
            return Some(Suggestion { shown, completes: false });
        }
        let completion = self
            .words(before, word)
            .into_iter()
            .next()
            .filter(|_| before.is_empty() || word.starts_with("--"))?;
        Some(Suggestion { shown: completion.strip_prefix(word)?.to_owned(), completes: true })
    }
}

impl Highlighter for PromptHelper {
    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        paint(crate::terminal::palette(), Tone::Faint, hint).into()
    }

    /// The one place where a move of the cursor shows.
    fn highlight_char(&self, line: &str, position: usize, kind: CmdKind) -> bool {
        if kind == CmdKind::MoveCursor {
            self.typing.mirror(line, position);
        }
        false
    }
}

impl Validator for PromptHelper {}

impl Helper for PromptHelper {}
