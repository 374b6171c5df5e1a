//! The real binary, in real terminals, with real agents. Each test is named for the rule it holds.

/// Makes a test of each rule for each of the four real agents.
macro_rules! for_each_agent {
    ($($rule:ident),*) => {
        $(mod $rule {
            #[test]
            fn claude() { super::$rule("claude") }
            #[test]
            fn codex() { super::$rule("codex") }
            #[test]
            fn gemini() { super::$rule("gemini") }
            #[test]
            fn opencode() { super::$rule("opencode") }
        })*
    };
}

mod accounts;
mod after;
mod backlog;
mod backlog_lists;
mod backlog_screens;
mod cheats;
mod claude;
mod clocks;
mod conditions;
mod conformance;
mod conversions;
mod disk_use;
mod docs;
mod fleet;
mod format_1;
mod format_2;
mod goal;
mod guards;
mod headless;
mod hooks;
mod host;
mod landing;
mod landing_again;
mod landing_checkout;
mod landing_commits;
mod landing_forks;
mod landing_privacy;
mod limits;
mod morning;
mod outages;
mod outside;
mod permissions;
mod plans;
mod programs;
mod prompt_cells;
mod prompt_input;
mod prompt_requests;
mod pull_requests;
mod remote;
mod repl;
mod review;
mod rewind;
mod schedule;
mod secrets;
mod shells;
mod spend;
mod steering;
mod stopping;
mod survival;
mod verification;
mod versions;
mod view;
mod workspaces;
mod worktree_setup;
mod worktrees;
mod zellij;
