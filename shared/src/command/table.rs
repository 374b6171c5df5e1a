//! The one table of slash commands, which feeds parsing, `/help`, hints and completion.

use crate::model::Mode;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Goal,
    Loop,
    Remind,
    Watch,
    Schedule,
    Backlog,
    Bg,
    Agents,
    Resume,
    Native,
    Auto,
    Mode,
    Model,
    Switch,
    Usage,
    Rename,
    Diff,
    Rewind,
    Fork,
    Export,
    Land,
    Pr,
    Clear,
    Help,
    Exit,
}

#[derive(Debug)]
pub struct Entry {
    pub verb: Verb,
    pub name: &'static str,
    pub arguments: &'static str,
    pub about: &'static str,
    /// Subcommands and flags, for completion.
    pub words: &'static [&'static str],
}

const fn entry(
    verb: Verb,
    name: &'static str,
    arguments: &'static str,
    about: &'static str,
    words: &'static [&'static str],
) -> Entry {
    Entry { verb, name, arguments, about, words }
}

pub const GOAL_FLAGS: &[&str] = &[
    "--check",
    "--protect",
    "--only",
    "--run",
    "--sign-off",
    "--max-turns",
    "--max-time",
    "--max-tokens",
    "--max-budget-usd",
    "--draft",
    "--verbatim",
];
pub const LOOP_FLAGS: &[&str] = &["--if", "--on-change", "--for", "--times"];

#[rustfmt::skip]
pub const COMMANDS: &[Entry] = &[
    entry(Verb::Goal, "/goal", "[FLAGS] CONDITION", "Work until the condition is verified", &["clear", "pause", "resume", "accept"]),
    entry(Verb::Loop, "/loop", "[INTERVAL] [LINE]", "Run now, then repeat", &["list", "cancel"]),
    entry(Verb::Remind, "/remind", "WHEN TEXT", "Remind you once, later", &[]),
    entry(Verb::Watch, "/watch", "CMD -- PROMPT", "Prompt whenever a running command prints", &[]),
    entry(Verb::Schedule, "/schedule", "WHEN LINE", "Run a line in a fresh session, on a schedule", &["list", "run", "rm"]),
    entry(Verb::Backlog, "/backlog", "FILE", "Work through a list of tasks, and land each", &["list", "show", "pause", "resume", "rm"]),
    entry(Verb::Bg, "/bg", "[LINE]", "Send this session to the background", &[]),
    entry(Verb::Agents, "/agents", "", "Open the fleet", &[]),
    entry(Verb::Resume, "/resume", "[ID]", "Switch to another session", &[]),
    entry(Verb::Native, "/native", "", "Go to the agent's own screen", &[]),
    entry(Verb::Auto, "/auto", "[on|off]", "Let the agent act without asking", &["on", "off"]),
    entry(Verb::Mode, "/mode", "[MODE]", "Show or set the permission mode", &[]),
    entry(Verb::Model, "/model", "[MODEL]", "List the models, or set one", &[]),
    entry(Verb::Switch, "/switch", "[AGENT]", "Hand the work over to another agent", &[]),
    entry(Verb::Usage, "/usage", "", "Show tokens and spend", &[]),
    entry(Verb::Rename, "/rename", "NAME", "Rename this session", &[]),
    entry(Verb::Diff, "/diff", "", "Review what this session changed", &[]),
    entry(Verb::Rewind, "/rewind", "[TURN|best]", "List the turns, or go back to after one", &["best"]),
    entry(Verb::Fork, "/fork", "[TURN]", "Start another session from after a turn", &[]),
    entry(Verb::Export, "/export", "[FILE]", "Write the conversation as Markdown", &[]),
    entry(Verb::Land, "/land", "[--onto BRANCH]", "Check its work on the branch, and commit it there", &["--onto", "--again"]),
    entry(Verb::Pr, "/pr", "[--draft]", "Open a pull request for its work, and tend it", &["--draft", "--onto", "--again"]),
    entry(Verb::Clear, "/clear", "", "Start a new conversation, with no goal", &[]),
    entry(Verb::Help, "/help", "", "Show this list", &[]),
    entry(Verb::Exit, "/exit", "", "Leave", &[]),
];

pub fn find(name: &str) -> Option<&'static Entry> {
    let name = if name.eq_ignore_ascii_case("/quit") { "/exit" } else { name };
    COMMANDS.iter().find(|entry| entry.name.eq_ignore_ascii_case(name))
}

impl Entry {
    pub fn completions(&self) -> Vec<&'static str> {
        let more: &[&str] = match self.verb {
            Verb::Goal => GOAL_FLAGS,
            Verb::Loop => LOOP_FLAGS,
            Verb::Mode => &Mode::ALL.map(Mode::name),
            _ => &[],
        };
        [self.words, more].concat()
    }
}

pub fn help() -> String {
    let mut lines: Vec<String> = COMMANDS
        .iter()
        .map(|entry| format!("{:<24} {}", format!("{} {}", entry.name, entry.arguments), entry.about))
        .collect();
    lines.push(format!("{:<24} Run it; the agent sees its output", "!COMMAND"));
    for entry in &COMMANDS[..2] {
        lines.push(format!("{} also takes: {}", entry.name, entry.completions().join(" ")));
    }
    lines
        .push("Other slash commands go to the agent, and so does //NAME if one of these hides it".to_owned());
    lines.push("← fleet · Esc interrupt · Shift-Tab mode · Ctrl-O conversation · Ctrl-G editor · Ctrl-J new line · @ file".to_owned());
    lines.join("\n")
}
