//! Completion, and what is drawn after the line: a command's arguments, or a menu.

use super::{
    keys::Typing,
    menu::{Menu, last_word},
};
use crate::terminal;
use fleetsh_shared::{
    command::table,
    text::fit,
    view::paint::{Tone, paint},
};
use rustyline::{
    Context, Helper,
    completion::{Completer, FilenameCompleter, Pair},
    highlight::{CmdKind, Highlighter},
    hint::{Hint, Hinter},
    validate::Validator,
};

const MENU_ROWS: usize = 7;

pub struct PromptHelper {
    pub typing: Typing,
    pub paths: FilenameCompleter,
}

pub struct Suggestion {
    shown: String,
    /// `→` types it in.
    completion: Option<String>,
}

impl Hint for Suggestion {
    fn display(&self) -> &str {
        &self.shown
    }

    fn completion(&self) -> Option<&str> {
        self.completion.as_deref()
    }
}

/// The subcommands and flags of the line's command that start like this.
fn words(before: &str, word: &str) -> Vec<&'static str> {
    let entry = table::find(before.split_whitespace().next().unwrap_or_default());
    let known = entry
        .filter(|entry| word.starts_with('-') || before.trim() == entry.name)
        .map(table::Entry::completions);
    known.into_iter().flatten().filter(|known| known.starts_with(word)).collect()
}

fn suggestion(line: &str) -> Option<Suggestion> {
    let ((before, word), faint) =
        (last_word(line), |text: &str| paint(terminal::palette(), Tone::Faint, text));
    if let Some(entry) = table::find(line.trim_end())
        && word.is_empty()
    {
        let room = usize::from(terminal::size().cols).saturating_sub(line.len() + 3);
        return Some(Suggestion {
            shown: faint(&fit(if entry.arguments.is_empty() { entry.about } else { entry.arguments }, room)),
            completion: None,
        });
    }
    if !word.starts_with("--") {
        return None;
    }
    let rest = words(before, word).first()?.strip_prefix(word)?;
    Some(Suggestion { shown: faint(rest), completion: Some(rest.to_owned()) })
}

fn drawn(menu: &Menu) -> Suggestion {
    let (width, height) =
        (usize::from(terminal::size().cols).saturating_sub(1), usize::from(terminal::size().rows));
    let lines = menu.lines(width, MENU_ROWS.min(height / 3).max(1));
    Suggestion {
        shown: lines.iter().map(|line| format!("\n{}", line.paint(terminal::palette(), width))).collect(),
        completion: None,
    }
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
        let chosen = self
            .typing
            .state()
            .menu
            .as_ref()
            .filter(|menu| menu.start == before.len())
            .and_then(Menu::choice);
        let known = chosen.map_or_else(
            || words(before, word).iter().map(|word| format!("{word} ")).collect(),
            |it| vec![it],
        );
        if !known.is_empty() {
            return Ok((
                before.len(),
                known.into_iter().map(|word| Pair { display: word.clone(), replacement: word }).collect(),
            ));
        }
        // Only the word is given, since an apostrophe earlier in the prose is not a quote.
        let path = word.trim_start_matches(['!', '@', '`']);
        self.paths
            .complete_path(path, path.len())
            .map(|(start, paths)| (position - path.len() + start, paths))
    }
}

impl Hinter for PromptHelper {
    type Hint = Suggestion;

    fn hint(&self, line: &str, position: usize, _: &Context<'_>) -> Option<Suggestion> {
        // On a resize the editor would redraw as if the terminal had not rewrapped the line, and erase the wrong rows.
        terminal::ignore_resizes();
        let state = &mut *self.typing.state();
        let mut menu =
            (!state.is_menu_closed).then(|| Menu::of(&line[..position], &state.catalogue)).flatten();
        if let (Some(menu), Some(earlier)) = (&mut menu, &state.menu) {
            menu.follow(earlier);
        }
        state.menu = menu;
        let hint = state
            .menu
            .as_ref()
            .filter(|menu| !menu.is_empty())
            .map(drawn)
            .or_else(|| if position == line.len() { suggestion(line) } else { None });
        let reading = state.reading.as_mut()?;
        reading.mirror(line, position);
        reading.hint = hint.as_ref().map(|hint| hint.shown.clone()).unwrap_or_default();
        hint
    }
}

impl Highlighter for PromptHelper {
    /// The one place where a move of the cursor shows.
    fn highlight_char(&self, line: &str, position: usize, kind: CmdKind) -> bool {
        if let (CmdKind::MoveCursor, Some(reading)) = (kind, &mut self.typing.state().reading) {
            reading.mirror(line, position);
        }
        false
    }
}

impl Validator for PromptHelper {}

impl Helper for PromptHelper {}
