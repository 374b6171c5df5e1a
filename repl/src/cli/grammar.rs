//! The command line.

use crate::{backlog, client::SessionFlags};
use clap::{Args, Parser, Subcommand, ValueEnum};
use fleetsh_shared::model::{Mode, Span};
use std::{num::NonZeroUsize, path::PathBuf};

const EXAMPLES: &str = "\
Examples:
  fleetsh                                  Open the prompt
  fleetsh -p '/goal `cargo test` passes'   Work until it does, then exit 0
  fleetsh --bg '/loop 10m check the CI'    Repeat in the background
  fleetsh backlog TODO.md                  Work through a list, and land each task
  fleetsh agents                           See who needs you

Exit codes:
  0 achieved or finished   1 error   2 wrong usage   3 limit reached
  4 needs a person   5 impossible   124 wait timed out   130, 143 stopped";

/// Keeps coding agents working until a goal is verified, or on a schedule, and shows them all on one screen.
#[derive(Debug, Parser)]
#[command(name = "fleetsh", version, after_help = EXAMPLES, disable_help_subcommand = true, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub verb: Option<Verb>,
    /// A prompt, a !command or a slash command
    pub line: Option<String>,
    /// Run LINE to its end with no prompt. Piped input is given to the agent with it
    #[arg(short, long, conflicts_with = "bg")]
    pub print: bool,
    /// Start a background session, and print its id
    #[arg(long)]
    pub bg: bool,
    /// For the view, where a line may start with session flags and --cwd
    #[arg(long, hide = true, requires = "bg")]
    pub flags_in_line: bool,
    /// With --bg, inside zellij: also give it a pane
    #[arg(long, requires = "bg")]
    pub pane: bool,
    /// Run any command as a session, in a PTY
    #[arg(long, value_name = "CMD", conflicts_with_all = ["line", "latest", "resume"], allow_hyphen_values = true)]
    pub exec: Option<String>,
    /// Continue the latest session in this folder
    #[arg(short = 'c', long = "continue", conflicts_with = "resume")]
    pub latest: bool,
    /// Resume a session, take over an agent's own conversation, or pick from a list
    #[arg(short, long, value_name = "ID", num_args = 0..=1, default_missing_value = "")]
    pub resume: Option<String>,
    /// With -p: what to print
    #[arg(long, value_enum, value_name = "FORMAT", requires = "print", ignore_case = true)]
    pub output_format: Option<OutputFormat>,
    /// With -p: print the whole transcript on stderr
    #[arg(long, requires = "print")]
    pub verbose: bool,
    /// Do this on a machine from [hosts] in the settings
    #[arg(long, global = true, value_name = "NAME")]
    pub host: Option<String>,
    #[command(flatten)]
    pub flags: SessionFlags,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum OutputFormat {
    Text,
    Json,
    StreamJson,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ReceiptFormat {
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum State {
    #[value(alias = "running")]
    Working,
    #[value(alias = "done")]
    Idle,
    Blocked,
}

#[derive(Debug, Args)]
pub struct Target {
    /// A session's id, a unique prefix, or its name
    pub id: String,
}

#[derive(Debug, Args)]
pub struct Answering {
    /// A session's id, a unique prefix, or its name
    pub id: String,
    /// Answer only if this is still the request's id
    #[arg(long, value_name = "REQUEST")]
    pub request: Option<String>,
}

#[derive(Debug, Subcommand)]
pub enum Verb {
    /// Show the fleet: who is running, who needs you, who is done
    Agents {
        /// Print an array of sessions
        #[arg(long)]
        json: bool,
        /// Also list sessions that fleetsh did not start, as the view does
        #[arg(long)]
        all: bool,
        /// Only sessions in this folder or under it
        #[arg(long, value_name = "DIR")]
        cwd: Option<PathBuf>,
        /// Inside zellij, draw in this terminal and not with the plugin
        #[arg(long)]
        native: bool,
        #[command(flatten)]
        flags: SessionFlags,
    },
    /// Open a session's prompt, or its program's screen
    Attach {
        #[command(flatten)]
        target: Target,
        #[arg(long, hide = true)]
        left_leaves: bool,
    },
    /// Print a session's request, goal and latest output
    Peek {
        #[command(flatten)]
        target: Target,
        /// Print it as JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a session's transcript
    Logs {
        #[command(flatten)]
        target: Target,
        /// Go on printing until nothing is pending
        #[arg(short, long)]
        follow: bool,
        /// Print one record a line
        #[arg(long)]
        json: bool,
        /// Print all that its programs printed in the PTY
        #[arg(long, conflicts_with = "json")]
        pty: bool,
    },
    /// Give a session a line, as if typed at its prompt
    Send {
        #[command(flatten)]
        target: Target,
        /// A prompt, a !command or a slash command
        #[arg(allow_hyphen_values = true)]
        line: String,
        /// Put it into the turn under way, if the agent can take it there
        #[arg(long)]
        now: bool,
    },
    /// Approve a session's pending request
    Approve {
        #[command(flatten)]
        answering: Answering,
        /// Also allow its rule for the rest of the session
        #[arg(long)]
        always: bool,
        /// For a plan: the mode to carry it out in
        #[arg(long, value_name = "MODE", conflicts_with = "always")]
        mode: Option<Mode>,
    },
    /// Deny a session's pending request
    Deny {
        #[command(flatten)]
        answering: Answering,
        /// Why, in words for the agent
        reason: Vec<String>,
    },
    /// Wait until a session is neither running nor waiting
    Wait {
        #[command(flatten)]
        target: Target,
        /// Exit 124 after this long, such as 10m
        #[arg(long, value_name = "DURATION", value_parser = seconds_or_span)]
        timeout: Option<Span>,
    },
    /// Stop a session and all that it started. It can be resumed
    Stop(Target),
    /// Stop sessions and remove them. `undo` brings them back
    Rm(Removal),
    /// Take back the latest merge, land, rewind or rm in this repository
    Undo {
        /// An earlier one, by its number in --list
        #[arg(default_value = "1", value_name = "N")]
        number: NonZeroUsize,
        /// Show what can be undone
        #[arg(long, conflicts_with = "number")]
        list: bool,
    },
    /// Drop expired undo records, snapshots and idle worktrees, and print what is kept
    Gc,
    /// Keep a session at the top of its group
    Pin {
        #[command(flatten)]
        target: Target,
        /// Unpin it
        #[arg(long)]
        off: bool,
    },
    /// Print the evidence for a session's goal
    Receipt {
        #[command(flatten)]
        target: Target,
        /// Markdown suits a pull request
        #[arg(long, value_enum, default_value = "text", ignore_case = true)]
        format: ReceiptFormat,
        /// The same as --format json
        #[arg(long, conflicts_with = "format")]
        json: bool,
        /// The same as --format markdown
        #[arg(long, conflicts_with_all = ["format", "json"])]
        markdown: bool,
    },
    /// Print what a session has changed, as a patch
    Diff {
        #[command(flatten)]
        target: Target,
        /// Only each file's counts
        #[arg(long)]
        stat: bool,
        /// Only what this turn changed
        #[arg(long, value_name = "N")]
        turn: Option<String>,
    },
    /// Read a session's changes beside its receipt, comment on them, and land or rewind them
    Review {
        #[command(flatten)]
        target: Target,
        #[arg(long, hide = true)]
        data: bool,
        #[arg(long, hide = true, requires = "data")]
        turn: Option<String>,
    },
    /// Print what has landed, what waits for you, and what it cost
    Digest {
        /// Cover this long, such as 12h, and not the time since you last looked
        #[arg(long, value_name = "DURATION")]
        since: Option<Span>,
        /// Print it as JSON
        #[arg(long)]
        json: bool,
        #[arg(long, hide = true)]
        if_away: bool,
    },
    /// List the sessions whose prompts or replies hold a text, in any letter case
    Search {
        #[arg(required = true)]
        text: Vec<String>,
        /// Print them as JSON
        #[arg(long)]
        json: bool,
    },
    /// Put a session's files and conversation back as they were after a turn
    Rewind {
        #[command(flatten)]
        target: Target,
        /// A turn's number, 0 for the start, or best. With none, the turns are listed
        turn: Option<String>,
    },
    /// Start a new session and worktree from after a turn of another, and print its id
    Fork {
        #[command(flatten)]
        target: Target,
        /// A turn's number, or best. With none, it starts from the present
        turn: Option<String>,
    },
    /// Bring a session's worktree into your checkout
    Merge {
        #[command(flatten)]
        target: Target,
        /// Say what it would do, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Commit sessions' work, check the result, and move the branch to it
    Land(Landing),
    /// Push a session's work, open a pull request, and tend it
    Pr {
        #[command(flatten)]
        target: Target,
        /// Open it as a draft
        #[arg(long)]
        draft: bool,
        /// Also push work that has been taken off the branch
        #[arg(long)]
        again: bool,
        /// Push this file as it is now, though it is like one of yours; from the repository's top
        #[arg(long, value_name = "FILE")]
        allow: Vec<PathBuf>,
        /// The base branch, if not the one that the session started from
        #[arg(long, value_name = "BRANCH")]
        onto: Option<String>,
    },
    /// Work through a list of tasks, and land each once it is verified
    #[command(long_about = None, override_usage = "fleetsh backlog [OPTIONS] FILE\n       fleetsh backlog <COMMAND>")]
    Backlog(Box<backlog::command::Command>),
    /// Run lines by cron, each in a fresh session
    #[command(subcommand)]
    Schedule(ScheduleVerb),
    /// Print spend by day, agent and session
    Usage {
        /// How many days to cover
        #[arg(long, default_value = "7", value_name = "N")]
        days: u16,
        /// Print it as JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a short count of sessions, for prompts and status bars
    Status,
    /// Restart what a reboot interrupted
    Revive,
    /// Revive at every login
    #[command(subcommand)]
    Service(ServiceVerb),
    /// Trust a folder and everything under it
    Trust {
        /// The current folder, if left out
        dir: Option<PathBuf>,
    },
    /// Open zellij with a prompt beside the fleet
    Zellij(SessionFlags),
    /// Report a program's state, from inside its session
    Signal {
        #[arg(value_enum, ignore_case = true)]
        state: State,
        /// Its reply or its question, or a hook's JSON
        #[arg(allow_hyphen_values = true)]
        message: Option<String>,
        /// Read the message from stdin
        #[arg(long)]
        stdin: bool,
    },
    /// Print the shell integration
    Init { shell: Shell },
    /// Print the completions
    Completions { shell: Shell },
    /// Print the man page
    Man,
    /// Say what is installed, what is missing, and what mends it
    Doctor,
    #[command(flatten)]
    Internal(Internal),
}

#[derive(Debug, Args)]
pub struct Removal {
    /// Each one's id or name, or a unique start of either
    #[arg(id = "id", value_name = "ID", required_unless_present = "done")]
    pub ids: Vec<String>,
    /// All that are done, are not pinned and have no unmerged work
    #[arg(long, conflicts_with_all = ["id", "force"])]
    pub done: bool,
    /// Even if a worktree has unmerged work
    #[arg(long)]
    pub force: bool,
}

#[derive(Debug, Args)]
pub struct Landing {
    /// Each one's id or name, or a unique start of either
    #[arg(id = "id", value_name = "ID", required = true)]
    pub ids: Vec<String>,
    /// The branch, if not the one that each started from
    #[arg(long, value_name = "BRANCH")]
    pub onto: Option<String>,
    /// Also land work that has been taken off the branch, as by a revert
    #[arg(long)]
    pub again: bool,
    /// Let this file land as it is now, though it is like one of yours; from the repository's top
    #[arg(long, value_name = "FILE")]
    pub allow: Vec<PathBuf>,
    /// Return once they are in the queue
    #[arg(long)]
    pub no_wait: bool,
}

#[derive(Debug, Subcommand)]
pub enum ScheduleVerb {
    /// Add a schedule, and show its next times
    Add {
        /// When, in local time: 'every weekday at 9am', or five fields of Unix cron
        #[arg(value_name = "WHEN")]
        cron: String,
        /// A prompt, a !command, a /goal or a /backlog
        line: String,
        /// Run only when this command exits 0, and add its output to the prompt
        #[arg(long = "if", value_name = "CMD")]
        only_if: Option<String>,
        /// Run the first time, and then only when this command's output has changed
        #[arg(long, value_name = "CMD", conflicts_with = "only_if")]
        on_change: Option<String>,
        #[command(flatten)]
        flags: Box<SessionFlags>,
    },
    /// Show the schedules, and their last runs
    List {
        /// Print them as JSON
        #[arg(long)]
        json: bool,
    },
    /// Run a schedule now, and print its session's id
    Run { schedule: String },
    /// Remove a schedule
    Rm { schedule: String },
}

#[derive(Debug, Subcommand)]
pub enum ServiceVerb {
    /// Write and start a systemd user unit or a launchd agent
    Install,
    /// Stop and remove it
    Uninstall,
    #[command(hide = true)]
    Run,
}

/// What a line that is typed in the view may start with.
#[derive(Debug, Parser)]
#[command(no_binary_name = true, disable_help_flag = true, args_override_self = true)]
pub struct LineFlags {
    /// The folder to start in
    #[arg(long, value_name = "DIR")]
    pub cwd: Option<String>,
    #[command(flatten)]
    pub flags: SessionFlags,
}

#[derive(Debug, Parser)]
pub struct InternalCli {
    #[command(subcommand)]
    pub verb: Internal,
}

/// How fleetsh's own parts call each other.
#[derive(Debug, Subcommand)]
pub enum Internal {
    #[command(hide = true)]
    Supervise { id: String },
    #[command(hide = true)]
    Host {
        id: String,
        #[arg(long)]
        crashed: bool,
    },
    #[command(hide = true)]
    Scheduler,
    #[command(hide = true)]
    SuperviseBacklog { id: String },
    #[command(hide = true)]
    RunBacklog { id: String },
    #[command(hide = true)]
    RunQueue { repository: PathBuf, branch: String },
    #[command(hide = true)]
    CallForge { state: PathBuf, id: String },
    #[command(hide = true)]
    Mcp { state: PathBuf, id: String },
    #[command(hide = true)]
    Feed {
        #[arg(long)]
        follow: bool,
    },
    #[command(hide = true)]
    Poll { relay: Option<String> },
    #[command(hide = true)]
    Relay { id: String },
    #[command(hide = true)]
    OpenPane {
        #[arg(long)]
        on: Option<String>,
        id: String,
    },
    #[command(hide = true)]
    CompleteWords {
        #[arg(allow_hyphen_values = true)]
        words: Vec<String>,
    },
    #[command(hide = true)]
    CompleteLine { line: String },
    #[command(hide = true)]
    PrintEnvironment {
        #[arg(long)]
        interactive: bool,
    },
}

fn seconds_or_span(typed: &str) -> Result<Span, fleetsh_shared::model::Refusal> {
    typed.parse().or_else(|error| format!("{typed}s").parse().map_err(|_| error))
}
